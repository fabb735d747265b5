#include "ir/passes/slide.h"

#include "ir/cost.h"
#include "ir/match.h"
#include "ir/range.h"

enum { LONG_ROW = 16, MANY_CHANNELS = 4, LONGEST_SURVEY = 6 };

static Size extent_along(const Value *value, int axis) {
    return value->type->sizes[axis];
}

static Size start_along(const Node *node, int axis) {
    return node_sizes(node, ATTR_starts).items[axis];
}

/* Whether a slice or an update_slice takes one run of the axis, and all of the others. */
static bool is_run_of(const Node *node, int axis) {
    const Type *whole = node->inputs[0]->type;
    const Type *part = (node->op == PRIM_slice ? node->outputs[0] : node->inputs[1])->type;
    for (int i = 0; i < whole->rank; i++)
        if (i != axis &&
            !(size_is(start_along(node, i), 0) && size_equal(part->sizes[i], whole->sizes[i])))
            return false;
    return is_everywhere(node, ATTR_steps, 1);
}

static bool is_identity(const Node *node) {
    return node->op == PRIM_detach || node->op == PRIM_alias;
}

static bool is_concat_along(const Node *node, int axis) {
    return node && node->op == PRIM_concat && node_int(node, ATTR_axis) == axis;
}

/* What the value starts with along the axis, if that is another value of this length; or NULL. */
static Value *head_of(const Value *value, int axis, Size length) {
    const Node *node = value->node;
    while (node && is_identity(node))
        node = node->inputs[0]->node;
    Value *head = is_concat_along(node, axis) ? node->inputs[0] : NULL;
    if (node && node->op == PRIM_update_slice && is_run_of(node, axis) &&
        size_is(start_along(node, axis), 0))
        head = node->inputs[1];
    return head && size_equal(extent_along(head, axis), length) ? head : NULL;
}

/* A node that gives concat(head, parts..). `head` is NULL for any other. */
typedef struct {
    Value *head;
    Value *const *parts;
    size_t count;
} Appending;

/* A script may also move the old elements, or roll them, and then assign to the last ones. */
static Appending read_appending(const Node *node, int axis) {
    if (is_concat_along(node, axis))
        return (Appending){node->inputs[0], node->inputs + 1, node->input_count - 1};
    if (node->op != PRIM_update_slice || !is_run_of(node, axis))
        return (Appending){0};
    Size start = start_along(node, axis);
    Size end = size_add(node->graph->arena, start, extent_along(node->inputs[1], axis));
    if (!size_equal(end, extent_along(node->outputs[0], axis)))
        return (Appending){0};
    return (Appending){head_of(node->inputs[0], axis, start), node->inputs + 1, 1};
}

typedef struct {
    Arena *arena;
    Value *state;
    int axis;
    ValueVector parts; /* the latest first */
    Size dropped;
} Chain;

/* Whether nodes of the block make the value as concat(state, parts..)[dropped:]. */
static bool trace_chain(Chain *chain, const Block *block, const Value *value) {
    int axis = chain->axis;
    chain->parts.count = 0;
    chain->dropped = size_constant(0);
    while (value != chain->state) {
        const Node *node = value->node;
        if (!node || node->block != block || value->type->rank != chain->state->type->rank)
            return false;
        Appending appending = read_appending(node, axis);
        for (size_t i = appending.count; i-- > 0;)
            PUSH(chain->arena, chain->parts, appending.parts[i]);
        if (node->op == PRIM_slice && is_run_of(node, axis)) {
            Size end = size_add(chain->arena, start_along(node, axis), extent_along(value, axis));
            if (!size_equal(end, extent_along(node->inputs[0], axis)))
                return false;
            chain->dropped = size_add(chain->arena, chain->dropped, start_along(node, axis));
        } else if (!appending.head && !is_identity(node)) {
            return false;
        }
        value = appending.head ? appending.head : node->inputs[0];
    }
    return chain->parts.count > 0;
}

/* The If that gives a block's result, and has no other use for it; or NULL. */
static Node *choosing_branch(const Block *block, const Value *result) {
    Node *branch = match_op(result, PRIM_If);
    return branch && branch->block == block && has_one_use(result) ? branch : NULL;
}

/* Of a choice, the last side is the one that counts: an object's later calls take it. */
bool find_slide(const Graph *graph, size_t parameter, size_t result, Slide *slide) {
    const Block *block = graph->body;
    const Value *next = block->end->inputs[result];
    for (const Node *branch; (branch = choosing_branch(block, next));) {
        block = branch->blocks[1];
        next = block->end->inputs[next->index];
    }
    Chain chain = {graph->arena, graph->body->parameters[parameter], .axis = 0};
    int rank = chain.state->type->rank;
    while (chain.axis < rank && !trace_chain(&chain, block, next))
        chain.axis++;
    if (chain.axis == rank)
        return false;
    *slide =
        (Slide){.axis = chain.axis,
                .extent = size_add(graph->arena, chain.dropped, extent_along(next, chain.axis)),
                .dropped = chain.dropped};
    for (int i = 0; i < rank; i++)
        slide->axes[i] = i;
    return !size_depends_on_data(graph, slide->extent) &&
           !size_depends_on_data(graph, slide->dropped);
}

/* What the graph does with a state, apart from keeping it. */
typedef struct {
    int axis;
    double elements; /* that are read */
    bool is_convolved;
} Readers;

static void survey_readers(Readers *readers, const Value *value, int depth) {
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        bool is_part = (user->op == PRIM_slice || user->op == PRIM_gather) && use->index == 0;
        bool passes_on = is_identity(user) || user->op == PRIM_concat ||
                         user->op == PRIM_update_slice ||
                         (user->op == PRIM_slice && is_run_of(user, readers->axis));
        bool is_elementwise = primitive_is(user->op, CLASS_ELEMENTWISE);
        if (depth < LONGEST_SURVEY && (passes_on || is_elementwise))
            survey_readers(readers, user->outputs[0], depth + 1);
        if (user->op != SYMBOL_NONE && !passes_on)
            readers->elements += count_estimate(is_part ? user->outputs[0] : value);
        readers->is_convolved |= user->op == PRIM_conv && use->index == 0;
    }
}

bool order_slide(const Graph *graph, size_t parameter, Slide *slide) {
    const Value *state = graph->body->parameters[parameter];
    const Type *type = state->type;
    Size outer = size_product(graph->arena, type->sizes, slide->axis);
    Size row =
        size_product(graph->arena, type->sizes + slide->axis + 1, type->rank - slide->axis - 1);
    Readers readers = {.axis = slide->axis};
    survey_readers(&readers, state, 0);
    /* Convolutions read channels-last images. */
    bool moves_channels = readers.is_convolved && slide->axis > 1 &&
                          size_estimate(graph, type->sizes[1]) >= MANY_CHANNELS;
    int count = 0;
    slide->axes[count++] = slide->axis;
    for (int axis = 0; axis < type->rank; axis++)
        if (axis != slide->axis && !(moves_channels && axis == 1))
            slide->axes[count++] = axis;
    if (moves_channels)
        slide->axes[count] = 1;
    return !size_is(size_mul(graph->arena, outer, row), 0) &&
           (moves_channels || size_is(outer, 1) || size_estimate(graph, row) >= LONG_ROW ||
            2 * readers.elements <= count_estimate(state));
}

const Type *window_type(Arena *arena, const Type *state, const Slide *slide) {
    Size sizes[MAX_RANK];
    for (int i = 0; i < state->rank; i++)
        sizes[i] = slide->axes[i] == slide->axis ? slide->extent : state->sizes[slide->axes[i]];
    return type_tensor(arena, state->dtype, state->rank, sizes);
}

/* A value that is a run of the window along the sliding axis. */
typedef struct {
    Size start;
    Size end;
} Stretch;

typedef struct {
    Arena *arena;
    const Slide *slide;
    int place;             /* of the sliding axis in the window */
    int inverse[MAX_RANK]; /* of the slide's axes */
    Chain chain;
    Map stretches;
    Value *window; /* its latest content */
    size_t filled; /* how many of the chain's parts that has */
} Slider;

static void note_stretch(Slider *slider, const Value *value, Size start, Size length) {
    Stretch stretch = {start, size_add(slider->arena, start, length)};
    map_put(slider->arena, &slider->stretches, value,
            COPY_ARRAY(slider->arena, Stretch, &stretch, 1));
}

/* Each read is of the latest content, so that no older one has to be kept. */
static Value *read_latest(Slider *slider, Builder *builder, Value *value) {
    const Stretch *stretch = map_get(&slider->stretches, value);
    if (!stretch)
        return value;
    Size length = size_sub(slider->arena, stretch->end, stretch->start);
    Value *run = build_narrow(builder, slider->window, slider->place, stretch->start, length);
    Value *view = build_permute(builder, run, slider->inverse);
    if (view != slider->window)
        note_stretch(slider, view, stretch->start, length);
    return view;
}

static Value *write_run(Slider *slider, Builder *builder, Value *value, Size start) {
    Size starts[MAX_RANK] = {0};
    starts[slider->place] = start;
    Value *run = build_permute(builder, read_latest(slider, builder, value), slider->slide->axes);
    return build_update_slice(builder, slider->window, run, starts, NULL);
}

static Builder builder_at(Node *node) {
    return node->op == SYMBOL_NONE ? (Builder){.block = node->block} : builder_before(node);
}

static void redirect_reads(Slider *slider, Node *node) {
    Builder builder = builder_at(node);
    for (size_t i = 0; i < node->input_count; i++)
        node_set_input(node, i, read_latest(slider, &builder, node->inputs[i]));
    for (size_t i = 0; i < node->block_count; i++) {
        for (Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            redirect_reads(slider, inner);
        redirect_reads(slider, node->blocks[i]->end);
    }
}

static Value *chain_part(const Slider *slider, size_t index) {
    return slider->chain.parts.items[slider->chain.parts.count - 1 - index];
}

/* Writes the node's parts into the window, if they are the ones that follow its head there. */
static bool try_append(Slider *slider, Node *node) {
    int axis = slider->slide->axis;
    Appending appending = read_appending(node, axis);
    const Stretch *head = appending.head ? map_get(&slider->stretches, appending.head) : NULL;
    if (!head)
        return false;
    Size end = ((const Stretch *)map_get(&slider->stretches, slider->chain.state))->end;
    size_t first = 0;
    size_t count = slider->chain.parts.count;
    for (; first < count &&
           !(size_equal(end, head->end) && chain_part(slider, first) == appending.parts[0]);
         first++)
        end = size_add(slider->arena, end, extent_along(chain_part(slider, first), axis));
    if (first > slider->filled || first + appending.count > count)
        return false;
    for (size_t i = 0; i < appending.count; i++)
        if (chain_part(slider, first + i) != appending.parts[i])
            return false;
    Builder builder = builder_before(node);
    for (size_t i = 0; i < appending.count; i++) {
        if (first + i == slider->filled) {
            slider->window = write_run(slider, &builder, appending.parts[i], end);
            slider->filled++;
            /* Its other readers find it there, so that it can be computed in that place. */
            if (appending.parts[i]->node)
                note_stretch(slider, appending.parts[i], end,
                             extent_along(appending.parts[i], axis));
        }
        end = size_add(slider->arena, end, extent_along(appending.parts[i], axis));
    }
    note_stretch(slider, node->outputs[0], head->start, extent_along(node->outputs[0], axis));
    return true;
}

static void slide_node(Slider *slider, Node *node) {
    int axis = slider->slide->axis;
    const Stretch *source = node->input_count ? map_get(&slider->stretches, node->inputs[0]) : NULL;
    if (source && (is_identity(node) || (node->op == PRIM_slice && is_run_of(node, axis)))) {
        Size skipped = is_identity(node) ? size_constant(0) : start_along(node, axis);
        note_stretch(slider, node->outputs[0], size_add(slider->arena, source->start, skipped),
                     extent_along(node->outputs[0], axis));
        return;
    }
    bool has_axis = node->output_count == 1 && node->outputs[0]->type->rank > axis;
    if (!has_axis || node->input_count < 2 || !try_append(slider, node))
        redirect_reads(slider, node);
}

static void slide_block(Slider slider, Block *block, size_t result) {
    Value *next = block->end->inputs[result];
    Node *branch = choosing_branch(block, next);
    Chain chain = {slider.arena, slider.chain.state, .axis = slider.slide->axis};
    bool is_traced =
        trace_chain(&chain, block, next) && size_equal(chain.dropped, slider.slide->dropped);
    chain.parts.count = is_traced ? chain.parts.count : 0;
    slider.chain = chain;
    for (Node *node = block->first; node; node = node->next) {
        if (node != branch) {
            slide_node(&slider, node);
            continue;
        }
        Builder builder = builder_before(node);
        node_set_input(node, 0, read_latest(&slider, &builder, node->inputs[0]));
        for (size_t i = 0; i < node->block_count; i++)
            slide_block(slider, node->blocks[i], next->index);
        next->type = slider.window->type;
        slider.window = next;
    }
    Builder builder = {.block = block};
    if (!branch && (!is_traced || slider.filled < chain.parts.count))
        slider.window = write_run(&slider, &builder, next, slider.slide->dropped);
    node_set_input(block->end, result, slider.window);
    redirect_reads(&slider, block->end);
}

void apply_slide(Graph *graph, size_t parameter, size_t result, const Slide *slide) {
    Value *window = graph->body->parameters[parameter];
    const Type *type = window->type;
    /* This stands for the state until every read has been redirected. */
    Builder builder = {.block = graph->body, .before = graph->body->first};
    Value *state = node_add_output(build_node(&builder, PRIM_constant, NULL, 0), type);
    value_replace_uses(window, state);
    window->type = window_type(graph->arena, type, slide);
    Slider slider = {graph->arena, slide, .chain.state = state, .window = window};
    for (int i = 0; i < type->rank; i++)
        slider.inverse[slide->axes[i]] = i;
    slider.place = slider.inverse[slide->axis];
    note_stretch(&slider, state, size_constant(0), type->sizes[slide->axis]);
    slide_block(slider, graph->body, result);
}
