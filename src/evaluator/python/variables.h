/* Variables that live in cells: those that closures share, and a script's globals. */
#pragma once

#include "evaluator/globals.h"
#include "evaluator/value/value.h"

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

/* variables.c */
size_t slot_named(const TopLevelPlan *plan, const char *name);
bool lists_slot(IndexVector slots, size_t slot);
/* The name of a function that may change the global, or NULL. */
const char *find_changer(const TopLevelPlan *plan, size_t slot);
Object make_cell(Evaluator *evaluator);
/* Evaluates prim::Cell, Variable, Load and Store. */
Object evaluate_variable(Evaluator *evaluator, const Node *node);
/* Fails if the state, such as STATE_GRADIENTS, is spoiled. */
void require_state(Evaluator *evaluator, const TopLevelPlan *plan, const char *state);
