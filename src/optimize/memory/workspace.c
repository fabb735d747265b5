/* Lays allocations out in the workspace. Sizes may be symbolic, so offsets cannot be compared;
 * instead allocations that are never live together share a bin, which is as large as the largest of
 * them. */
#include <math.h>
#include <stdlib.h>

#include "ir/match.h"
#include "ir/range.h"
#include "optimize/memory/allocation.h"

enum { MOST_WASTE = 16, RECENT_BINS = 256, SHARED_OUT_BYTES = 1 << 15 };

typedef struct {
    VECTOR(Size) sizes; /* none of which is known to exceed another */
    AllocationVector allocations;
    double estimate;
    size_t last;
} Bin;

typedef VECTOR(Bin) Bins;

static int compare_starts(const void *a, const void *b) {
    const Allocation *left = *(const Allocation *const *)a;
    const Allocation *right = *(const Allocation *const *)b;
    if (left->first != right->first)
        return left->first < right->first ? -1 : 1;
    return (left->index > right->index) - (left->index < right->index);
}

/* The free bin that is nearest in size; of equals, the one most likely to be in the cache.
 *
 * Threads take about even parts of a tensor. So in a bin that held one of another size, a thread
 * writes lines that another core's cache owns, which is slow. While `allowance` lasts, such an
 * allocation gets a new bin instead. */
static Bin *choose_bin(Arena *arena, Bins *bins, const Allocation *allocation, double estimate,
                       double *allowance) {
    Bin *best = NULL;
    double least = INFINITY;
    for (size_t i = bins->count > RECENT_BINS ? bins->count - RECENT_BINS : 0; i < bins->count;
         i++) {
        Bin *bin = &bins->items[i];
        double misfit = fmax(bin->estimate / estimate, estimate / bin->estimate);
        if (bin->last >= allocation->first || bin->estimate > MOST_WASTE * estimate)
            continue;
        if (!best || misfit < least || (misfit == least && bin->last > best->last)) {
            best = bin;
            least = misfit;
        }
    }
    bool is_misfit = best && least > 1.05 && fmax(estimate, best->estimate) >= SHARED_OUT_BYTES;
    if (is_misfit && estimate <= *allowance)
        *allowance -= estimate;
    else if (best)
        return best;
    PUSH(arena, *bins, (Bin){0});
    return &bins->items[bins->count - 1];
}

static void fit_size(Arena *arena, Bin *bin, Size bytes) {
    size_t kept = 0;
    for (size_t i = 0; i < bin->sizes.count; i++)
        if (provably_at_most(arena, bytes, bin->sizes.items[i]))
            return;
    for (size_t i = 0; i < bin->sizes.count; i++)
        if (!provably_at_most(arena, bin->sizes.items[i], bytes))
            bin->sizes.items[kept++] = bin->sizes.items[i];
    bin->sizes.count = kept;
    PUSH(arena, bin->sizes, bytes);
}

static Size lay_out(MemoryPlan *plan, const Bins *bins, Size offset) {
    Arena *arena = plan->kernel_table.arena;
    for (size_t i = 0; i < bins->count; i++) {
        const Bin *bin = &bins->items[i];
        bool moves = !size_is_constant(offset);
        for (size_t j = 0; j < bin->allocations.count; j++) {
            bin->allocations.items[j]->offset = offset;
            bin->allocations.items[j]->slot = plan->slot_count;
        }
        if (moves)
            PUSH(arena, plan->dynamic_partitions, bin->allocations.items[0]);
        plan->slot_count += moves;
        Size largest = bin->sizes.items[0];
        for (size_t j = 1; j < bin->sizes.count; j++)
            largest = size_max(arena, largest, bin->sizes.items[j]);
        offset = size_add(arena, offset, aligned_bytes(arena, largest));
    }
    return offset;
}

Size pack_workspace(MemoryPlan *plan, const Graph *graph, AllocationVector allocations,
                    double allowance) {
    Arena *arena = plan->kernel_table.arena;
    for (size_t i = 0; i < allocations.count; i++)
        allocations.items[i]->index = i;
    if (allocations.count)
        qsort((void *)allocations.items, allocations.count, sizeof(Allocation *), compare_starts);
    Bins fixed = {0};
    Bins symbolic = {0};
    for (size_t i = 0; i < allocations.count; i++) {
        Allocation *allocation = allocations.items[i];
        Size bytes;
        size_upper_bound(arena, graph, allocation->bytes, &bytes);
        double estimate = fmax(size_estimate(graph, bytes), 64);
        Bin *bin = choose_bin(arena, size_is_constant(bytes) ? &fixed : &symbolic, allocation,
                              estimate, &allowance);
        fit_size(arena, bin, bytes);
        PUSH(arena, bin->allocations, allocation);
        bin->estimate = fmax(bin->estimate, estimate);
        bin->last = allocation->last;
    }
    return lay_out(plan, &symbolic, lay_out(plan, &fixed, size_constant(0)));
}
