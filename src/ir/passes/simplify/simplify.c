/* Sweeps the graph forwards, applying the rule of each node. What a rule builds is swept next, and
 * what it leaves unused goes at once, so that rules can ask whether a value has one use. */
#include "ir/match.h"
#include "ir/passes/passes.h"
#include "ir/passes/simplify/rules.h"
#include "ir/run.h"

enum { MOST_ROUNDS = 4, MOST_FOLDED_ELEMENTS = 64, MOST_FOLDED_INPUTS = MAX_RANK + 2 };

typedef Value *Rule(Builder *builder, Node *node);

typedef struct {
    const Node *node;
    Tensor *inputs[MOST_FOLDED_INPUTS];
    Tensor *result;
} Folding;

static bool is_small(const Type *type) {
    int64_t sizes[MAX_RANK];
    if (!type_constant_sizes(type, sizes))
        return false;
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        count *= (double)sizes[axis];
    return count <= MOST_FOLDED_ELEMENTS;
}

static void note_symbolic(void *context, Size size) {
    *(bool *)context |= !size_is_constant(size);
}

static void evaluate_folding(void *context) {
    Folding *folding = context;
    Guard guard;
    Tensor *view = reference_evaluate(folding->node, folding->inputs, NULL);
    tensor_guard(&guard, view);
    folding->result = tensor_clone(view);
    guard_release(&guard);
}

/* Broadcasts and iotas stay, since they say more than their elements do. */
static bool may_fold(const Node *node) {
    const Primitive *primitive = primitive_find(node->op);
    if (!primitive || primitive->group == CLASS_CONTROL || primitive->group == CLASS_MARKER ||
        node->op == PRIM_broadcast || node->input_count > MOST_FOLDED_INPUTS)
        return false;
    return primitive->group != CLASS_SOURCE || node->op == PRIM_size_value;
}

static Value *fold_small(Builder *builder, const Node *node) {
    if (!may_fold(node))
        return NULL;
    Folding folding = {.node = node};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!match_op(node->inputs[i], PRIM_constant))
            return NULL;
        folding.inputs[i] = node_tensor(node->inputs[i]->node, ATTR_value);
    }
    bool is_symbolic = false;
    node_visit_sizes(node, note_symbolic, &is_symbolic);
    if (is_symbolic || !is_small(node->outputs[0]->type))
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

static Value *rewrite(Node *node) {
    static Rule *const rules[BUILTIN_SYMBOL_COUNT] = {
        [PRIM_reshape] = simplify_reshape,
        [PRIM_permute] = simplify_permute,
        [PRIM_broadcast] = simplify_broadcast,
        [PRIM_slice] = simplify_slice,
        [PRIM_window] = simplify_window,
        [PRIM_pad] = simplify_pad,
        [PRIM_concat] = simplify_concat,
        [PRIM_gather] = simplify_gather,
        [PRIM_update_slice] = simplify_update_slice,
        [PRIM_reduce] = simplify_reduce,
    };
    Builder builder = builder_before(node);
    Value *folded = fold_small(&builder, node);
    if (folded || !primitive_find(node->op))
        return folded;
    if (primitive_is(node->op, CLASS_ELEMENTWISE))
        return simplify_elementwise(&builder, node);
    return rules[node->op] ? rules[node->op](&builder, node) : NULL;
}

typedef struct {
    Arena *arena;
    NodeVector unused;
    bool changed;
} Sweep;

/* Destroys the node and all that only it used. Returns `next`, or what follows it if it goes. */
static Node *remove_unused(Sweep *sweep, Node *first, Node *next) {
    PUSH(sweep->arena, sweep->unused, first);
    while (sweep->unused.count > 0) {
        Node *node = sweep->unused.items[--sweep->unused.count];
        if (node == next)
            next = node->next;
        while (node->input_count > 0) {
            Node *source = node->inputs[node->input_count - 1]->node;
            node_remove_input(node, node->input_count - 1);
            if (source && source->block_count == 0 && !node_has_uses(source))
                PUSH(sweep->arena, sweep->unused, source);
        }
        node_destroy(node);
    }
    return next;
}

static Node *node_after(const Block *block, const Node *previous) {
    return previous ? previous->next : block->first;
}

static void sweep_block(Sweep *sweep, Block *block) {
    for (Node *node = block->first; node;) {
        const Node *previous = node->previous;
        if (primitive_is(node->op, CLASS_CONTROL)) {
            if (simplify_control(node)) {
                sweep->changed = true;
                node = node_after(block, previous);
                continue;
            }
            for (size_t i = 0; i < node->block_count; i++)
                sweep_block(sweep, node->blocks[i]);
            node = node->next;
            continue;
        }
        Value *replacement = rewrite(node);
        if (!replacement) {
            node = node->next;
            continue;
        }
        sweep->changed = true;
        value_replace_uses(node->outputs[0], replacement);
        node = remove_unused(sweep, node, node_after(block, previous));
    }
}

void simplify(Graph *graph) {
    Guard guard;
    Sweep sweep = {.arena = arena_create_guarded(&guard), .changed = true};
    eliminate_dead_code(graph);
    for (int round = 0; round < MOST_ROUNDS && sweep.changed; round++) {
        sweep.changed = false;
        eliminate_common_subexpressions(graph);
        sweep_block(&sweep, graph->body);
        eliminate_dead_code(graph);
    }
    guard_release(&guard);
}
