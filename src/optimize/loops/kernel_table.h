/* The distinct kernels of a fused graph. Groups with equal blocks share one. */
#pragma once

#include "optimize/loops/nest.h"

typedef struct {
    size_t index;
    const char *name;
    const Node *group;       /* the first that uses it */
    const Node *contraction; /* exactly one of these two is set */
    const Nest *nest;
    Size cycles; /* an estimate, which decides how many tasks a call gets */
    Size flops;
    Size bytes;
    Size scratch_bytes; /* for each task; a multiple of 64 */
    bool is_serial;
    bool is_inlined; /* so small that the driver does its work without a call */
} KernelPlan;

typedef struct {
    Arena *arena;
    const Target *target;
    VECTOR(const KernelPlan *) kernels;
    Map by_structure;
    Map by_group;
} KernelTable;

enum { TASK_CYCLES = 4096 }; /* the least work that repays handing a task to another thread */

const KernelPlan *kernel_table_find(const KernelTable *kernel_table, const Node *group);

/* The input whose content an output starts from, as that of an update does; or else SIZE_MAX. */
size_t updated_input(const Node *group, size_t output);
/* Whether the output may be written over the input while the kernel runs. */
bool kernel_can_overwrite(const KernelPlan *plan, size_t input, size_t output);

Size tensor_size_in_bytes(Arena *arena, const Type *type);
/* At least 0, and rounded up to a multiple of 64. */
Size aligned_bytes(Arena *arena, Size bytes);
