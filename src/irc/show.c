/* Values for people. A large tensor shows only its edges, as NumPy's do. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "irc.h"

enum { MOST_SHOWN = 200, EDGE = 3 };

bool is_float(irjit_dtype dtype) {
    return strchr(irjit_dtype_name(dtype), 'f');
}

bool is_complex(irjit_dtype dtype) {
    return dtype == IRJIT_C64 || dtype == IRJIT_C128;
}

static void show_element(const irjit_value *tensor, int64_t offset) {
    irjit_dtype dtype = irjit_tensor_dtype(tensor);
    char *address = (char *)irjit_tensor_data(tensor) + offset * (int64_t)irjit_dtype_size(dtype);
    irjit_dtype widest = is_complex(dtype) ? IRJIT_C128 : is_float(dtype) ? IRJIT_F64 : IRJIT_I64;
    int digits = dtype == widest ? 10 : 6;
    irjit_value *element;
    irjit_value *wide;
    check(irjit_tensor_wrap(NULL, dtype, 0, NULL, NULL, address, NULL, NULL, &element));
    irjit_error *error = irjit_tensor_convert(NULL, element, widest, &wide);
    const double *parts = error ? NULL : irjit_tensor_data(wide);
    if (error)
        printf("0x%02x", (unsigned char)*address); /* a storage type */
    else if (is_complex(dtype))
        printf("%.*g%+.*gj", digits, parts[0], digits, parts[1]);
    else if (is_float(dtype))
        printf("%.*g", digits, parts[0]);
    else if (dtype == IRJIT_BOOL8)
        fputs(*address ? "true" : "false", stdout);
    else
        printf(dtype == IRJIT_U64 ? "%" PRIu64 : "%" PRId64, *(int64_t *)irjit_tensor_data(wide));
    irjit_error_destroy(error);
    irjit_value_destroy(wide);
    irjit_value_destroy(element);
}

static void show_axis(const irjit_value *tensor, int32_t axis, int64_t offset) {
    int32_t rank = irjit_tensor_rank(tensor);
    if (axis == rank) {
        show_element(tensor, offset);
        return;
    }
    int64_t size = irjit_tensor_sizes(tensor)[axis];
    int64_t edge = irjit_value_count(tensor) <= MOST_SHOWN ? size : axis < rank - 2 ? 1 : EDGE;
    putchar('[');
    for (int64_t i = 0; i < size; i++) {
        if (i && axis == rank - 1)
            fputs(", ", stdout);
        else if (i)
            printf(",\n%*s", axis + 3, "");
        if (i == edge && size > 2 * edge) {
            fputs("...", stdout);
            i = size - edge - 1;
        } else {
            show_axis(tensor, axis + 1, offset + i * irjit_tensor_strides(tensor)[axis]);
        }
    }
    putchar(']');
}

void show_tensor_type(const irjit_value *tensor) {
    printf("%s[", irjit_dtype_name(irjit_tensor_dtype(tensor)));
    for (int32_t axis = 0; axis < irjit_tensor_rank(tensor); axis++)
        printf("%s%" PRId64, axis ? ", " : "", irjit_tensor_sizes(tensor)[axis]);
    putchar(']');
}

void show_value(const irjit_value *value) {
    switch (irjit_value_kind(value)) {
    case IRJIT_NONE:
        fputs("None", stdout);
        break;
    case IRJIT_BOOL:
        printf("bool = %s", irjit_value_int(value) ? "true" : "false");
        break;
    case IRJIT_INT:
        printf("int = %" PRId64, irjit_value_int(value));
        break;
    case IRJIT_FLOAT:
        printf("float = %.15g", irjit_value_float(value));
        break;
    case IRJIT_STRING:
        printf("str = %s", irjit_value_string(value));
        break;
    default:
        show_tensor_type(value);
        if (!irjit_value_count(value))
            break;
        fputs(irjit_tensor_rank(value) > 1 ? " =\n  " : " = ", stdout);
        show_axis(value, 0, 0);
    }
}
