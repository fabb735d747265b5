#include "optimize/optimize.h"

#include <string.h>

#include "ir/passes/passes.h"
#include "optimize/passes.h"
#include "support/memory.h"

static void fold_all_constants(Optimizer *optimizer) {
    fold_constants(optimizer->graph, optimizer->options->constants);
    eliminate_dead_code(optimizer->graph);
}

/* The pipeline. Each row has one of the three functions. */
static const struct {
    const char *name;
    void (*for_any_target)(Graph *graph);
    void (*run)(Optimizer *optimizer);
    RewriteRule *rule; /* for each node */
} passes[] = {
    {"remove-markers", .for_any_target = remove_markers},
    {"simplify", .for_any_target = simplify},
    {"hoist-invariants", .for_any_target = hoist_invariants},
    {"distribute-loops", .for_any_target = distribute_loops},
    {"block-attention", .for_any_target = block_attention},
    {"prune-ffts", .run = prune_ffts},
    {"select-ffts", .run = select_ffts},
    {"select-integer-kernels", .run = select_integer_kernels},
    {"expand-dequantize", .rule = expand_dequantize},
    {"assign-layouts", .run = assign_layouts},
    {"select-convolutions", .run = select_convolutions},
    {"limit-attention", .run = limit_attention},
    {"group-query-heads", .run = group_query_heads},
    {"fuse-attention", .run = fuse_attention},
    {"split-columns", .run = split_columns},
    {"move-products", .run = move_products},
    {"fold-embeddings", .run = fold_embeddings},
    {"split-rounds", .run = split_rounds},
    {"assign-lanes", .run = assign_lanes},
    {"share-lengths", .run = share_lengths},
    {"block-edges", .run = block_edges},
    {"select-matmuls", .run = select_matmuls},
    {"recompute-rows", .rule = recompute_row},
    {"simplify-again", .for_any_target = simplify},
    {"hoist-invariants-again", .for_any_target = hoist_invariants},
    {"expand-half-powers", .rule = expand_half_power},
    {"absorb-transposes", .rule = absorb_transposes},
    {"fold-constants", .run = fold_all_constants},
    {"split-reductions", .run = split_reductions},
    {"store-tables", .rule = store_table},
    {"keep-vectors", .rule = keep_vectors},
    {"split-concats", .rule = split_concat},
    {"limit-sorts", .rule = limit_sort},
    {"skip-fills", .rule = skip_fills},
    {"sink-sources", .rule = sink_sources},
    {"form-multiply-adds", .rule = form_multiply_add},
    {"eliminate-dead-code", .for_any_target = eliminate_dead_code},
    {"fuse", .run = fuse},
    {"generalize-groups", .run = generalize_groups},
    {"plan-kernels", .run = plan_kernels},
    {"plan-memory", .run = plan_memory},
};

static Schedule *run_passes(Arena *arena, const Graph *graph, const CompileOptions *options,
                            size_t count) {
    Optimizer optimizer = {.arena = arena, .options = options, .schedule = NEW(arena, Schedule)};
    optimizer.graph = optimizer.schedule->graph = graph_clone(arena, graph);
    for (size_t i = 0; i < count; i++) {
        Guard guard;
        optimizer.scratch = arena_create_guarded(&guard);
        if (passes[i].run)
            passes[i].run(&optimizer);
        else if (passes[i].rule)
            rewrite_block(optimizer.graph->body, passes[i].rule, &optimizer);
        else
            passes[i].for_any_target(optimizer.graph);
        guard_release(&guard);
        if (options->verify)
            verify_graph(optimizer.graph, true);
    }
    return optimizer.schedule;
}

Schedule *optimize(Arena *arena, const Graph *graph, const CompileOptions *options) {
    return run_passes(arena, graph, options, COUNT_OF(passes));
}

size_t find_pass(Arena *arena, const char *name) {
    Text known = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        if (!strcmp(name, passes[i].name))
            return i;
        text_format(&known, "%s%s", i ? ", " : "", passes[i].name);
    }
    fail(ERROR_INVALID, "there is no pass '%s'; the passes are %s", name, text_string(&known));
}

const Graph *graph_after_pass(Arena *arena, const Graph *graph, const CompileOptions *options,
                              size_t pass) {
    return run_passes(arena, graph, options, pass + 1)->graph;
}
