/* What functions and methods from outside the script do with their arguments, as far as the
 * analysis of effects needs to know. */
#pragma once

#include "frontend/script/module.h"

typedef struct {
    bool changes_first; /* the receiver of a method */
    bool changes_all;
    bool stores;        /* the first argument comes to hold the others */
    bool returns_first; /* or a view or an item of it */
    bool returns_any;   /* of the arguments, or a container of them */
    bool is_lazy;       /* reading the result changes it, as with an iterator */
    bool is_foreign;    /* it is no part of Python's built-ins or of PyTorch */
    bool loads_model;
    const char *state; /* the STATE_ that it changes, or NULL */
} Behaviour;

/* `call` is NULL if the function is only taken as a value. */
Behaviour behaviour_of_path(const Module *module, const char *path, const Syntax *call);
Behaviour behaviour_of_method(const Module *module, const char *name, const Syntax *call);
/* Whether the attribute of a tensor is a new value, and no part of the tensor. */
bool is_descriptive_attribute(const char *name);
/* Whether this calls a method that gives a new tensor, but changes a module in place. */
bool converts_module(const Syntax *syntax);
