/* What the readers of the two kinds of archive share. */
#pragma once

#include "frontend/model.h"
#include "frontend/operators/registry.h"
#include "frontend/torch/container.h"

typedef struct {
    Arena *arena; /* the model's */
    Arena *scratch;
    Registry *registry;
    Bytes bytes;
    bool is_part; /* of a script; see model_load_part */
    Container *container;
    const DebugInfo *place; /* what a failure points at */
    Model model;
} Loading;

/* Each fills in `loading->model`, whose unit exists. The second is false if there is no program. */
void read_script_archive(Loading *loading);
bool read_export_archive(Loading *loading);

/* Puts a weight in the place of each number of the module that its methods assign to. */
void hold_assigned_numbers(Arena *arena, const Model *model);
