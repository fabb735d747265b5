/* A primitive graph as an object file and a C header that need only libc and libm. */
#pragma once

#include "optimize/options.h"

typedef enum {
    INPUT_TENSOR,
    INPUT_NUMBER,   /* a script's int, float or bool, which the graph takes as a 0-d tensor */
    INPUT_VARIABLE, /* a script's int that sizes memory, and so is a parameter variable */
} InputKind;

typedef struct {
    const char *name; /* the user's: any text */
    InputKind kind;
    size_t index; /* of the parameter or the variable */
} AotInput;

typedef struct {
    /* Those of its parameter variables that are no input are the symbolic sizes.
     * Its results, Updates apart, are the outputs. */
    Graph *graph;
    VECTOR(AotInput) inputs;
    VECTOR(const char *) output_names; /* any text, or NULL */
    const char *origin;                /* the model's path, for the header's first line */
} AotModel;

typedef struct {
    CompileOptions compile;
    const char *path;         /* ends in .o, .a or .so. The header goes beside it */
    const char *prefix;       /* of every name; NULL takes it from the path */
    const char *weights_path; /* a side file for the weights; NULL embeds them */
    void (*progress)(void *context, const char *stage); /* or NULL */
    void *progress_context;
} AotOptions;

/* Fails now, and not after a long compilation, if the files plainly cannot be written. */
void aot_check_options(const AotOptions *options);
/* Writes all the files, or none. */
void aot_write(const AotModel *model, const AotOptions *options);
/* Tells the host, if it listens, which stage begins. */
void aot_report(const AotOptions *options, const char *stage);
