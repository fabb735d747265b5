/* Files of tensors: NumPy's .npy and .npz, safetensors and ONNX's .pb. A file's content tells its
 * format, and failures name the file. */
#pragma once

#include "frontend/tensor_file/mapping.h"

typedef struct {
    const char *name;
    Tensor *tensor; /* NULL if we lack its dtype, which matters only if it is used */
    const char *lacking_dtype;
    const char *shard; /* the file that held it, if an index named that */
} NamedTensor;

typedef struct {
    NamedTensor *items; /* in the file's order */
    size_t count;
} NamedTensors;

/* Reads .npy or .pb. Returns a new reference to a contiguous, writable tensor. */
Tensor *tensor_file_read(const char *path);

/* Writes .npy, all or nothing, from a tensor with any strides. A dtype that NumPy lacks is widened
 * without loss: low-precision floats to f32, and sub-byte integers to i8 or u8. */
void tensor_file_write(const char *path, Tensor *tensor);

/* Reads .safetensors, the index of several such shards, or .npz. The arena holds the names and one
 * reference to each tensor. Tensors are contiguous and read-only: they may point into the mapping,
 * which they keep alive. */
NamedTensors tensor_file_read_named(Arena *arena, const char *path, MappingMode mode);
