/* From syntax to SSA. A variable's binding is simply its current value. Every assignment goes on a
 * trail, so a branch is compiled by running through it, noting what changed and undoing that.
 *
 * `break`, `continue` and `return` assign to hidden variables, which merge like any others. Where
 * one side of an `if` always leaves, the statements after it go into the other side, and the flags
 * stay constants. Whatever is merged or carried but never read is pruned at the end. */
#pragma once

#include "frontend/script/module.h"
#include "frontend/source_text.h"

typedef struct Scope {
    struct Scope *outer;
    Map variables;
    Map imports;
    NameSet own; /* the variables of a script's function, which hide globals from its start */
    NameSet nonlocals;
    NameSet globals;
    bool is_top_level; /* what it assigns is a global */
} Scope;

typedef struct Local {
    const char *name;          /* NULL for a hidden one */
    Value *value;              /* NULL while it has none */
    Value *cell;               /* holds the value instead, if closures share the variable */
    struct Local *is_assigned; /* a flag that a read checks; NULL for the compiler's own */
    size_t stamp;              /* of the last walk that saw it */
    size_t slot;               /* its place in that walk's list */
} Local;

typedef struct {
    Local *local;
    Value *value;
} Change;

typedef VECTOR(Change) ChangeVector;

/* The hidden variables of one function or closure. */
typedef struct {
    Local skips;    /* the rest of this iteration, or of the function, is not to run */
    Local proceeds; /* the loop has met no break or return */
    Local returned;
    Local result;
    int loop_depth;
    bool raised; /* the current point cannot be reached */
} Flow;

typedef struct {
    Arena *arena; /* scratch */
    const Module *module;
    Unit *unit;
    const Definition *owner;
    const char *function_name;
    Graph *graph;
    Block *block;
    Scope *scope;
    Flow *flow;
    ChangeVector trail; /* the bindings that assignments replaced */
    size_t stamp;
    int block_depth;
    int expression_depth;
    bool is_scripted;     /* the function is decorated with torch.jit.script */
    bool is_testing_type; /* the current annotation is that of an isinstance */
    int type_parts;       /* in the current annotation, whose aliases might expand without end */
    /* One of each serves the graph, so that a flag is known by its address. */
    Value *truth[2];
    Value *uninitialized;
} Lowering;

/* The statements still to come: those of `suite` from `index` on, and then `outer`. */
typedef struct Rest {
    const Syntax *suite;
    size_t index;
    const struct Rest *outer;
} Rest;

/* A prim::If under construction. Side 0 is taken if the condition holds. */
typedef struct {
    Node *node;
    size_t trail_mark;
    ChangeVector changes[2];
    bool raised[2];
    bool returned[2];
} Fork;

/* Whether the code is a user's, and neither the library's nor an archive's. */
static inline bool is_user_script(const Lowering *lowering) {
    return !lowering->module->find_shared && !lowering->module->space;
}

/* emit.c */
void lowering_begin(Lowering *lowering, const Syntax *at);
void lowering_finish(Lowering *lowering, Value *result);
_Noreturn void fail_at_syntax(const Lowering *lowering, const Syntax *at, ErrorKind kind,
                              const char *format, ...) PRINTF_LIKE(4);
const DebugInfo *debug_of(const Lowering *lowering, const Syntax *at);
/* A node without outputs, at the end of the current block. */
Node *emit_node(Lowering *lowering, const Syntax *at, Symbol op, Value *const *inputs,
                size_t count);
Value *add_output(Node *node);
/* A node with the attribute `name`, and one output. */
Value *emit_named(Lowering *lowering, const Syntax *at, Symbol op, const char *name,
                  Value *const *inputs, size_t count);
Value *emit_aten(Lowering *lowering, const Syntax *at, const char *name, Value *const *inputs,
                 size_t count);
Value *emit_builtin(Lowering *lowering, const Syntax *at, const char *name, Value *const *inputs,
                    size_t count);
Value *emit_none(Lowering *lowering, const Syntax *at);
Value *emit_int(Lowering *lowering, const Syntax *at, int64_t value);
Value *emit_float(Lowering *lowering, const Syntax *at, double value);
Value *emit_string(Lowering *lowering, const Syntax *at, const char *value);
void emit_raise(Lowering *lowering, const Syntax *at, Value *message, const char *exception);
/* Expands to the last two arguments of the functions above. */
#define INPUTS(...) (Value *[]){__VA_ARGS__}, sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *)

/* scope.c */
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
Fork fork_begin(Lowering *lowering, const Syntax *at, Value *condition);
/* A side may be entered again after it was left. */
void fork_enter(Lowering *lowering, Fork *fork, int side);
void fork_leave(Lowering *lowering, Fork *fork, int side);
/* An output that is one of two values. */
Value *fork_choose(Fork *fork, Value *if_true, Value *if_false);
void fork_join(Lowering *lowering, Fork *fork);

/* names.c */
/* What an expression stands for at compile time, or NULL if it is a value at run time. With
 * `must_exist`, an undefined name is an error. */
const Definition *resolve(Lowering *lowering, const Syntax *syntax, bool must_exist);
/* The dotted path that the expression names, or "". */
const char *resolve_path(Lowering *lowering, const Syntax *syntax);
/* Whether this passes its first argument to one of PyTorch's compilers, which changes no result. */
bool is_compiling_call(Lowering *lowering, const Syntax *call);
/* The cell of one of the script's variables. */
Value *global_cell(Lowering *lowering, const Syntax *at, const char *name);
Symbol operator_of_path(Lowering *lowering, const Syntax *at, const char *path);
Value *lower_definition(Lowering *lowering, const Syntax *at, const Definition *definition);

/* annotation.c. NULL is Any. */
const Type *lower_annotation(Lowering *lowering, const Syntax *annotation);

/* Those choices of `isinstance` that can be tested exactly, and whether they are all. */
const Type *lower_tested_type(Lowering *lowering, const Syntax *syntax, bool *is_complete);

/* expression.c */
Value *lower_expression(Lowering *lowering, const Syntax *syntax);
/* For a use as a condition only. With `as_bool` the result is a bool, and not just any value. */
Value *lower_condition(Lowering *lowering, const Syntax *syntax, bool as_bool);
/* An expression from the top level of a module, which sees no variables. */
Value *lower_detached(Lowering *lowering, const Module *module, const Syntax *syntax);

/* call.c */
/* A node whose inputs are `first`, unless that is NULL, and the children from `start` on. */
Node *emit_with_arguments(Lowering *lowering, const Syntax *syntax, size_t start, Symbol op,
                          Value *first);
Value *lower_call(Lowering *lowering, const Syntax *call);

/* class_checks.c */
/* Before a member of a script's class is used, and before an object of any class is made. */
void check_class_body(Lowering *lowering, const Definition *definition);
void check_construction(Lowering *lowering, const Syntax *call, const Definition *definition);

/* class.c */
/* The `__repr__` that a dataclass gives this class; or NULL. */
const Syntax *implied_repr(const Definition *definition);
/* Whether its `__init__` is that of a dataclass. */
bool has_implied_initializer(const Definition *definition);
/* Makes the class known to the unit, and gives the type that its name declares. */
const Type *declare_class(Lowering *lowering, const Definition *definition);
/* `Class.__new__(Class)`, by which an archive makes an object before it calls `__init__`. */
Value *lower_allocation(Lowering *lowering, const Syntax *call, const Definition *definition);
Value *lower_construction(Lowering *lowering, const Syntax *call, const Definition *definition);

/* statement.c and loop.c */
void lower_statements(Lowering *lowering, Rest rest);
void lower_assignment(Lowering *lowering, const Syntax *target, Value *value);
/* Compiles `rest` to run only if `flag` is false. If `is_return`, the flag means a return. */
void lower_unless(Lowering *lowering, const Syntax *at, Value *flag, bool is_return, Rest rest);
/* Returns whether it has compiled `rest` too. */
bool lower_loop(Lowering *lowering, const Syntax *loop, Rest rest);
/* Says that no break, continue or return has been met. */
void reset_flow(Lowering *lowering);

/* function.c */
/* The `lru_cache` or `cache` of a DEF, or NULL. */
const Syntax *find_cache_decorator(Lowering *lowering, const Syntax *definition);
Value *lower_closure(Lowering *lowering, const Syntax *definition);

/* prune.c: removes merged and carried values, and constants, that nothing reads. */
void prune_unread(Arena *scratch, Graph *graph);
