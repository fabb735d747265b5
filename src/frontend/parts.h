/* The models that a script loads, which become parts of the script's own. */
#pragma once

#include "frontend/model.h"

/* The script's `self` has a field for each part. This further one is a tuple of the parts' objects
 * that the script's globals hold too. */
#define SHARED_FIELD "<shared>"

typedef struct PartLoader {
    Arena *arena; /* the script's */
    Registry *registry;
    MappingMode mode;
    const char *path;
    Model *script;
} PartLoader;

/* Reads a model from the script's folder, for one of the Python functions "torch.jit.load",
 * "torch.export.load" and "irjit.load". Returns its module, whose methods the script's unit can
 * then find. Nothing may be calling the script meanwhile. */
Datum load_part(const PartLoader *loader, const char *location, const char *function);
/* Gives the script its `self`, whose first fields are the parts, in order. */
void adopt_parts(const PartLoader *loader, Datum self);

/* A module without fields, and a way to add one. */
Datum make_module(const char *class_name);
Datum *add_field(Arena *arena, Datum *module, const char *name, Datum value);
/* NULL if there is none. */
Datum *field_named(const Datum *module, const char *name);
/* A module lists the names of its parameters and of its buffers, in a hidden field each. */
#define PARAMETERS_FIELD "<parameters>"
#define BUFFERS_FIELD "<buffers>"
void add_name_lists(Arena *arena, Datum *module);
void list_name(Arena *arena, const Datum *module, const char *field, const char *name);
/* Makes the function a method, and returns its new first parameter. */
Value *add_self_parameter(Function *function);
