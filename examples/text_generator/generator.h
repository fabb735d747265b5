/* Runs a language model that keeps a cache of keys and values, and picks its likeliest tokens. */
#pragma once

#include <irjit.h>

typedef struct {
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    int64_t past; /* how many tokens the cache holds */
} Generator;

/* After an error, these print it and end the program. */
Generator generator_load(const char *path);
/* Adds the tokens to the cache, and returns the one that is likeliest to follow. */
int64_t generator_next(Generator *generator, int64_t *tokens, int64_t count);

int64_t generator_compilations(const Generator *generator);
void generator_destroy(Generator *generator);
