/* Variables, and the merging of their values after a branch. */
#include <string.h>

#include "frontend/script/lower.h"

Local *declare_local(Lowering *lowering, const char *name) {
    Local *local = map_get_string(&lowering->scope->variables, name);
    if (local)
        return local;
    local = NEW(lowering->arena, Local);
    local->name = arena_string(lowering->graph->arena, name);
    map_put_string(lowering->arena, &lowering->scope->variables, local->name, local);
    if (!lowering->module->space && name[0] != '<') {
        local->is_assigned = NEW(lowering->arena, Local);
        *local->is_assigned = (Local){.name = "<assigned>", .binding.value = lowering->truth[0]};
    }
    return local;
}

static bool is_bound(Binding binding) {
    return binding.value || binding.function;
}

Local *find_local(const Lowering *lowering, const char *name) {
    for (const Scope *scope = lowering->scope; scope; scope = scope->outer) {
        Local *local = map_get_string(&scope->variables, name);
        if (local && is_bound(local->binding))
            return local;
    }
    return NULL;
}

void bind_local(Lowering *lowering, Local *local, Binding binding) {
    PUSH(lowering->arena, lowering->trail, (Change){local, local->binding});
    local->binding = binding;
}

void assign_local(Lowering *lowering, const char *name, Binding binding) {
    Local *local = declare_local(lowering, name);
    if (binding.value)
        set_local(lowering, local, binding.value);
    else
        bind_local(lowering, local, binding);
    if (local->is_assigned)
        set_local(lowering, local->is_assigned, lowering->truth[is_bound(binding)]);
}

Value *read_local(Lowering *lowering, const Syntax *name) {
    Local *local = find_local(lowering, name->text);
    Value *flag = local->is_assigned ? local->is_assigned->binding.value : lowering->truth[1];
    if (flag != lowering->truth[1]) {
        const char *message =
            arena_format(lowering->arena, "'%s' is read before it is assigned", name->text);
        emit_aten(lowering, name, "_assert", INPUTS(flag, emit_string(lowering, name, message)));
    }
    return read_binding(lowering, local->binding);
}

void set_local(Lowering *lowering, Local *local, Value *value) {
    bool is_shared = value == lowering->truth[0] || value == lowering->truth[1] ||
                     value == lowering->uninitialized;
    if (!value->name && !is_shared && local->name && local->name[0] != '<')
        value->name = local->name;
    bind_local(lowering, local, (Binding){.value = value});
}

Value *read_binding(Lowering *lowering, Binding binding) {
    if (binding.function)
        return lower_closure(lowering, binding.function);
    return binding.value ? binding.value : lowering->uninitialized;
}

void undo_assignments(Lowering *lowering, size_t trail_mark) {
    while (lowering->trail.count > trail_mark) {
        Change change = lowering->trail.items[--lowering->trail.count];
        change.local->binding = change.binding;
    }
}

void enter_block(Lowering *lowering, Block *block) {
    if (++lowering->block_depth > MAX_NESTING)
        fail_at(ERROR_LIMIT, block->owner->debug, "branches and loops are nested more than %d deep",
                MAX_NESTING);
    lowering->block = block;
}

void leave_block(Lowering *lowering) {
    lowering->block_depth--;
    lowering->block = lowering->block->owner->block;
}

Fork fork_begin(Lowering *lowering, const Syntax *at, Value *condition) {
    Node *node = emit_node(lowering, at, PRIM_If, &condition, 1);
    node_add_block(node);
    node_add_block(node);
    return (Fork){.node = node, .trail_mark = lowering->trail.count};
}

void fork_enter(Lowering *lowering, Fork *fork, int side) {
    enter_block(lowering, fork->node->blocks[side]);
    lowering->flow->raised = fork->raised[side];
    for (size_t i = 0; i < fork->changes[side].count; i++)
        bind_local(lowering, fork->changes[side].items[i].local,
                   fork->changes[side].items[i].binding);
}

void fork_leave(Lowering *lowering, Fork *fork, int side) {
    ChangeVector changes = {0};
    size_t stamp = ++lowering->stamp;
    for (size_t i = fork->trail_mark; i < lowering->trail.count; i++) {
        Local *local = lowering->trail.items[i].local;
        if (local->stamp != stamp)
            PUSH(lowering->arena, changes, (Change){local, local->binding});
        local->stamp = stamp;
    }
    for (size_t i = 0; i < changes.count; i++) {
        Binding *binding = &changes.items[i].binding;
        if (binding->function)
            *binding = (Binding){.value = read_binding(lowering, *binding)};
    }
    Flow *flow = lowering->flow;
    fork->changes[side] = changes;
    fork->raised[side] = flow->raised;
    fork->returned[side] = !flow->loop_depth && flow->returned.binding.value == lowering->truth[1];
    flow->raised = false;
    undo_assignments(lowering, fork->trail_mark);
    leave_block(lowering);
}

Value *fork_choose(Fork *fork, Value *if_true, Value *if_false) {
    block_add_result(fork->node->blocks[0], if_true);
    block_add_result(fork->node->blocks[1], if_false);
    return add_output(fork->node);
}

typedef struct {
    Local *local;
    Binding sides[2];
} Merge;

/* NULL if neither side has a value that can be read. */
static Value *merge(Lowering *lowering, Fork *fork, const Merge *pending) {
    Value *values[2] = {NULL, NULL}; /* NULL where any value will do */
    for (int side = 0; side < 2; side++) {
        bool is_dead = fork->raised[side] || (fork->returned[side] && pending->local->name);
        if (is_dead || !is_bound(pending->sides[side]))
            continue;
        enter_block(lowering, fork->node->blocks[side]);
        values[side] = read_binding(lowering, pending->sides[side]);
        leave_block(lowering);
    }
    if (!values[0] && !values[1])
        return NULL;
    for (int side = 0; side < 2; side++) {
        Value *other = values[!side];
        if (values[side])
            continue;
        bool is_unbound = pending->local->name && !fork->raised[side] && !fork->returned[side];
        bool is_visible = value_block(other)->owner != fork->node;
        values[side] = is_visible && !is_unbound ? other : lowering->uninitialized;
    }
    return values[0] == values[1] ? values[0] : fork_choose(fork, values[0], values[1]);
}

void fork_join(Lowering *lowering, Fork *fork) {
    VECTOR(Merge) merges = {0};
    size_t stamp = ++lowering->stamp;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < fork->changes[side].count; i++) {
            Change change = fork->changes[side].items[i];
            Local *local = change.local;
            if (local->stamp != stamp) {
                local->stamp = stamp;
                local->slot = merges.count;
                PUSH(lowering->arena, merges, (Merge){local, {local->binding, local->binding}});
            }
            merges.items[local->slot].sides[side] = change.binding;
        }
    }
    /* Nothing is bound until all is merged: a closure made on one side must not see an output. */
    Value **values = NEW_ARRAY(lowering->arena, Value *, merges.count);
    for (size_t i = 0; i < merges.count; i++)
        values[i] = merge(lowering, fork, &merges.items[i]);
    for (size_t i = 0; i < merges.count; i++) {
        if (values[i])
            set_local(lowering, merges.items[i].local, values[i]);
    }
    lowering->flow->raised = fork->raised[0] && fork->raised[1];
}

static void add_name(Arena *arena, const char *name, NameVector *names) {
    for (size_t i = 0; i < names->count; i++) {
        if (!strcmp(names->items[i], name))
            return;
    }
    PUSH(arena, *names, name);
}

static void collect_target(Arena *arena, const Syntax *target, bool or_mutates, NameVector *names) {
    if (!target)
        return;
    SyntaxKind kind = target->kind;
    if (kind == SYNTAX_NAME)
        add_name(arena, target->text, names);
    if (or_mutates && (kind == SYNTAX_SUBSCRIPT || kind == SYNTAX_ATTRIBUTE))
        collect_target(arena, child(target, 0), true, names);
    if (kind != SYNTAX_TUPLE && kind != SYNTAX_LIST && kind != SYNTAX_STARRED)
        return;
    for (size_t i = 0; i < target->children.count; i++)
        collect_target(arena, child(target, i), or_mutates, names);
}

static bool is_mutating_method(const Syntax *callee) {
    return callee->kind == SYNTAX_ATTRIBUTE &&
           (callee->text[strlen(callee->text) - 1] == '_' ||
            is_one_of(callee->text, "append extend insert pop remove clear sort reverse update "
                                    "setdefault popitem"));
}

void collect_assigned(Arena *arena, const Syntax *syntax, bool or_mutates, NameVector *names) {
    if (!syntax)
        return;
    switch (syntax->kind) {
    case SYNTAX_DEF:
        add_name(arena, syntax->text, names);
        return;
    case SYNTAX_LAMBDA:
    case SYNTAX_COMPREHENSION:
    case SYNTAX_CLASS:
        return;
    case SYNTAX_ASSIGN:
        for (size_t i = 1; i < syntax->children.count; i++)
            collect_target(arena, child(syntax, i), or_mutates, names);
        break;
    case SYNTAX_DECLARE:
    case SYNTAX_AUGMENT:
    case SYNTAX_NAMED:
    case SYNTAX_FOR:
    case SYNTAX_WITH:
        collect_target(arena, child(syntax, 1), or_mutates, names);
        break;
    case SYNTAX_CALL:
        if (or_mutates && is_mutating_method(child(syntax, 0)))
            collect_target(arena, child(syntax, 0), true, names);
        break;
    default:
        break;
    }
    for (size_t i = 0; i < syntax->children.count; i++)
        collect_assigned(arena, child(syntax, i), or_mutates, names);
}
