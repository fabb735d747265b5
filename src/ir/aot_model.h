/* A primitive graph with named inputs and outputs: what the evaluator gives ahead of time, and what
 * becomes an object file. */
#pragma once

#include "ir/graph.h"
#include "support/metadata.h"

/* How the message of a check starts, if that stands for a side of a branch. */
#define OMITTED_BRANCH "this branch cannot be compiled ahead of time, and was left out: "

typedef enum {
    INPUT_TENSOR,
    INPUT_NUMBER,   /* a script's int, float or bool, which the graph takes as a 0-d tensor */
    INPUT_VARIABLE, /* a script's int that sizes memory, and so is a parameter variable */
} InputKind;

typedef struct {
    const char *name; /* the user's: any text */
    InputKind kind;
    size_t index;    /* of the parameter or the variable */
    bool is_complex; /* the parameter is its pairs */
} AotInput;

typedef struct {
    const char *name; /* any text, or NULL */
    bool is_complex;  /* the result is its pairs */
} AotOutput;

typedef struct {
    /* Those of its parameter variables that are no input are the symbolic sizes.
     * Its results, Updates apart, are the outputs. */
    Graph *graph;
    VECTOR(AotInput) inputs;
    VECTOR(AotOutput) outputs;
    const char *origin; /* the model's path, for the header's first line */
    const Metadata *metadata;
} AotModel;
