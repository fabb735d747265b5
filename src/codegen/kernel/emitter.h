/* The emitter of expressions: what the files of this folder share. */
#pragma once

#include "codegen/kernel/kernel.h"

void set_induction(Kernel *kernel, int induction, LLVMValueRef first, Lanes lanes, bool is_aligned);
/* Sets a loop's induction variables from its index. */
void set_loop(Kernel *kernel, Loop loop, LLVMValueRef first, Lanes lanes);
/* The one of these induction variables that is vectorized, or NO_INDUCTION. */
int lane_induction_in(const Kernel *kernel, InductionSet inductions);
Lanes lanes_in(const Kernel *kernel, InductionSet inductions);
/* The depth of the innermost region in which one of these induction variables was set. */
int depth_for(const Kernel *kernel, InductionSet inductions);
/* Moves the builder out to that depth, but not out of a branch. */
Hoist hoist_for(Kernel *kernel, InductionSet inductions);
Validity valid_from_now(Kernel *kernel);

/* The size in the first lane; or, if `in_lanes`, computed separately in each. */
LLVMValueRef emit_size(Kernel *kernel, Size size, bool in_lanes);
/* How much a size grows from one lane to the next; false if that varies. */
bool find_slope(const Kernel *kernel, Size size, Size *slope);
/* A size in every lane: a scalar if it is the same in all. */
LLVMValueRef emit_size_lanes(Kernel *kernel, Size size);
LLVMValueRef emit_within(Kernel *kernel, const Expression *expression);
/* `guard` is NULL, a scalar or a vector. */
LLVMValueRef emit_load(Kernel *kernel, DType dtype, LLVMValueRef base, Size position,
                       LLVMValueRef guard, InductionSet inductions);
void emit_store(Kernel *kernel, DType dtype, LLVMValueRef base, Size position, LLVMValueRef guard,
                InductionSet inductions, LLVMValueRef value);

static inline bool is_operation(const Expression *expression, Symbol op) {
    return expression->kind == EXPRESSION_OPERATION && expression->op == op;
}

static inline bool is_byte(DType dtype) {
    return dtype == DTYPE_U8 || dtype == DTYPE_I8;
}

/* Takes this as the expression's value, for the current values of its induction variables. */
void memoize(Kernel *kernel, const Expression *expression, LLVMValueRef value);
bool is_computed(Kernel *kernel, const Expression *expression);
bool is_cached(Kernel *kernel, const Expression *expression);
LLVMValueRef emit_expression(Kernel *kernel, const Expression *expression);
/* The expression in `lanes` lanes, even if it is the same in all. */
LLVMValueRef emit_expression_lanes(Kernel *kernel, const Expression *expression, int lanes);
/* The x of 1 / (exp(-x) + 1), unless that divisor is at hand anyway; or NULL. */
const Expression *sigmoid_operand(Kernel *kernel, const Expression *quotient);
/* An operation that comes of rounding a float to a small integer, in fewer instructions; or NULL.
 */
LLVMValueRef emit_quantized(Kernel *kernel, const Expression *expression);
/* The bytes by which an expression of bytes is best looked up in a table; or NULL. */
const Expression *lookup_argument(Kernel *kernel, const Expression *expression);
LLVMValueRef emit_lookup(Kernel *kernel, const Expression *expression, const Expression *argument);

/* Emits the reduction, and those that share its pass, and leaves their results in their memos. */
void emit_reduction(Kernel *kernel, const Expression *reduction);
/* Emits the reductions under `roots` that depend on none of the `unset` induction variables. */
void emit_reductions_ahead(Kernel *kernel, ExpressionVector roots, InductionSet unset);
void store_cached(Kernel *kernel, const CachedRow *row);
/* Stores the current elements of the rows that the pass caches. Once its loops have ended,
 * publishing the rows lets later expressions load them. */
void store_cached_rows(Kernel *kernel, const Expression *pass);
void publish_cached_rows(Kernel *kernel, const Expression *pass);

/* Runs a span of a planned loop in vectors, and sets its induction variables:
 *     for (KernelLoop part = kernel_loop(..); kernel_loop_next(&part);)
 * The body is emitted for wide vectors, and once more for the remainder, if there can be one. That
 * is one copy fewer than a VectorLoop needs, since all of the remainder is masked. The span begins
 * at a multiple of the wide vector, and ends at one or at the loop's extent. */
typedef struct {
    LLVMValueRef first;
    Lanes lanes;

    Kernel *kernel;
    Loop loop;
    Width width;
    Span span;
    int pass;
} KernelLoop;

/* Narrows a width to what the kernel's row span is aligned to. */
Width width_in_span(const Kernel *kernel, Width width);
KernelLoop kernel_loop(Kernel *kernel, Loop loop, Width width, Span span);
KernelLoop whole_loop(Kernel *kernel, Loop loop, Width width);
bool kernel_loop_next(KernelLoop *part);

/* Computes and stores the outputs that lie inside all the loops. */
void emit_innermost(Kernel *kernel, const Nest *nest);
/* Runs a span of the innermost loop, which has the lanes. Returns false unless it is a stencil's.
 */
bool emit_interior_and_edges(Kernel *kernel, const Nest *nest, Span span);
void emit_blocks(Kernel *kernel, const Nest *nest);
/* Sorts the row of the store's operand along the loop, and stores the positions. */
void emit_sort(Kernel *kernel, const Node *sort, const Expression *store, Loop loop);
