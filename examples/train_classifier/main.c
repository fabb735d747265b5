/* Trains a small network to tell three interleaved spirals apart, and fails unless it gets 98% of
 * new points right. usage: train_classifier network.py */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <irjit.h>

enum { CLASSES = 3, HIDDEN = 32, BATCH = 256, TEST_POINTS = 3000, STEPS = 1500, WEIGHTS = 5 };

static const irjit_call_options no_grad = {.size = sizeof no_grad, .no_grad = true};

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(1);
}

/* In [0, 1), and the same on every machine. */
static float uniform(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (float)(state >> 40) / (1 << 24);
}

static irjit_value *zeros(irjit_dtype dtype, int64_t rows, int64_t columns) {
    irjit_value *tensor;
    check(irjit_tensor_create(NULL, dtype, columns ? 2 : 1, (int64_t[]){rows, columns}, &tensor));
    return tensor;
}

/* Calls a function of (points, labels, weights) on new points. */
static irjit_value *call_on_sample(irjit_function *function, int64_t count, irjit_value *weights,
                                   const irjit_call_options *options) {
    irjit_value *arguments[] = {zeros(IRJIT_F32, count, 2), zeros(IRJIT_I64, count, 0), weights};
    float *points = irjit_tensor_data(arguments[0]);
    int64_t *labels = irjit_tensor_data(arguments[1]);
    for (int64_t i = 0; i < count; i++) {
        labels[i] = i % CLASSES;
        float radius = 0.2F + 1.8F * uniform();
        float angle = 6.2831853F * (float)labels[i] / CLASSES + 2.5F * radius + uniform();
        points[2 * i] = radius * cosf(angle);
        points[2 * i + 1] = radius * sinf(angle);
    }
    irjit_value *result;
    check(irjit_call(function, arguments, 3, options, &result));
    irjit_value_destroy(arguments[0]);
    irjit_value_destroy(arguments[1]);
    return result;
}

static irjit_function *find(irjit_module *module, const char *name) {
    irjit_function_options options = {.size = sizeof options, .name = name};
    irjit_function *function;
    check(irjit_function_create(module, &options, &function));
    return function;
}

static void train(irjit_module *module, irjit_value *weights, irjit_value *const *velocities) {
    irjit_function *loss = find(module, "loss");
    irjit_function *descend = find(module, "descend");
    for (int step = 0; step < STEPS; step++) {
        irjit_value *value = call_on_sample(loss, BATCH, weights, NULL);
        check(irjit_backward(&value, NULL, 1, NULL));
        if (step % 250 == 0)
            printf("step %4d: loss %.4f\n", step, *(const float *)irjit_tensor_data(value));
        irjit_value_destroy(value);
        for (int i = 0; i < WEIGHTS; i++) {
            irjit_value *weight = irjit_value_item(weights, i);
            irjit_value *arguments[] = {weight, velocities[i], irjit_tensor_grad(weight)};
            check(irjit_call(descend, arguments, 3, &no_grad, NULL));
            irjit_value_destroy(arguments[2]);
            irjit_tensor_clear_grad(weight);
        }
    }
    irjit_function_destroy(descend);
    irjit_function_destroy(loss);
}

int main(int count, char **words) {
    irjit_engine *engine;
    irjit_module *module;
    check(irjit_engine_create(NULL, &engine));
    check(irjit_module_load(engine, count > 1 ? words[1] : "network.py", &module));

    const int64_t shapes[WEIGHTS][2] = {
        {HIDDEN, 2}, {HIDDEN}, {HIDDEN, HIDDEN}, {HIDDEN}, {CLASSES, HIDDEN}};
    irjit_value *items[WEIGHTS];
    irjit_value *velocities[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++) {
        items[i] = zeros(IRJIT_F32, shapes[i][0], shapes[i][1]);
        velocities[i] = zeros(IRJIT_F32, shapes[i][0], shapes[i][1]);
        float scale = shapes[i][1] == HIDDEN ? 0.3F : 1;
        for (size_t j = 0; j < irjit_value_count(items[i]); j++)
            ((float *)irjit_tensor_data(items[i]))[j] = scale * (2 * uniform() - 1);
        check(irjit_tensor_set_requires_grad(items[i], true));
    }
    irjit_value *weights;
    check(irjit_container_create(engine, IRJIT_LIST, items, WEIGHTS, &weights));
    train(module, weights, velocities);

    irjit_function *accuracy = find(module, "accuracy");
    irjit_value *result = call_on_sample(accuracy, TEST_POINTS, weights, &no_grad);
    double share = irjit_value_float(result);
    printf("accuracy on new points: %.1f%%\n", 100 * share);

    irjit_value_destroy(result);
    irjit_function_destroy(accuracy);
    irjit_value_destroy(weights);
    for (int i = 0; i < WEIGHTS; i++) {
        irjit_value_destroy(items[i]);
        irjit_value_destroy(velocities[i]);
    }
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    return share >= 0.98 ? 0 : 1;
}
