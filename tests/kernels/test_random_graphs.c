/* Random primitive graphs, compiled and compared with the reference loops. Every operation is exact
 * on whole numbers, and a value is clamped before it can outgrow a float. Integers wrap alike in
 * any order, so those of 64 bits may be of any size.
 *
 * GRAPH_SEEDS=FIRST,COUNT picks other graphs. With a count of 1, the fused graph is printed,
 * or the LLVM IR if GRAPH_LLVM is set. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/print.h"
#include "kernels/sketch.h"
#include "support/memory.h"

enum { MOST_ELEMENTS = 60000, MOST_AXES = 5, LARGEST_EXACT = 1 << 22, MOST_DEPTH = 2 };

typedef struct {
    Sketch *sketch;
    Builder *builder;
    Arena *arena;
    DType dtype;
    Size symbols[2];
    bool is_symbolic;
    ValueVector values; /* in scope */
    Map bounds;
    int depth;
} Maker;

static int draw(const Maker *maker, int64_t bound) {
    return (int)sketch_draw(maker->sketch, bound);
}

static double count_of(const Maker *maker, SizeList shape) {
    double count = 1;
    for (size_t i = 0; i < shape.count; i++) {
        int64_t size = size_evaluate(shape.items[i], maker->sketch->variables);
        count *= size > 1 ? (double)size : 1;
    }
    return count;
}

static bool has_room(const Maker *maker, const Value *x, double factor) {
    return count_of(maker, type_shape(x->type)) * factor <= MOST_ELEMENTS &&
           x->type->rank < MOST_AXES;
}

static double bound_of(const Maker *maker, const Value *x) {
    const double *bound = map_get(&maker->bounds, x);
    return bound ? *bound : LARGEST_INPUT;
}

static Value *bounded(Maker *maker, Value *x, double bound) {
    map_put(maker->arena, &maker->bounds, x, COPY_ARRAY(maker->arena, double, &bound, 1));
    return x;
}

static Value *clamped(Maker *maker, Value *x) {
    x = apply_number(maker->sketch, PRIM_max,
                     apply_number(maker->sketch, PRIM_min, x, LARGEST_INPUT), -LARGEST_INPUT);
    return bounded(maker, x, LARGEST_INPUT);
}

/* The value, clamped if it could not grow by the factor. */
static Value *small(Maker *maker, Value *x, double factor) {
    return bound_of(maker, x) * factor > LARGEST_EXACT ? clamped(maker, x) : x;
}

static Size random_size(Maker *maker) {
    static const int64_t sizes[] = {1, 2, 3, 3, 4, 5, 7, 8, 12, 16, 17, 32, 33, 64, 100, 640};
    if (maker->is_symbolic && draw(maker, 3) == 0)
        return maker->symbols[draw(maker, 2)];
    return size_constant(sizes[draw(maker, COUNT_OF(sizes))]);
}

static bool is_known_at_entry(const Maker *maker, Size size) {
    for (size_t i = COUNT_OF(maker->symbols); i < maker->sketch->graph->variables.count; i++)
        if (size_mentions(size, i))
            return false;
    return true;
}

static Value *fresh_input(Maker *maker, DType dtype, SizeList shape, bool may_broadcast) {
    Size sizes[MAX_RANK];
    for (size_t i = 0; i < shape.count; i++) {
        bool stretches =
            !is_known_at_entry(maker, shape.items[i]) || (may_broadcast && draw(maker, 3) == 0);
        sizes[i] = stretches ? size_constant(1) : shape.items[i];
    }
    return build_broadcast(
        maker->builder, sketch_input(maker->sketch, dtype, (SizeList){sizes, shape.count}), shape);
}

static bool stretches_to(const Type *type, SizeList shape) {
    bool fits = (size_t)type->rank == shape.count;
    for (int i = 0; fits && i < type->rank; i++)
        fits = size_is(type->sizes[i], 1) || size_equal(type->sizes[i], shape.items[i]);
    return fits;
}

static Value *partner(Maker *maker, SizeList shape) {
    for (size_t i = maker->values.count; i-- > 0;) {
        Value *value = maker->values.items[i];
        if (stretches_to(value->type, shape) && draw(maker, 2))
            return bounded(maker, build_broadcast(maker->builder, value, shape),
                           bound_of(maker, value));
    }
    if (shape.count && draw(maker, 4) == 0)
        return bounded(
            maker,
            build_cast(maker->builder,
                       build_iota(maker->builder, shape, draw(maker, (int64_t)shape.count)),
                       maker->dtype),
            MOST_ELEMENTS);
    return fresh_input(maker, maker->dtype, shape, true);
}

static Value *arithmetic(Maker *maker, Value *x) {
    static const Symbol operators[] = {PRIM_add, PRIM_sub, PRIM_max, PRIM_min, PRIM_mul, PRIM_mul};
    Symbol op = operators[draw(maker, COUNT_OF(operators))];
    Value *y = small(maker, partner(maker, type_shape(x->type)), op == PRIM_mul ? 1024 : 2);
    x = small(maker, x, op == PRIM_mul ? bound_of(maker, y) : 2);
    double bound = op == PRIM_mul ? bound_of(maker, x) * bound_of(maker, y)
                                  : bound_of(maker, x) + bound_of(maker, y);
    return bounded(maker, build_binary(maker->builder, op, x, y), bound);
}

static Value *costly(Maker *maker, Value *x) {
    if (!dtype_is_float(maker->dtype))
        return apply_number(maker->sketch, PRIM_div, x, 3);
    return build_unary(
        maker->builder, PRIM_floor,
        build_unary(maker->builder, PRIM_sqrt, build_unary(maker->builder, PRIM_abs, x)));
}

static Value *selection(Maker *maker, Value *x) {
    static const Symbol comparisons[] = {PRIM_lt, PRIM_le, PRIM_eq, PRIM_ne};
    SizeList shape = type_shape(x->type);
    Value *y = partner(maker, shape);
    Value *sides[] = {x, y};
    for (int i = 0; i < 2 && shape.count && x->id % 3 == 0; i++)
        sides[i] = build_iota(maker->builder, shape, draw(maker, (int64_t)shape.count));
    Value *condition = draw(maker, 4) ? build_binary(maker->builder, comparisons[draw(maker, 4)],
                                                     sides[0], sides[1])
                                      : fresh_input(maker, DTYPE_BOOL, shape, true);
    return bounded(maker, build_select(maker->builder, condition, x, y),
                   bound_of(maker, x) + bound_of(maker, y));
}

static Combine random_combine(const Maker *maker) {
    return draw(maker, 2) ? COMBINE_SUM : draw(maker, 2) ? COMBINE_MAX : COMBINE_MIN;
}

static Value *reduction(Maker *maker, Value *x) {
    double count = count_of(maker, type_shape(x->type));
    uint32_t axes = draw(maker, 2) ? 1 << draw(maker, x->type->rank)
                                   : 1 + draw(maker, (1 << x->type->rank) - 1);
    x = small(maker, x, 2 * count);
    Combine combine = random_combine(maker);
    Value *total =
        bounded(maker, build_reduce(maker->builder, x, axes, combine), bound_of(maker, x) * count);
    if (combine != COMBINE_SUM)
        total = clamped(maker, total);
    if (draw(maker, 2))
        return total;
    PUSH(maker->arena, maker->values, total);
    return bounded(maker, apply(maker->sketch, PRIM_sub, x, total),
                   bound_of(maker, x) + bound_of(maker, total));
}

static Value *permutation(Maker *maker, Value *x) {
    int axes[MAX_RANK];
    for (int i = 0; i < x->type->rank; i++) {
        int other = draw(maker, i + 1);
        axes[i] = other == i ? i : axes[other];
        axes[other] = i;
    }
    return build_permute(maker->builder, x, axes);
}

/* Joins two axes, or splits one, perhaps by 1. */
static Value *reshaping(Maker *maker, Value *x) {
    int rank = x->type->rank;
    int axis = draw(maker, rank);
    bool joins = axis + 1 < rank && (rank == MOST_AXES || draw(maker, 2));
    Size sizes[MAX_RANK];
    Size size = x->type->sizes[axis];
    for (int i = 0; i < rank; i++)
        sizes[i <= axis ? i : joins ? i - 1 : i + 1] = x->type->sizes[i];
    if (joins) {
        sizes[axis] = size_mul(maker->arena, size, x->type->sizes[axis + 1]);
        return build_reshape(maker->builder, x, (SizeList){sizes, rank - 1});
    }
    int64_t factor = 1 + draw(maker, 16);
    while (!size_is(size_mod(maker->arena, size, size_constant(factor)), 0))
        factor--;
    int place = draw(maker, 2);
    sizes[axis + place] = size_constant(factor);
    sizes[axis + 1 - place] = size_floordiv(maker->arena, size, size_constant(factor));
    return rank == MOST_AXES ? x : build_reshape(maker->builder, x, (SizeList){sizes, rank + 1});
}

static Value *stretching(Maker *maker, Value *x) {
    Size sizes[MAX_RANK];
    int axis = draw(maker, x->type->rank + 1);
    for (int i = 0; i < x->type->rank; i++)
        sizes[i + (i >= axis)] = x->type->sizes[i];
    Size size = random_size(maker);
    if (!has_room(maker, x, count_of(maker, (SizeList){&size, 1})))
        return x;
    SizeList shape = {sizes, x->type->rank + 1};
    sizes[axis] = size_constant(1);
    x = bounded(maker, build_reshape(maker->builder, x, shape), bound_of(maker, x));
    sizes[axis] = size;
    return arithmetic(
        maker, bounded(maker, build_broadcast(maker->builder, x, shape), bound_of(maker, x)));
}

typedef struct {
    Size starts[MAX_RANK];
    Size steps[MAX_RANK];
    Size shape[MAX_RANK];
} Part;

static Part random_part(Maker *maker, const Type *type) {
    Part part = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        Size size = type->sizes[axis];
        Size half = size_floordiv(maker->arena, size, size_constant(2));
        int kind = draw(maker, 8);
        part.steps[axis] = size_constant(kind == 0 ? -1 : kind == 1 ? 2 : 1);
        part.starts[axis] = kind == 0 ? size_offset(size, -1) : kind == 2 ? half : size_constant(0);
        part.shape[axis] = kind >= 1 && kind <= 3 ? half : size;
        if (size_is(part.shape[axis], 0) && draw(maker, 8))
            part.shape[axis] = size;
    }
    return part;
}

static Value *slicing(Maker *maker, Value *x) {
    Part part = random_part(maker, x->type);
    return build_slice(maker->builder, x, part.starts, part.steps, part.shape);
}

static Value *updating(Maker *maker, Value *x) {
    Part part = random_part(maker, x->type);
    Value *old = bounded(maker, build_slice(maker->builder, x, part.starts, part.steps, part.shape),
                         bound_of(maker, x));
    Value *update = draw(maker, 2) ? arithmetic(maker, old) : partner(maker, type_shape(old->type));
    if (draw(maker, 4) == 0 && size_equal(part.shape[0], x->type->sizes[0])) {
        part.starts[0] = size_constant(0);
        part.steps[0] = size_constant(1);
    }
    return bounded(maker, build_update_slice(maker->builder, x, update, part.starts, part.steps),
                   bound_of(maker, x) + bound_of(maker, update));
}

static Value *padding(Maker *maker, Value *x) {
    Size amounts[2][MAX_RANK] = {0};
    for (int i = 0; i < 3; i++)
        amounts[draw(maker, 2)][draw(maker, x->type->rank)] = size_constant(draw(maker, 3));
    Value *fill = build_real(maker->builder, maker->dtype, draw(maker, 2));
    return has_room(maker, x, 4) ? build_pad(maker->builder, x, fill, amounts[0], amounts[1]) : x;
}

static Value *joining(Maker *maker, Value *x) {
    Value *parts[] = {x, partner(maker, type_shape(x->type)), x};
    if (!has_room(maker, x, 3))
        return x;
    return bounded(
        maker, build_concat(maker->builder, parts, 2 + draw(maker, 2), draw(maker, x->type->rank)),
        bound_of(maker, x) + bound_of(maker, parts[1]));
}

static Value *windowing(Maker *maker, Value *x) {
    int axis = draw(maker, x->type->rank);
    int64_t size = 2 + draw(maker, 2);
    int64_t step = 1 + draw(maker, 2);
    if (size_range(x->type->sizes[axis]).min < size || !has_room(maker, x, 3))
        return x;
    Size count = size_offset(
        size_floordiv(maker->arena, size_offset(x->type->sizes[axis], -size), size_constant(step)),
        1);
    Attribute attributes[] = {attribute_int(ATTR_axis, axis), attribute_size(ATTR_count, count),
                              attribute_int(ATTR_size, size), attribute_int(ATTR_step, step),
                              attribute_int(ATTR_dilation, 1)};
    return build_primitive(maker->builder, PRIM_window, &x, 1, attributes, COUNT_OF(attributes));
}

/* One index for each axis, of which one or two come from data and may be out of range. */
static void random_indices(Maker *maker, SizeList shape, Value **indices) {
    for (size_t axis = 0; axis < shape.count; axis++)
        indices[axis] = build_iota(maker->builder, shape, (int)axis);
    for (int i = draw(maker, 2); i < 2; i++)
        indices[draw(maker, (int64_t)shape.count)] =
            build_cast(maker->builder, partner(maker, shape), DTYPE_I64);
}

static Value *gathering(Maker *maker, Value *x) {
    Value *inputs[MAX_RANK + 1] = {x};
    random_indices(maker, (SizeList){random_part(maker, x->type).shape, x->type->rank}, inputs + 1);
    return build_primitive(maker->builder, PRIM_gather, inputs, x->type->rank + 1, NULL, 0);
}

static Value *scattering(Maker *maker, Value *x) {
    Part part = random_part(maker, x->type);
    SizeList shape = {part.shape, x->type->rank};
    double count = count_of(maker, shape);
    Value *inputs[MAX_RANK + 2] = {small(maker, x, 2),
                                   small(maker, partner(maker, shape), 2 * count)};
    random_indices(maker, shape, inputs + 2);
    Attribute combine =
        attribute_int(ATTR_combine, draw(maker, 3) ? random_combine(maker) : COMBINE_REPLACE);
    return bounded(
        maker, build_primitive(maker->builder, PRIM_scatter, inputs, shape.count + 2, &combine, 1),
        bound_of(maker, inputs[0]) + count * bound_of(maker, inputs[1]));
}

static Value *scanning(Maker *maker, Value *x) {
    double count = count_of(maker, type_shape(x->type));
    x = small(maker, x, count);
    Attribute attributes[] = {attribute_int(ATTR_axis, draw(maker, x->type->rank)),
                              attribute_int(ATTR_combine, random_combine(maker))};
    return bounded(maker, build_primitive(maker->builder, PRIM_scan, &x, 1, attributes, 2),
                   bound_of(maker, x) * count);
}

static Value *sorting(Maker *maker, Value *x) {
    Attribute attributes[] = {attribute_int(ATTR_axis, draw(maker, x->type->rank)),
                              attribute_int(ATTR_descending, draw(maker, 2))};
    Value *order = build_primitive(maker->builder, PRIM_argsort, &x, 1, attributes, 2);
    return bounded(maker, build_cast(maker->builder, order, maker->dtype), MOST_ELEMENTS);
}

static Value *multiplying(Maker *maker, Value *x) {
    int rank = x->type->rank;
    Size sizes[MAX_RANK];
    for (int i = 0; i < rank; i++)
        sizes[i] = x->type->sizes[i + (i == rank - 2)];
    sizes[rank - 1] = size_constant(1 + draw(maker, 20));
    if (rank < 2 || !has_room(maker, x, 20))
        return x;
    double growth = LARGEST_INPUT * count_of(maker, (SizeList){&sizes[rank - 2], 1});
    x = small(maker, x, growth);
    Value *right = fresh_input(maker, maker->dtype, (SizeList){sizes, rank}, false);
    return bounded(maker, build_binary(maker->builder, PRIM_matmul, x, right),
                   bound_of(maker, x) * growth);
}

static Value *scalar_of(Maker *maker, Value *x) {
    Value *total =
        build_reduce(maker->builder, clamped(maker, x), (1U << x->type->rank) - 1, COMBINE_SUM);
    return build_cast(maker->builder, build_reshape(maker->builder, total, (SizeList){NULL, 0}),
                      DTYPE_I64);
}

/* The leading part of an axis, of a length that depends on the data. */
static Value *truncating(Maker *maker, Value *x) {
    Graph *graph = maker->sketch->graph;
    size_t index = graph->variables.count;
    Value *length = apply_number(maker->sketch, PRIM_bit_and, scalar_of(maker, x), 15);
    if (index == MOST_VARIABLES)
        return x;
    Size variable =
        graph_add_variable(graph, NULL, (Range){0, draw(maker, 2) ? 15 : INT64_MAX}, false);
    maker->sketch->variables[index] = 15;
    build_bind(maker->builder, length, variable);
    int axis = draw(maker, x->type->rank);
    if (x->type->rank == 1 && draw(maker, 2))
        return partner(maker, (SizeList){&variable, 1});
    return build_narrow(maker->builder, x, axis, size_constant(0),
                        size_min(maker->arena, variable, x->type->sizes[axis]));
}

static void make_values(Maker *maker, int count);

/* A value of the model's type, from those made last. */
static Value *result_like(Maker *maker, const Value *model) {
    Value *result = partner(maker, type_shape(model->type));
    if (bound_of(maker, result) > LARGEST_INPUT)
        result = clamped(maker, result);
    return model->type->rank && draw(maker, 4) == 0
               ? build_update_slice(maker->builder, result,
                                    build_slice(maker->builder, result, (Size[MAX_RANK]){0}, NULL,
                                                result->type->sizes),
                                    (Size[MAX_RANK]){0}, NULL)
               : result;
}

static Value *branching(Maker *maker, Value *x) {
    Builder *builder = maker->builder;
    Value *condition = apply_number(maker->sketch, PRIM_lt, scalar_of(maker, x), 0);
    Node *node = build_node(builder, PRIM_If, &condition, 1);
    size_t scope = maker->values.count;
    for (int side = 0; side < 2; side++) {
        builder->block = node_add_block(node);
        make_values(maker, draw(maker, 4));
        for (int i = 0; i < 2; i++)
            block_add_result(builder->block, result_like(maker, x));
        maker->values.count = scope;
    }
    builder->block = node->block;
    PUSH(maker->arena, maker->values, node_add_output(node, x->type));
    return bounded(maker, node_add_output(node, x->type), LARGEST_INPUT);
}

static Value *looping(Maker *maker, Value *x) {
    Value *carried[] = {result_like(maker, x), result_like(maker, x)};
    Node *loop = begin_loop(maker->sketch, build_integer(maker->builder, DTYPE_I64, draw(maker, 5)),
                            carried, 2);
    size_t scope = maker->values.count;
    for (int i = 0; i < 2; i++)
        PUSH(maker->arena, maker->values, loop->blocks[0]->parameters[i + 1]);
    make_values(maker, 1 + draw(maker, 4));
    for (int i = 0; i < 2; i++)
        carried[i] = result_like(maker, x);
    Value *trip = loop->blocks[0]->parameters[0];
    end_loop(maker->sketch, loop,
             draw(maker, 2) ? NULL : apply_number(maker->sketch, PRIM_lt, trip, 2), carried);
    maker->values.count = scope;
    PUSH(maker->arena, maker->values, loop->outputs[0]);
    return bounded(maker, loop->outputs[1], LARGEST_INPUT);
}

static void make_values(Maker *maker, int count) {
    static Value *(*const makers[])(Maker *, Value *) = {
        arithmetic, arithmetic,  arithmetic, arithmetic, arithmetic, costly,
        costly,     selection,   reduction,  reduction,  reduction,  permutation,
        reshaping,  reshaping,   stretching, slicing,    updating,   updating,
        padding,    joining,     windowing,  gathering,  scattering, scanning,
        sorting,    multiplying, truncating, branching,  looping};
    maker->depth++;
    for (int i = 0; i < count; i++) {
        size_t back = draw(maker, 3) ? 0 : draw(maker, (int64_t)maker->values.count);
        Value *x = maker->values.items[maker->values.count - 1 - back];
        Value *y =
            makers[draw(maker, COUNT_OF(makers) - (maker->depth > MOST_DEPTH ? 2 : 0))](maker, x);
        if (!map_get(&maker->bounds, y))
            bounded(maker, y, bound_of(maker, x));
        PUSH(maker->arena, maker->values, y);
    }
    maker->depth--;
}

static Sketch *make_graph(Arena *arena, uint64_t seed) {
    static const DType dtypes[] = {DTYPE_F32, DTYPE_F32, DTYPE_F32,
                                   DTYPE_F64, DTYPE_I32, DTYPE_I64};
    static const int64_t lengths[] = {0, 1, 2, 5, 8, 13, 40, 67, 300};
    Sketch *sketch = sketch_create(arena, seed);
    Maker maker = {sketch, &sketch->builder, arena,
                   .dtype = dtypes[sketch_draw(sketch, COUNT_OF(dtypes))]};
    sketch->has_wide_integers = seed % 2;
    maker.is_symbolic = draw(&maker, 2);
    for (size_t i = 0; i < COUNT_OF(maker.symbols); i++)
        maker.symbols[i] = sketch_variable(sketch, lengths[draw(&maker, COUNT_OF(lengths))]);
    Size sizes[MAX_RANK];
    SizeList shape = {sizes, 1 + draw(&maker, 4)};
    do {
        for (size_t i = 0; i < shape.count; i++)
            sizes[i] = random_size(&maker);
    } while (count_of(&maker, shape) > MOST_ELEMENTS);
    Value *input = sketch_input(sketch, maker.dtype, shape);
    PUSH(arena, maker.values, input);
    make_values(&maker, 2 + draw(&maker, 12));
    sketch_output(sketch, maker.values.items[maker.values.count - 1]);
    for (int i = draw(&maker, 3); i > 0; i--)
        sketch_output(sketch, maker.values.items[draw(&maker, (int64_t)maker.values.count)]);
    if (draw(&maker, 3) == 0)
        sketch_update(sketch, input, partner(&maker, shape));
    return sketch;
}

typedef struct {
    Arena *arena;
    uint64_t seed;
    bool prints;
    const char *difference;
} Case;

static void check_case(void *context) {
    Case *item = context;
    Sketch *sketch = make_graph(item->arena, item->seed);
    Target target = *host_target();
    target.vector_bytes = item->seed % 4 == 3 ? target.vector_bytes : 16 << item->seed % 4;
    /* What is done for tensors that outgrow the cache then happens to these too. */
    target.l2_bytes = item->seed % 3 ? target.l2_bytes : 4096;
    if (item->prints) {
        Text text = {.arena = item->arena};
        print_graph(&text, sketch->graph, (PrintOptions){0});
        fprintf(stderr, "s0 = %ld, s1 = %ld\n%s", sketch->variables[0], sketch->variables[1],
                text.data);
        text.length = 0;
        codegen_dump(&text, sketch->graph, &(CompileOptions){.target = &target},
                     getenv("GRAPH_LLVM") ? DUMP_LLVM : DUMP_FUSED);
        fputs(text.data, stderr);
    }
    item->difference = sketch_difference(sketch, &target);
}

Test(random_graphs, a_last_bit_or_a_lost_infinity_is_a_difference) {
    Sketch *sketch = sketch_create(test_arena(), 1);
    sketch->tolerance = 1e-5;
    Tensor *pair[2];
    for (int i = 0; i < 2; i++) {
        pair[i] = tensor_give(test_arena(), tensor_create(DTYPE_I64, 0, NULL));
        element_from_integer(DTYPE_I64, pair[i]->data, INT64_MAX - i);
    }
    cr_expect_not_null(sketch_compare(sketch, pair[0], pair[1]));
    for (int i = 0; i < 2; i++) {
        pair[i] = tensor_give(test_arena(), tensor_create(DTYPE_F32, 0, NULL));
        element_from_real(DTYPE_F32, pair[i]->data, i ? INFINITY : 1);
    }
    cr_expect_not_null(sketch_compare(sketch, pair[0], pair[1]));
}

Test(random_graphs, match_the_reference) {
    char *rest = getenv("GRAPH_SEEDS");
    uint64_t first = rest ? strtoull(rest, &rest, 10) : 1;
    uint64_t count = rest ? strtoull(rest + 1, NULL, 10) : 150;
    for (uint64_t seed = first; seed < first + count; seed++) {
        Case item = {arena_create(), seed, count == 1, NULL};
        if (rest)
            fprintf(stderr, "seed %lu\n", seed);
        Error *error = attempt(check_case, &item);
        cr_expect(!error && !item.difference, "seed %lu: %s", seed,
                  error ? error->message : item.difference);
        error_destroy(error);
        arena_destroy(item.arena);
    }
}
