#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_MAPPED_SNAPSHOT = 1 << 20 };

typedef struct {
    const char *path;
    int descriptor;
    struct stat status;
    Guard guard;
} Input;

static void close_input(void *input) {
    close(((Input *)input)->descriptor);
}

static _Noreturn void fail_to_read(const Input *input, const char *cause) {
    fail_in_file(ERROR_IO, input->path, "cannot read the file: %s", cause);
}

/* Pushes the input's guard. */
static void open_input(Input *input, const char *path) {
    static const char lfs_header[] = "version https://git-lfs";
    input->path = path;
    input->descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (input->descriptor < 0)
        fail_in_file(ERROR_IO, path, "cannot open the file: %s", strerror(errno));
    guard_push(&input->guard, close_input, input);
    if (fstat(input->descriptor, &input->status))
        fail_to_read(input, strerror(errno));
    if (!S_ISREG(input->status.st_mode))
        fail_to_read(input, S_ISDIR(input->status.st_mode) ? "it is a folder"
                                                           : "it is not a regular file");
    char start[sizeof lfs_header];
    if (pread(input->descriptor, start, sizeof start, 0) == sizeof start &&
        !memcmp(start, lfs_header, strlen(lfs_header)))
        fail_in_file(ERROR_INVALID, path,
                     "this is a Git LFS pointer, not the file itself; run 'git lfs pull'");
}

static void unmap(void *resource) {
    const Bytes *bytes = resource;
    if (bytes->size)
        munmap((void *)bytes->data, bytes->size);
}

/* Maps the start of a file to read, or fresh pages to write if `descriptor` is -1. */
static Bytes map_pages(Arena *arena, const Input *input, int descriptor, size_t size) {
    if (!size)
        return (Bytes){(const uint8_t *)"", 0};
    Bytes *bytes = NEW(arena, Bytes);
    arena_defer(arena, unmap, bytes);
    void *pages = descriptor < 0
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (pages == MAP_FAILED && errno == ENOMEM)
        fail_in_file(ERROR_MEMORY, input->path, "out of memory for its %zu bytes", size);
    if (pages == MAP_FAILED)
        fail_to_read(input, strerror(errno));
    *bytes = (Bytes){pages, size};
    return *bytes;
}

static _Noreturn void fail_changed(const Input *input) {
    fail_to_read(input, "it changed while it was being read");
}

/* A copy of a file that is being saved again might be half of one version and half of the next. */
static void require_unchanged(const Input *input) {
    const struct stat *before = &input->status;
    struct stat after;
    if (fstat(input->descriptor, &after) || after.st_size != before->st_size ||
        after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
        after.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        fail_changed(input);
}

static Bytes read_pages(Arena *arena, const Input *input, size_t size) {
    Bytes bytes = map_pages(arena, input, -1, size);
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(input->descriptor, (uint8_t *)bytes.data + done, size - done, (off_t)done));
        if (count < 0)
            fail_to_read(input, strerror(errno));
        if (!count)
            fail_changed(input);
        done += count;
    }
    return bytes;
}

Bytes file_map(Arena *arena, const char *path) {
    Input input;
    open_input(&input, path);
    Bytes bytes = map_pages(arena, &input, input.descriptor, input.status.st_size);
    guard_release(&input.guard);
    return bytes;
}

Bytes file_read(Arena *arena, const char *path, size_t most) {
    Input input;
    open_input(&input, path);
    size_t size = input.status.st_size;
    Bytes bytes = read_pages(arena, &input, size < most ? size : most);
    require_unchanged(&input);
    guard_release(&input.guard);
    return bytes;
}

Bytes file_snapshot(Arena *arena, const char *path, bool *is_mapped) {
    Input input;
    open_input(&input, path);
    size_t size = input.status.st_size;
    Input copy = {.path = path, .descriptor = -1};
    if (size >= SMALLEST_MAPPED_SNAPSHOT && file_size_is_allowed(size))
        copy.descriptor = scratch_file_copy(input.descriptor, (off_t)size);
    *is_mapped = copy.descriptor >= 0;
    Bytes bytes;
    if (*is_mapped) {
        guard_push(&copy.guard, close_input, &copy);
        bytes = map_pages(arena, &copy, copy.descriptor, size);
        guard_release(&copy.guard);
    } else {
        bytes = read_pages(arena, &input, size);
    }
    require_unchanged(&input);
    guard_release(&input.guard);
    return bytes;
}

bool file_size_is_allowed(uint64_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

/* Returns 0, or the number of the error. */
static int write_parts(int descriptor, const Bytes *parts, size_t part_count) {
    uint64_t size = 0;
    for (size_t i = 0; i < part_count; i++)
        size += parts[i].size;
    if (!file_size_is_allowed(size))
        return EFBIG;
    for (size_t i = 0; i < part_count; i++) {
        for (size_t done = 0; done < parts[i].size;) {
            ssize_t count =
                TEMP_FAILURE_RETRY(write(descriptor, parts[i].data + done, parts[i].size - done));
            if (count < 0)
                return errno;
            done += count;
        }
    }
    return 0;
}

void file_write(const char *path, const Bytes *parts, size_t part_count) {
    static atomic_uint serial;
    char temporary[PATH_MAX + 32];
    snprintf(temporary, sizeof temporary, "%s.%d-%u.tmp", path, getpid(),
             atomic_fetch_add(&serial, 1));
    int descriptor =
        (int)TEMP_FAILURE_RETRY(open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (descriptor < 0)
        fail_in_file(ERROR_IO, path, "cannot write the file: %s", strerror(errno));
    int problem = write_parts(descriptor, parts, part_count);
    if (close(descriptor) && !problem)
        problem = errno;
    if (!problem && rename(temporary, path))
        problem = errno;
    if (problem) {
        unlink(temporary);
        fail_in_file(ERROR_IO, path, "cannot write the file: %s", strerror(problem));
    }
}
