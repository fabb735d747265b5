/* Turns a Size into LLVM IR, for kernels, the driver and an object's entry points alike. The result
 * is what size_evaluate gives. Each part is hoisted out of the loops that it does not depend on. */
#include "codegen/kernel/emitter.h"

enum { LARGEST_LANE_STEP = 1 << 16, LANE_REACH = 1 << 30 };

/* A graph's variable is read once, where the kernel starts. */
static LLVMValueRef graph_variable(Kernel *kernel, uint32_t variable) {
    Code *code = kernel->code;
    if (kernel->variables[variable])
        return kernel->variables[variable];
    Region *region = code->region;
    while (region->depth > kernel->floor)
        region = region->parent;
    Hoist hoist = hoist_begin(code, region);
    LLVMValueRef table = load_pointer(code, kernel->frame, FRAME_WORD(variables));
    kernel->variables[variable] = load_word(code, table, variable);
    hoist_end(code, hoist);
    return kernel->variables[variable];
}

static LLVMValueRef emit_variable(Kernel *kernel, uint32_t variable, bool in_lanes) {
    Code *code = kernel->code;
    if (variable < FIRST_INDUCTION_VARIABLE)
        return graph_variable(kernel, variable);
    if (variable >= FIRST_COMPUTED_VARIABLE)
        return emit_expression(kernel,
                               kernel->pool->indices.items[variable - FIRST_COMPUTED_VARIABLE]);
    const InductionValue *current = &kernel->inductions[variable - FIRST_INDUCTION_VARIABLE];
    int count = current->lanes.count;
    if (!current->value)
        fail(ERROR_INTERNAL, "a kernel reads an induction variable that it has not set");
    if (!in_lanes || count == 1)
        return current->value;
    return int_add(code, current->value, lanes_iota(code, count));
}

static LLVMValueRef compare(Code *code, LLVMIntPredicate predicate, LLVMValueRef a, int64_t b) {
    return int_compare(code, predicate, a, code_int(code, b));
}

/* As floor_divide: a divisor of 0 or -1 multiplies, so nothing traps. */
static LLVMValueRef emit_quotient(Code *code, const Atom *atom, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = code->builder;
    Range divisors = size_range(atom->right);
    bool is_unsigned = size_range(atom->left).min >= 0 && divisors.min >= 0;
    LLVMValueRef one = splat_like(code, code_int(code, 1), a);
    if (size_is_constant(atom->right) && divisors.min > 0 && !(divisors.min & (divisors.min - 1)))
        return int_binary(code, LLVMAShr, a, code_int(code, __builtin_ctzll(divisors.min)));
    LLVMValueRef is_special = compare(code, LLVMIntULE, int_add(code, b, one), 1);
    LLVMValueRef divisor = code_select(code, is_special, one, b);
    LLVMValueRef quotient = int_binary(code, is_unsigned ? LLVMUDiv : LLVMSDiv, a, divisor);
    if (!is_unsigned) {
        LLVMValueRef remainder = LLVMBuildSRem(builder, a, divisor, "");
        LLVMValueRef rounded_up =
            int_and(code, compare(code, LLVMIntNE, remainder, 0),
                    compare(code, LLVMIntSLT, LLVMBuildXor(builder, remainder, divisor, ""), 0));
        quotient = int_sub(code, quotient, LLVMBuildZExt(builder, rounded_up, LLVMTypeOf(a), ""));
    }
    if (divisors.min > 0)
        return quotient;
    return code_select(code, is_special, int_mul(code, a, b), quotient);
}

static LLVMValueRef apply_atom(Code *code, const Atom *atom, LLVMValueRef a, LLVMValueRef b) {
    switch (atom->kind) {
    case ATOM_FLOORDIV:
        return emit_quotient(code, atom, a, b);
    case ATOM_MOD:
        return int_sub(code, a, int_mul(code, emit_quotient(code, atom, a, b), b));
    case ATOM_MIN:
        return int_min(code, a, b);
    case ATOM_MAX:
        return int_max(code, a, b);
    default:
        return LLVMBuildZExt(
            code->builder, compare(code, atom->kind == ATOM_IS_ZERO ? LLVMIntEQ : LLVMIntSGE, a, 0),
            LLVMTypeOf(a), "");
    }
}

static LLVMValueRef emit_atom(Kernel *kernel, const Atom *atom, bool in_lanes) {
    if (atom->kind == ATOM_VARIABLE)
        return emit_variable(kernel, atom->variable, in_lanes);
    Code *code = kernel->code;
    const ExpressionPool *pool = kernel->pool;
    Hoist hoist = hoist_for(kernel, pool_inductions_in(pool, atom->left) |
                                        pool_inductions_in(pool, atom->right));
    LLVMValueRef a = emit_size(kernel, atom->left, in_lanes);
    LLVMValueRef b = emit_size(kernel, atom->right, in_lanes);
    LLVMValueRef result = apply_atom(code, atom, splat_like(code, a, b), splat_like(code, b, a));
    hoist_end(code, hoist);
    return result;
}

LLVMValueRef kernel_size_binary(Kernel *kernel, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b) {
    Code *code = kernel->code;
    if (!kernel->overflowed)
        return int_binary(code, opcode, a, b);
    const char *name = opcode == LLVMAdd ? "llvm.sadd.with.overflow" : "llvm.smul.with.overflow";
    LLVMValueRef pair = code_intrinsic(code, name, &code->i64, 1, ARGUMENTS(a, b));
    LLVMValueRef overflows = LLVMBuildExtractValue(code->builder, pair, 1, "");
    kernel->overflowed = int_binary(code, LLVMOr, kernel->overflowed, overflows);
    return LLVMBuildExtractValue(code->builder, pair, 0, "");
}

static LLVMValueRef emit_term(Kernel *kernel, const Term *term, bool in_lanes) {
    Code *code = kernel->code;
    LLVMValueRef product = term->coefficient == 1 ? NULL : code_int(code, term->coefficient);
    for (size_t i = 0; i < term->atom_count; i++) {
        LLVMValueRef factor = emit_atom(kernel, term->atoms[i], in_lanes);
        product = product ? kernel_size_binary(kernel, LLVMMul, factor, product) : factor;
    }
    return product;
}

static InductionSet inductions_in_term(const Kernel *kernel, const Term *term) {
    const ExpressionPool *pool = kernel->pool;
    InductionSet inductions = 0;
    for (size_t i = 0; i < term->atom_count; i++)
        inductions |= pool_inductions_in(pool, size_of_atom(kernel->arena, term->atoms[i]));
    return inductions;
}

/* Terms are added from the outermost loop inwards, and the constant last, where an address can
 * hold it. */
LLVMValueRef emit_size(Kernel *kernel, Size size, bool in_lanes) {
    Code *code = kernel->code;
    if (size_is_constant(size))
        return code_int(code, size.constant);
    size_t count = size.terms->count;
    InductionSet *inductions = NEW_ARRAY(kernel->arena, InductionSet, count);
    InductionSet all = 0;
    for (size_t i = 0; i < count; i++)
        all |= inductions[i] = inductions_in_term(kernel, &size.terms->items[i]);
    LLVMValueRef sum = NULL;
    for (int depth = kernel->floor; depth <= depth_for(kernel, all); depth++)
        for (size_t i = 0; i < count; i++) {
            if (depth_for(kernel, inductions[i]) != depth)
                continue;
            Hoist hoist = hoist_for(kernel, inductions[i]);
            LLVMValueRef term = emit_term(kernel, &size.terms->items[i], in_lanes);
            sum = sum ? kernel_size_binary(kernel, LLVMAdd, sum, term) : term;
            hoist_end(code, hoist);
        }
    return size.constant ? kernel_size_binary(kernel, LLVMAdd, sum, code_int(code, size.constant))
                         : sum;
}

LLVMValueRef kernel_size(Kernel *kernel, Size size) {
    return emit_size(kernel, size, false);
}

LLVMValueRef kernel_extent(Kernel *kernel, Size size) {
    return kernel_size(kernel, size_max(kernel->arena, size, size_constant(0)));
}

bool find_slope(const Kernel *kernel, Size size, Size *slope) {
    const ExpressionPool *pool = kernel->pool;
    int induction = lane_induction_in(kernel, pool_inductions_in(pool, size));
    *slope = size_constant(0);
    if (induction == NO_INDUCTION)
        return true;
    const InductionValue *current = &kernel->inductions[induction];
    return lane_slope(pool, size, induction, current->is_aligned ? current->lanes.count : 1, slope);
}

LLVMValueRef emit_size_lanes(Kernel *kernel, Size size) {
    Code *code = kernel->code;
    Size slope;
    if (!find_slope(kernel, size, &slope))
        return emit_size(kernel, size, true);
    LLVMValueRef first = kernel_size(kernel, size);
    if (size_is(slope, 0))
        return first;
    int count = lanes_in(kernel, pool_inductions_in(kernel->pool, size)).count;
    return int_add(code, first, int_mul(code, lanes_iota(code, count), kernel_size(kernel, slope)));
}

/* Compares the lanes' offsets with a limit in 32 bits, which is as wide as most data. */
static LLVMValueRef compare_offsets(Code *code, LLVMIntPredicate predicate, LLVMValueRef offsets,
                                    LLVMValueRef limit) {
    limit = int_max(code, int_min(code, limit, code_int(code, LANE_REACH)),
                    code_int(code, -LANE_REACH));
    return int_compare(code, predicate, offsets,
                       LLVMBuildTrunc(code->builder, limit, code->i32, ""));
}

LLVMValueRef emit_within(Kernel *kernel, const Expression *expression) {
    Code *code = kernel->code;
    LLVMBuilderRef builder = code->builder;
    bool has_end = !size_is(expression->extent, INT64_MAX);
    LLVMValueRef extent = kernel_size(kernel, expression->extent);
    Size slope;
    if (!find_slope(kernel, expression->position, &slope) || !size_is_constant(slope) ||
        !slope.constant || slope.constant > LARGEST_LANE_STEP ||
        slope.constant < -LARGEST_LANE_STEP) {
        LLVMValueRef position = emit_size_lanes(kernel, expression->position);
        return has_end ? int_within(code, position, extent)
                       : compare(code, LLVMIntSGE, position, 0);
    }
    int count = lanes_in(kernel, expression->inductions).count;
    LLVMValueRef offsets = int_scale(code, lanes_iota(code, count), slope.constant);
    offsets = LLVMBuildTrunc(builder, offsets, LLVMVectorType(code->i32, count), "");
    LLVMValueRef first = kernel_size(kernel, expression->position);
    LLVMValueRef start = LLVMBuildNeg(builder, first, "");
    if (size_is(expression->extent, 1))
        return compare_offsets(code, LLVMIntEQ, offsets, start);
    LLVMValueRef has_begun = compare_offsets(code, LLVMIntSGE, offsets, start);
    if (!has_end)
        return has_begun;
    LLVMValueRef is_short =
        compare_offsets(code, LLVMIntSLT, offsets, int_sub(code, extent, first));
    return size_range(expression->position).min >= 0 ? is_short
                                                     : int_and(code, has_begun, is_short);
}
