/* Tracks which storages may be one, and spreads a write among them. */
#include "evaluator/tensor/tensor.h"

void link_storages(Evaluator *evaluator, Storage *storage, Storage *source) {
    PUSH(evaluator->heap, storage->peers, source);
    PUSH(evaluator->heap, source->peers, storage);
}

bool may_share(const Storage *a, const Storage *b) {
    for (size_t i = 0; i < a->peers.count; i++)
        if (a->peers.items[i] == b)
            return true;
    return a == b;
}

void add_doubt(Evaluator *evaluator, Storage *storage, Doubt doubt) {
    PUSH(evaluator->heap, storage->doubts, doubt);
    Storage *other = doubt.other;
    bool is_other_part = doubt.is_other_part;
    doubt.other = storage;
    doubt.is_other_part = doubt.is_other_whole;
    doubt.is_other_whole = is_other_part;
    PUSH(evaluator->heap, other->doubts, doubt);
}

void link_as_shared(Evaluator *evaluator, Storage *a, Storage *b) {
    if (a != b)
        add_doubt(evaluator, a, (Doubt){.other = b});
}

static bool are_constant(const Size *sizes, int count) {
    for (int i = 0; i < count; i++)
        if (!size_is_constant(sizes[i]))
            return false;
    return true;
}

void doubt_copy(Evaluator *evaluator, Object copy, Object source, const Type *shape) {
    Storage *storage = source.tensor->storage;
    Storage *own = copy.tensor->storage;
    Doubt doubt = {.other = storage, .type = tensor_type(source), .shape = shape};
    if (storage->has_unsure_strides) {
        own->has_unsure_strides = shape && shape->rank > 1;
    } else {
        doubt.strides = eager_strides(evaluator, source);
        if (are_constant(doubt.strides, doubt.type->rank) &&
            type_constant_sizes(doubt.type, NULL) && (!shape || type_constant_sizes(shape, NULL)))
            return;
        own->original = COPY_ARRAY(evaluator->heap, Handle, source.tensor, 1);
    }
    add_doubt(evaluator, own, doubt);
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
Size view_condition(Arena *heap, const Doubt *doubt) {
    Size one = size_constant(1);
    if (!doubt->strides)
        return one;
    Size holds = size_lt(heap, size_constant(0), type_count(heap, doubt->type));
    Size inner = one;
    Size span = one; /* of the nearest inner axis that does not vanish */
    for (int i = doubt->type->rank - 1; i >= 0; i--) {
        Size size = doubt->type->sizes[i];
        Size vanishes = size_eq(heap, size, one);
        Size fits =
            size_max(heap, vanishes, size_eq(heap, doubt->strides[i], doubt->shape ? span : inner));
        if (doubt->shape)
            fits = size_max(heap, size_max(heap, fits, size_eq(heap, inner, one)),
                            is_boundary(heap, doubt->shape, inner));
        holds = size_min(heap, holds, fits);
        span = size_select(heap, vanishes, span, size_mul(heap, doubt->strides[i], size));
        inner = size_mul(heap, inner, size);
    }
    return holds;
}

Size contiguity(Evaluator *evaluator, Object tensor) {
    Arena *heap = evaluator->heap;
    if (eager_is_contiguous(evaluator, tensor))
        return size_constant(1);
    Doubt doubt = {.type = tensor_type(tensor), .strides = eager_strides(evaluator, tensor)};
    return size_max(heap, view_condition(heap, &doubt),
                    size_eq(heap, type_count(heap, doubt.type), size_constant(0)));
}

Decision decide_doubt(Evaluator *evaluator, const Doubt *doubt) {
    Size condition = view_condition(evaluator->heap, doubt);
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

static bool has_suspicion(const Storage *storage, Size condition) {
    for (size_t i = 0; i < storage->suspicions.count; i++)
        if (size_equal(storage->suspicions.items[i], condition))
            return true;
    return false;
}

/* Returns false if that was known already. */
static bool outdate(Spread *spread, Storage *storage, Size condition) {
    Evaluator *evaluator = spread->evaluator;
    bool is_known = has_suspicion(storage, condition);
    if (storage == spread->written || storage->state.is_stale ||
        (is_known && storage->state.is_suspect))
        return false;
    StorageState *state = change_storage(evaluator, storage);
    storage->missed_write = evaluator->builder.debug;
    state->is_stale = size_is(condition, 1);
    state->is_suspect = !state->is_stale;
    if (state->is_suspect && !is_known)
        PUSH(evaluator->heap, storage->suspicions, condition);
    return true;
}

static void reach(Spread *spread, const Doubt *doubt, Size condition) {
    Storage *storage = doubt->other;
    if (!outdate(spread, storage, condition))
        return;
    PUSH(spread->evaluator->heap, spread->pending,
         (Reached){storage, condition, doubt->is_other_whole});
    for (size_t i = 0; i < storage->peers.count; i++)
        if (outdate(spread, storage->peers.items[i], condition))
            PUSH(spread->evaluator->heap, spread->pending,
                 (Reached){storage->peers.items[i], condition, doubt->is_other_whole});
}

/* A copy can take a write to its original in later, unless something else stands for it. */
static bool can_catch_up(const Storage *copy, const Storage *written) {
    return copy->original && copy->original->storage == written && !copy->peers.count &&
           copy->doubts.count == 1;
}

static void cross_doubts(Spread *spread, Reached from) {
    Evaluator *evaluator = spread->evaluator;
    for (size_t i = 0; i < from.storage->doubts.count; i++) {
        const Doubt *doubt = &from.storage->doubts.items[i];
        Storage *other = doubt->other;
        if (other == spread->written || other->state.is_stale ||
            (from.is_from_part && doubt->is_other_part))
            continue;
        Decision decision = decide_doubt(evaluator, doubt);
        if (decision == UNDECIDED && can_catch_up(other, spread->written))
            change_storage(evaluator, other)->is_behind = true;
        else if (decision == UNDECIDED && size_is(from.condition, 1))
            reach(spread, doubt, view_condition(evaluator->heap, doubt));
        else if (decision != DECIDED_FALSE)
            reach(spread, doubt, from.condition);
    }
}

static void spread_write(Evaluator *evaluator, Storage *storage, bool crosses_own_doubts) {
    Size always = size_constant(1);
    Spread spread = {.evaluator = evaluator, .written = storage};
    for (size_t i = 0; i < storage->peers.count; i++) {
        Storage *peer = storage->peers.items[i];
        if (!outdate(&spread, peer, always))
            continue;
        peer->missed_write = NULL;
        PUSH(evaluator->heap, spread.pending, (Reached){peer, always, false});
    }
    if (crosses_own_doubts)
        cross_doubts(&spread, (Reached){storage, always, false});
    while (spread.pending.count)
        cross_doubts(&spread, spread.pending.items[--spread.pending.count]);
}

void outdate_aliases(Evaluator *evaluator, Storage *storage) {
    spread_write(evaluator, storage, true);
}

void outdate_peers(Evaluator *evaluator, Storage *storage) {
    spread_write(evaluator, storage, false);
}

bool may_be_one(Evaluator *evaluator, const Storage *a, const Storage *b) {
    bool is_related = a->state.is_read_only && b->state.is_read_only;
    for (size_t i = 0; i < a->peers.count; i++)
        is_related |= may_share(b, a->peers.items[i]);
    for (size_t i = 0; i < a->doubts.count; i++)
        if (a->doubts.items[i].other == b &&
            decide_doubt(evaluator, &a->doubts.items[i]) != DECIDED_FALSE)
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
            for (size_t j = 0; j < old->doubts.count; j++) {
                Doubt doubt = old->doubts.items[j];
                Storage *other = map_get(copies, doubt.other);
                /* The parts of a complex tensor share nothing with each other. */
                bool keeps_part =
                    doubt.is_other_part ? other != NULL : doubt.is_other_whole && survivor;
                if (keeps_part && doubt.is_other_part && survivor)
                    add_doubt(evaluator, survivor, (Doubt){.other = other, .is_other_part = true});
                if (!keeps_part && !doubt.strides && !doubt.other->state.is_stale)
                    PUSH(scratch, group, doubt.other);
            }
        }
    }
}

void forget_aliases(Storage *storage) {
    storage->original = NULL;
    storage->views = (__typeof__(storage->views)){0};
    storage->suspicions = (__typeof__(storage->suspicions)){0};
    storage->peers = (StorageVector){0};
    storage->doubts = (__typeof__(storage->doubts)){0};
}
