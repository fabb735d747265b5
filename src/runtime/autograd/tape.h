/* Where calls meet the tape. A call whose arguments require gradients runs as a differentiable
 * graph, which leaves one entry on the tape; the tracking of each result points to that entry. */
#pragma once

#include "ir/run.h"
#include "runtime/api/value.h"

typedef struct Tracking Tracking;
typedef struct DifferentiableGraph DifferentiableGraph;

/* Accepts NULL, which is the tracking of a value that needs no gradient. */
void tracking_release(Tracking *tracking);

/* Call this after writing a value's tensor, so that a backward pass that saved it fails. */
void tape_note_write(irjit_value *value);

/* The graph still has its markers, and its parameters are flagged with requires_grad. The result
 * lives as long as the arena, which it does not allocate from again; the graph, the module and what
 * they refer to must too. An interpreter's trace may never come again, so it is compiled only once
 * it has come often enough to repay that. */
DifferentiableGraph *differentiable_create(Arena *arena, irjit_module *module, const Graph *graph,
                                           bool is_trace);

/* As executable_run, from any thread. `owner` is the Shared that holds the differentiable graph's
 * arena, and `inputs` has the value behind each parameter (or NULL). `results` gets a new
 * reference, or NULL, for each result of the graph but an Update. A value that is written gets its
 * new tracking here.
 */
void differentiable_run(DifferentiableGraph *differentiable, void *owner, const Run *run,
                        irjit_value *const *inputs, Tracking **results);
