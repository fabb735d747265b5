/* What compiling a program leaves for its runs, and the workspaces that those borrow. */
#pragma once

#include "irjit.h"
#include "runtime/program/program.h"

typedef struct {
    ResultKind kind;
    const Type *type;
    int64_t sizes[MAX_RANK]; /* if fixed */
} Result;

/* Sums over the profiled runs. */
typedef struct {
    atomic_int_least64_t run_count;
    atomic_int_least64_t nanoseconds; /* with `ticks`, gives the rate of the counter */
    atomic_int_least64_t ticks;
    atomic_int_least64_t *kernel_ticks;
    atomic_int_least64_t *variables; /* of the latest run */
} Timings;

struct Program {
    LoadedCode code;
    const Graph *graph;
    const Schedule *schedule; /* without its kernels and memory plan, unless it profiles */
    const void *const *constants;
    const Result *results;
    size_t input_count;
    size_t result_count;
    Timings *timings; /* NULL unless it was compiled to profile */
};

/* Calls the entry, and adds to the timings. */
int32_t program_call_profiled(const Program *program, Frame *frame);

typedef void ProfileVisitor(void *context, const irjit_kernel_profile *kernel);

/* Shows the host each kernel, if the program has run since the last report, and starts the timings
 * again. `visit` may be NULL. */
void program_report_profile(Arena *arena, const Program *program, ProfileVisitor *visit,
                            void *context);

/* The memory that a run works in. */
typedef struct {
    size_t capacity;
    bool was_needed; /* since the last sweep, by a run that used a fair part of it */
    _Alignas(64) char data[];
} Workspace;

/* At least `bytes` of it. The pool may be NULL. */
Workspace *workspace_borrow(WorkspacePool *pool, size_t bytes);
void workspace_return(WorkspacePool *pool, Workspace *workspace);
/* Counts a run of a program, so that what is no longer needed can go. */
void workspace_pool_age(WorkspacePool *pool);

/* Evaluates a count of bytes. Fails past the limit, even if the count would wrap to a small one. */
size_t evaluate_bytes(Size bytes, const int64_t *variables);
