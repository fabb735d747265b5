#include "frontend/script/scope.h"

#include <string.h>

Local *declare_local(Lowering *lowering, const char *name) {
    Local *local = map_get_string(&lowering->scope->variables, name);
    if (local)
        return local;
    local = NEW(lowering->arena, Local);
    local->name = arena_string(lowering->graph->arena, name);
    map_put_string(lowering->arena, &lowering->scope->variables, local->name, local);
    if (!lowering->module->space && name[0] != '<') {
        local->is_assigned = NEW(lowering->arena, Local);
        *local->is_assigned = (Local){.name = "<assigned>", .value = lowering->truth[0]};
    }
    return local;
}

void open_scope(Lowering *lowering, const Syntax *syntax) {
    Arena *arena = lowering->arena;
    Scope *scope = NEW(arena, Scope);
    scope->outer = lowering->scope;
    lowering->scope = scope;
    bool is_function = syntax->kind != SYNTAX_COMPREHENSION;
    const Syntax *body = child(syntax, is_function ? DEF_BODY : 1);
    collect_declared(arena, body, SYNTAX_GLOBAL, &scope->globals);
    collect_declared(arena, body, SYNTAX_NONLOCAL, &scope->nonlocals);
    if (is_comprehension(syntax))
        collect_named(arena, body, &scope->nonlocals);
    NameVector cells = find_cells(arena, body).list;
    bool needs_own = cells.count || is_user_script(lowering);
    NameSet own = is_function && needs_own ? own_variables(arena, syntax) : (NameSet){0};
    if (is_function && is_user_script(lowering))
        scope->own = own;
    if (!is_function && cells.count)
        collect_assigned(arena, body, &own);
    for (size_t i = 0; i < cells.count; i++)
        if (name_set_has(&own, cells.items[i]) && !name_set_has(&scope->nonlocals, cells.items[i]))
            declare_local(lowering, cells.items[i])->cell =
                emit_value(lowering, syntax, PRIM_Cell, NULL, 0);
}

static Local *find_from(const Scope *scope, const char *name) {
    for (; scope && !name_set_has(&scope->globals, name); scope = scope->outer) {
        Local *local = map_get_string(&scope->variables, name);
        if (local && (local->value || local->cell))
            return local;
    }
    return NULL;
}

Local *find_local(const Lowering *lowering, const char *name) {
    return find_from(lowering->scope, name);
}

bool is_unbound(const Lowering *lowering, const char *name) {
    const Scope *scope = lowering->scope;
    for (; scope && !name_set_has(&scope->globals, name); scope = scope->outer) {
        const Local *local = map_get_string(&scope->variables, name);
        if ((local && (local->value || local->cell)) || map_get_string(&scope->imports, name))
            return false;
        if (name_set_has(&scope->own, name))
            return true;
    }
    return false;
}

Local *assigned_local(Lowering *lowering, const char *name) {
    const Scope *scope = lowering->scope;
    if (name_set_has(&scope->nonlocals, name))
        return find_from(scope->outer, name);
    bool is_global =
        scope->is_top_level || name_set_has(&scope->globals, name) || strchr(name, '.');
    return is_global ? NULL : declare_local(lowering, name);
}

Value *global_cell(Lowering *lowering, const Syntax *at, const char *name) {
    if (lowering->module->find_shared)
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, at), "only a script can assign to a global");
    return emit_named(lowering, at, PRIM_Variable, name, NULL, 0);
}

static void bind_local(Lowering *lowering, Local *local, Value *value) {
    PUSH(lowering->arena, lowering->trail, (Assignment){local, local->value});
    local->value = value;
}

void assign_name(Lowering *lowering, const Syntax *at, const char *name, Value *value) {
    Local *local = assigned_local(lowering, name);
    if (!local || local->cell) {
        Value *cell = local ? local->cell : global_cell(lowering, at, name);
        emit_node(lowering, at, PRIM_Store, (Value *[]){cell, value}, value ? 2 : 1);
        return;
    }
    if (value)
        set_local(lowering, local, value);
    else
        bind_local(lowering, local, NULL);
    if (local->is_assigned)
        set_local(lowering, local->is_assigned, lowering->truth[value != NULL]);
}

Value *read_local(Lowering *lowering, const Syntax *name) {
    Local unbound = {.is_assigned = &(Local){.value = lowering->truth[0]},
                     .value = lowering->uninitialized};
    Local *local = is_unbound(lowering, name->text) ? &unbound : find_local(lowering, name->text);
    if (local->cell)
        return emit_named(lowering, name, PRIM_Load, local->name, &local->cell, 1);
    Value *flag = local->is_assigned ? local->is_assigned->value : lowering->truth[1];
    if (flag != lowering->truth[1]) {
        const char *message =
            arena_format(lowering->arena, "'%s' is read before it is assigned", name->text);
        emit_aten(lowering, name, "_assert", OPERANDS(flag, emit_string(lowering, name, message)));
    }
    return local->value;
}

void set_local(Lowering *lowering, Local *local, Value *value) {
    bool is_shared = value == lowering->truth[0] || value == lowering->truth[1] ||
                     value == lowering->uninitialized;
    if (!value->name && !is_shared && local->name && local->name[0] != '<')
        value->name = local->name;
    bind_local(lowering, local, value);
}

Value *local_value(const Lowering *lowering, const Local *local) {
    return local->value ? local->value : lowering->uninitialized;
}

void undo_assignments(Lowering *lowering, size_t trail_mark) {
    while (lowering->trail.count > trail_mark) {
        Assignment change = lowering->trail.items[--lowering->trail.count];
        change.local->value = change.value;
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

Conditional conditional_begin(Lowering *lowering, const Syntax *at, Value *condition, int side) {
    Node *node = emit_node(lowering, at, PRIM_If, &condition, 1);
    node_add_block(node);
    node_add_block(node);
    enter_block(lowering, node->blocks[side]);
    lowering->flow->raised = false;
    return (Conditional){.node = node, .side = side, .trail_mark = lowering->trail.count};
}

static void leave_side(Lowering *lowering, Conditional *conditional) {
    int side = conditional->side;
    AssignmentVector changes = {0};
    size_t stamp = ++lowering->stamp;
    for (size_t i = conditional->trail_mark; i < lowering->trail.count; i++) {
        Local *local = lowering->trail.items[i].local;
        if (local->stamp != stamp)
            PUSH(lowering->arena, changes, (Assignment){local, local->value});
        local->stamp = stamp;
    }
    ExitFlags *flow = lowering->flow;
    conditional->changes[side] = changes;
    conditional->raised[side] = flow->raised;
    conditional->returned[side] = !flow->loop_depth && flow->returned.value == lowering->truth[1];
    flow->raised = false;
    undo_assignments(lowering, conditional->trail_mark);
    leave_block(lowering);
}

void conditional_switch(Lowering *lowering, Conditional *conditional) {
    leave_side(lowering, conditional);
    conditional->side = !conditional->side;
    int side = conditional->side;
    enter_block(lowering, conditional->node->blocks[side]);
    lowering->flow->raised = conditional->raised[side];
    for (size_t i = 0; i < conditional->changes[side].count; i++)
        bind_local(lowering, conditional->changes[side].items[i].local,
                   conditional->changes[side].items[i].value);
}

Value *conditional_choose(Conditional *conditional, Value *if_true, Value *if_false) {
    block_add_result(conditional->node->blocks[0], if_true);
    block_add_result(conditional->node->blocks[1], if_false);
    return add_output(conditional->node);
}

typedef struct {
    Local *local;
    Value *sides[2];
} Merge;

/* NULL if neither side has a value that can be read. */
static Value *merge(Lowering *lowering, Conditional *conditional, const Merge *pending) {
    Value *values[2] = {NULL, NULL}; /* NULL where any value will do */
    for (int side = 0; side < 2; side++) {
        bool is_dead =
            conditional->raised[side] || (conditional->returned[side] && pending->local->name);
        values[side] = is_dead ? NULL : pending->sides[side];
    }
    if (!values[0] && !values[1])
        return NULL;
    for (int side = 0; side < 2; side++) {
        Value *other = values[!side];
        if (values[side])
            continue;
        bool is_unbound =
            pending->local->name && !conditional->raised[side] && !conditional->returned[side];
        bool is_visible = value_block(other)->owner != conditional->node;
        values[side] = is_visible && !is_unbound ? other : lowering->uninitialized;
    }
    return values[0] == values[1] ? values[0]
                                  : conditional_choose(conditional, values[0], values[1]);
}

void conditional_join(Lowering *lowering, Conditional *conditional) {
    leave_side(lowering, conditional);
    VECTOR(Merge) merges = {0};
    size_t stamp = ++lowering->stamp;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < conditional->changes[side].count; i++) {
            Assignment change = conditional->changes[side].items[i];
            Local *local = change.local;
            if (local->stamp != stamp) {
                local->stamp = stamp;
                local->slot = merges.count;
                PUSH(lowering->arena, merges, (Merge){local, {local->value, local->value}});
            }
            merges.items[local->slot].sides[side] = change.value;
        }
    }
    for (size_t i = 0; i < merges.count; i++) {
        Value *value = merge(lowering, conditional, &merges.items[i]);
        if (value)
            set_local(lowering, merges.items[i].local, value);
    }
    lowering->flow->raised = conditional->raised[0] && conditional->raised[1];
}
