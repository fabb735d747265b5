/* Types. A type is an immutable value that points to no engine, graph or LLVM context.
 *
 * In a source graph a type is a declaration, and may say as little as Any. In a primitive graph
 * every value is a tensor whose dtype, rank and sizes are all stated. */
#pragma once

#include "ir/dtype.h"
#include "ir/size.h"
#include "ir/tensor.h"

typedef enum {
    TYPE_ANY,
    TYPE_NONE,
    TYPE_BOOL,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_SCALAR, /* bool, int or float */
    TYPE_STRING,
    TYPE_TENSOR,
    TYPE_LIST,  /* elements: the item, or none if it is open. A tuple also fits */
    TYPE_TUPLE, /* elements: the items, or none if they are open. A list also fits */
    TYPE_DICT,  /* elements: the key and the value, or none */
    TYPE_UNION, /* elements: the choices. Optional[T] is the union of T and None */
    TYPE_CLASS, /* name: a named tuple, a class, "slice" or "ellipsis" */
    TYPE_DTYPE, /* this and the next three are described in ir/option.h */
    TYPE_DEVICE,
    TYPE_LAYOUT,
    TYPE_MEMORY_FORMAT,
    TYPE_COMPLEX, /* a complex number; in the library, a complex tensor too */
    TYPE_FUNCTION,
} TypeKind;

enum { RANK_UNKNOWN = -1, SIZE_UNKNOWN = -1 };

typedef struct Type {
    TypeKind kind;
    DType dtype;       /* or DTYPE_UNKNOWN */
    int rank;          /* or RANK_UNKNOWN */
    const Size *sizes; /* a declaration may hold the constant SIZE_UNKNOWN */
    const struct Type *const *elements;
    size_t element_count;
    const char *name;
} Type;

/* The type that states only its kind. It is static. */
const Type *type_of_kind(TypeKind kind);
/* These copy the array that they are given, but not what it points to. */
const Type *type_tensor(Arena *arena, DType dtype, int rank, const Size *sizes);
const Type *type_compound(Arena *arena, TypeKind kind, const Type *const *elements, size_t count);
const Type *type_optional(Arena *arena, const Type *element);
const Type *type_class(Arena *arena, const char *name);
const Type *type_of_tensor(Arena *arena, const Tensor *tensor);
/* For a tensor with a stated rank: the type of its pairs if it is complex, or else its own. */
const Type *type_as_real(Arena *arena, const Type *type);
/* That of the complex tensor whose pairs have this type. */
const Type *type_of_pairs(Arena *arena, const Type *pairs);
/* A copy that shares no memory with the original. */
const Type *type_copy(Arena *arena, const Type *type);

/* The dtype of a tensor, or of the tensors in a list or an optional; else DTYPE_UNKNOWN. */
DType type_element_dtype(const Type *type);
/* Whether it admits values of several kinds. */
bool type_is_open(const Type *type);
bool type_equal(const Type *a, const Type *b);
SizeList type_shape(const Type *type);
SizeList shape_of_sizes(Arena *arena, int rank, const int64_t *sizes);
/* The shape of `count` values of the type, stacked along a new first axis. */
SizeList stacked_shape(Arena *arena, const Type *type, Size count);
Size type_count(Arena *arena, const Type *type);
/* True if every size is a constant; `sizes`, unless NULL, then gets them. */
bool type_constant_sizes(const Type *type, int64_t *sizes);

/* For messages: `f32[batch, 8]`, `List[int]`. */
void type_print(Text *text, const Type *type);
const char *type_string(Arena *arena, const Type *type);
/* What goes between a tensor type's brackets. `variables` has their spellings, or is NULL. */
void type_print_sizes(Text *text, const Type *type, const char *unknown,
                      const char *const *variables);
