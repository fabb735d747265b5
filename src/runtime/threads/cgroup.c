/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says
 * where which part of a hierarchy is mounted. A container may see only the part from its own group
 * down. */
#include "runtime/threads/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The first or the second number of a file; 0 if it is missing or is "max". */
static int64_t read_number(const char *folder, const char *name, bool is_second) {
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    char line[64];
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    int64_t first = rest ? strtoll(line, &rest, 10) : 0;
    return rest && is_second ? strtoll(rest, NULL, 10) : first;
}

static int smaller(int64_t a, int b) {
    return a < b ? (int)a : b;
}

static int own_quota(const char *folder, bool is_unified) {
    int64_t quota = read_number(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", false);
    if (quota <= 0)
        return INT_MAX;
    int64_t period = read_number(folder, is_unified ? "cpu.max" : "cpu.cfs_period_us", is_unified);
    return period > 0 ? smaller((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

static bool lists_cpu(char *names) {
    while (names)
        if (!strcmp(strsep(&names, ","), "cpu"))
            return true;
    return false;
}

/* The kernel writes a space in a path as \040. */
static char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                                 : *from);
        from += is_escape ? 3 : 0;
    }
    *to = '\0';
    return path;
}

typedef struct {
    const char *top; /* the group that is at the mount point */
    const char *point;
} Mount;

/* A line is: id parent device top point options [tags..] - type source options. */
static bool parse_mount(char *line, bool is_unified, Mount *mount) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (!point || strcmp(strsep(&tail, " "), is_unified ? "cgroup2" : "cgroup") != 0)
        return false;
    strsep(&tail, " ");
    *mount = (Mount){unescape(top), unescape(point)};
    return is_unified || lists_cpu(strsep(&tail, " \n"));
}

static int quota_under(const char *root, Mount mount, const char *group, bool is_unified) {
    size_t length = strcmp(mount.top, "/") ? strlen(mount.top) : 0;
    if (strncmp(group, mount.top, length) != 0 || (group[length] && group[length] != '/') ||
        strstr(group + length, "/../"))
        return INT_MAX;
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, mount.point, group + length) >= PATH_MAX)
        return INT_MAX;
    char *below = folder + strlen(root) + strlen(mount.point);
    int quota = own_quota(folder, is_unified);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        quota = smaller(own_quota(folder, is_unified), quota);
    }
    return quota;
}

static int group_quota(const char *root, const char *group, bool is_unified) {
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    if (!mounts)
        return INT_MAX;
    int quota = INT_MAX;
    char *line = NULL;
    Mount mount;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;)
        if (parse_mount(line, is_unified, &mount))
            quota = smaller(quota_under(root, mount, group, is_unified), quota);
    free(line);
    fclose(mounts);
    return quota;
}

int cgroup_cpu_quota(const char *root) {
    /* Whatever is at the usual place is above us, even where /proc is hidden or cannot lead there.
     */
    int quota = quota_under(root, (Mount){"/", "/sys/fs/cgroup"}, "", true);
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return quota;
    char *line = NULL;
    /* A line is id:controllers:group, with no controllers in version 2. */
    for (size_t capacity = 0; getline(&line, &capacity, groups) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        bool is_unified = rest && !*controllers;
        if (rest && (is_unified || lists_cpu(controllers)))
            quota = smaller(group_quota(root, strsep(&rest, "\n"), is_unified), quota);
    }
    free(line);
    fclose(groups);
    return quota;
}
