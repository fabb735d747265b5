/* What every model reader gives. */
#pragma once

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
