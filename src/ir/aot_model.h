/* A primitive graph with named inputs and outputs: what the evaluator gives ahead of time, and what
 * becomes an object file. */
#pragma once

#include "ir/passes/slide.h"
#include "support/metadata.h"

/* How the message of a check starts, if that stands for a side of a branch. */
#define OMITTED_BRANCH "this branch cannot be compiled ahead of time, and was left out: "

typedef enum {
    INPUT_TENSOR,
    INPUT_NUMBER,   /* a script's int, float or bool, which the graph takes as a 0-d tensor */
    INPUT_VARIABLE, /* a script's int that sizes memory, and so is a parameter variable */
    INPUT_STATE,    /* a tensor in the block of state, which is no argument of its own */
} InputKind;

typedef struct AotState {
    const Type *type;   /* with its capacity for a size that changes */
    Tensor *first;      /* its content before the first call; NULL for zeros */
    const Slide *slide; /* unless NULL, the parameter is a window */
    /* Unless NULL: the number in the state that says how much of `axis` is in use. */
    const struct AotState *length;
    int axis;
} AotState;

typedef struct {
    const char *name; /* the user's: any text. State may have none */
    InputKind kind;
    size_t index;    /* of the parameter or the variable */
    bool is_complex; /* the parameter is its pairs */
    AotState *state;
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
    VECTOR(Size) kept_sizes; /* which must not change during a stream, like the state's own */
    const char *warning;     /* or NULL */
} AotModel;
