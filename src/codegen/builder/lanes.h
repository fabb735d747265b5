/* Vectors: their types, their shuffles, their loads and stores, and loops over them. One lane
 * always means a scalar, not a vector of one. */
#pragma once

#include "codegen/builder/code.h"

/* Which lanes of a vector hold elements. */
typedef struct {
    int count;
    LLVMValueRef mask; /* of i1; NULL if all do */
} Lanes;

#define ONE_LANE ((Lanes){1, NULL})

/* The type of one element in a register: i1 for a bool, which is an i8 in memory, and an integer of
 * its width for a storage type. */
LLVMTypeRef element_type(LLVMContextRef context, DType dtype);
LLVMTypeRef lanes_type(const Code *code, DType dtype, int count);
/* How many elements fill a vector register. */
int register_lanes(const Code *code, DType dtype);
int lane_count(LLVMValueRef value);

/* The element with these bits, in every lane. */
LLVMValueRef lanes_constant(Code *code, DType dtype, uint64_t bits, int count);
/* The i64 vector 0, 1, 2.. */
LLVMValueRef lanes_iota(const Code *code, int count);
/* A scalar in every lane. A vector, or any value if `lanes` is 1, stays as it is. */
LLVMValueRef code_splat(Code *code, LLVMValueRef value, int lanes);
/* The same, in as many lanes as `model` has. */
LLVMValueRef splat_like(Code *code, LLVMValueRef value, LLVMValueRef model);

/* The first `active` (an i64, which may exceed `count`) lanes. */
Lanes lanes_first(Code *code, int count, LLVMValueRef active);
/* Whether any lane of a vector of i1 holds. */
LLVMValueRef lanes_any(Code *code, LLVMValueRef mask);

/* Lane i of the result is lane `picks[i]` of `a` followed by `b`, which may be NULL. */
LLVMValueRef lanes_shuffle(Code *code, LLVMValueRef a, LLVMValueRef b, const int *picks, int count);
/* `count` lanes of a vector: `first`, `first + step`.. */
LLVMValueRef lanes_select(Code *code, LLVMValueRef vector, int first, int step, int count);
/* The vectors end to end, followed by unspecified lanes up to a power of two of vectors. */
LLVMValueRef lanes_concatenate(Code *code, const LLVMValueRef *vectors, int count);
/* Lane 0 of each vector, then lane 1 of each, and so on. */
LLVMValueRef lanes_interleave(Code *code, const LLVMValueRef *vectors, int count);
/* Transposes a square of as many vectors as each has lanes. */
void lanes_transpose(Code *code, DType dtype, LLVMValueRef *vectors);

/* Consecutive elements, aligned only as one element is. Lanes that are masked off load as zero. */
LLVMValueRef load_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes);
void store_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes, LLVMValueRef value);
/* The same for elements that lie `stride` (an i64) apart. */
LLVMValueRef load_strided(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef stride,
                          Lanes lanes);
void store_strided(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef stride, Lanes lanes,
                   LLVMValueRef value);
/* The same for a vector of addresses: a gather and a scatter. */
LLVMValueRef load_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes);
void store_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes,
                     LLVMValueRef value);

/* A loop over [0, count) in vectors, whose body is emitted for wide vectors, for plain ones, and
 * for one masked vector at the end, as far as each can occur:
 *     for (VectorLoop part = vector_loop(..); vector_loop_next(&part);) */
typedef struct {
    LLVMValueRef first;
    Lanes lanes;

    Code *code;
    LLVMValueRef count;
    int plain;
    int wide; /* a first pass takes this many lanes at a time, if they are more than `plain` */
    bool is_all_wide;
    bool is_ragged;
    int pass;
} VectorLoop;

/* Unless `is_ragged`, the count is a multiple of `lanes`. */
VectorLoop vector_loop(Code *code, LLVMValueRef count, int lanes, bool is_ragged);
bool vector_loop_next(VectorLoop *part);
