/* A pool is a few slots that threads swap workspaces in and out of, with no lock. It comes to hold
 * one for each thread that has been running at once, each as large as the largest run, as far as
 * its allowance goes. */
#include "runtime/program/private.h"

#include <math.h>

#include "support/allowance.h"
#include "support/memory.h"
#include "support/recycler.h"

enum { SLOT_COUNT = 64 };

struct WorkspacePool {
    Workspace *_Atomic slots[SLOT_COUNT];
    atomic_size_t idle_bytes;
    Allowance allowance;
};

static void free_workspaces(void *resource) {
    WorkspacePool *pool = resource;
    for (size_t i = 0; i < SLOT_COUNT; i++)
        memory_free(pool->slots[i]);
}

WorkspacePool *workspace_pool_create(Arena *arena) {
    WorkspacePool *pool = NEW(arena, WorkspacePool);
    arena_defer(arena, free_workspaces, pool);
    return pool;
}

static Workspace *take_slot(WorkspacePool *pool, size_t slot) {
    if (!atomic_load_explicit(&pool->slots[slot], memory_order_relaxed))
        return NULL;
    Workspace *workspace = atomic_exchange(&pool->slots[slot], NULL);
    if (workspace)
        pool->idle_bytes -= workspace->capacity;
    return workspace;
}

/* Frees the workspace and returns false, if the pool would then hold more than `most` bytes. */
static bool put_back(WorkspacePool *pool, Workspace *workspace, size_t most) {
    bool fits = (pool->idle_bytes += workspace->capacity) <= most;
    for (size_t i = 0; fits && i < SLOT_COUNT; i++) {
        Workspace *empty = NULL;
        if (atomic_compare_exchange_strong(&pool->slots[i], &empty, workspace))
            return true;
    }
    pool->idle_bytes -= workspace->capacity;
    memory_free(workspace);
    return fits;
}

Workspace *workspace_borrow(WorkspacePool *pool, size_t bytes) {
    Workspace *workspace = NULL;
    for (size_t i = 0; pool && !workspace && i < SLOT_COUNT; i++)
        workspace = take_slot(pool, i);
    if (workspace && workspace->capacity >= bytes) {
        workspace->was_needed |= bytes >= workspace->capacity / 4;
        return workspace;
    }
    /* Sizes that creep up, as a decoder's do, should not get fresh pages at every step. */
    size_t capacity = workspace ? bytes + bytes / 4 : bytes;
    memory_free(workspace);
    workspace = memory_allocate(sizeof(Workspace) + capacity);
    memory_prefer_huge_pages(workspace, capacity);
    workspace->capacity = capacity;
    workspace->was_needed = true;
    if (pool)
        allowance_note_miss(&pool->allowance, capacity);
    return workspace;
}

void workspace_return(WorkspacePool *pool, Workspace *workspace) {
    size_t capacity = workspace->capacity;
    if (!pool)
        memory_free(workspace);
    else if (!put_back(pool, workspace, allowance_bytes(&pool->allowance)))
        allowance_note_refusal(&pool->allowance, capacity);
}

/* A workspace goes back into the first empty slot, so none is met twice. */
void workspace_pool_age(WorkspacePool *pool) {
    if (!allowance_is_sweep_due(&pool->allowance))
        return;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        Workspace *workspace = take_slot(pool, i);
        if (workspace && workspace->was_needed) {
            workspace->was_needed = false;
            put_back(pool, workspace, SIZE_MAX);
        } else {
            memory_free(workspace);
        }
    }
    allowance_shrink(&pool->allowance, pool->idle_bytes);
}

void resources_trim(const Resources *resources, size_t bytes) {
    WorkspacePool *pool = resources->workspaces;
    for (size_t i = 0; i < SLOT_COUNT && pool->idle_bytes > bytes; i++) {
        Workspace *workspace = take_slot(pool, i);
        if (workspace)
            put_back(pool, workspace, bytes);
    }
    allowance_shrink(&pool->allowance, 0);
    if (resources->recycler)
        recycler_trim(resources->recycler, bytes);
}

static double estimate(Size size, const int64_t *variables);

static double estimate_atom(const Atom *atom, const int64_t *variables) {
    switch (atom->kind) {
    case ATOM_VARIABLE:
        return (double)variables[atom->variable];
    case ATOM_FLOORDIV: {
        double divisor = estimate(atom->right, variables);
        return divisor != 0 ? floor(estimate(atom->left, variables) / divisor) : 0;
    }
    case ATOM_MIN:
        return fmin(estimate(atom->left, variables), estimate(atom->right, variables));
    case ATOM_MAX:
        return fmax(estimate(atom->left, variables), estimate(atom->right, variables));
    case ATOM_MOD:
        return (double)floor_modulo(size_evaluate(atom->left, variables),
                                    size_evaluate(atom->right, variables));
    case ATOM_IS_ZERO:
        return size_evaluate(atom->left, variables) == 0;
    default:
        return size_evaluate(atom->left, variables) >= 0;
    }
}

/* The size in floating point, which does not wrap. */
static double estimate(Size size, const int64_t *variables) {
    double sum = (double)size.constant;
    for (size_t i = 0; size.terms && i < size.terms->count; i++) {
        const Term *term = &size.terms->items[i];
        double product = (double)term->coefficient;
        for (size_t j = 0; j < term->atom_count; j++)
            product *= estimate_atom(term->atoms[j], variables);
        sum += product;
    }
    return sum;
}

size_t evaluate_bytes(Size bytes, const int64_t *variables) {
    bool is_constant = size_is_constant(bytes);
    int64_t value = is_constant ? bytes.constant : size_evaluate(bytes, variables);
    if (value > MAX_TENSOR_BYTES ||
        (!is_constant && estimate(bytes, variables) > (double)MAX_TENSOR_BYTES))
        fail(ERROR_LIMIT, "this call needs a workspace larger than the limit of 2^40 bytes");
    /* A size is negative only in a call that a check is about to stop. */
    return value < 0 ? 0 : value;
}
