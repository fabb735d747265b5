#include <irjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The library has a function of this name inside, which a host must be free to define too. */
void fail(irjit_error *error) {
    fprintf(stderr, "%s\n", irjit_error_message(error));
    exit(1);
}

static void check(irjit_error *error) {
    if (error)
        fail(error);
}

int main(void) {
    const char *script = "def main(x):\n    return (x * x).sum()\n";
    float data[] = {1, 2, 3};
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    irjit_value *x;
    irjit_value *sum;
    check(irjit_engine_create(NULL, &engine));
    check(irjit_module_parse(engine, "squares.py", script, strlen(script), &module));
    check(irjit_function_create(module, NULL, &function));
    check(irjit_tensor_wrap(engine, IRJIT_F32, 1, (int64_t[]){3}, NULL, data, NULL, NULL, &x));
    check(irjit_call(function, &x, 1, NULL, &sum));
    printf("%g\n", *(float *)irjit_tensor_data(sum));
    irjit_value_destroy(sum);
    irjit_value_destroy(x);
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    return 0;
}
