/* Builds a primitive graph over random tensors, and compares compiled code with the reference. */
#pragma once

#include "common/testing.h"
#include "ir/builder.h"
#include "runtime/program/program.h"

/* A size below zero is a variable whose value is the magnitude. */
typedef struct {
    int rank;
    int64_t sizes[6];
} Extents;

#define EXTENTS(...) ((Extents){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef struct {
    Graph *graph;
    Builder builder;
    bool strict;
    bool allows_bf16;
    bool has_bf16_products; /* which a Zen 4 must then do by dot instructions */
    bool misaligns_weights; /* as a file may */
    /* If set, the error allowed in each element of the result, whose infinities and NaNs must then
     * be the reference's. Otherwise errors count against the largest element. */
    Value *tolerances;
    VECTOR(Tensor *) inputs;
    VECTOR(int64_t) variables;
    uint64_t random;
} Trial;

Trial *trial_create(void);
SizeList trial_shape(Trial *trial, Extents extents);
/* Floats lie in [-1, 1], and integers fill their dtype. An input ends where memory does. */
Value *trial_input(Trial *trial, DType dtype, Extents extents);
Value *trial_weight(Trial *trial, DType dtype, Extents extents);

/* With the last two axes swapped. */
Value *transposed(Trial *trial, Value *x);
/* `b` is broadcast to the shape of `a`. */
Value *combined(Trial *trial, Symbol op, Value *a, Value *b);
Value *multiplied(Trial *trial, Value *a, Value *b);
/* max(x + a constant bias along the axis, -0.5) */
Value *activated(Trial *trial, Value *x, int axis);

/* The graph after a stage of compilation for that CPU. */
const char *trial_dump(const Trial *trial, const char *triple, const char *cpu, DumpStage stage);
/* Asserts that the value is right for several shapes of target, that it does not depend on the
 * number of threads, and that it compiles for the instruction sets that cannot run here. Unless
 * `anchor` is NULL, it must occur in the fused graph for AVX2. */
void trial_check(Trial *trial, Value *result, const char *anchor);
