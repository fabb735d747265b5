/* The CPU quota of this process's control group, in version 1 or 2. */
#pragma once

/* The lowest quota of the group and its ancestors, in CPUs, rounded up; or INT_MAX for none. `root`
 * goes before every path: it is "" but in tests. */
int cgroup_cpu_quota(const char *root);
