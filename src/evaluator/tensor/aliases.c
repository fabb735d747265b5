/* Tracks which storages may be one, and spreads a write among them. */
#include "evaluator/tensor/tensor.h"

void link_storages(Evaluator *evaluator, Storage *storage, Storage *source) {
    PUSH(evaluator->heap, storage->join_aliases, source);
    PUSH(evaluator->heap, source->join_aliases, storage);
}

bool may_share(const Storage *a, const Storage *b) {
    for (size_t i = 0; i < a->join_aliases.count; i++)
        if (a->join_aliases.items[i] == b)
            return true;
    return a == b;
}

void add_may_alias(Evaluator *evaluator, Storage *storage, MayAlias alias) {
    PUSH(evaluator->heap, storage->may_aliases, alias);
    Storage *other = alias.other;
    bool is_other_part = alias.is_other_part;
    alias.other = storage;
    alias.is_other_part = alias.is_other_whole;
    alias.is_other_whole = is_other_part;
    PUSH(evaluator->heap, other->may_aliases, alias);
}

void link_as_shared(Evaluator *evaluator, Storage *a, Storage *b) {
    if (a != b)
        add_may_alias(evaluator, a, (MayAlias){.other = b});
}

static bool are_constant(const Size *sizes, int count) {
    for (int i = 0; i < count; i++)
        if (!size_is_constant(sizes[i]))
            return false;
    return true;
}

void note_possible_view(Evaluator *evaluator, Object copy, Object source, const Type *shape) {
    Storage *storage = source.tensor->storage;
    Storage *own = copy.tensor->storage;
    MayAlias alias = {.other = storage, .type = tensor_type(source), .shape = shape};
    if (storage->has_unsure_strides) {
        own->has_unsure_strides = shape && shape->rank > 1;
    } else {
        alias.strides = eager_strides(evaluator, source);
        if (are_constant(alias.strides, alias.type->rank) &&
            type_constant_sizes(alias.type, NULL) && (!shape || type_constant_sizes(shape, NULL)))
            return;
        own->original = COPY_ARRAY(evaluator->heap, Handle, source.tensor, 1);
    }
    add_may_alias(evaluator, own, alias);
}

/* Whether the innermost `count` elements are whole axes of the shape. */
static Size is_boundary(Arena *heap, const Type *shape, Size count) {
    Size found = size_constant(0);
    Size inner = size_constant(1);
    for (int i = shape->rank - 1; i > 0; i--) {
        inner = size_mul(heap, inner, shape->sizes[i]);
        found = size_max(heap, found, size_eq(heap, inner, count));
    }
    return found;
}

/* Each axis must vanish, or continue the ones inside it, or start where one of the new shape does.
 * Minima and maxima keep the condition small, where products would be multiplied out. */
Size view_condition(Arena *heap, const MayAlias *alias) {
    Size one = size_constant(1);
    if (!alias->strides)
        return one;
    Size holds = size_lt(heap, size_constant(0), type_count(heap, alias->type));
    Size inner = one;
    Size span = one; /* of the nearest inner axis that does not vanish */
    for (int i = alias->type->rank - 1; i >= 0; i--) {
        Size size = alias->type->sizes[i];
        Size vanishes = size_eq(heap, size, one);
        Size fits =
            size_max(heap, vanishes, size_eq(heap, alias->strides[i], alias->shape ? span : inner));
        if (alias->shape)
            fits = size_max(heap, size_max(heap, fits, size_eq(heap, inner, one)),
                            is_boundary(heap, alias->shape, inner));
        holds = size_min(heap, holds, fits);
        span = size_select(heap, vanishes, span, size_mul(heap, alias->strides[i], size));
        inner = size_mul(heap, inner, size);
    }
    return holds;
}

Size contiguity(Evaluator *evaluator, Object tensor) {
    Arena *heap = evaluator->heap;
    if (eager_is_contiguous(evaluator, tensor))
        return size_constant(1);
    MayAlias alias = {.type = tensor_type(tensor), .strides = eager_strides(evaluator, tensor)};
    return size_max(heap, view_condition(heap, &alias),
                    size_eq(heap, type_count(heap, alias.type), size_constant(0)));
}

Decision decide_alias(Evaluator *evaluator, const MayAlias *alias) {
    Size condition = view_condition(evaluator->heap, alias);
    Decision decision = decide(evaluator, condition);
    return decision == UNDECIDED && size_comes_from_data(evaluator, condition) ? DECIDED_TRUE
                                                                               : decision;
}

/* A storage that a write would have reached, if `condition` holds. */
typedef struct {
    Storage *storage;
    Size condition;
    bool is_from_part; /* so the other part is not affected */
} Reached;

typedef struct {
    Evaluator *evaluator;
    const Storage *written;
    VECTOR(Reached) pending;
} Spread;

static bool has_stale_condition(const Storage *storage, Size condition) {
    for (size_t i = 0; i < storage->stale_conditions.count; i++)
        if (size_equal(storage->stale_conditions.items[i], condition))
            return true;
    return false;
}

/* Returns false if that was known already. */
static bool outdate(Spread *spread, Storage *storage, Size condition) {
    Evaluator *evaluator = spread->evaluator;
    bool is_known = has_stale_condition(storage, condition);
    if (storage == spread->written || storage->state.is_stale ||
        (is_known && storage->state.may_be_stale))
        return false;
    StorageState *state = change_storage(evaluator, storage);
    storage->missed_write = evaluator->builder.debug;
    state->is_stale = size_is(condition, 1);
    state->may_be_stale = !state->is_stale;
    if (state->may_be_stale && !is_known)
        PUSH(evaluator->heap, storage->stale_conditions, condition);
    return true;
}

static void reach(Spread *spread, const MayAlias *alias, Size condition) {
    Storage *storage = alias->other;
    if (!outdate(spread, storage, condition))
        return;
    PUSH(spread->evaluator->heap, spread->pending,
         (Reached){storage, condition, alias->is_other_whole});
    for (size_t i = 0; i < storage->join_aliases.count; i++)
        if (outdate(spread, storage->join_aliases.items[i], condition))
            PUSH(spread->evaluator->heap, spread->pending,
                 (Reached){storage->join_aliases.items[i], condition, alias->is_other_whole});
}

/* A copy can take a write to its original in later, unless something else stands for it. */
static bool can_catch_up(const Storage *copy, const Storage *written) {
    return copy->original && copy->original->storage == written && !copy->join_aliases.count &&
           copy->may_aliases.count == 1;
}

static void cross_may_aliases(Spread *spread, Reached from) {
    Evaluator *evaluator = spread->evaluator;
    for (size_t i = 0; i < from.storage->may_aliases.count; i++) {
        const MayAlias *alias = &from.storage->may_aliases.items[i];
        Storage *other = alias->other;
        if (other == spread->written || other->state.is_stale ||
            (from.is_from_part && alias->is_other_part))
            continue;
        Decision decision = decide_alias(evaluator, alias);
        if (decision == UNDECIDED && can_catch_up(other, spread->written))
            change_storage(evaluator, other)->is_behind = true;
        else if (decision == UNDECIDED && size_is(from.condition, 1))
            reach(spread, alias, view_condition(evaluator->heap, alias));
        else if (decision != DECIDED_FALSE)
            reach(spread, alias, from.condition);
    }
}

static void spread_write(Evaluator *evaluator, Storage *storage, bool crosses_own_aliases) {
    Size always = size_constant(1);
    Spread spread = {.evaluator = evaluator, .written = storage};
    for (size_t i = 0; i < storage->join_aliases.count; i++) {
        Storage *alias = storage->join_aliases.items[i];
        if (!outdate(&spread, alias, always))
            continue;
        alias->missed_write = NULL;
        PUSH(evaluator->heap, spread.pending, (Reached){alias, always, false});
    }
    if (crosses_own_aliases)
        cross_may_aliases(&spread, (Reached){storage, always, false});
    while (spread.pending.count)
        cross_may_aliases(&spread, spread.pending.items[--spread.pending.count]);
}

void outdate_aliases(Evaluator *evaluator, Storage *storage) {
    spread_write(evaluator, storage, true);
}

void outdate_join_aliases(Evaluator *evaluator, Storage *storage) {
    spread_write(evaluator, storage, false);
}

uint32_t alias_marks(const StorageState *state) {
    return state->is_stale | state->may_be_stale << 1 | state->is_behind << 2 |
           state->has_moved << 3;
}

bool merge_alias_marks(StorageState *into, const StorageState *from) {
    bool changes =
        (alias_marks(from) & ~alias_marks(into)) || from->is_read_only > into->is_read_only;
    into->is_stale |= from->is_stale;
    into->may_be_stale |= from->may_be_stale;
    into->is_behind |= from->is_behind;
    into->has_moved |= from->has_moved;
    into->is_read_only |= from->is_read_only;
    return changes;
}

bool may_be_one(Evaluator *evaluator, const Storage *a, const Storage *b) {
    bool is_related = a->state.is_read_only && b->state.is_read_only;
    for (size_t i = 0; i < a->join_aliases.count; i++)
        is_related |= may_share(b, a->join_aliases.items[i]);
    for (size_t i = 0; i < a->may_aliases.count; i++)
        if (a->may_aliases.items[i].other == b &&
            decide_alias(evaluator, &a->may_aliases.items[i]) != DECIDED_FALSE)
            return true;
    return may_share(a, b) ||
           (is_related && !(input_with(evaluator, a) && input_with(evaluator, b)));
}

void relink_copies(Evaluator *evaluator, Arena *scratch, const Map *copies,
                   StorageVector originals) {
    Map seen = {0};
    for (size_t i = 0; i < originals.count; i++) {
        Storage *first = map_get(copies, originals.items[i]);
        StorageVector group = {0};
        PUSH(scratch, group, originals.items[i]);
        while (group.count) {
            Storage *old = group.items[--group.count];
            if (map_get(&seen, old))
                continue;
            map_put(scratch, &seen, old, old);
            Storage *survivor = map_get(copies, old);
            if (survivor)
                link_as_shared(evaluator, first, survivor);
            for (size_t j = 0; j < old->may_aliases.count; j++) {
                MayAlias alias = old->may_aliases.items[j];
                Storage *other = map_get(copies, alias.other);
                /* The parts of a complex tensor share nothing with each other. */
                bool keeps_part =
                    alias.is_other_part ? other != NULL : alias.is_other_whole && survivor;
                if (keeps_part && alias.is_other_part && survivor)
                    add_may_alias(evaluator, survivor,
                                  (MayAlias){.other = other, .is_other_part = true});
                if (!keeps_part && !alias.strides && !alias.other->state.is_stale)
                    PUSH(scratch, group, alias.other);
            }
        }
    }
}

void forget_aliases(Storage *storage) {
    storage->original = NULL;
    storage->views = (__typeof__(storage->views)){0};
    storage->stale_conditions = (__typeof__(storage->stale_conditions)){0};
    storage->join_aliases = (StorageVector){0};
    storage->may_aliases = (__typeof__(storage->may_aliases)){0};
}
