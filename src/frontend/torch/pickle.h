/* Reads the pickles in PyTorch's archives. It builds data only: of the names that a pickle may
 * call, it knows a fixed few, and refuses all others. */
#pragma once

#include "frontend/torch/container.h"
#include "ir/datum.h"

/* The tree lives in `arena`, which holds its tensors. `folder` is where their storages are in the
 * container, such as "data/". An enumeration's member is its value, and a device is "cpu". */
Datum pickle_read(Arena *arena, Container *container, const char *folder, Bytes pickle);
