/* What a `for` walks: sequences, whose length it reads again for each iteration, and iterators. */
#include <string.h>

#include "evaluator/python/python.h"
#include "support/memory.h"

static int zip_depth(Object walked) {
    int depth = 0;
    for (size_t i = 0; walked.kind == OBJECT_ZIP && i < walked.sequence->state.count; i++) {
        int inner = zip_depth(walked.sequence->state.items[i]) + 1;
        depth = inner > depth ? inner : depth;
    }
    return depth;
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
        return reversed_view(evaluator, parts[0]);
    for (size_t i = 0; i < arguments->count; i++)
        if (is_iterator(parts[i]))
            return call_pinned_operator(evaluator, symbol_in("lazy", builtin), arguments);
    if (is_zip)
        return make_sequence(evaluator, OBJECT_ZIP, parts, arguments->count);
    Size start = arguments->count > 1 ? index_of(evaluator, parts[1]) : size_constant(0);
    Object numbers = make_range(evaluator, start, size_constant(1), size_constant(INT64_MAX));
    return make_sequence(evaluator, OBJECT_ZIP, (Object[]){numbers, parts[0]}, 2);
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
    return size_add(
        evaluator->heap, done,
        index_of(evaluator, call_pinned_object(
                                evaluator, *find_field(evaluator, walked, "remaining"), NULL, 0)));
}

NATIVE(make_iterator) {
    Object items[] = {object_string("remaining"), arguments[0], object_string("take"),
                      arguments[1]};
    return make_of_class(evaluator, OBJECT_INSTANCE, iterator_class, items, COUNT_OF(items));
}

NATIVE(tests_iterator) {
    return object_bool(is_iterator(arguments[0]));
}

NATIVE(start_iteration) {
    return iterate(evaluator, arguments[0]);
}

NATIVE(lacks_item) {
    return object_bool(has_item(evaluator, arguments[0], arguments[1].size) == DECIDED_FALSE);
}

NATIVE(reversed) {
    return reversed_view(evaluator, arguments[0]);
}

const Native iteration_natives[] = {
    {"prim::iterator", "AA", make_iterator}, {"prim::is_iterator", "A", tests_iterator},
    {"prim::iterate", "A", start_iteration}, {"prim::lacks_item", "AI", lacks_item},
    {"prim::reversed", "A", reversed},       {0},
};
