/* A file is the length of a header, the header, and the data. The header is a JSON object that
 * gives each tensor's dtype, its shape and its span of the data. */
#include "frontend/tensor_file/safetensors.h"

#include <jansson.h>
#include <string.h>

#include "support/memory.h"

enum { MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

static DType parse_dtype(const char *name) {
    static const struct {
        const char *name;
        DType dtype;
    } names[] = {
        {"BOOL", DTYPE_BOOL},      {"U8", DTYPE_U8},          {"U16", DTYPE_U16},
        {"U32", DTYPE_U32},        {"U64", DTYPE_U64},        {"I8", DTYPE_I8},
        {"I16", DTYPE_I16},        {"I32", DTYPE_I32},        {"I64", DTYPE_I64},
        {"F16", DTYPE_F16},        {"BF16", DTYPE_BF16},      {"F32", DTYPE_F32},
        {"F64", DTYPE_F64},        {"F8_E5M2", DTYPE_F8E5M2}, {"F8_E4M3", DTYPE_F8E4M3FN},
        {"F8_E8M0", DTYPE_F8E8M0},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i].name))
            return names[i].dtype;
    fail(ERROR_UNSUPPORTED, "the dtype '%s' is not supported", name);
}

static Tensor *parse_tensor(const Mapping *file, Bytes data, json_t *entry) {
    const char *dtype;
    json_t *shape;
    json_int_t start;
    json_int_t end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                    &start, &end) ||
        !json_is_array(shape) || start < 0 || end < start)
        fail(ERROR_INVALID, "its entry needs a dtype, a shape and two rising data offsets");
    if ((size_t)end > data.size)
        fail(ERROR_INVALID, "the file is truncated: its data has %zu bytes, and %zu are needed",
             data.size, (size_t)end);
    size_t rank = json_array_size(shape);
    if (rank > MAX_RANK)
        fail(ERROR_LIMIT, "it has %zu axes, and the limit is %d", rank, MAX_RANK);
    int64_t sizes[MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        if (!json_is_integer(json_array_get(shape, axis)))
            fail(ERROR_INVALID, "its shape is not a list of integers");
        sizes[axis] = json_integer_value(json_array_get(shape, axis));
    }
    Bytes part = {data.data + start, end - start};
    return mapping_tensor(file, part, parse_dtype(dtype), (int)rank, sizes);
}

static void release_json(void *json) {
    json_decref(json);
}

NamedTensors safetensors_parse(Arena *arena, const Mapping *file, const char **current) {
    Bytes bytes = file->bytes;
    uint64_t length;
    if (bytes.size <= sizeof length || bytes.data[sizeof length] != '{')
        fail(ERROR_INVALID, "this is neither a .safetensors nor a .npz file");
    memcpy(&length, bytes.data, sizeof length);
    if (length > bytes.size - sizeof length)
        fail(ERROR_INVALID, "the file is truncated: it ends inside its header");
    if (length > MAX_HEADER_BYTES)
        fail(ERROR_LIMIT, "the header has more than %d bytes", MAX_HEADER_BYTES);
    json_error_t problem;
    json_t *header = json_loadb((const char *)bytes.data + sizeof length, length,
                                JSON_REJECT_DUPLICATES, &problem);
    if (!header)
        fail(ERROR_INVALID, "the header is damaged: %s", problem.text);
    Guard guard;
    guard_push(&guard, release_json, header);
    Bytes data = {bytes.data + sizeof length + length, bytes.size - sizeof length - length};
    NamedTensors tensors = {NEW_ARRAY(arena, NamedTensor, json_object_size(header)), 0};
    const char *name;
    json_t *entry;
    json_object_foreach (header, name, entry) {
        if (!strcmp(name, "__metadata__"))
            continue;
        *current = arena_string(arena, name);
        Tensor *tensor = tensor_give(arena, parse_tensor(file, data, entry));
        tensors.items[tensors.count++] = (NamedTensor){*current, tensor};
    }
    guard_release(&guard);
    return tensors;
}
