/* An object's calls to its host, which run in the host's own floating-point state. */
#include "codegen/aot/entry.h"

/* The words of the record that a Frame's `pool` and `allocator` point to. The saved state is first.
 */
enum {
    STATE_WORDS = 2,
    HOST_PARALLEL_FOR = STATE_WORDS,
    HOST_POOL,
    HOST_ALLOCATE,
    HOST_ALLOCATOR,
    HOST_WORDS
};

static LLVMValueRef call_host(Code *code, LLVMValueRef host, LLVMTypeRef result,
                              LLVMValueRef function, const LLVMValueRef *arguments, size_t count) {
    leave_float_state(code, host);
    LLVMValueRef value = code_call(code, result, function, arguments, count);
    enter_float_state(code, host);
    return value;
}

/* (a kernel and its argument, index). A task starts in whatever state its thread has. */
static void emit_task(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef saved = local_words(code, STATE_WORDS);
    LLVMValueRef kernel = load_pointer(code, parameters[0], 0);
    LLVMValueRef argument = load_pointer(code, parameters[0], 1);
    enter_float_state(code, saved);
    code_call(code, NULL, kernel, ARGUMENTS(argument, parameters[1]));
    leave_float_state(code, saved);
}

/* The next three have the types of a Frame's callbacks. */
static void emit_parallel_for(Code *code, const void *unused, const LLVMValueRef *parameters) {
    LLVMValueRef host = parameters[0];
    LLVMValueRef closure = local_words(code, 2);
    store_word(code, closure, 0, parameters[1]);
    store_word(code, closure, 1, parameters[2]);
    LLVMValueRef task =
        routine(code, NULL, "host.task", emit_task, unused, ARGUMENTS(closure, parameters[3]));
    LLVMValueRef pool = load_pointer(code, host, HOST_POOL);
    call_host(code, host, NULL, load_pointer(code, host, HOST_PARALLEL_FOR),
              ARGUMENTS(pool, task, closure, parameters[3]));
}

static void emit_allocate(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef host = parameters[0];
    LLVMValueRef allocate = load_pointer(code, host, HOST_ALLOCATE);
    LLVMValueRef allocator = load_pointer(code, host, HOST_ALLOCATOR);
    return_if(code, exceeds_memory(code, parameters[2]), LLVMConstNull(code->pointer));
    LLVMBuildRet(code->builder,
                 call_host(code, host, code->pointer, allocate,
                           ARGUMENTS(allocator, parameters[1], to_size_t(code, parameters[2]))));
}

static void emit_host_kernel(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef host = load_pointer(code, parameters[5], FRAME_WORD(pool));
    LLVMValueRef status = call_host(code, host, code->i32, parameters[0],
                                    ARGUMENTS(LLVMConstNull(code->pointer), parameters[1],
                                              to_size_t(code, parameters[2]), parameters[3],
                                              to_size_t(code, parameters[4])));
    LLVMBuildRet(code->builder, status);
}

LLVMValueRef connect_host(const EntryPoint *entry, LLVMValueRef frame) {
    Code *code = entry->code;
    LLVMValueRef pointer = LLVMConstNull(code->pointer); /* these two stand for their types */
    LLVMValueRef word = code_int(code, 0);
    LLVMValueRef host = local_words(code, HOST_WORDS);
    store_word(code, host, HOST_PARALLEL_FOR, entry_argument(entry, "parallel_for"));
    store_word(code, host, HOST_POOL, entry_argument(entry, "pool"));
    store_word(code, frame, FRAME_WORD(pool), host);
    store_word(code, frame, FRAME_WORD(parallel_for),
               routine(code, NULL, "host.parallel_for", emit_parallel_for, NULL,
                       ARGUMENTS(pointer, pointer, pointer, word)));
    if (entry_argument(entry, "allocate")) {
        store_word(code, host, HOST_ALLOCATE, entry_argument(entry, "allocate"));
        store_word(code, host, HOST_ALLOCATOR, entry_argument(entry, "allocator"));
        store_word(code, frame, FRAME_WORD(allocator), host);
        store_word(code, frame, FRAME_WORD(allocate),
                   routine(code, code->pointer, "host.allocate", emit_allocate, NULL,
                           ARGUMENTS(pointer, word, word)));
    }
    if (entry->interface->schedule->host_calls.count)
        store_word(code, frame, FRAME_WORD(call_host_kernel),
                   routine(code, code->i32, "host.kernel", emit_host_kernel, NULL,
                           ARGUMENTS(pointer, pointer, word, pointer, word, pointer)));
    return host;
}
