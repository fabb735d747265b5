#include "ir/option.h"

#include <stdlib.h>
#include <string.h>

#include "support/memory.h"

enum { INDICES_PER_DEVICE_TYPE = 129 }; /* none, and 0 to 127 */

/* Beside the dtypes of ir/dtype.h. The first name of a value is the one that is printed. */
static const struct {
    const char *name;
    Option option;
} named[] = {
    {"float", {TYPE_DTYPE, DTYPE_F32}},
    {"double", {TYPE_DTYPE, DTYPE_F64}},
    {"half", {TYPE_DTYPE, DTYPE_F16}},
    {"long", {TYPE_DTYPE, DTYPE_I64}},
    {"int", {TYPE_DTYPE, DTYPE_I32}},
    {"short", {TYPE_DTYPE, DTYPE_I16}},
    {"cfloat", {TYPE_DTYPE, DTYPE_C64}},
    {"cdouble", {TYPE_DTYPE, DTYPE_C128}},
    {"strided", {TYPE_LAYOUT, 0}},
    {"contiguous_format", {TYPE_MEMORY_FORMAT, 0}},
    {"preserve_format", {TYPE_MEMORY_FORMAT, 1}},
    {"channels_last", {TYPE_MEMORY_FORMAT, 2}},
    {"channels_last_3d", {TYPE_MEMORY_FORMAT, 3}},
};

static const char *const device_types[] = {"cpu", "cuda", "mps", "xpu", "xla", "hpu", "meta"};

static const char *name_of_code(TypeKind kind, int64_t code) {
    if (kind == TYPE_DTYPE && dtype_info(code))
        return dtype_info(code)->torch_name;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i].option.kind == kind && named[i].option.code == code)
            return named[i].name;
    return NULL;
}

bool option_from_code(TypeKind kind, int64_t code, Option *option) {
    bool exists = kind == TYPE_DEVICE ? code >= 0 && code / INDICES_PER_DEVICE_TYPE <
                                                         (int64_t)COUNT_OF(device_types)
                                      : name_of_code(kind, code) != NULL;
    if (exists)
        *option = (Option){kind, (int)code};
    return exists;
}

bool option_from_path(const char *path, Option *option) {
    if (!starts_with(path, "torch."))
        return false;
    const char *name = path + strlen("torch.");
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (!strcmp(name, named[i].name)) {
            *option = named[i].option;
            return true;
        }
    DType dtype = dtype_from_name(name);
    return dtype != DTYPE_UNKNOWN && !strcmp(name, dtype_info(dtype)->torch_name) &&
           option_from_code(TYPE_DTYPE, dtype, option);
}

bool device_from_name(const char *name, Option *device) {
    size_t length = strcspn(name, ":");
    long index = -1;
    if (name[length]) {
        const char *digits = name + length + 1;
        index = strtol(digits, NULL, 10);
        if (!*digits || digits[strspn(digits, "0123456789")] || index > INDICES_PER_DEVICE_TYPE - 2)
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(device_types); i++)
        if (strlen(device_types[i]) == length && !strncmp(name, device_types[i], length))
            return option_from_code(TYPE_DEVICE, (int64_t)i * INDICES_PER_DEVICE_TYPE + index + 1,
                                    device);
    return false;
}

const char *device_type(Option device) {
    return device_types[device.code / INDICES_PER_DEVICE_TYPE];
}

int device_index(Option device) {
    return device.code % INDICES_PER_DEVICE_TYPE - 1;
}

const char *option_string(Arena *arena, Option option) {
    if (option.kind != TYPE_DEVICE)
        return arena_format(arena, "torch.%s", name_of_code(option.kind, option.code));
    return device_index(option) < 0
               ? device_type(option)
               : arena_format(arena, "%s:%d", device_type(option), device_index(option));
}
