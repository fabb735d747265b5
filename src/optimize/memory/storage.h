/* Where each value of a fused graph lies, and what the driver must copy to keep it so.
 *
 * A storage is a run of memory that holds one value after another: a view shares its input's, and a
 * kernel writes over an input that dies there if it can. A storage that ends up as a result, or as
 * the next value that a loop carries, is merged into that place, so that it needs no copy. */
#pragma once

#include "optimize/loops/catalog.h"
#include "optimize/schedule.h"

typedef enum {
    STORAGE_INPUT,
    STORAGE_OUTPUT,
    STORAGE_CONSTANT,
    STORAGE_WORKSPACE,
    STORAGE_ALLOCATED, /* from Frame.allocate, each time that its node is reached */
    STORAGE_POINTER,   /* wherever its slot points: one of two buffers that a loop alternates */
} StorageKind;

typedef struct Storage {
    StorageKind kind;
    size_t index; /* of the input, output or constant; or the allocation site */
    size_t slot;  /* where the driver holds its address, unless that is a constant offset */
    Size bytes;
    Size offset; /* in the workspace */
    struct Storage *merged;
    bool is_writable;
    /* Positions in the graph: where it starts, where its present content is last read, and where it
     * ends. */
    size_t first;
    size_t busy;
    size_t last;
} Storage;

typedef struct {
    Storage *storage;
    Size offset; /* in bytes */
} Location;

typedef struct {
    Location from;
    Location to;
    Size bytes;
} Copy;

/* A carried value that alternates between `home` and `other`. After the loop it is at home. */
typedef struct {
    Storage *current;
    Storage *next;
    Storage *home;
    Storage *other;
} Swap;

typedef VECTOR(Storage *) StorageVector;

/* What happens just before a node, or at the end of a block. */
typedef struct {
    StorageVector born;
    VECTOR(Copy) copies;
    VECTOR(Swap) swaps; /* of a loop */
    Storage *scratch;   /* of a kernel whose scratch has no bound: its bytes are for each task */
} Actions;

typedef struct MemoryPlan {
    Catalog catalog;
    Location *locations;       /* by value id */
    Actions *actions;          /* by node id */
    Location *late_results;    /* by result, for those whose size depends on data */
    StorageVector moving_bins; /* the parts of the workspace whose offsets are not constants */
    size_t slot_count;
} MemoryPlan;

/* Fills in the plan, whose catalog is complete, and the schedule's constants and sizes. */
void plan_memory(MemoryPlan *plan, Schedule *schedule, const CompileOptions *options);
/* Gives workspace storages their offsets, and returns the size of it all. That may be
 * `allowance` bytes larger than it need be, to keep threads out of each other's caches. */
Size pack_workspace(MemoryPlan *plan, const Graph *graph, StorageVector storages, double allowance);

Storage *storage_root(Storage *storage);
