/* The fuzz targets. Each gives any bytes to one reader, and aborts if the result is worse than a
 * refusal. A model that loads is also interpreted, for a moment and in little memory. */
#pragma once

#include "support/file.h"

typedef struct {
    const char *name;
    bool (*run)(Bytes input); /* true if the reader accepted it */
} FuzzTarget;

/* NULL if there is none of that name. */
const FuzzTarget *find_target(const char *name);

/* Loads the model that `name` gives the format of, and calls its first functions. */
bool load_and_call(const char *name, Bytes bytes);

/* A checksum would refuse nearly every mutation of a ZIP file. So an archive's input lists its
 * members, each as a name, a newline, the content and this mark, and is packed before it is read.
 */
#define MEMBER_END "\n@@@@\n"
Bytes pack_members(Arena *arena, Bytes listing);

/* The side file of a model that is compiled on first use, and what that model makes of another. */
Bytes genuine_weights(void);
bool run_with_weights(Bytes weights);

/* The input is /proc/self/cgroup, /proc/self/mountinfo and the quota files of both versions, each
 * with MEMBER_END after it. */
bool finds_cpu_quota(Bytes listing);

/* As load_and_call. */
bool load_file_and_call(const char *path);
/* Loads the script from a folder that also holds models. */
bool run_beside_models(Bytes script);
