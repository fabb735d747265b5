/* A platform is what a triple names: an architecture, and the system whose rules an object keeps.
 */
#pragma once

#include "ir/dtype.h"
#include "support/arena.h"

typedef enum {
    ARCHITECTURE_X86_64,
    ARCHITECTURE_AARCH64,
    ARCHITECTURE_ARM,
    ARCHITECTURE_CORTEX_M,
    ARCHITECTURE_WASM32,
} Architecture;

typedef enum {
    SYSTEM_NONE,
    SYSTEM_LINUX,
    SYSTEM_ANDROID,
    SYSTEM_WINDOWS,
    SYSTEM_MACOS,
    SYSTEM_IOS,
    SYSTEM_WASI,
} System;

typedef enum { OBJECT_ELF, OBJECT_COFF, OBJECT_MACH_O, OBJECT_WASM } ObjectFormat;

typedef struct {
    Architecture architecture;
    System system;
    ObjectFormat format;
    const char *triple;     /* in LLVM's spelling */
    const char *gnu_prefix; /* of the name of its cross compiler, or NULL */
    DType size_dtype;       /* of a size_t, and as wide as a pointer */
} Platform;

/* A NULL triple is the host's. Fails on one that we do not support. */
Platform platform_lookup(Arena *arena, const char *triple);
