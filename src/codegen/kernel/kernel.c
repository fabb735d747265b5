/* What the kernels of contractions use to evaluate their operands and epilogues. */
#include "codegen/kernel/emitter.h"
#include "optimize/fusion/fuse.h"
#include "optimize/tiling/contraction.h"

Kernel *kernel_create(Code *code, ExpressionPool *pool, LLVMValueRef frame) {
    Kernel *kernel = NEW(code->arena, Kernel);
    *kernel = (Kernel){
        .code = code,
        .arena = code->arena,
        .task = code_int(code, 0),
        .task_count = code_int(code, 1),
        .variables = NEW_ARRAY(code->arena, LLVMValueRef, pool->graph->variables.count),
        .frame = frame,
        .pool = pool,
        .floor = code->region->depth,
    };
    return kernel;
}

LLVMValueRef scratch_at(Kernel *kernel, Size offset) {
    return code_element(kernel->code, DTYPE_U8, kernel->scratch, kernel_size(kernel, offset));
}

static int add_induction(Kernel *kernel, Size extent) {
    ExpressionPool *pool = kernel->pool;
    return inductions_add(pool->arena, &pool->inductions, extent);
}

Size kernel_induction(Kernel *kernel, Size extent) {
    int induction = add_induction(kernel, extent);
    return kernel->pool->inductions.items[induction].size;
}

void kernel_set(Kernel *kernel, Size induction, LLVMValueRef value) {
    kernel_set_lanes(kernel, induction, value, ONE_LANE, false);
}

/* An index holds 0, not the induction variable, for an axis of size 1. */
void kernel_set_lanes(Kernel *kernel, Size induction, LLVMValueRef first, Lanes lanes,
                      bool is_aligned) {
    if (!size_is_constant(induction))
        set_induction(kernel, induction_of(induction), first, lanes, is_aligned);
}

LLVMValueRef kernel_evaluate(Kernel *kernel, const Value *value, Index index) {
    return emit_expression(kernel, resolve_expression(kernel->pool, value, index));
}

LLVMValueRef kernel_operand(Kernel *kernel, Value *operand, Size *strides) {
    View view = view_of(kernel->arena, operand);
    if (view.base->node)
        fail(ERROR_INTERNAL, "a contraction's operand is not a window on a buffer");
    for (int axis = 0; axis < operand->type->rank; axis++)
        strides[axis] = view.strides[axis];
    return code_element(kernel->code, operand->type->dtype, kernel->inputs[view.base->index],
                        kernel_size(kernel, view.offset));
}

void kernel_place(Kernel *kernel, const Value *value, LLVMValueRef pointer, const Size *strides) {
    Binding *binding = binding_of(kernel->pool, value);
    if (!binding->strides) {
        binding->strides = COPY_ARRAY(kernel->arena, Size, strides, value->type->rank);
        binding->induction = add_induction(kernel, size_constant(1));
    }
    set_induction(kernel, binding->induction, pointer, ONE_LANE, false);
}

void forward_extras(Kernel *kernel, const Node *contraction) {
    const Block *block = contraction->blocks[0];
    size_t first = contraction->input_count - block->parameter_count;
    for (size_t i = 1; i < block->parameter_count; i++)
        if (!contraction_reads_strided(contraction, first + i))
            binding_of(kernel->pool, block->parameters[i])->source = contraction->inputs[first + i];
}

Map epilogue_indices(Arena *arena, const Node *contraction, const Index *index) {
    Map indices = {0};
    map_put(arena, &indices, contraction->outputs[0], index);
    for (const Node *node = contraction->next; node; node = node->next) {
        index = NULL;
        for (size_t i = 0; i < node->input_count && !index; i++)
            index = map_get(&indices, node->inputs[i]);
        if (!index)
            continue;
        Index *next = COPY_ARRAY(arena, Index, index, 1);
        if (is_view_operator(node->op) || is_update(node->op))
            *next = index_of_output(arena, node, *index);
        map_put(arena, &indices, node->outputs[0], next);
    }
    return indices;
}

/* Binds each value of the epilogue to its expression, so that no index is worked out backwards. */
static void bind_epilogue(ExpressionPool *pool, const Node *contraction, const Map *indices) {
    for (const Node *node = contraction->next; node; node = node->next) {
        const Index *index = map_get(indices, node->outputs[0]);
        if (!index)
            continue;
        Binding *binding = binding_of(pool, node->outputs[0]);
        if (is_view_operator(node->op) || is_update(node->op)) {
            binding->expression = binding_of(pool, node->inputs[is_update(node->op)])->expression;
        } else {
            binding->expression = NULL;
            binding->expression = resolve_expression(pool, node->outputs[0], *index);
        }
    }
}

/* An index has no induction variable for a single column. */
static LLVMValueRef used_lanes(Kernel *kernel, LLVMValueRef result, InductionSet inductions) {
    if (lane_count(result) > 1 && lane_induction_in(kernel, inductions) == NO_INDUCTION)
        return lanes_select(kernel->code, result, 0, 1, 1);
    return result;
}

void kernel_store_output(Kernel *kernel, const Value *output, Index index, LLVMValueRef result) {
    InductionSet inductions = inductions_in_index(index, output->type->rank);
    emit_store(kernel, output->type->dtype, kernel->outputs[output->index], index.flat, NULL,
               inductions, used_lanes(kernel, result, inductions));
}

void kernel_finish(Kernel *kernel, const Node *contraction, Index index, LLVMValueRef result) {
    ExpressionPool *pool = kernel->pool;
    const Type *type = contraction->outputs[0]->type;
    Binding *binding = binding_of(pool, contraction->outputs[0]);
    InductionSet inductions = inductions_in_index(index, type->rank);
    if (!binding->expression) {
        binding->induction = add_induction(kernel, size_constant(1));
        Expression given = {.kind = EXPRESSION_GIVEN,
                            .dtype = type->dtype,
                            .number = binding->induction,
                            .inductions = induction_bit(binding->induction)};
        binding->expression = intern_expression(pool, given, NULL, 0);
    }
    set_induction(kernel, binding->induction, used_lanes(kernel, result, inductions), ONE_LANE,
                  false);
    Map indices = epilogue_indices(kernel->arena, contraction, &index);
    bind_epilogue(pool, contraction, &indices);
    const Node *end = contraction->block->end;
    for (size_t i = 0; i < end->input_count; i++) {
        const Expression *expression = binding_of(pool, end->inputs[i])->expression;
        const Index *place = map_get(&indices, end->inputs[i]);
        emit_store(kernel, expression->dtype, kernel->outputs[i], place->flat, NULL, inductions,
                   emit_expression(kernel, expression));
    }
}

/* Drops the cached rows that do not fit in the spare row, and places the others there. */
static void fit_spare(RowCache *cache, int induction, Arena *arena, Size extent, size_t room) {
    size_t count = 0;
    size_t used = 0;
    for (size_t i = 0; i < cache->rows.count; i++) {
        CachedRow row = cache->rows.items[i];
        size_t size = dtype_size(row.expression->dtype);
        if (row.inductions != induction_bit(induction) || used % size || used + size > room)
            continue;
        row.offset = size_scale(arena, extent, (int64_t)used);
        row.is_padded = false;
        cache->rows.items[count++] = row;
        used += size;
    }
    cache->rows.count = count;
}

Width width_in_span(const Kernel *kernel, Width width) {
    if (kernel->row_span && width.wide > row_span_alignment(kernel->code))
        width.wide = row_span_alignment(kernel->code);
    return width;
}

void kernel_store_rows(Kernel *kernel, const RowStores *stores) {
    ExpressionPool *pool = kernel->pool;
    int number = pool->preferred = induction_of(stores->induction);
    Loop loop = {number, induction_bit(number), pool->inductions.items[number].extent};
    ExpressionVector roots = {0};
    for (size_t i = 0; i < stores->count; i++)
        PUSH(kernel->arena, roots, resolve_expression(pool, stores->values[i], stores->index));
    RowCache *cache = NEW(kernel->arena, RowCache);
    cache_between_passes(pool, cache, roots, 0);
    fit_spare(cache, number, kernel->arena, loop.extent, stores->spare_bytes);
    kernel->cache = cache;
    kernel->cache_memory = stores->spare;
    kernel->row_span = stores->span;
    emit_reductions_ahead(kernel, roots, loop.inductions);
    Width width = width_in_span(kernel, choose_width(pool, roots, loop, false));
    KernelLoop part = stores->span ? kernel_loop(kernel, loop, width, *stores->span)
                                   : whole_loop(kernel, loop, width);
    LLVMValueRef *elements = NEW_ARRAY(kernel->arena, LLVMValueRef, roots.count);
    while (kernel_loop_next(&part)) {
        for (size_t i = 0; i < roots.count; i++)
            elements[i] = emit_expression(kernel, roots.items[i]);
        for (size_t i = 0; i < roots.count; i++) {
            size_t same = 0;
            while (stores->values[same] != stores->values[i])
                same++;
            if (same == i)
                emit_store(kernel, roots.items[i]->dtype, stores->destinations[i],
                           stores->induction, NULL, loop.inductions, elements[i]);
        }
    }
    kernel->cache = NULL;
    kernel->row_span = NULL;
}
