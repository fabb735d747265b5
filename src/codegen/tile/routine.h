/* What tile kernels are built from: functions that all the kernels of a module share, loops over
 * vectors, and sums that live in registers. */
#pragma once

#include "codegen/builder/integers.h"
#include "optimize/tiling/tile_shape.h"

enum { MAX_ROUTINE_ARGUMENTS = 16 };

/* Emits a routine's body, without the return. */
typedef void RoutineBody(Code *code, const void *variant, const LLVMValueRef *parameters);

/* The function of that name, emitted on first use, with the types of `arguments` and no result.
 * The name must say all that `variant` does. */
LLVMValueRef routine(Code *caller, const char *name, RoutineBody *body, const void *variant,
                     const LLVMValueRef *arguments, size_t count);
void routine_call(Code *code, LLVMValueRef function, LLVMValueRef *arguments, size_t count);

/* A loop over [0, count) in vectors, whose body is emitted once for each kind of vector:
 *     for (VectorLoop part = vector_loop(..); vector_loop_next(&part);) */
typedef struct {
    LLVMValueRef first;
    Lanes lanes;

    Code *code;
    LLVMValueRef count;
    int narrow;
    int wide; /* a first pass takes this many lanes at a time, if they are more */
    bool is_all_wide;
    bool is_ragged;
    int pass;
    bool is_open;
} VectorLoop;

/* Unless `is_ragged`, the count is a multiple of `lanes`. */
VectorLoop vector_loop(Code *code, LLVMValueRef count, int lanes, bool is_ragged);
bool vector_loop_next(VectorLoop *part);
bool is_ragged(Size count, int lanes);

/* A vector that starts as zero and may be carried through loops. */
typedef struct {
    LLVMValueRef local;
    LLVMTypeRef type;
} Sum;

Sum sum_create(Code *code, DType dtype, int lanes);
LLVMValueRef sum_get(Code *code, Sum sum);
void sum_set(Code *code, Sum sum, LLVMValueRef value);
void sum_add_product(Code *code, Sum sum, LLVMValueRef a, LLVMValueRef b);

/* Of floats or integers. */
LLVMValueRef add_vectors(Code *code, LLVMValueRef a, LLVMValueRef b);
/* Lane i of the result is lane `picks[i]` of `a` followed by `b`. */
LLVMValueRef shuffle_vectors(Code *code, LLVMValueRef a, LLVMValueRef b, const int *picks,
                             int count);

/* What is read later goes only as far as the second cache. */
typedef enum { READ_NOW, READ_LATER, WRITE_NOW } PrefetchKind;
void prefetch(Code *code, LLVMValueRef address, PrefetchKind kind);
/* Prefetches the first `bytes` of each of `rows` rows, which lie `row_bytes` apart. */
void prefetch_rows(Code *code, LLVMValueRef first, LLVMValueRef rows, LLVMValueRef row_bytes,
                   int64_t bytes, PrefetchKind kind);

void clear_elements(Code *code, DType dtype, LLVMValueRef first, LLVMValueRef count);

/* An array of addresses on the stack. */
LLVMValueRef table_create(Code *code, int64_t count);
LLVMValueRef table_get(Code *code, LLVMValueRef table, LLVMValueRef index);
void table_set(Code *code, LLVMValueRef table, LLVMValueRef index, LLVMValueRef address);
