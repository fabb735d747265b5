/* From an LLVM module to object code: the one path of the JIT, the disk cache and `irc compile`. */
#pragma once

#include <llvm-c/TargetMachine.h>

#include "codegen/codegen.h"

/* A module with a context and a target machine of its own. It holds a session of LLVM for the
 * thread that made it. */
typedef struct {
    Arena *arena;
    const Target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMTargetMachineRef machine;
    LLVMMemoryBufferRef output;
    char problem[512]; /* the first error that LLVM reported */
} Compilation;

/* With an empty module. It lives as long as the arena, and so does all that it returns. */
Compilation *compilation_create(Arena *arena, const Target *target);
/* The functions that have no target yet are for this one, of the same platform. */
void compilation_assign(Compilation *compilation, const Target *target);
/* Once the module is complete: verifies it, and gives its functions the target's attributes. */
void compilation_seal(Compilation *compilation);
Bytes compilation_bitcode(Compilation *compilation);
/* Changes with whatever changes the code: the bitcode, LLVM's version and our passes. */
CodeKey key_of_bitcode(Bytes bitcode);

size_t count_instructions(LLVMValueRef function);
/* A bound on the memory that LLVM takes. */
size_t bytes_to_compile(LLVMModuleRef module);
/* After the passes, the function goes the back end's quick way, which gives slower code. */
void mark_as_cold(LLVMValueRef function);

/* Each of these runs the passes first, so a compilation takes only one of them. */
Bytes compilation_emit(Compilation *compilation, LLVMCodeGenFileType type);
/* The two halves of compilation_emit. The first never fails, and may run on any thread. */
void compilation_generate(Compilation *compilation, LLVMCodeGenFileType type);
Bytes compilation_output(const Compilation *compilation);
void compilation_print(Compilation *compilation, Text *text);
/* An object file that exports every function, so that the loader can name each for perf. */
Bytes compilation_emit_loadable(Compilation *compilation);
