/* Splitting one of a group's loops in two, which rids positions of a quotient and a remainder. */
#include "optimize/fusion/fuse.h"

typedef struct {
    Arena *arena;
    const Counters *counters;
    int counter;
} Split;

/* The inner half takes the number after the outer one, and later counters move up. */
static CounterSet split_set(CounterSet set, int counter) {
    CounterSet before = counter_bit(counter) - 1;
    return (set & before) | (set & ~before) << 1 | (set & counter_bit(counter));
}

static Size split_variable(void *context, const Atom *variable) {
    const Split *split = context;
    Arena *arena = split->arena;
    if (variable->variable < FIRST_COUNTER_VARIABLE)
        return size_of_atom(arena, variable);
    int counter = (int)(variable->variable - FIRST_COUNTER_VARIABLE);
    const Counter *renamed = &split->counters->items[counter + (counter >= split->counter)];
    if (counter != split->counter)
        return renamed->size;
    return size_add(arena, size_mul(arena, renamed[-1].size, renamed->extent), renamed->size);
}

const Value *spanned_value(const Value *output) {
    const Node *node = output->node;
    if (node->op == KERNEL_reduce_chunks)
        return node->inputs[0];
    return is_update(node->op) ? node->inputs[1] : output;
}

Domain split_domain(Arena *arena, const Node *group, const Domain *domain, int counter,
                    Size inner) {
    CounterSet *levels = NEW_ARRAY(arena, CounterSet, domain->level_count);
    Index *indices = NEW_ARRAY(arena, Index, group->output_count);
    Domain result = {.loops = split_set(domain->loops, counter),
                     .unrolled = split_set(domain->unrolled, counter),
                     .levels = levels,
                     .level_count = domain->level_count,
                     .indices = indices};
    for (int i = 0; i < (int)domain->counters.count; i++) {
        Size extent = domain->counters.items[i].extent;
        if (i == counter)
            counters_add(arena, &result.counters, size_floordiv(arena, extent, inner));
        counters_add(arena, &result.counters, i == counter ? inner : extent);
    }
    for (size_t i = 0; i < domain->level_count; i++)
        levels[i] = split_set(domain->levels[i], counter);
    Split split = {arena, &result.counters, counter};
    for (size_t i = 0; i < group->output_count; i++) {
        int rank = spanned_value(group->blocks[0]->end->inputs[i])->type->rank;
        Size *axes = NEW_ARRAY(arena, Size, rank);
        for (int axis = 0; axis < rank; axis++)
            axes[axis] = size_rewrite(arena, domain->indices[i].axes[axis], split_variable, &split);
        indices[i] =
            (Index){axes, size_rewrite(arena, domain->indices[i].flat, split_variable, &split)};
    }
    bool is_last = !domain->unrolled && counter_after(domain->loops, counter) == NO_COUNTER;
    if (is_last && !domain->level_count && size_is_constant(inner) &&
        inner.constant <= MOST_UNROLLED) {
        result.unrolled = counter_bit(counter + 1);
        result.loops &= ~result.unrolled;
    }
    return result;
}
