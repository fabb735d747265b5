/* Keys that are constants: the hash index of a long dict, and sorting. Other keys are compared one
 * by one, since data or a script's own methods may decide how. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "evaluator/python/python.h"

enum { FEWEST_INDEXED_ITEMS = 32, DEEPEST_KEY = 8 };

static bool is_plain_number(Object object) {
    return is_number(object) && is_constant_number(object) && !object.choice &&
           !isnan(constant_real(object));
}

static bool is_plain_string(Object object) {
    return object.kind == OBJECT_STRING && !object.details;
}

static bool is_plain_tuple(Object object) {
    return object.kind == OBJECT_TUPLE && !object.sequence->class_name;
}

/* Equal keys have equal hashes, also if one is an int and the other a float. */
static bool hash_key(Object key, int depth, uint64_t *hash) {
    if (is_plain_number(key)) {
        double real = constant_real(key) + 0.0;
        *hash = hash_combine(*hash, hash_bytes(&real, sizeof real));
    } else if (is_plain_string(key)) {
        *hash = hash_combine(*hash, hash_bytes(key.string, strlen(key.string)));
    } else if (is_plain_tuple(key) && depth < DEEPEST_KEY) {
        for (size_t i = 0; i < key.sequence->state.count; i++)
            if (!hash_key(key.sequence->state.items[i], depth + 1, hash))
                return false;
    } else {
        return key.kind == OBJECT_NONE;
    }
    return true;
}

static const KeyIndex *update_index(Evaluator *evaluator, Sequence *dict) {
    const SequenceState *state = &dict->state;
    if (!dict->index)
        dict->index = NEW(evaluator->objects, KeyIndex);
    KeyIndex *index = dict->index;
    if (index->items != state->items || index->count > state->count)
        *index = (KeyIndex){.items = state->items};
    for (uint64_t hash = 0;
         index->count < state->count && hash_key(state->items[index->count], 0, &hash); hash = 0) {
        map_put_number(evaluator->objects, &index->places, hash, (void *)(index->count + 1));
        index->count += 2;
    }
    return index;
}

KeyHint look_up_key(Evaluator *evaluator, Object dict, Object key) {
    uint64_t hash = 0;
    if (dict.kind != OBJECT_DICT || dict.sequence->state.count < FEWEST_INDEXED_ITEMS ||
        !hash_key(key, 0, &hash))
        return (KeyHint){0};
    const KeyIndex *index = update_index(evaluator, dict.sequence);
    size_t place = (uintptr_t)map_get_number(&index->places, hash);
    return (KeyHint){index->count, place != 0, place < index->count ? place - 1 : index->count - 2};
}

/* Whether the two can be compared here, and so can any two that are like the first. */
static bool are_alike(Object a, Object b, int depth) {
    if (is_plain_number(a) && is_plain_number(b))
        return true;
    if (!is_plain_tuple(a) || !is_plain_tuple(b))
        return is_plain_string(a) && is_plain_string(b);
    const SequenceState *left = &a.sequence->state;
    const SequenceState *right = &b.sequence->state;
    bool alike = left->count == right->count && depth < DEEPEST_KEY;
    for (size_t i = 0; alike && i < left->count; i++)
        alike = are_alike(left->items[i], right->items[i], depth + 1);
    return alike;
}

/* A long double holds every int and every float exactly. */
static long double exact_value(Object number) {
    return number.kind == OBJECT_FLOAT ? number.real : (long double)number.size.constant;
}

/* Strings are UTF-8, whose bytes have the order of their characters. */
static int compare_keys(Object a, Object b) {
    if (is_number(a))
        return (exact_value(a) > exact_value(b)) - (exact_value(a) < exact_value(b));
    if (a.kind == OBJECT_STRING)
        return strcmp(a.string, b.string);
    int order = 0;
    for (size_t i = 0; !order && i < a.sequence->state.count; i++)
        order = compare_keys(a.sequence->state.items[i], b.sequence->state.items[i]);
    return order;
}

/* These compare pointers into the list of keys, whose order settles a tie. */
static int compare_rising(const void *a, const void *b) {
    const Object *left = *(const Object *const *)a;
    const Object *right = *(const Object *const *)b;
    int order = compare_keys(*left, *right);
    return order ? order : (left > right) - (left < right);
}

static int compare_falling(const void *a, const void *b) {
    int order = compare_keys(**(const Object *const *)b, **(const Object *const *)a);
    return order ? order : compare_rising(a, b);
}

NATIVE(sorted_by) {
    const SequenceState *keys = &arguments[1].sequence->state;
    if (keys->rows || !keys->count || !size_is_constant(arguments[2].size))
        return object_none();
    const Object **order = NEW_ARRAY(evaluator->heap, const Object *, keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        if (!are_alike(keys->items[0], keys->items[i], 0))
            return object_none();
        order[i] = &keys->items[i];
    }
    qsort((void *)order, keys->count, sizeof(Object *),
          arguments[2].size.constant ? compare_falling : compare_rising);
    ObjectVector items = items_of(evaluator, arguments[0]);
    Object sorted = make_sequence(evaluator, OBJECT_LIST, NULL, keys->count);
    for (size_t i = 0; i < keys->count && items.count == keys->count; i++)
        sorted.sequence->state.items[i] = items.items[order[i] - keys->items];
    return items.count == keys->count ? sorted : object_none();
}

const Native key_natives[] = {
    {"prim::sorted_by", "LLI", sorted_by},
    {0},
};
