/* Calls of operators, functions, closures and methods. */
#pragma once

#include "evaluator/torch/torch.h"

typedef VECTOR(const Native *) NativeVector;

/* natives.c */
NativeVector find_natives(Evaluator *evaluator, Symbol op);
bool native_takes(const Native *native, const Arguments *arguments);

/* signature.c */
/* Fills one object for each parameter. If it cannot, it returns false, and says why in `reason`
 * unless that is NULL. With `by_position`, positions may also fill keyword-only parameters. */
bool bind_arguments(Evaluator *evaluator, const Function *function, const Arguments *arguments,
                    bool by_position, Object *parameters, Text *reason);
_Noreturn void fail_to_match(Evaluator *evaluator, Symbol op, const Overload *overloads,
                             const Arguments *arguments);

/* call.c */
Object call_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments);
Object call_function(Evaluator *evaluator, const Function *function, const Arguments *arguments);
Object call_object(Evaluator *evaluator, Object callee, const Arguments *arguments);
/* Runs a function on one object for each parameter. An undefined one takes its default. */
Object invoke(Evaluator *evaluator, const Function *function, const Object *parameters);
/* Its slots are undefined. */
Activation *acquire_activation(Evaluator *evaluator, const Function *function, const Graph *graph);
Object run_activation(Evaluator *evaluator, Activation *activation, const Block *block);
Object invoke_overload(Evaluator *evaluator, const Overload *overload, Object *parameters);
/* Calls the first that takes the arguments. Returns false if there is none. */
bool try_overloads(Evaluator *evaluator, const Overload *overloads, const Arguments *arguments,
                   bool by_position, Object *result);

/* closures.c */
Object make_closure(Evaluator *evaluator, const Node *node);
Object call_closure(Evaluator *evaluator, const Callable *callable, const Arguments *arguments);

/* members.c */
Object get_attribute(Evaluator *evaluator, const char *name, Object object);
void set_attribute(Evaluator *evaluator, const char *name, Object object, Object value);
Object call_member(Evaluator *evaluator, const char *name, const Arguments *arguments);
/* The object's method for an operator: __add__, or with a prefix __radd__ or __iadd__. */
const Function *special_method(Evaluator *evaluator, Object object, const char *prefix, Symbol op);
/* An operator, unless an operand's class has a special method for it. */
Object apply_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments);

/* wrapped.c */
/* Calls an overload that has a host's kernel or a derivative of its own. */
Object invoke_wrapped(Evaluator *evaluator, const Overload *overload, const Object *parameters);

/* complex.c */
/* Returns false if nothing complex is given, or if the operator has no special way to take it.
 * Lists are searched only if `searches_lists`. */
bool try_complex(Evaluator *evaluator, Symbol op, const Arguments *arguments, bool searches_lists,
                 Object *result);

extern const Native complex_natives[];
