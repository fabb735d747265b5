/* What the files of batching share. */
#pragma once

#include "ir/batch.h"

typedef struct {
    Arena *arena;
    const Block *body;
    Builder builder;
    Size first; /* of the rows that are being emitted */
    Size count;
    Map batched;   /* the values and the nodes that depend on the row */
    Map looped;    /* the nodes that have no rule, and run once for each row */
    Map variables; /* by number: the value that is bound, if it depends on the row */
    Map copies;
    bool is_batch_last;
    Map transposes; /* if so: the copies of batched values, with the batch as their last axis */
} Batcher;

static inline bool is_batched(const Batcher *batcher, const void *value_or_node) {
    return map_get(&batcher->batched, value_or_node) != NULL;
}

/* batch_rules.c */
bool is_batched_size(const Batcher *batcher, Size size);
/* What stands for a value of the block. */
Value *batcher_copy(const Batcher *batcher, Value *value);
/* The same, with a batch axis in any case. */
Value *batcher_rows(Batcher *batcher, Value *value);
bool has_batched_starts(const Batcher *batcher, const Node *node);
/* Of a node without blocks, whose type does not depend on the row. */
bool has_batching_rule(const Batcher *batcher, const Node *node);
/* Emits such a node for all rows, and gives its one result, if it has one. */
Value *apply_batching_rule(Batcher *batcher, const Node *node);

/* batch_last.c */
bool suits_batch_last(const Batcher *batcher);
/* Says what stands for a value, in either form. */
void batcher_set(Batcher *batcher, const Value *value, Value *copy, bool is_batch_last);
/* As batcher_rows and apply_batching_rule, but with the batch last. The second gives NULL for a
 * node that needs it first. */
Value *batcher_columns(Batcher *batcher, Value *value);
Value *apply_with_batch_last(Batcher *batcher, const Node *node);
