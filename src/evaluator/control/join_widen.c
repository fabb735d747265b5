/* Finds the abstract value that fits the objects of both paths. */
#include <string.h>

#include "evaluator/control/join.h"
#include "ir/range.h"

JoinPoint join_create(Evaluator *evaluator, size_t root_count) {
    return (JoinPoint){.evaluator = evaluator,
                       .roots = NEW_ARRAY(evaluator->heap, AbstractValue, root_count),
                       .root_count = root_count,
                       .block = evaluator->builder.block,
                       .serial = ++evaluator->clock,
                       .variable_count = evaluator->graph->variables.count,
                       .choice_count = evaluator->choices.count};
}

void join_enter(JoinPoint *join, Speculation *path, Size iteration, Guard *guard) {
    toggle_changes(path);
    guard_push(guard, toggle_changes, path);
    join->iteration = iteration;
}

typedef struct {
    size_t variable_count;
    bool is_outer;
} Scope;

static void note_variable(void *context, const Atom *atom) {
    Scope *scope = context;
    scope->is_outer &= atom->variable < scope->variable_count;
}

static bool size_is_outer(const JoinPoint *join, Size size) {
    Scope scope = {join->variable_count, true};
    size_visit_variables(size, note_variable, &scope);
    return scope.is_outer;
}

static bool value_is_outer(const JoinPoint *join, const Value *value) {
    return block_contains(value_block(value), join->block);
}

static bool is_outer(const JoinPoint *join, Object object) {
    if (object.choice)
        return object.choice <= join->choice_count;
    switch (object.kind) {
    case OBJECT_NONE:
    case OBJECT_OPTION:
        return true;
    case OBJECT_BOOL:
    case OBJECT_INT:
        return size_is_outer(join, object.size);
    case OBJECT_FLOAT:
        return !object.value || value_is_outer(join, object.value);
    case OBJECT_STRING:
        return !object.details || object.details->birth < join->serial;
    case OBJECT_TENSOR:
        return object.tensor->birth < join->serial;
    case OBJECT_STORAGE:
        return object.storage->birth < join->serial;
    case OBJECT_FUNCTION:
        return object.callable->birth < join->serial;
    default:
        return object.sequence->birth < join->serial;
    }
}

void join_add_changes(JoinPoint *join, const Speculation *speculation) {
    Arena *heap = join->evaluator->heap;
    for (size_t i = 0; i < speculation->changes.count; i++) {
        Object object = speculation->changes.items[i].object;
        const void *target = object_address(object);
        /* A write also marks what an abandoned attempt made. */
        if (!is_outer(join, object) || map_get(&join->changes_by_target, target))
            continue;
        ChangedObject *change = NEW(heap, ChangedObject);
        change->object = object;
        if (!join->is_loop && object.kind == OBJECT_LIST && is_measuring(join->evaluator)) {
            change->abstract.length = list_length(&object.sequence->state);
            change->abstract.knows_length = true;
        }
        PUSH(heap, join->changes, change);
        map_put(heap, &join->changes_by_target, target, change);
        join->changed = true;
    }
}

static bool is_first_path(const JoinPoint *join) {
    return size_is(join->iteration, 0);
}

static _Noreturn void fail_to_join(const JoinPoint *join, const char *one, const char *other) {
    fail(ERROR_DYNAMIC,
         join->is_loop ? "a variable is %s on one iteration of this loop and %s on another"
                       : "a value is %s on one side of this branch and %s on the other",
         one, other);
}

static const char *describe_abstract(const JoinPoint *join, const AbstractValue *abstract) {
    return abstract->kind == ABSTRACT_TENSOR ? type_string(join->evaluator->heap, abstract->type)
                                             : object_describe(join->evaluator, abstract->object);
}

static void raise_flag(JoinPoint *join, bool *flag, bool value) {
    join->changed |= value && !*flag;
    *flag |= value;
}

/* What the abstract value knew of the other path is learnt again, since it has changed. */
static void reopen(JoinPoint *join, AbstractValue *abstract, AbstractKind kind, Object model) {
    *abstract = (AbstractValue){.kind = kind,
                                .object = model,
                                .marks = abstract->marks,
                                .knows_length = abstract->knows_length,
                                .length = abstract->length};
    join->changed = true;
}

static bool try_affine(JoinPoint *join, AbstractValue *abstract, Object number) {
    Arena *heap = join->evaluator->heap;
    Object known = abstract->object;
    if (!is_integral(number) || number.kind != known.kind)
        return false;
    if (abstract->kind == ABSTRACT_AFFINE)
        return size_equal(number.size, size_add(heap, known.size,
                                                size_mul(heap, abstract->stride, join->iteration)));
    if (abstract->kind != ABSTRACT_SAME || !is_outer(join, number) ||
        (join->is_loop && number.kind == OBJECT_BOOL))
        return false;
    reopen(join, abstract, ABSTRACT_AFFINE, is_first_path(join) ? number : known);
    abstract->stride =
        size_sub(heap, is_first_path(join) ? known.size : number.size, abstract->object.size);
    return true;
}

static void widen_number(JoinPoint *join, AbstractValue *abstract, Object number) {
    if (try_affine(join, abstract, number))
        return;
    Range range = is_integral(number) ? size_range(number.size) : (Range){0, 0};
    if (abstract->kind != ABSTRACT_NUMBER) {
        reopen(join, abstract, ABSTRACT_NUMBER, (Object){.kind = number.kind});
        abstract->range = range;
    }
    Range *known = &abstract->range;
    join->changed |= range.min < known->min || range.max > known->max;
    bool leaps = join->is_loop && !is_first_path(join) && abstract->object.kind != OBJECT_BOOL;
    if (range.min < known->min)
        known->min = !leaps ? range.min : range.min >= 0 ? 0 : INT64_MIN;
    if (range.max > known->max)
        known->max = leaps ? INT64_MAX : range.max;
}

static void widen_type(JoinPoint *join, AbstractValue *abstract, const Type *type) {
    Arena *heap = join->evaluator->heap;
    for (int i = 0; i < type->rank; i++)
        if (!size_is_outer(join, type->sizes[i]))
            fail(ERROR_DYNAMIC, "a tensor whose size is found inside this %s is used after it",
                 join->is_loop ? "loop" : "branch");
    if (abstract->type && !type_equal(abstract->type, type))
        fail_to_join(join, type_string(heap, abstract->type), type_string(heap, type));
    abstract->type = type;
}

static void widen(JoinPoint *join, AbstractValue *abstract, Object object, int depth);

static bool needs_padding(const JoinPoint *join, const AbstractValue *abstract, const Type *type) {
    if (abstract->type &&
        (abstract->type->dtype != type->dtype || abstract->type->rank != type->rank))
        return false;
    for (int i = 0; i < type->rank; i++)
        if (!size_is_outer(join, type->sizes[i]))
            return true;
    return abstract->count || (abstract->type && !type_equal(abstract->type, type));
}

static bool find_bound(const JoinPoint *join, Size size, Size *bound) {
    Evaluator *evaluator = join->evaluator;
    *bound = size;
    return size_is_outer(join, size) ||
           size_upper_bound(evaluator->heap, evaluator->graph, size, bound) ||
           (may_measure(evaluator) &&
            size_outer_bound(evaluator->heap, evaluator->graph, join->variable_count, size, bound));
}

/* The JIT does better to interpret a loop than to run it several times. */
static bool try_measure(JoinPoint *join, AbstractValue *axis) {
    if ((join->is_loop && has_fallback(join->evaluator)) || !may_measure(join->evaluator))
        return false;
    axis->room = new_room(join->evaluator);
    join->has_rooms = true;
    return true;
}

/* The room that an axis needs for the sizes that it has had so far, and for this one. */
static Size widen_room(JoinPoint *join, AbstractValue *axis, Size room, Size size) {
    enum { MOST_COVERED = 4 }; /* an axis that outgrows its room so often is taken to go on */
    Arena *heap = join->evaluator->heap;
    if (axis->kind == ABSTRACT_SAME)
        return size;
    if (axis->kind == ABSTRACT_AFFINE && join->is_loop) {
        Size growth = size_max(heap, axis->stride, size_constant(0));
        if (size_is(growth, 0))
            return axis->object.size;
        join->has_growing_tensor = true;
        return size_add(heap, axis->object.size,
                        size_mul(heap, growth, iteration_bound(join, "a tensor")));
    }
    if (!size_is(axis->room, 0))
        return axis->room;
    bool is_bounded = find_bound(join, size, &size);
    if ((!is_bounded || axis->covered.count > MOST_COVERED) && try_measure(join, axis))
        return axis->room;
    if (!is_bounded)
        fail(ERROR_DYNAMIC, "a tensor whose size has no bound leaves this %s",
             join->is_loop ? "loop" : "branch");
    /* No proof is sure to see that a maximum covers its own operand, so each is noted. */
    for (size_t i = 0; i < axis->covered.count; i++)
        if (size_equal(axis->covered.items[i], size))
            return room;
    PUSH(heap, axis->covered, size);
    return size_max(heap, room, size);
}

static void widen_shape(JoinPoint *join, AbstractValue *abstract, Object tensor) {
    const Type *type = tensor_type(tensor);
    Evaluator *evaluator = join->evaluator;
    bool differs = evaluator->mode.specialization && needs_padding(join, abstract, type);
    if (differs)
        evaluator->mode.specialization->wants_padding = true;
    if (!differs || evaluator->mode.call->joins == JOINS_EXACT) {
        widen_type(join, abstract, type);
        return;
    }
    Size rooms[MAX_RANK] = {0};
    if (!abstract->count) {
        abstract->count = type->rank;
        abstract->items = NEW_ARRAY(evaluator->heap, AbstractValue, type->rank);
        abstract->type = type_tensor(evaluator->heap, type->dtype, type->rank, rooms);
        join->changed = true;
    }
    for (int i = 0; i < type->rank; i++) {
        AbstractValue *axis = &abstract->items[i];
        bool was_affine = join->is_loop && axis->kind == ABSTRACT_AFFINE;
        widen(join, axis, object_size(type->sizes[i]), 0);
        /* This size came from a guess that it has just refuted. The next round gives a true one. */
        if (was_affine && axis->kind != ABSTRACT_AFFINE)
            continue;
        Size room = axis->covered.count ? abstract->type->sizes[i] : size_constant(0);
        rooms[i] = widen_room(join, axis, room, type->sizes[i]);
        /* The size of an older tensor is not negative. With just that room, it needs no copy. */
        if (is_outer(join, tensor) &&
            size_equal(rooms[i], size_max(evaluator->heap, size_constant(0), type->sizes[i])))
            rooms[i] = type->sizes[i];
        join->changed |= !size_equal(rooms[i], abstract->type->sizes[i]);
    }
    abstract->type = type_tensor(evaluator->heap, type->dtype, type->rank, rooms);
}

static void add_source(JoinPoint *join, AbstractValue *abstract, Object source) {
    const void *target = object_address(source);
    if (!is_outer(join, source))
        return;
    abstract->is_inherited |= !is_first_path(join);
    if (map_get(&abstract->is_source, target))
        return;
    map_put(join->evaluator->heap, &abstract->is_source, target, target);
    PUSH(join->evaluator->heap, abstract->sources, source);
    join->changed = true;
}

static void keep_may_alias(JoinPoint *join, AbstractValue *abstract, const MayAlias *alias) {
    for (size_t i = 0; i < abstract->may_aliases.count; i++) {
        const MayAlias *kept = &abstract->may_aliases.items[i];
        if (kept->other == alias->other && type_equal(kept->type, alias->type) &&
            sizes_equal((SizeList){kept->strides, kept->type->rank},
                        (SizeList){alias->strides, alias->type->rank}))
            return;
    }
    if (alias->other->birth >= join->serial)
        return;
    PUSH(join->evaluator->heap, abstract->may_aliases, *alias);
    join->changed = true;
}

static void add_storage_sources(JoinPoint *join, AbstractValue *abstract, Storage *storage) {
    add_source(join, abstract, (Object){.kind = OBJECT_STORAGE, .storage = storage});
    for (size_t i = 0; i < storage->join_aliases.count; i++)
        add_source(join, abstract,
                   (Object){.kind = OBJECT_STORAGE, .storage = storage->join_aliases.items[i]});
    for (size_t i = 0; i < storage->may_aliases.count; i++) {
        const MayAlias *alias = &storage->may_aliases.items[i];
        Decision decision = decide_alias(join->evaluator, alias);
        if (decision == DECIDED_TRUE)
            add_source(join, abstract, (Object){.kind = OBJECT_STORAGE, .storage = alias->other});
        else if (decision == UNDECIDED && storage->birth >= join->serial)
            keep_may_alias(join, abstract, alias);
    }
}

static void add_alias_pair(JoinPoint *join, AbstractValue *first, AbstractValue *second) {
    for (size_t i = 0; i < join->alias_pairs.count; i++)
        if (join->alias_pairs.items[i].first == first &&
            join->alias_pairs.items[i].second == second)
            return;
    PUSH(join->evaluator->heap, join->alias_pairs, (AliasPair){first, second});
    join->changed = true;
}

/* Comes after the shape, which has made sure of the rank. */
static void widen_strides(JoinPoint *join, AbstractValue *abstract, Object tensor, bool is_first) {
    Evaluator *evaluator = join->evaluator;
    const Size *strides =
        eager_is_contiguous(evaluator, tensor) ? NULL : eager_strides(evaluator, tensor);
    if (is_first)
        abstract->strides = strides;
    bool agree = !strides == !abstract->strides && !tensor.tensor->storage->has_unsure_strides;
    for (int i = 0; agree && strides && i < abstract->type->rank; i++)
        agree = size_is_outer(join, strides[i]) && size_equal(strides[i], abstract->strides[i]);
    raise_flag(join, &abstract->has_unsure_strides, !agree);
}

static void widen_tensor(JoinPoint *join, AbstractValue *abstract, Object tensor) {
    bool is_first = abstract->kind != ABSTRACT_TENSOR;
    if (is_first)
        reopen(join, abstract, ABSTRACT_TENSOR, tensor);
    Storage *storage = tensor.tensor->storage;
    const Sequence *grad = tensor.tensor->grad;
    if (storage->state.is_stale)
        current_content(join->evaluator, storage);
    bool has_unread_grad = grad && !grad->state.items[0].kind;
    raise_flag(join, &abstract->has_unread_grad, has_unread_grad);
    if (grad && !has_unread_grad && grad->state.items[0].kind != OBJECT_NONE)
        fail(ERROR_DYNAMIC, "which tensor holds this gradient depends on data");
    widen_shape(join, abstract, tensor);
    widen_strides(join, abstract, tensor, is_first);
    raise_flag(join, &abstract->requires_grad, tensor_requires_grad(tensor));
    raise_flag(join, &abstract->lacks_grad, !tensor_requires_grad(tensor));
    raise_flag(join, &abstract->marks.is_read_only, storage->state.is_read_only);
    raise_flag(join, &abstract->was_leaf, grad);
    raise_flag(join, &abstract->was_interior, !grad && tensor_requires_grad(tensor));
    add_storage_sources(join, abstract, storage);
    for (size_t i = 0; i < join->storage_uses.count; i++)
        if (may_share(storage, join->storage_uses.items[i].storage))
            add_alias_pair(join, join->storage_uses.items[i].abstract, abstract);
    PUSH(join->evaluator->heap, join->storage_uses, (StorageUse){abstract, storage});
}

static void widen_row_type(JoinPoint *join, AbstractValue *abstract, const SequenceState *list) {
    Evaluator *evaluator = join->evaluator;
    ObjectKind kind = list->rows ? list->row_kind : row_kind(evaluator, list->items, list->count);
    const Type *rows = list->rows ? list->rows->type : NULL;
    const Type *type =
        rows ? type_tensor(evaluator->heap, rows->dtype, rows->rank - 1, rows->sizes + 1)
             : row_type(evaluator, list->items, list->count);
    bool may_mix = (kind == OBJECT_INT || kind == OBJECT_FLOAT) &&
                   (abstract->row_kind == OBJECT_INT || abstract->row_kind == OBJECT_FLOAT);
    if (may_mix && !type_equal(abstract->type, type)) {
        join->changed |= !abstract->type->rank;
        abstract->row_kind = kind = OBJECT_FLOAT;
        abstract->type = type = mixed_row_type(evaluator);
    }
    if (abstract->row_kind && abstract->row_kind != kind)
        fail_to_join(join, "a list of one type", "a list of another");
    abstract->row_kind = kind;
    widen_type(join, abstract, type);
    raise_flag(join, &abstract->requires_grad, rows && list->rows->requires_grad);
    for (size_t i = 0; kind == OBJECT_TENSOR && i < list->count; i++) {
        Storage *storage = list->items[i].tensor->storage;
        raise_flag(join, &abstract->requires_grad, tensor_requires_grad(list->items[i]));
        add_storage_sources(join, abstract, storage);
        if (storage->birth >= join->serial)
            raise_flag(join, &storage->state.is_read_only, true);
    }
}

static void widen_rows(JoinPoint *join, AbstractValue *abstract, const SequenceState *list) {
    Arena *heap = join->evaluator->heap;
    if (list->rows || list->count)
        widen_row_type(join, abstract, list);
    widen(join, abstract->items, object_size(list_length(list)), 0);
    if (join->is_loop && !is_first_path(join)) {
        int64_t growth = abstract->knows_length
                             ? size_range(size_sub(heap, list_length(list), abstract->length)).max
                             : 1;
        if (abstract->items->kind == ABSTRACT_NUMBER && growth > MAX_LIST_LENGTH)
            fail(ERROR_DYNAMIC, "a list grows by an unknown number of items in this loop");
        if (abstract->items->kind == ABSTRACT_NUMBER && growth > abstract->growth) {
            abstract->growth = growth;
            join->changed = true;
        }
        return;
    }
    if (!join->is_loop && abstract->knows_length) {
        Range change = size_range(size_sub(heap, list_length(list), abstract->length));
        abstract->change.min =
            change.min < abstract->change.min ? change.min : abstract->change.min;
        abstract->change.max =
            change.max > abstract->change.max ? change.max : abstract->change.max;
    }
    Size capacity = list->rows ? list->rows->type->sizes[0] : list_length(list);
    if (!size_is_outer(join, capacity))
        fail(ERROR_DYNAMIC, "a list grows by an unknown number of items in this branch");
    abstract->is_reserved |= list->is_reserved;
    abstract->capacity = join->is_loop || size_is(abstract->capacity, 0) || list->is_reserved
                             ? capacity
                             : size_max(heap, abstract->capacity, capacity);
}

static bool same_class(const Sequence *a, const Sequence *b) {
    return a->class_name && b->class_name ? !strcmp(a->class_name, b->class_name)
                                          : a->class_name == b->class_name;
}

static void widen_sequence(JoinPoint *join, AbstractValue *abstract, Object object, int depth) {
    Arena *heap = join->evaluator->heap;
    const SequenceState *state = &object.sequence->state;
    refuse_table(object, "made or chosen in a branch or a loop on data");
    if (depth > MAX_NESTING)
        fail(ERROR_DYNAMIC, "a list that depends on data is nested more than %d deep", MAX_NESTING);
    if (abstract->kind != ABSTRACT_ITEMS && abstract->kind != ABSTRACT_ROWS) {
        reopen(join, abstract, ABSTRACT_ITEMS, object);
        abstract->count = state->count;
        abstract->items = NEW_ARRAY(heap, AbstractValue, state->count);
    }
    bool fits =
        abstract->kind == ABSTRACT_ROWS || (!state->rows && abstract->count == state->count);
    if (!same_class(abstract->object.sequence, object.sequence) ||
        (!fits && object.kind != OBJECT_LIST))
        fail_to_join(join, describe_abstract(join, abstract),
                     object_describe(join->evaluator, object));
    if (!fits) {
        reopen(join, abstract, ABSTRACT_ROWS, object);
        abstract->items = NEW(heap, AbstractValue);
        abstract->growth = 1;
    }
    if (abstract->kind == ABSTRACT_ROWS)
        widen_rows(join, abstract, state);
    for (size_t i = 0; abstract->kind == ABSTRACT_ITEMS && i < state->count; i++) {
        bool is_key = (object.kind == OBJECT_DICT || object.kind == OBJECT_INSTANCE) && i % 2 == 0;
        /* The parts of a complex tensor may share a storage, but never an element. */
        size_t seen = join->storage_uses.count;
        bool hides_last = object.kind == OBJECT_COMPLEX && i && seen &&
                          join->storage_uses.items[seen - 1].abstract == &abstract->items[0];
        StorageUse hidden =
            hides_last ? join->storage_uses.items[--join->storage_uses.count] : (StorageUse){0};
        widen(join, &abstract->items[i], state->items[i], depth + 1);
        if (hides_last)
            PUSH(heap, join->storage_uses, hidden);
        if (is_key && abstract->items[i].kind != ABSTRACT_SAME)
            fail(ERROR_DYNAMIC, "the keys of a dict depend on data");
    }
}

void split_into_parts(const JoinPoint *join, const AbstractValue *abstract, Object object,
                      Object *parts) {
    parts[PART_CONDITION] = parts[PART_WIDE] = parts[PART_NARROW] = (Object){0};
    bool is_wide = object.kind == abstract->object.kind;
    if (is_wide && object.choice) {
        Choice choice = choice_of(join->evaluator, object);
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

/* A plain None and a plain tensor make no choice: a loop does better to unroll its first iteration.
 */
static bool needs_choice(const AbstractValue *abstract, Object object) {
    Object known = abstract->kind == ABSTRACT_EMPTY ? object : abstract->object;
    bool has_choice = abstract->kind == ABSTRACT_CHOICE || known.choice || object.choice;
    if (is_number(known) && is_number(object))
        return has_choice || known.kind != object.kind;
    return has_choice && is_tensor_or_none(known) && is_tensor_or_none(object);
}

static void widen_choice(JoinPoint *join, AbstractValue *abstract, Object object, int depth) {
    if (abstract->kind != ABSTRACT_CHOICE || object.kind > abstract->object.kind) {
        reopen(join, abstract, ABSTRACT_CHOICE,
               object.kind > abstract->object.kind ? object : abstract->object);
        abstract->count = CHOICE_PART_COUNT;
        abstract->items = NEW_ARRAY(join->evaluator->heap, AbstractValue, CHOICE_PART_COUNT);
    }
    Object parts[CHOICE_PART_COUNT];
    split_into_parts(join, abstract, object, parts);
    for (int i = 0; i < CHOICE_PART_COUNT; i++) {
        widen(join, &abstract->items[i], parts[i], depth);
        abstract->is_met_later[i] |= parts[i].kind && !is_first_path(join);
    }
}

static void widen_value(JoinPoint *join, AbstractValue *abstract, Object object, int depth) {
    if (object.kind == OBJECT_UNDEFINED ||
        (abstract->kind == ABSTRACT_SAME && object_same(abstract->object, object)))
        return;
    if (abstract->kind == ABSTRACT_EMPTY && is_outer(join, object)) {
        reopen(join, abstract, ABSTRACT_SAME, object);
        return;
    }
    bool is_alike = abstract->kind == ABSTRACT_EMPTY || abstract->object.kind == object.kind;
    if (needs_choice(abstract, object)) {
        widen_choice(join, abstract, object, depth);
    } else if (is_alike && is_number(object)) {
        widen_number(join, abstract, object);
    } else if (is_alike && object.kind == OBJECT_TENSOR) {
        widen_tensor(join, abstract, object);
    } else if (is_alike && has_sequence(object)) {
        widen_sequence(join, abstract, object, depth);
        if (!is_immutable_sequence(object) && object.kind != OBJECT_RANGE)
            add_source(join, abstract, object);
    } else {
        fail_to_join(join, describe_abstract(join, abstract),
                     arena_format(join->evaluator->heap, "%s%s", is_alike ? "another " : "",
                                  object_describe(join->evaluator, object)));
    }
}

static void widen(JoinPoint *join, AbstractValue *abstract, Object object, int depth) {
    bool is_first = abstract->kind == ABSTRACT_EMPTY;
    Symbol known = is_first ? object.member : abstract->object.member;
    widen_value(join, abstract, object, depth);
    if (!is_number(object))
        return;
    abstract->object.member = common_member(join->evaluator, known, object.member);
    join->changed |= abstract->object.member != known;
}

static void widen_storage(JoinPoint *join, AbstractValue *abstract, const StorageState *state) {
    join->changed |= merge_alias_marks(&abstract->marks, state);
    if (abstract->kind == ABSTRACT_EMPTY || abstract->content == state->content) {
        join->changed |= abstract->kind == ABSTRACT_EMPTY;
        abstract->kind = ABSTRACT_SAME;
        abstract->content = state->content;
        return;
    }
    if (abstract->kind != ABSTRACT_TENSOR) {
        bool required = abstract->content->requires_grad;
        reopen(join, abstract, ABSTRACT_TENSOR, (Object){0});
        abstract->requires_grad = required;
        abstract->lacks_grad = !required;
    }
    widen_type(join, abstract, state->content->type);
    raise_flag(join, &abstract->requires_grad, state->content->requires_grad);
    raise_flag(join, &abstract->lacks_grad, !state->content->requires_grad);
}

void join_widen(JoinPoint *join, const Object *roots) {
    join->storage_uses.count = 0;
    for (size_t i = 0; i < join->root_count; i++)
        widen(join, &join->roots[i], roots[i], 0);
    for (size_t i = 0; i < join->changes.count; i++) {
        ChangedObject *change = join->changes.items[i];
        if (change->object.kind == OBJECT_STORAGE) {
            widen_storage(join, &change->abstract, &change->object.storage->state);
            continue;
        }
        widen_sequence(join, &change->abstract, change->object, 0);
        raise_flag(join, &change->abstract.marks.is_read_only,
                   change->object.sequence->state.is_frozen);
    }
}
