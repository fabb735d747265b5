#include "optimize/loops/kernel_table.h"

#include <ctype.h>

#include "optimize/memory/allocation.h"
#include "optimize/passes.h"
#include "optimize/tiling/contraction.h"
#include "optimize/tiling/procedure_plan.h"
#include "support/memory.h"

enum { MOST_INLINED_EXPRESSIONS = 16, BYTES_A_CYCLE = 16, SCALARS_A_CYCLE = 4 };

/* Left unused after a task's scratch. The hardware prefetches past the end of what a task reads,
 * and would keep taking away the lines that the next task writes. */
enum { SCRATCH_GAP_BYTES = 4096 };

Size tensor_size_in_bytes(Arena *arena, const Type *type) {
    return size_scale(arena, type_count(arena, type), (int64_t)dtype_size(type->dtype));
}

Size aligned_bytes(Arena *arena, Size bytes) {
    Size lines = size_ceildiv(arena, bytes, size_constant(MEMORY_ALIGNMENT));
    return size_scale(arena, size_max(arena, lines, size_constant(0)), MEMORY_ALIGNMENT);
}

/* After the contraction, or else after the user's operator that the costliest member belongs to. */
static const char *name_kernel(Arena *arena, const KernelPlan *plan) {
    const Node *dominant = NULL;
    int most = -1;
    for (const Node *node = plan->group->blocks[0]->first; node; node = node->next) {
        int weight = node == plan->contraction ? INT16_MAX
                     : primitive_is(node->op, CLASS_ELEMENTWISE)
                         ? operation_cost(node->op, DTYPE_F32)
                     : node->op == PRIM_reduce || is_update(node->op) ? INT8_MAX
                                                                      : 0;
        if (weight >= most) {
            most = weight;
            dominant = node;
        }
    }
    bool has_operator =
        !plan->contraction && dominant && dominant->debug && dominant->debug->operator_name;
    Symbol op = has_operator ? dominant->debug->operator_name
                : dominant   ? dominant->op
                             : KERNEL_group;
    char *name = arena_format(arena, "%s_%zu", symbol_name(op), plan->index);
    for (char *c = name; *c; c++)
        if (*c < 0 || !isalnum((unsigned char)*c))
            *c = '_';
    return name;
}

/* An input counts for no more than the kernel can read of it, and an update for what it changes. */
static Size count_bytes(Arena *arena, const Node *group) {
    const Block *body = group->blocks[0];
    Size bytes = size_constant(0);
    for (size_t i = 0; i < body->parameter_count; i++) {
        const Value *value = body->parameters[i];
        const Use *use = value->uses;
        if (use && !use->next && use->index == 0 && is_update(use->user->op))
            continue;
        if (use && !use->next && use->index == 0 &&
            (use->user->op == PRIM_slice || use->user->op == PRIM_gather))
            value = use->user->outputs[0];
        bytes = size_add(arena, bytes, tensor_size_in_bytes(arena, value->type));
    }
    for (size_t i = 0; i < body->end->input_count; i++) {
        const Value *value = body->end->inputs[i];
        if (is_update(value->node->op))
            value = value->node->inputs[1];
        bytes = size_add(arena, bytes, tensor_size_in_bytes(arena, value->type));
    }
    return bytes;
}

static void plan_contraction(const KernelTable *table, KernelPlan *plan) {
    Arena *arena = table->arena;
    ContractionCost cost = contraction_cost(arena, plan->contraction, table->target);
    plan->flops = cost.flops;
    plan->scratch_bytes = cost.scratch_bytes;
    int64_t rate = cost.is_scalar ? SCALARS_A_CYCLE : table->target->vector_bytes;
    plan->cycles = size_floordiv(arena, cost.flops, size_constant(rate));
}

static void plan_loops(const KernelTable *table, KernelPlan *plan, const Domain *domain) {
    const Nest *nest = plan->nest = plan_nest(table->arena, plan->group, domain, table->target);
    plan->flops = nest->operations;
    plan->scratch_bytes = nest->scratch_bytes;
    plan->cycles = nest->cycles;
    plan->is_serial = !nest->shared_loops && !nest->has_owners;
    plan->is_inlined =
        !nest->pool->inductions.count && nest->pool->all.count <= MOST_INLINED_EXPRESSIONS;
}

static KernelPlan *plan_kernel(KernelTable *table, const Node *group, const Domain *domain) {
    Arena *arena = table->arena;
    KernelPlan *plan = NEW(arena, KernelPlan);
    *plan = (KernelPlan){
        .index = table->kernels.count, .group = group, .bytes = count_bytes(arena, group)};
    for (const Node *node = group->blocks[0]->first; node; node = node->next)
        if (is_contraction(node))
            plan->contraction = node;
    if (plan->contraction)
        plan_contraction(table, plan);
    else
        plan_loops(table, plan, domain);
    plan->cycles = size_add(arena, plan->cycles,
                            size_floordiv(arena, plan->bytes, size_constant(BYTES_A_CYCLE)));
    plan->is_serial |= size_range(plan->cycles).max < 2 * (int64_t)TASK_CYCLES;
    plan->scratch_bytes = aligned_bytes(arena, plan->scratch_bytes);
    if (!plan->is_serial && !size_is(plan->scratch_bytes, 0))
        plan->scratch_bytes = size_offset(plan->scratch_bytes, SCRATCH_GAP_BYTES);
    plan->name = name_kernel(arena, plan);
    PUSH(arena, table->kernels, plan);
    return plan;
}

static const KernelPlan *kernel_table_add(KernelTable *table, Node *group, const Domain *domain) {
    const Node *first = first_match(table->arena, &table->by_structure, group, MATCH_EXACTLY);
    const KernelPlan *plan =
        first == group ? plan_kernel(table, group, domain) : kernel_table_find(table, first);
    map_put(table->arena, &table->by_group, group, plan);
    return plan;
}

const KernelPlan *kernel_table_find(const KernelTable *table, const Node *group) {
    return map_get(&table->by_group, group);
}

/* Lists what the driver will meet, in its order. */
static Value *list_node(void *context, Node *node) {
    const Optimizer *optimizer = context;
    Arena *arena = optimizer->arena;
    Schedule *schedule = optimizer->schedule;
    if (node->op == KERNEL_group) {
        const KernelPlan *plan = kernel_table_add(&optimizer->memory->kernel_table, node,
                                                  map_get(&optimizer->domains, node));
        if (!plan->is_inlined)
            PUSH(arena, schedule->kernel_calls,
                 (KernelCall){node, plan->name, plan->flops, plan->bytes});
    } else if (node->op == PRIM_procedure) {
        ProcedurePlan plan = plan_procedure(arena, node, optimizer->options->target);
        PUSH(arena, schedule->kernel_calls,
             (KernelCall){node, procedure_of(node)->name, .bytes = plan.bytes});
    } else if (node->op == PRIM_check) {
        PUSH(arena, schedule->checks, node);
    } else if (node->op == PRIM_host_call) {
        PUSH(arena, schedule->host_kernels, node_pointer(node, ATTR_kernel));
        PUSH(arena, schedule->host_calls, node);
    }
    return NULL;
}

void plan_kernels(Optimizer *optimizer) {
    optimizer->schedule->memory = optimizer->memory = NEW(optimizer->arena, MemoryPlan);
    optimizer->memory->kernel_table =
        (KernelTable){.arena = optimizer->arena, .target = optimizer->options->target};
    rewrite_block(optimizer->graph->body, list_node, optimizer);
}

size_t updated_input(const Node *group, size_t output) {
    const Node *node = group->blocks[0]->end->inputs[output]->node;
    return is_update(node->op) ? node->inputs[0]->index : SIZE_MAX;
}

/* Whether the value leads to the update's content only element by element. */
static bool is_read_in_step(const Value *value, const Node *update) {
    const Node *user = value->uses && !value->uses->next ? value->uses->user : NULL;
    if (user == update)
        return value->uses->index == 1;
    return user && (primitive_is(user->op, CLASS_ELEMENTWISE) || user->op == KERNEL_multiply_add) &&
           is_read_in_step(user->outputs[0], update);
}

/* A matmul's epilogue visits each element once, so it may read the one that it replaces. */
static bool reads_only_replaced(const KernelPlan *plan, const Value *buffer, const Node *update) {
    bool is_matmul = plan->contraction && (plan->contraction->op == PRIM_matmul ||
                                           plan->contraction->op == KERNEL_packed_matmul);
    for (const Use *use = buffer->uses; use; use = use->next) {
        const Node *user = use->user;
        if (user == update && use->index == 0)
            continue;
        if (!is_matmul || user->op != PRIM_slice || update->op != PRIM_update_slice ||
            !sizes_equal(node_sizes(user, ATTR_starts), node_sizes(update, ATTR_starts)) ||
            !sizes_equal(node_sizes(user, ATTR_steps), node_sizes(update, ATTR_steps)) ||
            !is_read_in_step(user->outputs[0], update))
            return false;
    }
    return true;
}

bool kernel_can_overwrite(const KernelPlan *plan, size_t input, size_t output) {
    const Block *body = plan->group->blocks[0];
    const Value *parameter = body->parameters[input];
    const Value *result = body->end->inputs[output];
    if (plan->contraction || result->node->op == PRIM_scatter)
        return updated_input(plan->group, output) == input &&
               reads_only_replaced(plan, parameter, result->node);
    return dtype_size(parameter->type->dtype) == dtype_size(result->type->dtype) &&
           nest_can_overwrite(plan->nest, input, output);
}
