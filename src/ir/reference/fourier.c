/* prim::fft, a line at a time and in f64. A length with only small factors takes Stockham's
 * algorithm, and any other Bluestein's convolution. */
#include "ir/fourier.h"

#include <complex.h>
#include <math.h>

#include "ir/reference/operation.h"

enum { LARGEST_DIRECT_FACTOR = 31 };

typedef double complex Number;

typedef struct {
    int64_t size;
    Number *roots;
    Number *data;
    Number *spare;
} Stockham;

typedef struct {
    int64_t size;
    Stockham inner;
    Number *chirp;  /* NULL if `inner` has the size itself */
    Number *filter; /* the transform of the chirp's conjugate, over the inner size */
} LineTransform;

static Number root(int64_t turns, int64_t order) {
    double parts[2];
    unit_root(turns, order, parts);
    return __builtin_complex(parts[0], parts[1]);
}

/* C's own product would call a library to mend infinities. */
static Number times(Number a, Number b) {
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

static Number turned(const Stockham *plan, Number x, int64_t turns) {
    return turns == 0 ? x : 2 * turns == plan->size ? -x : times(x, plan->roots[turns]);
}

/* Or else 0. Odd factors go first, so that no rounded root touches the middle frequency. */
static int64_t small_factor(int64_t size) {
    for (int64_t factor = 3; factor <= LARGEST_DIRECT_FACTOR; factor += 2)
        if (size % factor == 0)
            return factor;
    return size % 2 ? 0 : 2;
}

static void run_pass(const Stockham *plan, int64_t stride, int64_t radix) {
    int64_t gap = plan->size / radix;
    for (int64_t k = 0; k < radix; k++)
        for (int64_t first = 0; first < gap; first += stride)
            for (int64_t i = first; i < first + stride; i++) {
                Number sum = plan->data[i];
                for (int64_t j = 1, turns = k; j < radix; j++, turns += k) {
                    turns -= turns >= radix ? radix : 0;
                    sum += turned(plan, plan->data[i + j * gap], turns * gap);
                }
                plan->spare[i + (radix - 1) * first + k * stride] = turned(plan, sum, first * k);
            }
}

static void run_stockham(Stockham *plan) {
    for (int64_t stride = 1, radix; stride < plan->size; stride *= radix) {
        stop_if_cancelled();
        radix = small_factor(plan->size / stride);
        run_pass(plan, stride, radix);
        Number *result = plan->spare;
        plan->spare = plan->data;
        plan->data = result;
    }
}

static Stockham plan_stockham(Arena *arena, int64_t size) {
    Stockham plan = {size, NEW_ARRAY(arena, Number, size), NEW_ARRAY(arena, Number, size),
                     NEW_ARRAY(arena, Number, size)};
    for (int64_t i = 0; i < size; i++)
        plan.roots[i] = root(i, size);
    return plan;
}

static LineTransform plan_line(Arena *arena, int64_t size) {
    int64_t rest = size;
    while (small_factor(rest))
        rest /= small_factor(rest);
    if (rest == 1)
        return (LineTransform){.size = size, .inner = plan_stockham(arena, size)};
    int64_t padded = 1;
    while (padded < 2 * size - 1)
        padded *= 2;
    LineTransform plan = {size, plan_stockham(arena, padded), NEW_ARRAY(arena, Number, size), NULL};
    for (int64_t i = 0, square = 0; i < size; square = (square + 2 * i++ + 1) % (2 * size)) {
        plan.chirp[i] = root(square, 2 * size);
        plan.inner.data[i] = conj(plan.chirp[i]) / (double)padded;
        plan.inner.data[(padded - i) % padded] = plan.inner.data[i];
    }
    run_stockham(&plan.inner);
    plan.filter = COPY_ARRAY(arena, Number, plan.inner.data, padded);
    return plan;
}

/* Transforms `inner.data`, which has zeros after the line. */
static void transform_line(LineTransform *plan) {
    Stockham *inner = &plan->inner;
    for (int64_t i = 0; plan->chirp && i < plan->size; i++)
        inner->data[i] = times(inner->data[i], plan->chirp[i]);
    run_stockham(inner);
    if (!plan->chirp)
        return;
    for (int64_t i = 0; i < inner->size; i++)
        inner->data[i] = conj(times(inner->data[i], plan->filter[i]));
    run_stockham(inner);
    for (int64_t i = 0; i < plan->size; i++)
        inner->data[i] = times(conj(inner->data[i]), plan->chirp[i]);
}

typedef struct {
    Fourier fourier;
    bool takes_real;
    DType dtype;
    int64_t length; /* of an input line */
    int64_t count;
    int64_t strides[4]; /* in bytes along the line: of the result's two parts, then the input's */
    LineTransform *plan;
} Lines;

static bool is_own_conjugate(const Lines *lines, int64_t frequency) {
    return frequency == 0 || 2 * frequency == lines->plan->size;
}

static double weight_of(const Lines *lines, int64_t frequency) {
    return lines->fourier.doubles && !is_own_conjugate(lines, frequency) ? 2 : 1;
}

/* An inverse transform is a forward one with the parts swapped on either side. */
static void run_line(const Lines *lines, char *const *first) {
    Stockham *inner = &lines->plan->inner;
    bool swaps = lines->fourier.is_inverse;
    for (int64_t i = 0; i < inner->size; i++) {
        double parts[2] = {0, 0};
        bool is_real =
            lines->takes_real || (lines->fourier.gives_real && is_own_conjugate(lines, i));
        for (int part = 0; i < lines->length && part < (is_real ? 1 : 2); part++)
            parts[part ^ swaps] =
                element_as_real(lines->dtype, first[2 + part] + i * lines->strides[2 + part]) *
                (lines->fourier.gives_real ? weight_of(lines, i) : 1);
        inner->data[i] = __builtin_complex(parts[0], parts[1]);
    }
    transform_line(lines->plan);
    double scale = pow((double)lines->plan->size, -0.5 * lines->fourier.scaling);
    for (int64_t i = 0; i < lines->count; i++) {
        double parts[] = {creal(inner->data[i]), cimag(inner->data[i])};
        if (lines->takes_real && is_own_conjugate(lines, i))
            parts[!swaps] = swaps ? -0.0 : 0.0;
        for (int part = 0; part < (lines->fourier.gives_real ? 1 : 2); part++)
            element_from_real(lines->dtype, first[part] + i * lines->strides[part],
                              parts[part ^ swaps] * scale *
                                  (lines->takes_real ? weight_of(lines, i) : 1));
    }
}

static void run_lines(const Row *row) {
    for (int64_t line = 0; line < row->count; line++) {
        char *first[4];
        for (int i = 0; i < 4; i++)
            first[i] = &ROW_ELEMENT(char, row, i, line);
        run_line(row->context, first);
    }
}

void compute_fft(const Operation *operation, Tensor *result) {
    Fourier fourier = fourier_of(operation->node);
    const Tensor *real = operation->inputs[0];
    int64_t size = size_evaluate(fourier.size, operation->variables);
    Lines lines = {.fourier = fourier,
                   .takes_real = operation->node->input_count == 1,
                   .dtype = real->dtype,
                   .length = real->sizes[fourier.axis],
                   .count = result->sizes[fourier.axis]};
    if (lines.length > size || lines.count > size)
        fail(ERROR_INTERNAL, "a transform is shorter than its input or its result");
    if (!lines.length) {
        fill_elements(result, &(uint64_t){0});
        return;
    }
    Tensor starts[] = {window_on(result), window_on(result), window_on(real),
                       window_on(operation->inputs[!lines.takes_real])};
    starts[1].data = (char *)result->data + (fourier.gives_real ? 0 : dtype_size(real->dtype));
    for (int i = 0; i < 4; i++) {
        lines.strides[i] = starts[i].strides[fourier.axis] * (int64_t)dtype_size(real->dtype);
        starts[i].rank = real->rank;
        starts[i].sizes[fourier.axis] = 1;
    }
    Guard guard;
    LineTransform plan = plan_line(arena_create_guarded(&guard), size);
    lines.plan = &plan;
    walk_rows((const Tensor *[]){&starts[0], &starts[1], &starts[2], &starts[3]}, 4, run_lines,
              &lines);
    guard_release(&guard);
}
