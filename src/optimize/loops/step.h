/* What a kernel computes, one element at a time.
 *
 * Asking for a value at an index gives a step. Index maps vanish into positions, pads and concats
 * become guarded selects, and short reductions become chains. Equal steps are one step, and each
 * knows the counters that it depends on. Steps say nothing of vectors or of LLVM, so the same ones
 * are first weighed and then emitted. */
#pragma once

#include "ir/primitive.h"
#include "optimize/fusion/induction_variables.h"
#include "optimize/target.h"

typedef enum {
    STEP_CONSTANT, /* `number` holds its bits */
    STEP_SEED,
    STEP_SIZE,      /* the i64 `position` */
    STEP_WITHIN,    /* whether 0 <= position < extent */
    STEP_OPERATION, /* an elementwise `op` */
    STEP_INDEX,     /* its operand clamped below `extent`; `position` is the variable for that */
    STEP_GIVEN,     /* whatever the counter `number` is set to */
    STEP_LOAD,      /* from the input `number`; outputs are numbered after the inputs */
    STEP_PLACED,    /* a load from the address that the counter `number` is set to */
    STEP_REDUCTION,
    STEP_STORE, /* of its first operand to the output `number`, combined by `op` if there is one */
} StepKind;

/* One loop. It may run over several counters as if they were one: the others then stay 0, and
 * `counter` goes past its own extent. */
typedef struct {
    int counter;
    CounterSet counters;
    Size extent;
} Loop;

typedef struct Step Step;
typedef VECTOR(Step *) StepVector;
typedef VECTOR(Loop) LoopVector;

struct Step {
    StepKind kind;
    DType dtype;
    Symbol op;
    uint64_t number;
    Size position;
    Size extent;
    Step *guard; /* memory is touched only where this holds; or NULL */
    /* Those of `op`; then the guard, and the indices that the position mentions. */
    Step **operands;
    size_t operand_count;
    CounterSet bound; /* what a reduction runs over. With two operands, it sums their products */

    uint32_t id;
    CounterSet counters;
    int height;       /* the longest chain of reductions that it waits for, itself included */
    LoopVector loops; /* of a reduction, from the outermost */
    int lane_loop;    /* which of those takes the lanes if no outer loop has them */
    uint32_t mark;
    Step *next; /* with the same hash */
};

typedef struct {
    Arena *arena;
    const Graph *graph;
    const Target *target;
    Counters counters;
    int preferred; /* the counter that reductions run over if they can */
    StepVector all;
    StepVector indices; /* by computed variable */
    StepVector reductions;
    Map interned;
    Map resolved;
    Map bindings;
    uint32_t mark;
} Steps;

/* Overrides how a value is found. */
typedef struct {
    const Value *source; /* it stands for this one */
    const Size *strides; /* it lies in memory, at the address that `counter` is set to */
    int counter;
    Step *step; /* it is this step, at any index */
} Binding;

Steps *steps_create(Arena *arena, const Graph *graph, const Target *target);
/* The value's binding, which starts empty. */
Binding *steps_binding(Steps *steps, const Value *value);
Step *steps_resolve(Steps *steps, const Value *value, Index index);

/* The one step that equals the model, whose first `count` operands are given. */
Step *steps_intern(Steps *steps, Step model, Step *const *operands, size_t count);
Step *step_constant(Steps *steps, DType dtype, uint64_t bits);
Step *step_size(Steps *steps, Size size);
Step *step_operation(Steps *steps, Symbol op, DType dtype, Step *const *operands, size_t count);
/* Conditions. NULL is one that always holds. */
Step *step_both(Steps *steps, Step *a, Step *b);
Step *step_within(Steps *steps, Step *position, Size extent);
/* An i64 step, clamped into an axis, as a size. */
Size step_as_index(Steps *steps, Step *step, Size extent);

/* The counters that a size depends on, also through computed indices. */
CounterSet steps_counters_in(const Steps *steps, Size size);
/* The bits of the value that `op` leaves any other unchanged with. */
uint64_t identity_bits(Symbol op, DType dtype);

static inline bool step_touches_memory(const Step *step) {
    return step->kind == STEP_LOAD || step->kind == STEP_PLACED || step->kind == STEP_STORE;
}
