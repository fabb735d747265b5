/* A module's objects, and how what a call changes in them lasts to the next call.
 *
 * Every call starts from the objects as they were loaded, and numbers them. When it ends, a change
 * is kept in the first of these ways that is exact:
 * 1. In a weight, which takes a write in place, a number, or a tensor that replaced one of its
 *    type.
 * 2. In the changes: plain data that the call gives back and the next one takes. They are a tuple
 *    of records, each of which starts with its Record and the number of an object.
 * 3. Not at all. That sets a flag, which fails the next call. */
#include "evaluator/state/state.h"
#include "support/memory.h"

typedef enum {
    RECORD_SEQUENCE, /* kind, class name, items. An item is a scalar, `()` if it is as loaded,
                      * `(number,)`, or an option's `(kind, code)` */
    RECORD_TENSOR,   /* the tensor */
    RECORD_VIEW,     /* a tensor of the same storage, sizes, strides, offset, is detached */
    RECORD_ALIAS,    /* a tensor that, depending on data, is the same one */
} Record;

/* The columns of ROOT_LOADED, which has a row for each object. */
enum {
    COLUMN_LIVE,
    COLUMN_ORIGINAL, /* a tuple of a sequence's items, or another handle for a tensor */
    COLUMN_NUMBER,   /* that a weight holds; None for all else */
    COLUMN_COUNT,
};

static size_t loaded_count(const Evaluator *evaluator) {
    return evaluator_root(evaluator, ROOT_LOADED).sequence->state.count / COLUMN_COUNT;
}

static Object *loaded_row(const Evaluator *evaluator, size_t number) {
    return &evaluator_root(evaluator, ROOT_LOADED).sequence->state.items[number * COLUMN_COUNT];
}

#define NOT_FOUND SIZE_MAX

static size_t number_in(const Map *numbers, const void *key) {
    return key ? (uintptr_t)map_get(numbers, key) - 1 : NOT_FOUND;
}

static void set_number(Evaluator *evaluator, Map *numbers, const void *key, size_t number) {
    map_put(evaluator->arena, numbers, key, (void *)(number + 1));
}

static void add_loaded(Evaluator *evaluator, Map *numbers, Object object) {
    if (!object_address(object) || map_get(numbers, object_address(object)))
        return;
    set_number(evaluator, numbers, object_address(object), loaded_count(evaluator));
    ObjectVector items = {0};
    if (object.kind == OBJECT_TENSOR)
        object.tensor->is_buffer = false;
    else
        items = (ObjectVector){object.sequence->state.items, object.sequence->state.count, 0};
    Object row[COLUMN_COUNT] = {
        object,
        has_sequence(object) ? make_sequence(evaluator, OBJECT_TUPLE, items.items, items.count)
                             : make_handle(evaluator, object.tensor->storage, object.tensor->step),
        object_none()};
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        sequence_append(evaluator, evaluator_root(evaluator, ROOT_LOADED), row[i]);
    for (size_t i = 0; i < items.count; i++)
        add_loaded(evaluator, numbers, items.items[i]);
}

/* Puts each number that a weight holds in the place of that weight. */
static void read_held_numbers(Evaluator *evaluator, const Map *numbers, const Datum *datum,
                              Object *object) {
    if (datum->holds_number && object->kind == OBJECT_TENSOR) {
        Object *row = loaded_row(evaluator, number_in(numbers, object->tensor));
        *object = row[COLUMN_NUMBER] = call_named(evaluator, "aten::item", object, 1);
    }
    for (size_t i = 0; i < datum->count; i++)
        read_held_numbers(
            evaluator, numbers, &datum->items[i],
            &object->sequence->state.items[datum->kind == DATUM_OBJECT ? 2 * i + 1 : i]);
}

static size_t number_at(Evaluator *evaluator, const Object *fields, size_t position) {
    return (size_t)known_size(evaluator, fields[position].size);
}

static Object create_recorded(Evaluator *evaluator, const Object *objects, const Object *fields) {
    Record record = (Record)number_at(evaluator, fields, 0);
    if (record == RECORD_TENSOR)
        return fields[2];
    if (record == RECORD_VIEW) {
        Storage *storage = objects[number_at(evaluator, fields, 2)].tensor->storage;
        Object operands[] = {make_handle(evaluator, storage, NULL), fields[3], fields[4], fields[5],
                             fields[6]};
        return call_named(evaluator, "archive::view_of", operands, COUNT_OF(operands));
    }
    Object object = make_sequence(evaluator, (ObjectKind)number_at(evaluator, fields, 2), NULL, 0);
    if (fields[3].kind == OBJECT_STRING)
        object.sequence->class_name = arena_string(evaluator->arena, fields[3].string);
    if (object.kind == OBJECT_TUPLE && object.sequence->class_name)
        object.sequence->fields =
            unit_find_class(evaluator->mode.call->function->unit, fields[3].string)->fields;
    return object;
}

static void fill_recorded(Evaluator *evaluator, const Object *objects, const Object *fields) {
    SequenceState *state = &objects[number_at(evaluator, fields, 1)].sequence->state;
    ObjectVector given = items_of(evaluator, fields[4]);
    Object *items = COPY_ARRAY(evaluator->heap, Object, given.items, given.count);
    for (size_t i = 0; i < given.count; i++) {
        if (items[i].kind != OBJECT_TUPLE)
            continue;
        const SequenceState *reference = &items[i].sequence->state;
        size_t first = reference->count ? number_at(evaluator, reference->items, 0) : 0;
        if (reference->count == 2)
            items[i] = object_option(
                (Option){(TypeKind)first, (int)number_at(evaluator, reference->items, 1)});
        else
            items[i] = reference->count ? objects[first] : state->items[i];
    }
    *state = (SequenceState){.items = items, .count = given.count, .capacity = given.count};
}

static void apply_changes(Evaluator *evaluator, Object changes) {
    ObjectVector records = items_of(evaluator, changes);
    size_t count = loaded_count(evaluator);
    Object *objects = NEW_ARRAY(evaluator->heap, Object, count + records.count);
    for (size_t i = 0; i < count; i++)
        objects[i] = loaded_row(evaluator, i)[COLUMN_LIVE];
    for (size_t i = 0; i < records.count; i++) {
        const Object *fields = records.items[i].sequence->state.items;
        Object *object = &objects[number_at(evaluator, fields, 1)];
        if (number_at(evaluator, fields, 0) == RECORD_ALIAS)
            link_storages(evaluator, object->tensor->storage,
                          objects[number_at(evaluator, fields, 2)].tensor->storage);
        else if (!object->kind)
            *object = create_recorded(evaluator, objects, fields);
    }
    for (size_t i = 0; i < records.count; i++) {
        const Object *fields = records.items[i].sequence->state.items;
        if (number_at(evaluator, fields, 0) == RECORD_SEQUENCE)
            fill_recorded(evaluator, objects, fields);
    }
}

void load_state(Evaluator *evaluator) {
    const Call *call = evaluator->mode.call;
    Object self = argument_object(evaluator, call->self);
    Object lost = argument_object(evaluator, &call->lost);
    call_named(evaluator, "archive::require_state", &lost, 1);
    Map numbers = {0};
    add_loaded(evaluator, &numbers, self);
    add_loaded(evaluator, &numbers, evaluator_root(evaluator, ROOT_WEIGHTS));
    add_loaded(evaluator, &numbers, lost);
    read_held_numbers(evaluator, &numbers, call->self, &self);
    if (call->changes)
        apply_changes(evaluator, argument_object(evaluator, call->changes));
}

static Object module_object(const Evaluator *evaluator) {
    return loaded_row(evaluator, 0)[COLUMN_LIVE];
}

/* A storage that the module reaches when the call ends. */
typedef struct {
    Object first; /* of its handles */
    bool is_shared;
    size_t number; /* of a tensor that has it in the next call */
} Reached;

typedef struct {
    Evaluator *evaluator;
    size_t count; /* of the loaded objects */
    Map loaded;   /* their numbers, by identity */
    Map storages; /* the number of a loaded tensor, by its storage */
    Map reached;  /* by identity or storage */
    Object
        *successors; /* for each loaded tensor: the one that it will be in the next call, if any */
    Map numbers;     /* of the objects in the next call, by identity */
    bool has_write;  /* a loaded tensor is written in place, or is a view of one that is */
    VECTOR(Reached *) aliased;
    size_t next_number;
    ObjectVector pending; /* sequences whose items are still to be recorded */
    ObjectVector records;
    bool is_lost;
} CallEnd;

static Reached *reached_storage(const CallEnd *end, Object tensor) {
    return map_get(&end->reached, tensor.tensor->storage);
}

static void reach_tensor(CallEnd *end, Object tensor) {
    Arena *arena = end->evaluator->arena;
    const Storage *storage = tensor.tensor->storage;
    Reached *reached = reached_storage(end, tensor);
    if (reached) {
        reached->is_shared = true;
        return;
    }
    reached = COPY_ARRAY(arena, Reached, (&(Reached){tensor, false, NOT_FOUND}), 1);
    map_put(arena, &end->reached, storage, reached);
    if (storage->join_aliases.count || storage->may_aliases.count || storage->state.is_read_only)
        PUSH(arena, end->aliased, reached);
}

static void reach_all(CallEnd *end) {
    Arena *arena = end->evaluator->arena;
    ObjectVector stack = {0};
    PUSH(arena, stack, module_object(end->evaluator));
    PUSH(arena, stack, evaluator_root(end->evaluator, ROOT_WEIGHTS));
    while (stack.count) {
        Object object = stack.items[--stack.count];
        const void *identity = object_address(object);
        if (!identity || map_get(&end->reached, identity))
            continue;
        map_put(arena, &end->reached, identity, identity);
        if (object.kind == OBJECT_TENSOR)
            reach_tensor(end, object);
        for (size_t i = 0; has_sequence(object) && i < object.sequence->state.count; i++)
            PUSH(arena, stack, object.sequence->state.items[i]);
    }
}

/* Whether a loaded tensor is still the same view, which `resize_` or `set_` would change. */
static bool is_intact(Evaluator *evaluator, const Object *row) {
    Object live = row[COLUMN_LIVE];
    Object original = row[COLUMN_ORIGINAL];
    if (live.tensor->storage != original.tensor->storage ||
        !type_equal(tensor_type(live), tensor_type(original)))
        return false;
    size_t rank = (size_t)tensor_type(live)->rank;
    return live.tensor->step == original.tensor->step ||
           (tensor_requires_grad(live) == tensor_requires_grad(original) &&
            size_equal(eager_offset(evaluator, live), eager_offset(evaluator, original)) &&
            sizes_equal((SizeList){eager_strides(evaluator, live), rank},
                        (SizeList){eager_strides(evaluator, original), rank}));
}

static bool is_own_successor(const CallEnd *end, size_t number) {
    const Object *row = loaded_row(end->evaluator, number);
    return object_same(end->successors[number], row[COLUMN_LIVE]) && is_intact(end->evaluator, row);
}

/* Proposes for each loaded tensor what is now in its place, if it could hold that. */
static void propose_successors(CallEnd *end) {
    Evaluator *evaluator = end->evaluator;
    for (size_t number = 0; number < end->count; number++) {
        const Object *row = loaded_row(evaluator, number);
        if (!has_sequence(row[COLUMN_LIVE]) || !map_get(&end->reached, row->sequence))
            continue;
        const SequenceState *now = &row[COLUMN_LIVE].sequence->state;
        const SequenceState *before = &row[COLUMN_ORIGINAL].sequence->state;
        for (size_t i = 0; i < now->count && i < before->count; i++) {
            if (before->items[i].kind != OBJECT_TENSOR)
                continue;
            size_t place = number_in(&end->loaded, before->items[i].tensor);
            const Object *holder = loaded_row(evaluator, place);
            Object item = now->items[i];
            bool fits =
                is_number(holder[COLUMN_NUMBER])
                    ? item.kind == holder[COLUMN_NUMBER].kind
                    : item.kind == OBJECT_TENSOR &&
                          type_equal(tensor_type(item), tensor_type(holder[COLUMN_ORIGINAL]));
            if (fits && (!end->successors[place].kind || object_same(item, holder[COLUMN_LIVE])))
                end->successors[place] = item;
        }
    }
}

/* Whether a weight can take its successor's value, with no other tensor seeing that or missing it.
 */
static bool can_inherit(const CallEnd *end, size_t number) {
    Object original = loaded_row(end->evaluator, number)[COLUMN_ORIGINAL];
    if (original.tensor->step || reached_storage(end, end->successors[number])->is_shared)
        return false;
    const Reached *own = reached_storage(end, original);
    if (!own)
        return true;
    size_t next_holder = number_in(&end->numbers, own->first.tensor);
    return !own->is_shared && next_holder != NOT_FOUND && !is_own_successor(end, next_holder);
}

static void choose_successors(CallEnd *end) {
    Evaluator *evaluator = end->evaluator;
    Object *successors = end->successors;
    propose_successors(end);
    for (size_t i = 0; i < end->count; i++)
        if (successors[i].kind == OBJECT_TENSOR && is_own_successor(end, i))
            set_number(evaluator, &end->numbers, successors[i].tensor, i);
    /* An object file is one function. If that writes nothing in place, no alias can be told from a
     * copy. */
    if (is_ahead_of_time(evaluator) && !end->has_write) {
        end->aliased.count = 0;
        return;
    }
    for (size_t i = 0; i < end->count; i++)
        if (successors[i].kind == OBJECT_TENSOR && !map_get(&end->numbers, successors[i].tensor))
            set_number(evaluator, &end->numbers, successors[i].tensor, i);
    for (bool has_dropped = true; has_dropped;) {
        has_dropped = false;
        for (size_t i = 0; i < end->count; i++) {
            if (successors[i].kind != OBJECT_TENSOR || is_own_successor(end, i))
                continue;
            bool is_chosen = number_in(&end->numbers, successors[i].tensor) == i;
            if (is_chosen && can_inherit(end, i))
                continue;
            if (is_chosen)
                map_put(evaluator->arena, &end->numbers, successors[i].tensor, NULL);
            successors[i] = (Object){0};
            has_dropped = true;
        }
    }
}

/* All are read before any is written, since one weight's successor may be another weight. */
static void store_successors(const CallEnd *end) {
    Evaluator *evaluator = end->evaluator;
    Object *values = NEW_ARRAY(evaluator->heap, Object, end->count);
    for (size_t i = 0; i < end->count; i++) {
        Object successor = end->successors[i];
        if (successor.kind == OBJECT_TENSOR && !is_own_successor(end, i))
            values[i] = make_tensor(evaluator, read_tensor(evaluator, successor));
        else if (is_number(successor) &&
                 !object_same(successor, loaded_row(evaluator, i)[COLUMN_NUMBER]))
            values[i] = successor;
    }
    for (size_t i = 0; i < end->count; i++) {
        Object weight = loaded_row(evaluator, i)[COLUMN_ORIGINAL];
        if (values[i].kind)
            set_content(evaluator, weight.tensor->storage,
                        operand_value(evaluator, values[i], tensor_type(weight)->dtype));
    }
}

static void add_record(CallEnd *end, Record record, size_t number, const Object *fields,
                       size_t count) {
    Evaluator *evaluator = end->evaluator;
    Object head[] = {object_int(record), object_int((int64_t)number)};
    Object tuple = make_sequence(evaluator, OBJECT_TUPLE, head, COUNT_OF(head));
    for (size_t i = 0; i < count; i++)
        sequence_append(evaluator, tuple, fields[i]);
    PUSH(evaluator->heap, end->records, tuple);
}

/* A record holds a copy, since the weight that has this storage may be about to take its successor.
 */
static size_t record_value(CallEnd *end, Object tensor) {
    Object copy = make_tensor(end->evaluator, read_tensor(end->evaluator, tensor));
    add_record(end, RECORD_TENSOR, end->next_number, &copy, 1);
    return end->next_number++;
}

static size_t record_tensor(CallEnd *end, Object tensor) {
    Evaluator *evaluator = end->evaluator;
    size_t loaded = number_in(&end->loaded, tensor.tensor);
    if (loaded != NOT_FOUND && is_intact(evaluator, loaded_row(evaluator, loaded)))
        return loaded;
    Storage *storage = tensor.tensor->storage;
    Reached *reached = reached_storage(end, tensor);
    if (!reached || !reached->is_shared)
        return record_value(end, tensor);
    Object whole = make_handle(evaluator, storage, NULL);
    if (reached->number == NOT_FOUND)
        reached->number = number_in(&end->storages, storage);
    if (reached->number == NOT_FOUND)
        reached->number =
            record_value(end, call_named(evaluator, "archive::in_memory_order", &whole, 1));
    if (!is_told_by_strides(tensor)) {
        size_t number = record_value(end, tensor);
        Object other = object_int((int64_t)reached->number);
        add_record(end, RECORD_ALIAS, number, &other, 1);
        return number;
    }
    const Type *type = tensor_type(tensor);
    Object fields[] = {object_int((int64_t)reached->number),
                       make_size_list(evaluator, type_shape(type)),
                       call_named(evaluator, "prim::strides", &tensor, 1),
                       object_size(eager_offset(evaluator, tensor)),
                       object_bool(!tensor_requires_grad(tensor) && tensor_requires_grad(whole))};
    add_record(end, RECORD_VIEW, end->next_number, fields, COUNT_OF(fields));
    return end->next_number++;
}

/* Whether a new sequence can be made again from its record. */
static bool can_record(Evaluator *evaluator, Object object) {
    const Sequence *sequence = object.sequence;
    if (sequence->state.is_frozen && !is_immutable_sequence(object) && has_fallback(evaluator))
        fail(ERROR_DYNAMIC, "which %s the module keeps depends on data",
             object_describe(evaluator, object));
    if (!is_immutable_sequence(object))
        return !sequence->state.is_frozen;
    return !sequence->class_name ||
           unit_find_class(evaluator->mode.call->function->unit, sequence->class_name);
}

static size_t number_of(CallEnd *end, Object object) {
    size_t number = number_in(&end->numbers, object_address(object));
    if (number != NOT_FOUND)
        return number;
    if (object.kind == OBJECT_TENSOR) {
        number = record_tensor(end, object);
    } else {
        number = number_in(&end->loaded, object.sequence);
        if (number == NOT_FOUND) {
            number = end->next_number++;
            end->is_lost |= !can_record(end->evaluator, object);
        }
        PUSH(end->evaluator->heap, end->pending, object);
    }
    set_number(end->evaluator, &end->numbers, object_address(object), number);
    return number;
}

static bool is_as_loaded(CallEnd *end, Object item, Object original) {
    if (original.kind != OBJECT_TENSOR)
        return object_same(item, original);
    return object_same(item, end->successors[number_in(&end->loaded, original.tensor)]);
}

static Object record_item(CallEnd *end, Object item) {
    if (object_address(item)) {
        Object number = object_int((int64_t)number_of(end, item));
        return make_sequence(end->evaluator, OBJECT_TUPLE, &number, 1);
    }
    if (item.kind == OBJECT_OPTION) {
        Object parts[] = {object_int(item.option.kind), object_int(item.option.code)};
        return make_sequence(end->evaluator, OBJECT_TUPLE, parts, COUNT_OF(parts));
    }
    end->is_lost |= item.kind != OBJECT_NONE && item.kind != OBJECT_STRING && !is_number(item);
    return item;
}

static void record_sequence(CallEnd *end, Object object) {
    Evaluator *evaluator = end->evaluator;
    size_t number = number_of(end, object);
    const SequenceState *now = &object.sequence->state;
    if (now->rows && !evaluator->mode.call->changes) {
        end->is_lost = true;
        return;
    }
    const SequenceState *before =
        number < end->count ? &loaded_row(evaluator, number)[COLUMN_ORIGINAL].sequence->state
                            : NULL;
    ObjectVector items =
        now->rows ? items_of(evaluator, object) : (ObjectVector){now->items, now->count, 0};
    Object list = make_sequence(evaluator, OBJECT_TUPLE, NULL, items.count);
    Object as_loaded = make_sequence(evaluator, OBJECT_TUPLE, NULL, 0);
    bool differs = !before || before->count != items.count;
    for (size_t i = 0; i < items.count; i++) {
        Object item = items.items[i];
        bool is_same = before && i < before->count && is_as_loaded(end, item, before->items[i]);
        list.sequence->state.items[i] = is_same ? as_loaded : record_item(end, item);
        if (is_same && has_sequence(item))
            number_of(end, item);
        differs |= !is_same;
    }
    const char *name = object.sequence->class_name;
    Object fields[] = {object_int(object.kind), name ? object_string(name) : object_none(), list};
    if (differs)
        add_record(end, RECORD_SEQUENCE, number, fields, COUNT_OF(fields));
}

/* Such tensors are kept as copies, and a later write to either is refused. So a module that is seen
 * to write in place goes to the interpreter, which knows. */
static void record_aliases(CallEnd *end) {
    Evaluator *evaluator = end->evaluator;
    for (size_t i = 0; i < end->aliased.count; i++)
        for (size_t j = 0; j < i; j++) {
            Object a = end->aliased.items[i]->first;
            Object b = end->aliased.items[j]->first;
            if (!may_be_one(evaluator, a.tensor->storage, b.tensor->storage))
                continue;
            if (end->has_write && has_fallback(evaluator))
                fail(ERROR_DYNAMIC, "whether two attributes are one tensor depends on data");
            Object other = object_int((int64_t)number_of(end, b));
            add_record(end, RECORD_ALIAS, number_of(end, a), &other, 1);
        }
}

static CallEnd begin_call_end(Evaluator *evaluator) {
    size_t count = loaded_count(evaluator);
    CallEnd end = {.evaluator = evaluator,
                   .count = count,
                   .successors = NEW_ARRAY(evaluator->heap, Object, count),
                   .next_number = count};
    for (size_t i = 0; i < count; i++) {
        const Object *row = loaded_row(evaluator, i);
        set_number(evaluator, &end.loaded, object_address(row[COLUMN_LIVE]), i);
        if (row[COLUMN_LIVE].kind != OBJECT_TENSOR)
            continue;
        set_number(evaluator, &end.storages, row[COLUMN_ORIGINAL].tensor->storage, i);
        end.has_write |= row[COLUMN_ORIGINAL].tensor->step != NULL;
    }
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        const InputTensor *input = &evaluator->inputs.items[i];
        end.has_write |= map_get(&end.storages, input->storage) &&
                         input->storage->state.content != input->original;
    }
    return end;
}

Object keep_state(Evaluator *evaluator) {
    CallEnd end = begin_call_end(evaluator);
    reach_all(&end);
    choose_successors(&end);
    number_of(&end, module_object(evaluator));
    number_of(&end, evaluator_root(evaluator, ROOT_WEIGHTS));
    for (size_t i = 0; i < end.pending.count; i++)
        record_sequence(&end, end.pending.items[i]);
    record_aliases(&end);
    end.is_lost |= end.records.count && !evaluator->mode.call->changes;
    store_successors(&end);
    if (end.is_lost) {
        assign_tensor(evaluator, loaded_row(evaluator, end.count - 1)[COLUMN_LIVE],
                      object_bool(true));
        end.records.count = 0;
    }
    return make_sequence(evaluator, OBJECT_TUPLE, end.records.items, end.records.count);
}
