/* Hugging Face's .safetensors format. */
#pragma once

#include "frontend/tensor_file/mapping.h"
#include "frontend/tensor_file/tensor_file.h"

/* Keeps `*current` at the name of the tensor being read, for the caller's messages. */
NamedTensors safetensors_parse(Arena *arena, const Mapping *file, const char **current);
