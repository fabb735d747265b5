/* Hugging Face's .safetensors format. */
#pragma once

#include "frontend/tensor_file/mapping.h"
#include "frontend/tensor_file/tensor_file.h"

/* Keeps `*current` at the name of the tensor being read, for the caller's messages. */
NamedTensors safetensors_parse(Arena *arena, const Mapping *file, const char **current);

typedef struct {
    const char *tensor;
    const char *file; /* relative to the index */
} ShardEntry;

typedef struct {
    ShardEntry *items;
    size_t count;
} ShardIndex;

bool safetensors_is_index(Bytes bytes);
ShardIndex safetensors_parse_index(Arena *arena, Bytes bytes);
