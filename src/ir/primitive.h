/* The table of primitives (see symbols/primitives.def) and their type rules. */
#pragma once

#include "ir/graph.h"

typedef enum {
    CLASS_ELEMENTWISE,
    CLASS_SOURCE,
    CLASS_INDEX_MAP,
    CLASS_INDEXED,
    CLASS_REDUCTION,
    CLASS_SEQUENTIAL,
    CLASS_BLOCKWISE,
    CLASS_CONTRACTION,
    CLASS_CONTROL,
    CLASS_MARKER,
} PrimitiveClass;

typedef enum {
    TAKES_FLOATS,
    TAKES_INTEGERS,
    TAKES_BITS,      /* integers and bool */
    TAKES_NUMBERS,   /* floats and integers */
    TAKES_COMPUTING, /* numbers and bool */
    TAKES_ALL,       /* storage types too */
} DTypeSet;

/* The `combine` attribute. Bool takes only max and min; only scatter takes replace. */
typedef enum { COMBINE_SUM, COMBINE_PRODUCT, COMBINE_MAX, COMBINE_MIN, COMBINE_REPLACE } Combine;

enum { CHECK_DETAILS = 4 };

typedef struct {
    PrimitiveClass group;
    int input_count;
    DTypeSet dtypes;
    const char *attributes;
} Primitive;

/* A contiguous tensor, as a host's kernel sees it. The public API has the same layout. */
typedef struct {
    void *data;
    const int64_t *sizes;
    int32_t rank;
    int32_t dtype;
} HostOperand;

typedef struct {
    const char *symbol; /* what an object file imports in place of `run` */
    /* Fills the outputs. Returns 0 for success. */
    int (*run)(void *context, const HostOperand *inputs, size_t input_count,
               const HostOperand *outputs, size_t output_count);
    void *context;
} HostKernel;

/* Runs it in the host's floating-point state. */
int host_kernel_run(const HostKernel *kernel, const HostOperand *inputs, size_t input_count,
                    const HostOperand *outputs, size_t output_count);

/* NULL if `op` is not a primitive. */
const Primitive *primitive_find(Symbol op);
bool primitive_is(Symbol op, PrimitiveClass group);
bool dtype_set_has(DTypeSet set, DType dtype);
const char *combine_name(Combine combine);
/* The elementwise primitive that combines two elements. */
Symbol combine_operator(Combine combine);
/* The bits of the value that `op` leaves any other unchanged with. */
uint64_t identity_bits(Symbol op, DType dtype);

/* The type of the node's one result. Fails with ERROR_INVALID if the operands or attributes are
 * provably wrong. Not for control primitives or custom_gradient, whose creators state the types. */
const Type *primitive_result_type(const Node *node);

/* True for a check, and for a node with one inside. */
bool node_has_effects(const Node *node);

/* The inputs of prim::forest. */
enum { FOREST_LEAVES, FOREST_PLACES, FOREST_NODES, FOREST_ROOTS, FOREST_KEYS, FOREST_INPUTS };
