/* Variables that live in cells: those that closures share, and a script's globals. */
#pragma once

#include "evaluator/evaluator.h"
#include "evaluator/interpreter/globals.h"

/* The items of a cell. Its state is whether it has a value. For a global that a statement has
 * spoiled, it is that statement's number, and the cause is the statement's error. */
enum { CELL_VALUE, CELL_STATE, CELL_CAUSE, CELL_COUNT };

typedef VECTOR(size_t) IndexVector;

typedef struct {
    const Node *node;
    const Function *function;                 /* NULL for a statement that no function needs */
    IndexVector after;                        /* statements */
    IndexVector reads, binds, changes, keeps; /* globals */
} Statement;

struct TopLevelPlan {
    const Function *function;
    VECTOR(const char *) names; /* of the globals */
    Map slots;                  /* one more than each name's position */
    VECTOR(Statement) statements;
    Map requirements; /* a Statement for each function, by its name */
};

struct Needs {
    const TopLevelPlan *plan;
    bool *statements;
    bool *globals;
    const char *changed; /* a global that the function may change, or NULL */
    bool has_gradients;  /* so any global may be a leaf that it reaches */
};

struct Snapshot {
    Arena *arena;
    Evaluator *evaluator; /* never runs. Its ROOT_VARIABLES is the list of all cells */
    const TopLevelPlan *plan;
    bool *has_run;
    int64_t stream; /* of the top level's random numbers */
    bool is_seeded;
    bool tracks_gradients;
};

#define NO_SLOT SIZE_MAX

/* top_level.c */
size_t slot_named(const TopLevelPlan *plan, const char *name);
bool lists_slot(IndexVector slots, size_t slot);

/* variables.c */
Object make_cell(Evaluator *evaluator);
/* Evaluates prim::Cell, Variable, Load and Store. */
Object evaluate_variable(Evaluator *evaluator, const Node *node);
/* Fails if the state, such as STATE_GRADIENTS, is spoiled. */
void require_state(Evaluator *evaluator, const TopLevelPlan *plan, const char *state);

/* snapshot.c */
/* Calls `visit` once for each object that the root reaches and that is not in `seen`, and again for
 * each later reference, with `is_first` false. A storage counts as an object. */
void visit_objects(Arena *arena, Map *seen, Object root,
                   void (*visit)(void *context, Object object, bool is_first), void *context);
/* Of an object that has an identity; or NULL. */
const void *object_address(Object object);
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

/* repeat.c */
/* Ends the specialization of a call that has changed its globals: fails, unless that is ahead of
 * time and no later call could tell. `results` are the call's, and `evaluate` gives them again. */
void refuse_changed_globals(Evaluator *evaluator, Object (*evaluate)(Evaluator *evaluator),
                            Object result);
