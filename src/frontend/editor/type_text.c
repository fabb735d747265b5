/* Types as hosts and the command line write them: f32[batch,3,?], Tensor, int, float, bool, str. */
#include "frontend/editor/editor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support/limits.h"
#include "support/memory.h"

typedef struct {
    Graph *graph;
    const char *path;
    const char *whole;
    const char *at;
} TypeParser;

_Noreturn static void refuse(const TypeParser *parser, const char *problem) {
    fail_in_file(ERROR_INVALID, parser->path,
                 "cannot read the type '%s': %s; write it like f32[batch,3,224,224]", parser->whole,
                 problem);
}

/* The text up to the next bracket or comma, without its blanks. */
static const char *parse_word(TypeParser *parser) {
    parser->at += strspn(parser->at, " ");
    const char *word =
        arena_substring(parser->graph->arena, parser->at, strcspn(parser->at, " [],"));
    parser->at += strlen(word);
    parser->at += strspn(parser->at, " ");
    return word;
}

static Size named_size(Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->variables.count; i++) {
        const char *known = size_as_variable(graph->variables.items[i].size)->name;
        if (known && strcmp(known, name) == 0)
            return graph->variables.items[i].size;
    }
    return graph_add_variable(graph, name, (Range){0, MAX_TENSOR_BYTES}, true);
}

static Size parse_size(TypeParser *parser) {
    const char *word = parse_word(parser);
    if (strcmp(word, "?") == 0)
        return size_constant(SIZE_UNKNOWN);
    if (!strchr("0123456789+-.", *word))
        return named_size(parser->graph, word);
    char *end;
    errno = 0;
    int64_t size = strtoll(word, &end, 10);
    if (!*word || *end || size < 0 || errno)
        refuse(parser, "a size is a whole number or a name");
    return size_constant(size);
}

const Type *parse_type(Graph *graph, const char *path, const char *text) {
    static const TypeKind plain[] = {TYPE_BOOL, TYPE_INT, TYPE_FLOAT, TYPE_STRING, TYPE_TENSOR};
    Arena *arena = graph->arena;
    TypeParser parser = {graph, path, text, text};
    const char *word = parse_word(&parser);
    for (size_t i = 0; !*parser.at && i < COUNT_OF(plain); i++)
        if (strcmp(word, type_string(arena, type_of_kind(plain[i]))) == 0)
            return type_of_kind(plain[i]);
    DType dtype = dtype_from_name(word);
    if (dtype == DTYPE_UNKNOWN)
        refuse(&parser, "the dtype is unknown");
    if (*parser.at++ != '[')
        refuse(&parser, "the sizes are missing");
    Size sizes[MAX_RANK];
    int rank = 0;
    while (*parser.at && *parser.at != ']') {
        if (rank == MAX_RANK)
            refuse(&parser, "it has too many axes");
        sizes[rank++] = parse_size(&parser);
        parser.at += *parser.at == ',';
    }
    if (strcmp(parser.at, "]") != 0)
        refuse(&parser, "it must end with its one ']'");
    return type_tensor(arena, dtype, rank, sizes);
}
