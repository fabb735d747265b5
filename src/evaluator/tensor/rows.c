/* Lists whose items are the rows of one graph value, so that a native loop can fill them and an
 * index can be a run-time number. A row is a copy, so neither it nor its source may be written.
 *
 * If ints and floats mix, a row is a pair of i64: whether it is a float, and then its bits. */
#include "evaluator/tensor/tensor.h"

enum { LARGEST_STACKED_ITEM = 4096 };

const Type *mixed_row_type(Evaluator *evaluator) {
    Size two = size_constant(2);
    return type_tensor(evaluator->heap, DTYPE_I64, 1, &two);
}

static bool is_int_or_float(ObjectKind kind) {
    return kind == OBJECT_INT || kind == OBJECT_FLOAT;
}

static bool is_mixed(const Type *rows, ObjectKind kind) {
    return kind != OBJECT_TENSOR && rows->rank == 2;
}

static bool may_be_mixed_in(const Evaluator *evaluator, Object item) {
    while (item.choice && is_int_or_float(item.kind))
        item = choice_of(evaluator, item).narrow;
    return is_int_or_float(item.kind);
}

static bool are_mixed(const Evaluator *evaluator, const Object *items, size_t count) {
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        if (!may_be_mixed_in(evaluator, items[i]))
            return false;
        differ |= items[i].choice || items[i].kind != items[0].kind;
    }
    return differ;
}

ObjectKind row_kind(const Evaluator *evaluator, const Object *items, size_t count) {
    return are_mixed(evaluator, items, count) ? OBJECT_FLOAT : items[0].kind;
}

static const Type *item_type(Evaluator *evaluator, Object item) {
    if (item.kind == OBJECT_TENSOR)
        return tensor_type(item);
    if (!is_number(item))
        fail(ERROR_DYNAMIC, "a list that holds %s has a length or an index that is not known",
             object_describe(evaluator, item));
    return type_tensor(evaluator->heap, number_dtype(item.kind), 0, NULL);
}

static _Noreturn void fail_to_stack(Evaluator *evaluator, Object item) {
    fail(ERROR_DYNAMIC,
         "a list whose length or index is not known holds %s among items of another type",
         object_describe(evaluator, item));
}

const Type *row_type(Evaluator *evaluator, const Object *items, size_t count) {
    if (are_mixed(evaluator, items, count))
        return mixed_row_type(evaluator);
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

static Value *bitcast(Builder *builder, Value *value, DType dtype) {
    Attribute attribute = attribute_int(ATTR_dtype, dtype);
    return build_primitive(builder, PRIM_bitcast, &value, 1, &attribute, 1);
}

/* Rows of ints or of floats, as mixed ones. */
static Value *as_mixed(Evaluator *evaluator, Value *rows) {
    Builder *builder = &evaluator->builder;
    bool is_float = rows->type->dtype == DTYPE_F64;
    Size sizes[] = {rows->type->sizes[0], size_constant(1)};
    Value *bits = is_float ? bitcast(builder, rows, DTYPE_I64) : rows;
    bits = build_reshape(builder, bits, (SizeList){sizes, 2});
    return build_concat(builder, (Value *[]){build_filled(builder, bits->type, is_float), bits}, 2,
                        1);
}

static Value *as_row(Evaluator *evaluator, Object item, const Type *row) {
    Builder builder = tracking_builder(evaluator);
    bool mixes = is_number(item) && row->rank;
    if (mixes && item.choice) {
        Choice choice = choice_of(evaluator, item);
        Value *wide = as_row(evaluator, choice.wide, row);
        Value *narrow = as_row(evaluator, choice.narrow, row);
        Value *flag = condition_value(evaluator, choice.condition);
        return build_select(&builder, build_broadcast(&builder, flag, type_shape(wide->type)), wide,
                            narrow);
    }
    Value *value = natural_value(evaluator, item);
    evaluator->has_strided_rows |=
        item.kind == OBJECT_TENSOR &&
        (item.tensor->storage->has_unsure_strides || !eager_is_contiguous(evaluator, item));
    value = build_reshape(&builder, value,
                          stacked_shape(evaluator->heap, value->type, size_constant(1)));
    return mixes ? as_mixed(evaluator, value) : value;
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

/* NULL unless the items are all constant numbers of one kind. */
static Value *constant_rows(Evaluator *evaluator, const SequenceState *list, const Type *row) {
    for (size_t i = 0; i < list->count; i++)
        if (row->rank || !is_constant_number(list->items[i]))
            return NULL;
    int64_t count = (int64_t)list->count;
    Tensor *data = tensor_give(evaluator->heap, tensor_create(row->dtype, 1, &count));
    for (int64_t i = 0; i < count; i++)
        store_number(row->dtype, tensor_element(data, i), list->items[i]);
    return build_constant(&evaluator->builder, data);
}

Value *list_rows(Evaluator *evaluator, const SequenceState *list, const Type *row, Size capacity) {
    Builder builder = tracking_builder(evaluator);
    if (list->rows)
        return with_capacity(evaluator,
                             list->rows->type->rank > row->rank ? list->rows
                                                                : as_mixed(evaluator, list->rows),
                             capacity);
    if (!list->count)
        return build_broadcast(&builder, operand_value(evaluator, object_int(0), row->dtype),
                               stacked_shape(evaluator->heap, row, capacity));
    Value *constants = constant_rows(evaluator, list, row);
    if (constants)
        return with_capacity(evaluator, constants, capacity);
    Value **parts = NEW_ARRAY(evaluator->heap, Value *, list->count);
    for (size_t i = 0; i < list->count; i++)
        parts[i] = as_row(evaluator, list->items[i], row);
    return with_capacity(evaluator, build_concat(&builder, parts, list->count, 0), capacity);
}

Object row_at(Evaluator *evaluator, Value *rows, ObjectKind kind, Size index) {
    Builder builder = tracking_builder(evaluator);
    Value *row = build_reshape(&builder, build_narrow(&builder, rows, 0, index, size_constant(1)),
                               (SizeList){rows->type->sizes + 1, rows->type->rank - 1});
    if (is_mixed(rows->type, kind)) {
        Size is_float = is_nonzero(evaluator, element_of(evaluator, row, 0).size);
        Object real = element_of(evaluator, bitcast(&builder, row, DTYPE_F64), 1);
        return make_choice(evaluator, is_float, real, element_of(evaluator, row, 1));
    }
    if (kind != OBJECT_TENSOR)
        return element_of(evaluator, row, 0);
    if (evaluator->has_unbound_rows && rows->requires_grad && !evaluator->builder.tracks_gradients)
        fail(ERROR_DYNAMIC, "an item of a list whose length is not known is read under no_grad");
    Object tensor = make_tensor(evaluator, row);
    tensor.tensor->storage->may_be_unbound = evaluator->has_unbound_rows;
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
    ObjectKind kind = row_kind(evaluator, list->items, list->count);
    for (size_t i = 0; kind == OBJECT_TENSOR && i < list->count; i++)
        make_read_only(evaluator, list->items[i].tensor->storage);
    Value *rows = list_rows(evaluator, list, row, list_length(list));
    evaluator->joins_gradients |= rows->requires_grad;
    Object item = row_at(evaluator, rows, kind, index);
    item.member = list->items[0].member;
    for (size_t i = 1; i < list->count; i++)
        item.member = common_member(evaluator, item.member, list->items[i].member);
    return item;
}

static void store_row(Evaluator *evaluator, SequenceState *list, Size index, Object item,
                      Size is_new) {
    Builder builder = tracking_builder(evaluator);
    Size capacity = list->rows->type->sizes[0];
    bool was_mixed = is_mixed(list->rows->type, list->row_kind);
    bool mixes = is_int_or_float(list->row_kind) && may_be_mixed_in(evaluator, item) &&
                 (was_mixed || item.choice || item.kind != list->row_kind);
    const Type *row = mixes ? mixed_row_type(evaluator) : row_type(evaluator, &item, 1);
    if (mixes && !was_mixed) {
        list->rows = as_mixed(evaluator, list->rows);
        list->row_kind = OBJECT_FLOAT;
    }
    if ((!mixes && item.kind != list->row_kind) || row->dtype != list->rows->type->dtype ||
        !sizes_equal(stacked_shape(evaluator->heap, row, capacity), type_shape(list->rows->type)))
        fail_to_stack(evaluator, item);
    if (item.kind == OBJECT_TENSOR)
        make_read_only(evaluator, item.tensor->storage);
    if (!list->is_reserved)
        list->rows = with_capacity(evaluator, list->rows, size_offset(capacity, 1));
    Size starts[MAX_RANK] = {index};
    list->rows =
        build_update_slice(&builder, list->rows, as_row(evaluator, item, row), starts, NULL);
    list->length = size_add(evaluator->heap, list->length, is_new);
}

void list_store(Evaluator *evaluator, Object list, Size index, Object item, Size is_new) {
    SequenceState *state = change_sequence(evaluator, list);
    if (!state->rows) {
        state->rows = list_rows(evaluator, state, row_type(evaluator, &item, 1), size_constant(0));
        state->row_kind = row_kind(evaluator, &item, 1);
        state->length = size_constant(0);
    }
    store_row(evaluator, state, index, item, is_new);
}

void list_append(Evaluator *evaluator, Object list, Object item) {
    if (list.sequence->state.rows)
        list_store(evaluator, list, list.sequence->state.length, item, size_constant(1));
    else
        sequence_append(evaluator, list, item);
}

static Value *rows_in_use(Evaluator *evaluator, const SequenceState *list) {
    return build_narrow(&evaluator->builder, list->rows, 0, size_constant(0), list->length);
}

static Value *mixed_column(Evaluator *evaluator, const SequenceState *list, int column) {
    Builder *builder = &evaluator->builder;
    Value *part = build_narrow(builder, rows_in_use(evaluator, list), 1, size_constant(column),
                               size_constant(1));
    return build_reshape(builder, part, (SizeList){part->type->sizes, 1});
}

Object stacked_rows(Evaluator *evaluator, Object list) {
    if (list.kind != OBJECT_LIST || !list.sequence->state.rows)
        return object_none();
    const SequenceState *state = &list.sequence->state;
    if (is_mixed(state->rows->type, state->row_kind))
        return object_none();
    return make_copy(evaluator, rows_in_use(evaluator, state));
}

static bool has_rows_of_numbers(Object list) {
    return list.kind == OBJECT_LIST && list.sequence->state.rows &&
           list.sequence->state.row_kind != OBJECT_TENSOR;
}

Value *rows_of_numbers(Evaluator *evaluator, Object list, DType dtype) {
    if (!has_rows_of_numbers(list))
        return NULL;
    Builder *builder = &evaluator->builder;
    const SequenceState *state = &list.sequence->state;
    if (!is_mixed(state->rows->type, state->row_kind))
        return convert(evaluator, rows_in_use(evaluator, state), dtype);
    Value *is_float = build_cast(builder, mixed_column(evaluator, state, 0), DTYPE_BOOL);
    Value *bits = mixed_column(evaluator, state, 1);
    Value *reals = convert(evaluator, bitcast(builder, bits, DTYPE_F64), dtype);
    return build_select(builder, is_float, reals, convert(evaluator, bits, dtype));
}

DType dtype_of_numbers(Evaluator *evaluator, Object list) {
    const SequenceState *state = &list.sequence->state;
    if (has_rows_of_numbers(list) && is_mixed(state->rows->type, state->row_kind)) {
        Value *floats =
            build_reduce(&evaluator->builder, mixed_column(evaluator, state, 0), 1, COMBINE_SUM);
        Size is_real =
            size_or(evaluator->heap, is_nonzero(evaluator, element_of(evaluator, floats, 0).size),
                    size_eq(evaluator->heap, state->length, size_constant(0)));
        Object number = make_choice(evaluator, is_real, object_real(0), object_int(0));
        return settled_result_dtype(evaluator, &number, 1);
    }
    bool has_choice = false;
    for (size_t i = 0; i < state->count; i++) {
        if (!is_number(state->items[i]))
            return DTYPE_UNKNOWN;
        has_choice |= state->items[i].choice != 0;
    }
    return has_choice ? settled_result_dtype(evaluator, state->items, state->count) : DTYPE_UNKNOWN;
}
