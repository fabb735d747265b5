/* Applies the derivative rule of one node. A custom rule that has been batched is written for one
 * row, so it is applied to a row, and what it emits is batched in turn. */
#include "ir/batch.h"
#include "ir/loop.h"
#include "transform/autodiff/sweep.h"

typedef struct {
    const Differentiator *differentiator;
    const Node *node;
    Value *const *seeds;
    Value **contributions;
} Application;

static bool has_batch_axis(const Node *node, size_t input) {
    return node_sizes(node, ATTR_axes).items[input].constant % 2;
}

/* The custom gradient without its outermost batch axis. */
static Node *row_of_custom_gradient(Builder builder, const Node *node, Size row) {
    Arena *arena = builder_arena(&builder);
    Value **inputs = COPY_ARRAY(arena, Value *, node->inputs, node->input_count);
    Size *axes = NEW_ARRAY(arena, Size, node->input_count);
    builder.tracks_gradients = true;
    for (size_t i = 0; i < node->input_count; i++) {
        axes[i].constant = node_sizes(node, ATTR_axes).items[i].constant / 2;
        if (has_batch_axis(node, i))
            inputs[i] = build_item(&builder, inputs[i], row);
    }
    Node *inner = build_node(&builder, node->op, inputs, node->input_count);
    node_set(inner, *node_find(node, ATTR_rule));
    if (axes[0].constant)
        node_set(inner, attribute_sizes(ATTR_axes, (SizeList){axes, node->input_count}));
    for (size_t i = 0; i < node->output_count; i++)
        node_add_output(inner, inputs[i]->type)->requires_grad = node->outputs[i]->requires_grad;
    return inner;
}

static void apply_to_batch(const Application *application) {
    const Node *node = application->node;
    Builder *builder = application->differentiator->builder;
    Arena *scratch = application->differentiator->scratch;
    Size count = node->outputs[0]->type->sizes[0];
    Node *holder = build_row_holder(builder);
    Block *body = holder->blocks[0];
    Builder outside = move_builder_into(builder, body);
    Size row = bind_counter(builder, body->parameters[0], count);
    Value **seeds = NEW_ARRAY(scratch, Value *, node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        seeds[i] = application->seeds[i] ? build_item(builder, application->seeds[i], row) : NULL;
    Value **found =
        apply_rule(application->differentiator, row_of_custom_gradient(*builder, node, row), seeds);
    for (size_t i = 0; i < node->input_count; i++)
        if (found[i])
            block_add_result(body, found[i]);
    *builder = outside;
    Value **stacked = NEW_ARRAY(scratch, Value *, node->input_count);
    build_batch(builder, body, count, true, stacked);
    for (size_t i = 0; i < node->input_count; i++)
        if (found[i])
            application->contributions[i] =
                has_batch_axis(node, i) ? *stacked++ : build_batch_sum(builder, *stacked++);
    node_destroy(holder);
}

static void apply(void *context) {
    const Application *application = context;
    const DerivativeRules *rules = &application->differentiator->rules;
    const Node *node = application->node;
    if (node->op == PRIM_alias)
        application->contributions[0] = application->seeds[0];
    else if (node->op == PRIM_custom_gradient && node_find(node, ATTR_axes))
        apply_to_batch(application);
    else
        rules->apply(rules, node, application->seeds, application->contributions);
}

Value **apply_rule(const Differentiator *differentiator, const Node *node, Value *const *seeds) {
    Arena *scratch = differentiator->scratch;
    Value **contributions = NEW_ARRAY(scratch, Value *, node->input_count);
    Error *error = attempt(apply, &(Application){differentiator, node, seeds, contributions});
    if (error)
        fail_with(debug_locate(error, node->debug));
    differentiator->builder->debug = node->debug;
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (!input->requires_grad)
            contributions[i] = NULL;
        if (contributions[i] && !type_equal(contributions[i]->type, input->type))
            fail_at(ERROR_INVALID, node->debug, "a derivative gives %s for an input that is %s",
                    type_string(scratch, contributions[i]->type),
                    type_string(scratch, input->type));
    }
    return contributions;
}
