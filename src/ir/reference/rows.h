/* Walks tensors of one shape a row at a time, so that typed loops do the work on elements. */
#pragma once

#include <stdatomic.h>

#include "ir/primitive.h"

enum { MAX_ROW_OPERANDS = MAX_RANK + 1 };

/* Operand 0 is the one written. Elements are visited in order, so operands may overlap. */
typedef struct {
    char *data[MAX_ROW_OPERANDS];
    int64_t strides[MAX_ROW_OPERANDS]; /* in bytes */
    int64_t count;
    const void *context;
} Row;

typedef void RowFunction(const Row *row);

#define ROW_ELEMENT(T, row, operand, i)                                                            \
    (*(T *)((row)->data[operand] + (i) * (row)->strides[operand]))

/* The dtypes that compute: X(constant, C type, ..). */
#define FLOAT_DTYPES(X, ...) X(F32, float, __VA_ARGS__) X(F64, double, __VA_ARGS__)
#define SIGNED_DTYPES(X, ...)                                                                      \
    X(I8, int8_t, __VA_ARGS__)                                                                     \
    X(I16, int16_t, __VA_ARGS__) X(I32, int32_t, __VA_ARGS__) X(I64, int64_t, __VA_ARGS__)
#define UNSIGNED_DTYPES(X, ...)                                                                    \
    X(U8, uint8_t, __VA_ARGS__)                                                                    \
    X(U16, uint16_t, __VA_ARGS__) X(U32, uint32_t, __VA_ARGS__) X(U64, uint64_t, __VA_ARGS__)
#define BOOL_DTYPES(X, ...) X(BOOL, uint8_t, __VA_ARGS__)
#define INTEGER_DTYPES(X, ...) SIGNED_DTYPES(X, __VA_ARGS__) UNSIGNED_DTYPES(X, __VA_ARGS__)
#define BIT_DTYPES(X, ...) INTEGER_DTYPES(X, __VA_ARGS__) BOOL_DTYPES(X, __VA_ARGS__)
#define COMPUTING_DTYPES(X, ...) FLOAT_DTYPES(X, __VA_ARGS__) BIT_DTYPES(X, __VA_ARGS__)

/* Visits every element once, in whatever order gives long rows. Fails if the shapes differ. */
void walk_rows(const Tensor *const *operands, size_t count, RowFunction *function,
               const void *context);
/* The same in row-major order. */
void walk_rows_in_order(const Tensor *const *operands, size_t count, RowFunction *function,
                        const void *context);

/* This thread's walks fail with ERROR_CANCELLED once the flag is set. NULL ends that. */
void watch_cancel_flag(const atomic_int *flag);
void stop_if_cancelled(void);

/* The loop of an elementwise primitive whose last operand has this dtype. */
RowFunction *elementwise_row(Symbol op, DType dtype);
/* Takes (result, a, b). */
RowFunction *combine_row(Combine combine, DType dtype);
/* A copy, of any dtype, if the two are the same. */
RowFunction *cast_row(DType to, DType from);

/* Copies, casting if the dtypes differ. */
void convert_elements(const Tensor *destination, const Tensor *source);
void fill_elements(const Tensor *destination, const void *element);

/* A description of a tensor that holds no reference, for a caller to adjust on its stack. */
Tensor window_on(const Tensor *tensor);
/* Narrows one axis of such a description. */
void window_narrow(Tensor *window, int axis, int64_t start, int64_t length);
/* Lays a description out in row-major order over `data`. */
void window_place(Tensor *window, void *data);

/* A step that is never taken may be of any size, and so must not be multiplied out. */
static inline int64_t stepped_stride(int64_t stride, int64_t step, int64_t count) {
    return count > 1 ? stride * step : stride;
}
