/* The driver: the function that calls a schedule's kernels in order, and runs its control flow.
 *
 * All that it remembers between nodes lies in one array of words, its state. Kernels read their
 * arguments there, and any run of nodes can become a function of its own, which keeps the time that
 * LLVM takes linear in the size of the graph. */
#pragma once

#include "codegen/effort.h"
#include "codegen/kernel/kernel.h"
#include "optimize/memory/allocation.h"

/* Adds the kernels and the driver, all with internal linkage, and returns the driver, whose type
 * is that of frame.h. The module has its triple and data layout; the caller gives every function
 * the target's attributes afterwards. With `constant_offsets`, the frame's `constants` is the one
 * block in which they all lie. */
LLVMValueRef emit_schedule(LLVMModuleRef module, const Schedule *schedule,
                           const CompileOptions *options, const uint64_t *constant_offsets);

/* The words of the state. The slots of the memory plan follow the operands. */
enum {
    STATE_FRAME,
    STATE_TASK_COUNT,
    STATE_SCRATCH,
    STATE_SCRATCH_STRIDE,
    STATE_TABLE, /* of a merged kernel */
    STATE_OPERANDS,
};

typedef struct {
    const Schedule *schedule;
    const CompileOptions *options;
    LLVMModuleRef module;
    const uint64_t *constant_offsets; /* or NULL */
    LLVMValueRef *functions;          /* by kernel */
    LLVMValueRef *tables;             /* likewise; NULL unless it was merged with others */
    Effort effort;
    ExpressionPool *sizes; /* with no induction variables: for evaluating sizes */
    size_t first_slot;
    size_t kernel_calls; /* how many of each have been emitted */
    size_t checks;
    size_t host_calls;
    size_t parts;
    size_t loops;
} DriverModule;

/* One function of the driver. */
typedef struct {
    DriverModule *module;
    const MemoryPlan *plan;
    Code *code;
    LLVMValueRef frame;
    LLVMValueRef state;
    bool is_in_loop;
} Driver;

LLVMValueRef driver_size(const Driver *driver, Size size);
LLVMValueRef driver_address(const Driver *driver, Location location);
LLVMValueRef value_address(const Driver *driver, const Value *value);

/* `void kernel(ptr state, i64 task)` */
LLVMValueRef emit_kernel_function(const DriverModule *module, const KernelPlan *plan);
void emit_kernel_call(const Driver *driver, const Node *group);
/* Runs such a kernel in as many tasks as its estimated cycles repay. */
void launch_kernel(Code *code, LLVMValueRef state, LLVMValueRef kernel, LLVMValueRef cycles);
/* Of the node's inputs, and then its outputs. */
LLVMValueRef operand_address(const Driver *driver, const Node *node, size_t index);
void launch_procedure(const Driver *driver, const Node *node);
void emit_host_call(const Driver *driver, const Node *node);
