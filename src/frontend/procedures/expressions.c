/* Translates expressions. Both sides of `and`, `or` and a conditional are evaluated, unless the
 * condition is a constant. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "frontend/procedures/translator.h"
#include "support/memory.h"

static Quantity constant_quantity(Translator *translator, ScalarKind kind, double value) {
    return number_quantity(scalar_constant(translator, kind, value), NULL);
}

static Instruction *translate_scalar(Translator *translator, const Syntax *syntax,
                                     ScalarKind kind) {
    return scalar_of(translator, translate_expression(translator, syntax), kind);
}

static Quantity translate_global(Translator *translator, const char *name) {
    const ProcedureRequest *request = translator->request;
    bool is_f32 = request->dtype == DTYPE_F32;
    const struct {
        const char *name;
        ScalarKind kind;
        double value;
    } constants[] = {
        {"EPSILON", SCALAR_REAL, is_f32 ? FLT_EPSILON : DBL_EPSILON},
        {"TINY", SCALAR_REAL, is_f32 ? FLT_MIN : DBL_MIN},
        {"INFINITY", SCALAR_REAL, INFINITY},
        {"COMPLEX", SCALAR_BOOL, request->is_complex},
        {"INTERLEAVED", SCALAR_BOOL, request->is_interleaved},
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (!strcmp(name, constants[i].name))
            return constant_quantity(translator, constants[i].kind, constants[i].value);
    const Syntax *definition = translator->find(translator->context, name).syntax;
    if (!definition || definition->kind != SYNTAX_ASSIGN)
        refuse_procedure(translator, "this name has no value");
    return translate_expression(translator, child(definition, 0));
}

static Quantity translate_name(Translator *translator, const char *name) {
    const NamedQuantity *named = find_named(translator, name);
    if (!named)
        return translate_global(translator, name);
    Quantity quantity = named->quantity;
    for (int i = 0; i < 2; i++) {
        Instruction *part = quantity.parts[i];
        if (part && part->opcode == DO_VARIABLE)
            quantity.parts[i] = append_instruction(translator, DO_GET, part->kind, &part, 1);
    }
    return quantity;
}

/* The children from `first` on, as a tuple. */
static Quantity translate_items(Translator *translator, const Syntax *syntax, size_t first) {
    Quantity tuple = {QUANTITY_TUPLE, .count = syntax->children.count - first};
    tuple.items = NEW_ARRAY(translator->arena, Quantity, tuple.count);
    for (size_t i = 0; i < tuple.count; i++)
        tuple.items[i] = translate_expression(translator, child(syntax, first + i));
    return tuple;
}

Quantity translate_operator(Translator *translator, const char *name, Quantity a, Quantity b) {
    static const struct {
        const char *name;
        Symbol op;
        bool swaps;
    } operators[] = {
        {"add", PRIM_add, false},       {"sub", PRIM_sub, false}, {"mul", PRIM_mul, false},
        {"floordiv", PRIM_div, false},  {"div", PRIM_div, false}, {"eq", PRIM_eq, false},
        {"remainder", PRIM_rem, false}, {"ne", PRIM_ne, false},   {"lt", PRIM_lt, false},
        {"le", PRIM_le, false},         {"gt", PRIM_lt, true},    {"ge", PRIM_le, true},
    };
    if (!strcmp(name, "div"))
        b = number_quantity(scalar_of(translator, b, SCALAR_REAL), NULL);
    else if (!strcmp(name, "floordiv") || !strcmp(name, "remainder"))
        scalar_of(translator, a, SCALAR_INTEGER);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (!strcmp(name, operators[i].name))
            return operators[i].swaps ? apply_binary(translator, operators[i].op, b, a)
                                      : apply_binary(translator, operators[i].op, a, b);
    refuse_procedure(translator, "procedures lack this operator");
}

static Quantity translate_operation(Translator *translator, const Syntax *syntax) {
    Quantity operands = translate_items(translator, syntax, 0);
    Quantity first = operands.items[0];
    if (operands.count == 2)
        return translate_operator(translator, syntax->text, first, operands.items[1]);
    if (!strcmp(syntax->text, "__not__")) {
        Instruction *condition = scalar_of(translator, first, SCALAR_BOOL);
        return number_quantity(apply_scalar(translator, PRIM_bit_not, &condition, 1), NULL);
    }
    if (strcmp(syntax->text, "neg") != 0 || first.kind != QUANTITY_NUMBER || first.follows_lanes)
        refuse_procedure(translator, "procedures lack this operator");
    for (int i = 0; i < 2 && first.parts[i]; i++)
        first.parts[i] = apply_scalar(translator, PRIM_neg, &first.parts[i], 1);
    return first;
}

static Quantity translate_comparison(Translator *translator, const Syntax *syntax) {
    Quantity result = constant_quantity(translator, SCALAR_BOOL, true);
    Quantity left = translate_expression(translator, child(syntax, 0));
    for (size_t i = 1; i < syntax->children.count; i++) {
        Quantity right = translate_expression(translator, child(child(syntax, i), 0));
        result = apply_binary(translator, PRIM_bit_and, result,
                              translate_operator(translator, child(syntax, i)->text, left, right));
        left = right;
    }
    return result;
}

static Quantity translate_logic(Translator *translator, const Syntax *syntax) {
    bool is_or = syntax->kind == SYNTAX_OR;
    Instruction *result = translate_scalar(translator, child(syntax, 0), SCALAR_BOOL);
    if (!is_scalar_constant(result, is_or)) {
        Instruction *second = translate_scalar(translator, child(syntax, 1), SCALAR_BOOL);
        result =
            apply_scalar(translator, is_or ? PRIM_bit_or : PRIM_bit_and, SCALARS(result, second));
    }
    return number_quantity(result, NULL);
}

static Quantity translate_conditional(Translator *translator, const Syntax *syntax) {
    Instruction *condition = translate_scalar(translator, child(syntax, 0), SCALAR_BOOL);
    if (condition->opcode == DO_CONSTANT)
        return translate_expression(translator, child(syntax, condition->integer ? 1 : 2));
    Quantity sides = translate_items(translator, syntax, 1);
    return select_quantity(translator, condition, sides.items[0], sides.items[1]);
}

static Quantity translate_attribute(Translator *translator, const Syntax *syntax) {
    Quantity object = translate_expression(translator, child(syntax, 0));
    const char *name = syntax->text;
    bool is_imaginary = !strcmp(name, "imag");
    if (object.kind == QUANTITY_NUMBER && (is_imaginary || !strcmp(name, "real")))
        return number_quantity(real_part(translator, object, is_imaginary), NULL);
    Quantity result = object;
    if (object.rank && !strcmp(name, "real")) {
        result.parts[1] = NULL;
        result.is_conjugate = false;
    } else if (object.rank == 2 && !strcmp(name, "T")) {
        for (int axis = 0; axis < 2; axis++) {
            result.sizes[axis] = object.sizes[!axis];
            result.strides[axis] = object.strides[!axis];
        }
    } else if (object.rank == 2 && !strcmp(name, "shape")) {
        result = (Quantity){QUANTITY_TUPLE, .items = NEW_ARRAY(translator->arena, Quantity, 2),
                            .count = 2};
        for (int axis = 0; axis < 2; axis++)
            result.items[axis] = number_quantity(object.sizes[axis], NULL);
    } else {
        refuse_procedure(translator, "there is no such attribute");
    }
    return result;
}

static void advance_view(Translator *translator, Quantity *view, Instruction *position,
                         Instruction *stride) {
    if (is_scalar_constant(position, 0))
        return;
    Instruction *offset = apply_scalar(translator, PRIM_mul, SCALARS(position, stride));
    for (int i = 0; i < 2 && view->parts[i]; i++) {
        view->parts[i] = append_instruction(translator, DO_ADVANCE, SCALAR_ADDRESS,
                                            SCALARS(view->parts[i], offset));
        view->parts[i]->dtype = view->dtype;
    }
}

/* Adds an axis to the view. Bounds are neither wrapped nor clamped, and `::-1` is the only step. */
static void slice_axis(Translator *translator, Quantity *view, const Syntax *slice,
                       Instruction *size, Instruction *stride) {
    Instruction *start = child(slice, 0)
                             ? translate_scalar(translator, child(slice, 0), SCALAR_INTEGER)
                             : scalar_constant(translator, SCALAR_INTEGER, 0);
    Instruction *end =
        child(slice, 1) ? translate_scalar(translator, child(slice, 1), SCALAR_INTEGER) : size;
    view->sizes[view->rank] = apply_scalar(translator, PRIM_sub, SCALARS(end, start));
    view->strides[view->rank] = stride;
    if (child(slice, 2)) {
        Instruction *step = translate_scalar(translator, child(slice, 2), SCALAR_INTEGER);
        if (child(slice, 0) || child(slice, 1) || !is_scalar_constant(step, -1))
            refuse_procedure(translator, "a slice has no step but ::-1");
        start = apply_scalar(translator, PRIM_add, SCALARS(size, step));
        view->strides[view->rank] = apply_scalar(translator, PRIM_neg, &stride, 1);
    }
    advance_view(translator, view, start, stride);
    view->rank++;
}

/* An element is a view of no axes. `lane_stride` is set if an index follows the lanes. */
static Quantity select_part(Translator *translator, const Syntax *subscript,
                            Instruction **lane_stride) {
    Quantity whole = translate_expression(translator, child(subscript, 0));
    const Syntax *indices = child(subscript, 1);
    bool is_tuple = indices->kind == SYNTAX_TUPLE;
    if (whole.rank < (is_tuple ? (int)indices->children.count : 1))
        refuse_procedure(translator, "there are too many indices");
    Quantity part = whole;
    part.rank = 0;
    for (int axis = 0; axis < whole.rank; axis++) {
        const Syntax *index = is_tuple ? child(indices, axis) : axis ? NULL : indices;
        if (!index || index->kind == SYNTAX_SLICE) {
            slice_axis(translator, &part, index ? index : &(Syntax){0}, whole.sizes[axis],
                       whole.strides[axis]);
            continue;
        }
        Quantity position = translate_expression(translator, index);
        if (position.follows_lanes && *lane_stride)
            refuse_procedure(translator, "only one index may follow the lanes");
        if (position.follows_lanes)
            *lane_stride = whole.strides[axis];
        position.follows_lanes = false;
        advance_view(translator, &part, scalar_of(translator, position, SCALAR_INTEGER),
                     whole.strides[axis]);
    }
    if (part.rank && *lane_stride)
        refuse_procedure(translator, "a view cannot follow the lanes");
    return part;
}

static ScalarKind element_kind(Quantity view) {
    return dtype_is_float(view.dtype) ? SCALAR_REAL : SCALAR_INTEGER;
}

static Quantity translate_subscript(Translator *translator, const Syntax *syntax) {
    Instruction *lane_stride = NULL;
    Quantity part = select_part(translator, syntax, &lane_stride);
    if (part.rank)
        return part;
    if (lane_stride && element_kind(part) == SCALAR_INTEGER)
        refuse_procedure(translator, "only reals and bools may differ between lanes");
    Quantity number = {.kind = QUANTITY_NUMBER};
    for (int i = 0; i < 2 && part.parts[i]; i++) {
        Instruction *operands[] = {part.parts[i], lane_stride};
        number.parts[i] = append_instruction(translator, DO_LOAD, element_kind(part), operands,
                                             lane_stride ? 2 : 1);
        number.parts[i]->dtype = part.dtype;
        number.parts[i]->varies = lane_stride || translator->request->is_interleaved;
    }
    if (part.is_conjugate)
        number.parts[1] = apply_scalar(translator, PRIM_neg, &number.parts[1], 1);
    return number;
}

void store_element(Translator *translator, const Syntax *subscript, Quantity value) {
    Instruction *lane_stride = NULL;
    Quantity part = select_part(translator, subscript, &lane_stride);
    if (part.rank || part.is_conjugate || (value.parts[1] && !part.parts[1]) ||
        (translator->lanes && !lane_stride))
        refuse_procedure(translator, "this is no element that can take the value");
    for (int i = 0; i < 2 && part.parts[i]; i++) {
        ScalarKind kind = element_kind(part);
        Instruction *operands[] = {kind == SCALAR_REAL ? real_part(translator, value, i)
                                                       : scalar_of(translator, value, kind),
                                   part.parts[i], lane_stride};
        Instruction *store =
            append_instruction(translator, DO_STORE, kind, operands, lane_stride ? 3 : 2);
        store->dtype = part.dtype;
    }
}

static Quantity translate_invocation(Translator *translator, const Syntax *syntax) {
    const Syntax *callee = child(syntax, 0);
    if (callee->kind != SYNTAX_NAME)
        refuse_procedure(translator, "only a name can be called");
    Quantity arguments = translate_items(translator, syntax, 1);
    Quantity result = {0};
    if (try_builtin(translator, callee->text, arguments, &result))
        return result;
    ProcedureText text = translator->find(translator->context, callee->text);
    if (!text.syntax || text.syntax->kind != SYNTAX_DEF)
        refuse_procedure(translator, "there is no such function");
    return translate_call(translator, text, arguments);
}

static Quantity translate_by_kind(Translator *translator, const Syntax *syntax) {
    switch (syntax->kind) {
    case SYNTAX_NONE:
        return (Quantity){0};
    case SYNTAX_BOOL:
        return constant_quantity(translator, SCALAR_BOOL, (double)syntax->integer);
    case SYNTAX_INT:
        return constant_quantity(translator, SCALAR_INTEGER, (double)syntax->integer);
    case SYNTAX_FLOAT:
        return constant_quantity(translator, SCALAR_REAL, syntax->real);
    case SYNTAX_NAME:
        return translate_name(translator, syntax->text);
    case SYNTAX_TUPLE:
        return translate_items(translator, syntax, 0);
    case SYNTAX_OPERATOR:
        return translate_operation(translator, syntax);
    case SYNTAX_COMPARE:
        return translate_comparison(translator, syntax);
    case SYNTAX_AND:
    case SYNTAX_OR:
        return translate_logic(translator, syntax);
    case SYNTAX_CONDITIONAL:
        return translate_conditional(translator, syntax);
    case SYNTAX_ATTRIBUTE:
        return translate_attribute(translator, syntax);
    case SYNTAX_SUBSCRIPT:
        return translate_subscript(translator, syntax);
    case SYNTAX_CALL:
        return translate_invocation(translator, syntax);
    default:
        refuse_procedure(translator, "procedures lack this construct");
    }
}

Quantity translate_expression(Translator *translator, const Syntax *syntax) {
    const Syntax *outer = translator->place;
    translator->place = syntax;
    Quantity quantity = translate_by_kind(translator, syntax);
    translator->place = outer;
    return quantity;
}
