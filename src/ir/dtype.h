/* Element types. The numbers are PyTorch's ScalarType codes, which IR text and hosts use.
 *
 * Storage types only move (index maps, select, gather, scatter without combining, bitcast).
 * f16 and bf16 also cast to and from f32. The other storage types hold one element a byte, in
 * its low bits, and the library converts them with integer arithmetic.
 *
 * No value of a primitive graph is complex. There a complex tensor is its *pairs*: a real tensor
 * over the same memory, with a last axis for the two parts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    CATEGORY_BOOL,
    CATEGORY_UNSIGNED,
    CATEGORY_SIGNED,
    CATEGORY_FLOAT,
    CATEGORY_COMPLEX
} DTypeCategory;

/* constant, code, name, name in torch, name in IR text, bytes, category, whether it computes */
#define DTYPES(X)                                                                                  \
    X(U8, 0, "u8", "uint8", "Byte", 1, UNSIGNED, true)                                             \
    X(I8, 1, "i8", "int8", "Char", 1, SIGNED, true)                                                \
    X(I16, 2, "i16", "int16", "Short", 2, SIGNED, true)                                            \
    X(I32, 3, "i32", "int32", "Int", 4, SIGNED, true)                                              \
    X(I64, 4, "i64", "int64", "Long", 8, SIGNED, true)                                             \
    X(F16, 5, "f16", "float16", "Half", 2, FLOAT, false)                                           \
    X(F32, 6, "f32", "float32", "Float", 4, FLOAT, true)                                           \
    X(F64, 7, "f64", "float64", "Double", 8, FLOAT, true)                                          \
    X(C64, 9, "c64", "complex64", "ComplexFloat", 8, COMPLEX, false)                               \
    X(C128, 10, "c128", "complex128", "ComplexDouble", 16, COMPLEX, false)                         \
    X(BOOL, 11, "bool", "bool", "Bool", 1, BOOL, true)                                             \
    X(BF16, 15, "bf16", "bfloat16", "BFloat16", 2, FLOAT, false)                                   \
    X(F8E5M2, 23, "f8e5m2", "float8_e5m2", "Float8_e5m2", 1, FLOAT, false)                         \
    X(F8E4M3FN, 24, "f8e4m3fn", "float8_e4m3fn", "Float8_e4m3fn", 1, FLOAT, false)                 \
    X(F8E5M2FNUZ, 25, "f8e5m2fnuz", "float8_e5m2fnuz", "Float8_e5m2fnuz", 1, FLOAT, false)         \
    X(F8E4M3FNUZ, 26, "f8e4m3fnuz", "float8_e4m3fnuz", "Float8_e4m3fnuz", 1, FLOAT, false)         \
    X(U16, 27, "u16", "uint16", "UInt16", 2, UNSIGNED, true)                                       \
    X(U32, 28, "u32", "uint32", "UInt32", 4, UNSIGNED, true)                                       \
    X(U64, 29, "u64", "uint64", "UInt64", 8, UNSIGNED, true)                                       \
    X(U2, 31, "u2", "uint2", "UInt2", 1, UNSIGNED, false)                                          \
    X(U4, 33, "u4", "uint4", "UInt4", 1, UNSIGNED, false)                                          \
    X(I2, 38, "i2", "int2", "Int2", 1, SIGNED, false)                                              \
    X(I4, 40, "i4", "int4", "Int4", 1, SIGNED, false)                                              \
    X(F8E8M0, 44, "f8e8m0", "float8_e8m0fnu", "Float8_e8m0fnu", 1, FLOAT, false)                   \
    X(F4E2M1, 45, "f4e2m1", "float4_e2m1fn", "Float4_e2m1fn", 1, FLOAT, false)

typedef enum {
    DTYPE_UNKNOWN = -1,
#define X(constant, code, ...) DTYPE_##constant = (code),
    DTYPES(X)
#undef X
        DTYPE_END
} DType;

typedef struct {
    const char *name;
    const char *torch_name;
    const char *text_name;
    size_t size;
    DTypeCategory category;
    bool computes;
} DTypeInfo;

/* NULL for a code that is no dtype. */
const DTypeInfo *dtype_info(int64_t code);
/* Takes any of a dtype's three names. DTYPE_UNKNOWN if there is none. */
DType dtype_from_name(const char *name);
const char *dtype_name(DType dtype);
size_t dtype_size(DType dtype);
bool dtype_is_float(DType dtype);
bool dtype_is_integer(DType dtype); /* signed or unsigned; not bool */
bool dtype_is_signed(DType dtype);  /* a signed integer */
bool dtype_is_half(DType dtype);    /* f16 or bf16 */
bool dtype_is_complex(DType dtype); /* false for DTYPE_UNKNOWN */
/* That of each part of a complex dtype. Any other is its own. */
DType dtype_of_part(DType dtype);
/* The complex dtype whose parts have this one, which is f32 or f64. */
DType dtype_of_pair(DType part);
/* PyTorch's promote_types, for real dtypes. */
DType dtype_promote(DType a, DType b);

/* One element, of a dtype that computes or of f16 or bf16, converted as prim::cast does. */
double element_as_real(DType dtype, const void *element);
int64_t element_as_integer(DType dtype, const void *element);
void element_from_real(DType dtype, void *element, double value);
void element_from_integer(DType dtype, void *element, int64_t value);

/* From a float to a 64-bit integer, as prim::cast converts: NaN gives 0. */
static inline int64_t saturate_signed(double value) {
    if (__builtin_isnan(value))
        return 0;
    if (value >= 0x1p63)
        return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static inline uint64_t saturate_unsigned(double value) {
    if (value >= 0x1p64)
        return UINT64_MAX;
    return value > 0 ? (uint64_t)value : 0;
}
