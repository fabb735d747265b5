/* Each test lays out a /proc and a /sys of its own, as the kernel's documentation describes them.
 */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/testing.h"
#include "runtime/threads/cgroup.h"
#include "support/file.h"

static char root[] = "cgroups XXXXXX";

static void create_root(void) {
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_root(void) {
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(cgroup, .init = create_root, .fini = remove_root);

static void put(const char *name, const char *text) {
    char *path = arena_format(test_arena(), "%s%s", root, name);
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_substring(test_arena(), path, slash - path), 0700);
    file_write(path, &(Bytes){(const uint8_t *)text, strlen(text)}, 1);
}

#define DISK "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
#define UNIFIED "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

Test(cgroup, version_2_gives_the_lowest_quota_on_the_way_up) {
    put("/proc/self/cgroup", "0::/batch.slice/job:7/step\n");
    put("/proc/self/mountinfo", DISK UNIFIED);
    put("/sys/fs/cgroup/other.slice/cpu.max", "100000 100000\n");
    put("/sys/fs/cgroup/batch.slice/job:7/step/cpu.max", "max 100000\n");
    cr_expect_eq(cgroup_cpu_quota(root), INT_MAX);
    put("/sys/fs/cgroup/batch.slice/cpu.max", "800000 100000\n");
    cr_expect_eq(cgroup_cpu_quota(root), 8);
    put("/sys/fs/cgroup/batch.slice/job:7/step/cpu.max", "125000 50000\n");
    cr_expect_eq(cgroup_cpu_quota(root), 3);
}

Test(cgroup, version_2_in_a_namespace_or_without_proc) {
    put("/sys/fs/cgroup/cpu.max", "50000 100000\n");
    cr_expect_eq(cgroup_cpu_quota(root), 1);
    put("/proc/self/cgroup", "0::/\n");
    put("/proc/self/mountinfo", UNIFIED);
    cr_expect_eq(cgroup_cpu_quota(root), 1);
}

Test(cgroup, version_1_finds_the_cpu_controller_among_the_others) {
    put("/proc/self/cgroup", "5:cpuset:/pinned\n4:cpuacct,cpu:/jobs/7\n1:name=systemd:/\n0::/\n");
    put("/proc/self/mountinfo",
        DISK "31 22 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
             "32 22 0:28 / /control\\040groups rw - cgroup cgroup rw,cpuacct,cpu\n"
             "33 22 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
    put("/sys/fs/cgroup/cpuset/jobs/7/cpu.cfs_quota_us", "100000\n");
    put("/sys/fs/cgroup/cpuset/jobs/7/cpu.cfs_period_us", "100000\n");
    put("/control groups/jobs/7/cpu.cfs_quota_us", "-1\n");
    put("/control groups/jobs/7/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(cgroup_cpu_quota(root), INT_MAX);
    put("/control groups/jobs/cpu.cfs_quota_us", "400000\n");
    put("/control groups/jobs/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(cgroup_cpu_quota(root), 4);
}

Test(cgroup, a_container_has_only_its_own_group_mounted) {
    put("/proc/self/mountinfo",
        "32 22 0:28 /docker/ab /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n");
    put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put("/proc/self/cgroup", "4:cpu:/docker/ab\n");
    cr_expect_eq(cgroup_cpu_quota(root), 2);
    put("/proc/self/cgroup", "4:cpu:/docker/abc\n");
    cr_expect_eq(cgroup_cpu_quota(root), INT_MAX);
}

Test(cgroup, what_makes_no_sense_is_no_quota) {
    put("/proc/self/cgroup", "\n:\n::\n0::/a\nno colon");
    put("/proc/self/mountinfo", "\n - \n1 2 - cgroup2\n1 2 3 / /x - cgroup\n" UNIFIED);
    static const char *const quotas[] = {"", "5", "5 0", "-5 -1", "99999999999999999999 1"};
    for (size_t i = 0; i < sizeof quotas / sizeof *quotas; i++) {
        put("/sys/fs/cgroup/a/cpu.max", quotas[i]);
        cr_expect_eq(cgroup_cpu_quota(root), INT_MAX, "%s", quotas[i]);
    }
}
