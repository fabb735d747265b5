#include "runtime/api/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/caches/disk_cache.h"
#include "runtime/threads/pool.h"
#include "support/allowance.h"
#include "support/float_state.h"
#include "support/recycler.h"
#include "support/stack.h"

enum { MAX_THREADS = 1024 };

_Static_assert((int)IRJIT_ERROR_INVALID == ERROR_INVALID &&
                   (int)IRJIT_ERROR_INTERNAL == ERROR_INTERNAL,
               "the public kinds of error are the internal ones");

const char *irjit_version(void) {
    return IRJIT_VERSION;
}

irjit_error_kind irjit_error_get_kind(const irjit_error *error) {
    ErrorKind kind = error ? ((const Error *)error)->kind : 0;
    return kind == ERROR_DYNAMIC ? IRJIT_ERROR_UNSUPPORTED : (irjit_error_kind)kind;
}

const char *irjit_error_message(const irjit_error *error) {
    return error ? ((const Error *)error)->message : "";
}

void irjit_error_destroy(irjit_error *error) {
    error_destroy((Error *)error);
}

static irjit_error *enter(const Allocator *allocator, void (*body)(void *context), void *context) {
    FloatScope scope;
    float_scope_enter(&scope);
    const Allocator *previous = memory_use(allocator);
    Error *error = attempt(body, context);
    if (error && !error->located) {
        Error *cause = error;
        error = error_create(cause->kind, true, "error: %s", cause->message);
        error_destroy(cause);
    }
    memory_use(previous);
    float_scope_leave(&scope);
    return (irjit_error *)error;
}

irjit_error *engine_enter(const irjit_engine *engine, void (*body)(void *context), void *context) {
    return enter(engine ? engine->allocator : NULL, body, context);
}

typedef struct {
    void (*body)(void *context);
    void *context;
} Work;

static void work_deeply(void *work) {
    with_ample_stack(((Work *)work)->body, ((Work *)work)->context);
}

irjit_error *engine_enter_deeply(const irjit_engine *engine, void (*body)(void *context),
                                 void *context) {
    return engine_enter(engine, work_deeply, &(Work){body, context});
}

void options_read(void *options, size_t size, const void *given) {
    if (!given)
        return;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t))
        fail(ERROR_INVALID, "the `size` of an options struct must be set to its sizeof");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            fail(ERROR_UNSUPPORTED, "an option is set that irjit %s does not have", IRJIT_VERSION);
    memcpy(options, given, given_size < size ? given_size : size);
}

static void release_for_module(void *resource) {
    irjit_engine *engine = resource;
    resources_trim(&engine->resources, --engine->module_count ? BASE_ALLOWANCE : 0);
    shared_release(engine);
    memory_give_back();
}

void engine_hold_for_module(irjit_engine *engine, Arena *arena) {
    engine->module_count++;
    arena_defer(arena, release_for_module, shared_retain(engine));
}

int64_t engine_next_seed(irjit_engine *engine) {
    uint64_t drawn = atomic_fetch_add_explicit(&engine->seeds_drawn, 1, memory_order_relaxed);
    return (int64_t)hash_combine(hash_combine(1, engine->options.seed), drawn);
}

typedef struct {
    irjit_task task;
    void *argument;
} HostedTask;

static void run_hosted_task(void *argument, int64_t index) {
    const HostedTask *hosted = argument;
    FloatScope scope;
    float_scope_enter(&scope);
    hosted->task(hosted->argument, index);
    float_scope_leave(&scope);
}

/* Any thread that the host starts here inherits the host's floating-point state, and not ours. */
static void run_on_host_threads(void *context, irjit_task task, void *argument, int64_t count) {
    const irjit_engine_options *options = context;
    FloatScope *scope = float_scope_suspend();
    options->parallel_for(options->context, run_hosted_task, &(HostedTask){task, argument}, count);
    float_scope_resume(scope);
}

static Resources create_resources(Arena *arena, irjit_engine_options *options) {
    if (options->threads < 0 || options->threads > MAX_THREADS)
        fail(ERROR_INVALID, "the number of threads must be from 0 to %d, not %d", MAX_THREADS,
             options->threads);
    int count = options->threads ? options->threads : available_cpu_count();
    Resources resources = {run_on_host_threads, options, count, workspace_pool_create(arena),
                           .recycler = options->allocate ? NULL : recycler_create(arena)};
    if (!options->parallel_for) {
        resources.parallel_for = thread_pool_run;
        resources.pool = thread_pool_create(arena, count);
        resources.get_partition = count <= MAX_BALANCED_TASKS ? thread_pool_partition : NULL;
    }
    return resources;
}

static bool is_switched_on(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

typedef struct {
    const irjit_engine_options *given;
    irjit_engine_options options;
    irjit_engine **out;
} Creation;

static void read_engine_options(void *context) {
    Creation *creation = context;
    require_pointer(creation->out, "engine");
    *creation->out = NULL;
    options_read(&creation->options, sizeof creation->options, creation->given);
    if (!creation->options.allocate != !creation->options.release)
        fail(ERROR_INVALID, "give both `allocate` and `release`, or neither");
}

static bool allows_bf16(const char *precision) {
    if (precision && strcmp(precision, "f32") != 0 && strcmp(precision, "bf16") != 0)
        fail(ERROR_INVALID, "unknown precision '%s'; the choices are f32 and bf16", precision);
    return precision && !strcmp(precision, "bf16");
}

static void create_engine(void *context) {
    const Creation *creation = context;
    const irjit_engine_options *options = &creation->options;
    Guard guard;
    irjit_engine *engine = shared_create(&guard, sizeof *engine);
    Arena *arena = engine->shared.arena;
    engine->options = *options;
    engine->hooks = (Allocator){options->allocate, options->release, options->context};
    engine->allocator = options->allocate ? &engine->hooks : NULL;
    pthread_mutex_init(&engine->profiled_lock, NULL);
    pthread_mutex_init(&engine->interpreted_lock, NULL);
    engine->registry = registry_create(arena);
    engine->resources = create_resources(arena, &engine->options);
    engine->program = (ProgramOptions){
        .compile = {.target = target_find(arena, NULL, getenv("IRJIT_CPU")),
                    .strict = options->strict,
                    .allows_bf16 = allows_bf16(options->precision),
                    .verify = is_switched_on("IRJIT_VERIFY"),
                    .profile = options->profile},
        .cache = disk_cache_open(arena, options->cache_folder, options->cache_bytes),
        /* A host that brings its own threads wants none of ours. */
        .thread_count = options->parallel_for ? 1 : engine->resources.thread_count,
        .perf_map = is_switched_on("IRJIT_PERF_MAP"),
    };
    guard_dismiss(&guard);
    *creation->out = engine;
}

irjit_error *irjit_engine_create(const irjit_engine_options *options, irjit_engine **engine) {
    Creation creation = {.given = options, .out = engine};
    irjit_error *error = enter(NULL, read_engine_options, &creation);
    if (error)
        return error;
    const irjit_engine_options *read = &creation.options;
    Allocator hooks = {read->allocate, read->release, read->context};
    return enter(hooks.allocate ? &hooks : NULL, create_engine, &creation);
}

void irjit_engine_destroy(irjit_engine *engine) {
    shared_release(engine);
}

int32_t irjit_engine_threads(const irjit_engine *engine) {
    return (int32_t)engine->resources.thread_count;
}

/* The call does not fail, so its reason leaves out the label "error". */
void engine_note_interpreted(irjit_engine *engine, const char *reason) {
    static const char label[] = "error: ";
    const char *found = strstr(reason, label);
    char text[IRJIT_REASON_BYTES + 1];
    snprintf(text, sizeof text, "%.*s%s", found ? (int)(found - reason) : 0, reason,
             found ? found + strlen(label) : reason);
    /* A long one is cut between two characters of UTF-8. */
    size_t length = strnlen(text, IRJIT_REASON_BYTES - 1);
    while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    text[length] = '\0';
    mutex_lock(&engine->interpreted_lock);
    engine->interpreted_calls++;
    memcpy(engine->interpreted_reason, text, length + 1);
    mutex_unlock(&engine->interpreted_lock);
}

void irjit_engine_statistics(const irjit_engine *engine, irjit_statistics *statistics) {
    FloatScope scope;
    float_scope_enter(&scope);
    irjit_statistics all = {
        .size = statistics->size < sizeof all ? statistics->size : sizeof all,
        .compilations = engine->compilations,
        .cache_hits = engine->cache_hits,
        .compile_seconds = 1e-9 * (double)engine->compile_nanoseconds,
    };
    pthread_mutex_t *lock = (pthread_mutex_t *)&engine->interpreted_lock;
    mutex_lock(lock);
    all.interpreted_calls = engine->interpreted_calls;
    memcpy(all.interpreted_reason, engine->interpreted_reason, IRJIT_REASON_BYTES);
    mutex_unlock(lock);
    memcpy(statistics, &all, all.size);
    float_scope_leave(&scope);
}
