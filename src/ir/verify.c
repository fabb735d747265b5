/* Checks what every pass must leave true. */
#include "ir/primitive.h"

typedef struct {
    const Graph *graph;
    bool is_primitive;
    bool *in_scope;       /* by value */
    size_t *use_counts;   /* by value */
    const Block **binder; /* by variable: the open block that binds it */
    const Node *node;
} Verifier;

static void expect(const Verifier *verifier, bool holds, const char *complaint) {
    if (!holds)
        fail_at(ERROR_INTERNAL, verifier->node->debug, "invalid graph at %s (node %u): %s",
                symbol_text(verifier->node->op), verifier->node->id, complaint);
}

static void verify_variable(void *context, const Atom *variable) {
    const Verifier *verifier = context;
    uint32_t id = variable->variable;
    expect(verifier,
           id < verifier->graph->variables.count &&
               (verifier->graph->variables.items[id].is_parameter || verifier->binder[id]),
           "a size variable is not bound");
}

static void verify_size(void *context, Size size) {
    size_visit_variables(size, verify_variable, context);
}

static void expect_scalar(const Verifier *verifier, Value *const *values, size_t count,
                          size_t index, DType dtype) {
    expect(verifier,
           index < count && values[index]->type->rank == 0 && values[index]->type->dtype == dtype,
           "a condition, count or index has the wrong type");
}

/* The values from `first` on have the types of the node's outputs. */
static void expect_like_outputs(const Verifier *verifier, Value *const *values, size_t count,
                                size_t first) {
    const Node *node = verifier->node;
    expect(verifier, count == first + node->output_count, "wrong number of values");
    for (size_t i = 0; i < node->output_count; i++)
        expect(verifier, type_equal(values[first + i]->type, node->outputs[i]->type),
               "a value differs in type from its output");
}

static void verify_types(Verifier *verifier) {
    const Node *node = verifier->node;
    Value *const *inputs = node->inputs;
    if (node->op == PRIM_If) {
        expect_scalar(verifier, inputs, node->input_count, 0, DTYPE_BOOL);
        expect(verifier, node->block_count == 2, "wrong number of blocks");
        for (size_t i = 0; i < 2; i++)
            expect_like_outputs(verifier, node->blocks[i]->end->inputs,
                                node->blocks[i]->end->input_count, 0);
    } else if (node->op == PRIM_Loop) {
        expect(verifier, node->block_count == 1, "wrong number of blocks");
        const Block *body = node->blocks[0];
        expect_scalar(verifier, inputs, node->input_count, 0, DTYPE_I64);
        expect_scalar(verifier, inputs, node->input_count, 1, DTYPE_BOOL);
        expect_scalar(verifier, body->parameters, body->parameter_count, 0, DTYPE_I64);
        expect_scalar(verifier, body->end->inputs, body->end->input_count, 0, DTYPE_BOOL);
        expect_like_outputs(verifier, inputs, node->input_count, 2);
        expect_like_outputs(verifier, body->parameters, body->parameter_count, 1);
        expect_like_outputs(verifier, body->end->inputs, body->end->input_count, 1);
    } else if (node->op == PRIM_check) {
        expect_scalar(verifier, inputs, node->input_count, 0, DTYPE_BOOL);
    } else if (node->op == PRIM_bind) {
        expect_scalar(verifier, inputs, node->input_count, 0, DTYPE_I64);
        const Atom *variable = size_as_variable(node_size(node, ATTR_value));
        expect(verifier, variable && variable->variable < verifier->graph->variables.count,
               "it binds no variable");
        if (!verifier->binder[variable->variable])
            verifier->binder[variable->variable] = node->block;
    } else if (primitive_find(node->op) && node->op != PRIM_host_call &&
               node->op != PRIM_procedure && node->op != PRIM_custom_gradient) {
        expect(verifier,
               node->output_count == 1 &&
                   type_equal(node->outputs[0]->type, primitive_result_type(node)),
               "the result's type does not follow from the rule");
    }
    node_visit_sizes(node, verify_size, verifier);
}

static void define_values(Verifier *verifier, Value *const *values, size_t count,
                          const Node *node) {
    for (size_t i = 0; i < count; i++) {
        const Value *value = values[i];
        expect(verifier,
               value->node == node && value->index == i && value->id < verifier->graph->value_count,
               "a value does not point to its definition");
        expect(verifier, !verifier->is_primitive || value->type->rank >= 0, "a value has no rank");
        verifier->in_scope[value->id] = true;
    }
}

static void retire_values(Verifier *verifier, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        expect(verifier, value_use_count(values[i]) == verifier->use_counts[values[i]->id],
               "a value is used by a node that is not in the graph");
        verifier->in_scope[values[i]->id] = false;
    }
}

static void verify_inputs(Verifier *verifier, const Node *node) {
    verifier->node = node;
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        expect(verifier,
               value_block(input) && value_block(input)->graph == verifier->graph &&
                   verifier->in_scope[input->id],
               "an input is used before its definition, or outside its block");
        const Node *owner = node->block->owner;
        expect(verifier,
               !verifier->is_primitive || !owner || primitive_find(owner->op) ||
                   value_block(input) == node->block,
               "a kernel's block uses a value from outside");
        expect(verifier, node->input_uses[i]->user == node && node->input_uses[i]->index == i,
               "a use does not point to its user");
        verifier->use_counts[input->id]++;
    }
}

static void verify_block(Verifier *verifier, const Block *block) {
    define_values(verifier, block->parameters, block->parameter_count, NULL);
    bool has_binds = false;
    for (const Node *node = block->first; node; node = node->next) {
        verify_inputs(verifier, node);
        expect(verifier,
               node->block == block && (node->next ? node->next->previous : block->last) == node,
               "the list of nodes is broken");
        for (size_t i = 0; i < node->block_count; i++)
            verify_block(verifier, node->blocks[i]);
        verifier->node = node;
        define_values(verifier, node->outputs, node->output_count, node);
        if (verifier->is_primitive)
            verify_types(verifier);
        has_binds |= node->op == PRIM_bind;
    }
    verify_inputs(verifier, block->end);
    retire_values(verifier, block->parameters, block->parameter_count);
    for (const Node *node = block->first; node; node = node->next) {
        verifier->node = node;
        retire_values(verifier, node->outputs, node->output_count);
    }
    for (size_t i = 0; has_binds && i < verifier->graph->variables.count; i++)
        if (verifier->binder[i] == block)
            verifier->binder[i] = NULL;
}

void verify_graph(const Graph *graph, bool is_primitive) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Verifier verifier = {graph,
                         is_primitive,
                         NEW_ARRAY(arena, bool, graph->value_count),
                         NEW_ARRAY(arena, size_t, graph->value_count),
                         NEW_ARRAY(arena, const Block *, graph->variables.count),
                         graph->body->end};
    verify_block(&verifier, graph->body);
    guard_release(&guard);
}
