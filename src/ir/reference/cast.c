/* One typed loop for each pair of dtypes that prim::cast joins, and copies by element size. */
#include <string.h>

#include "ir/reference/rows.h"

#define IS_FLOAT(dtype) (DTYPE_##dtype == DTYPE_F32 || DTYPE_##dtype == DTYPE_F64)

/* The conditions are constants, so each loop keeps one branch. The first loop can be vectorized. */
#define DEFINE_CAST(from, From, to, To)                                                            \
    static void cast_##from##_to_##to(const Row *row) {                                            \
        char *result = row->data[0];                                                               \
        const char *source = row->data[1];                                                         \
        const int64_t strides[] = {row->strides[0], row->strides[1]};                              \
        if (IS_FLOAT(to) && strides[0] == sizeof(To) && strides[1] == sizeof(From)) {              \
            for (int64_t i = 0, count = row->count; i < count; i++)                                \
                ((To *)result)[i] = (To)((const From *)source)[i];                                 \
            return;                                                                                \
        }                                                                                          \
        for (int64_t i = 0, count = row->count; i < count; i++) {                                  \
            From x = *(const From *)(source + i * strides[1]);                                     \
            *(To *)(result + i * strides[0]) = DTYPE_##to == DTYPE_BOOL          ? (To)(x != 0)    \
                                               : IS_FLOAT(to) || !IS_FLOAT(from) ? (To)x           \
                                               : DTYPE_##to == DTYPE_U64                           \
                                                   ? (To)saturate_unsigned((double)x)              \
                                                   : (To)saturate_signed((double)x);               \
        }                                                                                          \
    }

/* A list cannot expand inside itself, so the destinations are written out. */
#define EACH_PAIR(X)                                                                               \
    COMPUTING_DTYPES(X, F32, float)                                                                \
    COMPUTING_DTYPES(X, F64, double)                                                               \
    COMPUTING_DTYPES(X, I8, int8_t)                                                                \
    COMPUTING_DTYPES(X, I16, int16_t)                                                              \
    COMPUTING_DTYPES(X, I32, int32_t)                                                              \
    COMPUTING_DTYPES(X, I64, int64_t)                                                              \
    COMPUTING_DTYPES(X, U8, uint8_t)                                                               \
    COMPUTING_DTYPES(X, U16, uint16_t)                                                             \
    COMPUTING_DTYPES(X, U32, uint32_t)                                                             \
    COMPUTING_DTYPES(X, U64, uint64_t)                                                             \
    COMPUTING_DTYPES(X, BOOL, uint8_t)

EACH_PAIR(DEFINE_CAST) /* NOLINT(misc-redundant-expression, bugprone-signed-char-misuse) */

#define DEFINE_HALF_CASTS(half)                                                                    \
    static void cast_##half##_to_F32(const Row *row) {                                             \
        for (int64_t i = 0; i < row->count; i++)                                                   \
            ROW_ELEMENT(float, row, 0, i) =                                                        \
                (float)element_as_real(DTYPE_##half, &ROW_ELEMENT(uint16_t, row, 1, i));           \
    }                                                                                              \
    static void cast_F32_to_##half(const Row *row) {                                               \
        for (int64_t i = 0; i < row->count; i++)                                                   \
            element_from_real(DTYPE_##half, &ROW_ELEMENT(uint16_t, row, 0, i),                     \
                              ROW_ELEMENT(float, row, 1, i));                                      \
    }
DEFINE_HALF_CASTS(F16)
DEFINE_HALF_CASTS(BF16)

#define DEFINE_COPY(dtype, T, name)                                                                \
    static void name##_##dtype(const Row *row) {                                                   \
        if (row->strides[0] == sizeof(T) && row->strides[1] == sizeof(T))                          \
            memmove(row->data[0], row->data[1], row->count * sizeof(T));                           \
        else                                                                                       \
            cast_##dtype##_to_##dtype(row);                                                        \
    }
UNSIGNED_DTYPES(DEFINE_COPY, copy)

#define ENTRY(from, From, to, To) [DTYPE_##to][DTYPE_##from] = cast_##from##_to_##to,
static RowFunction *const casts[DTYPE_END][DTYPE_END] = {[DTYPE_F32][DTYPE_F16] = cast_F16_to_F32,
                                                         [DTYPE_F16][DTYPE_F32] = cast_F32_to_F16,
                                                         [DTYPE_F32][DTYPE_BF16] = cast_BF16_to_F32,
                                                         [DTYPE_BF16][DTYPE_F32] = cast_F32_to_BF16,
                                                         EACH_PAIR(ENTRY)};

RowFunction *cast_row(DType to, DType from) {
    static RowFunction *const copies[] = {
        [1] = copy_U8, [2] = copy_U16, [4] = copy_U32, [8] = copy_U64};
    if (to == from)
        return copies[dtype_size(to)];
    if (!casts[to][from])
        fail(ERROR_INTERNAL, "prim::cast cannot make %s from %s", dtype_name(to), dtype_name(from));
    return casts[to][from];
}
