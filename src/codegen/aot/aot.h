/* A primitive graph as an object file and a C header that need only libc and libm. */
#pragma once

#include "ir/aot_model.h"
#include "optimize/schedule.h"

typedef struct {
    CompileOptions compile;
    TargetList targets;       /* the object has code for each; the first is that of `compile` */
    const char *path;         /* ends in .o, .a or .so. The header goes beside it */
    const char *prefix;       /* of every name; NULL takes it from the path */
    const char *weights_path; /* a side file for the weights; NULL embeds them */
    bool has_fortran_module;  /* beside the header */
    void (*progress)(void *context, const char *stage); /* or NULL */
    void (*warn)(void *context, const char *message);   /* or NULL */
    void *context;
} AotOptions;

/* Fails now, and not after a long compilation, if the files plainly cannot be written. */
void aot_check_options(const AotOptions *options);
/* Writes all the files, or none. */
void aot_write(const AotModel *model, const AotOptions *options);
/* Tells the host, if it listens, which stage begins. */
void aot_report(const AotOptions *options, const char *stage);
