/* Making steps. Integer arithmetic on positions folds into sizes, where loops can see through it.
 */
#include "optimize/loops/step.h"

#include <math.h>
#include <string.h>

#include "ir/match.h"

#define LARGEST_FOLDED (INT64_C(1) << 40)

enum { HEAVIEST_FOLDED = 24 };

Steps *steps_create(Arena *arena, const Graph *graph, const Target *target) {
    Steps *steps = NEW(arena, Steps);
    *steps = (Steps){.arena = arena, .graph = graph, .target = target, .preferred = NO_COUNTER};
    return steps;
}

typedef struct {
    const Steps *steps;
    CounterSet counters;
    StepVector *indices; /* or NULL */
} Mentions;

static void note_variable(void *context, const Atom *variable) {
    Mentions *mentions = context;
    if (variable->variable >= FIRST_COMPUTED_VARIABLE) {
        Step *index = mentions->steps->indices.items[variable->variable - FIRST_COMPUTED_VARIABLE];
        mentions->counters |= index->counters;
        if (mentions->indices)
            PUSH(mentions->steps->arena, *mentions->indices, index);
    } else if (variable->variable >= FIRST_COUNTER_VARIABLE) {
        mentions->counters |= counter_bit((int)(variable->variable - FIRST_COUNTER_VARIABLE));
    }
}

CounterSet steps_counters_in(const Steps *steps, Size size) {
    Mentions mentions = {.steps = steps};
    size_visit_variables(size, note_variable, &mentions);
    return mentions.counters;
}

static uint64_t hash_step(const Step *step, Step *const *operands, size_t count) {
    uint64_t hash = hash_combine(
        (uint64_t)step->kind << 40 | (uint64_t)step->dtype << 32 | step->op, step->number);
    hash = hash_combine(hash, size_hash(step->position));
    for (size_t i = 0; i < count; i++)
        hash = hash_combine(hash, operands[i]->id);
    return hash;
}

static bool is_same_step(const Step *step, const Step *model, Step *const *operands, size_t count) {
    if (step->kind != model->kind || step->dtype != model->dtype || step->op != model->op ||
        step->number != model->number || step->guard != model->guard ||
        step->bound != model->bound || step->operand_count < count ||
        !size_equal(step->extent, model->extent) ||
        (step->kind != STEP_INDEX && !size_equal(step->position, model->position)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (step->operands[i] != operands[i])
            return false;
    return true;
}

Step *steps_intern(Steps *steps, Step model, Step *const *operands, size_t count) {
    Arena *arena = steps->arena;
    uint64_t hash = hash_step(&model, operands, count);
    model.next = map_get_number(&steps->interned, hash);
    for (Step *step = model.next; step; step = step->next)
        if (is_same_step(step, &model, operands, count))
            return step;

    StepVector all = {COPY_ARRAY(arena, Step *, operands, count), count, count};
    if (model.guard)
        PUSH(arena, all, model.guard);
    Mentions mentions = {steps, model.counters, &all};
    size_visit_variables(model.position, note_variable, &mentions);
    for (size_t i = 0; i < all.count; i++) {
        mentions.counters |= all.items[i]->counters;
        if (all.items[i]->height > model.height)
            model.height = all.items[i]->height;
    }
    model.operands = all.items;
    model.operand_count = all.count;
    model.counters = mentions.counters & ~model.bound;
    model.height += model.kind == STEP_REDUCTION;
    model.id = (uint32_t)steps->all.count;
    Step *step = COPY_ARRAY(arena, Step, &model, 1);
    PUSH(arena, steps->all, step);
    if (step->kind == STEP_REDUCTION)
        PUSH(arena, steps->reductions, step);
    map_put_number(arena, &steps->interned, hash, step);
    return step;
}

Step *step_size(Steps *steps, Size size) {
    return steps_intern(steps, (Step){.kind = STEP_SIZE, .dtype = DTYPE_I64, .position = size},
                        NULL, 0);
}

Step *step_constant(Steps *steps, DType dtype, uint64_t bits) {
    if (dtype == DTYPE_I64)
        return step_size(steps, size_constant((int64_t)bits));
    return steps_intern(steps, (Step){.kind = STEP_CONSTANT, .dtype = dtype, .number = bits}, NULL,
                        0);
}

static Step *truth(Steps *steps, bool holds) {
    return step_constant(steps, DTYPE_BOOL, holds);
}

/* Whether reasoning about the size's range cannot be upset by wrapping. A size that has no upper
 * bound but is never negative counts elements, so it is small too. */
static bool is_tame(const Step *step) {
    if (step->kind != STEP_SIZE || size_weight(step->position) > HEAVIEST_FOLDED)
        return false;
    Size size = step->position;
    for (size_t i = 0; size.terms && i < size.terms->count; i++) {
        const Term *term = &size.terms->items[i];
        if (term->coefficient > INT16_MAX || term->coefficient < INT16_MIN || term->atom_count > 2)
            return false;
        for (size_t j = 0; j < term->atom_count; j++)
            if (term->atoms[j]->range.min < -LARGEST_FOLDED)
                return false;
    }
    return size.constant > -LARGEST_FOLDED && size.constant < LARGEST_FOLDED;
}

static Step *size_within(Steps *steps, Size position, Size extent) {
    Arena *arena = steps->arena;
    if (size_range(position).max < 0 || provably_at_most(arena, extent, position))
        return truth(steps, false);
    if (provably_at_most(arena, size_constant(0), position) &&
        (size_is(extent, INT64_MAX) || provably_at_most(arena, size_offset(position, 1), extent)))
        return truth(steps, true);
    Step model = {.kind = STEP_WITHIN, .dtype = DTYPE_BOOL, .position = position, .extent = extent};
    return steps_intern(steps, model, NULL, 0);
}

static Step *fold_sizes(Steps *steps, Symbol op, Size a, Size b) {
    Arena *arena = steps->arena;
    Size difference = size_sub(arena, b, a);
    switch (op) {
    case PRIM_add:
        return step_size(steps, size_add(arena, a, b));
    case PRIM_sub:
        return step_size(steps, size_sub(arena, a, b));
    case PRIM_mul:
        return step_size(steps, size_mul(arena, a, b));
    case PRIM_lt:
    case PRIM_le:
        return size_within(steps, size_offset(difference, op == PRIM_lt ? -1 : 0),
                           size_constant(INT64_MAX));
    case PRIM_eq:
        return size_within(steps, difference, size_constant(1));
    case PRIM_ne:
        return step_operation(steps, PRIM_bit_not, DTYPE_BOOL,
                              (Step *[]){size_within(steps, difference, size_constant(1))}, 1);
    case PRIM_div:
    case PRIM_rem:
        if (size_range(a).min < 0 || size_range(b).min < 1)
            return NULL;
        return step_size(steps, (op == PRIM_div ? size_floordiv : size_mod)(arena, a, b));
    default:
        return NULL;
    }
}

static bool is_truth(const Step *step) {
    return step->kind == STEP_CONSTANT && step->dtype == DTYPE_BOOL;
}

static Step *fold(Steps *steps, Symbol op, Step *const *operands, size_t count) {
    if (op == PRIM_select && is_truth(operands[0]))
        return operands[operands[0]->number ? 1 : 2];
    if (op == PRIM_bit_not && is_truth(operands[0]))
        return truth(steps, !operands[0]->number);
    for (size_t i = 0; i < count && (op == PRIM_bit_and || op == PRIM_bit_or); i++)
        if (is_truth(operands[i]))
            return operands[(operands[i]->number != 0) == (op == PRIM_bit_and) ? 1 - i : i];
    if (count == 2 && is_tame(operands[0]) && is_tame(operands[1]))
        return fold_sizes(steps, op, operands[0]->position, operands[1]->position);
    return NULL;
}

Step *step_operation(Steps *steps, Symbol op, DType dtype, Step *const *operands, size_t count) {
    Step *folded = fold(steps, op, operands, count);
    if (folded)
        return folded;
    return steps_intern(steps, (Step){.kind = STEP_OPERATION, .dtype = dtype, .op = op}, operands,
                        count);
}

Step *step_both(Steps *steps, Step *a, Step *b) {
    Step *both = a && b ? step_operation(steps, PRIM_bit_and, DTYPE_BOOL, (Step *[]){a, b}, 2)
                 : a    ? a
                        : b;
    return both && is_truth(both) && both->number ? NULL : both;
}

Step *step_within(Steps *steps, Step *position, Size extent) {
    if (position->kind == STEP_SIZE)
        return step_both(steps, NULL, size_within(steps, position->position, extent));
    Step *low[] = {step_size(steps, size_constant(0)), position};
    Step *high[] = {position, step_size(steps, extent)};
    return step_both(steps, step_operation(steps, PRIM_le, DTYPE_BOOL, low, 2),
                     step_operation(steps, PRIM_lt, DTYPE_BOOL, high, 2));
}

Size step_as_index(Steps *steps, Step *step, Size extent) {
    if (size_is_constant(extent) && extent.constant < 2)
        return size_constant(0);
    if (is_tame(step) && !step_within(steps, step, extent))
        return step->position;
    Step model = {.kind = STEP_INDEX, .dtype = DTYPE_I64, .extent = extent};
    Step *index = steps_intern(steps, model, &step, 1);
    if (size_is_constant(index->position)) {
        index->position =
            size_counter(steps->arena, FIRST_COMPUTED_VARIABLE + steps->indices.count, extent);
        PUSH(steps->arena, steps->indices, index);
    }
    return index->position;
}

uint64_t identity_bits(Symbol op, DType dtype) {
    uint64_t bits = 0;
    if (op == PRIM_add || op == PRIM_mul) {
        element_from_integer(dtype, &bits, op == PRIM_mul);
    } else if (dtype_is_float(dtype)) {
        element_from_real(dtype, &bits, op == PRIM_max ? -INFINITY : INFINITY);
    } else {
        uint64_t all = dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype));
        uint64_t largest = dtype_is_signed(dtype) ? all / 2 : all;
        bits = op == PRIM_min ? largest : all & ~largest;
    }
    return bits;
}
