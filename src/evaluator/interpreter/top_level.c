/* Runs the statements of a script's top level. One that fails spoils the globals that it could have
 * changed, and the rest go on. */
#include <string.h>

#include "evaluator/state/state.h"
#include "frontend/script/script.h"
#include "frontend/script/state.h"

enum { LONGEST_CAUSE = 4000 };

static IndexVector read_slots(Arena *arena, TopLevelPlan *plan, const Node *node,
                              Symbol attribute) {
    const Attribute *names = node_find(node, attribute);
    IndexVector slots = {0};
    if (names && names->kind != ATTRIBUTE_STRINGS)
        fail_at(ERROR_INVALID, node->debug, "'%s' must be a list of names", symbol_name(attribute));
    for (size_t i = 0; names && i < names->count; i++) {
        if (slot_named(plan, names->strings[i]) == NO_SLOT) {
            PUSH(arena, plan->names, names->strings[i]);
            map_put_string(arena, &plan->slots, names->strings[i], (void *)plan->names.count);
        }
        PUSH(arena, slots, slot_named(plan, names->strings[i]));
    }
    return slots;
}

static Statement read_statement(Arena *arena, TopLevelPlan *plan, const Node *node) {
    const Attribute *name = node_find(node, ATTR_name);
    const Attribute *after = node_find(node, ATTR_after);
    if (!name || name->kind != ATTRIBUTE_STRING || (after && after->kind != ATTRIBUTE_INTS))
        fail_at(ERROR_INVALID, node->debug, "%s needs a name, and numbers in 'after'",
                symbol_text(node->op));
    Statement statement = {.node = node,
                           .function = unit_find_function(plan->function->unit, name->string)};
    for (size_t i = 0; after && i < after->count; i++) {
        if ((uint64_t)after->sizes[i].constant >= plan->statements.count)
            fail_at(ERROR_INVALID, node->debug, "'after' can only list earlier statements");
        PUSH(arena, statement.after, (size_t)after->sizes[i].constant);
    }
    statement.reads = read_slots(arena, plan, node, ATTR_reads);
    statement.binds = read_slots(arena, plan, node, ATTR_binds);
    statement.changes = read_slots(arena, plan, node, ATTR_changes);
    statement.keeps = read_slots(arena, plan, node, ATTR_keeps);
    return statement;
}

const TopLevelPlan *read_top_level_plan(Arena *arena, const Unit *unit) {
    const Function *function = unit_find_function(unit, TOP_LEVEL);
    if (!function)
        return NULL;
    TopLevelPlan *plan = NEW(arena, TopLevelPlan);
    plan->function = function;
    for (const Node *node = function->graph->body->first; node; node = node->next) {
        if (node->op != PRIM_Statement && node->op != PRIM_Requires)
            continue;
        Statement statement = read_statement(arena, plan, node);
        if (node->op == PRIM_Statement)
            PUSH(arena, plan->statements, statement);
        else
            map_put_string(arena, &plan->requirements, node_string(node, ATTR_name),
                           COPY_ARRAY(arena, Statement, &statement, 1));
    }
    return plan;
}

static void mark_all(bool *marks, IndexVector marked) {
    for (size_t i = 0; i < marked.count; i++)
        marks[marked.items[i]] = true;
}

static void add_needs(Needs *needs, const Statement *requirement) {
    mark_all(needs->statements, requirement->after);
    mark_all(needs->globals, requirement->reads);
    IndexVector written[] = {requirement->binds, requirement->changes};
    for (size_t i = 0; i < 2; i++) {
        mark_all(needs->globals, written[i]);
        for (size_t j = 0; j < written[i].count; j++)
            if (!needs->changed || is_state(needs->changed))
                needs->changed = needs->plan->names.items[written[i].items[j]];
    }
}

const Needs *find_needs(Arena *arena, const TopLevelPlan *plan, const Function *function) {
    Needs needs = {.plan = plan,
                   .statements = NEW_ARRAY(arena, bool, plan->statements.count),
                   .globals = NEW_ARRAY(arena, bool, plan->names.count)};
    FunctionVector functions = mentioned_functions(arena, function);
    bool needs_any = false;
    for (size_t i = 0; i < functions.count; i++) {
        const Statement *requirement =
            map_get_string(&plan->requirements, functions.items[i]->name);
        if (requirement)
            add_needs(&needs, requirement);
        needs_any |= requirement != NULL;
    }
    for (size_t i = plan->statements.count; i--;)
        if (needs.statements[i])
            mark_all(needs.statements, plan->statements.items[i].after);
    size_t gradients = slot_named(plan, STATE_GRADIENTS);
    needs.has_gradients = gradients != NO_SLOT && needs.globals[gradients];
    if (slot_named(plan, STATE_EVERYTHING) != NO_SLOT)
        needs.globals[slot_named(plan, STATE_EVERYTHING)] = true;
    return needs_any ? COPY_ARRAY(arena, Needs, &needs, 1) : NULL;
}

const Needs *find_loading_needs(Arena *arena, const TopLevelPlan *plan) {
    if (slot_named(plan, STATE_MODELS) == NO_SLOT)
        return NULL;
    Needs needs = {.plan = plan, .statements = NEW_ARRAY(arena, bool, plan->statements.count)};
    for (size_t i = 0; i < plan->statements.count; i++)
        needs.statements[i] = plan->statements.items[i].function;
    return COPY_ARRAY(arena, Needs, &needs, 1);
}

bool may_change_globals(const Needs *needs) {
    return needs->changed;
}

typedef struct {
    Arena *arena;
    Map changed;
    Map unaffected; /* objects that reach none of those */
    VECTOR(const void *) visited;
    bool is_affected;
} Spoiling;

static void note_changed(void *context, Object object, bool is_first) {
    Spoiling *spoiling = context;
    bool is_mutable = object.kind == OBJECT_STORAGE || object.kind == OBJECT_LIST ||
                      object.kind == OBJECT_DICT ||
                      (object.kind == OBJECT_INSTANCE && !enum_value(object));
    if (is_first && is_mutable)
        map_put(spoiling->arena, &spoiling->changed, object_address(object), spoiling);
}

static void note_affected(void *context, Object object, bool is_first) {
    Spoiling *spoiling = context;
    const void *address = object_address(object);
    if (!is_first || !address)
        return;
    spoiling->is_affected |= map_get(&spoiling->changed, address) != NULL;
    PUSH(spoiling->arena, spoiling->visited, address);
}

static bool is_affected(Spoiling *spoiling, Object value) {
    spoiling->is_affected = false;
    spoiling->visited.count = 0;
    visit_objects(spoiling->arena, &spoiling->unaffected, value, note_affected, spoiling);
    for (size_t i = 0; spoiling->is_affected && i < spoiling->visited.count; i++)
        map_put(spoiling->arena, &spoiling->unaffected, spoiling->visited.items[i], NULL);
    return spoiling->is_affected;
}

static Object *cell_items(const Evaluator *evaluator, size_t slot) {
    return evaluator_root(evaluator, ROOT_VARIABLES)
        .sequence->state.items[slot]
        .sequence->state.items;
}

/* Each spoiled global that a statement reads adds to its error. The first cause stands last. */
static const char *shortened(const char *message) {
    size_t length = strlen(message);
    const char *line =
        length > LONGEST_CAUSE ? strchr(message + length - LONGEST_CAUSE, '\n') : NULL;
    return line ? line + 1 : message;
}

/* A spoiled global still holds whatever it might have, so that a change through it spoils that too.
 */
static void spoil(Evaluator *evaluator, const TopLevelPlan *plan, size_t number,
                  const char *cause) {
    const Statement *statement = &plan->statements.items[number];
    Guard guard;
    Spoiling spoiling = {.arena = arena_create_guarded(&guard)};
    Map seen = {0};
    for (size_t i = 0; i < statement->changes.count; i++)
        visit_objects(spoiling.arena, &seen,
                      cell_items(evaluator, statement->changes.items[i])[CELL_VALUE], note_changed,
                      &spoiling);
    if (lists_slot(statement->changes, slot_named(plan, STATE_MODELS)))
        visit_objects(spoiling.arena, &seen, evaluator_root(evaluator, ROOT_PARTS), note_changed,
                      &spoiling);
    Object kept = make_sequence(evaluator, OBJECT_TUPLE, NULL, 0);
    for (size_t i = 0; i < statement->keeps.count; i++)
        sequence_append(evaluator, kept,
                        cell_items(evaluator, statement->keeps.items[i])[CELL_VALUE]);
    bool *is_bound = NEW_ARRAY(spoiling.arena, bool, plan->names.count);
    mark_all(is_bound, statement->binds);
    Object message = object_string(arena_string(evaluator->heap, shortened(cause)));
    for (size_t slot = 0; slot < plan->names.count; slot++) {
        Object *cell = cell_items(evaluator, slot);
        if (!is_bound[slot] &&
            !(spoiling.changed.count && is_affected(&spoiling, cell[CELL_VALUE])))
            continue;
        cell[CELL_VALUE] =
            make_sequence(evaluator, OBJECT_TUPLE, (Object[]){cell[CELL_VALUE], kept}, 2);
        cell[CELL_STATE] = object_int((int64_t)number);
        cell[CELL_CAUSE] = message;
    }
    guard_release(&guard);
}

typedef struct {
    Evaluator *evaluator;
    const TopLevelPlan *plan;
    const Statement *statement;
} Attempt;

static void invoke_statement(void *context) {
    const Attempt *run = context;
    script_check_compiled(run->statement->function);
    require_state(run->evaluator, run->plan, STATE_EVERYTHING);
    if (lists_slot(run->statement->reads, slot_named(run->plan, STATE_GRADIENTS)))
        require_state(run->evaluator, run->plan, STATE_GRADIENTS);
    call_function(run->evaluator, run->statement->function, &(Arguments){0});
}

static void run_statement(Evaluator *evaluator, const TopLevelPlan *plan, size_t number) {
    const Statement *statement = &plan->statements.items[number];
    bool tracked = evaluator->builder.tracks_gradients;
    evaluator->builder.debug = statement->node->debug;
    Error *error = attempt(invoke_statement, &(Attempt){evaluator, plan, statement});
    if (error) {
        error = debug_locate(error, evaluator->builder.debug);
        if (!is_recoverable(error))
            fail_with(error);
        Guard guard;
        guard_push(&guard, error_release, error);
        evaluator_unwind(evaluator);
        evaluator->builder.tracks_gradients = tracked;
        evaluator->inference = INFERENCE_OFF;
        spoil(evaluator, plan, number, error->message);
        guard_release(&guard);
    }
    collect_garbage(evaluator);
}

Snapshot *run_top_level(const Needs *needs, const Snapshot *before, const Call *call,
                        const Interpreter *interpreter) {
    const TopLevelPlan *plan = needs->plan;
    bool has_work = !before;
    for (size_t i = 0; before && i < plan->statements.count; i++)
        has_work |= needs->statements[i] && !before->has_run[i];
    if (!has_work)
        return NULL;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Snapshot state =
        before ? *before
               : (Snapshot){.plan = plan, .stream = interpreter->seed, .tracks_gradients = true};
    state.has_run = before ? COPY_ARRAY(arena, bool, before->has_run, plan->statements.count)
                           : NEW_ARRAY(arena, bool, plan->statements.count);
    Interpreter own = {
        .execute = interpreter->execute, .context = interpreter->context, .seed = state.stream};
    Call top_level = {.registry = call->registry,
                      .function = plan->function,
                      .globals = &state,
                      .loader = call->loader,
                      .cancel = call->cancel};
    Evaluator *evaluator = interpreter_create(arena, &top_level, &own);
    if (before)
        copy_snapshot(evaluator, before, NULL);
    for (size_t i = 0; !before && i < plan->names.count; i++)
        sequence_append(evaluator, evaluator_root(evaluator, ROOT_VARIABLES), make_cell(evaluator));
    evaluator->builder.tracks_gradients = state.tracks_gradients;
    for (size_t i = 0; i < plan->statements.count; i++) {
        if (needs->statements[i] && !state.has_run[i] && plan->statements.items[i].function)
            run_statement(evaluator, plan, i);
        state.has_run[i] |= needs->statements[i];
    }
    if (call->loader)
        gather_parts(evaluator, plan);
    RandomUse use = random_use(evaluator);
    state.is_seeded |= use.sets_seed;
    state.stream = advance_stream(state.stream, &use, NULL);
    state.tracks_gradients = evaluator->builder.tracks_gradients;
    Snapshot *after = take_snapshot(evaluator, &state, false);
    guard_release(&guard);
    return after;
}

/* Calls must not repeat the numbers of statements that have not run. */
bool snapshot_stream(const Snapshot *snapshot, int64_t *stream) {
    const TopLevelPlan *plan = snapshot->plan;
    *stream = snapshot->stream;
    for (size_t i = 0; i < plan->statements.count; i++) {
        IndexVector changes = plan->statements.items[i].changes;
        if (snapshot->has_run[i] && lists_slot(changes, slot_named(plan, STATE_SEED)))
            *stream = snapshot->stream;
        else if (!snapshot->has_run[i] && lists_slot(changes, slot_named(plan, STATE_RANDOM)))
            *stream = (int64_t)hash_combine((uint64_t)snapshot->stream, 1);
    }
    return snapshot->is_seeded;
}
