/* Lets a procedure read the transpose of a buffer where it lies. */
#include "ir/procedure.h"

#include "ir/match.h"
#include "optimize/passes.h"

static bool transposes_matrices(const Value *value) {
    if (!match_op(value, PRIM_permute))
        return false;
    int rank = value->type->rank;
    int axes[MAX_RANK];
    read_axes(value->node, axes);
    for (int axis = 0; axis < rank - 2; axis++)
        if (axes[axis] != axis)
            return false;
    return axes[rank - 1] == rank - 2;
}

Value *absorb_transposes(void *unused, Node *node) {
    (void)unused;
    size_t parts = node->op == PRIM_procedure && procedure_of(node)->is_complex ? 2 : 1;
    for (size_t i = 0; node->op == PRIM_procedure && i < node->input_count; i += parts) {
        /* The two parts of a complex matrix share their strides. */
        if (!transposes_matrices(node->inputs[i]) ||
            !transposes_matrices(node->inputs[i + parts - 1]))
            continue;
        for (size_t j = i; j < i + parts; j++) {
            node_set_input(node, j, node->inputs[j]->node->inputs[0]);
            node_set(node,
                     attribute_int(ATTR_transposed, node_int(node, ATTR_transposed) ^ 1 << j));
        }
    }
    return NULL;
}
