#include "codegen/target.h"

#include "codegen/object.h"
#include "support/memory.h"

enum { DETECTION_BYTES = 2 << 20 }; /* so that malloc can grow its heap for LLVM's strings */

static HostCpu query_host(Arena *arena) {
    memory_require_room(DETECTION_BYTES);
    char *name = LLVMGetHostCPUName();
    arena_defer(arena, dispose_llvm_message, name);
    char *features = LLVMGetHostCPUFeatures();
    arena_defer(arena, dispose_llvm_message, features);
    return (HostCpu){name, features};
}

const Target *target_find(Arena *arena, const char *triple, const char *cpu) {
    return target_lookup(arena, triple, cpu, query_host);
}
