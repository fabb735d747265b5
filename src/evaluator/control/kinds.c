/* Branches on the kind of an object that is a choice: around one operator, or around the rest of a
 * block. */
#include "evaluator/control/control.h"

/* Each split doubles the code that follows it. */
enum { DEEPEST_SPLIT = 3, MOST_SPLITS = 64, MOST_SEARCHED_CHOICES = 256 };

typedef struct {
    Symbol op;
    const Object *numbers;
    size_t count;
    size_t position; /* of the choice that the branch is on */
} Application;

static Object apply_by_kind(Evaluator *evaluator, Application application);

static void apply_to_one_kind(Evaluator *evaluator, void *context, int side, Object *result) {
    Application application = *(Application *)context;
    Object *numbers = COPY_ARRAY(evaluator->heap, Object, application.numbers, application.count);
    Choice choice = choice_of(evaluator, numbers[application.position]);
    numbers[application.position] = side ? choice.narrow : choice.wide;
    application.numbers = numbers;
    *result = apply_by_kind(evaluator, application);
}

/* Applies the operator for each kind that the numbers may have, and joins the results. */
static Object apply_by_kind(Evaluator *evaluator, Application application) {
    for (size_t i = 0; i < application.count; i++) {
        if (!application.numbers[i].choice)
            continue;
        application.position = i;
        Size condition = choice_of(evaluator, application.numbers[i]).condition;
        Decision decision = prove(evaluator, condition);
        Object result;
        if (decision == UNDECIDED)
            branch(evaluator, condition, 0, apply_to_one_kind, &application, &result, 1);
        else
            apply_to_one_kind(evaluator, &application, decision == DECIDED_FALSE, &result);
        return result;
    }
    return apply_operator(evaluator, application.op,
                          &(Arguments){.items = application.numbers, .count = application.count});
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
    *result = apply_by_kind(evaluator, (Application){op, numbers, arguments->count, 0});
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
