/* PyTorch's archives: torch.jit.save (.pt) and torch.export.save (.pt2). */
#pragma once

#include "frontend/model.h"
#include "frontend/operators/registry.h"
#include "support/file.h"

/* Tells the two kinds apart by their content. The methods of `self` are the unit's functions named
 * "CLASS.method", where CLASS is `self->class_name`. */
Model torch_archive_load(Arena *arena, Registry *registry, const char *path, Bytes bytes);
