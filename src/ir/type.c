#include "ir/type.h"

#include <string.h>

#include "ir/size/terms.h"

static const char *const kind_names[] = {[TYPE_ANY] = "Any",
                                         [TYPE_NONE] = "None",
                                         [TYPE_BOOL] = "bool",
                                         [TYPE_INT] = "int",
                                         [TYPE_FLOAT] = "float",
                                         [TYPE_SCALAR] = "Scalar",
                                         [TYPE_STRING] = "str",
                                         [TYPE_TENSOR] = "Tensor",
                                         [TYPE_LIST] = "List",
                                         [TYPE_TUPLE] = "Tuple",
                                         [TYPE_DICT] = "Dict",
                                         [TYPE_UNION] = "Union",
                                         [TYPE_CLASS] = "object",
                                         [TYPE_DTYPE] = "torch.dtype",
                                         [TYPE_DEVICE] = "torch.device",
                                         [TYPE_LAYOUT] = "torch.layout",
                                         [TYPE_MEMORY_FORMAT] = "torch.memory_format",
                                         [TYPE_COMPLEX] = "complex",
                                         [TYPE_FUNCTION] = "Callable"};

const Type *type_of_kind(TypeKind kind) {
#define PLAIN(constant)                                                                            \
    [constant] = {.kind = (constant), .dtype = DTYPE_UNKNOWN, .rank = RANK_UNKNOWN}
    static const Type plain[] = {
        PLAIN(TYPE_ANY),           PLAIN(TYPE_NONE),    PLAIN(TYPE_BOOL),    PLAIN(TYPE_INT),
        PLAIN(TYPE_FLOAT),         PLAIN(TYPE_SCALAR),  PLAIN(TYPE_STRING),  PLAIN(TYPE_TENSOR),
        PLAIN(TYPE_LIST),          PLAIN(TYPE_TUPLE),   PLAIN(TYPE_DICT),    PLAIN(TYPE_UNION),
        PLAIN(TYPE_CLASS),         PLAIN(TYPE_DTYPE),   PLAIN(TYPE_DEVICE),  PLAIN(TYPE_LAYOUT),
        PLAIN(TYPE_MEMORY_FORMAT), PLAIN(TYPE_COMPLEX), PLAIN(TYPE_FUNCTION)};
#undef PLAIN
    return &plain[kind];
}

static Type *new_type(Arena *arena, TypeKind kind) {
    return COPY_ARRAY(arena, Type, type_of_kind(kind), 1);
}

const Type *type_tensor(Arena *arena, DType dtype, int rank, const Size *sizes) {
    if (rank > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor of rank %d passes the limit of %d", rank, MAX_RANK);
    Type *type = new_type(arena, TYPE_TENSOR);
    type->dtype = dtype;
    type->rank = rank;
    type->sizes = COPY_ARRAY(arena, Size, sizes, rank > 0 ? rank : 0);
    return type;
}

const Type *type_of_tensor(Arena *arena, const Tensor *tensor) {
    Size sizes[MAX_RANK];
    for (int i = 0; i < tensor->rank; i++)
        sizes[i] = size_constant(tensor->sizes[i]);
    return type_tensor(arena, tensor->dtype, tensor->rank, sizes);
}

const Type *type_compound(Arena *arena, TypeKind kind, const Type *const *elements, size_t count) {
    Type *type = new_type(arena, kind);
    type->elements = COPY_ARRAY(arena, const Type *, elements, count);
    type->element_count = count;
    return type;
}

const Type *type_optional(Arena *arena, const Type *element) {
    return type_compound(arena, TYPE_UNION, (const Type *[]){element, type_of_kind(TYPE_NONE)}, 2);
}

const Type *type_class(Arena *arena, const char *name) {
    Type *type = new_type(arena, TYPE_CLASS);
    type->name = arena_string(arena, name);
    return type;
}

const Type *type_as_real(Arena *arena, const Type *type) {
    if (!dtype_is_complex(type->dtype))
        return type;
    Size sizes[MAX_RANK + 1];
    for (int i = 0; i < type->rank; i++)
        sizes[i] = type->sizes[i];
    sizes[type->rank] = size_constant(2);
    return type_tensor(arena, dtype_of_part(type->dtype), type->rank + 1, sizes);
}

const Type *type_of_pairs(Arena *arena, const Type *pairs) {
    return type_tensor(arena, dtype_of_pair(pairs->dtype), pairs->rank - 1, pairs->sizes);
}

const Type *type_copy(Arena *arena, const Type *type) {
    Type *copy = COPY_ARRAY(arena, Type, type, 1);
    Size *sizes = NEW_ARRAY(arena, Size, type_shape(type).count);
    for (int i = 0; i < type->rank; i++)
        sizes[i] = size_copy(arena, type->sizes[i]);
    const Type **elements = NEW_ARRAY(arena, const Type *, type->element_count);
    for (size_t i = 0; i < type->element_count; i++)
        elements[i] = type_copy(arena, type->elements[i]);
    copy->sizes = sizes;
    copy->elements = elements;
    copy->name = type->name ? arena_string(arena, type->name) : NULL;
    return copy;
}

DType type_element_dtype(const Type *type) {
    while ((type->kind == TYPE_LIST || type->kind == TYPE_UNION) && type->element_count)
        type = type->elements[0];
    return type->kind == TYPE_TENSOR ? type->dtype : DTYPE_UNKNOWN;
}

bool type_is_open(const Type *type) {
    return type->kind == TYPE_ANY || type->kind == TYPE_UNION || type->kind == TYPE_SCALAR;
}

bool type_equal(const Type *a, const Type *b) {
    if (a == b)
        return true;
    if (a->kind != b->kind || a->dtype != b->dtype || a->rank != b->rank ||
        a->element_count != b->element_count || !sizes_equal(type_shape(a), type_shape(b)))
        return false;
    for (size_t i = 0; i < a->element_count; i++)
        if (!type_equal(a->elements[i], b->elements[i]))
            return false;
    return a->name && b->name ? !strcmp(a->name, b->name) : a->name == b->name;
}

SizeList type_shape(const Type *type) {
    return (SizeList){type->sizes, type->rank > 0 ? type->rank : 0};
}

SizeList shape_of_sizes(Arena *arena, int rank, const int64_t *sizes) {
    Size *shape = NEW_ARRAY(arena, Size, rank);
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = size_constant(sizes[axis]);
    return (SizeList){shape, rank};
}

SizeList stacked_shape(Arena *arena, const Type *type, Size count) {
    Size *sizes = NEW_ARRAY(arena, Size, type->rank + 1);
    sizes[0] = count;
    for (int axis = 0; axis < type->rank; axis++)
        sizes[axis + 1] = type->sizes[axis];
    return (SizeList){sizes, type->rank + 1};
}

Size type_count(Arena *arena, const Type *type) {
    return size_product(arena, type->sizes, type_shape(type).count);
}

bool type_constant_sizes(const Type *type, int64_t *sizes) {
    for (int i = 0; i < type->rank; i++) {
        if (!size_is_constant(type->sizes[i]) || type->sizes[i].constant < 0)
            return false;
        if (sizes)
            sizes[i] = type->sizes[i].constant;
    }
    return type->rank >= 0;
}

void type_print_sizes(Text *text, const Type *type, const char *unknown,
                      const char *const *variables) {
    if (type->rank == RANK_UNKNOWN)
        text_append(text, "...");
    for (int i = 0; i < type->rank; i++) {
        text_append(text, i ? ", " : "");
        if (size_is(type->sizes[i], SIZE_UNKNOWN))
            text_append(text, unknown);
        else
            size_print_named(text, type->sizes[i], variables);
    }
}

void type_print(Text *text, const Type *type) {
    if (type->kind == TYPE_TENSOR && (type->dtype != DTYPE_UNKNOWN || type->rank != RANK_UNKNOWN)) {
        text_format(text, "%s[", type->dtype == DTYPE_UNKNOWN ? "Tensor" : dtype_name(type->dtype));
        type_print_sizes(text, type, "?", NULL);
        text_append(text, "]");
        return;
    }
    bool is_optional = type->kind == TYPE_UNION && type->element_count == 2 &&
                       type->elements[1]->kind == TYPE_NONE;
    text_append(text, type->name ? type->name : is_optional ? "Optional" : kind_names[type->kind]);
    for (size_t i = 0; i < type->element_count - is_optional; i++) {
        text_append(text, i ? ", " : "[");
        type_print(text, type->elements[i]);
    }
    text_append(text, type->element_count ? "]" : "");
}

const char *type_string(Arena *arena, const Type *type) {
    Text text = {.arena = arena};
    type_print(&text, type);
    return text_string(&text);
}
