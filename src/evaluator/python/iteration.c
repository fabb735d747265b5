#include "evaluator/python/iteration.h"

#include <string.h>

#include "support/memory.h"

static const char iterator_class[] = "iterator";
/* These are kinds of OBJECT_ZIP. A view holds its dict; one that is being walked, also its length
 * then. A reversed sequence is held with the length that it had. */
static const char *const view_classes[] = {"dict_keys", "dict_values", "dict_items"};
static const char reversed_class[] = "reversed";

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

static Object make_view_of(Evaluator *evaluator, const char *class_name, const Object *items,
                           size_t count) {
    Object view = make_sequence(evaluator, OBJECT_ZIP, items, count);
    view.sequence->class_name = class_name;
    return view;
}

Object make_dict_view(Evaluator *evaluator, Object dict, const char *part) {
    size_t kind = !strcmp(part, "keys")     ? VIEW_KEYS
                  : !strcmp(part, "values") ? VIEW_VALUES
                                            : VIEW_ITEMS;
    return make_view_of(evaluator, view_classes[kind], &dict, 1);
}

bool is_set_view(Object object) {
    return view_kind(object) == VIEW_KEYS || view_kind(object) == VIEW_ITEMS;
}

static Object call_method(Evaluator *evaluator, const char *name, const Object *items,
                          size_t count) {
    evaluator->pins++;
    Object result = call_member(evaluator, name, &(Arguments){.items = items, .count = count});
    evaluator->pins--;
    return result;
}

bool try_view_length(Evaluator *evaluator, Object view, Size *length) {
    if (view.kind == OBJECT_INSTANCE && find_method(evaluator, view, "__len__") &&
        find_method(evaluator, view, "__getitem__")) {
        *length = index_of(evaluator, call_method(evaluator, "__len__", &view, 1));
        return true;
    }
    if (view.kind != OBJECT_ZIP || !view.sequence->class_name)
        return false;
    const SequenceState *state = &view.sequence->state;
    *length =
        view_kind(view) == NO_VIEW ? state->items[1].size : length_of(evaluator, state->items[0]);
    if (state->count == 2 && !size_equal(*length, state->items[1].size))
        fail(ERROR_INVALID, "the dict changed its size while a loop went through it");
    return true;
}

bool try_view_item(Evaluator *evaluator, Object view, Size index, Object *item) {
    if (view.kind == OBJECT_INSTANCE) {
        *item = call_method(evaluator, "__getitem__", (Object[]){view, object_size(index)}, 2);
        return true;
    }
    if (view.kind != OBJECT_ZIP || !view.sequence->class_name)
        return false;
    const Object *items = view.sequence->state.items;
    size_t kind = view_kind(view);
    if (kind == NO_VIEW) {
        Size position = size_sub(evaluator->heap, size_offset(items[1].size, -1), index);
        *item = next_item(evaluator, items[0], object_size(position));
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

Object iterate(Evaluator *evaluator, Object iterable) {
    if (find_method(evaluator, iterable, "__iter__")) {
        iterable = call_method(evaluator, "__iter__", &iterable, 1);
        if (!is_iterator(iterable))
            fail(ERROR_UNSUPPORTED, "__iter__ must give the result of iter(), map() or their like");
    }
    if (iterable.kind == OBJECT_STRING)
        return call_named(evaluator, "builtin::tuple", &iterable, 1);
    if (iterable.kind == OBJECT_DICT)
        iterable = make_dict_view(evaluator, iterable, "keys");
    if (view_kind(iterable) == NO_VIEW)
        return iterable;
    Object parts[] = {iterable.sequence->state.items[0],
                      object_size(length_of(evaluator, iterable))};
    return make_view_of(evaluator, iterable.sequence->class_name, parts, 2);
}

static int zip_depth(Object walked) {
    int depth = 0;
    for (size_t i = 0; walked.kind == OBJECT_ZIP && i < walked.sequence->state.count; i++) {
        int inner = zip_depth(walked.sequence->state.items[i]) + 1;
        depth = inner > depth ? inner : depth;
    }
    return depth;
}

static Object reverse(Evaluator *evaluator, Object sequence) {
    if (is_iterator(sequence) || find_method(evaluator, sequence, "__reversed__"))
        fail(ERROR_UNSUPPORTED, "%s cannot be reversed", object_describe(evaluator, sequence));
    if (sequence.kind != OBJECT_INSTANCE)
        sequence = iterate(evaluator, sequence);
    Object parts[] = {sequence, object_size(length_of(evaluator, sequence))};
    return make_view_of(evaluator, reversed_class, parts, 2);
}

Object iterate_with(Evaluator *evaluator, const char *builtin, const Arguments *arguments) {
    const Object *parts = arguments->items;
    bool is_zip = !strcmp(builtin, "zip");
    if (!arguments->count ||
        (!is_zip && strcmp(builtin, "enumerate") != 0 && strcmp(builtin, "reversed") != 0))
        fail(ERROR_INVALID, "prim::Iterate takes the inputs of zip, enumerate or reversed");
    for (size_t i = 0; i < arguments->count; i++)
        if (zip_depth(parts[i]) > MAX_NESTING / 10)
            fail(ERROR_LIMIT, "zip, enumerate and reversed are nested more than %d deep",
                 MAX_NESTING / 10);
    if (*builtin == 'r')
        return reverse(evaluator, parts[0]);
    for (size_t i = 0; i < arguments->count; i++)
        if (is_iterator(parts[i]))
            return call_operator(evaluator, symbol_in("lazy", builtin), arguments);
    if (is_zip)
        return make_sequence(evaluator, OBJECT_ZIP, parts, arguments->count);
    Size start = arguments->count > 1 ? index_of(evaluator, parts[1]) : size_constant(0);
    Object numbers = make_range(evaluator, start, size_constant(1), size_constant(INT64_MAX));
    return make_sequence(evaluator, OBJECT_ZIP, (Object[]){numbers, parts[0]}, 2);
}

Object next_item(Evaluator *evaluator, Object walked, Object trip) {
    if (is_iterator(walked))
        return call_member(evaluator, "take", &(Arguments){.items = &walked, .count = 1});
    return apply_operator(evaluator, symbol_in("aten", "__getitem__"),
                          &(Arguments){.items = (Object[]){walked, trip}, .count = 2});
}

bool is_live(Object walked) {
    for (size_t i = 0; walked.kind == OBJECT_ZIP && i < walked.sequence->state.count; i++)
        if (is_live(walked.sequence->state.items[i]))
            return true;
    return walked.kind == OBJECT_LIST || walked.kind == OBJECT_DICT ||
           walked.kind == OBJECT_INSTANCE;
}

Size walk_length(Evaluator *evaluator, Object walked, Size done) {
    if (!is_iterator(walked))
        return length_of(evaluator, walked);
    return size_add(evaluator->heap, done,
                    index_of(evaluator, call_method(evaluator, "remaining", &walked, 1)));
}

NATIVE(make_iterator) {
    Object items[] = {object_string("remaining"), arguments[0], object_string("take"),
                      arguments[1]};
    Object iterator = make_sequence(evaluator, OBJECT_INSTANCE, items, COUNT_OF(items));
    iterator.sequence->class_name = iterator_class;
    return iterator;
}

NATIVE(tests_iterator) {
    return object_bool(is_iterator(arguments[0]));
}

NATIVE(start_iteration) {
    return iterate(evaluator, arguments[0]);
}

NATIVE(reversed) {
    return reverse(evaluator, arguments[0]);
}

const Native iteration_natives[] = {
    {"prim::iterator", "AA", make_iterator},
    {"prim::is_iterator", "A", tests_iterator},
    {"prim::iterate", "A", start_iteration},
    {"prim::reversed", "A", reversed},
    {0},
};
