/* The type rule of each primitive. They are also the last guard of memory safety for constant
 * sizes: whatever is provably out of bounds is refused here. */
#include "ir/fourier.h"

typedef struct {
    const Node *node;
    Arena *arena;
    const Type *x; /* of the first input */
    DType dtype;
    int rank;
    Size sizes[MAX_RANK + 1];
} Rule;

static void require(const Rule *rule, bool holds, const char *complaint) {
    if (holds)
        return;
    Text text = {.arena = rule->arena};
    for (size_t i = 0; i < rule->node->input_count && i < 4; i++) {
        text_append(&text, i ? ", " : " of ");
        type_print(&text, rule->node->inputs[i]->type);
    }
    fail(ERROR_INVALID, "%s%s: %s", symbol_text(rule->node->op), text_string(&text), complaint);
}

static const Type *input(const Rule *rule, size_t index) {
    require(rule, index < rule->node->input_count, "an input is missing");
    return rule->node->inputs[index]->type;
}

static bool may_be_le(const Rule *rule, Size a, Size b) {
    return size_range(size_sub(rule->arena, b, a)).max >= 0;
}

static void take_shape(Rule *rule, SizeList shape) {
    if (shape.count > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor of rank %zu passes the limit of %d", shape.count, MAX_RANK);
    rule->rank = (int)shape.count;
    for (int i = 0; i < rule->rank; i++)
        rule->sizes[i] = shape.items[i];
}

static const Size *per_axis(const Rule *rule, Symbol name, int count) {
    SizeList list = node_sizes(rule->node, name);
    require(rule, list.count == (size_t)count, "an attribute has the wrong length");
    return list.items;
}

static int checked_axis(const Rule *rule, Size axis) {
    require(rule, size_is_constant(axis) && axis.constant >= 0 && axis.constant < rule->rank,
            "the axis is out of range");
    return (int)axis.constant;
}

static int axis_of(const Rule *rule) {
    return checked_axis(rule, node_size(rule->node, ATTR_axis));
}

static void check_combine(const Rule *rule, Combine last) {
    int64_t combine = node_int(rule->node, ATTR_combine);
    require(rule, combine >= 0 && combine <= last, "no such way to combine");
    require(
        rule,
        combine == COMBINE_REPLACE ||
            dtype_set_has(combine >= COMBINE_MAX ? TAKES_COMPUTING : TAKES_NUMBERS, rule->dtype),
        "this dtype cannot be combined so");
}

static void cast_rule(Rule *rule) {
    int64_t code = node_int(rule->node, ATTR_dtype);
    require(rule, dtype_info(code) && !dtype_is_complex(code), "no such real dtype");
    DType from = rule->dtype;
    DType to = rule->dtype = (DType)code;
    if (rule->node->op == PRIM_bitcast)
        require(rule, dtype_size(from) == dtype_size(to) && from != DTYPE_BOOL && to != DTYPE_BOOL,
                "the dtypes differ in size");
    else
        require(rule,
                (dtype_info(from)->computes && dtype_info(to)->computes) ||
                    (dtype_is_half(from) && to == DTYPE_F32) ||
                    (from == DTYPE_F32 && dtype_is_half(to)),
                "a storage type cannot be cast so");
}

static void elementwise_rule(Rule *rule) {
    Symbol op = rule->node->op;
    if (op == PRIM_select) {
        require(rule, rule->dtype == DTYPE_BOOL, "the condition is not bool");
        rule->dtype = input(rule, 1)->dtype;
    }
    for (size_t i = 1; i < rule->node->input_count; i++)
        require(rule,
                input(rule, i)->dtype == rule->dtype &&
                    sizes_equal(type_shape(input(rule, i)), type_shape(rule->x)),
                "the operands differ in type");
    if (op == PRIM_cast || op == PRIM_bitcast)
        cast_rule(rule);
    if (op == PRIM_eq || op == PRIM_ne || op == PRIM_lt || op == PRIM_le)
        rule->dtype = DTYPE_BOOL;
}

static void constant_rule(Rule *rule) {
    const Tensor *tensor = node_tensor(rule->node, ATTR_value);
    rule->dtype = tensor->dtype;
    rule->rank = tensor->rank;
    for (int i = 0; i < tensor->rank; i++)
        rule->sizes[i] = size_constant(tensor->sizes[i]);
}

static void iota_rule(Rule *rule) {
    take_shape(rule, node_sizes(rule->node, ATTR_shape));
    axis_of(rule);
}

static void reshape_rule(Rule *rule) {
    take_shape(rule, node_sizes(rule->node, ATTR_shape));
    Size excess = size_sub(rule->arena, size_product(rule->arena, rule->sizes, rule->rank),
                           type_count(rule->arena, rule->x));
    require(rule, !size_is_constant(excess) || size_is(excess, 0), "the element counts differ");
}

static void permute_rule(Rule *rule) {
    const Size *axes = per_axis(rule, ATTR_axes, rule->rank);
    uint32_t seen = 0;
    for (int i = 0; i < rule->rank; i++) {
        int axis = checked_axis(rule, axes[i]);
        require(rule, !(seen >> axis & 1), "an axis is repeated");
        seen |= 1U << axis;
        rule->sizes[i] = rule->x->sizes[axis];
    }
}

static void broadcast_rule(Rule *rule) {
    const Size *shape = per_axis(rule, ATTR_shape, rule->rank);
    for (int i = 0; i < rule->rank; i++) {
        require(rule, size_is(rule->sizes[i], 1) || size_equal(rule->sizes[i], shape[i]),
                "only an axis of size 1 stretches");
        rule->sizes[i] = shape[i];
    }
}

static void check_slice(const Rule *rule, const Size *shape) {
    const Size *starts = per_axis(rule, ATTR_starts, rule->rank);
    const Size *steps = per_axis(rule, ATTR_steps, rule->rank);
    for (int i = 0; i < rule->rank; i++)
        if (size_range(shape[i]).min <= 0)
            return;
    for (int i = 0; i < rule->rank; i++) {
        Size span = size_mul(rule->arena, steps[i], size_offset(shape[i], -1));
        Size ends[] = {starts[i], size_add(rule->arena, starts[i], span)};
        for (int j = 0; j < 2; j++)
            require(rule,
                    size_range(ends[j]).max >= 0 &&
                        may_be_le(rule, ends[j], size_offset(rule->x->sizes[i], -1)),
                    "the slice is out of bounds");
    }
}

static void slice_rule(Rule *rule) {
    const Size *shape = per_axis(rule, ATTR_shape, rule->rank);
    check_slice(rule, shape);
    take_shape(rule, (SizeList){shape, rule->rank});
}

static void update_slice_rule(Rule *rule) {
    const Type *update = input(rule, 1);
    require(rule, update->dtype == rule->dtype && update->rank == rule->rank,
            "the update differs in dtype or rank");
    check_slice(rule, update->sizes);
}

static void window_rule(Rule *rule) {
    int axis = axis_of(rule);
    Size count = node_size(rule->node, ATTR_count);
    Size size = node_size(rule->node, ATTR_size);
    Size last = size_add(
        rule->arena,
        size_mul(rule->arena, size_offset(count, -1), node_size(rule->node, ATTR_step)),
        size_mul(rule->arena, size_offset(size, -1), node_size(rule->node, ATTR_dilation)));
    require(rule,
            size_range(count).min <= 0 || size_range(size).min <= 0 ||
                may_be_le(rule, size_offset(last, 1), rule->sizes[axis]),
            "the windows are out of bounds");
    rule->sizes[axis] = count;
    rule->sizes[rule->rank++] = size;
}

static Size padded(const Rule *rule, Size size, Size low, Size high) {
    require(rule, size_range(low).max >= 0 && size_range(high).max >= 0, "padding is negative");
    return size_add(rule->arena, size, size_add(rule->arena, low, high));
}

static void pad_rule(Rule *rule) {
    require(rule, input(rule, 1)->dtype == rule->dtype && input(rule, 1)->rank == 0,
            "the fill is not a 0-d tensor of the same dtype");
    const Size *low = per_axis(rule, ATTR_low, rule->rank);
    const Size *high = per_axis(rule, ATTR_high, rule->rank);
    for (int i = 0; i < rule->rank; i++)
        rule->sizes[i] = padded(rule, rule->sizes[i], low[i], high[i]);
}

static void concat_rule(Rule *rule) {
    int axis = axis_of(rule);
    for (size_t i = 1; i < rule->node->input_count; i++) {
        const Type *part = input(rule, i);
        require(rule, part->dtype == rule->dtype && part->rank == rule->rank,
                "the parts differ in dtype or rank");
        for (int j = 0; j < rule->rank; j++)
            require(rule, j == axis || size_equal(part->sizes[j], rule->sizes[j]),
                    "the parts differ in size");
        rule->sizes[axis] = size_add(rule->arena, rule->sizes[axis], part->sizes[axis]);
    }
}

static void check_indices(const Rule *rule, size_t first) {
    require(rule, rule->rank > 0 && rule->node->input_count == first + rule->rank,
            "there must be one index for each axis");
    for (size_t i = first; i < rule->node->input_count; i++)
        require(rule,
                input(rule, i)->dtype == DTYPE_I64 &&
                    sizes_equal(type_shape(input(rule, i)), type_shape(input(rule, 1))),
                "the indices must be i64, and of one shape");
}

static void gather_rule(Rule *rule) {
    check_indices(rule, 1);
    take_shape(rule, type_shape(input(rule, 1)));
}

static void scatter_rule(Rule *rule) {
    check_indices(rule, 2);
    require(rule, input(rule, 1)->dtype == rule->dtype, "the updates differ in dtype");
    check_combine(rule, COMBINE_REPLACE);
}

static void reduce_rule(Rule *rule) {
    SizeList axes = node_sizes(rule->node, ATTR_axes);
    for (size_t i = 0; i < axes.count; i++) {
        rule->sizes[checked_axis(rule, axes.items[i])] = size_constant(1);
        require(rule, !i || axes.items[i - 1].constant < axes.items[i].constant,
                "the axes do not rise");
    }
    check_combine(rule, COMBINE_MIN);
}

static void scan_rule(Rule *rule) {
    axis_of(rule);
    check_combine(rule, COMBINE_MIN);
}

static void argsort_rule(Rule *rule) {
    axis_of(rule);
    node_int(rule->node, ATTR_descending);
    rule->dtype = DTYPE_I64;
}

static void matmul_rule(Rule *rule) {
    const Type *b = input(rule, 1);
    int last = rule->rank - 1;
    require(rule, last >= 1 && b->rank == rule->rank && b->dtype == rule->dtype,
            "the operands differ in dtype or rank");
    require(rule, sizes_equal((SizeList){rule->sizes, last - 1}, (SizeList){b->sizes, last - 1}),
            "the leading sizes differ");
    require(rule, size_equal(rule->sizes[last], b->sizes[last - 1]), "the inner sizes differ");
    rule->sizes[last] = b->sizes[last];
}

static void conv_rule(Rule *rule) {
    Arena *arena = rule->arena;
    const Type *w = input(rule, 1);
    int spatial = rule->rank - 2;
    require(rule, spatial >= 1 && spatial <= 3 && w->rank == rule->rank && w->dtype == rule->dtype,
            "the operands must have one dtype, and one rank from 3 to 5");
    int64_t groups = node_int(rule->node, ATTR_groups);
    require(rule,
            groups > 0 && size_equal(rule->sizes[1], size_scale(arena, w->sizes[1], groups)) &&
                (!size_is_constant(w->sizes[0]) || w->sizes[0].constant % groups == 0),
            "the channels do not fit the groups");
    const Size *strides = per_axis(rule, ATTR_strides, spatial);
    const Size *dilations = per_axis(rule, ATTR_dilations, spatial);
    const Size *low = per_axis(rule, ATTR_low, spatial);
    const Size *high = per_axis(rule, ATTR_high, spatial);
    rule->sizes[1] = w->sizes[0];
    for (int i = 0; i < spatial; i++) {
        require(rule,
                size_is_constant(strides[i]) && strides[i].constant > 0 &&
                    size_is_constant(dilations[i]) && dilations[i].constant > 0,
                "strides and dilations must be positive constants");
        Size reach =
            size_offset(size_mul(arena, size_offset(w->sizes[i + 2], -1), dilations[i]), 1);
        Size room = size_sub(arena, padded(rule, rule->sizes[i + 2], low[i], high[i]), reach);
        rule->sizes[i + 2] = size_offset(size_floordiv(arena, room, strides[i]), 1);
    }
}

static bool is_within(Size size, int64_t least, int64_t most) {
    return size_is_constant(size) && size.constant >= least && size.constant <= most;
}

static bool is_power_of_two(Size size) {
    return is_within(size, 1, UINT32_MAX) && !(size.constant & (size.constant - 1));
}

static void fft_rule(Rule *rule) {
    static const Symbol flags[] = {ATTR_inverse, ATTR_real, ATTR_doubles, ATTR_scaling};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        require(rule,
                is_within(node_size(rule->node, flags[i]), 0, flags[i] == ATTR_scaling ? 2 : 1),
                "a flag is out of range");
    int axis = axis_of(rule);
    Fourier fourier = fourier_of(rule->node);
    bool takes_real = rule->node->input_count == 1;
    require(rule,
            takes_real || (rule->node->input_count == 2 && type_equal(rule->x, input(rule, 1))),
            "it takes one or two parts of one type");
    require(rule, takes_real ? !fourier.gives_real : fourier.gives_real || !fourier.doubles,
            "its flags do not suit its input");
    require(rule,
            may_be_le(rule, rule->sizes[axis], fourier.size) &&
                may_be_le(rule, fourier.count, fourier.size) &&
                may_be_le(rule, size_constant(1), fourier.size),
            "its size is too small");
    if (size_range(fourier.size).min > MAX_TENSOR_BYTES)
        fail(ERROR_LIMIT, "a transform's length passes the limit of a tensor's size");
    rule->sizes[axis] = fourier.count;
    if (!fourier.gives_real)
        rule->sizes[rule->rank++] = size_constant(2);
}

static void forest_rule(Rule *rule) {
    for (size_t i = 0; i < FOREST_INPUTS; i++)
        require(rule,
                input(rule, i)->rank == (i == FOREST_PLACES ? 1 : 2) &&
                    (i == FOREST_LEAVES || input(rule, i)->dtype == DTYPE_I64),
                "a table has the wrong dtype or rank");
    Size size = node_size(rule->node, ATTR_size);
    const Size *nodes = input(rule, FOREST_NODES)->sizes;
    const Size *keys = input(rule, FOREST_KEYS)->sizes;
    require(rule,
            is_within(size, 1, INT32_MAX) && is_within(rule->sizes[0], 1, UINT32_MAX) &&
                is_within(rule->sizes[1], 1, size.constant) &&
                size_equal(input(rule, FOREST_PLACES)->sizes[0], rule->sizes[0]) &&
                size_is(nodes[0], 2) && is_power_of_two(nodes[1]) && is_power_of_two(keys[1]) &&
                size_is(input(rule, FOREST_ROOTS)->sizes[1], 2),
            "a table has the wrong size");
    check_combine(rule, COMBINE_MIN);
    rule->sizes[0] = keys[0];
    rule->sizes[1] = size;
}

static void dequantize_rule(Rule *rule) {
    int64_t bits = node_int(rule->node, ATTR_bits);
    bool is_packed = rule->dtype == DTYPE_U8 && (bits == 2 || bits == 4);
    require(rule, rule->rank > 0 && dtype_size(rule->dtype) == 1 && (bits == 8 || is_packed),
            "the codes are not blocks of bytes, or of 2 or 4 bits");
    require(rule,
            dtype_set_has(TAKES_FLOATS, input(rule, 1)->dtype) &&
                input(rule, 2)->dtype == rule->dtype,
            "the scale or the zero has the wrong dtype");
    Size *last = &rule->sizes[rule->rank - 1];
    Size length = size_scale(rule->arena, *last, 8 / bits);
    *last = size_constant(1);
    for (size_t i = 1; i < 3; i++)
        require(rule, sizes_equal(type_shape(input(rule, i)), (SizeList){rule->sizes, rule->rank}),
                "each block needs one scale and one zero");
    *last = length;
    rule->dtype = input(rule, 1)->dtype;
}

/* A primitive without a rule has the type of its input, or else is a 0-d i64. */
static void (*const rules[BUILTIN_SYMBOL_COUNT])(Rule *rule) = {
    [PRIM_constant] = constant_rule,
    [PRIM_iota] = iota_rule,
    [PRIM_reshape] = reshape_rule,
    [PRIM_permute] = permute_rule,
    [PRIM_broadcast] = broadcast_rule,
    [PRIM_slice] = slice_rule,
    [PRIM_window] = window_rule,
    [PRIM_pad] = pad_rule,
    [PRIM_concat] = concat_rule,
    [PRIM_gather] = gather_rule,
    [PRIM_scatter] = scatter_rule,
    [PRIM_update_slice] = update_slice_rule,
    [PRIM_reduce] = reduce_rule,
    [PRIM_scan] = scan_rule,
    [PRIM_argsort] = argsort_rule,
    [PRIM_matmul] = matmul_rule,
    [PRIM_conv] = conv_rule,
    [PRIM_forest] = forest_rule,
    [PRIM_dequantize] = dequantize_rule,
    [PRIM_fft] = fft_rule,
};

const Type *primitive_result_type(const Node *node) {
    const Primitive *primitive = primitive_find(node->op);
    Rule rule = {.node = node, .arena = node->graph->arena, .dtype = DTYPE_I64};
    require(&rule,
            primitive->input_count < 0 || node->input_count == (size_t)primitive->input_count,
            "wrong number of inputs");
    if (primitive->input_count) {
        rule.x = input(&rule, 0);
        rule.dtype = rule.x->dtype;
        take_shape(&rule, type_shape(rule.x));
        require(&rule, dtype_set_has(primitive->dtypes, rule.dtype), "it does not take this dtype");
    }
    if (primitive->group == CLASS_ELEMENTWISE)
        elementwise_rule(&rule);
    else if (rules[node->op])
        rules[node->op](&rule);
    if (rule.x && rule.x->dtype == rule.dtype &&
        sizes_equal(type_shape(rule.x), (SizeList){rule.sizes, rule.rank}))
        return rule.x;
    int64_t least[MAX_RANK + 1];
    for (int i = 0; i < rule.rank; i++) {
        Range range = size_range(rule.sizes[i]);
        least[i] = range.max < 0 ? range.max : range.min > 0 ? range.min : 0;
    }
    shape_bytes(rule.dtype, rule.rank, least);
    return type_tensor(rule.arena, rule.dtype, rule.rank, rule.sizes);
}
