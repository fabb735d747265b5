#include "optimize/loops/kernel_table.h"

#include <ctype.h>

#include "optimize/fusion/structure.h"
#include "optimize/tiling/contraction.h"
#include "support/memory.h"

enum { MOST_INLINED_STEPS = 16, BYTES_A_CYCLE = 16 };

Size tensor_size_in_bytes(Arena *arena, const Type *type) {
    return size_scale(arena, type_count(arena, type), (int64_t)dtype_size(type->dtype));
}

Size aligned_bytes(Arena *arena, Size bytes) {
    Size lines = size_ceildiv(arena, bytes, size_constant(MEMORY_ALIGNMENT));
    return size_scale(arena, size_max(arena, lines, size_constant(0)), MEMORY_ALIGNMENT);
}

/* After the contraction, or else after the user's operator that the costliest member belongs to. */
static const char *name_kernel(Arena *arena, const KernelPlan *plan) {
    const Node *chief = NULL;
    int most = -1;
    for (const Node *node = plan->group->blocks[0]->first; node; node = node->next) {
        int weight = node == plan->contraction ? INT16_MAX
                     : primitive_is(node->op, CLASS_ELEMENTWISE)
                         ? operation_cost(node->op, DTYPE_F32)
                     : node->op == PRIM_reduce || is_update(node->op) ? INT8_MAX
                                                                      : 0;
        if (weight >= most) {
            most = weight;
            chief = node;
        }
    }
    bool has_operator = !plan->contraction && chief && chief->debug && chief->debug->operator_name;
    Symbol op = has_operator ? chief->debug->operator_name : chief ? chief->op : KERNEL_group;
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
        bytes = size_add(
            arena, bytes,
            tensor_size_in_bytes(
                arena, (is_update(value->node->op) ? value->node->inputs[1] : value)->type));
    }
    return bytes;
}

static void plan_contraction(const KernelTable *kernel_table, KernelPlan *plan) {
    Arena *arena = kernel_table->arena;
    ContractionCost cost = contraction_cost(arena, plan->contraction, kernel_table->target);
    plan->flops = cost.flops;
    plan->scratch_bytes = cost.scratch_bytes;
    plan->is_serial = cost.is_serial;
    plan->cycles =
        size_floordiv(arena, cost.flops, size_constant(kernel_table->target->vector_bytes));
}

static void plan_loops(const KernelTable *kernel_table, KernelPlan *plan, const Domain *domain) {
    const Nest *nest = plan->nest =
        plan_nest(kernel_table->arena, plan->group, domain, kernel_table->target);
    plan->flops = nest->operations;
    plan->scratch_bytes = nest->scratch_bytes;
    plan->cycles = nest->cycles;
    plan->is_serial = !nest->shared_loops;
    plan->is_inlined = !nest->pool->inductions.count && nest->pool->all.count <= MOST_INLINED_STEPS;
}

static KernelPlan *plan_kernel(KernelTable *kernel_table, const Node *group, const Domain *domain) {
    Arena *arena = kernel_table->arena;
    KernelPlan *plan = NEW(arena, KernelPlan);
    *plan = (KernelPlan){
        .index = kernel_table->kernels.count, .group = group, .bytes = count_bytes(arena, group)};
    for (const Node *node = group->blocks[0]->first; node; node = node->next)
        if (is_contraction(node))
            plan->contraction = node;
    if (plan->contraction)
        plan_contraction(kernel_table, plan);
    else
        plan_loops(kernel_table, plan, domain);
    plan->cycles = size_add(arena, plan->cycles,
                            size_floordiv(arena, plan->bytes, size_constant(BYTES_A_CYCLE)));
    plan->is_serial |= size_range(plan->cycles).max < 2 * (int64_t)TASK_CYCLES;
    plan->scratch_bytes = aligned_bytes(arena, plan->scratch_bytes);
    plan->name = name_kernel(arena, plan);
    PUSH(arena, kernel_table->kernels, plan);
    return plan;
}

const KernelPlan *kernel_table_add(KernelTable *kernel_table, Node *group, const Domain *domain) {
    const Node *first =
        first_match(kernel_table->arena, &kernel_table->by_structure, group, MATCH_EXACTLY);
    const KernelPlan *plan = first == group ? plan_kernel(kernel_table, group, domain)
                                            : kernel_table_find(kernel_table, first);
    map_put(kernel_table->arena, &kernel_table->by_group, group, plan);
    return plan;
}

const KernelPlan *kernel_table_find(const KernelTable *kernel_table, const Node *group) {
    return map_get(&kernel_table->by_group, group);
}

size_t updated_input(const Node *group, size_t output) {
    const Node *node = group->blocks[0]->end->inputs[output]->node;
    return is_update(node->op) ? node->inputs[0]->index : SIZE_MAX;
}

bool kernel_can_overwrite(const KernelPlan *plan, size_t input, size_t output) {
    const Block *body = plan->group->blocks[0];
    const Value *parameter = body->parameters[input];
    const Value *result = body->end->inputs[output];
    if (plan->contraction || result->node->op == PRIM_scatter)
        return updated_input(plan->group, output) == input && !parameter->uses->next;
    return dtype_size(parameter->type->dtype) == dtype_size(result->type->dtype) &&
           nest_can_overwrite(plan->nest, input, output);
}
