/* The ZIP file around either kind of archive. Its members lie under one folder, whose name is left
 * out here. A storage is a member of raw bytes, and a tensor is a window on one. */
#pragma once

#include "frontend/tensor_file/zip_archive.h"
#include "ir/tensor.h"
#include "support/map.h"
#include "support/vector.h"

typedef struct {
    Arena *arena; /* holds what is read, and one reference to each tensor */
    ZipArchive *zip;
    VECTOR(const char *) names; /* by index in the ZIP file */
    Map members;                /* from a name to its place in `names` */
    Map tensors;                /* the storages and windows made so far */
    Map windows;                /* for each storage, a list of those on it */
} Container;

typedef struct {
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_RANK];
    int64_t offset;
    bool is_negated; /* its elements are the negatives of those that are stored */
    bool is_conjugated;
} Window;

Container *container_open(Arena *arena, Bytes bytes);
bool container_has(const Container *container, const char *name);
Bytes container_read(Container *container, const char *name);
/* A member of one line, without its end; or NULL if there is none. */
const char *container_text(Container *container, const char *name);
/* Fails unless the window lies within the storage. Equal windows give one tensor, and
 * those on one storage share its buffer. */
Tensor *container_tensor(Container *container, const char *storage, const Window *window);
