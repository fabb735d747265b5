/* Statements, loops apart. */
#include <string.h>

#include "frontend/script/lower.h"

void reset_flow(Lowering *lowering) {
    set_local(lowering, &lowering->flow->skips, lowering->truth[0]);
    set_local(lowering, &lowering->flow->proceeds, lowering->truth[1]);
    set_local(lowering, &lowering->flow->returned, lowering->truth[0]);
}

static void mark_exit(Lowering *lowering, SyntaxKind kind) {
    set_local(lowering, &lowering->flow->skips, lowering->truth[1]);
    if (kind != SYNTAX_CONTINUE)
        set_local(lowering, &lowering->flow->proceeds, lowering->truth[0]);
    if (kind == SYNTAX_RETURN)
        set_local(lowering, &lowering->flow->returned, lowering->truth[1]);
}

static bool has_left(const Lowering *lowering) {
    return lowering->flow->skips.value == lowering->truth[1];
}

static Value *const *unpack(Lowering *lowering, const Syntax *targets, Value *value) {
    size_t count = targets->children.count;
    size_t star = count;
    for (size_t i = 0; i < count; i++) {
        if (child(targets, i)->kind == SYNTAX_STARRED && star == count)
            star = i;
    }
    const Node *maker = value->node;
    if (value_op(value) == PRIM_TupleConstruct && star == count && maker->input_count == count &&
        !node_find(maker, ATTR_spread))
        return maker->inputs;
    Node *node = emit_node(lowering, targets, PRIM_TupleUnpack, &value, 1);
    if (star < count)
        node_set(node, attribute_int(ATTR_axis, (int64_t)star));
    for (size_t i = 0; i < count; i++)
        add_output(node);
    return node->outputs;
}

/* Somewhere to store, with its object and index already evaluated. */
typedef struct {
    const Syntax *target;
    Value *object;
    Value *index;
} Place;

static Place lower_place(Lowering *lowering, const Syntax *target) {
    Place place = {.target = target};
    if (target->kind == SYNTAX_SUBSCRIPT || target->kind == SYNTAX_ATTRIBUTE)
        place.object = lower_expression(lowering, child(target, 0));
    else if (target->kind != SYNTAX_NAME)
        fail_at(ERROR_INVALID, debug_of(lowering, target), "this cannot be assigned to");
    if (target->kind == SYNTAX_SUBSCRIPT)
        place.index = lower_expression(lowering, child(target, 1));
    return place;
}

static Value *load(Lowering *lowering, Place place) {
    if (place.index)
        return emit_aten(lowering, place.target, "__getitem__",
                         OPERANDS(place.object, place.index));
    if (place.object)
        return emit_named(lowering, place.target, PRIM_GetAttr, place.target->text, &place.object,
                          1);
    return lower_expression(lowering, place.target);
}

static void store(Lowering *lowering, Place place, Value *value) {
    if (place.index)
        emit_aten(lowering, place.target, "_set_item", OPERANDS(place.object, place.index, value));
    else if (place.object)
        emit_set_field(lowering, place.target, place.object, place.target->text, value);
    else
        assign_name(lowering, place.target, place.target->text, value);
}

void lower_assignment(Lowering *lowering, const Syntax *target, Value *value) {
    if (target->kind != SYNTAX_TUPLE && target->kind != SYNTAX_LIST) {
        store(lowering, lower_place(lowering, target), value);
        return;
    }
    Value *const *items = unpack(lowering, target, value);
    bool has_star = false;
    for (size_t i = 0; i < target->children.count; i++) {
        const Syntax *item = child(target, i);
        bool is_star = item->kind == SYNTAX_STARRED && !has_star;
        has_star |= is_star;
        lower_assignment(lowering, is_star ? child(item, 0) : item, items[i]);
    }
}

/* Outside `with`, set_grad_enabled is a context that is entered and never left. */
static bool sets_grad_mode(Lowering *lowering, const Syntax *expression) {
    const Syntax *callee = expression->kind == SYNTAX_CALL ? child(expression, 0) : NULL;
    return callee && callee->text && strcmp(callee->text, "__new__") != 0 &&
           is_one_of(resolve_path(lowering, callee),
                     "torch.set_grad_enabled torch.autograd.set_grad_enabled");
}

static void lower_assign(Lowering *lowering, const Syntax *statement, const Syntax *next) {
    const Syntax *source = child(statement, 0);
    size_t end = statement->kind == SYNTAX_DECLARE ? 2 : statement->children.count;
    if (!source)
        return;
    Value *value = lower_expression(lowering, source);
    if (sets_grad_mode(lowering, source) && !(next && next->kind == SYNTAX_WITH)) {
        emit_value(lowering, source, PRIM_Enter, &value, 1);
        /* A later `with` would not restore what Python's does, so it must be refused. */
        value = emit_value(lowering, source, PRIM_Ellipsis, NULL, 0);
    }
    for (size_t i = 1; i < end; i++)
        lower_assignment(lowering, child(statement, i), value);
}

static void lower_augment(Lowering *lowering, const Syntax *statement) {
    Place place = lower_place(lowering, child(statement, 1));
    Value *old = load(lowering, place);
    Value *operand = lower_expression(lowering, child(statement, 0));
    const char *op = symbol_text(symbol_in("aten", statement->text));
    store(lowering, place,
          emit_named(lowering, statement, PRIM_Augment, op, OPERANDS(old, operand)));
}

static void lower_for_effect(Lowering *lowering, const Syntax *expression) {
    Value *value = lower_expression(lowering, expression);
    if (sets_grad_mode(lowering, expression))
        emit_value(lowering, expression, PRIM_Enter, &value, 1);
}

static void lower_delete(Lowering *lowering, const Syntax *target) {
    if (target->kind == SYNTAX_TUPLE) {
        for (size_t i = 0; i < target->children.count; i++)
            lower_delete(lowering, child(target, i));
        return;
    }
    Place place = lower_place(lowering, target);
    if (place.index)
        emit_aten(lowering, target, "pop", OPERANDS(place.object, place.index));
    else if (!place.object &&
             (find_local(lowering, target->text) || !assigned_local(lowering, target->text)))
        assign_name(lowering, target, target->text, NULL);
    else
        fail_at(ERROR_INVALID, debug_of(lowering, target), "this is no variable or item to delete");
}

static const char *spelling(const Lowering *lowering, const Syntax *syntax) {
    return arena_substring(lowering->arena, lowering->module->source->text + syntax->offset,
                           syntax->length);
}

static void lower_assert(Lowering *lowering, const Syntax *statement) {
    const Syntax *condition = child(statement, 0);
    Conditional conditional =
        conditional_begin(lowering, statement, lower_condition(lowering, condition, false), 1);
    Value *message = child(statement, 1)
                         ? lower_expression(lowering, child(statement, 1))
                         : emit_string(lowering, statement, spelling(lowering, condition));
    bool explains_itself = lowering->module->space && child(statement, 1);
    emit_raise(lowering, statement, message, explains_itself ? NULL : "AssertionError");
    conditional_join(lowering, &conditional);
}

static void lower_raise(Lowering *lowering, const Syntax *statement) {
    const Syntax *exception = child(statement, 0);
    const Syntax *argument = NULL;
    if (exception && exception->kind == SYNTAX_CALL) {
        argument = child(exception, 1);
        exception = child(exception, 0);
    }
    Value *message =
        argument ? lower_expression(lowering, argument) : emit_string(lowering, statement, "");
    bool is_named = exception && !(lowering->module->space && argument);
    emit_raise(lowering, statement, message, is_named ? spelling(lowering, exception) : NULL);
}

static void lower_exit(Lowering *lowering, const Syntax *statement) {
    const Syntax *result = child(statement, 0);
    if (statement->kind == SYNTAX_RETURN)
        set_local(lowering, &lowering->flow->result,
                  result ? lower_expression(lowering, result) : emit_none(lowering, statement));
    else if (!lowering->flow->loop_depth)
        fail_at(ERROR_INVALID, debug_of(lowering, statement), "this is outside a loop");
    mark_exit(lowering, statement->kind);
}

static void lower_with(Lowering *lowering, const Syntax *statement) {
    Value *context = lower_expression(lowering, child(statement, 0));
    Value *entered = emit_value(lowering, statement, PRIM_Enter, &context, 1);
    if (child(statement, 1))
        lower_assignment(lowering, child(statement, 1), emit_none(lowering, statement));
    lower_statements(lowering, (Rest){.suite = child(statement, 2)});
    emit_node(lowering, statement, PRIM_Exit, &entered, 1);
}

void lower_unless(Lowering *lowering, const Syntax *at, Value *flag, bool is_return, Rest rest) {
    Conditional conditional = conditional_begin(lowering, at, flag, 0);
    mark_exit(lowering, is_return ? SYNTAX_RETURN : SYNTAX_CONTINUE);
    conditional_switch(lowering, &conditional);
    reset_flow(lowering);
    lower_statements(lowering, rest);
    conditional_join(lowering, &conditional);
}

/* Returns whether it has compiled `rest` too. */
static bool lower_if(Lowering *lowering, const Syntax *statement, Rest rest) {
    Value *condition = lower_condition(lowering, child(statement, 0), false);
    if (condition == lowering->truth[0] || condition == lowering->truth[1]) {
        size_t taken = condition == lowering->truth[1] ? 1 : 2;
        lower_statements(lowering, (Rest){.suite = child(statement, taken)});
        return false;
    }
    const Syntax *otherwise = child(statement, 2);
    Conditional conditional = conditional_begin(lowering, statement, condition, 0);
    lower_statements(lowering, (Rest){.suite = child(statement, 1)});
    bool rest_is_in_else = lowering->flow->raised ? otherwise->children.count : has_left(lowering);
    conditional_switch(lowering, &conditional);
    lower_statements(lowering, (Rest){otherwise, 0, rest_is_in_else ? &rest : NULL});
    bool rest_is_in_then = !rest_is_in_else && has_left(lowering);
    if (rest_is_in_then) {
        conditional_switch(lowering, &conditional);
        lower_statements(lowering, rest);
    }
    conditional_join(lowering, &conditional);
    return rest_is_in_else || rest_is_in_then;
}

static void lower_simple(Lowering *lowering, const Syntax *statement, const Syntax *next) {
    switch (statement->kind) {
    case SYNTAX_ASSIGN:
    case SYNTAX_DECLARE:
        lower_assign(lowering, statement, next);
        break;
    case SYNTAX_AUGMENT:
        lower_augment(lowering, statement);
        break;
    case SYNTAX_WITH:
        lower_with(lowering, statement);
        break;
    case SYNTAX_RETURN:
    case SYNTAX_BREAK:
    case SYNTAX_CONTINUE:
        lower_exit(lowering, statement);
        break;
    case SYNTAX_ASSERT:
        lower_assert(lowering, statement);
        break;
    case SYNTAX_RAISE:
        lower_raise(lowering, statement);
        break;
    case SYNTAX_DELETE:
        lower_delete(lowering, child(statement, 0));
        break;
    case SYNTAX_IMPORT:
        if (lowering->scope->is_top_level && is_variable(lowering->module, statement->text))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, statement),
                    "'%s' is both imported and assigned, which is not supported", statement->text);
        map_put_string(lowering->arena, &lowering->scope->imports, statement->text,
                       define_path(lowering->arena, child(statement, 0)->text));
        break;
    case SYNTAX_DEF:
        assign_name(lowering, statement, statement->text, lower_closure(lowering, statement));
        break;
    case SYNTAX_GLOBAL:
    case SYNTAX_NONLOCAL:
    case SYNTAX_PASS:
    case SYNTAX_STRING:
    case SYNTAX_ELLIPSIS:
        break;
    default:
        lower_for_effect(lowering, statement);
    }
}

void lower_statements(Lowering *lowering, Rest rest) {
    while (!lowering->flow->raised && !has_left(lowering)) {
        const Syntax *statement = rest.suite ? child(rest.suite, rest.index) : NULL;
        if (!statement && !rest.outer)
            return;
        if (!statement) {
            rest = *rest.outer;
            continue;
        }
        Value *skips = lowering->flow->skips.value;
        if (skips != lowering->truth[0]) {
            lower_unless(lowering, statement, skips, !lowering->flow->loop_depth, rest);
            return;
        }
        rest.index++;
        bool is_finished = false;
        if (statement->kind == SYNTAX_IF)
            is_finished = lower_if(lowering, statement, rest);
        else if (statement->kind == SYNTAX_FOR || statement->kind == SYNTAX_WHILE)
            is_finished = lower_loop(lowering, statement, rest);
        else
            lower_simple(lowering, statement, child(rest.suite, rest.index));
        if (is_finished)
            return;
    }
}
