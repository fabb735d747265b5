/* The files of a compiled model. Each is a list of pieces, so that weights go from the model's
 * memory to the disk without a copy. */
#pragma once

#include "codegen/aot/interface.h"

typedef VECTOR(Bytes) Pieces;

/* The constants at their offsets, after the header if they go in a file of their own. */
Pieces weights_pieces(const Interface *interface);
/* The object, with the weights in place of the stub that LLVM emitted for their section. */
Pieces object_pieces(const Interface *interface, Bytes object);
/* A static library that holds the object, and defines `symbols`: names, each ending in a zero. */
Pieces archive_pieces(const Interface *interface, Pieces object, Bytes symbols);

/* Runs the system's linker, which $IRJIT_LINKER may name. */
void link_shared_library(const Interface *interface, const char *object_path, const char *path);
