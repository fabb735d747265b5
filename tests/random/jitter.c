/* Random errors of a few last places in the reference loops, to show how far rounding alone can
 * move a result. A value with few digits is taken to be exact, so that ties stay ties. */
#include <math.h>

#include "ir/primitive.h"
#include "ir/reference/operation.h"
#include "ir/run.h"
#include "random/program.h"

uint64_t jitter_state;
bool jitter_spreads_nan;

static double random_error(DType dtype) {
    return (dtype == DTYPE_F64 ? 5e-15 : 2e-6) * random_fraction(&jitter_state);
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

/* `op` made the tensor; 0 for an operand. */
static void jitter_tensor(Tensor *tensor, Symbol op) {
    DType dtype = tensor->dtype;
    char *end = (char *)tensor->data + tensor_bytes(tensor);
    /* Winograd's transforms round even whole numbers, on the scale of their neighbours. A product
     * of exact operands rounds its partial sums on that scale too, though by less. */
    double scale = 0;
    bool is_tainted = false;
    for (char *place = tensor->data; (op == PRIM_conv || op == PRIM_matmul) && place < end;
         place += dtype_size(dtype))
        if (isfinite(element_as_real(dtype, place)))
            scale = fmax(scale, fabs(element_as_real(dtype, place)));
        else
            is_tainted = jitter_spreads_nan;
    for (char *place = tensor->data; place < end; place += dtype_size(dtype)) {
        double value = element_as_real(dtype, place);
        double moved = jitter(dtype, value);
        if (op == PRIM_conv)
            moved = is_tainted ? NAN : value + scale * random_error(dtype);
        else if (op == PRIM_matmul && moved != value)
            moved += scale * random_error(dtype) / 32;
        element_from_real(dtype, place, moved);
    }
}

/* The linker sends the interpreter's calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(evaluate_operation) __real_evaluate_operation;
__typeof__(reference_evaluate) __real_reference_evaluate;

static bool is_jittered(const Node *node) {
    return jitter_state && may_round_differently(node) &&
           dtype_is_float(node->outputs[0]->type->dtype);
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
        operands[i] = tensor_give(arena, convert_tensor(inputs[i], inputs[i]->dtype));
        jitter_tensor(operands[i], 0);
    }
    Tensor *result = __real_reference_evaluate(node, operands, variables);
    jitter_tensor(result, node->op);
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
                             : __real_reference_evaluate(node, inputs, variables);
}
// NOLINTEND(bugprone-reserved-identifier)
