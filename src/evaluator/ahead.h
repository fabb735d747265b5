/* The inputs and outputs of a function that is specialized ahead of time. An object file takes and
 * gives only tensors and numbers, so tuples, lists and dicts are flattened into named leaves. */
#pragma once

#include "evaluator/fallbacks.h"
#include "ir/aot_model.h"

/* Zero it, and set the arena, the assumptions and the model's graph. */
typedef struct {
    Arena *arena;
    Assumptions assumptions;
    AotModel model;
    Map sizes_by_name;        /* the symbolic sizes of the inputs */
    bool has_generated_names; /* for its results */
    size_t parameter_count;
} ModelBuilder;

/* The path of an item, such as "data.positions" or "pair.0". `index` counts a dict's keys too. */
const char *item_path(Arena *arena, const char *name, const Datum *container, size_t index);
/* A copy of a given argument, in which each tensor is a new input. All else stays a constant. */
Datum model_add_argument(ModelBuilder *builder, const char *name, const Datum *given);
/* New inputs for a declared type. The result is DATUM_MISSING if the type says too little. */
Datum model_add_declared(ModelBuilder *builder, const char *name, const Type *type);
/* A real tensor whose sizes mention only the graph's parameter variables. */
Datum model_add_tensor(ModelBuilder *builder, const char *name, const Type *type);
/* Whether each of the builder's assumptions is about some input. */
bool model_uses_assumptions(const ModelBuilder *builder);

/* The value of a tensor or a number in the graph's result. A constant is built now. */
Value *result_value(const Graph *graph, const Datum *leaf);
/* Takes the specialization's graph, and gives it one result for each number and tensor of the
 * function's result, constants included. The Updates follow those. */
void model_set_outputs(ModelBuilder *builder, const Candidate *candidate);
