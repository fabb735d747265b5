/* Links object code into this process, with ORC. The caller holds a session of LLVM. */
#pragma once

#include "support/file.h"

/* Loads what compilation_emit_loadable gave, and returns the address of the function `entry`. The
 * code is freed with the arena. With `perf_map`, its functions are listed where perf looks. */
void *load_code(Arena *arena, Bytes object, const char *entry, bool perf_map);

/* The same in steps. */
typedef struct Loader Loader;
Loader *loader_create(Arena *arena);
void loader_add(Loader *loader, Bytes object);
void *loader_find(Loader *loader, const char *name);
