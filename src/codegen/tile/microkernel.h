/* Microkernels: the innermost routines of every matmul. Each accumulates one tile of sums in
 * registers, and leaves it in a buffer that is still in the L1 cache when the epilogue reads it.
 * Since they do not contain the epilogue, a few of them serve a whole model. */
#pragma once

#include "codegen/tile/panel.h"

typedef enum {
    ROWS_DENSE, /* `left_step` is 1 */
    ROWS_STRIDED,
    /* `left` is a table with the address of each run of a row, and `left_row` counts its entries.
     * A run starts `left_shift` elements after that address, and is `left_step` long. */
    ROWS_IN_RUNS,
} RowForm;

/* The microkernels that one call may need. */
typedef struct {
    PanelFormat format;
    PanelFormat tail; /* for a panel that lacks columns, if its vectors cover them */
    int fewest_rows;
    int most_rows;
    RowForm left;
    /* Vectors run along the depth, in which both operands are dense. The panel's `row_bytes` then
     * separate its columns. */
    bool is_dot;
} Microkernel;

/* Strides count elements. What is left NULL is zero. */
typedef struct {
    LLVMValueRef left;
    LLVMValueRef left_row;
    LLVMValueRef left_step;
    LLVMValueRef left_shift;
    Panel right;
    LLVMValueRef sums;
    LLVMValueRef sums_row;
    LLVMValueRef rows;
    LLVMValueRef accumulates; /* an i64: if not zero, the tile is added to `sums` */
    /* Memory to prefetch into the L2 cache meanwhile: `ahead_step` bytes a step of depth. */
    LLVMValueRef ahead;
    LLVMValueRef ahead_step;
} MicrokernelCall;

/* For a packed right operand with that many columns, and the heights that a Tiling of `rows` can
 * have. */
Microkernel microkernel_for(TileShape shape, Size rows, Size columns);
/* The same for a right operand that is read where it lies, and so has no padding. */
Microkernel microkernel_in_place(Microkernel micro, Size columns);
void call_microkernel(Code *code, const Microkernel *micro, MicrokernelCall call);
