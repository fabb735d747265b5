/* The routines of kernel::byte_matmul, which stage a block of left rows and multiply it: see
 * optimize/tiling/byte_plan.h. */
#pragma once

#include "codegen/builder/memory.h"
#include "optimize/tiling/byte_plan.h"

typedef struct {
    const BytePlan *plan;
    LLVMValueRef staged;
    LLVMValueRef flags; /* a bit for each word that is an outlier */
    LLVMValueRef outliers;
    /* The rest are i64. */
    LLVMValueRef zero;   /* the code that stands for 0; NULL if that is 0 */
    LLVMValueRef method; /* a ByteMethod */
    LLVMValueRef outlier_count;
    LLVMValueRef origin; /* what was subtracted from every code */
} ByteBlock;

/* Stages rows that follow each other, by the first method that suits them from `block->method` on.
 * Sets the block's last three fields. */
void stage_bytes(Code *code, ByteBlock *block, LLVMValueRef source, LLVMValueRef rows);

/* One tile's width of columns. */
typedef struct {
    Span rows;            /* of the block */
    LLVMValueRef columns; /* that are left, from the first of these on */
    LLVMValueRef weights;
    LLVMValueRef ahead; /* as many weights again, to prefetch */
    LLVMValueRef initial;
    LLVMValueRef sums; /* of the block's first row. Those of other rows than `rows` are spoilt */
} ByteColumns;

void multiply_bytes(Code *code, const ByteBlock *block, ByteColumns columns);
