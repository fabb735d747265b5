/* The items of a dict, tuple or list input that the host has named by their paths, such as
 * "data.positions" and "pair.0". Each is an Input under its container's port. */
#pragma once

#include "runtime/api/function.h"

static inline Input *input_item(const Input *input, size_t index) {
    return (Input *)input->port.items[index];
}

/* The input or the item that has this name or path, or NULL. */
Input *function_find_path(const irjit_function *function, const char *path);
/* The input that the path leads into, or NULL. */
Input *function_find_container(const irjit_function *function, const char *path);
/* The same as function_find_path, but it adds the items that are lacking. It fails if the declared
 * types allow no such item. */
Input *function_add_path(irjit_function *function, const char *path);

/* What a value of the container holds for its item `index`, or NULL. */
Datum *find_item_datum(const Input *container, size_t index, const Datum *value);
/* A copy of the container's value, which may be missing, with DATUM_MISSING for each item that it
 * lacks. */
Datum complete_items(Arena *arena, const Input *container, const Datum *value);
