/* One typed loop for each row of elementwise.def and each of its dtypes, and a table of them. */
#include <tgmath.h>

#include "ir/reference/rows.h"

#define WIDE(x) ((uint64_t)(x))
#define BITS (8 * sizeof(a))

#define RUN_LOOP(T, Result, expression, result_stride, left_stride, right_stride)                  \
    for (int64_t i = 0; i < count; i++) {                                                          \
        T a = *(const T *)(left + i * (int64_t)(left_stride));                                     \
        T b = *(const T *)(right + i * (int64_t)(right_stride));                                   \
        (void)b;                                                                                   \
        *(Result *)(result + i * (int64_t)(result_stride)) = (Result)(expression);                 \
    }

/* The addresses are read into locals because a store of a byte could alias the row. Dense floats,
 * which is what weights are, have a loop that the compiler can vectorize. */
#define DEFINE_LOOP(function, T, Result, last, expression)                                         \
    static void function(const Row *row) {                                                         \
        char *result = row->data[0];                                                               \
        const char *left = row->data[1];                                                           \
        const char *right = row->data[last];                                                       \
        const int64_t count = row->count;                                                          \
        const int64_t strides[] = {row->strides[0], row->strides[1], row->strides[last]};          \
        if (_Generic((T)0, float: true, default: false) && strides[0] == sizeof(Result) &&         \
            strides[1] == sizeof(T) && strides[2] == sizeof(T))                                    \
            RUN_LOOP(T, Result, expression, sizeof(Result), sizeof(T), sizeof(T))                  \
        else                                                                                       \
            RUN_LOOP(T, Result, expression, strides[0], strides[1], strides[2])                    \
    }
#define DEFINE_ARITHMETIC(dtype, T, name, last, expression)                                        \
    DEFINE_LOOP(name##_##dtype, T, T, last, expression)
#define DEFINE_COMPARISON(dtype, T, name, expression)                                              \
    DEFINE_LOOP(name##_##dtype, T, uint8_t, 2, expression)

#define UNARY(name, set, expression) set##_DTYPES(DEFINE_ARITHMETIC, loop_##name, 1, expression)
#define BINARY(name, set, expression) set##_DTYPES(DEFINE_ARITHMETIC, loop_##name, 2, expression)
#define COMPARISON(name, set, expression) set##_DTYPES(DEFINE_COMPARISON, loop_##name, expression)
#include "ir/reference/elementwise.def"
#undef UNARY
#undef BINARY
#undef COMPARISON

#define ENTRY(dtype, T, op, name) [op][DTYPE_##dtype] = name##_##dtype,
#define UNARY(name, set, expression) set##_DTYPES(ENTRY, PRIM_##name, loop_##name)
#define BINARY UNARY
#define COMPARISON UNARY
static RowFunction *const loops[PRIM_select][DTYPE_END] = {
#include "ir/reference/elementwise.def" /* NOLINT(readability-duplicate-include) */
};

#define DEFINE_SELECT(dtype, T, name)                                                              \
    static void name##_##dtype(const Row *row) {                                                   \
        for (int64_t i = 0; i < row->count; i++) {                                                 \
            int chosen = 3 - (ROW_ELEMENT(uint8_t, row, 1, i) != 0);                               \
            ROW_ELEMENT(T, row, 0, i) = ROW_ELEMENT(T, row, chosen, i);                            \
        }                                                                                          \
    }
UNSIGNED_DTYPES(DEFINE_SELECT, select)

RowFunction *elementwise_row(Symbol op, DType dtype) {
    static RowFunction *const selects[] = {
        [1] = select_U8, [2] = select_U16, [4] = select_U32, [8] = select_U64};
    if (op == PRIM_select)
        return selects[dtype_size(dtype)];
    if (op > PRIM_select || !loops[op][dtype])
        fail(ERROR_INTERNAL, "%s does not take %s", symbol_text(op), dtype_name(dtype));
    return loops[op][dtype];
}

RowFunction *combine_row(Combine combine, DType dtype) {
    if (combine == COMBINE_REPLACE)
        return cast_row(dtype, dtype);
    return elementwise_row(combine_operator(combine), dtype);
}
