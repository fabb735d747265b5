/* The heap, through the allocator that the host gave to the engine in use on this thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { MEMORY_ALIGNMENT = 64 };

typedef struct {
    void *(*allocate)(void *context, size_t size, size_t alignment); /* NULL when it has none */
    void (*release)(void *context, void *memory);
    void *context;
} Allocator;

/* Sets this thread's allocator (NULL is the C library's) and returns the one before. */
const Allocator *memory_use(const Allocator *allocator);

/* Uninitialized and aligned to MEMORY_ALIGNMENT. The first fails, the second returns NULL. */
void *memory_allocate(size_t size);
void *memory_try_allocate(size_t size);
void *memory_allocate_zeroed(size_t size);
/* Asks for huge pages behind as much of a new block as they fit. Kernels that stream through it
 * then miss fewer translations, and its first use takes fewer faults. */
void memory_prefer_huge_pages(void *memory, size_t size);
/* Works on any thread: a block remembers its allocator. Accepts NULL. */
void memory_free(void *memory);

/* Whether the C library could get this much more. */
bool memory_has_room(size_t bytes);
/* For code that aborts without memory: fails unless it could. */
void memory_require_room(size_t bytes);
/* Has the C library return its free pages to the system, if we have freed much since the last time.
 */
void memory_give_back(void);
