/* Resolves and settles objects whose kind depends on data. */
#include <float.h>

#include "evaluator/value/value.h"

Object resolve_choice(Evaluator *evaluator, Object object) {
    while (object.choice) {
        Choice choice = choice_of(evaluator, object);
        Decision decision = prove(evaluator, choice.condition);
        if (decision == UNDECIDED)
            break;
        object = decision == DECIDED_TRUE ? choice.wide : choice.narrow;
    }
    return object;
}

void note_kind_use(Evaluator *evaluator, Object object) {
    KindUses *uses = evaluator->kind_uses;
    const Node *origin = choice_of(evaluator, object).origin;
    if (uses && !uses->splits)
        map_put(uses->arena, &uses->origins, origin, origin);
}

void assume_wide(Evaluator *evaluator, Size condition, ObjectKind kind) {
    const char *message =
        kind == OBJECT_TENSOR
            ? "this gradient is None, but the code was compiled for the paths that give it a value"
        : kind == OBJECT_FLOAT
            ? "this number is no float, but the code was compiled for the paths that make it one"
            : "this number is a bool, but the code was compiled for the paths that make it an int";
    if (!evaluator->mode.specialization)
        fail(ERROR_DYNAMIC, "the type of this value depends on data");
    evaluator->mode.specialization->has_assumptions = true;
    require(evaluator, condition, object_string(message));
}

Object settle_choice(Evaluator *evaluator, Object object) {
    object = resolve_choice(evaluator, object);
    if (!object.choice)
        return object;
    Choice choice = choice_of(evaluator, object);
    note_kind_use(evaluator, object);
    assume_wide(evaluator, choice.condition, object.kind);
    return choice.wide;
}

static bool type_tells_apart(const Evaluator *evaluator, Object object, const Type *type,
                             bool is_strict) {
    bool fits = object_fits(object, type, is_strict);
    while (object.choice) {
        object = choice_of(evaluator, object).narrow;
        if (object_fits(object, type, is_strict) != fits)
            return true;
    }
    return false;
}

/* The type of a sequence's item, or NULL if the type takes no sequence or any item. */
static const Type *item_type(const Type *type, size_t index) {
    for (size_t i = 0; type->kind == TYPE_UNION && i < type->element_count; i++)
        if (item_type(type->elements[i], index))
            return item_type(type->elements[i], index);
    bool has_items = (type->kind == TYPE_LIST || type->kind == TYPE_TUPLE) && type->element_count;
    return has_items ? type->elements[index % type->element_count] : NULL;
}

Object settle_for_type(Evaluator *evaluator, Object object, const Type *type, bool is_strict) {
    object = resolve_choice(evaluator, object);
    if (type_tells_apart(evaluator, object, type, is_strict))
        return settle_choice(evaluator, object);
    if (!evaluator->choices.count || !is_list_or_tuple(object) || !item_type(type, 0))
        return object;
    const SequenceState *given = &object.sequence->state;
    for (size_t i = 0; i < given->count; i++) {
        Object item = settle_for_type(evaluator, given->items[i], item_type(type, i), is_strict);
        if (object_same(item, given->items[i]))
            continue;
        if (given == &object.sequence->state)
            object = make_sequence(evaluator, object.kind, given->items, given->count);
        object.sequence->state.items[i] = item;
    }
    return object;
}

Object widen_exactly(Evaluator *evaluator, Object number) {
    Arena *heap = evaluator->heap;
    Choice choice = choice_of(evaluator, number);
    if (number.kind == OBJECT_FLOAT) {
        Size largest = size_constant(INT64_C(1) << DBL_MANT_DIG);
        Size fits = size_mul(heap, size_le(heap, choice.narrow.size, largest),
                             size_le(heap, size_scale(heap, largest, -1), choice.narrow.size));
        require(evaluator, size_or(heap, choice.condition, fits),
                object_string("this result is an int with more digits than its double holds"));
    }
    number.choice = 0;
    return number;
}
