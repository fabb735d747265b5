/* Computes values of the primitive graph while it is still being built.
 *
 * The nodes that a value needs and that have not run are copied into a graph of their own, a
 * subgraph, which runs at once. The graph is pure, so a value that a subgraph did not keep can be
 * computed again. A subgraph keeps what the script can still reach cheaply, and what had to be
 * computed twice.
 */
#include "evaluator/value/value.h"
#include "ir/match.h"

enum { REACHED_OBJECTS = 512, LARGEST_FOLDED_NODE = 256 };

ValueInfo *info_of(Evaluator *evaluator, const Value *value) {
    while (evaluator->infos.count <= value->id)
        PUSH(evaluator->heap, evaluator->infos, (ValueInfo){0});
    return &evaluator->infos.items[value->id];
}

void note_data(Evaluator *evaluator, const Value *value, Tensor *data) {
    tensor_give(evaluator->heap, data);
    info_of(evaluator, value)->data = data;
    evaluator->held_bytes += tensor_bytes(data);
}

typedef struct {
    Node *node;
    bool is_expanded;
} Visit;

typedef struct {
    Evaluator *evaluator;
    Arena *arena;
    VECTOR(Visit) stack;
    NodeVector nodes; /* operands first */
    Map is_collected;
    bool is_blocked;
    bool consumer_is_new;
} Subgraph;

static bool can_run(const Evaluator *evaluator, const Node *node) {
    if (evaluator->mode.interpreter && node->block == evaluator->graph->body)
        return true;
    return is_foldable(node) || primitive_is(node->op, CLASS_MARKER);
}

static void visit_operand(void *context, Value *value) {
    Subgraph *subgraph = context;
    ValueInfo *info = info_of(subgraph->evaluator, value);
    if (info->data)
        return;
    info->is_wanted |= info->has_run && subgraph->consumer_is_new;
    if (info->depends_on_input || !value->node || !can_run(subgraph->evaluator, value->node))
        subgraph->is_blocked = true;
    else
        PUSH(subgraph->arena, subgraph->stack, (Visit){value->node, false});
}

/* Without recursion, since a chain of nodes may be very long. */
static bool collect_nodes(Subgraph *subgraph) {
    Evaluator *evaluator = subgraph->evaluator;
    while (subgraph->stack.count && !subgraph->is_blocked) {
        Visit *top = &subgraph->stack.items[subgraph->stack.count - 1];
        Node *node = top->node;
        if (top->is_expanded || map_get(&subgraph->is_collected, node)) {
            if (top->is_expanded)
                PUSH(subgraph->arena, subgraph->nodes, node);
            subgraph->stack.count--;
            continue;
        }
        top->is_expanded = true;
        map_put(subgraph->arena, &subgraph->is_collected, node, node);
        subgraph->consumer_is_new =
            !node->output_count || !info_of(evaluator, node->outputs[0])->has_run;
        node_visit_operands(node, visit_operand, subgraph);
    }
    for (size_t i = 0; i < subgraph->stack.count; i++) {
        const Visit *visit = &subgraph->stack.items[i];
        for (size_t j = 0; visit->is_expanded && j < visit->node->output_count; j++)
            info_of(evaluator, visit->node->outputs[j])->depends_on_input = true;
    }
    return !subgraph->is_blocked;
}

static void want_object(Evaluator *evaluator, Object object, int *budget) {
    if (object.kind == OBJECT_TENSOR)
        info_of(evaluator, object.tensor->storage->state.content)->visit = evaluator->visit;
    if (!is_list_or_tuple(object) && object.kind != OBJECT_COMPLEX)
        return;
    const SequenceState *state = &object.sequence->state;
    for (size_t i = state->count; i > 0 && (*budget)-- > 0; i--)
        want_object(evaluator, state->items[i - 1], budget);
}

/* Node ids follow the program's order closely enough for this guess. */
static bool seems_live(const Value *value, const Node *current) {
    for (const Use *use = value->uses; use; use = use->next)
        if (!use->user->op || use->user->id > current->id ||
            (use->user->block != value_block(value) &&
             block_contains(use->user->block, current->block)))
            return true;
    return false;
}

static void want_values(Evaluator *evaluator, const Activation *activation, Value *const *values,
                        size_t count) {
    int budget = REACHED_OBJECTS;
    for (size_t i = 0; i < count; i++)
        if (seems_live(values[i], activation->node))
            want_object(evaluator, activation->slots[values[i]->id], &budget);
}

static void want_live_values(Evaluator *evaluator) {
    evaluator->visit++;
    for (const Activation *activation = evaluator->activation; activation;
         activation = activation->caller)
        for (const Node *node = activation->node; node; node = node->block->owner) {
            const Block *block = node->block;
            want_values(evaluator, activation, block->parameters, block->parameter_count);
            for (const Node *done = node->previous; done; done = done->previous)
                want_values(evaluator, activation, done->outputs, done->output_count);
        }
}

typedef struct {
    Subgraph *subgraph;
    Graph *graph;
    Map clones;
    VECTOR(Tensor *) inputs;
} Extraction;

static void import_operand(void *context, Value *value) {
    Extraction *extraction = context;
    Arena *arena = extraction->subgraph->arena;
    if (map_get(&extraction->clones, value))
        return;
    if (value_op(value) == PRIM_constant) {
        node_clone(value->node, extraction->graph->body, NULL, arena, &extraction->clones);
        return;
    }
    PUSH(arena, extraction->inputs, info_of(extraction->subgraph->evaluator, value)->data);
    map_put(arena, &extraction->clones, value,
            block_add_parameter(extraction->graph->body, value->type));
}

static void release_output(void *output) {
    tensor_release(*(Tensor **)output);
}

static void run_subgraph(Subgraph *subgraph) {
    Evaluator *evaluator = subgraph->evaluator;
    const Interpreter *interpreter = evaluator->mode.interpreter;
    Arena *arena = subgraph->arena;
    Extraction extraction = {.subgraph = subgraph,
                             .graph = graph_create_like(arena, evaluator->graph)};
    if (interpreter)
        want_live_values(evaluator);
    ValueVector kept = {0};
    for (size_t i = 0; i < subgraph->nodes.count; i++) {
        const Node *node = subgraph->nodes.items[i];
        node_visit_operands(node, import_operand, &extraction);
        Node *clone = node_clone(node, extraction.graph->body, NULL, arena, &extraction.clones);
        for (size_t j = 0; j < node->output_count; j++) {
            ValueInfo *info = info_of(evaluator, node->outputs[j]);
            info->has_run = true;
            bool is_live = interpreter && info->visit == evaluator->visit;
            if (node->op == PRIM_constant || !(info->is_wanted || is_live || node->block_count))
                continue;
            PUSH(arena, kept, node->outputs[j]);
            block_add_result(extraction.graph->body, clone->outputs[j]);
        }
    }
    Run run = {.inputs = extraction.inputs.items,
               .outputs = NEW_ARRAY(arena, Tensor *, kept.count),
               .variables = NEW_ARRAY(arena, int64_t, evaluator->graph->variables.count),
               .seed = interpreter ? interpreter->seed : 0,
               .cancel = evaluator->mode.call ? evaluator->mode.call->cancel : NULL,
               .may_alias = true};
    for (size_t i = 0; i < kept.count; i++)
        arena_defer(arena, release_output, (void *)&run.outputs[i]);
    if (interpreter && interpreter->execute)
        interpreter->execute(interpreter->context, extraction.graph, &run);
    else
        reference_run(extraction.graph, &run);
    for (size_t i = 0; i < kept.count; i++)
        note_data(evaluator, kept.items[i], tensor_retain(run.outputs[i]));
}

static bool is_tiny(const Value *value) {
    int64_t sizes[MAX_RANK];
    return type_constant_sizes(value->type, sizes) &&
           shape_bytes(DTYPE_U8, value->type->rank, sizes) <= LARGEST_FOLDED_NODE;
}

/* Making a graph of a subgraph costs more than running tiny nodes one by one. */
static bool is_all_tiny(const Subgraph *subgraph) {
    for (size_t i = 0; i < subgraph->nodes.count; i++) {
        const Node *node = subgraph->nodes.items[i];
        if (primitive_is(node->op, CLASS_CONTROL) || node->op == PRIM_seed ||
            node->output_count != 1 || !is_tiny(node->outputs[0]))
            return false;
        for (size_t j = 0; j < node->input_count; j++)
            if (!primitive_is(node->op, CLASS_INDEX_MAP) && !is_tiny(node->inputs[j]))
                return false;
    }
    return true;
}

static void run_nodes(Subgraph *subgraph) {
    Evaluator *evaluator = subgraph->evaluator;
    for (size_t i = 0; i < subgraph->nodes.count; i++) {
        const Node *node = subgraph->nodes.items[i];
        Tensor **inputs = NEW_ARRAY(subgraph->arena, Tensor *, node->input_count);
        for (size_t j = 0; j < node->input_count; j++)
            inputs[j] = info_of(evaluator, node->inputs[j])->data;
        note_data(evaluator, node->outputs[0],
                  primitive_is(node->op, CLASS_MARKER) ? tensor_retain(inputs[0])
                                                       : reference_evaluate(node, inputs, NULL));
    }
}

static bool compute(Evaluator *evaluator, Value *const *values, size_t count, Node *effect) {
    Guard guard;
    Subgraph subgraph = {.evaluator = evaluator, .arena = arena_create_guarded(&guard)};
    if (effect)
        PUSH(subgraph.arena, subgraph.stack, (Visit){effect, false});
    for (size_t i = count; i > 0; i--) {
        Value *value = values[i - 1];
        if (value_op(value) == PRIM_constant)
            info_of(evaluator, value)->data = node_tensor(value->node, ATTR_value);
        info_of(evaluator, value)->is_wanted = true;
        visit_operand(&subgraph, value);
    }
    bool is_computable = collect_nodes(&subgraph);
    if (is_computable)
        (is_all_tiny(&subgraph) ? run_nodes : run_subgraph)(&subgraph);
    guard_release(&guard);
    return is_computable;
}

Tensor *try_compute(Evaluator *evaluator, Value *value) {
    const ValueInfo *info = info_of(evaluator, value);
    if (!info->data && !info->depends_on_input)
        compute(evaluator, &value, 1, NULL);
    return info_of(evaluator, value)->data;
}

void compute_all(Evaluator *evaluator, Value *const *values, size_t count, Node *effect) {
    if (!compute(evaluator, values, count, effect))
        fail(ERROR_INTERNAL, "the interpreter met a value that it cannot compute");
}
