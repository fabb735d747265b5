#include "optimize/tiling/dot.h"

#include "support/memory.h"

/* clang-format off */
#define X86 ARCHITECTURE_X86_64
#define ARM ARCHITECTURE_AARCH64
#define SIGNED {INT8_MIN, INT8_MAX}
#define PMADDUBSW \
    {"llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx512.pmaddubs.w.512"}

/* Fastest first. The last row is for every architecture. */
static const Dot dots[] = {
    {X86, NEEDS_BF16_PRODUCT, ENCODING_BF16_PAIRS, DOT_ACCUMULATES, DTYPE_BF16, {0}, {0},
     {"llvm.x86.avx512bf16.dpbf16ps.128", "llvm.x86.avx512bf16.dpbf16ps.256",
      "llvm.x86.avx512bf16.dpbf16ps.512"}},
    {X86, NEEDS_DOT_PRODUCT, ENCODING_QUADS, DOT_ACCUMULATES, DTYPE_U8, {0, UINT8_MAX}, SIGNED,
     {"llvm.x86.avx512.vpdpbusd.128", "llvm.x86.avx512.vpdpbusd.256",
      "llvm.x86.avx512.vpdpbusd.512"}},
    {X86, NEEDS_SSSE3, ENCODING_QUADS, DOT_BYTE_PAIRS, DTYPE_U8, {0, UINT8_MAX}, {-64, 64},
     PMADDUBSW},
    {X86, NEEDS_SSSE3, ENCODING_QUADS, DOT_BYTE_PAIRS, DTYPE_U8, {0, 128}, SIGNED, PMADDUBSW},
    {X86, NEEDS_SSE2, ENCODING_PAIRS, DOT_WORD_PAIRS, DTYPE_I16, {INT16_MIN, INT16_MAX}, SIGNED,
     {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"}},
    {X86, NEEDS_SSSE3, ENCODING_QUADS, DOT_SIGNED_PAIRS, DTYPE_I8, SIGNED, {-127, 127}, PMADDUBSW},

    {ARM, NEEDS_BF16_PRODUCT, ENCODING_BF16_PAIRS, DOT_ACCUMULATES, DTYPE_BF16, {0}, {0},
     {"llvm.aarch64.neon.bfdot"}},
    {ARM, NEEDS_MATRIX_PRODUCT, ENCODING_OCTETS, DOT_MATRIX, DTYPE_I8, SIGNED, SIGNED,
     {"llvm.aarch64.neon.smmla"}},
    {ARM, NEEDS_DOT_PRODUCT, ENCODING_QUADS, DOT_ACCUMULATES, DTYPE_I8, SIGNED, SIGNED,
     {"llvm.aarch64.neon.sdot"}},
    {ARM, NEEDS_NOTHING, ENCODING_QUADS, DOT_WIDENED_HALVES, DTYPE_I8, SIGNED, SIGNED,
     {"llvm.aarch64.neon.saddlp"}},

    {X86, NEEDS_NOTHING, ENCODING_QUADS, DOT_WIDENED_HALVES, DTYPE_I8, SIGNED, SIGNED, {NULL}},
};
/* clang-format on */

int widest_intrinsic(const Target *target) {
    return (int)clamp(target->vector_bytes, 1, target->level > 2 ? 16 << (target->level - 2) : 16);
}

static bool is_available(const Target *target, const Dot *dot) {
    const bool has[] = {[NEEDS_NOTHING] = true,
                        [NEEDS_SSE2] = target->level >= 1,
                        [NEEDS_SSSE3] = target->level >= 2,
                        [NEEDS_DOT_PRODUCT] = target->has_dot_product,
                        [NEEDS_MATRIX_PRODUCT] = target->has_matrix_product,
                        [NEEDS_BF16_PRODUCT] = target->has_bf16_product};
    return !dot->intrinsics[0] ||
           (dot->architecture == target->platform.architecture && has[dot->need] &&
            target->vector_bytes == widest_intrinsic(target));
}

const Dot *next_integer_dot(const Target *target, const Dot *previous) {
    for (const Dot *dot = previous ? previous + 1 : dots; dot < dots + COUNT_OF(dots); dot++) {
        if (is_available(target, dot) && dtype_is_integer(dot->first))
            return dot;
    }
    return NULL;
}

const Dot *dot_for_encoding(const Target *target, Encoding encoding) {
    if (encoding == ENCODING_WIDE_PAIRS)
        encoding = ENCODING_PAIRS;
    for (const Dot *dot = dots; dot < dots + COUNT_OF(dots); dot++) {
        if (is_available(target, dot) && dot->encoding == encoding)
            return dot;
    }
    return NULL;
}

const Dot *dot_for_codes(const Target *target, int bits) {
    const Dot *dot = next_integer_dot(target, NULL);
    while (dot->encoding != ENCODING_QUADS || dot->second_range.max < INT8_MAX ||
           dot->first_range.max - dot->first_range.min + 1 < 1 << bits)
        dot = next_integer_dot(target, dot);
    return dot;
}

TileShape fit_dot(const Target *target, const Dot *dot, TileShape shape) {
    /* What a step holds beside its sums: so many for each vector of the panel, and so many more. */
    static const struct {
        int each;
        int more;
    } registers[] = {
        [DOT_ACCUMULATES] = {1, 1}, [DOT_MATRIX] = {1, 4},       [DOT_WORD_PAIRS] = {1, 2},
        [DOT_BYTE_PAIRS] = {1, 3},  [DOT_SIGNED_PAIRS] = {2, 3}, [DOT_WIDENED_HALVES] = {2, 4},
    };
    if (!dot)
        return shape;
    int vectors = vectors_in_a_pass(target, shape.vectors, MAX_TILE_ROWS);
    int taken = registers[dot->form].each * vectors + registers[dot->form].more;
    shape.rows = (int)clamp((target->vector_registers - taken) / vectors, 1, shape.rows);
    if (dot->form == DOT_MATRIX)
        shape.rows -= shape.rows % 2;
    return shape;
}
