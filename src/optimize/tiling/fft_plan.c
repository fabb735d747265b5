#include "optimize/tiling/fft_plan.h"

#include <math.h>

#include "ir/cost.h"
#include "ir/match.h"
#include "optimize/tiling/tile_shape.h"
#include "support/memory.h"

enum { MOST_VECTORS = 4, STAGED_LINE_BYTES = 1024 };

int fft_radices(int64_t length, int radices[MOST_RADICES]) {
    int count = 0;
    for (int radix = 8; radix > 1; radix /= 2)
        for (; length > 1 && length % radix == 0; length /= radix)
            radices[count++] = radix;
    for (int radix = LARGEST_RADIX; radix > 1; radix -= 2) {
        bool is_prime = radix < 9 || (radix % 3 && radix % 5);
        for (; is_prime && length > 1 && length % radix == 0; length /= radix)
            radices[count++] = radix;
    }
    return length == 1 ? count : -1;
}

double fft_element_cycles(const Graph *graph, Size length, const Target *target) {
    double elements = fmax(size_estimate(graph, length), 1);
    int radices[MOST_RADICES];
    int count = size_is_constant(length) ? fft_radices(length.constant, radices) : -1;
    double cycles = count < 0 ? 1.2 * log2(elements) : 0;
    for (int i = 0; i < count; i++)
        cycles += radices[i] % 2 ? 1 + 0.5 * radices[i] : 1.7 + 0.16 * radices[i];
    double bytes = 2 * elements * target->vector_bytes;
    return cycles * (1 + 0.2 * (bytes > (double)target->l1_bytes) +
                     0.4 * fmax(log2(bytes / (double)target->l2_bytes), 0));
}

/* The first phase of a symbolic size takes every factor that keeps it below the root of twice the
 * size. A root is at most size / 512 + 128. */
static Size phase_length(Arena *arena, const Node *fft, const FftPlan *plan) {
    Size size = plan->fourier.size;
    if (size_is_constant(size)) {
        int64_t first = node_int(fft, ATTR_run);
        return size_constant(plan->phase == FFT_FIRST_PHASE ? first : size.constant / first);
    }
    Size root = size_offset(size_floordiv(arena, size, size_constant(512)), 129);
    int factor = plan->phase == FFT_FIRST_PHASE ? 2 : LARGEST_SYMBOLIC_RADIX;
    return size_min(arena, size, size_scale(arena, root, factor));
}

/* Wider blocks repay the cost of a call while they fit the L1 cache. Lines that lie side by side
 * should also fill a cache line, or two if they come from memory. */
static int choose_width(const Node *fft, const FftPlan *plan, const Target *target) {
    const Type *type = fft->inputs[FFT_REAL]->type;
    double element_bytes = (double)dtype_size(type->dtype);
    double length = size_estimate(fft->graph, plan->length);
    double lines = plan->phase ? size_estimate(fft->graph, plan->fourier.size) / length
                   : plan->reads_rows
                       ? count_estimate(fft->inputs[FFT_REAL]) /
                             fmax(size_estimate(fft->graph, type->sizes[type->rank - 1]), 1)
                       : size_estimate(fft->graph, type->sizes[type->rank - 1]);
    bool streams = count_estimate(fft->inputs[FFT_REAL]) * element_bytes > (double)target->l2_bytes;
    double wanted_bytes = streams ? 2 * CACHE_LINE_BYTES : CACHE_LINE_BYTES;
    int width = plan->lanes;
    for (; width < MOST_VECTORS * plan->lanes && width < lines; width *= 2) {
        double doubled = 4 * length * width * element_bytes;
        bool is_narrow =
            !(plan->reads_rows && plan->writes_rows) && width * element_bytes < wanted_bytes;
        if (doubled > (double)(is_narrow ? target->l2_bytes : target->l1_bytes) / 2)
            break;
    }
    return width;
}

static Size reserve(Arena *arena, Size *used, Size count, int64_t item_bytes) {
    Size start = *used;
    Size lines =
        size_ceildiv(arena, size_scale(arena, count, item_bytes), size_constant(MEMORY_ALIGNMENT));
    *used = size_add(arena, start, size_scale(arena, lines, MEMORY_ALIGNMENT));
    return start;
}

static Size lay_out_scratch(Arena *arena, FftPlan *plan, int64_t element_bytes) {
    Size used = size_constant(0);
    reserve(arena, &used, plan->slots, 2 * element_bytes * plan->width);
    bool has_stage = plan->reads_rows || plan->writes_rows;
    plan->stage = reserve(arena, &used, size_constant(has_stage ? plan->staged : 0),
                          element_bytes * plan->lanes);
    plan->positions = reserve(arena, &used, plan->slots, sizeof(int64_t));
    plan->twiddles = reserve(arena, &used, plan->length, 2 * element_bytes);
    plan->lane_twiddles =
        reserve(arena, &used, plan->phase == FFT_FIRST_PHASE ? plan->length : size_constant(0),
                2 * element_bytes * plan->lanes);
    return used;
}

FftPlan plan_fft(Arena *arena, const Node *fft, const Target *target) {
    const Type *type = fft->inputs[FFT_REAL]->type;
    int64_t element_bytes = (int64_t)dtype_size(type->dtype);
    FftPlan plan = {.fourier = fourier_of(fft),
                    .phase = (FftPhase)node_int(fft, ATTR_phase),
                    .takes_real = fft->input_count == FFT_IMAGINARY,
                    .interleaves = node_int(fft, ATTR_interleaves),
                    .transposes = node_int(fft, ATTR_transposes),
                    .lanes = target->vector_bytes / (int)element_bytes,
                    .staged = STAGED_LINE_BYTES / element_bytes};
    Fourier fourier = plan.fourier;
    plan.reads_rows = !plan.phase && fourier.axis == type->rank - 1;
    plan.writes_rows = (plan.reads_rows && !plan.transposes) || plan.phase == FFT_FIRST_PHASE;
    bool is_halved = plan.takes_real || fourier.gives_real;
    plan.length = plan.phase  ? phase_length(arena, fft, &plan)
                  : is_halved ? size_floordiv(arena, fourier.size, size_constant(2))
                              : fourier.size;
    plan.width = choose_width(fft, &plan, target);
    Size spectrum = plan.takes_real ? fourier.count : type->sizes[fourier.axis];
    plan.slots = is_halved ? size_max(arena, plan.length, spectrum) : plan.length;
    /* A transposition moves whole squares, and a real transform has one more frequency. */
    plan.slots = size_offset(plan.slots, plan.lanes + 1);
    plan.cost.scratch_bytes = lay_out_scratch(arena, &plan, element_bytes);
    Size lines = size_mul(
        arena, size_product(arena, type->sizes, fourier.axis),
        size_product(arena, type->sizes + fourier.axis + 1, type->rank - fourier.axis - 1));
    double levels = log2(fmax(size_estimate(fft->graph, plan.length), 2));
    plan.cost.flops = size_scale(arena, size_mul(arena, lines, fourier.size),
                                 llround((is_halved ? 2.5 : 5) * levels));
    return plan;
}
