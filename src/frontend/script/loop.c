/* `for` and `while` as prim::Loop. A `for` counts trips and indexes its sequence. zip, enumerate
 * and reversed only change the index, so a loop over a tensor never lists its rows. */
#include <string.h>

#include "frontend/script/lower.h"

enum { LOOP_HEADER, LOOP_TARGET, LOOP_BODY, LOOP_ELSE };

typedef enum { WALK_COUNT, WALK_SEQUENCE, WALK_ENUMERATE, WALK_ZIP, WALK_REVERSED } WalkKind;

typedef struct Walk {
    WalkKind kind;
    const Syntax *at;
    Value *length;
    Value *operand; /* the sequence, or where enumerate starts (NULL for 0) */
    VECTOR(struct Walk *) parts;
} Walk;

static WalkKind walk_kind(Lowering *lowering, const Syntax *syntax) {
    if (syntax->kind != SYNTAX_CALL)
        return WALK_SEQUENCE;
    size_t count = syntax->children.count - 1;
    for (size_t i = 1; i <= count; i++) {
        if (child(syntax, i)->kind == SYNTAX_STARRED || child(syntax, i)->kind == SYNTAX_KEYWORD)
            return WALK_SEQUENCE;
    }
    const char *path = resolve_path(lowering, child(syntax, 0));
    if (!strcmp(path, "builtins.enumerate") && (count == 1 || count == 2))
        return WALK_ENUMERATE;
    if (!strcmp(path, "builtins.zip") && count)
        return WALK_ZIP;
    if (!strcmp(path, "builtins.reversed") && count == 1)
        return WALK_REVERSED;
    return !strcmp(path, "builtins.range") && count == 1 ? WALK_COUNT : WALK_SEQUENCE;
}

static Walk *begin_walk(Lowering *lowering, const Syntax *syntax) {
    Walk *walk = NEW(lowering->arena, Walk);
    *walk = (Walk){.kind = walk_kind(lowering, syntax), .at = syntax};
    if (walk->kind == WALK_COUNT) {
        walk->length = lower_expression(lowering, child(syntax, 1));
        return walk;
    }
    if (walk->kind == WALK_SEQUENCE) {
        Value *iterable = lower_expression(lowering, syntax);
        walk->operand = add_output(emit_node(lowering, syntax, PRIM_Iterate, &iterable, 1));
        walk->length = emit_aten(lowering, syntax, "len", &walk->operand, 1);
        return walk;
    }
    for (size_t i = 1; i < (walk->kind == WALK_ZIP ? syntax->children.count : 2); i++) {
        Walk *part = begin_walk(lowering, child(syntax, i));
        PUSH(lowering->arena, walk->parts, part);
        walk->length = i == 1 ? part->length
                              : add_output(emit_node(lowering, syntax, symbol_in("builtin", "min"),
                                                     INPUTS(walk->length, part->length)));
    }
    if (walk->kind == WALK_ENUMERATE && child(syntax, 2))
        walk->operand = lower_expression(lowering, child(syntax, 2));
    if (walk->kind == WALK_REVERSED) {
        Value *one = emit_int(lowering, syntax, 1);
        walk->operand = emit_aten(lowering, syntax, "sub", INPUTS(walk->length, one));
    }
    return walk;
}

static Value *walk_item(Lowering *lowering, const Walk *walk, Value *index) {
    if (walk->kind == WALK_COUNT)
        return index;
    if (walk->kind == WALK_SEQUENCE)
        return emit_aten(lowering, walk->at, "__getitem__", INPUTS(walk->operand, index));
    if (walk->kind == WALK_REVERSED)
        return walk_item(lowering, walk->parts.items[0],
                         emit_aten(lowering, walk->at, "sub", INPUTS(walk->operand, index)));
    ValueVector items = {0};
    if (walk->kind == WALK_ENUMERATE)
        PUSH(lowering->arena, items,
             walk->operand ? emit_aten(lowering, walk->at, "add", INPUTS(index, walk->operand))
                           : index);
    for (size_t i = 0; i < walk->parts.count; i++)
        PUSH(lowering->arena, items, walk_item(lowering, walk->parts.items[i], index));
    return add_output(emit_node(lowering, walk->at, PRIM_TupleConstruct, items.items, items.count));
}

static bool is_spelled_alike(const Lowering *lowering, const Syntax *a, const Syntax *b) {
    const char *text = lowering->module->source->text;
    return a->length == b->length && !memcmp(text + a->offset, text + b->offset, a->length);
}

static bool resizes(const Lowering *lowering, const Syntax *syntax, const Syntax *list) {
    if (!syntax)
        return false;
    if (syntax->kind == SYNTAX_ATTRIBUTE && is_spelled_alike(lowering, child(syntax, 0), list) &&
        is_one_of(syntax->text, "append extend insert pop remove clear"))
        return true;
    for (size_t i = 0; i < syntax->children.count; i++)
        if (resizes(lowering, child(syntax, i), list))
            return true;
    return false;
}

/* The list that a `for` walks, if its body changes that list's length, as with a queue. */
static Value *changing_list(const Lowering *lowering, const Syntax *loop, const Walk *walk) {
    while (walk->kind == WALK_ENUMERATE)
        walk = walk->parts.items[0];
    return walk->kind == WALK_SEQUENCE && resizes(lowering, child(loop, LOOP_BODY), walk->at)
               ? walk->operand
               : NULL;
}

/* Whether the list has an item at a position. Without one, the condition of a `while`. */
static Value *loop_condition(Lowering *lowering, const Syntax *loop, Value *list, Value *position) {
    if (!list)
        return lower_condition(lowering, child(loop, LOOP_HEADER), true);
    Value *length = emit_aten(lowering, loop, "len", &list, 1);
    return emit_aten(lowering, loop, "lt", INPUTS(position, length));
}

/* Whether to go round again, at the end of the body. */
static Value *next_condition(Lowering *lowering, const Syntax *loop, Value *first_condition,
                             Value *list) {
    Value *proceeds = lowering->flow->proceeds.binding.value;
    /* A variable that starts as True may not stay so. */
    bool always_holds = first_condition == lowering->truth[1] &&
                        (loop->kind == SYNTAX_FOR || child(loop, LOOP_HEADER)->kind == SYNTAX_BOOL);
    if (always_holds || proceeds == lowering->truth[0] || lowering->flow->raised)
        return proceeds;
    Value *trip = lowering->block->parameters[0];
    Value *next =
        list ? emit_aten(lowering, loop, "add", INPUTS(trip, emit_int(lowering, loop, 1))) : NULL;
    if (proceeds == lowering->truth[1])
        return loop_condition(lowering, loop, list, next);
    Fork fork = fork_begin(lowering, loop, proceeds);
    fork_enter(lowering, &fork, 0);
    Value *holds = loop_condition(lowering, loop, list, next);
    fork_leave(lowering, &fork, 0);
    fork_join(lowering, &fork);
    return fork_choose(&fork, holds, lowering->truth[0]);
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

static Node *begin_loop(Lowering *lowering, const Syntax *loop, Value *trips, Value *condition,
                        LocalVector *carried) {
    NameVector names = {0};
    collect_assigned(lowering->arena, loop, false, &names);
    ValueVector inputs = {0};
    PUSH(lowering->arena, inputs, trips);
    PUSH(lowering->arena, inputs, condition);
    for (size_t i = 0; i < names.count; i++) {
        Local *local = declare_local(lowering, names.items[i]);
        PUSH(lowering->arena, *carried, local);
        if (local->is_assigned && local->is_assigned->binding.value != lowering->truth[1])
            PUSH(lowering->arena, *carried, local->is_assigned);
    }
    for (size_t i = 0; i < carried->count; i++)
        PUSH(lowering->arena, inputs, read_binding(lowering, carried->items[i]->binding));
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
    Syntax *parts = NEW_ARRAY(lowering->arena, Syntax, 4);
    for (size_t i = 0; i < 4; i++)
        parts[i] = (Syntax){.kind = SYNTAX_SUITE, .offset = loop->offset, .length = loop->length};
    Syntax *flag = &parts[2];
    flag->kind = SYNTAX_NAME;
    flag->text = "<completed>";
    set_local(lowering, declare_local(lowering, flag->text), completed);
    Syntax *test = &parts[1];
    test->kind = SYNTAX_IF;
    PUSH(lowering->arena, test->children, flag);
    PUSH(lowering->arena, test->children, child(loop, LOOP_ELSE));
    PUSH(lowering->arena, test->children, &parts[3]);
    PUSH(lowering->arena, parts[0].children, test);
    return &parts[0];
}

typedef struct {
    Value *completed; /* without a break */
    Value *returned;
} LoopExit;

static LoopExit end_loop(Lowering *lowering, Node *node, LocalVector carried, size_t trail_mark) {
    Flow *flow = lowering->flow;
    for (size_t i = 0; i < carried.count; i++) {
        block_add_result(lowering->block, read_binding(lowering, carried.items[i]->binding));
        add_output(node);
    }
    LoopExit exit = {carry_out(node, lowering->truth[1], flow->proceeds.binding.value),
                     carry_out(node, lowering->truth[0], flow->returned.binding.value)};
    Value *result =
        carry_out(node, lowering->uninitialized, read_binding(lowering, flow->result.binding));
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
    const Walk *walk = loop->kind == SYNTAX_FOR ? begin_walk(lowering, header) : NULL;
    Value *list = walk ? changing_list(lowering, loop, walk) : NULL;
    bool is_counted = walk && !list;
    Value *trips = is_counted ? walk->length : emit_int(lowering, loop, INT64_MAX);
    Value *condition = is_counted ? lowering->truth[1]
                                  : loop_condition(lowering, loop, list,
                                                   list ? emit_int(lowering, loop, 0) : NULL);
    size_t trail_mark = lowering->trail.count;
    LocalVector carried = {0};
    Node *node = begin_loop(lowering, loop, trips, condition, &carried);

    lowering->flow->loop_depth++;
    if (walk)
        lower_assignment(lowering, child(loop, LOOP_TARGET),
                         walk_item(lowering, walk, lowering->block->parameters[0]));
    lower_statements(lowering, (Rest){.suite = child(loop, LOOP_BODY)});
    block_add_result(lowering->block, next_condition(lowering, loop, condition, list));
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
