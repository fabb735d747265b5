/* Induction variables, sizes over them, and the loads and stores at such positions. */
#include <stddef.h>

#include "codegen/frame.h"
#include "codegen/kernel/emitter.h"

enum { ZERO_BYTES = 512, LARGEST_LANE_STEP = 1 << 16, LANE_REACH = 1 << 30 };

void set_induction(Kernel *kernel, int induction, LLVMValueRef first, Lanes lanes,
                   bool is_aligned) {
    Evaluator *evaluator = kernel->evaluator;
    evaluator->inductions[induction] =
        (InductionValue){first, lanes, is_aligned, kernel->code->region->depth, ++evaluator->clock};
}

void set_loop(Kernel *kernel, Loop loop, LLVMValueRef first, Lanes lanes) {
    FOR_EACH_INDUCTION (induction, loop.inductions & ~induction_bit(loop.induction))
        set_induction(kernel, induction, code_int(kernel->code, 0), (Lanes){1, NULL}, false);
    set_induction(kernel, loop.induction, first, lanes, true);
}

int lane_induction_in(const Kernel *kernel, InductionSet inductions) {
    FOR_EACH_INDUCTION (induction, inductions)
        if (kernel->evaluator->inductions[induction].lanes.count > 1)
            return induction;
    return NO_INDUCTION;
}

Lanes lanes_in(const Kernel *kernel, InductionSet inductions) {
    int induction = lane_induction_in(kernel, inductions);
    return induction == NO_INDUCTION ? (Lanes){1, NULL}
                                     : kernel->evaluator->inductions[induction].lanes;
}

static int depth_for(const Kernel *kernel, InductionSet inductions) {
    int depth = kernel->evaluator->floor;
    FOR_EACH_INDUCTION (induction, inductions)
        if (kernel->evaluator->inductions[induction].depth > depth)
            depth = kernel->evaluator->inductions[induction].depth;
    return depth;
}

Hoist hoist_for(Kernel *kernel, InductionSet inductions) {
    int depth = depth_for(kernel, inductions);
    Region *region = kernel->code->region;
    while (region->depth > depth && !region->is_branch)
        region = region->parent;
    return hoist_begin(kernel->code, region);
}

Validity valid_from_now(Kernel *kernel) {
    return (Validity){kernel->code->region, ++kernel->evaluator->clock};
}

/* A graph's variable is read once, where the kernel starts. */
static LLVMValueRef graph_variable(Kernel *kernel, uint32_t variable) {
    Code *code = kernel->code;
    if (kernel->variables[variable])
        return kernel->variables[variable];
    Region *region = code->region;
    while (region->depth > kernel->evaluator->floor)
        region = region->parent;
    Hoist hoist = hoist_begin(code, region);
    LLVMValueRef table = code_load_word(code, code->pointer, kernel->evaluator->frame,
                                        offsetof(Frame, variables) / sizeof(int64_t));
    kernel->variables[variable] = code_load_word(code, code->i64, table, variable);
    hoist_end(code, hoist);
    return kernel->variables[variable];
}

static LLVMValueRef emit_variable(Kernel *kernel, uint32_t variable, bool in_lanes) {
    Code *code = kernel->code;
    const Evaluator *evaluator = kernel->evaluator;
    if (variable < FIRST_INDUCTION_VARIABLE)
        return graph_variable(kernel, variable);
    if (variable >= FIRST_COMPUTED_VARIABLE)
        return emit_expression(kernel,
                               evaluator->pool->indices.items[variable - FIRST_COMPUTED_VARIABLE]);
    const InductionValue *current = &evaluator->inductions[variable - FIRST_INDUCTION_VARIABLE];
    int count = current->lanes.count;
    if (!current->value)
        fail(ERROR_INTERNAL, "a kernel reads a counter that it has not set");
    if (!in_lanes || count == 1)
        return current->value;
    return LLVMBuildAdd(code->builder, code_splat(code, current->value, count),
                        lanes_iota(code, count), "");
}

static LLVMValueRef like(Code *code, LLVMValueRef value, LLVMValueRef model) {
    return code_splat(code, value, lane_count(model));
}

static LLVMValueRef arithmetic(Code *code, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildBinOp(code->builder, opcode, like(code, a, b), like(code, b, a), "");
}

static LLVMValueRef compare(Code *code, LLVMIntPredicate predicate, LLVMValueRef a, int64_t b) {
    return LLVMBuildICmp(code->builder, predicate, a, like(code, code_int(code, b), a), "");
}

/* As floor_divide: a divisor of 0 or -1 multiplies, so nothing traps. */
static LLVMValueRef emit_quotient(Code *code, const Atom *atom, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = code->builder;
    Range divisors = size_range(atom->right);
    bool is_unsigned = size_range(atom->left).min >= 0 && divisors.min >= 0;
    LLVMValueRef one = like(code, code_int(code, 1), a);
    if (size_is_constant(atom->right) && divisors.min > 0 && !(divisors.min & (divisors.min - 1)))
        return arithmetic(code, LLVMAShr, a, code_int(code, __builtin_ctzll(divisors.min)));
    LLVMValueRef is_special = compare(code, LLVMIntULE, LLVMBuildAdd(builder, b, one, ""), 1);
    LLVMValueRef divisor = LLVMBuildSelect(builder, is_special, one, b, "");
    LLVMValueRef quotient = arithmetic(code, is_unsigned ? LLVMUDiv : LLVMSDiv, a, divisor);
    if (!is_unsigned) {
        LLVMValueRef remainder = LLVMBuildSRem(builder, a, divisor, "");
        LLVMValueRef rounded_up = LLVMBuildAnd(
            builder, compare(code, LLVMIntNE, remainder, 0),
            compare(code, LLVMIntSLT, LLVMBuildXor(builder, remainder, divisor, ""), 0), "");
        quotient = LLVMBuildSub(builder, quotient,
                                LLVMBuildZExt(builder, rounded_up, LLVMTypeOf(a), ""), "");
    }
    if (divisors.min > 0)
        return quotient;
    return LLVMBuildSelect(builder, is_special, LLVMBuildMul(builder, a, b, ""), quotient, "");
}

static LLVMValueRef emit_size(Kernel *kernel, Size size, bool in_lanes);

static LLVMValueRef apply_atom(Code *code, const Atom *atom, LLVMValueRef a, LLVMValueRef b) {
    switch (atom->kind) {
    case ATOM_FLOORDIV:
        return emit_quotient(code, atom, a, b);
    case ATOM_MOD:
        return arithmetic(code, LLVMSub, a,
                          arithmetic(code, LLVMMul, emit_quotient(code, atom, a, b), b));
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
    const ExpressionPool *pool = kernel->evaluator->pool;
    Hoist hoist = hoist_for(kernel, pool_inductions_in(pool, atom->left) |
                                        pool_inductions_in(pool, atom->right));
    LLVMValueRef a = emit_size(kernel, atom->left, in_lanes);
    LLVMValueRef b = emit_size(kernel, atom->right, in_lanes);
    LLVMValueRef result = apply_atom(code, atom, like(code, a, b), like(code, b, a));
    hoist_end(code, hoist);
    return result;
}

static LLVMValueRef emit_term(Kernel *kernel, const Term *term, bool in_lanes) {
    Code *code = kernel->code;
    LLVMValueRef product = term->coefficient == 1 ? NULL : code_int(code, term->coefficient);
    for (size_t i = 0; i < term->atom_count; i++) {
        LLVMValueRef factor = emit_atom(kernel, term->atoms[i], in_lanes);
        product = product ? arithmetic(code, LLVMMul, factor, product) : factor;
    }
    return product;
}

static InductionSet inductions_in_term(const Kernel *kernel, const Term *term) {
    const ExpressionPool *pool = kernel->evaluator->pool;
    InductionSet inductions = 0;
    for (size_t i = 0; i < term->atom_count; i++)
        inductions |= pool_inductions_in(pool, size_of_atom(kernel->arena, term->atoms[i]));
    return inductions;
}

/* Terms are added from the outermost loop inwards, and the constant last, where an address can
 * hold it. */
static LLVMValueRef emit_size(Kernel *kernel, Size size, bool in_lanes) {
    Code *code = kernel->code;
    if (size_is_constant(size))
        return code_int(code, size.constant);
    size_t count = size.terms->count;
    InductionSet *inductions = NEW_ARRAY(kernel->arena, InductionSet, count);
    InductionSet all = 0;
    for (size_t i = 0; i < count; i++)
        all |= inductions[i] = inductions_in_term(kernel, &size.terms->items[i]);
    LLVMValueRef sum = NULL;
    for (int depth = kernel->evaluator->floor; depth <= depth_for(kernel, all); depth++)
        for (size_t i = 0; i < count; i++) {
            if (depth_for(kernel, inductions[i]) != depth)
                continue;
            Hoist hoist = hoist_for(kernel, inductions[i]);
            LLVMValueRef term = emit_term(kernel, &size.terms->items[i], in_lanes);
            sum = sum ? arithmetic(code, LLVMAdd, sum, term) : term;
            hoist_end(code, hoist);
        }
    return size.constant ? arithmetic(code, LLVMAdd, sum, code_int(code, size.constant)) : sum;
}

LLVMValueRef kernel_size(Kernel *kernel, Size size) {
    return emit_size(kernel, size, false);
}

/* False if the size does not grow evenly over the lanes. */
static bool find_slope(const Kernel *kernel, Size size, Size *slope) {
    const ExpressionPool *pool = kernel->evaluator->pool;
    int induction = lane_induction_in(kernel, pool_inductions_in(pool, size));
    *slope = size_constant(0);
    if (induction == NO_INDUCTION)
        return true;
    const InductionValue *current = &kernel->evaluator->inductions[induction];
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
    int count = lanes_in(kernel, pool_inductions_in(kernel->evaluator->pool, size)).count;
    return arithmetic(
        code, LLVMAdd, first,
        arithmetic(code, LLVMMul, lanes_iota(code, count), kernel_size(kernel, slope)));
}

/* Compares the lanes' offsets with a limit in 32 bits, which is as wide as most data. */
static LLVMValueRef compare_offsets(Code *code, LLVMIntPredicate predicate, LLVMValueRef offsets,
                                    LLVMValueRef limit) {
    limit = int_max(code, int_min(code, limit, code_int(code, LANE_REACH)),
                    code_int(code, -LANE_REACH));
    limit = like(code, LLVMBuildTrunc(code->builder, limit, code->i32, ""), offsets);
    return LLVMBuildICmp(code->builder, predicate, offsets, limit, "");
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
        return has_end
                   ? LLVMBuildICmp(builder, LLVMIntULT, position, like(code, extent, position), "")
                   : compare(code, LLVMIntSGE, position, 0);
    }
    int count = lanes_in(kernel, expression->inductions).count;
    LLVMValueRef offsets =
        arithmetic(code, LLVMMul, lanes_iota(code, count), code_int(code, slope.constant));
    offsets = LLVMBuildTrunc(builder, offsets, LLVMVectorType(code->i32, count), "");
    LLVMValueRef first = kernel_size(kernel, expression->position);
    LLVMValueRef start = LLVMBuildNeg(builder, first, "");
    if (size_is(expression->extent, 1))
        return compare_offsets(code, LLVMIntEQ, offsets, start);
    LLVMValueRef has_begun = compare_offsets(code, LLVMIntSGE, offsets, start);
    if (!has_end)
        return has_begun;
    LLVMValueRef is_short =
        compare_offsets(code, LLVMIntSLT, offsets, LLVMBuildSub(builder, extent, first, ""));
    return size_range(expression->position).min >= 0
               ? is_short
               : LLVMBuildAnd(builder, has_begun, is_short, "");
}

/* Memory that a load whose guard fails reads instead. */
static LLVMValueRef zeros(Code *code) {
    LLVMValueRef global = LLVMGetNamedGlobal(code->module, "zeros");
    if (global)
        return global;
    LLVMTypeRef type = LLVMArrayType2(code->i8, ZERO_BYTES);
    global = LLVMAddGlobal(code->module, type, "zeros");
    LLVMSetInitializer(global, LLVMConstNull(type));
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, sizeof(int64_t));
    return global;
}

static Lanes restrict_lanes(Code *code, Lanes lanes, LLVMValueRef guard) {
    if (guard) {
        guard = code_splat(code, guard, lanes.count);
        lanes.mask = lanes.mask ? LLVMBuildAnd(code->builder, lanes.mask, guard, "") : guard;
    }
    return lanes;
}

LLVMValueRef emit_load(Kernel *kernel, DType dtype, LLVMValueRef base, Size position,
                       LLVMValueRef guard, InductionSet inductions) {
    Code *code = kernel->code;
    Lanes lanes = lanes_in(kernel, inductions);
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
        lanes = (Lanes){1, NULL};
    }
    bool is_dense =
        (lanes.count == 1 || size_is(slope, 1)) && lanes.count * dtype_size(dtype) <= ZERO_BYTES;
    if (guard && lane_count(guard) == 1 && is_dense)
        address = LLVMBuildSelect(code->builder, guard, address, zeros(code), "");
    else
        lanes = restrict_lanes(code, lanes, guard);
    return load_strided(code, dtype, address, kernel_size(kernel, slope), lanes);
}

void emit_store(Kernel *kernel, DType dtype, LLVMValueRef base, Size position, LLVMValueRef guard,
                InductionSet inductions, LLVMValueRef value) {
    Code *code = kernel->code;
    Lanes lanes = lanes_in(kernel, inductions);
    if (guard && lanes.count == 1) {
        /* A guard that comes from data would be mispredicted, so the store goes aside instead. */
        LLVMValueRef address = code_element(code, dtype, base, kernel_size(kernel, position));
        store_lanes(code, dtype,
                    LLVMBuildSelect(code->builder, guard, address, code_local(code, code->i64), ""),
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

KernelLoop kernel_loop(Kernel *kernel, Loop loop, Width width, LLVMValueRef begin,
                       LLVMValueRef end) {
    return (KernelLoop){.kernel = kernel, .loop = loop, .width = width, .begin = begin, .end = end};
}

static bool is_multiple(Size size, int factor) {
    for (size_t i = 0; size.terms && i < size.terms->count; i++)
        if (size.terms->items[i].coefficient % factor)
            return false;
    return size.constant % factor == 0;
}

bool kernel_loop_next(KernelLoop *part) {
    Code *code = part->kernel->code;
    Size extent = part->loop.extent;
    Width width = part->width;
    if (part->is_open)
        loop_end(code);
    bool has_rest = !is_multiple(extent, width.wide);
    if (part->stage == 0 && has_rest && size_range(extent).max < width.wide)
        part->stage++;
    part->stage++;
    part->is_open = part->stage == 1 || (part->stage == 2 && has_rest);
    if (!part->is_open)
        return false;
    LLVMValueRef whole =
        has_rest ? LLVMBuildAnd(code->builder, part->end, code_int(code, -width.wide), "")
                 : part->end;
    LLVMValueRef first;
    if (part->stage == 1) {
        first = loop_begin(code, part->begin, whole, width.wide);
        part->lanes = (Lanes){width.wide, NULL};
    } else {
        first = loop_begin(code, int_max(code, whole, part->begin), part->end, width.lanes);
        LLVMValueRef active = LLVMBuildSub(code->builder, part->end, first, "");
        if (size_is_constant(extent) && extent.constant % width.wide < width.lanes)
            active = code_int(code, extent.constant % width.wide);
        part->lanes = is_multiple(extent, width.lanes) ? (Lanes){width.lanes, NULL}
                                                       : lanes_first(code, width.lanes, active);
    }
    set_loop(part->kernel, part->loop, first, part->lanes);
    return true;
}
