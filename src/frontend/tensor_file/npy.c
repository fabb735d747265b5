/* A file is a magic string, a version, the length of a header, the header, and the elements. The
 * header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "frontend/tensor_file/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/tensor_file/mapping.h"
#include "support/memory.h"
#include "support/text.h"

enum { MAGIC_SIZE = 6, VERSION_END = 8, HEADER_ALIGNMENT = 64 };

static const char magic[] = "\x93NUMPY";
static const char spaces[] = " \t\r\n";

static const struct {
    const char *code;
    DType dtype;
} codes[] = {
    {"b1", DTYPE_BOOL}, {"u1", DTYPE_U8},    {"u2", DTYPE_U16}, {"u4", DTYPE_U32},
    {"u8", DTYPE_U64},  {"i1", DTYPE_I8},    {"i2", DTYPE_I16}, {"i4", DTYPE_I32},
    {"i8", DTYPE_I64},  {"f2", DTYPE_F16},   {"f4", DTYPE_F32}, {"f8", DTYPE_F64},
    {"c8", DTYPE_C64},  {"c16", DTYPE_C128},
};

bool npy_has_magic(Bytes bytes) {
    return bytes.size >= MAGIC_SIZE && !memcmp(bytes.data, magic, MAGIC_SIZE);
}

/* Returns the header, and leaves the elements in `bytes`. */
static const char *take_header(Arena *arena, Bytes *bytes) {
    if (!npy_has_magic(*bytes))
        fail(ERROR_INVALID, "this is not a .npy file");
    int version = bytes->size > MAGIC_SIZE ? bytes->data[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3)
        fail(ERROR_UNSUPPORTED, "version %d of the .npy format is not supported", version);
    size_t start = VERSION_END + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (bytes->size >= start)
        memcpy(&length, bytes->data + VERSION_END, start - VERSION_END);
    if (bytes->size < start + length)
        fail(ERROR_INVALID, "the file is truncated: it ends inside its header");
    const char *header = arena_substring(arena, (const char *)bytes->data + start, length);
    *bytes = (Bytes){bytes->data + start + length, bytes->size - start - length};
    return header;
}

static const char *find_entry(const char *header, const char *key) {
    const char *place = strstr(header, key);
    const char *colon = place ? strchr(place, ':') : NULL;
    if (!colon)
        fail(ERROR_INVALID, "the .npy header has no '%s'", key);
    return colon + 1 + strspn(colon + 1, spaces);
}

static DType parse_dtype(const char *text, bool *is_big_endian) {
    if (*text != '\'' && *text != '"')
        fail(ERROR_UNSUPPORTED, "structured arrays are not supported");
    text++;
    *is_big_endian = *text == '>';
    const char *code = text + strspn(text, "<>|=");
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (strcspn(code, "'\"") == strlen(codes[i].code) && starts_with(code, codes[i].code))
            return codes[i].dtype;
    fail(ERROR_UNSUPPORTED,
         "NumPy's dtype '%.*s' is not supported: only bools, integers, and "
         "real and complex floats of up to 64 bits a part are",
         (int)strcspn(text, "'\""), text);
}

static int parse_shape(const char *text, int64_t *sizes) {
    if (*text++ != '(')
        fail(ERROR_INVALID, "the shape in the .npy header is not a tuple");
    for (int rank = 0;; rank++) {
        text += strspn(text, " ,L"); /* Python 2 wrote long integers as 3L */
        if (*text == ')')
            return rank;
        if (!is_digit(*text))
            fail(ERROR_INVALID, "the shape in the .npy header is not a tuple of sizes");
        if (rank == MAX_RANK)
            fail(ERROR_LIMIT, "the array has more than %d axes", MAX_RANK);
        char *end;
        sizes[rank] = strtoll(text, &end, 10);
        text = end;
    }
}

static void swap_bytes(Tensor *tensor) {
    size_t width = dtype_size(tensor->dtype);
    uint8_t *end = (uint8_t *)tensor->data + tensor_bytes(tensor);
    for (uint8_t *element = tensor->data; element < end; element += width)
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

static Tensor *from_fortran_order(Arena *arena, const Tensor *stored) {
    int64_t strides[MAX_RANK];
    for (int axis = 0; axis < stored->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * stored->sizes[axis - 1] : 1;
    Tensor *view = tensor_give(arena, tensor_view(stored, stored->rank, stored->sizes, strides, 0));
    return tensor_give(arena, tensor_clone(view));
}

Tensor *npy_parse(Arena *arena, Bytes bytes) {
    const char *header = take_header(arena, &bytes);
    bool is_big_endian;
    DType dtype = parse_dtype(find_entry(header, "descr"), &is_big_endian);
    int64_t sizes[MAX_RANK];
    int rank = parse_shape(find_entry(header, "shape"), sizes);
    Tensor *tensor = tensor_give(arena, mapping_tensor(&(Mapping){0}, bytes, dtype, rank, sizes));
    if (is_big_endian)
        swap_bytes(tensor_as_real(tensor));
    bool is_fortran = starts_with(find_entry(header, "fortran_order"), "True");
    return is_fortran && bytes.size ? from_fortran_order(arena, tensor) : tensor;
}

static const char *dtype_code(DType dtype) {
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].dtype == dtype)
            return codes[i].code;
    fail(ERROR_UNSUPPORTED, "NumPy has no dtype for %s", dtype_name(dtype));
}

Bytes npy_header(Arena *arena, const Tensor *tensor) {
    static const char version_and_length[] = {1, 0, 0, 0};
    Text text = {.arena = arena};
    text_append(&text, magic);
    text_append_bytes(&text, version_and_length, sizeof version_and_length);
    size_t start = text.length;
    text_format(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_size(tensor->dtype) == 1 ? '|' : '<', dtype_code(tensor->dtype));
    for (int axis = 0; axis < tensor->rank; axis++)
        text_format(&text, "%s%" PRId64, axis ? ", " : "", tensor->sizes[axis]);
    text_append(&text, tensor->rank == 1 ? ",), }" : "), }");
    text_format(&text, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - text.length % HEADER_ALIGNMENT), "");
    uint16_t length = text.length - start;
    memcpy(text.data + VERSION_END, &length, sizeof length);
    return (Bytes){(const uint8_t *)text.data, text.length};
}
