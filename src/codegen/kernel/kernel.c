/* What an anchor's kernel asks of the evaluator. */
#include "codegen/kernel/evaluator.h"
#include "optimize/fusion/fuse.h"

Kernel *kernel_create(Code *code, Steps *steps, LLVMValueRef frame) {
    Kernel *kernel = NEW(code->arena, Kernel);
    *kernel = (Kernel){
        .code = code,
        .arena = code->arena,
        .task = code_int(code, 0),
        .task_count = code_int(code, 1),
        .variables = NEW_ARRAY(code->arena, LLVMValueRef, steps->graph->variables.count),
        .evaluator = NEW(code->arena, Evaluator),
    };
    kernel->evaluator->steps = steps;
    kernel->evaluator->frame = frame;
    kernel->evaluator->floor = code->region->depth;
    return kernel;
}

static int add_counter(Kernel *kernel, Size extent) {
    Steps *steps = kernel->evaluator->steps;
    return counters_add(steps->arena, &steps->counters, extent);
}

Size kernel_counter(Kernel *kernel, Size extent) {
    int counter = add_counter(kernel, extent);
    return kernel->evaluator->steps->counters.items[counter].size;
}

void kernel_set(Kernel *kernel, Size counter, LLVMValueRef value) {
    kernel_set_lanes(kernel, counter, value, (Lanes){1, NULL}, false);
}

/* An index holds 0, not the counter, for an axis of size 1. */
void kernel_set_lanes(Kernel *kernel, Size counter, LLVMValueRef first, Lanes lanes,
                      bool is_aligned) {
    if (!size_is_constant(counter))
        set_counter(kernel, counter_of(counter), first, lanes, is_aligned);
}

LLVMValueRef kernel_evaluate(Kernel *kernel, const Value *value, Index index) {
    return emit_step(kernel, steps_resolve(kernel->evaluator->steps, value, index));
}

LLVMValueRef kernel_operand(Kernel *kernel, Value *operand, Size *strides) {
    View view = view_of(kernel->arena, operand);
    if (view.base->node)
        fail(ERROR_INTERNAL, "an anchor's operand is not a window on a buffer");
    for (int axis = 0; axis < operand->type->rank; axis++)
        strides[axis] = view.strides[axis];
    return code_element(kernel->code, operand->type->dtype, kernel->inputs[view.base->index],
                        kernel_size(kernel, view.offset));
}

void kernel_place(Kernel *kernel, const Value *value, LLVMValueRef pointer, const Size *strides) {
    Binding *binding = steps_binding(kernel->evaluator->steps, value);
    if (!binding->strides) {
        binding->strides = COPY_ARRAY(kernel->arena, Size, strides, value->type->rank);
        binding->counter = add_counter(kernel, size_constant(1));
    }
    set_counter(kernel, binding->counter, pointer, (Lanes){1, NULL}, false);
}

void kernel_forward(Kernel *kernel, const Value *value, const Value *source) {
    steps_binding(kernel->evaluator->steps, value)->source = source;
}

/* Follows one element of the anchor through the epilogue. `indices` gains, for each value on the
 * way, where the element goes; and each is bound to its step, so no index is worked out backwards.
 */
static void follow_element(Kernel *kernel, const Node *anchor, Map *indices) {
    Steps *steps = kernel->evaluator->steps;
    for (const Node *node = anchor->next; node; node = node->next) {
        const Index *from = NULL;
        for (size_t i = 0; i < node->input_count && !from; i++)
            from = map_get(indices, node->inputs[i]);
        if (!from)
            continue;
        Binding *binding = steps_binding(steps, node->outputs[0]);
        Index *index = COPY_ARRAY(kernel->arena, Index, from, 1);
        if (is_view_operator(node->op) || is_update(node->op)) {
            *index = index_of_output(kernel->arena, node, *from);
            binding->step = steps_binding(steps, node->inputs[is_update(node->op)])->step;
        } else {
            binding->step = NULL;
            binding->step = steps_resolve(steps, node->outputs[0], *index);
        }
        map_put(kernel->arena, indices, node->outputs[0], index);
    }
}

void kernel_finish(Kernel *kernel, const Node *anchor, Index index, LLVMValueRef result) {
    Steps *steps = kernel->evaluator->steps;
    const Type *type = anchor->outputs[0]->type;
    Binding *binding = steps_binding(steps, anchor->outputs[0]);
    CounterSet counters = counters_in_index(index, type->rank);
    if (!binding->step) {
        binding->counter = add_counter(kernel, size_constant(1));
        Step given = {.kind = STEP_GIVEN,
                      .dtype = type->dtype,
                      .number = binding->counter,
                      .counters = counter_bit(binding->counter)};
        binding->step = steps_intern(steps, given, NULL, 0);
    }
    if (lane_count(result) > 1 && lane_counter_in(kernel, counters) == NO_COUNTER)
        result = lanes_select(kernel->code, result, 0, 1, 1);
    set_counter(kernel, binding->counter, result, (Lanes){1, NULL}, false);
    Map indices = {0};
    map_put(kernel->arena, &indices, anchor->outputs[0], &index);
    follow_element(kernel, anchor, &indices);
    const Node *end = anchor->block->end;
    for (size_t i = 0; i < end->input_count; i++) {
        const Step *step = steps_binding(steps, end->inputs[i])->step;
        const Index *place = map_get(&indices, end->inputs[i]);
        emit_store(kernel, step->dtype, kernel->outputs[i], place->flat, NULL, counters,
                   emit_step(kernel, step));
    }
}

/* Leaves the rows that fit in a spare row. */
static void fit_spare(Keeps *keeps, int counter, Arena *arena, Size extent) {
    size_t count = 0;
    size_t used = 0;
    for (size_t i = 0; i < keeps->rows.count; i++) {
        Keep keep = keeps->rows.items[i];
        size_t size = dtype_size(keep.step->dtype);
        if (keep.counters != counter_bit(counter) || used % size || used + size > sizeof(int64_t))
            continue;
        keep.offset = size_scale(arena, extent, (int64_t)used);
        keep.is_padded = false;
        keeps->rows.items[count++] = keep;
        used += size;
    }
    keeps->rows.count = count;
}

void kernel_store_row(Kernel *kernel, const Value *value, Index index, Size counter,
                      LLVMValueRef destination, LLVMValueRef spare) {
    Evaluator *evaluator = kernel->evaluator;
    Steps *steps = evaluator->steps;
    int number = steps->preferred = counter_of(counter);
    Loop loop = {number, counter_bit(number), steps->counters.items[number].extent};
    Step *step = steps_resolve(steps, value, index);
    StepVector roots = {&step, 1, 1};
    Keeps *keeps = NEW(kernel->arena, Keeps);
    if (spare)
        keep_between_passes(steps, keeps, roots, 0);
    fit_spare(keeps, number, kernel->arena, loop.extent);
    evaluator->keeps = keeps;
    evaluator->spare = spare;
    emit_reductions_ahead(kernel, roots, loop.counters);
    Stride stride = stride_over(kernel, loop, choose_width(steps, roots, loop, false),
                                code_int(kernel->code, 0), kernel_size(kernel, loop.extent));
    while (stride_next(&stride))
        emit_store(kernel, step->dtype, destination, counter, NULL, loop.counters,
                   emit_step(kernel, step));
    evaluator->keeps = NULL;
}
