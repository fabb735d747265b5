/* Conveniences for tests of the public API. What they make is destroyed by host_finish, which each
 * suite runs after every test, so that a leak of the library's stands out. */
#pragma once

#include <criterion/criterion.h>
#include <irjit.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SIZES(...)                                                                                 \
    (int32_t)COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]) {                                      \
        __VA_ARGS__                                                                                \
    }
#define FLOATS(...)                                                                                \
    COUNT(((float[]){__VA_ARGS__})), (float[]) {                                                   \
        __VA_ARGS__                                                                                \
    }
#define VALUES(...) (irjit_value *[]){__VA_ARGS__}, COUNT(((irjit_value *[]){__VA_ARGS__}))
#define WIRES(...) (irjit_wire *[]){__VA_ARGS__}, COUNT(((irjit_wire *[]){__VA_ARGS__}))

#define OK(call)                                                                                   \
    do {                                                                                           \
        irjit_error *unexpected = (call);                                                          \
        if (unexpected)                                                                            \
            cr_assert_fail("%s", irjit_error_message(unexpected));                                 \
    } while (0)

/* Asserts that there is an error of this kind, whose message has the fragment, and destroys it. */
void expect_error(irjit_error *error, irjit_error_kind kind, const char *fragment);
void expect_text(const char *text, const char *fragment);

void host_finish(void);

/* With the disk cache off, unless the options name a folder. */
irjit_engine *new_engine(irjit_engine_options options);
irjit_engine *default_engine(void);
irjit_module *parse_module(irjit_engine *engine, const char *name, const char *text);
irjit_function *new_function(irjit_module *module, irjit_function_options options);
/* The entry of a script, which need not import torch. Its first line is line 2 of model.py. */
irjit_function *script_function(irjit_engine *engine, const char *text);

irjit_value *keep(irjit_value *value);
irjit_value *integer(int64_t number);
irjit_value *real(double number);
/* A copy of the numbers, as a vector of f32. */
irjit_value *vector(size_t count, const float *numbers);
/* An f32 tensor that holds 0, 1, 2.. */
irjit_value *counting(int32_t rank, const int64_t *sizes);
irjit_value *wrap(float *data, int32_t rank, const int64_t *sizes, const int64_t *strides);
irjit_value *call(irjit_function *function, irjit_value *const *arguments, size_t count);
const char *dump(irjit_function *function, const char *stage);
irjit_statistics statistics_of(const irjit_engine *engine);

/* Asserts that a contiguous f32 tensor holds these numbers, to a few units in the last place. */
void expect_floats(const irjit_value *tensor, size_t count, const float *numbers);
