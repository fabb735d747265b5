/* prim::dequantize, which declares that a matrix is quantized in blocks of its depth. A matmul by
 * such weights keeps their codes. Every other use becomes arithmetic. */
#include "optimize/passes.h"
#include "optimize/selection/quantization/quantized.h"
#include "optimize/tiling/block_plan.h"

enum { SHORTEST_BLOCK = 16, LONGEST_BLOCK = 256 };

typedef struct {
    Value *codes; /* [lines, blocks, bytes]; or NULL */
    Value *scale; /* [lines, blocks] */
    Value *zero;
    int bits;
    int64_t length;
} Blocks;

static bool has_stride(const Value *matrix, const View *view, int axis, Size stride) {
    return is_unit(matrix, axis) || size_equal(view->strides[axis], stride);
}

/* Matches a matrix that is all of a dequantized value, with the blocks along its depth. */
static Blocks match_blocks(Rewriter *rewriter, Value *matrix, int depth_axis) {
    Arena *arena = rewriter->arena;
    Builder *builder = &rewriter->builder;
    View view = view_of(arena, matrix);
    const Node *node = match_op(view.base, PRIM_dequantize);
    Size depth = extent_of(matrix, depth_axis);
    if (!node || !size_is_constant(depth) || !size_is_constant(extent_of(view.base, -1)))
        return (Blocks){0};
    int64_t length = extent_of(view.base, -1).constant;
    if (length < SHORTEST_BLOCK || length > LONGEST_BLOCK || length & (length - 1) ||
        depth.constant == 0 || depth.constant % length != 0 || !size_is(view.offset, 0) ||
        !size_equal(type_count(arena, matrix->type), type_count(arena, view.base->type)) ||
        !has_stride(matrix, &view, depth_axis, size_constant(1)) ||
        !has_stride(matrix, &view, 1 - depth_axis, depth))
        return (Blocks){0};
    Size sizes[] = {extent_of(matrix, 1 - depth_axis), size_constant(depth.constant / length),
                    extent_of(node->inputs[0], -1)};
    return (Blocks){build_reshape(builder, node->inputs[0], (SizeList){sizes, 3}),
                    build_reshape(builder, node->inputs[1], (SizeList){sizes, 2}),
                    build_reshape(builder, node->inputs[2], (SizeList){sizes, 2}),
                    (int)node_int(node, ATTR_bits), length};
}

static Value *skip_views(Value *value) {
    while (is_view_operator(value_op(value)))
        value = value->node->inputs[0];
    return value;
}

static bool fits_bf16(const Tensor *tensor) {
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        const uint8_t *bytes = tensor_element(tensor, i);
        if (bytes[0] || bytes[1])
            return false;
    }
    return true;
}

static bool fits_f16(const Tensor *tensor) {
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double value = element_as_real(tensor->dtype, tensor_element(tensor, i));
        uint16_t rounded;
        element_from_real(DTYPE_F16, &rounded, value);
        if (element_as_real(DTYPE_F16, &rounded) != value)
            return false;
    }
    return true;
}

/* The smallest dtype that is known to hold all the scales. A file often has them in f32,
 * though they were rounded to f16 or come from a model that was trained in bf16. */
static DType narrowest_dtype(Value *scales) {
    const Value *source = skip_views(scales);
    if (match_op(source, PRIM_cast) && dtype_is_half(source->node->inputs[0]->type->dtype))
        return source->node->inputs[0]->type->dtype;
    if (!match_op(source, PRIM_constant))
        return DTYPE_F32;
    const Tensor *tensor = node_tensor(source->node, ATTR_value);
    return fits_bf16(tensor) ? DTYPE_BF16 : fits_f16(tensor) ? DTYPE_F16 : DTYPE_F32;
}

/* From [columns, blocks] to the bytes of [panels, blocks, width]. */
static Value *pack_header(Rewriter *rewriter, Value *table, int width) {
    static const DType words[] = {[1] = DTYPE_U8, [2] = DTYPE_U16, [4] = DTYPE_U32};
    Builder *builder = &rewriter->builder;
    int64_t size = (int64_t)dtype_size(table->type->dtype);
    table = build_bitcast(rewriter, table, words[size]);
    table = build_panels(rewriter, build_move_axis(rewriter, table, 0, 1), width);
    table = build_regroup(rewriter, table, 3, 0, SHAPE(size_constant(1)));
    Value *bytes[WORD_BYTES];
    for (int i = 0; i < size; i++)
        bytes[i] =
            build_cast(builder, with_number(builder, PRIM_shift_right, table, 8 * i), DTYPE_U8);
    return build_regroup(rewriter, build_concat(builder, bytes, size, 3), 2, 2,
                         SHAPE(size_constant(width * size)));
}

/* From [columns, blocks, bytes] to the bytes of [planes, panels, blocks, stored rows, width]. */
static Value *pack_codes(Rewriter *rewriter, Value *codes, int width) {
    int64_t planes = clamp(extent_of(codes, -1).constant / WORD_BYTES, 1, STREAMS);
    codes = build_split_axis(rewriter, build_split_axis(rewriter, codes, 2, WORD_BYTES), 0, width);
    codes = build_split_axis(rewriter, codes, 3, planes);
    return build_move_axis(rewriter, build_move_axis(rewriter, codes, 1, 4), 3, 0);
}

static Value *multiply_codes(Rewriter *rewriter, Blocks left, Blocks right, const Type *result) {
    Builder *builder = &rewriter->builder;
    int width = tile_shape(rewriter->target, DTYPE_F32, result->sizes[1]).width;
    const Dot *dot = dot_for_codes(rewriter->target, right.bits);
    int64_t origin = right.bits == 8 ? -dot->first_range.min : 0;
    Range zeros = value_range(rewriter->arena, right.zero);
    if (zeros.min != zeros.max && zeros.max - origin > dtype_range(dot->first).max)
        return NULL;
    DType scale_dtype = narrowest_dtype(right.scale);
    Value *parts[2] = {pack_header(rewriter, build_cast(builder, right.scale, scale_dtype), width)};
    size_t count = 1;
    if (zeros.min != zeros.max)
        parts[count++] = pack_header(
            rewriter, build_shifted_codes(rewriter, right.zero, origin, DTYPE_U8), width);
    Value *planes =
        pack_codes(rewriter, build_shifted_codes(rewriter, right.codes, origin, DTYPE_U8), width);
    Value *inputs[] = {build_materialized(rewriter, left.codes),
                       build_materialized(rewriter, left.scale),
                       build_materialized(rewriter, planes),
                       build_materialized(rewriter, build_concat(builder, parts, count, 2))};
    Value *matmul = build_kernel_node(rewriter, KERNEL_block_matmul, inputs, 4, result);
    node_set(matmul->node, attribute_int(ATTR_bits, right.bits));
    node_set(matmul->node, attribute_int(ATTR_run, right.length));
    node_set(matmul->node, attribute_int(ATTR_dtype, scale_dtype));
    if (zeros.min == zeros.max)
        node_set(matmul->node, attribute_int(ATTR_value, zeros.min - origin));
    return matmul;
}

static bool are_symmetric_bytes(Rewriter *rewriter, Blocks blocks) {
    return blocks.codes->type->dtype == DTYPE_I8 &&
           value_range(rewriter->arena, blocks.codes).min >= -INT8_MAX &&
           is_filled_with(skip_views(blocks.zero), 0);
}

Value *multiply_blocks(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    const Type *result = node->outputs[0]->type;
    if (rewriter->strict || result->rank != 2 || result->dtype != DTYPE_F32)
        return NULL;
    Blocks right = match_blocks(rewriter, node->inputs[1], 0);
    if (!right.codes || right.bits < 4 || right.codes->type->dtype != DTYPE_U8 ||
        !is_constant(rewriter, node->inputs[1]) || size_is(result->sizes[1], 0))
        return NULL;
    Blocks left = match_blocks(rewriter, node->inputs[0], 1);
    if (left.codes && left.length == right.length && are_symmetric_bytes(rewriter, left))
        return multiply_codes(rewriter, left, right, result);
    Size bytes = size_product(rewriter->arena, right.codes->type->sizes + 1, 2);
    Value *zero = build_cast(builder, right.zero, DTYPE_F32);
    Value *matrices[] = {build_regroup(rewriter, right.codes, 1, 2, SHAPE(bytes)), right.scale,
                         build_unary(builder, PRIM_neg, zero)};
    for (int i = 0; i < 3; i++)
        matrices[i] = build_move_axis(rewriter, matrices[i], 0, 1);
    return multiply_by_codes(rewriter, node->inputs[0],
                             (ScaledCodes){matrices[0], matrices[1], matrices[2], right.length,
                                           right.bits == 4 ? ENCODING_NIBBLES : ENCODING_BYTES});
}

/* The fields of each byte, lowest first. */
static Value *unpack_codes(Builder *builder, Value *codes, int64_t bits, SizeList result) {
    Arena *arena = builder_arena(builder);
    Size sizes[] = {type_count(arena, codes->type), size_constant(1)};
    Value *bytes = build_reshape(builder, codes, (SizeList){sizes, 2});
    sizes[1] = size_constant(8 / bits);
    Value *shifts = build_cast(builder, build_iota(builder, (SizeList){sizes + 1, 1}, 0), DTYPE_U8);
    Value *fields =
        with_value(builder, PRIM_shift_right, build_broadcast(builder, bytes, (SizeList){sizes, 2}),
                   with_number(builder, PRIM_mul, shifts, (double)bits));
    return build_reshape(builder, with_number(builder, PRIM_bit_and, fields, (1 << bits) - 1),
                         result);
}

Value *expand_dequantize(void *unused, Node *node) {
    (void)unused;
    if (node->op != PRIM_dequantize)
        return NULL;
    Builder builder = builder_before(node);
    const Type *type = node->outputs[0]->type;
    int64_t bits = node_int(node, ATTR_bits);
    Value *codes = bits == 8 ? node->inputs[0]
                             : unpack_codes(&builder, node->inputs[0], bits, type_shape(type));
    Value *centred = with_value(&builder, PRIM_sub, build_cast(&builder, codes, type->dtype),
                                build_cast(&builder, node->inputs[2], type->dtype));
    return with_value(&builder, PRIM_mul, centred, node->inputs[1]);
}
