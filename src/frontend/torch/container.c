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
    Bytes order =
        container_has(container, "byteorder") ? container_read(container, "byteorder") : (Bytes){0};
    if (order.size && order.data[0] == 'b')
        fail(ERROR_UNSUPPORTED, "the archive was saved on a big-endian machine");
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

static void destroy_arena(void *arena) {
    arena_destroy(arena);
}

/* All of a storage, as a vector. It owns its memory, and so may outlive the model. */
static Tensor *read_storage(Container *container, const char *name, DType dtype) {
    const char *key = arena_format(container->arena, "%d:%s", dtype, name);
    Tensor *storage = map_get_string(&container->tensors, key);
    if (storage)
        return storage;
    Guard guard;
    Arena *owner = arena_create_guarded(&guard);
    Bytes bytes = read_into(owner, container, name);
    uint8_t *data = (uint8_t *)bytes.data;
    /* Generated code relies on a bool being 0 or 1. */
    for (size_t i = 0; dtype == DTYPE_BOOL && i < bytes.size; i++)
        data[i] = data[i] != 0;
    guard_dismiss(&guard);
    int64_t count = (int64_t)(bytes.size / dtype_size(dtype));
    storage = tensor_give(container->arena,
                          tensor_wrap(dtype, 1, &count, NULL, data, destroy_arena, owner));
    map_put_string(container->arena, &container->tensors, key, storage);
    return storage;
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
    text_format(&key, "%d+%" PRId64, window->dtype, window->offset);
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
    map_put_string(container->arena, &container->tensors, key.data, tensor);
    return tensor;
}
