/* Calls a script's `main` in the default floating-point state, and then in an upset one on one
 * thread and on two. Exits with 0 if all give the same bits, or the same error.
 *
 * usage: upset_call SCRIPT ARGUMENT..
 * An argument is tensor:FILE, leaf:FILE for one that gets a gradient, int:N, bool:N or float:X. */
#include <irjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/upset.h"

enum { MOST_ARGUMENTS = 32 };

typedef struct {
    irjit_value *arguments[MOST_ARGUMENTS];
    irjit_value *gradients[MOST_ARGUMENTS];
    irjit_value *result;
    irjit_error *error;
} Outcome;

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    exit(2);
}

static irjit_value *read_argument(const char *argument) {
    const char *text = strchr(argument, ':') + 1;
    irjit_value *value;
    if (*argument == 'i')
        check(irjit_int_create(NULL, strtoll(text, NULL, 10), &value));
    else if (*argument == 'b')
        check(irjit_bool_create(NULL, *text != '0', &value));
    else if (*argument == 'f')
        check(irjit_float_create(NULL, strtod(text, NULL), &value));
    else
        check(irjit_tensor_load(NULL, text, &value));
    if (*argument == 'l')
        check(irjit_tensor_set_requires_grad(value, true));
    return value;
}

static irjit_error *differentiate(Outcome *outcome, size_t count) {
    irjit_value *first = outcome->result;
    while (irjit_value_item(first, 0))
        first = irjit_value_item(first, 0);
    if (!irjit_tensor_requires_grad(first))
        return NULL;
    irjit_error *error = irjit_backward(&first, NULL, 1, NULL);
    for (size_t i = 0; i < count; i++)
        outcome->gradients[i] = irjit_tensor_grad(outcome->arguments[i]);
    return error;
}

static void run(Outcome *outcome, const char *path, size_t count, int threads) {
    irjit_engine_options options = {.size = sizeof options, .threads = threads};
    irjit_function_options entry = {.size = sizeof entry, .name = "main"};
    irjit_engine *engine;
    irjit_module *module = NULL;
    irjit_function *function = NULL;
    check(irjit_engine_create(&options, &engine));
    irjit_error *error = irjit_module_load(engine, path, &module);
    error = error ? error : irjit_function_create(module, &entry, &function);
    error = error ? error : irjit_call(function, outcome->arguments, count, NULL, &outcome->result);
    outcome->error = error ? error : differentiate(outcome, count);
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
}

static bool have_same_bits(const irjit_value *a, const irjit_value *b) {
    if (!a || !b)
        return a == b;
    irjit_kind kind = irjit_value_kind(a);
    size_t count = irjit_value_count(a);
    if (kind != irjit_value_kind(b) || count != irjit_value_count(b))
        return false;
    if (kind == IRJIT_STRING)
        return !strcmp(irjit_value_string(a), irjit_value_string(b));
    if (kind == IRJIT_TENSOR)
        return irjit_tensor_dtype(a) == irjit_tensor_dtype(b) &&
               (!count || !memcmp(irjit_tensor_data(a), irjit_tensor_data(b),
                                  count * irjit_dtype_size(irjit_tensor_dtype(a))));
    for (size_t i = 0; i < count; i++)
        if (!have_same_bits(irjit_value_item(a, i), irjit_value_item(b, i)))
            return false;
    union {
        double reals[2];
        uint64_t bits[2];
    } numbers = {{irjit_value_float(a), irjit_value_float(b)}};
    return numbers.bits[0] == numbers.bits[1] && irjit_value_int(a) == irjit_value_int(b);
}

static bool agree(const Outcome *a, const Outcome *b) {
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        if (!have_same_bits(a->arguments[i], b->arguments[i]) ||
            !have_same_bits(a->gradients[i], b->gradients[i]))
            return false;
    return have_same_bits(a->result, b->result) &&
           !strcmp(irjit_error_message(a->error), irjit_error_message(b->error));
}

int main(int count, char **arguments) {
    static Outcome outcomes[3];
    if (count < 2 || count > MOST_ARGUMENTS)
        return 2;
    for (int threads = 0; threads <= 2; threads++) {
        Outcome *outcome = &outcomes[threads];
        for (int i = 2; i < count; i++)
            outcome->arguments[i - 2] = read_argument(arguments[i]);
        if (threads)
            upset_float_state(FE_ALL_EXCEPT);
        uint64_t state = read_float_state();
        run(outcome, arguments[1], count - 2, threads ? threads : 1);
        bool is_kept = read_float_state() == state;
        fesetenv(FE_DFL_ENV);
        if (!is_kept || !agree(outcome, outcomes)) {
            fprintf(stderr, "with %d threads, %s\n", threads,
                    is_kept ? "the results differ" : "the state has changed");
            return 1;
        }
    }
    return puts(irjit_error_message(outcomes->error)) < 0;
}
