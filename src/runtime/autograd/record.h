/* The tape is a graph of records, each of which points to those that gave its inputs. They are
 * counted by atomic references, so the history of a value lives exactly as long as the value. */
#pragma once

#include <pthread.h>

#include "runtime/autograd/tape.h"

typedef struct {
    Tensor *tensor;
    size_t version; /* of its buffer, when it was saved */
} SavedTensor;

/* What a backward graph starts from. A pass either takes a record's state or copies it. */
typedef struct {
    int64_t seed;
    size_t variable_count;
    int64_t *variables;
    size_t count;
    SavedTensor saved[]; /* the call's inputs, then its captures */
} SavedState;

typedef enum {
    RECORD_LEAF,
    RECORD_SUM, /* of its sources, in a pass that is itself recorded */
    RECORD_CALL,
} RecordKind;

struct Record {
    atomic_size_t references;
    RecordKind kind;
    size_t depth;        /* more than that of any source */
    size_t output_count; /* 1, except for a call */
    bool is_complex;     /* of a leaf */
    DifferentiableGraph *differentiable;
    irjit_module *module; /* held, as `owner` is, unless it is NULL */
    void *owner;
    Record *next_dead;

    pthread_mutex_t lock;  /* over the three below */
    SavedState *state;     /* NULL once a pass has taken it */
    irjit_value *gradient; /* of a leaf */
    bool is_abandoned;     /* a leaf whose value is gone */

    size_t source_count;
    TapeEdge sources[];
};

/* One reference, and no sources set. */
Record *record_create(RecordKind kind, size_t source_count);
void record_set_source(Record *record, size_t index, TapeEdge source);
TapeEdge edge_retain(TapeEdge edge);
TapeEdge edge_of(const irjit_value *value);

/* With no tensors yet, and its variables zero. */
SavedState *state_create(size_t count, size_t variable_count, int64_t seed);
void state_save(SavedState *state, size_t index, Tensor *tensor);
/* It shares the tensors. */
SavedState *state_copy(const SavedState *state);
/* Accepts NULL. */
void state_destroy(void *resource);
