/* Forward and backward graphs. Both are cut from a joint graph: a clone of the original with a
 * reverse sweep appended. Clones of one graph number their values alike, so the captures that were
 * chosen on one joint graph can be found in the next. What a backward graph needs beyond them, it
 * computes from the parameters. */
#include "ir/passes/passes.h"
#include "transform/autodiff/differentiate.h"
#include "transform/autodiff/links.h"

/* Gives the gradient of each parameter, or NULL. */
static Value **sweep_graph(DerivativeRules rules, Arena *arena, Value *const *seeds,
                           const bool *wanted, size_t parameter_count) {
    const Block *body = rules.builder->block;
    ValueVector inputs = {0};
    for (size_t i = 0; i < parameter_count; i++)
        if (wanted[i])
            PUSH(arena, inputs, body->parameters[i]);
    Value **found = NEW_ARRAY(arena, Value *, inputs.count);
    pull_back(rules, body->end->inputs, seeds, body->end->input_count, inputs.items, inputs.count,
              found);
    Value **gradients = NEW_ARRAY(arena, Value *, parameter_count);
    for (size_t i = 0; i < parameter_count; i++)
        gradients[i] = wanted[i] ? *found++ : NULL;
    return gradients;
}

static void drop_results_from(Block *block, size_t count) {
    while (block->end->input_count > count)
        node_remove_input(block->end, block->end->input_count - 1);
}

void append_gradients(Arena *arena, RuleSource source, Graph *graph, size_t output,
                      const size_t *parameters, size_t count) {
    Block *body = graph->body;
    size_t result_count = body->end->input_count;
    DerivativeRules rules = source.open(arena, source.registry, graph);
    Builder *builder = rules.builder;
    builder->tracks_gradients = false;
    Value **results = COPY_ARRAY(arena, Value *, body->end->inputs, result_count);
    Value **seeds = NEW_ARRAY(arena, Value *, result_count);
    if (results[output]->requires_grad)
        seeds[output] = build_filled(builder, results[output]->type, 1);
    bool *wanted = NEW_ARRAY(arena, bool, body->parameter_count);
    for (size_t i = 0; i < count; i++)
        wanted[parameters[i]] = true;
    Value **gradients = sweep_graph(rules, arena, seeds, wanted, body->parameter_count);

    size_t first_update = result_count - graph->updates.count;
    drop_results_from(body, first_update);
    for (size_t i = 0; i < count; i++) {
        Value *gradient = gradients[parameters[i]];
        const Type *type = body->parameters[parameters[i]]->type;
        block_add_result(body, gradient ? gradient : build_filled(builder, type, 0));
    }
    for (size_t i = first_update; i < result_count; i++)
        block_add_result(body, results[i]);
    for (size_t i = 0; i < graph->updates.count; i++)
        graph->updates.items[i].output += count;
}

/* The outputs of the body's own nodes, by id. */
static Value **index_values(Arena *arena, const Graph *graph) {
    Value **values = NEW_ARRAY(arena, Value *, graph->value_count);
    for (const Node *node = graph->body->first; node; node = node->next)
        for (size_t i = 0; i < node->output_count; i++)
            values[node->outputs[i]->id] = node->outputs[i];
    return values;
}

static uint32_t bound_variable(const Node *bind) {
    return size_as_variable(node_size(bind, ATTR_value))->variable;
}

/* Moves an image's channels to the end, or back. */
static Value *move_channels(Builder *builder, Value *image, bool to_end) {
    int last = image->type->rank - 1;
    int axes[MAX_RANK] = {0};
    for (int axis = 1; axis <= last; axis++)
        axes[axis] = to_end ? axis % last + 1 : axis == 1 ? last : axis - 1;
    return build_permute(builder, image, axes);
}

static Value *as_saved(Capture capture, Value *const *values) {
    Value *value = values[capture.id];
    Builder builder = {.block = value->node->block, .debug = value->node->debug};
    return capture.is_image ? move_channels(&builder, value, true) : value;
}

typedef struct {
    Backward backward;
    uint32_t forward_node_count;
    uint32_t forward_value_count;
    ValueVector captured; /* the values for which the capture parameters stand */
} Joint;

/* Its parameters are all the possible operands, and its results are the gradients. */
static Joint join(Arena *arena, const Split *split, GradientRequest request, bool tracks) {
    Graph *graph = graph_clone(arena, split->original);
    Block *body = graph->body;
    Joint joint = {.backward = {.graph = graph},
                   .forward_node_count = graph->node_count,
                   .forward_value_count = graph->value_count};
    size_t parameter_count = body->parameter_count;
    Value **values = index_values(arena, graph);
    for (size_t i = 0; i < split->captures.count; i++) {
        PUSH(arena, joint.captured, values[split->captures.items[i].id]);
        block_add_parameter(body, as_saved(split->captures.items[i], values)->type);
    }
    Value **seeds = NEW_ARRAY(arena, Value *, body->end->input_count);
    for (size_t i = 0; i < body->end->input_count; i++) {
        Value *seed = block_add_parameter(body, body->end->inputs[i]->type);
        seed->requires_grad = tracks && request.seeded[i];
        seeds[i] = request.seeded[i] ? seed : NULL;
    }
    for (const Node *node = body->first; node; node = node->next)
        if (node->op == PRIM_bind)
            graph->variables.items[bound_variable(node)].is_parameter = true;
    DerivativeRules rules = split->rules.open(arena, split->rules.registry, graph);
    rules.builder->tracks_gradients = tracks;
    Value **gradients = sweep_graph(rules, arena, seeds, request.wanted, parameter_count);
    graph->updates.count = 0;
    drop_results_from(body, 0);
    for (size_t i = 0; i < parameter_count; i++) {
        if (!gradients[i])
            continue;
        block_add_result(body, gradients[i]);
        PUSH(arena, joint.backward.targets, i);
    }
    return joint;
}

/* Rules repeat parts of the forward pass, and this makes them read the forward pass's values. */
static void merge_with_forward(const Joint *joint) {
    remove_markers(joint->backward.graph);
    eliminate_common_subexpressions(joint->backward.graph);
}

/* The forward pass has made its checks and bound its variables, so those go too. */
static void prune(const Joint *joint) {
    Graph *graph = joint->backward.graph;
    eliminate_dead_code(graph);
    for (Node *node = graph->body->last, *previous; node; node = previous) {
        previous = node->previous;
        if (!node_has_uses(node) && (node->output_count || node->id < joint->forward_node_count))
            node_destroy(node);
    }
    eliminate_dead_code(graph);
}

static Backward finish(Arena *arena, Joint *joint) {
    prune(joint);
    Block *body = joint->backward.graph->body;
    for (size_t i = 0; i < body->parameter_count; i++)
        if (body->parameters[i]->uses)
            PUSH(arena, joint->backward.operands, i);
    for (size_t i = body->parameter_count; i-- > 0;)
        if (!body->parameters[i]->uses)
            block_remove_parameter(body, i);
    return joint->backward;
}

Backward backward_from_captures(Arena *arena, const Split *split, GradientRequest request) {
    Joint joint = join(arena, split, request, false);
    merge_with_forward(&joint);
    Value **parameters = joint.backward.graph->body->parameters;
    for (size_t i = 0; i < joint.captured.count; i++) {
        Value *saved = parameters[split->original->body->parameter_count + i];
        Builder builder = builder_before(joint.backward.graph->body->first);
        if (split->captures.items[i].is_image)
            saved = move_channels(&builder, saved, false);
        value_replace_uses(joint.captured.items[i], saved);
    }
    return finish(arena, &joint);
}

Backward backward_from_inputs(Arena *arena, const Split *split, GradientRequest request) {
    Joint joint = join(arena, split, request, true);
    return finish(arena, &joint);
}

static bool *flags_of(Arena *arena, Value *const *values, size_t count) {
    bool *flags = NEW_ARRAY(arena, bool, count);
    for (size_t i = 0; i < count; i++)
        flags[i] = values[i]->requires_grad;
    return flags;
}

static bool has_differentiable_loop(const Block *body) {
    for (const Node *node = body->first; node; node = node->next)
        for (size_t i = 0; node->op == PRIM_Loop && i < node->output_count; i++)
            if (node->outputs[i]->requires_grad)
                return true;
    return false;
}

/* A sweep gives loops more results, which backward loops read. To be captured, those must be in
 * the original. So it is swept once, and only that effect is kept. */
static const Graph *with_residuals(Arena *scratch, const Split *split, GradientRequest request) {
    Graph *graph = graph_clone(split->arena, split->original);
    Block *body = graph->body;
    const Node *last = body->last;
    size_t parameter_count = body->parameter_count;
    Value **seeds = NEW_ARRAY(scratch, Value *, body->end->input_count);
    for (size_t i = 0; i < body->end->input_count; i++)
        if (request.seeded[i])
            seeds[i] = block_add_parameter(body, body->end->inputs[i]->type);
    DerivativeRules rules = split->rules.open(scratch, split->rules.registry, graph);
    rules.builder->tracks_gradients = false;
    sweep_graph(rules, scratch, seeds, request.wanted, parameter_count);
    while (body->last != last)
        node_destroy(body->last);
    while (body->parameter_count > parameter_count)
        block_remove_parameter(body, body->parameter_count - 1);
    return graph;
}

/* Captures serve the fullest request. Any other reads some of the same values. */
static void find_captures(void *context) {
    Split *split = context;
    const Block *body = split->original->body;
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    GradientRequest everything = {flags_of(scratch, body->end->inputs, body->end->input_count),
                                  flags_of(scratch, body->parameters, body->parameter_count)};
    if (has_differentiable_loop(body))
        split->original = with_residuals(scratch, split, everything);
    Joint joint = join(scratch, split, everything, false);
    merge_with_forward(&joint);
    prune(&joint);
    CaptureVector chosen = choose_captures(scratch, joint.backward.graph, joint.forward_node_count);
    for (size_t i = 0; i < chosen.count; i++)
        if (chosen.items[i].id < joint.forward_value_count)
            PUSH(split->arena, split->captures, chosen.items[i]);
    guard_release(&guard);
}

/* There is a row for each result, with an entry for each parameter and one for any. */
typedef struct PathLink {
    Linkage linkage;
    size_t flag;
} PathLink;

static void add_path_links(Arena *arena, Split *split) {
    Block *body = split->forward->body;
    size_t result_count = split->original->body->end->input_count;
    size_t width = body->parameter_count + 1;
    PathLink *table = NEW_ARRAY(arena, PathLink, result_count * width);
    ValueLink *found = NEW_ARRAY(arena, ValueLink, result_count);
    Map by_flag = {0};
    for (size_t i = 0; i < width; i++) {
        bool is_any = i == body->parameter_count;
        if (!is_any && !body->parameters[i]->requires_grad)
            continue;
        LinkQuery query = {.sources = is_any ? NULL : &body->parameters[i],
                           .source_count = !is_any};
        find_links(split->forward, query, body->end->inputs, result_count, found);
        for (size_t j = 0; j < result_count; j++) {
            PathLink *link = &table[j * width + i];
            link->linkage = found[j].linkage;
            if (link->linkage != LINKED_SOMETIMES)
                continue;
            const PathLink *same = map_get(&by_flag, found[j].flag);
            link->flag = same ? same->flag : split->flag_count++;
            if (same)
                continue;
            map_put(arena, &by_flag, found[j].flag, link);
            block_add_result(body, found[j].flag);
        }
    }
    split->links = table;
}

bool split_links(const Split *split, const int64_t *flags, size_t result, size_t parameter) {
    if (!split->links)
        return true;
    size_t count = split->original->body->parameter_count;
    PathLink link =
        split->links[result * (count + 1) + (parameter == ANY_PARAMETER ? count : parameter)];
    return link.linkage == LINKED_SOMETIMES ? flags[link.flag] : link.linkage != LINKED_NEVER;
}

Split differentiate(Arena *arena, RuleSource source, const Graph *graph, bool captures) {
    Split split = {.arena = arena,
                   .rules = source,
                   .original = graph,
                   .variable_count = graph->variables.count};
    Error *error = captures ? attempt(find_captures, &split) : NULL;
    if (error && !is_recoverable(error))
        fail_with(error);
    error_destroy(error);
    split.forward = graph_clone(arena, split.original);
    Block *body = split.forward->body;
    Value **values = index_values(arena, split.forward);
    for (size_t i = 0; i < split.captures.count; i++)
        block_add_result(body, as_saved(split.captures.items[i], values));
    for (size_t i = 0; i < graph->updates.count; i++) {
        size_t input = graph->updates.items[i].input;
        if (!body->parameters[input]->uses)
            continue;
        PUSH(arena, split.overwritten, input);
        block_add_result(body, body->parameters[input]);
    }
    for (const Node *node = body->first; node; node = node->next) {
        if (node->op != PRIM_bind)
            continue;
        PUSH(arena, split.bound, bound_variable(node));
        block_add_result(body, node->inputs[0]);
    }
    if (may_lose_links(body))
        add_path_links(arena, &split);
    return split;
}
