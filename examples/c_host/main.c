/* Compiles a script, and calls it on this program's own arrays without a copy. */
#include <irjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char script[] = "def main(points):\n"
                             "    offsets = points[:, None] - points\n"
                             "    return (offsets * offsets).sum(-1).sqrt()\n";

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(EXIT_FAILURE);
}

int main(void) {
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    check(irjit_engine_create(NULL, &engine));
    check(irjit_module_parse(engine, "distances.py", script, strlen(script), &module));
    check(irjit_function_create(module, NULL, &function));

    float points[3][2] = {{0, 0}, {3, 0}, {3, 4}};
    float distances[3][3];
    irjit_value *input;
    irjit_value *output;
    check(irjit_tensor_wrap(engine, IRJIT_F32, 2, (int64_t[]){3, 2}, NULL, points, NULL, NULL,
                            &input));
    check(irjit_tensor_wrap(engine, IRJIT_F32, 2, (int64_t[]){3, 3}, NULL, distances, NULL, NULL,
                            &output));
    irjit_call_options options = {.size = sizeof options, .outputs = &output, .output_count = 1};
    check(irjit_call(function, &input, 1, &options, NULL));
    printf("sides: %g %g %g\n", distances[0][1], distances[1][2], distances[0][2]);

    irjit_value_destroy(output);
    irjit_value_destroy(input);
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    return EXIT_SUCCESS;
}
