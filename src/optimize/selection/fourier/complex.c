#include "optimize/selection/fourier/complex.h"

#include <math.h>

enum {
    LONGEST_DIRECT_TABLE = 1 << 14,
    LONGEST_STORED_TABLE = 1 << 20, /* a longer one is computed by each run */
    TABLE_ROW = 128,
};

static Value *slice_axis(Rewriter *rewriter, Value *x, int axis, Size start, int64_t step,
                         Size count) {
    Size starts[MAX_RANK] = {0};
    Size steps[MAX_RANK];
    Size sizes[MAX_RANK];
    for (int i = 0; i < x->type->rank; i++) {
        steps[i] = size_constant(i == axis ? step : 1);
        sizes[i] = i == axis ? count : extent_of(x, i);
    }
    starts[axis] = start;
    return build_slice(&rewriter->builder, x, starts, steps, sizes);
}

ComplexValue unstack_parts(Rewriter *rewriter, Value *stacked, bool is_last) {
    int axis = is_last ? stacked->type->rank - 1 : 0;
    Value *parts[2];
    for (int part = 0; part < 2; part++) {
        Value *half = slice_axis(rewriter, stacked, axis, size_constant(part), 1, size_constant(1));
        parts[part] = build_regroup(rewriter, half, axis, 1, (SizeList){0});
    }
    return (ComplexValue){parts[0], parts[1]};
}

Value *stack_parts(Rewriter *rewriter, ComplexValue z, bool is_last) {
    int axis = is_last ? z.real->type->rank : 0;
    Value *parts[] = {z.real, z.imaginary};
    for (int part = 0; part < 2; part++)
        parts[part] = build_regroup(rewriter, parts[part], axis, 0, SHAPE(size_constant(1)));
    return build_concat(&rewriter->builder, parts, 2, axis);
}

ComplexValue complex_move_axis(Rewriter *rewriter, ComplexValue z, int from, int to) {
    z.real = build_move_axis(rewriter, z.real, from, to);
    z.imaginary = z.imaginary ? build_move_axis(rewriter, z.imaginary, from, to) : NULL;
    return z;
}

ComplexValue complex_reshape(Rewriter *rewriter, ComplexValue z, SizeList shape) {
    z.real = build_reshape(&rewriter->builder, z.real, shape);
    z.imaginary = z.imaginary ? build_reshape(&rewriter->builder, z.imaginary, shape) : NULL;
    return z;
}

ComplexValue complex_slice(Rewriter *rewriter, ComplexValue z, int axis, Size start, int64_t step,
                           Size count) {
    z.real = slice_axis(rewriter, z.real, axis, start, step, count);
    z.imaginary = z.imaginary ? slice_axis(rewriter, z.imaginary, axis, start, step, count) : NULL;
    return z;
}

ComplexValue complex_pad(Rewriter *rewriter, ComplexValue z, int axis, Size size) {
    Builder *builder = &rewriter->builder;
    Size low[MAX_RANK] = {0};
    Size high[MAX_RANK] = {0};
    high[axis] = size_sub(rewriter->arena, size, extent_of(z.real, axis));
    Value *zero = build_real(builder, z.real->type->dtype, 0);
    z.real = build_pad(builder, z.real, zero, low, high);
    z.imaginary = z.imaginary ? build_pad(builder, z.imaginary, zero, low, high) : NULL;
    return z;
}

ComplexValue complex_cast(Rewriter *rewriter, ComplexValue z, DType dtype) {
    z.real = build_cast(&rewriter->builder, z.real, dtype);
    z.imaginary = build_cast(&rewriter->builder, z.imaginary, dtype);
    return z;
}

ComplexValue complex_conjugate(Rewriter *rewriter, ComplexValue z) {
    z.imaginary = z.imaginary ? build_unary(&rewriter->builder, PRIM_neg, z.imaginary) : NULL;
    return z;
}

ComplexValue complex_scale(Rewriter *rewriter, ComplexValue z, Value *factor) {
    Builder *builder = &rewriter->builder;
    z.real = with_value(builder, PRIM_mul, z.real, factor);
    z.imaginary = z.imaginary ? with_value(builder, PRIM_mul, z.imaginary, factor) : NULL;
    return z;
}

ComplexValue complex_multiply(Rewriter *rewriter, ComplexValue z, ComplexValue factor) {
    Builder *builder = &rewriter->builder;
    ComplexValue along = complex_scale(rewriter, z, factor.real);
    ComplexValue across = complex_scale(rewriter, z, factor.imaginary);
    if (!z.imaginary)
        return (ComplexValue){along.real, across.real};
    along.real = build_binary(builder, PRIM_sub, along.real, across.imaginary);
    along.imaginary = build_binary(builder, PRIM_add, along.imaginary, across.real);
    return along;
}

Value *build_along(Rewriter *rewriter, Value *vector, const Value *model, int axis) {
    Size sizes[MAX_RANK];
    for (int i = 0; i < model->type->rank; i++)
        sizes[i] = i == axis ? extent_of(vector, 0) : size_constant(1);
    vector = build_reshape(&rewriter->builder, vector, (SizeList){sizes, model->type->rank});
    return build_broadcast(&rewriter->builder, vector, type_shape(model->type));
}

/* The angle is measured from the nearest quarter turn, where it loses no digits. */
ComplexValue build_unit_roots(Rewriter *rewriter, Value *turns, Size order) {
    Builder *builder = &rewriter->builder;
    Value *whole = build_cast(builder, build_size(builder, order), DTYPE_F64);
    Value *fourfold = with_number(builder, PRIM_mul, build_cast(builder, turns, DTYPE_F64), 4);
    Value *quarters =
        build_unary(builder, PRIM_round, with_value(builder, PRIM_div, fourfold, whole));
    Value *rest =
        build_binary(builder, PRIM_sub, fourfold, with_value(builder, PRIM_mul, quarters, whole));
    Value *angle =
        with_number(builder, PRIM_mul, with_value(builder, PRIM_div, rest, whole), M_PI_2);
    Value *cosine = build_unary(builder, PRIM_cos, angle);
    Value *sine = build_unary(builder, PRIM_sin, angle);
    /* For 0 to 4 quarters, these are 1 0 -1 0 1 and 0 -1 0 1 0. */
    ComplexValue base;
    Value *distance = build_unary(builder, PRIM_abs, with_number(builder, PRIM_sub, quarters, 2));
    base.real = with_number(builder, PRIM_sub, distance, 1);
    base.imaginary = build_select(builder, with_number(builder, PRIM_eq, distance, 1),
                                  with_number(builder, PRIM_sub, quarters, 2),
                                  build_filled(builder, quarters->type, 0));
    return complex_multiply(rewriter, base,
                            complex_conjugate(rewriter, (ComplexValue){cosine, sine}));
}

ComplexValue complex_store(Rewriter *rewriter, ComplexValue z) {
    return (ComplexValue){build_materialized(rewriter, z.real),
                          build_materialized(rewriter, z.imaginary)};
}

/* The outer product of two short tables, which takes few sines. */
static ComplexValue multiply_tables(Rewriter *rewriter, Size order) {
    Builder *builder = &rewriter->builder;
    Size row = size_constant(TABLE_ROW);
    Size rows = size_ceildiv(rewriter->arena, order, row);
    Value *index = build_iota(builder, SHAPE(size_offset(rows, TABLE_ROW)), 0);
    Value *row_starts =
        with_number(builder, PRIM_mul, with_number(builder, PRIM_sub, index, TABLE_ROW), TABLE_ROW);
    Value *turns =
        build_select(builder, with_number(builder, PRIM_lt, index, TABLE_ROW), index, row_starts);
    ComplexValue both = complex_store(rewriter, build_unit_roots(rewriter, turns, order));
    ComplexValue roots = complex_reshape(rewriter, complex_slice(rewriter, both, 0, row, 1, rows),
                                         SHAPE(rows, size_constant(1)));
    roots.real = build_broadcast(builder, roots.real, SHAPE(rows, row));
    roots.imaginary = build_broadcast(builder, roots.imaginary, SHAPE(rows, row));
    return complex_multiply(rewriter, roots,
                            complex_slice(rewriter, both, 0, size_constant(0), 1, row));
}

ComplexValue build_root_table(Rewriter *rewriter, Size order, DType dtype) {
    ComplexValue roots =
        is_constant_at_most(order, LONGEST_DIRECT_TABLE)
            ? build_unit_roots(rewriter, build_iota(&rewriter->builder, SHAPE(order), 0), order)
            : multiply_tables(rewriter, order);
    roots = complex_cast(rewriter, roots, dtype);
    if (is_constant_at_most(order, LONGEST_STORED_TABLE)) {
        roots = complex_store(rewriter, roots);
    } else {
        const Type *type = roots.real->type;
        roots.real = build_kernel_node(rewriter, KERNEL_materialize, &roots.real, 1, type);
        roots.imaginary =
            build_kernel_node(rewriter, KERNEL_materialize, &roots.imaginary, 1, type);
    }
    return complex_reshape(rewriter, roots, SHAPE(type_count(rewriter->arena, roots.real->type)));
}
