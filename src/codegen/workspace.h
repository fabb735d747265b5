/* The memory that a run works in. */
#pragma once

#include "codegen/program.h"

typedef struct {
    size_t capacity;
    _Alignas(64) char data[];
} Workspace;

/* At least `bytes` of it. The pool may be NULL. */
Workspace *workspace_borrow(WorkspacePool *pool, size_t bytes);
void workspace_return(WorkspacePool *pool, Workspace *workspace);

/* Evaluates a count of bytes. Fails past the limit, even if the count would wrap to a small one. */
size_t evaluate_bytes(Size bytes, const int64_t *variables);
