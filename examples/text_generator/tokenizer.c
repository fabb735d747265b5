/* Text is cut into words, and a word starts as one token for each byte. Tokens are numbered in the
 * order in which they were learnt, so the two neighbours that join into the lowest number merge
 * first. */
#include "tokenizer.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

typedef struct {
    char *bytes;
    size_t length;
} Token;

struct Tokenizer {
    json_t *numbers; /* by a token's bytes */
    bool splits_digits;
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

static bool splits_digits(const json_t *file) {
    const json_t *steps = json_object_get(json_object_get(file, "pre_tokenizer"), "pretokenizers");
    return json_is_true(json_object_get(json_array_get(steps, 0), "individual_digits"));
}

Tokenizer *tokenizer_load(const char *path) {
    json_error_t error;
    json_t *file = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    json_t *vocabulary = json_object_get(json_object_get(file, "model"), "vocab");
    if (!vocabulary)
        vocabulary = file;
    size_t count = json_object_size(vocabulary);
    Tokenizer *tokenizer = count ? calloc(1, sizeof *tokenizer + count * sizeof(Token)) : NULL;
    if (!tokenizer) {
        fprintf(stderr, "%s: %s\n", path, file ? "this is not a vocabulary" : error.text);
        json_decref(file);
        return NULL;
    }
    tokenizer->numbers = json_object();
    tokenizer->splits_digits = splits_digits(file);
    tokenizer->count = count;
    const char *spelling;
    json_t *number;
    json_object_foreach (vocabulary, spelling, number) {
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

typedef struct {
    Kind kind;
    size_t length;
} Character;

/* The C library's classes are close to Unicode's. A byte that is not UTF-8 counts as a sign. */
static Character read_character(const char *text) {
    wchar_t wide;
    size_t length = mbrtowc(&wide, text, MB_CUR_MAX, &(mbstate_t){0});
    if (length == 0 || length > MB_CUR_MAX)
        return (Character){length ? SIGN : END, 1};
    wint_t code = (wint_t)wide;
    Kind kind = iswspace(code) ? SPACE : iswdigit(code) ? DIGIT : iswalpha(code) ? LETTER : SIGN;
    return (Character){kind, length};
}

/* Whether spaces before such a character are cut off from it, as they are at the text's end. */
static bool stands_alone(const Tokenizer *tokenizer, Kind kind) {
    return kind == END || (kind == DIGIT && tokenizer->splits_digits);
}

/* A word is a contraction, or a run of one kind of character after at most one space. */
static size_t word_length(const Tokenizer *tokenizer, const char *text) {
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++)
        if (!strncmp(text, contractions[i], strlen(contractions[i])))
            return strlen(contractions[i]);
    size_t length = text[0] == ' ' && !stands_alone(tokenizer, read_character(text + 1).kind);
    Character next = read_character(text + length);
    Kind kind = next.kind;
    if (stands_alone(tokenizer, kind))
        return next.length;
    size_t last = 0;
    for (; next.kind == kind; next = read_character(text + length)) {
        last = length;
        length += next.length;
    }
    bool leaves_last_space = kind == SPACE && last > 0 && !stands_alone(tokenizer, next.kind);
    return leaves_last_space ? last : length;
}

static int64_t number_of(const Tokenizer *tokenizer, const char *bytes, size_t length) {
    const json_t *number = json_object_getn(tokenizer->numbers, bytes, length);
    return number ? json_integer_value(number) : NO_TOKEN;
}

int64_t tokenizer_find(const Tokenizer *tokenizer, const char *text) {
    return number_of(tokenizer, text, strlen(text));
}

/* Until the end, `parts` holds the length of each token. A byte that the vocabulary lacks is left
 * out. */
static size_t encode_word(const Tokenizer *tokenizer, const char *word, size_t count,
                          int64_t *parts) {
    for (size_t i = 0; i < count; i++)
        parts[i] = 1;
    for (;;) {
        int64_t lowest = NO_TOKEN;
        size_t best = 0;
        const char *start = word;
        for (size_t i = 0; i + 1 < count; start += parts[i++]) {
            int64_t joined = number_of(tokenizer, start, (size_t)(parts[i] + parts[i + 1]));
            best = joined < lowest ? i : best;
            lowest = joined < lowest ? joined : lowest;
        }
        if (lowest == NO_TOKEN)
            break;
        parts[best + 1] += parts[best];
        memmove(parts + best, parts + best + 1, (--count - best) * sizeof *parts);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = (size_t)parts[i];
        parts[kept] = number_of(tokenizer, word, length);
        kept += parts[kept] != NO_TOKEN;
        word += length;
    }
    return kept;
}

size_t tokenizer_encode(const Tokenizer *tokenizer, const char *text, int64_t *tokens) {
    size_t count = 0;
    while (*text) {
        size_t length = word_length(tokenizer, text);
        count += encode_word(tokenizer, text, length, tokens + count);
        text += length;
    }
    return count;
}

void tokenizer_print(const Tokenizer *tokenizer, int64_t token, FILE *stream) {
    if ((size_t)token < tokenizer->count)
        fwrite(tokenizer->tokens[token].bytes, 1, tokenizer->tokens[token].length, stream);
}
