#include "codegen/math/lane_math.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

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
    .log = COEFFICIENTS(log_f64),
    .sin = COEFFICIENTS(sin_f64),
    .cos = COEFFICIENTS(cos_f64),
    .atan = COEFFICIENTS(atan_f64),
    .erf = COEFFICIENTS(erf_f64),
    .erfc = COEFFICIENTS(erfc_f64),
};

const FloatFormat format_wide = {F64_ARITHMETIC, .expm1 = COEFFICIENTS(expm1_wide),
                                 .log = COEFFICIENTS(log_wide)};

static bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

static LLVMTypeRef scalar_type(LLVMTypeRef type) {
    return is_vector(type) ? LLVMGetElementType(type) : type;
}

LLVMTypeRef type_like(LLVMTypeRef element, Lane model) {
    LLVMTypeRef type = LLVMTypeOf(model);
    return is_vector(type) ? LLVMVectorType(element, LLVMGetVectorSize(type)) : element;
}

LaneMath lane_math(const MathEmitter *emitter, const FloatFormat *format, Lane model) {
    LLVMContextRef context = LLVMGetModuleContext(emitter->module);
    LLVMTypeRef real = element_type(context, format->bits == 32 ? DTYPE_F32 : DTYPE_F64);
    return (LaneMath){emitter, emitter->builder, format, type_like(real, model),
                      type_like(LLVMIntTypeInContext(context, format->bits), model)};
}

static Lane constant_splat(LLVMTypeRef type, Lane element) {
    if (!is_vector(type))
        return element;
    LLVMTypeRef index = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
    Lane zeros = LLVMConstNull(LLVMVectorType(index, LLVMGetVectorSize(type)));
    Lane single = LLVMConstVector(&element, 1);
    return LLVMConstShuffleVector(single, single, zeros);
}

Lane integer_splat(LLVMTypeRef type, int64_t value) {
    return constant_splat(type, LLVMConstInt(scalar_type(type), value, true));
}

Lane lane_real(const LaneMath *math, double value) {
    return constant_splat(math->real, LLVMConstReal(scalar_type(math->real), value));
}

Lane lane_integer(const LaneMath *math, int64_t value) {
    return integer_splat(math->integer, value);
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
    return emit_multiply_add(math->emitter, a, b, c);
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
    return emit_intrinsic(math->emitter, intrinsic, &math->real, 1, &x, 1);
}

Lane lane_abs(const LaneMath *math, Lane x) {
    return call_unary(math, "llvm.fabs", x);
}

Lane lane_copysign(const LaneMath *math, Lane magnitude, Lane sign) {
    return emit_intrinsic(math->emitter, "llvm.copysign", &math->real, 1, (Lane[]){magnitude, sign},
                          2);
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

Lane lane_reduce(const LaneMath *math, Lane x, Lane n, Coefficients parts) {
    for (size_t i = 0; i < parts.count; i++)
        x = lane_fma(math, n, lane_real(math, -parts.items[i]), x);
    return x;
}

double rounding_shift(const FloatFormat *format) {
    return ldexp(1.5, format->fraction_bits);
}

Lane lane_round(const LaneMath *math, Lane x) {
    if (math->emitter->target->has_rounding)
        return call_unary(math, "llvm.roundeven", x);
    double whole = ldexp(1, math->format->fraction_bits);
    Lane magnitude = lane_abs(math, x);
    Lane rounded = lane_offset(math, lane_offset(math, magnitude, whole), -whole);
    Lane has_fraction = lane_is(math, magnitude, LLVMRealOLT, whole);
    return lane_select(math, has_fraction, lane_copysign(math, rounded, x), x);
}

Lane lane_floor(const LaneMath *math, Lane x) {
    if (math->emitter->target->has_rounding)
        return call_unary(math, "llvm.floor", x);
    Lane rounded = lane_round(math, x);
    Lane went_up = LLVMBuildFCmp(math->builder, LLVMRealOGT, rounded, x, "");
    return lane_select(math, went_up, lane_offset(math, rounded, -1), rounded);
}

Lane lane_trunc(const LaneMath *math, Lane x) {
    if (math->emitter->target->has_rounding)
        return call_unary(math, "llvm.trunc", x);
    return lane_copysign(math, lane_floor(math, lane_abs(math, x)), x);
}

static Lane call(LLVMBuilderRef builder, LLVMValueRef function, Lane *arguments) {
    return LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

static LLVMValueRef declare(const LaneMath *math, const char *name, LLVMTypeRef type,
                            unsigned arity) {
    LLVMModuleRef module = math->emitter->module;
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    if (function)
        return function;
    return LLVMAddFunction(module, name,
                           LLVMFunctionType(type, (LLVMTypeRef[]){type, type}, arity, false));
}

/* Gives `function` a loop that applies `scalar` to each lane of its arguments. */
static void define_lane_loop(const LaneMath *math, LLVMValueRef function, LLVMValueRef scalar) {
    LLVMContextRef context = LLVMGetTypeContext(math->real);
    LLVMTypeRef index_type = LLVMInt32TypeInContext(context);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef loop = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildBr(builder, loop);

    LLVMPositionBuilderAtEnd(builder, loop);
    Lane index = LLVMBuildPhi(builder, index_type, "");
    Lane partial = LLVMBuildPhi(builder, math->real, "");
    Lane arguments[2];
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        arguments[i] = LLVMBuildExtractElement(builder, LLVMGetParam(function, i), index, "");
    Lane result =
        LLVMBuildInsertElement(builder, partial, call(builder, scalar, arguments), index, "");
    Lane next = LLVMBuildAdd(builder, index, integer_splat(index_type, 1), "");
    Lane count = integer_splat(index_type, LLVMGetVectorSize(math->real));
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntEQ, next, count, ""), done, loop);
    LLVMBasicBlockRef sources[] = {entry, loop};
    LLVMAddIncoming(index, (Lane[]){LLVMConstNull(index_type), next}, sources, 2);
    LLVMAddIncoming(partial, (Lane[]){LLVMConstNull(math->real), result}, sources, 2);

    LLVMPositionBuilderAtEnd(builder, done);
    LLVMBuildRet(builder, result);
    LLVMDisposeBuilder(builder);
}

Lane lane_libm(const LaneMath *math, const char *name, Lane a, Lane b) {
    unsigned arity = b ? 2 : 1;
    char symbol[32];
    int length = snprintf(symbol, sizeof symbol, "%s%s", name, math->format->bits == 32 ? "f" : "");
    LLVMValueRef scalar = declare(math, symbol, scalar_type(math->real), arity);
    /* Or LLVM would rewrite calls into ones that not every libm has, such as sincos and exp10. */
    add_function_attribute(scalar, "nobuiltin");
    if (!is_vector(math->real))
        return call(math->builder, scalar, (Lane[]){a, b});

    snprintf(symbol + length, sizeof symbol - length, ".x%u", LLVMGetVectorSize(math->real));
    LLVMValueRef function = declare(math, symbol, math->real, arity);
    if (LLVMIsDeclaration(function)) {
        LLVMSetLinkage(function, LLVMInternalLinkage);
        add_function_attribute(function, "noinline");
        define_lane_loop(math, function, scalar);
    }
    return call(math->builder, function, (Lane[]){a, b});
}

static void mark_unlikely(LLVMValueRef branch) {
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(branch));
    LLVMTypeRef weight = LLVMInt32TypeInContext(context);
    LLVMMetadataRef items[] = {
        LLVMMDStringInContext2(context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(integer_splat(weight, 1)),
        LLVMValueAsMetadata(integer_splat(weight, 100000)),
    };
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(context, "prof", strlen("prof")),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, items, 3)));
}

Lane lane_libm_where(const LaneMath *math, Lane rare, Lane usual, const char *name, Lane a,
                     Lane b) {
    LLVMBuilderRef builder = math->builder;
    LLVMContextRef context = LLVMGetTypeContext(math->real);
    LLVMBasicBlockRef start = LLVMGetInsertBlock(builder);
    LLVMValueRef function = LLVMGetBasicBlockParent(start);
    LLVMBasicBlockRef slow = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMTypeRef mask = LLVMTypeOf(rare);
    Lane any = is_vector(mask)
                   ? emit_intrinsic(math->emitter, "llvm.vector.reduce.or", &mask, 1, &rare, 1)
                   : rare;
    mark_unlikely(LLVMBuildCondBr(builder, any, slow, done));

    LLVMPositionBuilderAtEnd(builder, slow);
    Lane mended = lane_select(math, rare, lane_libm(math, name, a, b), usual);
    LLVMBuildBr(builder, done);

    LLVMPositionBuilderAtEnd(builder, done);
    Lane result = LLVMBuildPhi(builder, math->real, "");
    LLVMAddIncoming(result, (Lane[]){usual, mended}, (LLVMBasicBlockRef[]){start, slow}, 2);
    return result;
}
