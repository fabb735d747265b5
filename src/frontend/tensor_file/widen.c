#include "frontend/tensor_file/widen.h"

#include <math.h>

#include "support/memory.h"

typedef struct {
    DType dtype;
    int bits;
    int mantissa_bits; /* the rest is for floats only */
    int bias;
    enum { NAN_NONE, NAN_IEEE, NAN_ALL_ONES, NAN_NEGATIVE_ZERO } nan;
} Format;

static const Format formats[] = {
    {DTYPE_F8E5M2, 8, 2, 15, NAN_IEEE},
    {DTYPE_F8E4M3FN, 8, 3, 7, NAN_ALL_ONES},
    {DTYPE_F8E5M2FNUZ, 8, 2, 16, NAN_NEGATIVE_ZERO},
    {DTYPE_F8E4M3FNUZ, 8, 3, 8, NAN_NEGATIVE_ZERO},
    {DTYPE_F8E8M0, 8, 0, 127, NAN_ALL_ONES},
    {DTYPE_F4E2M1, 4, 1, 1, NAN_NONE},
    {.dtype = DTYPE_U4, .bits = 4},
    {.dtype = DTYPE_I4, .bits = 4},
    {.dtype = DTYPE_U2, .bits = 2},
    {.dtype = DTYPE_I2, .bits = 2},
};

static double decode(const Format *format, int code) {
    int sign = 1 << (format->bits - 1);
    int magnitude = code & (sign - 1);
    if (!dtype_is_float(format->dtype))
        return magnitude + (dtype_is_signed(format->dtype) ? -(code & sign) : code & sign);
    if (!format->mantissa_bits)
        return code == UINT8_MAX ? NAN : ldexp(1, code - format->bias);
    if ((format->nan == NAN_ALL_ONES && magnitude == sign - 1) ||
        (format->nan == NAN_NEGATIVE_ZERO && code == sign))
        return NAN;
    int one = 1 << format->mantissa_bits;
    int exponent = magnitude / one;
    int mantissa = magnitude % one;
    double value = ldexp(exponent ? one + mantissa : 2 * mantissa,
                         exponent - format->bias - format->mantissa_bits);
    if (format->nan == NAN_IEEE && magnitude >= sign - one)
        value = mantissa ? NAN : INFINITY;
    return code & sign ? -value : value;
}

Tensor *tensor_widen(Arena *arena, Tensor *tensor) {
    tensor = tensor_give(arena, tensor_contiguous(tensor));
    DType dtype = tensor->dtype;
    const Format *format = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].dtype == dtype)
            format = &formats[i];
    if (!format && dtype != DTYPE_BF16)
        return tensor;
    DType wide = dtype_is_float(dtype) ? DTYPE_F32 : dtype_is_signed(dtype) ? DTYPE_I8 : DTYPE_U8;
    Tensor *result = tensor_give(arena, tensor_create(wide, tensor->rank, tensor->sizes));
    const uint8_t *from = tensor->data;
    uint8_t *to = result->data;
    for (int64_t left = tensor_count(tensor); left > 0; left--) {
        element_from_real(wide, to, format ? decode(format, *from) : element_as_real(dtype, from));
        from += dtype_size(dtype);
        to += dtype_size(wide);
    }
    return result;
}
