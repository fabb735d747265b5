#include "script/host.h"

#include <stdio.h>
#include <string.h>

#include "support/file.h"

void assert_succeeds(irjit_error *error) {
    cr_assert_null(error, "%s", error ? irjit_error_message(error) : "");
}

void assert_error_has(irjit_error *error, const char *fragment) {
    cr_assert_not_null(error, "expected an error with '%s'", fragment);
    cr_assert_not_null(strstr(irjit_error_message(error), fragment), "'%s' lacks '%s'",
                       irjit_error_message(error), fragment);
    irjit_error_destroy(error);
}

static void record_line(void *context, const char *line) {
    Host *host = context;
    size_t length = strlen(host->printed);
    snprintf(host->printed + length, sizeof host->printed - length, "%s\n", line);
}

void host_start(Host *host, bool interpret) {
    *host = (Host){0};
    irjit_engine_options options = {.size = sizeof options,
                                    .threads = 1,
                                    .interpret = interpret,
                                    .cache_folder = "",
                                    .context = host,
                                    .print = record_line};
    assert_succeeds(irjit_engine_create(&options, &host->engine));
}

void host_stop(Host *host) {
    irjit_module_destroy(host->module);
    irjit_engine_destroy(host->engine);
}

irjit_error *host_parse(Host *host, const char *name, const char *text) {
    irjit_module_destroy(host->module);
    return irjit_module_parse(host->engine, name, text, strlen(text), &host->module);
}

irjit_error *host_call(Host *host, const char *function, irjit_value **result) {
    irjit_function_options options = {.size = sizeof options, .name = function};
    irjit_function *callee;
    irjit_error *error = irjit_function_create(host->module, &options, &callee);
    if (error)
        return error;
    static const float elements[] = {1, -2, 3, 4, 5, -6};
    irjit_value *arguments[3];
    assert_succeeds(irjit_tensor_create(NULL, IRJIT_F32, 2, (int64_t[]){2, 3}, &arguments[0]));
    memcpy(irjit_tensor_data(arguments[0]), elements, sizeof elements);
    assert_succeeds(irjit_int_create(NULL, 3, &arguments[1]));
    assert_succeeds(irjit_float_create(NULL, 0.5, &arguments[2]));
    size_t count = 0;
    while (count < 3 && irjit_function_parameter(callee, count))
        count++;
    error = irjit_call(callee, arguments, count, NULL, result);
    for (size_t i = 0; i < 3; i++)
        irjit_value_destroy(arguments[i]);
    irjit_function_destroy(callee);
    return error;
}

const char *error_of(const char *name, const char *text, bool interpret) {
    Host host;
    host_start(&host, interpret);
    irjit_error *error = host_parse(&host, name, text);
    if (!error)
        error = host_call(&host, NULL, NULL);
    const char *message = arena_string(test_arena(), error ? irjit_error_message(error) : "");
    irjit_error_destroy(error);
    host_stop(&host);
    return message;
}

double number_from(const char *name, const char *text) {
    Host host;
    host_start(&host, true);
    assert_succeeds(host_parse(&host, name, text));
    irjit_value *result;
    assert_succeeds(host_call(&host, NULL, &result));
    double number = irjit_value_float(result);
    if (irjit_value_kind(result) == IRJIT_TENSOR) {
        irjit_value *wide;
        cr_assert_eq(irjit_value_count(result), 1);
        assert_succeeds(irjit_tensor_convert(NULL, result, IRJIT_F64, &wide));
        number = *(double *)irjit_tensor_data(wide);
        irjit_value_destroy(wide);
    }
    irjit_value_destroy(result);
    host_stop(&host);
    return number;
}

const char *file_text(const char *path) {
    Bytes bytes = file_map(test_arena(), path);
    return arena_substring(test_arena(), (const char *)bytes.data, bytes.size);
}
