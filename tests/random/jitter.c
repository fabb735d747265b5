/* Random errors of a few last places in the reference loops, to show how far rounding alone can
 * move a result. A value with few digits is taken to be exact, so that ties stay ties. */
#include <float.h>
#include <math.h>

#include "ir/primitive.h"
#include "ir/reference/operation.h"
#include "ir/run.h"
#include "random/program.h"

static uint64_t jitter_state; /* 0 while it is off */
static double amplitude;
static bool reaches_extremes;

/* Now and then the errors are of a last place or two, which lets terms still cancel exactly. */
void start_jitter(size_t run) {
    enum { FIRST_GENTLE_RUN = 6 };
    jitter_state = run + 1;
    amplitude = run >= FIRST_GENTLE_RUN && run % 3 == 0 ? 1.0 / 16 : 1;
    reaches_extremes = run >= FIRST_GENTLE_RUN && run % 8 == 7;
}

void stop_jitter(void) {
    jitter_state = 0;
}

static double random_error(DType dtype) {
    return amplitude * (dtype == DTYPE_F64 ? 5e-15 : 2e-6) * random_fraction(&jitter_state);
}

double jitter(DType dtype, double value) {
    int exponent;
    int few = dtype == DTYPE_F64 ? 30 : 11; /* with 12 it may be a rounded tie of f16 */
    double digits = ldexp(frexp(value, &exponent), few);
    bool is_exact = digits == floor(digits) && exponent <= few; /* a huge term swallows others */
    return !jitter_state || is_exact ? value : value * (1 + random_error(dtype));
}

static bool may_round_differently(const Node *node) {
    switch (node->op) {
    case PRIM_add:
    case PRIM_sub:
    case PRIM_mul:
    case PRIM_div:
    case PRIM_exp:
    case PRIM_expm1:
    case PRIM_log:
    case PRIM_log1p:
    case PRIM_tanh:
    case PRIM_erf:
    case PRIM_erfc:
    case PRIM_sin:
    case PRIM_cos:
    case PRIM_pow:
    case PRIM_atan2:
    case PRIM_matmul:
    case PRIM_conv:
        return true;
    case PRIM_reduce:
    case PRIM_scan:
        return node_int(node, ATTR_combine) == COMBINE_SUM ||
               node_int(node, ATTR_combine) == COMBINE_PRODUCT;
    default:
        return false;
    }
}

static double real_at(const Tensor *tensor, int64_t position) {
    return element_as_real(tensor->dtype,
                           (char *)tensor->data + position * dtype_size(tensor->dtype));
}

static void set_real(Tensor *tensor, int64_t position, double value) {
    element_from_real(tensor->dtype, (char *)tensor->data + position * dtype_size(tensor->dtype),
                      value);
}

static double largest_finite(const Tensor *tensor) {
    double largest = 0;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (isfinite(real_at(tensor, i)))
            largest = fmax(largest, fabs(real_at(tensor, i)));
    return largest;
}

/* `op` made the tensor; 0 for an operand. A product of exact operands rounds its partial sums on
 * the scale of the other results. */
static void jitter_tensor(Tensor *tensor, Symbol op) {
    double scale = op == PRIM_matmul ? largest_finite(tensor) / 32 : 0;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double value = real_at(tensor, i);
        double moved = jitter(tensor->dtype, value);
        if (scale && moved != value)
            moved += scale * random_error(tensor->dtype);
        set_real(tensor, i, moved);
    }
}

/* The linker sends the interpreter's calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(evaluate_operation) __real_evaluate_operation;

static Tensor *evaluate_plainly(const Node *node, Tensor *const *inputs, const int64_t *variables) {
    return __real_evaluate_operation(node, inputs, variables, NULL);
}

static bool is_jittered(const Node *node) {
    return jitter_state && may_round_differently(node) &&
           dtype_is_float(node->outputs[0]->type->dtype);
}

/* Winograd's transforms may round even an exact sum, on the scale of the terms in its own window.
 * This overwrites the operands. */
static void jitter_convolution(Arena *arena, const Node *node, Tensor *result, Tensor **operands,
                               const int64_t *variables) {
    for (size_t i = 0; i < node->input_count; i++)
        for (int64_t j = 0, count = tensor_count(operands[i]); j < count; j++)
            set_real(operands[i], j, fabs(real_at(operands[i], j)));
    const Tensor *terms = tensor_give(arena, evaluate_plainly(node, operands, variables));
    double largest = largest_finite(result);
    for (int64_t i = 0, count = tensor_count(result); i < count; i++) {
        double scale = fmin(largest, 4 * real_at(terms, i));
        set_real(result, i, real_at(result, i) + scale * random_error(result->dtype));
    }
}

/* A sum that the errors carry across zero may also be zero. A product that overflows need not, if
 * it is fused with the addition that follows. */
static void jitter_extremes(const Node *node, Tensor *result, const Tensor *plain,
                            Tensor *const *inputs) {
    for (int64_t i = 0, count = tensor_count(result); i < count; i++) {
        double value = real_at(result, i);
        if (plain && value * real_at(plain, i) < 0)
            set_real(result, i, 0);
        if (node->op == PRIM_mul && isinf(value) &&
            isfinite(element_as_real(result->dtype, tensor_element(inputs[0], i))) &&
            isfinite(element_as_real(result->dtype, tensor_element(inputs[1], i))))
            set_real(result, i, copysign(result->dtype == DTYPE_F64 ? DBL_MAX : FLT_MAX, value));
    }
}

/* The error of a sum is on the scale of its terms, so those move too. */
static Tensor *evaluate_jittered(const Node *node, Tensor *const *inputs,
                                 const int64_t *variables) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Tensor *operands[2];
    for (size_t i = 0; i < node->input_count; i++) {
        operands[i] = inputs[i];
        if (primitive_is(node->op, CLASS_ELEMENTWISE))
            continue;
        operands[i] = tensor_give(arena, tensor_clone(inputs[i]));
        jitter_tensor(operands[i], 0);
    }
    Tensor *result = evaluate_plainly(node, operands, variables);
    if (node->op == PRIM_conv)
        jitter_convolution(arena, node, result, operands, variables);
    else
        jitter_tensor(result, node->op);
    if (reaches_extremes)
        jitter_extremes(node, result,
                        node->op == PRIM_reduce
                            ? tensor_give(arena, evaluate_plainly(node, inputs, variables))
                            : NULL,
                        inputs);
    guard_release(&guard);
    return result;
}

Tensor *__wrap_evaluate_operation(const Node *node, Tensor *const *inputs, const int64_t *variables,
                                  Tensor *spare) {
    return is_jittered(node) ? evaluate_jittered(node, inputs, variables)
                             : __real_evaluate_operation(node, inputs, variables, spare);
}

Tensor *__wrap_reference_evaluate(const Node *node, Tensor *const *inputs,
                                  const int64_t *variables) {
    return is_jittered(node) ? evaluate_jittered(node, inputs, variables)
                             : evaluate_plainly(node, inputs, variables);
}
// NOLINTEND(bugprone-reserved-identifier)
