/* The entry points that run a model. Each checks its arguments, builds a Frame on the stack and
 * calls the driver. */
#include "codegen/aot/entry.h"
#include "support/memory.h"

static void check_arguments(const EntryPoint *entry) {
    Code *code = entry->code;
    LLVMValueRef is_supported = call_entry(entry, "supported", (ArgumentVector){0}, NULL, 0);
    return_if(code, LLVMBuildIsNull(code->builder, is_supported, ""),
              code_i32(code, STATUS_UNSUPPORTED_CPU));
    LLVMValueRef bytes =
        call_entry(entry, "parallel_workspace_size", size_arguments(entry->interface),
                   ARGUMENTS(entry_argument(entry, "thread_count")));
    LLVMValueRef size_max = to_size_t(code, code_int(code, -1));
    return_if(code, int_equal(code, bytes, size_max), code_i32(code, STATUS_BAD_SIZE));
    branch_begin(code, LLVMBuildIsNotNull(code->builder, bytes, ""));
    refuse_misaligned(code, entry_argument(entry, "workspace"), STATUS_BAD_WORKSPACE);
    branch_end(code);
    check_weights_argument(entry);
    if (entry->interface->has_state)
        check_state(entry);
}

static LLVMValueRef list_inputs(const EntryPoint *entry) {
    Code *code = entry->code;
    FieldVector inputs = entry->interface->inputs;
    LLVMValueRef table = local_words(code, inputs.count + entry->interface->state.count + 1);
    for (size_t i = 0; i < entry->interface->state.count; i++) {
        const StateItem *item = &entry->interface->state.items[i];
        store_word(code, table, item->index, open_state_item(entry, item));
    }
    for (size_t next = 0; next < inputs.count; next++) {
        const Field *input = &inputs.items[next];
        LLVMValueRef value = entry_argument(entry, input->name);
        if (!input->is_variable)
            store_word(code, table, input->index,
                       input->by_value ? local_create(code, value) : value);
    }
    return table;
}

static LLVMValueRef list_outputs(const EntryPoint *entry) {
    Code *code = entry->code;
    const Interface *interface = entry->interface;
    LLVMValueRef table = local_words(code, interface->graph->body->end->input_count + 1);
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        store_word(code, table, output->index,
                   output->is_late ? LLVMConstNull(code->pointer)
                                   : entry_argument(entry, output->name));
    }
    return table;
}

static void store_variables(const EntryPoint *entry, FieldVector fields, LLVMValueRef variables) {
    for (size_t i = 0; i < fields.count; i++)
        if (fields.items[i].is_variable)
            store_word(entry->code, variables, fields.items[i].index,
                       entry_argument(entry, fields.items[i].name));
}

static LLVMValueRef create_frame(const EntryPoint *entry) {
    Code *code = entry->code;
    const Interface *interface = entry->interface;
    LLVMValueRef frame = local_create(
        code, LLVMConstNull(LLVMArrayType2(code->i64, sizeof(Frame) / sizeof(int64_t))));
    LLVMValueRef workspace = entry_argument(entry, "workspace");
    LLVMValueRef variables =
        interface->has_late_outputs
            ? workspace
            : local_words(code, interface->schedule->graph->variables.count + 1);
    store_variables(entry, interface->sizes, variables);
    store_variables(entry, interface->inputs, variables);
    store_word(code, frame, FRAME_WORD(variables), variables);
    Size reserved = size_offset(interface->spill_bytes, (int64_t)interface->variable_bytes);
    store_word(code, frame, FRAME_WORD(workspace),
               code_element(code, DTYPE_U8, workspace, kernel_size(entry->sizes, reserved)));
    store_word(code, frame, FRAME_WORD(inputs), list_inputs(entry));
    store_word(code, frame, FRAME_WORD(outputs), list_outputs(entry));
    if (interface->schedule->constants.count)
        store_word(code, frame, FRAME_WORD(constants), weights_address(entry));
    LLVMValueRef is_serial =
        LLVMBuildIsNull(code->builder, entry_argument(entry, "parallel_for"), "");
    store_word(
        code, frame, FRAME_WORD(thread_count),
        code_select(code, is_serial, code_int(code, 1), entry_argument(entry, "thread_count")));
    if (interface->has_seed)
        store_word(code, frame, FRAME_WORD(seed), entry_argument(entry, "seed"));
    return frame;
}

static void deliver_late_outputs(const EntryPoint *entry, EntryKind kind, LLVMValueRef frame) {
    Code *code = entry->code;
    FieldVector outputs = entry->interface->outputs;
    load_variables(entry);
    for (size_t next = 0; next < outputs.count; next++) {
        const Field *output = &outputs.items[next];
        if (!output->is_late)
            continue;
        LLVMValueRef to = entry_argument(entry, output->name);
        LLVMValueRef data =
            load_pointer(code, load_pointer(code, frame, FRAME_WORD(outputs)), output->index);
        if (kind == ENTRY_DYNAMIC) {
            store_word(code, to, 0, data);
            store_sizes(entry, output->type->sizes, output->type->rank,
                        entry_argument(entry, output->shape_name));
        } else {
            LLVMBuildMemCpy(code->builder, to, 1, data, 1, tensor_byte_count(entry, output->type));
        }
    }
}

static void emit_run(LLVMModuleRef module, const Interface *interface, EntryKind kind,
                     LLVMValueRef driver) {
    const char *name = kind == ENTRY_DYNAMIC ? "run_dynamic" : "run_parallel";
    EntryPoint entry =
        begin_entry(module, interface, DTYPE_I32, name, entry_arguments(interface, kind));
    Code *code = entry.code;
    check_arguments(&entry);
    entry.sizes->overflowed = NULL; /* that check has covered every size */
    LLVMValueRef frame = create_frame(&entry);
    LLVMValueRef host = connect_host(&entry, frame);
    enter_float_state(code, host);
    LLVMValueRef status = code_call(code, code->i32, driver, ARGUMENTS(frame));
    leave_float_state(code, host);
    return_if(code, LLVMBuildIsNotNull(code->builder, status, ""), status);
    for (size_t i = 0; i < interface->state.count; i++)
        advance_state_item(&entry, &interface->state.items[i]);
    if (interface->has_late_outputs)
        deliver_late_outputs(&entry, kind, frame);
    LLVMBuildRet(code->builder, code_i32(code, 0));
}

static void emit_serial_run(LLVMModuleRef module, const Interface *interface) {
    EntryPoint entry =
        begin_entry(module, interface, DTYPE_I32, "run", entry_arguments(interface, ENTRY_SERIAL));
    Code *code = entry.code;
    LLVMValueRef null = LLVMConstNull(code->pointer);
    LLVMBuildRet(code->builder, call_entry(&entry, "run_parallel", entry.arguments,
                                           ARGUMENTS(null, null, code_int(code, 1))));
}

void emit_runs(LLVMModuleRef module, const Interface *interface, LLVMValueRef driver) {
    if (interface->has_static_entry) {
        emit_run(module, interface, ENTRY_PARALLEL, driver);
        emit_serial_run(module, interface);
    }
    if (interface->has_dynamic_entry)
        emit_run(module, interface, ENTRY_DYNAMIC, driver);
}
