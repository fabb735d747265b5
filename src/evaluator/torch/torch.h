/* The evaluator's layer of what library code calls as `prim`: primitives, autograd and random
 * numbers. It also makes objects of a host's values, and the reverse. */
#pragma once

#include "evaluator/python/python.h"

/* dtypes.c */
/* Of a dtype or its code. Fails for a complex one. */
DType dtype_of(Evaluator *evaluator, Object dtype);

/* primitives.c */
Object call_primitive(Evaluator *evaluator, Symbol op, const Arguments *arguments);
/* What library code passes for the node: its inputs, then its attributes. */
void primitive_arguments(Evaluator *evaluator, const Node *node, ObjectVector *arguments);
SizeList size_list_of(Evaluator *evaluator, Object sequence);

/* tensors.c */
/* Of an f32 tensor with the sizes in the list. */
const Type *type_of_shape(Evaluator *evaluator, Object list);

/* datum.c */
/* `leaf` converts each tensor and placeholder. */
Object object_from_datum(Evaluator *evaluator, const Datum *datum,
                         Object (*leaf)(Evaluator *evaluator, const Datum *datum, void *context),
                         void *context);
/* Each tensor and run-time number becomes a placeholder for a new entry of `values`. */
Datum datum_from_object(Evaluator *evaluator, Arena *arena, Object object, ValueVector *values);
/* The same for a host, to which a complex tensor or number is one tensor. */
Datum result_from_object(Evaluator *evaluator, Arena *arena, Object object, ValueVector *values);
/* The complex tensor that is a view of these pairs. */
Object view_as_complex(Evaluator *evaluator, Object pairs);
/* The datum of a container, with room for one of each of `items`. */
Datum datum_to_fill(Evaluator *evaluator, Arena *arena, Object container, const Object **items);
/* The object that a placeholder stands for, given its value. */
Object placeholder_object(Evaluator *evaluator, const Datum *placeholder, Value *value);

/* inputs.c */
Object argument_object(Evaluator *evaluator, const Datum *datum);
/* Fails if it was, but may not be. */
bool input_is_written(Evaluator *evaluator, const InputTensor *input);

/* derivatives.c */
/* The `apply` of DerivativeRules, whose context is an evaluator. */
void apply_derivative_rule(const DerivativeRules *rules, const Node *node, Value *const *seeds,
                           Value **contributions);

/* custom_function.c */
bool is_function_rule(const CustomRule *rule);
/* The gradients of that rule's arguments. A seed may be None. */
Object call_backward(Evaluator *evaluator, const Node *node, Object seeds);

/* links.c */
/* The gradient, or None on the paths that link none of the outputs to any of the sources. */
Object none_unless_linked(Evaluator *evaluator, Object gradient, ValueVector outputs,
                          Value *const *sources, size_t source_count);
/* Makes a tensor that requires a gradient on some paths do so on all. */
void link_on_every_path(Evaluator *evaluator, Object tensor);
/* What `.grad` holds once a new gradient is added to it. `held` may be None, and either may be None
 * on some paths. */
Object add_gradients(Evaluator *evaluator, Object held, Object gradient, bool is_in_place);

/* random.c */
/* A stream as a list: how many keys it has given, and the seed that a script has set, or None. */
Object make_stream(Evaluator *evaluator);
bool is_generator(Object object);
RandomUse random_use(Evaluator *evaluator);
/* Of the default stream. */
Size count_draws(const Evaluator *evaluator);
void skip_draws(Evaluator *evaluator, Size count);
/* Whether the items are those of the stream, at some position. */
bool is_same_stream(Object stream, const Object *items);
/* Calls the operator with the stream of the torch.Generator among its keywords, if there is one. */
bool try_with_generator(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                        Object *result);

extern const Native option_natives[], tensor_natives[], view_natives[], link_natives[],
    gradient_natives[], random_natives[], custom_function_natives[], transform_natives[],
    procedure_natives[], part_natives[];
