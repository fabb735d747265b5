/* The state of lowering one function from syntax to SSA, and the emission of its nodes. */
#pragma once

#include "frontend/script/module.h"
#include "frontend/source_builder.h"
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
} Assignment;

typedef VECTOR(Assignment) AssignmentVector;

/* The hidden variables of one function or closure. */
typedef struct {
    Local skips;    /* the rest of this iteration, or of the function, is not to run */
    Local proceeds; /* the loop has met no break or return */
    Local returned;
    Local result;
    int loop_depth;
    bool raised; /* the current point cannot be reached */
} ExitFlags;

typedef struct {
    Arena *arena; /* scratch */
    const Module *module;
    Unit *unit;
    const Definition *owner;
    const char *function_name;
    Graph *graph;
    Block *block;
    Scope *scope;
    ExitFlags *flow;
    AssignmentVector trail; /* the bindings that assignments replaced */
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

void lowering_begin(Lowering *lowering, const Syntax *at);
const DebugInfo *debug_of(const Lowering *lowering, const Syntax *at);
/* A node without outputs, at the end of the current block. */
Node *emit_node(Lowering *lowering, const Syntax *at, Symbol op, Value *const *inputs,
                size_t count);
Value *add_output(Node *node);
/* A node with one output. */
Value *emit_value(Lowering *lowering, const Syntax *at, Symbol op, Value *const *inputs,
                  size_t count);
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
void emit_set_field(Lowering *lowering, const Syntax *at, Value *object, const char *name,
                    Value *value);
void emit_raise(Lowering *lowering, const Syntax *at, Value *message, const char *exception);
