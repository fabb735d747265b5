/* The driver: the function that calls a schedule's kernels in order, and runs its control flow.
 *
 * All that it remembers between nodes lies in one array of words, its state. Kernels read their
 * arguments there, and any run of nodes can become a function of its own, which keeps the time that
 * LLVM takes linear in the size of the graph. */
#pragma once

#include "codegen/builder/code.h"
#include "codegen/frame.h"
#include "optimize/memory/allocation.h"

/* The words of the state. The slots of the memory plan follow the operands. */
enum { STATE_FRAME, STATE_TASK_COUNT, STATE_SCRATCH, STATE_SCRATCH_STRIDE, STATE_OPERANDS };

typedef struct {
    const Schedule *schedule;
    const CompileOptions *options;
    LLVMModuleRef module;
    LLVMValueRef *functions; /* by kernel */
    ExpressionPool *sizes;   /* with no induction variables: for evaluating sizes */
    size_t first_slot;
    size_t kernel_calls; /* how many of each have been emitted */
    size_t checks;
    size_t host_calls;
    size_t parts;
} DriverModule;

/* One function of the driver. */
typedef struct {
    DriverModule *module;
    const MemoryPlan *plan;
    Code *code;
    LLVMValueRef frame;
    LLVMValueRef state;
} Driver;

#define FRAME_WORD(field) (offsetof(Frame, field) / sizeof(int64_t))

LLVMValueRef driver_size(const Driver *driver, Size size);
LLVMValueRef driver_address(const Driver *driver, Location location);
LLVMValueRef value_address(const Driver *driver, const Value *value);
void driver_store(const Driver *driver, LLVMValueRef words, size_t index, LLVMValueRef value);
/* Ends the run with this status, which is an i32, if the condition holds. */
void driver_fail_if(const Driver *driver, LLVMValueRef condition, LLVMValueRef status);

/* `void kernel(ptr state, i64 task)` */
LLVMValueRef emit_kernel_function(const DriverModule *module, const KernelPlan *plan);
void emit_kernel_call(const Driver *driver, const Node *group);
void emit_host_call(const Driver *driver, const Node *node);
