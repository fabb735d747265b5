/* A recurrent layer projects its inputs for all times before its loop. With an input of only a few
 * features, as audio has, storing those rows takes longer than computing each in its iteration,
 * where the work fills the time that the recurrence waits anyway. */
#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/match.h"
#include "ir/passes/passes.h"

enum { MOST_OPERATIONS = 8, MOST_TERMS = 4, LEAST_GROWTH = 4 };

static bool keeps_rows(const Node *node) {
    const Type *input = node->inputs[0]->type;
    return input->rank && size_equal(input->sizes[0], node->outputs[0]->type->sizes[0]);
}

/* Whether the value is a few cheap operations on broadcasts of much smaller ones, row by row. */
static bool is_cheap_by_rows(const Value *value, int *budget) {
    const Node *node = value->node;
    if (!node || !node->input_count || --*budget < 0)
        return false;
    double growth = count_estimate(value) / count_estimate(node->inputs[0]);
    if (node->op == PRIM_broadcast) {
        ++*budget;
        return growth >= LEAST_GROWTH;
    }
    bool is_cheap = node->op == PRIM_reshape || node->op == PRIM_reduce
                        ? keeps_rows(node) && growth * MOST_TERMS >= 1
                        : primitive_is(node->op, CLASS_ELEMENTWISE) &&
                              operation_cost(node->op, value->type->dtype) == 1;
    for (size_t i = 0; is_cheap && i < node->input_count; i++)
        is_cheap = is_cheap_by_rows(node->inputs[i], budget);
    return is_cheap;
}

static Value *compute_row(Builder *builder, const Value *value, Size row) {
    const Node *node = value->node;
    Size one = size_constant(1);
    Size *sizes = COPY_ARRAY(builder_arena(builder), Size, value->type->sizes, value->type->rank);
    sizes[0] = one;
    SizeList shape = {sizes, value->type->rank};
    if (node->op == PRIM_broadcast) {
        Value *source = node->inputs[0];
        return build_broadcast(
            builder, is_unit(source, 0) ? source : build_narrow(builder, source, 0, row, one),
            shape);
    }
    Value *inputs[3] = {0};
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = compute_row(builder, node->inputs[i], row);
    return node->op == PRIM_reshape ? build_reshape(builder, inputs[0], shape)
                                    : build_like(builder, node, inputs);
}

Value *recompute_row(void *unused, Node *node) {
    (void)unused;
    const Block *body = node->block;
    Rows rows;
    if (node->op != PRIM_slice || !body->owner || body->owner->op != PRIM_Loop ||
        value_block(node->inputs[0]) == body || !match_rows(body, node, &rows) || rows.axis != 0 ||
        value_op(node->inputs[0]) == PRIM_broadcast ||
        !is_cheap_by_rows(node->inputs[0], &(int){MOST_OPERATIONS}))
        return NULL;
    Builder builder = builder_before(node);
    SizeList given = node_sizes(node, ATTR_starts);
    Size *starts = COPY_ARRAY(builder_arena(&builder), Size, given.items, given.count);
    Value *row = compute_row(&builder, node->inputs[0], starts[0]);
    starts[0] = size_constant(0);
    return build_slice(&builder, row, starts, NULL, rows.type->sizes);
}
