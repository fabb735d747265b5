/* A file is the length of a header, the header, and the data. The header is a JSON object that
 * gives each tensor's dtype, its shape and its span of the data. The index of a model in several
 * files is JSON too, and its `weight_map` gives the file of each tensor. */
#include "frontend/tensor_file/safetensors.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#include "support/memory.h"

enum { MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

static DType parse_dtype(const char *name) {
    static const struct {
        const char *name;
        DType dtype;
    } names[] = {
        {"BOOL", DTYPE_BOOL},
        {"U8", DTYPE_U8},
        {"U16", DTYPE_U16},
        {"U32", DTYPE_U32},
        {"U64", DTYPE_U64},
        {"I8", DTYPE_I8},
        {"I16", DTYPE_I16},
        {"I32", DTYPE_I32},
        {"I64", DTYPE_I64},
        {"F16", DTYPE_F16},
        {"BF16", DTYPE_BF16},
        {"F32", DTYPE_F32},
        {"F64", DTYPE_F64},
        {"C64", DTYPE_C64},
        {"C128", DTYPE_C128},
        {"F8_E5M2", DTYPE_F8E5M2},
        {"F8_E4M3", DTYPE_F8E4M3FN},
        {"F8_E8M0", DTYPE_F8E8M0},
        {"F8_E4M3FNUZ", DTYPE_F8E4M3FNUZ},
        {"F8_E5M2FNUZ", DTYPE_F8E5M2FNUZ},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i].name))
            return names[i].dtype;
    return DTYPE_UNKNOWN;
}

/* Gives "" for anything but a string without zeros, which would cut it short. */
static const char *plain_string(const json_t *json) {
    const char *text = json_string_value(json);
    return text && strlen(text) == json_string_length(json) ? text : "";
}

static NamedTensor parse_tensor(Arena *arena, const Mapping *file, Bytes data, const char *name,
                                json_t *entry) {
    const char *dtype = plain_string(json_object_get(entry, "dtype"));
    json_t *shape;
    json_int_t start;
    json_int_t end;
    if (!*dtype ||
        json_unpack(entry, "{s:o, s:[II!]}", "shape", &shape, "data_offsets", &start, &end) ||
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
    if (parse_dtype(dtype) == DTYPE_UNKNOWN)
        return (NamedTensor){.name = name, .lacking_dtype = arena_string(arena, dtype)};
    Bytes part = {data.data + start, end - start};
    Tensor *tensor = mapping_tensor(file, part, parse_dtype(dtype), (int)rank, sizes);
    return (NamedTensor){name, .tensor = tensor_give(arena, tensor)};
}

static void release_json(void *json) {
    json_decref(json);
}

NamedTensors safetensors_parse(Arena *arena, const Mapping *file, const char **current) {
    Bytes bytes = file->bytes;
    uint64_t length;
    if (bytes.size <= sizeof length || bytes.data[sizeof length] != '{')
        fail(ERROR_INVALID,
             "this is neither a .safetensors nor a .npz file, nor an index of shards");
    memcpy(&length, bytes.data, sizeof length);
    if (length > bytes.size - sizeof length)
        fail(ERROR_INVALID, "the file is truncated: it ends inside its header");
    if (length > MAX_HEADER_BYTES)
        fail(ERROR_LIMIT, "the header has more than %d bytes", MAX_HEADER_BYTES);
    json_error_t problem;
    json_t *header = json_loadb((const char *)bytes.data + sizeof length, length,
                                JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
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
        tensors.items[tensors.count++] = parse_tensor(arena, file, data, *current, entry);
    }
    guard_release(&guard);
    return tensors;
}

/* A .safetensors file may start with a brace too, but the length that it is part of ends in zeros.
 */
bool safetensors_is_index(Bytes bytes) {
    size_t start = 0;
    while (start < bytes.size && isspace(bytes.data[start]))
        start++;
    return start < bytes.size && bytes.data[start] == '{' &&
           !memchr(bytes.data, 0, bytes.size < sizeof(uint64_t) ? bytes.size : sizeof(uint64_t));
}

ShardIndex safetensors_parse_index(Arena *arena, Bytes bytes) {
    if (bytes.size > MAX_HEADER_BYTES)
        fail(ERROR_LIMIT, "the index has more than %d bytes", MAX_HEADER_BYTES);
    json_error_t problem;
    json_t *root = json_loadb((const char *)bytes.data, bytes.size,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!root)
        fail(ERROR_INVALID, "the index is damaged: %s", problem.text);
    Guard guard;
    guard_push(&guard, release_json, root);
    json_t *shards = json_object_get(root, "weight_map");
    if (!json_is_object(shards))
        fail(ERROR_INVALID, "this has no 'weight_map'; the index of a model's shards is usually "
                            "named model.safetensors.index.json");
    ShardIndex index = {NEW_ARRAY(arena, ShardEntry, json_object_size(shards)), 0};
    const char *name;
    json_t *shard;
    json_object_foreach (shards, name, shard) {
        if (!*plain_string(shard))
            fail(ERROR_INVALID, "the index names no file for '%s'", name);
        index.items[index.count++] =
            (ShardEntry){arena_string(arena, name), arena_string(arena, plain_string(shard))};
    }
    guard_release(&guard);
    return index;
}
