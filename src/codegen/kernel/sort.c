/* Sorting a row. Each element becomes an integer key that orders as the element does. */
#include "codegen/kernel/emitter.h"
#include "codegen/kernel/nest.h"
#include "codegen/kernel/ordering.h"

/* Negative floats order against their bits, -0 equals 0, and NaN comes last. */
static LLVMValueRef float_key(Code *code, DType dtype, LLVMValueRef value) {
    LLVMBuilderRef builder = code->builder;
    int lanes = lane_count(value);
    DType whole = dtype == DTYPE_F32 ? DTYPE_I32 : DTYPE_I64;
    LLVMValueRef largest = lanes_constant(code, whole, identity_bits(PRIM_min, whole), lanes);
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, LLVMTypeOf(largest), "");
    LLVMValueRef magnitude = int_and(code, bits, largest);
    LLVMValueRef key = code_select(code, int_equal(code, bits, magnitude), magnitude,
                                   LLVMBuildNeg(builder, magnitude, ""));
    return code_select(code, LLVMBuildFCmp(builder, LLVMRealUNO, value, value, ""), largest, key);
}

static LLVMValueRef sort_key(Code *code, DType dtype, LLVMValueRef value) {
    int lanes = lane_count(value);
    if (dtype == DTYPE_U64)
        return int_binary(code, LLVMXor, value, code_int(code, INT64_MIN));
    bool is_float = dtype_is_float(dtype);
    return LLVMBuildIntCast2(code->builder, is_float ? float_key(code, dtype, value) : value,
                             lanes_type(code, DTYPE_I64, lanes), is_float || dtype_is_signed(dtype),
                             "");
}

void emit_sort(Kernel *kernel, const Node *sort, const Expression *store, Loop loop) {
    Code *code = kernel->code;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef count = int_max(code, kernel_size(kernel, loop.extent), zero);
    int lanes =
        choose_width(kernel->pool, (ExpressionVector){store->operands, 1, 1}, loop, false).lanes;
    Lanes whole = {lanes < ORDERING_PADDING ? lanes : ORDERING_PADDING, NULL};
    Width width = {whole.count, whole.count};
    for (KernelLoop part = kernel_loop(kernel, loop, width, (Span){zero, count});
         kernel_loop_next(&part);) {
        LLVMValueRef key =
            sort_key(code, store->dtype, emit_expression(kernel, store->operands[0]));
        if (node_int(sort, ATTR_descending))
            key = LLVMBuildNot(code->builder, key, "");
        store_lanes(code, DTYPE_I64, code_element(code, DTYPE_I64, kernel->scratch, part.first),
                    whole, key);
    }

    LLVMValueRef limit = count;
    if (node_find(sort, ATTR_count))
        limit = int_min(code, count, code_int(code, node_int(sort, ATTR_count)));
    LLVMValueRef positions = emit_ordering(code, kernel->scratch, count, limit);
    for (KernelLoop part = kernel_loop(kernel, loop, (Width){1, 1}, (Span){zero, limit});
         kernel_loop_next(&part);)
        emit_store(kernel, DTYPE_I64, kernel->outputs[0], store->position, NULL, store->inductions,
                   load_word(code, code_element(code, DTYPE_I64, positions, part.first), 0));
}
