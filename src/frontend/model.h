/* What every model reader gives. */
#pragma once

#include "frontend/operators/registry.h"
#include "frontend/tensor_file/mapping.h"
#include "ir/datum.h"

typedef struct {
    Unit *unit;
    /* The function to call unless the user names one, or NULL if there is no plain choice. */
    Function *entry;
    /* The first argument of every method, for an archive of a module; otherwise NULL. Its tensors
     * are the weights, named by their paths. In a graph, a weight is a prim::Constant tensor whose
     * value has a name. */
    Datum *self;
} Model;

/* These choose a reader by the file's content and extension. A file that is no model is named for
 * what it is. The model lives in `arena`. */
Model model_load_file(Arena *arena, Registry *registry, const char *path, MappingMode mode);
/* Keeps no pointer into `bytes`. */
Model model_load_bytes(Arena *arena, Registry *registry, const char *name, Bytes bytes);
