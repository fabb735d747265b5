/* Finds the pattern that fits the objects of both paths. */
#include <string.h>

#include "evaluator/control/join.h"
#include "ir/range.h"

Joint joint_create(Evaluator *evaluator, size_t root_count) {
    return (Joint){.evaluator = evaluator,
                   .roots = NEW_ARRAY(evaluator->heap, Pattern, root_count),
                   .root_count = root_count,
                   .block = evaluator->builder.block,
                   .serial = ++evaluator->clock,
                   .variable_count = evaluator->graph->variables.count,
                   .choice_count = evaluator->choices.count};
}

void joint_add_cells(Joint *joint, const Speculation *speculation) {
    Arena *heap = joint->evaluator->heap;
    for (size_t i = 0; i < speculation->changes.count; i++) {
        Object object = speculation->changes.items[i].object;
        bool is_storage = object.kind == OBJECT_STORAGE;
        const void *target = object_address(object);
        /* A write also marks what an abandoned attempt made. */
        uint32_t birth = is_storage ? object.storage->birth : object.sequence->birth;
        if (birth >= joint->serial || map_get(&joint->cells_by_target, target))
            continue;
        Cell *cell = NEW(heap, Cell);
        cell->object = object;
        PUSH(heap, joint->cells, cell);
        map_put(heap, &joint->cells_by_target, target, cell);
        joint->changed = true;
    }
}

typedef struct {
    size_t variable_count;
    bool is_outer;
} Scope;

static void note_variable(void *context, const Atom *atom) {
    Scope *scope = context;
    scope->is_outer &= atom->variable < scope->variable_count;
}

static bool size_is_outer(const Joint *joint, Size size) {
    Scope scope = {joint->variable_count, true};
    size_visit_variables(size, note_variable, &scope);
    return scope.is_outer;
}

static bool value_is_outer(const Joint *joint, const Value *value) {
    return block_contains(value_block(value), joint->block);
}

static bool is_outer(const Joint *joint, Object object) {
    if (object.choice)
        return object.choice <= joint->choice_count;
    switch (object.kind) {
    case OBJECT_NONE:
    case OBJECT_OPTION:
        return true;
    case OBJECT_BOOL:
    case OBJECT_INT:
        return size_is_outer(joint, object.size);
    case OBJECT_FLOAT:
        return !object.value || value_is_outer(joint, object.value);
    case OBJECT_STRING:
        return !object.details || object.details->birth < joint->serial;
    case OBJECT_TENSOR:
        return object.tensor->birth < joint->serial;
    case OBJECT_FUNCTION:
        return object.callable->birth < joint->serial;
    default:
        return object.sequence->birth < joint->serial;
    }
}

static bool is_first_path(const Joint *joint) {
    return size_is(joint->trip, 0);
}

static _Noreturn void fail_to_join(const Joint *joint, const char *one, const char *other) {
    fail(ERROR_DYNAMIC,
         joint->is_loop ? "a variable is %s on one trip of this loop and %s on another"
                        : "a value is %s on one side of this branch and %s on the other",
         one, other);
}

static const char *describe_pattern(const Joint *joint, const Pattern *pattern) {
    return pattern->kind == PATTERN_TENSOR ? type_string(joint->evaluator->heap, pattern->type)
                                           : object_describe(joint->evaluator, pattern->object);
}

static void raise_flag(Joint *joint, bool *flag, bool value) {
    joint->changed |= value && !*flag;
    *flag |= value;
}

/* What the pattern knew of the other path is learnt again, since it has changed. */
static void reopen(Joint *joint, Pattern *pattern, PatternKind kind, Object model) {
    *pattern = (Pattern){.kind = kind,
                         .object = model,
                         .is_read_only = pattern->is_read_only,
                         .is_stale = pattern->is_stale,
                         .is_suspect = pattern->is_suspect,
                         .is_behind = pattern->is_behind,
                         .has_moved = pattern->has_moved,
                         .knows_length = pattern->knows_length,
                         .length = pattern->length};
    joint->changed = true;
}

static bool try_affine(Joint *joint, Pattern *pattern, Object number) {
    Arena *heap = joint->evaluator->heap;
    Object known = pattern->object;
    if (!is_integral(number) || number.kind != known.kind)
        return false;
    if (pattern->kind == PATTERN_AFFINE)
        return size_equal(number.size,
                          size_add(heap, known.size, size_mul(heap, pattern->stride, joint->trip)));
    if (pattern->kind != PATTERN_SAME || !is_outer(joint, number) ||
        (joint->is_loop && number.kind == OBJECT_BOOL))
        return false;
    reopen(joint, pattern, PATTERN_AFFINE, is_first_path(joint) ? number : known);
    pattern->stride =
        size_sub(heap, is_first_path(joint) ? known.size : number.size, pattern->object.size);
    return true;
}

static void widen_number(Joint *joint, Pattern *pattern, Object number) {
    if (try_affine(joint, pattern, number))
        return;
    Range range = is_integral(number) ? size_range(number.size) : (Range){0, 0};
    if (pattern->kind != PATTERN_NUMBER) {
        reopen(joint, pattern, PATTERN_NUMBER, (Object){.kind = number.kind});
        pattern->range = range;
    }
    Range *known = &pattern->range;
    joint->changed |= range.min < known->min || range.max > known->max;
    bool leaps = joint->is_loop && !is_first_path(joint) && pattern->object.kind != OBJECT_BOOL;
    if (range.min < known->min)
        known->min = !leaps ? range.min : range.min >= 0 ? 0 : INT64_MIN;
    if (range.max > known->max)
        known->max = leaps ? INT64_MAX : range.max;
}

static void widen_type(Joint *joint, Pattern *pattern, const Type *type) {
    Arena *heap = joint->evaluator->heap;
    for (int i = 0; i < type->rank; i++)
        if (!size_is_outer(joint, type->sizes[i]))
            fail(ERROR_DYNAMIC, "a tensor whose size is found inside this %s is used after it",
                 joint->is_loop ? "loop" : "branch");
    if (pattern->type && !type_equal(pattern->type, type))
        fail_to_join(joint, type_string(heap, pattern->type), type_string(heap, type));
    pattern->type = type;
}

static void widen(Joint *joint, Pattern *pattern, Object object, int depth);

static bool needs_padding(const Joint *joint, const Pattern *pattern, const Type *type) {
    if (pattern->type && (pattern->type->dtype != type->dtype || pattern->type->rank != type->rank))
        return false;
    for (int i = 0; i < type->rank; i++)
        if (!size_is_outer(joint, type->sizes[i]))
            return true;
    return pattern->count || (pattern->type && !type_equal(pattern->type, type));
}

/* The room that an axis needs for the sizes that it has had so far, and for this one. */
static Size widen_room(Joint *joint, Pattern *axis, Size room, Size size) {
    Evaluator *evaluator = joint->evaluator;
    Arena *heap = evaluator->heap;
    if (axis->kind == PATTERN_SAME)
        return size;
    if (axis->kind == PATTERN_AFFINE && joint->is_loop) {
        Size growth = size_max(heap, axis->stride, size_constant(0));
        if (!size_is(growth, 0) && size_range(joint->most_trips).min > MAX_LIST_LENGTH)
            fail(ERROR_DYNAMIC, "a tensor grows in a loop whose length has no bound");
        joint->has_growing_tensor |= !size_is(growth, 0);
        return size_add(heap, axis->object.size, size_mul(heap, growth, joint->most_trips));
    }
    if (!size_is_outer(joint, size) && !size_upper_bound(heap, evaluator->graph, size, &size))
        fail(ERROR_DYNAMIC, "a tensor whose size has no bound leaves this %s",
             joint->is_loop ? "loop" : "branch");
    /* No proof is sure to see that a maximum covers its own operand, so each is noted. */
    for (size_t i = 0; i < axis->covered.count; i++)
        if (size_equal(axis->covered.items[i], size))
            return room;
    PUSH(heap, axis->covered, size);
    return size_max(heap, room, size);
}

static void widen_shape(Joint *joint, Pattern *pattern, const Type *type) {
    Evaluator *evaluator = joint->evaluator;
    bool differs = evaluator->mode.specialization && needs_padding(joint, pattern, type);
    if (differs)
        evaluator->mode.specialization->wants_padding = true;
    if (!differs || !evaluator->mode.call->pads_joins) {
        widen_type(joint, pattern, type);
        return;
    }
    Size rooms[MAX_RANK] = {0};
    if (!pattern->count) {
        pattern->count = type->rank;
        pattern->items = NEW_ARRAY(evaluator->heap, Pattern, type->rank);
        pattern->type = type_tensor(evaluator->heap, type->dtype, type->rank, rooms);
        joint->changed = true;
    }
    for (int i = 0; i < type->rank; i++) {
        Pattern *axis = &pattern->items[i];
        bool was_affine = joint->is_loop && axis->kind == PATTERN_AFFINE;
        widen(joint, axis, object_size(type->sizes[i]), 0);
        /* This size came from a guess that it has just refuted. The next round gives a true one. */
        if (was_affine && axis->kind != PATTERN_AFFINE)
            continue;
        Size room = axis->covered.count ? pattern->type->sizes[i] : size_constant(0);
        rooms[i] = widen_room(joint, axis, room, type->sizes[i]);
        joint->changed |= !size_equal(rooms[i], pattern->type->sizes[i]);
    }
    pattern->type = type_tensor(evaluator->heap, type->dtype, type->rank, rooms);
}

static void add_source(Joint *joint, Pattern *pattern, Object source) {
    bool is_storage = source.kind == OBJECT_STORAGE;
    const void *target = object_address(source);
    if ((is_storage ? source.storage->birth : source.sequence->birth) >= joint->serial)
        return;
    pattern->is_inherited |= !is_first_path(joint);
    if (map_get(&pattern->is_source, target))
        return;
    map_put(joint->evaluator->heap, &pattern->is_source, target, target);
    PUSH(joint->evaluator->heap, pattern->sources, source);
    joint->changed = true;
}

static void keep_doubt(Joint *joint, Pattern *pattern, const Doubt *doubt) {
    for (size_t i = 0; i < pattern->doubts.count; i++) {
        const Doubt *kept = &pattern->doubts.items[i];
        if (kept->other == doubt->other && type_equal(kept->type, doubt->type) &&
            sizes_equal((SizeList){kept->strides, kept->type->rank},
                        (SizeList){doubt->strides, doubt->type->rank}))
            return;
    }
    if (doubt->other->birth >= joint->serial)
        return;
    PUSH(joint->evaluator->heap, pattern->doubts, *doubt);
    joint->changed = true;
}

static void add_storage_sources(Joint *joint, Pattern *pattern, Storage *storage) {
    add_source(joint, pattern, (Object){.kind = OBJECT_STORAGE, .storage = storage});
    for (size_t i = 0; i < storage->peers.count; i++)
        add_source(joint, pattern,
                   (Object){.kind = OBJECT_STORAGE, .storage = storage->peers.items[i]});
    for (size_t i = 0; i < storage->doubts.count; i++) {
        const Doubt *doubt = &storage->doubts.items[i];
        Decision decision = decide_doubt(joint->evaluator, doubt);
        if (decision == DECIDED_TRUE)
            add_source(joint, pattern, (Object){.kind = OBJECT_STORAGE, .storage = doubt->other});
        else if (decision == UNDECIDED && storage->birth >= joint->serial)
            keep_doubt(joint, pattern, doubt);
    }
}

static void add_twins(Joint *joint, Pattern *first, Pattern *second) {
    for (size_t i = 0; i < joint->twins.count; i++)
        if (joint->twins.items[i].first == first && joint->twins.items[i].second == second)
            return;
    PUSH(joint->evaluator->heap, joint->twins, (Twins){first, second});
    joint->changed = true;
}

/* Comes after the shape, which has made sure of the rank. */
static void widen_strides(Joint *joint, Pattern *pattern, Object tensor, bool is_first) {
    Evaluator *evaluator = joint->evaluator;
    const Size *strides =
        eager_is_contiguous(evaluator, tensor) ? NULL : eager_strides(evaluator, tensor);
    if (is_first)
        pattern->strides = strides;
    bool agree = !strides == !pattern->strides && !tensor.tensor->storage->has_unsure_strides;
    for (int i = 0; agree && strides && i < pattern->type->rank; i++)
        agree = size_is_outer(joint, strides[i]) && size_equal(strides[i], pattern->strides[i]);
    raise_flag(joint, &pattern->has_unsure_strides, !agree);
}

static void widen_tensor(Joint *joint, Pattern *pattern, Object tensor) {
    bool is_first = pattern->kind != PATTERN_TENSOR;
    if (is_first)
        reopen(joint, pattern, PATTERN_TENSOR, tensor);
    Storage *storage = tensor.tensor->storage;
    const Sequence *grad = tensor.tensor->grad;
    if (storage->state.is_stale)
        current_content(joint->evaluator, storage);
    bool has_unread_grad = grad && !grad->state.items[0].kind;
    raise_flag(joint, &pattern->has_unread_grad, has_unread_grad);
    if (grad && !has_unread_grad && grad->state.items[0].kind != OBJECT_NONE)
        fail(ERROR_DYNAMIC, "which tensor holds this gradient depends on data");
    widen_shape(joint, pattern, tensor_type(tensor));
    widen_strides(joint, pattern, tensor, is_first);
    raise_flag(joint, &pattern->requires_grad, tensor_requires_grad(tensor));
    raise_flag(joint, &pattern->lacks_grad, !tensor_requires_grad(tensor));
    raise_flag(joint, &pattern->is_read_only, storage->state.is_read_only);
    raise_flag(joint, &pattern->was_leaf, grad);
    raise_flag(joint, &pattern->was_interior, !grad && tensor_requires_grad(tensor));
    add_storage_sources(joint, pattern, storage);
    for (size_t i = 0; i < joint->sightings.count; i++)
        if (may_share(storage, joint->sightings.items[i].storage))
            add_twins(joint, joint->sightings.items[i].pattern, pattern);
    PUSH(joint->evaluator->heap, joint->sightings, (Sighting){pattern, storage});
}

static void widen_row_type(Joint *joint, Pattern *pattern, const SequenceState *list) {
    Evaluator *evaluator = joint->evaluator;
    ObjectKind kind = list->rows ? list->row_kind : row_kind(evaluator, list->items, list->count);
    const Type *rows = list->rows ? list->rows->type : NULL;
    const Type *type =
        rows ? type_tensor(evaluator->heap, rows->dtype, rows->rank - 1, rows->sizes + 1)
             : row_type(evaluator, list->items, list->count);
    bool may_mix = (kind == OBJECT_INT || kind == OBJECT_FLOAT) &&
                   (pattern->row_kind == OBJECT_INT || pattern->row_kind == OBJECT_FLOAT);
    if (may_mix && !type_equal(pattern->type, type)) {
        joint->changed |= !pattern->type->rank;
        pattern->row_kind = kind = OBJECT_FLOAT;
        pattern->type = type = mixed_row_type(evaluator);
    }
    if (pattern->row_kind && pattern->row_kind != kind)
        fail_to_join(joint, "a list of one type", "a list of another");
    pattern->row_kind = kind;
    widen_type(joint, pattern, type);
    raise_flag(joint, &pattern->requires_grad, rows && list->rows->requires_grad);
    for (size_t i = 0; kind == OBJECT_TENSOR && i < list->count; i++) {
        Storage *storage = list->items[i].tensor->storage;
        raise_flag(joint, &pattern->requires_grad, tensor_requires_grad(list->items[i]));
        add_storage_sources(joint, pattern, storage);
        if (storage->birth >= joint->serial)
            raise_flag(joint, &storage->state.is_read_only, true);
    }
}

static void widen_rows(Joint *joint, Pattern *pattern, const SequenceState *list) {
    Arena *heap = joint->evaluator->heap;
    if (list->rows || list->count)
        widen_row_type(joint, pattern, list);
    widen(joint, pattern->items, object_size(list_length(list)), 0);
    if (joint->is_loop && !is_first_path(joint)) {
        int64_t growth = pattern->knows_length
                             ? size_range(size_sub(heap, list_length(list), pattern->length)).max
                             : 1;
        if (pattern->items->kind == PATTERN_NUMBER && growth > MAX_LIST_LENGTH)
            fail(ERROR_DYNAMIC, "a list grows by an unknown number of items in this loop");
        if (pattern->items->kind == PATTERN_NUMBER && growth > pattern->growth) {
            pattern->growth = growth;
            joint->changed = true;
        }
        return;
    }
    Size capacity = list->rows ? list->rows->type->sizes[0] : list_length(list);
    if (!size_is_outer(joint, capacity))
        fail(ERROR_DYNAMIC, "a list grows by an unknown number of items in this branch");
    pattern->is_reserved |= list->is_reserved;
    pattern->capacity = joint->is_loop || size_is(pattern->capacity, 0) || list->is_reserved
                            ? capacity
                            : size_max(heap, pattern->capacity, capacity);
}

static bool same_class(const Sequence *a, const Sequence *b) {
    return a->class_name && b->class_name ? !strcmp(a->class_name, b->class_name)
                                          : a->class_name == b->class_name;
}

static void widen_sequence(Joint *joint, Pattern *pattern, Object object, int depth) {
    Arena *heap = joint->evaluator->heap;
    const SequenceState *state = &object.sequence->state;
    if (depth > MAX_NESTING)
        fail(ERROR_DYNAMIC, "a list that depends on data is nested more than %d deep", MAX_NESTING);
    if (pattern->kind != PATTERN_ITEMS && pattern->kind != PATTERN_ROWS) {
        reopen(joint, pattern, PATTERN_ITEMS, object);
        pattern->count = state->count;
        pattern->items = NEW_ARRAY(heap, Pattern, state->count);
    }
    bool fits = pattern->kind == PATTERN_ROWS || (!state->rows && pattern->count == state->count);
    if (!same_class(pattern->object.sequence, object.sequence) ||
        (!fits && object.kind != OBJECT_LIST))
        fail_to_join(joint, describe_pattern(joint, pattern),
                     object_describe(joint->evaluator, object));
    if (!fits) {
        reopen(joint, pattern, PATTERN_ROWS, object);
        pattern->items = NEW(heap, Pattern);
        pattern->growth = 1;
    }
    if (pattern->kind == PATTERN_ROWS)
        widen_rows(joint, pattern, state);
    for (size_t i = 0; pattern->kind == PATTERN_ITEMS && i < state->count; i++) {
        bool is_key = (object.kind == OBJECT_DICT || object.kind == OBJECT_INSTANCE) && i % 2 == 0;
        /* The parts of a complex tensor may share a storage, but never an element. */
        size_t seen = joint->sightings.count;
        bool hides_last = object.kind == OBJECT_COMPLEX && i && seen &&
                          joint->sightings.items[seen - 1].pattern == &pattern->items[0];
        Sighting hidden =
            hides_last ? joint->sightings.items[--joint->sightings.count] : (Sighting){0};
        widen(joint, &pattern->items[i], state->items[i], depth + 1);
        if (hides_last)
            PUSH(heap, joint->sightings, hidden);
        if (is_key && pattern->items[i].kind != PATTERN_SAME)
            fail(ERROR_DYNAMIC, "the keys of a dict depend on data");
    }
}

void split_into_parts(const Joint *joint, const Pattern *pattern, Object object, Object *parts) {
    parts[PART_CONDITION] = parts[PART_WIDE] = parts[PART_NARROW] = (Object){0};
    bool is_wide = object.kind == pattern->object.kind;
    if (is_wide && object.choice) {
        Choice choice = choice_of(joint->evaluator, object);
        parts[PART_CONDITION] = object_condition(choice.condition);
        parts[PART_WIDE] = choice.wide;
        parts[PART_NARROW] = choice.narrow;
    } else if (object.kind) {
        parts[PART_CONDITION] = object_bool(is_wide);
        parts[is_wide ? PART_WIDE : PART_NARROW] = object;
    }
}

static bool is_tensor_or_none(Object object) {
    return object.kind == OBJECT_TENSOR || object.kind == OBJECT_NONE;
}

/* A plain None and a plain tensor make no choice: a loop does better to unroll its first trip. */
static bool needs_choice(const Pattern *pattern, Object object) {
    Object known = pattern->kind == PATTERN_EMPTY ? object : pattern->object;
    bool has_choice = pattern->kind == PATTERN_CHOICE || known.choice || object.choice;
    if (is_number(known) && is_number(object))
        return has_choice || known.kind != object.kind;
    return has_choice && is_tensor_or_none(known) && is_tensor_or_none(object);
}

static void widen_choice(Joint *joint, Pattern *pattern, Object object, int depth) {
    if (pattern->kind != PATTERN_CHOICE || object.kind > pattern->object.kind) {
        reopen(joint, pattern, PATTERN_CHOICE,
               object.kind > pattern->object.kind ? object : pattern->object);
        pattern->count = CHOICE_PART_COUNT;
        pattern->items = NEW_ARRAY(joint->evaluator->heap, Pattern, CHOICE_PART_COUNT);
    }
    Object parts[CHOICE_PART_COUNT];
    split_into_parts(joint, pattern, object, parts);
    for (int i = 0; i < CHOICE_PART_COUNT; i++) {
        widen(joint, &pattern->items[i], parts[i], depth);
        pattern->is_met_later[i] |= parts[i].kind && !is_first_path(joint);
    }
}

static void widen(Joint *joint, Pattern *pattern, Object object, int depth) {
    if (object.kind == OBJECT_UNDEFINED ||
        (pattern->kind == PATTERN_SAME && object_same(pattern->object, object)))
        return;
    if (pattern->kind == PATTERN_EMPTY && is_outer(joint, object)) {
        reopen(joint, pattern, PATTERN_SAME, object);
        return;
    }
    bool is_alike = pattern->kind == PATTERN_EMPTY || pattern->object.kind == object.kind;
    if (needs_choice(pattern, object)) {
        widen_choice(joint, pattern, object, depth);
    } else if (is_alike && is_number(object)) {
        widen_number(joint, pattern, object);
    } else if (is_alike && object.kind == OBJECT_TENSOR) {
        widen_tensor(joint, pattern, object);
    } else if (is_alike && has_sequence(object)) {
        widen_sequence(joint, pattern, object, depth);
        if (!is_immutable_sequence(object) && object.kind != OBJECT_RANGE)
            add_source(joint, pattern, object);
    } else {
        fail_to_join(joint, describe_pattern(joint, pattern),
                     arena_format(joint->evaluator->heap, "%s%s", is_alike ? "another " : "",
                                  object_describe(joint->evaluator, object)));
    }
}

static void widen_storage(Joint *joint, Pattern *pattern, const StorageState *state) {
    raise_flag(joint, &pattern->is_stale, state->is_stale);
    raise_flag(joint, &pattern->is_suspect, state->is_suspect);
    raise_flag(joint, &pattern->is_behind, state->is_behind);
    raise_flag(joint, &pattern->has_moved, state->has_moved);
    raise_flag(joint, &pattern->is_read_only, state->is_read_only);
    if (pattern->kind == PATTERN_EMPTY || pattern->content == state->content) {
        joint->changed |= pattern->kind == PATTERN_EMPTY;
        pattern->kind = PATTERN_SAME;
        pattern->content = state->content;
        return;
    }
    if (pattern->kind != PATTERN_TENSOR) {
        bool required = pattern->content->requires_grad;
        reopen(joint, pattern, PATTERN_TENSOR, (Object){0});
        pattern->requires_grad = required;
        pattern->lacks_grad = !required;
    }
    widen_type(joint, pattern, state->content->type);
    raise_flag(joint, &pattern->requires_grad, state->content->requires_grad);
    raise_flag(joint, &pattern->lacks_grad, !state->content->requires_grad);
}

void joint_widen(Joint *joint, const Object *roots) {
    joint->sightings.count = 0;
    for (size_t i = 0; i < joint->root_count; i++)
        widen(joint, &joint->roots[i], roots[i], 0);
    for (size_t i = 0; i < joint->cells.count; i++) {
        Cell *cell = joint->cells.items[i];
        if (cell->object.kind == OBJECT_STORAGE) {
            widen_storage(joint, &cell->pattern, &cell->object.storage->state);
            continue;
        }
        widen_sequence(joint, &cell->pattern, cell->object, 0);
        raise_flag(joint, &cell->pattern.is_read_only, cell->object.sequence->state.is_frozen);
    }
}
