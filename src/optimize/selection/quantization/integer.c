/* Matmuls of bytes, by the target's integer dot products. Each operand is split into what the
 * instruction takes and an offset: one for each row on the left, and one for each column on the
 * right. Then (A + a)(B + b) = AB + a * column sums of (B + b) + row sums of A * b, exactly. */
#include "optimize/selection/quantization/quantized.h"
#include "optimize/tiling/encoding.h"

enum { SMALL_WEIGHT = 64 };

typedef struct {
    Value *codes;
    Value *offset; /* i32, of size 1 along the depth; or NULL */
} Split;

static bool is_within(Range range, int64_t least, int64_t most) {
    return range.min >= least && range.max <= most;
}

/* Its codes are NULL if the operand cannot be brought into [least, most]. */
static Split split_operand(Rewriter *rewriter, Value *operand, int depth_axis, DType dtype,
                           int64_t least, int64_t most) {
    Builder *builder = &rewriter->builder;
    Quantized found = match_quantized(rewriter, operand);
    if (is_within(value_range(rewriter->arena, operand), least, most)) {
        bool is_bare = found.codes && !found.scale && !found.zero;
        return (Split){build_cast(builder, is_bare ? found.codes : operand, dtype), NULL};
    }
    if (!found.codes || found.scale || found.range.max - found.range.min > most - least ||
        (found.zero && !size_is(view_of(rewriter->arena, found.zero).strides[depth_axis], 0)))
        return (Split){0};
    int64_t origin = is_within(found.range, least, most) ? 0 : found.range.min - least;
    Value *first = build_narrow(builder, found.zero ? found.zero : operand, depth_axis,
                                size_constant(0), size_constant(1));
    Value *offset = build_filled(builder, first->type, (double)origin);
    if (found.zero)
        offset = build_binary(builder, PRIM_sub, offset, first);
    return (Split){build_shifted_codes(rewriter, found.codes, origin, dtype), offset};
}

static Split split_left(Rewriter *rewriter, Value *left, Encoding encoding) {
    DType dtype = integer_left_dtype(rewriter->target, encoding);
    int64_t count = INT64_C(1) << (8 * dtype_size(dtype));
    int64_t least = dtype_is_signed(dtype) ? -count / 2 : 0;
    return split_operand(rewriter, left, left->type->rank - 1, dtype, least, least + count - 1);
}

static Value *add_correction(Rewriter *rewriter, Value *matmul, Value *offset, Value *summed,
                             int axis) {
    if (!offset)
        return matmul;
    Builder *builder = &rewriter->builder;
    Value *sums =
        build_reduce(builder, build_cast(builder, summed, DTYPE_I32), 1U << axis, COMBINE_SUM);
    offset = build_broadcast(builder, offset, type_shape(matmul->type));
    Value *correction = with_value(builder, PRIM_mul, offset, build_materialized(rewriter, sums));
    return build_binary(builder, PRIM_add, matmul, correction);
}

/* [.., panels, steps, width, terms] */
static Value *pack_words(Rewriter *rewriter, Value *codes, int terms) {
    int depth_axis = codes->type->rank - 2;
    TileShape shape = tile_shape(rewriter->target, DTYPE_I32, extent_of(codes, -1));
    Value *words = build_split_axis(rewriter, build_panels(rewriter, codes, shape.width),
                                    depth_axis + 1, terms);
    return build_move_axis(rewriter, words, depth_axis + 2, depth_axis + 3);
}

/* The rows of the result are whole words. */
static Value *pad_to_words(Rewriter *rewriter, Value *codes, int terms) {
    int last = codes->type->rank - 1;
    Size depth = size_constant(round_up(extent_of(codes, last).constant, terms));
    Value *words = build_split_axis(rewriter, codes, last, terms);
    return build_materialized(rewriter, build_regroup(rewriter, words, last, 2, SHAPE(depth)));
}

typedef struct {
    Split rows;
    Split weights;
    Encoding encoding; /* ENCODING_PLAIN if the operands suit no instruction */
} Operands;

static Operands split_operands(Rewriter *rewriter, Value *left, Value *right) {
    const Target *target = rewriter->target;
    int axis = right->type->rank - 2;
    Split weights = split_operand(rewriter, right, axis, DTYPE_I8, -SMALL_WEIGHT, SMALL_WEIGHT);
    bool is_small = weights.codes != NULL;
    if (!is_small)
        weights = split_operand(rewriter, right, axis, DTYPE_I8, INT8_MIN, INT8_MAX);
    Encoding encoding = integer_encoding(target, is_small);
    if (!weights.codes || encoding == ENCODING_PLAIN)
        return (Operands){0};
    Split rows = split_left(rewriter, left, encoding);
    if (!rows.codes && encoding == ENCODING_QUADS && target->architecture == ARCHITECTURE_X86_64) {
        encoding = ENCODING_PAIRS;
        rows = split_left(rewriter, left, encoding);
    }
    return rows.codes ? (Operands){rows, weights, encoding} : (Operands){0};
}

Value *multiply_integers(Rewriter *rewriter, Value *left, Value *right) {
    Operands found = split_operands(rewriter, left, right);
    if (found.encoding == ENCODING_PLAIN)
        return NULL;
    int last = left->type->rank - 1;
    int terms = encoding_info(found.encoding)->terms;
    Value *words = pad_to_words(rewriter, found.rows.codes, terms);
    Value *matmul =
        build_packed_matmul(rewriter, words, pack_words(rewriter, found.weights.codes, terms), NULL,
                            matmul_type(rewriter->arena, left, right), found.encoding, 0);
    matmul = add_correction(rewriter, matmul, found.rows.offset, right, last - 1);
    return add_correction(rewriter, matmul, found.weights.offset, words, last);
}

Value *convolve_integers(Rewriter *rewriter, Value *image, Value *filters, const Type *result,
                         Value **contraction) {
    Builder *builder = &rewriter->builder;
    Operands found = split_operands(rewriter, image, filters);
    if (found.encoding == ENCODING_PLAIN || found.weights.offset)
        return NULL;
    Value *offset = found.rows.offset ? skip_broadcast(found.rows.offset) : NULL;
    if (offset && !size_is(type_count(rewriter->arena, offset->type), 1))
        return NULL;
    int terms = encoding_info(found.encoding)->terms;
    Size channels = extent_of(image, -1);
    Size taps = size_floordiv(rewriter->arena, extent_of(filters, 1), channels);
    Value *codes = build_regroup(rewriter, found.weights.codes, 1, 1, SHAPE(taps, channels));
    codes = build_split_axis(rewriter, codes, 2, terms);
    codes = build_regroup(rewriter, codes, 1, 3,
                          SHAPE(size_product(rewriter->arena, codes->type->sizes + 1, 3)));
    Value *inputs[] = {pad_to_words(rewriter, found.rows.codes, terms),
                       build_materialized(rewriter, pack_words(rewriter, codes, terms))};
    *contraction = build_kernel_node(rewriter, KERNEL_direct_conv, inputs, 2, result);
    node_set((*contraction)->node, attribute_int(ATTR_encoding, found.encoding));
    if (!offset)
        return *contraction;
    Value *columns =
        build_reshape(builder, filters, SHAPE(extent_of(filters, 1), extent_of(filters, 2)));
    return add_correction(rewriter, *contraction, offset, columns, 0);
}
