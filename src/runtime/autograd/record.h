/* The tape is a graph of records, each of which points to those that gave its inputs. They are
 * counted by atomic references, so the history of a value lives exactly as long as the value. */
#pragma once

#include <pthread.h>

#include "runtime/autograd/tape.h"

typedef struct Record Record;

/* One output of one record. A NULL record is a value that needs no gradient. */
typedef struct {
    Record *record;
    size_t output;
} Link;

/* It belongs to one value. */
struct Tracking {
    Link link;
};

typedef struct {
    Tensor *tensor;
    size_t version; /* of its buffer, when it was saved */
} Saved;

/* What a backward graph starts from. A pass either takes a record's state or copies it. */
typedef struct {
    int64_t seed;
    size_t variable_count;
    int64_t *variables;
    size_t count;
    Saved saved[]; /* the region's inputs, then its captures */
} State;

typedef enum {
    RECORD_LEAF,
    RECORD_SUM, /* of its sources, in a pass that is itself recorded */
    RECORD_REGION,
} RecordKind;

struct Record {
    atomic_size_t references;
    RecordKind kind;
    size_t depth;        /* more than that of any source */
    size_t output_count; /* 1, but for a region */
    Region *region;
    irjit_module *module; /* held, as `owner` is, unless it is NULL */
    void *owner;
    Record *next_dead;

    pthread_mutex_t lock;  /* over the three below */
    State *state;          /* NULL once a pass has taken it */
    irjit_value *gradient; /* of a leaf */
    bool is_abandoned;     /* a leaf whose value is gone */

    size_t source_count;
    Link sources[];
};

/* One reference, and no sources set. */
Record *record_create(RecordKind kind, size_t source_count);
void record_set_source(Record *record, size_t index, Link source);
Link link_retain(Link link);
/* Accepts NULL. */
void record_release(void *record);

/* Takes a new reference to the record. */
Tracking *tracking_create(Link link);
Link link_of(const irjit_value *value);

/* With no tensors yet. */
State *state_create(size_t count, const int64_t *variables, size_t variable_count, int64_t seed);
void state_save(State *state, size_t index, Tensor *tensor);
/* It shares the tensors. */
State *state_copy(const State *state);
/* Accepts NULL. */
void state_destroy(void *resource);
