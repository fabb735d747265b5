/* A folder of a test's own, in which it runs irc and the C compiler as a user would. */
#pragma once

#include "common/testing.h"

/* The .init and .fini of a suite. In between, $DATA names tests/ahead/data, $IRC the command and
 * $LIBRARIES the folder of libirjit.so. */
void enter_workbench(void);
void leave_workbench(void);

void write_text(const char *path, const char *text);
/* Runs a shell command, which must succeed, and returns what it printed on both streams. */
const char *shell(const char *format, ...) PRINTF_LIKE(1);
/* The same for one that must end with this status, and print this. */
void shell_fails(int status, const char *fragment, const char *command);
/* Builds data/NAME.c with the objects, under strict warnings, and runs it. */
void run_host(const char *name, const char *objects);

#define assert_contains(text, fragment)                                                            \
    cr_assert_not_null(strstr(text, fragment), "'%s' lacks '%s'", text, fragment)
