#include "codegen/math/lanes.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "codegen/math/coefficients.h"
#include "support/memory.h"

#define NUMBERS(array) {array, COUNT_OF(array)}
#define F64_ARITHMETIC                                                                             \
    .bits = 64, .fraction_bits = 52, .bias = 1023, .exp_limit = 1000, .ln2 = NUMBERS(ln2_f64)

const Format format_f32 = {
    .bits = 32,
    .fraction_bits = 23,
    .bias = 127,
    .exp_limit = 150,
    .tanh_limit = 10,
    .erf_limit = 4,
    .erfc_limit = 10.25,
    .angle_limit = 1e5,
    .ln2 = NUMBERS(ln2_f32),
    .half_pi = NUMBERS(half_pi_f32),
    .expm1 = NUMBERS(expm1_f32),
    .log = NUMBERS(log_f32),
    .sin = NUMBERS(sin_f32),
    .cos = NUMBERS(cos_f32),
    .atan = NUMBERS(atan_f32),
    .erf = NUMBERS(erf_f32),
    .erfc = NUMBERS(erfc_f32),
};

const Format format_f64 = {
    F64_ARITHMETIC,
    .tanh_limit = 20,
    .erf_limit = 6,
    .erfc_limit = 27.5,
    .angle_limit = 1e6,
    .half_pi = NUMBERS(half_pi_f64),
    .expm1 = NUMBERS(expm1_f64),
    .log = NUMBERS(log_f64),
    .sin = NUMBERS(sin_f64),
    .cos = NUMBERS(cos_f64),
    .atan = NUMBERS(atan_f64),
    .erf = NUMBERS(erf_f64),
    .erfc = NUMBERS(erfc_f64),
};

const Format format_wide = {F64_ARITHMETIC, .expm1 = NUMBERS(expm1_wide), .log = NUMBERS(log_wide)};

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

Lanes lanes_like(const MathEmitter *emitter, const Format *format, Lane model) {
    LLVMContextRef context = LLVMGetModuleContext(emitter->module);
    LLVMTypeRef real = element_type(context, format->bits == 32 ? DTYPE_F32 : DTYPE_F64);
    return (Lanes){emitter, emitter->builder, format, type_like(real, model),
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

Lane lane_real(const Lanes *lanes, double value) {
    return constant_splat(lanes->real, LLVMConstReal(scalar_type(lanes->real), value));
}

Lane lane_integer(const Lanes *lanes, int64_t value) {
    return integer_splat(lanes->integer, value);
}

Lane lane_bits(const Lanes *lanes, Lane x) {
    return LLVMBuildBitCast(lanes->builder, x, lanes->integer, "");
}

Lane lane_from_bits(const Lanes *lanes, Lane bits) {
    return LLVMBuildBitCast(lanes->builder, bits, lanes->real, "");
}

Lane lane_add(const Lanes *lanes, Lane a, Lane b) {
    return LLVMBuildFAdd(lanes->builder, a, b, "");
}

Lane lane_sub(const Lanes *lanes, Lane a, Lane b) {
    return LLVMBuildFSub(lanes->builder, a, b, "");
}

Lane lane_mul(const Lanes *lanes, Lane a, Lane b) {
    return LLVMBuildFMul(lanes->builder, a, b, "");
}

Lane lane_div(const Lanes *lanes, Lane a, Lane b) {
    return LLVMBuildFDiv(lanes->builder, a, b, "");
}

Lane lane_fma(const Lanes *lanes, Lane a, Lane b, Lane c) {
    return emit_multiply_add(lanes->emitter, a, b, c);
}

Lane lane_offset(const Lanes *lanes, Lane x, double amount) {
    return lane_add(lanes, x, lane_real(lanes, amount));
}

Lane lane_scale(const Lanes *lanes, Lane x, double factor) {
    return lane_mul(lanes, x, lane_real(lanes, factor));
}

Lane lane_neg(const Lanes *lanes, Lane x) {
    return LLVMBuildFNeg(lanes->builder, x, "");
}

static Lane call_unary(const Lanes *lanes, const char *intrinsic, Lane x) {
    return emit_intrinsic(lanes->emitter, intrinsic, &lanes->real, 1, &x, 1);
}

Lane lane_abs(const Lanes *lanes, Lane x) {
    return call_unary(lanes, "llvm.fabs", x);
}

Lane lane_copysign(const Lanes *lanes, Lane magnitude, Lane sign) {
    return emit_intrinsic(lanes->emitter, "llvm.copysign", &lanes->real, 1,
                          (Lane[]){magnitude, sign}, 2);
}

Lane lane_is(const Lanes *lanes, Lane x, LLVMRealPredicate predicate, double value) {
    return LLVMBuildFCmp(lanes->builder, predicate, x, lane_real(lanes, value), "");
}

Lane lane_has_sign(const Lanes *lanes, Lane x) {
    return LLVMBuildICmp(lanes->builder, LLVMIntSLT, lane_bits(lanes, x), lane_integer(lanes, 0),
                         "");
}

Lane lane_select(const Lanes *lanes, Lane condition, Lane a, Lane b) {
    return LLVMBuildSelect(lanes->builder, condition, a, b, "");
}

Lane lane_at_most(const Lanes *lanes, Lane x, double limit) {
    return lane_select(lanes, lane_is(lanes, x, LLVMRealOGT, limit), lane_real(lanes, limit), x);
}

Lane lane_at_least(const Lanes *lanes, Lane x, double limit) {
    return lane_select(lanes, lane_is(lanes, x, LLVMRealOLT, limit), lane_real(lanes, limit), x);
}

Lane lane_polynomial(const Lanes *lanes, Lane x, Numbers coefficients) {
    Lane sum = lane_real(lanes, coefficients.items[coefficients.count - 1]);
    for (size_t i = coefficients.count - 1; i--;)
        sum = lane_fma(lanes, sum, x, lane_real(lanes, coefficients.items[i]));
    return sum;
}

Lane lane_reduce(const Lanes *lanes, Lane x, Lane n, Numbers parts) {
    for (size_t i = 0; i < parts.count; i++)
        x = lane_fma(lanes, n, lane_real(lanes, -parts.items[i]), x);
    return x;
}

double rounding_shift(const Format *format) {
    return ldexp(1.5, format->fraction_bits);
}

Lane lane_round(const Lanes *lanes, Lane x) {
    if (lanes->emitter->target->has_rounding)
        return call_unary(lanes, "llvm.roundeven", x);
    double whole = ldexp(1, lanes->format->fraction_bits);
    Lane magnitude = lane_abs(lanes, x);
    Lane rounded = lane_offset(lanes, lane_offset(lanes, magnitude, whole), -whole);
    Lane has_fraction = lane_is(lanes, magnitude, LLVMRealOLT, whole);
    return lane_select(lanes, has_fraction, lane_copysign(lanes, rounded, x), x);
}

Lane lane_floor(const Lanes *lanes, Lane x) {
    if (lanes->emitter->target->has_rounding)
        return call_unary(lanes, "llvm.floor", x);
    Lane rounded = lane_round(lanes, x);
    Lane went_up = LLVMBuildFCmp(lanes->builder, LLVMRealOGT, rounded, x, "");
    return lane_select(lanes, went_up, lane_offset(lanes, rounded, -1), rounded);
}

Lane lane_trunc(const Lanes *lanes, Lane x) {
    if (lanes->emitter->target->has_rounding)
        return call_unary(lanes, "llvm.trunc", x);
    return lane_copysign(lanes, lane_floor(lanes, lane_abs(lanes, x)), x);
}

static Lane call(LLVMBuilderRef builder, LLVMValueRef function, Lane *arguments) {
    return LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

static LLVMValueRef declare(const Lanes *lanes, const char *name, LLVMTypeRef type,
                            unsigned arity) {
    LLVMModuleRef module = lanes->emitter->module;
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    if (function)
        return function;
    return LLVMAddFunction(module, name,
                           LLVMFunctionType(type, (LLVMTypeRef[]){type, type}, arity, false));
}

/* Gives `function` a loop that applies `scalar` to each lane of its arguments. */
static void define_lane_loop(const Lanes *lanes, LLVMValueRef function, LLVMValueRef scalar) {
    LLVMContextRef context = LLVMGetTypeContext(lanes->real);
    LLVMTypeRef index_type = LLVMInt32TypeInContext(context);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef loop = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildBr(builder, loop);

    LLVMPositionBuilderAtEnd(builder, loop);
    Lane index = LLVMBuildPhi(builder, index_type, "");
    Lane partial = LLVMBuildPhi(builder, lanes->real, "");
    Lane arguments[2];
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        arguments[i] = LLVMBuildExtractElement(builder, LLVMGetParam(function, i), index, "");
    Lane result =
        LLVMBuildInsertElement(builder, partial, call(builder, scalar, arguments), index, "");
    Lane next = LLVMBuildAdd(builder, index, integer_splat(index_type, 1), "");
    Lane count = integer_splat(index_type, LLVMGetVectorSize(lanes->real));
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntEQ, next, count, ""), done, loop);
    LLVMBasicBlockRef sources[] = {entry, loop};
    LLVMAddIncoming(index, (Lane[]){LLVMConstNull(index_type), next}, sources, 2);
    LLVMAddIncoming(partial, (Lane[]){LLVMConstNull(lanes->real), result}, sources, 2);

    LLVMPositionBuilderAtEnd(builder, done);
    LLVMBuildRet(builder, result);
    LLVMDisposeBuilder(builder);
}

Lane lane_libm(const Lanes *lanes, const char *name, Lane a, Lane b) {
    unsigned arity = b ? 2 : 1;
    char symbol[32];
    int length =
        snprintf(symbol, sizeof symbol, "%s%s", name, lanes->format->bits == 32 ? "f" : "");
    LLVMValueRef scalar = declare(lanes, symbol, scalar_type(lanes->real), arity);
    /* Or LLVM would rewrite calls into ones that not every libm has, such as sincos and exp10. */
    add_function_attribute(scalar, "nobuiltin");
    if (!is_vector(lanes->real))
        return call(lanes->builder, scalar, (Lane[]){a, b});

    snprintf(symbol + length, sizeof symbol - length, ".x%u", LLVMGetVectorSize(lanes->real));
    LLVMValueRef function = declare(lanes, symbol, lanes->real, arity);
    if (LLVMIsDeclaration(function)) {
        LLVMSetLinkage(function, LLVMInternalLinkage);
        add_function_attribute(function, "noinline");
        define_lane_loop(lanes, function, scalar);
    }
    return call(lanes->builder, function, (Lane[]){a, b});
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

Lane lane_libm_where(const Lanes *lanes, Lane rare, Lane usual, const char *name, Lane a, Lane b) {
    LLVMBuilderRef builder = lanes->builder;
    LLVMContextRef context = LLVMGetTypeContext(lanes->real);
    LLVMBasicBlockRef start = LLVMGetInsertBlock(builder);
    LLVMValueRef function = LLVMGetBasicBlockParent(start);
    LLVMBasicBlockRef slow = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMTypeRef mask = LLVMTypeOf(rare);
    Lane any = is_vector(mask)
                   ? emit_intrinsic(lanes->emitter, "llvm.vector.reduce.or", &mask, 1, &rare, 1)
                   : rare;
    mark_unlikely(LLVMBuildCondBr(builder, any, slow, done));

    LLVMPositionBuilderAtEnd(builder, slow);
    Lane mended = lane_select(lanes, rare, lane_libm(lanes, name, a, b), usual);
    LLVMBuildBr(builder, done);

    LLVMPositionBuilderAtEnd(builder, done);
    Lane result = LLVMBuildPhi(builder, lanes->real, "");
    LLVMAddIncoming(result, (Lane[]){usual, mended}, (LLVMBasicBlockRef[]){start, slow}, 2);
    return result;
}
