/* Moves two kinds of work that follow a kernel::fft into it, which no epilogue can hold: a function
 * of both parts, such as their magnitude, and the transposition of a spectrogram. */
#include <string.h>

#include "optimize/selection/fourier/methods.h"

enum { MOST_COMBINING_NODES = 48, FARTHEST_COMBINING_NODE = 256 };

static Node *only_user(const Value *value, Symbol op) {
    return has_one_use(value) && value->uses->user->op == op ? value->uses->user : NULL;
}

/* Finds the parts as unstack_parts gives them, if nothing else reads the result. */
static bool find_parts(const Node *fft, Value *parts[2]) {
    const Node *stored = only_user(fft->outputs[0], KERNEL_materialize);
    if (!stored || value_use_count(stored->outputs[0]) != 2)
        return false;
    const Type *type = fft->outputs[0]->type;
    SizeList shape = {type->sizes + 1, type->rank - 1};
    for (const Use *use = stored->outputs[0]->uses; use; use = use->next) {
        const Node *slice = use->user;
        const Node *reshape =
            slice->op == PRIM_slice ? only_user(slice->outputs[0], PRIM_reshape) : NULL;
        if (!reshape || reshape->block != fft->block || !is_everywhere(slice, ATTR_steps, 1) ||
            !sizes_equal(type_shape(reshape->outputs[0]->type), shape) ||
            !is_unit(slice->outputs[0], 0))
            return false;
        parts[!size_is(node_sizes(slice, ATTR_starts).items[0], 0)] = reshape->outputs[0];
    }
    return parts[0] && parts[1];
}

static bool is_only_transposed(const Value *part) {
    const Node *permute = only_user(part, PRIM_permute);
    return permute && permute->block == part->node->block && swaps_last_axes(permute);
}

/* The elementwise nodes through which the parts become one value, with no other operand but
 * constants. The last gives that value. Empty if there are none such. */
static NodeVector find_combination(Arena *arena, const Node *fft, Value *const parts[2]) {
    NodeVector members = {0};
    Map is_derived = {0};
    size_t open_uses = 0;
    for (int part = 0; part < 2; part++) {
        map_put(arena, &is_derived, parts[part], fft);
        open_uses += value_use_count(parts[part]);
    }
    Node *node = fft->next;
    for (int i = 0; node && i < FARTHEST_COMBINING_NODE; i++, node = node->next) {
        size_t derived = 0;
        bool is_closed = primitive_is(node->op, CLASS_ELEMENTWISE);
        for (size_t j = 0; j < node->input_count; j++) {
            derived += map_get(&is_derived, node->inputs[j]) != NULL;
            is_closed &= map_get(&is_derived, node->inputs[j]) || match_filled(node->inputs[j]);
        }
        if (!derived)
            continue;
        if (!is_closed || members.count == MOST_COMBINING_NODES)
            break;
        PUSH(arena, members, node);
        open_uses -= derived;
        if (!open_uses && node->outputs[0]->type->dtype == parts[0]->type->dtype)
            return members;
        map_put(arena, &is_derived, node->outputs[0], fft);
        open_uses += value_use_count(node->outputs[0]);
    }
    return (NodeVector){0};
}

/* Gives the kernel a block that does on two numbers what the members do. */
static void add_combination(Arena *arena, Node *fft, Value *const parts[2], NodeVector members) {
    Builder builder = {.block = node_add_block(fft), .debug = fft->debug};
    Map numbers = {0};
    const Type *number = type_tensor(arena, parts[0]->type->dtype, 0, NULL);
    for (int part = 0; part < 2; part++)
        map_put(arena, &numbers, parts[part], block_add_parameter(builder.block, number));
    Value *result = NULL;
    for (size_t i = 0; i < members.count; i++) {
        const Node *member = members.items[i];
        Value **inputs = NEW_ARRAY(arena, Value *, member->input_count);
        for (size_t j = 0; j < member->input_count; j++) {
            const Value *input = member->inputs[j];
            inputs[j] = map_get(&numbers, input);
            if (inputs[j])
                continue;
            Tensor *constant = tensor_give(arena, tensor_create(input->type->dtype, 0, NULL));
            memcpy(constant->data, match_filled(input), tensor_bytes(constant));
            inputs[j] = build_constant(&builder, constant);
        }
        result = build_like(&builder, member, inputs);
        map_put(arena, &numbers, member->outputs[0], result);
    }
    block_add_result(builder.block, result);
}

Value *absorb_fft_consumers(Rewriter *rewriter, Node *node) {
    Arena *arena = rewriter->arena;
    FftPlan plan = plan_fft(arena, node, rewriter->target);
    Value *parts[2] = {NULL, NULL};
    if (plan.phase == FFT_FIRST_PHASE || plan.interleaves || plan.fourier.gives_real ||
        !find_parts(node, parts))
        return NULL;
    bool transposes = plan.reads_rows && is_only_transposed(parts[0]) &&
                      is_only_transposed(parts[1]) &&
                      estimate(rewriter, extent_of(parts[0], -2)) >= 4 * plan.lanes;
    for (int part = 0; transposes && part < 2; part++)
        parts[part] = parts[part]->uses->user->outputs[0];
    NodeVector members = find_combination(arena, node, parts);
    if (!transposes && !members.count)
        return NULL;
    const Type *type = parts[0]->type;
    if (!members.count)
        type = type_tensor(arena, type->dtype, type->rank + 1,
                           stacked_shape(arena, type, size_constant(2)).items);
    Value *result = build_kernel_node(rewriter, KERNEL_fft, node->inputs, node->input_count, type);
    for (size_t i = 0; i < node->attribute_count; i++)
        node_set(result->node, node->attributes[i]);
    node_set(result->node, attribute_int(ATTR_transposes, transposes));
    if (members.count) {
        add_combination(arena, result->node, parts, members);
        value_replace_uses(members.items[members.count - 1]->outputs[0], result);
        return NULL;
    }
    ComplexValue z = unstack_parts(rewriter, build_materialized(rewriter, result), false);
    value_replace_uses(parts[0], z.real);
    value_replace_uses(parts[1], z.imaginary);
    return NULL;
}
