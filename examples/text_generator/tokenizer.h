/* GPT-2's byte-pair encoding, from a vocab.json or a tokenizer.json. Text is UTF-8, and LC_CTYPE
 * must say so. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Tokenizer Tokenizer;

enum { NO_TOKEN = INT32_MAX };

/* NULL, after a message on standard error, if the file is not a vocabulary. */
Tokenizer *tokenizer_load(const char *path);
void tokenizer_destroy(Tokenizer *tokenizer);

/* Returns how many tokens it wrote, which is at most one for each byte of the text. Text never
 * becomes a special token, such as <|endoftext|>. */
size_t tokenizer_encode(const Tokenizer *tokenizer, const char *text, int64_t *tokens);
/* The token that is exactly this text, or NO_TOKEN. */
int64_t tokenizer_find(const Tokenizer *tokenizer, const char *text);
void tokenizer_print(const Tokenizer *tokenizer, int64_t token, FILE *stream);
