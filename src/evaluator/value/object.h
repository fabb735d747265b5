/* The values of a script while it is evaluated.
 *
 * The structure of a value (its kind, a list's length, a string) is always known. Numbers and
 * tensors need not be: an int is a Size, and a float or a tensor may be a value of the primitive
 * graph. A tensor is a storage seen through a chain of steps, so a write through one view gives the
 * storage a new graph value, and every other view sees it. */
#pragma once

#include "ir/function.h"
#include "ir/option.h"

typedef enum {
    OBJECT_UNDEFINED, /* on a path that never reads it */
    OBJECT_NONE,
    OBJECT_BOOL,
    OBJECT_INT,
    OBJECT_FLOAT,
    OBJECT_STRING,
    OBJECT_TENSOR,
    OBJECT_OPTION, /* a dtype, a device, a layout or a memory format */
    OBJECT_FUNCTION,
    OBJECT_STORAGE, /* never seen by a script */
    /* The rest hold a Sequence. */
    OBJECT_LIST,
    OBJECT_TUPLE,
    OBJECT_COMPLEX,  /* the real and the imaginary part: two tensors, or two floats */
    OBJECT_DICT,     /* key, value, key, value.. */
    OBJECT_INSTANCE, /* the same, with field names for keys */
    OBJECT_RANGE,    /* start, step, length */
    OBJECT_ZIP,      /* the sequences that it walks together */
} ObjectKind;

typedef struct Activation Activation;
typedef struct Handle Handle;
typedef struct Sequence Sequence;
typedef struct Storage Storage;
typedef VECTOR(Storage *) StorageVector;

/* An operator, a script function, or a closure with the function that it stands in. */
typedef struct {
    const Function *function;
    Symbol op;
    const Node *closure;
    /* Of a closure: its defaults, and then the values that it captured. Of a bound method: its
     * object. Otherwise NULL. */
    Sequence *held;
    uint32_t birth;
} Callable;

typedef struct {
    ObjectKind kind : 8;
    /* Unless 0, the value is a member of an IntEnum or its like: see python/classes.c. */
    Symbol member : 24;
    uint32_t choice; /* unless 0, the kind depends on data, and this is its widest: see choice.h */
    union {
        Size size; /* of a bool or an int */
        struct {
            double real;
            Value *value; /* a 0-d f64, if the float is not a constant */
        };
        struct {
            const char *string;
            Sequence *details; /* run-time numbers, one for each `{}` in the string; or NULL */
        };
        Handle *tensor;
        Option option;
        const Callable *callable;
        Storage *storage;
        Sequence *sequence;
    };
} Object;

typedef VECTOR(Object) ObjectVector;

/* What a speculation saves and restores of a sequence. */
typedef struct {
    Object *items;
    size_t count;
    size_t capacity;
    /* A list that a native loop fills has no items, but rows: the first `length` of this value. */
    Value *rows;
    Size length;
    ObjectKind row_kind;
    bool is_reserved; /* a native loop has made room for every append */
    bool is_frozen;   /* which list this is depends on data, so it cannot be changed */
    uint32_t saved_in;
} SequenceState;

/* Where a dict's keys are, by hash. It holds only while the dict has these `items`. */
typedef struct {
    const Object *items;
    size_t count; /* of the items that it covers, which are the first */
    Map places;   /* one more than where a key was put; removing others has moved it down */
} KeyIndex;

struct Sequence {
    SequenceState state;
    const char *class_name;    /* of an instance or a named tuple */
    const char *const *fields; /* of a named tuple */
    /* A tuple from PyTorch, such as a torch.Size. It may be changed, since TorchScript has a list.
     * A list with this mark stands for such a tuple: see python/unbound.c. */
    bool is_from_torch;
    bool is_table;      /* a dict that holds only two lists: see python/tables.h */
    const Node *origin; /* of a dict that could be made a table */
    KeyIndex *index;    /* of a long dict; or NULL */
    uint32_t birth;
};

/* The value that a step gave while its storage held `content`. */
typedef struct CachedRead {
    const struct CachedRead *older;
    const Value *content;
    Value *value;
} CachedRead;

typedef struct Step {
    struct Step *parent; /* NULL for the storage itself */
    /* The primitive that gives the view: an index map, detach, leaf, neg or bitcast. An alias has
     * the same elements, which eager PyTorch would place elsewhere. */
    Symbol op;
    const Type *type;
    const Attribute *attributes;
    size_t attribute_count;
    const Size *strides;       /* those that eager PyTorch would give the view */
    Size offset;               /* of an alias */
    bool is_implied;           /* a detach that only no_grad has put before a view */
    bool hides_writes;         /* it comes from `.data` */
    const struct Step *marker; /* the last detach or leaf of the chain, or NULL */
    const CachedRead *readings;
    bool is_speculative; /* it was made in a block that may not run */
} Step;

typedef VECTOR(Step *) StepVector;

typedef struct {
    Value *content;
    bool is_stale;     /* it may be a storage that has since been written under another name */
    bool may_be_stale; /* it is stale if one of its stale conditions holds */
    bool is_behind;    /* its original has been written */
    bool has_moved;    /* `.data` was assigned, which leaves views up to `moved_at` out of date */
    bool is_read_only; /* a list holds a copy of it */
    uint32_t saved_in;
} StorageState;

/* One storage was copied from the other, but for some sizes or data eager PyTorch would have made a
 * view. */
typedef struct {
    Storage *other;
    const Type *type;    /* of what was copied */
    const Size *strides; /* or NULL, if they are not known or do not matter */
    const Type *shape;   /* that it was reshaped to; NULL if it was made contiguous */
    bool is_other_part;  /* the other holds one part of the complex numbers in this one */
    bool is_other_whole; /* the reverse */
} MayAlias;

/* What a storage is to a script's globals; see evaluator/globals.h. */
typedef struct {
    Tensor *data;       /* what it held in the snapshot, or NULL if it is new */
    bool is_state;      /* a call has made or written it */
    bool is_passed;     /* to this call as an argument */
    bool lacks_history; /* its gradient would have gone to the arguments of an earlier call */
} GlobalStorage;

struct Storage {
    StorageState state;
    const Size *strides;     /* those that eager PyTorch would give it; NULL if contiguous */
    bool has_unsure_strides; /* data decides them, or PyTorch's choice of a kernel */
    bool may_be_unbound;     /* a copy of a row, where PyTorch may have a view that `unbind` made */
    bool is_callers_leaf;    /* an argument that can be written only where gradients are off */
    StorageVector join_aliases; /* which it may turn out to be, after a branch or a loop on data */
    VECTOR(MayAlias) may_aliases;
    Handle *original;       /* what it is a copy of, if only sizes decide its first may-alias */
    VECTOR(Handle *) views; /* that a script has made, if it holds a part of a complex tensor */
    VECTOR(Size) stale_conditions;
    const DebugInfo *missed_write;
    GlobalStorage global;
    StepVector leaves;
    uint64_t serial;
    uint64_t moved_at;
    uint32_t birth;
};

/* A tensor's identity. */
struct Handle {
    Storage *storage;
    Step *step;
    Sequence *grad;    /* one item, `.grad`, if the tensor is a leaf */
    bool is_paused;    /* a leaf whose `requires_grad` has been turned off */
    bool is_input;     /* an argument or a weight, and no view of one */
    bool is_buffer;    /* an argument whose host can learn of a change only from its memory */
    bool retains_grad; /* it has a `.grad`, though it is no leaf */
    uint64_t serial;
    uint32_t birth;
};

static inline Object object_none(void) {
    return (Object){.kind = OBJECT_NONE};
}

static inline Object object_size(Size size) {
    return (Object){.kind = OBJECT_INT, .size = size};
}

static inline Object object_int(int64_t value) {
    return object_size(size_constant(value));
}

static inline Object object_condition(Size condition) {
    return (Object){.kind = OBJECT_BOOL, .size = condition};
}

static inline Object object_bool(bool value) {
    return object_condition(size_constant(value));
}

static inline Object object_real(double value) {
    return (Object){.kind = OBJECT_FLOAT, .real = value};
}

static inline Object object_string(const char *string) {
    return (Object){.kind = OBJECT_STRING, .string = string};
}

static inline bool is_integral(Object object) {
    return object.kind == OBJECT_BOOL || object.kind == OBJECT_INT;
}

static inline bool is_number(Object object) {
    return is_integral(object) || object.kind == OBJECT_FLOAT;
}

static inline bool is_constant_number(Object object) {
    return is_integral(object) ? size_is_constant(object.size)
                               : object.kind == OBJECT_FLOAT && !object.value;
}

static inline double constant_real(Object number) {
    return number.kind == OBJECT_FLOAT ? number.real : (double)number.size.constant;
}

static inline bool is_list_or_tuple(Object object) {
    return object.kind == OBJECT_LIST || object.kind == OBJECT_TUPLE;
}

/* Whether a copy of it serves as well as the object itself. */
static inline bool is_immutable_sequence(Object object) {
    return object.kind == OBJECT_TUPLE || object.kind == OBJECT_COMPLEX;
}

static inline bool has_sequence(Object object) {
    return object.kind >= OBJECT_LIST;
}

static inline bool is_table(Object object) {
    return object.kind == OBJECT_DICT && object.sequence->is_table;
}

/* The list of a table's keys for offset 0, and of its values for 1. */
static inline Object table_part(Object table, size_t offset) {
    return table.sequence->state.items[offset];
}

static inline const Type *step_type(const Storage *storage, const Step *step) {
    return step ? step->type : storage->state.content->type;
}

static inline const Type *tensor_type(Object tensor) {
    return step_type(tensor.tensor->storage, tensor.tensor->step);
}

enum { PART_REAL, PART_IMAGINARY, PART_COUNT };

static inline Object complex_part(Object complex, size_t part) {
    return complex.sequence->state.items[part];
}

static inline bool is_complex_tensor(Object object) {
    return object.kind == OBJECT_COMPLEX && complex_part(object, PART_REAL).kind == OBJECT_TENSOR;
}

/* Real or complex. */
static inline bool is_any_tensor(Object object) {
    return object.kind == OBJECT_TENSOR || is_complex_tensor(object);
}

static inline Object object_option(Option option) {
    return (Object){.kind = OBJECT_OPTION, .option = option};
}

static inline Object object_dtype(int code) {
    return object_option((Option){TYPE_DTYPE, code});
}

static inline bool is_dtype(Object object) {
    return object.kind == OBJECT_OPTION && object.option.kind == TYPE_DTYPE;
}

static inline const Size *step_sizes(const Step *step, size_t attribute) {
    return step->attributes[attribute].sizes;
}
