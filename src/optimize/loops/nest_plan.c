#include <math.h>

#include "ir/match.h"
#include "optimize/loops/nest.h"

enum {
    ENOUGH_UNITS = 64, /* for tasks to get even shares */
    SHORT_LOOP = 64,   /* too short to be worth sharing out */
    MOST_SPLITS = 3,
    MOST_JAMMED = 8, /* copies of a body: as many sums as one pass has */
    MOST_JAMMED_EXPRESSIONS = 600,
    WORTH_JAMMING = 1 << 12, /* cycles */
    CYCLE_PARTS = 16,
    SORT_CYCLES = 30,
    SCAN_CYCLES = 4,
    OWNED_ROW_CYCLES = 16,        /* that repay a mispredicted branch */
    OWNED_SCALAR_ROW_CYCLES = 64, /* more, since scalar instructions overlap better */
};

typedef struct {
    Arena *arena;
    Nest *nest;
    ExpressionPool *pool;
    const Block *body;
    Domain domain;
    double cycles;
    InductionSet independent; /* loops whose iterations may run in any order */
    InductionSet chunked; /* those of them whose iterations must keep their order within a chunk */
    InductionSet placing; /* of a scatter of rows: the loops that choose where a row goes */
    InductionSet tables;  /* of a scatter: its leading loops that are independent */
    int chunks[MAX_INDUCTIONS];
} Planner;

static Expression *make_store(ExpressionPool *pool, size_t output, Expression *value, Size position,
                              InductionSet inductions) {
    Expression store = {.kind = EXPRESSION_STORE,
                        .dtype = value->dtype,
                        .number = output,
                        .position = position,
                        .inductions = inductions};
    return intern_expression(pool, store, &value, 1);
}

/* Updates to one place keep their order, so only a loop that moves the place is independent. */
static Expression *resolve_scatter(Planner *planner, const Node *node, Index index) {
    ExpressionPool *pool = planner->pool;
    const Type *type = node->outputs[0]->type;
    Expression store = {.kind = EXPRESSION_STORE,
                        .dtype = type->dtype,
                        .inductions = planner->domain.loops,
                        .op = combine_operator((Combine)node_int(node, ATTR_combine))};
    Size axes[MAX_RANK];
    Size row[MAX_RANK] = {0};
    planner->independent = 0;
    for (int axis = 0; axis < type->rank; axis++) {
        Expression *place = resolve_expression(pool, node->inputs[axis + 2], index);
        store.guard =
            expression_both(pool, store.guard, expression_within(pool, place, type->sizes[axis]));
        axes[axis] = expression_as_index(pool, place, type->sizes[axis]);
        if (place->kind == EXPRESSION_SIZE && size_as_variable(place->position))
            planner->independent |= inductions_in(place->position);
        else
            row[axis] = axes[axis];
    }
    planner->nest->row_position = index_at(planner->arena, type_shape(type), row).flat;
    planner->nest->table_count = node_find(node, ATTR_groups) ? node_int(node, ATTR_groups) : 1;
    planner->nest->table = planner->nest->table_count > 1 ? row[0] : size_constant(0);
    InductionSet rows = planner->domain.loops & ~planner->independent;
    InductionSet tables = planner->independent & ((rows & -rows) - 1);
    InductionSet columns = planner->independent & ~tables;
    planner->tables = rows ? tables : 0;
    InductionSet needed = pool_inductions_in(pool, planner->nest->row_position) |
                          (store.guard ? store.guard->inductions : 0);
    if (columns && rows < (columns & -columns) && is_subset(needed, tables | rows))
        planner->placing = tables | rows;
    store.position = index_at(planner->arena, type_shape(type), axes).flat;
    Expression *update = resolve_expression(pool, node->inputs[1], index);
    return intern_expression(pool, store, &update, 1);
}

static Expression *resolve_sequential(Planner *planner, const Node *node, Index index) {
    ExpressionPool *pool = planner->pool;
    InductionSet along = inductions_in(index.axes[node_int(node, ATTR_axis)]);
    Expression *value = resolve_expression(pool, node->inputs[0], index);
    if (!along && node->op == PRIM_argsort)
        value = expression_constant(pool, DTYPE_I64, 0);
    planner->nest->sequential = along ? node : NULL;
    planner->independent &= ~along;
    return make_store(pool, 0, value, index.flat, 0);
}

/* The running result lies in the output, where each iteration but a chunk's first reads it. */
static Expression *resolve_chunks(Planner *planner, size_t output, const Node *node, Index index) {
    ExpressionPool *pool = planner->pool;
    const Type *type = node->outputs[0]->type;
    int64_t axis = node_int(node, ATTR_axis);
    Size chunk = size_constant(node_int(node, ATTR_size));
    Size *axes = COPY_ARRAY(planner->arena, Size, index.axes, type->rank);
    int induction = induction_of(axes[axis]);
    planner->chunked |= induction_bit(induction);
    planner->chunks[induction] = (int)chunk.constant;
    Expression *place = expression_size(pool, size_mod(planner->arena, axes[axis], chunk));
    axes[axis] = size_floordiv(planner->arena, axes[axis], chunk);
    Expression load = {.kind = EXPRESSION_LOAD,
                       .dtype = type->dtype,
                       .number = planner->body->parameter_count + output,
                       .position = index_at(planner->arena, type_shape(type), axes).flat};
    Symbol op = combine_operator((Combine)node_int(node, ATTR_combine));
    Expression *choices[] = {expression_within(pool, place, size_constant(1)),
                             expression_constant(pool, type->dtype, identity_bits(op, type->dtype)),
                             intern_expression(pool, load, NULL, 0)};
    Expression *operands[] = {expression_operation(pool, PRIM_select, type->dtype, choices, 3),
                              resolve_expression(pool, node->inputs[0], index)};
    return make_store(pool, output, expression_operation(pool, op, type->dtype, operands, 2),
                      load.position, 0);
}

static Expression *resolve_store(Planner *planner, size_t output, Index index) {
    ExpressionPool *pool = planner->pool;
    const Value *value = planner->body->end->inputs[output];
    const Node *node = value->node;
    if (node->op == PRIM_scatter)
        return resolve_scatter(planner, node, index);
    if (primitive_is(node->op, CLASS_SEQUENTIAL))
        return resolve_sequential(planner, node, index);
    if (node->op == KERNEL_reduce_chunks)
        return resolve_chunks(planner, output, node, index);
    if (node->op == PRIM_update_slice)
        return make_store(pool, output, resolve_expression(pool, node->inputs[1], index),
                          index_of_output(planner->arena, node, index).flat,
                          inductions_in(index.flat));
    return make_store(pool, output, resolve_expression(pool, value, index), index.flat, 0);
}

static void resolve_copies(Planner *planner, size_t output, Index index) {
    Arena *arena = planner->arena;
    int rank = spanned_value(planner->body->end->inputs[output])->type->rank;
    int induction =
        induction_after(planner->domain.unrolled & inductions_in_index(index, rank), NO_INDUCTION);
    if (induction == NO_INDUCTION) {
        Expression *store = resolve_store(planner, output, index);
        PUSH(arena, planner->nest->outputs[output].stores, store);
        PUSH(arena, planner->nest->stores, store);
        return;
    }
    uint32_t variable = FIRST_INDUCTION_VARIABLE + induction;
    for (int64_t i = 0; i < planner->pool->inductions.items[induction].extent.constant; i++) {
        Size *axes = NEW_ARRAY(arena, Size, rank);
        for (int axis = 0; axis < rank; axis++)
            axes[axis] = size_substitute(arena, index.axes[axis], variable, size_constant(i));
        resolve_copies(
            planner, output,
            (Index){axes, size_substitute(arena, index.flat, variable, size_constant(i))});
    }
}

/* How many of the sets that must come first hold the induction variable. */
static size_t precedence(const Planner *planner, int induction) {
    size_t count = 0;
    if (planner->placing)
        return 0;
    for (size_t i = 0; i < planner->domain.level_count; i++)
        count += (planner->domain.levels[i] & induction_bit(induction)) != 0;
    bool is_last = induction_after(planner->domain.loops, induction) == NO_INDUCTION;
    bool is_independent = planner->independent & induction_bit(induction);
    return count + (is_independent && (planner->nest->sequential || !is_last ||
                                       planner->independent == planner->domain.loops));
}

static void order_loops(Planner *planner) {
    Nest *nest = planner->nest;
    for (size_t rank = planner->domain.level_count + 2; rank-- > 0;) {
        int previous = NO_INDUCTION;
        FOR_EACH_INDUCTION (induction, planner->domain.loops) {
            if (precedence(planner, induction) != rank)
                continue;
            InductionSet pair = induction_bit(previous) | induction_bit(induction);
            bool are_alike =
                is_subset(pair, planner->independent) || !(pair & planner->independent);
            append_loop(planner->pool, &nest->loops, nest->stores, induction,
                        previous != NO_INDUCTION && previous == induction - 1 && are_alike);
            previous = induction;
        }
    }
}

static void place_output(Planner *planner, size_t index) {
    Nest *nest = planner->nest;
    NestOutput *output = &nest->outputs[index];
    InductionSet inductions =
        inductions_in_index(planner->domain.indices[index],
                            spanned_value(planner->body->end->inputs[index])->type->rank) &
        ~planner->domain.unrolled;
    while (output->depth < nest->loops.count &&
           is_subset(nest->loops.items[output->depth].inductions, inductions))
        inductions &= ~nest->loops.items[output->depth++].inductions;
    FOR_EACH_INDUCTION (induction, inductions)
        append_loop(planner->pool, &output->loops, output->stores, induction, true);
}

/* A scatter that combines reads what it has just written, and a masked store cannot pass its value
 * on to that load. */
static bool stalls_scatter(const Planner *planner, Loop loop) {
    enum { FEW_COLUMNS = 8 };
    int64_t extent = loop.extent.constant;
    return planner->body->end->inputs[0]->node->op == PRIM_scatter &&
           planner->nest->stores.items[0]->op && size_is_constant(loop.extent) &&
           extent < FEW_COLUMNS && (extent & (extent - 1));
}

/* A few tables are better shared among threads than among lanes. */
static bool may_have_lanes(const Planner *planner, Loop loop) {
    return is_subset(loop.inductions,
                     planner->independent & ~planner->chunked & ~planner->placing) &&
           !(loop.inductions & planner->tables && is_constant_at_most(loop.extent, SHORT_LOOP)) &&
           !stalls_scatter(planner, loop);
}

static double choose_lanes(Planner *planner) {
    Nest *nest = planner->nest;
    double least = estimate_cycles(planner->pool, nest->stores, nest->loops, NO_LOOP);
    bool sorts = nest->sequential && nest->sequential->op == PRIM_argsort;
    nest->lane_loop = NO_LOOP;
    for (int i = (int)nest->loops.count - 1; i >= 0 && !sorts; i--) {
        if (!may_have_lanes(planner, nest->loops.items[i]))
            continue;
        double cycles = estimate_cycles(planner->pool, nest->stores, nest->loops, i);
        if (cycles < least) {
            least = cycles;
            nest->lane_loop = i;
        }
    }
    nest->width =
        nest->lane_loop == NO_LOOP
            ? (Width){1, 1}
            : choose_width(planner->pool, nest->stores, nest->loops.items[nest->lane_loop], false);
    return least;
}

static Planner plan_loops(Arena *arena, const Node *group, Domain domain, const Target *target) {
    Planner planner = {arena,
                       NEW(arena, Nest),
                       expression_pool_create(arena, group->graph, target),
                       group->blocks[0],
                       domain,
                       .independent = domain.loops};
    Nest *nest = planner.nest;
    nest->pool = planner.pool;
    for (size_t i = 0; i < domain.inductions.count; i++)
        PUSH(arena, nest->pool->inductions, domain.inductions.items[i]);
    nest->output_count = group->output_count;
    nest->outputs = NEW_ARRAY(arena, NestOutput, nest->output_count);
    for (size_t i = 0; i < nest->output_count; i++)
        resolve_copies(&planner, i, domain.indices[i]);
    order_loops(&planner);
    for (size_t i = 0; i < nest->output_count; i++)
        place_output(&planner, i);
    planner.cycles = choose_lanes(&planner);
    return planner;
}

static Domain roll_domain(Domain domain) {
    domain.loops |= domain.unrolled;
    domain.unrolled = 0;
    return domain;
}

/* Short axes that join the loop before them are better off in its vectors than unrolled. */
static Planner plan_rolled_or_unrolled(Arena *arena, const Node *group, Domain domain,
                                       const Target *target) {
    Planner unrolled = plan_loops(arena, group, domain, target);
    if (!domain.unrolled)
        return unrolled;
    Planner rolled = plan_loops(arena, group, roll_domain(domain), target);
    return rolled.cycles < unrolled.cycles ? rolled : unrolled;
}

/* Looks for the last loop whose induction variable is divided by a factor of its extent. */
static void find_split(const Planner *planner, Size size, int *induction, Size *inner) {
    for (size_t i = 0; size.terms && i < size.terms->count; i++)
        for (size_t j = 0; j < size.terms->items[i].atom_count; j++) {
            const Atom *atom = size.terms->items[i].atoms[j];
            if (atom->kind != ATOM_FLOORDIV && atom->kind != ATOM_MOD)
                continue;
            find_split(planner, atom->left, induction, inner);
            int found =
                induction_after(inductions_in(atom->left) & planner->domain.loops, *induction);
            if (found == NO_INDUCTION || !size_as_variable(atom->left))
                continue;
            Size extent = planner->domain.inductions.items[found].extent;
            if (size_is(size_mod(planner->arena, extent, atom->right), 0) &&
                !size_equal(extent, atom->right)) {
                *induction = found;
                *inner = atom->right;
            }
        }
}

/* Of the plans that splitting loops leads to, the cheapest. */
static Planner plan_with_splits(Arena *arena, const Node *group, Domain domain,
                                const Target *target) {
    Planner best = plan_rolled_or_unrolled(arena, group, domain, target);
    Planner latest = best;
    const Node *root = best.body->end->inputs[0]->node;
    if (root->op == PRIM_scatter || primitive_is(root->op, CLASS_SEQUENTIAL) || best.chunked)
        return best;
    for (int round = 0; round < MOST_SPLITS; round++) {
        int induction = NO_INDUCTION;
        Size inner;
        for (size_t i = 0; i < latest.pool->all.count; i++)
            find_split(&latest, latest.pool->all.items[i]->position, &induction, &inner);
        if (induction == NO_INDUCTION)
            break;
        latest = plan_rolled_or_unrolled(
            arena, group, split_domain(arena, group, &latest.domain, induction, inner), target);
        if (latest.cycles < best.cycles)
            best = latest;
    }
    return best;
}

/* Whether the group has a matmul as loops: a sum of products, of which one factor is repeated. */
static bool multiplies_matrices(const Block *body) {
    bool found = false;
    for (const Node *node = body->first; node; node = node->next) {
        if (node->op == KERNEL_sparse_product)
            return false;
        const Node *product = node->op == PRIM_reduce && node_find(node, ATTR_contracts)
                                  ? match_op(node->inputs[0], PRIM_mul)
                                  : NULL;
        found |= product && (match_op(product->inputs[0], PRIM_broadcast) ||
                             match_op(product->inputs[1], PRIM_broadcast));
    }
    return found;
}

static int64_t unrolled_copies(const Planner *planner) {
    return iteration_count(planner->arena, &planner->domain.inductions, planner->domain.unrolled)
        .constant;
}

/* The domain with so many iterations of a loop as straight-line code in the innermost body. */
static Domain jam_domain(const Planner *planner, const Node *group, int induction, int64_t copies) {
    Domain domain = planner->domain;
    if (!size_is(domain.inductions.items[induction].extent, copies))
        domain = split_domain(planner->arena, group, &domain, induction++, size_constant(copies));
    domain.unrolled |= induction_bit(induction);
    domain.loops &= ~domain.unrolled;
    InductionSet *levels =
        COPY_ARRAY(planner->arena, InductionSet, domain.levels, domain.level_count);
    for (size_t i = 0; i < domain.level_count; i++)
        levels[i] &= ~domain.unrolled;
    domain.levels = levels;
    return domain;
}

/* The best plan that unrolls one more loop, if it is clearly better; or else the same. */
static Planner jam_one_loop(const Planner *planner, const Node *group) {
    Planner best = *planner;
    double least = 0.8 * planner->cycles;
    InductionSet candidates = planner->domain.loops & planner->independent;
    FOR_EACH_INDUCTION (induction, candidates & (candidates - 1) ? candidates : 0) {
        Size extent = planner->domain.inductions.items[induction].extent;
        int64_t copies = MOST_JAMMED / unrolled_copies(planner);
        /* Four rows of two vectors load less than eight rows of one. */
        if (extent.constant > MOST_JAMMED && copies == MOST_JAMMED)
            copies = extent.constant % 7 ? 6 : 7;
        while (copies > 1 && extent.constant % copies)
            copies--;
        if (!size_is_constant(extent) || !extent.constant || copies < 2)
            continue;
        Planner jammed =
            plan_loops(planner->arena, group, jam_domain(planner, group, induction, copies),
                       planner->pool->target);
        if (jammed.cycles < least && jammed.pool->all.count <= MOST_JAMMED_EXPRESSIONS) {
            best = jammed;
            least = jammed.cycles;
        }
    }
    return best;
}

/* A short loop becomes one vector, so that what it broadcasts need not wait in memory. */
static void widen_jammed(Nest *nest) {
    const ExpressionPool *pool = nest->pool;
    int64_t most = size_range(nest->loops.items[nest->lane_loop].extent).max;
    int lanes = nest->width.lanes;
    int wide = widest_for_sums(pool->target, pool->reductions.count, lanes);
    while (wide > lanes && wide / 2 >= most)
        wide /= 2;
    if (wide >= most && (pool->reductions.count || wide <= 2 * lanes))
        nest->width = (Width){wide, wide};
    else if (pool->reductions.count)
        nest->width.wide = wide;
}

/* Unroll and jam: several rows of a product are computed at once, and share what they load. */
static Planner plan_with_jamming(Planner planner, const Node *group) {
    if (!multiplies_matrices(planner.body) || planner.nest->sequential || planner.chunked ||
        planner.cycles < WORTH_JAMMING || planner.pool->inductions.count > MAX_INDUCTIONS / 2)
        return planner;
    Planner jammed = jam_one_loop(&planner, group);
    if (jammed.nest == planner.nest)
        return planner;
    jammed = jam_one_loop(&jammed, group);
    jammed.nest->is_crowded = true;
    if (jammed.nest->lane_loop != NO_LOOP)
        widen_jammed(jammed.nest);
    return jammed;
}

/* The short rows of small matrices may make good vectors only once several of them are jammed. */
static Planner plan_cheapest(Arena *arena, const Node *group, Domain domain, const Target *target) {
    Planner best = plan_with_jamming(plan_with_splits(arena, group, domain, target), group);
    if (!(best.domain.unrolled & domain.unrolled) || !multiplies_matrices(best.body))
        return best;
    Planner rolled =
        plan_with_jamming(plan_loops(arena, group, roll_domain(domain), target), group);
    return rolled.cycles < best.cycles ? rolled : best;
}

static size_t shareable_loops(const Planner *planner) {
    const Nest *nest = planner->nest;
    InductionSet shareable = planner->independent;
    for (size_t i = 0; i < planner->domain.level_count; i++)
        shareable &= planner->domain.levels[i];
    size_t count = 0;
    while (count < nest->loops.count && is_subset(nest->loops.items[count].inductions, shareable))
        count++;
    for (size_t i = 0; i < nest->output_count; i++)
        count = nest->outputs[i].depth < count ? nest->outputs[i].depth : count;
    return count;
}

/* A size that is not known may turn out to be 1. Only the last shared loop can have the lanes. */
static void choose_shared_loops(const Planner *planner) {
    Nest *nest = planner->nest;
    double units = 1;
    for (size_t most = shareable_loops(planner);
         nest->shared_loops < most && units < ENOUGH_UNITS;) {
        Size extent = nest->loops.items[nest->shared_loops].extent;
        bool has_lanes = (int)nest->shared_loops == nest->lane_loop;
        if (nest->shared_loops && has_lanes && size_range(extent).max < SHORT_LOOP)
            return;
        nest->shared_chunk = planner->chunks[nest->loops.items[nest->shared_loops++].induction];
        if (nest->shared_chunk)
            return;
        units *= has_lanes ? ENOUGH_UNITS : fmax(1, (double)size_range(extent).min);
    }
}

static void choose_owners(const Planner *planner) {
    Nest *nest = planner->nest;
    while (nest->loops.items[nest->placing_loops].inductions & planner->placing)
        nest->placing_loops++;
    Size rows = iteration_count(planner->arena, &planner->pool->inductions, planner->placing);
    double least = nest->lane_loop == NO_LOOP ? OWNED_SCALAR_ROW_CYCLES : OWNED_ROW_CYCLES;
    nest->has_owners = !size_is_constant(nest->row_position) && !nest->shared_loops &&
                       (nest->table_count > 1 ||
                        planner->cycles >= least * size_estimate(planner->pool->graph, rows));
}

static Size sort_scratch_bytes(Arena *arena, Size count) {
    return size_scale(arena, size_offset(count, ORDERING_PADDING),
                      ORDERING_ARRAYS * sizeof(int64_t));
}

static void plan_caching(const Planner *planner) {
    Nest *nest = planner->nest;
    ExpressionPool *pool = planner->pool;
    if (nest->sequential) {
        Size extent = nest->loops.items[nest->loops.count - 1].extent;
        if (nest->sequential->op == PRIM_argsort)
            nest->scratch_bytes = sort_scratch_bytes(planner->arena, extent);
        return;
    }
    InductionSet lanes =
        nest->lane_loop == NO_LOOP ? 0 : nest->loops.items[nest->lane_loop].inductions;
    cache_between_passes(pool, &nest->cache, nest->stores, lanes);
    for (size_t i = nest->loops.count; i-- > 0 && !nest->prefetches.count;)
        if (nest->lane_loop == NO_LOOP || (int)i < nest->lane_loop)
            nest->prefetches = plan_prefetches(pool, nest->stores, nest->loops.items[i]);
    cache_invariants(pool, &nest->cache, nest->stores, nest->loops, nest->lane_loop);
    nest->scratch_bytes = nest->cache.bytes;
}

/* Scales the estimate by the busiest expression's iterations, so that it follows a call's sizes. */
static void count_work(const Planner *planner) {
    Arena *arena = planner->arena;
    Nest *nest = planner->nest;
    const ExpressionPool *pool = planner->pool;
    Size elements = size_constant(1);
    double most = 1;
    InductionSet inductions = 0;
    Size iterations = elements;
    for (size_t i = 0; i < pool->all.count; i++) {
        const Expression *expression = pool->all.items[i];
        if (expression->inductions != inductions) {
            inductions = expression->inductions;
            iterations = iteration_count(arena, &pool->inductions, inductions);
        }
        if (expression->kind == EXPRESSION_OPERATION || expression->kind == EXPRESSION_REDUCTION)
            nest->operations =
                size_add(arena, nest->operations,
                         expression->bound ? iteration_count(arena, &pool->inductions,
                                                             inductions | expression->bound)
                                           : iterations);
        double estimate = size_estimate(pool->graph, iterations);
        if (estimate > most || (estimate == most && size_is_constant(elements))) {
            most = estimate;
            elements = iterations;
        }
    }
    double each = planner->cycles / most;
    if (nest->sequential)
        each += nest->sequential->op == PRIM_argsort ? SORT_CYCLES
                                                     : (double)SCAN_CYCLES / nest->width.lanes;
    nest->cycles = size_floordiv(
        arena, size_scale(arena, elements, (int64_t)fmin(ceil(CYCLE_PARTS * each), INT16_MAX)),
        size_constant(CYCLE_PARTS));
}

Nest *plan_nest(Arena *arena, const Node *group, const Domain *domain, const Target *target) {
    Planner planner = plan_cheapest(arena, group, *domain, target);
    if (planner.independent != planner.domain.loops || planner.chunked ||
        !plan_blocks(planner.nest)) {
        choose_shared_loops(&planner);
        plan_caching(&planner);
    }
    if (planner.placing)
        choose_owners(&planner);
    size_t products = 0; /* as the gates of a recurrent cell have */
    for (size_t i = 0; i < planner.pool->reductions.count; i++) {
        planner.nest->is_crowded |= is_sparse_sum(planner.pool->reductions.items[i]);
        products += planner.pool->reductions.items[i]->number != 0;
    }
    planner.nest->is_crowded |= products > 1;
    count_work(&planner);
    return planner.nest;
}

static bool is_stored_position(const NestOutput *output, Size position) {
    for (size_t i = 0; i < output->stores.count; i++)
        if (size_equal(output->stores.items[i]->position, position))
            return true;
    return false;
}

/* Whether the reduction is computed once, by the task that then writes what it read. */
static bool precedes_its_row(const Nest *nest, const Expression *reduction) {
    InductionSet outer = 0;
    size_t depth = 0;
    while (depth < nest->loops.count && outer != reduction->inductions)
        outer |= nest->loops.items[depth++].inductions;
    return outer == reduction->inductions && depth >= nest->shared_loops;
}

/* Whether the output is one vector, which is stored after everything has been read. */
static bool is_stored_last(const Nest *nest, const NestOutput *output) {
    return nest->loops.count == 1 && nest->lane_loop == 0 && output->depth == 1 &&
           !output->loops.count && !nest->sequential && !nest->staged.count &&
           (size_is(nest->loops.items[0].extent, nest->width.wide) ||
            is_constant_at_most(nest->loops.items[0].extent, nest->width.lanes));
}

bool nest_can_overwrite(const Nest *nest, size_t input, size_t index) {
    const NestOutput *output = &nest->outputs[index];
    if (is_stored_last(nest, output))
        return true;
    const ExpressionPool *pool = nest->pool;
    bool is_read = false;
    for (size_t i = 0; i < pool->all.count; i++) {
        const Expression *expression = pool->all.items[i];
        if (expression->kind != EXPRESSION_LOAD || expression->number != input)
            continue;
        is_read = true;
        if (!is_stored_position(output, expression->position))
            return false;
    }
    if (!is_read)
        return true;
    for (size_t i = 0; i < pool->reductions.count; i++)
        if (output->stores.count > 1 || !precedes_its_row(nest, pool->reductions.items[i]))
            return false;
    return !nest->sequential && output->depth == nest->loops.count && !output->loops.count;
}
