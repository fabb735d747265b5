/* Whole files in and out. Failures name the file. */
#pragma once

#include <stdint.h>

#include "support/arena.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

/* Maps a regular file read-only until the arena is destroyed. Refuses a Git LFS pointer. */
Bytes file_map(Arena *arena, const char *path);

/* Writes the parts to a temporary file beside `path` and renames it: all or nothing. */
void file_write(const char *path, const Bytes *parts, size_t part_count);
