/* The entry points that answer questions about a model and do not run it. Tables hold offsets and
 * not addresses, so a loader has no data to relocate. */
#include <string.h>

#include "codegen/aot/entry.h"

static void emit_workspace_sizes(LLVMModuleRef module, const Interface *interface) {
    ArgumentVector arguments = size_arguments(interface);
    PUSH(interface->arena, arguments, (Argument){.dtype = DTYPE_I64, "thread_count"});
    DType size = interface->target->platform.size_dtype;
    EntryPoint entry = begin_entry(module, interface, size, "parallel_workspace_size", arguments);
    Code *code = entry.code;
    LLVMValueRef refusal = to_size_t(code, code_int(code, -1));
    LLVMValueRef threads = entry_argument(&entry, "thread_count");
    refuse_bad_sizes(&entry, interface->sizes, refusal);
    refuse_outside(code, threads, (Range){1, AOT_MAX_THREADS}, refusal);
    /* The sizes of these tensors are computed only to see whether they overflow. */
    for (size_t i = 0; i < interface->inputs.count; i++)
        tensor_byte_count(&entry, interface->inputs.items[i].type);
    for (size_t i = 0; i < interface->outputs.count; i++)
        if (!interface->outputs.items[i].is_late)
            tensor_byte_count(&entry, interface->outputs.items[i].type);
    LLVMValueRef scratch = entry_extent(&entry, interface->schedule->scratch_bytes);
    LLVMValueRef buffers = kernel_size_binary(
        entry.sizes, LLVMAdd, entry_extent(&entry, interface->schedule->workspace_bytes),
        entry_extent(&entry, interface->spill_bytes));
    LLVMValueRef bytes = kernel_size_binary(entry.sizes, LLVMMul, scratch, threads);
    bytes = kernel_size_binary(entry.sizes, LLVMAdd, bytes, buffers);
    bytes =
        kernel_size_binary(entry.sizes, LLVMAdd, bytes, code_int(code, interface->variable_bytes));
    return_byte_count(&entry, bytes);

    entry = begin_entry(module, interface, size, "workspace_size", size_arguments(interface));
    bytes = call_entry(&entry, "parallel_workspace_size", entry.arguments,
                       ARGUMENTS(code_int(code, 1)));
    LLVMBuildRet(entry.code->builder, bytes);
}

/* PREFIX_result_shape if `is_exact`, or else PREFIX_output_shape. */
static void emit_shape_query(LLVMModuleRef module, const Interface *interface, bool is_exact) {
    Arena *arena = interface->arena;
    ArgumentVector arguments = is_exact ? (ArgumentVector){0} : size_arguments(interface);
    if (is_exact)
        PUSH(arena, arguments, (Argument){.dtype = POINTER, "workspace"});
    PUSH(arena, arguments, (Argument){.dtype = DTYPE_I32, "output_index"});
    PUSH(arena, arguments, (Argument){.dtype = POINTER, "shape"});
    const char *name = is_exact ? "result_shape" : "output_shape";
    EntryPoint entry = begin_entry(module, interface, DTYPE_I32, name, arguments);
    Code *code = entry.code;
    LLVMValueRef refusal = code_i32(code, -1);
    if (is_exact)
        load_variables(&entry);
    else
        refuse_bad_sizes(&entry, interface->sizes, refusal);
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        branch_begin(code,
                     int_equal(code, entry_argument(&entry, "output_index"), code_i32(code, i)));
        entry.sizes->overflowed = LLVMConstNull(code->i1);
        store_sizes(&entry, is_exact ? output->type->sizes : output->capacity, output->type->rank,
                    entry_argument(&entry, "shape"));
        /* An int from data wraps here as it did in the call. */
        if (!is_exact)
            return_if(code, entry.sizes->overflowed, refusal);
        branch_return(code, code_i32(code, output->type->rank));
    }
    LLVMBuildRet(code->builder, refusal);
}

static void emit_error(LLVMModuleRef module, const Interface *interface) {
    static const char unknown[] = "no such status";
    Arena *arena = interface->arena;
    FailureVector failures = list_failures(interface);
    PUSH(arena, failures, (Failure){0, NULL, "success"});
    size_t count = interface->schedule->checks.count + 1 - LOWEST_STATUS;
    uint32_t *offsets = NEW_ARRAY(arena, uint32_t, count);
    Text strings = {.arena = arena};
    text_append_bytes(&strings, unknown, sizeof unknown);
    for (size_t i = 0; i < failures.count; i++) {
        const Failure *failure = &failures.items[i];
        offsets[failure->status - LOWEST_STATUS] = strings.length;
        text_append_bytes(&strings, failure->message, strlen(failure->message) + 1);
    }

    ArgumentVector arguments = {&(Argument){.dtype = DTYPE_I32, "status"}, 1, 1};
    EntryPoint entry = begin_entry(module, interface, POINTER, "error", arguments);
    Code *code = entry.code;
    LLVMValueRef text = code_data(code, "error.text", strings.data, strings.length);
    LLVMValueRef table = code_data(code, "error.offsets", offsets, count * sizeof *offsets);
    LLVMValueRef index =
        int_sub(code, entry_argument(&entry, "status"), code_i32(code, LOWEST_STATUS));
    return_if(code, int_compare(code, LLVMIntUGE, index, code_i32(code, count)), text);
    LLVMValueRef offset =
        load_lanes(code, DTYPE_I32, code_element(code, DTYPE_I32, table, index), ONE_LANE);
    LLVMBuildRet(code->builder, code_element(code, DTYPE_U8, text, offset));
}

static void emit_weights_check(LLVMModuleRef module, const Interface *interface) {
    Argument arguments[] = {{.dtype = POINTER, "weights"},
                            {.dtype = interface->target->platform.size_dtype, "bytes"}};
    EntryPoint entry = begin_entry(module, interface, DTYPE_I32, "check_weights",
                                   (ArgumentVector){arguments, 2, 2});
    Code *code = entry.code;
    LLVMValueRef refusal = code_i32(code, STATUS_BAD_WEIGHTS);
    LLVMValueRef weights = entry_argument(&entry, "weights");
    LLVMValueRef needed = to_size_t(code, code_int(code, interface->weight_bytes));
    return_if(code, int_compare(code, LLVMIntULT, entry_argument(&entry, "bytes"), needed),
              refusal);
    refuse_misaligned(code, weights, STATUS_BAD_WEIGHTS);
    uint64_t words[WEIGHTS_HEADER_WORDS];
    weights_header(interface, words);
    for (size_t i = 0; i < WEIGHTS_HEADER_WORDS; i++) {
        LLVMValueRef word = load_word(code, weights, i);
        return_if(code, int_compare(code, LLVMIntNE, word, code_int(code, words[i])), refusal);
    }
    LLVMBuildRet(code->builder, code_i32(code, 0));
}

void emit_queries(LLVMModuleRef module, const Interface *interface) {
    emit_error(module, interface);
    emit_workspace_sizes(module, interface);
    emit_shape_query(module, interface, false);
    if (interface->has_late_outputs)
        emit_shape_query(module, interface, true);
    if (interface->has_weights_file)
        emit_weights_check(module, interface);
}
