/* Profiled code adds up the CPU's time stamps around each kernel. Timing whole runs with both that
 * counter and the clock turns them into seconds. */
#include <time.h>

#include "runtime/program/private.h"
#include "support/memory.h"

static int64_t read_ticks(void) {
#if defined(__aarch64__)
    int64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return (int64_t)__builtin_ia32_rdtsc();
#endif
}

static int64_t read_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int32_t program_call_profiled(const Program *program, Frame *frame) {
    Timings *timings = program->timings;
    size_t kernel_count = program->schedule->kernel_calls.count;
    frame->kernel_ticks = memory_allocate_zeroed(kernel_count * sizeof(uint64_t));
    int64_t start = read_nanoseconds();
    int64_t start_ticks = read_ticks();
    int32_t status = program->code.entry(frame);
    int64_t end = read_nanoseconds();
    timings->ticks += read_ticks() - start_ticks;
    timings->nanoseconds += end - start;
    timings->run_count++;
    for (size_t i = 0; i < kernel_count; i++)
        timings->kernel_ticks[i] += (int64_t)frame->kernel_ticks[i];
    for (size_t i = 0; i < program->graph->variables.count; i++)
        timings->variables[i] = frame->variables[i];
    memory_free(frame->kernel_ticks);
    return status;
}

Profile program_profile(Arena *arena, const Program *program) {
    const Schedule *schedule = program->schedule;
    const Timings *timings = program->timings;
    int64_t *variables = NEW_ARRAY(arena, int64_t, schedule->graph->variables.count);
    for (size_t i = 0; i < program->graph->variables.count; i++)
        variables[i] = timings ? timings->variables[i] : program->graph->variables.items[i].hint;
    int64_t ticks = timings ? timings->ticks : 0;
    double seconds_per_tick = ticks ? 1e-9 * (double)timings->nanoseconds / (double)ticks : 0;

    KernelProfile *kernels = NEW_ARRAY(arena, KernelProfile, schedule->kernel_calls.count);
    for (size_t i = 0; i < schedule->kernel_calls.count; i++) {
        const KernelCall *call = &schedule->kernel_calls.items[i];
        kernels[i] = (KernelProfile){
            .name = call->name,
            .node = call->node,
            .seconds = ticks ? seconds_per_tick * (double)timings->kernel_ticks[i] : 0,
            .flops = size_evaluate(call->flops, variables),
            .bytes = size_evaluate(call->bytes, variables),
        };
    }
    return (Profile){kernels, schedule->kernel_calls.count, timings ? timings->run_count : 0};
}

void program_reset_profile(const Program *program) {
    Timings *timings = program->timings;
    if (!timings)
        return;
    timings->run_count = 0;
    for (size_t i = 0; i < program->schedule->kernel_calls.count; i++)
        timings->kernel_ticks[i] = 0;
}
