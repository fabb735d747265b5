#include "api/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_KEPT = 4096 };

typedef enum { ENGINE, MODULE, FUNCTION, VALUE } Kind;

static struct {
    Kind kind;
    void *handle;
} kept[MOST_KEPT];
static size_t kept_count;

static void *keep_handle(Kind kind, void *handle) {
    cr_assert_lt(kept_count, MOST_KEPT);
    kept[kept_count].kind = kind;
    kept[kept_count++].handle = handle;
    return handle;
}

/* Oldest first, which is the order that most needs handles to keep each other alive. */
void host_finish(void) {
    for (size_t i = 0; i < kept_count; i++) {
        if (kept[i].kind == ENGINE)
            irjit_engine_destroy(kept[i].handle);
        else if (kept[i].kind == MODULE)
            irjit_module_destroy(kept[i].handle);
        else if (kept[i].kind == FUNCTION)
            irjit_function_destroy(kept[i].handle);
        else
            irjit_value_destroy(kept[i].handle);
        kept[i].handle = NULL;
    }
    kept_count = 0;
}

void expect_text(const char *text, const char *fragment) {
    cr_assert_not_null(strstr(text, fragment), "'%.900s' lacks '%s'", text, fragment);
}

void expect_error(irjit_error *error, irjit_error_kind kind, const char *fragment) {
    cr_assert_not_null(error, "expected a failure with '%s'", fragment);
    expect_text(irjit_error_message(error), fragment);
    cr_assert_eq(irjit_error_get_kind(error), kind, "%s", irjit_error_message(error));
    irjit_error_destroy(error);
}

irjit_engine *new_engine(irjit_engine_options options) {
    options.size = sizeof options;
    options.cache_folder = options.cache_folder ? options.cache_folder : "";
    irjit_engine *engine;
    OK(irjit_engine_create(&options, &engine));
    return keep_handle(ENGINE, engine);
}

irjit_engine *default_engine(void) {
    return new_engine((irjit_engine_options){0});
}

irjit_module *parse_module(irjit_engine *engine, const char *name, const char *text) {
    irjit_module *module;
    OK(irjit_module_parse(engine, name, text, strlen(text), &module));
    return keep_handle(MODULE, module);
}

irjit_function *new_function(irjit_module *module, irjit_function_options options) {
    options.size = sizeof options;
    irjit_function *function;
    OK(irjit_function_create(module, &options, &function));
    return keep_handle(FUNCTION, function);
}

irjit_function *script_function(irjit_engine *engine, const char *text) {
    char *whole;
    cr_assert_geq(asprintf(&whole, "import torch\n%s", text), 0);
    irjit_module *module = parse_module(engine, "model.py", whole);
    free(whole);
    return new_function(module, (irjit_function_options){0});
}

irjit_value *keep(irjit_value *value) {
    return keep_handle(VALUE, value);
}

irjit_value *integer(int64_t number) {
    irjit_value *value;
    OK(irjit_int_create(NULL, number, &value));
    return keep(value);
}

irjit_value *real(double number) {
    irjit_value *value;
    OK(irjit_float_create(NULL, number, &value));
    return keep(value);
}

irjit_value *counting(int32_t rank, const int64_t *sizes) {
    irjit_value *value;
    OK(irjit_tensor_create(NULL, IRJIT_F32, rank, sizes, &value));
    for (size_t i = 0, count = irjit_value_count(value); i < count; i++)
        ((float *)irjit_tensor_data(value))[i] = (float)i;
    return keep(value);
}

irjit_value *vector(size_t count, const float *numbers) {
    irjit_value *value = counting(SIZES((int64_t)count));
    memcpy(irjit_tensor_data(value), numbers, count * sizeof(float));
    return value;
}

irjit_value *wrap(float *data, int32_t rank, const int64_t *sizes, const int64_t *strides) {
    irjit_value *value;
    OK(irjit_tensor_wrap(NULL, IRJIT_F32, rank, sizes, strides, data, NULL, NULL, &value));
    return keep(value);
}

irjit_value *call(irjit_function *function, irjit_value *const *arguments, size_t count) {
    irjit_value *result;
    OK(irjit_call(function, arguments, count, NULL, &result));
    return keep(result);
}

const char *dump(irjit_function *function, const char *stage) {
    irjit_value *text;
    OK(irjit_function_dump(function, NULL, 0, NULL, stage, &text));
    return irjit_value_string(keep(text));
}

irjit_statistics statistics_of(const irjit_engine *engine) {
    irjit_statistics statistics = {.size = sizeof statistics};
    irjit_engine_statistics(engine, &statistics);
    return statistics;
}

void expect_floats(const irjit_value *tensor, size_t count, const float *numbers) {
    cr_assert_eq(irjit_tensor_dtype(tensor), IRJIT_F32);
    cr_assert_eq(irjit_value_count(tensor), count);
    const float *data = irjit_tensor_data(tensor);
    for (size_t i = 0; i < count; i++)
        cr_assert_leq(fabsf(data[i] - numbers[i]), 1e-6F * fabsf(numbers[i]),
                      "element %zu is %g, not %g", i, data[i], numbers[i]);
}
