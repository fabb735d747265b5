/* One walk over a subgraph meets its numbers in a fixed order. It either lists them, or replaces
 * each by an expression. Numbers that were equal in every sample form a class, and get one
 * expression. So sizes that a type rule needs to be equal stay equal. */
#include "runtime/caches/subgraph_template.h"

#include "ir/builder.h"
#include "ir/range.h"
#include "ir/size/terms.h"
#include "support/limits.h"
#include "support/memory.h"

enum {
    MOST_FACTORS = 32,         /* classes that are tried as factors of another */
    LARGEST_OPEN_MATRIX = 256, /* elements; a larger one is a weight, which is worth packing */
};

typedef struct {
    size_t first; /* of its numbers */
    bool is_extent;
    bool has_size;
    Size size;
} NumberClass;

typedef struct {
    Arena *arena;
    const Graph *source;
    const int64_t *given; /* the values of its parameter variables */
    SubgraphNumbers numbers;
    Map variables; /* by those of the source, and numbered in the order of their first use */

    Template *general; /* NULL if the walk only lists the numbers */
    Samples samples;
    size_t next;
    NumberClass **classes; /* by number; NULL for one that has never changed */
    VECTOR(NumberClass *) factors;
} Walk;

static void mix(Walk *walk, uint64_t value) {
    walk->numbers.key = hash_combine(walk->numbers.key, value);
}

/* The subgraph itself counts as the last sample. */
static int64_t sampled(const Walk *walk, size_t sample, size_t number) {
    return sample < walk->samples.count
               ? walk->samples.values[sample * walk->numbers.list.count + number]
               : walk->numbers.list.items[number].value;
}

static void find_classes(Walk *walk) {
    Map by_history = {0};
    walk->classes = NEW_ARRAY(walk->arena, NumberClass *, walk->numbers.list.count);
    for (size_t i = 0; i < walk->numbers.list.count; i++) {
        Number number = walk->numbers.list.items[i];
        uint64_t history = hash_combine(number.kind > NUMBER_OFFSET, number.value);
        bool varies = false;
        for (size_t sample = 0; sample < walk->samples.count; sample++) {
            history = hash_combine(history, sampled(walk, sample, i));
            varies |= sampled(walk, sample, i) != number.value;
        }
        if (!varies)
            continue;
        NumberClass *number_class = map_get_number(&by_history, history);
        if (!number_class) {
            number_class = NEW(walk->arena, NumberClass);
            number_class->first = i;
            map_put_number(walk->arena, &by_history, history, number_class);
        }
        if (number.kind == NUMBER_EXTENT && !number_class->is_extent &&
            walk->factors.count < MOST_FACTORS)
            PUSH(walk->arena, walk->factors, number_class);
        number_class->is_extent |= number.kind == NUMBER_EXTENT;
        walk->classes[i] = number_class;
    }
}

static Size add_variable(Walk *walk, Range range, bool is_parameter, size_t source) {
    Graph *graph = walk->general->graph;
    PUSH(graph->arena, walk->general->sources, source);
    Size size = graph_add_variable(graph, NULL, range, is_parameter);
    Variable *variable = &graph->variables.items[graph->variables.count - 1];
    variable->has_hint = is_parameter;
    variable->hint = is_parameter ? walk->numbers.list.items[source].value : 0;
    return size;
}

/* The c for which `whole` is c * a * b in every sample; or else 0. `b` may be NULL. */
static int64_t common_ratio(const Walk *walk, const NumberClass *whole, const NumberClass *a,
                            const NumberClass *b) {
    int64_t ratio = 0;
    for (size_t sample = 0; sample <= walk->samples.count; sample++) {
        int64_t value = sampled(walk, sample, whole->first);
        int64_t left = sampled(walk, sample, a->first);
        int64_t right = b ? sampled(walk, sample, b->first) : 1;
        if (value % left || value / left % right || (ratio && value / left / right != ratio))
            return 0;
        ratio = value / left / right;
    }
    return ratio;
}

static Size class_size(Walk *walk, NumberClass *number_class, const Size *derived);

/* A reshape is cheap to index only if its sizes show how they factor. */
static bool find_product(Walk *walk, const NumberClass *number_class, Size *product) {
    Arena *arena = walk->general->graph->arena;
    for (size_t i = 0; number_class->is_extent && i < walk->factors.count; i++)
        for (size_t j = 0; j <= i + 1 && walk->factors.items[i] != number_class; j++) {
            NumberClass *a = walk->factors.items[i];
            NumberClass *b = j ? walk->factors.items[j - 1] : NULL;
            int64_t ratio = common_ratio(walk, number_class, a, b);
            if (!ratio)
                continue;
            *product = size_scale(arena, class_size(walk, a, NULL), ratio);
            *product = b ? size_mul(arena, *product, class_size(walk, b, NULL)) : *product;
            return true;
        }
    return false;
}

/* Unless it is NULL, `derived` is what a type rule gives for this number. */
static Size class_size(Walk *walk, NumberClass *number_class, const Size *derived) {
    Range range = {number_class->is_extent ? 2 : 0, MAX_TENSOR_BYTES};
    if (!number_class->has_size && !find_product(walk, number_class, &number_class->size))
        number_class->size =
            derived ? *derived : add_variable(walk, range, true, number_class->first);
    number_class->has_size = true;
    return number_class->size;
}

/* Returns the number's position. */
static size_t meet(Walk *walk, Number number) {
    if (walk->general)
        walk->general->expected[walk->next] = size_constant(number.value);
    else
        PUSH(walk->arena, walk->numbers.list, number);
    return walk->next++;
}

/* Returns whether a template takes this number whatever it is. */
static bool meet_free(Walk *walk, Number number) {
    size_t position = meet(walk, number);
    if (!walk->general || (!walk->classes[position] && number.kind != NUMBER_VARIABLE))
        return false;
    walk->general->is_free[position] = true;
    return true;
}

/* Signs belong to the key. So do the sizes 0 and 1, for which primitives have rules of their own.
 */
static Size visit_number(Walk *walk, int64_t value, NumberKind kind, const Size *derived) {
    bool is_keyed = value < -MAX_TENSOR_BYTES || value > MAX_TENSOR_BYTES ||
                    (kind == NUMBER_EXTENT && value > -2 && value < 2);
    int64_t sign = value < 0 ? -1 : 1;
    mix(walk, is_keyed ? value : 2 * sign);
    if (is_keyed)
        return size_constant(value);
    size_t position = meet(walk, (Number){kind, sign * value, NULL});
    if (!walk->general || !walk->classes[position])
        return size_constant(value);
    Size size = class_size(walk, walk->classes[position], sign > 0 ? derived : NULL);
    walk->general->expected[position] = size;
    return size_scale(walk->general->graph->arena, size, sign);
}

static Size visit_size(Walk *walk, Size size, NumberKind kind, const Size *derived);

static Size visit_new_variable(Walk *walk, const Atom *atom) {
    Range range = atom->range;
    bool is_counter = !size_is_constant(atom->right) || (!range.min && range.max < INT64_MAX);
    bool is_parameter = walk->source->variables.items[atom->variable].is_parameter;
    Size extent = atom->right;
    mix(walk, is_counter << 2 | is_parameter << 1 | (range.min < 0));
    if (is_counter) {
        extent = size_is_constant(extent) ? size_constant(range.max + 1) : extent;
        extent = visit_size(walk, extent, NUMBER_OFFSET, NULL);
    } else {
        if (meet_free(walk, (Number){NUMBER_LIMIT, range.min, NULL}))
            range.min = range.min < 0 ? INT64_MIN : 0;
        if (meet_free(walk, (Number){NUMBER_LIMIT, range.max, NULL}))
            range.max = INT64_MAX;
    }
    size_t source = walk->next;
    if (is_parameter)
        meet_free(walk,
                  (Number){NUMBER_VARIABLE, walk->given ? walk->given[atom->variable] : 0, NULL});
    if (!walk->general)
        return extent;
    Size variable = add_variable(walk, range, is_parameter, source);
    if (!is_counter)
        return variable;
    Graph *graph = walk->general->graph;
    uint32_t index = (uint32_t)graph->variables.count - 1;
    graph->variables.items[index].size = size_counter(graph->arena, index, extent);
    return graph->variables.items[index].size;
}

typedef struct {
    uint64_t order;
    Size size;
} KnownVariable;

static Size visit_variable(Walk *walk, const Atom *atom) {
    KnownVariable *known = map_get_number(&walk->variables, atom->variable);
    if (!known) {
        known = NEW(walk->arena, KnownVariable);
        known->size = visit_new_variable(walk, atom);
        known->order = walk->variables.count + 1;
        map_put_number(walk->arena, &walk->variables, atom->variable, known);
    }
    mix(walk, known->order);
    return known->size;
}

/* An outline is a hash that leaves out the numbers. A size keeps its parts in an order that depends
 * on those, so the walk takes them in the order of their outlines. */
static uint64_t size_outline(const Walk *walk, Size size);

static uint64_t atom_outline(const Walk *walk, const Atom *atom) {
    if (atom->kind != ATOM_VARIABLE)
        return hash_combine(atom->kind,
                            size_outline(walk, atom->left) + size_outline(walk, atom->right));
    const KnownVariable *known = map_get_number(&walk->variables, atom->variable);
    return hash_combine(ATOM_VARIABLE, known ? known->order : 0);
}

static uint64_t term_outline(const Walk *walk, const Term *term) {
    uint64_t sum = 0;
    for (size_t i = 0; i < term->atom_count; i++)
        sum += atom_outline(walk, term->atoms[i]);
    return hash_combine(term->coefficient < 0, sum);
}

static uint64_t size_outline(const Walk *walk, Size size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < term_count(size); i++)
        sum += term_outline(walk, &size.terms->items[i]);
    return sum;
}

/* The position of the least outline, which is then struck out. */
static size_t take_least(uint64_t *outlines, size_t count) {
    size_t least = 0;
    for (size_t i = 1; i < count; i++)
        least = outlines[i] < outlines[least] ? i : least;
    outlines[least] = UINT64_MAX;
    return least;
}

static Size visit_atom(Walk *walk, const Atom *atom) {
    mix(walk, atom->kind);
    if (atom->kind == ATOM_VARIABLE)
        return visit_variable(walk, atom);
    bool swaps = (atom->kind == ATOM_MIN || atom->kind == ATOM_MAX) &&
                 size_outline(walk, atom->right) < size_outline(walk, atom->left);
    Size left = visit_size(walk, swaps ? atom->right : atom->left, NUMBER_OFFSET, NULL);
    Size right = visit_size(walk, swaps ? atom->left : atom->right, NUMBER_OFFSET, NULL);
    return walk->general ? apply_atom(walk->general->graph->arena, atom->kind, left, right) : left;
}

static Size visit_term(Walk *walk, const Term *term) {
    uint64_t *outlines = NEW_ARRAY(walk->arena, uint64_t, term->atom_count);
    for (size_t i = 0; i < term->atom_count; i++)
        outlines[i] = atom_outline(walk, term->atoms[i]) >> 1;
    mix(walk, term->atom_count);
    Size product = visit_number(walk, term->coefficient, NUMBER_EXTENT, NULL);
    for (size_t i = 0; i < term->atom_count; i++) {
        Size factor = visit_atom(walk, term->atoms[take_least(outlines, term->atom_count)]);
        if (walk->general)
            product = size_mul(walk->general->graph->arena, product, factor);
    }
    return product;
}

/* The result means nothing unless a template is being made. */
static Size visit_size(Walk *walk, Size size, NumberKind kind, const Size *derived) {
    if (size_is_constant(size))
        return visit_number(walk, size.constant, kind, derived);
    size_t count = term_count(size);
    uint64_t *outlines = NEW_ARRAY(walk->arena, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        outlines[i] = term_outline(walk, &size.terms->items[i]) >> 1;
    mix(walk, hash_combine(count, count));
    Size sum = visit_number(walk, size.constant, NUMBER_OFFSET, NULL);
    for (size_t i = 0; i < count; i++) {
        Size term = visit_term(walk, &size.terms->items[take_least(outlines, count)]);
        if (walk->general)
            sum = size_add(walk->general->graph->arena, sum, term);
    }
    return sum;
}

/* False for attributes such as axes, which primitives need to be constant. */
static bool find_kind(const Node *node, Symbol attribute, NumberKind *kind) {
    bool is_offset = attribute == ATTR_starts || attribute == ATTR_low || attribute == ATTR_high ||
                     attribute == ATTR_value || attribute == ATTR_cycles;
    *kind = is_offset ? NUMBER_OFFSET : NUMBER_EXTENT;
    return is_offset || attribute == ATTR_shape || attribute == ATTR_steps ||
           (node->op == PRIM_window && attribute != ATTR_axis) ||
           (node->op == PRIM_fft && (attribute == ATTR_size || attribute == ATTR_count));
}

static void visit_attribute(Walk *walk, const Node *node, Attribute *attribute) {
    NumberKind kind;
    /* A message is the cache's concern, and a rule of differentiation does not run. */
    if (attribute->name == ATTR_message || attribute->name == ATTR_rule)
        return;
    if (node->op == PRIM_bind) {
        Size variable = visit_variable(walk, size_as_variable(attribute->size));
        if (walk->general)
            attribute->size = variable;
        return;
    }
    if (!find_kind(node, attribute->name, &kind)) {
        mix(walk, attribute_hash(attribute));
        return;
    }
    bool is_list = attribute->kind == ATTRIBUTE_INTS;
    size_t count = is_list ? attribute->count : 1;
    Size *sizes = NEW_ARRAY(walk->arena, Size, count);
    for (size_t i = 0; i < count; i++)
        sizes[i] = visit_size(walk, is_list ? attribute->sizes[i] : attribute->size, kind, NULL);
    if (walk->general && is_list)
        attribute->sizes = sizes;
    else if (walk->general)
        attribute->size = sizes[0];
}

/* Unless it is NULL, `derived` is the type that a rule gives the value. */
static void visit_value(Walk *walk, Value *value, const Type *derived) {
    const Type *type = value->type;
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        bool is_usable =
            derived && !size_depends_on_data(walk->general->graph, derived->sizes[axis]);
        sizes[axis] = visit_size(walk, type->sizes[axis], NUMBER_EXTENT,
                                 is_usable ? &derived->sizes[axis] : NULL);
    }
    if (walk->general)
        value->type = type_tensor(walk->general->graph->arena, type->dtype, type->rank, sizes);
}

/* Gives a result the type that its rule derives, and its users the type that they expect. */
static void respell(Node *node, const Type *derived) {
    static const Size starts[MAX_RANK];
    Value *result = node->outputs[0];
    const Type *expected = result->type;
    Builder builder = {.block = node->block, .before = node->next, .debug = node->debug};
    result->type = derived;
    Value *respelled = build_slice(&builder, result, starts, NULL, expected->sizes);
    value_replace_uses(result, respelled);
    node_set_input(respelled->node, 0, result);
}

static void visit_constant(Walk *walk, Node *node) {
    Tensor *tensor = node_tensor(node, ATTR_value);
    uint64_t hash = attribute_hash(node_find(node, ATTR_value));
    if (tensor->rank > 1 && tensor_count(tensor) > LARGEST_OPEN_MATRIX) {
        mix(walk, hash);
        return;
    }
    visit_value(walk, node->outputs[0], NULL);
    if (!meet_free(walk, (Number){NUMBER_CONSTANT, (int64_t)hash, tensor}))
        return;
    Graph *graph = walk->general->graph;
    PUSH(graph->arena, walk->general->constants, walk->next - 1);
    Value *parameter = block_add_parameter(graph->body, node->outputs[0]->type);
    node_replace(node, &parameter);
}

static void visit_block(Walk *walk, const Block *block);

static void visit_node(Walk *walk, Node *node) {
    for (size_t i = 0; i < node->attribute_count; i++)
        visit_attribute(walk, node, &node->attributes[i]);
    for (size_t i = 0; i < node->block_count; i++)
        visit_block(walk, node->blocks[i]);
    bool has_rule = !primitive_is(node->op, CLASS_CONTROL) && node->op != PRIM_custom_gradient;
    const Type *derived = walk->general && has_rule ? primitive_result_type(node) : NULL;
    for (size_t i = 0; i < node->output_count; i++)
        visit_value(walk, node->outputs[i], derived);
    if (derived && !type_equal(derived, node->outputs[0]->type))
        respell(node, derived);
}

static void visit_block(Walk *walk, const Block *block) {
    for (size_t i = 0; i < block->parameter_count; i++)
        visit_value(walk, block->parameters[i], NULL);
    for (Node *node = block->first, *next; node; node = next) {
        next = node->next;
        (node->op == PRIM_constant ? visit_constant : visit_node)(walk, node);
    }
}

SubgraphNumbers subgraph_numbers(Arena *arena, const Graph *graph, const Run *run) {
    Walk walk = {.arena = arena, .source = graph, .given = run->variables};
    visit_block(&walk, graph->body);
    mix(&walk, walk.next);
    return walk.numbers;
}

Template template_create(Arena *arena, const Graph *graph, const SubgraphNumbers *numbers,
                         Samples samples) {
    Template general = {.graph = graph_clone(arena, graph),
                        .expected = NEW_ARRAY(arena, Size, numbers->list.count),
                        .is_free = NEW_ARRAY(arena, bool, numbers->list.count)};
    general.graph->variables.count = 0;
    Guard guard;
    Walk walk = {.arena = arena_create_guarded(&guard),
                 .source = graph,
                 .numbers = *numbers,
                 .general = &general,
                 .samples = samples};
    find_classes(&walk);
    visit_block(&walk, general.graph->body);
    graph_own(general.graph);
    guard_release(&guard);
    return general;
}

bool template_bind(Arena *arena, const Template *general, const SubgraphNumbers *numbers,
                   Run *run) {
    const Graph *graph = general->graph;
    const Number *list = numbers->list.items;
    int64_t *variables = NEW_ARRAY(arena, int64_t, graph->variables.count);
    for (size_t i = 0; i < graph->variables.count; i++)
        if (graph->variables.items[i].is_parameter)
            variables[i] = list[general->sources.items[i]].value;
    for (size_t i = 0; i < numbers->list.count; i++)
        if (!general->is_free[i] && size_evaluate(general->expected[i], variables) != list[i].value)
            return false;
    size_t given = graph->body->parameter_count - general->constants.count;
    Tensor **inputs = NEW_ARRAY(arena, Tensor *, graph->body->parameter_count);
    for (size_t i = 0; i < graph->body->parameter_count; i++)
        inputs[i] = i < given ? run->inputs[i] : list[general->constants.items[i - given]].constant;
    run->inputs = inputs;
    run->variables = variables;
    return true;
}
