/* A tensor's elements are in one of three places: its raw data, a file beside the model, or the
 * list of numbers that suits its type. Each is first brought to the form of raw data. */
#include "frontend/onnx/tensors.h"

#include <stdlib.h>
#include <string.h>

#include "support/memory.h"
#include "support/text.h"

enum {
    ELEMENT_STRING = 8,
    ELEMENT_FLOAT6E2M3 = 27,
    ELEMENT_FLOAT6E3M2 = 28,
};

enum { LOCATION_INSIDE, LOCATION_EXTERNAL };

typedef struct {
    DType dtype;
    unsigned bits; /* 0 for a type that we lack */
} ElementType;

static const ElementType element_types[] = {
    [1] = {DTYPE_F32, 32},        [2] = {DTYPE_U8, 8},          [3] = {DTYPE_I8, 8},
    [4] = {DTYPE_U16, 16},        [5] = {DTYPE_I16, 16},        [6] = {DTYPE_I32, 32},
    [7] = {DTYPE_I64, 64},        [9] = {DTYPE_BOOL, 8},        [10] = {DTYPE_F16, 16},
    [11] = {DTYPE_F64, 64},       [12] = {DTYPE_U32, 32},       [13] = {DTYPE_U64, 64},
    [14] = {DTYPE_C64, 64},       [15] = {DTYPE_C128, 128},     [16] = {DTYPE_BF16, 16},
    [17] = {DTYPE_F8E4M3FN, 8},   [18] = {DTYPE_F8E4M3FNUZ, 8}, [19] = {DTYPE_F8E5M2, 8},
    [20] = {DTYPE_F8E5M2FNUZ, 8}, [21] = {DTYPE_U4, 4},         [22] = {DTYPE_I4, 4},
    [23] = {DTYPE_F4E2M1, 4},     [24] = {DTYPE_F8E8M0, 8},     [25] = {DTYPE_U2, 2},
    [26] = {DTYPE_I2, 2},
};

DType onnx_dtype(int element_type) {
    if (element_type == ELEMENT_STRING)
        fail(ERROR_UNSUPPORTED,
             "string tensors are out of scope: encode the strings as integers outside the model");
    if (element_type == ELEMENT_FLOAT6E2M3 || element_type == ELEMENT_FLOAT6E3M2)
        fail(ERROR_UNSUPPORTED, "float6 tensors are not supported");
    if ((size_t)element_type >= COUNT_OF(element_types) || !element_types[element_type].bits)
        fail(ERROR_INVALID, "%d is not an ONNX element type", element_type);
    return element_types[element_type].dtype;
}

static int checked_rank(size_t rank) {
    if (rank > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor has %zu axes, and the limit is %d", rank, MAX_RANK);
    return (int)rank;
}

/* A later entry replaces an earlier one, as in ONNX's own readers. */
static const char *external_entry(const OnnxTensor *message, const char *key) {
    for (size_t i = message->n_external_data; i--;)
        if (!strcmp(message->external_data[i]->key, key))
            return message->external_data[i]->value;
    return NULL;
}

/* Neither ONNX nor ONNX Runtime reads a checksum or a base path. ONNX Runtime may add where it
 * keeps packed copies of the same data. */
static void require_known_entries(const OnnxTensor *message) {
    for (size_t i = 0; i < message->n_external_data; i++) {
        const char *key = message->external_data[i]->key;
        if (!is_one_of(key, "location offset length checksum basepath") &&
            !starts_with(key, "prepacked_"))
            fail(ERROR_UNSUPPORTED, "its external data has the unknown key '%s'", key);
    }
}

static size_t external_number(const OnnxTensor *message, const char *key, size_t otherwise) {
    const char *text = external_entry(message, key);
    if (!text)
        return otherwise;
    if (!*text || text[strspn(text, "0123456789")])
        fail(ERROR_INVALID, "the %s of its external data, '%s', is not a count", key, text);
    return strtoull(text, NULL, 10);
}

static Bytes external_data(OnnxStorage *storage, const OnnxTensor *message, size_t needed,
                           const Mapping **from) {
    if (message->location != LOCATION_EXTERNAL)
        fail(ERROR_UNSUPPORTED, "%d is not a known location of data", message->location);
    require_known_entries(message);
    const char *location = external_entry(message, "location");
    if (!location || !*location)
        fail(ERROR_INVALID, "its external data has no location");
    Mapping *mapping = map_get_string(&storage->external, location);
    if (!mapping) {
        if (!storage->path)
            fail(ERROR_INVALID, "external data '%s' can only be read for a model in a file",
                 location);
        const char *path = path_beside(storage->arena, storage->path, location, "external data");
        PUSH(storage->arena, storage->files, path);
        mapping = NEW(storage->arena, Mapping);
        *mapping = mapping_open(storage->arena, path, storage->file.mode);
        map_put_string(storage->arena, &storage->external, location, mapping);
    }
    size_t offset = external_number(message, "offset", 0);
    size_t length = external_number(message, "length", needed);
    size_t size = mapping->bytes.size;
    if (offset > size || length > size - offset)
        fail(ERROR_INVALID,
             "external data '%s' is truncated: it has %zu bytes, and %zu are needed "
             "from byte %zu",
             location, size, length, offset);
    *from = mapping;
    return (Bytes){mapping->bytes.data + offset, length};
}

/* Keeps the low `width` bytes of each number. */
static Bytes low_bytes(Arena *arena, const void *numbers, size_t count, size_t stride,
                       size_t width) {
    if (width == stride)
        return (Bytes){numbers, count * width};
    uint8_t *data = arena_allocate(arena, count, width);
    for (size_t i = 0; i < count; i++)
        memcpy(data + i * width, (const uint8_t *)numbers + i * stride, width);
    return (Bytes){data, count * width};
}

static Bytes listed_data(Arena *arena, const OnnxTensor *message, DType dtype) {
    size_t width = dtype_size(dtype);
    switch (dtype) {
    case DTYPE_F32:
        return low_bytes(arena, message->float_data, message->n_float_data, 4, width);
    case DTYPE_F64:
        return low_bytes(arena, message->double_data, message->n_double_data, 8, width);
    case DTYPE_I64:
        return low_bytes(arena, message->int64_data, message->n_int64_data, 8, width);
    case DTYPE_U32:
    case DTYPE_U64:
        return low_bytes(arena, message->uint64_data, message->n_uint64_data, 8, width);
    default:
        return low_bytes(arena, message->int32_data, message->n_int32_data, 4, width);
    }
}

static void unpack(Tensor *tensor, const uint8_t *packed, unsigned bits) {
    uint8_t *elements = tensor->data;
    size_t count = tensor_count(tensor);
    for (size_t i = 0; i < count; i++)
        elements[i] = (packed[i * bits / 8] >> (i * bits % 8)) & ((1U << bits) - 1);
}

Tensor *onnx_tensor(OnnxStorage *storage, const OnnxTensor *message) {
    static const Mapping borrowed;
    DType dtype = onnx_dtype(message->element_type);
    unsigned bits = element_types[message->element_type].bits;
    int rank = checked_rank(message->n_sizes);
    size_t needed = (shape_bytes(dtype, rank, message->sizes) / dtype_size(dtype) * bits + 7) / 8;
    const Mapping *mapping = message->has_raw_data ? &storage->file : &borrowed;
    bool is_external = message->location != LOCATION_INSIDE;
    Bytes data = is_external ? external_data(storage, message, needed, &mapping)
                 : message->has_raw_data
                     ? (Bytes){message->raw_data.data, message->raw_data.len}
                     : listed_data(storage->arena, message, dtype_of_part(dtype));
    if (data.size != needed)
        fail(ERROR_INVALID, "its shape needs %zu bytes of data, but it has %zu", needed, data.size);
    if (bits >= 8)
        return tensor_give(storage->arena,
                           mapping_tensor(mapping, data, dtype, rank, message->sizes));
    Tensor *tensor = tensor_give(storage->arena, tensor_create(dtype, rank, message->sizes));
    unpack(tensor, data.data, bits);
    mapping_forget(mapping, data);
    return tensor;
}

/* An index is either one flat position or one coordinate for each axis. */
static int64_t sparse_position(const Tensor *dense, const Tensor *indices, int64_t row) {
    int width = indices->rank == 1 ? 1 : dense->rank;
    int64_t position = 0;
    for (int axis = 0; axis < width; axis++) {
        int64_t extent = indices->rank == 1 ? tensor_count(dense) : dense->sizes[axis];
        int64_t index = element_as_integer(DTYPE_I64, tensor_element(indices, row * width + axis));
        if (index < 0 || index >= extent)
            fail(ERROR_INVALID, "a sparse tensor's index is out of range");
        position = position * extent + index;
    }
    return position;
}

Tensor *onnx_sparse_tensor(OnnxStorage *storage, const OnnxSparseTensor *message) {
    if (!message->values || !message->indices)
        fail(ERROR_INVALID, "a sparse tensor lacks its values or its indices");
    const Tensor *values = onnx_tensor(storage, message->values);
    const Tensor *indices = onnx_tensor(storage, message->indices);
    int rank = checked_rank(message->n_sizes);
    int64_t count = tensor_count(values);
    bool has_rows = indices->rank == 1 || (indices->rank == 2 && indices->sizes[1] == rank);
    if (indices->dtype != DTYPE_I64 || !has_rows || indices->sizes[0] != count)
        fail(ERROR_INVALID, "a sparse tensor's indices do not fit its values");
    Tensor *dense = tensor_give(storage->arena, tensor_create(values->dtype, rank, message->sizes));
    memset(dense->data, 0, tensor_bytes(dense));
    for (int64_t i = 0; i < count; i++)
        memcpy(tensor_element(dense, sparse_position(dense, indices, i)), tensor_element(values, i),
               dtype_size(dense->dtype));
    return dense;
}
