/* The content of a file, which stays in place for as long as a tensor points into it. */
#pragma once

#include "ir/tensor.h"
#include "support/file.h"

typedef enum {
    MAPPING_SNAPSHOT, /* a private copy, so that the file may change or go */
    MAPPING_ORIGINAL,
} MappingMode;

typedef struct {
    Bytes bytes;
    Tensor *owner; /* holds the mapping; NULL for bytes that are only borrowed */
    MappingMode mode;
} Mapping;

/* The arena holds one reference. */
Mapping mapping_open(Arena *arena, const char *path, MappingMode mode);

/* A new reference to the contiguous tensor that `part` of the mapping holds. It is a copy if the
 * part is small and misaligned, or only borrowed. Fails unless the part has just the tensor's size.
 */
Tensor *mapping_tensor(const Mapping *mapping, Bytes part, DType dtype, int rank,
                       const int64_t *sizes);

/* Says that the part has been copied, so that it stops counting towards the resident memory. */
void mapping_forget(const Mapping *mapping, Bytes part);

/* The real path of a file that a model names; `what` is its role, for messages. A model may read
 * only what is under its own folder. In a cache of links it has two: the one that it was named in,
 * and the one where its link leads. */
const char *path_beside(Arena *arena, const char *model, const char *location, const char *what);
