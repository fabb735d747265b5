/* Rewrites the products of a graph into the contractions of symbols/tiles.def. Packing is written
 * as ordinary primitives: constant folding evaluates it for weights, and fusion compiles it for
 * operands that change. */
#include "ir/passes/passes.h"
#include "optimize/selection/rewriter.h"
#include "optimize/tiling/contraction.h"

static bool is_folded_later(Rewriter *rewriter, const Node *node) {
    return node->output_count == 1 && is_constant(rewriter, node->outputs[0]);
}

/* SYMBOL_NONE stands for every operator. Returns how many nodes were replaced. */
static size_t apply(Rewriter *rewriter, Block *block, Symbol op, Step *step) {
    size_t count = 0;
    for (Node *node = block->first, *next; node; node = next) {
        for (size_t i = 0; i < node->block_count && !is_contraction(node); i++)
            count += apply(rewriter, node->blocks[i], op, step);
        rewriter->builder = builder_before(node);
        bool applies = (op == SYMBOL_NONE || node->op == op) && !is_folded_later(rewriter, node);
        Value *replacement = applies ? step(rewriter, node) : NULL;
        next = node->next;
        if (!replacement)
            continue;
        if (!replacement->name)
            replacement->name = node->outputs[0]->name;
        value_replace_uses(node->outputs[0], replacement);
        node_destroy(node);
        count++;
    }
    return count;
}

static void tidy(Rewriter *rewriter) {
    simplify(rewriter->graph);
    eliminate_common_subexpressions(rewriter->graph);
    eliminate_dead_code(rewriter->graph);
    rewriter->constancy.facts = (Map){0};
}

void select_kernels(Graph *graph, const CompileOptions *options) {
    Guard guard;
    Rewriter rewriter = {.arena = graph->arena,
                         .graph = graph,
                         .target = options->target,
                         .strict = options->strict,
                         .constancy = {.arena = arena_create_guarded(&guard)}};
    Block *body = graph->body;
    if (apply(&rewriter, body, SYMBOL_NONE, multiply_dequantized))
        tidy(&rewriter);
    if (apply(&rewriter, body, PRIM_conv, lower_convolution)) {
        if (apply(&rewriter, body, SYMBOL_NONE, keep_pixels_apart))
            eliminate_dead_code(graph);
        apply(&rewriter, body, SYMBOL_NONE, propagate_layout);
        tidy(&rewriter);
        if (apply(&rewriter, body, KERNEL_conv, join_expansion))
            eliminate_dead_code(graph);
        apply(&rewriter, body, KERNEL_conv, choose_convolution);
        tidy(&rewriter);
    }
    if (apply(&rewriter, body, PRIM_matmul, share_right_operand))
        tidy(&rewriter);
    if (apply(&rewriter, body, PRIM_matmul, join_attention))
        eliminate_dead_code(graph);
    apply(&rewriter, body, PRIM_matmul, choose_matmul);
    eliminate_dead_code(graph);
    guard_release(&guard);
}
