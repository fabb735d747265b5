/* What PyTorch calls a tensor's options: dtypes, devices, layouts and memory formats. Each is a
 * kind of type, and its values are numbered. Except for devices, the numbers are PyTorch's codes,
 * which stand for the values in TorchScript and at the C API. */
#pragma once

#include "ir/type.h"

typedef struct {
    TypeKind kind;
    int code;
} Option;

static inline bool is_option_kind(TypeKind kind) {
    return kind >= TYPE_DTYPE && kind <= TYPE_MEMORY_FORMAT;
}

/* These return false if there is no such option. */
bool option_from_code(TypeKind kind, int64_t code, Option *option);
/* `path` is like "torch.float32" or "torch.channels_last". */
bool option_from_path(const char *path, Option *option);
/* `name` is like "cpu" or "cuda:1". */
bool device_from_name(const char *name, Option *device);

const char *device_type(Option device);
/* -1 if it has none. */
int device_index(Option device);
/* Python's str(). */
const char *option_string(Arena *arena, Option option);
