/* The files of a compiled model. Each is a list of pieces, so that weights go from the model's
 * memory to the disk without a copy. */
#pragma once

#include "codegen/aot/interface.h"

typedef VECTOR(Bytes) Pieces;
typedef VECTOR(const char *) NameList;

void append_pieces(Arena *arena, Pieces *pieces, Pieces more);

/* The constants at their offsets, after the header if they go in a file of their own. */
Pieces weights_pieces(const Interface *interface);
/* In 64-bit ELF, LLVM emits a stub for the weights' section. Elsewhere it gets them joined. */
bool has_weights_stub(const Interface *interface);
Bytes joined_weights(const Interface *interface);
/* The object, with the weights in place of any stub. */
Pieces object_pieces(const Interface *interface, Bytes object);
/* A static library that holds the object, which defines `symbols`. */
Pieces archive_pieces(const Interface *interface, Pieces object, NameList symbols);

/* The one that $IRJIT_LINKER names, or the platform's. Fails if the platform has no .so. */
const char *choose_linker(Arena *arena, const Platform *platform);
void link_shared_library(const Interface *interface, const char *object_path, const char *path,
                         const char *soname);
