/* How the right operand of a product is stored, and how a panel of it is read into vectors. */
#pragma once

#include "codegen/tile/routine.h"

typedef enum {
    ENCODING_PLAIN, /* the dtype of the sums */
    ENCODING_F16,
    ENCODING_BF16,
    /* Unsigned codes. A weight is `(code + offset) * scale`, from [.., panels, runs, 2, width]. */
    ENCODING_BYTES,
    ENCODING_NIBBLES, /* a byte holds two steps of depth, the first in its low half */
    /* For i32 sums. A step of depth is a 32-bit word of the left operand, which holds two i16 or
     * four bytes; each column of the right operand has as many i8 for it. */
    ENCODING_PAIRS,
    ENCODING_QUADS,
} Encoding;

typedef struct {
    const char *name;
    DType stored; /* DTYPE_UNKNOWN for that of the sums */
    int terms;    /* products in one step of depth */
    int steps;    /* steps of depth in one stored row */
    bool has_scales;
} EncodingInfo;

const EncodingInfo *encoding_info(Encoding encoding);
/* True if a vector takes arithmetic to decode, which is better done once than for every tile. */
bool encoding_is_narrow(Encoding encoding);
/* The bytes of one row of a packed panel. */
int64_t encoded_row_bytes(Encoding encoding, TileShape shape);

/* The fastest exact encoding for 8-bit operands, or ENCODING_PLAIN if the target has none.
 * `is_small` says that the right operand lies in [-64, 64]. */
Encoding integer_encoding(const Target *target, bool is_small);
/* What the left operand must be made of. */
DType integer_left_dtype(const Target *target, Encoding encoding);
/* Adds one step of depth to the sum. `left` is a broadcast element or word. */
void accumulate(Code *code, Encoding encoding, Sum sum, LLVMValueRef left, LLVMValueRef right);

typedef struct {
    Encoding encoding;
    DType dtype;
    int lanes;
    int vectors;
    int64_t run;    /* with scales: a panel starts at a run's start, or lies within one run */
    int width;      /* of the panel, which may have more vectors than are read */
    bool is_packed; /* rows follow each other */
    bool is_masked; /* only `columns` columns may be read */
} PanelFormat;

typedef struct {
    LLVMValueRef data;
    LLVMValueRef scales;
    LLVMValueRef depth;
    LLVMValueRef row_bytes; /* unless it is packed */
    LLVMValueRef columns;
} Panel;

typedef struct {
    void (*visit)(void *context, LLVMValueRef step, const LLVMValueRef *vectors);
    void *context;
    bool is_streaming; /* memory is the limit, so the panel itself is prefetched */
    int unrolled;      /* rows in each trip of the loop: 0, or a power of two */
} PanelVisitor;

const char *panel_format_name(Arena *arena, const PanelFormat *format);
void read_panel(Code *code, const PanelFormat *format, const Panel *panel, PanelVisitor visitor);
