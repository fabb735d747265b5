/* Each load has a JIT instance of its own. That costs little beside a compilation, and leaves no
 * shared state to lock, to name symbols apart in, or to clean after a fork. */
#include "codegen/loader.h"

#include <fcntl.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Object.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "codegen/llvm_session.h"
#include "support/float_state.h"
#include "support/memory.h"

/* Bounds on the memory that linking takes. */
enum { LINKER_BYTES = 4 << 20, LINKED_BYTES_A_BYTE = 16 };

struct Loader {
    LLVMOrcLLJITRef jit;
    size_t bytes;      /* of all its objects */
    char problem[256]; /* the first error, which says more than the failed lookup that follows */
};

/* Given by address, because a host that loaded us with RTLD_LOCAL hides libm from ORC's search. */
#define IMPORT(name) {#name, (void (*)(void))(name)}
static const struct {
    const char *name;
    void (*address)(void);
} imports[] = {
    IMPORT(memcpy), IMPORT(memmove), IMPORT(memset), IMPORT(sin),  IMPORT(sinf),
    IMPORT(cos),    IMPORT(cosf),    IMPORT(pow),    IMPORT(fmod), IMPORT(fmodf),
};

static void note_error(void *context, LLVMErrorRef error) {
    Loader *loader = context;
    char *message = LLVMGetErrorMessage(error);
    if (!loader->problem[0])
        snprintf(loader->problem, sizeof loader->problem, "%s", message);
    LLVMDisposeErrorMessage(message);
}

static void check(Loader *loader, LLVMErrorRef error) {
    if (error)
        note_error(loader, error);
    /* A lookup can succeed although an object that its code calls has failed to link. */
    if (loader->problem[0])
        fail(ERROR_INTERNAL, "cannot load the compiled code: %s", loader->problem);
}

static void unload(void *resource) {
    const Loader *loader = resource;
    Guard session;
    if (!loader->jit || !llvm_session_try(&session))
        return;
    FloatScope scope; /* the functions that destroy handles have none of their own */
    float_scope_enter(&scope);
    LLVMErrorRef error = LLVMOrcDisposeLLJIT(loader->jit);
    if (error)
        LLVMConsumeError(error);
    float_scope_leave(&scope);
    guard_release(&session);
}

static void define_imports(Loader *loader) {
    LLVMOrcCSymbolMapPair symbols[COUNT_OF(imports)];
    LLVMJITSymbolFlags flags = {.GenericFlags = LLVMJITSymbolGenericFlagsExported |
                                                LLVMJITSymbolGenericFlagsCallable};
    for (size_t i = 0; i < COUNT_OF(imports); i++)
        symbols[i] = (LLVMOrcCSymbolMapPair){
            LLVMOrcLLJITMangleAndIntern(loader->jit, imports[i].name),
            {(uintptr_t)imports[i].address, flags},
        };
    LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(imports));
    LLVMErrorRef error = LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(loader->jit), unit);
    if (error)
        LLVMOrcDisposeMaterializationUnit(unit);
    check(loader, error);
}

static LLVMMemoryBufferRef copy_object(Bytes object) {
    return LLVMCreateMemoryBufferWithMemoryRangeCopy((const char *)object.data, object.size,
                                                     "irjit");
}

static bool has_room_for_line(int descriptor, const char *name) {
    enum { NUMBERS_BYTES = 40 };
    return file_size_is_allowed(lseek(descriptor, 0, SEEK_END) + NUMBERS_BYTES + strlen(name));
}

void loader_write_perf_map(const Loader *loader, Bytes object) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (descriptor < 0)
        return;
    LLVMMemoryBufferRef buffer = copy_object(object);
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(buffer, NULL, &message);
    LLVMSymbolIteratorRef symbol = binary ? LLVMObjectFileCopySymbolIterator(binary) : NULL;
    for (; symbol && !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol);
         LLVMMoveToNextSymbol(symbol)) {
        const char *name = LLVMGetSymbolName(symbol);
        LLVMOrcExecutorAddress address;
        LLVMErrorRef error = LLVMOrcLLJITLookup(loader->jit, &address, name);
        if (error)
            LLVMConsumeError(error);
        else if (LLVMGetSymbolSize(symbol) && has_room_for_line(descriptor, name))
            dprintf(descriptor, "%lx %lx %s\n", address, LLVMGetSymbolSize(symbol), name);
    }
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeBinary(binary);
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(buffer);
    close(descriptor);
}

Loader *loader_create(Arena *arena, Bytes object) {
    llvm_require_room(LINKER_BYTES);
    Loader *loader = NEW(arena, Loader);
    arena_defer(arena, unload, loader);
    check(loader, LLVMOrcCreateLLJIT(&loader->jit, NULL));
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(loader->jit),
                                            note_error, loader);
    define_imports(loader);
    loader_add(loader, object);
    return loader;
}

void loader_add(Loader *loader, Bytes object) {
    loader->bytes += object.size;
    llvm_require_room(LINKER_BYTES + loader->bytes * LINKED_BYTES_A_BYTE);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(loader->jit);
    check(loader, LLVMOrcLLJITAddObjectFile(loader->jit, library, copy_object(object)));
}

void *loader_find(Loader *loader, const char *name) {
    LLVMOrcExecutorAddress address;
    check(loader, LLVMOrcLLJITLookup(loader->jit, &address, name));
    return (void *)(uintptr_t)address;
}
