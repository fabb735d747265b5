/* The primitives that have one right answer, against the reference loops, bit for bit. */
#include <math.h>
#include <string.h>

#include "common/testing.h"
#include "ir/builder.h"
#include "ir/run.h"
#include "math/probe.h"
#include "support/memory.h"

enum { COUNT = 1 << 16, LANES = 8 };

static const DType computing[] = {DTYPE_BOOL, DTYPE_U8,  DTYPE_I8,  DTYPE_I16, DTYPE_U32,
                                  DTYPE_I32,  DTYPE_I64, DTYPE_U64, DTYPE_F32, DTYPE_F64};

static double interesting_real(void) {
    static const double edges[] = {0,      0.5,          1,      1.5,     2.5,    65504,
                                   65520,  0x1p-25,      0x1p23, 0x1p31,  0x1p32, 0x1p63,
                                   0x1p64, 0x1p31 - 0.5, NAN,    INFINITY};
    double sign = next_random() % 2 ? -1 : 1;
    if (next_random() % 4 == 0)
        return sign * edges[next_random() % COUNT_OF(edges)];
    /* Few significant bits make ties. */
    uint64_t digits = next_random() >> (next_random() % 2 ? 11 : 52);
    return sign * ldexp((double)digits, (int)(next_random() % 100) - 75);
}

static int64_t interesting_integer(DType dtype) {
    int64_t small = (int64_t)(next_random() % 8) - 4;
    switch (next_random() % 4) {
    case 0:
        return small;
    case 1:
        return (int64_t)(next_random() % 70);
    case 2:
        return (int64_t)((UINT64_C(1) << (8 * dtype_size(dtype) - 1)) + small);
    default:
        return (int64_t)next_random();
    }
}

static Tensor *make_operand(DType dtype) {
    Tensor *tensor = tensor_give(test_arena(), tensor_create(dtype, 1, &(int64_t){COUNT}));
    for (int64_t i = 0; i < COUNT; i++) {
        void *element = tensor_element(tensor, i);
        if (dtype_is_half(dtype))
            *(uint16_t *)element = i;
        else if (dtype_is_float(dtype))
            element_from_real(dtype, element, interesting_real());
        else
            element_from_integer(dtype, element,
                                 dtype == DTYPE_BOOL ? (int64_t)(next_random() % 2)
                                                     : interesting_integer(dtype));
    }
    return tensor;
}

static Tensor *const *operands_of(DType dtype) {
    static Tensor *operands[DTYPE_END][2];
    for (size_t i = 0; i < 2 && !operands[dtype][i]; i++)
        operands[dtype][i] = make_operand(dtype);
    return operands[dtype];
}

static bool is_nan(const Tensor *tensor, int64_t position) {
    return dtype_is_float(tensor->dtype) &&
           isnan(element_as_real(tensor->dtype, tensor_element(tensor, position)));
}

static void compare(const Target *target, Symbol op, DType from, DType to) {
    Graph *graph = graph_create(test_arena());
    const Type *type = type_tensor(graph->arena, from, 1, &(Size){.constant = COUNT});
    Value *inputs[] = {block_add_parameter(graph->body, type),
                       block_add_parameter(graph->body, type)};
    Builder builder = {.block = graph->body};
    Value *value = op == PRIM_cast ? build_cast(&builder, inputs[0], to)
                                   : build_primitive(&builder, op, inputs,
                                                     primitive_find(op)->input_count, NULL, 0);
    Tensor *const *operands = operands_of(from);
    Tensor *expected = reference_evaluate(value->node, operands, NULL);
    Tensor *actual = tensor_create(expected->dtype, 1, expected->sizes);
    compile_probe(target, op, from, expected->dtype, LANES)(operands[0]->data, operands[1]->data,
                                                            actual->data, COUNT);
    size_t size = dtype_size(actual->dtype);
    int64_t i = 0;
    while (i < COUNT &&
           (!memcmp((char *)actual->data + i * size, (char *)expected->data + i * size, size) ||
            (is_nan(actual, i) && is_nan(expected, i))))
        i++;
    int64_t shown = i % COUNT;
    cr_expect_eq(i, COUNT, "%s from %s to %s on %s, at %a and %a", symbol_name(op),
                 dtype_name(from), dtype_name(actual->dtype), target->cpu,
                 element_as_real(from, tensor_element(operands[0], shown)),
                 element_as_real(from, tensor_element(operands[1], shown)));
    tensor_release(actual);
    tensor_release(expected);
}

Test(exact, arithmetic) {
    static const Symbol ops[] = {
        PRIM_neg,        PRIM_abs,         PRIM_sqrt, PRIM_floor, PRIM_trunc,   PRIM_round,
        PRIM_div,        PRIM_rem,         PRIM_max,  PRIM_min,   PRIM_bit_not, PRIM_bit_xor,
        PRIM_shift_left, PRIM_shift_right, PRIM_ne,   PRIM_lt,
    };
    const Target *target;
    for (size_t t = 0; (target = runnable_target(t)); t++)
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            for (size_t d = 0; d < COUNT_OF(computing); d++)
                if (dtype_set_has(primitive_find(ops[i])->dtypes, computing[d]) &&
                    (t == 0 || dtype_is_float(computing[d])))
                    compare(target, ops[i], computing[d], computing[d]);
}

/* The first expression has a shorter form of its own, and the second cannot use that. */
Test(exact, exp_plus_one) {
    enum { COUNT = 1 << 14 };
    static double doubles[4][COUNT];
    static float floats[4][COUNT];
    static const double edges[] = {INFINITY, -INFINITY, 1e30, -1e30, 88.72, 88.73, 709.78, 709.79};
    for (size_t i = 0; i < COUNT; i++) {
        double x =
            i < COUNT_OF(edges) ? edges[i] : ((double)i / COUNT - 0.5) * (i % 2 ? 190 : 1500);
        floats[0][i] = (float)(doubles[0][i] = x);
        floats[1][i] = (float)(doubles[1][i] = 1);
    }
    const Target *target;
    for (size_t t = 0; (target = runnable_target(t)); t++) {
        for (int i = 0; i < 2; i++) {
            irjit_function *function = compile_script(target, i ? "a.exp() + b" : "a.exp() + 1");
            call_script(function, IRJIT_F32, floats[0], floats[1], floats[2 + i], COUNT);
            call_script(function, IRJIT_F64, doubles[0], doubles[1], doubles[2 + i], COUNT);
        }
        for (size_t i = 0; i < COUNT; i++)
            if (floats[2][i] != floats[3][i] || doubles[2][i] != doubles[3][i])
                cr_assert_fail("exp(%a) + 1 differs", doubles[0][i]);
    }
}

Test(exact, casts) {
    const Target *target;
    for (size_t t = 0; (target = runnable_target(t)); t++) {
        for (size_t from = 0; from < COUNT_OF(computing); from++)
            for (size_t to = 0; to < COUNT_OF(computing); to++)
                if (from != to && (t == 0 || dtype_is_float(computing[from])))
                    compare(target, PRIM_cast, computing[from], computing[to]);
        for (int is_brain = 0; is_brain < 2; is_brain++) {
            compare(target, PRIM_cast, is_brain ? DTYPE_BF16 : DTYPE_F16, DTYPE_F32);
            compare(target, PRIM_cast, DTYPE_F32, is_brain ? DTYPE_BF16 : DTYPE_F16);
        }
    }
}
