#include "runtime/caches/subgraph_cache.h"

#include <string.h>

#include "runtime/api/module.h"
#include "runtime/program/executable.h"
#include "support/stack.h"

enum { SUBGRAPH_SETS = 32, SUBGRAPH_WAYS = 8, MOST_SUBGRAPH_BYTES = 64 << 20 };

/* Costs, in steps of a reference loop, which take a few nanoseconds each. */
enum {
    NODE_COST = 150,
    COMPILATION_COST = 1000000,
    NODE_COMPILATION_COST = 50000,
    GUESSED_EXTENT = 1000, /* of a loop or an axis whose length depends on data */
};

typedef struct {
    Shared shared;
    Executable *executable;
} Subgraph;

typedef struct {
    uint64_t hash;
    uint64_t last_use;
    double cost; /* so far */
    Subgraph *subgraph;
} Entry;

struct SubgraphCache {
    pthread_mutex_t lock;
    uint64_t uses;
    Entry (*sets)[SUBGRAPH_WAYS]; /* made on first use */
};

static void release_subgraphs(void *resource) {
    SubgraphCache *cache = resource;
    for (size_t set = 0; cache->sets && set < SUBGRAPH_SETS; set++)
        for (size_t way = 0; way < SUBGRAPH_WAYS; way++)
            shared_release(cache->sets[set][way].subgraph);
    memory_free(cache->sets);
}

SubgraphCache *subgraph_cache_create(Arena *arena) {
    SubgraphCache *cache = NEW(arena, SubgraphCache);
    pthread_mutex_init(&cache->lock, NULL);
    arena_defer(arena, release_subgraphs, cache);
    return cache;
}

typedef struct {
    uint64_t hash;
    double cost;
    size_t node_count;
    uint32_t *numbers; /* of values, by id, in order of definition */
    uint32_t value_count;
} Summary;

static void mix(Summary *summary, uint64_t value) {
    summary->hash = hash_combine(summary->hash, value);
}

static void define_values(Summary *summary, Value *const *values, size_t count) {
    mix(summary, count);
    for (size_t i = 0; i < count; i++) {
        const Type *type = values[i]->type;
        summary->numbers[values[i]->id] = summary->value_count++;
        mix(summary, (uint64_t)type->dtype << 8 | (uint64_t)type->rank);
        for (int axis = 0; axis < type->rank; axis++)
            mix(summary, size_hash(type->sizes[axis]));
    }
}

static void use_values(Summary *summary, const Node *node) {
    mix(summary, (uint64_t)node->op << 32 | node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        mix(summary, summary->numbers[node->inputs[i]->id]);
}

static double count_elements(const Type *type, int first_axis) {
    double count = 1;
    for (int axis = first_axis; axis < type->rank; axis++)
        count *= size_is_constant(type->sizes[axis]) ? (double)type->sizes[axis].constant
                                                     : GUESSED_EXTENT;
    return count;
}

static double node_cost(const Node *node) {
    if (!node->input_count || !node->output_count || node->block_count)
        return NODE_COST;
    const Type *first = node->inputs[0]->type;
    double steps = count_elements(node->outputs[0]->type, 0);
    if (node->op == PRIM_matmul)
        steps *= count_elements(first, first->rank - 1);
    else if (node->op == PRIM_conv)
        steps *= count_elements(node->inputs[1]->type, 1);
    else if (node->op == PRIM_reduce)
        steps = count_elements(first, 0);
    return NODE_COST + steps;
}

static void summarize_block(Summary *summary, const Block *block, double iterations) {
    define_values(summary, block->parameters, block->parameter_count);
    for (const Node *node = block->first; node; node = node->next) {
        use_values(summary, node);
        for (size_t i = 0; i < node->attribute_count; i++)
            mix(summary, attribute_hash(&node->attributes[i]));
        /* Equal code from two places differs in where its errors point. */
        for (const DebugInfo *at = node->debug; node->op == PRIM_check && at; at = at->caller) {
            mix(summary, at->offset);
            mix(summary, at->text ? hash_bytes(at->text, strlen(at->text)) : 0);
        }
        for (size_t i = 0; i < node->block_count; i++)
            summarize_block(summary, node->blocks[i],
                            node->op == PRIM_Loop ? iterations * GUESSED_EXTENT : iterations);
        define_values(summary, node->outputs, node->output_count);
        summary->cost += iterations * node_cost(node);
        summary->node_count++;
    }
    use_values(summary, block->end);
}

static Summary summarize(const Graph *graph) {
    Summary summary = {.numbers = memory_allocate(graph->value_count * sizeof(uint32_t))};
    summarize_block(&summary, graph->body, 1);
    for (size_t i = 0; i < graph->updates.count; i++)
        mix(&summary, graph->updates.items[i].input << 32 | graph->updates.items[i].output);
    memory_free(summary.numbers);
    return summary;
}

/* The entry for a hash, which takes the place of the oldest of its set if it is new. */
static Entry *find_entry(SubgraphCache *cache, uint64_t hash) {
    if (!cache->sets)
        cache->sets = memory_allocate_zeroed(SUBGRAPH_SETS * sizeof *cache->sets);
    Entry *set = cache->sets[hash % SUBGRAPH_SETS];
    Entry *entry = set;
    for (size_t way = 1; way < SUBGRAPH_WAYS && entry->hash != hash; way++)
        if (set[way].hash == hash || set[way].last_use < entry->last_use)
            entry = &set[way];
    if (entry->hash != hash) {
        shared_release(entry->subgraph);
        *entry = (Entry){.hash = hash};
    }
    entry->last_use = ++cache->uses;
    return entry;
}

typedef struct {
    irjit_module *module;
    const Graph *graph;
    Entry *entry;
} Job;

static void compile_subgraph(void *context) {
    const Job *job = context;
    Guard guard;
    Subgraph *subgraph = shared_create(&guard, sizeof *subgraph);
    Arena *arena = subgraph->shared.arena;
    Graph *graph = graph_clone(arena, job->graph);
    graph_own(graph);
    subgraph->executable = executable_create(arena, job->module, graph);
    guard_dismiss(&guard);
    job->entry->subgraph = subgraph;
}

/* Drops the least recently used subgraphs, but never the newest, until the rest fit. */
static void evict_subgraphs(SubgraphCache *cache, const Entry *newest, size_t room) {
    for (;;) {
        size_t bytes = 0;
        Entry *oldest = NULL;
        for (size_t i = 0; i < (size_t)SUBGRAPH_SETS * SUBGRAPH_WAYS; i++) {
            Entry *entry = &cache->sets[i / SUBGRAPH_WAYS][i % SUBGRAPH_WAYS];
            if (!entry->subgraph || entry == newest)
                continue;
            bytes += arena_bytes(entry->subgraph->shared.arena);
            oldest = oldest && oldest->last_use < entry->last_use ? oldest : entry;
        }
        if (!oldest || bytes <= room)
            return;
        shared_release(oldest->subgraph);
        *oldest = (Entry){0};
    }
}

/* A new reference to the compiled subgraph, or NULL while that is not worth it. */
static Subgraph *find_subgraph(irjit_module *module, const Graph *graph) {
    Summary summary = summarize(graph);
    Guard lock;
    mutex_lock_guarded(&lock, &module->subgraphs->lock);
    Entry *entry = find_entry(module->subgraphs, summary.hash);
    entry->cost += summary.cost;
    double compilation = COMPILATION_COST + (double)summary.node_count * NODE_COMPILATION_COST;
    if (!entry->subgraph && entry->cost > compilation) {
        with_ample_stack(compile_subgraph, &(Job){module, graph, entry});
        evict_subgraphs(module->subgraphs, entry,
                        MOST_SUBGRAPH_BYTES + room_for_packed_weights(module));
    }
    Subgraph *subgraph = entry->subgraph ? shared_retain(entry->subgraph) : NULL;
    guard_release(&lock);
    return subgraph;
}

void subgraph_execute(void *module, const Graph *graph, const Run *run) {
    Subgraph *subgraph = find_subgraph(module, graph);
    if (!subgraph) {
        reference_run(graph, run);
        return;
    }
    Guard guard;
    guard_push(&guard, shared_release, subgraph);
    executable_run(subgraph->executable, run);
    guard_release(&guard);
}
