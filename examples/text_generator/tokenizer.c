/* Text is cut into words, and a word starts as one token for each byte. Tokens are numbered in the
 * order in which they were learnt, so the two neighbours that join into the lowest number merge
 * first. */
#include "tokenizer.h"

#include <ctype.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *bytes;
    size_t length;
} Token;

struct Tokenizer {
    json_t *numbers; /* by a token's bytes */
    size_t count;
    Token tokens[];
};

/* The vocabulary spells each byte that cannot be seen as a character from 256 on, in order. */
static char byte_of(int character) {
    if (character < 256)
        return (char)character;
    int rank = character - 256;
    return (char)(rank <= ' ' ? rank : rank < 67 ? rank - 33 + 127 : 173);
}

static Token read_token(const char *spelling) {
    Token token = {.bytes = malloc(strlen(spelling) + 1)};
    for (const unsigned char *next = (const unsigned char *)spelling; token.bytes && *next;) {
        int character = *next++;
        if (character >= 0xc0)
            character = (character & 0x1f) << 6 | (*next++ & 0x3f);
        token.bytes[token.length++] = byte_of(character);
    }
    return token;
}

Tokenizer *tokenizer_load(const char *path) {
    json_error_t error;
    json_t *file = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    size_t count = json_object_size(file);
    Tokenizer *tokenizer = count ? calloc(1, sizeof *tokenizer + count * sizeof(Token)) : NULL;
    if (!tokenizer) {
        fprintf(stderr, "%s: %s\n", path, file ? "this is not a vocabulary" : error.text);
        json_decref(file);
        return NULL;
    }
    tokenizer->numbers = json_object();
    tokenizer->count = count;
    const char *spelling;
    json_t *number;
    json_object_foreach (file, spelling, number) {
        size_t index = (size_t)json_integer_value(number);
        if (index >= count || tokenizer->tokens[index].bytes)
            continue;
        Token token = tokenizer->tokens[index] = read_token(spelling);
        json_object_setn_nocheck(tokenizer->numbers, token.bytes, token.length, number);
    }
    json_decref(file);
    return tokenizer;
}

void tokenizer_destroy(Tokenizer *tokenizer) {
    for (size_t i = 0; i < tokenizer->count; i++)
        free(tokenizer->tokens[i].bytes);
    json_decref(tokenizer->numbers);
    free(tokenizer);
}

typedef enum { END, SPACE, LETTER, DIGIT, SIGN } Kind;

/* Every character beyond ASCII counts as a letter. */
static Kind kind_of(char character) {
    unsigned char byte = (unsigned char)character;
    if (byte >= 0x80 || isalpha(byte))
        return LETTER;
    return !byte ? END : isspace(byte) ? SPACE : isdigit(byte) ? DIGIT : SIGN;
}

/* A word is a contraction, or a run of one kind of character after at most one space. */
static size_t word_length(const char *text) {
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++)
        if (!strncmp(text, contractions[i], strlen(contractions[i])))
            return strlen(contractions[i]);
    size_t length = text[0] == ' ' && text[1];
    Kind kind = kind_of(text[length]);
    while (kind_of(text[length]) == kind)
        length++;
    bool leaves_last_space = kind == SPACE && text[length] && length > 1;
    return length - leaves_last_space;
}

static int64_t number_of(const Tokenizer *tokenizer, const char *bytes, size_t length) {
    const json_t *number = json_object_getn(tokenizer->numbers, bytes, length);
    return number ? json_integer_value(number) : INT64_MAX;
}

/* Until the end, `parts` holds the length of each token. */
static size_t encode_word(const Tokenizer *tokenizer, const char *word, size_t count,
                          int64_t *parts) {
    for (size_t i = 0; i < count; i++)
        parts[i] = 1;
    for (;;) {
        int64_t lowest = INT64_MAX;
        size_t best = 0;
        const char *start = word;
        for (size_t i = 0; i + 1 < count; start += parts[i++]) {
            int64_t joined = number_of(tokenizer, start, (size_t)(parts[i] + parts[i + 1]));
            best = joined < lowest ? i : best;
            lowest = joined < lowest ? joined : lowest;
        }
        if (lowest == INT64_MAX)
            break;
        parts[best + 1] += parts[best];
        memmove(parts + best, parts + best + 1, (--count - best) * sizeof *parts);
    }
    for (size_t i = 0; i < count; i++) {
        size_t length = (size_t)parts[i];
        parts[i] = number_of(tokenizer, word, length);
        word += length;
    }
    return count;
}

size_t tokenizer_encode(const Tokenizer *tokenizer, const char *text, int64_t *tokens) {
    size_t count = 0;
    while (*text) {
        size_t length = word_length(text);
        count += encode_word(tokenizer, text, length, tokens + count);
        text += length;
    }
    return count;
}

void tokenizer_print(const Tokenizer *tokenizer, int64_t token, FILE *stream) {
    if ((size_t)token < tokenizer->count)
        fwrite(tokenizer->tokens[token].bytes, 1, tokenizer->tokens[token].length, stream);
}
