/* What a kernel computes, one element at a time.
 *
 * Asking for a value at an index gives an expression. Index maps vanish into positions, pads and
 * concats become guarded selects, and short reductions become chains. Equal expressions are one
 * expression, and each knows the induction variables that it depends on. Expressions say nothing of
 * vectors or of LLVM, so the same ones are first weighed and then emitted. */
#pragma once

#include "ir/primitive.h"
#include "optimize/fusion/induction_variables.h"
#include "optimize/target.h"

typedef enum {
    EXPRESSION_CONSTANT, /* `number` holds its bits */
    EXPRESSION_SEED,
    EXPRESSION_SIZE,      /* the i64 `position` */
    EXPRESSION_WITHIN,    /* whether 0 <= position < extent */
    EXPRESSION_OPERATION, /* an elementwise `op` */
    EXPRESSION_INDEX,  /* its operand clamped below `extent`; `position` is the variable for that */
    EXPRESSION_GIVEN,  /* whatever the induction variable `number` is set to */
    EXPRESSION_LOAD,   /* from the input `number`; outputs are numbered after the inputs */
    EXPRESSION_PLACED, /* a load from the address that the induction variable `number` is set to */
    EXPRESSION_REDUCTION,
    EXPRESSION_STORE, /* to the output `number`, combined by `op` if there is one */
} ExpressionKind;

/* One loop. It may run over several induction variables as if they were one: the others then stay
 * 0, and `induction` goes past its own extent. */
typedef struct {
    int induction;
    InductionSet inductions;
    Size extent;
} Loop;

typedef struct Expression Expression;
typedef VECTOR(Expression *) ExpressionVector;
typedef VECTOR(Loop) LoopVector;

struct Expression {
    ExpressionKind kind;
    DType dtype;
    Symbol op;
    uint64_t number;
    Size position;
    Size extent;
    Expression *guard; /* memory is touched only where this holds; or NULL */
    /* Those of `op`; then the guard, and the indices that the position mentions. */
    Expression **operands;
    size_t operand_count;
    /* What a reduction runs over. If `number` is set, it sums the products of two operands. If it
     * has an `extent`, only that many terms count, and its last operand is that index. If it has a
     * guard, it may be skipped where that fails. */
    InductionSet bound;

    uint32_t id;
    InductionSet inductions;
    int height;       /* the longest chain of reductions that it waits for, itself included */
    LoopVector loops; /* of a reduction, from the outermost */
    int lane_loop;    /* which of those takes the lanes if no outer loop has them */
    uint32_t mark;
    Expression *next; /* with the same hash */
};

typedef struct {
    Arena *arena;
    const Graph *graph;
    const Target *target;
    InductionVariables inductions;
    int preferred; /* the induction variable that reductions run over if they can */
    ExpressionVector all;
    ExpressionVector indices; /* by computed variable */
    ExpressionVector reductions;
    Map interned;
    Map resolved;
    Map bindings;
    uint32_t mark;
} ExpressionPool;

/* Overrides how a value is found. */
typedef struct {
    const Value *source; /* it stands for this one */
    const Size *strides; /* it lies in memory, at the address that `induction` is set to */
    int induction;
    Expression *expression; /* it is this expression, at any index */
} Binding;

ExpressionPool *expression_pool_create(Arena *arena, const Graph *graph, const Target *target);
/* The value's binding, which starts empty. */
Binding *binding_of(ExpressionPool *pool, const Value *value);
Expression *resolve_expression(ExpressionPool *pool, const Value *value, Index index);

/* The one expression that equals the model, whose first `count` operands are given. */
Expression *intern_expression(ExpressionPool *pool, Expression model, Expression *const *operands,
                              size_t count);
Expression *expression_constant(ExpressionPool *pool, DType dtype, uint64_t bits);
Expression *expression_size(ExpressionPool *pool, Size size);
Expression *expression_operation(ExpressionPool *pool, Symbol op, DType dtype,
                                 Expression *const *operands, size_t count);
/* Conditions. NULL is one that always holds. */
Expression *expression_both(ExpressionPool *pool, Expression *a, Expression *b);
Expression *expression_within(ExpressionPool *pool, Expression *position, Size extent);
/* An i64 expression, clamped into an axis, as a size. */
Size expression_as_index(ExpressionPool *pool, Expression *expression, Size extent);
/* The same for one that is known to lie in the axis. */
Size expression_as_trusted_index(ExpressionPool *pool, Expression *expression, Size extent);

/* The induction variables that the computed indices in a size depend on. */
InductionSet inductions_behind_indices(const ExpressionPool *pool, Size size);
/* The induction variables that a size depends on, also through computed indices. */
InductionSet pool_inductions_in(const ExpressionPool *pool, Size size);

static inline bool expression_touches_memory(const Expression *expression) {
    return expression->kind == EXPRESSION_LOAD || expression->kind == EXPRESSION_PLACED ||
           expression->kind == EXPRESSION_STORE;
}

static inline bool is_sparse_sum(const Expression *expression) {
    return expression->kind == EXPRESSION_REDUCTION && !size_is_constant(expression->extent);
}
