/* Emitting expressions: what the files of this folder share. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "optimize/loops/cost_model.h"

typedef struct {
    LLVMValueRef value; /* in the first lane */
    Lanes lanes;
    bool is_aligned;
    int depth; /* of the region in which it was set */
    uint64_t time;
} InductionValue;

/* Holds while code is inside the region, and no induction variable that it depends on is set again.
 */
typedef struct {
    const Region *region;
    uint64_t time;
} Validity;

typedef struct {
    LLVMValueRef value;
    Validity computed;
    const CachedRow *row;
    Validity cached;
} Memo;

typedef struct Evaluator {
    ExpressionPool *pool;
    LLVMValueRef frame;
    int floor; /* the depth of the region in which the kernel starts */
    uint64_t clock;
    InductionValue inductions[MAX_INDUCTIONS];
    VECTOR(Memo) memos;    /* by expression */
    const RowCache *cache; /* or NULL */
    Prefetches prefetches;
    LLVMValueRef spare; /* where cached rows lie */
} Evaluator;

/* Starts at the current place in `code`. The caller fills in operands, tasks and scratch. */
Kernel *kernel_create(Code *code, ExpressionPool *pool, LLVMValueRef frame);

void set_induction(Kernel *kernel, int induction, LLVMValueRef first, Lanes lanes, bool is_aligned);
/* Sets a loop's induction variables from its index. */
void set_loop(Kernel *kernel, Loop loop, LLVMValueRef first, Lanes lanes);
/* The one of these induction variables that has lanes, or NO_INDUCTION. */
int lane_induction_in(const Kernel *kernel, InductionSet inductions);
Lanes lanes_in(const Kernel *kernel, InductionSet inductions);
/* Goes to the outermost place in which these induction variables have their present values. */
Hoist hoist_for(Kernel *kernel, InductionSet inductions);
Validity valid_from_now(Kernel *kernel);

/* A size in every lane: a scalar if it is the same in all. */
LLVMValueRef emit_size_lanes(Kernel *kernel, Size size);
LLVMValueRef emit_within(Kernel *kernel, const Expression *expression);
/* `guard` is NULL, a scalar or a vector. */
LLVMValueRef emit_load(Kernel *kernel, DType dtype, LLVMValueRef base, Size position,
                       LLVMValueRef guard, InductionSet inductions);
void emit_store(Kernel *kernel, DType dtype, LLVMValueRef base, Size position, LLVMValueRef guard,
                InductionSet inductions, LLVMValueRef value);

/* Takes this as the expression's value, for the present values of its induction variables. */
void memoize(Kernel *kernel, const Expression *expression, LLVMValueRef value);
bool is_computed(Kernel *kernel, const Expression *expression);
bool is_cached(Kernel *kernel, const Expression *expression);
LLVMValueRef emit_expression(Kernel *kernel, const Expression *expression);
/* The expression in `lanes` lanes, even if it is the same in all. */
LLVMValueRef emit_expression_lanes(Kernel *kernel, const Expression *expression, int lanes);
LLVMValueRef emit_bits(Code *code, DType dtype, uint64_t bits, int lanes);
LLVMValueRef emit_combine(Code *code, Symbol op, DType dtype, LLVMValueRef a, LLVMValueRef b);

/* Emits the reduction, and those that share its pass, and leaves their results in their memos. */
void emit_reduction(Kernel *kernel, const Expression *reduction);
/* Emits the reductions under `roots` that depend on none of the `unset` induction variables. */
void emit_reductions_ahead(Kernel *kernel, ExpressionVector roots, InductionSet unset);
void store_cached(Kernel *kernel, const CachedRow *row);
/* Stores the rows that the pass keeps, at the present values of its induction variables; then, once
 * its loops have ended, lets later expressions read them. */
void store_cached_rows(Kernel *kernel, const Expression *pass);
void publish_cached_rows(Kernel *kernel, const Expression *pass);

/* Runs part of a loop in vectors: `for (KernelLoop s = kernel_loop(..); kernel_loop_next(&s);)
 * body`. The body is emitted for whole vectors, and again for what is left, if anything can be.
 * `begin` is a multiple of the wide vector, and so is `end` unless it is the loop's extent. */
typedef struct {
    Kernel *kernel;
    Loop loop;
    Width width;
    LLVMValueRef begin;
    LLVMValueRef end;
    int stage;
    bool is_open;
    Lanes lanes;
} KernelLoop;

KernelLoop kernel_loop(Kernel *kernel, Loop loop, Width width, LLVMValueRef begin,
                       LLVMValueRef end);
bool kernel_loop_next(KernelLoop *part);
