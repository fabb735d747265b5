/* Links object code into this process, with ORC. The caller holds a session of LLVM. */
#pragma once

#include "support/file.h"

typedef struct Loader Loader;

/* Loads one object file. Its code is freed with the arena. */
Loader *loader_create(Arena *arena, Bytes object);
/* Adds another, before anything is looked up. They may refer to each other. */
void loader_add(Loader *loader, Bytes object);
void *loader_find(Loader *loader, const char *name);
/* Lists the functions that the loaded object exports where perf looks for them. */
void loader_write_perf_map(const Loader *loader, Bytes object);
