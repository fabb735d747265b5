/* Gradients of whole primitive graphs. These take a graph that still has its markers, and whose
 * values are flagged with requires_grad. */
#pragma once

#include "transform/autodiff/derivative.h"

/* Adds one result for each of the parameters: the gradient of the sum of result `output`, or zeros
 * if that does not depend on it. They come before the results of Updates. */
void append_gradients(Arena *arena, RuleSource source, Graph *graph, size_t output,
                      const size_t *parameters, size_t count);

/* Which results get a seed, and which parameters a gradient. */
typedef struct {
    const bool *seeded;
    const bool *wanted;
} GradientRequest;

/* A value that backward graphs read. */
typedef struct {
    uint32_t id;   /* in any clone of the original */
    bool is_image; /* it is saved channels-last, as convolutions write and read it */
} Capture;

typedef VECTOR(Capture) CaptureVector;

/* Chooses the values that the forward pass keeps, in order; the backward pass computes the rest
 * again. `joint` is the one pass and then the other, without markers or dead code. The nodes of the
 * first have ids below `forward_node_count`. Parameters are free, and never chosen. */
CaptureVector choose_captures(Arena *arena, const Graph *joint, uint32_t forward_node_count);

typedef struct {
    Arena *arena;
    RuleSource rules;
    const Graph *original; /* as it was given, but that its loops may have more results */
    size_t variable_count; /* of the graph that was given. Any later ones are local */
    /* Gives the original's results, and then one for each entry of the three lists below,
     * and then the flags. */
    Graph *forward;
    CaptureVector captures;
    VECTOR(size_t) overwritten; /* parameters that the graph updates, as they were before */
    VECTOR(uint32_t) bound;     /* variables that its body binds, each as a 0-d i64 */
    /* 0-d bools, which say whether the path that ran links a result to a parameter. */
    size_t flag_count;
    const struct PathLink *links; /* NULL if no link depends on the path */
} Split;

#define ANY_PARAMETER SIZE_MAX
/* Whether a run that gave these flags has linked the result to the parameter. */
bool split_links(const Split *split, const int64_t *flags, size_t result, size_t parameter);

/* Chooses what to capture and what to recompute, and builds the forward graph. A missing derivative
 * fails only the backward graphs that need it. Unless it `captures`, those recompute everything. */
Split differentiate(Arena *arena, RuleSource source, const Graph *graph, bool captures);

typedef struct {
    /* It has the original's variables first. Those that the original's body binds are parameters.
     */
    Graph *graph;
    /* Each parameter's position in this list: the original's parameters, the captures, and a seed
     * for each of the original's results. */
    VECTOR(size_t) operands;
    /* For each result, the original's parameter whose gradient it is. Zeros are left out. */
    VECTOR(size_t) targets;
} Backward;

/* The backward graph, which reads the captures. */
Backward backward_from_captures(Arena *arena, const Split *split, GradientRequest request);
/* One that reads no capture and repeats the forward pass, so that it can be differentiated. */
Backward backward_from_inputs(Arena *arena, const Split *split, GradientRequest request);
