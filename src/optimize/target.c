/* Code is built for an instruction set, which is a short list of features that a compiled model can
 * check for at run time, and tuned for a CPU. */
#include "optimize/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/memory.h"
#include "support/text.h"

#define V1_FEATURES "+sse2"
#define V2_FEATURES V1_FEATURES ",+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt"
#define V3_FEATURES V2_FEATURES ",+avx,+avx2,+fma,+f16c,+bmi,+bmi2"
#define V4_FEATURES V3_FEATURES ",+avx512f,+avx512cd,+avx512bw,+avx512dq,+avx512vl"
#define ARM_FEATURES "+vfp3d16,-d32,-neon"
#define WASM_FEATURES "+simd128,+bulk-memory,+nontrapping-fptoint,+sign-ext"

typedef enum {
    SET_V1,
    SET_V2,
    SET_V3,
    SET_V4,
    SET_NEON,
    SET_VFP3,
    SET_NEON32,
    SET_NEON32_FMA,
    SET_M4,
    SET_M7,
    SET_SIMD128
} SetName;

/* What a CPU may have beyond its instruction set. */
enum { DOT = 1, I8MM = 2, BF16 = 4, EXTENSION_COUNT = 3 };
/* What an instruction set has. */
enum { FMA = 1, ROUNDING = 2, HALF_CASTS = 4, MODERN = FMA | ROUNDING | HALF_CASTS };

typedef struct {
    Architecture architecture;
    int level;
    const char *features;
    int vector_bytes;
    int vector_registers;
    unsigned abilities;
    const char *extensions[EXTENSION_COUNT]; /* the feature that adds each, if any can */
} InstructionSet;

/* Where there are no vectors, LLVM takes ours apart, and four registers stand for one. */
static const InstructionSet sets[] = {
    [SET_V1] = {ARCHITECTURE_X86_64, 1, V1_FEATURES, 16, 16, 0, {NULL}},
    [SET_V2] = {ARCHITECTURE_X86_64, 2, V2_FEATURES, 16, 16, ROUNDING, {NULL}},
    [SET_V3] = {ARCHITECTURE_X86_64, 3, V3_FEATURES, 32, 16, MODERN, {"+avxvnni"}},
    [SET_V4] =
        {ARCHITECTURE_X86_64, 4, V4_FEATURES, 64, 32, MODERN, {"+avx512vnni", NULL, "+avx512bf16"}},
    [SET_NEON] = {ARCHITECTURE_AARCH64, 0, "+neon", 16, 32, MODERN, {"+dotprod", "+i8mm", "+bf16"}},
    [SET_VFP3] = {ARCHITECTURE_ARM, 0, ARM_FEATURES, 16, 8, 0, {NULL}},
    [SET_NEON32] = {ARCHITECTURE_ARM, 0, "+vfp3,+neon", 16, 16, 0, {NULL}},
    [SET_NEON32_FMA] = {ARCHITECTURE_ARM, 0, "+vfp4,+neon", 16, 16, FMA, {NULL}},
    [SET_M4] = {ARCHITECTURE_CORTEX_M, 0, "+vfp4d16sp", 16, 8, 0, {NULL}},
    [SET_M7] = {ARCHITECTURE_CORTEX_M, 0, "+fp-armv8d16", 16, 8, FMA | ROUNDING, {NULL}},
    [SET_SIMD128] = {ARCHITECTURE_WASM32, 0, WASM_FEATURES, 16, 16, ROUNDING, {NULL}},
};

typedef struct {
    const char *name; /* LLVM's */
    const char *alias;
    SetName set;
    unsigned extensions;
    size_t l1_kilobytes;
    size_t l2_kilobytes;
} Cpu;

/* The first row of an architecture is its baseline. A microcontroller has no caches to speak of,
 * but small sizes there keep the kernels' scratch memory small. */
static const Cpu cpus[] = {
    {"x86-64", "sse2", SET_V1, 0, 32, 256},
    {"x86-64-v2", "sse4", SET_V2, 0, 32, 256},
    {"x86-64-v3", "avx2", SET_V3, 0, 32, 256},
    {"x86-64-v4", "avx512", SET_V4, 0, 32, 1024},
    {"nehalem", NULL, SET_V2, 0, 32, 256},
    {"sandybridge", NULL, SET_V2, 0, 32, 256},
    {"haswell", "core-avx2", SET_V3, 0, 32, 256},
    {"broadwell", NULL, SET_V3, 0, 32, 256},
    {"skylake", NULL, SET_V3, 0, 32, 256},
    {"alderlake", "raptorlake", SET_V3, DOT, 32, 1024},
    {"skylake-avx512", NULL, SET_V4, 0, 32, 1024},
    {"cascadelake", NULL, SET_V4, DOT, 32, 1024},
    {"icelake-client", "tigerlake", SET_V4, DOT, 48, 512},
    {"icelake-server", NULL, SET_V4, DOT, 48, 1280},
    {"sapphirerapids", "emeraldrapids", SET_V4, DOT, 48, 2048},
    {"znver1", NULL, SET_V3, 0, 32, 512},
    {"znver2", NULL, SET_V3, 0, 32, 512},
    {"znver3", NULL, SET_V3, 0, 32, 512},
    {"znver4", "znver5", SET_V4, DOT | BF16, 32, 1024},
    {"generic", "neon", SET_NEON, 0, 32, 512},
    {"cortex-a53", NULL, SET_NEON, 0, 32, 256},
    {"cortex-a55", NULL, SET_NEON, DOT, 32, 256},
    {"cortex-a72", NULL, SET_NEON, 0, 32, 512},
    {"cortex-a76", "dotprod", SET_NEON, DOT, 64, 512},
    {"cortex-a78", NULL, SET_NEON, DOT, 64, 512},
    {"cortex-a710", "i8mm", SET_NEON, DOT | I8MM | BF16, 32, 512},
    {"neoverse-n1", NULL, SET_NEON, DOT, 64, 1024},
    {"neoverse-n2", NULL, SET_NEON, DOT | I8MM | BF16, 64, 1024},
    {"neoverse-v1", NULL, SET_NEON, DOT | I8MM | BF16, 64, 1024},
    {"neoverse-v2", NULL, SET_NEON, DOT | I8MM | BF16, 64, 1024},
    {"apple-m1", NULL, SET_NEON, DOT, 64, 2048},
    {"apple-m2", NULL, SET_NEON, DOT | I8MM | BF16, 64, 2048},
    {"cortex-a9", "neon", SET_NEON32, 0, 32, 256},
    {"cortex-a7", "vfp4", SET_NEON32_FMA, 0, 32, 256},
    {"cortex-a15", NULL, SET_NEON32_FMA, 0, 32, 512},
    {"generic", "vfp3", SET_VFP3, 0, 32, 256},
    {"cortex-m4", "cortex-m33", SET_M4, 0, 4, 16},
    {"cortex-m7", NULL, SET_M7, 0, 4, 16},
    {"generic", "simd128", SET_SIMD128, 0, 32, 256},
};

static Cpu find_cpu(Arena *arena, const Platform *platform, const char *name) {
    bool is_baseline = !name || !strcmp(name, "baseline") || !strcmp(name, "generic");
    if (is_baseline && platform->system == SYSTEM_MACOS &&
        platform->architecture == ARCHITECTURE_AARCH64)
        return find_cpu(arena, platform, "apple-m1");
    Text known = {.arena = arena};
    text_append(&known, "baseline");
    for (const Cpu *cpu = cpus; cpu < cpus + COUNT_OF(cpus); cpu++) {
        if (sets[cpu->set].architecture != platform->architecture)
            continue;
        if (is_baseline || !strcmp(name, cpu->name) || (cpu->alias && !strcmp(name, cpu->alias)))
            return *cpu;
        if (strcmp(cpu->name, "generic") != 0)
            text_format(&known, ", %s", cpu->name);
        if (cpu->alias)
            text_format(&known, ", %s", cpu->alias);
    }
    fail(ERROR_INVALID, "unknown CPU '%s' for %s; the choices are %s", name, platform->triple,
         text_string(&known));
}

/* Both are lists with commas. */
static bool has_features(const char *available, const char *wanted) {
    while (*wanted) {
        size_t length = strcspn(wanted, ",");
        const char *item = available;
        while (*item && (strcspn(item, ",") != length || strncmp(item, wanted, length) != 0))
            item += strcspn(item, ",") + (strchr(item, ',') != NULL);
        if (!*item)
            return false;
        wanted += length + (wanted[length] == ',');
    }
    return true;
}

static size_t cache_kilobytes(int name, size_t otherwise) {
    long bytes = sysconf(name);
    return bytes >= 16384 ? (size_t)bytes / 1024 : otherwise;
}

static Cpu detect_host(Arena *arena, const Platform *platform, HostCpu host) {
    Cpu cpu = find_cpu(arena, platform, NULL);
    cpu.name = host.name;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].architecture == platform->architecture &&
            has_features(host.features, sets[i].features))
            cpu.set = (SetName)i;
    for (int i = 0; i < EXTENSION_COUNT; i++) {
        const char *feature = sets[cpu.set].extensions[i];
        if (feature && has_features(host.features, feature))
            cpu.extensions |= 1U << i;
    }
    /* Intel's CPUs with AMX take twice as long for vdpbf16ps as for the same products in f32. */
    if (has_features(host.features, "+amx-bf16"))
        cpu.extensions &= ~(unsigned)BF16;
    cpu.l1_kilobytes = cache_kilobytes(_SC_LEVEL1_DCACHE_SIZE, cpu.l1_kilobytes);
    cpu.l2_kilobytes = cache_kilobytes(_SC_LEVEL2_CACHE_SIZE, cpu.l2_kilobytes);
    return cpu;
}

static const char *features_of(Arena *arena, const Cpu *cpu) {
    const InstructionSet *set = &sets[cpu->set];
    Text features = {.arena = arena};
    text_append(&features, set->features);
    /* prefetchw needs no check: the few CPUs with AVX2 that lack it do nothing. */
    text_append(&features, set->level >= 3 ? ",+prfchw" : "");
    for (int i = 0; i < EXTENSION_COUNT; i++)
        if (cpu->extensions & 1U << i)
            text_format(&features, ",%s", set->extensions[i]);
    return text_string(&features);
}

/* With no system there is nobody to ask about the CPU, so the one that is named is the least. */
static const char *base_features_of(Arena *arena, const Platform *platform, const Cpu *cpu) {
    if (platform->architecture == ARCHITECTURE_ARM)
        return ARM_FEATURES;
    Cpu baseline = platform->system == SYSTEM_NONE ? *cpu : find_cpu(arena, platform, NULL);
    return features_of(arena, &baseline);
}

const Target *target_lookup(Arena *arena, const char *triple, const char *cpu_name,
                            HostCpu (*query_host)(Arena *arena)) {
    Platform platform = platform_lookup(arena, triple);
    bool is_host = platform.architecture == platform_lookup(arena, NULL).architecture &&
                   (cpu_name ? !strcmp(cpu_name, "native") : platform.system == SYSTEM_LINUX);
    Cpu cpu = is_host ? detect_host(arena, &platform, query_host(arena))
                      : find_cpu(arena, &platform, cpu_name);
    const InstructionSet *set = &sets[cpu.set];
    Target target = {
        .platform = platform,
        .base_cpu = platform.architecture == ARCHITECTURE_X86_64     ? "x86-64"
                    : platform.architecture == ARCHITECTURE_CORTEX_M ? cpu.name
                                                                     : "generic",
        .base_features = base_features_of(arena, &platform, &cpu),
        .cpu = cpu.name,
        .features = features_of(arena, &cpu),
        .level = set->level,
        .vector_bytes = set->vector_bytes,
        .vector_registers = set->vector_registers,
        .has_fma = set->abilities & FMA,
        .has_rounding = set->abilities & ROUNDING,
        .has_half_casts = set->abilities & HALF_CASTS,
        .has_dot_product = cpu.extensions & DOT,
        .has_matrix_product = cpu.extensions & I8MM,
        .has_bf16_product = cpu.extensions & BF16,
        .l1_bytes = cpu.l1_kilobytes * 1024,
        .l2_bytes = cpu.l2_kilobytes * 1024,
    };
    return COPY_ARRAY(arena, Target, &target, 1);
}

bool target_adds_feature(const Target *target, const char *feature) {
    return has_features(target->features, feature) && !has_features(target->base_features, feature);
}

bool has_masked_loads(const Target *target, DType dtype) {
    return target->level >= (dtype_size(dtype) >= sizeof(float) ? 3 : 4);
}

static int rank_of(const Target *target) {
    return 8 * target->level + (target->vector_registers > 8) + target->has_fma +
           target->has_dot_product + target->has_matrix_product + target->has_bf16_product;
}

static int compare_targets(const void *a, const void *b) {
    return rank_of(*(const Target *const *)a) - rank_of(*(const Target *const *)b);
}

TargetList join_targets(Arena *arena, TargetList targets) {
    qsort((void *)targets.items, targets.count, sizeof *targets.items, compare_targets);
    const Target *least = targets.items[0];
    const Target *best = targets.items[targets.count - 1];
    for (size_t i = 1; i < targets.count; i++) {
        const Target *before = targets.items[i - 1];
        if (least->platform.system == SYSTEM_NONE)
            fail(ERROR_INVALID, "with no system, an object is for one CPU");
        if (rank_of(before) == rank_of(targets.items[i]))
            fail(ERROR_INVALID,
                 "%s and %s have the same instructions, so an object cannot tell them apart",
                 before->cpu, targets.items[i]->cpu);
    }
    bool are_alike = least->vector_bytes == best->vector_bytes &&
                     least->vector_registers == best->vector_registers;
    for (size_t i = 0; i < targets.count && targets.count > 1; i++) {
        Target *copy = COPY_ARRAY(arena, Target, targets.items[i], 1);
        copy->leader = best;
        /* Two of the widest vectors make a good tile, and narrower ones cover them in passes. */
        copy->panel_bytes = are_alike ? 0 : 2 * best->vector_bytes;
        targets.items[i] = copy;
    }
    return targets;
}
