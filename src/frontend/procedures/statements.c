/* Translates statements. A name lasts to the end of the block that first assigns it. A number
 * becomes a variable only if its function assigns that name more than once. */
#include <string.h>

#include "frontend/procedures/translator.h"

NamedQuantity *find_named(const Translator *translator, const char *name) {
    const Expansion *expansion = translator->expansion;
    for (size_t i = expansion->names.count; i-- > 0;)
        if (!strcmp(expansion->names.items[i].name, name))
            return &expansion->names.items[i];
    return NULL;
}

static int count_assignments(const Syntax *syntax, const char *name, bool is_target) {
    if (syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_PARAMETER)
        return (is_target || syntax->kind == SYNTAX_PARAMETER) && !strcmp(syntax->text, name);
    bool assigns = syntax->kind == SYNTAX_ASSIGN || syntax->kind == SYNTAX_AUGMENT;
    int count = 0;
    for (size_t i = 0; i < syntax->children.count; i++)
        if (child(syntax, i))
            count += count_assignments(child(syntax, i), name,
                                       assigns ? i > 0 : is_target && syntax->kind == SYNTAX_TUPLE);
    return count;
}

static void declare(Translator *translator, const char *name, Quantity value) {
    PUSH(translator->arena, translator->expansion->names,
         (NamedQuantity){name, value, translator->depth});
}

static void note_reduction(Translator *translator, const Instruction *variable, Symbol op) {
    if (op == PRIM_sub || op == KERNEL_multiply_add)
        op = PRIM_add;
    if (variable->kind != SCALAR_REAL || (op != PRIM_add && op != PRIM_max && op != PRIM_min))
        refuse_procedure(translator, "lanes can only add to an outer real, or take a max or min");
    Instruction *loop = translator->lanes;
    for (size_t i = 0; i < loop->reductions.count; i++)
        if (loop->reductions.items[i].variable == variable)
            return;
    PUSH(translator->arena, loop->reductions, (LaneReduction){variable, op});
}

static void set_variables(Translator *translator, Quantity variables, Quantity value) {
    for (int i = 0; i < 2 && variables.parts[i]; i++) {
        Instruction *variable = variables.parts[i];
        Instruction *part = variables.parts[1] ? real_part(translator, value, i)
                                               : scalar_of(translator, value, variable->kind);
        if (translator->threads && variable->id < translator->threads->id)
            refuse_procedure(translator, "a task cannot assign an outer name");
        if (translator->lanes && variable->id < translator->lanes->id)
            note_reduction(translator, variable, part->op);
        append_instruction(translator, DO_SET, variable->kind, SCALARS(variable, part));
    }
}

void assign_quantity(Translator *translator, const char *name, Quantity value) {
    const NamedQuantity *named = find_named(translator, name);
    if (named && named->quantity.parts[0] && named->quantity.parts[0]->opcode == DO_VARIABLE) {
        set_variables(translator, named->quantity, value);
        return;
    }
    if (named && named->depth != translator->depth)
        refuse_procedure(translator, "only a number can be assigned in an inner block");
    bool changes = value.kind == QUANTITY_NUMBER && !value.follows_lanes &&
                   count_assignments(translator->expansion->text.syntax, name, false) > 1;
    for (int i = 0; changes && i < 2 && value.parts[i]; i++) {
        ScalarKind kind = value.parts[i]->kind;
        value.parts[i] = append_instruction(translator, DO_VARIABLE, kind, &value.parts[i], 1);
        value.parts[i]->varies =
            kind != SCALAR_INTEGER && (translator->lanes || translator->request->is_interleaved);
    }
    declare(translator, name, value);
}

static void assign(Translator *translator, const Syntax *target, Quantity value) {
    if (target->kind == SYNTAX_NAME)
        assign_quantity(translator, target->text, value);
    else if (target->kind == SYNTAX_SUBSCRIPT)
        store_element(translator, target, value);
    else if (target->kind == SYNTAX_TUPLE && target->children.count == value.count)
        for (size_t i = 0; i < value.count; i++)
            assign(translator, child(target, i), value.items[i]);
    else
        refuse_procedure(translator, "this target cannot take the value");
}

/* The translator for a block inside the present one, whose names end with it. */
static Translator enter_block(const Translator *outer, InstructionVector *block) {
    Translator inner = *outer;
    inner.expansion = COPY_ARRAY(outer->arena, Expansion, outer->expansion, 1);
    inner.block = block;
    inner.depth++;
    return inner;
}

static void translate_if(Translator *translator, const Syntax *syntax) {
    Instruction *condition =
        scalar_of(translator, translate_expression(translator, child(syntax, 0)), SCALAR_BOOL);
    if (condition->opcode == DO_CONSTANT) {
        translate_suite(translator, child(syntax, condition->integer ? 1 : 2));
        return;
    }
    if (condition->varies)
        refuse_procedure(translator, "lanes cannot take different branches");
    Instruction *branch = append_instruction(translator, DO_IF, SCALAR_BOOL, &condition, 1);
    for (int side = 0; side < 2; side++) {
        Translator inner = enter_block(translator, side ? &branch->otherwise : &branch->body);
        translate_suite(&inner, child(syntax, 1 + side));
    }
}

static Instruction *define_integer(Translator *translator, Instruction *owner) {
    Instruction *integer = create_instruction(translator, DO_RECEIVE, SCALAR_INTEGER);
    PUSH(translator->arena, owner->defined, integer);
    return integer;
}

static void translate_threads(Translator *translator, const Syntax *syntax,
                              Instruction *const *arguments) {
    const Syntax *names = child(syntax, 1);
    if (translator->lanes || translator->request->is_interleaved || names->children.count != 2)
        refuse_procedure(translator, "there can be no such tasks here");
    Instruction *team = append_instruction(translator, DO_THREADS, SCALAR_BOOL, arguments, 2);
    Translator inner = enter_block(translator, &team->body);
    inner.threads = team;
    for (size_t i = 0; i < 2; i++)
        declare(&inner, child(names, i)->text, number_quantity(define_integer(&inner, team), NULL));
    translate_suite(&inner, child(syntax, 2));
}

/* The arguments are a start, an end, and a step or a count of vectors. A step of -1 runs upwards
 * over the negated index. */
static void translate_loop(Translator *translator, const Syntax *syntax, Instruction **arguments,
                           bool has_lanes) {
    bool falls = is_scalar_constant(arguments[2], -1);
    if (child(syntax, 1)->kind != SYNTAX_NAME || (has_lanes && translator->lanes) ||
        (!falls && arguments[2]->integer < 1))
        refuse_procedure(translator, "procedures lack this kind of loop");
    for (int i = 0; falls && i < 2; i++)
        arguments[i] = apply_scalar(translator, PRIM_neg, &arguments[i], 1);
    Opcode opcode = has_lanes && !translator->request->is_interleaved ? DO_LANES : DO_FOR;
    Instruction *loop = append_instruction(translator, opcode, SCALAR_BOOL, arguments, 2);
    loop->integer = falls || (has_lanes && opcode == DO_FOR) ? 1 : arguments[2]->integer;
    Translator inner = enter_block(translator, &loop->body);
    Quantity index = number_quantity(define_integer(&inner, loop), NULL);
    if (falls)
        index.parts[0] = apply_scalar(&inner, PRIM_neg, index.parts, 1);
    index.follows_lanes = opcode == DO_LANES;
    inner.lanes = opcode == DO_LANES ? loop : inner.lanes;
    declare(&inner, child(syntax, 1)->text, index);
    translate_suite(&inner, child(syntax, 2));
}

static void translate_for(Translator *translator, const Syntax *syntax) {
    const Syntax *call = child(syntax, 0);
    size_t count = call->children.count - 1;
    if (call->kind != SYNTAX_CALL || child(call, 0)->kind != SYNTAX_NAME || !count || count > 3 ||
        child(syntax, 3) || !is_one_of(child(call, 0)->text, "range lanes threads"))
        refuse_procedure(translator, "a loop walks range, lanes or threads");
    Instruction *arguments[] = {scalar_constant(translator, SCALAR_INTEGER, 0), NULL,
                                scalar_constant(translator, SCALAR_INTEGER, 1)};
    for (size_t i = 0; i < count; i++)
        arguments[count == 1 ? 1 : i] = scalar_of(
            translator, translate_expression(translator, child(call, i + 1)), SCALAR_INTEGER);
    if (!strcmp(child(call, 0)->text, "threads"))
        translate_threads(translator, syntax, arguments);
    else
        translate_loop(translator, syntax, arguments, !strcmp(child(call, 0)->text, "lanes"));
}

static void translate_statement(Translator *translator, const Syntax *syntax) {
    const Syntax *value = child(syntax, 0);
    const Syntax *target = child(syntax, 1);
    switch (syntax->kind) {
    case SYNTAX_STRING:
        break;
    case SYNTAX_SUITE:
        translate_suite(translator, syntax);
        break;
    case SYNTAX_ASSIGN: {
        Quantity quantity = translate_expression(translator, value);
        for (size_t i = 1; i < syntax->children.count; i++)
            assign(translator, child(syntax, i), quantity);
        break;
    }
    case SYNTAX_AUGMENT: {
        Quantity change = translate_expression(translator, value);
        Quantity old = translate_expression(translator, target);
        assign(translator, target, translate_operator(translator, syntax->text, old, change));
        break;
    }
    case SYNTAX_IF:
        translate_if(translator, syntax);
        break;
    case SYNTAX_FOR:
        translate_for(translator, syntax);
        break;
    case SYNTAX_BREAK:
        if (translator->lanes)
            refuse_procedure(translator, "lanes cannot break");
        append_instruction(translator, DO_BREAK, SCALAR_BOOL, NULL, 0);
        break;
    case SYNTAX_RETURN:
        translate_return(translator,
                         value ? translate_expression(translator, value) : (Quantity){0});
        break;
    default:
        translate_expression(translator, syntax);
    }
}

void translate_suite(Translator *translator, const Syntax *suite) {
    for (size_t i = 0; i < suite->children.count && !translator->expansion->has_returned; i++) {
        translator->place = child(suite, i);
        translate_statement(translator, child(suite, i));
    }
}
