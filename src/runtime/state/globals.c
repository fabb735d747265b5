#include "runtime/state/globals.h"

#include "frontend/parts.h"
#include "runtime/api/value.h"
#include "runtime/caches/subgraph_cache.h"
#include "runtime/state/stream.h"
#include "support/stack.h"

typedef struct Globals {
    const TopLevelPlan *plan;
    Snapshot
        *_Atomic shared; /* what the top level alone has made. Older ones live on with the module */
    _Atomic uint64_t use_count;
} Globals;

enum { KEPT_ARGUMENTS = 8 };

/* One function's argument, as it was made from a snapshot. */
typedef struct {
    uint64_t serial;
    const Snapshot *snapshot;
    irjit_value *value;
} GlobalsArgument;

struct StreamGlobals {
    Snapshot *own; /* NULL until a call has changed a global */
    Arena *values_arena;
    Map values; /* of its state tensors, so that the tape knows each as one value */
    GlobalsArgument arguments[KEPT_ARGUMENTS];
    GlobalsArgument *current; /* of the call that is running */
};

/* The running call's argument lasts until the next is prepared. */
static void release_own(StreamGlobals *globals) {
    snapshot_destroy(globals->own);
    arena_destroy(globals->values_arena);
    for (size_t i = 0; i < KEPT_ARGUMENTS; i++)
        globals->arguments[i].serial = 0;
}

void stream_globals_destroy(StreamGlobals *globals) {
    if (!globals)
        return;
    release_own(globals);
    for (size_t i = 0; i < KEPT_ARGUMENTS; i++)
        irjit_value_destroy(globals->arguments[i].value);
    memory_free(globals);
}

Globals *globals_create(irjit_module *module) {
    Arena *arena = module->shared.arena;
    const TopLevelPlan *plan = read_top_level_plan(arena, module->model.unit);
    if (!plan)
        return NULL;
    Globals *globals = NEW(arena, Globals);
    globals->plan = plan;
    return globals;
}

GlobalsUse *globals_use_create(Arena *arena, irjit_module *module, const Function *function) {
    const Needs *needs =
        module->globals ? find_needs(arena, module->globals->plan, function) : NULL;
    if (!needs)
        return NULL;
    GlobalsUse *use = NEW(arena, GlobalsUse);
    use->needs = needs;
    use->argument.name = "<globals>";
    use->argument.value = value_give(arena, value_of_container(IRJIT_TUPLE, 0));
    use->serial = ++module->globals->use_count;
    return use;
}

typedef struct {
    irjit_module *module;
    const Needs *needs;
    const irjit_call_options *options;
    const Snapshot *before;
    const PartLoader *loader;
    Snapshot *after;
} Preparation;

static void run_statements(void *context) {
    Preparation *preparation = context;
    irjit_module *module = preparation->module;
    const irjit_call_options *options = preparation->options;
    Call call = {.registry = module->engine->registry,
                 .loader = preparation->loader,
                 .cancel = (const atomic_int *)options->cancel};
    Interpreter interpreter = {
        .execute = module->engine->options.interpret ? NULL : subgraph_execute,
        .context = module,
        .seed = (int64_t)hash_combine(
            options->seed ? options->seed : (uint64_t)engine_next_seed(module->engine), 0)};
    preparation->after =
        run_top_level(preparation->needs, preparation->before, &call, &interpreter);
    int64_t stream;
    if (preparation->after && !module->is_seeded && snapshot_stream(preparation->after, &stream)) {
        module->stream = stream;
        module->is_seeded = true;
    }
}

static Snapshot *extend(const irjit_function *function, const irjit_call_options *options,
                        const Snapshot *before) {
    Preparation preparation = {
        function->module, function->globals->needs, options, before, NULL, NULL};
    with_ample_stack(run_statements, &preparation);
    return preparation.after;
}

static void share_snapshot(irjit_module *module, Snapshot *snapshot) {
    if (!snapshot)
        return;
    arena_defer(module->shared.arena, release_snapshot, snapshot);
    module->globals->shared = snapshot;
}

void load_parts(irjit_module *module, MappingMode mode) {
    Arena *arena = module->shared.arena;
    const Needs *needs = module->globals ? find_loading_needs(arena, module->globals->plan) : NULL;
    if (!needs)
        return;
    PartLoader loader = {arena, module->engine->registry, mode, module->path, &module->model};
    Preparation preparation = {module, needs, &(irjit_call_options){0}, .loader = &loader};
    run_statements(&preparation);
    share_snapshot(module, preparation.after);
}

static void extend_shared(const irjit_function *function, const irjit_call_options *options) {
    share_snapshot(function->module, extend(function, options, function->module->globals->shared));
    function->globals->is_prepared = true;
}

void prepare_shared_globals(const irjit_function *function, const irjit_call_options *options) {
    if (!function->globals || function->globals->is_prepared)
        return;
    Guard lock;
    mutex_lock_guarded(&lock, &function->module->state_lock);
    extend_shared(function, options);
    guard_release(&lock);
}

void keep_globals(irjit_state *state, Snapshot *snapshot) {
    StreamGlobals *globals = state->globals;
    Guard guards[2];
    guard_push(&guards[0], release_snapshot, snapshot);
    Arena *arena = arena_create_guarded(&guards[1]);
    StateSummary summary = summarize_snapshot(arena, snapshot, NULL);
    Map values = {0};
    for (size_t i = 0; i < summary.tensors.count; i++) {
        Tensor *tensor = summary.tensors.items[i];
        irjit_value *known = map_get(&globals->values, tensor);
        map_put(arena, &values, tensor,
                value_give(arena, known ? irjit_value_share(known)
                                        : value_of_tensor(tensor_retain(tensor))));
    }
    guard_dismiss(&guards[1]);
    guard_dismiss(&guards[0]);
    release_own(globals);
    globals->own = snapshot;
    globals->values_arena = arena;
    globals->values = values;
}

void copy_stream_globals(irjit_state *state, const irjit_state *source) {
    if (!source->globals || !source->globals->own)
        return;
    state->globals = memory_allocate_zeroed(sizeof(StreamGlobals));
    keep_globals(state, snapshot_copy(source->globals->own));
}

static irjit_value *make_argument(const StreamGlobals *globals, const Snapshot *snapshot,
                                  const Needs *needs) {
    Guard scratch;
    Guard guard;
    Arena *arena = arena_create_guarded(&scratch);
    StateSummary summary = summarize_snapshot(arena, snapshot, needs);
    irjit_value *argument = value_of_container(IRJIT_TUPLE, summary.tensors.count + 1);
    value_guard(&guard, argument);
    value_set_item(
        argument, 0,
        value_of_string(arena_format(arena, "%llx", (unsigned long long)summary.fingerprint)));
    for (size_t i = 0; i < summary.tensors.count; i++)
        value_set_item(argument, i + 1,
                       irjit_value_share(map_get(&globals->values, summary.tensors.items[i])));
    guard_dismiss(&guard);
    guard_release(&scratch);
    return argument;
}

void prepare_current_globals(irjit_state *state, const irjit_function *function,
                             const irjit_call_options *options) {
    const GlobalsUse *use = function->globals;
    if (!use)
        return;
    if (!state->globals)
        state->globals = memory_allocate_zeroed(sizeof(StreamGlobals));
    StreamGlobals *globals = state->globals;
    GlobalsArgument *argument = globals->current =
        &globals->arguments[use->serial % KEPT_ARGUMENTS];
    if (argument->serial == use->serial)
        return;
    if (!globals->own)
        prepare_shared_globals(function, options);
    Snapshot *extended = globals->own ? extend(function, options, globals->own) : NULL;
    if (extended)
        keep_globals(state, extended);
    const Snapshot *snapshot = globals->own ? globals->own : function->module->globals->shared;
    irjit_value *value = make_argument(globals, snapshot, use->needs);
    irjit_value_destroy(argument->value);
    *argument = (GlobalsArgument){use->serial, snapshot, value};
}

irjit_value *current_globals_argument(const irjit_state *state) {
    return state->globals->current->value;
}

void bind_globals(Arena *arena, const irjit_function *function, const irjit_state *state,
                  const Datum *argument, Call *call) {
    call->needs = function->globals->needs;
    call->globals = state ? state->globals->current->snapshot : function->module->globals->shared;
    if (!argument)
        return;
    Datum tensors = {
        .kind = DATUM_TUPLE, .items = argument->items + 1, .count = argument->count - 1};
    call->state_tensors = COPY_ARRAY(arena, Datum, &tensors, 1);
}

int64_t module_next_seed(irjit_module *module) {
    return module->is_seeded ? module->stream : engine_next_seed(module->engine);
}

void module_note_draws(irjit_module *module, int64_t seed, const RandomUse *use,
                       const int64_t *variables) {
    if (use->sets_seed) {
        module->stream = advance_stream(seed, use, variables);
        module->is_seeded = true;
    } else if (module->is_seeded && !size_is(use->draws, 0)) {
        module->stream += advance_stream(0, use, variables);
    }
}
