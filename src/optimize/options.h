/* What a caller may choose about one compilation. */
#pragma once

#include "ir/passes/fold_constants.h"
#include "optimize/target.h"

typedef struct {
    const Target *target;
    ConstantPool *constants; /* or NULL */
    bool strict;             /* no Winograd, and no scales folded into weights */
    bool verify;             /* verify the graph after every pass */
    bool profile;            /* time each kernel */
    bool ahead_of_time;      /* host kernels are external symbols */
} CompileOptions;
