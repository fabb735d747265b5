#include "transform/autodiff/custom_gradient.h"

Node *build_custom_gradient(Builder *builder, const CustomRule *rule, ValueVector results,
                            ValueVector arguments) {
    Node *node = build_node(builder, PRIM_custom_gradient, results.items, results.count);
    for (size_t i = 0; i < arguments.count; i++)
        node_add_input(node, arguments.items[i]);
    node_set(node, attribute_pointer(ATTR_rule, rule));
    for (size_t i = 0; i < results.count; i++)
        node_add_output(node, results.items[i]->type)->requires_grad =
            dtype_is_float(results.items[i]->type->dtype);
    return node;
}

Value *pass_gradient(Builder *builder, Value *value, Value *source) {
    static const CustomRule identity = {.op = SYMBOL_NONE};
    return build_custom_gradient(builder, &identity, (ValueVector){&value, 1, 1},
                                 (ValueVector){&source, 1, 1})
        ->outputs[0];
}

Value *gradient_source(const Value *value) {
    bool passes = value_op(value) == PRIM_custom_gradient && !node_find(value->node, ATTR_axes) &&
                  !((const CustomRule *)node_pointer(value->node, ATTR_rule))->op;
    return passes ? value->node->inputs[1] : NULL;
}

static void own_datum(Arena *arena, Datum *datum) {
    datum->string = datum->string ? arena_string(arena, datum->string) : NULL;
    datum->type = datum->type ? type_copy(arena, datum->type) : NULL;
    datum->items = COPY_ARRAY(arena, Datum, datum->items, datum->count);
    const char **fields = datum->fields ? NEW_ARRAY(arena, const char *, datum->count) : NULL;
    for (size_t i = 0; i < datum->count; i++) {
        own_datum(arena, &datum->items[i]);
        if (fields)
            fields[i] = arena_string(arena, datum->fields[i]);
    }
    datum->fields = fields;
}

void own_rules(Block *block) {
    Arena *arena = block->graph->arena;
    for (Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            own_rules(node->blocks[i]);
        if (node->op != PRIM_custom_gradient)
            continue;
        CustomRule *rule = COPY_ARRAY(arena, CustomRule, node_pointer(node, ATTR_rule), 1);
        own_datum(arena, &rule->arguments);
        node_set(node, attribute_pointer(ATTR_rule, rule));
    }
}
