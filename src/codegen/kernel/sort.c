/* Sorting a row. Each element becomes an integer key that orders as the element does. */
#include "codegen/kernel/emitter.h"
#include "codegen/kernel/nest.h"
#include "codegen/kernel/ordering.h"

/* Negative floats order against their bits, -0 equals 0, and NaN comes last. */
static LLVMValueRef float_key(Code *code, DType dtype, LLVMValueRef value) {
    LLVMBuilderRef builder = code->builder;
    int lanes = lane_count(value);
    DType whole = dtype == DTYPE_F32 ? DTYPE_I32 : DTYPE_I64;
    LLVMValueRef largest = emit_bits(code, whole, identity_bits(PRIM_min, whole), lanes);
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, LLVMTypeOf(largest), "");
    LLVMValueRef magnitude = LLVMBuildAnd(builder, bits, largest, "");
    LLVMValueRef key =
        LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntEQ, bits, magnitude, ""), magnitude,
                        LLVMBuildNeg(builder, magnitude, ""), "");
    return LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealUNO, value, value, ""), largest,
                           key, "");
}

static LLVMValueRef sort_key(Code *code, DType dtype, LLVMValueRef value) {
    int lanes = lane_count(value);
    if (dtype == DTYPE_U64)
        return LLVMBuildXor(code->builder, value,
                            code_splat(code, code_int(code, INT64_MIN), lanes), "");
    bool is_float = dtype_is_float(dtype);
    return LLVMBuildIntCast2(code->builder, is_float ? float_key(code, dtype, value) : value,
                             lanes_type(code, DTYPE_I64, lanes), is_float || dtype_is_signed(dtype),
                             "");
}

void emit_sort(Kernel *kernel, const Node *sort, const Expression *store, Loop loop) {
    Code *code = kernel->code;
    const Evaluator *evaluator = kernel->evaluator;
    const InductionValue *place = &evaluator->inductions[loop.induction];
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef count = int_max(code, kernel_size(kernel, loop.extent), zero);
    int lanes =
        choose_width(evaluator->pool, (ExpressionVector){store->operands, 1, 1}, loop, false).lanes;
    Lanes whole = {lanes < ORDERING_PADDING ? lanes : ORDERING_PADDING, NULL};
    Width width = {whole.count, whole.count};
    for (KernelLoop part = kernel_loop(kernel, loop, width, zero, count);
         kernel_loop_next(&part);) {
        LLVMValueRef key =
            sort_key(code, store->dtype, emit_expression(kernel, store->operands[0]));
        if (node_int(sort, ATTR_descending))
            key = LLVMBuildNot(code->builder, key, "");
        store_lanes(code, DTYPE_I64, code_element(code, DTYPE_I64, kernel->scratch, place->value),
                    whole, key);
    }

    LLVMValueRef limit = count;
    if (node_find(sort, ATTR_count))
        limit = int_min(code, count, code_int(code, node_int(sort, ATTR_count)));
    LLVMValueRef positions = emit_ordering(code, kernel->scratch, count, limit);
    for (KernelLoop part = kernel_loop(kernel, loop, (Width){1, 1}, zero, limit);
         kernel_loop_next(&part);)
        emit_store(kernel, DTYPE_I64, kernel->outputs[0], store->position, NULL, store->inductions,
                   code_load_word(code, code->i64,
                                  code_element(code, DTYPE_I64, positions, place->value), 0));
}
