/* The values that hosts hold: immutable trees, counted by atomic references. */
#pragma once

#include "ir/datum.h"
#include "irjit.h"

/* One output of one record on the tape. A NULL record is a value that needs no gradient. */
typedef struct {
    struct Record *record;
    size_t output;
} TapeEdge;

struct irjit_value {
    atomic_size_t references;
    irjit_kind kind;
    int depth;       /* of nested containers */
    int64_t integer; /* of a bool or an int */
    Tensor *tensor;  /* of a tensor; and of a float, as a 0-d f64 */
    bool read_only;  /* a weight */
    bool is_state;   /* a tensor that only a stream's state can reach */
    bool has_grown;  /* such a tensor, whose shape has not always been the same */
    Tensor *room;    /* of state that slides, or NULL: see state/windows.h */
    Tensor *window;
    const char *string;
    irjit_value **items;
    size_t count;
    TapeEdge history; /* where it came from; it holds a reference to the record */
};

_Static_assert((int)IRJIT_NONE == DATUM_NONE && (int)IRJIT_DICT == DATUM_DICT,
               "the kinds of values are those of data");

/* Each of these returns a new reference. */

irjit_value *value_of_integer(irjit_kind kind, int64_t integer); /* none, a bool or an int */
irjit_value *value_of_real(double real);
irjit_value *value_of_string(const char *string);
/* Takes over the caller's reference to the tensor, also if it fails. */
irjit_value *value_of_tensor(Tensor *tensor);
/* Its items are NULL, until value_set_item hands each a reference. */
irjit_value *value_of_container(irjit_kind kind, size_t count);
void value_set_item(irjit_value *container, size_t index, irjit_value *item);

void value_guard(Guard *guard, irjit_value *value);
/* Hands the caller's reference to the arena, and returns the value. */
irjit_value *value_give(Arena *arena, irjit_value *value);
/* The tensor of a value that the host passed as `name`. Fails if it is NULL or of another kind. */
Tensor *value_require_tensor(const irjit_value *value, const char *name);

/* Of a tensor, as the function sees it. */
static inline uint64_t value_axis_order(const irjit_value *value) {
    return value->room ? 0 : tensor_axis_order(value->tensor);
}

/* The value as a tree of data, which borrows its tensors. */
Datum value_as_datum(Arena *arena, const irjit_value *value);

/* The whole of a public function that makes a value from a recipe. */
irjit_error *value_make(const irjit_engine *engine, irjit_value *(*make)(const void *recipe),
                        const void *recipe, irjit_value **out);
