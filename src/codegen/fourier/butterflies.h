/* Forward complex transforms of a block in scratch, which holds one line in each of its columns.
 *
 * Element e of the lines is a row of `width` real parts and then one of imaginary parts. Passes
 * work in place, by decimation in frequency, and leave the frequencies in digit-reversed order. */
#pragma once

#include "codegen/builder/memory.h"

typedef struct {
    LLVMValueRef real;
    LLVMValueRef imaginary;
} ComplexLanes;

typedef struct {
    DType dtype;
    int lanes;
    int width;
} WorkFormat;

/* The roots of unity of some order, clockwise. */
typedef struct {
    LLVMValueRef real;
    LLVMValueRef imaginary;
    LLVMValueRef stride;
} RootTable;

typedef struct {
    WorkFormat format;
    LLVMValueRef length;    /* divides the order of the roots */
    LLVMValueRef slots;     /* at least the length */
    LLVMValueRef positions; /* room for an i64 for each slot: where in a block that frequency is */
    LLVMValueRef twiddles;  /* room for `length` complex numbers */
    LLVMValueRef passes;    /* set by prepare_passes */
    LLVMValueRef start;
    LLVMValueRef columns; /* the lines that it holds now */
} LineBlock;

void prepare_passes(Code *code, LineBlock *block, RootTable roots, LLVMValueRef order);
/* Transforms its lines, and the idle columns that share vectors with them. */
void run_passes(Code *code, const LineBlock *block);
/* The factor of a symbolic size that its first phase takes; see phase_length in fft_plan.c. */
LLVMValueRef choose_first_length(Code *code, LLVMValueRef size);

/* `offset` counts numbers. */
LLVMValueRef block_at(Code *code, const LineBlock *block, LLVMValueRef offset);
/* The real parts of an element before the passes, and of a frequency after them. */
LLVMValueRef block_element(Code *code, const LineBlock *block, LLVMValueRef index);
LLVMValueRef block_frequency(Code *code, const LineBlock *block, LLVMValueRef index);
/* Opens a loop over the block's vectors of lines, and moves two addresses along with it. */
void begin_columns(Code *code, const LineBlock *block, LLVMValueRef rows[2]);

ComplexLanes load_complex(Code *code, WorkFormat format, LLVMValueRef real_parts);
void store_complex(Code *code, WorkFormat format, LLVMValueRef real_parts, ComplexLanes z);
/* In every lane. */
ComplexLanes load_root(Code *code, WorkFormat format, RootTable roots, LLVMValueRef index);
ComplexLanes add_lanes(Code *code, ComplexLanes a, ComplexLanes b);
ComplexLanes subtract_lanes(Code *code, ComplexLanes a, ComplexLanes b);
ComplexLanes multiply_lanes(Code *code, ComplexLanes a, ComplexLanes b);
ComplexLanes conjugate_lanes(Code *code, ComplexLanes z);
/* -i z */
ComplexLanes turn_lanes(Code *code, ComplexLanes z);
/* factor * z, plus `*addend` unless that is NULL. */
ComplexLanes scale_lanes(Code *code, double factor, ComplexLanes z, const ComplexLanes *addend);
