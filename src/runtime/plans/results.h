/* What a run gave, on its way to becoming the value that the host gets. */
#pragma once

#include "runtime/autograd/tape.h"

enum { RESULTS_ROOM = 16 };

/* Lives on the stack, under the guard that results_begin pushes. */
typedef struct {
    size_t count;         /* of the graph's results; each array has one entry for each */
    Tensor **tensors;     /* a reference, or NULL */
    Record **records;     /* a reference, or NULL */
    irjit_value **values; /* borrowed from the value under construction, or NULL */
    const int64_t *variables;
    irjit_value *const *given; /* the host's own outputs */
    size_t given_count;
    size_t tensors_seen;
    void *room[3 * RESULTS_ROOM];
} Results;

void results_begin(Results *results, Guard *guard, size_t count, const irjit_call_options *options);

/* Fails unless there are at most `tensor_count` given outputs, and each can be written. */
void results_check_given(const Results *results, size_t tensor_count);

/* A new reference to the value that the datum describes. Its tensors go into the given outputs,
 * where they are not there already. */
irjit_value *results_deliver(Results *results, const Datum *datum);
/* Fails if the host gives more outputs than the result has tensors. */
void results_check_count(size_t given_count, size_t tensor_count);
