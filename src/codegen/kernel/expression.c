/* Emits each expression once, hoisted out of all the loops that it does not depend on. */
#include "codegen/frame.h"
#include "codegen/kernel/emitter.h"

static Memo *memo_of(Kernel *kernel, const Expression *expression) {
    while (kernel->memos.count <= expression->id)
        PUSH(kernel->arena, kernel->memos, (Memo){0});
    return &kernel->memos.items[expression->id];
}

static bool holds(const Kernel *kernel, Validity validity, InductionSet inductions) {
    const Region *region = kernel->code->region;
    while (region && region != validity.region)
        region = region->parent;
    FOR_EACH_INDUCTION (induction, inductions)
        if (kernel->inductions[induction].time > validity.time)
            return false;
    return region != NULL;
}

void memoize(Kernel *kernel, const Expression *expression, LLVMValueRef value) {
    memo_of(kernel, expression)->value = value;
    memo_of(kernel, expression)->computed = valid_from_now(kernel);
}

bool is_computed(Kernel *kernel, const Expression *expression) {
    return holds(kernel, memo_of(kernel, expression)->computed, expression->inductions);
}

LLVMValueRef emit_expression_lanes(Kernel *kernel, const Expression *expression, int lanes) {
    LLVMValueRef value = emit_expression(kernel, expression);
    if (lane_count(value) == lanes)
        return value;
    Hoist hoist = hoist_for(kernel, expression->inductions);
    value = code_splat(kernel->code, value, lanes);
    hoist_end(kernel->code, hoist);
    return value;
}

/* Few CPUs convert 64-bit integers to floats in vectors. */
static bool converts_small_integer(const Expression *expression) {
    const Expression *operand = expression->operands[0];
    if (expression->op != PRIM_cast || !dtype_is_float(expression->dtype) ||
        operand->kind != EXPRESSION_SIZE)
        return false;
    Range range = size_range(operand->position);
    return range.min >= INT32_MIN && range.max <= INT32_MAX;
}

/* True for x - max(x), as in a softmax, also if that maximum has a floor, and for -|x|. */
static bool is_never_positive(const Expression *expression) {
    if (is_operation(expression, PRIM_neg))
        return is_operation(expression->operands[0], PRIM_abs);
    if (!is_operation(expression, PRIM_sub))
        return false;
    const Expression *largest = expression->operands[1];
    if (is_operation(largest, PRIM_max))
        largest = largest->operands[largest->operands[0]->kind != EXPRESSION_REDUCTION];
    return largest->kind == EXPRESSION_REDUCTION && largest->op == PRIM_max &&
           largest->operands[0] == expression->operands[0];
}

static bool is_real_one(const Expression *expression) {
    return expression->kind == EXPRESSION_CONSTANT &&
           (expression->dtype == DTYPE_F32 || expression->dtype == DTYPE_F64) &&
           (uint64_t)expression->number == identity_bits(PRIM_mul, expression->dtype);
}

/* The x of exp(x) + 1, unless that exp is at hand anyway; or NULL. */
static const Expression *exponent_beside_one(Kernel *kernel, const Expression *sum) {
    for (size_t side = 0; is_operation(sum, PRIM_add) && side < 2; side++) {
        const Expression *power = sum->operands[side];
        if (is_operation(power, PRIM_exp) && is_real_one(sum->operands[!side]) &&
            !is_computed(kernel, power) && !is_cached(kernel, power))
            return power->operands[0];
    }
    return NULL;
}

const Expression *sigmoid_operand(Kernel *kernel, const Expression *quotient) {
    if (quotient->op != PRIM_div || !is_real_one(quotient->operands[0]) ||
        is_computed(kernel, quotient->operands[1]))
        return NULL;
    const Expression *exponent = exponent_beside_one(kernel, quotient->operands[1]);
    return exponent && is_operation(exponent, PRIM_neg) ? exponent->operands[0] : NULL;
}

static LLVMValueRef emit_operation(Kernel *kernel, const Expression *expression) {
    Code *code = kernel->code;
    const Expression *gate = sigmoid_operand(kernel, expression);
    if (gate)
        return emit_sigmoid(code, expression->dtype, emit_expression(kernel, gate));
    const Expression *exponent = exponent_beside_one(kernel, expression);
    if (exponent)
        return emit_exp_plus_one(code, expression->dtype, emit_expression(kernel, exponent));
    LLVMValueRef quantized = emit_quantized(kernel, expression);
    if (quantized)
        return quantized;
    LLVMValueRef operands[3] = {0};
    int lanes = 1;
    for (size_t i = 0; i < expression->operand_count; i++) {
        int count = lane_count(operands[i] = emit_expression(kernel, expression->operands[i]));
        lanes = count > lanes ? count : lanes;
    }
    if (is_computed(kernel, expression)) /* by a sum that has started from the other operand */
        return memo_of(kernel, expression)->value;
    for (size_t i = 0; i < expression->operand_count; i++)
        operands[i] = emit_expression_lanes(kernel, expression->operands[i], lanes);
    if (expression->op == KERNEL_multiply_add)
        return emit_multiply_add(code, operands[0], operands[1], operands[2]);
    if (expression->op == PRIM_exp && is_never_positive(expression->operands[0]))
        return emit_exp_nonpositive(code, expression->dtype, operands[0]);
    DType from = expression->operands[expression->operand_count - 1]->dtype;
    if (converts_small_integer(expression)) {
        from = DTYPE_I32;
        operands[0] = LLVMBuildTrunc(code->builder, operands[0], lanes_type(code, from, lanes), "");
    }
    return emit_elementwise(code, expression->op, from, expression->dtype, operands);
}

static LLVMValueRef emit_index(Kernel *kernel, const Expression *expression) {
    Code *code = kernel->code;
    LLVMValueRef index = emit_expression(kernel, expression->operands[0]);
    if (expression->number)
        return index;
    int lanes = lane_count(index);
    LLVMValueRef last =
        code_splat(code, kernel_size(kernel, size_offset(expression->extent, -1)), lanes);
    return int_max(code, int_min(code, index, last), LLVMConstNull(LLVMTypeOf(index)));
}

static LLVMValueRef compute(Kernel *kernel, const Expression *expression) {
    Code *code = kernel->code;
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return lanes_constant(code, expression->dtype, expression->number, 1);
    case EXPRESSION_SEED:
        return load_word(code, kernel->frame, FRAME_WORD(seed));
    case EXPRESSION_SIZE:
        return emit_size_lanes(kernel, expression->position);
    case EXPRESSION_WITHIN:
        return emit_within(kernel, expression);
    case EXPRESSION_OPERATION:
        return emit_operation(kernel, expression);
    case EXPRESSION_INDEX:
        return emit_index(kernel, expression);
    case EXPRESSION_GIVEN:
        return kernel->inductions[expression->number].value;
    case EXPRESSION_REDUCTION:
        emit_reduction(kernel, expression);
        return memo_of(kernel, expression)->value;
    default:
        return emit_load(kernel, expression->dtype,
                         expression->kind == EXPRESSION_LOAD
                             ? kernel->inputs[expression->number]
                             : kernel->inductions[expression->number].value,
                         expression->position,
                         expression->guard ? emit_expression(kernel, expression->guard) : NULL,
                         expression->inductions);
    }
}

static LLVMValueRef cached_row_address(Kernel *kernel, const CachedRow *row) {
    return code_element(kernel->code, DTYPE_U8, kernel->cache_memory,
                        kernel_size(kernel, row->offset));
}

/* The address of a whole vector of the row, or NULL. A load waits long for a masked store. */
static LLVMValueRef cached_vector_address(Kernel *kernel, const CachedRow *row) {
    Lanes lanes = lanes_in(kernel, row->inductions);
    if (!row->is_padded || !lanes.mask || lanes.count > PADDED_LANES)
        return NULL;
    return code_element(kernel->code, row->expression->dtype, cached_row_address(kernel, row),
                        kernel_size(kernel, row->position));
}

static LLVMValueRef load_cached(Kernel *kernel, const CachedRow *row) {
    const Expression *expression = row->expression;
    LLVMValueRef address = cached_vector_address(kernel, row);
    if (!address)
        return emit_load(kernel, expression->dtype, cached_row_address(kernel, row), row->position,
                         NULL, expression->inductions);
    return load_lanes(kernel->code, expression->dtype, address,
                      (Lanes){lanes_in(kernel, row->inductions).count, NULL});
}

void store_cached(Kernel *kernel, const CachedRow *row) {
    DType dtype = row->expression->dtype;
    LLVMValueRef value = emit_expression(kernel, row->expression);
    LLVMValueRef address = cached_vector_address(kernel, row);
    if (address)
        store_lanes(kernel->code, dtype, address,
                    (Lanes){lanes_in(kernel, row->inductions).count, NULL}, value);
    else
        emit_store(kernel, dtype, cached_row_address(kernel, row), row->position, NULL,
                   row->inductions, value);
}

/* The induction variables whose values a cached row was computed for. */
static InductionSet row_identity(const CachedRow *row) {
    return row->reduction ? row->reduction->inductions : 0;
}

bool is_cached(Kernel *kernel, const Expression *expression) {
    const Memo *memo = memo_of(kernel, expression);
    return memo->row && holds(kernel, memo->cached, row_identity(memo->row)) &&
           lane_induction_in(kernel, row_identity(memo->row)) == NO_INDUCTION;
}

LLVMValueRef emit_expression(Kernel *kernel, const Expression *expression) {
    if (is_computed(kernel, expression))
        return memo_of(kernel, expression)->value;
    Hoist hoist = hoist_for(kernel, expression->inductions);
    LLVMValueRef value = is_cached(kernel, expression)
                             ? load_cached(kernel, memo_of(kernel, expression)->row)
                             : compute(kernel, expression);
    memoize(kernel, expression, value);
    hoist_end(kernel->code, hoist);
    return value;
}

static bool is_stored_by(const Kernel *kernel, const CachedRow *row, const Expression *pass) {
    return row->reduction == pass && lane_induction_in(kernel, row_identity(row)) == NO_INDUCTION;
}

void store_cached_rows(Kernel *kernel, const Expression *pass) {
    const RowCache *cache = kernel->cache;
    for (size_t i = 0; cache && i < cache->rows.count; i++) {
        const CachedRow *row = &cache->rows.items[i];
        if (is_stored_by(kernel, row, pass))
            store_cached(kernel, row);
    }
}

void publish_cached_rows(Kernel *kernel, const Expression *pass) {
    const RowCache *cache = kernel->cache;
    for (size_t i = 0; cache && i < cache->rows.count; i++) {
        const CachedRow *row = &cache->rows.items[i];
        if (!is_stored_by(kernel, row, pass))
            continue;
        memo_of(kernel, row->expression)->row = row;
        memo_of(kernel, row->expression)->cached = valid_from_now(kernel);
    }
}
