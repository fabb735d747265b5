/* `for` and `while` as prim::Loop. A `for` counts iterations and indexes its sequence. In its
 * header, zip, enumerate and reversed only change the index, so a loop over a tensor never lists
 * its rows. */
#include <string.h>

#include "frontend/script/lower.h"

enum { LOOP_HEADER, LOOP_TARGET, LOOP_BODY, LOOP_ELSE };

/* The name of the built-in that this calls with plain arguments, or "". */
static const char *plain_builtin(Lowering *lowering, const Syntax *syntax) {
    if (syntax->kind != SYNTAX_CALL)
        return "";
    for (size_t i = 1; i < syntax->children.count; i++) {
        if (child(syntax, i)->kind == SYNTAX_STARRED || child(syntax, i)->kind == SYNTAX_KEYWORD)
            return "";
    }
    const char *path = resolve_path(lowering, child(syntax, 0));
    return starts_with(path, "builtins.") ? strchr(path, '.') + 1 : "";
}

static Value *lower_walk(Lowering *lowering, const Syntax *syntax) {
    const char *name = plain_builtin(lowering, syntax);
    size_t count = syntax->children.count - 1;
    bool is_zip = !strcmp(name, "zip") && count;
    if (!is_zip && !(!strcmp(name, "enumerate") && (count == 1 || count == 2)) &&
        !(!strcmp(name, "reversed") && count == 1)) {
        Value *iterable = lower_expression(lowering, syntax);
        return emit_value(lowering, syntax, PRIM_Iterate, &iterable, 1);
    }
    ValueVector parts = {0};
    for (size_t i = 1; i <= count; i++)
        PUSH(lowering->arena, parts,
             (is_zip || (i == 1 && *name == 'e') ? lower_walk
                                                 : lower_expression)(lowering, child(syntax, i)));
    return emit_named(lowering, syntax, PRIM_Iterate, name, parts.items, parts.count);
}

/* Whether to go round again, at the end of the body. */
static Value *next_condition(Lowering *lowering, const Syntax *loop) {
    Value *proceeds = lowering->flow->proceeds.value;
    const Syntax *header = child(loop, LOOP_HEADER);
    bool always_holds =
        loop->kind == SYNTAX_FOR || (header->kind == SYNTAX_BOOL && header->integer);
    if (always_holds || proceeds == lowering->truth[0] || lowering->flow->raised)
        return proceeds;
    if (proceeds == lowering->truth[1])
        return lower_condition(lowering, header, true);
    Conditional conditional = conditional_begin(lowering, loop, proceeds, 0);
    Value *holds = lower_condition(lowering, header, true);
    conditional_join(lowering, &conditional);
    return conditional_choose(&conditional, holds, lowering->truth[0]);
}

/* Carries a flag out of the loop. The body never reads it, so it can be added last. */
static Value *carry_out(Node *node, Value *initial, Value *last) {
    if (last == initial)
        return initial;
    node_add_input(node, initial);
    block_add_parameter(node->blocks[0], type_of_kind(TYPE_ANY));
    block_add_result(node->blocks[0], last);
    return add_output(node);
}

typedef VECTOR(Local *) LocalVector;

static Node *begin_loop(Lowering *lowering, const Syntax *loop, Value *trip_count, Value *condition,
                        LocalVector *carried) {
    NameSet names = {0};
    collect_assigned(lowering->arena, loop, &names);
    ValueVector inputs = {0};
    PUSH(lowering->arena, inputs, trip_count);
    PUSH(lowering->arena, inputs, condition);
    for (size_t i = 0; i < names.list.count; i++) {
        Local *local = assigned_local(lowering, names.list.items[i]);
        if (!local || local->cell)
            continue;
        PUSH(lowering->arena, *carried, local);
        if (local->is_assigned && local->is_assigned->value != lowering->truth[1])
            PUSH(lowering->arena, *carried, local->is_assigned);
    }
    for (size_t i = 0; i < carried->count; i++)
        PUSH(lowering->arena, inputs, local_value(lowering, carried->items[i]));
    Node *node = emit_node(lowering, loop, PRIM_Loop, inputs.items, inputs.count);
    enter_block(lowering, node_add_block(node));
    block_add_parameter(lowering->block, type_of_kind(TYPE_INT));
    for (size_t i = 0; i < carried->count; i++)
        set_local(lowering, carried->items[i],
                  block_add_parameter(lowering->block, type_of_kind(TYPE_ANY)));
    return node;
}

/* `if completed: <the else clause>`, as a suite. */
static const Syntax *else_clause(Lowering *lowering, const Syntax *loop, Value *completed) {
    Arena *arena = lowering->arena;
    Syntax *flag = syntax_like(arena, loop, SYNTAX_NAME, "<completed>");
    set_local(lowering, declare_local(lowering, flag->text), completed);
    Syntax *nothing = syntax_like(arena, loop, SYNTAX_SUITE, NULL);
    Syntax *test =
        syntax_with(arena, loop, SYNTAX_IF, NULL, CHILDREN(flag, child(loop, LOOP_ELSE), nothing));
    return syntax_with(arena, loop, SYNTAX_SUITE, NULL, CHILDREN(test));
}

typedef struct {
    Value *completed; /* without a break */
    Value *returned;
} LoopExit;

static LoopExit end_loop(Lowering *lowering, Node *node, LocalVector carried, size_t trail_mark) {
    ExitFlags *flow = lowering->flow;
    for (size_t i = 0; i < carried.count; i++) {
        block_add_result(lowering->block, local_value(lowering, carried.items[i]));
        add_output(node);
    }
    LoopExit exit = {carry_out(node, lowering->truth[1], flow->proceeds.value),
                     carry_out(node, lowering->truth[0], flow->returned.value)};
    Value *result = carry_out(node, lowering->uninitialized, local_value(lowering, &flow->result));
    flow->raised = false;
    undo_assignments(lowering, trail_mark);
    leave_block(lowering);
    for (size_t i = 0; i < carried.count; i++)
        set_local(lowering, carried.items[i], node->outputs[i]);
    if (exit.returned != lowering->truth[0])
        set_local(lowering, &flow->result, result);
    return exit;
}

bool lower_loop(Lowering *lowering, const Syntax *loop, Rest rest) {
    const Syntax *header = child(loop, LOOP_HEADER);
    bool is_for = loop->kind == SYNTAX_FOR;
    bool counts =
        is_for && header->children.count == 2 && !strcmp(plain_builtin(lowering, header), "range");
    Value *trip_count = counts   ? lower_expression(lowering, child(header, 1))
                        : is_for ? lower_walk(lowering, header)
                                 : emit_int(lowering, loop, INT64_MAX);
    Value *condition = is_for ? lowering->truth[1] : lower_condition(lowering, header, true);
    size_t trail_mark = lowering->trail.count;
    LocalVector carried = {0};
    Node *node = begin_loop(lowering, loop, trip_count, condition, &carried);

    lowering->flow->loop_depth++;
    Value *item = lowering->block->parameters[0];
    if (is_for && !counts) {
        node_set(node, attribute_int(ATTR_walks, true));
        item = emit_value(lowering, header, PRIM_Item, OPERANDS(trip_count, item));
    }
    if (is_for)
        lower_assignment(lowering, child(loop, LOOP_TARGET), item);
    lower_statements(lowering, (Rest){.suite = child(loop, LOOP_BODY)});
    block_add_result(lowering->block, next_condition(lowering, loop));
    lowering->flow->loop_depth--;
    LoopExit exit = end_loop(lowering, node, carried, trail_mark);

    Rest after = {.outer = &rest};
    if (child(loop, LOOP_ELSE))
        after.suite = else_clause(lowering, loop, exit.completed);
    if (exit.returned != lowering->truth[0]) {
        lower_unless(lowering, loop, exit.returned, true, after);
        return true;
    }
    lower_statements(lowering, (Rest){.suite = after.suite});
    return false;
}
