/* What the kernels of contractions use to evaluate their operands and epilogues. */
#include "codegen/kernel/emitter.h"
#include "optimize/fusion/fuse.h"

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
    Value *const *sources = contraction->inputs + contraction->input_count - block->parameter_count;
    for (size_t i = 1; i < block->parameter_count; i++)
        binding_of(kernel->pool, block->parameters[i])->source = sources[i];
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
    if (lane_count(result) > 1 && lane_induction_in(kernel, inductions) == NO_INDUCTION)
        result = lanes_select(kernel->code, result, 0, 1, 1);
    set_induction(kernel, binding->induction, result, ONE_LANE, false);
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
static void fit_spare(RowCache *cache, int induction, Arena *arena, Size extent) {
    size_t count = 0;
    size_t used = 0;
    for (size_t i = 0; i < cache->rows.count; i++) {
        CachedRow row = cache->rows.items[i];
        size_t size = dtype_size(row.expression->dtype);
        if (row.inductions != induction_bit(induction) || used % size ||
            used + size > sizeof(int64_t))
            continue;
        row.offset = size_scale(arena, extent, (int64_t)used);
        row.is_padded = false;
        cache->rows.items[count++] = row;
        used += size;
    }
    cache->rows.count = count;
}

void kernel_store_row(Kernel *kernel, const Value *value, Index index, Size induction,
                      LLVMValueRef destination, LLVMValueRef spare) {
    ExpressionPool *pool = kernel->pool;
    int number = pool->preferred = induction_of(induction);
    Loop loop = {number, induction_bit(number), pool->inductions.items[number].extent};
    Expression *expression = resolve_expression(pool, value, index);
    ExpressionVector roots = {&expression, 1, 1};
    RowCache *cache = NEW(kernel->arena, RowCache);
    if (spare)
        cache_between_passes(pool, cache, roots, 0);
    fit_spare(cache, number, kernel->arena, loop.extent);
    kernel->cache = cache;
    kernel->cache_memory = spare;
    emit_reductions_ahead(kernel, roots, loop.inductions);
    Width width = choose_width(pool, roots, loop, false);
    for (KernelLoop part = whole_loop(kernel, loop, width); kernel_loop_next(&part);)
        emit_store(kernel, expression->dtype, destination, induction, NULL, loop.inductions,
                   emit_expression(kernel, expression));
    kernel->cache = NULL;
}
