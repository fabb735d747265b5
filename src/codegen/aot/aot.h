/* A primitive graph as an object file and a C header that need only libc and libm. */
#pragma once

#include "codegen/options.h"

typedef struct {
    const char *name; /* the user's: any text, or NULL */
    bool by_value;    /* an input that is a script's int, float or bool */
} Port;

typedef struct {
    /* Its parameter variables, in order, are the symbolic sizes, and have no hints. Its parameters
     * are the inputs. Its results, Updates apart, are the outputs. */
    const Graph *graph;
    const Port *inputs;  /* one for each parameter */
    const Port *outputs; /* one for each result; that of an Update is unused */
    const char *origin;  /* the model's path, for the header's first line; or NULL */
} AotModel;

typedef struct {
    CompileOptions compile;
    const char *path;         /* ends in .o, .a or .so. The header goes beside it */
    const char *prefix;       /* of every name; NULL takes it from the path */
    const char *weights_path; /* a side file for the weights; NULL embeds them */
    void (*progress)(void *context, const char *stage); /* or NULL */
    void *progress_context;
} AotOptions;

/* Writes all the files, or none. */
void aot_write(const AotModel *model, const AotOptions *options);
