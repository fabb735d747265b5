/* Functions and the units that hold them: what a frontend makes of a file. */
#pragma once

#include "ir/graph.h"

typedef struct Unit Unit;

typedef struct {
    const char *name;
    const Type *type; /* sizes may be variables of the function's graph: named dimensions */
    const Graph *default_value; /* takes nothing and gives the value; or NULL */
    bool keyword_only;
    bool variadic;         /* `*name`: gets a tuple of the remaining arguments, each of `type` */
    bool gathers_keywords; /* `**name`, which is last: gets a dict of the remaining keywords */
} Parameter;

/* What a library operator does with complex tensors. docs/library.md describes the decorators that
 * set this and the next. */
typedef enum { COMPLEX_REFUSED, COMPLEX_LINEAR, COMPLEX_REAL_VALUED } ComplexRule;

/* How eager PyTorch lays out the new tensors that a library operator returns. */
typedef enum {
    STRIDES_AS_MADE,
    STRIDES_INFERRED,
    STRIDES_CONTIGUOUS,
    STRIDES_ELEMENTWISE,
    STRIDES_PRESERVED,
    STRIDES_FORMAT_OF_FIRST,
    STRIDES_FORMAT_OF_ALL,
    STRIDES_COLUMN_MAJOR,
    STRIDES_UNKNOWN_IF_CHANNELS_LAST,
    STRIDES_UNKNOWN_IF_PERMUTED,
    STRIDES_UNKNOWN_IF_STRIDED,
    STRIDES_UNKNOWN,
} StrideRule;

/* What PyTorch's backward pass of a library operator reads. */
typedef enum { SAVES_OPERANDS, SAVES_RESULT, SAVES_OPERANDS_AND_RESULT } SavedForBackward;

typedef struct Function {
    const char *name;
    const Unit *unit;
    /* Its body has one parameter for each of these. One result is the function's value; none
     * gives None, and several give a tuple. */
    Graph *graph;
    const Parameter *parameters;
    size_t parameter_count;
    const Type *result_type;
    const DebugInfo *debug;
    bool is_library;
    /* It is Python, where dtypes and devices are kinds of their own. In other functions, as in
     * TorchScript, operators give a dtype as an int and a device as a string. */
    bool is_eager;
    bool is_python_builtin; /* a library function that keeps Python's rules for ints and lists */
    bool is_property;       /* a library function that a tensor has as an attribute, not a method */
    bool has_host_schema;   /* its parameters are as a host declared them */
    const DTypeInfo *default_dtype; /* that it was recorded under, or NULL for its caller's */
    int64_t since_version;          /* of an ONNX operator; otherwise 0 */
    Symbol derivative; /* the operator that is this function's own derivative, if any */
    ComplexRule on_complex;
    StrideRule stride_rule;
    SavedForBackward saved;
} Function;

typedef struct {
    const char *name;
    const char *const *fields; /* of a named tuple or a dataclass; other objects declare none */
    size_t field_count;
} Class;

/* Immutable while it is being called, and so shared between threads. */
struct Unit {
    Arena *arena;
    const Source *source;
    VECTOR(Function *) functions; /* in the file's order. A method is named "Class.method" */
    Map functions_by_name;
    Map classes_by_name;
};

Unit *unit_create(Arena *arena, const Source *source);
/* A function with an empty graph, which replaces any other of its name. */
Function *unit_add_function(Unit *unit, const char *name);
void unit_add_class(Unit *unit, const Class *definition);
/* NULL if there is none. */
Function *unit_find_function(const Unit *unit, const char *name);
const Class *unit_find_class(const Unit *unit, const char *name);
