/* A primitive graph as native code, loaded into this process. A program is immutable, and any
 * number of threads may run it at once. */
#pragma once

#include "codegen/codegen.h"
#include "ir/run.h"
#include "support/memory.h"

typedef struct Program Program;

/* The program lives as long as the arena, and the graph must too. Its results are not changed. */
Program *program_compile(Arena *arena, const Graph *graph, const ProgramOptions *options);

/* Workspaces that runs borrow and give back, so that programs share them. Safe to share between
 * threads. It lives as long as the arena, which it does not allocate from again. */
typedef struct WorkspacePool WorkspacePool;
WorkspacePool *workspace_pool_create(Arena *arena);

/* What a run may use. Zeroed, it is one thread and a fresh workspace. */
typedef struct {
    ParallelFor parallel_for;
    void *pool;
    int64_t thread_count;
    WorkspacePool *workspaces;
    const Allocator *recycler; /* for large results, or NULL */
    /* Fills in a Frame's `partition`; or NULL, as it must be beyond MAX_BALANCED_TASKS threads. */
    void (*get_partition)(void *pool, int64_t *partition);
} Resources;

/* Frees what is kept for later runs, until each of the two pools has at most `bytes`. */
void resources_trim(const Resources *resources, size_t bytes);

/* Does what reference_run does. Inputs must have the graph's dtypes and shapes, and one that is
 * updated must overlap no other. A given output may have any strides and overlap any input; the
 * run fails if its dtype or shape is wrong. */
void program_run(const Program *program, const Run *run, const Resources *resources);

/* A run on contiguous memory, which its caller has checked and keeps from run to run. */
typedef struct {
    const Program *program;
    const Resources *resources;
    size_t workspace_bytes;
    void **pointers;    /* the inputs, and then the outputs, which overlap nothing */
    int64_t *variables; /* the graph's, and then those that the optimizer has added */
    int64_t seed;
    const atomic_int *cancel;
} DirectRun;

/* Fills in `workspace_bytes`, once the run has its program, resources and variables. */
void program_prepare(DirectRun *run);
/* The program must allocate nothing, and have no result whose size depends on data. */
void program_run_directly(const DirectRun *run);

/* Fails unless the tensor that the host gave for an output has this dtype and shape. */
void check_given_output(const Tensor *given, size_t index, DType dtype, int rank,
                        const int64_t *sizes);
