/* Quicker code for what quantizing spells out: clamp, round by adding 1.5 * 2^23, take the low
 * bits, and often convert those back. The values stay the same, bit for bit. */
#include <math.h>
#include <stdlib.h>

#include "codegen/kernel/emitter.h"
#include "ir/range.h"
#include "optimize/tiling/dot.h"

enum {
    ROUNDER_BITS = 0x4b400000,
    LARGEST_WHOLE = 1 << 14,
    DEEPEST_SEARCH = 24,
    PACKED_VECTORS = 4, /* of i32, which fill one of bytes */
    PART_LANES = 4,     /* x86 packs each 16 bytes of a vector apart */
};

/* An expression that equals `offset` plus either some bytes, or a clamped float once rounded. */
typedef struct {
    const Expression *bytes;
    const Expression *sum; /* of the clamped float and the rounder */
    int64_t offset;
    Range range; /* of the expression */
} Whole;

static bool is_found(Whole whole) {
    return whole.bytes || whole.sum;
}

/* NaN if the expression is no constant. */
static double constant_of(const Expression *expression) {
    bool is_number = dtype_is_integer(expression->dtype) || expression->dtype == DTYPE_F32;
    return expression->kind == EXPRESSION_CONSTANT && is_number
               ? element_as_real(expression->dtype, &expression->number)
               : NAN;
}

static bool is_small_whole(double number) {
    return fabs(number) <= LARGEST_WHOLE && number == floor(number);
}

static Whole shifted(Whole whole, int64_t amount) {
    whole.offset += amount;
    whole.range = (Range){whole.range.min + amount, whole.range.max + amount};
    return whole;
}

/* The same numbers in that dtype, if they all wrap alike. */
static Whole converted(Whole whole, DType dtype) {
    Range room = {-LARGEST_WHOLE, LARGEST_WHOLE};
    if (dtype_is_integer(dtype) && dtype_info(dtype)->computes && dtype_size(dtype) <= 4) {
        room = dtype_range(dtype);
        int64_t span = room.max - room.min + 1;
        whole = shifted(whole, -span * floor_divide(whole.range.min - room.min, span));
    } else if (dtype != DTYPE_F32) {
        return (Whole){0};
    }
    return whole.range.min >= room.min && whole.range.max <= room.max ? whole : (Whole){0};
}

/* The x of `x < limit ? x : limit` if `side` is 0, and of `limit < x ? x : limit` if it is 1. */
static const Expression *limited(const Expression *select, int side) {
    if (!is_operation(select, PRIM_select) || !is_operation(select->operands[0], PRIM_lt))
        return NULL;
    Expression *const *compared = select->operands[0]->operands;
    return compared[side] == select->operands[1] && compared[1 - side] == select->operands[2] &&
                   is_small_whole(constant_of(select->operands[2]))
               ? select->operands[1]
               : NULL;
}

static Whole find_whole(Kernel *kernel, const Expression *expression, int depth);

/* n * scale / scale rounds to n, as where a pooling keeps the scale of its input. */
static Whole find_rescaled(Kernel *kernel, const Expression *ratio, int depth) {
    if (!is_operation(ratio, PRIM_div) || !is_operation(ratio->operands[0], PRIM_mul))
        return (Whole){0};
    const Expression *product = ratio->operands[0];
    double scale = constant_of(ratio->operands[1]);
    return product->operands[1] == ratio->operands[1] && scale >= 0x1p-100 && scale <= 0x1p100
               ? find_whole(kernel, product->operands[0], depth)
               : (Whole){0};
}

static Whole find_rounded(Kernel *kernel, const Expression *sum, int depth) {
    if (!is_operation(sum, PRIM_add) || sum->dtype != DTYPE_F32 ||
        constant_of(sum->operands[1]) != 0x1.8p23)
        return (Whole){0};
    const Expression *raised = limited(sum->operands[0], 0);
    const Expression *x = raised ? limited(raised, 1) : NULL;
    if (!x)
        return (Whole){0};
    Range limits = {(int64_t)constant_of(raised->operands[2]),
                    (int64_t)constant_of(sum->operands[0]->operands[2])};
    Whole same = find_rescaled(kernel, x, depth);
    if (is_found(same) && same.range.min >= limits.min && same.range.max <= limits.max)
        return same;
    return limits.min <= limits.max ? (Whole){.sum = sum, .range = limits} : (Whole){0};
}

static Whole follow_operation(Kernel *kernel, const Expression *expression, int depth) {
    const Expression *first = expression->operands[0];
    if (expression->op == PRIM_bitcast && expression->dtype == DTYPE_I32)
        return shifted(find_rounded(kernel, first, depth), ROUNDER_BITS);
    if (expression->op == PRIM_cast)
        return find_whole(kernel, first, depth);
    if (expression->op != PRIM_add && expression->op != PRIM_sub)
        return (Whole){0};
    double amount = constant_of(expression->operands[1]);
    if (!is_small_whole(amount))
        return (Whole){0};
    return shifted(find_whole(kernel, first, depth),
                   (int64_t)(expression->op == PRIM_add ? amount : -amount));
}

static Whole find_whole(Kernel *kernel, const Expression *expression, int depth) {
    DType dtype = expression->dtype;
    Whole whole = {0};
    if (expression->kind == EXPRESSION_OPERATION && depth < DEEPEST_SEARCH &&
        !is_cached(kernel, expression))
        whole = converted(follow_operation(kernel, expression, depth + 1), dtype);
    if (!is_byte(dtype) || whole.bytes || (whole.sum && !lookup_argument(kernel, expression)))
        return whole;
    return (Whole){.bytes = expression, .range = dtype_range(dtype)};
}

/* Rounds to i32. What does not fit, such as a NaN, gives the least. */
static LLVMValueRef round_to_words(Code *code, LLVMValueRef reals) {
    int lanes = lane_count(reals);
    if (lanes < 16)
        return code_intrinsic(code,
                              lanes == 4 ? "llvm.x86.sse2.cvtps2dq" : "llvm.x86.avx.cvt.ps2dq.256",
                              NULL, 0, &reals, 1);
    enum { CURRENT_ROUNDING = 4 };
    return code_intrinsic(code, "llvm.x86.avx512.mask.cvtps2dq.512", NULL, 0,
                          ARGUMENTS(reals, lanes_constant(code, DTYPE_I32, 0, lanes),
                                    lanes_constant(code, DTYPE_I16, UINT16_MAX, 1),
                                    code_i32(code, CURRENT_ROUNDING)));
}

/* Halves the width of the lanes of two vectors, and saturates. `lanes` counts their words. */
static LLVMValueRef pack(Code *code, DType dtype, int lanes, LLVMValueRef a, LLVMValueRef b) {
    static const char *const forms[] = {"llvm.x86.sse2.pack%s.128", "llvm.x86.avx2.pack%s",
                                        "llvm.x86.avx512.pack%s.512"};
    const char *kind = dtype == DTYPE_I16 ? "ssdw" : dtype == DTYPE_I8 ? "sswb" : "uswb";
    return code_intrinsic(code, arena_format(code->arena, forms[lanes / 8], kind), NULL, 0,
                          ARGUMENTS(a, b));
}

/* `count` vectors of floats, rounded and with an offset, as one of i16 or of bytes. */
static LLVMValueRef pack_vectors(Code *code, DType dtype, const LLVMValueRef *reals, int count,
                                 int64_t offset) {
    int lanes = lane_count(reals[0]);
    LLVMValueRef halves[2];
    for (int i = 0; i < 2; i++) {
        halves[i] = pack(code, DTYPE_I16, lanes, round_to_words(code, reals[2 * i % count]),
                         round_to_words(code, reals[(2 * i + 1) % count]));
        LLVMTypeRef type = LLVMTypeOf(halves[i]);
        halves[i] = code_intrinsic(
            code, "llvm.sadd.sat", &type, 1,
            ARGUMENTS(halves[i], lanes_constant(code, DTYPE_I16, (uint16_t)offset, 2 * lanes)));
    }
    LLVMValueRef packed =
        dtype == DTYPE_I16 ? halves[0] : pack(code, dtype, lanes, halves[0], halves[1]);
    int sources = PACKED_VECTORS / (int)dtype_size(dtype);
    int picks[CACHE_LINE_BYTES];
    for (int i = 0; i < count * lanes; i++)
        picks[i] = (i % lanes / PART_LANES * sources + i / lanes) * PART_LANES + i % PART_LANES;
    return lanes_shuffle(code, packed, NULL, picks, count * lanes);
}

/* Saturation stands in for the lower limit of bytes. NULL if the vectors do not suit. */
static LLVMValueRef emit_packed(Kernel *kernel, Whole whole, DType dtype) {
    Code *code = kernel->code;
    const Expression *clamped = whole.sum->operands[0];
    bool saturates = dtype != DTYPE_I16 && whole.range.min == dtype_range(dtype).min;
    LLVMValueRef reals =
        emit_expression(kernel, saturates ? clamped->operands[1]->operands[1] : clamped);
    int all = lane_count(reals);
    int lanes = (int)clamp(all, 1, widest_intrinsic(code->target) / (int)sizeof(float));
    if (lanes < PART_LANES || (all & (all - 1)) || llabs(whole.offset) > LARGEST_WHOLE)
        return NULL;
    if (saturates) {
        LLVMValueRef high = emit_expression_lanes(kernel, clamped->operands[2], all);
        reals = code_select(code, emit_binary(code, PRIM_lt, DTYPE_F32, high, reals), high, reals);
    }
    int count = (int)clamp(all / lanes, 1, PACKED_VECTORS / (int)dtype_size(dtype));
    int part_count = all / lanes / count;
    LLVMValueRef *parts = NEW_ARRAY(kernel->arena, LLVMValueRef, part_count);
    for (int part = 0; part < part_count; part++) {
        LLVMValueRef vectors[PACKED_VECTORS];
        for (int i = 0; i < count; i++)
            vectors[i] = lanes_select(code, reals, (part * count + i) * lanes, 1, lanes);
        parts[part] = pack_vectors(code, dtype, vectors, count, whole.offset);
    }
    return lanes_concatenate(code, parts, part_count);
}

LLVMValueRef emit_quantized(Kernel *kernel, const Expression *expression) {
    Code *code = kernel->code;
    DType dtype = expression->dtype;
    Whole whole = find_whole(kernel, expression, 0);
    const Expression *argument =
        whole.bytes == expression ? lookup_argument(kernel, expression) : NULL;
    if (argument)
        return emit_lookup(kernel, expression, argument);
    if (whole.bytes && whole.bytes != expression && is_byte(dtype))
        return int_add(code, emit_expression(kernel, whole.bytes),
                       lanes_constant(code, dtype, (uint8_t)whole.offset, 1));
    if (whole.sum && dtype == DTYPE_F32)
        return emit_binary(code, PRIM_sub, dtype, emit_expression(kernel, whole.sum),
                           lanes_constant(code, dtype, (uint64_t)(ROUNDER_BITS - whole.offset), 1));
    if (whole.sum && (is_byte(dtype) || dtype == DTYPE_I16) && code->target->level > 0)
        return emit_packed(kernel, whole, dtype);
    return NULL;
}
