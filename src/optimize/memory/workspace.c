/* Lays allocations out in the workspace. Sizes may be symbolic, so offsets cannot be compared;
 * instead allocations that are never live together share a partition, which is as large as the
 * largest of them. A partition whose size comes from data is a block that is requested at run time.
 */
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

static void sort_by_start(AllocationVector allocations) {
    for (size_t i = 0; i < allocations.count; i++)
        allocations.items[i]->index = i;
    if (allocations.count)
        qsort((void *)allocations.items, allocations.count, sizeof(Allocation *), compare_starts);
}

static bool is_scratch(const MemoryPlan *plan, const Allocation *allocation) {
    return plan->actions[allocation->node->id].scratch == allocation;
}

/* A block is requested where its first allocation starts. The sizes of the others must be known
 * there, and must not be those of a branch that is not taken. */
static bool can_share_block(const MemoryPlan *plan, const Allocation *first,
                            const Allocation *other) {
    return other->node->block == first->node->block && other->sized_at < first->first &&
           !is_scratch(plan, first) && !is_scratch(plan, other);
}

/* The free partition that is nearest in size; of equals, the one most likely to be in the cache.
 *
 * Threads take about even parts of a tensor. So in a partition that held one of another size, a
 * thread writes lines that another core's cache owns, which is slow. While `allowance` lasts, such
 * an allocation gets a new partition instead. */
static Partition *choose_partition(const MemoryPlan *plan, Partitions *partitions,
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
        if (allocation->kind == ALLOCATION_ALLOCATED &&
            !can_share_block(plan, partition->allocations.items[0], allocation))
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
    PUSH(plan->kernel_table.arena, *partitions, (Partition){0});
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

static void place(const MemoryPlan *plan, const Graph *graph, Partitions *partitions,
                  Allocation *allocation, Size bytes, double *allowance) {
    Arena *arena = plan->kernel_table.arena;
    double estimate = fmax(size_estimate(graph, bytes), 64);
    Partition *partition = choose_partition(plan, partitions, allocation, estimate, allowance);
    fit_size(arena, partition, bytes);
    PUSH(arena, partition->allocations, allocation);
    partition->estimate = fmax(partition->estimate, estimate);
    partition->last = allocation->last;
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
    sort_by_start(allocations);
    Partitions fixed = {0};
    Partitions symbolic = {0};
    for (size_t i = 0; i < allocations.count; i++) {
        Allocation *allocation = allocations.items[i];
        Size bytes;
        size_upper_bound(plan->kernel_table.arena, graph, allocation->bytes, &bytes);
        place(plan, graph, size_is_constant(bytes) ? &fixed : &symbolic, allocation, bytes,
              &allowance);
    }
    return lay_out(plan, &symbolic, lay_out(plan, &fixed, size_constant(0)));
}

/* A request gives up its site's old block, so it takes the site of the largest that is dead. */
static size_t choose_site(Partitions sites, size_t position) {
    size_t best = sites.count;
    for (size_t i = 0; i < sites.count; i++)
        if (sites.items[i].last < position &&
            (best == sites.count || sites.items[i].estimate > sites.items[best].estimate))
            best = i;
    return best;
}

size_t request_blocks(MemoryPlan *plan, const Graph *graph, AllocationVector allocations) {
    Arena *arena = plan->kernel_table.arena;
    sort_by_start(allocations);
    Partitions partitions = {0};
    for (size_t i = 0; i < allocations.count; i++)
        place(plan, graph, &partitions, allocations.items[i], allocations.items[i]->bytes,
              &(double){0});
    Partitions sites = {0}; /* the latest partition of each */
    for (size_t i = 0; i < partitions.count; i++) {
        Partition partition = partitions.items[i];
        const Allocation *first = partition.allocations.items[0];
        BlockRequest request = {choose_site(sites, first->first),
                                plan->slot_count++,
                                {partition.sizes.items, partition.sizes.count},
                                is_scratch(plan, first)};
        if (request.site == sites.count)
            PUSH(arena, sites, partition);
        sites.items[request.site] = partition;
        for (size_t j = 0; j < partition.allocations.count; j++)
            partition.allocations.items[j]->slot = request.slot;
        PUSH(arena, plan->actions[first->node->id].requests, request);
    }
    return sites.count;
}
