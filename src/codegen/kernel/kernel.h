/* Emits the function of one fused group.
 *
 * Any value in the group can be evaluated at an Index over induction variables. An induction
 * variable is declared once and then set, as often as needed, to an i64 or to a run of lanes. What
 * is evaluated is remembered until an induction variable that it mentions is set again, and is
 * emitted outside every loop that sets none of them. So control flow around these calls must come
 * from code.h; a loop with no such call inside may be built by hand. Nothing is moved out of a
 * branch. */
#pragma once

#include "codegen/builder/code.h"
#include "optimize/fusion/index.h"

typedef struct Kernel {
    Code *code;
    Arena *arena;
    const Node *group;
    LLVMValueRef *inputs; /* a pointer for each of the group's inputs */
    LLVMValueRef *outputs;
    LLVMValueRef task; /* i64, below task_count */
    LLVMValueRef task_count;
    LLVMValueRef scratch;    /* this task's own, 64-byte aligned */
    LLVMValueRef *variables; /* by variable of the graph: those read so far */
    struct Evaluator *evaluator;
} Kernel;

/* This task's share [*begin, *end) of `units`, an i64. */
void kernel_share(Kernel *kernel, LLVMValueRef units, LLVMValueRef *begin, LLVMValueRef *end);

/* A new induction variable, always within [0, extent) in lanes that are not idle. A kernel has at
 * most 64. */
Size kernel_induction(Kernel *kernel, Size extent);
void kernel_set(Kernel *kernel, Size induction, LLVMValueRef value);
/* Lane i gets `first + i`. An index may mention one such induction variable. `is_aligned` promises
 * that `first` is a multiple of the lane count, which keeps a split into heads contiguous. */
void kernel_set_lanes(Kernel *kernel, Size induction, LLVMValueRef first, Lanes lanes,
                      bool is_aligned);
/* An i64: a size over the graph's variables and induction variables, in the first lane. */
LLVMValueRef kernel_size(Kernel *kernel, Size size);

/* An element of a value; or a vector of them, if it varies over lanes (see code_splat). */
LLVMValueRef kernel_evaluate(Kernel *kernel, const Value *value, Index index);
/* For an operand that is a buffer or strided: the address of its first element, and in `strides`
 * one stride for each axis, in elements. */
LLVMValueRef kernel_operand(Kernel *kernel, Value *operand, Size *strides);

/* Takes `result` as the contraction's value at `index`, runs the epilogue and stores every output.
 */
void kernel_finish(Kernel *kernel, const Node *contraction, Index index, LLVMValueRef result);

/* From now on `value`, such as a parameter of a contraction's block, is read from `pointer` with
 * these strides. Call it again, with the same strides, whenever the pointer or the content changes.
 */
void kernel_place(Kernel *kernel, const Value *value, LLVMValueRef pointer, const Size *strides);
/* From now on `value`, a parameter of a contraction's block, stands for `source`. */
void kernel_forward(Kernel *kernel, const Value *value, const Value *source);
/* Writes `value` at `index` to `destination[induction variable]`, over the induction variable's
 * whole extent, in vectors. Reductions come first, each in a pass of its own. `destination` may be
 * the row that a placed value is read from. `spare`, unless NULL, is another row, of 8 bytes an
 * element, in which a costly value is cached between passes. */
void kernel_store_row(Kernel *kernel, const Value *value, Index index, Size induction,
                      LLVMValueRef destination, LLVMValueRef spare);
