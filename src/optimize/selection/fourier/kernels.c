/* Transforms by kernel::fft: one kernel if there are enough lines to fill its lanes and they fit
 * the cache, and otherwise two phases. */
#include <math.h>

#include "optimize/selection/fourier/methods.h"

/* Cycles for each element of a vector of lines, beside those of the passes. */
enum {
    COPY_CYCLES = 3,
    TRANSPOSE_CYCLES = 5,
    TWIDDLE_CYCLES = 4,
    UNTANGLE_CYCLES = 3,
    MEMORY_CYCLES = 6, /* of a trip through a tensor between two kernels */
    TABLE_CYCLES = 5,  /* once for each call */
};

enum { BLOCK_CYCLES = 60, DEEPEST_OPERAND = 8, SHORTEST_PHASED = 32 };

double estimate_lines(const Rewriter *rewriter, FftTask task) {
    double lines = 1;
    for (int axis = 0; axis <= last_axis(task); axis++)
        lines *= axis == task.fourier.axis ? 1 : estimate(rewriter, extent_of(task.x.real, axis));
    return lines;
}

int lanes_for(const Rewriter *rewriter, FftTask task) {
    return rewriter->target->vector_bytes / (int)dtype_size(task.x.real->type->dtype);
}

static Value *own_conjugates(Rewriter *rewriter, const Value *spectrum, Fourier fourier) {
    Builder *builder = &rewriter->builder;
    Value *frequency = build_iota(builder, SHAPE(extent_of(spectrum, fourier.axis)), 0);
    Value *is_middle = with_value(builder, PRIM_eq, with_number(builder, PRIM_mul, frequency, 2),
                                  build_size(builder, fourier.size));
    return build_binary(builder, PRIM_bit_or, with_number(builder, PRIM_eq, frequency, 0),
                        is_middle);
}

ComplexValue apply_scaling(Rewriter *rewriter, ComplexValue z, Fourier fourier) {
    if (!fourier.scaling)
        return z;
    Builder *builder = &rewriter->builder;
    Value *divisor = build_cast(builder, build_size(builder, fourier.size), DTYPE_F64);
    if (fourier.scaling == 1)
        divisor = build_unary(builder, PRIM_sqrt, divisor);
    Value *scale = build_binary(builder, PRIM_div, build_real(builder, DTYPE_F64, 1), divisor);
    return complex_scale(rewriter, z, build_cast(builder, scale, z.real->type->dtype));
}

FftTask with_scaled_input(Rewriter *rewriter, FftTask task) {
    task.x = apply_scaling(rewriter, task.x, task.fourier);
    task.fourier.scaling = 0;
    return task;
}

ComplexValue apply_doubling(Rewriter *rewriter, ComplexValue spectrum, Fourier fourier) {
    if (!fourier.doubles)
        return spectrum;
    Builder *builder = &rewriter->builder;
    Value *is_double =
        build_unary(builder, PRIM_bit_not, own_conjugates(rewriter, spectrum.real, fourier));
    Value *weights = with_number(builder, PRIM_add,
                                 build_cast(builder, is_double, spectrum.real->type->dtype), 1);
    return complex_scale(rewriter, spectrum,
                         build_along(rewriter, weights, spectrum.real, fourier.axis));
}

ComplexValue clear_real_frequencies(Rewriter *rewriter, ComplexValue spectrum, Fourier fourier) {
    Builder *builder = &rewriter->builder;
    Value *is_real = build_along(rewriter, own_conjugates(rewriter, spectrum.real, fourier),
                                 spectrum.real, fourier.axis);
    Value *zeros = build_filled(builder, spectrum.real->type, fourier.is_inverse ? -0.0 : 0.0);
    spectrum.imaginary = build_select(builder, is_real, zeros, spectrum.imaginary);
    return spectrum;
}

static ComplexValue along_axis(Rewriter *rewriter, FftTask task, int axis, FftMethod *method) {
    int own = task.fourier.axis;
    task.x = complex_move_axis(rewriter, task.x, own, axis);
    task.fourier.axis = axis;
    task.interleaves &= own == axis;
    return complex_move_axis(rewriter, method(rewriter, task), axis, own);
}

ComplexValue transform_as_complex(Rewriter *rewriter, FftTask task, FftMethod *method) {
    Fourier fourier = task.fourier;
    bool takes_real = !task.x.imaginary;
    task.interleaves &= !has_real_side(task);
    task.fourier.gives_real = task.fourier.doubles = false;
    if (takes_real)
        task.x.imaginary = build_filled(&rewriter->builder, task.x.real->type, 0);
    if (fourier.gives_real)
        task.x =
            apply_doubling(rewriter, clear_real_frequencies(rewriter, task.x, fourier), fourier);
    ComplexValue y = method(rewriter, task);
    if (takes_real)
        return clear_real_frequencies(rewriter, apply_doubling(rewriter, y, fourier), fourier);
    return (ComplexValue){y.real, fourier.gives_real ? NULL : y.imaginary};
}

/* `first_length` is that of the first phase, or 0 if the kernels are to choose it as they run. */
static ComplexValue build_kernel(Rewriter *rewriter, FftTask task, FftPhase phase,
                                 int64_t first_length, ComplexValue roots) {
    Fourier fourier = task.fourier;
    const Type *type = task.x.real->type;
    bool interleaves = task.interleaves && !fourier.gives_real;
    Size sizes[MAX_RANK + 2] = {size_constant(2)};
    for (int axis = 0; axis < type->rank; axis++)
        sizes[1 + axis] = axis == fourier.axis ? fourier.count : type->sizes[axis];
    Size last = sizes[type->rank];
    if (interleaves)
        sizes[type->rank] = size_scale(rewriter->arena, last, 2);
    bool is_planar = !interleaves && !fourier.gives_real;
    Value *inputs[] = {roots.real, roots.imaginary, task.x.real, task.x.imaginary};
    Value *result = build_kernel_node(
        rewriter, KERNEL_fft, inputs, FFT_IMAGINARY + (task.x.imaginary != NULL),
        type_tensor(rewriter->arena, type->dtype, type->rank + is_planar, sizes + !is_planar));
    Attribute attributes[FOURIER_ATTRIBUTES];
    fourier_attributes(fourier, attributes);
    for (size_t i = 0; i < FOURIER_ATTRIBUTES; i++)
        node_set(result->node, attributes[i]);
    node_set(result->node, attribute_int(ATTR_phase, phase));
    node_set(result->node, attribute_int(ATTR_run, first_length));
    node_set(result->node, attribute_int(ATTR_transposes, false));
    node_set(result->node, attribute_int(ATTR_interleaves, interleaves));
    if (fourier.gives_real)
        return (ComplexValue){result, NULL};
    result = build_materialized(rewriter, result);
    if (interleaves)
        result = build_regroup(rewriter, result, type->rank - 1, 1, SHAPE(last, size_constant(2)));
    return unstack_parts(rewriter, result, interleaves);
}

static ComplexValue roots_for(Rewriter *rewriter, FftTask task) {
    return build_root_table(rewriter, task.fourier.size, task.x.real->type->dtype);
}

static ComplexValue by_one_kernel(Rewriter *rewriter, FftTask task) {
    return build_kernel(rewriter, task, FFT_WHOLE, 0, roots_for(rewriter, task));
}

static bool is_lazy(const Value *value) {
    Symbol op = value_op(value);
    return primitive_is(op, CLASS_ELEMENTWISE) || op == PRIM_pad;
}

/* The axis along which it is cheapest to read the value, since its sources lie that way; or -1. */
static int dense_axis(Rewriter *rewriter, Value *value, int depth) {
    View view = view_of(rewriter->arena, value);
    const Type *base = view.base->type;
    int inner = -1;
    for (size_t i = 0; is_lazy(view.base) && depth < DEEPEST_OPERAND && inner < 0 &&
                       i < view.base->node->input_count;
         i++) {
        Value *input = view.base->node->inputs[i];
        if (!match_op(input, PRIM_broadcast))
            inner = dense_axis(rewriter, input, depth + 1);
    }
    int found = -1;
    double least = INFINITY;
    for (int axis = 0; axis < value->type->rank; axis++) {
        double stride = fabs(estimate(rewriter, view.strides[axis]));
        if (inner >= 0 &&
            size_equal(view.strides[axis], size_product(rewriter->arena, base->sizes + inner + 1,
                                                        base->rank - inner - 1)))
            return axis;
        if (stride > 0 && stride <= least) {
            least = stride;
            found = axis;
        }
    }
    return found;
}

static SizeList merged_shape(Arena *arena, const Type *type, int first) {
    Size *sizes = COPY_ARRAY(arena, Size, type->sizes, type->rank);
    sizes[first] = size_product(arena, sizes + first, type->rank - first);
    return (SizeList){sizes, first + 1};
}

/* Whether the axes from `first` on can be read as one, with no division of an index. */
static bool merges_freely(Rewriter *rewriter, Value *value, int first, int depth) {
    if (primitive_is(value_op(value), CLASS_ELEMENTWISE)) {
        bool merges = depth < DEEPEST_OPERAND / 2;
        for (size_t i = 0; merges && i < value->node->input_count; i++)
            merges = merges_freely(rewriter, value->node->inputs[i], first, depth + 1);
        return merges;
    }
    Arena *arena = rewriter->arena;
    Value *base = view_of(arena, value).base;
    Value *merged =
        build_reshape(&rewriter->builder, value, merged_shape(arena, value->type, first));
    return view_of(arena, merged).base == base && !is_lazy(base) && !match_op(base, PRIM_gather) &&
           !match_op(base, PRIM_concat);
}

/* Which lines share a vector. */
typedef struct {
    int lane_axis; /* along which they lie side by side; -1 if they are read as rows */
    bool merges;   /* the axes after the transform's are all taken as that one */
    double cycles;
} Arrangement;

static double cycles_of_blocks(const Rewriter *rewriter, Size length, double vectors,
                               double extra) {
    double elements = estimate(rewriter, length);
    double passes = fft_element_cycles(rewriter->graph, length, rewriter->target);
    return vectors * (elements * (passes + extra) + BLOCK_CYCLES) + TABLE_CYCLES * elements;
}

static Size complex_length(const Rewriter *rewriter, FftTask task) {
    Size size = task.fourier.size;
    bool is_odd = size_is_constant(size) && size.constant % 2;
    return has_real_side(task) && !is_odd ? size_floordiv(rewriter->arena, size, size_constant(2))
                                          : size;
}

static Arrangement arrange(Rewriter *rewriter, FftTask task) {
    int axis = task.fourier.axis;
    int lanes = lanes_for(rewriter, task);
    int dense = dense_axis(rewriter, task.x.real, 0);
    double lines = estimate_lines(rewriter, task);
    Size length = complex_length(rewriter, task);
    double untangling = has_real_side(task) ? UNTANGLE_CYCLES : 0;
    bool is_strided = dense >= 0 && dense != axis;
    double transposing = 2 * TRANSPOSE_CYCLES + (is_strided ? 2 * lanes : 0);
    Arrangement rows = {
        -1, false,
        cycles_of_blocks(rewriter, length, ceil(lines / lanes), transposing + untangling)};
    if (!is_strided)
        return rows;
    Arrangement columns = {.lane_axis = dense};
    Size side = extent_of(task.x.real, dense);
    columns.merges = dense == last_axis(task) && axis < dense - 1 && !task.fourier.gives_real &&
                     merges_freely(rewriter, task.x.real, axis + 1, 0) &&
                     (!task.x.imaginary || merges_freely(rewriter, task.x.imaginary, axis + 1, 0));
    if (columns.merges)
        side = merged_shape(rewriter->arena, task.x.real->type, axis + 1).items[axis + 1];
    double abreast = fmax(estimate(rewriter, side), 1);
    columns.cycles = cycles_of_blocks(rewriter, length, lines / abreast * ceil(abreast / lanes),
                                      2 * COPY_CYCLES + untangling);
    return columns.cycles < rows.cycles ? columns : rows;
}

static ComplexValue by_merged_axes(Rewriter *rewriter, FftTask task) {
    const Type *type = task.x.real->type;
    Size *sizes = COPY_ARRAY(rewriter->arena, Size, type->sizes, type->rank);
    sizes[task.fourier.axis] = task.fourier.count;
    task.x = complex_reshape(rewriter, task.x,
                             merged_shape(rewriter->arena, type, task.fourier.axis + 1));
    ComplexValue y = by_one_kernel(rewriter, task);
    if (!task.interleaves)
        return complex_reshape(rewriter, y, (SizeList){sizes, type->rank});
    Value *pairs = build_regroup(rewriter, stack_parts(rewriter, y, true), 0, task.fourier.axis + 2,
                                 (SizeList){sizes, type->rank});
    return unstack_parts(rewriter, pairs, true);
}

/* An epilogue would have to store a permuted result one element at a time. */
static ComplexValue by_permuted_kernel(Rewriter *rewriter, FftTask task) {
    ComplexValue y = by_one_kernel(rewriter, task);
    y.real = y.imaginary ? y.real : build_materialized(rewriter, y.real);
    return y;
}

static ComplexValue by_arranged_kernel(Rewriter *rewriter, FftTask task) {
    Arrangement arrangement = arrange(rewriter, task);
    int last = last_axis(task);
    int moved = arrangement.lane_axis < 0 ? task.fourier.axis : arrangement.lane_axis;
    if (arrangement.merges)
        return by_merged_axes(rewriter, task);
    if (moved == last)
        return by_one_kernel(rewriter, task);
    if (arrangement.lane_axis < 0)
        return along_axis(rewriter, task, last, by_permuted_kernel);
    task.x = complex_move_axis(rewriter, task.x, moved, last);
    task.fourier.axis -= task.fourier.axis > moved;
    task.interleaves = false;
    return complex_move_axis(rewriter, by_permuted_kernel(rewriter, task), last, moved);
}

typedef struct {
    int64_t first_length;
    double cycles;
} Phasing;

static double cycles_of_phases(const Rewriter *rewriter, FftTask task, Size first, Size second) {
    double lanes = lanes_for(rewriter, task);
    double lines = estimate_lines(rewriter, task);
    double extra = COPY_CYCLES + TWIDDLE_CYCLES + TRANSPOSE_CYCLES + MEMORY_CYCLES;
    double untangling = has_real_side(task) ? UNTANGLE_CYCLES + MEMORY_CYCLES : 0;
    return cycles_of_blocks(rewriter, first, lines * ceil(estimate(rewriter, second) / lanes),
                            extra) +
           cycles_of_blocks(rewriter, second, lines * ceil(estimate(rewriter, first) / lanes),
                            2 * COPY_CYCLES + untangling) +
           2 * lanes * estimate(rewriter, first);
}

static Phasing choose_phases(const Rewriter *rewriter, FftTask task, Size length) {
    if (!size_is_constant(length)) {
        Size root = size_constant(1 << llround(log2(fmax(estimate(rewriter, length), 1)) / 2));
        return (Phasing){0, cycles_of_phases(rewriter, task, root,
                                             size_floordiv(rewriter->arena, length, root))};
    }
    Phasing best = {1, INFINITY};
    int64_t whole = length.constant;
    for (int64_t small = 1; whole >= SHORTEST_PHASED && small * small <= whole; small++)
        for (int side = 0; whole % small == 0 && side < 2; side++) {
            int64_t first = side ? whole / small : small;
            double cycles = cycles_of_phases(rewriter, task, size_constant(first),
                                             size_constant(whole / first));
            if (cycles < best.cycles)
                best = (Phasing){first, cycles};
        }
    return best;
}

/* A complex transform along the last axis. Its count may be one more than its size. */
static ComplexValue build_phases(Rewriter *rewriter, FftTask task, ComplexValue roots) {
    Size size = task.fourier.size;
    Size count = task.fourier.count;
    int64_t first = choose_phases(rewriter, task, size).first_length;
    FftTask phase = {task.fourier, complex_pad(rewriter, task.x, last_axis(task), size), false};
    phase.fourier.count = size;
    task.x = build_kernel(rewriter, phase, FFT_FIRST_PHASE, first, roots);
    task.fourier.scaling = 0;
    task.fourier.count = size_equal(count, size_offset(size, 1)) ? count : size;
    ComplexValue y = build_kernel(rewriter, task, FFT_SECOND_PHASE, first, roots);
    return complex_slice(rewriter, y, last_axis(task), size_constant(0), 1, count);
}

static ComplexValue by_phases(Rewriter *rewriter, FftTask task) {
    return build_phases(rewriter, task, roots_for(rewriter, task));
}

static ComplexValue by_phases_along_last(Rewriter *rewriter, FftTask task) {
    return along_axis(rewriter, task, last_axis(task), by_phases);
}

/* Between the transform of a real line, and that of its even and odd elements taken as complex
 * numbers. `z` has the frequencies from 0 to the middle. Gives twice the first `count`. */
static ComplexValue untangle(Rewriter *rewriter, ComplexValue z, ComplexValue roots, Size count) {
    Builder *builder = &rewriter->builder;
    int last = z.real->type->rank - 1;
    Size zero = size_constant(0);
    ComplexValue mirror =
        complex_slice(rewriter, z, last, size_offset(extent_of(z.real, last), -1), -1, count);
    z = complex_slice(rewriter, z, last, zero, 1, count);
    ComplexValue odd = {build_binary(builder, PRIM_sub, z.real, mirror.real), NULL};
    odd.imaginary = build_binary(builder, PRIM_add, z.imaginary, mirror.imaginary);
    odd = complex_multiply(rewriter, odd, complex_slice(rewriter, roots, 0, zero, 1, count));
    ComplexValue even = {build_binary(builder, PRIM_add, z.real, mirror.real), NULL};
    even.imaginary = build_binary(builder, PRIM_sub, z.imaginary, mirror.imaginary);
    even.real = build_binary(builder, PRIM_add, even.real, odd.imaginary);
    even.imaginary = build_binary(builder, PRIM_sub, even.imaginary, odd.real);
    return even;
}

static Value *constant_like(Rewriter *rewriter, FftTask task, double number) {
    return build_real(&rewriter->builder, task.x.real->type->dtype, number);
}

static ComplexValue from_real(Rewriter *rewriter, FftTask task, HalfMethod *method) {
    Fourier fourier = task.fourier;
    Size half = complex_length(rewriter, task);
    ComplexValue x = complex_pad(rewriter, task.x, fourier.axis, fourier.size);
    FftTask inner = {
        .fourier = {.axis = fourier.axis, .size = half, .count = size_offset(half, 1)}};
    inner.x.real = complex_slice(rewriter, x, fourier.axis, size_constant(0), 2, half).real;
    inner.x.imaginary = complex_slice(rewriter, x, fourier.axis, size_constant(1), 2, half).real;
    ComplexValue roots = roots_for(rewriter, task);
    ComplexValue y =
        method(rewriter, inner, complex_slice(rewriter, roots, 0, size_constant(0), 2, half));
    y = untangle(rewriter, y, roots, fourier.count);
    y = complex_scale(rewriter, y, constant_like(rewriter, task, 0.5));
    return clear_real_frequencies(rewriter, apply_doubling(rewriter, y, fourier), fourier);
}

static ComplexValue to_real(Rewriter *rewriter, FftTask task, HalfMethod *method) {
    Builder *builder = &rewriter->builder;
    Fourier fourier = task.fourier;
    Size half = complex_length(rewriter, task);
    ComplexValue x = clear_real_frequencies(rewriter, task.x, fourier);
    if (!fourier.doubles) {
        Value *is_own = own_conjugates(rewriter, x.real, fourier);
        Value *weights = build_cast(builder, is_own, x.real->type->dtype);
        weights = with_number(builder, PRIM_mul, with_number(builder, PRIM_add, weights, 1), 0.5);
        x = complex_scale(rewriter, x, weights);
    }
    x = complex_pad(rewriter, x, fourier.axis, size_offset(half, 1));
    ComplexValue roots = roots_for(rewriter, task);
    FftTask inner = {
        .fourier = {.axis = fourier.axis, .size = half, .count = half, .is_inverse = true},
        .x = complex_conjugate(rewriter, untangle(rewriter, x, roots, half)),
        .interleaves = true};
    roots = complex_slice(rewriter, roots, 0, size_constant(0), 2, half);
    Value *pairs = stack_parts(rewriter, method(rewriter, inner, roots), true);
    Value *y = build_regroup(rewriter, pairs, fourier.axis, 2,
                             SHAPE(size_scale(rewriter->arena, half, 2)));
    return (ComplexValue){build_narrow(builder, y, fourier.axis, size_constant(0), fourier.count),
                          NULL};
}

bool can_halve(const Rewriter *rewriter, FftTask task) {
    Size half = complex_length(rewriter, task);
    Size frequencies = task.fourier.gives_real ? input_length(task) : task.fourier.count;
    return !size_equal(half, task.fourier.size) &&
           provably_at_most(rewriter->arena, frequencies, size_offset(half, 1));
}

ComplexValue transform_by_halving(Rewriter *rewriter, FftTask task, HalfMethod *method) {
    if (!task.fourier.is_inverse)
        return (task.fourier.gives_real ? to_real : from_real)(rewriter, task, method);
    task.fourier.is_inverse = task.interleaves = false;
    task.x = complex_conjugate(rewriter, task.x);
    return complex_conjugate(rewriter, transform_by_halving(rewriter, task, method));
}

static ComplexValue by_halved_phases(Rewriter *rewriter, FftTask task) {
    return transform_by_halving(rewriter, task, build_phases);
}

static bool prefers_phases(Rewriter *rewriter, FftTask task) {
    return choose_phases(rewriter, task, complex_length(rewriter, task)).cycles <
           arrange(rewriter, task).cycles;
}

double cycles_by_kernels(Rewriter *rewriter, FftTask task) {
    return fmin(choose_phases(rewriter, task, complex_length(rewriter, task)).cycles,
                arrange(rewriter, task).cycles);
}

static ComplexValue swapped(ComplexValue z) {
    return (ComplexValue){z.imaginary, z.real};
}

/* An inverse transform can then share its kernels with a forward one. */
static ComplexValue by_swapping_parts(Rewriter *rewriter, FftTask task) {
    task.fourier.is_inverse = false;
    task.x = swapped(task.x);
    return swapped(transform_by_kernels(rewriter, task));
}

/* With a real side, an inverse transform is a forward one whose complex side is conjugated. */
static ComplexValue by_forward_transform(Rewriter *rewriter, FftTask task) {
    task.fourier.is_inverse = task.interleaves = false;
    task.x = complex_conjugate(rewriter, task.x);
    return complex_conjugate(rewriter, transform_by_kernels(rewriter, task));
}

ComplexValue transform_by_kernels(Rewriter *rewriter, FftTask task) {
    Fourier fourier = task.fourier;
    if (!has_real_side(task) && fourier.is_inverse && !task.interleaves)
        return by_swapping_parts(rewriter, task);
    if (!has_real_side(task))
        return (prefers_phases(rewriter, task) ? by_phases_along_last
                                               : by_arranged_kernel)(rewriter, task);
    Size half = complex_length(rewriter, task);
    if (size_equal(half, fourier.size))
        return transform_as_complex(rewriter, task, transform_by_kernels);
    if (fourier.is_inverse)
        return by_forward_transform(rewriter, task);
    if (!prefers_phases(rewriter, task))
        return by_arranged_kernel(rewriter, task);
    if (!can_halve(rewriter, task))
        return transform_as_complex(rewriter, task, by_phases_along_last);
    return along_axis(rewriter, with_scaled_input(rewriter, task), last_axis(task),
                      by_halved_phases);
}
