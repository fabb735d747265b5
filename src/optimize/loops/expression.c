/* Builds expressions. Integer arithmetic on positions folds into sizes, which can be analysed. */
#include "optimize/loops/expression.h"

#include "ir/match.h"

#define LARGEST_FOLDED (INT64_C(1) << 40)

enum { HEAVIEST_FOLDED = 24 };

ExpressionPool *expression_pool_create(Arena *arena, const Graph *graph, const Target *target) {
    ExpressionPool *pool = NEW(arena, ExpressionPool);
    *pool = (ExpressionPool){
        .arena = arena, .graph = graph, .target = target, .preferred = NO_INDUCTION};
    return pool;
}

typedef struct {
    const ExpressionPool *pool;
    InductionSet inductions;
    ExpressionVector *indices; /* or NULL */
} Mentions;

static void note_variable(void *context, const Atom *variable) {
    Mentions *mentions = context;
    if (variable->variable >= FIRST_COMPUTED_VARIABLE) {
        Expression *index =
            mentions->pool->indices.items[variable->variable - FIRST_COMPUTED_VARIABLE];
        mentions->inductions |= index->inductions;
        if (mentions->indices)
            PUSH(mentions->pool->arena, *mentions->indices, index);
    }
}

InductionSet inductions_behind_indices(const ExpressionPool *pool, Size size) {
    Mentions mentions = {.pool = pool};
    size_visit_variables(size, note_variable, &mentions);
    return mentions.inductions;
}

InductionSet pool_inductions_in(const ExpressionPool *pool, Size size) {
    return inductions_in(size) | inductions_behind_indices(pool, size);
}

static uint64_t hash_expression(const Expression *expression, Expression *const *operands,
                                size_t count) {
    uint64_t hash = hash_combine((uint64_t)expression->kind << 40 |
                                     (uint64_t)expression->dtype << 32 | expression->op,
                                 expression->number);
    hash = hash_combine(hash, size_hash(expression->position));
    for (size_t i = 0; i < count; i++)
        hash = hash_combine(hash, operands[i]->id);
    return hash;
}

static bool is_same_expression(const Expression *expression, const Expression *model,
                               Expression *const *operands, size_t count) {
    if (expression->kind != model->kind || expression->dtype != model->dtype ||
        expression->op != model->op || expression->number != model->number ||
        expression->guard != model->guard || expression->bound != model->bound ||
        expression->operand_count < count || !size_equal(expression->extent, model->extent) ||
        (expression->kind != EXPRESSION_INDEX &&
         !size_equal(expression->position, model->position)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (expression->operands[i] != operands[i])
            return false;
    return true;
}

Expression *intern_expression(ExpressionPool *pool, Expression model, Expression *const *operands,
                              size_t count) {
    Arena *arena = pool->arena;
    uint64_t hash = hash_expression(&model, operands, count);
    model.next = map_get_number(&pool->interned, hash);
    for (Expression *expression = model.next; expression; expression = expression->next)
        if (is_same_expression(expression, &model, operands, count))
            return expression;

    ExpressionVector all = {COPY_ARRAY(arena, Expression *, operands, count), count, count};
    if (model.guard)
        PUSH(arena, all, model.guard);
    Mentions mentions = {pool, model.inductions | inductions_in(model.position), &all};
    size_visit_variables(model.position, note_variable, &mentions);
    for (size_t i = 0; i < all.count; i++) {
        mentions.inductions |= all.items[i]->inductions;
        if (all.items[i]->height > model.height)
            model.height = all.items[i]->height;
    }
    model.operands = all.items;
    model.operand_count = all.count;
    model.inductions = mentions.inductions & ~model.bound;
    model.height += model.kind == EXPRESSION_REDUCTION;
    model.id = (uint32_t)pool->all.count;
    Expression *expression = COPY_ARRAY(arena, Expression, &model, 1);
    PUSH(arena, pool->all, expression);
    if (expression->kind == EXPRESSION_REDUCTION)
        PUSH(arena, pool->reductions, expression);
    map_put_number(arena, &pool->interned, hash, expression);
    return expression;
}

Expression *expression_size(ExpressionPool *pool, Size size) {
    return intern_expression(
        pool, (Expression){.kind = EXPRESSION_SIZE, .dtype = DTYPE_I64, .position = size}, NULL, 0);
}

Expression *expression_constant(ExpressionPool *pool, DType dtype, uint64_t bits) {
    if (dtype == DTYPE_I64)
        return expression_size(pool, size_constant((int64_t)bits));
    return intern_expression(
        pool, (Expression){.kind = EXPRESSION_CONSTANT, .dtype = dtype, .number = bits}, NULL, 0);
}

static Expression *truth(ExpressionPool *pool, bool holds) {
    return expression_constant(pool, DTYPE_BOOL, holds);
}

/* Whether reasoning about the size's range cannot be upset by wrapping. A size that has no upper
 * bound but is never negative counts elements, so it is small too. */
static bool is_small_size(const Expression *expression) {
    if (expression->kind != EXPRESSION_SIZE || size_weight(expression->position) > HEAVIEST_FOLDED)
        return false;
    Size size = expression->position;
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

static Expression *size_within(ExpressionPool *pool, Size position, Size extent) {
    Arena *arena = pool->arena;
    if (size_range(position).max < 0 || provably_at_most(arena, extent, position))
        return truth(pool, false);
    if (provably_at_most(arena, size_constant(0), position) &&
        (size_is(extent, INT64_MAX) || provably_at_most(arena, size_offset(position, 1), extent)))
        return truth(pool, true);
    Expression model = {
        .kind = EXPRESSION_WITHIN, .dtype = DTYPE_BOOL, .position = position, .extent = extent};
    return intern_expression(pool, model, NULL, 0);
}

static Expression *fold_sizes(ExpressionPool *pool, Symbol op, Size a, Size b) {
    Arena *arena = pool->arena;
    Size difference = size_sub(arena, b, a);
    switch (op) {
    case PRIM_add:
        return expression_size(pool, size_add(arena, a, b));
    case PRIM_sub:
        return expression_size(pool, size_sub(arena, a, b));
    case PRIM_mul:
        return expression_size(pool, size_mul(arena, a, b));
    case PRIM_lt:
    case PRIM_le:
        return size_within(pool, size_offset(difference, op == PRIM_lt ? -1 : 0),
                           size_constant(INT64_MAX));
    case PRIM_eq:
        return size_within(pool, difference, size_constant(1));
    case PRIM_ne:
        return expression_operation(
            pool, PRIM_bit_not, DTYPE_BOOL,
            (Expression *[]){size_within(pool, difference, size_constant(1))}, 1);
    case PRIM_div:
    case PRIM_rem:
        if (size_range(a).min < 0 || size_range(b).min < 1)
            return NULL;
        return expression_size(pool, (op == PRIM_div ? size_floordiv : size_mod)(arena, a, b));
    default:
        return NULL;
    }
}

static bool is_truth(const Expression *expression) {
    return expression->kind == EXPRESSION_CONSTANT && expression->dtype == DTYPE_BOOL;
}

static Expression *fold(ExpressionPool *pool, Symbol op, Expression *const *operands,
                        size_t count) {
    if (op == PRIM_select && is_truth(operands[0]))
        return operands[operands[0]->number ? 1 : 2];
    if (op == PRIM_bit_not && is_truth(operands[0]))
        return truth(pool, !operands[0]->number);
    for (size_t i = 0; i < count && (op == PRIM_bit_and || op == PRIM_bit_or); i++)
        if (is_truth(operands[i]))
            return operands[(operands[i]->number != 0) == (op == PRIM_bit_and) ? 1 - i : i];
    if (count == 2 && is_small_size(operands[0]) && is_small_size(operands[1]))
        return fold_sizes(pool, op, operands[0]->position, operands[1]->position);
    return NULL;
}

Expression *expression_operation(ExpressionPool *pool, Symbol op, DType dtype,
                                 Expression *const *operands, size_t count) {
    Expression *folded = fold(pool, op, operands, count);
    if (folded)
        return folded;
    return intern_expression(pool,
                             (Expression){.kind = EXPRESSION_OPERATION, .dtype = dtype, .op = op},
                             operands, count);
}

Expression *expression_both(ExpressionPool *pool, Expression *a, Expression *b) {
    Expression *both =
        a && b ? expression_operation(pool, PRIM_bit_and, DTYPE_BOOL, (Expression *[]){a, b}, 2)
        : a    ? a
               : b;
    return both && is_truth(both) && both->number ? NULL : both;
}

Expression *expression_within(ExpressionPool *pool, Expression *position, Size extent) {
    if (position->kind == EXPRESSION_SIZE)
        return expression_both(pool, NULL, size_within(pool, position->position, extent));
    Expression *low[] = {expression_size(pool, size_constant(0)), position};
    Expression *high[] = {position, expression_size(pool, extent)};
    return expression_both(pool, expression_operation(pool, PRIM_le, DTYPE_BOOL, low, 2),
                           expression_operation(pool, PRIM_lt, DTYPE_BOOL, high, 2));
}

static Size as_index(ExpressionPool *pool, Expression *expression, Size extent, bool is_trusted) {
    if (size_is_constant(extent) && extent.constant < 2)
        return size_constant(0);
    if (is_small_size(expression) && !expression_within(pool, expression, extent))
        return expression->position;
    Expression model = {
        .kind = EXPRESSION_INDEX, .dtype = DTYPE_I64, .number = is_trusted, .extent = extent};
    Expression *index = intern_expression(pool, model, &expression, 1);
    if (size_is_constant(index->position)) {
        index->position =
            size_counter(pool->arena, FIRST_COMPUTED_VARIABLE + pool->indices.count, extent);
        PUSH(pool->arena, pool->indices, index);
    }
    return index->position;
}

Size expression_as_index(ExpressionPool *pool, Expression *expression, Size extent) {
    return as_index(pool, expression, extent, false);
}

Size expression_as_trusted_index(ExpressionPool *pool, Expression *expression, Size extent) {
    return as_index(pool, expression, extent, true);
}
