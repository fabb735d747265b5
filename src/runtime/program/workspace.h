/* The memory that a run works in. */
#pragma once

#include "runtime/program/program.h"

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
