#include "frontend/tensor_file/mapping.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are used as they are stored");

enum { COPY_BYTES = 4 << 20, LARGE_BYTES = 1 << 16 };

static void release_owner(void *owner) {
    tensor_release(owner);
}

Mapping mapping_open(Arena *arena, const char *path, MappingMode mode) {
    Guard guard;
    Arena *own = arena_create_guarded(&guard);
    bool is_mapped = true;
    Bytes bytes =
        mode == MAPPING_ORIGINAL ? file_map(own, path) : file_snapshot(own, path, &is_mapped);
    guard_dismiss(&guard);
    Tensor *owner = tensor_wrap(DTYPE_U8, 1, &(int64_t){(int64_t)bytes.size}, NULL,
                                (void *)bytes.data, arena_release, own);
    owner->buffer->is_mapped = is_mapped;
    return (Mapping){bytes, tensor_give(arena, owner), mode};
}

void mapping_forget(const Mapping *mapping, Bytes part) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    uintptr_t start = (uintptr_t)part.data / page * page;
    uintptr_t end = ((uintptr_t)part.data + part.size) / page * page;
    if (mapping->owner && mapping->owner->buffer->is_mapped && start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

Tensor *mapping_tensor(const Mapping *mapping, Bytes part, DType dtype, int rank,
                       const int64_t *sizes) {
    size_t size = shape_bytes(dtype, rank, sizes);
    if (part.size != size)
        fail(ERROR_INVALID, "the shape needs %zu bytes of data, but there are %zu%s", size,
             part.size, part.size < size ? "; is the file truncated?" : "");
    bool is_aligned = (uintptr_t)part.data % dtype_size(dtype_of_part(dtype)) == 0;
    if (mapping->owner && (is_aligned || size >= LARGE_BYTES) && dtype != DTYPE_BOOL) {
        Tensor *mapped = tensor_wrap(dtype, rank, sizes, NULL, (void *)part.data, release_owner,
                                     tensor_retain(mapping->owner));
        mapped->buffer->is_mapped = mapping->owner->buffer->is_mapped;
        return mapped;
    }
    Tensor *tensor = tensor_create(dtype, rank, sizes);
    uint8_t *data = tensor->data;
    for (size_t done = 0; done < size; done += COPY_BYTES) {
        Bytes piece = {part.data + done, size - done < COPY_BYTES ? size - done : COPY_BYTES};
        memcpy(data + done, piece.data, piece.size);
        mapping_forget(mapping, piece);
    }
    /* Generated code relies on a bool being 0 or 1. */
    for (size_t i = 0; dtype == DTYPE_BOOL && i < size; i++)
        data[i] = data[i] != 0;
    return tensor;
}

/* Whether `path` is under `folder`, once all links are followed. */
static bool is_inside(const char *path, const char *folder) {
    char real[PATH_MAX];
    if (!realpath(folder, real))
        return false;
    size_t length = strlen(real);
    return !strncmp(path, real, length) && (path[length] == '/' || length == 1);
}

static bool climbs(const char *location) {
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && !strncmp(part, "..", 2))
            depth--;
        else if (length != 1 || *part != '.')
            depth++;
        part += length;
    }
    return depth < 0;
}

const char *path_beside(Arena *arena, const char *model, const char *location, const char *what) {
    if (*location == '/' || climbs(location))
        fail(ERROR_INVALID, "%s '%s' is outside the model's folder", what, location);
    const char *folder = dirname(arena_string(arena, model));
    char *path = NEW_ARRAY(arena, char, PATH_MAX);
    if (!realpath(arena_format(arena, "%s/%s", folder, location), path))
        fail(ERROR_IO, "cannot open %s '%s/%s': %s", what, folder, location, strerror(errno));
    char target[PATH_MAX];
    if (!is_inside(path, folder) && !(realpath(model, target) && is_inside(path, dirname(target))))
        fail(ERROR_INVALID, "%s '%s' links outside the model's folder", what, location);
    return path;
}
