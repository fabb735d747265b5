/* Continues a text with a GPT-2 model that keeps a cache of keys and values.
 *
 *     python -m bench pretrained distilgpt2 --export-only --models models
 *     text_generator models/distilgpt2/model.onnx models/distilgpt2/vocab.json "Once upon a time"
 *
 * The model takes input_ids, attention_mask, perhaps position_ids, and then the cache. It gives the
 * logits and then the longer cache, which the next call takes without a copy. The cache is longer
 * in every call, so the engine soon compiles the model for any length, and then never again. */
#include <irjit.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tokenizer.h"

enum { MOST_PARAMETERS = 256, END_OF_TEXT = 50256 };

typedef struct {
    irjit_engine *engine;
    irjit_function *function;
    irjit_value *result; /* of the last call, or NULL */
    int64_t past;        /* how many tokens the cache holds */
} Generator;

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(1);
}

static irjit_value *progression(irjit_engine *engine, int64_t count, int64_t first, int64_t step) {
    irjit_value *row;
    check(irjit_tensor_create(engine, IRJIT_I64, 2, (int64_t[]){1, count}, &row));
    int64_t *numbers = irjit_tensor_data(row);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = first + i * step;
    return row;
}

/* The part of the cache that is output number `output`. It is empty before the first call. */
static irjit_value *cache_part(const Generator *generator, const irjit_port *port, size_t output) {
    if (generator->result)
        return irjit_value_share(irjit_value_item(generator->result, output));
    if (port->rank != 4) {
        fprintf(stderr, "the input '%s' is %s, and not part of a cache\n", port->name, port->type);
        exit(1);
    }
    irjit_value *empty;
    int64_t sizes[] = {1, port->sizes[1], 0, port->sizes[3]};
    check(irjit_tensor_create(generator->engine, port->dtype, 4, sizes, &empty));
    return empty;
}

static void feed(Generator *generator, int64_t *tokens, int64_t count) {
    irjit_engine *engine = generator->engine;
    irjit_value *arguments[MOST_PARAMETERS];
    size_t given = 0;
    for (size_t output = 1; given < MOST_PARAMETERS; given++) {
        const irjit_port *port = irjit_function_parameter(generator->function, given);
        if (!port)
            break;
        if (!strcmp(port->name, "input_ids"))
            check(irjit_tensor_wrap(engine, IRJIT_I64, 2, (int64_t[]){1, count}, NULL, tokens, NULL,
                                    NULL, &arguments[given]));
        else if (!strcmp(port->name, "attention_mask"))
            arguments[given] = progression(engine, generator->past + count, 1, 0);
        else if (!strcmp(port->name, "position_ids"))
            arguments[given] = progression(engine, count, generator->past, 1);
        else
            arguments[given] = cache_part(generator, port, output++);
    }
    irjit_value_destroy(generator->result);
    check(irjit_call(generator->function, arguments, given, NULL, &generator->result));
    generator->past += count;
    for (size_t i = 0; i < given; i++)
        irjit_value_destroy(arguments[i]);
}

static int64_t likeliest_token(const Generator *generator) {
    const irjit_value *logits = irjit_value_item(generator->result, 0);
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

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void generate(Generator *generator, const Tokenizer *tokenizer, int64_t *tokens,
                     int64_t count, long most) {
    int64_t compilations = 0;
    long made = 0;
    long compiled_at = 0;
    double start = seconds();
    while (made < most) {
        feed(generator, tokens, count);
        made++;
        irjit_statistics statistics = {.size = sizeof statistics};
        irjit_engine_statistics(generator->engine, &statistics);
        if (statistics.compilations > compilations) {
            compilations = statistics.compilations;
            compiled_at = made;
            start = seconds();
        }
        tokens[0] = likeliest_token(generator);
        count = 1;
        if (tokens[0] == END_OF_TEXT)
            break;
        tokenizer_print(tokenizer, tokens[0], stdout);
        fflush(stdout);
    }
    putchar('\n');
    fflush(stdout);
    fprintf(stderr, "%lld compilations, the last for token %ld; then %.1f tokens a second\n",
            (long long)compilations, compiled_at,
            (double)(made - compiled_at) / (seconds() - start));
}

int main(int argc, char **argv) {
    long most = argc == 5 ? strtol(argv[4], NULL, 10) : 50;
    if (argc < 4 || argc > 5 || !*argv[3] || most < 1) {
        fprintf(stderr, "usage: %s MODEL.onnx VOCAB.json PROMPT [TOKENS]\n", argv[0]);
        return 2;
    }
    Generator generator = {0};
    irjit_module *module;
    check(irjit_engine_create(NULL, &generator.engine));
    check(irjit_module_load(generator.engine, argv[1], &module));
    check(irjit_function_create(module, NULL, &generator.function));

    Tokenizer *tokenizer = tokenizer_load(argv[2]);
    int64_t *tokens = calloc(strlen(argv[3]), sizeof *tokens);
    if (!tokenizer || !tokens)
        exit(1);
    size_t count = tokenizer_encode(tokenizer, argv[3], tokens);
    fputs(argv[3], stdout);
    generate(&generator, tokenizer, tokens, (int64_t)count, most);

    free(tokens);
    tokenizer_destroy(tokenizer);
    irjit_value_destroy(generator.result);
    irjit_function_destroy(generator.function);
    irjit_module_destroy(module);
    irjit_engine_destroy(generator.engine);
    return 0;
}
