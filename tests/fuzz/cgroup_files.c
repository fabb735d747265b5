/* Lays out a /proc and a /sys in a temporary folder, and reads the CPU quota from them. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz/targets.h"
#include "runtime/threads/cgroup.h"
#include "support/memory.h"

static void put(Arena *arena, const char *root, const char *name, Bytes content) {
    char *path = arena_format(arena, "%s/%s", root, name);
    for (const char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));)
        mkdir(arena_substring(arena, path, slash - path), 0700);
    file_write(path, &content, 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

bool finds_cpu_quota(Bytes listing) {
    static const char *const names[] = {"proc/self/cgroup", "proc/self/mountinfo", "cg/job/cpu.max",
                                        "cg/job/cpu.cfs_quota_us", "cg/job/cpu.cfs_period_us"};
    char root[] = P_tmpdir "/cgroup-XXXXXX";
    /* A mount point must not lead out of the folder. */
    if (memmem(listing.data, listing.size, "..", 2) ||
        memmem(listing.data, listing.size, "\\056", 4) || !mkdtemp(root))
        return false;
    Arena *arena = arena_create();
    const uint8_t *next = listing.data;
    const uint8_t *last = listing.data + listing.size;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint8_t *end = memmem(next, last - next, MEMBER_END, strlen(MEMBER_END));
        if (!end)
            break;
        put(arena, root, names[i], (Bytes){next, end + 1 - next});
        next = end + strlen(MEMBER_END);
    }
    int quota = cgroup_cpu_quota(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_destroy(arena);
    if (quota < 1)
        abort();
    return quota < INT_MAX;
}
