/* Splits matmuls and elementwise work into bands of columns; see columns.h. */
#include "optimize/rows/columns.h"

enum { LONGEST_WIDENING = 8 };

Value *build_matrix(Builder *builder, Value *value) {
    const Type *type = value->type;
    Size sizes[] = {size_product(builder_arena(builder), type->sizes, (size_t)type->rank - 1),
                    type->sizes[type->rank - 1]};
    return build_reshape(builder, value, (SizeList){sizes, 2});
}

Value *rows_at_side(const Node *matmul, MatmulSide side) {
    Value *operand = matmul->inputs[side == SIDE_RIGHT];
    if (side != SIDE_TRANSPOSED)
        return skip_regrouping(operand);
    return match_op(operand, PRIM_permute) ? skip_regrouping(operand->node->inputs[0]) : NULL;
}

static bool is_widened(const Value *value, int depth) {
    bool found = value_op(value) == PRIM_cast || depth == LONGEST_WIDENING;
    for (size_t i = 0; !found && i < value->node->input_count; i++)
        found = is_widened(value->node->inputs[i], depth + 1);
    return found;
}

bool is_plain_matmul(Constancy *constancy, const Node *node) {
    if (node->op != PRIM_matmul)
        return false;
    const Type *type = node->outputs[0]->type;
    Value *right = node->inputs[1];
    return type->rank == 2 && (type->dtype == DTYPE_F32 || type->dtype == DTYPE_F64) &&
           !(is_constant_expression(constancy, right) && is_widened(right, 0));
}

static Value *multiply_band(Builder *builder, const Node *matmul, MatmulSide side, Columns band) {
    Value *left = matmul->inputs[0];
    Value *right = matmul->inputs[1];
    Value *part = build_matrix(builder, build_band(builder, rows_at_side(matmul, side), band));
    if (side == SIDE_LEFT) {
        left = part;
        right = build_narrow(builder, right, 0, size_constant(band.start), part->type->sizes[1]);
    } else if (side == SIDE_TRANSPOSED) {
        left = build_permute(builder, part, (int[]){1, 0});
    } else {
        right = part;
    }
    return build_binary(builder, PRIM_matmul, left, right);
}

Value *build_matmul_by_bands(Builder *builder, const Node *matmul, MatmulSide side,
                             const Cuts *cuts) {
    Value *parts[MOST_CUTS];
    Value *sum = NULL;
    for (int i = 0; i < cuts->count; i++) {
        parts[i] = multiply_band(builder, matmul, side, band_between(cuts, i));
        if (side == SIDE_LEFT)
            sum = sum ? build_binary(builder, PRIM_add, sum, parts[i]) : parts[i];
    }
    return sum ? sum : build_concat(builder, parts, (size_t)cuts->count, side == SIDE_RIGHT);
}

typedef struct {
    Columns items[MOST_CUTS];
    int count;
} Bands;

/* Those that overlap become one. */
static Bands find_sliced_bands(const Value *value) {
    Bands bands = {0};
    for (const Use *use = value->uses; use; use = use->next) {
        Columns band;
        if (bands.count == MOST_CUTS || use->user->block != value_block(value) ||
            !match_band(use->user, PRIM_slice, &band))
            return (Bands){0};
        for (int i = bands.count - 1; i >= 0; i--) {
            Columns other = bands.items[i];
            if (other.end <= band.start || band.end <= other.start)
                continue;
            band = (Columns){other.start < band.start ? other.start : band.start,
                             other.end > band.end ? other.end : band.end};
            bands.items[i] = bands.items[--bands.count];
        }
        bands.items[bands.count++] = band;
    }
    return bands;
}

int64_t count_sliced_columns(const Value *value) {
    Bands bands = find_sliced_bands(value);
    int64_t columns = 0;
    for (int i = 0; i < bands.count; i++)
        columns += bands.items[i].end - bands.items[i].start;
    return bands.count == 1 && columns == column_count(value) ? 0 : columns;
}

Value *build_node_on_band(Builder *builder, const Node *node, Columns band) {
    Value *operands[3];
    for (size_t i = 0; i < node->input_count; i++)
        operands[i] = node->op == PRIM_matmul && i == 0
                          ? node->inputs[0]
                          : build_band(builder, node->inputs[i], band);
    if (node->op != PRIM_reshape)
        return build_like(builder, node, operands);
    Extents shape = extents_with_columns(node->outputs[0], size_constant(band.end - band.start));
    return build_reshape(builder, operands[0], extents_list(&shape));
}

/* Each band is computed where it is first needed. */
void compute_slices_apart(Value *value) {
    Bands bands = find_sliced_bands(value);
    Value *parts[MOST_CUTS] = {0};
    for (Node *slice = value->node->next, *next; value->uses; slice = next) {
        next = slice->next;
        Columns own;
        if (!match_band(slice, PRIM_slice, &own) || slice->inputs[0] != value)
            continue;
        Builder builder = builder_before(slice);
        builder.debug = value->node->debug;
        int i = 0;
        while (own.start < bands.items[i].start || bands.items[i].end < own.end)
            i++;
        if (!parts[i])
            parts[i] = build_node_on_band(&builder, value->node, bands.items[i]);
        value_replace_uses(slice->outputs[0],
                           build_narrow(&builder, parts[i], value->type->rank - 1,
                                        size_constant(own.start - bands.items[i].start),
                                        size_constant(own.end - own.start)));
        node_destroy(slice);
    }
}
