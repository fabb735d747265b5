/* GPT-2's byte-pair encoding, from its vocab.json alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Tokenizer Tokenizer;

/* NULL, after a message on standard error, if the file is not a vocabulary. */
Tokenizer *tokenizer_load(const char *path);
void tokenizer_destroy(Tokenizer *tokenizer);

/* Returns how many tokens it wrote, which is at most one for each byte of the text. */
size_t tokenizer_encode(const Tokenizer *tokenizer, const char *text, int64_t *tokens);
void tokenizer_print(const Tokenizer *tokenizer, int64_t token, FILE *stream);
