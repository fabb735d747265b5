#include "support/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support/error.h"
#include "support/float_state.h"

enum { COUNTED_BYTES = 1 << 16, WORTH_TRIMMING_BYTES = 16 << 20 };

/* Stands just before each block. It copies the allocator, which the block may outlive. */
typedef struct {
    void (*release)(void *context, void *memory);
    void *context;
    void *start;
    size_t size;
} Header;

static _Thread_local const Allocator *current_allocator;
static atomic_size_t freed_bytes; /* in large blocks, since the last trim */

const Allocator *memory_use(const Allocator *allocator) {
    const Allocator *previous = current_allocator;
    current_allocator = allocator;
    return previous;
}

static void *ask_allocator(const Allocator *allocator, size_t size) {
    FloatScope *scope = float_scope_suspend();
    void *start = allocator->allocate(allocator->context, size, MEMORY_ALIGNMENT);
    float_scope_resume(scope);
    return start;
}

void *memory_try_allocate(size_t size) {
    if (size > PTRDIFF_MAX)
        return NULL;
    const Allocator *allocator = current_allocator;
    /* Aligning by hand lets malloc use its per-thread caches, which aligned_alloc bypasses. */
    char *start = allocator ? ask_allocator(allocator, size + MEMORY_ALIGNMENT)
                            : malloc(size + sizeof(Header) + MEMORY_ALIGNMENT);
    if (!start)
        return NULL;
    char *memory = start + sizeof(Header);
    memory += -(uintptr_t)memory % MEMORY_ALIGNMENT;
    ((Header *)memory)[-1] = allocator
                                 ? (Header){allocator->release, allocator->context, start, size}
                                 : (Header){.start = start, .size = size};
    return memory;
}

void *memory_allocate(size_t size) {
    void *memory = memory_try_allocate(size);
    if (!memory)
        fail_out_of_memory();
    return memory;
}

void *memory_allocate_zeroed(size_t size) {
    return memset(memory_allocate(size), 0, size);
}

void memory_prefer_huge_pages(void *memory, size_t size) {
    const size_t page = 2 << 20;
    size_t skipped = -(uintptr_t)memory % page;
    if (size >= skipped + page)
        madvise((char *)memory + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
}

void memory_free(void *memory) {
    if (!memory)
        return;
    Header header = ((Header *)memory)[-1];
    if (header.size >= COUNTED_BYTES)
        atomic_fetch_add_explicit(&freed_bytes, header.size, memory_order_relaxed);
    if (!header.release) {
        free(header.start);
        return;
    }
    FloatScope *scope = float_scope_suspend();
    header.release(header.context, header.start);
    float_scope_resume(scope);
}

/* A mapping that is never touched meets each limit that malloc would, and costs no memory. */
bool memory_has_room(size_t bytes) {
    void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED)
        munmap(room, bytes);
    return room != MAP_FAILED;
}

void memory_require_room(size_t bytes) {
    if (!memory_has_room(bytes))
        fail(ERROR_MEMORY, "out of memory: there is no room for %zu MiB more", (bytes >> 20) + 1);
}

/* Trimming walks the host's whole heap, so it is not done for little. */
void memory_give_back(void) {
    if (freed_bytes < WORTH_TRIMMING_BYTES)
        return;
    freed_bytes = 0;
    malloc_trim(0);
}
