/* One walk finds each value's linkage. Only if an answer is "sometimes" does a second one give such
 * values a flag, which branches merge and loops carry. */
#include "transform/autodiff/links.h"

#include "ir/match.h"
#include "transform/autodiff/sweep.h"

typedef struct {
    LinkQuery query;
    ValueLink *links; /* by value */
    bool *is_given;
    size_t value_count; /* before any flag was added */
} Walk;

static ValueLink *link_at(const Walk *walk, const Value *value) {
    return &walk->links[value->id];
}

static Linkage linkage_of(const Walk *walk, const Value *value) {
    return value->id < walk->value_count ? link_at(walk, value)->linkage : LINKED_NEVER;
}

static void set_linkage(const Walk *walk, const Value *value, Linkage linkage) {
    if (!walk->is_given[value->id])
        link_at(walk, value)->linkage = value->requires_grad ? linkage : LINKED_NEVER;
}

static Linkage either_path(Linkage a, Linkage b) {
    if (a == b)
        return a;
    return a == LINKED_UNKNOWN || b == LINKED_UNKNOWN ? LINKED_UNKNOWN : LINKED_SOMETIMES;
}

/* To PyTorch an operator is one node, whichever way the library's code for it goes. */
static bool has_own_paths(const Node *node) {
    Symbol op = node->debug ? node->debug->operator_name : SYMBOL_NONE;
    return node->block_count &&
           (!op || symbol_is_in(op, "builtin") || symbol_is_in(op, "higher_order"));
}

typedef struct {
    const Walk *walk;
    Builder builder;
    ValueLink link;
    bool has_history;
} Union;

static void unite_linkage(void *context, Value *operand) {
    Union *all = context;
    Linkage linkage = linkage_of(all->walk, operand);
    all->link.linkage = linkage > all->link.linkage ? linkage : all->link.linkage;
    all->has_history |= operand->requires_grad;
}

/* An index from data picks from a list by a slice of all its items, of which PyTorch sees only the
 * one. Gives their concatenation if this is such a slice, or else NULL. */
static const Node *picked_list(const Node *node) {
    const Node *list = node->op == PRIM_slice ? node->inputs[0]->node : NULL;
    bool is_list = list && list->op == PRIM_concat && list->debug &&
                   list->debug->operator_name == symbol_in("aten", "__getitem__") &&
                   size_is(list->outputs[0]->type->sizes[0], (int64_t)list->input_count) &&
                   size_is(node->outputs[0]->type->sizes[0], 1);
    return is_list ? list : NULL;
}

bool may_lose_links(const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        for (size_t i = 0; (has_own_paths(node) || picked_list(node)) && i < node->output_count;
             i++)
            if (node->outputs[i]->requires_grad)
                return true;
    return false;
}

static void classify_pick(const Walk *walk, const Node *pick) {
    const Node *list = picked_list(pick);
    Linkage linkage = linkage_of(walk, list->inputs[0]);
    for (size_t i = 1; i < list->input_count; i++)
        linkage = either_path(linkage, linkage_of(walk, list->inputs[i]));
    set_linkage(walk, pick->outputs[0], linkage);
}

static bool is_sure_to_run(const Node *loop) {
    const int64_t *iterations = match_filled(loop->inputs[0]);
    bool has_iterations =
        iterations ? *iterations > 0
                   : match_op(loop->inputs[0], PRIM_size_value) &&
                         size_range(node_size(loop->inputs[0]->node, ATTR_value)).min > 0;
    return has_iterations && is_filled_with(loop->inputs[1], 1);
}

static void classify_block(const Walk *walk, const Block *block);

static void classify_loop(const Walk *walk, const Node *loop) {
    const Block *body = loop->blocks[0];
    for (size_t i = 0; i < loop->output_count; i++)
        link_at(walk, body->parameters[i + 1])->linkage = linkage_of(walk, loop->inputs[i + 2]);
    for (bool changed = true; changed;) {
        classify_block(walk, body);
        changed = false;
        for (size_t i = 0; i < loop->output_count; i++) {
            Linkage *carried = &link_at(walk, body->parameters[i + 1])->linkage;
            Linkage wider = either_path(*carried, linkage_of(walk, body->end->inputs[i + 1]));
            changed |= wider != *carried;
            *carried = wider;
        }
    }
    Value *const *last = is_sure_to_run(loop) ? body->end->inputs : body->parameters;
    for (size_t i = 0; i < loop->output_count; i++)
        set_linkage(walk, loop->outputs[i], linkage_of(walk, last[i + 1]));
}

static void classify_entered(const Walk *walk, const Block *block) {
    for (size_t i = 0; i < block->parameter_count; i++)
        set_linkage(walk, block->parameters[i], walk->query.sources ? LINKED_NEVER : LINKED_ALWAYS);
    classify_block(walk, block);
}

static void classify_node(const Walk *walk, const Node *node) {
    if (!node->output_count) {
        /* It may be unfinished, and hold the values that are asked about. */
        for (size_t i = 0; i < node->block_count; i++)
            classify_entered(walk, node->blocks[i]);
    } else if (picked_list(node)) {
        classify_pick(walk, node);
    } else if (!has_own_paths(node)) {
        Union all = {.walk = walk};
        visit_differentiable(node, unite_linkage, &all);
        bool is_leaf = !all.has_history && !walk->query.sources;
        for (size_t i = 0; i < node->output_count; i++)
            set_linkage(walk, node->outputs[i], is_leaf ? LINKED_ALWAYS : all.link.linkage);
    } else if (node->op == PRIM_Loop) {
        classify_loop(walk, node);
    } else {
        classify_block(walk, node->blocks[0]);
        classify_block(walk, node->blocks[1]);
        for (size_t i = 0; i < node->output_count; i++)
            set_linkage(walk, node->outputs[i],
                        either_path(linkage_of(walk, node->blocks[0]->end->inputs[i]),
                                    linkage_of(walk, node->blocks[1]->end->inputs[i])));
    }
}

static void classify_block(const Walk *walk, const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        classify_node(walk, node);
}

static bool needs_flag(const Walk *walk, const Value *value) {
    return linkage_of(walk, value) == LINKED_SOMETIMES;
}

static Value *flag_of(const Walk *walk, Builder builder, const Value *value) {
    return needs_flag(walk, value)
               ? link_at(walk, value)->flag
               : build_integer(&builder, DTYPE_BOOL, linkage_of(walk, value) == LINKED_ALWAYS);
}

static void unite_flags(void *context, Value *operand) {
    Union *all = context;
    Value *flag = needs_flag(all->walk, operand) ? link_at(all->walk, operand)->flag : NULL;
    if (flag && flag != all->link.flag)
        all->link.flag =
            all->link.flag ? build_binary(&all->builder, PRIM_bit_or, all->link.flag, flag) : flag;
}

static Builder builder_at(const Node *node, Block *block, Node *before) {
    return (Builder){.block = block, .before = before, .debug = node->debug};
}

static void flag_block(const Walk *walk, Block *block);

static Value *flag_branch_output(const Walk *walk, Node *branch, size_t index) {
    const Value *results[] = {branch->blocks[0]->end->inputs[index],
                              branch->blocks[1]->end->inputs[index]};
    if (!needs_flag(walk, results[0]) && !needs_flag(walk, results[1])) {
        Builder builder = builder_at(branch, branch->block, branch);
        return linkage_of(walk, results[0]) == LINKED_ALWAYS
                   ? branch->inputs[0]
                   : build_unary(&builder, PRIM_bit_not, branch->inputs[0]);
    }
    for (int side = 0; side < 2; side++) {
        Block *block = branch->blocks[side];
        block_add_result(block, flag_of(walk, builder_at(branch, block, NULL), results[side]));
    }
    return node_add_output(branch, branch->inputs[0]->type);
}

static void flag_loop(const Walk *walk, Node *loop) {
    Block *body = loop->blocks[0];
    size_t count = loop->output_count;
    for (size_t i = 0; i < count; i++) {
        if (!needs_flag(walk, body->parameters[i + 1]) && !needs_flag(walk, loop->outputs[i]))
            continue;
        Value *initial = flag_of(walk, builder_at(loop, loop->block, loop), loop->inputs[i + 2]);
        node_add_input(loop, initial);
        Value *parameter = block_add_parameter(body, initial->type);
        Value *output = node_add_output(loop, initial->type);
        link_at(walk, body->parameters[i + 1])->flag = parameter;
        link_at(walk, loop->outputs[i])->flag = output;
    }
    flag_block(walk, body);
    for (size_t i = 0; i < count; i++)
        if (needs_flag(walk, body->parameters[i + 1]) || needs_flag(walk, loop->outputs[i]))
            block_add_result(body,
                             flag_of(walk, builder_at(loop, body, NULL), body->end->inputs[i + 1]));
}

static void flag_pick(const Walk *walk, Node *pick) {
    const Node *list = picked_list(pick);
    Builder builder = builder_at(pick, pick->block, pick);
    Value *index = build_size(&builder, node_sizes(pick, ATTR_starts).items[0]);
    Value *flag = build_integer(&builder, DTYPE_BOOL, false);
    for (size_t i = 0; i < list->input_count; i++) {
        if (linkage_of(walk, list->inputs[i]) == LINKED_NEVER)
            continue;
        Value *is_picked =
            build_binary(&builder, PRIM_eq, index, build_integer(&builder, DTYPE_I64, (int64_t)i));
        flag = build_select(&builder, is_picked, flag_of(walk, builder, list->inputs[i]), flag);
    }
    link_at(walk, pick->outputs[0])->flag = flag;
}

static void flag_node(const Walk *walk, Node *node) {
    if (picked_list(node) && needs_flag(walk, node->outputs[0])) {
        flag_pick(walk, node);
        return;
    }
    size_t count = node->output_count;
    bool is_opened = !count || has_own_paths(node);
    if (count && is_opened && node->op == PRIM_Loop) {
        flag_loop(walk, node);
        return;
    }
    for (size_t i = 0; is_opened && i < node->block_count; i++)
        flag_block(walk, node->blocks[i]);
    Union all = {walk, builder_at(node, node->block, node), {0}, false};
    for (size_t i = 0; i < count; i++) {
        if (!needs_flag(walk, node->outputs[i]))
            continue;
        if (!is_opened && !all.link.flag)
            visit_differentiable(node, unite_flags, &all);
        link_at(walk, node->outputs[i])->flag =
            is_opened ? flag_branch_output(walk, node, i) : all.link.flag;
    }
}

static void flag_block(const Walk *walk, Block *block) {
    for (Node *node = block->first; node; node = node->next)
        flag_node(walk, node);
}

static void give_linkage(const Walk *walk, const Value *value, Linkage linkage) {
    link_at(walk, value)->linkage = linkage;
    walk->is_given[value->id] = true;
}

void find_links(Graph *graph, LinkQuery query, Value *const *values, size_t count,
                ValueLink *links) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Walk walk = {query, NEW_ARRAY(scratch, ValueLink, graph->value_count),
                 NEW_ARRAY(scratch, bool, graph->value_count), graph->value_count};
    for (size_t i = 0; i < query.source_count; i++)
        give_linkage(&walk, query.sources[i], LINKED_ALWAYS);
    for (size_t i = 0; !query.sources && i < query.given_count; i++)
        give_linkage(&walk, query.given[i].value, query.given[i].linkage);
    classify_entered(&walk, graph->body);
    bool needs_flags = false;
    for (size_t i = 0; i < count; i++)
        needs_flags |= needs_flag(&walk, values[i]);
    if (needs_flags)
        flag_block(&walk, graph->body);
    for (size_t i = 0; i < count; i++)
        links[i] = *link_at(&walk, values[i]);
    guard_release(&guard);
}
