/* A function's variables, and the merging of their values after a branch. */
#pragma once

#include "frontend/script/emit.h"

/* A prim::If under construction. Side 0 is taken if the condition holds. */
typedef struct {
    Node *node;
    int side; /* the one that is being compiled */
    size_t trail_mark;
    AssignmentVector changes[2];
    bool raised[2];
    bool returned[2];
} Conditional;

/* Whether the code is a user's, and neither the library's nor an archive's. */
static inline bool is_user_script(const Lowering *lowering) {
    return !lowering->module->find_shared && !lowering->module->space;
}

/* Starts the scope of a function, a closure or a comprehension. The caller restores the outer one.
 */
void open_scope(Lowering *lowering, const Syntax *syntax);
/* The variable of the innermost scope, which is created if need be. */
Local *declare_local(Lowering *lowering, const char *name);
/* The nearest variable that has a value or a cell, or NULL. */
Local *find_local(const Lowering *lowering, const char *name);
/* Whether the name is a variable that has no value on any path to this point. */
bool is_unbound(const Lowering *lowering, const char *name);
/* The variable that an assignment to the name changes, or NULL if that is a global. */
Local *assigned_local(Lowering *lowering, const char *name);
/* The cell of one of the script's variables. */
Value *global_cell(Lowering *lowering, const Syntax *at, const char *name);
void set_local(Lowering *lowering, Local *local, Value *value);
/* What the script's own assignment or `def` does; or `del`, if the value is NULL. */
void assign_name(Lowering *lowering, const Syntax *at, const char *name, Value *value);
/* The value of a NAME that is a variable, checked if some path has not assigned it. */
Value *read_local(Lowering *lowering, const Syntax *name);
/* prim::Uninitialized if there is no value. */
Value *local_value(const Lowering *lowering, const Local *local);
void undo_assignments(Lowering *lowering, size_t trail_mark);
void enter_block(Lowering *lowering, Block *block);
void leave_block(Lowering *lowering);
/* Emits the node, and enters one side. */
Conditional conditional_begin(Lowering *lowering, const Syntax *at, Value *condition, int side);
/* Leaves the current side for the other, which may have been entered before. */
void conditional_switch(Lowering *lowering, Conditional *conditional);
/* An output that is one of two values. */
Value *conditional_choose(Conditional *conditional, Value *if_true, Value *if_false);
/* Leaves the current side, and merges the variables. */
void conditional_join(Lowering *lowering, Conditional *conditional);
