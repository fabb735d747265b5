/* Where each value of a fused graph lies, and what the driver must copy to keep it so.
 *
 * An allocation is a run of memory that holds one value after another: a view shares its input's,
 * and a kernel writes over an input that dies there if it can. An allocation that ends up as a
 * result, or as the next value that a loop carries, is merged into that place, so that it needs no
 * copy. */
#pragma once

#include "optimize/loops/kernel_table.h"
#include "optimize/schedule.h"

typedef enum {
    ALLOCATION_INPUT,
    ALLOCATION_OUTPUT,
    ALLOCATION_CONSTANT,
    ALLOCATION_WORKSPACE,
    ALLOCATION_ALLOCATED, /* in a block from Frame.allocate */
    ALLOCATION_POINTER,   /* wherever its slot points: one of two buffers that a loop alternates */
} AllocationKind;

typedef struct Allocation {
    AllocationKind kind;
    size_t index; /* of the input, output or constant */
    size_t slot;  /* where the driver holds its address, unless that is a constant offset */
    Size bytes;
    Size offset; /* in the workspace */
    struct Allocation *merged;
    bool is_writable;
    /* Positions in the graph: where it starts, where its present content is last read, and where it
     * ends. */
    size_t first;
    size_t busy;
    size_t last;
    size_t sized_at;  /* the position of the last bind that its size depends on */
    const Node *node; /* that a temporary starts at */
} Allocation;

typedef struct {
    Allocation *allocation;
    Size offset; /* in bytes */
} Location;

typedef struct {
    Location from;
    Location to;
    Size bytes;
} Copy;

/* A carried value that alternates between `home` and `other`. After the loop it is at home. */
typedef struct {
    Allocation *current;
    Allocation *next;
    Allocation *home;
    Allocation *other;
} Swap;

typedef VECTOR(Allocation *) AllocationVector;

/* A call of Frame.allocate, for a block that holds any one of these sizes. */
typedef struct {
    size_t site;
    size_t slot;
    SizeList sizes;
    bool is_for_each_task;
} BlockRequest;

/* What happens just before a node, or at the end of a block. */
typedef struct {
    VECTOR(BlockRequest) requests;
    VECTOR(Copy) copies;
    VECTOR(Swap) swaps;  /* of a loop */
    Allocation *scratch; /* of a kernel whose scratch has no bound: its bytes are for each task */
} Actions;

typedef struct MemoryPlan {
    KernelTable kernel_table;
    Location *locations;                 /* by value id */
    Actions *actions;                    /* by node id */
    Location *late_results;              /* by result, for those whose size depends on data */
    AllocationVector dynamic_partitions; /* those of the workspace at symbolic offsets */
    size_t slot_count;
} MemoryPlan;

/* Gives workspace allocations their offsets, and returns the size of it all. That may be
 * `allowance` bytes larger than it need be, to keep threads out of each other's caches. */
Size pack_workspace(MemoryPlan *plan, const Graph *graph, AllocationVector allocations,
                    double allowance);
/* Gives allocations that have no bound their blocks, and returns the number of sites. */
size_t request_blocks(MemoryPlan *plan, const Graph *graph, AllocationVector allocations);

Allocation *allocation_root(Allocation *allocation);
