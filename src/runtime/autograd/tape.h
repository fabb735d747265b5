/* Where calls meet the tape. A call whose arguments require gradients runs a differentiable graph,
 * which leaves one record on the tape. The history of each result points to that record. */
#pragma once

#include "ir/run.h"
#include "runtime/api/value.h"

typedef struct Record Record;
typedef struct DifferentiableGraph DifferentiableGraph;

/* Accepts NULL. */
void record_release(void *record);
/* Cuts the value off from the tape, so that it needs no gradient. */
void value_drop_history(irjit_value *value);

/* Call this after writing a value's tensor, so that a backward pass that saved it fails. */
void tape_note_write(irjit_value *value);

/* The graph still has its markers, and its parameters are flagged with requires_grad. The result
 * lives as long as the arena, which it does not allocate from again; the graph, the module and what
 * they refer to must too. An interpreter's trace may never come again, so it is compiled only once
 * it has come often enough to repay that. Unless it `captures`, a run keeps only its inputs. */
DifferentiableGraph *differentiable_create(Arena *arena, irjit_module *module, const Graph *graph,
                                           bool is_trace, bool captures);

/* As executable_run, from any thread. `owner` is the Shared that holds the graph's arena, and
 * `inputs` has the value behind each parameter (or NULL). Each result that requires a gradient gets
 * a reference to the call's record in `records`; a written input gets its new history instead. */
void differentiable_run(DifferentiableGraph *self, void *owner, const Run *run,
                        irjit_value *const *inputs, Record **records);
