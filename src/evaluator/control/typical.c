/* Which side of a branch a typical call of an object file takes. This only decides what may be left
 * out, so a wrong guess costs a refusal or a failing check, and never a value. */
#include "evaluator/control/control.h"

enum { TYPICAL_SIZE = 64, IMAGE_RANK = 4, DEEPEST_GUESS = 12 };

typedef struct {
    Evaluator *evaluator;
    int depth;
    bool varies;
} Guess;

static bool is_batch_of_images(const Graph *graph, Size size) {
    for (size_t i = 0; i < graph->body->parameter_count; i++) {
        const Type *type = graph->body->parameters[i]->type;
        if (type->rank >= IMAGE_RANK && size_equal(type->sizes[0], size))
            return true;
    }
    return false;
}

static Size guess_size(Guess *guess, Size size);
static Value *guess_scalar(Guess *guess, Value *value);

static Value *guess_result(Guess *guess, const Node *node) {
    Builder *builder = &guess->evaluator->builder;
    Value *inputs[3];
    if (node->op == PRIM_size_value) {
        Size size = guess_size(guess, node_size(node, ATTR_value));
        return size_is_constant(size) ? build_size(builder, size) : NULL;
    }
    if (!primitive_is(node->op, CLASS_ELEMENTWISE))
        return NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = guess_scalar(guess, node->inputs[i]);
        if (!inputs[i])
            return NULL;
    }
    return build_like(builder, node, inputs);
}

/* Repeats arithmetic on sizes with constants in their place. NULL if data has a part in it. */
static Value *guess_scalar(Guess *guess, Value *value) {
    if (value->type->rank || guess->depth == DEEPEST_GUESS)
        return NULL;
    if (value_op(value) == PRIM_constant)
        return value;
    if (!value->node) {
        bool is_int_input = !value->block->owner && value->type->dtype == DTYPE_I64;
        return is_int_input ? build_integer(&guess->evaluator->builder, DTYPE_I64, TYPICAL_SIZE)
                            : NULL;
    }
    guess->depth++;
    Value *result = guess_result(guess, value->node);
    guess->depth--;
    return result;
}

static bool is_carried_by_loop(const Value *value) {
    if (value_op(value) == PRIM_cast)
        value = value->node->inputs[0];
    return !value->node && value->block->owner;
}

static Size guess_variable(void *context, const Atom *atom) {
    Guess *guess = context;
    Evaluator *evaluator = guess->evaluator;
    const Variable *variable = &evaluator->graph->variables.items[atom->variable];
    if (variable->has_sample)
        return size_constant(variable->hint);
    if (variable->is_parameter)
        return size_constant(is_batch_of_images(evaluator->graph, variable->size) ? 1
                                                                                  : TYPICAL_SIZE);
    Value *bound = map_get_number(&evaluator->bound_values, atom->variable);
    guess->varies |= bound && is_carried_by_loop(bound);
    Value *scalar = bound ? guess_scalar(guess, bound) : NULL;
    const Tensor *data = scalar ? try_compute(evaluator, scalar) : NULL;
    if (data)
        return size_constant(element_as_integer(data->dtype, data->data));
    /* A number from data that is neither signed nor a flag is taken for a size. */
    if (atom->range.min < 0 || atom->range.max <= 1)
        return variable->size;
    Size most = size_is_constant(atom->right) ? size_constant(atom->range.max)
                                              : size_offset(guess_size(guess, atom->right), -1);
    return size_min(evaluator->heap, most, size_constant(TYPICAL_SIZE));
}

static Size guess_size(Guess *guess, Size size) {
    return size_rewrite(guess->evaluator->heap, size, guess_variable, guess);
}

TypicalSide typical_side(Evaluator *evaluator, Size condition) {
    Guess guess = {.evaluator = evaluator};
    Size holds = guess_size(&guess, condition);
    if (guess.varies)
        return TAKES_BOTH;
    if (!size_is_constant(holds))
        return TAKES_EITHER;
    return holds.constant ? TAKES_FIRST : TAKES_SECOND;
}
