#include "optimize/loops/catalog.h"

#include <ctype.h>

#include "optimize/fusion/structure.h"
#include "optimize/tiling/anchor.h"
#include "support/memory.h"

enum { MOST_INLINED_STEPS = 16, BYTES_A_CYCLE = 16 };

Size tensor_size_in_bytes(Arena *arena, const Type *type) {
    return size_scale(arena, type_count(arena, type), (int64_t)dtype_size(type->dtype));
}

Size aligned_bytes(Arena *arena, Size bytes) {
    Size lines = size_ceildiv(arena, bytes, size_constant(MEMORY_ALIGNMENT));
    return size_scale(arena, size_max(arena, lines, size_constant(0)), MEMORY_ALIGNMENT);
}

/* After the anchor, or else after the user's operator that the costliest member belongs to. */
static const char *name_kernel(Arena *arena, const KernelPlan *plan) {
    const Node *chief = NULL;
    int most = -1;
    for (const Node *node = plan->group->blocks[0]->first; node; node = node->next) {
        int weight = node == plan->anchor ? INT16_MAX
                     : primitive_is(node->op, CLASS_ELEMENTWISE)
                         ? operation_cost(node->op, DTYPE_F32)
                     : node->op == PRIM_reduce || is_update(node->op) ? INT8_MAX
                                                                      : 0;
        if (weight >= most) {
            most = weight;
            chief = node;
        }
    }
    bool has_operator = !plan->anchor && chief && chief->debug && chief->debug->operator_name;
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

static void plan_anchor(const Catalog *catalog, KernelPlan *plan) {
    Arena *arena = catalog->arena;
    AnchorCost cost = anchor_cost(arena, plan->anchor, catalog->target);
    plan->flops = cost.flops;
    plan->scratch_bytes = cost.scratch_bytes;
    plan->is_serial = cost.is_serial;
    plan->cycles = size_floordiv(arena, cost.flops, size_constant(catalog->target->vector_bytes));
}

static void plan_loops(const Catalog *catalog, KernelPlan *plan, const Domain *domain) {
    const Nest *nest = plan->nest = plan_nest(catalog->arena, plan->group, domain, catalog->target);
    plan->flops = nest->operations;
    plan->scratch_bytes = nest->scratch_bytes;
    plan->cycles = nest->cycles;
    plan->is_serial = !nest->shared_loops;
    plan->is_inlined = !nest->steps->counters.count && nest->steps->all.count <= MOST_INLINED_STEPS;
}

static KernelPlan *plan_kernel(Catalog *catalog, const Node *group, const Domain *domain) {
    Arena *arena = catalog->arena;
    KernelPlan *plan = NEW(arena, KernelPlan);
    *plan = (KernelPlan){
        .index = catalog->kernels.count, .group = group, .bytes = count_bytes(arena, group)};
    for (const Node *node = group->blocks[0]->first; node; node = node->next)
        if (is_anchor(node))
            plan->anchor = node;
    if (plan->anchor)
        plan_anchor(catalog, plan);
    else
        plan_loops(catalog, plan, domain);
    plan->cycles = size_add(arena, plan->cycles,
                            size_floordiv(arena, plan->bytes, size_constant(BYTES_A_CYCLE)));
    plan->is_serial |= size_range(plan->cycles).max < 2 * (int64_t)TASK_CYCLES;
    plan->scratch_bytes = aligned_bytes(arena, plan->scratch_bytes);
    plan->name = name_kernel(arena, plan);
    PUSH(arena, catalog->kernels, plan);
    return plan;
}

const KernelPlan *catalog_add(Catalog *catalog, Node *group, const Domain *domain) {
    const Node *first = first_match(catalog->arena, &catalog->by_structure, group, MATCH_EXACTLY);
    const KernelPlan *plan =
        first == group ? plan_kernel(catalog, group, domain) : catalog_find(catalog, first);
    map_put(catalog->arena, &catalog->by_group, group, plan);
    return plan;
}

const KernelPlan *catalog_find(const Catalog *catalog, const Node *group) {
    return map_get(&catalog->by_group, group);
}

size_t updated_input(const Node *group, size_t output) {
    const Node *node = group->blocks[0]->end->inputs[output]->node;
    return is_update(node->op) ? node->inputs[0]->index : SIZE_MAX;
}

bool kernel_can_overwrite(const KernelPlan *plan, size_t input, size_t output) {
    const Block *body = plan->group->blocks[0];
    const Value *parameter = body->parameters[input];
    const Value *result = body->end->inputs[output];
    if (plan->anchor || result->node->op == PRIM_scatter)
        return updated_input(plan->group, output) == input && !parameter->uses->next;
    return dtype_size(parameter->type->dtype) == dtype_size(result->type->dtype) &&
           nest_can_overwrite(plan->nest, input, output);
}
