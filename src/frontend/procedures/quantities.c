/* Makes instructions, and does arithmetic on real and complex numbers with them. */
#include "frontend/procedures/translator.h"

_Noreturn void refuse_procedure(const Translator *translator, const char *cause) {
    DebugInfo debug = {.source = translator->expansion->text.source,
                       .offset = translator->place->offset,
                       .length = translator->place->length};
    fail_at(ERROR_INTERNAL, &debug, "%s", cause);
}

Instruction *create_instruction(Translator *translator, Opcode opcode, ScalarKind kind) {
    Instruction *instruction = NEW(translator->arena, Instruction);
    *instruction = (Instruction){opcode, kind, .id = translator->subroutine->value_count++};
    return instruction;
}

Instruction *append_instruction(Translator *translator, Opcode opcode, ScalarKind kind,
                                Instruction *const *operands, size_t count) {
    Instruction *instruction = create_instruction(translator, opcode, kind);
    for (size_t i = 0; i < count; i++) {
        PUSH(translator->arena, instruction->operands, operands[i]);
        instruction->varies |= operands[i]->varies;
    }
    PUSH(translator->arena, *translator->block, instruction);
    return instruction;
}

Instruction *scalar_constant(Translator *translator, ScalarKind kind, double value) {
    Instruction *constant = create_instruction(translator, DO_CONSTANT, kind);
    constant->real = translator->request->dtype == DTYPE_F32 ? (float)value : value;
    constant->integer = kind == SCALAR_REAL ? 0 : (int64_t)value;
    return constant;
}

bool is_scalar_constant(const Instruction *instruction, int64_t value) {
    return instruction->opcode == DO_CONSTANT && instruction->kind != SCALAR_REAL &&
           instruction->integer == value;
}

static bool is_comparison(Symbol op) {
    return op == PRIM_lt || op == PRIM_le || op == PRIM_eq || op == PRIM_ne;
}

/* Only as much as keeps dense views dense and known conditions known. LLVM does the rest. */
static Instruction *fold(Translator *translator, Symbol op, Instruction *a, Instruction *b) {
    if (op == PRIM_bit_not && a->opcode == DO_CONSTANT)
        return scalar_constant(translator, SCALAR_BOOL, !a->integer);
    int64_t identity = op == PRIM_mul || op == PRIM_bit_and;
    bool commutes = identity || op == PRIM_add || op == PRIM_bit_or;
    if ((commutes || op == PRIM_sub) && is_scalar_constant(b, identity))
        return a;
    return commutes && is_scalar_constant(a, identity) ? b : NULL;
}

static bool is_real_product(const Instruction *instruction) {
    return instruction->op == PRIM_mul && instruction->kind == SCALAR_REAL;
}

/* A sum with a product becomes a multiply-add. */
static Instruction *contract(Translator *translator, Symbol op, Instruction *a, Instruction *b) {
    if ((op != PRIM_add && op != PRIM_sub) || (!is_real_product(a) && !is_real_product(b)))
        return NULL;
    bool is_second = is_real_product(b);
    Instruction *const *factors = (is_second ? b : a)->operands.items;
    Instruction *operands[] = {factors[0], factors[1], is_second ? a : b};
    Instruction **negated = &operands[is_second ? 0 : 2];
    if (op == PRIM_sub)
        *negated = apply_scalar(translator, PRIM_neg, negated, 1);
    return apply_scalar(translator, KERNEL_multiply_add, operands, 3);
}

Instruction *apply_scalar(Translator *translator, Symbol op, Instruction *const *operands,
                          size_t count) {
    Instruction *last = operands[count - 1];
    Instruction *result = fold(translator, op, operands[0], last);
    result = result ? result : contract(translator, op, operands[0], last);
    if (result)
        return result;
    ScalarKind kind = is_comparison(op)           ? SCALAR_BOOL
                      : op != PRIM_cast           ? last->kind
                      : last->kind == SCALAR_REAL ? SCALAR_INTEGER
                                                  : SCALAR_REAL;
    result = append_instruction(translator, DO_OPERATE, kind, operands, count);
    result->op = op;
    if (result->varies && (kind == SCALAR_INTEGER || kind == SCALAR_ADDRESS))
        refuse_procedure(translator, "only reals and bools may differ between lanes");
    return result;
}

Quantity number_quantity(Instruction *real, Instruction *imaginary) {
    return (Quantity){QUANTITY_NUMBER, .parts = {real, imaginary}};
}

Instruction *scalar_of(Translator *translator, Quantity quantity, ScalarKind kind) {
    Instruction *scalar = quantity.parts[0];
    if (quantity.kind != QUANTITY_NUMBER || quantity.parts[1])
        refuse_procedure(translator, "this needs a number that is not complex");
    if (scalar->kind == kind && !quantity.follows_lanes)
        return scalar;
    if (kind != SCALAR_REAL || scalar->kind != SCALAR_INTEGER)
        refuse_procedure(translator, "this number is of the wrong kind");
    scalar = apply_scalar(translator, PRIM_cast, &scalar, 1);
    if (!quantity.follows_lanes)
        return scalar;
    Instruction *lane = append_instruction(translator, DO_LANE, SCALAR_REAL, NULL, 0);
    lane->varies = true;
    return apply_scalar(translator, PRIM_add, SCALARS(scalar, lane));
}

Instruction *real_part(Translator *translator, Quantity number, int part) {
    if (number.parts[1] && number.kind == QUANTITY_NUMBER)
        return number.parts[part];
    return part ? scalar_constant(translator, SCALAR_REAL, 0)
                : scalar_of(translator, number, SCALAR_REAL);
}

static Quantity complex_product(Translator *translator, Quantity a, Quantity b) {
    Instruction *parts[2];
    for (int i = 0; i < 2; i++) {
        Instruction *first = apply_scalar(translator, PRIM_mul, SCALARS(a.parts[0], b.parts[i]));
        Instruction *second = apply_scalar(translator, PRIM_mul, SCALARS(a.parts[1], b.parts[!i]));
        parts[i] = apply_scalar(translator, i ? PRIM_add : PRIM_sub, SCALARS(first, second));
    }
    return number_quantity(parts[0], parts[1]);
}

static Quantity apply_complex(Translator *translator, Symbol op, Quantity a, Quantity b) {
    if (op == PRIM_mul && !a.parts[1])
        return apply_complex(translator, op, b, a);
    if (op == PRIM_mul && b.parts[1])
        return complex_product(translator, a, b);
    bool scales = (op == PRIM_mul || op == PRIM_div) && !b.parts[1];
    if (!scales && op != PRIM_add && op != PRIM_sub && op != PRIM_eq && op != PRIM_ne)
        refuse_procedure(translator, "complex numbers lack this operator");
    Instruction *parts[2];
    for (int i = 0; i < 2; i++) {
        Instruction *left = real_part(translator, a, i);
        Instruction *right = real_part(translator, b, scales ? 0 : i);
        parts[i] = apply_scalar(translator, op, SCALARS(left, right));
    }
    if (!is_comparison(op))
        return number_quantity(parts[0], parts[1]);
    Symbol joins = op == PRIM_eq ? PRIM_bit_and : PRIM_bit_or;
    return number_quantity(apply_scalar(translator, joins, parts, 2), NULL);
}

Quantity apply_binary(Translator *translator, Symbol op, Quantity a, Quantity b) {
    if (a.kind != QUANTITY_NUMBER || b.kind != QUANTITY_NUMBER)
        refuse_procedure(translator, "this operator needs numbers");
    if (a.parts[1] || b.parts[1])
        return apply_complex(translator, op, a, b);
    ScalarKind kind = b.parts[0]->kind == SCALAR_REAL ? SCALAR_REAL : a.parts[0]->kind;
    bool follows_lanes =
        kind == SCALAR_INTEGER && a.follows_lanes && (op == PRIM_add || op == PRIM_sub);
    a.follows_lanes &= !follows_lanes;
    Instruction *left = scalar_of(translator, a, kind);
    Instruction *right = scalar_of(translator, b, kind);
    Quantity result = number_quantity(apply_scalar(translator, op, SCALARS(left, right)), NULL);
    result.follows_lanes = follows_lanes;
    return result;
}

static Instruction *select_scalar(Translator *translator, Instruction *condition, Instruction *a,
                                  Instruction *b) {
    return a == b ? a : apply_scalar(translator, PRIM_select, SCALARS(condition, a, b));
}

Quantity select_quantity(Translator *translator, Instruction *condition, Quantity a, Quantity b) {
    bool is_view = a.kind == QUANTITY_VIEW;
    if (a.kind != b.kind || !a.parts[0] || a.rank != b.rank || a.is_conjugate != b.is_conjugate ||
        a.follows_lanes || b.follows_lanes ||
        (is_view && (a.dtype != b.dtype || !a.parts[1] != !b.parts[1])))
        refuse_procedure(translator, "the two sides differ in kind");
    Quantity result = a;
    bool is_real = a.parts[0]->kind == SCALAR_REAL || b.parts[0]->kind == SCALAR_REAL;
    for (int i = 0; i < 2 && (a.parts[i] || b.parts[i]); i++) {
        Instruction *first = is_real ? real_part(translator, a, i) : a.parts[i];
        Instruction *second = is_real ? real_part(translator, b, i) : b.parts[i];
        result.parts[i] = select_scalar(translator, condition, first, second);
    }
    for (int axis = 0; axis < a.rank; axis++) {
        result.sizes[axis] = select_scalar(translator, condition, a.sizes[axis], b.sizes[axis]);
        result.strides[axis] =
            select_scalar(translator, condition, a.strides[axis], b.strides[axis]);
    }
    return result;
}
