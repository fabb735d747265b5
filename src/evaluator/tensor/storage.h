/* Tensors as views of storages, with the strides that eager PyTorch would give them. */
#pragma once

#include "evaluator/value/value.h"

typedef Object Invoker(Evaluator *evaluator, const Overload *overload, Object *parameters);

/* strides.c */
const Size *eager_strides(Evaluator *evaluator, Object tensor);
Size eager_offset(Evaluator *evaluator, Object tensor);
const Size *strides_after(Evaluator *evaluator, Object base, const Step *step);
/* Whether its strides and offset say all about how it is made from its storage. They do not for
 * the parts of a complex view, or for a view with another sign or dtype. */
bool is_told_by_strides(Object tensor);
bool eager_is_contiguous(Evaluator *evaluator, Object tensor);
bool eager_can_view(Evaluator *evaluator, Object tensor, SizeList shape);

/* storage.c */
Object make_handle(Evaluator *evaluator, Storage *storage, Step *step);
Object make_tensor(Evaluator *evaluator, Value *content);
Object make_view(Evaluator *evaluator, Object base, Symbol op, const Attribute *attributes,
                 size_t attribute_count);
/* A new tensor that holds `value`, which may be another tensor's too. */
Object make_copy(Evaluator *evaluator, Value *value);
Value *read_tensor(Evaluator *evaluator, Object tensor);
bool tensor_requires_grad(Object tensor);
void set_content(Evaluator *evaluator, Storage *storage, Value *content);
/* Whether it was made before the block that is being speculated on. */
bool is_older_than_block(const Evaluator *evaluator, const Handle *handle);
void change_handle(Evaluator *evaluator, Object tensor, Storage *storage, Step *step);
/* For moving a value about, which keeps its gradient whatever the mode. */
Builder tracking_builder(const Evaluator *evaluator);
/* Gives the tensor a `.grad`, in which backward() accumulates. */
void register_leaf(Evaluator *evaluator, Object tensor);
/* What the storage holds. Fails now or at run time if a write has passed it by. */
Value *current_content(Evaluator *evaluator, const Storage *storage);
/* Lets view_as_real take the tensor along when it moves the parts, if it is a view of one. */
void note_view_of_part(Evaluator *evaluator, Object tensor);
Value *apply_step(Evaluator *evaluator, const Step *step, Value *base);
/* The view that ends in this step, or the whole storage for NULL. */
Value *read_step(Evaluator *evaluator, const Storage *storage, Step *last);

/* writes.c */
void refuse_write_to_leaf(const Evaluator *evaluator, Object tensor);
/* `value` has the tensor's type. */
void write_tensor(Evaluator *evaluator, Object tensor, Value *value);
/* The same, without the checks, and without a word to the storage's possible aliases. */
void store_value(Evaluator *evaluator, Object tensor, Value *value);

/* overlap.c */
/* Fails if the operator `name` cannot write `target` while it reads `source`, which is any operand.
 * `is_first` is for the first operand. */
void refuse_overlap(Evaluator *evaluator, const char *name, Object target, Object source,
                    bool is_first);

/* result_strides.c */
Object invoke_with_strides(Evaluator *evaluator, const Overload *overload, Object *parameters,
                           Invoker *invoke_plainly);
/* Whether PyTorch's suggest_memory_format would say so. */
bool is_channels_last(Evaluator *evaluator, Object tensor);
/* Gives a new storage the order of another tensor's axes in memory. */
void preserve_strides(Evaluator *evaluator, Storage *storage, Object model);
/* Gives a new storage the strides that a caller's tensor has. */
void take_argument_strides(Evaluator *evaluator, Storage *storage, const Datum *argument);
/* Fails if the tensor is a copy that stands for a view which `unbind` gave, or a view of that. */
void refuse_unbound_row(Object tensor);
