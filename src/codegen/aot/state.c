/* An object's state: the layout of its block, the entry points that manage it, and how a run finds
 * its parameters there. The block holds no address, so a copy of its bytes is a copy of the state.
 *
 * It starts with words: a fingerprint of the object, its own size, the symbolic sizes that it was
 * made for, and the row at which each window starts. The tensors follow. */
#include <string.h>

#include "codegen/aot/entry.h"
#include "ir/cost.h"
#include "ir/match.h"
#include "optimize/loops/kernel_table.h"

enum { FINGERPRINT_WORD, BYTES_WORD, FIRST_SIZE_WORD };
enum {
    LEAST_SLACK_BYTES = 2048,
    ROWS_OF_OPEN_SIZE = 512, /* a run that appends more works on a copy in the workspace */
};

static bool state_mentions(const Interface *interface, const AotModel *model, uint32_t variable) {
    bool found = false;
    for (size_t i = 0; i < model->kept_sizes.count; i++)
        found |= size_mentions(model->kept_sizes.items[i], variable);
    for (size_t i = 0; i < interface->state.count; i++) {
        const Type *type = interface->state.items[i].source->type;
        for (int axis = 0; axis < type->rank; axis++)
            found |= size_mentions(type->sizes[axis], variable);
    }
    return found;
}

static Tensor *first_content(Arena *arena, const AotState *state) {
    Tensor *first = state->first;
    if (!first || !tensor_count(first))
        return NULL;
    if (state->slide) {
        int64_t sizes[MAX_RANK];
        int64_t strides[MAX_RANK];
        for (int i = 0; i < first->rank; i++) {
            sizes[i] = first->sizes[state->slide->axes[i]];
            strides[i] = first->strides[state->slide->axes[i]];
        }
        first = tensor_give(arena, tensor_view(first, first->rank, sizes, strides, 0));
    }
    first = tensor_give(arena, tensor_contiguous(first));
    const uint8_t *bytes = first->data;
    return bytes[0] || memcmp(bytes, bytes + 1, tensor_bytes(first) - 1) != 0 ? first : NULL;
}

static void lay_out_window(Interface *interface, StateItem *item) {
    Arena *arena = interface->arena;
    const Slide *slide = item->source->slide;
    const Type *type = window_type(arena, item->source->type, slide);
    Size length = item->source->type->sizes[slide->axis];
    item->row_bytes = size_scale(arena, size_product(arena, type->sizes + 1, type->rank - 1),
                                 (int64_t)dtype_size(type->dtype));
    double least = LEAST_SLACK_BYTES / (1 + size_estimate(interface->graph, item->row_bytes));
    Size appended =
        size_is_constant(slide->dropped) ? slide->dropped : size_constant(ROWS_OF_OPEN_SIZE);
    item->rows = size_add(arena, size_add(arena, length, appended),
                          size_max(arena, length, size_constant((int64_t)least)));
    item->spill_offset = interface->spill_bytes;
    Size spills = size_lt(arena, item->rows, slide->extent);
    if (!size_is_constant(slide->dropped))
        interface->spill_bytes = size_add(
            arena, interface->spill_bytes,
            size_mul(arena, spills, aligned_bytes(arena, tensor_size_in_bytes(arena, type))));
}

void lay_out_state(Interface *interface, const AotModel *model) {
    Arena *arena = interface->arena;
    const FieldVector *candidates[] = {&interface->sizes, &interface->inputs};
    for (size_t i = 0; i < 2; i++)
        for (size_t j = 0; j < candidates[i]->count; j++) {
            const Field *field = &candidates[i]->items[j];
            if (field->is_variable && state_mentions(interface, model, field->index))
                PUSH(arena, interface->state_sizes, *field);
        }
    size_t words = FIRST_SIZE_WORD + interface->state_sizes.count;
    for (size_t i = 0; i < interface->state.count; i++)
        if (interface->state.items[i].source->slide)
            interface->state.items[i].start_word = words++;
    Size end = aligned_bytes(arena, size_constant((int64_t)(words * sizeof(int64_t))));
    for (size_t i = 0; i < interface->state.count; i++) {
        StateItem *item = &interface->state.items[i];
        Size bytes = tensor_size_in_bytes(arena, item->source->type);
        if (item->source->slide) {
            lay_out_window(interface, item);
            bytes = size_mul(arena, item->rows, item->row_bytes);
        }
        item->offset = end;
        end = size_add(arena, end, aligned_bytes(arena, bytes));
        item->first = first_content(arena, item->source);
    }
    interface->state_bytes = end;
}

Field state_field(const Interface *interface, const StateItem *item) {
    const Type *type = item->source->type;
    Size *sizes = COPY_ARRAY(interface->arena, Size, type->sizes, type->rank);
    if (item->source->length)
        sizes[item->source->axis] = size_constant(SIZE_UNKNOWN);
    return (Field){.original = item->name,
                   .type = type_tensor(interface->arena, type->dtype, type->rank, sizes)};
}

static LLVMValueRef item_address(const EntryPoint *entry, const StateItem *item) {
    return code_element(entry->code, DTYPE_U8, entry_argument(entry, "state"),
                        kernel_size(entry->sizes, item->offset));
}

static void refuse_bad_block(Code *code, LLVMValueRef state, LLVMValueRef refusal) {
    LLVMValueRef address = LLVMBuildPtrToInt(code->builder, state, code->i64, "");
    LLVMValueRef excess = int_and(code, address, code_int(code, sizeof(int64_t) - 1));
    return_if(code, LLVMBuildIsNotNull(code->builder, excess, ""), refusal);
    return_if(code, LLVMBuildIsNull(code->builder, address, ""), refusal);
}

static void refuse_other_word(Code *code, LLVMValueRef state, size_t word, LLVMValueRef wanted) {
    return_if(code, int_compare(code, LLVMIntNE, load_word(code, state, word), wanted),
              code_i32(code, STATUS_BAD_STATE));
}

static void refuse_foreign(const EntryPoint *entry, LLVMValueRef state) {
    Code *code = entry->code;
    refuse_bad_block(code, state, code_i32(code, STATUS_BAD_STATE));
    refuse_other_word(code, state, FINGERPRINT_WORD,
                      code_int(code, (int64_t)entry->interface->fingerprint));
}

void check_state(const EntryPoint *entry) {
    LLVMValueRef state = entry_argument(entry, "state");
    FieldVector sizes = entry->interface->state_sizes;
    refuse_foreign(entry, state);
    for (size_t i = 0; i < sizes.count; i++)
        refuse_other_word(entry->code, state, FIRST_SIZE_WORD + i,
                          entry_argument(entry, sizes.items[i].name));
}

static LLVMValueRef history_bytes(const EntryPoint *entry, const StateItem *item) {
    return tensor_byte_count(entry, item->source->type);
}

static LLVMValueRef rows_after(const EntryPoint *entry, const StateItem *item, LLVMValueRef first,
                               LLVMValueRef rows) {
    return code_step(entry->code, DTYPE_U8, first, rows,
                     kernel_size(entry->sizes, item->row_bytes));
}

static LLVMValueRef history_address(const EntryPoint *entry, const StateItem *item) {
    LLVMValueRef start = load_word(entry->code, entry_argument(entry, "state"), item->start_word);
    return rows_after(entry, item, item_address(entry, item), start);
}

static void move_to_front(const EntryPoint *entry, const StateItem *item, LLVMValueRef history) {
    Code *code = entry->code;
    LLVMBuildMemMove(code->builder, item_address(entry, item), 1, history, 1,
                     history_bytes(entry, item));
    store_word(code, entry_argument(entry, "state"), item->start_word, code_int(code, 0));
}

static LLVMValueRef spills(const EntryPoint *entry, const StateItem *item) {
    return int_less(entry->code, kernel_size(entry->sizes, item->rows),
                    kernel_size(entry->sizes, item->source->slide->extent));
}

static LLVMValueRef spill_address(const EntryPoint *entry, const StateItem *item) {
    Size offset = size_offset(item->spill_offset, (int64_t)entry->interface->variable_bytes);
    return code_element(entry->code, DTYPE_U8, entry_argument(entry, "workspace"),
                        kernel_size(entry->sizes, offset));
}

LLVMValueRef open_state_item(const EntryPoint *entry, const StateItem *item) {
    Code *code = entry->code;
    const Slide *slide = item->source->slide;
    if (!slide)
        return item_address(entry, item);
    LLVMValueRef start = load_word(code, entry_argument(entry, "state"), item->start_word);
    LLVMValueRef end = int_add(code, start, kernel_size(entry->sizes, slide->extent));
    branch_begin(code, int_less(code, kernel_size(entry->sizes, item->rows), end));
    move_to_front(entry, item, history_address(entry, item));
    branch_end(code);
    LLVMValueRef history = history_address(entry, item);
    if (size_is_constant(slide->dropped))
        return history;
    LLVMValueRef spill = spill_address(entry, item);
    branch_begin(code, spills(entry, item));
    LLVMBuildMemCpy(code->builder, spill, 1, history, 1, history_bytes(entry, item));
    branch_end(code);
    return code_select(code, spills(entry, item), spill, history);
}

void advance_state_item(const EntryPoint *entry, const StateItem *item) {
    Code *code = entry->code;
    const Slide *slide = item->source->slide;
    if (!slide)
        return;
    LLVMValueRef state = entry_argument(entry, "state");
    LLVMValueRef dropped = kernel_size(entry->sizes, slide->dropped);
    store_word(code, state, item->start_word,
               int_add(code, load_word(code, state, item->start_word), dropped));
    if (size_is_constant(slide->dropped))
        return;
    branch_begin(code, spills(entry, item));
    move_to_front(entry, item, rows_after(entry, item, spill_address(entry, item), dropped));
    branch_end(code);
}

static void use_state_sizes(const EntryPoint *entry, bool are_arguments) {
    FieldVector sizes = entry->interface->state_sizes;
    for (size_t i = 0; i < sizes.count; i++)
        entry->sizes->variables[sizes.items[i].index] =
            are_arguments
                ? entry_argument(entry, sizes.items[i].name)
                : load_word(entry->code, entry_argument(entry, "state"), FIRST_SIZE_WORD + i);
}

static void emit_size(LLVMModuleRef module, const Interface *interface) {
    EntryPoint entry =
        begin_entry(module, interface, interface->target->platform.size_dtype, "state_size",
                    integer_arguments(interface->arena, interface->state_sizes));
    Code *code = entry.code;
    LLVMValueRef refusal = to_size_t(code, code_int(code, -1));
    use_state_sizes(&entry, true);
    refuse_bad_sizes(&entry, interface->state_sizes, refusal);
    LLVMValueRef bytes = entry_extent(&entry, interface->state_bytes);
    return_byte_count(&entry, bytes);
}

static void emit_reset(LLVMModuleRef module, const Interface *interface) {
    EntryPoint entry =
        begin_entry(module, interface, DTYPE_I32, "state_reset", reset_arguments(interface));
    Code *code = entry.code;
    LLVMValueRef state = entry_argument(&entry, "state");
    FieldVector sizes = interface->state_sizes;
    use_state_sizes(&entry, true);
    LLVMValueRef bytes =
        call_entry(&entry, "state_size", integer_arguments(interface->arena, sizes), NULL, 0);
    return_if(code, int_equal(code, bytes, to_size_t(code, code_int(code, -1))),
              code_i32(code, STATUS_BAD_SIZE));
    bytes = LLVMBuildZExtOrBitCast(code->builder, bytes, code->i64, "");
    refuse_bad_block(code, state, code_i32(code, STATUS_BAD_STATE));
    check_weights_argument(&entry);
    clear_elements(code, DTYPE_U8, state, bytes);
    store_word(code, state, FINGERPRINT_WORD, code_int(code, (int64_t)interface->fingerprint));
    store_word(code, state, BYTES_WORD, bytes);
    for (size_t i = 0; i < sizes.count; i++)
        store_word(code, state, FIRST_SIZE_WORD + i, entry_argument(&entry, sizes.items[i].name));
    for (size_t i = 0; i < interface->state.count; i++) {
        const StateItem *item = &interface->state.items[i];
        if (!item->first)
            continue;
        LLVMValueRef first = code_advance(code, DTYPE_U8, weights_address(&entry),
                                          (int64_t)interface->weight_offsets[item->weight]);
        LLVMBuildMemCpy(code->builder, item_address(&entry, item), 1, first, 1,
                        code_int(code, (int64_t)tensor_bytes(item->first)));
    }
    LLVMBuildRet(code->builder, code_i32(code, 0));
}

static void emit_copy(LLVMModuleRef module, const Interface *interface) {
    Argument arguments[] = {{.dtype = POINTER, "destination"}, {.dtype = POINTER, "source"}};
    EntryPoint entry =
        begin_entry(module, interface, DTYPE_I32, "state_copy", (ArgumentVector){arguments, 2, 2});
    Code *code = entry.code;
    LLVMValueRef source = entry_argument(&entry, "source");
    LLVMValueRef destination = entry_argument(&entry, "destination");
    refuse_foreign(&entry, source);
    refuse_bad_block(code, destination, code_i32(code, STATUS_BAD_STATE));
    LLVMBuildMemMove(code->builder, destination, 1, source, 1, load_word(code, source, BYTES_WORD));
    LLVMBuildRet(code->builder, code_i32(code, 0));
}

static void store_view(const EntryPoint *entry, const StateItem *item) {
    Code *code = entry->code;
    const Interface *interface = entry->interface;
    const AotState *source = item->source;
    const Type *type = source->type;
    store_word(code, entry_argument(entry, "data"), 0,
               source->slide ? history_address(entry, item) : item_address(entry, item));
    store_sizes(entry, type->sizes, type->rank, entry_argument(entry, "shape"));
    for (size_t i = 0; source->length && i < interface->state.count; i++)
        if (interface->state.items[i].source == source->length)
            store_word(code, entry_argument(entry, "shape"), source->axis,
                       load_word(code, item_address(entry, &interface->state.items[i]), 0));
    LLVMValueRef stride = code_int(code, 1);
    for (int i = type->rank; i-- > 0;) {
        int axis = source->slide ? source->slide->axes[i] : i;
        store_word(code, entry_argument(entry, "strides"), axis, stride);
        stride = int_mul(code, stride, kernel_size(entry->sizes, type->sizes[axis]));
    }
}

static void emit_view(LLVMModuleRef module, const Interface *interface) {
    Argument arguments[] = {{.dtype = POINTER, "state"},
                            {.dtype = DTYPE_I32, "state_index"},
                            {.dtype = POINTER, "data"},
                            {.dtype = POINTER, "shape"},
                            {.dtype = POINTER, "strides"}};
    EntryPoint entry =
        begin_entry(module, interface, DTYPE_I32, "state_view", (ArgumentVector){arguments, 5, 5});
    Code *code = entry.code;
    refuse_foreign(&entry, entry_argument(&entry, "state"));
    use_state_sizes(&entry, false);
    entry.sizes->overflowed = NULL;
    for (size_t i = 0, index = 0; i < interface->state.count; i++) {
        const StateItem *item = &interface->state.items[i];
        if (!item->name)
            continue;
        branch_begin(code, int_equal(code, entry_argument(&entry, "state_index"),
                                     code_i32(code, (int64_t)index++)));
        store_view(&entry, item);
        branch_return(code, code_i32(code, item->source->type->rank));
    }
    LLVMBuildRet(code->builder, code_i32(code, STATUS_BAD_STATE));
}

void emit_state_functions(LLVMModuleRef module, const Interface *interface) {
    if (!interface->has_state)
        return;
    emit_size(module, interface);
    emit_reset(module, interface);
    emit_copy(module, interface);
    emit_view(module, interface);
}
