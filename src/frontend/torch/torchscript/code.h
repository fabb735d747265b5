/* Where the code in a .pt means something else than the same text would in a script. */
#pragma once

#include "frontend/script/module.h"
#include "frontend/source_builder.h"
#include "frontend/torch/loading.h"

typedef struct {
    Arena *arena;
    VECTOR(const Definition *) classes;
    Map field_types; /* by name; "" where classes disagree */
} Enumerations;

/* enumerations.c. Every class is noted before any node is adapted, which may destroy it. */
void note_class(Enumerations *all, const Definition *definition);
void adapt_to_enumerations(const Enumerations *all, Node *node);

/* code.c */
/* Of the operators, as the archive states it. Fails if it is newer than any that is known. */
int read_operator_version(Container *container);
/* Gives each function of the unit TorchScript's meaning, as of that version. */
void adapt_code(Loading *loading, const Enumerations *enumerations, int version);
