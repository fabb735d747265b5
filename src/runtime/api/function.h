/* An entry point of a module, as the host sees it. Its inputs are the source function's parameters,
 * less `self` and those bound to weights, and then the weights that the host wants to pass. */
#pragma once

#include "evaluator/specialize.h"
#include "runtime/api/module.h"

typedef struct {
    irjit_port port; /* first, so that a port of an item leads to its Input */
    const Type *type;
    size_t position;        /* among the source function's parameters, unless it is a weight */
    const Weight *weight;   /* or NULL */
    const Weight *tie;      /* its number in a state, if an output is tied to it; or NULL */
    bool is_caller;         /* it describes the inputs before it, and is no parameter */
    bool is_seed;           /* of a derivative, and no parameter */
    const char *tangent_of; /* the name of what a seed is the tangent of; or NULL */
    bool is_stated;         /* the host gave its type */
    const char *path;       /* in the Python function's arguments, if an exporter flattened those */
    /* Once the host has named an item: which of the declared types holds it. */
    const Type *container;
    const Class *named_tuple;
} Input;

/* Describes the input's port anew. A NULL type takes anything. */
void input_set_type(Arena *arena, Input *input, const char *name, const Type *type);

typedef struct {
    const char *kind; /* "jacobian", "hessian", "vjp" or "jvp" */
    const char *name; /* of an input, an item or a weight */
    size_t seed;      /* among the inputs, or SIZE_MAX */
} Derivative;

struct irjit_function {
    Shared shared;
    irjit_module *module;
    const Function *source;
    uint64_t serial;      /* no other function of the module has had it, but for its own copies */
    const Weight **bound; /* for each of the source's parameters: its weight, or NULL */
    VECTOR(Input) inputs;
    VECTOR(irjit_port) outputs;
    VECTOR(const Value *) taps;
    VECTOR(Derivative) derivatives;
    const char *objective;      /* the output that they are of, or NULL */
    struct GlobalsUse *globals; /* or NULL */
    struct PlanCache *plans;
    struct SteadyCall *steady;   /* of calls without a state, or NULL; see plans/steady.h */
    atomic_bool is_steady_taken; /* by a call; others then do without */
    size_t tie_count;
    bool returns_state;
    bool folds_numbers; /* those that weights hold, so that they too are among the changes */
    bool takes_changes; /* the module's, as an input */
    /* A copy that also takes what calls have written, and how many such weights that is. */
    irjit_function *_Atomic with_state;
    size_t written_count;
};

/* With no options. Pushes a guard that releases it. */
irjit_function *function_create(Guard *guard, irjit_module *module, const Function *source);
/* A copy that also has an input for each of these weights. It lives in the arena, is not counted,
 * and must not outlive the original. */
irjit_function *function_with_weights(Arena *arena, const irjit_function *function,
                                      const Weight *const *weights, size_t count);

/* The input whose name is the first `length` bytes of `name`, or NULL. */
Input *function_find_input(const irjit_function *function, const char *name, size_t length);
/* Their names, for a message. */
const char *function_list_inputs(Arena *arena, const irjit_function *function);
/* The call with one datum for each input. `state` is NULL unless the function is one with state. */
Call function_bind(Arena *arena, const irjit_function *function, const Datum *inputs,
                   const irjit_state *state);

/* Fails with a message that names the file and the input. The format continues "input 'x' ". */
_Noreturn void fail_input(const irjit_function *function, const Input *input, const char *format,
                          ...) PRINTF_LIKE(3);
/* Fails if there are more arguments than inputs. */
void function_check_count(const irjit_function *function, irjit_value *const *arguments,
                          size_t count);

/* Whether a tensor of this dtype and shape may have the declared type. A negative size is free. */
bool tensor_type_admits(const Type *declared, DType dtype, int rank, const int64_t *sizes);
