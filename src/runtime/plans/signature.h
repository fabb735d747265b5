/* The arguments of one call, flattened so that a plan can be found without allocating.
 *
 * The key is all that a plan always depends on: structure, dtypes, ranks, orders of axes, bools and
 * strings. The numbers are the sizes and ints, which a plan may leave open. A slot is a tensor or a
 * float. */
#pragma once

#include "runtime/api/function.h"

enum { SIGNATURE_ROOM = 64 };

typedef struct {
    irjit_value *value;
    size_t first_number;
    bool requires_grad;
} Slot;

/* Lives on the stack, under the guard that signature_read pushes. */
typedef struct {
    irjit_function *function;
    irjit_value *const *arguments;
    size_t argument_count;
    irjit_state *state; /* or NULL, if weights are as they were loaded */
    bool no_grad;
    bool may_lack_inputs; /* ahead of time, where their declared types stand for them */
    bool requires_grad;   /* of any slot */
    size_t list_items;    /* in all the lists and tuples */
    const atomic_int *cancel;
    WriteListener write_listener;
    bool *needs_state; /* set if the call changes a global, but was made without the state */
    struct SteadyCall **steady; /* where the call may be remembered, or NULL */
    VECTOR(int64_t) key;
    VECTOR(int64_t) numbers;
    VECTOR(Slot) slots;
    VECTOR(size_t) leaves; /* in order: the slot of a tensor or float, or the number of an int */
    Map slots_by_data;     /* once there are many */
    Arena *arena;
    int64_t key_room[SIGNATURE_ROOM];
    int64_t number_room[2 * SIGNATURE_ROOM];
    Slot slot_room[SIGNATURE_ROOM];
    size_t leaf_room[SIGNATURE_ROOM];
} Signature;

void signature_read(Signature *signature, Guard *guard, irjit_function *function,
                    irjit_state *state, irjit_value *const *arguments, size_t count, bool no_grad);
/* Memory that lasts for the call. */
Arena *signature_arena(Signature *signature);

/* What the model declares about one of the numbers. */
typedef struct {
    bool is_size;
    bool is_open; /* a size that it declares as dynamic */
    int axis;
    const char *name; /* of that size, or NULL */
} Declaration;

#define NO_NUMBER SIZE_MAX /* the `slot` of an int that is a dict's key */

/* One datum for each input, all values, checked against the declared types. `slot` holds each
 * leaf's entry of `leaves`. `declarations`, unless NULL, gets one entry for each number. */
Datum *signature_data(Arena *arena, const Signature *signature, Declaration *declarations);

/* Fails unless the slot can be written: it is no weight, and overlaps neither itself nor another.
 */
void signature_check_written(const Signature *signature, size_t slot);
