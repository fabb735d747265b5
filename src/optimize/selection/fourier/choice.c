/* The choice of a method for prim::fft, and the two that suit any size: a product with the
 * transform's matrix, and Bluestein's convolution with a chirp. */
#include <math.h>

#include "optimize/selection/fourier/methods.h"
#include "support/memory.h"

enum {
    DEEPEST_PRODUCT = 1024, /* longer sums would round worse than butterflies do */
    MOST_MATRIX_ELEMENTS = 1 << 20,
    DEEPEST_OPEN_PRODUCT = 64, /* if the number of results has no bound */
    ROOT_CYCLES = 24,
    SHORTEST_CONVOLUTION = 16,
    CONVOLUTION_BITS = 31, /* for a symbolic size */
};

/* As many odd radices as an i64 holds. A size whose odd part divides this has no other factors. */
#define ODD_RADIX_POWERS INT64_C(2355098437001953125) /* 3^15 5^10 7^5 */

static Value *multiply_rows(Rewriter *rewriter, Value *x, Value *matrix) {
    int last = x->type->rank - 1;
    Size rows = size_product(rewriter->arena, x->type->sizes, last);
    Value *product = build_binary(&rewriter->builder, PRIM_matmul,
                                  build_regroup(rewriter, x, 0, last, SHAPE(rows)), matrix);
    return build_regroup(rewriter, product, 0, 1, (SizeList){x->type->sizes, last});
}

/* [input length, count], in f64. */
static ComplexValue build_matrix(Rewriter *rewriter, FftTask task) {
    Builder *builder = &rewriter->builder;
    Fourier fourier = task.fourier;
    SizeList shape = SHAPE(input_length(task), fourier.count);
    Value *rows = build_iota(builder, shape, 0);
    Value *turns = build_binary(builder, PRIM_mul, rows, build_iota(builder, shape, 1));
    turns = with_value(builder, PRIM_rem, turns, build_size(builder, fourier.size));
    ComplexValue matrix = build_unit_roots(rewriter, turns, fourier.size);
    fourier.axis = !fourier.gives_real;
    matrix = apply_doubling(rewriter, matrix, fourier);
    return fourier.is_inverse ? complex_conjugate(rewriter, matrix) : matrix;
}

/* The columns that give the real parts, and then those that give the imaginary ones. */
static Value *side_by_side(Rewriter *rewriter, FftTask task, Value *real, Value *imaginary) {
    Value *matrix = task.fourier.gives_real
                        ? real
                        : build_concat(&rewriter->builder, (Value *[]){real, imaginary}, 2, 1);
    return build_cast(&rewriter->builder, matrix, task.x.real->type->dtype);
}

static ComplexValue by_matrix(Rewriter *rewriter, FftTask task) {
    Builder *builder = &rewriter->builder;
    Fourier fourier = task.fourier;
    int last = last_axis(task);
    ComplexValue matrix = build_matrix(rewriter, task);
    ComplexValue x = complex_move_axis(rewriter, task.x, fourier.axis, last);
    Value *sum = multiply_rows(rewriter, x.real,
                               side_by_side(rewriter, task, matrix.real, matrix.imaginary));
    if (x.imaginary) {
        Value *turned = side_by_side(rewriter, task,
                                     build_unary(builder, PRIM_neg, matrix.imaginary), matrix.real);
        sum = build_binary(builder, PRIM_add, sum, multiply_rows(rewriter, x.imaginary, turned));
    }
    sum = apply_scaling(rewriter, (ComplexValue){sum, NULL}, fourier).real;
    ComplexValue y = {sum, NULL};
    if (!fourier.gives_real) {
        y.real = build_narrow(builder, sum, last, size_constant(0), fourier.count);
        y.imaginary = build_narrow(builder, sum, last, fourier.count, fourier.count);
    }
    y = complex_move_axis(rewriter, y, last, fourier.axis);
    return x.imaginary ? y : clear_real_frequencies(rewriter, y, fourier);
}

static double cycles_by_matrix(const Rewriter *rewriter, FftTask task) {
    Size elements = size_mul(rewriter->arena, input_length(task), task.fourier.count);
    int64_t depth = size_range(input_length(task)).max;
    if (depth > DEEPEST_PRODUCT ||
        (size_range(elements).max > MOST_MATRIX_ELEMENTS && depth > DEEPEST_OPEN_PRODUCT))
        return INFINITY;
    int lanes = lanes_for(rewriter, task);
    double columns = estimate(rewriter, task.fourier.count) * (task.fourier.gives_real ? 1 : 2);
    double rows = estimate(rewriter, input_length(task));
    double vectors = ceil(columns / lanes) * (task.x.imaginary ? 2 : 1);
    bool is_stored = size_is_constant(elements) && size_is_constant(task.fourier.size);
    /* A tile makes nearly two multiply-adds a cycle, and then stores its sums. */
    return vectors * (estimate_lines(rewriter, task) * (0.6 * rows + 4) + 1.5 * rows) +
           (is_stored ? 0 : ROOT_CYCLES * estimate(rewriter, elements));
}

/* The transforms that convolve the input with a chirp are at least this long. */
static Size convolution_length(const Rewriter *rewriter, FftTask task) {
    return size_offset(size_add(rewriter->arena, input_length(task), task.fourier.count), -1);
}

static FftTask convolution_task(FftTask task, Size size) {
    task.fourier = (Fourier){.axis = task.fourier.axis, .size = size, .count = size};
    task.x.imaginary = task.x.imaginary ? task.x.imaginary : task.x.real;
    task.interleaves = false;
    return task;
}

static Size convolution_size(Rewriter *rewriter, FftTask task) {
    Arena *arena = rewriter->arena;
    Size least = convolution_length(rewriter, task);
    Size best = size_constant(SHORTEST_CONVOLUTION);
    if (!size_is_constant(least)) {
        /* Every factor is 8, until one that is from 1 to 8, after which all are 1. */
        for (int64_t unit = best.constant; unit < INT64_C(1) << CONVOLUTION_BITS; unit *= 8) {
            Size factor = size_ceildiv(arena, least, size_constant(unit));
            best = size_mul(arena, best, size_min(arena, factor, size_constant(8)));
        }
        return best;
    }
    static const int odd_parts[] = {1, 3, 5, 7, 9, 15, 25};
    double fewest = INFINITY;
    for (size_t i = 0; i < COUNT_OF(odd_parts); i++) {
        int64_t size = (int64_t)SHORTEST_CONVOLUTION * odd_parts[i];
        while (size < least.constant)
            size *= 2;
        double cycles = cycles_by_kernels(rewriter, convolution_task(task, size_constant(size)));
        best = cycles < fewest ? size_constant(size) : best;
        fewest = fmin(fewest, cycles);
    }
    return best;
}

/* exp(-+ pi i * position^2 / size), in f64. */
static ComplexValue chirp_at(Rewriter *rewriter, Value *positions, Fourier fourier) {
    Builder *builder = &rewriter->builder;
    Size order = size_scale(rewriter->arena, fourier.size, 2);
    Value *turns = build_binary(builder, PRIM_mul, positions, positions);
    turns = with_value(builder, PRIM_rem, turns, build_size(builder, order));
    ComplexValue chirp = build_unit_roots(rewriter, turns, order);
    return fourier.is_inverse ? complex_conjugate(rewriter, chirp) : chirp;
}

static ComplexValue stored(Rewriter *rewriter, ComplexValue vector, DType dtype) {
    return complex_store(rewriter, complex_cast(rewriter, vector, dtype));
}

/* Multiplies each line by the start of the vector. */
static ComplexValue multiply_lines(Rewriter *rewriter, ComplexValue x, int axis,
                                   ComplexValue vector) {
    vector = complex_slice(rewriter, vector, 0, size_constant(0), 1, extent_of(x.real, axis));
    vector.real = build_along(rewriter, vector.real, x.real, axis);
    vector.imaginary = build_along(rewriter, vector.imaginary, x.real, axis);
    return complex_multiply(rewriter, x, vector);
}

/* The transform of the chirp's conjugate, over the size of the convolution. */
static ComplexValue build_filter(Rewriter *rewriter, FftTask task, Size size) {
    Builder *builder = &rewriter->builder;
    DType dtype = task.x.real->type->dtype;
    Value *ahead = build_iota(builder, SHAPE(size), 0);
    Value *is_ahead = with_value(builder, PRIM_lt, ahead, build_size(builder, task.fourier.count));
    Value *positions = build_select(
        builder, is_ahead, ahead, with_value(builder, PRIM_sub, ahead, build_size(builder, size)));
    ComplexValue chirp = complex_conjugate(rewriter, chirp_at(rewriter, positions, task.fourier));
    Value *share = build_binary(builder, PRIM_div, build_real(builder, DTYPE_F64, 1),
                                build_cast(builder, build_size(builder, size), DTYPE_F64));
    FftTask filter = {{.size = size, .count = size}, complex_scale(rewriter, chirp, share), false};
    if (!is_constant(rewriter, filter.x.real)) {
        filter.x = stored(rewriter, filter.x, dtype);
        return transform_by_kernels(rewriter, filter);
    }
    Value *pairs = build_fft(builder, filter.x.real, filter.x.imaginary, filter.fourier);
    return stored(rewriter, unstack_parts(rewriter, pairs, true), dtype);
}

static ComplexValue convolve_with_chirp(Rewriter *rewriter, FftTask task) {
    Builder *builder = &rewriter->builder;
    Fourier fourier = task.fourier;
    FftTask inner = convolution_task(task, convolution_size(rewriter, task));
    Size longest = size_max(rewriter->arena, input_length(task), fourier.count);
    ComplexValue chirp =
        stored(rewriter, chirp_at(rewriter, build_iota(builder, SHAPE(longest), 0), fourier),
               task.x.real->type->dtype);
    ComplexValue filter = build_filter(rewriter, task, inner.fourier.size);
    inner.x = multiply_lines(rewriter, task.x, fourier.axis, chirp);
    inner.x = multiply_lines(rewriter, transform_by_kernels(rewriter, inner), fourier.axis, filter);
    inner.fourier.is_inverse = true;
    inner.fourier.count = fourier.count;
    return multiply_lines(rewriter, transform_by_kernels(rewriter, inner), fourier.axis, chirp);
}

static ComplexValue convolve_half(Rewriter *rewriter, FftTask task, ComplexValue roots) {
    (void)roots;
    return convolve_with_chirp(rewriter, task);
}

/* The convolution of half the transform is as long as the size. It must repay untangling. */
static bool gains_by_halving(const Rewriter *rewriter, FftTask task) {
    Size size = task.fourier.size;
    return size_is_constant(size) && task.fourier.axis == last_axis(task) &&
           can_halve(rewriter, task) &&
           estimate(rewriter, convolution_length(rewriter, task)) > 1.25 * (double)size.constant;
}

static ComplexValue by_chirp(Rewriter *rewriter, FftTask task) {
    Builder *builder = &rewriter->builder;
    Size least = convolution_length(rewriter, task);
    Size limit = size_constant(INT64_C(1) << CONVOLUTION_BITS);
    if (!provably_at_most(rewriter->arena, least, limit))
        build_check(
            builder,
            build_binary(builder, PRIM_le, build_size(builder, least), build_size(builder, limit)),
            "a transform of over 2**30 elements needs a length with small factors", NULL, 0);
    task = with_scaled_input(rewriter, task);
    return gains_by_halving(rewriter, task)
               ? transform_by_halving(rewriter, task, convolve_half)
               : transform_as_complex(rewriter, task, convolve_with_chirp);
}

/* Whether a symbolic size suits transform_by_kernels. */
static Value *build_smoothness(Rewriter *rewriter, FftTask task) {
    Builder *builder = &rewriter->builder;
    Value *size = build_size(builder, task.fourier.size);
    Value *even = build_binary(builder, PRIM_bit_and, size, build_unary(builder, PRIM_neg, size));
    Value *rest =
        build_binary(builder, PRIM_rem, build_integer(builder, DTYPE_I64, ODD_RADIX_POWERS),
                     build_binary(builder, PRIM_div, size, even));
    Value *has_twos = build_binary(builder, PRIM_lt,
                                   build_integer(builder, DTYPE_I64, has_real_side(task)), even);
    return build_binary(builder, PRIM_bit_and, with_number(builder, PRIM_eq, rest, 0), has_twos);
}

static ComplexValue by_kernels_or_chirp(Rewriter *rewriter, FftTask task) {
    static FftMethod *const methods[] = {transform_by_kernels, by_chirp};
    Builder outside = rewriter->builder;
    Value *is_smooth = build_smoothness(rewriter, task);
    Node *branch = build_node(&outside, PRIM_If, &is_smooth, 1);
    Value *result = NULL;
    for (size_t side = 0; side < COUNT_OF(methods); side++) {
        rewriter->builder = (Builder){.block = node_add_block(branch), .debug = outside.debug};
        ComplexValue y = methods[side](rewriter, task);
        result = y.imaginary ? stack_parts(rewriter, y, task.interleaves) : y.real;
        block_add_result(rewriter->builder.block, result);
    }
    rewriter->builder = outside;
    result = node_add_output(branch, result->type);
    return task.fourier.gives_real ? (ComplexValue){result, NULL}
                                   : unstack_parts(rewriter, result, task.interleaves);
}

static FftMethod *choose_method(Rewriter *rewriter, FftTask task) {
    Size size = task.fourier.size;
    int radices[MOST_RADICES];
    bool needs_chirp = size_is_constant(size) && fft_radices(size.constant, radices) < 0;
    double cycles =
        needs_chirp ? 2.5 * cycles_by_kernels(
                                rewriter, convolution_task(task, convolution_size(rewriter, task)))
                    : cycles_by_kernels(rewriter, task);
    if (cycles_by_matrix(rewriter, task) < cycles)
        return by_matrix;
    return needs_chirp              ? by_chirp
           : size_is_constant(size) ? transform_by_kernels
                                    : by_kernels_or_chirp;
}

/* Whether something takes the result as it is, and not a part at a time. */
static bool is_read_whole(const Value *pairs) {
    for (const Use *use = pairs->uses; use; use = use->next)
        if (use->user->op != PRIM_slice || !is_unit(use->user->outputs[0], pairs->type->rank - 1))
            return true;
    return false;
}

Value *choose_fft(Rewriter *rewriter, Node *node) {
    const Type *type = node->outputs[0]->type;
    FftTask task = {
        fourier_of(node), {node->inputs[0], node->input_count > 1 ? node->inputs[1] : NULL}, false};
    Fourier fourier = task.fourier;
    if (size_is(type_count(rewriter->arena, type), 0) || size_is(input_length(task), 0))
        return build_filled(&rewriter->builder, type, 0);
    task.interleaves = !fourier.gives_real && is_read_whole(node->outputs[0]);
    ComplexValue y = choose_method(rewriter, task)(rewriter, task);
    return y.imaginary ? stack_parts(rewriter, y, true) : y.real;
}
