/* Turns objects into the values that an abstract value leaves open, and those values back into
 * objects. */
#include "evaluator/control/join.h"

static Size rows_capacity(JoinPoint *join, const AbstractValue *abstract) {
    Arena *heap = join->evaluator->heap;
    if (!join->is_loop || abstract->is_reserved)
        return abstract->capacity;
    const AbstractValue *length = abstract->items;
    Size growth = length->kind == ABSTRACT_AFFINE ? size_max(heap, length->stride, size_constant(0))
                                                  : size_constant(abstract->growth);
    return size_add(heap, abstract->capacity,
                    size_mul(heap, growth, iteration_bound(join, "a list")));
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

/* While a loop's room is searched for, a tensor may not fit. It is then cut, and the loop stops. */
static Value *fit_to_room(JoinPoint *join, const AbstractValue *abstract, Value *value) {
    Evaluator *evaluator = join->evaluator;
    Builder builder = tracking_builder(evaluator);
    for (size_t i = 0; join->is_loop && i < abstract->count; i++) {
        Size room = abstract->items[i].room;
        if (!size_is(room, 0))
            value = build_narrow(&builder, value, (int)i, size_constant(0),
                                 size_min(evaluator->heap, room, value->type->sizes[i]));
    }
    return pad_to(evaluator, value, abstract->type);
}

/* An undefined object is never read, so zeros stand for it. */
static void flatten(JoinPoint *join, const AbstractValue *abstract, Object object,
                    ValueVector *values) {
    Evaluator *evaluator = join->evaluator;
    const SequenceState *state =
        has_sequence(object) ? &object.sequence->state : &(SequenceState){0};
    if (!size_is(abstract->room, 0))
        PUSH(evaluator->heap, join->rooms,
             (Room){abstract->room, object.kind ? object.size : size_constant(0)});
    switch (abstract->kind) {
    case ABSTRACT_NUMBER:
        if (!object.kind)
            object = object_int(abstract->range.min > 0   ? abstract->range.min
                                : abstract->range.max < 0 ? abstract->range.max
                                                          : 0);
        PUSH(evaluator->heap, *values,
             operand_value(evaluator, object, number_dtype(abstract->object.kind)));
        break;
    case ABSTRACT_TENSOR:
        PUSH(evaluator->heap, *values,
             object.kind == OBJECT_STORAGE ? object.storage->state.content
             : object.kind
                 ? fit_to_room(join, abstract, read_tensor(evaluator, object))
                 : expand_value(evaluator,
                                operand_value(evaluator, object_int(0), abstract->type->dtype),
                                type_shape(abstract->type)));
        for (size_t i = 0; i < abstract->count; i++)
            flatten(join, &abstract->items[i],
                    object.kind ? object_size(tensor_type(object)->sizes[i]) : object, values);
        break;
    case ABSTRACT_ITEMS:
        for (size_t i = 0; i < abstract->count; i++)
            flatten(join, &abstract->items[i], i < state->count ? state->items[i] : (Object){0},
                    values);
        break;
    case ABSTRACT_CHOICE: {
        Object parts[CHOICE_PART_COUNT];
        split_into_parts(join, abstract, object, parts);
        for (int i = 0; i < CHOICE_PART_COUNT; i++)
            flatten(join, &abstract->items[i], parts[i], values);
        break;
    }
    case ABSTRACT_ROWS:
        if (!abstract->type)
            break;
        PUSH(evaluator->heap, *values,
             list_rows(evaluator, state, abstract->type, rows_capacity(join, abstract)));
        flatten(join, abstract->items, object_size(list_length(state)), values);
        break;
    default:
        break;
    }
}

ValueVector join_flatten(JoinPoint *join, const Object *roots) {
    ValueVector values = {0};
    join->rooms.count = 0;
    for (size_t i = 0; i < join->root_count; i++)
        flatten(join, &join->roots[i], roots[i], &values);
    for (size_t i = 0; i < join->changes.count; i++)
        flatten(join, &join->changes.items[i]->abstract, join->changes.items[i]->object, &values);
    return values;
}

static Value *take_value(JoinPoint *join, Arrival *arrival, const Type *type, bool requires_grad) {
    Value *value = arrival->values ? *arrival->values++
                                   : block_add_parameter(join->evaluator->builder.block, type);
    value->requires_grad = requires_grad;
    info_of(join->evaluator, value)->birth = join->serial;
    join->leaves_marks |= requires_grad;
    join->evaluator->joins_gradients |= requires_grad;
    return value;
}

static Value *take_tensor(JoinPoint *join, const AbstractValue *abstract, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    Value *value = take_value(join, arrival, abstract->type, abstract->requires_grad);
    if (!arrival->values && abstract->requires_grad && abstract->lacks_grad)
        PUSH(evaluator->heap, evaluator->given_links, (GivenLink){value, LINKED_UNKNOWN});
    return value;
}

static Object rebuild_number(JoinPoint *join, const AbstractValue *abstract, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    Value *value = take_value(
        join, arrival, type_tensor(evaluator->heap, number_dtype(abstract->object.kind), 0, NULL),
        false);
    if (abstract->object.kind == OBJECT_FLOAT || (is_interpreting(evaluator)))
        return element_of(evaluator, value, 0);
    return (Object){.kind = abstract->object.kind,
                    .size = bind_variable(evaluator, value, abstract->range)};
}

static Object rebuild_affine(const JoinPoint *join, const AbstractValue *abstract) {
    Arena *heap = join->evaluator->heap;
    Object number = abstract->object;
    number.size =
        join->is_loop
            ? size_add(heap, number.size, size_mul(heap, abstract->stride, join->iteration))
            : size_select(heap, join->iteration, size_add(heap, number.size, abstract->stride),
                          number.size);
    number.size = limit_weight(join->evaluator, number.size);
    return number;
}

static Object rebuild(JoinPoint *join, AbstractValue *abstract, Arrival *arrival);

static Object rebuild_choice(JoinPoint *join, AbstractValue *abstract, Arrival *arrival) {
    Object parts[CHOICE_PART_COUNT];
    for (int i = 0; i < CHOICE_PART_COUNT; i++)
        parts[i] = rebuild(join, &abstract->items[i], arrival);
    for (int i = PART_WIDE; i < CHOICE_PART_COUNT; i++)
        if (!parts[i].kind || (arrival->took_second_path && !abstract->is_met_later[i] &&
                               abstract->is_met_later[PART_CONDITION]))
            return parts[PART_WIDE + PART_NARROW - i];
    return make_choice(join->evaluator, parts[PART_CONDITION].size, parts[PART_WIDE],
                       parts[PART_NARROW]);
}

/* How much of `room` is in use. */
static Size rebuild_length(JoinPoint *join, AbstractValue *length, Size room, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    if (length->kind != ABSTRACT_NUMBER)
        return rebuild(join, length, arrival).size;
    const Type *type = type_tensor(evaluator->heap, DTYPE_I64, 0, NULL);
    return bounded_element(evaluator, take_value(join, arrival, type, false), size_constant(0),
                           room);
}

static Value *without_padding(JoinPoint *join, AbstractValue *abstract, Value *value,
                              Arrival *arrival) {
    Size starts[MAX_RANK] = {0};
    Size sizes[MAX_RANK];
    for (size_t i = 0; i < abstract->count; i++)
        sizes[i] = abstract->items[i].length =
            rebuild_length(join, &abstract->items[i], value->type->sizes[i], arrival);
    Builder builder = tracking_builder(join->evaluator);
    return build_slice(&builder, value, starts, NULL, sizes);
}

static Object rebuild_tensor(JoinPoint *join, AbstractValue *abstract, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    Value *value = take_tensor(join, abstract, arrival);
    if (abstract->count)
        value = without_padding(join, abstract, value, arrival);
    Object tensor = make_tensor(evaluator, value);
    abstract->rebuilt = tensor.tensor->storage;
    abstract->rebuilt->state.is_read_only = abstract->marks.is_read_only;
    abstract->rebuilt->has_unsure_strides = abstract->has_unsure_strides;
    abstract->rebuilt->strides = abstract->has_unsure_strides ? NULL : abstract->strides;
    join->leaves_marks |=
        abstract->marks.is_read_only || abstract->is_inherited || abstract->has_unsure_strides;
    for (size_t i = 0;
         i < abstract->sources.count && (abstract->is_inherited || !arrival->took_second_path); i++)
        link_storages(evaluator, abstract->rebuilt, abstract->sources.items[i].storage);
    for (size_t i = 0; i < abstract->may_aliases.count; i++)
        add_may_alias(evaluator, abstract->rebuilt, abstract->may_aliases.items[i]);
    if (abstract->was_leaf)
        register_leaf(evaluator, tensor);
    if (abstract->has_unread_grad)
        tensor.tensor->grad->state.items[0] = (Object){0};
    info_of(evaluator, value)->is_leaf = abstract->was_leaf && !abstract->was_interior;
    return tensor;
}

/* As the old length plus a small number, so that a loop around the branch sees how fast it grows.
 */
static Size grown_length(JoinPoint *join, const AbstractValue *list, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    Value *before = build_size(&evaluator->builder, list->length);
    Value *added = build_binary(&evaluator->builder, PRIM_sub,
                                take_value(join, arrival, before->type, false), before);
    return size_add(evaluator->heap, list->length, bind_variable(evaluator, added, list->change));
}

static SequenceState rebuild_rows(JoinPoint *join, AbstractValue *abstract, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    SizeList shape = stacked_shape(evaluator->heap, abstract->type, rows_capacity(join, abstract));
    const Type *type =
        type_tensor(evaluator->heap, abstract->type->dtype, (int)shape.count, shape.items);
    join->reserved_bytes +=
        (double)size_range(type_count(evaluator->heap, type)).max * (double)dtype_size(type->dtype);
    join->leaves_marks = true;
    SequenceState state = {.rows = take_value(join, arrival, type, abstract->requires_grad),
                           .row_kind = abstract->row_kind,
                           .is_reserved = abstract->is_reserved || !arrival->values};
    bool changes_little = !join->is_loop && abstract->knows_length &&
                          abstract->change.min >= -MAX_LIST_LENGTH &&
                          abstract->change.max <= MAX_LIST_LENGTH;
    state.length = changes_little && abstract->items->kind == ABSTRACT_NUMBER
                       ? grown_length(join, abstract, arrival)
                       : rebuild_length(join, abstract->items, shape.items[0], arrival);
    return state;
}

static SequenceState rebuild_state(JoinPoint *join, AbstractValue *abstract, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    SequenceState state = {.items = NEW_ARRAY(evaluator->heap, Object, abstract->count),
                           .count = abstract->count,
                           .capacity = abstract->count};
    for (size_t i = 0; i < abstract->count; i++)
        state.items[i] = rebuild(join, &abstract->items[i], arrival);
    if (abstract->kind == ABSTRACT_ROWS && abstract->type)
        state = rebuild_rows(join, abstract, arrival);
    abstract->length = list_length(&state);
    abstract->knows_length = true;
    return state;
}

/* A copy stands for whichever list it is, so neither it nor they may change any more. */
static void protect_sources(JoinPoint *join, const AbstractValue *abstract) {
    for (size_t i = 0; i < abstract->sources.count; i++)
        freeze_object(join->evaluator, abstract->sources.items[i]);
}

static Object rebuild(JoinPoint *join, AbstractValue *abstract, Arrival *arrival) {
    switch (abstract->kind) {
    case ABSTRACT_EMPTY:
    case ABSTRACT_SAME:
        return abstract->object;
    case ABSTRACT_AFFINE:
        return rebuild_affine(join, abstract);
    case ABSTRACT_NUMBER:
        return with_label(rebuild_number(join, abstract, arrival),
                          abstract->object.member ? symbol_name(abstract->object.member) : "");
    case ABSTRACT_TENSOR:
        return rebuild_tensor(join, abstract, arrival);
    case ABSTRACT_CHOICE:
        return rebuild_choice(join, abstract, arrival);
    default:
        break;
    }
    Object copy = make_sequence(join->evaluator, abstract->object.kind, NULL, 0);
    copy.sequence->class_name = abstract->object.sequence->class_name;
    copy.sequence->fields = abstract->object.sequence->fields;
    copy.sequence->state = rebuild_state(join, abstract, arrival);
    copy.sequence->state.is_frozen = true;
    join->leaves_marks |= !is_immutable_sequence(copy);
    protect_sources(join, abstract);
    return copy;
}

static void rebuild_change(JoinPoint *join, ChangedObject *change, Arrival *arrival) {
    Evaluator *evaluator = join->evaluator;
    AbstractValue *abstract = &change->abstract;
    join->leaves_marks |=
        abstract->marks.is_stale || abstract->marks.is_read_only || abstract->marks.has_moved;
    if (change->object.kind == OBJECT_STORAGE) {
        merge_alias_marks(change_storage(evaluator, change->object.storage), &abstract->marks);
        if (abstract->kind == ABSTRACT_TENSOR)
            set_content(evaluator, change->object.storage, take_tensor(join, abstract, arrival));
        return;
    }
    SequenceState rebuilt = rebuild_state(join, abstract, arrival);
    SequenceState *state = save_sequence(evaluator, change->object);
    rebuilt.saved_in = state->saved_in;
    rebuilt.is_frozen = state->is_frozen || abstract->marks.is_read_only;
    *state = rebuilt;
    protect_sources(join, abstract);
}

void join_rebuild(JoinPoint *join, Arrival arrival, Object *roots) {
    join->leaves_marks = join->alias_pairs.count > 0;
    join->reserved_bytes = 0;
    for (size_t i = 0; i < join->alias_pairs.count; i++)
        join->alias_pairs.items[i].first->rebuilt = join->alias_pairs.items[i].second->rebuilt =
            NULL;
    for (size_t i = 0; i < join->root_count; i++)
        roots[i] = rebuild(join, &join->roots[i], &arrival);
    for (size_t i = 0; i < join->changes.count; i++)
        rebuild_change(join, join->changes.items[i], &arrival);
    for (size_t i = 0; i < join->alias_pairs.count; i++) {
        AliasPair pair = join->alias_pairs.items[i];
        if (pair.first->rebuilt && pair.second->rebuilt)
            link_storages(join->evaluator, pair.first->rebuilt, pair.second->rebuilt);
    }
}
