#include "runtime/caches/subgraph_cache.h"

#include <math.h>
#include <string.h>

#include "ir/cost.h"
#include "runtime/api/module.h"
#include "runtime/caches/subgraph_template.h"
#include "runtime/program/executable.h"
#include "support/stack.h"

enum { SUBGRAPH_SETS = 32, SUBGRAPH_WAYS = 8, MOST_SAMPLES = 16, MOST_SUBGRAPH_BYTES = 64 << 20 };

/* Costs, in steps of a reference loop, which take a few nanoseconds each. */
enum {
    NODE_COST = 150,
    COMPILATION_COST = 1000000,
    NODE_COMPILATION_COST = 50000,
    STEPS_A_CYCLE = 4,     /* of a compiled procedure */
    GUESSED_EXTENT = 1000, /* of a loop or an axis whose length depends on data */
};

typedef struct {
    Shared shared;
    Template general;
    uint64_t wording; /* of the subgraph that it was made from */
    Executable *executable;
} Subgraph;

/* The subgraphs that differ only in their numbers. */
typedef struct {
    uint64_t hash;
    uint64_t last_use;
    double cost;     /* of the reference loops, since the latest compilation */
    Samples samples; /* the first that ran, and each that was compiled */
    Subgraph *first; /* has the fewest variables, and so the fastest code */
    Subgraph *latest;
} Entry;

struct SubgraphCache {
    pthread_mutex_t lock;
    uint64_t uses;
    Entry (*sets)[SUBGRAPH_WAYS]; /* made on first use */
};

static void clear_entry(Entry *entry) {
    shared_release(entry->first);
    shared_release(entry->latest);
    memory_free(entry->samples.values);
    *entry = (Entry){0};
}

static void release_subgraphs(void *resource) {
    SubgraphCache *cache = resource;
    for (size_t set = 0; cache->sets && set < SUBGRAPH_SETS; set++)
        for (size_t way = 0; way < SUBGRAPH_WAYS; way++)
            clear_entry(&cache->sets[set][way]);
    memory_free(cache->sets);
}

SubgraphCache *subgraph_cache_create(Arena *arena) {
    SubgraphCache *cache = NEW(arena, SubgraphCache);
    pthread_mutex_init(&cache->lock, NULL);
    arena_defer(arena, release_subgraphs, cache);
    return cache;
}

typedef struct {
    uint64_t hash;    /* of its nodes and their operands */
    uint64_t wording; /* a hash of the messages and the places of its checks */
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

static double procedure_steps(const Node *node) {
    const Type *type = node->outputs[0]->type;
    double matrices = count_elements(type, 0) / fmax(count_elements(type, type->rank - 2), 1);
    return matrices * STEPS_A_CYCLE * size_estimate(node->graph, node_size(node, ATTR_cycles));
}

static double node_cost(const Node *node) {
    enum { FFT_STEPS = 64 }; /* for each element, at a usual length */
    if (!node->input_count || !node->output_count || node->block_count)
        return NODE_COST;
    const Type *first = node->inputs[0]->type;
    double steps = count_elements(node->outputs[0]->type, 0);
    if (node->op == PRIM_matmul)
        steps *= count_elements(first, first->rank - 1);
    else if (node->op == PRIM_conv)
        steps *= count_elements(node->inputs[1]->type, 1);
    else if (node->op == PRIM_procedure)
        steps = procedure_steps(node);
    else if (node->op == PRIM_fft)
        steps *= FFT_STEPS;
    else if (node->op == PRIM_reduce)
        steps = count_elements(first, 0);
    return NODE_COST + steps;
}

static void note_wording(Summary *summary, const Node *check) {
    uint64_t hash = hash_combine(summary->wording, attribute_hash(node_find(check, ATTR_message)));
    for (const DebugInfo *at = check->debug; at; at = at->caller) {
        hash = hash_combine(hash, at->offset);
        hash = hash_combine(hash, at->text ? hash_bytes(at->text, strlen(at->text)) : 0);
    }
    summary->wording = hash;
}

static void summarize_block(Summary *summary, const Block *block, double iterations) {
    define_values(summary, block->parameters, block->parameter_count);
    for (const Node *node = block->first; node; node = node->next) {
        use_values(summary, node);
        if (node->op == PRIM_check)
            note_wording(summary, node);
        for (size_t i = 0; i < node->block_count; i++)
            summarize_block(summary, node->blocks[i],
                            node->op == PRIM_Loop ? iterations * GUESSED_EXTENT : iterations);
        define_values(summary, node->outputs, node->output_count);
        summary->cost += iterations * node_cost(node);
        summary->node_count++;
    }
    use_values(summary, block->end);
}

static Summary summarize(Arena *arena, const Graph *graph) {
    Summary summary = {.numbers = NEW_ARRAY(arena, uint32_t, graph->value_count)};
    summarize_block(&summary, graph->body, 1);
    for (size_t i = 0; i < graph->updates.count; i++)
        mix(&summary, graph->updates.items[i].input << 32 | graph->updates.items[i].output);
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
        clear_entry(entry);
        entry->hash = hash;
    }
    entry->last_use = ++cache->uses;
    return entry;
}

typedef struct {
    irjit_module *module;
    Arena *arena; /* lasts for the run */
    const Graph *graph;
    const Run *run;
    Summary summary;
    SubgraphNumbers numbers;
    Samples samples;    /* that the next template must fit too */
    Subgraph *subgraph; /* a reference to the one that fits, or NULL */
    Run bound;          /* of its template */
} Job;

static void add_sample(Samples *samples, const SubgraphNumbers *numbers) {
    size_t length = numbers->list.count;
    size_t kept = samples->count < MOST_SAMPLES ? samples->count : 0;
    int64_t *values = memory_allocate((kept + 1) * length * sizeof(int64_t));
    if (kept)
        memcpy(values, samples->values, kept * length * sizeof(int64_t));
    for (size_t i = 0; i < length; i++)
        values[kept * length + i] = numbers->list.items[i].value;
    memory_free(samples->values);
    *samples = (Samples){values, kept + 1};
}

static bool try_subgraph(Job *job, Subgraph *subgraph) {
    job->bound = *job->run;
    if (!subgraph || !template_bind(job->arena, &subgraph->general, &job->numbers, &job->bound))
        return false;
    shared_release(job->subgraph);
    job->subgraph = shared_retain(subgraph);
    return true;
}

static void compile_template(void *context) {
    Job *job = context;
    Guard guard;
    Subgraph *subgraph = shared_create(&guard, sizeof *subgraph);
    Arena *arena = subgraph->shared.arena;
    subgraph->general = template_create(arena, job->graph, &job->numbers, job->samples);
    subgraph->wording = job->summary.wording;
    subgraph->executable = executable_create(arena, job->module, subgraph->general.graph);
    if (!try_subgraph(job, subgraph))
        fail(ERROR_INTERNAL, "a template does not fit the subgraph that it was made from");
    guard_release(&guard);
}

/* Where the samples have no template in common, one is made for this subgraph alone. */
static void compile_subgraph(void *context) {
    Job *job = context;
    Error *error = attempt(compile_template, job);
    if (!error)
        return;
    if (!is_recoverable(error) || !job->samples.count)
        fail_with(error);
    error_destroy(error);
    job->samples.count = 0;
    compile_template(job);
}

static size_t entry_bytes(const Entry *entry) {
    return (entry->first ? arena_bytes(entry->first->shared.arena) : 0) +
           (entry->latest ? arena_bytes(entry->latest->shared.arena) : 0);
}

/* Drops the least recently used subgraphs, but never the newest, until the rest fit. */
static void evict_subgraphs(SubgraphCache *cache, const Entry *newest, size_t room) {
    for (;;) {
        size_t bytes = 0;
        Entry *oldest = NULL;
        for (size_t i = 0; i < (size_t)SUBGRAPH_SETS * SUBGRAPH_WAYS; i++) {
            Entry *entry = &cache->sets[i / SUBGRAPH_WAYS][i % SUBGRAPH_WAYS];
            if (!entry->first || entry == newest)
                continue;
            bytes += entry_bytes(entry);
            oldest = oldest && oldest->last_use < entry->last_use ? oldest : entry;
        }
        if (!oldest || bytes <= room)
            return;
        clear_entry(oldest);
    }
}

static double compilation_cost(const Summary *summary) {
    return COMPILATION_COST + (double)summary->node_count * NODE_COMPILATION_COST;
}

static void compile_if_due(Job *job, Entry *entry) {
    entry->cost += job->summary.cost;
    bool is_due = entry->cost > compilation_cost(&job->summary);
    if (is_due) {
        job->samples = entry->samples;
        with_ample_stack(compile_subgraph, job);
        Subgraph **place = entry->first ? &entry->latest : &entry->first;
        shared_release(*place);
        *place = shared_retain(job->subgraph);
        entry->cost = 0;
        evict_subgraphs(job->module->subgraphs, entry,
                        MOST_SUBGRAPH_BYTES + room_for_packed_weights(job->module));
    }
    if (is_due || !entry->samples.count)
        add_sample(&entry->samples, &job->numbers);
}

static void find_subgraph(Job *job) {
    SubgraphCache *cache = job->module->subgraphs;
    Guard lock;
    mutex_lock_guarded(&lock, &cache->lock);
    Entry *entry = find_entry(cache, hash_combine(job->summary.hash, job->numbers.key));
    if (!try_subgraph(job, entry->first) && !try_subgraph(job, entry->latest))
        compile_if_due(job, entry);
    guard_release(&lock);
}

static void run_subgraph(void *context) {
    const Job *job = context;
    if (job->subgraph)
        executable_run(job->subgraph->executable, &job->bound);
    else
        reference_run(job->graph, job->run);
}

/* The code's errors name the sizes and the places of another subgraph. So if it fails, this one
 * runs by itself, to fail in its own words. */
static void run_reworded(Job *job) {
    Error *error = attempt(run_subgraph, job);
    if (!error)
        return;
    if (error->kind != ERROR_INVALID)
        fail_with(error);
    Guard guard;
    guard_push(&guard, error_release, error);
    Run again = *job->run;
    again.outputs = NEW_ARRAY(job->arena, Tensor *, job->graph->body->end->input_count);
    job->run = &again;
    shared_release(job->subgraph);
    job->subgraph = NULL;
    job->samples.count = 0;
    if (job->summary.cost > compilation_cost(&job->summary))
        with_ample_stack(compile_subgraph, job);
    run_subgraph(job);
    /* The reference loops round differently, so they may pass a check that the code failed. */
    for (size_t i = 0; i < job->graph->body->end->input_count; i++)
        tensor_release(again.outputs[i]);
    guard_dismiss(&guard);
    fail_with(error);
}

static void release_job(void *resource) {
    const Job *job = resource;
    shared_release(job->subgraph);
    arena_destroy(job->arena);
}

void subgraph_execute(void *module, const Graph *graph, const Run *run) {
    Job job = {.module = module, .arena = arena_create(), .graph = graph, .run = run};
    Guard guard;
    guard_push(&guard, release_job, &job);
    job.summary = summarize(job.arena, graph);
    job.numbers = subgraph_numbers(job.arena, graph, run);
    find_subgraph(&job);
    if (job.subgraph && job.subgraph->wording != job.summary.wording)
        run_reworded(&job);
    else
        run_subgraph(&job);
    guard_release(&guard);
}
