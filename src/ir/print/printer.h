/* What the two forms of output share: the spelling of one graph's names, types and attributes. */
#pragma once

#include "ir/print.h"

typedef struct {
    Text *text;
    Arena *arena; /* scratch */
    const Graph *graph;
    PrintOptions options;
    const char **values;    /* spellings, by id */
    const char **variables; /* spellings, by variable */
    Map taken;              /* the names of values */
    Map suffixes;           /* from a name to the last suffix that was tried after it */
} Printer;

Printer printer_create(Arena *arena, Text *text, const Graph *graph, PrintOptions options);

/* `%name : type`, with a suffix if the name is taken. A NULL name gives a number. With `is_exact`,
 * a name that looks as if it had such a suffix is quoted. */
void print_definition(Printer *printer, const Value *value, const char *name, bool is_exact);

/* Bare if the reader takes it for one word, and otherwise quoted. */
void print_word(Text *text, const char *word);
void print_size(const Printer *printer, Size size);
void print_type(const Printer *printer, const Type *type, bool requires_grad);
void print_attribute_value(const Printer *printer, const Attribute *attribute);
/* The operator and its attributes: `prim::reduce[axes=[1], combine=0]`. */
void print_operator(const Printer *printer, const Node *node);
