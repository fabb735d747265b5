/* Reads a panel of the right operand into vectors, whatever its encoding. */
#pragma once

#include "codegen/builder/memory.h"
#include "optimize/tiling/encoding.h"

/* How far ahead a stream of weights is prefetched, if it is alone or one of several. */
enum { LEAD_BYTES = 2048, STREAM_LEAD_BYTES = LEAD_BYTES / STREAMS };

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

/* With ENCODING_OCTETS, each of two steps gets half the columns of both. */
typedef struct {
    void (*visit)(void *context, LLVMValueRef step, const LLVMValueRef *vectors);
    void *context;
    bool is_streaming; /* memory is the limit, so the panel itself is prefetched */
    int unrolled;      /* rows in each iteration of the loop: 0, or a power of two */
    /* If there is one, codes are visited without their scales, which it gets after each run. */
    void (*scale_run)(void *context, const LLVMValueRef *scales);
} PanelVisitor;

const char *panel_format_name(Arena *arena, const PanelFormat *format);
void read_panel(Code *code, const PanelFormat *format, const Panel *panel, PanelVisitor visitor);
/* One row of a packed panel that has no scales, and is one of several streams. */
void read_streamed_row(Code *code, const PanelFormat *format, LLVMValueRef data, LLVMValueRef row,
                       PanelVisitor visitor);

/* Writes a packed panel out as ENCODING_PLAIN. */
void stage_decoded(Code *code, const PanelFormat *format, Panel source, LLVMValueRef destination);

/* Both round f32 in place to an operand of ENCODING_BF16_PAIRS, and complete an odd depth with
 * zero. The first is for left rows, which keep their start. Both need room for whole vectors. */
void pair_rows(Code *code, LLVMValueRef data, LLVMValueRef rows, LLVMValueRef depth,
               LLVMValueRef row_stride);
void pair_panel(Code *code, TileShape shape, LLVMValueRef data, LLVMValueRef depth);
