#include "optimize/tiling/encoding.h"

static const EncodingInfo encodings[] = {
    [ENCODING_PLAIN] = {"plain", DTYPE_UNKNOWN, 1, 1, false},
    [ENCODING_F16] = {"f16", DTYPE_F16, 1, 1, false},
    [ENCODING_BF16] = {"bf16", DTYPE_BF16, 1, 1, false},
    [ENCODING_BYTES] = {"bytes", DTYPE_U8, 1, 1, true},
    [ENCODING_NIBBLES] = {"nibbles", DTYPE_U8, 1, 2, true},
    [ENCODING_PAIRS] = {"pairs", DTYPE_I8, 2, 1, false},
    [ENCODING_QUADS] = {"quads", DTYPE_I8, 4, 1, false},
};

const EncodingInfo *encoding_info(Encoding encoding) {
    return &encodings[encoding];
}

bool encoding_is_low_precision(Encoding encoding) {
    return encoding != ENCODING_PLAIN && encodings[encoding].terms == 1;
}

DType stored_dtype(Encoding encoding, DType dtype) {
    return encoding == ENCODING_PLAIN ? dtype : encodings[encoding].stored;
}

int64_t column_bytes(Encoding encoding, DType dtype) {
    return (int64_t)dtype_size(stored_dtype(encoding, dtype)) * encodings[encoding].terms;
}

int64_t encoded_row_bytes(Encoding encoding, TileShape shape) {
    return shape.width * column_bytes(encoding, shape.dtype);
}

/* Without a dot product, x86 adds pairs of byte products in 16 bits, which may saturate. */
Encoding integer_encoding(const Target *target, bool is_small) {
    if (target->has_dot_product)
        return ENCODING_QUADS;
    if (target->architecture != ARCHITECTURE_X86_64)
        return ENCODING_PLAIN;
    return is_small && target->vector_bytes >= 32 ? ENCODING_QUADS : ENCODING_PAIRS;
}

DType integer_left_dtype(const Target *target, Encoding encoding) {
    if (encoding == ENCODING_PAIRS)
        return DTYPE_I16;
    return target->architecture == ARCHITECTURE_X86_64 ? DTYPE_U8 : DTYPE_I8;
}
