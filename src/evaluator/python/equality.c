/* Truth, identity and equality of any objects, and the keys of dicts. */
#include <string.h>

#include "evaluator/python/python.h"

static Size truth_of_call(Evaluator *evaluator, const Function *method, const Object *items,
                          size_t count) {
    Object result = call_method(evaluator, method, items, count);
    if (result.kind == OBJECT_INSTANCE)
        fail(ERROR_INVALID, "%s must give a bool or a number", method->name);
    return truth(evaluator, result);
}

static Size instance_truth(Evaluator *evaluator, Object instance) {
    const Function *method = find_method(evaluator, instance, "__bool__");
    method = method ? method : find_method(evaluator, instance, "__len__");
    return method ? truth_of_call(evaluator, method, &instance, 1) : size_constant(1);
}

static bool try_own_equality(Evaluator *evaluator, Object a, Object b, Size *equal) {
    Object pair[] = {a, b, a};
    for (size_t side = 0; side < 2; side++) {
        const Function *method = find_method(evaluator, pair[side], "__eq__");
        if (method) {
            *equal = truth_of_call(evaluator, method, pair + side, 2);
            return true;
        }
    }
    return false;
}

Size truth(Evaluator *evaluator, Object object) {
    Arena *heap = evaluator->heap;
    Size zero = size_constant(0);
    switch (object.kind) {
    case OBJECT_UNDEFINED:
        fail(ERROR_INVALID, "a variable is used before it has a value");
    case OBJECT_NONE:
        return zero;
    case OBJECT_BOOL:
    case OBJECT_INT:
    case OBJECT_FLOAT:
        return number_truth(evaluator, object);
    case OBJECT_TENSOR:
        return truth(evaluator, call_named(evaluator, "prim::item", &object, 1));
    case OBJECT_COMPLEX:
        return size_or(heap, truth(evaluator, complex_part(object, PART_REAL)),
                       truth(evaluator, complex_part(object, PART_IMAGINARY)));
    case OBJECT_OPTION:
    case OBJECT_FUNCTION:
        return size_constant(1);
    case OBJECT_INSTANCE:
        return instance_truth(evaluator, object);
    default:
        return size_lt(heap, zero, length_of(evaluator, object));
    }
}

/* A branch, a loop or an index on data gives a new object, which stands for one of several. */
static bool may_stand_for(Object a, Object b) {
    if (a.kind != b.kind)
        return false;
    if (a.kind == OBJECT_COMPLEX)
        return a.sequence->state.is_frozen || b.sequence->state.is_frozen;
    if (a.kind == OBJECT_TUPLE)
        return a.sequence->state.count == b.sequence->state.count;
    if (a.kind != OBJECT_TENSOR)
        return has_sequence(a) && a.sequence->state.is_frozen && b.sequence->state.is_frozen;
    const Storage *first = a.tensor->storage;
    const Storage *second = b.tensor->storage;
    return first != second && !(a.tensor->step && b.tensor->step) &&
           (may_share(first, second) || (first->state.is_read_only && second->state.is_read_only));
}

/* Python's `is`. It fails as dynamic if data decides. */
static bool object_is(Evaluator *evaluator, Object a, Object b) {
    if (is_number(a) && is_number(b)) {
        a = settle_choice(evaluator, a);
        b = settle_choice(evaluator, b);
    }
    /* Closures and bound methods that only do the same are two, unless a join has copied one. */
    bool are_twins =
        a.kind == OBJECT_FUNCTION && object_same(a, b) && a.callable->held != b.callable->held;
    if (object_same(a, b) && !are_twins)
        return true;
    if (may_branch_natively(evaluator) && (are_twins || may_stand_for(a, b)))
        fail(ERROR_DYNAMIC, "whether these are one object depends on data");
    return false;
}

static bool is_numeric(Object object) {
    return is_number(object) || object.kind == OBJECT_TENSOR || object.kind == OBJECT_COMPLEX;
}

/* In a container, Python takes an object to equal itself. Floats have no identity here. */
static void refuse_same_nan(Evaluator *evaluator, Object a, Object b) {
    if (a.kind == OBJECT_FLOAT && object_same(a, b))
        require(evaluator, numbers_equal(evaluator, a, b),
                object_string("a NaN in a container equals a NaN only if both are one object, "
                              "which scripts cannot tell"));
}

/* Unless it is strict, a list may equal a tuple, as the library's shapes do. */
static Size equal_at_depth(Evaluator *evaluator, Object a, Object b, bool is_strict, int depth) {
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "lists are nested more than %d deep", MAX_NESTING);
    if (depth && is_strict)
        refuse_same_nan(evaluator, a, b);
    if (is_number(a) && is_number(b)) {
        Size equal = numbers_equal(evaluator, a, b);
        bool has_one_flag =
            (*member_label(evaluator, a) == 'f') != (*member_label(evaluator, b) == 'f');
        /* A flag that data has chosen has lost its label, so the answer cannot be False. */
        if (has_one_flag && size_is(equal, 1))
            fail(ERROR_UNSUPPORTED, "a Flag equals no number; compare its value");
        return equal;
    }
    if (a.kind == OBJECT_FUNCTION && a.callable->closure)
        return size_constant(object_is(evaluator, a, b));
    if (a.kind == OBJECT_STRING && b.kind == OBJECT_STRING)
        return size_constant(!strcmp(known_string(evaluator, a), known_string(evaluator, b)));
    if (object_same(a, b) || is_code_from_host(evaluator, a, b))
        return size_constant(1);
    if ((a.kind == OBJECT_TENSOR || is_number(a)) && (b.kind == OBJECT_TENSOR || is_number(b)))
        return truth(evaluator, apply_elementwise(evaluator, PRIM_eq, (Object[]){a, b}, 2));
    if (is_numeric(a) && is_numeric(b))
        return truth(evaluator, call_named(evaluator, "aten::eq", (Object[]){a, b}, 2));
    Size equal;
    /* The levels so far use the stack too, while an __eq__ starts on further ones. */
    evaluator->call_depth += depth;
    bool has_own = try_own_equality(evaluator, a, b, &equal);
    evaluator->call_depth -= depth;
    if (has_own)
        return equal;
    if (is_set_view(a) && is_set_view(b))
        return call_named(evaluator, "helper::are_equal_sets", (Object[]){a, b}, 2).size;
    if (are_of_one_dataclass(evaluator, a, b))
        return equal_at_depth(evaluator, compared_fields(evaluator, a),
                              compared_fields(evaluator, b), is_strict, depth + 1);
    if (is_wide_int(a) != is_wide_int(b) && (a.kind == OBJECT_FLOAT || b.kind == OBJECT_FLOAT))
        fail(ERROR_UNSUPPORTED, "a container cannot compare a float with an int beyond 64 bits");
    /* An object's items are those of a dict of its fields. */
    if ((is_slice(a) && is_slice(b)) || (is_wide_int(a) && is_wide_int(b)))
        a.kind = b.kind = OBJECT_DICT;
    bool are_lists = is_list_or_tuple(a) && is_list_or_tuple(b) && (a.kind == b.kind || !is_strict);
    if (!are_lists && (a.kind != b.kind || (a.kind != OBJECT_DICT && a.kind != OBJECT_RANGE)))
        return size_constant(0);
    refuse_table(a, "compared");
    refuse_table(b, "compared");
    ObjectVector left = items_of(evaluator, a);
    ObjectVector right = items_of(evaluator, b);
    equal = size_constant(left.count == right.count);
    for (size_t i = 0; i < left.count && !size_is(equal, 0); i++) {
        const Object *one =
            a.kind == OBJECT_DICT ? &a.sequence->state.items[2 * i + 1] : &left.items[i];
        const Object *other =
            a.kind == OBJECT_DICT ? find_entry(evaluator, b, left.items[i]) : &right.items[i];
        Size same = other ? equal_at_depth(evaluator, *one, *other, is_strict, depth + 1)
                          : size_constant(0);
        if (prove(evaluator, same) != DECIDED_TRUE)
            equal = limit_weight(evaluator, size_mul(evaluator->heap, equal, same));
    }
    return equal;
}

/* As a container compares its items or keys. */
static Size items_equal(Evaluator *evaluator, Object a, Object b) {
    return equal_at_depth(evaluator, a, b, true, 1);
}

static bool is_key(Evaluator *evaluator, const Object *candidate, const Object *key) {
    if (key->kind == OBJECT_STRING && candidate->kind == OBJECT_STRING && !key->details &&
        !candidate->details)
        return *candidate->string == *key->string && !strcmp(candidate->string, key->string);
    if (is_integral(*key) && is_integral(*candidate) && !key->size.terms && !candidate->size.terms)
        return candidate->size.constant == key->size.constant;
    return is_any_tensor(*key) || is_any_tensor(*candidate)
               ? object_is(evaluator, *candidate, *key)
               : known_size(evaluator, items_equal(evaluator, *candidate, *key));
}

Object *find_entry(Evaluator *evaluator, Object container, Object key) {
    SequenceState *state = &container.sequence->state;
    refuse_table(container, "used in this way");
    note_key(evaluator, container, key);
    KeyHint hint = look_up_key(evaluator, container, key);
    /* A dict that is used as a queue has moved the key to its front. */
    for (size_t i = 0; hint.may_be_there && i < hint.covered; i += 2) {
        if (i <= hint.place && is_key(evaluator, &state->items[hint.place - i], &key))
            return &state->items[hint.place - i + 1];
        if (is_key(evaluator, &state->items[i], &key))
            return &state->items[i + 1];
    }
    for (size_t i = hint.covered; i < state->count; i += 2)
        if (is_key(evaluator, &state->items[i], &key))
            return &state->items[i + 1];
    return NULL;
}

void set_entry(Evaluator *evaluator, Object container, Object key, Object value) {
    if (is_table(container)) {
        table_put(evaluator, container, key, value);
        return;
    }
    change_sequence(evaluator, container);
    Object *entry = find_entry(evaluator, container, key);
    if (entry) {
        *entry = value;
        return;
    }
    sequence_append(evaluator, container, key);
    sequence_append(evaluator, container, value);
}

NATIVE(equals) {
    return object_condition(
        equal_at_depth(evaluator, arguments[0], arguments[1], follows_python(evaluator), 0));
}

/* How Python finds an item in a container. */
NATIVE(same_or_equal) {
    bool is_same = arguments[0].kind == OBJECT_TENSOR && object_same(arguments[0], arguments[1]);
    return object_condition(is_same ? size_constant(1)
                                    : items_equal(evaluator, arguments[0], arguments[1]));
}

NATIVE(differs) {
    return object_condition(size_not(evaluator->heap, equals(evaluator, arguments, count).size));
}

NATIVE(is) {
    if (is_integral(arguments[0]) && arguments[0].kind == arguments[1].kind)
        return equals(evaluator, arguments, count);
    return object_bool(object_is(evaluator, arguments[0], arguments[1]) ||
                       is_code_from_host(evaluator, arguments[0], arguments[1]));
}

NATIVE(is_not) {
    return object_condition(size_not(evaluator->heap, is(evaluator, arguments, count).size));
}

NATIVE(to_bool) {
    return object_condition(truth(evaluator, arguments[0]));
}

NATIVE(negation) {
    return object_condition(size_not(evaluator->heap, truth(evaluator, arguments[0])));
}

const Native equality_natives[] = {
    {"aten::eq", "PP", equals},        {"prim::same_or_equal", "AA", same_or_equal},
    {"aten::ne", "PP", differs},       {"aten::__is__", "AA", is},
    {"aten::__isnot__", "AA", is_not}, {"aten::Bool", "A", to_bool},
    {"aten::__not__", "A", negation},  {0},
};
