#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *resource) {
    const Bytes *bytes = resource;
    munmap((void *)bytes->data, bytes->size);
}

/* Returns what went wrong, or NULL. */
static const char *map_descriptor(int descriptor, Bytes *bytes) {
    struct stat status;
    if (fstat(descriptor, &status))
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
    bytes->size = status.st_size;
    bytes->data = bytes->size ? mmap(NULL, bytes->size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    return bytes->data == MAP_FAILED ? strerror(errno) : NULL;
}

Bytes file_map(Arena *arena, const char *path) {
    static const char lfs_header[] = "version https://git-lfs";
    Bytes *bytes = NEW(arena, Bytes);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        fail_in_file(ERROR_IO, path, "cannot open the file: %s", strerror(errno));
    const char *problem = map_descriptor(descriptor, bytes);
    close(descriptor);
    if (problem)
        fail_in_file(ERROR_IO, path, "cannot read the file: %s", problem);
    if (bytes->size)
        arena_defer(arena, unmap, bytes);
    if (bytes->size >= sizeof lfs_header && !memcmp(bytes->data, lfs_header, strlen(lfs_header)))
        fail_in_file(ERROR_INVALID, path,
                     "this is a Git LFS pointer, not the file itself; run 'git lfs pull'");
    return *bytes;
}

void file_write(const char *path, const Bytes *parts, size_t part_count) {
    static atomic_uint serial;
    char temporary[PATH_MAX + 32];
    snprintf(temporary, sizeof temporary, "%s.%d-%u.tmp", path, getpid(),
             atomic_fetch_add(&serial, 1));
    FILE *file = fopen(temporary, "wbe");
    if (!file)
        fail_in_file(ERROR_IO, path, "cannot write the file: %s", strerror(errno));
    int problem = 0;
    for (size_t i = 0; i < part_count && !problem; i++)
        if (parts[i].size && fwrite(parts[i].data, parts[i].size, 1, file) != 1)
            problem = errno;
    if (fclose(file) && !problem)
        problem = errno;
    if (!problem && rename(temporary, path))
        problem = errno;
    if (problem) {
        unlink(temporary);
        fail_in_file(ERROR_IO, path, "cannot write the file: %s", strerror(problem));
    }
}
