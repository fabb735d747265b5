/* Whole files in and out. Failures name the file, and none of them raises a signal. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "support/arena.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

static inline Bytes string_bytes(const char *string) {
    return (Bytes){(const uint8_t *)string, strlen(string)};
}

/* These give the content of a regular file, read-only, until the arena is destroyed. They refuse a
 * Git LFS pointer. */

/* Follows the file: its bytes change with it, and reading them is fatal once it has shrunk. */
Bytes file_map(Arena *arena, const char *path);
/* A copy in memory, of at most `most` bytes. Fails if the file changes while it is read. */
Bytes file_read(Arena *arena, const char *path, size_t most);
/* A whole copy, which is mapped from a scratch file if it is large and there is a place for one.
 * Then `*is_mapped` is set, and its pages can leave memory and come back. */
Bytes file_snapshot(Arena *arena, const char *path, bool *is_mapped);

/* Writes the parts to a temporary file beside `path` and renames it: all or nothing. */
void file_write(const char *path, const Bytes *parts, size_t part_count);

/* Whether the process may write a file of this size. A write past the limit raises SIGXFSZ. */
bool file_size_is_allowed(uint64_t size);

/* Copies a file of `size` bytes to a scratch file under $TMPDIR, /var/tmp or /tmp, and returns its
 * descriptor; or -1 if none of them is a local disk with room to spare. */
int scratch_file_copy(int source, off_t size);
