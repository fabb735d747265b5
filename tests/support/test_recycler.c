#include <string.h>

#include "common/testing.h"
#include "support/recycler.h"

enum { SIZE = 1 << 20 };

static char *take(const Allocator *recycler, size_t size) {
    return memset(recycler->allocate(recycler->context, size, MEMORY_ALIGNMENT), 1, size);
}

Test(recycler, reuses_a_block_of_nearly_the_same_size) {
    const Allocator *recycler = recycler_create(test_arena());
    char *first = take(recycler, SIZE);
    recycler->release(recycler->context, first);
    char *smaller = take(recycler, SIZE / 4);
    char *again = take(recycler, SIZE - 1000);
    cr_expect_neq(smaller, first);
    cr_expect_eq(again, first);
    cr_expect_eq(again[SIZE - 1], 1);
    recycler->release(recycler->context, smaller);
    recycler->release(recycler->context, again);
}

Test(recycler, lets_a_block_outlive_its_arena) {
    Arena *arena = arena_create();
    Allocator recycler = *recycler_create(arena);
    char *block = take(&recycler, SIZE);
    recycler.release(recycler.context, take(&recycler, SIZE));
    arena_destroy(arena);
    cr_expect_eq(block[SIZE - 1], 1);
    recycler.release(recycler.context, block);
}
