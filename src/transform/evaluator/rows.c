/* Lists whose items are the rows of one graph value, so that a native loop can fill them and an
 * index can be a run-time number. A row is a copy, so neither it nor its source may be written. */
#include "transform/evaluator/evaluator.h"

enum { LARGEST_STACKED_ITEM = 4096 };

static const Type *item_type(Evaluator *evaluator, Object item) {
    if (item.kind == OBJECT_TENSOR)
        return tensor_type(item);
    if (!is_number(item))
        fail(ERROR_DYNAMIC, "a list that holds %s has a length or an index that is not known",
             object_describe(evaluator, item));
    DType dtype = item.kind == OBJECT_FLOAT ? DTYPE_F64
                  : item.kind == OBJECT_INT ? DTYPE_I64
                                            : DTYPE_BOOL;
    return type_tensor(evaluator->heap, dtype, 0, NULL);
}

static _Noreturn void fail_to_stack(Evaluator *evaluator, Object item) {
    fail(ERROR_DYNAMIC,
         "a list whose length or index is not known holds %s among items of another type",
         object_describe(evaluator, item));
}

const Type *row_type(Evaluator *evaluator, const Object *items, size_t count) {
    const Type *type = item_type(evaluator, items[0]);
    for (size_t i = 0; i < count; i++)
        if (items[i].kind != items[0].kind || type->rank == MAX_RANK ||
            (items[i].kind == OBJECT_TENSOR && !type_equal(tensor_type(items[i]), type)))
            fail_to_stack(evaluator, items[i]);
    return type;
}

Size list_length(const SequenceState *list) {
    return list->rows ? list->length : size_constant((int64_t)list->count);
}

static const Type *rows_type(Evaluator *evaluator, const Type *row, Size count) {
    Size sizes[MAX_RANK] = {count};
    for (int i = 0; i < row->rank; i++)
        sizes[i + 1] = row->sizes[i];
    return type_tensor(evaluator->heap, row->dtype, row->rank + 1, sizes);
}

Builder tracking_builder(const Evaluator *evaluator) {
    Builder builder = evaluator->builder;
    builder.tracks_gradients = true;
    return builder;
}

static Value *as_row(Evaluator *evaluator, Object item) {
    Builder builder = tracking_builder(evaluator);
    Value *value = natural_value(evaluator, item);
    evaluator->has_strided_rows |=
        item.kind == OBJECT_TENSOR &&
        (item.tensor->storage->has_unsure_strides || !eager_is_contiguous(evaluator, item));
    return build_reshape(&builder, value,
                         type_shape(rows_type(evaluator, value->type, size_constant(1))));
}

static Value *with_capacity(Evaluator *evaluator, Value *rows, Size capacity) {
    Builder builder = tracking_builder(evaluator);
    Size held = rows->type->sizes[0];
    if (size_equal(held, capacity))
        return rows;
    Size low[MAX_RANK] = {0};
    Size high[MAX_RANK] = {
        size_max(evaluator->heap, size_sub(evaluator->heap, capacity, held), size_constant(0))};
    rows = build_pad(&builder, rows, operand_value(evaluator, object_int(0), rows->type->dtype),
                     low, high);
    return build_narrow(&builder, rows, 0, size_constant(0), capacity);
}

Value *list_rows(Evaluator *evaluator, const SequenceState *list, const Type *row, Size capacity) {
    Builder builder = tracking_builder(evaluator);
    if (list->rows)
        return with_capacity(evaluator, list->rows, capacity);
    if (!list->count)
        return build_broadcast(&builder, operand_value(evaluator, object_int(0), row->dtype),
                               type_shape(rows_type(evaluator, row, capacity)));
    Value **parts = NEW_ARRAY(evaluator->heap, Value *, list->count);
    for (size_t i = 0; i < list->count; i++)
        parts[i] = as_row(evaluator, list->items[i]);
    return with_capacity(evaluator, build_concat(&builder, parts, list->count, 0), capacity);
}

Object row_at(Evaluator *evaluator, Value *rows, ObjectKind kind, Size index) {
    Builder builder = tracking_builder(evaluator);
    Value *row = build_reshape(&builder, build_narrow(&builder, rows, 0, index, size_constant(1)),
                               (SizeList){rows->type->sizes + 1, rows->type->rank - 1});
    if (kind != OBJECT_TENSOR)
        return element_of(evaluator, row, 0);
    Object tensor = make_tensor(evaluator, row);
    tensor.tensor->storage->state.is_read_only = true;
    tensor.tensor->storage->has_unsure_strides = evaluator->has_strided_rows;
    return tensor;
}

/* Large tensors of their own are most likely a model's layers, which are better unrolled. */
static bool is_worth_stacking(Evaluator *evaluator, const SequenceState *list, const Type *row) {
    bool share_storage = list->items[0].kind == OBJECT_TENSOR;
    for (size_t i = 1; share_storage && i < list->count; i++)
        share_storage = list->items[i].tensor->storage == list->items[0].tensor->storage;
    return share_storage ||
           size_range(type_count(evaluator->heap, row)).max <= LARGEST_STACKED_ITEM ||
           (!has_fallback(evaluator) && !evaluator->speculation);
}

Object item_at_symbol(Evaluator *evaluator, const SequenceState *list, Size index) {
    int64_t hint;
    if (!list->count || size_hint(evaluator, index, &hint) || is_in_library(evaluator))
        return list->items[known_size(evaluator, index)];
    want_inputs_of(evaluator, index);
    const Type *row = row_type(evaluator, list->items, list->count);
    if (!is_worth_stacking(evaluator, list, row))
        return list->items[known_size(evaluator, index)];
    ObjectKind kind = list->items[0].kind;
    for (size_t i = 0; kind == OBJECT_TENSOR && i < list->count; i++)
        make_read_only(evaluator, list->items[i].tensor->storage);
    return row_at(evaluator, list_rows(evaluator, list, row, list_length(list)), kind, index);
}

void append_row(Evaluator *evaluator, SequenceState *list, Object item) {
    Builder builder = tracking_builder(evaluator);
    Size capacity = list->rows->type->sizes[0];
    if (item.kind != list->row_kind ||
        !type_equal(rows_type(evaluator, row_type(evaluator, &item, 1), capacity),
                    list->rows->type))
        fail_to_stack(evaluator, item);
    if (item.kind == OBJECT_TENSOR)
        make_read_only(evaluator, item.tensor->storage);
    if (!list->is_reserved)
        list->rows = with_capacity(evaluator, list->rows, size_offset(capacity, 1));
    Size starts[MAX_RANK] = {list->length};
    list->rows = build_update_slice(&builder, list->rows, as_row(evaluator, item), starts, NULL);
    list->length = size_offset(list->length, 1);
}

Object stacked_rows(Evaluator *evaluator, Object list) {
    if (list.kind != OBJECT_LIST || !list.sequence->state.rows)
        return object_none();
    const SequenceState *state = &list.sequence->state;
    return make_copy(evaluator, build_narrow(&evaluator->builder, state->rows, 0, size_constant(0),
                                             state->length));
}
