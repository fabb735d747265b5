/* Emitting steps: what the files of this folder share. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "optimize/loops/cost_model.h"

typedef struct {
    LLVMValueRef value; /* in the first lane */
    Lanes lanes;
    bool is_aligned;
    int depth; /* of the region in which it was set */
    uint64_t time;
} Setting;

/* Holds while code is inside the region, and no counter that it depends on is set again. */
typedef struct {
    const Region *region;
    uint64_t time;
} Validity;

typedef struct {
    LLVMValueRef value;
    Validity computed;
    const Keep *keep;
    Validity kept;
} Memo;

typedef struct Evaluator {
    Steps *steps;
    LLVMValueRef frame;
    int floor; /* the depth of the region in which the kernel starts */
    uint64_t clock;
    Setting settings[MAX_COUNTERS];
    VECTOR(Memo) memos; /* by step */
    const Keeps *keeps; /* or NULL */
    Prefetches prefetches;
    LLVMValueRef spare; /* where kept rows lie */
} Evaluator;

/* Starts at the current place in `code`. The caller fills in operands, tasks and scratch. */
Kernel *kernel_create(Code *code, Steps *steps, LLVMValueRef frame);

void set_counter(Kernel *kernel, int counter, LLVMValueRef first, Lanes lanes, bool is_aligned);
/* Sets a loop's counters from its index. */
void set_loop(Kernel *kernel, Loop loop, LLVMValueRef first, Lanes lanes);
/* The one of these counters that has lanes, or NO_COUNTER. */
int lane_counter_in(const Kernel *kernel, CounterSet counters);
Lanes lanes_in(const Kernel *kernel, CounterSet counters);
/* Goes to the outermost place in which these counters have their present values. */
Detour detour_for(Kernel *kernel, CounterSet counters);
Validity valid_from_now(Kernel *kernel);

/* A size in every lane: a scalar if it is the same in all. */
LLVMValueRef emit_size_lanes(Kernel *kernel, Size size);
LLVMValueRef emit_within(Kernel *kernel, const Step *step);
/* `guard` is NULL, a scalar or a vector. */
LLVMValueRef emit_load(Kernel *kernel, DType dtype, LLVMValueRef base, Size position,
                       LLVMValueRef guard, CounterSet counters);
void emit_store(Kernel *kernel, DType dtype, LLVMValueRef base, Size position, LLVMValueRef guard,
                CounterSet counters, LLVMValueRef value);

/* Takes this as the step's value, for the present values of its counters. */
void remember(Kernel *kernel, const Step *step, LLVMValueRef value);
bool is_computed(Kernel *kernel, const Step *step);
bool is_in_kept_row(Kernel *kernel, const Step *step);
LLVMValueRef emit_step(Kernel *kernel, const Step *step);
/* The step in `lanes` lanes, even if it is the same in all. */
LLVMValueRef emit_step_lanes(Kernel *kernel, const Step *step, int lanes);
LLVMValueRef emit_bits(Code *code, DType dtype, uint64_t bits, int lanes);
LLVMValueRef emit_combine(Code *code, Symbol op, DType dtype, LLVMValueRef a, LLVMValueRef b);

/* Emits the reduction, and those that share its pass, and leaves their results in their memos. */
void emit_reduction(Kernel *kernel, const Step *reduction);
/* Emits the reductions under `roots` that depend on none of the `unset` counters. */
void emit_reductions_ahead(Kernel *kernel, StepVector roots, CounterSet unset);
void store_kept(Kernel *kernel, const Keep *keep);
/* Stores the rows that the pass keeps, at the present values of its counters; then, once its loops
 * have ended, lets later steps read them. */
void store_kept_rows(Kernel *kernel, const Step *pass);
void publish_kept_rows(Kernel *kernel, const Step *pass);

/* Runs part of a loop in vectors: `for (Stride s = stride_over(..); stride_next(&s);) body`. The
 * body is emitted for whole vectors, and again for what is left, if anything can be. `begin` is a
 * multiple of the wide vector, and so is `end` unless it is the loop's extent. */
typedef struct {
    Kernel *kernel;
    Loop loop;
    Width width;
    LLVMValueRef begin;
    LLVMValueRef end;
    int stage;
    bool is_open;
    Lanes lanes;
} Stride;

Stride stride_over(Kernel *kernel, Loop loop, Width width, LLVMValueRef begin, LLVMValueRef end);
bool stride_next(Stride *stride);
