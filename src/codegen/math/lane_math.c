#include "codegen/math/lane_math.h"

#include <math.h>
#include <string.h>

#include "codegen/builder/integers.h"
#include "codegen/math/coefficients.h"
#include "support/memory.h"

#define COEFFICIENTS(array) {array, COUNT_OF(array)}
#define F64_ARITHMETIC                                                                             \
    .bits = 64, .fraction_bits = 52, .bias = 1023, .exp_limit = 1000, .ln2 = COEFFICIENTS(ln2_f64)

const FloatFormat format_f32 = {
    .bits = 32,
    .fraction_bits = 23,
    .bias = 127,
    .exp_limit = 150,
    .tanh_limit = 10,
    .erf_limit = 4,
    .erfc_limit = 10.25,
    .angle_limit = 1e5,
    .ln2 = COEFFICIENTS(ln2_f32),
    .half_pi = COEFFICIENTS(half_pi_f32),
    .expm1 = COEFFICIENTS(expm1_f32),
    .coth = COEFFICIENTS(coth_f32),
    .log = COEFFICIENTS(log_f32),
    .sin = COEFFICIENTS(sin_f32),
    .cos = COEFFICIENTS(cos_f32),
    .atan = COEFFICIENTS(atan_f32),
    .erf = COEFFICIENTS(erf_f32),
    .erfc = COEFFICIENTS(erfc_f32),
};

const FloatFormat format_f64 = {
    F64_ARITHMETIC,
    .tanh_limit = 20,
    .erf_limit = 6,
    .erfc_limit = 27.5,
    .angle_limit = 1e6,
    .half_pi = COEFFICIENTS(half_pi_f64),
    .expm1 = COEFFICIENTS(expm1_f64),
    .coth = COEFFICIENTS(coth_f64),
    .log = COEFFICIENTS(log_f64),
    .sin = COEFFICIENTS(sin_f64),
    .cos = COEFFICIENTS(cos_f64),
    .atan = COEFFICIENTS(atan_f64),
    .erf = COEFFICIENTS(erf_f64),
    .erfc = COEFFICIENTS(erfc_f64),
};

const FloatFormat format_wide = {F64_ARITHMETIC, .expm1 = COEFFICIENTS(expm1_wide),
                                 .log = COEFFICIENTS(log_wide)};

LaneMath lane_math(Code *code, const FloatFormat *format, Lane model) {
    bool is_single = format->bits == 32;
    int count = lane_count(model);
    return (LaneMath){code, code->builder, format,
                      lanes_type(code, is_single ? DTYPE_F32 : DTYPE_F64, count),
                      lanes_type(code, is_single ? DTYPE_I32 : DTYPE_I64, count)};
}

Lane integer_splat(Code *code, LLVMTypeRef type, int64_t value) {
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind)
        return LLVMConstInt(type, value, true);
    Lane element = LLVMConstInt(LLVMGetElementType(type), value, true);
    return code_splat(code, element, (int)LLVMGetVectorSize(type));
}

Lane lane_real(const LaneMath *math, double value) {
    return LLVMConstReal(math->real, value);
}

Lane lane_integer(const LaneMath *math, int64_t value) {
    return integer_splat(math->code, math->integer, value);
}

Lane lane_bits(const LaneMath *math, Lane x) {
    return LLVMBuildBitCast(math->builder, x, math->integer, "");
}

Lane lane_from_bits(const LaneMath *math, Lane bits) {
    return LLVMBuildBitCast(math->builder, bits, math->real, "");
}

Lane lane_add(const LaneMath *math, Lane a, Lane b) {
    return LLVMBuildFAdd(math->builder, a, b, "");
}

Lane lane_sub(const LaneMath *math, Lane a, Lane b) {
    return LLVMBuildFSub(math->builder, a, b, "");
}

Lane lane_mul(const LaneMath *math, Lane a, Lane b) {
    return LLVMBuildFMul(math->builder, a, b, "");
}

Lane lane_div(const LaneMath *math, Lane a, Lane b) {
    return LLVMBuildFDiv(math->builder, a, b, "");
}

Lane lane_fma(const LaneMath *math, Lane a, Lane b, Lane c) {
    return emit_multiply_add(math->code, a, b, c);
}

Lane lane_offset(const LaneMath *math, Lane x, double amount) {
    return lane_add(math, x, lane_real(math, amount));
}

Lane lane_scale(const LaneMath *math, Lane x, double factor) {
    return lane_mul(math, x, lane_real(math, factor));
}

Lane lane_neg(const LaneMath *math, Lane x) {
    return LLVMBuildFNeg(math->builder, x, "");
}

static Lane call_unary(const LaneMath *math, const char *intrinsic, Lane x) {
    return code_intrinsic(math->code, intrinsic, &math->real, 1, &x, 1);
}

Lane lane_abs(const LaneMath *math, Lane x) {
    return call_unary(math, "llvm.fabs", x);
}

Lane lane_copysign(const LaneMath *math, Lane magnitude, Lane sign) {
    return code_intrinsic(math->code, "llvm.copysign", &math->real, 1, ARGUMENTS(magnitude, sign));
}

Lane lane_is(const LaneMath *math, Lane x, LLVMRealPredicate predicate, double value) {
    return LLVMBuildFCmp(math->builder, predicate, x, lane_real(math, value), "");
}

Lane lane_has_sign(const LaneMath *math, Lane x) {
    return LLVMBuildICmp(math->builder, LLVMIntSLT, lane_bits(math, x), lane_integer(math, 0), "");
}

Lane lane_select(const LaneMath *math, Lane condition, Lane a, Lane b) {
    return LLVMBuildSelect(math->builder, condition, a, b, "");
}

Lane lane_at_most(const LaneMath *math, Lane x, double limit) {
    return lane_select(math, lane_is(math, x, LLVMRealOGT, limit), lane_real(math, limit), x);
}

Lane lane_at_least(const LaneMath *math, Lane x, double limit) {
    return lane_select(math, lane_is(math, x, LLVMRealOLT, limit), lane_real(math, limit), x);
}

Lane lane_polynomial(const LaneMath *math, Lane x, Coefficients coefficients) {
    Lane sum = lane_real(math, coefficients.items[coefficients.count - 1]);
    for (size_t i = coefficients.count - 1; i--;)
        sum = lane_fma(math, sum, x, lane_real(math, coefficients.items[i]));
    return sum;
}

Lane lane_polynomial_tree(const LaneMath *math, Lane x, Coefficients coefficients) {
    size_t count = coefficients.count;
    Lane *terms = NEW_ARRAY(math->code->arena, Lane, count);
    for (size_t i = 0; i < count; i++)
        terms[i] = lane_real(math, coefficients.items[i]);
    for (size_t step = 1; step < count; step *= 2) {
        if (step > 1)
            x = lane_mul(math, x, x);
        for (size_t i = 0; i + step < count; i += 2 * step)
            terms[i] = lane_fma(math, terms[i + step], x, terms[i]);
    }
    return terms[0];
}

Lane lane_reduce(const LaneMath *math, Lane x, Lane n, Coefficients parts) {
    for (size_t i = 0; i < parts.count; i++)
        x = lane_fma(math, n, lane_real(math, -parts.items[i]), x);
    return x;
}

double rounding_shift(const FloatFormat *format) {
    return ldexp(1.5, format->fraction_bits);
}

Lane lane_round(const LaneMath *math, Lane x) {
    if (math->code->target->has_rounding)
        return call_unary(math, "llvm.roundeven", x);
    double whole = ldexp(1, math->format->fraction_bits);
    Lane magnitude = lane_abs(math, x);
    Lane rounded = lane_offset(math, lane_offset(math, magnitude, whole), -whole);
    Lane has_fraction = lane_is(math, magnitude, LLVMRealOLT, whole);
    return lane_select(math, has_fraction, lane_copysign(math, rounded, x), x);
}

Lane lane_floor(const LaneMath *math, Lane x) {
    if (math->code->target->has_rounding)
        return call_unary(math, "llvm.floor", x);
    Lane rounded = lane_round(math, x);
    Lane went_up = LLVMBuildFCmp(math->builder, LLVMRealOGT, rounded, x, "");
    return lane_select(math, went_up, lane_offset(math, rounded, -1), rounded);
}

Lane lane_trunc(const LaneMath *math, Lane x) {
    if (math->code->target->has_rounding)
        return call_unary(math, "llvm.trunc", x);
    return lane_copysign(math, lane_floor(math, lane_abs(math, x)), x);
}

static Lane call_scalar(Code *code, const char *symbol, const Lane *operands, unsigned count) {
    return code_import_call(code, LLVMTypeOf(operands[0]), symbol, operands, count);
}

/* A routine that applies a function of libm to each lane of its parameters. */
static void emit_lane_loop(Code *code, const void *symbol, const Lane *parameters) {
    add_function_attribute(code->function, "noinline");
    unsigned count = LLVMCountParams(code->function);
    Lane result = local_create(code, LLVMConstNull(LLVMTypeOf(parameters[0])));
    Lane index = loop_count(code, code_int(code, lane_count(parameters[0])));
    Lane operands[2];
    for (unsigned i = 0; i < count; i++)
        operands[i] = LLVMBuildExtractElement(code->builder, parameters[i], index, "");
    Lane element = call_scalar(code, symbol, operands, count);
    local_set(code, result,
              LLVMBuildInsertElement(code->builder, local_get(code, result), element, index, ""));
    loop_end(code);
    LLVMBuildRet(code->builder, local_get(code, result));
}

Lane lane_libm(const LaneMath *math, const char *name, Lane a, Lane b) {
    Code *code = math->code;
    Lane operands[] = {a, b};
    unsigned count = b ? 2 : 1;
    const char *symbol =
        arena_format(code->arena, "%s%s", name, math->format->bits == 32 ? "f" : "");
    if (lane_count(a) == 1)
        return call_scalar(code, symbol, operands, count);
    name = arena_format(code->arena, "%s.x%d", symbol, lane_count(a));
    return call_routine(code, math->real, name, emit_lane_loop, symbol, operands, count);
}

static void mark_unlikely(const Code *code, LLVMValueRef branch) {
    LLVMContextRef context = code->context;
    LLVMMetadataRef items[] = {
        LLVMMDStringInContext2(context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(code_i32(code, 1)),
        LLVMValueAsMetadata(code_i32(code, 100000)),
    };
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(context, "prof", strlen("prof")),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, items, 3)));
}

Lane lane_libm_where(const LaneMath *math, Lane rare, Lane usual, const char *name, Lane a,
                     Lane b) {
    LLVMBuilderRef builder = math->builder;
    LLVMBasicBlockRef start = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef slow = code_block(math->code);
    LLVMBasicBlockRef done = code_block(math->code);
    LLVMTypeRef mask = LLVMTypeOf(rare);
    Lane any = lane_count(rare) > 1
                   ? code_intrinsic(math->code, "llvm.vector.reduce.or", &mask, 1, &rare, 1)
                   : rare;
    mark_unlikely(math->code, LLVMBuildCondBr(builder, any, slow, done));

    LLVMPositionBuilderAtEnd(builder, slow);
    Lane mended = lane_select(math, rare, lane_libm(math, name, a, b), usual);
    LLVMBuildBr(builder, done);

    LLVMPositionBuilderAtEnd(builder, done);
    Lane result = LLVMBuildPhi(builder, math->real, "");
    LLVMAddIncoming(result, (Lane[]){usual, mended}, (LLVMBasicBlockRef[]){start, slow}, 2);
    return result;
}
