/* The Hessian of Rosenbrock's function, a row at a time. The gradient is recorded once, and each
 * row is a backward pass through that record, which retain_graph leaves as it was. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <irjit.h>

enum { SIZE = 4 };

static const char script[] =
    "def rosenbrock(x):\n"
    "    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()\n";

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(1);
}

static irjit_value *wrap(irjit_engine *engine, double *numbers) {
    irjit_value *tensor;
    check(irjit_tensor_wrap(engine, IRJIT_F64, 1, (int64_t[]){SIZE}, NULL, numbers, NULL, NULL,
                            &tensor));
    return tensor;
}

static void print_row(irjit_engine *engine, irjit_value *gradient, irjit_value *x, int index) {
    double unit[SIZE] = {0};
    unit[index] = 1;
    irjit_value *seed = wrap(engine, unit);
    irjit_backward_options retaining = {.size = sizeof retaining, .retain_graph = true};
    irjit_value *row;
    check(irjit_gradients(&gradient, &seed, 1, &x, 1, &retaining, &row));
    for (int i = 0; i < SIZE; i++)
        printf("%7.0f", ((const double *)irjit_tensor_data(row))[i] + 0.0);
    printf("\n");
    irjit_value_destroy(row);
    irjit_value_destroy(seed);
}

int main(void) {
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    check(irjit_engine_create(NULL, &engine));
    check(irjit_module_parse(engine, "rosenbrock.py", script, strlen(script), &module));
    check(irjit_function_create(module, NULL, &function));

    double point[SIZE] = {1, 2, 3, 4};
    irjit_value *x = wrap(engine, point);
    check(irjit_tensor_set_requires_grad(x, true));
    irjit_value *height;
    irjit_value *gradient;
    check(irjit_call(function, &x, 1, NULL, &height));
    irjit_backward_options recording = {.size = sizeof recording, .create_graph = true};
    check(irjit_gradients(&height, NULL, 1, &x, 1, &recording, &gradient));
    for (int i = 0; i < SIZE; i++)
        print_row(engine, gradient, x, i);

    irjit_value_destroy(gradient);
    irjit_value_destroy(height);
    irjit_value_destroy(x);
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    return 0;
}
