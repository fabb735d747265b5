/* A target is a table: all that code generation knows about a CPU. */
#pragma once

#include "optimize/platform.h"
#include "support/vector.h"

typedef struct Target {
    Platform platform;
    const char *base_cpu;      /* LLVM's name for the least of the platform's CPUs */
    const char *base_features; /* what any of them is taken to have, with no check */
    const char *cpu;      /* what the code is tuned for; only `features` says what it may use */
    const char *features; /* in LLVM's spelling */
    int level;            /* of x86-64, from 1 to 4; 0 elsewhere */
    int vector_bytes;
    int vector_registers;
    bool has_fma;
    bool has_rounding;       /* floor and its kin are instructions */
    bool has_half_casts;     /* f16 converts in hardware */
    bool has_dot_product;    /* 8-bit dot products: VNNI or sdot */
    bool has_matrix_product; /* 8-bit products of 2 by 8 matrices: i8mm */
    bool has_bf16_product;   /* dot products of bf16 pairs */
    size_t l1_bytes;
    size_t l2_bytes;
    /* NULL, or the target whose weights this one shares, and so whose layouts it chooses. */
    const struct Target *leader;
    int panel_bytes; /* unless it is 0, the width of packed weights that they have agreed on */
} Target;

typedef VECTOR(const Target *) TargetList;

/* The CPU that this process runs on, in LLVM's spelling. */
typedef struct {
    const char *name;
    const char *features;
} HostCpu;

/* A NULL triple is the host's. A NULL cpu is the host's on its own platform, and otherwise the
 * baseline. Fails on a name that we do not know. */
const Target *target_lookup(Arena *arena, const char *triple, const char *cpu,
                            HostCpu (*query_host)(Arena *arena));

bool has_masked_loads(const Target *target, DType dtype);

/* Whether it uses a feature, such as "+avx2", that is not among its base features. */
bool target_adds_feature(const Target *target, const char *feature);

/* For one object: the targets from the least CPU to the best, and able to share their weights. */
TargetList join_targets(Arena *arena, TargetList targets);

static inline const Target *layout_target(const Target *target) {
    return target->leader ? target->leader : target;
}
