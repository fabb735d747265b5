/* The operators on lists, tuples, ranges and dicts. */
#include <string.h>

#include "evaluator/python/python.h"

NATIVE(length) {
    return object_size(length_of(evaluator, arguments[0]));
}

static Size wrapped_index(Evaluator *evaluator, Object given, Size length) {
    Arena *heap = evaluator->heap;
    Size zero = size_constant(0);
    Size index = index_of(evaluator, given);
    Size is_negative = size_lt(heap, index, zero);
    Decision decision = decide(evaluator, is_negative);
    is_negative = decision == UNDECIDED ? is_negative : size_constant(decision);
    Size position = size_add(heap, index, size_mul(heap, is_negative, length));
    Size is_inside = size_mul(heap, size_le(heap, zero, position), size_lt(heap, position, length));
    if (prove(evaluator, is_inside) != DECIDED_TRUE)
        require(evaluator, is_inside,
                format_string(evaluator, "index {} is out of range for {} items",
                              (Object[]){object_size(index), object_size(length)}, 2));
    return position;
}

typedef struct {
    int64_t start;
    int64_t step;
    size_t count;
} Span;

static int64_t slice_field(Evaluator *evaluator, Object slice, const char *name, int64_t absent) {
    const Object *field = find_entry(evaluator, slice, object_string(name));
    return !field || field->kind == OBJECT_NONE
               ? absent
               : known_size(evaluator, index_of(evaluator, *field));
}

static int64_t clamp_end(int64_t end, int64_t length, bool is_backward) {
    end = end < 0 ? end + length : end;
    return end < 0 ? -is_backward : end >= length ? length - is_backward : end;
}

static Span span_of(Evaluator *evaluator, Object slice, size_t length) {
    int64_t step = slice_field(evaluator, slice, "step", 1);
    if (!step)
        fail(ERROR_INVALID, "the step of a slice is zero");
    bool is_backward = step < 0;
    int64_t start = clamp_end(slice_field(evaluator, slice, "start", is_backward ? INT64_MAX : 0),
                              (int64_t)length, is_backward);
    int64_t stop =
        clamp_end(slice_field(evaluator, slice, "stop", is_backward ? INT64_MIN : INT64_MAX),
                  (int64_t)length, is_backward);
    int64_t taken = -floor_divide(start - stop, step);
    return (Span){start, step, taken > 0 ? (size_t)taken : 0};
}

static Object slice_range(Evaluator *evaluator, Object range, Object slice) {
    Span span =
        span_of(evaluator, slice, (size_t)known_size(evaluator, length_of(evaluator, range)));
    Size step = range.sequence->state.items[RANGE_STEP].size;
    return make_range(evaluator, item_at(evaluator, range, size_constant(span.start)).size,
                      size_scale(evaluator->heap, step, span.count > 1 ? span.step : 1),
                      size_constant((int64_t)span.count));
}

static Object take_slice(Evaluator *evaluator, Object sequence, Object slice) {
    if (sequence.kind == OBJECT_RANGE && !is_in_library(evaluator))
        return slice_range(evaluator, sequence, slice);
    Object part;
    bool has_rows = sequence.kind == OBJECT_LIST && sequence.sequence->state.rows;
    if (has_rows &&
        try_slice_rows(evaluator, sequence, slice, slice_field(evaluator, slice, "step", 1), &part))
        return part;
    ObjectVector items = items_of(evaluator, sequence);
    Span span = span_of(evaluator, slice, items.count);
    bool is_from_torch = is_list_or_tuple(sequence) && sequence.sequence->is_from_torch;
    bool is_tuple = sequence.kind == OBJECT_TUPLE || (has_rows && is_from_torch);
    part = make_sequence(evaluator, is_tuple ? OBJECT_TUPLE : OBJECT_LIST, NULL, span.count);
    part.sequence->is_from_torch = is_tuple && is_from_torch;
    Text text = {.arena = evaluator->heap};
    for (size_t i = 0; i < span.count; i++) {
        part.sequence->state.items[i] = items.items[span.start + (int64_t)i * span.step];
        if (sequence.kind == OBJECT_STRING)
            text_append(&text, part.sequence->state.items[i].string);
    }
    return sequence.kind == OBJECT_STRING ? object_string(text_string(&text)) : part;
}

NATIVE(get_item) {
    if (is_slice(arguments[1]))
        return take_slice(evaluator, arguments[0], arguments[1]);
    Object sequence = walkable(evaluator, arguments[0]);
    return item_at(evaluator, sequence,
                   wrapped_index(evaluator, arguments[1], length_of(evaluator, sequence)));
}

/* The list's state, with items and ready to be changed. */
static SequenceState *edit_list(Evaluator *evaluator, Object list) {
    SequenceState *state = change_sequence(evaluator, list);
    if (state->rows) {
        ObjectVector items = items_of(evaluator, list);
        *state = (SequenceState){.items = items.items,
                                 .count = items.count,
                                 .capacity = items.count,
                                 .saved_in = state->saved_in};
    }
    return state;
}

static void splice(Evaluator *evaluator, Object sequence, size_t start, size_t removed,
                   ObjectVector added) {
    SequenceState *state = &sequence.sequence->state;
    size_t tail = state->count - start - removed;
    const Object *fresh = COPY_ARRAY(evaluator->heap, Object, added.items, added.count);
    for (size_t i = removed; i < added.count; i++)
        sequence_append(evaluator, sequence, object_none());
    memmove(state->items + start + added.count, state->items + start + removed,
            tail * sizeof(Object));
    memcpy(state->items + start, fresh, added.count * sizeof(Object));
    state->count = start + added.count + tail;
}

/* Moves the shorter side, so that a queue takes linear time. */
static void remove_items(Object sequence, size_t start, size_t removed) {
    SequenceState *state = &sequence.sequence->state;
    KeyIndex *index = sequence.sequence->index;
    bool is_indexed = index && index->items == state->items;
    size_t tail = state->count - start - removed;
    if (start < tail) {
        memmove(state->items + removed, state->items, start * sizeof(Object));
        state->items += removed;
        state->capacity -= removed;
    } else {
        memmove(state->items + start, state->items + start + removed, tail * sizeof(Object));
    }
    state->count -= removed;
    if (is_indexed) {
        index->items = state->items;
        index->count -= start < index->count ? removed : 0;
    }
}

static size_t known_position(Evaluator *evaluator, Object index, size_t length) {
    return (size_t)known_size(evaluator,
                              wrapped_index(evaluator, index, size_constant((int64_t)length)));
}

NATIVE(set_item) {
    SequenceState *state = edit_list(evaluator, arguments[0]);
    if (!is_slice(arguments[1])) {
        state->items[known_position(evaluator, arguments[1], state->count)] = arguments[2];
        return arguments[0];
    }
    Span span = span_of(evaluator, arguments[1], state->count);
    ObjectVector added = items_of(evaluator, arguments[2]);
    if (span.step == 1) {
        splice(evaluator, arguments[0], (size_t)span.start, span.count, added);
        return arguments[0];
    }
    if (added.count != span.count)
        fail(ERROR_INVALID, "cannot assign %zu items to a slice of %zu", added.count, span.count);
    const Object *fresh = COPY_ARRAY(evaluator->heap, Object, added.items, added.count);
    for (size_t i = 0; i < span.count; i++)
        state->items[span.start + (int64_t)i * span.step] = fresh[i];
    return arguments[0];
}

NATIVE(append) {
    const SequenceState *state = &arguments[0].sequence->state;
    if (state->rows && state->row_kind != arguments[1].kind && size_is_constant(state->length) &&
        !evaluator->speculation)
        edit_list(evaluator, arguments[0]);
    list_append(evaluator, arguments[0], arguments[1]);
    return object_none();
}

NATIVE(insert) {
    const SequenceState *state = edit_list(evaluator, arguments[0]);
    int64_t place =
        clamp_end(known_size(evaluator, arguments[1].size), (int64_t)state->count, false);
    splice(evaluator, arguments[0], (size_t)place, 0,
           (ObjectVector){(Object[]){arguments[2]}, 1, 1});
    return object_none();
}

NATIVE(pop) {
    const SequenceState *state = edit_list(evaluator, arguments[0]);
    if (count == 2 && is_slice(arguments[1])) {
        Span span = span_of(evaluator, arguments[1], state->count);
        for (size_t i = 0; i < span.count; i++) {
            size_t last = span.step > 0 ? span.count - 1 - i : i;
            remove_items(arguments[0], (size_t)(span.start + (int64_t)last * span.step), 1);
        }
        return object_none();
    }
    size_t position =
        known_position(evaluator, count == 2 ? arguments[1] : object_int(-1), state->count);
    Object item = state->items[position];
    remove_items(arguments[0], position, 1);
    return item;
}

NATIVE(clear) {
    refuse_table(arguments[0], "cleared");
    edit_list(evaluator, arguments[0])->count = 0;
    arguments[0].sequence->index = NULL;
    return object_none();
}

static Object copy_as(Evaluator *evaluator, ObjectKind kind, Object source) {
    Object copy = make_sequence(evaluator, kind, NULL, 0);
    if (is_iterator(source))
        source = call_named(evaluator, "helper::drained", &source, 1);
    source = unwrap_table(source);
    if (kind == OBJECT_LIST && source.kind == OBJECT_LIST && source.sequence->state.rows) {
        const SequenceState *state = &source.sequence->state;
        copy.sequence->state = (SequenceState){
            .rows = state->rows, .length = state->length, .row_kind = state->row_kind};
        return copy;
    }
    ObjectVector items = items_of(evaluator, source);
    return items.count ? make_sequence(evaluator, kind, items.items, items.count) : copy;
}

NATIVE(to_list) {
    return count ? copy_as(evaluator, OBJECT_LIST, arguments[0])
                 : make_sequence(evaluator, OBJECT_LIST, NULL, 0);
}

NATIVE(to_tuple) {
    return count ? copy_as(evaluator, OBJECT_TUPLE, arguments[0])
                 : make_sequence(evaluator, OBJECT_TUPLE, NULL, 0);
}

NATIVE(concatenate) {
    Object joined = copy_as(evaluator, arguments[0].kind, arguments[0]);
    if (joined.kind == OBJECT_LIST && arguments[1].sequence->state.rows) {
        call_named(evaluator, "aten::extend", (Object[]){joined, arguments[1]}, 2);
        return joined;
    }
    ObjectVector added = items_of(evaluator, arguments[1]);
    for (size_t i = 0; i < added.count; i++)
        list_append(evaluator, joined, added.items[i]);
    joined.sequence->is_from_torch =
        arguments[0].sequence->is_from_torch ||
        (is_torch_size(arguments[1]) && joined.kind == OBJECT_TUPLE && follows_python(evaluator));
    return joined;
}

NATIVE(repeat) {
    size_t which = is_integral(arguments[0]);
    ObjectVector items = items_of(evaluator, arguments[which]);
    int64_t times = known_size(evaluator, arguments[1 - which].size);
    times = times < 0 ? 0 : times > MAX_LIST_LENGTH ? MAX_LIST_LENGTH + 1 : times;
    Object result =
        make_sequence(evaluator, arguments[which].kind, NULL, items.count * (size_t)times);
    for (size_t i = 0; items.count && i < result.sequence->state.count; i++)
        result.sequence->state.items[i] = items.items[i % items.count];
    result.sequence->is_from_torch = arguments[which].sequence->is_from_torch;
    return result;
}

NATIVE(range) {
    Arena *heap = evaluator->heap;
    Size zero = size_constant(0);
    Size start = count > 1 ? index_of(evaluator, arguments[0]) : zero;
    Size distance = size_sub(heap, index_of(evaluator, arguments[count > 1]), start);
    Size step = count > 2 ? index_of(evaluator, arguments[2]) : size_constant(1);
    require(evaluator, truth(evaluator, object_size(step)),
            object_string("the step of a range is zero"));
    int64_t sign = known_size(evaluator, size_lt(heap, zero, step)) ? 1 : -1;
    Object iterations = object_size(
        size_ceildiv(heap, size_scale(heap, distance, sign), size_scale(heap, step, sign)));
    if (!is_constant_number(iterations))
        iterations =
            call_named(evaluator, "builtin::max", (Object[]){iterations, object_int(0)}, 2);
    return make_range(evaluator, start, step, size_max(heap, iterations.size, zero));
}

NATIVE(zip) {
    Object zipped = make_sequence(evaluator, OBJECT_ZIP, NULL, count);
    for (size_t i = 0; i < count; i++) {
        Object part = walkable(evaluator, arguments[i].kind == OBJECT_INSTANCE
                                              ? copy_as(evaluator, OBJECT_LIST, arguments[i])
                                              : arguments[i]);
        /* So that a zip of zips is no deeper than one. */
        zipped.sequence->state.items[i] =
            part.kind == OBJECT_ZIP ? copy_as(evaluator, OBJECT_LIST, part) : part;
    }
    return zipped;
}

NATIVE(enumerate) {
    Object numbers = make_range(evaluator, count > 1 ? arguments[1].size : size_constant(0),
                                size_constant(1), length_of(evaluator, arguments[0]));
    return zip(evaluator, (Object[]){numbers, arguments[0]}, 2);
}

static Object *required_entry(Evaluator *evaluator, Object dict, Object key) {
    Object *entry = find_entry(evaluator, dict, key);
    if (!entry)
        raise_error(evaluator, format_string(evaluator, "the dict has no key {!r}", &key, 1));
    return entry;
}

NATIVE(get_entry) {
    if (is_table(arguments[0]))
        return table_value(evaluator, arguments[0], arguments[1]);
    return *required_entry(evaluator, arguments[0], arguments[1]);
}

NATIVE(put_entry) {
    set_entry(evaluator, arguments[0], arguments[1], arguments[2]);
    return arguments[0];
}

NATIVE(has_entry) {
    if (is_table(arguments[0]))
        return object_condition(table_has(evaluator, arguments[0], arguments[1]));
    return object_bool(find_entry(evaluator, arguments[0], arguments[1]));
}

NATIVE(pop_entry) {
    if (count == 3 && !find_entry(evaluator, arguments[0], arguments[1]))
        return arguments[2];
    const SequenceState *state = change_sequence(evaluator, arguments[0]);
    const Object *entry = required_entry(evaluator, arguments[0], arguments[1]);
    Object value = *entry;
    remove_items(arguments[0], (size_t)(entry - 1 - state->items), 2);
    return value;
}

NATIVE(keys) {
    return dict_part(evaluator, arguments[0], 0);
}

NATIVE(values) {
    return dict_part(evaluator, arguments[0], 1);
}

NATIVE(entries) {
    Object parts[] = {dict_part(evaluator, arguments[0], 0), dict_part(evaluator, arguments[0], 1)};
    return copy_as(evaluator, OBJECT_LIST, zip(evaluator, parts, 2));
}

/* The values of an object's fields; none for anything else. */
NATIVE(fields) {
    return arguments[0].kind == OBJECT_INSTANCE ? dict_part(evaluator, arguments[0], 1)
                                                : make_sequence(evaluator, OBJECT_LIST, NULL, 0);
}

NATIVE(is_script_function) {
    const Callable *callable = arguments[0].kind == OBJECT_FUNCTION ? arguments[0].callable : NULL;
    return object_bool(callable && (callable->closure || (callable->function && !callable->held)));
}

NATIVE(with_field) {
    const Sequence *tuple = arguments[0].sequence;
    const char *name = known_string(evaluator, arguments[1]);
    for (size_t i = 0; tuple->fields && i < tuple->state.count; i++) {
        if (strcmp(tuple->fields[i], name) != 0)
            continue;
        Object copy =
            make_sequence(evaluator, OBJECT_TUPLE, tuple->state.items, tuple->state.count);
        copy.sequence->class_name = tuple->class_name;
        copy.sequence->fields = tuple->fields;
        copy.sequence->state.items[i] = arguments[2];
        return copy;
    }
    fail(ERROR_INVALID, "%s has no field '%s'", object_describe(evaluator, arguments[0]), name);
}

static void freeze_reached(void *evaluator, Object object, bool is_first) {
    if (is_first && object.kind != OBJECT_TUPLE)
        freeze_object(evaluator, object);
}

NATIVE(freeze) {
    visit_objects(evaluator->heap, &(Map){0}, arguments[0], freeze_reached, evaluator);
    return object_none();
}

const Native container_natives[] = {
    {"aten::_replace", "QSA", with_field},
    {"prim::fields", "A", fields},
    {"prim::is_script_function", "A", is_script_function},
    {"prim::freeze", "A", freeze},
    {"aten::len", "W", length},
    {"aten::len", "D", length},
    {"aten::__getitem__", "WA", get_item},
    {"aten::__getitem__", "DA", get_entry},
    {"aten::_set_item", "LAA", set_item},
    {"aten::_set_item", "DAA", put_entry},
    {"aten::__contains__", "DA", has_entry},
    {"aten::append", "LA", append},
    {"aten::insert", "LIA", insert},
    {"aten::pop", "L", pop},
    {"aten::pop", "LA", pop},
    {"aten::pop", "DA", pop_entry},
    {"aten::pop", "DAA", pop_entry},
    {"aten::clear", "L", clear},
    {"aten::clear", "D", clear},
    {"aten::add", "QQ", concatenate},
    {"aten::mul", "QI", repeat},
    {"aten::mul", "IQ", repeat},
    {"aten::keys", "D", keys},
    {"aten::values", "D", values},
    {"aten::items", "D", entries},
    {"builtin::list", "", to_list},
    {"builtin::list", "A", to_list},
    {"builtin::tuple", "", to_tuple},
    {"builtin::tuple", "A", to_tuple},
    {"builtin::range", "O", range},
    {"builtin::range", "OO", range},
    {"builtin::range", "OOO", range},
    {"builtin::zip", "*", zip},
    {"builtin::enumerate", "A", enumerate},
    {"builtin::enumerate", "AI", enumerate},
    {0},
};
