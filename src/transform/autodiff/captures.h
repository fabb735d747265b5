/* Which values the forward pass keeps for the backward pass, and which that computes again. */
#pragma once

#include "transform/autodiff/differentiate.h"

/* `joint` is a forward pass followed by a backward one, without markers or dead code. The nodes of
 * the first have ids below `forward_node_count`. Gives the values to keep, in order.
 * Parameters are free, and never among them. */
CaptureVector choose_captures(Arena *arena, const Graph *joint, uint32_t forward_node_count);
