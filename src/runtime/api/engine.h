/* The engine, and the wrapper in which every public function runs. */
#pragma once

#include <pthread.h>

#include "frontend/operators/registry.h"
#include "irjit.h"
#include "runtime/program/program.h"
#include "support/fork.h"
#include "support/memory.h"
#include "support/shared.h"

struct irjit_engine {
    Shared shared;
    irjit_engine_options options;
    Allocator hooks;
    const Allocator *allocator; /* the hooks, or NULL */
    Registry *registry;
    ProgramOptions program; /* without a constant pool, which is a module's */
    Resources resources;
    struct Executable *profiled; /* a list of those that live, if the engine profiles */
    pthread_mutex_t profiled_lock;

    atomic_size_t module_count;
    atomic_uint_fast64_t seeds_drawn;
    atomic_int_fast64_t compilations;
    atomic_int_fast64_t cache_hits;
    atomic_int_fast64_t compile_nanoseconds;

    pthread_mutex_t interpreted_lock; /* over these two */
    int64_t interpreted_calls;
    char interpreted_reason[IRJIT_REASON_BYTES];
};

/* Runs the body of a public function, with the allocator of the engine, which may be NULL. */
irjit_error *engine_enter(const irjit_engine *engine, void (*body)(void *context), void *context);
/* The same for one that reads, walks or compiles a model, and so needs an ample stack. */
irjit_error *engine_enter_deeply(const irjit_engine *engine, void (*body)(void *context),
                                 void *context);

/* Copies a host's options, which may be NULL or from another version, over a zeroed struct. */
void options_read(void *options, size_t size, const void *given);

/* Keeps the engine alive as long as a module's arena, and then frees what was kept for its calls.
 */
void engine_hold_for_module(irjit_engine *engine, Arena *arena);

int64_t engine_next_seed(irjit_engine *engine);

/* Counts an interpreted call, and keeps a copy of its reason, which is an error's message. */
void engine_note_interpreted(irjit_engine *engine, const char *reason);
