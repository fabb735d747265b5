/* The evaluator's layer of tensors: views, aliases, promotion and broadcasting. */
#pragma once

#include "evaluator/tensor/aliases.h"
#include "evaluator/tensor/storage.h"

/* promotion.c */
Value *convert(Evaluator *evaluator, Value *value, DType dtype);
/* The dtype that PyTorch computes these in. It settles a choice whose kind would change that. */
DType settled_result_dtype(Evaluator *evaluator, const Object *operands, size_t count);
/* Whether only the library can convert it, as for float8 and 4-bit dtypes. */
bool is_low_precision(DType dtype);

/* elements.c */
/* The number at a position in row-major order. */
Object element_of(Evaluator *evaluator, Value *value, int64_t position);
Size bounded_element(Evaluator *evaluator, Value *value, Size low, Size high);

/* broadcast.c */
SizeList broadcast_shapes(Evaluator *evaluator, const Type *a, const Type *b);
Object expand_tensor(Evaluator *evaluator, Object tensor, SizeList shape);
Value *expand_value(Evaluator *evaluator, Value *value, SizeList shape);
/* `tensor` with `shape`, which is checked to equal its own. */
Object conform_tensor(Evaluator *evaluator, Object tensor, SizeList shape);

/* operands.c */
/* Writes a constant number as an element of this dtype. */
void store_number(DType dtype, void *element, Object number);
/* A number or a tensor as a graph value. */
Value *operand_value(Evaluator *evaluator, Object operand, DType dtype);
/* A number in the dtype of its kind, or a tensor in its own. */
Value *natural_value(Evaluator *evaluator, Object operand);
Object apply_elementwise(Evaluator *evaluator, Symbol op, const Object *operands, size_t count);
void assign_tensor(Evaluator *evaluator, Object tensor, Object value);
Object make_choice(Evaluator *evaluator, Size condition, Object wide, Object narrow);
/* Of two numbers that differ in kind, the first if the condition holds. */
Object choose_number(Evaluator *evaluator, Size condition, Object first, Object second);

/* rows.c */
/* The type that all the items have as graph values. Fails with ERROR_DYNAMIC if there is none. */
const Type *row_type(Evaluator *evaluator, const Object *items, size_t count);
Size list_length(const SequenceState *list);
/* A list in either form as `capacity` rows of type `row`. */
Value *list_rows(Evaluator *evaluator, const SequenceState *list, const Type *row, Size capacity);
Object row_at(Evaluator *evaluator, Value *rows, ObjectKind kind, Size index);
Object item_at_symbol(Evaluator *evaluator, const SequenceState *list, Size index);
/* The list as one tensor, if its items are rows; or else None. */
Object stacked_rows(Evaluator *evaluator, Object list);
const Type *mixed_row_type(Evaluator *evaluator);
/* That of the items, or float if they mix. */
ObjectKind row_kind(const Evaluator *evaluator, const Object *items, size_t count);
/* The list as a vector, if it has rows of numbers; or else NULL. */
Value *rows_of_numbers(Evaluator *evaluator, Object list, DType dtype);
/* The dtype of a tensor of the list's numbers, if data decides the kind of some; or else
 * DTYPE_UNKNOWN. One float is enough to make it sure, whatever the others are. */
DType dtype_of_numbers(Evaluator *evaluator, Object list);
void list_append(Evaluator *evaluator, Object list, Object item);
/* Puts an item in a list that has rows or is empty. If `is_new` holds, the index is its length. */
void list_store(Evaluator *evaluator, Object list, Size index, Object item, Size is_new);

/* print_tensor.c */
void print_tensor(Text *text, const Tensor *tensor);
