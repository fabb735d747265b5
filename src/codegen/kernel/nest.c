/* The loop nest of a group without a contraction, with its stores and scans. */
#include "codegen/kernel/emitter.h"

#define GOLDEN_RATIO INT64_C(0x61c8864680b583eb) /* of 2^64 */

enum { CACHE_LINE_LANES = 16, MOST_COPIES = 4, OWNED_BYTES = 4096 };

typedef struct {
    Kernel *kernel;
    Code *code;
    const Nest *nest;
    LLVMValueRef running; /* the local that holds a scan's total */
} Emitter;

static const Width scalar = {1, 1};

/* As PyTorch does, a scan of f32 keeps its total in f64. */
static DType scan_dtype(const Nest *nest) {
    DType dtype = nest->sequential->outputs[0]->type->dtype;
    return dtype == DTYPE_F32 && node_int(nest->sequential, ATTR_combine) <= COMBINE_PRODUCT
               ? DTYPE_F64
               : dtype;
}

static Symbol scan_operator(const Nest *nest) {
    return combine_operator((Combine)node_int(nest->sequential, ATTR_combine));
}

static void start_scan(Emitter *emitter) {
    const Nest *nest = emitter->nest;
    InductionSet outer =
        nest->stores.items[0]->inductions & ~nest->loops.items[nest->loops.count - 1].inductions;
    DType dtype = scan_dtype(nest);
    uint64_t bits = identity_bits(scan_operator(nest), dtype);
    if (dtype == DTYPE_F64 && scan_operator(nest) == PRIM_add)
        bits = UINT64_C(1) << 63; /* -0, which even a first -0 survives */
    LLVMValueRef start =
        lanes_constant(emitter->code, dtype, bits, lanes_in(emitter->kernel, outer).count);
    emitter->running = local_create(emitter->code, start);
}

static LLVMValueRef continue_scan(const Emitter *emitter, const Expression *store,
                                  LLVMValueRef value) {
    Code *code = emitter->code;
    DType dtype = scan_dtype(emitter->nest);
    LLVMValueRef total = local_get(code, emitter->running);
    total = emit_binary(code, scan_operator(emitter->nest), dtype, total,
                        emit_cast(code, store->dtype, dtype, value));
    local_set(code, emitter->running, total);
    return emit_cast(code, dtype, store->dtype, total);
}

/* A scatter that combines reads what it wrote before, and so must know its addresses early. Its
 * guard nearly always holds, which makes a branch quicker than a choice of addresses. */
static bool branches_on_guard(const Expression *store, LLVMValueRef guard, Lanes lanes) {
    return store->op && guard && lanes.count == 1;
}

static void store_one(const Emitter *emitter, const Expression *store) {
    Kernel *kernel = emitter->kernel;
    LLVMValueRef base = kernel->outputs[store->number];
    LLVMValueRef value = emit_expression(kernel, store->operands[0]);
    bool is_guarded = store->guard && !emitter->nest->placing_loops;
    LLVMValueRef guard = is_guarded ? emit_expression(kernel, store->guard) : NULL;
    if (emitter->nest->sequential)
        value = continue_scan(emitter, store, value);
    bool branches = branches_on_guard(store, guard, lanes_in(kernel, store->inductions));
    if (branches) {
        branch_begin(emitter->code, guard);
        guard = NULL;
    }
    if (store->op)
        value = emit_binary(
            emitter->code, store->op, store->dtype,
            emit_load(kernel, store->dtype, base, store->position, guard, store->inductions),
            value);
    emit_store(kernel, store->dtype, base, store->position, guard, store->inductions, value);
    if (branches)
        branch_end(emitter->code);
}

/* Unrolled copies that fill consecutive elements between them are stored as one vector. */
static bool try_store_interleaved(const Emitter *emitter, ExpressionVector stores) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const Expression *first = stores.items[0];
    int induction = lane_induction_in(kernel, first->inductions);
    int count = (int)stores.count;
    Size slope;
    if (count == 1 || count > MOST_COPIES || induction == NO_INDUCTION ||
        !lane_slope(emitter->nest->pool, first->position, induction, 1, &slope) ||
        !size_is(slope, count))
        return false;
    for (int i = 0; i < count; i++)
        if (!size_equal(stores.items[i]->position, size_offset(first->position, i)))
            return false;
    Lanes lanes = lanes_in(kernel, first->inductions);
    LLVMValueRef values[MOST_COPIES];
    LLVMValueRef masks[MOST_COPIES];
    for (int i = 0; i < count; i++) {
        values[i] = emit_expression_lanes(kernel, stores.items[i]->operands[0], lanes.count);
        masks[i] = lanes.mask;
    }
    lanes = (Lanes){lanes.count * count, lanes.mask ? lanes_interleave(code, masks, count) : NULL};
    LLVMValueRef address = code_element(code, first->dtype, kernel->outputs[first->number],
                                        kernel_size(kernel, first->position));
    store_lanes(code, first->dtype, address, lanes, lanes_interleave(code, values, count));
    return true;
}

static void compute_output(const Emitter *emitter, const NestOutput *output) {
    for (size_t i = 0; i < output->stores.count; i++)
        emit_expression(emitter->kernel, output->stores.items[i]->operands[0]);
}

static void store_output(const Emitter *emitter, const NestOutput *output) {
    if (try_store_interleaved(emitter, output->stores))
        return;
    for (size_t i = 0; i < output->stores.count; i++)
        store_one(emitter, output->stores.items[i]);
}

static void run_own_loops(const Emitter *emitter, const NestOutput *output, size_t depth) {
    const Nest *nest = emitter->nest;
    if (depth == output->loops.count) {
        store_output(emitter, output);
        return;
    }
    Loop loop = output->loops.items[depth];
    bool has_lanes = depth + 1 == output->loops.count &&
                     (nest->lane_loop == NO_LOOP || nest->lane_loop >= (int)output->depth);
    Width width = has_lanes ? choose_width(nest->pool, output->stores, loop, false) : scalar;
    for (KernelLoop part = whole_loop(emitter->kernel, loop, width); kernel_loop_next(&part);)
        run_own_loops(emitter, output, depth + 1);
}

/* Emits the outputs that lie inside exactly `depth` loops. Everything is read before anything is
 * written, since an output may overwrite an input. */
static void emit_outputs_at(const Emitter *emitter, size_t depth) {
    const Nest *nest = emitter->nest;
    InductionSet unset = ~(InductionSet)0;
    for (size_t i = 0; i < depth; i++)
        unset &= ~nest->loops.items[i].inductions;
    emit_reductions_ahead(emitter->kernel, nest->stores, unset);
    for (size_t i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].depth == depth && nest->outputs[i].loops.count)
            run_own_loops(emitter, &nest->outputs[i], 0);
    for (size_t i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].depth == depth && !nest->outputs[i].loops.count)
            compute_output(emitter, &nest->outputs[i]);
    for (size_t i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].depth == depth && !nest->outputs[i].loops.count)
            store_output(emitter, &nest->outputs[i]);
}

void emit_innermost(Kernel *kernel, const Nest *nest) {
    emit_outputs_at(&(Emitter){kernel, kernel->code, nest, NULL}, nest->loops.count);
}

static Width width_at(const Nest *nest, size_t depth) {
    return (int)depth == nest->lane_loop ? nest->width : scalar;
}

/* Rows are dealt out by a hash, so that sorted or regular indices still keep all tasks busy. The
 * rows of a page mostly have one owner, since the CPU prefetches across them. */
static LLVMValueRef owns_row(const Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    LLVMValueRef half = code_int(code, 32);
    int64_t elements = OWNED_BYTES / (int64_t)dtype_size(emitter->nest->stores.items[0]->dtype);
    LLVMValueRef run = int_binary(code, LLVMUDiv, kernel_size(kernel, emitter->nest->row_position),
                                  code_int(code, elements));
    LLVMValueRef hash = LLVMBuildMul(code->builder, run, code_int(code, GOLDEN_RATIO), "");
    LLVMValueRef table = int_binary(code, LLVMShl, kernel_size(kernel, emitter->nest->table), half);
    LLVMValueRef place = int_add(code, table, int_binary(code, LLVMLShr, hash, half));
    LLVMValueRef owner = int_binary(code, LLVMUDiv, int_mul(code, place, kernel->task_count),
                                    code_int(code, emitter->nest->table_count << 32));
    return int_equal(code, owner, kernel->task);
}

/* Opens a branch that skips a scattered row which is out of range, or is another task's. */
static void begin_placed_row(const Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const Expression *guard = emitter->nest->stores.items[0]->guard;
    LLVMValueRef is_wanted = guard ? emit_expression(kernel, guard) : LLVMConstInt(code->i1, 1, 0);
    if (emitter->nest->has_owners && !LLVMIsAConstantInt(kernel->task_count))
        is_wanted = int_and(code, is_wanted, owns_row(emitter));
    branch_begin(code, is_wanted);
}

static void emit_inside(Emitter *emitter, size_t depth);

static void run_span(Emitter *emitter, size_t depth, Span span) {
    const Nest *nest = emitter->nest;
    if (depth + 1 == nest->loops.count && (int)depth == nest->lane_loop &&
        emit_interior_and_edges(emitter->kernel, nest, span))
        return;
    for (KernelLoop part =
             kernel_loop(emitter->kernel, nest->loops.items[depth], width_at(nest, depth), span);
         kernel_loop_next(&part);)
        emit_inside(emitter, depth + 1);
}

static void emit_inside(Emitter *emitter, size_t depth) {
    const Nest *nest = emitter->nest;
    emit_outputs_at(emitter, depth);
    if (depth == nest->loops.count)
        return;
    Loop loop = nest->loops.items[depth];
    if (nest->sequential && depth + 1 == nest->loops.count) {
        if (nest->sequential->op == PRIM_argsort) {
            emit_sort(emitter->kernel, nest->sequential, nest->stores.items[0], loop);
            return;
        }
        start_scan(emitter);
    }
    bool is_row = depth > 0 && depth == nest->placing_loops;
    if (is_row)
        begin_placed_row(emitter);
    if (is_row && depth + 1 == nest->loops.count && nest->lane_loop == NO_LOOP &&
        is_constant_at_most(loop.extent, MOST_COPIES)) {
        for (int64_t column = 0; column < loop.extent.constant; column++) {
            set_loop(emitter->kernel, loop, code_int(emitter->code, column), ONE_LANE);
            emit_inside(emitter, depth + 1);
        }
    } else {
        run_span(emitter, depth,
                 (Span){code_int(emitter->code, 0), kernel_size(emitter->kernel, loop.extent)});
    }
    if (is_row)
        branch_end(emitter->code);
}

static LLVMValueRef divide(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildUDiv(code->builder, a, int_max(code, b, code_int(code, 1)), "");
}

/* Opens one loop over the rows that a task's units lie in, a row being one iteration of all the
 * shared loops but the last. Returns the task's units in the row, counted from its start. */
static Span begin_shared_rows(const Emitter *emitter, LLVMValueRef row_units) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const Nest *nest = emitter->nest;
    LLVMValueRef units = row_units;
    for (size_t i = 0; i + 1 < nest->shared_loops; i++)
        units = int_mul(code, units, kernel_extent(kernel, nest->loops.items[i].extent));
    Span share = kernel_share(kernel, units);
    LLVMValueRef beyond = int_add(code, share.end, int_sub(code, row_units, code_int(code, 1)));
    LLVMValueRef row =
        loop_begin(code, divide(code, share.begin, row_units),
                   divide(code, int_max(code, beyond, code_int(code, 0)), row_units), 1);
    share = span_within(code, share, int_mul(code, row, row_units), row_units);
    for (size_t i = nest->shared_loops - 1; i-- > 0;) {
        LLVMValueRef extent = kernel_size(kernel, nest->loops.items[i].extent);
        LLVMValueRef outer = i ? divide(code, row, extent) : code_int(code, 0);
        set_loop(kernel, nest->loops.items[i], int_sub(code, row, int_mul(code, outer, extent)),
                 ONE_LANE);
        row = outer;
    }
    return share;
}

static void emit_shared_loops(Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const Nest *nest = emitter->nest;
    size_t depth = nest->shared_loops - 1;
    Loop loop = nest->loops.items[depth];
    Width width = width_at(nest, depth);
    int unit = width.wide == 1 || width.wide > CACHE_LINE_LANES ? width.wide : CACHE_LINE_LANES;
    if (nest->shared_chunk)
        unit = nest->shared_chunk;
    LLVMValueRef units =
        kernel_extent(kernel, size_ceildiv(kernel->arena, loop.extent, size_constant(unit)));
    Span share = depth ? begin_shared_rows(emitter, units) : kernel_share(kernel, units);
    if (unit > 1) {
        share.begin = int_scale(code, share.begin, unit);
        share.end =
            int_min(code, int_scale(code, share.end, unit), kernel_size(kernel, loop.extent));
    }
    run_span(emitter, depth, share);
    if (depth)
        loop_end(code);
}

static void store_table(Kernel *kernel, const CachedRow *row) {
    ExpressionPool *pool = kernel->pool;
    Expression *expression = row->expression;
    LoopVector loops = {0};
    append_loop(pool, &loops, (ExpressionVector){0}, induction_after(row->across, NO_INDUCTION),
                false);
    append_loop(pool, &loops, (ExpressionVector){0},
                induction_after(row->inductions & ~row->across, NO_INDUCTION), false);
    Width width = choose_width(pool, (ExpressionVector){&expression, 1, 1}, loops.items[1], false);
    for (KernelLoop rows = whole_loop(kernel, loops.items[0], scalar); kernel_loop_next(&rows);)
        for (KernelLoop part = whole_loop(kernel, loops.items[1], width); kernel_loop_next(&part);)
            store_cached(kernel, row);
}

static void compute_invariants(Kernel *kernel, const Nest *nest) {
    VECTOR(const CachedRow *) rows = {0};
    for (size_t i = 0; i < nest->cache.rows.count; i++) {
        const CachedRow *row = &nest->cache.rows.items[i];
        if (row->across)
            store_table(kernel, row);
        else if (!row->reduction)
            PUSH(kernel->arena, rows, row);
    }
    Width width = {nest->width.lanes, nest->width.lanes};
    if (rows.count)
        for (KernelLoop part = whole_loop(kernel, nest->loops.items[nest->lane_loop], width);
             kernel_loop_next(&part);)
            for (size_t i = 0; i < rows.count; i++)
                store_cached(kernel, rows.items[i]);
    publish_cached_rows(kernel, NULL);
}

void emit_nest(Kernel *kernel, const Nest *nest) {
    Emitter emitter = {kernel, kernel->code, nest, NULL};
    kernel->cache = &nest->cache;
    kernel->is_pool_complete = true;
    kernel->prefetches = nest->prefetches;
    kernel->cache_memory = kernel->scratch;
    /* Otherwise LLVM leaves spilled vectors unaligned, across cache lines. */
    if (nest->is_crowded && kernel->code->target->vector_bytes > 16) {
        LLVMContextRef context = kernel->code->context;
        static const char name[] = "stackrealign";
        LLVMAddAttributeAtIndex(kernel->code->function, LLVMAttributeFunctionIndex,
                                LLVMCreateStringAttribute(context, name, sizeof name - 1, "", 0));
    }
    compute_invariants(kernel, nest);
    if (nest->staged.count)
        emit_blocks(kernel, nest);
    else if (nest->shared_loops && !LLVMIsAConstantInt(kernel->task_count))
        emit_shared_loops(&emitter);
    else
        emit_inside(&emitter, 0);
}
