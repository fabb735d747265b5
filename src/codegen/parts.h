/* LLVM's back end works on one thread, so the JIT deals a large module's functions into parts, and
 * compiles each to an object file of its own. The parts depend on the module alone, and not on the
 * number of threads. */
#pragma once

#include "codegen/object.h"

/* The object files, one after another, in the compilation's arena. `bitcode` is the module's. */
Bytes compile_in_parts(Compilation *compilation, Bytes bitcode, int thread_count);
/* Takes the first object file off such code. */
Bytes take_part(Bytes *code);
