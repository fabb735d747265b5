/* Lays allocations out in the workspace. Sizes may be symbolic, so offsets cannot be compared;
 * instead allocations that are never live together share a partition, which is as large as the
 * largest of them. */
#include <math.h>
#include <stdlib.h>

#include "ir/match.h"
#include "ir/range.h"
#include "optimize/memory/allocation.h"

enum { MOST_WASTE = 16, RECENT_PARTITIONS = 256, SHARED_OUT_BYTES = 1 << 15 };

typedef struct {
    VECTOR(Size) sizes; /* none of which is known to exceed another */
    AllocationVector allocations;
    double estimate;
    size_t last;
} Partition;

typedef VECTOR(Partition) Partitions;

static int compare_starts(const void *a, const void *b) {
    const Allocation *left = *(const Allocation *const *)a;
    const Allocation *right = *(const Allocation *const *)b;
    if (left->first != right->first)
        return left->first < right->first ? -1 : 1;
    return (left->index > right->index) - (left->index < right->index);
}

/* The free partition that is nearest in size; of equals, the one most likely to be in the cache.
 *
 * Threads take about even parts of a tensor. So in a partition that held one of another size, a
 * thread writes lines that another core's cache owns, which is slow. While `allowance` lasts, such
 * an allocation gets a new partition instead. */
static Partition *choose_partition(Arena *arena, Partitions *partitions,
                                   const Allocation *allocation, double estimate,
                                   double *allowance) {
    Partition *best = NULL;
    double least = INFINITY;
    for (size_t i = partitions->count > RECENT_PARTITIONS ? partitions->count - RECENT_PARTITIONS
                                                          : 0;
         i < partitions->count; i++) {
        Partition *partition = &partitions->items[i];
        double misfit = fmax(partition->estimate / estimate, estimate / partition->estimate);
        if (partition->last >= allocation->first || partition->estimate > MOST_WASTE * estimate)
            continue;
        if (!best || misfit < least || (misfit == least && partition->last > best->last)) {
            best = partition;
            least = misfit;
        }
    }
    bool is_misfit = best && least > 1.05 && fmax(estimate, best->estimate) >= SHARED_OUT_BYTES;
    if (is_misfit && estimate <= *allowance)
        *allowance -= estimate;
    else if (best)
        return best;
    PUSH(arena, *partitions, (Partition){0});
    return &partitions->items[partitions->count - 1];
}

static void fit_size(Arena *arena, Partition *partition, Size bytes) {
    size_t kept = 0;
    for (size_t i = 0; i < partition->sizes.count; i++)
        if (provably_at_most(arena, bytes, partition->sizes.items[i]))
            return;
    for (size_t i = 0; i < partition->sizes.count; i++)
        if (!provably_at_most(arena, partition->sizes.items[i], bytes))
            partition->sizes.items[kept++] = partition->sizes.items[i];
    partition->sizes.count = kept;
    PUSH(arena, partition->sizes, bytes);
}

static Size lay_out(MemoryPlan *plan, const Partitions *partitions, Size offset) {
    Arena *arena = plan->kernel_table.arena;
    for (size_t i = 0; i < partitions->count; i++) {
        const Partition *partition = &partitions->items[i];
        bool moves = !size_is_constant(offset);
        for (size_t j = 0; j < partition->allocations.count; j++) {
            partition->allocations.items[j]->offset = offset;
            partition->allocations.items[j]->slot = plan->slot_count;
        }
        if (moves)
            PUSH(arena, plan->dynamic_partitions, partition->allocations.items[0]);
        plan->slot_count += moves;
        Size largest = partition->sizes.items[0];
        for (size_t j = 1; j < partition->sizes.count; j++)
            largest = size_max(arena, largest, partition->sizes.items[j]);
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
    Partitions fixed = {0};
    Partitions symbolic = {0};
    for (size_t i = 0; i < allocations.count; i++) {
        Allocation *allocation = allocations.items[i];
        Size bytes;
        size_upper_bound(arena, graph, allocation->bytes, &bytes);
        double estimate = fmax(size_estimate(graph, bytes), 64);
        Partition *partition = choose_partition(arena, size_is_constant(bytes) ? &fixed : &symbolic,
                                                allocation, estimate, &allowance);
        fit_size(arena, partition, bytes);
        PUSH(arena, partition->allocations, allocation);
        partition->estimate = fmax(partition->estimate, estimate);
        partition->last = allocation->last;
    }
    return lay_out(plan, &symbolic, lay_out(plan, &fixed, size_constant(0)));
}
