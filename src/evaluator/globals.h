/* A script's globals between calls.
 *
 * The interpreter runs the statements of the top level, and a snapshot keeps the objects that they
 * leave. A call works on its own copy of those. Only the interpreter may change that copy, which
 * then becomes the next snapshot. A tensor that a call has made or written is a *state tensor*:
 * later calls take it as an argument, so compiled code can write it in place. Other tensors are
 * constants. */
#pragma once

#include "evaluator/specialize.h"

typedef struct TopLevelPlan TopLevelPlan;
typedef struct Needs Needs;

/* Reads the unit's TOP_LEVEL; NULL if it has none. */
const TopLevelPlan *read_top_level_plan(Arena *arena, const Unit *unit);
/* What the function needs of the top level; NULL if it needs nothing. */
const Needs *find_needs(Arena *arena, const TopLevelPlan *plan, const Function *function);
/* All the statements, if one of them may load a model; or else NULL. They must then run at once. */
const Needs *find_loading_needs(Arena *arena, const TopLevelPlan *plan);
/* False only if the function is not expected to change a global. */
bool may_change_globals(const Needs *needs);

/* The snapshot after the statements that are needed and have not run; NULL if there are none.
 * `before` is NULL at first. Of `call`, only the registry, the loader and the flag that cancels are
 * used. */
Snapshot *run_top_level(const Needs *needs, const Snapshot *before, const Call *call,
                        const Interpreter *interpreter);
/* With state tensors of its own. Threads may copy one snapshot at once. */
Snapshot *snapshot_copy(const Snapshot *snapshot);
void snapshot_destroy(Snapshot *snapshot);
void release_snapshot(void *snapshot); /* the same, for a guard */
/* Where the random stream of calls starts. False unless the top level has set a seed. */
bool snapshot_stream(const Snapshot *snapshot, int64_t *stream);

typedef struct {
    uint64_t fingerprint; /* of all but the elements of the state tensors */
    VECTOR(Tensor *) tensors;
} StateSummary;

/* Of the globals that are needed, or of all if `needs` is NULL. */
StateSummary summarize_snapshot(Arena *arena, const Snapshot *snapshot, const Needs *needs);
