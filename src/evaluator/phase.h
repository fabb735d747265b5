/* What phases.c finds, and merge_phases.c makes one graph of. */
#pragma once

#include "evaluator/phases.h"

enum { MOST_PHASES = 4 };

/* A size that changes from call to call. */
typedef struct {
    Size variable;
    Size capacity;
    Size first; /* its value when the phase is entered */
} Length;

typedef struct {
    Datum form;
    VECTOR(Length) lengths;
    Graph *graph;
    size_t first_parameter; /* the placeholders of the form follow in order */
    Datum next_form;        /* what it leaves; `slot` indexes `next_values` */
    ValueVector next_values;
    size_t output_count;
} Phase;

struct Phases {
    Arena *arena;
    const char *const *names;
    Phase items[MOST_PHASES];
    size_t count;
    const Graph *latest; /* it has every variable so far */
    Size capacity;       /* that the host chooses; constant until one is needed */
};

/* The length that the size is, or NULL. */
Length *find_length(const Phase *phase, Size size);
