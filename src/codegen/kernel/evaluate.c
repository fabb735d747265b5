/* Emits a step once, in the outermost loop that it can stand in. */
#include <stddef.h>

#include "codegen/frame.h"
#include "codegen/kernel/evaluator.h"

static Memo *memo_of(Kernel *kernel, const Step *step) {
    Evaluator *evaluator = kernel->evaluator;
    while (evaluator->memos.count <= step->id)
        PUSH(kernel->arena, evaluator->memos, (Memo){0});
    return &evaluator->memos.items[step->id];
}

static bool holds(const Kernel *kernel, Validity validity, CounterSet counters) {
    const Region *region = kernel->code->region;
    while (region && region != validity.region)
        region = region->parent;
    FOR_EACH_COUNTER (counter, counters)
        if (kernel->evaluator->settings[counter].time > validity.time)
            return false;
    return region != NULL;
}

void remember(Kernel *kernel, const Step *step, LLVMValueRef value) {
    memo_of(kernel, step)->value = value;
    memo_of(kernel, step)->computed = valid_from_now(kernel);
}

bool is_computed(Kernel *kernel, const Step *step) {
    return holds(kernel, memo_of(kernel, step)->computed, step->counters);
}

LLVMValueRef emit_bits(Code *code, DType dtype, uint64_t bits, int lanes) {
    LLVMTypeRef type = element_type(code->context, dtype);
    unsigned width = dtype == DTYPE_BOOL ? 1 : 8 * dtype_size(dtype);
    LLVMValueRef integer = LLVMConstInt(LLVMIntTypeInContext(code->context, width), bits, false);
    return code_splat(code, LLVMConstBitCast(integer, type), lanes);
}

LLVMValueRef emit_combine(Code *code, Symbol op, DType dtype, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef operands[] = {code_splat(code, a, lane_count(b)),
                               code_splat(code, b, lane_count(a))};
    return emit_elementwise(&code->math, op, dtype, dtype, operands);
}

LLVMValueRef emit_step_lanes(Kernel *kernel, const Step *step, int lanes) {
    LLVMValueRef value = emit_step(kernel, step);
    if (lane_count(value) == lanes)
        return value;
    Detour detour = detour_for(kernel, step->counters);
    value = code_splat(kernel->code, value, lanes);
    detour_end(kernel->code, detour);
    return value;
}

/* Few CPUs convert 64-bit integers to floats in vectors. */
static bool is_narrow_conversion(const Step *step) {
    const Step *operand = step->operands[0];
    if (step->op != PRIM_cast || !dtype_is_float(step->dtype) || operand->kind != STEP_SIZE)
        return false;
    Range range = size_range(operand->position);
    return range.min >= INT32_MIN && range.max <= INT32_MAX;
}

static bool is_operation(const Step *step, Symbol op) {
    return step->kind == STEP_OPERATION && step->op == op;
}

/* True for x - max(x), as in a softmax, and for -|x|. */
static bool is_never_positive(const Step *step) {
    if (is_operation(step, PRIM_neg))
        return is_operation(step->operands[0], PRIM_abs);
    if (!is_operation(step, PRIM_sub))
        return false;
    const Step *largest = step->operands[1];
    return largest->kind == STEP_REDUCTION && largest->op == PRIM_max &&
           largest->operands[0] == step->operands[0];
}

static LLVMValueRef emit_operation(Kernel *kernel, const Step *step) {
    Code *code = kernel->code;
    LLVMValueRef operands[3] = {0};
    int lanes = 1;
    for (size_t i = 0; i < step->operand_count; i++) {
        int count = lane_count(operands[i] = emit_step(kernel, step->operands[i]));
        lanes = count > lanes ? count : lanes;
    }
    for (size_t i = 0; i < step->operand_count; i++)
        operands[i] = emit_step_lanes(kernel, step->operands[i], lanes);
    if (step->op == KERNEL_multiply_add)
        return emit_multiply_add(&code->math, operands[0], operands[1], operands[2]);
    if (step->op == PRIM_exp && is_never_positive(step->operands[0]))
        return emit_exp_nonpositive(&code->math, step->dtype, operands[0]);
    DType from = step->operands[step->operand_count - 1]->dtype;
    if (is_narrow_conversion(step)) {
        from = DTYPE_I32;
        operands[0] = LLVMBuildTrunc(code->builder, operands[0], lanes_type(code, from, lanes), "");
    }
    return emit_elementwise(&code->math, step->op, from, step->dtype, operands);
}

static LLVMValueRef emit_index(Kernel *kernel, const Step *step) {
    Code *code = kernel->code;
    LLVMValueRef index = emit_step(kernel, step->operands[0]);
    int lanes = lane_count(index);
    LLVMValueRef last = code_splat(code, kernel_size(kernel, size_offset(step->extent, -1)), lanes);
    return code_max(code, code_min(code, index, last), LLVMConstNull(LLVMTypeOf(index)));
}

static LLVMValueRef compute(Kernel *kernel, const Step *step) {
    Code *code = kernel->code;
    const Evaluator *evaluator = kernel->evaluator;
    switch (step->kind) {
    case STEP_CONSTANT:
        return emit_bits(code, step->dtype, step->number, 1);
    case STEP_SEED:
        return code_load_word(code, code->i64, evaluator->frame,
                              offsetof(Frame, seed) / sizeof(int64_t));
    case STEP_SIZE:
        return emit_size_lanes(kernel, step->position);
    case STEP_WITHIN:
        return emit_within(kernel, step);
    case STEP_OPERATION:
        return emit_operation(kernel, step);
    case STEP_INDEX:
        return emit_index(kernel, step);
    case STEP_GIVEN:
        return evaluator->settings[step->number].value;
    case STEP_REDUCTION:
        emit_reduction(kernel, step);
        return memo_of(kernel, step)->value;
    default:
        return emit_load(kernel, step->dtype,
                         step->kind == STEP_LOAD ? kernel->inputs[step->number]
                                                 : evaluator->settings[step->number].value,
                         step->position, step->guard ? emit_step(kernel, step->guard) : NULL,
                         step->counters);
    }
}

static LLVMValueRef kept_row(Kernel *kernel, const Keep *keep) {
    return code_element(kernel->code, DTYPE_U8, kernel->evaluator->spare,
                        kernel_size(kernel, keep->offset));
}

/* The address of a whole vector of the row, or NULL. A load waits long for a masked store. */
static LLVMValueRef kept_vector(Kernel *kernel, const Keep *keep) {
    Lanes lanes = lanes_in(kernel, keep->counters);
    if (!keep->is_padded || !lanes.mask || lanes.count > PADDED_LANES)
        return NULL;
    return code_element(kernel->code, keep->step->dtype, kept_row(kernel, keep),
                        kernel_size(kernel, keep->position));
}

static LLVMValueRef load_kept(Kernel *kernel, const Keep *keep) {
    const Step *step = keep->step;
    LLVMValueRef address = kept_vector(kernel, keep);
    if (!address)
        return emit_load(kernel, step->dtype, kept_row(kernel, keep), keep->position, NULL,
                         step->counters);
    return load_lanes(kernel->code, step->dtype, address,
                      (Lanes){lanes_in(kernel, keep->counters).count, NULL});
}

void store_kept(Kernel *kernel, const Keep *keep) {
    DType dtype = keep->step->dtype;
    LLVMValueRef value = emit_step(kernel, keep->step);
    LLVMValueRef address = kept_vector(kernel, keep);
    if (address)
        store_lanes(kernel->code, dtype, address,
                    (Lanes){lanes_in(kernel, keep->counters).count, NULL}, value);
    else
        emit_store(kernel, dtype, kept_row(kernel, keep), keep->position, NULL, keep->counters,
                   value);
}

/* The counters whose values a kept row was computed for. */
static CounterSet row_identity(const Keep *keep) {
    return keep->reduction ? keep->reduction->counters : 0;
}

bool is_in_kept_row(Kernel *kernel, const Step *step) {
    const Memo *memo = memo_of(kernel, step);
    return memo->keep && holds(kernel, memo->kept, row_identity(memo->keep)) &&
           lane_counter_in(kernel, row_identity(memo->keep)) == NO_COUNTER;
}

LLVMValueRef emit_step(Kernel *kernel, const Step *step) {
    if (is_computed(kernel, step))
        return memo_of(kernel, step)->value;
    Detour detour = detour_for(kernel, step->counters);
    LLVMValueRef value = is_in_kept_row(kernel, step)
                             ? load_kept(kernel, memo_of(kernel, step)->keep)
                             : compute(kernel, step);
    remember(kernel, step, value);
    detour_end(kernel->code, detour);
    return value;
}

static bool is_stored_by(const Kernel *kernel, const Keep *keep, const Step *pass) {
    return keep->reduction == pass && lane_counter_in(kernel, row_identity(keep)) == NO_COUNTER;
}

void store_kept_rows(Kernel *kernel, const Step *pass) {
    const Keeps *keeps = kernel->evaluator->keeps;
    for (size_t i = 0; keeps && i < keeps->rows.count; i++) {
        const Keep *keep = &keeps->rows.items[i];
        if (is_stored_by(kernel, keep, pass))
            store_kept(kernel, keep);
    }
}

void publish_kept_rows(Kernel *kernel, const Step *pass) {
    const Keeps *keeps = kernel->evaluator->keeps;
    for (size_t i = 0; keeps && i < keeps->rows.count; i++) {
        const Keep *keep = &keeps->rows.items[i];
        if (!is_stored_by(kernel, keep, pass))
            continue;
        memo_of(kernel, keep->step)->keep = keep;
        memo_of(kernel, keep->step)->kept = valid_from_now(kernel);
    }
}
