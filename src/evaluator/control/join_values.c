/* Turns objects into the values that a pattern leaves open, and those values back into objects. */
#include "evaluator/control/join.h"

Size rows_capacity(const Joint *joint, const Pattern *pattern) {
    Arena *heap = joint->evaluator->heap;
    if (!joint->is_loop || pattern->is_reserved)
        return pattern->capacity;
    const Pattern *length = pattern->items;
    Size growth = length->kind == PATTERN_AFFINE ? size_max(heap, length->stride, size_constant(0))
                                                 : size_constant(pattern->growth);
    if (size_range(joint->most_trips).min > MAX_LIST_LENGTH)
        fail(ERROR_DYNAMIC, "a list grows in a loop whose length has no bound");
    return size_add(heap, pattern->capacity, size_mul(heap, growth, joint->most_trips));
}

static Value *pad_to(Evaluator *evaluator, Value *value, const Type *type) {
    if (type_equal(value->type, type))
        return value;
    Size low[MAX_RANK] = {0};
    Size high[MAX_RANK];
    for (int i = 0; i < type->rank; i++)
        high[i] = size_sub(evaluator->heap, type->sizes[i], value->type->sizes[i]);
    Builder builder = tracking_builder(evaluator);
    return build_pad(&builder, value, operand_value(evaluator, object_int(0), type->dtype), low,
                     high);
}

/* An undefined object is never read, so zeros stand for it. */
static void flatten(Joint *joint, const Pattern *pattern, Object object, ValueVector *values) {
    Evaluator *evaluator = joint->evaluator;
    const SequenceState *state =
        has_sequence(object) ? &object.sequence->state : &(SequenceState){0};
    switch (pattern->kind) {
    case PATTERN_NUMBER:
        if (!object.kind)
            object = object_int(pattern->range.min > 0   ? pattern->range.min
                                : pattern->range.max < 0 ? pattern->range.max
                                                         : 0);
        PUSH(evaluator->heap, *values,
             operand_value(evaluator, object, number_dtype(pattern->object.kind)));
        break;
    case PATTERN_TENSOR:
        PUSH(evaluator->heap, *values,
             object.kind == OBJECT_STORAGE ? object.storage->state.content
             : object.kind
                 ? pad_to(evaluator, read_tensor(evaluator, object), pattern->type)
                 : expand_value(evaluator,
                                operand_value(evaluator, object_int(0), pattern->type->dtype),
                                type_shape(pattern->type)));
        for (size_t i = 0; i < pattern->count; i++)
            flatten(joint, &pattern->items[i],
                    object.kind ? object_size(tensor_type(object)->sizes[i]) : object, values);
        break;
    case PATTERN_ITEMS:
        for (size_t i = 0; i < pattern->count; i++)
            flatten(joint, &pattern->items[i], i < state->count ? state->items[i] : (Object){0},
                    values);
        break;
    case PATTERN_CHOICE: {
        Object parts[CHOICE_PART_COUNT];
        split_into_parts(joint, pattern, object, parts);
        for (int i = 0; i < CHOICE_PART_COUNT; i++)
            flatten(joint, &pattern->items[i], parts[i], values);
        break;
    }
    case PATTERN_ROWS:
        if (!pattern->type)
            break;
        PUSH(evaluator->heap, *values,
             list_rows(evaluator, state, pattern->type, rows_capacity(joint, pattern)));
        flatten(joint, pattern->items, object_size(list_length(state)), values);
        break;
    default:
        break;
    }
}

ValueVector joint_flatten(Joint *joint, const Object *roots) {
    ValueVector values = {0};
    for (size_t i = 0; i < joint->root_count; i++)
        flatten(joint, &joint->roots[i], roots[i], &values);
    for (size_t i = 0; i < joint->cells.count; i++)
        flatten(joint, &joint->cells.items[i]->pattern, joint->cells.items[i]->object, &values);
    return values;
}

static Value *take_value(Joint *joint, Arrival *arrival, const Type *type, bool requires_grad) {
    Value *value = arrival->values ? *arrival->values++
                                   : block_add_parameter(joint->evaluator->builder.block, type);
    value->requires_grad = requires_grad;
    note_of(joint->evaluator, value)->birth = joint->serial;
    joint->leaves_marks |= requires_grad;
    joint->evaluator->joins_gradients |= requires_grad;
    return value;
}

static Value *take_tensor(Joint *joint, const Pattern *pattern, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    Value *value = take_value(joint, arrival, pattern->type, pattern->requires_grad);
    if (!arrival->values && pattern->requires_grad && pattern->lacks_grad)
        PUSH(evaluator->heap, evaluator->given_links, (GivenLink){value, LINKED_UNKNOWN});
    return value;
}

static Object rebuild_number(Joint *joint, const Pattern *pattern, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    Value *value = take_value(
        joint, arrival, type_tensor(evaluator->heap, number_dtype(pattern->object.kind), 0, NULL),
        false);
    if (pattern->object.kind == OBJECT_FLOAT || (is_interpreting(evaluator)))
        return element_of(evaluator, value, 0);
    return (Object){.kind = pattern->object.kind,
                    .size = bind_variable(evaluator, value, pattern->range)};
}

static Object rebuild_affine(const Joint *joint, const Pattern *pattern) {
    Arena *heap = joint->evaluator->heap;
    Object number = pattern->object;
    number.size = joint->is_loop
                      ? size_add(heap, number.size, size_mul(heap, pattern->stride, joint->trip))
                      : size_select(heap, joint->trip, size_add(heap, number.size, pattern->stride),
                                    number.size);
    number.size = limit_weight(joint->evaluator, number.size);
    return number;
}

static Object rebuild(Joint *joint, Pattern *pattern, Arrival *arrival);

static Object rebuild_choice(Joint *joint, Pattern *pattern, Arrival *arrival) {
    Object parts[CHOICE_PART_COUNT];
    for (int i = 0; i < CHOICE_PART_COUNT; i++)
        parts[i] = rebuild(joint, &pattern->items[i], arrival);
    for (int i = PART_WIDE; i < CHOICE_PART_COUNT; i++)
        if (!parts[i].kind || (arrival->took_second_path && !pattern->is_met_later[i] &&
                               pattern->is_met_later[PART_CONDITION]))
            return parts[PART_WIDE + PART_NARROW - i];
    return make_choice(joint->evaluator, parts[PART_CONDITION].size, parts[PART_WIDE],
                       parts[PART_NARROW]);
}

/* How much of `room` is in use. */
static Size rebuild_length(Joint *joint, Pattern *length, Size room, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    if (length->kind != PATTERN_NUMBER)
        return rebuild(joint, length, arrival).size;
    const Type *type = type_tensor(evaluator->heap, DTYPE_I64, 0, NULL);
    return bounded_element(evaluator, take_value(joint, arrival, type, false), size_constant(0),
                           room);
}

static Value *without_padding(Joint *joint, Pattern *pattern, Value *value, Arrival *arrival) {
    Size starts[MAX_RANK] = {0};
    Size sizes[MAX_RANK];
    for (size_t i = 0; i < pattern->count; i++)
        sizes[i] = rebuild_length(joint, &pattern->items[i], value->type->sizes[i], arrival);
    Builder builder = tracking_builder(joint->evaluator);
    return build_slice(&builder, value, starts, NULL, sizes);
}

static Object rebuild_tensor(Joint *joint, Pattern *pattern, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    Value *value = take_tensor(joint, pattern, arrival);
    if (pattern->count)
        value = without_padding(joint, pattern, value, arrival);
    Object tensor = make_tensor(evaluator, value);
    pattern->rebuilt = tensor.tensor->storage;
    pattern->rebuilt->state.is_read_only = pattern->is_read_only;
    pattern->rebuilt->has_unsure_strides = pattern->has_unsure_strides;
    pattern->rebuilt->strides = pattern->has_unsure_strides ? NULL : pattern->strides;
    joint->leaves_marks |=
        pattern->is_read_only || pattern->is_inherited || pattern->has_unsure_strides;
    for (size_t i = 0;
         i < pattern->sources.count && (pattern->is_inherited || !arrival->took_second_path); i++)
        link_storages(evaluator, pattern->rebuilt, pattern->sources.items[i].storage);
    for (size_t i = 0; i < pattern->doubts.count; i++)
        add_doubt(evaluator, pattern->rebuilt, pattern->doubts.items[i]);
    if (pattern->was_leaf)
        register_leaf(evaluator, tensor);
    if (pattern->has_unread_grad)
        tensor.tensor->grad->state.items[0] = (Object){0};
    note_of(evaluator, value)->is_leaf = pattern->was_leaf && !pattern->was_interior;
    return tensor;
}

static SequenceState rebuild_rows(Joint *joint, Pattern *pattern, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    Size sizes[MAX_RANK] = {rows_capacity(joint, pattern)};
    for (int i = 0; i < pattern->type->rank; i++)
        sizes[i + 1] = pattern->type->sizes[i];
    const Type *type =
        type_tensor(evaluator->heap, pattern->type->dtype, pattern->type->rank + 1, sizes);
    joint->reserved_bytes +=
        (double)size_range(type_count(evaluator->heap, type)).max * (double)dtype_size(type->dtype);
    joint->leaves_marks = true;
    SequenceState state = {.rows = take_value(joint, arrival, type, pattern->requires_grad),
                           .row_kind = pattern->row_kind,
                           .is_reserved = pattern->is_reserved || !arrival->values};
    state.length = rebuild_length(joint, pattern->items, sizes[0], arrival);
    return state;
}

static SequenceState rebuild_state(Joint *joint, Pattern *pattern, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    SequenceState state = {.items = NEW_ARRAY(evaluator->heap, Object, pattern->count),
                           .count = pattern->count,
                           .capacity = pattern->count};
    for (size_t i = 0; i < pattern->count; i++)
        state.items[i] = rebuild(joint, &pattern->items[i], arrival);
    if (pattern->kind == PATTERN_ROWS && pattern->type)
        state = rebuild_rows(joint, pattern, arrival);
    pattern->length = list_length(&state);
    pattern->knows_length = true;
    return state;
}

/* A copy stands for whichever list it is, so neither it nor they may change any more. */
static void protect_sources(Joint *joint, const Pattern *pattern) {
    for (size_t i = 0; i < pattern->sources.count; i++)
        freeze_object(joint->evaluator, pattern->sources.items[i]);
}

static Object rebuild(Joint *joint, Pattern *pattern, Arrival *arrival) {
    switch (pattern->kind) {
    case PATTERN_EMPTY:
    case PATTERN_SAME:
        return pattern->object;
    case PATTERN_AFFINE:
        return rebuild_affine(joint, pattern);
    case PATTERN_NUMBER:
        return rebuild_number(joint, pattern, arrival);
    case PATTERN_TENSOR:
        return rebuild_tensor(joint, pattern, arrival);
    case PATTERN_CHOICE:
        return rebuild_choice(joint, pattern, arrival);
    default:
        break;
    }
    Object copy = make_sequence(joint->evaluator, pattern->object.kind, NULL, 0);
    copy.sequence->class_name = pattern->object.sequence->class_name;
    copy.sequence->fields = pattern->object.sequence->fields;
    copy.sequence->state = rebuild_state(joint, pattern, arrival);
    copy.sequence->state.is_frozen = true;
    joint->leaves_marks |= !is_immutable_sequence(copy);
    protect_sources(joint, pattern);
    return copy;
}

static void rebuild_cell(Joint *joint, Cell *cell, Arrival *arrival) {
    Evaluator *evaluator = joint->evaluator;
    Pattern *pattern = &cell->pattern;
    joint->leaves_marks |= pattern->is_stale || pattern->is_read_only || pattern->has_moved;
    if (cell->object.kind == OBJECT_STORAGE) {
        StorageState *state = change_storage(evaluator, cell->object.storage);
        state->is_stale |= pattern->is_stale;
        state->is_suspect |= pattern->is_suspect;
        state->is_behind |= pattern->is_behind;
        state->has_moved |= pattern->has_moved;
        state->is_read_only |= pattern->is_read_only;
        if (pattern->kind == PATTERN_TENSOR)
            set_content(evaluator, cell->object.storage, take_tensor(joint, pattern, arrival));
        return;
    }
    SequenceState rebuilt = rebuild_state(joint, pattern, arrival);
    SequenceState *state = save_sequence(evaluator, cell->object);
    rebuilt.saved_in = state->saved_in;
    rebuilt.is_frozen = state->is_frozen || pattern->is_read_only;
    *state = rebuilt;
    protect_sources(joint, pattern);
}

void joint_rebuild(Joint *joint, Arrival arrival, Object *roots) {
    joint->leaves_marks = joint->twins.count > 0;
    joint->reserved_bytes = 0;
    for (size_t i = 0; i < joint->twins.count; i++)
        joint->twins.items[i].first->rebuilt = joint->twins.items[i].second->rebuilt = NULL;
    for (size_t i = 0; i < joint->root_count; i++)
        roots[i] = rebuild(joint, &joint->roots[i], &arrival);
    for (size_t i = 0; i < joint->cells.count; i++)
        rebuild_cell(joint, joint->cells.items[i], &arrival);
    for (size_t i = 0; i < joint->twins.count; i++) {
        Twins twins = joint->twins.items[i];
        if (twins.first->rebuilt && twins.second->rebuilt)
            link_storages(joint->evaluator, twins.first->rebuilt, twins.second->rebuilt);
    }
}
