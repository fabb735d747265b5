/* A loaded model, with its weights by name and the caches that its functions share. */
#pragma once

#include "frontend/model.h"
#include "runtime/engine.h"

/* A weight is a graph's constant, a field under the model's `self`, or else from a file of weights,
 * and then bound to the parameters of its name. */
typedef struct {
    const char *name;
    irjit_value *value;
    const Value *constant;
    const Datum *field;
} Weight;

struct irjit_module {
    Shared shared;
    irjit_engine *engine;
    const char *path;
    Model model;
    VECTOR(const Weight *) weights;
    Map weights_by_name;
    ConstantPool *constants;
    struct PieceCache *pieces;
    atomic_int function_count; /* of those that live; their graphs cannot be edited */
};

/* A module whose model is still to be set. Pushes a guard that releases it. */
irjit_module *module_create(Guard *guard, irjit_engine *engine, const char *path);
/* The function of that name, or the entry for NULL. Fails, and lists the choices, if there is none.
 */
Function *module_find_function(const irjit_module *module, const char *name);
/* Whether the function takes the model's `self` first. */
bool module_has_method(const irjit_module *module, const Function *function);
/* The last value of that name outside any nested block, or NULL. */
Value *graph_find_value(const Graph *graph, const char *name);
