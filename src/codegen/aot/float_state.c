#include "codegen/aot/float_state.h"

#include <stddef.h>

#include "codegen/frame.h"

/* Only MXCSR matters: neither compiled code nor what it imports uses the x87 unit. Its low six bits
 * are the flags, and 0x1f80 (8064) is the default of the rest. */
static const char x86_64_state[] = "declare void @llvm.x86.sse.stmxcsr(ptr)\n"
                                   "declare void @llvm.x86.sse.ldmxcsr(ptr)\n"

                                   "define internal void @float.enter(ptr %state) alwaysinline {\n"
                                   "  call void @llvm.x86.sse.stmxcsr(ptr %state)\n"
                                   "  %found = load i32, ptr %state\n"
                                   "  %flags = and i32 %found, 63\n"
                                   "  %wanted = or i32 %flags, 8064\n"
                                   "  %is_default = icmp eq i32 %found, %wanted\n"
                                   "  br i1 %is_default, label %done, label %reset\n"
                                   "reset:\n"
                                   "  %word = getelementptr i64, ptr %state, i64 1\n"
                                   "  store i32 %wanted, ptr %word\n"
                                   "  call void @llvm.x86.sse.ldmxcsr(ptr %word)\n"
                                   "  br label %done\n"
                                   "done:\n"
                                   "  ret void\n"
                                   "}\n"

                                   "define internal void @float.leave(ptr %state) alwaysinline {\n"
                                   "  call void @llvm.x86.sse.ldmxcsr(ptr %state)\n"
                                   "  ret void\n"
                                   "}\n";

/* The state is FPCR, whose default is 0, and then FPSR. */
static const char aarch64_state[] =
    "define internal void @float.switch(i64 %from, i64 %to) alwaysinline {\n"
    "  %is_same = icmp eq i64 %from, %to\n"
    "  br i1 %is_same, label %done, label %write\n"
    "write:\n"
    "  call void asm sideeffect \"msr fpcr, $0\", \"r,~{memory}\"(i64 %to)\n"
    "  br label %done\n"
    "done:\n"
    "  ret void\n"
    "}\n"

    "define internal void @float.enter(ptr %state) alwaysinline {\n"
    "  %control = call i64 asm sideeffect \"mrs $0, fpcr\", \"=r,~{memory}\"()\n"
    "  %status = call i64 asm sideeffect \"mrs $0, fpsr\", \"=r,~{memory}\"()\n"
    "  %second = getelementptr i64, ptr %state, i64 1\n"
    "  store i64 %control, ptr %state\n"
    "  store i64 %status, ptr %second\n"
    "  call void @float.switch(i64 %control, i64 0)\n"
    "  ret void\n"
    "}\n"

    "define internal void @float.leave(ptr %state) alwaysinline {\n"
    "  %second = getelementptr i64, ptr %state, i64 1\n"
    "  %control = load i64, ptr %state\n"
    "  %status = load i64, ptr %second\n"
    "  call void asm sideeffect \"msr fpsr, $0\", \"r,~{memory}\"(i64 %status)\n"
    "  call void @float.switch(i64 0, i64 %control)\n"
    "  ret void\n"
    "}\n";

/* A callback is a function and its first argument. A task runs in whatever state its thread has, so
 * it enters ours on its own. */
static const char callbacks[] =
    "%callback = type {ptr, ptr}\n"
    "%host = type {[2 x i64], %callback, %callback}\n"

    "define internal void @callback.set(ptr %at, ptr %function, ptr %context) alwaysinline {\n"
    "  %second = getelementptr ptr, ptr %at, i64 1\n"
    "  store ptr %function, ptr %at\n"
    "  store ptr %context, ptr %second\n"
    "  ret void\n"
    "}\n"

    "define internal void @host.describe(ptr %host, ptr %parallel_for, ptr %pool,\n"
    "                                    ptr %allocate, ptr %allocator) alwaysinline {\n"
    "  %threads = getelementptr %host, ptr %host, i32 0, i32 1\n"
    "  %memory = getelementptr %host, ptr %host, i32 0, i32 2\n"
    "  call void @callback.set(ptr %threads, ptr %parallel_for, ptr %pool)\n"
    "  call void @callback.set(ptr %memory, ptr %allocate, ptr %allocator)\n"
    "  ret void\n"
    "}\n"

    "define internal void @host.task(ptr %at, i64 %index) {\n"
    "  %state = alloca [2 x i64]\n"
    "  %callback = load %callback, ptr %at\n"
    "  %kernel = extractvalue %callback %callback, 0\n"
    "  %argument = extractvalue %callback %callback, 1\n"
    "  call void @float.enter(ptr %state)\n"
    "  call void %kernel(ptr %argument, i64 %index)\n"
    "  call void @float.leave(ptr %state)\n"
    "  ret void\n"
    "}\n"

    "define internal void @host.parallel_for(ptr %host, ptr %kernel, ptr %argument, i64 %count) {\n"
    "  %task = alloca %callback\n"
    "  call void @callback.set(ptr %task, ptr %kernel, ptr %argument)\n"
    "  %at = getelementptr %host, ptr %host, i32 0, i32 1\n"
    "  %callback = load %callback, ptr %at\n"
    "  %parallel_for = extractvalue %callback %callback, 0\n"
    "  %pool = extractvalue %callback %callback, 1\n"
    "  call void @float.leave(ptr %host)\n"
    "  call void %parallel_for(ptr %pool, ptr @host.task, ptr %task, i64 %count)\n"
    "  call void @float.enter(ptr %host)\n"
    "  ret void\n"
    "}\n"

    "define internal ptr @host.allocate(ptr %host, i64 %slot, i64 %bytes) {\n"
    "  %at = getelementptr %host, ptr %host, i32 0, i32 2\n"
    "  %callback = load %callback, ptr %at\n"
    "  %allocate = extractvalue %callback %callback, 0\n"
    "  %allocator = extractvalue %callback %callback, 1\n"
    "  call void @float.leave(ptr %host)\n"
    "  %memory = call ptr %allocate(ptr %allocator, i64 %slot, i64 %bytes)\n"
    "  call void @float.enter(ptr %host)\n"
    "  ret ptr %memory\n"
    "}\n";

void write_float_state(Text *text, const Target *target) {
    text_append(text, target->architecture == ARCHITECTURE_X86_64 ? x86_64_state : aarch64_state);
    text_append(text, callbacks);
    text_format(text,
                "define internal i32 @host.kernel(ptr %%kernel, ptr %%inputs, i64 %%input_count,\n"
                "    ptr %%outputs, i64 %%output_count, ptr %%frame) {\n"
                "  %%at = getelementptr i8, ptr %%frame, i64 %zu\n"
                "  %%host = load ptr, ptr %%at\n"
                "  call void @float.leave(ptr %%host)\n"
                "  %%status = call i32 %%kernel(ptr null, ptr %%inputs, i64 %%input_count,\n"
                "      ptr %%outputs, i64 %%output_count)\n"
                "  call void @float.enter(ptr %%host)\n"
                "  ret i32 %%status\n"
                "}\n",
                offsetof(Frame, pool));
}
