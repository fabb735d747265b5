/* A row often holds several features side by side: they are concatenated before a scatter, and
 * sliced apart after a gather. Gathering and scattering each on its own leaves no whole row to
 * store, and lets each have its own layout. */
#include "optimize/rows/columns.h"

#include "ir/passes/passes.h"
#include "optimize/passes.h"

enum { LONGEST_SEARCH = 6, NARROWEST_BAND = 8 };

static int last_axis(const Value *value) {
    return value->type->rank - 1;
}

int64_t column_count(const Value *value) {
    return value->type->rank > 1 && size_is_constant(value->type->sizes[last_axis(value)])
               ? value->type->sizes[last_axis(value)].constant
               : 0;
}

bool match_band(const Node *node, Symbol op, Columns *band) {
    if (!node || node->op != op || !column_count(node->inputs[0]))
        return false;
    int last = last_axis(node->inputs[0]);
    for (int axis = 0; axis < last; axis++)
        if (!covers_axis(node, axis))
            return false;
    Size start = node_sizes(node, ATTR_starts).items[last];
    int64_t length = column_count(op == PRIM_slice ? node->outputs[0] : node->inputs[1]);
    *band = (Columns){start.constant, start.constant + length};
    return size_is_constant(start) && size_is(node_sizes(node, ATTR_steps).items[last], 1) &&
           length > 0 && band->start >= 0 && band->end <= column_count(node->inputs[0]);
}

bool joins_columns(const Value *value) {
    if (!match_op(value, PRIM_concat) || node_int(value->node, ATTR_axis) != last_axis(value))
        return false;
    for (size_t i = 0; i < value->node->input_count; i++)
        if (!column_count(value->node->inputs[i]))
            return false;
    return true;
}

Value *skip_regrouping(Value *value) {
    Value *source = match_op(value, PRIM_reshape) ? value->node->inputs[0] : value;
    return column_count(value) && column_count(source) == column_count(value) ? source : value;
}

/* Whether taking the value apart leaves nothing that needs it whole. */
static bool is_divisible(const Value *value) {
    Columns band;
    for (const Use *use = value->uses; use && !has_one_use(value); use = use->next)
        if (!match_band(use->user, PRIM_slice, &band))
            return false;
    return column_count(value) > 0;
}

static bool is_gathered(const Value *value) {
    return match_op(value, PRIM_gather) && moves_rows(value->node) && is_divisible(value);
}

/* Whether a band of the value is simpler than a slice of it. */
static bool has_bands(const Value *value, int depth) {
    Columns band;
    if (joins_columns(value) || is_gathered(value))
        return true;
    if (depth >= LONGEST_SEARCH || !is_divisible(value))
        return false;
    if (match_band(value->node, PRIM_update_slice, &band))
        return true;
    for (size_t i = 0;
         primitive_is(value_op(value), CLASS_ELEMENTWISE) &&
         operation_cost(value_op(value), DTYPE_F32) <= operation_cost(PRIM_div, DTYPE_F32) &&
         i < value->node->input_count;
         i++)
        if (has_bands(value->node->inputs[i], depth + 1))
            return true;
    return false;
}

static Value *build_columns(Builder *builder, Value *value, Columns wanted, int depth);

static Value *build_from_parts(Builder *builder, const Node *concat, Columns wanted, int depth) {
    ValueVector pieces = {0};
    for (size_t i = 0; i < concat->input_count; i++) {
        int64_t length = column_count(concat->inputs[i]);
        Columns own = {wanted.start > 0 ? wanted.start : 0,
                       wanted.end < length ? wanted.end : length};
        if (own.start < own.end)
            PUSH(builder_arena(builder), pieces,
                 build_columns(builder, concat->inputs[i], own, depth + 1));
        wanted = (Columns){wanted.start - length, wanted.end - length};
    }
    return pieces.count == 1
               ? pieces.items[0]
               : build_concat(builder, pieces.items, pieces.count, last_axis(concat->outputs[0]));
}

static Value *build_columns(Builder *builder, Value *value, Columns wanted, int depth) {
    const Node *node = value->node;
    Extents shape = extents_with_columns(value, size_constant(wanted.end - wanted.start));
    bool is_part = wanted.end - wanted.start < column_count(value);
    Columns band;
    if (!is_part || depth > LONGEST_SEARCH || !has_bands(value, depth)) {
        /* Nothing to look through. */
    } else if (joins_columns(value)) {
        return build_from_parts(builder, node, wanted, depth);
    } else if (is_gathered(value)) {
        return build_indexed(builder, node, build_columns(builder, node->inputs[0], wanted, 0),
                             NULL, extents_list(&shape));
    } else if (!match_band(node, PRIM_update_slice, &band)) {
        Value *operands[3];
        for (size_t i = 0; i < node->input_count; i++)
            operands[i] = build_columns(builder, node->inputs[i], wanted, depth + 1);
        return build_like(builder, node, operands);
    } else if (wanted.end <= band.start || band.end <= wanted.start) {
        return build_columns(builder, node->inputs[0], wanted, depth + 1);
    } else if (band.start <= wanted.start && wanted.end <= band.end) {
        wanted = (Columns){wanted.start - band.start, wanted.end - band.start};
        return build_columns(builder, node->inputs[1], wanted, depth + 1);
    }
    return build_narrow(builder, value, shape.rank - 1, size_constant(wanted.start),
                        shape.sizes[shape.rank - 1]);
}

Value *build_band(Builder *builder, Value *value, Columns band) {
    return build_columns(builder, value, band, 0);
}

Columns band_between(const Cuts *cuts, int index) {
    return (Columns){index ? cuts->ends[index - 1] : 0, cuts->ends[index]};
}

void add_cut(Cuts *cuts, int64_t end) {
    int place = 0;
    while (place < cuts->count && cuts->ends[place] < end)
        place++;
    if (!end || cuts->count == MOST_CUTS || (place < cuts->count && cuts->ends[place] == end))
        return;
    for (int i = cuts->count++; i > place; i--)
        cuts->ends[i] = cuts->ends[i - 1];
    cuts->ends[place] = end;
}

static void find_cuts(Cuts *cuts, const Value *value, int depth) {
    const Node *node = value->node;
    Columns band = {0};
    if (!has_bands(value, depth) || is_gathered(value))
        return;
    if (joins_columns(value)) {
        for (size_t i = 0; i < node->input_count; i++)
            add_cut(cuts, band.end += column_count(node->inputs[i]));
    } else if (match_band(node, PRIM_update_slice, &band)) {
        add_cut(cuts, band.start);
        add_cut(cuts, band.end);
        find_cuts(cuts, node->inputs[0], depth + 1);
    } else {
        for (size_t i = 0; i < node->input_count; i++)
            find_cuts(cuts, node->inputs[i], depth + 1);
    }
}

/* A scatter or an addition, as a concat of one for each band of its first two operands. */
static Value *build_by_bands(Builder *builder, const Node *node, int64_t narrowest) {
    Cuts cuts = {0};
    add_cut(&cuts, column_count(node->outputs[0]));
    for (size_t i = node->op == PRIM_scatter; i < 2; i++)
        find_cuts(&cuts, node->inputs[i], 0);
    Value *parts[MOST_CUTS];
    for (int i = 0; i < cuts.count; i++) {
        Columns band = band_between(&cuts, i);
        if (cuts.count == 1 || band.end - band.start < narrowest)
            return NULL;
        Value *first = build_band(builder, node->inputs[0], band);
        Value *second = build_band(builder, node->inputs[1], band);
        parts[i] = node->op == PRIM_scatter
                       ? build_indexed(builder, node, first, second, type_shape(second->type))
                       : build_binary(builder, node->op, first, second);
    }
    return build_concat(builder, parts, cuts.count, last_axis(node->outputs[0]));
}

/* As the gradient of a slice is. */
static bool is_padded_band(const Value *value) {
    Columns band;
    return match_band(value->node, PRIM_update_slice, &band) &&
           match_filled(value->node->inputs[0]);
}

static Value *split_node(void *unused, Node *node) {
    (void)unused;
    Builder builder = builder_before(node);
    Columns band;
    if (node->output_count != 1 || !column_count(node->outputs[0]))
        return NULL;
    if (match_band(node, PRIM_slice, &band) && has_bands(node->inputs[0], 0))
        return build_band(&builder, node->inputs[0], band);
    if (node->op == PRIM_scatter && moves_rows(node))
        return build_by_bands(&builder, node, NARROWEST_BAND);
    if (node->op == PRIM_add &&
        (is_padded_band(node->inputs[0]) || is_padded_band(node->inputs[1])))
        return build_by_bands(&builder, node, 1);
    return NULL;
}

static Value *find_scatter(void *found, Node *node) {
    *(bool *)found |= node->op == PRIM_scatter && moves_rows(node);
    return NULL;
}

void split_columns(Optimizer *optimizer) {
    Block *body = optimizer->graph->body;
    bool has_scatter = false;
    rewrite_block(body, find_scatter, &has_scatter);
    if (has_scatter && rewrite_block(body, split_node, NULL))
        simplify(optimizer->graph);
}
