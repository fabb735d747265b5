/* usage: clamp_layer MODEL VALUE LIMIT INPUT.npy...
 *
 * Edits a loaded model: one of its named f32 values is probed, and then clamped to [-LIMIT, LIMIT].
 * Without inputs, the model gets the vector 0, 1, 2, 3. */
#include <irjit.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_INPUTS = 8 };

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(EXIT_FAILURE);
}

/* The kernel of an operator that passes its tensor on, and prints the largest element. */
static int probe(void *name, const irjit_operand *inputs, size_t input_count,
                 const irjit_operand *outputs, size_t output_count) {
    if (input_count != 1 || output_count != 1 || inputs->dtype != IRJIT_F32)
        return 1;
    int64_t count = 1;
    for (int32_t axis = 0; axis < inputs->rank; axis++)
        count *= inputs->sizes[axis];
    const float *x = inputs->data;
    int64_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        ((float *)outputs->data)[i] = x[i];
        largest = x[i] > x[largest] ? i : largest;
    }
    if (count)
        printf("%s reaches %.4g\n", (const char *)name, x[largest]);
    return 0;
}

static irjit_wire *add_number(irjit_graph *graph, double number) {
    irjit_value *value;
    irjit_wire *wire;
    check(irjit_float_create(NULL, number, &value));
    check(irjit_graph_add_constant(graph, NULL, value, &wire));
    irjit_value_destroy(value);
    return wire;
}

/* Sends all uses of the first input through a new node. */
static void splice(irjit_graph *graph, const char *operator_name, irjit_wire **inputs,
                   size_t count) {
    irjit_node_options options = {.size = sizeof options, .debug_text = "added by clamp_layer"};
    irjit_node *node;
    check(irjit_node_create(graph, operator_name, inputs, count, &options, &node));
    check(irjit_graph_reroute(graph, inputs[0], node, NULL, 0, NULL));
}

static void run(irjit_module *module, char **paths, int count) {
    float numbers[] = {0, 1, 2, 3};
    irjit_value *inputs[MOST_INPUTS] = {0};
    for (int i = 0; i < count; i++)
        check(irjit_tensor_load(NULL, paths[i], &inputs[i]));
    if (!count)
        check(irjit_tensor_wrap(NULL, IRJIT_F32, 1, (int64_t[]){4}, NULL, numbers, NULL, NULL,
                                inputs));
    irjit_function *function;
    irjit_value *result;
    check(irjit_function_create(module, NULL, &function));
    check(irjit_call(function, inputs, count ? count : 1, NULL, &result));
    if (irjit_tensor_dtype(result) == IRJIT_F32 && irjit_value_count(result))
        printf("the result starts with %.4g\n", *(float *)irjit_tensor_data(result));
    irjit_value_destroy(result);
    irjit_function_destroy(function);
    for (int i = 0; i < MOST_INPUTS; i++)
        irjit_value_destroy(inputs[i]);
}

int main(int count, char **arguments) {
    if (count < 4 || count > 4 + MOST_INPUTS) {
        fputs("usage: clamp_layer MODEL VALUE LIMIT INPUT.npy...\n", stderr);
        return 2;
    }
    irjit_engine *engine;
    check(irjit_engine_create(NULL, &engine));
    check(irjit_operator_define(engine, &(irjit_operator_options){
                                            .size = sizeof(irjit_operator_options),
                                            .schema = "host::probe(Tensor x) -> Tensor",
                                            .kernel = probe,
                                            .context = arguments[2],
                                        }));
    irjit_module *module;
    irjit_graph *graph;
    check(irjit_module_load(engine, arguments[1], &module));
    check(irjit_module_graph(module, NULL, &graph));
    irjit_wire *layer = irjit_graph_find(graph, arguments[2]);
    if (!layer) {
        fprintf(stderr, "%s has no value named '%s'\n", arguments[1], arguments[2]);
        exit(EXIT_FAILURE);
    }

    /* Each new node goes right after the layer, so the probe comes to stand before the clamp. */
    double limit = strtod(arguments[3], NULL);
    splice(graph, "aten::clamp",
           (irjit_wire *[]){layer, add_number(graph, -limit), add_number(graph, limit)}, 3);
    splice(graph, "host::probe", &layer, 1);
    run(module, arguments + 4, count - 4);

    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    return EXIT_SUCCESS;
}
