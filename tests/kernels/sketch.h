/* Builds a primitive graph with its inputs, and compares compiled code with the reference loops.
 * Inputs hold small whole numbers, so that sums are exact in any order. */
#pragma once

#include "common/testing.h"
#include "ir/builder.h"
#include "optimize/schedule.h"
#include "runtime/program/program.h"

enum { MOST_VARIABLES = 32, LARGEST_INPUT = 4 };

typedef struct {
    Arena *arena;
    Graph *graph;
    Builder builder;
    VECTOR(Tensor *) inputs;
    int64_t variables[MOST_VARIABLES];
    uint64_t random;
    double tolerance;       /* relative to the larger of 1 and the expected value */
    bool has_wide_integers; /* half of an i64 input's elements have more digits than a double */
} Sketch;

#define SHAPE(...)                                                                                 \
    constant_shape((int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

SizeList constant_shape(const int64_t *sizes, size_t count);
Sketch *sketch_create(Arena *arena, uint64_t seed);
int64_t sketch_draw(Sketch *sketch, int64_t bound);
/* A parameter variable that has this value in the run. */
Size sketch_variable(Sketch *sketch, int64_t value);
/* Its memory ends at a page that cannot be read. */
Value *sketch_input(Sketch *sketch, DType dtype, SizeList shape);
void sketch_output(Sketch *sketch, Value *value);
/* Makes the value the new content of the input. */
void sketch_update(Sketch *sketch, Value *input, Value *value);

/* `b` is broadcast to the shape of `a`. */
Value *apply(Sketch *sketch, Symbol op, Value *a, Value *b);
Value *apply_number(Sketch *sketch, Symbol op, Value *a, double b);
/* Starts a loop's body, in which the builder then emits; and ends it. */
Node *begin_loop(Sketch *sketch, Value *trips, Value *const *carried, size_t count);
void end_loop(Sketch *sketch, Node *loop, Value *goes_on, Value *const *carried);

const Target *host_target(void);
Schedule *sketch_schedule(Sketch *sketch);
/* What differs, or NULL. */
const char *sketch_compare(const Sketch *sketch, const Tensor *actual, const Tensor *expected);
/* The same for a whole run. Results must also be the same bits for any number of tasks. */
const char *sketch_difference(Sketch *sketch, const Target *target);
void sketch_check(Sketch *sketch);
