/* Lets a procedure read the transpose of a buffer where it lies. An interleaved one has no use for
 * dense rows, so it also writes a result in the order in which that is wanted. */
#include "ir/procedure.h"

#include "ir/builder.h"
#include "optimize/passes.h"

static void mark_transposed(Node *node, size_t operand) {
    int64_t bits = node_int(node, ATTR_transposed) ^ INT64_C(1) << operand;
    node_set(node, attribute_int(ATTR_transposed, bits));
}

/* A user that transposes the value, or NULL. */
static const Node *find_transpose(const Value *value) {
    for (const Use *use = value->uses; use; use = use->next)
        if (use->user->op == PRIM_permute && match_transposed(use->user->outputs[0]))
            return use->user;
    return NULL;
}

static void transpose_result(Node *node, Value *result) {
    const Node *transpose = find_transpose(result);
    if (!transpose)
        return;
    result->type = transpose->outputs[0]->type;
    mark_transposed(node, node->input_count + result->index);
    Builder after = {.block = node->block, .before = node->next, .debug = node->debug};
    Value *restored = build_like(&after, transpose, &result);
    value_replace_uses(result, restored);
    node_set_input(restored->node, 0, result);
    for (const Use *use = restored->uses; use; use = use->next)
        if (use->user->op == PRIM_permute && match_transposed(use->user->outputs[0]))
            value_replace_uses(use->user->outputs[0], result);
}

Value *absorb_transposes(void *unused, Node *node) {
    (void)unused;
    if (node->op != PRIM_procedure)
        return NULL;
    const Procedure *procedure = procedure_of(node);
    size_t parts = procedure->is_complex ? 2 : 1;
    for (size_t i = 0; i < node->input_count; i += parts) {
        /* The two parts of a complex matrix share their strides. */
        if (!match_transposed(node->inputs[i]) || !match_transposed(node->inputs[i + parts - 1]))
            continue;
        for (size_t j = i; j < i + parts; j++) {
            node_set_input(node, j, match_transposed(node->inputs[j]));
            mark_transposed(node, j);
        }
    }
    for (size_t i = 0; procedure->is_interleaved && parts == 1 && i < node->output_count; i++)
        transpose_result(node, node->outputs[i]);
    return NULL;
}
