/* Reads what ir/print.h writes, and what PyTorch prints. docs/ir-text.md describes the form. */
#pragma once

#include "frontend/model.h"
#include "support/file.h"

/* Reads one or more graphs into `arena`, keeping neither `path` nor `text`. An unnamed graph is the
 * function `main`. The entry is `main`, `forward`, or the one function that no other calls. */
Model ir_text_load(Arena *arena, const char *path, Bytes text);

/* The same for text from a trusted source, which may also hold what no model may: primitives that
 * check no bounds, fused groups, and the library's helpers. */
Model ir_text_parse(Arena *arena, const char *path, Bytes text);
