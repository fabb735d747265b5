/* Applies the rule of each node, and folds small constants, until little changes any more. */
#include "ir/cost.h"
#include "ir/match.h"
#include "ir/passes/passes.h"
#include "ir/passes/simplify/rules.h"
#include "ir/rewrite.h"
#include "ir/run.h"

enum { MOST_ROUNDS = 4, MOST_FOLDED_ELEMENTS = 64, MOST_FOLDED_INPUTS = MAX_RANK + 2 };

typedef Value *Rule(Builder *builder, Node *node);

typedef struct {
    const Node *node;
    Tensor *inputs[MOST_FOLDED_INPUTS];
    Tensor *result;
} Folding;

static void evaluate_folding(void *context) {
    Folding *folding = context;
    Guard guard;
    Tensor *view = reference_evaluate(folding->node, folding->inputs, NULL);
    tensor_guard(&guard, view);
    folding->result = tensor_clone(view);
    guard_release(&guard);
}

/* Broadcasts and iotas stay, since they say more than their elements do. */
static Value *fold_small(Builder *builder, const Node *node) {
    if (node->op == PRIM_constant || node->op == PRIM_broadcast || node->op == PRIM_iota ||
        node->input_count > MOST_FOLDED_INPUTS)
        return NULL;
    Folding folding = {.node = node};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!match_op(node->inputs[i], PRIM_constant))
            return NULL;
        folding.inputs[i] = node_tensor(node->inputs[i]->node, ATTR_value);
    }
    if (!is_foldable(node) || count_estimate(node->outputs[0]) > MOST_FOLDED_ELEMENTS)
        return NULL;
    /* Behind a check that fails, a node need not be valid. */
    Error *error = attempt(evaluate_folding, &folding);
    if (error && error->kind != ERROR_INTERNAL)
        fail_with(error);
    if (error) {
        error_destroy(error);
        return NULL;
    }
    return build_constant(builder, tensor_give(builder_arena(builder), folding.result));
}

/* `context` is a bool, which is set if a control node changes in place. */
static Value *simplify_node(void *context, Node *node) {
    static Rule *const rules[BUILTIN_SYMBOL_COUNT] = {
        [PRIM_reshape] = simplify_reshape,     [PRIM_permute] = simplify_permute,
        [PRIM_broadcast] = simplify_broadcast, [PRIM_slice] = simplify_slice,
        [PRIM_window] = simplify_window,       [PRIM_pad] = simplify_pad,
        [PRIM_concat] = simplify_concat,       [PRIM_gather] = simplify_gather,
        [PRIM_scatter] = simplify_scatter,     [PRIM_update_slice] = simplify_update_slice,
        [PRIM_reduce] = simplify_reduce,
    };
    if (primitive_is(node->op, CLASS_CONTROL)) {
        while (node->block && simplify_control(node))
            *(bool *)context = true;
        return NULL;
    }
    Builder builder = builder_before(node);
    Value *folded = fold_small(&builder, node);
    if (folded || !primitive_find(node->op))
        return folded;
    if (primitive_is(node->op, CLASS_ELEMENTWISE))
        return simplify_elementwise(&builder, node);
    return rules[node->op] ? rules[node->op](&builder, node) : NULL;
}

void simplify(Graph *graph) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    for (int round = 0; round <= MOST_ROUNDS; round++) {
        eliminate_dead_code(graph);
        eliminate_common_subexpressions(graph);
        bool changed_control = false;
        if (round < MOST_ROUNDS &&
            !rewrite_block_greedily(scratch, graph->body, simplify_node, &changed_control) &&
            !changed_control)
            break;
    }
    guard_release(&guard);
}
