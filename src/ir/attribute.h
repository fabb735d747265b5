/* The named constants that a node carries beside its inputs. */
#pragma once

#include "ir/symbol.h"
#include "ir/tensor.h"
#include "ir/type.h"

typedef enum {
    ATTRIBUTE_INT,
    ATTRIBUTE_INTS,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_STRING,
    ATTRIBUTE_STRINGS,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_TYPE,
    ATTRIBUTE_POINTER, /* compared by address */
} AttributeKind;

typedef struct {
    Symbol name;
    AttributeKind kind;
    size_t count; /* of a list */
    union {
        Size size;
        const Size *sizes;
        double real;
        const double *reals;
        const char *string;
        const char *const *strings;
        Tensor *tensor;
        const Type *type;
        const void *pointer;
    };
} Attribute;

static inline Attribute attribute_size(Symbol name, Size size) {
    return (Attribute){.name = name, .kind = ATTRIBUTE_INT, .size = size};
}

static inline Attribute attribute_int(Symbol name, int64_t value) {
    return attribute_size(name, size_constant(value));
}

static inline Attribute attribute_sizes(Symbol name, SizeList sizes) {
    return (Attribute){
        .name = name, .kind = ATTRIBUTE_INTS, .count = sizes.count, .sizes = sizes.items};
}

static inline Attribute attribute_real(Symbol name, double real) {
    return (Attribute){.name = name, .kind = ATTRIBUTE_FLOAT, .real = real};
}

static inline Attribute attribute_strings(Symbol name, const char *const *strings, size_t count) {
    return (Attribute){.name = name, .kind = ATTRIBUTE_STRINGS, .count = count, .strings = strings};
}

static inline Attribute attribute_string(Symbol name, const char *string) {
    return (Attribute){.name = name, .kind = ATTRIBUTE_STRING, .string = string};
}

static inline Attribute attribute_tensor(Symbol name, Tensor *tensor) {
    return (Attribute){.name = name, .kind = ATTRIBUTE_TENSOR, .tensor = tensor};
}

static inline Attribute attribute_pointer(Symbol name, const void *pointer) {
    return (Attribute){.name = name, .kind = ATTRIBUTE_POINTER, .pointer = pointer};
}

/* Small tensors are compared and hashed by content, and large ones by address and layout. */
bool attribute_equal(const Attribute *a, const Attribute *b);
uint64_t attribute_hash(const Attribute *attribute);
