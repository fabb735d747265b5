/* Constant folding on the scale of a model's weights.
 *
 * Each constant value has a footprint: the bytes that it takes to describe it. Where the rest of
 * the graph uses a constant value, the pass evaluates it if that stores little more than its
 * footprint, and otherwise tries its operands. Each chosen value is evaluated depth first, so only
 * one weight's intermediates are alive at a time on a thread. Threads take batches of chosen
 * values, and each batch evaluates for itself all that it needs. */
#include "ir/passes/fold_constants.h"

#include <math.h>
#include <pthread.h>

#include "ir/builder.h"
#include "ir/cost.h"
#include "ir/match.h"
#include "ir/run.h"
#include "support/fork.h"
#include "support/memory.h"
#include "support/stack.h"

enum {
    SMALL_BYTES = 16384,        /* worth storing to save arithmetic, whatever its sources */
    MOST_TABLE_BYTES = 1 << 24, /* of the results of scans, sorts and the like, in one graph */
    SHARED_BYTES = 1024,        /* worth an entry in the pool */
    POOL_BUCKETS = 1024,
    MOST_THREADS = 4,            /* since each holds a weight's intermediates */
    THREAD_ROOM_BYTES = 1 << 30, /* of address space, of which their stacks and heaps take much */
    BATCHES_A_THREAD = 4,
    BATCH_BYTES = 1 << 20, /* of results, that repay starting a thread */
};

/* Large tensors are hashed by address, so an entry keeps its sources alive. */
typedef struct Entry {
    struct Entry *next;
    uint64_t hash;
    Tensor *result;
    size_t source_count;
    Tensor *sources[];
} Entry;

struct ConstantPool {
    pthread_mutex_t lock;
    Entry *buckets[POOL_BUCKETS];
    atomic_size_t added_bytes;
    int thread_count;
};

typedef struct {
    bool is_constant;
    bool is_wanted; /* something that is not folded uses it */
    bool is_chosen;
    bool is_needed; /* it must be evaluated */
    size_t index;   /* among the folder's values */
    uint64_t hash;
    double bytes;
    double footprint;
    Tensor *pooled;
    Tensor *result;
    Tensor *place;       /* the part of the slab that it is bound for, or NULL */
    ValueVector sources; /* of a result that is worth sharing */
} Fact;

/* What one batch knows of a value. */
typedef struct {
    bool is_needed;
    size_t readers; /* evaluations that have yet to read it */
    const Value *visitor;
    Tensor *tensor;
    Tensor *place;
} Step;

typedef struct Folder Folder;

typedef struct {
    const Folder *folder;
    size_t begin; /* among the folder's values: it computes the chosen ones in this range */
    size_t end;
    Arena *arena;
    Step *steps;
    ValueVector stack;
    Error *error;
} Batch;

struct Folder {
    Constancy constancy;
    Arena *arena;
    ConstantPool *pool;
    ValueVector values; /* the constant ones, operands first */
    double table_bytes;
    Tensor *slab; /* bytes for all precomputed values, which kernels read one after another */
    int64_t slab_used;
    VECTOR(Batch) batches;
    atomic_size_t next_batch;
};

static void entry_destroy(Entry *entry) {
    for (size_t i = 0; i < entry->source_count; i++)
        tensor_release(entry->sources[i]);
    tensor_release(entry->result);
    memory_free(entry);
}

/* Drops the entries that no plan holds any more, or all of them. */
static void pool_purge(ConstantPool *pool, bool everything) {
    mutex_lock(&pool->lock);
    for (size_t i = 0; i < POOL_BUCKETS; i++) {
        for (Entry **link = &pool->buckets[i]; *link;) {
            Entry *entry = *link;
            if (!everything && atomic_load(&entry->result->references) > 1) {
                link = &entry->next;
                continue;
            }
            *link = entry->next;
            entry_destroy(entry);
        }
    }
    mutex_unlock(&pool->lock);
}

static void pool_destroy(void *resource) {
    ConstantPool *pool = resource;
    pool_purge(pool, true);
    pthread_mutex_destroy(&pool->lock);
}

ConstantPool *constant_pool_create(Arena *arena, int thread_count) {
    ConstantPool *pool = NEW(arena, ConstantPool);
    pool->thread_count = thread_count;
    if (pthread_mutex_init(&pool->lock, NULL) != 0)
        fail_out_of_memory();
    arena_defer(arena, pool_destroy, pool);
    return pool;
}

size_t constant_pool_added_bytes(const ConstantPool *pool) {
    return pool->added_bytes;
}

/* A new reference, or NULL. */
static Tensor *pool_find(ConstantPool *pool, uint64_t hash) {
    mutex_lock(&pool->lock);
    const Entry *entry = pool->buckets[hash % POOL_BUCKETS];
    while (entry && entry->hash != hash)
        entry = entry->next;
    Tensor *result = entry ? tensor_retain(entry->result) : NULL;
    mutex_unlock(&pool->lock);
    return result;
}

static void pool_add(ConstantPool *pool, uint64_t hash, Tensor *result, ValueVector sources) {
    Entry *entry = memory_allocate(sizeof(Entry) + sources.count * sizeof(Tensor *));
    *entry = (Entry){.hash = hash, .result = tensor_retain(result), .source_count = sources.count};
    for (size_t i = 0; i < sources.count; i++)
        entry->sources[i] = tensor_retain(node_tensor(sources.items[i]->node, ATTR_value));
    mutex_lock(&pool->lock);
    entry->next = pool->buckets[hash % POOL_BUCKETS];
    pool->buckets[hash % POOL_BUCKETS] = entry;
    pool->added_bytes += tensor_bytes(result);
    mutex_unlock(&pool->lock);
}

static Fact *fact_of(const Constancy *constancy, const Value *value) {
    return map_get(&constancy->facts, value);
}

/* The next operand without a fact, or NULL once the value's own fact can be stated. */
static Value *examine(Constancy *constancy, Value *value) {
    bool is_constant =
        value->node && (value->node->op == KERNEL_precomputed || is_foldable(value->node));
    for (size_t i = 0; is_constant && i < value->node->input_count; i++) {
        const Fact *operand = fact_of(constancy, value->node->inputs[i]);
        if (!operand)
            return value->node->inputs[i];
        is_constant = operand->is_constant;
    }
    Fact *fact = NEW(constancy->arena, Fact);
    fact->is_constant = is_constant;
    map_put(constancy->arena, &constancy->facts, value, fact);
    return NULL;
}

bool is_constant_expression(Constancy *constancy, Value *value) {
    ValueVector stack = {0};
    for (Value *top = value; !fact_of(constancy, value);) {
        Value *operand = examine(constancy, top);
        if (operand) {
            PUSH(constancy->arena, stack, top);
            top = operand;
        } else if (stack.count > 0) {
            top = stack.items[--stack.count];
        }
    }
    return fact_of(constancy, value)->is_constant;
}

static Fact *operand_fact(const Folder *folder, const Value *value, size_t index) {
    return fact_of(&folder->constancy, value->node->inputs[index]);
}

static double footprint_of(Folder *folder, const Value *value, double bytes) {
    Symbol op = value->node->op;
    if (op == PRIM_constant || op == KERNEL_precomputed || primitive_is(op, CLASS_CONTRACTION))
        return bytes;
    /* These fuse into nothing, so a run would store them too. */
    if ((primitive_is(op, CLASS_SEQUENTIAL) || op == PRIM_scatter || op == PRIM_procedure) &&
        folder->table_bytes + bytes <= MOST_TABLE_BYTES) {
        folder->table_bytes += bytes;
        return bytes;
    }
    double sum = 0;
    for (size_t i = 0; i < value->node->input_count; i++)
        sum += operand_fact(folder, value, i)->footprint;
    return sum < bytes ? sum : bytes;
}

static void describe(Folder *folder, Value *value) {
    Fact *fact = fact_of(&folder->constancy, value);
    const Node *node = value->node;
    fact->bytes = count_estimate(value) * (double)dtype_size(value->type->dtype);
    fact->footprint = footprint_of(folder, value, fact->bytes);
    uint64_t words[2] = {node->op};
    for (size_t i = 0; i < node->attribute_count + node->input_count; i++) {
        words[1] = i < node->input_count ? operand_fact(folder, value, i)->hash
                                         : attribute_hash(&node->attributes[i - node->input_count]);
        words[0] = hash_bytes(words, sizeof(words));
    }
    /* No attribute of a procedure says how many results it gives. */
    fact->hash =
        node->op == PRIM_procedure ? hash_combine(words[0], (uint64_t)fact->bytes) : words[0];
    fact->index = folder->values.count;
    PUSH(folder->arena, folder->values, value);
}

static void want_operands(Folder *folder, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (is_constant_expression(&folder->constancy, node->inputs[i]))
            fact_of(&folder->constancy, node->inputs[i])->is_wanted = true;
    }
}

static void collect_constants(Folder *folder, const Block *block) {
    for (Node *node = block->first; node; node = node->next) {
        if (node->output_count == 1 && is_constant_expression(&folder->constancy, node->outputs[0]))
            describe(folder, node->outputs[0]);
        else
            want_operands(folder, node);
        for (size_t i = 0; primitive_find(node->op) && i < node->block_count; i++)
            collect_constants(folder, node->blocks[i]);
    }
    want_operands(folder, block->end);
}

static bool is_worth_storing(const Value *value, const Fact *fact) {
    if (fact->bytes <= 1.5 * fact->footprint || value->type->rank == 0)
        return true;
    Symbol op = value->node->op;
    return fact->bytes <= SMALL_BYTES && op != PRIM_iota && !primitive_is(op, CLASS_INDEX_MAP);
}

static bool is_shared(const Folder *folder, const Fact *fact) {
    return folder->pool && fact->bytes >= SHARED_BYTES;
}

static void choose(Folder *folder, Value *value) {
    Fact *fact = fact_of(&folder->constancy, value);
    const Node *node = value->node;
    bool is_final =
        node->op == PRIM_constant && tensor_is_contiguous(node_tensor(node, ATTR_value));
    if (fact->is_wanted && !is_final) {
        fact->is_chosen = is_worth_storing(value, fact);
        if (!fact->is_chosen)
            want_operands(folder, node);
    }
    if (fact->is_chosen && is_shared(folder, fact))
        fact->pooled = pool_find(folder->pool, fact->hash);
    fact->is_needed = (fact->is_needed || fact->is_chosen) && !fact->pooled;
    for (size_t i = 0; fact->is_needed && i < node->input_count; i++)
        operand_fact(folder, value, i)->is_needed = true;
}

static Fact *fact_at(const Folder *folder, size_t index) {
    return fact_of(&folder->constancy, folder->values.items[index]);
}

static bool is_to_compute(const Fact *fact) {
    return fact->is_chosen && fact->is_needed;
}

static Step *step_of(const Batch *batch, const Value *value) {
    return &batch->steps[fact_of(&batch->folder->constancy, value)->index];
}

/* The constants that the value is computed from. */
static ValueVector sources_of(const Batch *batch, Value *root) {
    ValueVector sources = {0};
    ValueVector pending = {0};
    PUSH(batch->arena, pending, root);
    while (pending.count > 0) {
        Value *value = pending.items[--pending.count];
        Step *step = step_of(batch, value);
        if (step->visitor == root)
            continue;
        step->visitor = root;
        if (value->node->op == PRIM_constant)
            PUSH(batch->arena, sources, value);
        for (size_t i = 0; i < value->node->input_count; i++)
            PUSH(batch->arena, pending, value->node->inputs[i]);
    }
    return sources;
}

static void finish_reading(Step *step) {
    if (--step->readers > 0)
        return;
    tensor_release(step->tensor);
    step->tensor = NULL;
}

static void evaluate_node(const Batch *batch, Value *value) {
    const Node *node = value->node;
    Step *step = step_of(batch, value);
    Tensor **inputs = NEW_ARRAY(batch->arena, Tensor *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = step_of(batch, node->inputs[i])->tensor;
    step->tensor = node->op == KERNEL_precomputed
                       ? tensor_retain(inputs[0])
                       : reference_evaluate_at(node, inputs, step->place);
    step->is_needed = false;
    for (size_t i = 0; i < node->input_count; i++)
        finish_reading(step_of(batch, node->inputs[i]));
}

static void evaluate(Batch *batch, Value *root) {
    PUSH(batch->arena, batch->stack, root);
    while (batch->stack.count > 0) {
        size_t depth = batch->stack.count;
        Value *value = batch->stack.items[depth - 1];
        bool is_needed = step_of(batch, value)->is_needed;
        for (size_t i = 0; is_needed && i < value->node->input_count; i++) {
            if (step_of(batch, value->node->inputs[i])->is_needed)
                PUSH(batch->arena, batch->stack, value->node->inputs[i]);
        }
        if (batch->stack.count > depth)
            continue;
        batch->stack.count--;
        if (is_needed)
            evaluate_node(batch, value);
    }
}

static int64_t bytes_in_slab(const Folder *folder, const Value *value) {
    const Fact *fact = fact_of(&folder->constancy, value);
    if (!is_to_compute(fact) || value->node->op != KERNEL_precomputed)
        return 0;
    return ((int64_t)fact->bytes + MEMORY_ALIGNMENT - 1) / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT;
}

static void create_slab(Folder *folder) {
    int64_t bytes = 0;
    for (size_t i = 0; i < folder->values.count; i++)
        bytes += bytes_in_slab(folder, folder->values.items[i]);
    folder->slab = tensor_give(folder->arena, tensor_create(DTYPE_U8, 1, &bytes));
    memory_prefer_huge_pages(folder->slab->data, bytes);
}

static Tensor *place_in_slab(Folder *folder, const Value *value) {
    int64_t bytes = bytes_in_slab(folder, value);
    if (!bytes)
        return NULL;
    int64_t sizes[MAX_RANK];
    type_constant_sizes(value->type, sizes);
    Tensor *place = tensor_view(folder->slab, value->type->rank, sizes, NULL, folder->slab_used);
    place->dtype = value->type->dtype;
    folder->slab_used += bytes;
    return tensor_give(folder->arena, place);
}

static void compute(Batch *batch, Value *value) {
    Fact *fact = fact_of(&batch->folder->constancy, value);
    Step *step = step_of(batch, value);
    if (fact->place)
        step_of(batch, value->node->inputs[0])->place = fact->place;
    evaluate(batch, value);
    if (fact->place && step->tensor != fact->place)
        tensor_copy(fact->place, step->tensor);
    fact->result = fact->place ? tensor_retain(fact->place) : tensor_contiguous(step->tensor);
    tensor_release(step->tensor);
    step->tensor = tensor_retain(fact->result);
    if (fact->bytes >= SHARED_BYTES)
        fact->sources = sources_of(batch, value);
    for (size_t i = 0; i < fact->sources.count; i++)
        tensor_forget(node_tensor(fact->sources.items[i]->node, ATTR_value));
}

static void release_steps(void *resource) {
    const Batch *batch = resource;
    for (size_t i = 0; i < batch->end; i++)
        tensor_release(batch->steps[i].tensor);
}

static void compute_batch(void *context) {
    Batch *batch = context;
    const Folder *folder = batch->folder;
    batch->steps = NEW_ARRAY(batch->arena, Step, batch->end);
    Guard guard;
    guard_push(&guard, release_steps, batch);
    for (size_t i = batch->end; i-- > 0;) {
        const Fact *fact = fact_at(folder, i);
        const Node *node = folder->values.items[i]->node;
        Step *step = &batch->steps[i];
        step->readers += i >= batch->begin && is_to_compute(fact);
        step->is_needed = step->readers > 0 && !fact->pooled;
        if (step->readers > 0 && fact->pooled)
            step->tensor = tensor_retain(fact->pooled);
        for (size_t j = 0; step->is_needed && j < node->input_count; j++)
            step_of(batch, node->inputs[j])->readers++;
    }
    for (size_t i = batch->begin; i < batch->end; i++) {
        if (is_to_compute(fact_at(folder, i)))
            compute(batch, folder->values.items[i]);
    }
    guard_release(&guard);
}

static void compute_batches(void *context) {
    Folder *folder = context;
    for (size_t i; (i = folder->next_batch++) < folder->batches.count;) {
        Batch *batch = &folder->batches.items[i];
        batch->error = attempt(compute_batch, batch);
        if (batch->error)
            folder->next_batch = folder->batches.count;
    }
}

static void cut_into_batches(Folder *folder, int thread_count) {
    double total = 0;
    for (size_t i = 0; i < folder->values.count; i++)
        total += is_to_compute(fact_at(folder, i)) ? fact_at(folder, i)->bytes : 0;
    double enough = fmax(total / (thread_count * BATCHES_A_THREAD), BATCH_BYTES);
    double bytes = 0;
    for (size_t begin = 0, end = 1; end <= folder->values.count; end++) {
        const Fact *fact = fact_at(folder, end - 1);
        bytes += is_to_compute(fact) ? fact->bytes : 0;
        if (end < folder->values.count && (thread_count == 1 || bytes < enough))
            continue;
        Batch batch = {folder, begin, end, .arena = arena_create_child(folder->arena)};
        PUSH(folder->arena, folder->batches, batch);
        begin = end;
        bytes = 0;
    }
}

/* A host's allocator is called on the host's thread alone. */
static size_t count_threads(const ConstantPool *pool) {
    const Allocator *allocator = memory_use(NULL);
    memory_use(allocator);
    if (!pool || allocator || pool->thread_count < 2 || !memory_has_room(THREAD_ROOM_BYTES))
        return 1;
    return pool->thread_count < MOST_THREADS ? (size_t)pool->thread_count : MOST_THREADS;
}

static void compute_chosen(Folder *folder) {
    create_slab(folder);
    for (size_t i = 0; i < folder->values.count; i++)
        fact_at(folder, i)->place = place_in_slab(folder, folder->values.items[i]);
    size_t threads = count_threads(folder->pool);
    cut_into_batches(folder, (int)threads);
    run_side_by_side(compute_batches, folder,
                     (int)(threads < folder->batches.count ? threads : folder->batches.count));
    for (size_t i = 0; i < folder->batches.count; i++) {
        Error *error = folder->batches.items[i].error;
        folder->batches.items[i].error = NULL;
        if (error)
            fail_with(error);
    }
    for (size_t i = 0; i < folder->values.count; i++) {
        const Fact *fact = fact_at(folder, i);
        if (fact->result && is_shared(folder, fact))
            pool_add(folder->pool, fact->hash, fact->result, fact->sources);
    }
}

static void replace(const Folder *folder, Value *value) {
    const Fact *fact = fact_of(&folder->constancy, value);
    if (fact->is_chosen) {
        Builder builder = builder_before(value->node);
        value_replace_uses(value,
                           build_constant(&builder, fact->pooled ? fact->pooled : fact->result));
    }
    if (!value->uses)
        node_destroy(value->node);
}

static void release_results(void *resource) {
    const Folder *folder = resource;
    for (size_t i = 0; i < folder->values.count; i++) {
        tensor_release(fact_at(folder, i)->pooled);
        tensor_release(fact_at(folder, i)->result);
    }
    for (size_t i = 0; i < folder->batches.count; i++)
        error_destroy(folder->batches.items[i].error);
}

void fold_constants(Graph *graph, ConstantPool *pool) {
    Guard scratch;
    Arena *arena = arena_create_guarded(&scratch);
    Folder folder = {.constancy = {.arena = arena}, .arena = arena, .pool = pool};
    Guard results;
    guard_push(&results, release_results, &folder);
    collect_constants(&folder, graph->body);
    for (size_t i = folder.values.count; i-- > 0;)
        choose(&folder, folder.values.items[i]);
    compute_chosen(&folder);
    for (size_t i = folder.values.count; i-- > 0;)
        replace(&folder, folder.values.items[i]);
    if (pool)
        pool_purge(pool, false);
    guard_release(&results);
    guard_release(&scratch);
}
