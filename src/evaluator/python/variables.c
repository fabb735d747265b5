/* Loads and stores the variables that live in cells. */
#include <string.h>

#include "evaluator/python/python.h"
#include "frontend/script/state.h"

static const char cell_class[] = "cell";

size_t slot_named(const TopLevelPlan *plan, const char *name) {
    return (uintptr_t)map_get_string(&plan->slots, name) - 1;
}

bool lists_slot(IndexVector slots, size_t slot) {
    for (size_t i = 0; i < slots.count; i++)
        if (slots.items[i] == slot)
            return true;
    return false;
}

const char *find_changer(const TopLevelPlan *plan, size_t slot) {
    const Unit *unit = plan->function->unit;
    for (size_t i = 0; i < unit->functions.count; i++) {
        const char *name = unit->functions.items[i]->name;
        const Statement *effects = map_get_string(&plan->requirements, name);
        if (effects && (lists_slot(effects->binds, slot) || lists_slot(effects->changes, slot)))
            return name;
    }
    return NULL;
}

Object make_cell(Evaluator *evaluator) {
    Object items[CELL_COUNT] = {[CELL_STATE] = object_bool(false), [CELL_CAUSE] = object_none()};
    return make_of_class(evaluator, OBJECT_LIST, cell_class, items, CELL_COUNT);
}

static Object cell_of(const Evaluator *evaluator, const Node *node) {
    Object cell = node->input_count ? *slot_of(evaluator, node->inputs[0]) : object_none();
    if (cell.kind != OBJECT_LIST || cell.sequence->class_name != cell_class ||
        cell.sequence->state.count != CELL_COUNT ||
        !is_integral(cell.sequence->state.items[CELL_STATE]))
        fail(ERROR_INVALID, "%s needs a cell", symbol_text(node->op));
    return cell;
}

static void refuse_spoiled(Evaluator *evaluator, const TopLevelPlan *plan, Object cell,
                           const char *what) {
    const Object *items = cell.sequence->state.items;
    if (items[CELL_STATE].kind != OBJECT_INT)
        return;
    size_t number = (size_t)items[CELL_STATE].size.constant;
    if (!plan || number >= plan->statements.count || items[CELL_CAUSE].kind != OBJECT_STRING)
        fail(ERROR_INVALID, "this is not a cell");
    Text text = {.arena = evaluator->heap};
    debug_print_error(
        &text, plan->statements.items[number].node->debug,
        arena_format(evaluator->heap, "%s on this statement, which cannot be run", what));
    fail_with(error_create(ERROR_UNSUPPORTED, true, "%s\n%s", text_string(&text),
                           items[CELL_CAUSE].string));
}

void require_state(Evaluator *evaluator, const TopLevelPlan *plan, const char *state) {
    size_t slot = slot_named(plan, state);
    if (slot != NO_SLOT)
        refuse_spoiled(evaluator, plan,
                       evaluator_root(evaluator, ROOT_VARIABLES).sequence->state.items[slot],
                       strcmp(state, STATE_GRADIENTS) ? "the meaning of the script depends"
                                                      : "the gradients of globals depend");
}

static const TopLevelPlan *plan_of(const Evaluator *evaluator) {
    return evaluator->mode.call && evaluator->mode.call->globals
               ? evaluator->mode.call->globals->plan
               : NULL;
}

static bool is_pending(const Snapshot *snapshot, size_t slot) {
    for (size_t i = 0; i < snapshot->plan->statements.count; i++) {
        const Statement *statement = &snapshot->plan->statements.items[i];
        if (!snapshot->has_run[i] &&
            (lists_slot(statement->binds, slot) || lists_slot(statement->changes, slot)))
            return true;
    }
    return false;
}

static Object find_saved_global(Evaluator *evaluator, const char *name) {
    const Object *value = find_entry(evaluator, evaluator->saved_globals, object_string(name));
    if (!value)
        fail(ERROR_UNSUPPORTED, "'backward' cannot use the global '%s'; pass its value through ctx",
             name);
    Object cell = make_cell(evaluator);
    cell.sequence->state.items[CELL_VALUE] = *value;
    cell.sequence->state.items[CELL_STATE] = object_bool(true);
    return cell;
}

/* An edited graph may use a global that its script did not. */
static Object find_global(Evaluator *evaluator, const char *name) {
    if (evaluator->saved_globals.kind)
        return find_saved_global(evaluator, name);
    const TopLevelPlan *plan = plan_of(evaluator);
    size_t slot = plan ? slot_named(plan, name) : NO_SLOT;
    const Call *call = evaluator->mode.call;
    if (slot == NO_SLOT ||
        (call->needs && !call->needs->globals[slot] && is_pending(call->globals, slot)))
        fail(ERROR_UNSUPPORTED, "the top level does not make the global '%s' for this function",
             name);
    Object cell = evaluator_root(evaluator, ROOT_VARIABLES).sequence->state.items[slot];
    if (cell.kind == OBJECT_NONE)
        fail(ERROR_DYNAMIC, "the use of the global '%s' was not foreseen", name);
    return cell;
}

static Object load(Evaluator *evaluator, Object cell, const char *name) {
    const Object *items = cell.sequence->state.items;
    if (items[CELL_STATE].kind == OBJECT_INT)
        refuse_spoiled(evaluator, plan_of(evaluator), cell,
                       arena_format(evaluator->heap, "'%s' depends", name));
    if (!size_is(items[CELL_STATE].size, 1))
        require(evaluator, items[CELL_STATE].size,
                object_string(
                    arena_format(evaluator->heap, "'%s' is read before it is assigned", name)));
    return items[CELL_VALUE];
}

Object evaluate_variable(Evaluator *evaluator, const Node *node) {
    if (node->op == PRIM_Cell)
        return make_cell(evaluator);
    if (node->op == PRIM_Variable)
        return find_global(evaluator, node_string(node, ATTR_name));
    Object cell = cell_of(evaluator, node);
    if (node->op == PRIM_Load)
        return load(evaluator, cell, node_string(node, ATTR_name));
    if (evaluator->speculation && cell.sequence->state.items[CELL_STATE].kind == OBJECT_INT)
        fail(ERROR_DYNAMIC, "whether this global has a value depends on data");
    Object *items = change_sequence(evaluator, cell)->items;
    items[CELL_VALUE] = node->input_count > 1 ? *slot_of(evaluator, node->inputs[1]) : (Object){0};
    items[CELL_STATE] = object_bool(node->input_count > 1);
    items[CELL_CAUSE] = object_none();
    return object_none();
}
