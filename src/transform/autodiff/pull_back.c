/* The reverse sweep. It finds the nodes that lie on a path from the inputs to the outputs, and
 * applies their rules from the last to the first. Its cost follows those nodes, not the graph. */
#include <stdlib.h>

#include "transform/autodiff/sweep.h"

typedef struct {
    Sum sum;
    bool is_active; /* it depends on an input */
    const Node *listed_for;
} Account;

/* A node that the outputs' gradient can reach. */
typedef struct {
    const Node *node;
    ValueVector operands; /* distinct: those that it can pass a gradient to */
    size_t next_operand;
    bool is_ordered;
} Stop;

typedef VECTOR(Stop *) StopVector;

typedef struct {
    Arena *arena;
    const Block *scope;
    Map accounts;      /* by value, for those reached */
    Map stops_by_node; /* for those reached inside the scope */
    StopVector stops;
    Stop *current;
} Search;

static Account *reach(Search *search, Value *value) {
    Account *account = map_get(&search->accounts, value);
    if (account)
        return account;
    account = NEW(search->arena, Account);
    map_put(search->arena, &search->accounts, value, account);
    const Node *node = value->node;
    if (node && (!search->scope || node->block == search->scope) &&
        !map_get(&search->stops_by_node, node)) {
        Stop *stop = NEW(search->arena, Stop);
        stop->node = node;
        map_put(search->arena, &search->stops_by_node, node, stop);
        PUSH(search->arena, search->stops, stop);
    }
    return account;
}

static void list_operand(void *context, Value *operand) {
    Search *search = context;
    if (!operand->requires_grad)
        return;
    Account *account = reach(search, operand);
    if (account->listed_for != search->current->node)
        PUSH(search->arena, search->current->operands, operand);
    account->listed_for = search->current->node;
}

size_t first_operand(const Node *node) {
    if (node->op == PRIM_detach || node->op == PRIM_leaf || node->op == PRIM_bitcast)
        return node->input_count;
    return node->op == PRIM_custom_gradient ? node->output_count : 0;
}

static Search search_from(Arena *arena, const Block *scope, PortVector outputs) {
    Search search = {.arena = arena, .scope = scope};
    for (size_t i = 0; i < outputs.count; i++)
        if (outputs.items[i].value->requires_grad)
            reach(&search, outputs.items[i].value);
    for (size_t i = 0; i < search.stops.count; i++) {
        search.current = search.stops.items[i];
        const Node *node = search.current->node;
        if (node->block_count)
            node_visit_operands(node, list_operand, &search);
        for (size_t j = first_operand(node); !node->block_count && j < node->input_count; j++)
            list_operand(&search, node->inputs[j]);
    }
    return search;
}

Map reached_values(Arena *arena, const Block *scope, PortVector outputs) {
    return search_from(arena, scope, outputs).accounts;
}

static int compare_ages(const void *first, const void *second) {
    uint32_t a = (*(Stop *const *)first)->node->id;
    uint32_t b = (*(Stop *const *)second)->node->id;
    return (a > b) - (a < b);
}

/* Operands first, and otherwise as the nodes were made, so that the backward pass mirrors the
 * forward one and frees values in turn. */
static StopVector order_stops(Search *search) {
    StopVector order = {0};
    StopVector stack = {0};
    if (search->stops.count)
        qsort((void *)search->stops.items, search->stops.count, sizeof(Stop *), compare_ages);
    for (size_t i = 0; i < search->stops.count; i++) {
        PUSH(search->arena, stack, search->stops.items[i]);
        while (stack.count) {
            Stop *stop = stack.items[stack.count - 1];
            if (stop->next_operand < stop->operands.count) {
                const Node *source = stop->operands.items[stop->next_operand++]->node;
                Stop *earlier = source ? map_get(&search->stops_by_node, source) : NULL;
                if (earlier)
                    PUSH(search->arena, stack, earlier);
                continue;
            }
            if (!stop->is_ordered)
                PUSH(search->arena, order, stop);
            stop->is_ordered = true;
            stack.count--;
        }
    }
    return order;
}

static Account *active_account(const Search *search, const Value *value) {
    Account *account = map_get(&search->accounts, value);
    return account && account->is_active ? account : NULL;
}

static void activate(const Search *search, const Value *value) {
    Account *account = map_get(&search->accounts, value);
    if (account)
        account->is_active = true;
}

/* Keeps only the operands that depend on an input. */
static void keep_active_operands(const Search *search, Stop *stop) {
    size_t count = 0;
    for (size_t i = 0; i < stop->operands.count; i++)
        if (active_account(search, stop->operands.items[i]))
            stop->operands.items[count++] = stop->operands.items[i];
    stop->operands.count = count;
    for (size_t i = 0; count && i < stop->node->output_count; i++)
        activate(search, stop->node->outputs[i]);
}

static void pull_back_control(const Differentiator *differentiator, const Search *search,
                              const Stop *stop, const Gradient *seeds) {
    PortVector operands = {0};
    for (size_t i = 0; i < stop->operands.count; i++)
        PUSH(search->arena, operands, (Port){.value = stop->operands.items[i]});
    (stop->node->op == PRIM_If ? pull_back_if : pull_back_loop)(differentiator, stop->node, seeds,
                                                                operands);
    for (size_t i = 0; i < operands.count; i++)
        sum_add(differentiator, &active_account(search, operands.items[i].value)->sum,
                operands.items[i].gradient);
}

typedef struct {
    Evaluator *evaluator;
    const Node *node;
    Value **seeds;
    Value **contributions;
} Application;

static void apply_rule(void *context) {
    const Application *application = context;
    if (application->node->op == PRIM_alias)
        application->contributions[0] = application->seeds[0];
    else
        apply_derivative_rule(application->evaluator, application->node, application->seeds,
                              application->contributions);
}

static void pull_back_primitive(const Differentiator *differentiator, const Search *search,
                                const Node *node, const Gradient *seeds) {
    Value **values = NEW_ARRAY(search->arena, Value *, node->output_count);
    Value **contributions = NEW_ARRAY(search->arena, Value *, node->input_count);
    Value *guard = node->output_count == 1 ? seeds[0].guard : NULL;
    for (size_t i = 0; i < node->output_count; i++)
        values[i] = guard ? seeds[i].value : unguarded(differentiator->builder, seeds[i]);
    Error *error =
        attempt(apply_rule, &(Application){differentiator->evaluator, node, values, contributions});
    if (error)
        fail_with(debug_locate(error, node->debug));
    differentiator->builder->debug = node->debug;
    for (size_t i = first_operand(node); i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        Account *account = input->requires_grad ? active_account(search, input) : NULL;
        if (!account || !contributions[i])
            continue;
        if (!type_equal(contributions[i]->type, input->type))
            fail_at(ERROR_INVALID, node->debug, "a derivative gives %s for an input that is %s",
                    type_string(search->arena, contributions[i]->type),
                    type_string(search->arena, input->type));
        sum_add(differentiator, &account->sum, (Gradient){contributions[i], guard});
    }
}

static void pull_back_stop(const Differentiator *differentiator, const Search *search,
                           const Stop *stop) {
    const Node *node = stop->node;
    Gradient *seeds = NEW_ARRAY(search->arena, Gradient, node->output_count);
    bool has_seed = false;
    differentiator->builder->debug = node->debug;
    for (size_t i = 0; i < node->output_count; i++) {
        Account *account = active_account(search, node->outputs[i]);
        if (account)
            seeds[i] = sum_total(differentiator, &account->sum);
        has_seed |= seeds[i].value != NULL;
    }
    if (has_seed && node->block_count)
        pull_back_control(differentiator, search, stop, seeds);
    else if (has_seed)
        pull_back_primitive(differentiator, search, node, seeds);
}

void sweep_back(const Differentiator *differentiator, const Block *scope, PortVector outputs,
                PortVector inputs) {
    Search search = search_from(differentiator->scratch, scope, outputs);
    StopVector order = order_stops(&search);
    for (size_t i = 0; i < inputs.count; i++)
        activate(&search, inputs.items[i].value);
    for (size_t i = 0; i < order.count; i++)
        keep_active_operands(&search, order.items[i]);
    for (size_t i = 0; i < outputs.count; i++) {
        Account *account = active_account(&search, outputs.items[i].value);
        if (account)
            sum_add(differentiator, &account->sum, outputs.items[i].gradient);
    }
    const DebugInfo *debug = differentiator->builder->debug;
    for (size_t i = order.count; i-- > 0;)
        if (order.items[i]->operands.count)
            pull_back_stop(differentiator, &search, order.items[i]);
    differentiator->builder->debug = debug;
    for (size_t i = 0; i < inputs.count; i++) {
        Account *account = active_account(&search, inputs.items[i].value);
        inputs.items[i].gradient =
            account ? sum_total(differentiator, &account->sum) : (Gradient){0};
    }
}

void pull_back(Evaluator *evaluator, Value *const *outputs, Value *const *seeds,
               size_t output_count, Value *const *inputs, size_t input_count, Value **gradients) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Differentiator differentiator = {evaluator, evaluator_builder(evaluator), scratch};
    PortVector from = {0};
    PortVector to = {0};
    for (size_t i = 0; i < output_count; i++)
        if (seeds[i])
            PUSH(scratch, from, (Port){outputs[i], {.value = seeds[i]}});
    for (size_t i = 0; i < input_count; i++)
        PUSH(scratch, to, (Port){.value = inputs[i]});
    sweep_back(&differentiator, NULL, from, to);
    for (size_t i = 0; i < to.count; i++)
        gradients[i] = unguarded(differentiator.builder, to.items[i].gradient);
    guard_release(&guard);
}
