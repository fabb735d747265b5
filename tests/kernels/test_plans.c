/* The ways of running loops that only large or repetitive graphs call for. */
#include "kernels/sketch.h"
#include "optimize/memory/allocation.h"

static Sketch *new_sketch(void) {
    return sketch_create(test_arena(), 1);
}

static void check_with_small_cache(Sketch *sketch) {
    Target target = *host_target();
    target.l2_bytes = 4096;
    const char *difference = sketch_difference(sketch, &target);
    cr_expect_null(difference, "%s", difference);
}

static void output_reductions(Sketch *sketch, Value *x, uint32_t axes) {
    sketch_output(sketch, build_reduce(&sketch->builder, x, axes, COMBINE_SUM));
    sketch_output(sketch, build_reduce(&sketch->builder, apply_number(sketch, PRIM_sub, x, 9), axes,
                                       COMBINE_MAX));
}

Test(plans, columns_are_reduced_in_chunks_of_rows) {
    Sketch *sketch = new_sketch();
    Value *x = sketch_input(sketch, DTYPE_F32, SHAPE(2, 203, 131));
    output_reductions(sketch, x, 2);
    output_reductions(sketch, x, 3);
    sketch_output(sketch,
                  apply(sketch, PRIM_sub, x, build_reduce(&sketch->builder, x, 4, COMBINE_SUM)));
    check_with_small_cache(sketch);
}

/* The sizes of a run need not be those that the plan was made for. */
Test(plans, stages_serve_any_size) {
    static const int64_t lengths[] = {0, 1, 63, 64, 517};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Sketch *sketch = new_sketch();
        Size shape[] = {sketch_variable(sketch, lengths[i]), size_constant(130)};
        sketch->graph->variables.items[0].has_hint = true;
        sketch->graph->variables.items[0].hint = 100000;
        output_reductions(sketch, sketch_input(sketch, DTYPE_F32, (SizeList){shape, 2}), 1);
        output_reductions(sketch, sketch_input(sketch, DTYPE_I32, (SizeList){shape, 1}), 1);
        check_with_small_cache(sketch);
    }
}

Test(plans, a_long_reduction_needs_no_factor) {
    Sketch *sketch = new_sketch();
    output_reductions(sketch, sketch_input(sketch, DTYPE_F32, SHAPE(70001)), 1);
    output_reductions(sketch, sketch_input(sketch, DTYPE_F64, SHAPE(2003, 37)), 1);
    sketch_check(sketch);
}

Test(plans, transposes_run_in_blocks) {
    Sketch *sketch = new_sketch();
    for (int i = 0; i < 2; i++) {
        DType dtype = i ? DTYPE_I64 : DTYPE_F32;
        Value *x = sketch_input(sketch, dtype, SHAPE(2, 131, 70));
        Value *turned = build_permute(&sketch->builder, x, (int[]){0, 2, 1});
        sketch_output(sketch,
                      apply(sketch, PRIM_add, turned, sketch_input(sketch, dtype, SHAPE(70, 131))));
    }
    sketch_check(sketch);
}

Test(plans, a_sort_selects_the_positions_that_are_used) {
    static const int64_t lengths[] = {5, 40, 1003};
    Sketch *sketch = new_sketch();
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        Value *x = sketch_input(sketch, i % 3 ? DTYPE_F32 : DTYPE_I32, SHAPE(3, lengths[i / 2]));
        /* Quotients are many and varied, and some are infinite or NaN. */
        if (i % 3)
            x = apply(sketch, PRIM_div, x, sketch_input(sketch, DTYPE_F32, type_shape(x->type)));
        Attribute attributes[] = {attribute_int(ATTR_axis, 1),
                                  attribute_int(ATTR_descending, (int64_t)i % 2)};
        Value *order = build_primitive(&sketch->builder, PRIM_argsort, &x, 1, attributes, 2);
        sketch_output(sketch, build_narrow(&sketch->builder, order, 1, size_constant(0),
                                           size_constant(i < 2   ? 4
                                                         : i < 4 ? 7
                                                                 : 50)));
    }
    sketch_check(sketch);
}

Test(plans, a_sort_reads_keys_that_a_kernel_has_stored) {
    Sketch *sketch = new_sketch();
    Value *x = apply_number(sketch, PRIM_mul, sketch_input(sketch, DTYPE_F32, SHAPE(2, 700)), -3);
    Attribute attributes[] = {attribute_int(ATTR_axis, 1), attribute_int(ATTR_descending, 1)};
    sketch_output(sketch, build_primitive(&sketch->builder, PRIM_argsort, &x, 1, attributes, 2));
    cr_assert_eq(sketch_schedule(sketch)->kernel_calls.count, 2);
    sketch_check(sketch);
}

Test(plans, groups_that_differ_in_their_numbers_share_a_kernel) {
    Sketch *sketch = new_sketch();
    Value *x = sketch_input(sketch, DTYPE_F32, SHAPE(20, 40));
    for (int row = 1; row < 20; row += 3) {
        Value *part = build_narrow(&sketch->builder, x, 0, size_constant(row), size_constant(1));
        sketch_output(sketch, apply_number(sketch, PRIM_mul, part, row + 1));
    }
    const Schedule *schedule = sketch_schedule(sketch);
    cr_assert_eq(schedule->kernel_calls.count, 7);
    for (size_t i = 1; i < schedule->kernel_calls.count; i++)
        cr_assert_str_eq(schedule->kernel_calls.items[i].name,
                         schedule->kernel_calls.items[0].name);
    sketch_check(sketch);
}

Test(plans, distances_between_all_pairs_read_a_transposed_copy) {
    Sketch *sketch = new_sketch();
    SizeList shape = SHAPE(70, 53, 21);
    Value *points =
        build_broadcast(&sketch->builder, sketch_input(sketch, DTYPE_F32, SHAPE(70, 1, 21)), shape);
    Value *offsets =
        apply(sketch, PRIM_sub, points, sketch_input(sketch, DTYPE_F32, SHAPE(53, 21)));
    Value *squares = apply(sketch, PRIM_mul, offsets, offsets);
    Value *sums = build_reduce(&sketch->builder, squares, 4, COMBINE_SUM);
    sketch_output(sketch, apply(sketch, PRIM_sub, sums,
                                build_reduce(&sketch->builder, sums, 2, COMBINE_MIN)));
    sketch_output(sketch, build_reduce(&sketch->builder, squares, 4, COMBINE_MAX));
    sketch_check(sketch);
}

Test(plans, long_rows_are_sorted_by_digits) {
    static const DType dtypes[] = {DTYPE_F32, DTYPE_F64, DTYPE_I64, DTYPE_U64,
                                   DTYPE_I8,  DTYPE_U8,  DTYPE_BOOL};
    Sketch *sketch = new_sketch();
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        Value *x = sketch_input(sketch, dtypes[i], SHAPE(301, 2));
        if (dtype_is_float(dtypes[i]))
            x = apply(sketch, PRIM_div, x, sketch_input(sketch, dtypes[i], type_shape(x->type)));
        if (dtypes[i] == DTYPE_I64)
            x = apply_number(sketch, PRIM_mul, x, 0x1p61);
        Attribute attributes[] = {attribute_int(ATTR_axis, 0),
                                  attribute_int(ATTR_descending, (int64_t)i % 2)};
        sketch_output(sketch,
                      build_primitive(&sketch->builder, PRIM_argsort, &x, 1, attributes, 2));
    }
    sketch_check(sketch);
}

static Value *build_rows_index(Sketch *sketch, Size edges, Size columns, int rows) {
    SizeList shape = {(Size[]){edges, size_constant(1)}, 2};
    Value *index = apply(sketch, PRIM_mul, sketch_input(sketch, DTYPE_I64, shape),
                         build_iota(&sketch->builder, shape, 0));
    return build_broadcast(&sketch->builder, apply_number(sketch, PRIM_rem, index, rows + 2),
                           (SizeList){(Size[]){edges, columns}, 2});
}

/* Replacing shows the order of the updates. Some indices are out of range. */
Test(plans, tasks_share_a_scatter_of_rows) {
    static const Combine combines[] = {COMBINE_SUM, COMBINE_MAX, COMBINE_REPLACE};
    Sketch *sketch = new_sketch();
    for (size_t i = 0; i < COUNT_OF(combines); i++) {
        SizeList shape = SHAPE(900, 67 + 30 * (int64_t)i);
        Value *inputs[] = {sketch_input(sketch, DTYPE_F32, SHAPE(50, shape.items[1].constant)),
                           sketch_input(sketch, DTYPE_F32, shape),
                           build_rows_index(sketch, shape.items[0], shape.items[1], 50),
                           build_iota(&sketch->builder, shape, 1)};
        Attribute combine = attribute_int(ATTR_combine, combines[i]);
        sketch_output(sketch,
                      build_primitive(&sketch->builder, PRIM_scatter, inputs, 4, &combine, 1));
    }
    const KernelTable *table = &sketch_schedule(sketch)->memory->kernel_table;
    for (size_t i = 0; i < table->kernels.count; i++)
        cr_expect_not(table->kernels.items[i]->is_serial);
    sketch_check(sketch);
}

Test(plans, a_table_is_computed_once_for_all_gathered_rows) {
    Sketch *sketch = new_sketch();
    SizeList shape = SHAPE(500, 40);
    Value *table = build_permute(&sketch->builder, sketch_input(sketch, DTYPE_F32, SHAPE(40, 9)),
                                 (int[]){1, 0});
    Value *inputs[] = {apply_number(sketch, PRIM_div, table, 3),
                       build_rows_index(sketch, shape.items[0], shape.items[1], 9),
                       build_iota(&sketch->builder, shape, 1)};
    sketch_output(sketch, build_primitive(&sketch->builder, PRIM_gather, inputs, 3, NULL, 0));
    const Schedule *schedule = sketch_schedule(sketch);
    cr_assert_eq(schedule->kernel_calls.count, 2);
    cr_expect(size_is(schedule->kernel_calls.items[0].flops, 9 * 40));
    sketch_check(sketch);
}

static Value *matrices(Sketch *sketch, DType dtype, Size batch, int64_t rows, int64_t columns,
                       bool is_transposed) {
    Size sizes[] = {batch, size_constant(is_transposed ? columns : rows),
                    size_constant(is_transposed ? rows : columns)};
    Value *x = apply_number(sketch, PRIM_add, sketch_input(sketch, dtype, (SizeList){sizes, 3}), 1);
    return is_transposed ? build_permute(&sketch->builder, x, (int[]){0, 2, 1}) : x;
}

/* Rows that are unrolled together, ragged vectors, and shallow tiles that are stored in place. */
Test(plans, batches_of_small_matrices) {
    static const int64_t sides[][3] = {{3, 3, 3},    {6, 7, 6},    {8, 8, 8},   {10, 11, 10},
                                       {21, 16, 27}, {32, 90, 16}, {40, 33, 3}, {5, 130, 7},
                                       {7, 5, 70},   {45, 16, 40}, {13, 12, 12}};
    for (int form = 0; form < 4; form++) {
        Sketch *sketch = new_sketch();
        Size batch = form % 2 ? size_constant(43) : sketch_variable(sketch, 5);
        DType dtype = form % 3 ? DTYPE_F32 : DTYPE_F64;
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            Value *left = matrices(sketch, dtype, batch, sides[i][0], sides[i][1], form == 1);
            Value *right = matrices(sketch, dtype, batch, sides[i][1], sides[i][2], form == 2);
            Value *product = build_binary(&sketch->builder, PRIM_matmul, left, right);
            sketch_output(sketch, product);
            if (form == 3)
                sketch_output(sketch,
                              apply(sketch, PRIM_sub, product,
                                    build_reduce(&sketch->builder, product, 4, COMBINE_MAX)));
        }
        sketch_check(sketch);
    }
}
