#include "frontend/torch/container.h"

#include <inttypes.h>
#include <string.h>

#include "support/text.h"

Container *container_open(Arena *arena, Bytes bytes) {
    Container *container = NEW(arena, Container);
    *container = (Container){.arena = arena, .zip = zip_archive_open(arena, bytes)};
    for (size_t i = 0; i < zip_archive_count(container->zip); i++) {
        const char *name = zip_archive_name(container->zip, i);
        PUSH(arena, container->names, strchr(name, '/') ? strchr(name, '/') + 1 : name);
    }
    for (size_t i = 0; i < container->names.count; i++)
        map_put_string(arena, &container->members, container->names.items[i],
                       &container->names.items[i]);
    const char *order = container_text(container, "byteorder");
    if (order && strcmp(order, "little") != 0)
        fail(ERROR_UNSUPPORTED, "the archive's byteorder is '%.20s', and only 'little' can be read",
             order);
    return container;
}

bool container_has(const Container *container, const char *name) {
    return map_get_string(&container->members, name);
}

static Bytes read_into(Arena *arena, const Container *container, const char *name) {
    const char **place = (const char **)map_get_string(&container->members, name);
    if (!place)
        fail(ERROR_INVALID, "the archive lacks its member '%s'", name);
    return zip_archive_read(arena, container->zip, place - container->names.items);
}

Bytes container_read(Container *container, const char *name) {
    return read_into(container->arena, container, name);
}

const char *container_text(Container *container, const char *name) {
    if (!container_has(container, name))
        return NULL;
    Bytes bytes = container_read(container, name);
    char *text = arena_substring(container->arena, (const char *)bytes.data, bytes.size);
    text[strcspn(text, "\r\n")] = 0;
    return text;
}

/* The bytes of a storage. They own their memory, and so may outlive the model. */
static Tensor *read_bytes(Container *container, const char *name) {
    const char *key = arena_format(container->arena, ":%s", name);
    Tensor *storage = map_get_string(&container->tensors, key);
    if (storage)
        return storage;
    Guard guard;
    Arena *owner = arena_create_guarded(&guard);
    Bytes bytes = read_into(owner, container, name);
    guard_dismiss(&guard);
    int64_t count = (int64_t)bytes.size;
    storage = tensor_give(container->arena, tensor_wrap(DTYPE_U8, 1, &count, NULL,
                                                        (void *)bytes.data, arena_release, owner));
    map_put_string(container->arena, &container->tensors, key, storage);
    return storage;
}

/* Generated code relies on a bool being 0 or 1, so other bytes need a copy. */
static Tensor *as_bools(Arena *arena, Tensor *bytes) {
    Tensor *bools = bytes;
    for (int64_t i = 0; i < bytes->sizes[0]; i++) {
        if (((const uint8_t *)bytes->data)[i] <= 1)
            continue;
        bools = bools == bytes ? tensor_give(arena, tensor_clone(bytes)) : bools;
        ((uint8_t *)bools->data)[i] = 1;
    }
    return bools;
}

/* All of a storage, as a vector. */
static Tensor *read_storage(Container *container, const char *name, DType dtype) {
    const char *key = arena_format(container->arena, "%d:%s", dtype, name);
    Tensor *storage = map_get_string(&container->tensors, key);
    if (storage)
        return storage;
    Tensor *bytes = read_bytes(container, name);
    bytes = dtype == DTYPE_BOOL ? as_bools(container->arena, bytes) : bytes;
    int64_t count = bytes->sizes[0] / (int64_t)dtype_size(dtype);
    storage = tensor_give(container->arena, tensor_view(bytes, 1, &count, &(int64_t){1}, 0));
    storage->dtype = dtype;
    map_put_string(container->arena, &container->tensors, key, storage);
    return storage;
}

static bool flips_signs(const Window *window) {
    return window->is_negated || window->is_conjugated;
}

static Tensor *copy_with_signs(Arena *arena, const Tensor *tensor, const Window *window) {
    DType part = dtype_of_part(tensor->dtype);
    if (part != DTYPE_F32 && part != DTYPE_F64 && !dtype_is_half(part))
        fail(ERROR_UNSUPPORTED, "a tensor of %s has the negative bit", dtype_name(tensor->dtype));
    Tensor *copy = tensor_give(arena, tensor_clone(tensor));
    size_t size = dtype_size(part);
    for (size_t i = 0, count = tensor_bytes(copy) / size; i < count; i++)
        if (window->is_negated != (window->is_conjugated && i % 2))
            ((uint8_t *)copy->data)[(i + 1) * size - 1] ^= 0x80;
    return copy;
}

/* False for the real and the imaginary parts of one complex tensor. */
static bool may_overlap(const Window *a, const Window *b) {
    bool has_odd_step = false;
    for (int i = 0; i < a->rank; i++)
        has_odd_step |= a->sizes[i] > 1 && a->strides[i] % 2;
    for (int i = 0; i < b->rank; i++)
        has_odd_step |= b->sizes[i] > 1 && b->strides[i] % 2;
    return has_odd_step || a->dtype != b->dtype || dtype_is_complex(a->dtype) ||
           a->offset % 2 == b->offset % 2;
}

typedef struct Sibling {
    Window window;
    const struct Sibling *next;
} Sibling;

/* A negated window becomes a copy, which a write to another would not reach. The negated ones come
 * first in the list, so that an archive without any is read in linear time. */
static void add_window(Container *container, const char *storage, const Window *window) {
    Sibling *first = map_get_string(&container->windows, storage);
    if (first && (flips_signs(&first->window) || flips_signs(window)))
        for (const Sibling *other = first; other; other = other->next)
            if ((flips_signs(window) || flips_signs(&other->window)) &&
                may_overlap(window, &other->window))
                fail(ERROR_UNSUPPORTED,
                     "a tensor with the conjugate or negative bit shares its storage, '%s', with "
                     "another; call resolve_conj() and resolve_neg() on it",
                     storage);
    Sibling *added = COPY_ARRAY(container->arena, Sibling, (&(Sibling){*window, first}), 1);
    if (first && !flips_signs(window)) {
        added->next = first->next;
        first->next = added;
    } else {
        map_put_string(container->arena, &container->windows,
                       arena_string(container->arena, storage), added);
    }
}

static bool lies_within(const Window *window, int64_t count) {
    int64_t last = window->offset;
    for (int i = 0; i < window->rank; i++) {
        int64_t reach;
        if (window->strides[i] < 0 || window->strides[i] > MAX_TENSOR_BYTES ||
            __builtin_mul_overflow(window->sizes[i] - 1, window->strides[i], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    }
    return window->offset >= 0 && last < count;
}

Tensor *container_tensor(Container *container, const char *storage, const Window *window) {
    if (!shape_bytes(window->dtype, window->rank, window->sizes))
        return tensor_give(container->arena,
                           tensor_create(window->dtype, window->rank, window->sizes));
    Text key = {.arena = container->arena};
    text_format(&key, "%d:%d%d:%" PRId64, window->dtype, window->is_negated, window->is_conjugated,
                window->offset);
    for (int i = 0; i < window->rank; i++)
        text_format(&key, ",%" PRId64 "*%" PRId64, window->sizes[i], window->strides[i]);
    text_format(&key, ":%s", storage);
    Tensor *tensor = map_get_string(&container->tensors, key.data);
    if (tensor)
        return tensor;
    Tensor *whole = read_storage(container, storage, window->dtype);
    if (!lies_within(window, whole->sizes[0]))
        fail(ERROR_INVALID, "a tensor reaches outside its storage, '%s'", storage);
    tensor = tensor_give(container->arena, tensor_view(whole, window->rank, window->sizes,
                                                       window->strides, window->offset));
    add_window(container, storage, window);
    if (flips_signs(window) && tensor_count(tensor) > whole->sizes[0])
        fail(ERROR_UNSUPPORTED, "an expanded tensor has the conjugate or negative bit; clone it");
    if (flips_signs(window))
        tensor = copy_with_signs(container->arena, tensor, window);
    map_put_string(container->arena, &container->tensors, key.data, tensor);
    return tensor;
}
