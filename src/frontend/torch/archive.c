#include "frontend/torch/archive.h"

Model torch_archive_load(Arena *arena, Registry *registry, const char *path, Bytes bytes) {
    (void)arena;
    (void)registry;
    (void)bytes;
    fail_in_file(ERROR_UNSUPPORTED, path, "PyTorch's archives cannot be read yet");
}
