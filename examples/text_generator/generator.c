/* The model takes input_ids, attention_mask, perhaps position_ids, and the cache. It gives the
 * logits and then the next cache, which is tied to those inputs as state. So the engine keeps the
 * cache, starts it empty and updates it in place. Lengths differ from call to call, so the engine
 * soon compiles the model for any length, and then never again. */
#include "generator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PARAMETERS = 256, LONGEST_TIE = 128 };

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(1);
}

static bool is_cache(const irjit_port *port) {
    return port->rank == 4;
}

/* The parts of the cache are in the same order among the inputs as among the outputs. */
static void tie_cache(Generator *generator) {
    irjit_function *plain;
    check(irjit_function_create(generator->module, NULL, &plain));
    char texts[MOST_PARAMETERS][LONGEST_TIE];
    const char *ties[MOST_PARAMETERS];
    size_t count = 0;
    for (size_t i = 0; i < MOST_PARAMETERS; i++) {
        const irjit_port *port = irjit_function_parameter(plain, i);
        if (!port || !is_cache(port))
            continue;
        snprintf(texts[count], LONGEST_TIE, "%s=output_%zu", port->name, count + 1);
        ties[count] = texts[count];
        count++;
    }
    irjit_function_destroy(plain);
    irjit_function_options options = {.size = sizeof options, .state = ties, .state_count = count};
    check(irjit_function_create(generator->module, &options, &generator->function));
}

Generator generator_load(const char *path) {
    Generator generator = {0};
    check(irjit_engine_create(NULL, &generator.engine));
    check(irjit_module_load(generator.engine, path, &generator.module));
    tie_cache(&generator);
    return generator;
}

static irjit_value *progression(irjit_engine *engine, int64_t count, int64_t first, int64_t step) {
    irjit_value *row;
    check(irjit_tensor_create(engine, IRJIT_I64, 2, (int64_t[]){1, count}, &row));
    int64_t *numbers = irjit_tensor_data(row);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = first + i * step;
    return row;
}

static int64_t likeliest_token(const irjit_value *logits) {
    if (irjit_tensor_dtype(logits) != IRJIT_F32 || irjit_tensor_rank(logits) != 3) {
        fprintf(stderr, "the model must give f32 logits and a cache\n");
        exit(1);
    }
    int64_t choices = irjit_tensor_sizes(logits)[2];
    const float *last = (float *)irjit_tensor_data(logits) + irjit_value_count(logits) - choices;
    int64_t best = 0;
    for (int64_t token = 1; token < choices; token++)
        best = last[token] > last[best] ? token : best;
    return best;
}

int64_t generator_next(Generator *generator, int64_t *tokens, int64_t count) {
    irjit_engine *engine = generator->engine;
    irjit_value *arguments[MOST_PARAMETERS] = {0};
    size_t given = 0;
    for (; given < MOST_PARAMETERS; given++) {
        const irjit_port *port = irjit_function_parameter(generator->function, given);
        if (!port)
            break;
        if (!strcmp(port->name, "input_ids")) {
            check(irjit_tensor_wrap(engine, IRJIT_I64, 2, (int64_t[]){1, count}, NULL, tokens, NULL,
                                    NULL, &arguments[given]));
        } else if (!strcmp(port->name, "attention_mask")) {
            arguments[given] = progression(engine, generator->past + count, 1, 0);
        } else if (!strcmp(port->name, "position_ids")) {
            arguments[given] = progression(engine, count, generator->past, 1);
        } else if (is_cache(port) && port->sizes[2] > 0 &&
                   generator->past + count > port->sizes[2]) {
            fprintf(stderr, "\nthe cache is full: it holds %lld tokens\n",
                    (long long)port->sizes[2]);
            exit(1);
        }
    }
    irjit_value *result;
    check(irjit_call(generator->function, arguments, given, NULL, &result));
    generator->past += count;
    int64_t token = likeliest_token(irjit_value_item(result, 0));
    irjit_value_destroy(result);
    for (size_t i = 0; i < given; i++)
        irjit_value_destroy(arguments[i]);
    return token;
}

int64_t generator_compilations(const Generator *generator) {
    irjit_statistics statistics = {.size = sizeof statistics};
    irjit_engine_statistics(generator->engine, &statistics);
    return statistics.compilations;
}

void generator_destroy(Generator *generator) {
    irjit_function_destroy(generator->function);
    irjit_module_destroy(generator->module);
    irjit_engine_destroy(generator->engine);
}
