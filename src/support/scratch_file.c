/* Files without a name, which nobody else can change, and which go with the process. */
#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "support/memory.h"

/* A file system in memory would only hide the copy from the count of resident pages, and a remote
 * one may lose a file that has no name. The host keeps at least as much room as we take. */
static bool is_suitable(const char *folder, off_t size) {
    struct statfs system;
    return !statfs(folder, &system) && system.f_type != TMPFS_MAGIC &&
           system.f_type != RAMFS_MAGIC && system.f_type != NFS_SUPER_MAGIC &&
           system.f_bavail * system.f_bsize / 2 >= (fsblkcnt_t)size;
}

static int create_in(const char *folder) {
    int descriptor = open(folder, O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        return descriptor;
    /* The overlay file system of a container may lack O_TMPFILE. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/irjit-XXXXXX", folder);
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

/* copy_file_range shares blocks where it can, but does not cross between file systems. */
static bool copy_range(int target, int source, off_t start, off_t end) {
    if (lseek(target, start, SEEK_SET) != start)
        return false;
    while (start < end)
        if (copy_file_range(source, &start, target, NULL, end - start, 0) <= 0 &&
            TEMP_FAILURE_RETRY(sendfile(target, source, &start, end - start)) <= 0)
            return false;
    return true;
}

/* Holes stay holes, so that a sparse file of any size is quickly copied. */
static bool copy_content(int target, int source, off_t size) {
    for (off_t end = 0; end < size;) {
        off_t start = lseek(source, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        start = start < 0 ? end : start;
        end = lseek(source, start, SEEK_HOLE);
        end = end <= start || end > size ? size : end;
        if (!copy_range(target, source, start, end))
            return false;
    }
    return !ftruncate(target, size);
}

int scratch_file_copy(int source, off_t size) {
    const char *folders[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        int target = folders[i] && is_suitable(folders[i], size) ? create_in(folders[i]) : -1;
        if (target < 0)
            continue;
        if (copy_content(target, source, size))
            return target;
        close(target);
    }
    return -1;
}
