#include "support/recycler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "support/allowance.h"
#include "support/fork.h"

typedef struct Block {
    struct Block *older;
    size_t size;
    bool is_stale; /* it was spare at the last sweep too */
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Block;

typedef struct {
    Allocator allocator;
    pthread_mutex_t lock;
    Block *spare; /* newest first, since those may still be in a cache */
    size_t bytes_in_use;
    size_t most_bytes_in_use;
    size_t spare_bytes;
    Allowance allowance;
    bool is_closed;
} Recycler;

static Block *unlink_spare(Recycler *recycler, Block **link) {
    Block *block = *link;
    *link = block->older;
    recycler->spare_bytes -= block->size;
    return block;
}

/* Frees the oldest spare blocks, until the rest fit into `room`. */
static void trim(Recycler *recycler, size_t room) {
    for (Block **link = &recycler->spare, *block; (block = *link);) {
        if (block->size <= room) {
            room -= block->size;
            link = &block->older;
        } else {
            free(unlink_spare(recycler, link));
        }
    }
}

static Block *take_spare(Recycler *recycler, size_t size) {
    for (Block **link = &recycler->spare, *block; (block = *link); link = &block->older)
        if (block->size >= size && block->size - size <= size / 16)
            return unlink_spare(recycler, link);
    return NULL;
}

static Block *create_block(Recycler *recycler, size_t size) {
    size_t in_use = recycler->bytes_in_use + size;
    size_t most = in_use > recycler->most_bytes_in_use ? in_use : recycler->most_bytes_in_use;
    allowance_note_miss(&recycler->allowance, size);
    trim(recycler, most + most / 2 - in_use);
    Block *block = aligned_alloc(MEMORY_ALIGNMENT, sizeof(Block) + size);
    if (!block) {
        trim(recycler, 0);
        block = aligned_alloc(MEMORY_ALIGNMENT, sizeof(Block) + size);
    }
    if (block)
        block->size = size;
    return block;
}

static void *allocate(void *context, size_t size, size_t alignment) {
    Recycler *recycler = context;
    size = (size + alignment - 1) / alignment * alignment;
    mutex_lock(&recycler->lock);
    Block *block = take_spare(recycler, size);
    if (!block)
        block = create_block(recycler, size);
    recycler->bytes_in_use += block ? block->size : 0;
    if (recycler->bytes_in_use > recycler->most_bytes_in_use)
        recycler->most_bytes_in_use = recycler->bytes_in_use;
    mutex_unlock(&recycler->lock);
    return block ? block->data : NULL;
}

/* Once it is closed, the recycler goes with its last block. */
static void unlock(Recycler *recycler) {
    if (recycler->is_closed)
        trim(recycler, 0);
    bool is_finished = recycler->is_closed && !recycler->bytes_in_use;
    mutex_unlock(&recycler->lock);
    if (!is_finished)
        return;
    pthread_mutex_destroy(&recycler->lock);
    memory_free(recycler);
}

static void release(void *context, void *memory) {
    Recycler *recycler = context;
    Block *block = (Block *)memory - 1;
    mutex_lock(&recycler->lock);
    recycler->bytes_in_use -= block->size;
    block->is_stale = false;
    block->older = recycler->spare;
    recycler->spare = block;
    size_t offered = recycler->spare_bytes += block->size;
    if (offered > allowance_bytes(&recycler->allowance)) {
        trim(recycler, allowance_bytes(&recycler->allowance));
        allowance_note_refusal(&recycler->allowance, offered - recycler->spare_bytes);
    }
    unlock(recycler);
}

static void close_recycler(void *resource) {
    Recycler *recycler = resource;
    mutex_lock(&recycler->lock);
    recycler->is_closed = true;
    unlock(recycler);
}

const Allocator *recycler_create(Arena *arena) {
    Recycler *recycler = memory_allocate_zeroed(sizeof *recycler);
    recycler->allocator = (Allocator){allocate, release, recycler};
    pthread_mutex_init(&recycler->lock, NULL);
    arena_defer(arena, close_recycler, recycler);
    return &recycler->allocator;
}

void recycler_age(const Allocator *allocator) {
    Recycler *recycler = allocator->context;
    if (!allowance_is_sweep_due(&recycler->allowance))
        return;
    mutex_lock(&recycler->lock);
    for (Block **link = &recycler->spare, *block; (block = *link);) {
        if (block->is_stale) {
            free(unlink_spare(recycler, link));
        } else {
            block->is_stale = true;
            link = &block->older;
        }
    }
    allowance_shrink(&recycler->allowance, recycler->spare_bytes + recycler->bytes_in_use);
    mutex_unlock(&recycler->lock);
}

void recycler_trim(const Allocator *allocator, size_t bytes) {
    Recycler *recycler = allocator->context;
    mutex_lock(&recycler->lock);
    trim(recycler, bytes);
    allowance_shrink(&recycler->allowance, 0);
    mutex_unlock(&recycler->lock);
}
