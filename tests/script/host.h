/* Loads text and calls it as a host would, through the public API. */
#pragma once

#include "common/testing.h"
#include "irjit.h"

typedef struct {
    irjit_engine *engine;
    irjit_module *module;
    char printed[1024]; /* each line ends in a newline */
} Host;

void assert_succeeds(irjit_error *error);
/* Takes the error over. */
void assert_error_has(irjit_error *error, const char *fragment);

void host_start(Host *host, bool interpret);
void host_stop(Host *host);
irjit_error *host_parse(Host *host, const char *name, const char *text);
/* Gives the function as many as it has parameters for of: the f32 matrix [[1, -2, 3], [4, 5, -6]],
 * 3 and 0.5. NULL is the entry, and `result` may be NULL. */
irjit_error *host_call(Host *host, const char *function, irjit_value **result);

/* The first error that loading and calling the text gives, in the test's arena; or "". */
const char *error_of(const char *name, const char *text, bool interpret);
/* The number that the text's entry gives, as a number or in a tensor of one element. */
double number_from(const char *name, const char *text);
const char *file_text(const char *path);
