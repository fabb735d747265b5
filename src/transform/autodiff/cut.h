/* Which forward values a backward pass gets from memory. Costs are in bytes of memory traffic. */
#pragma once

#include "ir/graph.h"

typedef struct {
    Value *value;
    double storing; /* this or the next may be infinite, but not both */
    double work;    /* of computing it from its operands. Those that are not listed are free */
    bool is_read;   /* by the backward pass */
    bool is_stored; /* the answer */
} CutValue;

void find_cut(CutValue *values, size_t count);

/* An estimate, of at least one element. */
double bytes_of(const Value *value);
/* For each byte of the node's result. It is infinite unless the node fuses with its neighbours, or
 * is a shallow matmul. */
double work_of(const Node *node);
