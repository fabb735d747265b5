#include <math.h>
#include <string.h>

#include "ir/range.h"
#include "optimize/tiling/encoding.h"
#include "support/memory.h"
#include "tile/trial.h"

static const int64_t row_counts[] = {1, 29, -2};

static const char *encoded_as(Encoding encoding) {
    return arena_format(test_arena(), "encoding=%d", encoding);
}

static Value *as(Trial *trial, DType dtype, Value *x) {
    return build_cast(&trial->builder, x, dtype);
}

static Value *low_bits(Trial *trial, Value *x, int count) {
    Value *mask = build_integer(&trial->builder, x->type->dtype, (1 << count) - 1);
    return combined(trial, PRIM_bit_and, x, mask);
}

Test(narrow, halves) {
    for (size_t i = 0; i < 2 * COUNT_OF(row_counts); i++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(row_counts[i / 2], 435));
        Value *w = trial_weight(trial, i % 2 ? DTYPE_BF16 : DTYPE_F16, EXTENTS(53, 435));
        trial_check(trial, multiplied(trial, x, transposed(trial, as(trial, DTYPE_F32, w))),
                    encoded_as(i % 2 ? ENCODING_BF16 : ENCODING_F16));
    }
}

static Trial *check_bf16_product(int64_t rows, int64_t columns, bool is_constant) {
    Trial *trial = trial_create();
    trial->has_bf16_products = true;
    Value *x = as(trial, DTYPE_F32, trial_input(trial, DTYPE_BF16, EXTENTS(rows, 35)));
    Value *w = (is_constant ? trial_weight : trial_input)(trial, DTYPE_BF16, EXTENTS(35, columns));
    trial_check(trial, multiplied(trial, x, as(trial, DTYPE_F32, w)), NULL);
    return trial;
}

Test(narrow, bf16_by_bf16) {
    check_bf16_product(1, 211, true);
    check_bf16_product(215, 203, false);
}

Test(narrow, bf16_is_widened_where_its_dot_instruction_is_slow) {
    const Trial *trial = check_bf16_product(29, 53, true);
    cr_expect(strstr(trial_dump(trial, "x86_64", "sapphirerapids", DUMP_FUSED),
                     encoded_as(ENCODING_BF16)));
}

Test(narrow, bytes_with_a_scale_for_each_column) {
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(row_counts[i], 777));
        Value *w = as(trial, DTYPE_F32, trial_weight(trial, DTYPE_I8, EXTENTS(777, 43)));
        w = combined(trial, PRIM_mul, w, trial_weight(trial, DTYPE_F32, EXTENTS(43)));
        trial_check(trial, multiplied(trial, x, w), encoded_as(ENCODING_BYTES));
    }
}

Test(narrow, bytes_that_pass_through_bf16_stay_bytes) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(3, 777));
    Value *w = as(trial, DTYPE_BF16, trial_weight(trial, DTYPE_I8, EXTENTS(777, 43)));
    trial_check(trial, multiplied(trial, x, as(trial, DTYPE_F32, w)), encoded_as(ENCODING_BYTES));
}

/* Some of the indices lie outside the table, and are clamped. */
static void check_tied_table(DType stored, DType sums) {
    enum { WORDS = 1001, WIDTH = 70 };
    Trial *trial = trial_create();
    Builder *builder = &trial->builder;
    Value *table = trial_weight(trial, stored, EXTENTS(WORDS, WIDTH));
    Value *words = as(trial, DTYPE_I64, trial_input(trial, DTYPE_I8, EXTENTS(-9, 1)));
    words = combined(trial, PRIM_mul, words, build_integer(builder, DTYPE_I64, 11));
    SizeList shape = {(Size[]){words->type->sizes[0], size_constant(WIDTH)}, 2};
    Value *inputs[] = {table, build_broadcast(builder, words, shape),
                       build_iota(builder, shape, 1)};
    Value *rows = build_primitive(builder, PRIM_gather, inputs, 3, NULL, 0);
    trial_check(trial,
                multiplied(trial, as(trial, sums, rows), as(trial, sums, transposed(trial, table))),
                NULL);
    cr_expect(!strstr(trial_dump(trial, "x86_64", "avx2", DUMP_FUSED), "(1001, 70)"));
}

Test(narrow, embeddings_are_read_from_the_weights_that_they_are_tied_to) {
    check_tied_table(DTYPE_F32, DTYPE_F32);
    check_tied_table(DTYPE_F16, DTYPE_F32);
    check_tied_table(DTYPE_I8, DTYPE_F32);
    check_tied_table(DTYPE_U8, DTYPE_I32);
}

Test(narrow, nibbles_in_blocks_of_which_the_last_is_short) {
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        Trial *trial = trial_create();
        Builder *builder = &trial->builder;
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(row_counts[i], 470));
        Value *w = low_bits(trial, trial_weight(trial, DTYPE_U8, EXTENTS(37, 15, 32)), 4);
        Value *zero = low_bits(trial, trial_weight(trial, DTYPE_U8, EXTENTS(37, 15, 1)), 4);
        w = combined(trial, PRIM_sub, as(trial, DTYPE_F32, w), as(trial, DTYPE_F32, zero));
        w = combined(trial, PRIM_mul, w, trial_weight(trial, DTYPE_F32, EXTENTS(37, 15, 1)));
        w = build_reshape(builder, w, trial_shape(trial, EXTENTS(37, 480)));
        w = build_narrow(builder, w, 1, size_constant(0), size_constant(470));
        trial_check(trial, multiplied(trial, x, transposed(trial, w)),
                    encoded_as(ENCODING_NIBBLES));
    }
}

Test(narrow, a_code_at_the_zero_point_weighs_nothing) {
    enum { DEPTH = 64, COLUMNS = 20 };
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(row_counts[i], DEPTH));
        Value *codes = trial_weight(trial, DTYPE_I8, EXTENTS(DEPTH, COLUMNS));
        int8_t *bytes = node_tensor(codes->node, ATTR_value)->data;
        for (int at = 0; at < DEPTH * COLUMNS; at++)
            bytes[at] = (int8_t)(at < COLUMNS ? 0 : bytes[at] % 100);
        *(float *)trial->inputs.items[0]->data = 1e20F;
        Value *w = combined(trial, PRIM_mul, as(trial, DTYPE_F32, codes),
                            trial_weight(trial, DTYPE_F32, EXTENTS(COLUMNS)));
        trial_check(trial, multiplied(trial, x, w), encoded_as(ENCODING_BYTES));
    }
}

Test(narrow, a_scale_for_each_weight_is_not_kept_apart) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(3, 64));
    Value *w = as(trial, DTYPE_F32, trial_weight(trial, DTYPE_I8, EXTENTS(64, 20)));
    w = combined(trial, PRIM_mul, w, trial_weight(trial, DTYPE_F32, EXTENTS(64, 20)));
    trial_check(trial, multiplied(trial, x, w), encoded_as(ENCODING_PLAIN));
}

static bool multiplies_codes_as_integers(double weight_scale) {
    Trial *trial = trial_create();
    Value *x = as(trial, DTYPE_F32, trial_input(trial, DTYPE_U8, EXTENTS(9, 64)));
    x = combined(trial, PRIM_mul, x, trial_input(trial, DTYPE_F32, EXTENTS(1)));
    Value *w = as(trial, DTYPE_F32, trial_weight(trial, DTYPE_I8, EXTENTS(64, 20)));
    w = combined(trial, PRIM_mul, w, build_real(&trial->builder, DTYPE_F32, weight_scale));
    block_add_result(trial->graph->body, multiplied(trial, x, w));
    return strstr(trial_dump(trial, "x86_64", "icelake-server", DUMP_FUSED),
                  encoded_as(ENCODING_QUADS));
}

Test(narrow, two_scales_are_joined_only_if_that_cannot_overflow) {
    cr_expect(multiplies_codes_as_integers(0.01));
    cr_expect(!multiplies_codes_as_integers(1e20));
}

static Value *centred(Trial *trial, Value *codes, Value *zero) {
    return combined(trial, PRIM_sub, as(trial, DTYPE_I32, codes), as(trial, DTYPE_I32, zero));
}

Test(narrow, integer_products_with_zero_points_are_exact) {
    for (size_t i = 0; i < 2 * COUNT_OF(row_counts); i++) {
        Trial *trial = trial_create();
        DType left = i % 3 == 1 ? DTYPE_I8 : DTYPE_U8;
        DType right = i % 4 == 0 ? DTYPE_I8 : DTYPE_U8;
        int64_t rows = row_counts[i / 2];
        Value *x = trial_input(trial, left, EXTENTS(rows, 1723));
        x = centred(trial, x, trial_input(trial, left, EXTENTS(rows, 1)));
        Value *w = trial_weight(trial, right, EXTENTS(1723, 45));
        w = centred(trial, i % 2 ? low_bits(trial, w, 7) : w,
                    trial_weight(trial, right, EXTENTS(45)));
        const char *whole_bytes = rows == 1 ? "byte_matmul" : encoded_as(ENCODING_PAIRS);
        trial_check(trial, multiplied(trial, x, w),
                    i % 2 ? encoded_as(ENCODING_QUADS) : whole_bytes);
    }
}

typedef struct {
    Extents left;
    int64_t columns;
    int zero; /* or -1, for codes without one */
    /* Codes lie in [low, high], but for one in `rarity`, which may be anything. */
    int low;
    int high;
    int rarity;
} ByteCase;

/* The first two columns have the weights that overflow soonest. */
static void check_bytes(ByteCase shape, int8_t least, int8_t most) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_U8, shape.left);
    uint8_t *codes = trial->inputs.items[0]->data;
    for (int64_t i = 0; i < tensor_count(trial->inputs.items[0]); i++) {
        if (i % shape.rarity)
            codes[i] = (uint8_t)(shape.low + codes[i] % (shape.high - shape.low + 1));
    }
    if (shape.zero < 0) {
        x = as(trial, DTYPE_I32, x);
    } else {
        x = centred(trial, x, trial_input(trial, DTYPE_U8, EXTENTS(1)));
        *(uint8_t *)trial->inputs.items[1]->data = (uint8_t)shape.zero;
    }
    int64_t depth = shape.left.sizes[shape.left.rank - 1];
    Value *w = trial_weight(trial, DTYPE_I8, EXTENTS(depth, shape.columns));
    int8_t *weights = node_tensor(w->node, ATTR_value)->data;
    for (int64_t i = 0; i < depth * shape.columns; i++)
        weights[i] = (int8_t)clamp(weights[i], least, most);
    for (int64_t i = 0; i < depth; i++) {
        weights[i * shape.columns] = least;
        weights[i * shape.columns + 1] = most;
    }
    trial_check(trial, multiplied(trial, x, as(trial, DTYPE_I32, w)), "byte_matmul");
}

Test(narrow, bytes_are_exact_however_they_are_spread) {
    const ByteCase cases[] = {
        {EXTENTS(151, 72), 53, -1, 0, 64, 307},    {EXTENTS(-23, 200), 24, -1, 64, 64, 401},
        {EXTENTS(37, 136), 40, -1, 61, 65, 997},   {EXTENTS(70, 64), 16, -1, 120, 129, 211},
        {EXTENTS(-90, 61), 70, 131, 88, 150, 193}, {EXTENTS(1, 1000), 9, 100, 25, 150, 101},
        {EXTENTS(-3, 40), 33, 255, 211, 255, 57},  {EXTENTS(701, 24), 35, 17, 0, 255, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_bytes(cases[i], INT8_MIN, INT8_MAX);
}

/* Four codes of 128 times 64 are one more than 16 bits hold. */
Test(narrow, weights_of_seven_bits_leave_the_bytes_twice_the_room) {
    const ByteCase cases[] = {
        {EXTENTS(37, 136), 40, -1, 120, 127, 997},
        {EXTENTS(9, 64), 16, -1, 128, 128, 1009},
        {EXTENTS(-90, 61), 70, 131, 45, 172, 193},
        {EXTENTS(41, 24), 35, 17, 0, 255, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_bytes(cases[i], -64, 64);
}

static Value *with_real(Trial *trial, Symbol op, Value *x, double number) {
    return combined(trial, op, x, build_real(&trial->builder, x->type->dtype, number));
}

/* As QuantizeLinear spells it, with the codes kept within `limits`. */
static Value *quantized(Trial *trial, Value *x, DType dtype, int zero, Range limits) {
    Builder *builder = &trial->builder;
    Value *low = build_filled(builder, x->type, (double)(limits.min - zero));
    Value *high = build_filled(builder, x->type, (double)(limits.max - zero));
    x = build_select(builder, build_binary(builder, PRIM_lt, low, x), x, low);
    x = build_select(builder, build_binary(builder, PRIM_lt, x, high), x, high);
    x = with_real(trial, PRIM_add, x, 0x1.8p23);
    Attribute attribute = attribute_int(ATTR_dtype, DTYPE_I32);
    Value *bits = build_primitive(builder, PRIM_bitcast, &x, 1, &attribute, 1);
    return as(trial, dtype, with_real(trial, PRIM_add, bits, zero));
}

/* Ties and their neighbours from -300 to 300, and numbers that no integer holds. */
static Value *awkward_reals(Trial *trial) {
    static const float odd[] = {NAN, INFINITY, -INFINITY, 3e9F, -3e9F, 40000, -40000, 65536, -0.0F};
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2411));
    float *reals = trial->inputs.items[0]->data;
    for (int i = 0; i < 2411; i++)
        reals[i] = i % 97 ? (float)(i - 1200) / 4 : odd[i / 97 % COUNT_OF(odd)];
    return x;
}

Test(narrow, quantizing_saturates_and_rounds_ties_to_even) {
    static const struct {
        DType codes;
        int zero;
        Range limits;
        DType result; /* of the codes less their zero point, unless that is their own dtype */
    } cases[] = {
        {DTYPE_U8, 131, {0, 255}, DTYPE_U8}, {DTYPE_I8, -7, {-128, 127}, DTYPE_I8},
        {DTYPE_I8, 3, {-8, 7}, DTYPE_I8},    {DTYPE_I8, -128, {-128, 127}, DTYPE_U8},
        {DTYPE_U8, 20, {0, 255}, DTYPE_I16}, {DTYPE_I8, 5, {-128, 127}, DTYPE_F32},
        {DTYPE_U8, 100, {0, 255}, DTYPE_I8}, {DTYPE_U8, 0, {-100, 200}, DTYPE_F32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trial *trial = trial_create();
        Value *x =
            quantized(trial, awkward_reals(trial), cases[i].codes, cases[i].zero, cases[i].limits);
        if (cases[i].result != cases[i].codes)
            x = as(trial, cases[i].result,
                   with_real(trial, PRIM_sub, as(trial, DTYPE_I32, x), cases[i].zero));
        trial_check(trial, x, NULL);
    }
}

Test(narrow, codes_survive_their_own_scale_unless_they_are_clamped) {
    for (int zero = 3; zero <= 4; zero++) {
        Trial *trial = trial_create();
        Value *x = as(trial, DTYPE_F32, trial_input(trial, DTYPE_I8, EXTENTS(2411)));
        x = with_real(trial, PRIM_mul, with_real(trial, PRIM_sub, x, 3), 0.0123);
        x = with_real(trial, PRIM_div, x, 0.0123);
        trial_check(trial, quantized(trial, x, DTYPE_U8, zero + 128, (Range){0, 255}), NULL);
    }
}

/* Its operations are all rounded correctly, so the reference has the same ties. */
Test(narrow, a_costly_function_of_bytes_is_a_table) {
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        Trial *trial = trial_create();
        DType dtype = is_signed ? DTYPE_I8 : DTYPE_U8;
        Value *x = as(trial, DTYPE_I32, trial_input(trial, DTYPE_U8, EXTENTS(131, 16)));
        x = multiplied(trial, x,
                       as(trial, DTYPE_I32, trial_weight(trial, DTYPE_I8, EXTENTS(16, 75))));
        x = as(trial, DTYPE_F32, as(trial, dtype, x));
        Value *root = build_unary(&trial->builder, PRIM_sqrt, with_real(trial, PRIM_add, x, 200));
        x = combined(trial, PRIM_div, with_real(trial, PRIM_div, x, 0.07), root);
        x = combined(trial, PRIM_div, x, trial_input(trial, DTYPE_F32, EXTENTS(1)));
        *(float *)trial->inputs.items[1]->data = 0.9F;
        trial_check(trial, quantized(trial, x, dtype, 9, dtype_range(dtype)), NULL);
        cr_expect(strstr(trial_dump(trial, "x86_64", "avx2", DUMP_ASSEMBLY), "vpblendvb"));
    }
}

static Value *dequantized(Trial *trial, Value *codes, Value *scale, Value *zero, int bits) {
    Builder *builder = &trial->builder;
    Value *inputs[] = {codes, scale, build_broadcast(builder, zero, type_shape(scale->type))};
    Attribute attribute = attribute_int(ATTR_bits, bits);
    Value *real = build_primitive(builder, PRIM_dequantize, inputs, 3, &attribute, 1);
    Size sizes[] = {real->type->sizes[0], size_product(test_arena(), real->type->sizes + 1, 2)};
    return build_reshape(builder, real, (SizeList){sizes, 2});
}

typedef struct {
    int bits;
    int64_t length;
    int64_t rows;
    int64_t columns;
    DType scales;
    bool has_zeros;
} BlockCase;

enum { BLOCKS = 5 };

static Value *weights_in_blocks(Trial *trial, BlockCase shape) {
    Extents table = EXTENTS(shape.columns, BLOCKS, 1);
    Value *codes = trial_weight(trial, DTYPE_U8,
                                EXTENTS(shape.columns, BLOCKS, shape.length * shape.bits / 8));
    Value *zero = shape.has_zeros
                      ? low_bits(trial, trial_weight(trial, DTYPE_U8, table), shape.bits)
                      : build_integer(&trial->builder, DTYPE_U8, 1 << (shape.bits - 1));
    Value *scale = as(trial, DTYPE_F32, trial_weight(trial, shape.scales, table));
    return transposed(trial, dequantized(trial, codes, scale, zero, shape.bits));
}

/* With `is_extreme`, every product is as large as it can be. */
static void check_blocks(BlockCase shape, bool is_extreme) {
    Trial *trial = trial_create();
    Builder *builder = &trial->builder;
    Value *codes = trial_input(trial, DTYPE_I8, EXTENTS(shape.rows, BLOCKS, shape.length));
    Value *x =
        dequantized(trial, combined(trial, PRIM_max, codes, build_integer(builder, DTYPE_I8, -127)),
                    trial_input(trial, DTYPE_F32, EXTENTS(shape.rows, BLOCKS, 1)),
                    build_integer(builder, DTYPE_I8, 0), 8);
    Value *w = weights_in_blocks(trial, shape);
    if (is_extreme) {
        const Value *stored = w->node->inputs[0]->node->inputs[0]->node->inputs[0];
        Tensor *bytes = node_tensor(stored->node, ATTR_value);
        memset(bytes->data, shape.bits == 4 ? UINT8_MAX : 0, tensor_bytes(bytes));
        memset(trial->inputs.items[0]->data, INT8_MIN, tensor_bytes(trial->inputs.items[0]));
    }
    trial_check(trial, activated(trial, multiplied(trial, x, w), 1), "block_matmul");
}

Test(narrow, blocks_of_codes_multiply_as_integers) {
    static const BlockCase cases[] = {
        {4, 32, 1, 75, DTYPE_F32, false},   {4, 16, 13, 21, DTYPE_F16, true},
        {4, 128, -7, 9, DTYPE_BF16, true},  {8, 32, 2, 40, DTYPE_F32, true},
        {8, 64, 301, 19, DTYPE_F32, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_blocks(cases[i], false);
}

Test(narrow, blocks_do_not_saturate) {
    check_blocks((BlockCase){4, 256, 3, 16, DTYPE_F32, false}, true);
    check_blocks((BlockCase){8, 32, 3, 16, DTYPE_F32, false}, true);
}

Test(narrow, declared_blocks_stay_codes_beside_floats) {
    for (int bits = 2; bits <= 8; bits *= 2) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(row_counts[bits / 4], BLOCKS * 32));
        Value *w = weights_in_blocks(trial, (BlockCase){bits, 32, 0, 27, DTYPE_F32, true});
        trial_check(trial, multiplied(trial, x, w),
                    encoded_as(bits == 8 ? ENCODING_BYTES : ENCODING_NIBBLES));
    }
}

Test(narrow, bytes_with_a_scale_for_each_row_multiply_as_integers) {
    Trial *trial = trial_create();
    Value *x = as(trial, DTYPE_F32, trial_input(trial, DTYPE_I8, EXTENTS(-9, 70)));
    x = combined(trial, PRIM_mul, x, trial_input(trial, DTYPE_F32, EXTENTS(-9, 1)));
    Value *w = as(trial, DTYPE_F32, trial_weight(trial, DTYPE_I8, EXTENTS(70, 20)));
    w = combined(trial, PRIM_mul, w, trial_weight(trial, DTYPE_F32, EXTENTS(20)));
    trial_check(trial, multiplied(trial, x, w), "byte_matmul");
}

Test(narrow, bf16_instructions_take_only_operands_that_are_bf16) {
    for (int i = 0; i < 2; i++) {
        Trial *trial = trial_create();
        Value *x =
            as(trial, DTYPE_F32, trial_input(trial, i ? DTYPE_BF16 : DTYPE_F32, EXTENTS(9, 35)));
        Value *w = as(trial, DTYPE_F32, trial_weight(trial, DTYPE_BF16, EXTENTS(35, 20)));
        block_add_result(trial->graph->body, multiplied(trial, x, w));
        cr_expect_eq(i,
                     !!strstr(trial_dump(trial, "x86_64", "znver4", DUMP_ASSEMBLY), "vdpbf16ps"));
        cr_expect_eq(i,
                     !!strstr(trial_dump(trial, "aarch64", "neoverse-v1", DUMP_ASSEMBLY), "bfdot"));
    }
}
