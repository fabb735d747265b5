/* The arguments and results of a call, as trees. A leaf is either a value or, for the specializer,
 * a placeholder for one that comes at run time. A datum borrows all that it points to. */
#pragma once

#include "ir/function.h"

typedef enum {
    DATUM_MISSING, /* an argument that takes its default */
    DATUM_NONE,
    DATUM_BOOL,
    DATUM_INT,
    DATUM_FLOAT,
    DATUM_STRING,
    DATUM_TENSOR,
    DATUM_LIST,
    DATUM_TUPLE,
    DATUM_DICT, /* items: key, value, key, value.. */
    DATUM_OBJECT,
} DatumKind;

typedef struct Datum {
    DatumKind kind;
    Size integer; /* of a bool or an int. As an argument it may be a parameter variable */
    double real;
    const char *string;
    Tensor *tensor;
    uint64_t axis_order; /* of an argument, as tensor_axis_order gives it */
    bool requires_grad;
    bool is_weight;    /* the tensor is a constant of the model, and no parameter of any graph */
    bool is_state;     /* it comes from the state of a stream, and not from the host */
    bool keeps_shape;  /* such a tensor has never changed its shape, and is not expected to */
    bool holds_number; /* a weight that stands for the number in it */
    /* Unless NULL, the tensor is a view of this contiguous one, from the element `integer` on. */
    const struct Datum *base;

    /* A number whose kind depends on data has two: a bool, and what it is if that is false. */
    struct Datum *items;
    size_t count;
    const char *class_name; /* of an object or a named tuple */
    /* A tuple that is the two parts of a complex value, or a result that is the pairs of one. An
     * argument has a complex dtype instead. */
    bool is_complex;
    const char *const *fields; /* its names for the items */
    const void *identity;      /* unless NULL: containers that have the same are one */

    /* Set for a placeholder: the tensor that carries it (0-d f64, i64 or bool for a scalar), and
     * its position among the graph's parameters or results. Arguments that share a slot are one
     * tensor, as are arguments with the same `tensor`. */
    const Type *type;
    size_t slot;
} Datum;

/* A weight for a number that calls will change. The arena holds its tensor. */
Datum hold_number(Arena *arena, Datum number);
