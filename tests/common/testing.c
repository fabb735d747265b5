#include "common/testing.h"

#include <string.h>

Arena *test_arena(void) {
    static Arena *arena;
    if (!arena)
        arena = arena_create();
    return arena;
}

void assert_fails(void (*body)(void *context), void *context, const char *fragment) {
    Error *error = attempt(body, context);
    cr_assert_not_null(error, "expected a failure with '%s'", fragment);
    cr_assert_not_null(strstr(error->message, fragment), "'%s' lacks '%s'", error->message,
                       fragment);
    error_destroy(error);
}
