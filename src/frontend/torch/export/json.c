/* Checked access to the JSON of an exported program. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/torch/export/reader.h"
#include "support/memory.h"

static void release_json(void *json) {
    json_decref(json);
}

/* Jansson refuses an integer that 64 bits do not hold, so such an argument becomes a real. */
static const char *with_wide_ints_as_reals(Arena *arena, Bytes bytes) {
    static const char key[] = "\"as_int\":";
    char *rest = arena_substring(arena, (const char *)bytes.data, bytes.size);
    Text text = {.arena = arena};
    for (char *end; (end = strstr(rest, key)); rest = end) {
        errno = 0;
        (void)strtoll(end + strlen(key), &end, 10);
        const char *suffix = errno == ERANGE ? ".0" : "";
        text_format(&text, "%s%s", arena_substring(arena, rest, end - rest), suffix);
    }
    text_append(&text, rest);
    return text_string(&text);
}

json_t *parse_json(Arena *arena, Bytes text) {
    json_error_t problem;
    json_t *json = json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY, &problem);
    if (!json && json_error_code(&problem) == json_error_numeric_overflow)
        json = json_loads(with_wide_ints_as_reals(arena, text), JSON_DECODE_ANY, &problem);
    if (!json)
        fail(ERROR_INVALID, "the JSON in the archive is damaged: %s", problem.text);
    arena_defer(arena, release_json, json);
    return json;
}

static _Noreturn void fail_malformed(const char *what) {
    fail(ERROR_INVALID, "the exported program is damaged, or of an unknown version: expected %s",
         what);
}

json_t *json_field(json_t *object, const char *key, json_type type) {
    json_t *value = json_object_get(object, key);
    if (!value || json_typeof(value) != type)
        fail_malformed(key);
    return value;
}

const char *string_of_json(json_t *value) {
    if (!json_is_string(value))
        fail_malformed("a string");
    return json_string_value(value);
}

int64_t integer_of_json(json_t *value) {
    if (!json_is_integer(value))
        fail_malformed("an integer");
    return json_integer_value(value);
}

const char *string_field(json_t *object, const char *key) {
    return json_string_value(json_field(object, key, JSON_STRING));
}

const char *json_choice(json_t *object, json_t **content) {
    if (json_object_size(object) != 1)
        fail_malformed("an object with one key");
    void *entry = json_object_iter(object);
    *content = json_object_iter_value(entry);
    return json_object_iter_key(entry);
}

DType find_dtype(int64_t code) {
    static const struct {
        int code;
        DType dtype;
    } dtypes[] = {
        {1, DTYPE_U8},          {2, DTYPE_I8},        {3, DTYPE_I16},     {4, DTYPE_I32},
        {5, DTYPE_I64},         {6, DTYPE_F16},       {7, DTYPE_F32},     {8, DTYPE_F64},
        {10, DTYPE_C64},        {11, DTYPE_C128},     {12, DTYPE_BOOL},   {13, DTYPE_BF16},
        {28, DTYPE_U16},        {29, DTYPE_F8E4M3FN}, {30, DTYPE_F8E5M2}, {31, DTYPE_F8E4M3FNUZ},
        {32, DTYPE_F8E5M2FNUZ}, {33, DTYPE_F8E8M0},   {34, DTYPE_U32},    {35, DTYPE_U64},
    };
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].code == code)
            return dtypes[i].dtype;
    return DTYPE_UNKNOWN;
}

DType dtype_of_json(json_t *code) {
    int64_t wanted = integer_of_json(code);
    if (find_dtype(wanted) == DTYPE_UNKNOWN)
        fail(ERROR_UNSUPPORTED, "the program uses the scalar type %lld, which is not supported",
             (long long)wanted);
    return find_dtype(wanted);
}

void require_strided(json_t *meta) {
    if (integer_of_json(json_object_get(meta, "layout")) != STRIDED_LAYOUT)
        fail(ERROR_UNSUPPORTED, "a tensor's layout is not strided: sparse ones are not supported");
}

json_t *call_signature(json_t *module) {
    json_t *call = json_array_get(json_object_get(module, "module_call_graph"), 0);
    return json_field(call, "signature", JSON_OBJECT);
}

json_t *read_structure(Arena *arena, json_t *module, const char *key) {
    json_t *pair = parse_json(arena, string_bytes(string_field(call_signature(module), key)));
    int64_t version = integer_of_json(json_array_get(pair, 0));
    if (version != 1)
        fail(ERROR_UNSUPPORTED, "the program's %s has version %lld, and only 1 can be read", key,
             (long long)version);
    return json_array_get(pair, 1);
}
