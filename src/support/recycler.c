#include "support/recycler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* A block that this many allocations have passed over is freed. */
enum { LONGEST_WAIT = 4096 };

typedef struct Block {
    struct Block *older;
    size_t size;
    size_t freed_at;
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Block;

typedef struct {
    Allocator allocator;
    pthread_mutex_t lock;
    Block *spare; /* newest first, since those may still be in a cache */
    size_t bytes_in_use;
    size_t most_bytes_in_use;
    size_t clock;
    bool is_closed;
} Recycler;

/* Frees the oldest spare blocks, until the rest fit into `room`. */
static void trim(Recycler *recycler, size_t room) {
    for (Block **link = &recycler->spare, *block; (block = *link);) {
        if (block->size <= room && recycler->clock - block->freed_at < LONGEST_WAIT) {
            room -= block->size;
            link = &block->older;
        } else {
            *link = block->older;
            free(block);
        }
    }
}

static Block *take_spare(Recycler *recycler, size_t size) {
    for (Block **link = &recycler->spare, *block; (block = *link); link = &block->older) {
        if (block->size >= size && block->size - size <= size / 16) {
            *link = block->older;
            return block;
        }
    }
    return NULL;
}

static Block *create_block(Recycler *recycler, size_t size) {
    size_t in_use = recycler->bytes_in_use + size;
    size_t most = in_use > recycler->most_bytes_in_use ? in_use : recycler->most_bytes_in_use;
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
    pthread_mutex_lock(&recycler->lock);
    if (++recycler->clock % LONGEST_WAIT == 0)
        trim(recycler, SIZE_MAX);
    Block *block = take_spare(recycler, size);
    if (!block)
        block = create_block(recycler, size);
    recycler->bytes_in_use += block ? block->size : 0;
    if (recycler->bytes_in_use > recycler->most_bytes_in_use)
        recycler->most_bytes_in_use = recycler->bytes_in_use;
    pthread_mutex_unlock(&recycler->lock);
    return block ? block->data : NULL;
}

/* Once it is closed, the recycler goes with its last block. */
static void unlock(Recycler *recycler) {
    if (recycler->is_closed)
        trim(recycler, 0);
    bool is_finished = recycler->is_closed && !recycler->bytes_in_use;
    pthread_mutex_unlock(&recycler->lock);
    if (!is_finished)
        return;
    pthread_mutex_destroy(&recycler->lock);
    memory_free(recycler);
}

static void release(void *context, void *memory) {
    Recycler *recycler = context;
    Block *block = (Block *)memory - 1;
    pthread_mutex_lock(&recycler->lock);
    recycler->bytes_in_use -= block->size;
    block->freed_at = recycler->clock;
    block->older = recycler->spare;
    recycler->spare = block;
    unlock(recycler);
}

static void close_recycler(void *resource) {
    Recycler *recycler = resource;
    pthread_mutex_lock(&recycler->lock);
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
