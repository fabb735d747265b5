/* From a schedule to native code in this process, or to text. This header names nothing of LLVM's,
 * so that the runtime can include it. */
#pragma once

#include "codegen/frame.h"
#include "optimize/schedule.h"
#include "support/file.h"

/* As target_lookup, asking LLVM about the host's CPU where that is the one meant. */
const Target *target_find(Arena *arena, const char *triple, const char *cpu);
/* The same for a list of CPUs with commas, which are joined. */
TargetList targets_find(Arena *arena, const char *triple, const char *cpus);

/* How a result of the graph reaches the caller; see `outputs` in frame.h. */
typedef enum {
    RESULT_FIXED,    /* its sizes are constants */
    RESULT_SYMBOLIC, /* its sizes follow from the parameter variables */
    RESULT_LATE,     /* its sizes depend on data */
    RESULT_UPDATE,
} ResultKind;

ResultKind classify_result(const Graph *graph, size_t index);

typedef struct {
    uint64_t low;
    uint64_t high;
} CodeKey;

/* Keeps object code between compilations. A miss or a lost entry only costs time. */
typedef struct {
    /* The code lives as long as the arena. Its size is 0 on a miss. */
    Bytes (*find)(void *context, Arena *arena, CodeKey key);
    void (*store)(void *context, CodeKey key, Bytes code);
    void *context;
} CodeCache;

typedef struct {
    CompileOptions compile;
    const CodeCache *cache; /* or NULL */
    int thread_count;       /* the most that may compile; 0 is 1 */
    bool perf_map;          /* list the kernels in /tmp/perf-PID.map, where perf looks for them */
} ProgramOptions;

typedef struct {
    int32_t (*entry)(Frame *frame);
    size_t bytes;
    bool was_cached;
} LoadedCode;

/* Compiles the schedule, or finds its code in the cache, and loads that. It is unloaded with the
 * arena. */
LoadedCode codegen_load(Arena *arena, const Schedule *schedule, const ProgramOptions *options);

typedef enum { DUMP_FUSED, DUMP_LLVM, DUMP_ASSEMBLY } DumpStage;

/* Compiles the graph as far as the stage, and appends what that gives. */
void codegen_dump(Text *text, const Graph *graph, const CompileOptions *options, DumpStage stage);
