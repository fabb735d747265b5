#include "optimize/tiling/encoding.h"

static const EncodingInfo encodings[] = {
    [ENCODING_PLAIN] = {"plain", DTYPE_UNKNOWN, 1, 1, 1, false},
    [ENCODING_F16] = {"f16", DTYPE_F16, 1, 1, 1, false},
    [ENCODING_BF16] = {"bf16", DTYPE_BF16, 1, 1, 1, false},
    [ENCODING_BYTES] = {"bytes", DTYPE_U8, 1, 1, 1, true},
    [ENCODING_NIBBLES] = {"nibbles", DTYPE_U8, 1, 2, 1, true},
    [ENCODING_PAIRS] = {"pairs", DTYPE_I8, 2, 1, 2, false},
    [ENCODING_QUADS] = {"quads", DTYPE_I8, 4, 1, 4, false},
    [ENCODING_OCTETS] = {"octets", DTYPE_I8, 4, 2, 8, false},
    [ENCODING_BF16_PAIRS] = {"bf16_pairs", DTYPE_BF16, 2, 1, 2, false},
    [ENCODING_WIDE_PAIRS] = {"wide_pairs", DTYPE_I16, 2, 1, 2, false},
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
    return (int64_t)dtype_size(stored_dtype(encoding, dtype)) * encodings[encoding].elements;
}

int64_t encoded_row_bytes(Encoding encoding, TileShape shape) {
    return shape.width * column_bytes(encoding, shape.dtype);
}
