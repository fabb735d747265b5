/* Loads and stores at a position, which is a Size. How the position grows from lane to lane decides
 * between a scalar, a contiguous vector, a strided one, and a gather or scatter. */
#include "codegen/kernel/emitter.h"

/* What a load whose guard fails reads instead. */
static const char zeros[512];

static Lanes restrict_lanes(Code *code, Lanes lanes, LLVMValueRef guard) {
    if (guard) {
        guard = code_splat(code, guard, lanes.count);
        lanes.mask = lanes.mask ? int_and(code, lanes.mask, guard) : guard;
    }
    return lanes;
}

LLVMValueRef emit_load(Kernel *kernel, DType dtype, LLVMValueRef base, Size position,
                       LLVMValueRef guard, InductionSet inductions) {
    Code *code = kernel->code;
    Lanes lanes = lanes_in(kernel, inductions);
    if (guard && LLVMIsAConstantInt(guard)) {
        if (LLVMIsNull(guard))
            return lanes_constant(code, dtype, 0, lanes.count);
        guard = NULL;
    }
    Size slope;
    if (!find_slope(kernel, position, &slope)) {
        LLVMValueRef offsets = code_splat(code, emit_size(kernel, position, true), lanes.count);
        return load_scattered(code, dtype, code_element(code, dtype, base, offsets),
                              restrict_lanes(code, lanes, guard));
    }
    LLVMValueRef address = code_element(code, dtype, base, kernel_size(kernel, position));
    if (size_is(slope, 0)) {
        if (guard && lane_count(guard) > 1)
            guard = lanes_any(code, restrict_lanes(code, lanes, guard).mask);
        lanes = ONE_LANE;
    }
    bool is_dense =
        (lanes.count == 1 || size_is(slope, 1)) && lanes.count * dtype_size(dtype) <= sizeof zeros;
    if (guard && lane_count(guard) == 1 && is_dense)
        address = code_select(code, guard, address, code_data(code, "zeros", zeros, sizeof zeros));
    else
        lanes = restrict_lanes(code, lanes, guard);
    return load_strided(code, dtype, address, kernel_size(kernel, slope), lanes);
}

void emit_store(Kernel *kernel, DType dtype, LLVMValueRef base, Size position, LLVMValueRef guard,
                InductionSet inductions, LLVMValueRef value) {
    Code *code = kernel->code;
    Lanes lanes = lanes_in(kernel, inductions);
    if (guard && lanes.count == 1) {
        /* A branch on data would be mispredicted, so a failed guard stores to a dummy local. */
        LLVMValueRef address = code_element(code, dtype, base, kernel_size(kernel, position));
        store_lanes(code, dtype, code_select(code, guard, address, code_local(code, code->i64)),
                    lanes, value);
        /* Or else LLVM makes a branch of it again. */
        LLVMSetVolatile(LLVMGetLastInstruction(LLVMGetInsertBlock(code->builder)), true);
        return;
    }
    bool branches = guard && lane_count(guard) == 1;
    if (!branches)
        lanes = restrict_lanes(code, lanes, guard);
    Size slope;
    bool is_even = find_slope(kernel, position, &slope);
    LLVMValueRef offsets = emit_size(kernel, position, !is_even);
    LLVMValueRef stride = is_even ? kernel_size(kernel, slope) : NULL;
    if (branches)
        branch_begin(code, guard);
    if (is_even)
        store_strided(code, dtype, code_element(code, dtype, base, offsets), stride, lanes, value);
    else
        store_scattered(code, dtype,
                        code_element(code, dtype, base, code_splat(code, offsets, lanes.count)),
                        lanes, value);
    if (branches)
        branch_end(code);
}
