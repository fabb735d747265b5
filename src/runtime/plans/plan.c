#include "runtime/plans/plan.h"

#include <string.h>

#include "evaluator/fallbacks.h"
#include "support/stack.h"

enum {
    MAX_PLANS = 32,
    MAX_PLAN_BYTES = 128 << 20,
    FEWEST_PLANS = 4, /* stay whatever their bytes, so that calls which alternate do not thrash */
    MAX_PINNED_PLANS = 16, /* for one key; a value that changes more often is interpreted */
    MAX_NARROW_PLANS = 2,  /* beside the first, before new lengths are interpreted */
    FEWEST_SIGHTINGS = 8,  /* of a length, before it gets a plan after all */
    WATCHED_LENGTHS = 256,
    MAX_VARIABLES = 256, /* that are parameters; further numbers stay fixed */
};

typedef struct {
    uint32_t hash;
    uint32_t count;
} Sighting;

struct PlanCache {
    pthread_mutex_t compiling; /* so that threads do not compile one plan side by side */
    pthread_rwlock_t *lock;    /* over the rest */
    Plan *plans[MAX_PLANS];    /* oldest first, so that an exact plan wins over a general one */
    size_t count;
    size_t bytes;
    size_t age; /* how many were ever added */
    /* These are under `compiling`. */
    Sighting sightings[WATCHED_LENGTHS];
    size_t late_plans; /* for lengths that were interpreted at first */
};

static void release_plans(void *resource) {
    PlanCache *cache = resource;
    for (size_t i = 0; i < cache->count; i++)
        shared_release(cache->plans[i]);
}

PlanCache *plan_cache_create(Arena *arena) {
    PlanCache *cache = NEW(arena, PlanCache);
    pthread_mutex_init(&cache->compiling, NULL);
    cache->lock = rwlock_create(arena);
    arena_defer(arena, release_plans, cache);
    return cache;
}

static bool has_key(const Plan *plan, const Signature *signature) {
    return plan->key_count == signature->key.count &&
           memcmp(plan->key, signature->key.items, plan->key_count * sizeof(int64_t)) == 0;
}

void plan_bind_variables(const Plan *plan, const Signature *signature, int64_t *variables) {
    for (size_t i = 0; i < signature->numbers.count; i++)
        if (plan->variables[i] != FIXED)
            variables[plan->variables[i]] = signature->numbers.items[i];
}

static bool numbers_fit(const Plan *plan, const Signature *signature) {
    const int64_t *numbers = signature->numbers.items;
    const Graph *graph = plan->specialization.graph;
    for (size_t i = 0; i < signature->numbers.count; i++) {
        const History *history = &plan->history[i];
        if (plan->variables[i] == FIXED) {
            if (numbers[i] != history->value)
                return false;
        } else if (graph &&
                   (numbers[i] != numbers[history->leader] || (history->is_size && !numbers[i]))) {
            return false;
        }
    }
    return true;
}

static bool plan_fits(const Plan *plan, const Signature *signature) {
    if (!has_key(plan, signature) || !numbers_fit(plan, signature))
        return false;
    for (size_t i = 0; i < plan->pins.count; i++) {
        const Pin *pin = &plan->pins.items[i];
        if (!tensor_equal(pin->content, signature->slots.items[pin->slot].value->tensor))
            return false;
    }
    if (!plan->specialization.guards.count)
        return true;
    int64_t variables[MAX_VARIABLES];
    plan_bind_variables(plan, signature, variables);
    for (size_t i = 0; i < plan->specialization.guards.count; i++)
        if (!size_evaluate(plan->specialization.guards.items[i], variables))
            return false;
    return true;
}

static Plan *look_up(PlanCache *cache, const Signature *signature) {
    Plan *found = NULL;
    pthread_rwlock_rdlock(cache->lock);
    for (size_t i = 0; i < cache->count && !found; i++)
        if (plan_fits(cache->plans[i], signature))
            found = shared_retain(cache->plans[i]);
    if (found)
        atomic_store_explicit(&found->last_use, cache->age, memory_order_relaxed);
    pthread_rwlock_unlock(cache->lock);
    return found;
}

static void evict_plan(PlanCache *cache) {
    pthread_rwlock_wrlock(cache->lock);
    size_t oldest = 0;
    for (size_t i = 1; i < cache->count; i++)
        if (cache->plans[i]->last_use < cache->plans[oldest]->last_use)
            oldest = i;
    Plan *evicted = cache->plans[oldest];
    cache->count--;
    for (size_t i = oldest; i < cache->count; i++)
        cache->plans[i] = cache->plans[i + 1];
    pthread_rwlock_unlock(cache->lock);
    cache->bytes -= arena_bytes(evicted->shared.arena);
    shared_release(evicted);
}

/* The caller holds `compiling`. */
static void add_plan(PlanCache *cache, Plan *plan, const irjit_module *module) {
    size_t room = MAX_PLAN_BYTES + room_for_packed_weights(module);
    cache->bytes += arena_bytes(plan->shared.arena);
    while (cache->count == MAX_PLANS || (cache->count >= FEWEST_PLANS && cache->bytes > room))
        evict_plan(cache);
    pthread_rwlock_wrlock(cache->lock);
    plan->last_use = ++cache->age;
    cache->plans[cache->count++] = shared_retain(plan);
    pthread_rwlock_unlock(cache->lock);
}

typedef struct {
    Signature *signature;
    const Datum *data;
    const Declaration *declarations;
    const History *history;
    bool may_pin;
    bool lacks_pins; /* the latest try wanted the value of an argument, but `may_pin` is false */
    bool *pinned;    /* for each slot */
    Plan *plan;
} Planner;

/* Sizes start in one group if they are equal and are not declared under different names. Dynamic
 * ones with no name must also be of the same axis, since a first image may be square by chance. */
static uint64_t first_group(const Declaration *declaration, size_t index) {
    if (!declaration->is_size)
        return hash_combine(1, index);
    const char *name = declaration->name;
    if (name)
        return hash_bytes(name, strlen(name));
    return declaration->is_open ? hash_combine(2, declaration->axis) : 0;
}

static const History *extend_history(Arena *arena, const Planner *planner, const History *before) {
    const Signature *signature = planner->signature;
    History *history = NEW_ARRAY(arena, History, signature->numbers.count);
    Map leaders = {0};
    for (size_t i = 0; i < signature->numbers.count; i++) {
        const Declaration *declaration = &planner->declarations[i];
        int64_t value = signature->numbers.items[i];
        uint64_t group = before ? before[i].leader : first_group(declaration, i);
        group = hash_combine(hash_combine(0, group), value);
        const History *leader = map_get_number(&leaders, group);
        if (!leader)
            map_put_number(arena, &leaders, group, &history[i]);
        bool has_changed = before && (before[i].varies || before[i].value != value);
        history[i] = (History){.value = value,
                               .leader = leader ? (size_t)(leader - history) : i,
                               .is_size = declaration->is_size,
                               .varies = has_changed || declaration->is_open};
    }
    return history;
}

/* Gives each number that varies a variable of the graph, which may be NULL. */
static Size *open_numbers(const Planner *planner, Plan *plan, Graph *graph, bool fixes_all) {
    size_t count = planner->signature->numbers.count;
    Size *sizes = NEW_ARRAY(plan->shared.arena, Size, count);
    for (size_t i = 0; i < count; i++) {
        const History *history = &plan->history[i];
        sizes[i] = size_constant(history->value);
        plan->variables[i] = FIXED;
        if (fixes_all || !history->varies)
            continue;
        if (!graph) {
            plan->variables[i] = 0;
        } else if (history->leader != i) {
            sizes[i] = sizes[history->leader];
            plan->variables[i] = plan->variables[history->leader];
        } else if ((history->value || !history->is_size) &&
                   graph->variables.count < MAX_VARIABLES) {
            Range range =
                history->is_size ? (Range){1, MAX_TENSOR_BYTES} : (Range){INT64_MIN, INT64_MAX};
            plan->variables[i] = (int)graph->variables.count;
            sizes[i] = graph_add_variable(graph, planner->declarations[i].name, range, true);
            graph->variables.items[plan->variables[i]].has_hint = true;
            graph->variables.items[plan->variables[i]].hint = history->value;
        }
    }
    return sizes;
}

#define PINNED SIZE_MAX /* in `parameters`: the slot stays a value */

/* A copy of a checked argument whose tensors and floats are placeholders. `sizes` has one for each
 * of the signature's numbers, and `parameters` has the graph's parameter for each slot. */
static Datum make_placeholders(Arena *arena, const Signature *signature, const Datum *datum,
                               const Size *sizes, const size_t *parameters) {
    Datum copy = *datum;
    if (datum->string)
        copy.string = arena_string(arena, datum->string);
    if (datum->kind == DATUM_INT && datum->slot != NO_NUMBER)
        copy.integer = sizes[datum->slot];
    if (datum->kind == DATUM_TENSOR || datum->kind == DATUM_FLOAT) {
        const Slot *slot = &signature->slots.items[datum->slot];
        const Tensor *tensor = slot->value->tensor;
        if (parameters[datum->slot] != PINNED) {
            copy.type = type_tensor(arena, tensor->dtype, tensor->rank, sizes + slot->first_number);
            copy.slot = parameters[datum->slot];
            copy.tensor = NULL;
        } else if (datum->tensor) {
            copy.tensor = tensor_give(arena, tensor_clone(tensor));
        }
    }
    copy.items = NEW_ARRAY(arena, Datum, datum->count);
    for (size_t i = 0; i < datum->count; i++)
        copy.items[i] = make_placeholders(arena, signature, &datum->items[i], sizes, parameters);
    return copy;
}

/* Replaces the planner's plan by one that has only its key. */
static Plan *start_plan(Planner *planner) {
    const Signature *signature = planner->signature;
    Guard guard;
    Plan *plan = shared_create(&guard, sizeof *plan);
    guard_dismiss(&guard);
    shared_release(planner->plan);
    planner->plan = plan;
    Arena *arena = plan->shared.arena;
    shared_hold(arena, signature->function->module); /* the tape may keep a plan for longer */
    plan->key = COPY_ARRAY(arena, int64_t, signature->key.items, signature->key.count);
    plan->key_count = signature->key.count;
    plan->list_items = signature->list_items;
    plan->history = COPY_ARRAY(arena, History, planner->history, signature->numbers.count);
    plan->variables = NEW_ARRAY(arena, int, signature->numbers.count);
    return plan;
}

static bool any_varies(const Planner *planner) {
    for (size_t i = 0; i < planner->signature->numbers.count; i++)
        if (planner->history[i].varies)
            return true;
    return false;
}

static bool bind_arguments(void *context, Assumptions assumptions, Candidate *candidate) {
    Planner *planner = context;
    if (!assumptions.fixes_numbers && !any_varies(planner))
        return false;
    const Signature *signature = planner->signature;
    Plan *plan = start_plan(planner);
    Arena *arena = plan->shared.arena;
    Graph *graph = candidate->specialization.graph = graph_create(arena);
    plan->fixes_numbers = assumptions.fixes_numbers && any_varies(planner);
    const Size *sizes = open_numbers(planner, plan, graph, assumptions.fixes_numbers);
    size_t *parameters = NEW_ARRAY(arena, size_t, signature->slots.count);
    for (size_t i = 0; i < signature->slots.count; i++) {
        const Tensor *tensor = signature->slots.items[i].value->tensor;
        parameters[i] = planner->pinned[i] ? PINNED : plan->parameter_slots.count;
        if (planner->pinned[i])
            PUSH(arena, plan->pins, (Pin){i, tensor_give(arena, tensor_clone(tensor))});
        else
            PUSH(arena, plan->parameter_slots, i);
    }
    const irjit_function *function = signature->function;
    Datum *inputs = NEW_ARRAY(arena, Datum, function->inputs.count);
    for (size_t i = 0; i < function->inputs.count; i++)
        inputs[i] = make_placeholders(arena, signature, &planner->data[i], sizes, parameters);
    candidate->call = function_bind(arena, function, inputs, signature->state);
    candidate->call.cancel = signature->cancel;
    candidate->call.write_listener = signature->write_listener;
    return true;
}

/* Makes constants of the small arguments whose values the specializer lacked. */
static bool pin_wanted_slots(void *context, const Candidate *failed, const Error *error) {
    Planner *planner = context;
    const Specialization *specialization = &failed->specialization;
    bool is_wanted = false;
    for (size_t i = 0; error->kind == ERROR_DYNAMIC && i < specialization->wanted_slots.count;
         i++) {
        size_t slot = planner->plan->parameter_slots.items[specialization->wanted_slots.items[i]];
        if (planner->signature->slots.items[slot].requires_grad)
            continue;
        is_wanted = true;
        planner->pinned[slot] = planner->may_pin;
    }
    planner->lacks_pins = is_wanted && !planner->may_pin;
    return is_wanted && planner->may_pin;
}

static void list_result_tensors(Plan *plan, const Datum *datum, bool *is_listed) {
    if (datum->kind == DATUM_TENSOR)
        PUSH(plan->shared.arena, plan->result_tensors, datum);
    if (datum->type) {
        plan->repeats_a_result |= is_listed[datum->slot];
        is_listed[datum->slot] = true;
    }
    for (size_t i = 0; i < datum->count; i++)
        list_result_tensors(plan, &datum->items[i], is_listed);
}

static void compile_plan(Plan *plan, Signature *signature, const Call *call) {
    keep_state_in_place(plan, signature, call);
    const Graph *graph = plan->specialization.graph;
    irjit_module *module = signature->function->module;
    const Datum *result = &plan->specialization.result;
    list_result_tensors(plan, call_carries_state(call) ? result->items : result,
                        NEW_ARRAY(signature_arena(signature), bool, graph->body->end->input_count));
    if (signature->requires_grad)
        plan->differentiable = differentiable_create(plan->shared.arena, module, graph, false,
                                                     !plan->specialization.is_backward_unlikely);
    else
        plan->executable = executable_create(plan->shared.arena, module, graph);
}

/* The plan has no graph, and so sends every call that it fits to the interpreter. */
static void plan_to_interpret(Planner *planner, const Error *error) {
    if (error->kind != ERROR_DYNAMIC)
        fail_with(error_create(error->kind, error->located, "%s", error->message));
    Plan *plan = start_plan(planner);
    Arena *arena = plan->shared.arena;
    open_numbers(planner, plan, NULL, false);
    const char *limit = arena_format(
        arena, "the function has reached its limit of %d plans for particular values of arguments",
        MAX_PINNED_PLANS);
    plan->interpreted_reason = planner->lacks_pins ? message_with_remark(arena, error, limit)
                                                   : arena_string(arena, error->message);
}

static void release_planner(void *planner) {
    shared_release(((Planner *)planner)->plan);
}

/* The caller holds `compiling`, so the cache does not change. */
static Plan *create_plan(const PlanCache *cache, Signature *signature) {
    const History *before = NULL;
    size_t pinned_plans = 0;
    for (size_t i = 0; i < cache->count; i++) {
        if (!has_key(cache->plans[i], signature))
            continue;
        before = cache->plans[i]->history;
        pinned_plans += cache->plans[i]->pins.count > 0;
    }
    Arena *scratch = signature_arena(signature);
    Declaration *declarations = NEW_ARRAY(scratch, Declaration, signature->numbers.count);
    Planner planner = {.signature = signature,
                       .data = signature_data(scratch, signature, declarations),
                       .declarations = declarations,
                       .may_pin = pinned_plans < MAX_PINNED_PLANS,
                       .pinned = NEW_ARRAY(scratch, bool, signature->slots.count)};
    planner.history = extend_history(scratch, &planner, before);
    Guard guard;
    guard_push(&guard, release_planner, &planner);
    FallbackClient client = {false, bind_arguments, pin_wanted_slots, &planner};
    Candidate chosen;
    const Error *error = specialize_with_fallbacks(scratch, &client, &chosen);
    if (error) {
        plan_to_interpret(&planner, error);
    } else {
        planner.plan->specialization = chosen.specialization;
        compile_plan(planner.plan, signature, &chosen.call);
    }
    guard_dismiss(&guard);
    planner.plan->is_first = !before;
    return planner.plan;
}

/* What a plan for a call would probably be fixed to. */
typedef struct {
    uint64_t hash;
    const DebugInfo *fixed_at; /* or NULL */
} Lengths;

/* Whether the plan is for other lengths, and would otherwise have served. */
static bool misses_by_length(const Plan *plan, const Signature *signature, Lengths *lengths) {
    const Specialization *specialization = &plan->specialization;
    if (plan->interpreted_reason || plan->is_first || !has_key(plan, signature))
        return false;
    *lengths = (Lengths){hash_bytes(plan->key, plan->key_count * sizeof(int64_t)),
                         specialization->fixed_at};
    for (size_t i = 0; plan->fixes_numbers && i < signature->numbers.count; i++)
        lengths->hash = hash_combine(lengths->hash, signature->numbers.items[i]);
    if (plan->fixes_numbers || !numbers_fit(plan, signature))
        return plan->fixes_numbers && !numbers_fit(plan, signature);
    int64_t variables[MAX_VARIABLES];
    int64_t compiled_for[MAX_VARIABLES];
    plan_bind_variables(plan, signature, variables);
    for (size_t i = 0; i < signature->numbers.count; i++)
        if (plan->variables[i] != FIXED)
            compiled_for[plan->variables[i]] = plan->history[i].value;
    bool differs = false;
    for (size_t i = 0; i < specialization->fixed_lengths.count; i++) {
        int64_t length = size_evaluate(specialization->fixed_lengths.items[i], variables);
        differs |= length != size_evaluate(specialization->fixed_lengths.items[i], compiled_for);
        lengths->hash = hash_combine(lengths->hash, length);
    }
    return differs;
}

static bool has_many_narrow_plans(const PlanCache *cache, const Signature *signature,
                                  Lengths *lengths) {
    size_t count = 0;
    for (size_t i = 0; i < cache->count; i++)
        if (misses_by_length(cache->plans[i], signature, lengths) && ++count == MAX_NARROW_PLANS)
            return true;
    return false;
}

/* The lengths of list arguments are a part of the key. */
static bool has_many_list_lengths(const PlanCache *cache, const Signature *signature,
                                  Lengths *lengths) {
    size_t count = 0;
    for (size_t i = 0; i < cache->count; i++) {
        if (cache->plans[i]->list_items == signature->list_items)
            return false;
        size_t first = 0;
        while (cache->plans[first]->list_items != cache->plans[i]->list_items)
            first++;
        count += first == i;
    }
    *lengths =
        (Lengths){hash_bytes(signature->key.items, signature->key.count * sizeof(int64_t)), NULL};
    return count > MAX_NARROW_PLANS;
}

/* Each late plan raises the bar, so that many lengths do not keep evicting each other. */
static bool has_recurred(PlanCache *cache, uint64_t hash) {
    Sighting *sighting = &cache->sightings[hash % WATCHED_LENGTHS];
    uint32_t tag = (uint32_t)(hash >> 32);
    if (sighting->hash != tag && sighting->count) {
        sighting->count--;
        return false;
    }
    *sighting = (Sighting){tag, sighting->count + 1};
    if (sighting->count < FEWEST_SIGHTINGS + cache->late_plans)
        return false;
    sighting->count = 0;
    cache->late_plans++;
    return true;
}

/* A plan that sends just this call to the interpreter; or NULL if the call should be compiled. */
static Plan *plan_for_rare_length(PlanCache *cache, const Signature *signature) {
    Lengths lengths;
    if ((!has_many_narrow_plans(cache, signature, &lengths) &&
         !has_many_list_lengths(cache, signature, &lengths)) ||
        has_recurred(cache, lengths.hash))
        return NULL;
    Guard guard;
    Plan *plan = shared_create(&guard, sizeof *plan);
    Text reason = {.arena = plan->shared.arena};
    debug_print_error(&reason, lengths.fixed_at,
                      "this is compiled for one length at a time, and the call's length is new");
    plan->interpreted_reason = text_string(&reason);
    guard_dismiss(&guard);
    return plan;
}

typedef struct {
    Signature *signature;
    Plan *plan;
} Search;

static void look_up_or_create(void *context) {
    Search *search = context;
    PlanCache *cache = search->signature->function->plans;
    Guard lock;
    mutex_lock_guarded(&lock, &cache->compiling);
    search->plan = look_up(cache, search->signature);
    if (!search->plan)
        search->plan = plan_for_rare_length(cache, search->signature);
    if (!search->plan) {
        search->plan = create_plan(cache, search->signature);
        add_plan(cache, search->plan, search->signature->function->module);
    }
    guard_release(&lock);
}

Plan *plan_find(Signature *signature) {
    Search search = {signature, look_up(signature->function->plans, signature)};
    if (!search.plan)
        with_ample_stack(look_up_or_create, &search);
    return search.plan;
}
