/* The attributes of nodes. */
#include <string.h>

#include "ir/graph.h"

enum { LARGEST_COMPARED_TENSOR = 256 };

static Attribute copy_attribute(Arena *arena, Attribute attribute) {
    if (attribute.kind == ATTRIBUTE_INTS) {
        attribute.sizes = COPY_ARRAY(arena, Size, attribute.sizes, attribute.count);
    } else if (attribute.kind == ATTRIBUTE_FLOATS) {
        attribute.reals = COPY_ARRAY(arena, double, attribute.reals, attribute.count);
    } else if (attribute.kind == ATTRIBUTE_STRING) {
        attribute.string = arena_string(arena, attribute.string);
    } else if (attribute.kind == ATTRIBUTE_STRINGS) {
        const char **strings = NEW_ARRAY(arena, const char *, attribute.count);
        for (size_t i = 0; i < attribute.count; i++)
            strings[i] = arena_string(arena, attribute.strings[i]);
        attribute.strings = strings;
    } else if (attribute.kind == ATTRIBUTE_TENSOR) {
        tensor_give(arena, tensor_retain(attribute.tensor));
    }
    return attribute;
}

void node_set(Node *node, Attribute attribute) {
    Arena *arena = node->graph->arena;
    attribute = copy_attribute(arena, attribute);
    Attribute *place = (Attribute *)node_find(node, attribute.name);
    if (!place) {
        node->attributes =
            array_make_room(arena, node->attributes, node->attribute_count, sizeof *place);
        place = &node->attributes[node->attribute_count++];
    }
    *place = attribute;
}

const Attribute *node_find(const Node *node, Symbol name) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].name == name)
            return &node->attributes[i];
    return NULL;
}

static const Attribute *require(const Node *node, Symbol name, AttributeKind kind) {
    const Attribute *attribute = node_find(node, name);
    if (!attribute || attribute->kind != kind)
        fail(ERROR_INVALID, "the attribute '%s' of %s is %s", symbol_name(name),
             symbol_text(node->op), attribute ? "of the wrong kind" : "missing");
    return attribute;
}

Size node_size(const Node *node, Symbol name) {
    return require(node, name, ATTRIBUTE_INT)->size;
}

int64_t node_int(const Node *node, Symbol name) {
    Size size = node_size(node, name);
    if (!size_is_constant(size))
        fail(ERROR_INVALID, "the attribute '%s' of %s must be a constant", symbol_name(name),
             symbol_text(node->op));
    return size.constant;
}

SizeList node_sizes(const Node *node, Symbol name) {
    const Attribute *attribute = require(node, name, ATTRIBUTE_INTS);
    return (SizeList){attribute->sizes, attribute->count};
}

const char *node_string(const Node *node, Symbol name) {
    return require(node, name, ATTRIBUTE_STRING)->string;
}

Tensor *node_tensor(const Node *node, Symbol name) {
    return require(node, name, ATTRIBUTE_TENSOR)->tensor;
}

const void *node_pointer(const Node *node, Symbol name) {
    return require(node, name, ATTRIBUTE_POINTER)->pointer;
}

static bool same_tensor(const Tensor *a, const Tensor *b) {
    if (tensor_count(a) <= LARGEST_COMPARED_TENSOR)
        return tensor_equal(a, b);
    size_t bytes = a->rank * sizeof(int64_t);
    return a->data == b->data && a->dtype == b->dtype && a->rank == b->rank &&
           !memcmp(a->sizes, b->sizes, bytes) && !memcmp(a->strides, b->strides, bytes);
}

static bool same_bits(const void *a, const void *b, size_t bytes) {
    return !bytes || !memcmp(a, b, bytes);
}

bool attribute_equal(const Attribute *a, const Attribute *b) {
    if (a->name != b->name || a->kind != b->kind || a->count != b->count)
        return false;
    switch (a->kind) {
    case ATTRIBUTE_INT:
        return size_equal(a->size, b->size);
    case ATTRIBUTE_INTS:
        return sizes_equal((SizeList){a->sizes, a->count}, (SizeList){b->sizes, b->count});
    case ATTRIBUTE_FLOAT:
        return same_bits(&a->real, &b->real, sizeof(double));
    case ATTRIBUTE_FLOATS:
        return same_bits(a->reals, b->reals, a->count * sizeof(double));
    case ATTRIBUTE_STRING:
        return !strcmp(a->string, b->string);
    case ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < a->count; i++)
            if (strcmp(a->strings[i], b->strings[i]) != 0)
                return false;
        return true;
    case ATTRIBUTE_TENSOR:
        return same_tensor(a->tensor, b->tensor);
    case ATTRIBUTE_TYPE:
        return type_equal(a->type, b->type);
    default:
        return a->pointer == b->pointer;
    }
}

static uint64_t hash_tensor(const Tensor *tensor) {
    uint64_t hash =
        hash_combine(tensor->dtype, hash_bytes(tensor->sizes, tensor->rank * sizeof(int64_t)));
    int64_t count = tensor_count(tensor);
    if (count > LARGEST_COMPARED_TENSOR)
        return hash_combine(hash_combine(hash, (uintptr_t)tensor->data),
                            hash_bytes(tensor->strides, tensor->rank * sizeof(int64_t)));
    for (int64_t i = 0; i < count; i++)
        hash = hash_combine(hash, hash_bytes(tensor_element(tensor, i), dtype_size(tensor->dtype)));
    return hash;
}

static uint64_t hash_content(const Attribute *attribute) {
    uint64_t hash = 0;
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
        return size_hash(attribute->size);
    case ATTRIBUTE_INTS:
        for (size_t i = 0; i < attribute->count; i++)
            hash = hash_combine(hash, size_hash(attribute->sizes[i]));
        return hash;
    case ATTRIBUTE_FLOAT:
        return hash_bytes(&attribute->real, sizeof(double));
    case ATTRIBUTE_FLOATS:
        return hash_bytes(attribute->reals, attribute->count * sizeof(double));
    case ATTRIBUTE_STRING:
        return hash_bytes(attribute->string, strlen(attribute->string));
    case ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < attribute->count; i++)
            hash = hash_combine(hash,
                                hash_bytes(attribute->strings[i], strlen(attribute->strings[i])));
        return hash;
    case ATTRIBUTE_TENSOR:
        return hash_tensor(attribute->tensor);
    case ATTRIBUTE_TYPE:
        return attribute->type->kind;
    default:
        return (uintptr_t)attribute->pointer;
    }
}

uint64_t attribute_hash(const Attribute *attribute) {
    return hash_combine(attribute->name, hash_content(attribute));
}
