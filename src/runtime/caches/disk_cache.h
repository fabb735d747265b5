/* Object code kept in a folder, between processes. */
#pragma once

#include "runtime/program/program.h"

/* A NULL folder means $IRJIT_CACHE_DIR, or else irjit/ in the user's cache folder. The result is
 * NULL, for no cache, if the folder's name is empty. A limit of 0 is the default, 256 MiB. The
 * cache may be used from any thread, and lives as long as the arena. */
const CodeCache *disk_cache_open(Arena *arena, const char *folder, size_t byte_limit);
