/* The evaluator's layer that copies objects: to free the rest, or into another evaluator. */
#pragma once

#include "evaluator/tensor/tensor.h"

/* A copy from one evaluator to another, in which data becomes constants. */
typedef struct {
    Evaluator *from;
    Evaluator *to;
    /* Gives a constant's tensor. If this is NULL, the data is shared. */
    Tensor *(*adopt)(void *context, const Value *value, Tensor *data);
    void *context;
} Transfer;

/* history.c */
/* Gives `graph` a copy of each root, and returns the copies by their originals. The graph is that
 * of `to`; or a new one, if that is `from` too. */
Map move_values(const Transfer *transfer, Arena *scratch, ValueVector roots, Graph *graph);
/* The values that a gradient of these would reach. */
ValueSet ancestry_of(Evaluator *evaluator, ValueVector outputs);

/* collect.c */
/* For the interpreter, between the iterations of a loop: frees what the script can no longer reach.
 */
void collect_garbage(Evaluator *evaluator);
/* Replaces each object by a copy of it and of all that it reaches. `paired` gives the address of
 * some objects a counterpart, which serves as their copy. It is spoiled. */
void copy_objects(const Transfer *transfer, Map paired, Object *objects, size_t count);
