/* What torch.func is built on: trees of tensors, and a function of a row evaluated for all rows. */
#include "evaluator/torch/torch.h"
#include "ir/batch.h"
#include "ir/loop.h"

static bool is_tree(Object object) {
    return is_list_or_tuple(object) || is_complex_tensor(object) ||
           (object.kind == OBJECT_DICT && !is_table(object));
}

static ObjectVector branches_of(Evaluator *evaluator, Object tree, int depth) {
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "containers are nested more than %d deep", MAX_NESTING);
    const SequenceState *state = &tree.sequence->state;
    return is_list_or_tuple(tree) ? items_of(evaluator, tree)
                                  : (ObjectVector){state->items, state->count, 0};
}

/* Adds the tensors to `leaves`. Returns false if anything else in the tree is not a constant. */
static bool find_leaves(Evaluator *evaluator, Object tree, int depth, ObjectVector *leaves) {
    if (tree.kind == OBJECT_TENSOR)
        PUSH(evaluator->heap, *leaves, tree);
    if (!is_tree(tree))
        return !tree.choice &&
               (tree.kind == OBJECT_TENSOR || tree.kind == OBJECT_NONE ||
                is_constant_number(tree) || (tree.kind == OBJECT_STRING && !tree.details));
    ObjectVector branches = branches_of(evaluator, tree, depth);
    bool is_plain = true;
    for (size_t i = 0; i < branches.count; i++)
        is_plain &= find_leaves(evaluator, branches.items[i], depth + 1, leaves);
    return is_plain;
}

static Object replace_leaves(Evaluator *evaluator, Object tree, int depth, ObjectVector *leaves) {
    if (tree.kind == OBJECT_TENSOR) {
        if (!leaves->count--)
            fail(ERROR_INVALID, "there are too few tensors for this structure");
        return *leaves->items++;
    }
    if (!is_tree(tree))
        return tree;
    ObjectVector branches = branches_of(evaluator, tree, depth);
    Object copy = make_sequence(evaluator, tree.kind, branches.items, branches.count);
    copy.sequence->class_name = tree.sequence->class_name;
    copy.sequence->fields = tree.sequence->fields;
    for (size_t i = 0; i < branches.count; i++) {
        Object item = replace_leaves(evaluator, branches.items[i], depth + 1, leaves);
        if (tree.kind == OBJECT_COMPLEX && item.kind != OBJECT_TENSOR)
            fail(ERROR_UNSUPPORTED, "a complex result has no such Jacobian; use view_as_real");
        copy.sequence->state.items[i] = item;
    }
    return copy;
}

NATIVE(leaves) {
    ObjectVector found = {0};
    find_leaves(evaluator, arguments[0], 0, &found);
    return make_sequence(evaluator, OBJECT_LIST, found.items, found.count);
}

NATIVE(with_leaves) {
    ObjectVector given = items_of(evaluator, arguments[1]);
    return replace_leaves(evaluator, arguments[0], 0, &given);
}

typedef struct {
    Evaluator *evaluator;
    Object function;
    Size count;
    int64_t draws; /* of random numbers, which each row skips for each row before it */
    Speculation speculation;
    Object result;
    Size final_draws;
} Mapping;

static void evaluate_row(void *context) {
    Mapping *mapping = context;
    Evaluator *evaluator = mapping->evaluator;
    Block *body = evaluator->builder.block;
    Object row =
        object_size(bind_counter(&evaluator->builder, body->parameters[0], mapping->count));
    if (mapping->draws)
        skip_draws(evaluator, size_scale(evaluator->heap, row.size, mapping->draws));
    Object result = call_pinned_object(evaluator, mapping->function, &row, 1);
    ObjectVector tensors = {0};
    bool is_plain = find_leaves(evaluator, result, 0, &tensors);
    for (size_t i = 0; i < tensors.count; i++) {
        block_add_result(body, read_tensor(evaluator, tensors.items[i]));
        is_plain &= !varies_in(body, tensor_type(tensors.items[i]));
    }
    if (!is_plain)
        fail(ERROR_DYNAMIC, "the results of the rows may differ in more than their numbers");
    mapping->result = replace_leaves(evaluator, result, 0, &tensors);
    mapping->final_draws = count_draws(evaluator);
}

/* Whether the function has changed nothing that was there before, but for the random stream. */
static bool is_pure(const Mapping *mapping) {
    Object stream = evaluator_root(mapping->evaluator, ROOT_RANDOM);
    for (size_t i = 0; i < mapping->speculation.changes.count; i++) {
        const JournalEntry *change = &mapping->speculation.changes.items[i];
        if (change->object.kind != OBJECT_LIST || change->object.sequence != stream.sequence ||
            !is_same_stream(stream, change->sequence.items))
            return false;
    }
    return true;
}

/* Gives the node that holds the nodes of one row, or NULL if the rows must run one by one. */
static Node *trace_row(Mapping *mapping) {
    Evaluator *evaluator = mapping->evaluator;
    Node *holder = build_row_holder(&evaluator->builder);
    Error *error =
        speculate(evaluator, &mapping->speculation, holder->blocks[0], evaluate_row, mapping);
    if (error && !is_recoverable(error))
        fail_with(error);
    bool is_traced = !error && is_pure(mapping);
    error_destroy(error);
    if (!is_traced)
        node_destroy(holder);
    return is_traced ? holder : NULL;
}

static Object emit_rows(const Mapping *mapping, Node *holder) {
    Evaluator *evaluator = mapping->evaluator;
    const Block *body = holder->blocks[0];
    ObjectVector tensors = {.count = body->end->input_count};
    Value **stacked = NEW_ARRAY(evaluator->heap, Value *, tensors.count);
    build_batch(&evaluator->builder, body, mapping->count, is_interpreting(evaluator), stacked);
    for (Node *node = holder->next; is_interpreting(evaluator) && node; node = node->next)
        if (node_has_effects(node))
            compute_all(evaluator, NULL, 0, node);
    node_destroy(holder);
    tensors.items = NEW_ARRAY(evaluator->heap, Object, tensors.count);
    for (size_t i = 0; i < tensors.count; i++)
        tensors.items[i] = make_copy(evaluator, stacked[i]);
    return replace_leaves(evaluator, mapping->result, 0, &tensors);
}

/* The arguments are a function of the row, the number of rows, and whether all rows get the same
 * random numbers. Otherwise each gets those that it would in a loop, which takes a second trace. */
NATIVE(mapped) {
    Arena *heap = evaluator->heap;
    Mapping mapping = {
        .evaluator = evaluator, .function = arguments[0], .count = arguments[1].size};
    Node *holder = trace_row(&mapping);
    if (!holder)
        return object_none();
    Size draws = size_sub(heap, mapping.final_draws, count_draws(evaluator));
    bool differs = !size_is(draws, 0) && !known_size(evaluator, arguments[2].size);
    if (differs || !size_is_constant(draws)) {
        node_destroy(holder);
        mapping.draws = draws.constant;
        holder = size_is_constant(draws) ? trace_row(&mapping) : NULL;
    }
    if (!holder)
        return object_none();
    if (!size_is(draws, 0))
        skip_draws(evaluator, differs ? size_mul(heap, draws, mapping.count) : draws);
    return emit_rows(&mapping, holder);
}

const Native transform_natives[] = {
    {"prim::leaves", "A", leaves},
    {"prim::with_leaves", "AQ", with_leaves},
    {"prim::mapped", "AII", mapped},
    {0},
};
