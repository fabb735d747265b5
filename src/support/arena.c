#include "support/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "support/memory.h"
#include "support/vector.h"

enum { FIRST_CHUNK_BYTES = 896, LARGEST_CHUNK_BYTES = 1 << 16, ALIGNMENT = alignof(max_align_t) };

typedef struct Chunk {
    struct Chunk *previous;
    alignas(max_align_t) char data[];
} Chunk;

typedef struct Deferred {
    struct Deferred *previous;
    void (*release)(void *resource);
    void *resource;
} Deferred;

struct Arena {
    Chunk *chunks;
    Deferred *deferred;
    char *free;
    size_t room;
    size_t bytes;
    alignas(max_align_t) char first[];
};

Arena *arena_create(void) {
    Arena *arena = memory_allocate(FIRST_CHUNK_BYTES);
    *arena = (Arena){.free = arena->first,
                     .room = FIRST_CHUNK_BYTES - sizeof(Arena),
                     .bytes = FIRST_CHUNK_BYTES};
    return arena;
}

void arena_release(void *arena) {
    arena_destroy(arena);
}

Arena *arena_create_guarded(Guard *guard) {
    Arena *arena = arena_create();
    guard_push(guard, arena_release, arena);
    return arena;
}

Arena *arena_create_child(Arena *parent) {
    Arena *arena = arena_create();
    arena_defer(parent, arena_release, arena);
    return arena;
}

void arena_destroy(Arena *arena) {
    if (!arena)
        return;
    for (Deferred *deferred = arena->deferred; deferred; deferred = deferred->previous)
        deferred->release(deferred->resource);
    for (Chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        memory_free(chunk);
    }
    memory_free(arena);
}

static char *add_chunk(Arena *arena, size_t bytes) {
    Chunk *chunk = memory_allocate(sizeof(Chunk) + bytes);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->bytes += bytes;
    return chunk->data;
}

static void *reserve(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        fail_out_of_memory();
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > arena->room) {
        size_t next =
            arena->bytes < LARGEST_CHUNK_BYTES / 2 ? 2 * arena->bytes : LARGEST_CHUNK_BYTES;
        if (bytes > next / 4)
            return add_chunk(arena, bytes);
        arena->free = add_chunk(arena, next);
        arena->room = next;
    }
    void *memory = arena->free;
    arena->free += bytes;
    arena->room -= bytes;
    return memory;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    return memset(reserve(arena, count, size), 0, count * size);
}

void *arena_copy(Arena *arena, const void *data, size_t count, size_t size) {
    void *copy = reserve(arena, count, size);
    return count ? memcpy(copy, data, count * size) : copy;
}

char *arena_substring(Arena *arena, const char *text, size_t length) {
    char *copy = arena_allocate(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_string(Arena *arena, const char *text) {
    return arena_substring(arena, text, strlen(text));
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        fail_out_of_memory();
    char *text = reserve(arena, (size_t)length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_charge(Arena *arena, size_t bytes) {
    arena->bytes += bytes;
}

size_t arena_bytes(const Arena *arena) {
    return arena->bytes;
}

void arena_defer(Arena *arena, void (*release)(void *resource), void *resource) {
    Guard guard;
    guard_push(&guard, release, resource);
    Deferred *deferred = NEW(arena, Deferred);
    guard_dismiss(&guard);
    *deferred = (Deferred){arena->deferred, release, resource};
    arena->deferred = deferred;
}

void *vector_grow(Arena *arena, const void *items, size_t *capacity, size_t item_size) {
    size_t grown = *capacity ? 2 * *capacity : 4;
    void *copy = arena_allocate(arena, grown, item_size);
    if (*capacity)
        memcpy(copy, items, *capacity * item_size);
    *capacity = grown;
    return copy;
}

void *array_make_room(Arena *arena, void *items, size_t count, size_t item_size) {
    if (count & (count - 1))
        return items;
    void *grown = arena_allocate(arena, count ? 2 * count : 1, item_size);
    return count ? memcpy(grown, items, count * item_size) : grown;
}
