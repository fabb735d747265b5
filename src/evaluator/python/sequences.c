/* The length and the items of whatever Python can walk: sequences, strings, tensors, dicts and
 * their views, and objects that define `__getitem__`. */
#include <string.h>

#include "evaluator/python/python.h"

const char iterator_class[] = "iterator";
/* These are kinds of OBJECT_ZIP. A view holds its dict; one that is being walked, also its length
 * then. A reversed sequence is held with the length that it had. */
static const char *const view_classes[] = {"dict_keys", "dict_values", "dict_items"};
static const char reversed_class[] = "reversed";

enum { MOST_SEPARATE_NUMBERS = 512 };
enum { VIEW_KEYS, VIEW_VALUES, VIEW_ITEMS, NO_VIEW };

bool is_iterator(Object object) {
    return object.kind == OBJECT_INSTANCE && object.sequence->class_name == iterator_class;
}

static size_t view_kind(Object object) {
    size_t kind = 0;
    while (kind < NO_VIEW &&
           (object.kind != OBJECT_ZIP || object.sequence->class_name != view_classes[kind]))
        kind++;
    return kind;
}

Object make_dict_view(Evaluator *evaluator, Object dict, const char *part) {
    size_t kind = !strcmp(part, "keys")     ? VIEW_KEYS
                  : !strcmp(part, "values") ? VIEW_VALUES
                                            : VIEW_ITEMS;
    return make_of_class(evaluator, OBJECT_ZIP, view_classes[kind], &dict, 1);
}

bool is_set_view(Object object) {
    return view_kind(object) == VIEW_KEYS || view_kind(object) == VIEW_ITEMS;
}

static Object call_own(Evaluator *evaluator, const char *name, const Object *items, size_t count) {
    const Function *method = find_method(evaluator, items[0], name);
    if (!method)
        fail(ERROR_INVALID, "'%s' has no attribute '%s'", items[0].sequence->class_name, name);
    return call_method(evaluator, method, items, count);
}

static bool try_view_length(Evaluator *evaluator, Object view, Size *length) {
    if (view.kind == OBJECT_INSTANCE && find_method(evaluator, view, "__len__") &&
        find_method(evaluator, view, "__getitem__")) {
        *length = index_of(evaluator, call_own(evaluator, "__len__", &view, 1));
        return true;
    }
    if (view.kind != OBJECT_ZIP || !view.sequence->class_name)
        return false;
    const SequenceState *state = &view.sequence->state;
    *length =
        view_kind(view) == NO_VIEW ? state->items[1].size : length_of(evaluator, state->items[0]);
    if (state->count != 2 || size_equal(*length, state->items[1].size))
        return true;
    refuse_table(state->items[0], "changed while a loop goes through it");
    fail(ERROR_INVALID, "the dict changed its size while a loop went through it");
}

static bool try_view_item(Evaluator *evaluator, Object view, Size index, Object *item) {
    if (view.kind == OBJECT_INSTANCE) {
        *item = call_own(evaluator, "__getitem__", (Object[]){view, object_size(index)}, 2);
        return true;
    }
    if (view.kind != OBJECT_ZIP || !view.sequence->class_name)
        return false;
    const Object *items = view.sequence->state.items;
    size_t kind = view_kind(view);
    if (kind == NO_VIEW) {
        Size position = size_sub(evaluator->heap, size_offset(items[1].size, -1), index);
        Object pair[] = {items[0], object_size(position)};
        *item = items[0].kind == OBJECT_INSTANCE || find_method(evaluator, items[0], "__getitem__")
                    ? call_own(evaluator, "__getitem__", pair, 2)
                    : call_named(evaluator, "aten::__getitem__", pair, 2);
    } else if (is_table(items[0])) {
        Object entry[] = {item_at(evaluator, table_part(items[0], VIEW_KEYS), index),
                          item_at(evaluator, table_part(items[0], VIEW_VALUES), index)};
        *item = kind == VIEW_ITEMS ? make_sequence(evaluator, OBJECT_TUPLE, entry, 2) : entry[kind];
    } else if (size_is_constant(index)) {
        const Object *entry = &items[0].sequence->state.items[2 * index.constant];
        *item = kind == VIEW_ITEMS ? make_sequence(evaluator, OBJECT_TUPLE, entry, 2) : entry[kind];
    } else {
        Object list = call_named(evaluator,
                                 kind == VIEW_KEYS     ? "aten::keys"
                                 : kind == VIEW_VALUES ? "aten::values"
                                                       : "aten::items",
                                 items, 1);
        *item = item_at_symbol(evaluator, &list.sequence->state, index);
    }
    return true;
}

Object dict_part(Evaluator *evaluator, Object dict, size_t offset) {
    if (is_table(dict))
        return call_named(evaluator, "builtin::list", (Object[]){table_part(dict, offset)}, 1);
    const SequenceState *state = &dict.sequence->state;
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, state->count / 2);
    for (size_t i = 0; i < state->count / 2; i++)
        list.sequence->state.items[i] = state->items[2 * i + offset];
    return list;
}

Object unwrap_table(Object object) {
    if (is_table(object))
        return table_part(object, VIEW_KEYS);
    size_t kind = view_kind(object);
    bool is_part = kind < VIEW_ITEMS && is_table(object.sequence->state.items[0]);
    return is_part ? table_part(object.sequence->state.items[0], kind) : object;
}

Object walkable(Evaluator *evaluator, Object object) {
    if (object.kind == OBJECT_STRING)
        return string_characters(evaluator, object);
    if (object.kind == OBJECT_DICT)
        return dict_part(evaluator, object, 0);
    if (!is_any_tensor(object) &&
        (!has_sequence(object) || object.kind == OBJECT_INSTANCE || object.kind == OBJECT_COMPLEX))
        fail(ERROR_INVALID, "%s is not a sequence", object_describe(evaluator, object));
    return object;
}

Size length_of(Evaluator *evaluator, Object sequence) {
    if (is_table(sequence))
        return length_of(evaluator, table_part(sequence, VIEW_KEYS));
    if (sequence.kind == OBJECT_DICT)
        return size_constant((int64_t)sequence.sequence->state.count / 2);
    Size length = size_constant(0);
    if (try_view_length(evaluator, sequence, &length))
        return length;
    sequence = walkable(evaluator, sequence);
    if (is_any_tensor(sequence))
        return call_named(evaluator, "aten::len", &sequence, 1).size;
    const SequenceState *state = &sequence.sequence->state;
    if (sequence.kind != OBJECT_ZIP)
        return sequence.kind == OBJECT_RANGE ? state->items[RANGE_LENGTH].size : list_length(state);
    for (size_t i = 0; i < state->count; i++) {
        Size part = length_of(evaluator, state->items[i]);
        length = i ? size_min(evaluator->heap, length, part) : part;
    }
    return length;
}

Object item_at(Evaluator *evaluator, Object sequence, Size index) {
    if (is_any_tensor(sequence))
        return call_named(evaluator, "aten::__getitem__", (Object[]){sequence, object_size(index)},
                          2);
    Object item;
    if (try_view_item(evaluator, sequence, index, &item))
        return item;
    const SequenceState *state = &sequence.sequence->state;
    if (sequence.kind == OBJECT_RANGE)
        return object_size(
            size_add(evaluator->heap, state->items[RANGE_START].size,
                     size_mul(evaluator->heap, state->items[RANGE_STEP].size, index)));
    if (sequence.kind != OBJECT_ZIP)
        return state->rows               ? row_at(evaluator, state->rows, state->row_kind, index)
               : size_is_constant(index) ? state->items[index.constant]
                                         : item_at_symbol(evaluator, state, index);
    Object tuple = make_sequence(evaluator, OBJECT_TUPLE, NULL, state->count);
    for (size_t i = 0; i < state->count; i++)
        tuple.sequence->state.items[i] = item_at(evaluator, state->items[i], index);
    return tuple;
}

void limit_separate_numbers(Evaluator *evaluator, Size count) {
    int64_t hint;
    if (has_fallback(evaluator) && size_hint(evaluator, count, &hint) &&
        hint > MOST_SEPARATE_NUMBERS)
        fail(ERROR_DYNAMIC, "a list has more than %d numbers from data, which are used one by one",
             MOST_SEPARATE_NUMBERS);
}

ObjectVector items_of(Evaluator *evaluator, Object sequence) {
    if (sequence.kind == OBJECT_INSTANCE)
        sequence = call_named(evaluator, "helper::drained", &sequence, 1);
    sequence = walkable(evaluator, sequence);
    if (!is_list_or_tuple(sequence) || sequence.sequence->state.rows) {
        if (sequence.kind == OBJECT_LIST && sequence.sequence->state.row_kind != OBJECT_TENSOR)
            limit_separate_numbers(evaluator, sequence.sequence->state.length);
        size_t length = (size_t)known_size(evaluator, length_of(evaluator, sequence));
        Object list = make_sequence(evaluator, OBJECT_LIST, NULL, length);
        for (size_t i = 0; i < length; i++)
            list.sequence->state.items[i] = item_at(evaluator, sequence, size_constant((int64_t)i));
        sequence = list;
    }
    const SequenceState *state = &sequence.sequence->state;
    return (ObjectVector){state->items, state->count, state->count};
}

Object make_range(Evaluator *evaluator, Size start, Size step, Size length) {
    return make_sequence(evaluator, OBJECT_RANGE,
                         (Object[]){object_size(start), object_size(step), object_size(length)}, 3);
}

/* PyTorch takes the rows when a loop starts, so a later `t_` or `.data =` does not reach them. */
static Object present_view(Evaluator *evaluator, Object tensor) {
    if (tensor.kind == OBJECT_TENSOR)
        return make_handle(evaluator, tensor.tensor->storage, tensor.tensor->step);
    Object parts[] = {present_view(evaluator, complex_part(tensor, PART_REAL)),
                      present_view(evaluator, complex_part(tensor, PART_IMAGINARY))};
    return make_sequence(evaluator, OBJECT_COMPLEX, parts, PART_COUNT);
}

typedef struct {
    Evaluator *evaluator;
    Object operands[2];
} Lookup;

static void look_up(void *context) {
    const Lookup *lookup = context;
    call_own(lookup->evaluator, "__getitem__", lookup->operands, 2);
}

Decision has_item(Evaluator *evaluator, Object object, Size index) {
    Node *scratch = build_node(&evaluator->builder, PRIM_If, NULL, 0);
    Speculation speculation;
    Error *error = speculate(evaluator, &speculation, node_add_block(scratch), look_up,
                             &(Lookup){evaluator, {object, object_size(index)}});
    bool may_fail = error || node_has_effects(scratch);
    node_destroy(scratch);
    if (error && !is_recoverable(error))
        fail_with(error);
    bool is_past_end =
        error && error->kind == ERROR_INVALID &&
        (strstr(error->message, "IndexError") ||
         (strstr(error->message, "index ") && strstr(error->message, "out of range")));
    error_destroy(error);
    return is_past_end ? DECIDED_FALSE : may_fail ? UNDECIDED : DECIDED_TRUE;
}

/* Python takes items until an IndexError. A loop to the length is the same, if that is right. */
static bool needs_index_error(Evaluator *evaluator, Object object) {
    const Function *method =
        object.kind == OBJECT_INSTANCE ? find_method(evaluator, object, "__getitem__") : NULL;
    if (!method || !method->is_eager || find_method(evaluator, object, "__iter__"))
        return false;
    Size length;
    return !try_view_length(evaluator, object, &length) ||
           (size_is_constant(length) &&
            (has_item(evaluator, object, length) == DECIDED_TRUE ||
             (length.constant &&
              has_item(evaluator, object, size_offset(length, -1)) == DECIDED_FALSE)));
}

Object iterate(Evaluator *evaluator, Object iterable) {
    if (needs_index_error(evaluator, iterable))
        return call_named(evaluator, "lazy::_until_index_error", &iterable, 1);
    if (find_method(evaluator, iterable, "__iter__")) {
        iterable = call_own(evaluator, "__iter__", &iterable, 1);
        if (!is_iterator(iterable))
            fail(ERROR_UNSUPPORTED, "__iter__ must give the result of iter(), map() or their like");
    }
    if (is_any_tensor(iterable))
        return present_view(evaluator, iterable);
    if (iterable.kind == OBJECT_STRING)
        return call_named(evaluator, "builtin::tuple", &iterable, 1);
    if (iterable.kind == OBJECT_DICT)
        iterable = make_dict_view(evaluator, iterable, "keys");
    if (view_kind(iterable) == NO_VIEW)
        return iterable;
    Object parts[] = {iterable.sequence->state.items[0],
                      object_size(length_of(evaluator, iterable))};
    return make_of_class(evaluator, OBJECT_ZIP, iterable.sequence->class_name, parts, 2);
}

Object reversed_view(Evaluator *evaluator, Object sequence) {
    if (is_any_tensor(sequence))
        return call_named(evaluator, "aten::flip", (Object[]){sequence, object_int(0)}, 2);
    if (is_iterator(sequence) || find_method(evaluator, sequence, "__reversed__"))
        fail(ERROR_UNSUPPORTED, "%s cannot be reversed", object_describe(evaluator, sequence));
    if (sequence.kind != OBJECT_INSTANCE)
        sequence = iterate(evaluator, sequence);
    Object parts[] = {sequence, object_size(length_of(evaluator, sequence))};
    return make_of_class(evaluator, OBJECT_ZIP, reversed_class, parts, 2);
}

bool is_slice(Object object) {
    return object.kind == OBJECT_INSTANCE && !strcmp(object.sequence->class_name, "slice");
}
