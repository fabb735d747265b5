/* What a model's author saved beside it: an archive's extra files, or ONNX's metadata_props. */
#pragma once

#include "support/file.h"
#include "support/map.h"
#include "support/vector.h"

typedef struct {
    const char *key;
    Bytes value; /* any bytes. A zero follows them */
} MetadataEntry;

typedef struct {
    VECTOR(MetadataEntry *) entries; /* in the file's order */
    Map by_key;
} Metadata;

/* Copies both. A key ends at its first zero, and a later value replaces an earlier one. */
void metadata_set(Arena *arena, Metadata *metadata, Bytes key, Bytes value);
