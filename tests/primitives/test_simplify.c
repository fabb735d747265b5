/* Random graphs, rich in the patterns that the rules look for, must give the same bits after the
 * passes as before, on inputs full of NaN, infinity and -0. Other tests show that rules fire. */
#include <math.h>

#include "ir/match.h"
#include "ir/passes/fold_constants.h"
#include "ir/passes/passes.h"
#include "ir/print.h"
#include "ir/range.h"
#include "primitives/notation.h"
#include "support/memory.h"

enum { GRAPHS = 4000, MOST_STEPS = 10, MOST_AXES = 4 };

static const double numbers[] = {0, -0.0, 1, -1, 2, 0.25, 3, -7.5, INFINITY, -INFINITY, NAN, 1e30};
static const DType dtypes[] = {DTYPE_F32, DTYPE_F32, DTYPE_F64, DTYPE_I64, DTYPE_I64,
                               DTYPE_I8,  DTYPE_U8,  DTYPE_U64, DTYPE_BOOL};

#define ONE_OF(array) ((array)[draw(COUNT_OF(array))])

typedef struct {
    Arena *arena;
    Builder builder;
    ValueVector values;
    VECTOR(Tensor *) inputs;
} Maker;

static int64_t extent(const Value *x, int axis) {
    return x->type->sizes[axis].constant;
}

static Value *new_input(Maker *maker, DType dtype, SizeList shape) {
    int64_t sizes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        sizes[axis] = shape.items[axis].constant;
    Tensor *tensor = tensor_give(maker->arena, tensor_create(dtype, (int)shape.count, sizes));
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        element_from_real(dtype, tensor_element(tensor, i), ONE_OF(numbers));
    PUSH(maker->arena, maker->inputs, tensor);
    return parameter_like(maker->builder.block->graph, tensor);
}

/* An earlier value, a filling, an iota, or a new input that may be broadcast. */
static Value *operand_like(Maker *maker, DType dtype, SizeList shape) {
    Builder *builder = &maker->builder;
    const Type *type = type_tensor(maker->arena, dtype, (int)shape.count, shape.items);
    for (size_t i = maker->values.count; i-- > 0;)
        if (type_equal(maker->values.items[i]->type, type) && draw(4) == 0)
            return maker->values.items[i];
    if (draw(2))
        return build_filled(builder, type, ONE_OF(numbers));
    if (shape.count && dtype == DTYPE_I64 && draw(4))
        return build_iota(builder, shape, (int)draw((int64_t)shape.count));
    Size sizes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        sizes[axis] = draw(3) ? shape.items[axis] : size_constant(1);
    return build_broadcast(builder, new_input(maker, dtype, (SizeList){sizes, shape.count}), shape);
}

static Value *elementwise(Maker *maker, Value *x) {
    static const Symbol operators[] = {
        PRIM_neg,     PRIM_neg,    PRIM_abs,     PRIM_floor,      PRIM_bit_not,     PRIM_add,
        PRIM_add,     PRIM_sub,    PRIM_mul,     PRIM_mul,        PRIM_div,         PRIM_max,
        PRIM_min,     PRIM_eq,     PRIM_ne,      PRIM_lt,         PRIM_le,          PRIM_round,
        PRIM_bit_and, PRIM_bit_or, PRIM_bit_xor, PRIM_shift_left, PRIM_shift_right, PRIM_rem};
    Symbol op = ONE_OF(operators);
    const Primitive *primitive = primitive_find(op);
    if (!dtype_set_has(primitive->dtypes, x->type->dtype))
        return x;
    if (primitive->input_count == 1)
        return build_unary(&maker->builder, op, x);
    Value *other = operand_like(maker, x->type->dtype, type_shape(x->type));
    return draw(2) ? build_binary(&maker->builder, op, x, other)
                   : build_binary(&maker->builder, op, other, x);
}

static Value *cast(Maker *maker, Value *x) {
    return build_cast(&maker->builder, x, ONE_OF(dtypes));
}

static Value *choose(Maker *maker, Value *x) {
    Value *condition = operand_like(maker, DTYPE_BOOL, type_shape(x->type));
    PUSH(maker->arena, maker->values, condition);
    Value *other = operand_like(maker, x->type->dtype, type_shape(x->type));
    return draw(2) ? build_select(&maker->builder, condition, x, other)
                   : build_select(&maker->builder, condition, other, x);
}

static Value *reshape(Maker *maker, Value *x) {
    int64_t count = type_count(maker->arena, x->type).constant;
    size_t rank = 1 + draw(MOST_AXES);
    Size sizes[MOST_AXES];
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t size = axis + 1 == rank ? count : 1 + draw(4);
        size = size && count % size ? 1 : size;
        sizes[axis] = size_constant(size);
        count /= size ? size : 1;
    }
    return build_reshape(&maker->builder, x, (SizeList){sizes, rank});
}

static Value *permute(Maker *maker, Value *x) {
    int axes[MAX_RANK] = {0};
    for (int i = 0; i < x->type->rank; i++) {
        int64_t place = draw(i + 1);
        axes[i] = axes[place];
        axes[place] = i;
    }
    return build_permute(&maker->builder, x, axes);
}

static Value *broadcast(Maker *maker, Value *x) {
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < x->type->rank; axis++)
        sizes[axis] = size_constant(extent(x, axis) == 1 ? 1 + draw(3) : extent(x, axis));
    return build_broadcast(&maker->builder, x, (SizeList){sizes, x->type->rank});
}

static Value *slice_or_update(Maker *maker, Value *x) {
    Size starts[MAX_RANK] = {0};
    Size steps[MAX_RANK];
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < x->type->rank; axis++) {
        int64_t size = extent(x, axis);
        bool is_whole = size == 0 || draw(2);
        int64_t step = is_whole ? 1 : (int64_t[]){1, 1, 2, -1}[draw(4)];
        int64_t start = is_whole ? 0 : draw(size);
        int64_t room = step > 0 ? (size - 1 - start) / step + 1 : start + 1;
        starts[axis] = size_constant(start);
        steps[axis] = size_constant(step);
        sizes[axis] = size_constant(is_whole ? size : draw(16) ? 1 + draw(room) : 0);
    }
    SizeList shape = {sizes, x->type->rank};
    while (draw(3) == 0) {
        Value *update = draw(4) ? operand_like(maker, x->type->dtype, shape)
                                : build_slice(&maker->builder, x, starts, steps, sizes);
        x = build_update_slice(&maker->builder, x, update, starts, steps);
    }
    return draw(4) ? build_slice(&maker->builder, x, starts, steps, sizes) : x;
}

static Value *pad(Maker *maker, Value *x) {
    Size low[MAX_RANK];
    Size high[MAX_RANK];
    for (int axis = 0; axis < x->type->rank; axis++) {
        low[axis] = size_constant(draw(3) == 0);
        high[axis] = size_constant(draw(3) == 0);
    }
    Value *fill = build_real(&maker->builder, x->type->dtype, numbers[draw(3)]);
    return build_pad(&maker->builder, x, fill, low, high);
}

static Value *concat(Maker *maker, Value *x) {
    Builder *builder = &maker->builder;
    int axis = (int)draw(x->type->rank);
    int64_t cut = draw(extent(x, axis) + 1);
    Value *choices[] = {
        build_narrow(builder, x, axis, size_constant(0), size_constant(cut)),
        build_narrow(builder, x, axis, size_constant(cut), size_constant(extent(x, axis) - cut)), x,
        operand_like(maker, x->type->dtype, type_shape(x->type))};
    Value *parts[] = {ONE_OF(choices), ONE_OF(choices), ONE_OF(choices)};
    return build_concat(builder, parts, 1 + draw(3), axis);
}

static Value *gather(Maker *maker, Value *x) {
    Builder *builder = &maker->builder;
    Size sizes[] = {size_constant(1 + draw(3)), size_constant(1 + draw(2)), size_constant(2)};
    SizeList shape = {sizes, 1 + draw(3)};
    Value *inputs[MAX_RANK + 1] = {x};
    for (int axis = 0; axis < x->type->rank; axis++) {
        Value *index = build_iota(builder, shape, (int)draw((int64_t)shape.count));
        Value *number = build_filled(builder, index->type, (double)draw(3));
        Symbol op = (Symbol[]){PRIM_add, PRIM_sub, PRIM_mul}[draw(3)];
        inputs[axis + 1] = draw(2)   ? index
                           : draw(2) ? number
                                     : build_binary(builder, op, number, index);
    }
    return build_primitive(builder, PRIM_gather, inputs, x->type->rank + 1, NULL, 0);
}

static Value *window(Maker *maker, Value *x) {
    int axis = (int)draw(x->type->rank);
    if (x->type->rank >= MOST_AXES || extent(x, axis) < 2)
        return x;
    return build_from(&maker->builder, PRIM_window, &x, 1,
                      arena_format(maker->arena, "axis=%d count=%d size=2 step=1 dilation=1", axis,
                                   (int)extent(x, axis) - 1));
}

static Value *reduce(Maker *maker, Value *x) {
    bool sums = x->type->dtype != DTYPE_BOOL && draw(2);
    /* Small integers, so that the order of a sum and the sign of a zero cannot matter. */
    Value *exact =
        build_cast(&maker->builder, build_cast(&maker->builder, x, DTYPE_I8), x->type->dtype);
    return build_reduce(&maker->builder, exact, 1U << draw(x->type->rank),
                        sums ? COMBINE_SUM : COMBINE_MAX);
}

static Value *step(Maker *maker, Value *x);

/* Something of the type of x, made inside the block. */
static Value *fill_block(Maker *maker, Block *block, Value *x) {
    Builder outside = maker->builder;
    size_t visible = maker->values.count;
    maker->builder.block = block;
    Value *result = draw(3) ? step(maker, x) : x;
    maker->values.count = visible;
    maker->builder = outside;
    return type_equal(result->type, x->type) ? result : x;
}

static Value *control(Maker *maker, Value *x) {
    Value *inputs[] = {build_integer(&maker->builder, DTYPE_I64, draw(4)),
                       operand_like(maker, DTYPE_BOOL, (SizeList){0}), x};
    bool is_loop = draw(2);
    Node *node = is_loop ? build_node(&maker->builder, PRIM_Loop, inputs, 3)
                         : build_node(&maker->builder, PRIM_If, inputs + 1, 1);
    for (int i = 0; i < (is_loop ? 1 : 2); i++) {
        Block *block = node_add_block(node);
        Value *start = x;
        if (is_loop) {
            block_add_parameter(block, inputs[0]->type);
            Value *carried = block_add_parameter(block, x->type);
            start = draw(4) ? carried : x;
            block_add_result(block, inputs[1]);
        }
        block_add_result(block, fill_block(maker, block, start));
    }
    return node_add_output(node, x->type);
}

static Value *step(Maker *maker, Value *x) {
    static Value *(*const makers[])(Maker *, Value *) = {
        elementwise, elementwise, elementwise, elementwise,     elementwise,     cast, cast,
        choose,      reshape,     permute,     slice_or_update, slice_or_update, pad,  concat,
        broadcast,   gather,      window,      reduce,          control};
    return ONE_OF(makers)(maker, x);
}

static const char *graph_text(const Graph *graph) {
    Text text = {.arena = test_arena()};
    print_graph(&text, graph, (PrintOptions){0});
    return text_string(&text);
}

static void clean(Graph *graph) {
    simplify(graph);
    hoist_invariants(graph);
    fold_constants(graph, NULL);
    verify_graph(graph, true);
}

Test(simplify, keeps_every_bit_of_random_graphs) {
    for (int i = 0; i < GRAPHS; i++) {
        Maker maker = {.arena = arena_create()};
        Graph *graph = graph_create(maker.arena);
        maker.builder.block = graph->body;
        Size sizes[] = {size_constant(1 + draw(4)), size_constant(1 + draw(3)), size_constant(2)};
        Value *x = operand_like(&maker, ONE_OF(dtypes), (SizeList){sizes, 1 + draw(3)});
        for (int64_t steps = 1 + draw(MOST_STEPS); steps > 0; steps--) {
            PUSH(maker.arena, maker.values, x);
            x = step(&maker, x);
            if (steps == 1 || draw(3) == 0)
                block_add_result(graph->body, x);
        }
        Graph *simple = graph_clone(maker.arena, graph);
        clean(simple);
        Tensor **expected = run_graph(graph, maker.inputs.items);
        Tensor **results = run_graph(simple, maker.inputs.items);
        for (size_t j = 0; j < graph->body->end->input_count; j++)
            if (!same_elements(results[j], expected[j]))
                cr_assert_fail("%s\nbecame\n%s\nwhose result %zu is %s, not %s", graph_text(graph),
                               graph_text(simple), j, tensor_text(results[j]),
                               tensor_text(expected[j]));
        arena_destroy(maker.arena);
    }
}

static Builder start(const char *input, Value **x) {
    Graph *graph = graph_create(test_arena());
    *x = parameter_like(graph, tensor_from(input));
    return (Builder){.block = graph->body};
}

static Value *simplified(const Builder *builder, Value *result) {
    block_add_result(builder->block, result);
    clean(builder->block->graph);
    return builder->block->end->inputs[0];
}

Test(simplify, drops_only_the_identities_that_always_hold) {
    static const struct {
        const char *x;
        Symbol op;
        double number;
        bool is_dropped;
    } rows[] = {
        {"f32[3]", PRIM_add, 0, false},        {"f32[3]", PRIM_add, -0.0, true},
        {"f32[3]", PRIM_sub, 0, true},         {"f32[3]", PRIM_sub, -0.0, false},
        {"f32[3]", PRIM_mul, 0, false},        {"f32[3]", PRIM_mul, 1, true},
        {"i32[3]", PRIM_mul, 0, true},         {"i32[3]", PRIM_add, 0, true},
        {"f32[3]", PRIM_div, 4, true},         {"f32[3]", PRIM_div, 3, false},
        {"f32[3]", PRIM_pow, 2, true},         {"f32[3]", PRIM_pow, 0.5, false},
        {"f32[3]", PRIM_max, -INFINITY, true}, {"f32[3]", PRIM_max, INFINITY, false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Value *x = NULL;
        Builder builder = start(rows[i].x, &x);
        Value *number = build_filled(&builder, x->type, rows[i].number);
        simplified(&builder, build_binary(&builder, rows[i].op, x, number));
        cr_expect_eq(count_nodes(builder.block, rows[i].op), !rows[i].is_dropped, "row %zu", i);
    }
}

Test(simplify, sees_through_a_clamp_of_positions) {
    Value *x = NULL;
    Builder builder = start("f32[200]", &x);
    Value *index = build_iota(&builder, type_shape(x->type), 0);
    index = build_binary(&builder, PRIM_max, index, build_filled(&builder, index->type, 0));
    index = build_binary(&builder, PRIM_min, index, build_filled(&builder, index->type, 199));
    cr_expect_eq(simplified(&builder, build_binary(&builder, PRIM_gather, x, index)), x);
}

Test(simplify, bounds_integers_only_where_nothing_wraps) {
    static const struct {
        DType dtype; /* that a u8 input is cast to */
        Symbol op;
        double number;
        Range range;
    } rows[] = {
        {DTYPE_I64, PRIM_add, 10, {10, 265}},
        {DTYPE_I32, PRIM_sub, 128, {-128, 127}},
        {DTYPE_I32, PRIM_mul, 3, {0, 765}},
        {DTYPE_I32, PRIM_min, 6, {0, 6}},
        {DTYPE_I32, PRIM_max, 6, {6, 255}},
        {DTYPE_U8, PRIM_shift_right, 4, {0, 15}},
        {DTYPE_I8, PRIM_shift_right, 4, {-8, 7}},
        {DTYPE_I8, PRIM_bit_and, 15, {0, 15}},
        {DTYPE_I32, PRIM_bit_xor, 256, {0, 511}},
        {DTYPE_U8, PRIM_add, 1, {0, 255}},
        {DTYPE_I16, PRIM_mul, 200, {INT16_MIN, INT16_MAX}},
    };
    Value *x = NULL;
    Builder builder = start("u8[3]", &x);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Value *wide = build_cast(&builder, x, rows[i].dtype);
        Value *number = build_filled(&builder, wide->type, rows[i].number);
        Range range = value_range(test_arena(), build_binary(&builder, rows[i].op, wide, number));
        cr_expect(range.min == rows[i].range.min && range.max == rows[i].range.max, "row %zu", i);
    }
    Value *wide = build_cast(&builder, x, DTYPE_U64);
    Value *wrapped = build_binary(&builder, PRIM_sub, wide, build_filled(&builder, wide->type, 1));
    cr_expect_not(value_bounds(test_arena(), wrapped, &(Bounds){0}));
}

Test(simplify, transposes_a_product_through_its_operands) {
    Value *x = NULL;
    Builder builder = start("f32[4,3]", &x);
    Value *y = parameter_like(builder.block->graph, tensor_from("f32[4,5]"));
    Value *product =
        build_binary(&builder, PRIM_matmul, build_permute(&builder, x, (int[]){1, 0}), y);
    const Value *result = simplified(&builder, build_permute(&builder, product, (int[]){1, 0}));
    cr_assert(match_op(result, PRIM_matmul));
    cr_expect(result->node->inputs[0]->node->inputs[0] == y && result->node->inputs[1] == x);
}

Test(simplify, scatters_without_transposing_there_and_back) {
    Value *x = NULL;
    Builder builder = start("f32[2,3,4]", &x);
    Value *inputs[] = {build_permute(&builder, x, (int[]){2, 0, 1}), NULL, NULL, NULL, NULL};
    for (size_t i = 1; i < COUNT_OF(inputs); i++)
        inputs[i] = parameter_like(builder.block->graph, tensor_from(i > 1 ? "i64[5]" : "f32[5]"));
    Attribute combine = attribute_int(ATTR_combine, COMBINE_SUM);
    Value *written = build_primitive(&builder, PRIM_scatter, inputs, COUNT_OF(inputs), &combine, 1);
    const Value *result = simplified(&builder, build_permute(&builder, written, (int[]){1, 2, 0}));
    cr_assert(match_op(result, PRIM_scatter));
    cr_expect(result->node->inputs[0] == x && indices_of(result->node)[2] == inputs[2]);
}

Test(simplify, keeps_a_check_whose_condition_is_otherwise_unused) {
    Value *x = NULL;
    Builder builder = start("f32[]", &x);
    build_check(&builder, build_binary(&builder, PRIM_eq, x, x), "it is NaN", NULL, 0);
    build_unary(&builder, PRIM_exp, x);
    simplified(&builder, x);
    cr_expect_eq(count_nodes(builder.block, PRIM_check), 1);
    cr_expect_eq(count_nodes(builder.block, PRIM_exp), 0);
}

/* Each result is large enough to be a batch, and needs the one before it. */
Test(fold_constants, threads_compute_results_that_share_their_operands) {
    enum { RESULTS = 9, ELEMENTS = 300001 };
    Arena *arena = test_arena();
    Tensor *ramp = tensor_give(arena, tensor_create(DTYPE_F32, 1, (int64_t[]){ELEMENTS}));
    for (int i = 0; i < ELEMENTS; i++)
        ((float *)ramp->data)[i] = (float)i;
    ConstantPool *pool = constant_pool_create(arena, 3);
    /* The second graph finds the first half of its results in the pool. */
    for (int count = RESULTS; count <= 2 * RESULTS; count += RESULTS) {
        Graph *graph = graph_create(arena);
        Builder builder = {.block = graph->body};
        Value *x = build_constant(&builder, ramp);
        for (int i = 0; i < count; i++) {
            x = build_binary(&builder, PRIM_add, x, build_filled(&builder, x->type, 1));
            block_add_result(graph->body, x);
        }
        fold_constants(graph, pool);
        for (int i = 0; i < count; i++) {
            const Node *constant = match_op(graph->body->end->inputs[i], PRIM_constant);
            cr_assert(constant);
            const float *elements = node_tensor(constant, ATTR_value)->data;
            int wrong = 0;
            for (int j = 0; j < ELEMENTS; j++)
                wrong += elements[j] != (float)(j + i + 1);
            cr_expect_eq(wrong, 0);
        }
        cr_expect_eq(constant_pool_added_bytes(pool), count * tensor_bytes(ramp));
    }
}
