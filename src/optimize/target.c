/* Code is built for an instruction set, which is a short list of features that a compiled model can
 * check for at run time, and tuned for a CPU. */
#include "optimize/target.h"

#include <string.h>
#include <unistd.h>

#include "support/memory.h"
#include "support/text.h"

#define V1_FEATURES "+sse2"
#define V2_FEATURES V1_FEATURES ",+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt"
#define V3_FEATURES V2_FEATURES ",+avx,+avx2,+fma,+f16c,+bmi,+bmi2"
#define V4_FEATURES V3_FEATURES ",+avx512f,+avx512cd,+avx512bw,+avx512dq,+avx512vl"

typedef enum { SET_V1, SET_V2, SET_V3, SET_V4, SET_NEON } SetName;

typedef struct {
    Architecture architecture;
    int level;
    const char *features;
    const char *dot_product; /* the feature that adds it, if any can */
    int vector_bytes;
    int vector_registers;
} InstructionSet;

static const InstructionSet sets[] = {
    [SET_V1] = {ARCHITECTURE_X86_64, 1, V1_FEATURES, NULL, 16, 16},
    [SET_V2] = {ARCHITECTURE_X86_64, 2, V2_FEATURES, NULL, 16, 16},
    [SET_V3] = {ARCHITECTURE_X86_64, 3, V3_FEATURES, "+avxvnni", 32, 16},
    [SET_V4] = {ARCHITECTURE_X86_64, 4, V4_FEATURES, "+avx512vnni", 64, 32},
    [SET_NEON] = {ARCHITECTURE_AARCH64, 0, "+neon", "+dotprod", 16, 32},
};

typedef struct {
    const char *name; /* LLVM's */
    const char *alias;
    SetName set;
    bool has_dot_product;
    size_t l1_kilobytes;
    size_t l2_kilobytes;
} Cpu;

/* The first row of an architecture is its baseline. */
static const Cpu cpus[] = {
    {"x86-64", "sse2", SET_V1, false, 32, 256},
    {"x86-64-v2", "sse4", SET_V2, false, 32, 256},
    {"x86-64-v3", "avx2", SET_V3, false, 32, 256},
    {"x86-64-v4", "avx512", SET_V4, false, 32, 1024},
    {"nehalem", NULL, SET_V2, false, 32, 256},
    {"sandybridge", NULL, SET_V2, false, 32, 256},
    {"haswell", "core-avx2", SET_V3, false, 32, 256},
    {"broadwell", NULL, SET_V3, false, 32, 256},
    {"skylake", NULL, SET_V3, false, 32, 256},
    {"alderlake", "raptorlake", SET_V3, true, 32, 1024},
    {"skylake-avx512", NULL, SET_V4, false, 32, 1024},
    {"cascadelake", NULL, SET_V4, true, 32, 1024},
    {"icelake-client", "tigerlake", SET_V4, true, 48, 512},
    {"icelake-server", NULL, SET_V4, true, 48, 1280},
    {"sapphirerapids", "emeraldrapids", SET_V4, true, 48, 2048},
    {"znver1", NULL, SET_V3, false, 32, 512},
    {"znver2", NULL, SET_V3, false, 32, 512},
    {"znver3", NULL, SET_V3, false, 32, 512},
    {"znver4", "znver5", SET_V4, true, 32, 1024},
    {"generic", "neon", SET_NEON, false, 32, 512},
    {"cortex-a53", NULL, SET_NEON, false, 32, 256},
    {"cortex-a55", NULL, SET_NEON, true, 32, 256},
    {"cortex-a72", NULL, SET_NEON, false, 32, 512},
    {"cortex-a76", NULL, SET_NEON, true, 64, 512},
    {"cortex-a78", NULL, SET_NEON, true, 64, 512},
    {"neoverse-n1", NULL, SET_NEON, true, 64, 1024},
    {"neoverse-n2", NULL, SET_NEON, true, 64, 1024},
    {"neoverse-v1", NULL, SET_NEON, true, 64, 1024},
    {"neoverse-v2", NULL, SET_NEON, true, 64, 1024},
    {"apple-m1", NULL, SET_NEON, true, 64, 2048},
};

static const struct {
    const char *name;
    const char *alias;
    const char *triple;
} architectures[] = {
    [ARCHITECTURE_X86_64] = {"x86_64", "amd64", "x86_64-unknown-linux-gnu"},
    [ARCHITECTURE_AARCH64] = {"aarch64", "arm64", "aarch64-unknown-linux-gnu"},
};

#if defined(__aarch64__)
static const Architecture host_architecture = ARCHITECTURE_AARCH64;
#else
static const Architecture host_architecture = ARCHITECTURE_X86_64;
#endif

static Architecture parse_triple(Arena *arena, const char *triple) {
    const char *machine = arena_substring(arena, triple, strcspn(triple, "-"));
    bool is_elf = !strchr(triple, '-') || strstr(triple, "-linux") || strstr(triple, "-elf");
    for (size_t i = 0; is_elf && i < COUNT_OF(architectures); i++)
        if (!strcmp(machine, architectures[i].name) || !strcmp(machine, architectures[i].alias))
            return (Architecture)i;
    fail(ERROR_INVALID,
         "unknown target '%s'; the targets are x86_64-linux-gnu and aarch64-linux-gnu", triple);
}

static Cpu find_cpu(Arena *arena, Architecture architecture, const char *name) {
    bool is_baseline = !name || !strcmp(name, "baseline") || !strcmp(name, "generic");
    Text known = {.arena = arena};
    for (const Cpu *cpu = cpus; cpu < cpus + COUNT_OF(cpus); cpu++) {
        if (sets[cpu->set].architecture != architecture)
            continue;
        if (is_baseline || !strcmp(name, cpu->name) || (cpu->alias && !strcmp(name, cpu->alias)))
            return *cpu;
        text_format(&known, "%s%s", known.length ? ", " : "", cpu->name);
    }
    fail(ERROR_INVALID, "unknown CPU '%s' for %s; the choices are %s", name,
         architectures[architecture].name, text_string(&known));
}

/* `available` has a comma at each end. */
static bool has_features(Arena *arena, const char *available, const char *wanted) {
    while (*wanted) {
        int length = (int)strcspn(wanted, ",");
        if (!strstr(available, arena_format(arena, ",%.*s,", length, wanted)))
            return false;
        wanted += length + (wanted[length] == ',');
    }
    return true;
}

static size_t cache_kilobytes(int name, size_t otherwise) {
    long bytes = sysconf(name);
    return bytes >= 16384 ? (size_t)bytes / 1024 : otherwise;
}

static Cpu detect_host(Arena *arena, HostCpu host) {
    const char *available = arena_format(arena, ",%s,", host.features);

    Cpu cpu = find_cpu(arena, host_architecture, NULL);
    cpu.name = host.name;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].architecture == host_architecture &&
            has_features(arena, available, sets[i].features))
            cpu.set = (SetName)i;
    const char *dot_product = sets[cpu.set].dot_product;
    cpu.has_dot_product = dot_product && has_features(arena, available, dot_product);
    cpu.l1_kilobytes = cache_kilobytes(_SC_LEVEL1_DCACHE_SIZE, cpu.l1_kilobytes);
    cpu.l2_kilobytes = cache_kilobytes(_SC_LEVEL2_CACHE_SIZE, cpu.l2_kilobytes);
    return cpu;
}

const Target *target_lookup(Arena *arena, const char *triple, const char *cpu_name,
                            HostCpu (*query_host)(Arena *arena)) {
    Architecture architecture = triple ? parse_triple(arena, triple) : host_architecture;
    bool is_host = architecture == host_architecture && (!cpu_name || !strcmp(cpu_name, "native"));
    Cpu cpu =
        is_host ? detect_host(arena, query_host(arena)) : find_cpu(arena, architecture, cpu_name);
    const InstructionSet *set = &sets[cpu.set];
    bool is_modern = cpu.set >= SET_V3;
    Target target = {
        .architecture = architecture,
        .triple = architectures[architecture].triple,
        .cpu = cpu.name,
        /* prefetchw needs no check: the few CPUs with AVX2 that lack it do nothing. */
        .features = arena_format(arena, "%s%s%s%s", set->features,
                                 set->level >= 3 ? ",+prfchw" : "", cpu.has_dot_product ? "," : "",
                                 cpu.has_dot_product ? set->dot_product : ""),
        .level = set->level,
        .vector_bytes = set->vector_bytes,
        .vector_registers = set->vector_registers,
        .has_fma = is_modern,
        .has_rounding = cpu.set != SET_V1,
        .has_half_casts = is_modern,
        .has_dot_product = cpu.has_dot_product,
        .l1_bytes = cpu.l1_kilobytes * 1024,
        .l2_bytes = cpu.l2_kilobytes * 1024,
    };
    return COPY_ARRAY(arena, Target, &target, 1);
}

bool has_masked_loads(const Target *target, DType dtype) {
    return target->level >= (dtype_size(dtype) >= sizeof(float) ? 3 : 4);
}
