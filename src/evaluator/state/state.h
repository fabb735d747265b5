/* The evaluator's layer of what outlasts a call: a module's objects, a script's globals, and the
 * arguments of a caller in Python. */
#pragma once

#include "evaluator/control/control.h"

/* snapshot.c */
/* Gives the evaluator copies of the globals that are needed, or of all. */
void copy_snapshot(Evaluator *evaluator, const Snapshot *snapshot, const Needs *needs);
/* A new snapshot of the evaluator's globals, which is otherwise like `model`. */
Snapshot *take_snapshot(Evaluator *evaluator, const Snapshot *model, bool is_of_call);
/* Starts a call's use of its globals. */
void load_globals(Evaluator *evaluator);
/* Makes their present state the one that changes are measured from. */
void remember_globals(Evaluator *evaluator);
/* Whether the call has changed them, apart from the elements of state tensors unless `or_elements`.
 */
bool has_changed_globals(Evaluator *evaluator, bool or_elements);

/* parts.c */
/* Makes the models that the top level has loaded the script's `self`. */
void gather_parts(Evaluator *evaluator, const TopLevelPlan *plan);
/* From the address of each of their objects in the snapshot to its address in this call. */
Map pair_parts(Arena *arena, Evaluator *evaluator, const Snapshot *snapshot);
/* Marks those objects as seen, for visit_objects. */
void skip_parts(Arena *arena, const Evaluator *evaluator, Map *seen);

/* repeat.c */
/* Ends the specialization of a call that has changed its globals: fails, unless that is ahead of
 * time and no later call could tell. `results` are the call's, and `evaluate` gives them again. */
void refuse_changed_globals(Evaluator *evaluator, Object (*evaluate)(Evaluator *evaluator),
                            Object result);

/* module.c */
void load_state(Evaluator *evaluator);
/* Writes the weights that can hold what the call has changed, and gives the other changes. */
Object keep_state(Evaluator *evaluator);

/* outputs.c */
/* Puts the tied outputs in ROOT_TIED, and gives the result that the host sees. */
Object take_tied_outputs(Evaluator *evaluator, Object result);
/* The output that the call's `objective` names. */
Object find_objective(Evaluator *evaluator, Object result);

/* caller.c */
/* Before and after the function runs, if the call has a caller. The report holds the result. */
void meet_caller(Evaluator *evaluator, const Object *parameters);

/* caller_report.c */
Object report_to_caller(Evaluator *evaluator, Object result);

/* entry.c */
/* The call's result, as result_from_object gives it. */
Datum evaluate_call(Evaluator *evaluator, Arena *arena, ValueVector *values);

/* derivatives.c */
/* Runs the call's function, takes its tied outputs, and gives the dict of its derivatives. */
Object invoke_with_derivatives(Evaluator *evaluator, const Object *parameters, Object *found);
