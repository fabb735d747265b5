#include "support/memory.h"
#include "tile/trial.h"

typedef struct {
    int64_t rows;
    int64_t depth;
    int64_t columns;
} Sizes;

Test(matmul, packed_weights) {
    static const Sizes cases[] = {{1, 67, 131},    {2, 4500, 17}, {7, 33, 5},    {131, 401, 83},
                                  {301, 1100, 35}, {-1, 130, 70}, {-77, 64, 48}, {0, 9, 9}};
    for (const Sizes *s = cases; s < cases + COUNT_OF(cases); s++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(s->rows, s->depth));
        Value *w = transposed(trial, trial_weight(trial, DTYPE_F32, EXTENTS(s->columns, s->depth)));
        trial_check(trial, activated(trial, multiplied(trial, x, w), 1),
                    s->rows ? "packed_matmul" : NULL);
    }
}

/* Neither the panels nor a task's share of them divide evenly among the streams. */
Test(matmul, a_single_row_reads_several_panels_at_once) {
    static const struct {
        Sizes sizes;
        DType weights;
        DType sums;
    } cases[] = {
        {{1, 1101, 419}, DTYPE_BF16, DTYPE_F32}, {{-1, 777, 290}, DTYPE_F16, DTYPE_F32},
        {{-2, 777, 290}, DTYPE_F16, DTYPE_F32},  {{-1, 530, 163}, DTYPE_F64, DTYPE_F64},
        {{-1, 2300, 275}, DTYPE_I8, DTYPE_I32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trial *trial = trial_create();
        Sizes s = cases[i].sizes;
        DType sums = cases[i].sums;
        Value *x =
            trial_input(trial, sums == DTYPE_I32 ? DTYPE_U8 : sums, EXTENTS(s.rows, s.depth));
        Value *w = trial_weight(trial, cases[i].weights, EXTENTS(s.depth, s.columns));
        /* Without VNNI, whole bytes have a kernel of their own. */
        if (sums == DTYPE_I32)
            x = combined(trial, PRIM_shift_right, x, build_integer(&trial->builder, DTYPE_U8, 1));
        Value *y = multiplied(trial, build_cast(&trial->builder, x, sums),
                              build_cast(&trial->builder, w, sums));
        trial_check(trial,
                    combined(trial, PRIM_add, y, trial_weight(trial, sums, EXTENTS(s.columns))),
                    "packed_matmul");
    }
}

/* Tiles overlap, are low and wide, or turn out too tall. The last case has several tasks. */
Test(matmul, small_weights) {
    static const Sizes cases[] = {{3, 16, 100}, {-1, 18, 77}, {-5, 64, 12}, {-301, 23, 40}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trial *trial = trial_create();
        Sizes s = cases[i];
        DType dtype = i == 1 ? DTYPE_F64 : DTYPE_F32;
        Value *x = trial_input(trial, dtype, EXTENTS(s.rows, s.depth));
        Value *y = multiplied(trial, x, trial_weight(trial, dtype, EXTENTS(s.depth, s.columns)));
        trial_check(trial, activated(trial, y, 1), "packed_matmul");
    }
}

/* Each layer starts its sums from the bias, and may write over the row that it reads. */
Test(matmul, a_single_row_passes_through_tiny_layers) {
    static const int64_t widths[] = {13, 16, 16, 12, 12, 40, 8, 8, 1};
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(1, widths[0]));
    for (size_t i = 1; i < COUNT_OF(widths); i++) {
        Value *w = trial_weight(trial, DTYPE_F32, EXTENTS(widths[i - 1], widths[i]));
        Value *y = multiplied(trial, x, w);
        x = activated(trial, widths[i] == widths[i - 1] ? combined(trial, PRIM_add, y, x) : y, 1);
    }
    trial_check(trial, x, NULL);
}

/* A costly epilogue takes rows in pairs, and here writes over the residual that it reads. */
Test(matmul, a_costly_epilogue_on_tiles_of_any_height) {
    static const int64_t row_counts[] = {1, 3, 11, 126, -7};
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        Trial *trial = trial_create();
        /* One row gets tiles only if its weights exceed the L1 cache. */
        int64_t depth = row_counts[i] == 1 ? 400 : 40;
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(row_counts[i], depth));
        Value *residual = multiplied(trial, x, trial_weight(trial, DTYPE_F32, EXTENTS(depth, 53)));
        Value *y = multiplied(trial, x, trial_weight(trial, DTYPE_F32, EXTENTS(depth, 53)));
        y = build_unary(&trial->builder, PRIM_tanh, y);
        y = combined(trial, PRIM_add, y, residual);
        trial_check(trial, multiplied(trial, y, trial_weight(trial, DTYPE_F32, EXTENTS(53, 9))),
                    "packed_matmul");
    }
}

static Value *matrix(Trial *trial, DType dtype, int64_t rows, int64_t columns, bool is_transposed) {
    if (is_transposed)
        return transposed(trial, trial_input(trial, dtype, EXTENTS(2, columns, rows)));
    return trial_input(trial, dtype, EXTENTS(2, rows, columns));
}

static void check_operands(DType dtype, Sizes sizes, int transposes) {
    Trial *trial = trial_create();
    Value *a = matrix(trial, dtype, sizes.rows, sizes.depth, transposes & 1);
    Value *b = matrix(trial, dtype, sizes.depth, sizes.columns, transposes & 2);
    trial_check(trial, multiplied(trial, a, b), NULL);
}

Test(matmul, operands_in_any_order) {
    static const Sizes cases[] = {{1, 255, 70}, {113, 421, 37}, {-9, -45, -19}, {50, 77, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int transposes = 0; transposes < 4; transposes++)
            check_operands(DTYPE_F32, cases[i], transposes);
    }
}

Test(matmul, degenerate_sizes) {
    static const Sizes cases[] = {{5, 0, 7}, {5, 6, 0}, {3, 3, 3}, {1, 100, 1}, {9, -1, 9}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_operands(DTYPE_F32, cases[i], 0);
}

Test(matmul, other_dtypes) {
    static const DType dtypes[] = {DTYPE_F64, DTYPE_I64, DTYPE_I32, DTYPE_U8, DTYPE_I16};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        check_operands(dtypes[i], (Sizes){i % 2 ? 3 : 23, 41, 29}, (int)i % 4);
}

Test(matmul, operands_with_no_dense_axis) {
    Trial *trial = trial_create();
    Value *a = trial_input(trial, DTYPE_F32, EXTENTS(19, 23, 3));
    Value *b = trial_input(trial, DTYPE_F32, EXTENTS(23, 21, 3));
    int axes[] = {2, 0, 1};
    a = build_permute(&trial->builder, a, axes);
    trial_check(trial, multiplied(trial, a, build_permute(&trial->builder, b, axes)), NULL);
}

Test(matmul, a_depth_of_several_axes) {
    static const int64_t cases[][4] = {{2, 9, 53, 83}, {-3, 5, -7, 21}, {1, 2, 700, 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int64_t *sizes = cases[i];
        Trial *trial = trial_create();
        Builder *builder = &trial->builder;
        Value *x =
            trial_input(trial, DTYPE_F32, EXTENTS(sizes[0], sizes[1], 2, sizes[2], sizes[3]));
        x = build_permute(builder, x, (int[]){2, 1, 0, 3, 4});
        const Size *shape = x->type->sizes;
        Size merged[] = {shape[0], size_product(test_arena(), shape + 1, 3), shape[4]};
        x = build_reshape(builder, x, (SizeList){merged, 3});
        Value *left = build_narrow(builder, x, 2, size_constant(1), size_constant(3));
        left = transposed(trial, build_unary(builder, PRIM_abs, left));
        trial_check(trial, multiplied(trial, left, x), "lined_matmul");
    }
}

Test(matmul, batches_of_weights) {
    for (int64_t count = 1; count <= 3; count += 2) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F64, EXTENTS(2, 3, 11, 31));
        Value *w = trial_weight(trial, DTYPE_F64, EXTENTS(1, count, 31, 13));
        w = build_broadcast(&trial->builder, w, trial_shape(trial, EXTENTS(2, 3, 31, 13)));
        trial_check(trial, transposed(trial, multiplied(trial, x, w)), "packed_matmul");
    }
}

static Value *softmax(Trial *trial, Value *x) {
    Builder *builder = &trial->builder;
    uint32_t last = 1U << (x->type->rank - 1);
    x = combined(trial, PRIM_sub, x, build_reduce(builder, x, last, COMBINE_MAX));
    x = build_unary(builder, PRIM_exp, x);
    return combined(trial, PRIM_div, x, build_reduce(builder, x, last, COMBINE_SUM));
}

static Value *heads(Trial *trial, int64_t tokens, int64_t width) {
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2, tokens, 3, width));
    return build_permute(&trial->builder, x, (int[]){0, 2, 1, 3});
}

Test(matmul, attention) {
    static const Sizes cases[] = {{64, 32, 64},  {53, 21, 77}, {-37, 64, -5},
                                  {-1, 21, -77}, {-8, 64, -3}, {7, 5, 33}};
    for (const Sizes *s = cases; s < cases + COUNT_OF(cases); s++) {
        Trial *trial = trial_create();
        Value *scale = build_real(&trial->builder, DTYPE_F32, 0.3);
        Value *queries = combined(trial, PRIM_mul, heads(trial, s->rows, s->depth), scale);
        Value *keys = transposed(trial, heads(trial, s->columns, s->depth));
        Value *mask = trial_input(trial, DTYPE_F32, EXTENTS(2, 1, 1, s->columns));
        Value *scores = combined(trial, PRIM_add, multiplied(trial, queries, keys), mask);
        Value *mixed =
            multiplied(trial, softmax(trial, scores), heads(trial, s->columns, s->depth));
        trial_check(trial, build_permute(&trial->builder, mixed, (int[]){0, 2, 1, 3}), "attention");
    }
}

/* Each of the four operands is rounded, by up to 2^-9 of its size. */
Test(matmul, attention_in_bf16) {
    static const Sizes cases[] = {{53, 21, 77}, {-37, 32, -601}, {-3, 24, -9}};
    for (const Sizes *s = cases; s < cases + COUNT_OF(cases); s++) {
        Trial *trial = trial_create();
        Builder *builder = &trial->builder;
        trial->allows_bf16 = trial->has_bf16_products = true;
        Value *keys = transposed(trial, heads(trial, s->columns, s->depth));
        Value *scores = multiplied(trial, heads(trial, s->rows, s->depth), keys);
        Value *weights =
            softmax(trial, combined(trial, PRIM_mul, scores, build_real(builder, DTYPE_F32, 0.3)));
        Value *values = heads(trial, s->columns, s->depth);
        trial->tolerances = combined(
            trial, PRIM_mul, multiplied(trial, weights, build_unary(builder, PRIM_abs, values)),
            build_real(builder, DTYPE_F32, 0x1p-7));
        trial_check(trial, multiplied(trial, weights, values), "attention");
    }
}

Test(matmul, attention_whose_weights_are_wanted_too) {
    Trial *trial = trial_create();
    Value *scores =
        multiplied(trial, heads(trial, 20, 20), transposed(trial, heads(trial, 20, 20)));
    Value *weights = softmax(trial, scores);
    Value *mixed = multiplied(trial, weights, heads(trial, 20, 20));
    trial_check(trial, combined(trial, PRIM_add, mixed, weights), NULL);
}

Test(matmul, misaligned_weights) {
    Trial *trial = trial_create();
    trial->misaligns_weights = true;
    Value *weights = trial_weight(trial, DTYPE_F32, EXTENTS(70, 50));
    Value *scaled =
        combined(trial, PRIM_mul, weights, trial_weight(trial, DTYPE_F32, EXTENTS(1, 50)));
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(9, 70));
    Value *sum =
        combined(trial, PRIM_add, multiplied(trial, x, weights), multiplied(trial, x, scaled));
    trial_check(trial, activated(trial, sum, 1), "packed_matmul");
}

Test(matmul, costly_epilogues) {
    static const int64_t heads[][2] = {{1, 119}, {1, 96}, {4, 32}, {5, 24}};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(-230, 20));
        x = multiplied(trial, x,
                       trial_weight(trial, DTYPE_F32, EXTENTS(20, heads[i][0] * heads[i][1])));
        x = build_reshape(&trial->builder, build_unary(&trial->builder, PRIM_tanh, x),
                          trial_shape(trial, EXTENTS(-230, heads[i][0], heads[i][1])));
        trial_check(trial, build_permute(&trial->builder, x, (int[]){1, 0, 2}), "packed_matmul");
    }
}

/* [2, 6, tokens, width], of which each three heads are one. */
static Value *shared_heads(Trial *trial, int64_t tokens, int64_t width) {
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2, 2, 1, tokens, width));
    x = build_broadcast(&trial->builder, x, trial_shape(trial, EXTENTS(2, 2, 3, tokens, width)));
    return build_reshape(&trial->builder, x, trial_shape(trial, EXTENTS(2, 6, tokens, width)));
}

Test(matmul, grouped_queries) {
    static const Sizes cases[] = {
        {1, 24, 50}, {13, 32, 29}, {-7, 16, -19}, {1, 43, 303}, {-5, 64, -1030}};
    for (const Sizes *s = cases; s < cases + COUNT_OF(cases); s++) {
        Trial *trial = trial_create();
        Value *queries = trial_input(trial, DTYPE_F32, EXTENTS(2, 6, s->rows, s->depth));
        Value *keys = transposed(trial, shared_heads(trial, s->columns, s->depth));
        keys = combined(trial, PRIM_mul, keys, build_real(&trial->builder, DTYPE_F32, 0.3));
        Value *mask = trial_input(trial, DTYPE_F32, EXTENTS(2, 1, s->rows, s->columns));
        Value *scores = combined(trial, PRIM_add, multiplied(trial, queries, keys), mask);
        Value *mixed =
            multiplied(trial, softmax(trial, scores), shared_heads(trial, s->columns, s->depth));
        trial_check(trial, mixed, s == cases ? "Float(2, 2, 3, 50) = prim::matmul" : "attention");
    }
}
