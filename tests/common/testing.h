/* What every test program needs. */
#pragma once

#include <criterion/criterion.h>

#include "support/arena.h"

/* An arena that lasts until the test's process ends. */
Arena *test_arena(void);

/* Asserts that `body` fails, with a message that contains `fragment`. */
void assert_fails(void (*body)(void *context), void *context, const char *fragment);
