#include "ir/dtype.h"

#include <math.h>
#include <string.h>

static const DTypeInfo table[DTYPE_END] = {
#define X(constant, code, name, torch_name, text_name, size, category, computes)                   \
    [code] = {name, torch_name, text_name, size, CATEGORY_##category, computes},
    DTYPES(X)
#undef X
};

const DTypeInfo *dtype_info(int64_t code) {
    return code >= 0 && code < DTYPE_END && table[code].name ? &table[code] : NULL;
}

DType dtype_from_name(const char *name) {
    for (int code = 0; code < DTYPE_END; code++) {
        const DTypeInfo *info = dtype_info(code);
        if (info && (!strcmp(name, info->name) || !strcmp(name, info->torch_name) ||
                     !strcmp(name, info->text_name)))
            return code;
    }
    return DTYPE_UNKNOWN;
}

const char *dtype_name(DType dtype) {
    return dtype_info(dtype) ? table[dtype].name : "?";
}

size_t dtype_size(DType dtype) {
    return table[dtype].size;
}

bool dtype_is_float(DType dtype) {
    return table[dtype].category == CATEGORY_FLOAT;
}

bool dtype_is_integer(DType dtype) {
    return table[dtype].category == CATEGORY_UNSIGNED || dtype_is_signed(dtype);
}

bool dtype_is_signed(DType dtype) {
    return table[dtype].category == CATEGORY_SIGNED;
}

bool dtype_is_half(DType dtype) {
    return dtype == DTYPE_F16 || dtype == DTYPE_BF16;
}

bool dtype_is_complex(DType dtype) {
    return dtype == DTYPE_C64 || dtype == DTYPE_C128;
}

DType dtype_of_part(DType dtype) {
    return dtype == DTYPE_C64 ? DTYPE_F32 : dtype == DTYPE_C128 ? DTYPE_F64 : dtype;
}

DType dtype_of_pair(DType part) {
    return part == DTYPE_F32 ? DTYPE_C64 : DTYPE_C128;
}

DType dtype_promote(DType a, DType b) {
    if (a == b || b == DTYPE_BOOL)
        return a;
    if (a == DTYPE_BOOL)
        return b;
    if (dtype_is_float(a) != dtype_is_float(b))
        return dtype_is_float(a) ? a : b;
    DType wider = dtype_size(a) >= dtype_size(b) ? a : b;
    if (dtype_is_float(a))
        return dtype_size(a) == dtype_size(b) ? DTYPE_F32 : wider;
    if (dtype_is_signed(a) == dtype_is_signed(b))
        return dtype_size(a) == dtype_size(b) ? (dtype_is_signed(a) ? DTYPE_I8 : DTYPE_U8) : wider;
    size_t unsigned_size = dtype_size(dtype_is_signed(a) ? b : a);
    if (unsigned_size < dtype_size(wider))
        return wider;
    return unsigned_size == 1 ? DTYPE_I16 : unsigned_size == 2 ? DTYPE_I32 : DTYPE_I64;
}

/* Elements of mapped files need not be aligned, so they are copied in and out of this. */
typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} Element;

static float half_to_float(DType dtype, uint16_t bits) {
    if (dtype == DTYPE_BF16)
        return (Element){.u32 = (uint32_t)bits << 16}.f32;
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16;
    uint32_t shifted = (uint32_t)(bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00)
        return (Element){.u32 = sign | 0x7f800000 | shifted}.f32;
    float magnitude = bits & 0x7c00 ? (Element){.u32 = shifted + (112U << 23)}.f32
                                    : (float)(bits & 0x3ff) * 0x1p-24F;
    return sign ? -magnitude : magnitude;
}

static uint16_t float_to_half(DType dtype, float value) {
    uint32_t bits = (Element){.f32 = value}.u32;
    uint32_t sign = (bits >> 16) & 0x8000;
    if (dtype == DTYPE_BF16)
        return isnan(value) ? sign | 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    float magnitude = fabsf(value);
    if (!(magnitude < 65520.0F))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    if (magnitude < 0x1p-14F)
        return sign | (uint32_t)rintf(magnitude * 0x1p24F);
    bits = (bits & 0x7fffffff) - (112U << 23);
    return sign | (bits + 0xfff + ((bits >> 13) & 1)) >> 13;
}

double element_as_real(DType dtype, const void *element) {
    if (!dtype_is_float(dtype)) {
        int64_t value = element_as_integer(dtype, element);
        return dtype == DTYPE_U64 ? (double)(uint64_t)value : (double)value;
    }
    Element bits = {.u64 = 0};
    memcpy(&bits, element, dtype_size(dtype));
    return dtype == DTYPE_F64   ? bits.f64
           : dtype == DTYPE_F32 ? bits.f32
                                : half_to_float(dtype, bits.u16);
}

int64_t element_as_integer(DType dtype, const void *element) {
    if (dtype_is_float(dtype))
        return saturate_signed(element_as_real(dtype, element));
    Element bits = {.u64 = 0};
    memcpy(&bits, element, dtype_size(dtype));
    size_t spare = 64 - 8 * dtype_size(dtype);
    if (dtype_is_signed(dtype))
        return (int64_t)(bits.u64 << spare) >> spare;
    return dtype == DTYPE_BOOL ? bits.u64 != 0 : (int64_t)bits.u64;
}

void element_from_real(DType dtype, void *element, double value) {
    Element bits;
    if (dtype == DTYPE_F64)
        bits.f64 = value;
    else if (dtype == DTYPE_F32)
        bits.f32 = (float)value;
    else if (dtype_is_half(dtype))
        bits.u16 = float_to_half(dtype, (float)value);
    else if (dtype == DTYPE_BOOL)
        bits.u8 = value != 0;
    else if (dtype == DTYPE_U64)
        bits.u64 = saturate_unsigned(value);
    else
        bits.u64 = saturate_signed(value);
    memcpy(element, &bits, dtype_size(dtype));
}

void element_from_integer(DType dtype, void *element, int64_t value) {
    if (dtype_is_float(dtype) || dtype == DTYPE_BOOL)
        element_from_real(dtype, element, dtype == DTYPE_F64 ? (double)value : (float)value);
    else
        memcpy(element, &value, dtype_size(dtype));
}
