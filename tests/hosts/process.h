/* What the kernel says of this process. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A line of /proc/self/status, such as "VmRSS:". */
static inline long status_bytes(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kilobytes = -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kilobytes = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    return kilobytes * 1024;
}
