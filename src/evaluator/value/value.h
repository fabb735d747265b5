/* The evaluator's lowest layer: objects, the journal of changes to them, and facts.
 * docs/evaluator.md lists the layers, each of which calls only those before it. */
#pragma once

#include "evaluator/value/choice.h"

extern const char wide_int_class[];

/* object.c */
Object make_sequence(Evaluator *evaluator, ObjectKind kind, const Object *items, size_t count);
Object make_size_list(Evaluator *evaluator, SizeList sizes);
Object make_of_class(Evaluator *evaluator, ObjectKind kind, const char *class_name,
                     const Object *items, size_t count);
/* The value of a member of an enumeration; NULL for any other object. */
const Object *enum_value(Object object);
bool is_torch_size(Object object);
/* The same object, or numbers or strings that are sure to be equal and of one kind. */
bool object_same(Object a, Object b);
/* Unless it is strict, an int fits float, and lists and tuples fit each other. */
bool object_fits(Object object, const Type *type, bool is_strict);
const char *object_describe(Evaluator *evaluator, Object object);
Object make_callable(Evaluator *evaluator, Callable callable);
/* A constant that 64 bits do not hold. */
bool is_wide_int(Object object);
/* The library tells Complex from Tensor. To a script, a complex tensor is a tensor. */
bool script_isinstance(Object object, const Type *type);
/* Calls `visit` once for each object that the root reaches and that is not in `seen`, and again for
 * each later reference, with `is_first` false. A storage counts as an object. */
void visit_objects(Arena *arena, Map *seen, Object root,
                   void (*visit)(void *context, Object object, bool is_first), void *context);
/* Fails if this is a dict that is held as a table. */
void refuse_table(Object object, const char *action);
/* Of an object that has an identity; or NULL. */
const void *object_address(Object object);
/* The `member` of a number that data chooses among two. It names no more than their class. */
Symbol common_member(Evaluator *evaluator, Symbol a, Symbol b);
/* That which holds a bool, an int or a float exactly. */
DType number_dtype(ObjectKind kind);

/* options.c */
/* The code of an option, and any other object as it is. */
Object option_as_code(Evaluator *evaluator, Object object);
/* The option that a code stands for where `type` is declared; or else the object as it is. */
Object option_as_declared(Evaluator *evaluator, Object object, const Type *type);
/* Whether one is a dtype, and the other its code as the host passed it to this call. From Python
 * that is an error, since no int equals a dtype there. */
bool is_code_from_host(Evaluator *evaluator, Object a, Object b);
const char *option_repr(Evaluator *evaluator, Option option);
