/* The passes that turn matmuls and convolutions into the contractions of symbols/tiles.def. Packing
 * is written as ordinary primitives: constant folding evaluates it for weights, and fusion compiles
 * it for operands that change. */
#include "optimize/passes.h"

#include "ir/passes/passes.h"
#include "optimize/selection/rewriter.h"

typedef struct {
    Rewriter *rewriter;
    Symbol op; /* SYMBOL_NONE stands for every operator */
    SelectionRule *rule;
} Application;

/* A node that depends on constants alone will be folded, and needs no kernel. */
static Value *apply_to_node(void *context, Node *node) {
    const Application *application = context;
    Rewriter *rewriter = application->rewriter;
    if ((application->op != SYMBOL_NONE && node->op != application->op) ||
        (node->output_count == 1 && is_constant(rewriter, node->outputs[0])))
        return NULL;
    rewriter->builder = builder_before(node);
    return application->rule(rewriter, node);
}

static bool apply(Rewriter *rewriter, Symbol op, SelectionRule *rule) {
    return rewrite_block(rewriter->graph->body, apply_to_node, &(Application){rewriter, op, rule});
}

static Rewriter *create_rewriter(const Optimizer *optimizer) {
    Rewriter rewriter = {.arena = optimizer->graph->arena,
                         .graph = optimizer->graph,
                         .target = optimizer->options->target,
                         .strict = optimizer->options->strict,
                         .allows_bf16 = optimizer->options->allows_bf16,
                         .constancy = {.arena = optimizer->scratch}};
    return COPY_ARRAY(optimizer->scratch, Rewriter, &rewriter, 1);
}

void select_ffts(Optimizer *optimizer) {
    if (!apply(create_rewriter(optimizer), PRIM_fft, choose_fft))
        return;
    simplify(optimizer->graph);
    apply(create_rewriter(optimizer), KERNEL_fft, absorb_fft_consumers);
    eliminate_dead_code(optimizer->graph);
}

void select_integer_kernels(Optimizer *optimizer) {
    Rewriter *rewriter = create_rewriter(optimizer);
    bool has_blocks = apply(rewriter, PRIM_matmul, multiply_blocks);
    if (apply(rewriter, SYMBOL_NONE, multiply_dequantized)) {
        eliminate_dead_code(optimizer->graph);
        apply(rewriter, PRIM_div, fold_output_scale);
        apply(rewriter, PRIM_reduce, pool_codes);
        apply(rewriter, PRIM_cast, concatenate_codes);
    } else if (!has_blocks) {
        return;
    }
    simplify(optimizer->graph);
}

void assign_layouts(Optimizer *optimizer) {
    Rewriter *rewriter = create_rewriter(optimizer);
    if (!wants_channels_last(rewriter, optimizer->graph->body)) {
        if (apply(rewriter, PRIM_conv, multiply_channels))
            simplify(optimizer->graph);
        return;
    }
    if (!apply(rewriter, PRIM_conv, lower_convolution))
        return;
    if (apply(rewriter, SYMBOL_NONE, unmerge_group_norm))
        eliminate_dead_code(optimizer->graph);
    apply(rewriter, SYMBOL_NONE, propagate_layout);
    simplify(optimizer->graph);
}

void select_convolutions(Optimizer *optimizer) {
    Rewriter *rewriter = create_rewriter(optimizer);
    bool has_integers = apply(rewriter, KERNEL_conv, narrow_convolution);
    if (has_integers)
        simplify(optimizer->graph);
    bool has_expansions = apply(rewriter, KERNEL_conv, match_expansion);
    if (has_expansions)
        eliminate_dead_code(optimizer->graph);
    if (has_integers) {
        apply(rewriter, KERNEL_direct_conv, flatten_pointwise);
        apply(rewriter, PRIM_cast, concatenate_codes);
        apply(rewriter, SYMBOL_NONE, store_codes);
    }
    if (apply(rewriter, KERNEL_conv, choose_convolution) || has_expansions || has_integers)
        simplify(optimizer->graph);
}

void limit_attention(Optimizer *optimizer) {
    if (apply(create_rewriter(optimizer), PRIM_matmul, attend_to_fill))
        simplify(optimizer->graph);
}

void group_query_heads(Optimizer *optimizer) {
    if (apply(create_rewriter(optimizer), PRIM_matmul, share_right_operand))
        simplify(optimizer->graph);
}

void fuse_attention(Optimizer *optimizer) {
    Rewriter *rewriter = create_rewriter(optimizer);
    if (apply(rewriter, PRIM_matmul, match_attention))
        eliminate_dead_code(optimizer->graph);
    if (rewriter->allows_bf16)
        apply(rewriter, KERNEL_attention, attend_in_bf16);
}

/* The passes since select_convolutions may have given an image another layout. */
void select_matmuls(Optimizer *optimizer) {
    Rewriter *rewriter = create_rewriter(optimizer);
    apply(rewriter, SYMBOL_NONE, keep_image_dense);
    if (!apply(rewriter, PRIM_matmul, choose_matmul))
        return;
    eliminate_dead_code(optimizer->graph);
    apply(rewriter, PRIM_gather, gather_from_packed);
}
