#include "evaluator/control/choice.h"

#include <float.h>

#include "frontend/source_text.h"

/* Each split doubles the code that follows it. */
enum { DEEPEST_SPLIT = 3, MOST_SPLITS = 64, MOST_SEARCHED_CHOICES = 256 };

Object make_choice(Evaluator *evaluator, Size condition, Object wide, Object narrow) {
    Decision decision = prove(evaluator, condition);
    if (decision != UNDECIDED)
        return decision == DECIDED_TRUE ? wide : narrow;
    Object object = wide;
    if (wide.kind == OBJECT_INT) {
        /* Never a constant, even for 1 and True, or it could be printed or used as a known int. */
        Size size = size_select(evaluator->heap, condition, wide.size, narrow.size);
        Range range = size_range(size);
        range = range.min == range.max ? (Range){0, 1} : range;
        object.size = bind_variable(evaluator, build_size(&evaluator->builder, size), range);
    }
    if (wide.kind == OBJECT_FLOAT) {
        Value *flag = condition_value(evaluator, condition);
        Value *real = operand_value(evaluator, wide, DTYPE_F64);
        Value *converted = operand_value(evaluator, narrow, DTYPE_F64);
        object.value = build_select(&evaluator->builder, flag, real, converted);
    }
    /* A derivative rule has no user's code in it, and no use for a kind. */
    if (!evaluator->call)
        return object;
    const Node *origin = evaluator->activation->node;
    PUSH(evaluator->heap, evaluator->choices,
         (Choice){condition, wide, narrow, origin, evaluator->builder.block});
    object.choice = (uint32_t)evaluator->choices.count;
    return object;
}

Object choose_number(Evaluator *evaluator, Size condition, Object first, Object second) {
    Decision decision = decide(evaluator, condition);
    if (decision != UNDECIDED)
        return decision == DECIDED_TRUE ? first : second;
    return first.kind > second.kind
               ? make_choice(evaluator, condition, first, second)
               : make_choice(evaluator, size_not(evaluator->heap, condition), second, first);
}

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

static void note_use(Evaluator *evaluator, Object object) {
    KindUses *uses = evaluator->kind_uses;
    const Node *origin = choice_of(evaluator, object).origin;
    if (uses && !uses->splits)
        map_put(uses->arena, &uses->origins, origin, origin);
}

static void assume_wide(Evaluator *evaluator, Size condition, ObjectKind kind) {
    const char *message =
        kind == OBJECT_TENSOR
            ? "this gradient is None, but the code was compiled for the paths that give it a value"
        : kind == OBJECT_FLOAT
            ? "this number is no float, but the code was compiled for the paths that make it one"
            : "this number is a bool, but the code was compiled for the paths that make it an int";
    if (!evaluator->specialization)
        fail(ERROR_DYNAMIC, "the type of this value depends on data");
    evaluator->specialization->has_assumptions = true;
    require(evaluator, condition, object_string(message));
}

Object settle_choice(Evaluator *evaluator, Object object) {
    object = resolve_choice(evaluator, object);
    if (!object.choice)
        return object;
    Choice choice = choice_of(evaluator, object);
    note_use(evaluator, object);
    assume_wide(evaluator, choice.condition, object.kind);
    return choice.wide;
}

Object read_choice(Evaluator *evaluator, Object object) {
    return (is_number(object) ? resolve_choice : settle_choice)(evaluator, object);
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

DType settled_result_dtype(Evaluator *evaluator, const Object *operands, size_t count) {
    if (!evaluator->choices.count)
        return result_dtype(evaluator, operands, count);
    Object *widest = NEW_ARRAY(evaluator->heap, Object, count);
    Object *narrowest = NEW_ARRAY(evaluator->heap, Object, count);
    for (size_t i = 0; i < count; i++) {
        widest[i] = narrowest[i] = resolve_choice(evaluator, operands[i]);
        while (narrowest[i].choice)
            narrowest[i] = choice_of(evaluator, narrowest[i]).narrow;
    }
    DType dtype = result_dtype(evaluator, widest, count);
    if (dtype == result_dtype(evaluator, narrowest, count))
        return dtype;
    /* One number of the widest kind is enough to give that dtype. */
    ObjectKind kind = dtype_is_float(dtype) ? OBJECT_FLOAT : OBJECT_INT;
    Size any = size_constant(0);
    for (size_t i = 0; i < count; i++) {
        if (!widest[i].choice || widest[i].kind != kind)
            continue;
        note_use(evaluator, widest[i]);
        any = limit_weight(
            evaluator, size_or(evaluator->heap, any, choice_of(evaluator, widest[i]).condition));
    }
    assume_wide(evaluator, any, kind);
    return dtype;
}

Value *choice_value(Evaluator *evaluator, Object number, DType dtype) {
    number = resolve_choice(evaluator, number);
    if (!number.choice || (number.kind == OBJECT_FLOAT && dtype == DTYPE_F64)) {
        number.choice = 0;
        return operand_value(evaluator, number, dtype);
    }
    Choice choice = choice_of(evaluator, number);
    Value *flag = condition_value(evaluator, choice.condition);
    Value *wide = operand_value(evaluator, choice.wide, dtype);
    Value *narrow = operand_value(evaluator, choice.narrow, dtype);
    return build_select(&evaluator->builder, flag, wide, narrow);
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

Object require_narrow(Evaluator *evaluator, Object object, const char *message) {
    Choice choice = choice_of(evaluator, object);
    require(evaluator, size_not(evaluator->heap, choice.condition), object_string(message));
    return choice.narrow;
}

typedef struct {
    NumberFunction *function;
    const void *context;
    const Object *numbers;
    size_t count;
    size_t position; /* of the choice that the branch is on */
} Application;

static void apply_to_one_kind(Evaluator *evaluator, void *context, int side, Object *result) {
    const Application *application = context;
    Object *numbers = COPY_ARRAY(evaluator->heap, Object, application->numbers, application->count);
    Choice choice = choice_of(evaluator, numbers[application->position]);
    numbers[application->position] = side ? choice.narrow : choice.wide;
    *result = apply_by_kind(evaluator, application->function, application->context, numbers,
                            application->count);
}

Object apply_by_kind(Evaluator *evaluator, NumberFunction *function, const void *context,
                     const Object *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!numbers[i].choice)
            continue;
        Application application = {function, context, numbers, count, i};
        Size condition = choice_of(evaluator, numbers[i]).condition;
        Decision decision = prove(evaluator, condition);
        Object result;
        if (decision == UNDECIDED)
            branch(evaluator, condition, 0, apply_to_one_kind, &application, &result, 1);
        else
            apply_to_one_kind(evaluator, &application, decision == DECIDED_FALSE, &result);
        return result;
    }
    return function(evaluator, context, numbers);
}

typedef struct {
    Symbol op;
    size_t count;
} Arithmetic;

static Object call_arithmetic(Evaluator *evaluator, const void *context, const Object *numbers) {
    const Arithmetic *arithmetic = context;
    return apply_operator(evaluator, arithmetic->op,
                          &(Arguments){.items = numbers, .count = arithmetic->count});
}

bool try_arithmetic_on_choices(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                               Object *result) {
    if (!evaluator->choices.count || arguments->count > 2 || arguments->keyword_count ||
        symbol_is_in(op, "prim"))
        return false;
    bool has_choice = false;
    bool has_float = false;
    for (size_t i = 0; i < arguments->count; i++) {
        Object number = arguments->items[i];
        if (!is_number(number))
            return false;
        has_choice |= number.choice != 0;
        has_float |= number.kind == OBJECT_FLOAT && !number.choice;
    }
    if (!has_choice)
        return false;
    Object numbers[2];
    /* Python would first make a float of the int anyway. */
    bool converts = has_float && is_one_of(symbol_name(op), "add sub mul div floordiv remainder");
    for (size_t i = 0; i < arguments->count; i++)
        numbers[i] = converts ? as_float(evaluator, arguments->items[i]) : arguments->items[i];
    *result = apply_by_kind(evaluator, call_arithmetic, &(Arithmetic){op, arguments->count},
                            numbers, arguments->count);
    return true;
}

static void evaluate_rest(Evaluator *evaluator, void *context, int side, Object *results) {
    (void)side;
    const Node *first = context;
    const Node *end = first->block->end;
    evaluate_from(evaluator, first);
    for (size_t i = 0; i < end->input_count; i++)
        results[i] = *slot_of(evaluator, end->inputs[i]);
}

static void leave_split(void *uses) {
    ((KindUses *)uses)->split_depth--;
}

static void split(Evaluator *evaluator, Size condition, const Node *first) {
    KindUses *uses = evaluator->kind_uses;
    const Node *end = first->block->end;
    Object *results = NEW_ARRAY(evaluator->heap, Object, end->input_count);
    size_t choice_count = evaluator->choices.count;
    uses->split_count++;
    uses->split_depth++;
    Guard guard;
    guard_push(&guard, leave_split, uses);
    branch(evaluator, condition, 0, evaluate_rest, (void *)first, results, end->input_count);
    guard_release(&guard);
    /* Where the sides meet again, a choice that was wanted may get a successor. */
    for (size_t i = choice_count; i < evaluator->choices.count; i++) {
        Choice *choice = &evaluator->choices.items[i];
        if (choice->block == evaluator->builder.block)
            map_put(uses->arena, &uses->origins, choice->origin, choice->origin);
    }
    for (size_t i = 0; i < end->input_count; i++)
        *slot_of(evaluator, end->inputs[i]) = results[i];
}

bool try_split_by_kind(Evaluator *evaluator, const Node *first) {
    const KindUses *uses = evaluator->kind_uses;
    if (!uses || !uses->splits || uses->split_depth == DEEPEST_SPLIT ||
        uses->split_count == MOST_SPLITS)
        return false;
    size_t count = evaluator->choices.count;
    for (size_t age = 1; age <= count && age <= MOST_SEARCHED_CHOICES; age++) {
        Choice choice = evaluator->choices.items[count - age];
        if (map_get(&uses->origins, choice.origin) &&
            block_contains(choice.block, evaluator->builder.block) &&
            prove(evaluator, choice.condition) == UNDECIDED) {
            split(evaluator, choice.condition, first);
            return true;
        }
    }
    return false;
}
