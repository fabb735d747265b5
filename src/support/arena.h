/* Memory that is freed all at once. An arena belongs to one thread at a time. */
#pragma once

#include <stddef.h>

#include "support/error.h"

typedef struct Arena Arena;

Arena *arena_create(void);
/* Creates an arena and pushes a guard that destroys it. */
Arena *arena_create_guarded(Guard *guard);
/* Creates an arena that is destroyed with its parent, and not before. */
Arena *arena_create_child(Arena *parent);
void arena_destroy(Arena *arena);
void arena_release(void *arena); /* the same, as a callback */

/* Zeroed, and aligned for any scalar. */
void *arena_allocate(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t count, size_t size);
char *arena_string(Arena *arena, const char *text);
char *arena_substring(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Counts memory that the arena keeps alive elsewhere among its bytes. */
void arena_charge(Arena *arena, size_t bytes);
size_t arena_bytes(const Arena *arena);

/* Calls `release` when the arena is destroyed, last deferred first; or at once, if this fails. */
void arena_defer(Arena *arena, void (*release)(void *resource), void *resource);

#define NEW(arena, T) ((T *)arena_allocate(arena, 1, sizeof(T)))
#define NEW_ARRAY(arena, T, count) ((T *)arena_allocate(arena, count, sizeof(T)))
#define COPY_ARRAY(arena, T, data, count) ((T *)arena_copy(arena, data, count, sizeof(T)))
