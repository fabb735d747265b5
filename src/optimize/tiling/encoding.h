/* How the right operand of a matmul is stored once it is packed. */
#pragma once

#include "optimize/tiling/tile_shape.h"

typedef enum {
    ENCODING_PLAIN, /* the dtype of the sums */
    ENCODING_F16,
    ENCODING_BF16,
    /* Unsigned codes. A weight is `(code + offset) * scale`, from [.., panels, runs, 2, width]. */
    ENCODING_BYTES,
    ENCODING_NIBBLES, /* a byte holds two steps of depth, the first in its low half */
    /* For the instructions of dot.h. A step of depth is a 32-bit word of the left operand, which
     * holds two or four terms; each column of the right operand has as many for it. */
    ENCODING_PAIRS, /* i16 by i8 */
    ENCODING_QUADS,
    ENCODING_OCTETS, /* a column has the quads of two steps side by side */
    ENCODING_BF16_PAIRS,
    ENCODING_WIDE_PAIRS, /* i16 by i16, by the instruction of ENCODING_PAIRS */
} Encoding;

typedef struct {
    const char *name;
    DType stored; /* DTYPE_UNKNOWN for that of the sums */
    int terms;    /* products in one step of depth */
    int steps;    /* steps of depth in one stored row */
    int elements; /* of one column in one stored row */
    bool has_scales;
} EncodingInfo;

const EncodingInfo *encoding_info(Encoding encoding);
/* True if a vector takes arithmetic to decode, which is better done once than for every tile. */
bool encoding_is_low_precision(Encoding encoding);
/* What is in memory, for sums of that dtype. */
DType stored_dtype(Encoding encoding, DType dtype);
/* The bytes of one column in one stored row. */
int64_t column_bytes(Encoding encoding, DType dtype);
/* The bytes of one row of a packed panel. */
int64_t encoded_row_bytes(Encoding encoding, TileShape shape);
