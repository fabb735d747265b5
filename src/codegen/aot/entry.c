#include "codegen/aot/entry.h"

#include <string.h>

#include "codegen/aot/files.h"
#include "support/memory.h"

static LLVMTypeRef passed_type(LLVMContextRef context, DType dtype) {
    if (dtype == POINTER)
        return LLVMPointerTypeInContext(context, 0);
    return element_type(context, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype);
}

void use_base_features(Code *code) {
    LLVMAddTargetDependentFunctionAttr(code->function, "target-features",
                                       code->target->base_features);
}

LLVMValueRef exceeds_memory(Code *code, LLVMValueRef bytes) {
    bool is_narrow = code->target->platform.size_dtype == DTYPE_I32;
    return int_less(code, code_int(code, is_narrow ? INT32_MAX : INT64_MAX), bytes);
}

void return_byte_count(const EntryPoint *entry, LLVMValueRef bytes) {
    Code *code = entry->code;
    LLVMValueRef refusal = to_size_t(code, code_int(code, -1));
    return_if(code, exceeds_memory(code, bytes), refusal);
    LLVMBuildRet(code->builder,
                 code_select(code, entry->sizes->overflowed, refusal, to_size_t(code, bytes)));
}

Code *begin_public_function(LLVMModuleRef module, const Interface *interface, const char *name,
                            LLVMTypeRef type) {
    if (LLVMGetNamedFunction(module, name))
        fail(ERROR_INVALID, "'%s' names both a host's kernel and a function of the model", name);
    Code *code = code_create(interface->arena, module, interface->target, name, type);
    /* Having been internal, it stays dso_local: calls between entry points cannot be interposed. */
    LLVMSetLinkage(code->function, LLVMExternalLinkage);
    add_function_attribute(code->function, "noinline");
    use_base_features(code);
    return code;
}

EntryPoint begin_entry(LLVMModuleRef module, const Interface *interface, DType result,
                       const char *name, ArgumentVector arguments) {
    Arena *arena = interface->arena;
    const Target *target = interface->target;
    ArgumentVector copy = {COPY_ARRAY(arena, Argument, arguments.items, arguments.count),
                           arguments.count, arguments.count};
    if (result != POINTER)
        PUSH(arena, *interface->entries, (EntrySignature){name, copy});
    name = arena_format(arena, "%s_%s", interface->prefix, name);
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef *types = NEW_ARRAY(arena, LLVMTypeRef, arguments.count);
    for (size_t i = 0; i < arguments.count; i++)
        types[i] = passed_type(context, arguments.items[i].dtype);
    LLVMTypeRef type =
        LLVMFunctionType(passed_type(context, result), types, arguments.count, false);
    Code *code = begin_public_function(module, interface, name, type);

    ExpressionPool *pool = expression_pool_create(arena, interface->schedule->graph, target);
    EntryPoint entry = {interface, code, arguments, kernel_create(code, pool, NULL)};
    entry.sizes->overflowed = LLVMConstNull(code->i1);
    for (size_t i = 0; i < interface->variables.count; i++) {
        const Field *variable = &interface->variables.items[i];
        entry.sizes->variables[variable->index] = entry_argument(&entry, variable->name);
    }
    return entry;
}

LLVMValueRef entry_argument(const EntryPoint *entry, const char *name) {
    for (size_t i = 0; i < entry->arguments.count; i++)
        if (!strcmp(entry->arguments.items[i].name, name))
            return LLVMGetParam(entry->code->function, i);
    return NULL;
}

LLVMValueRef call_entry(const EntryPoint *entry, const char *name, ArgumentVector passed,
                        const LLVMValueRef *more, size_t more_count) {
    Code *code = entry->code;
    size_t count = passed.count + more_count;
    LLVMValueRef *values = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++)
        values[i] =
            i < passed.count ? entry_argument(entry, passed.items[i].name) : more[i - passed.count];
    name = arena_format(code->arena, "%s_%s", entry->interface->prefix, name);
    LLVMValueRef function = LLVMGetNamedFunction(code->module, name);
    return code_call(code, LLVMGetReturnType(LLVMGlobalGetValueType(function)), function, values,
                     count);
}

void refuse_misaligned(Code *code, LLVMValueRef pointer, int status) {
    LLVMValueRef address = LLVMBuildPtrToInt(code->builder, pointer, code->i64, "");
    LLVMValueRef excess = int_and(code, address, code_int(code, MEMORY_ALIGNMENT - 1));
    return_if(code, LLVMBuildIsNotNull(code->builder, excess, ""), code_i32(code, status));
    return_if(code, LLVMBuildIsNull(code->builder, address, ""), code_i32(code, status));
}

void refuse_outside(Code *code, LLVMValueRef value, Range range, LLVMValueRef refusal) {
    return_if(code, int_less(code, value, code_int(code, range.min)), refusal);
    return_if(code, int_less(code, code_int(code, range.max), value), refusal);
}

void refuse_bad_sizes(const EntryPoint *entry, FieldVector sizes, LLVMValueRef refusal) {
    for (size_t i = 0; i < sizes.count; i++) {
        Size size = entry->interface->graph->variables.items[sizes.items[i].index].size;
        refuse_outside(entry->code, kernel_size(entry->sizes, size), size_range(size), refusal);
    }
}

void check_weights_argument(const EntryPoint *entry) {
    Code *code = entry->code;
    if (!entry->interface->has_weights_file)
        return;
    LLVMValueRef status = call_entry(
        entry, "check_weights", (ArgumentVector){0},
        ARGUMENTS(entry_argument(entry, "weights"), to_size_t(code, code_int(code, -1))));
    return_if(code, LLVMBuildIsNotNull(code->builder, status, ""), status);
}

/* Where object_pieces can put the weights in afterwards, LLVM gets only a stub for them. */
LLVMValueRef weights_address(const EntryPoint *entry) {
    static const uint8_t stub[MEMORY_ALIGNMENT];
    if (entry->interface->has_weights_file)
        return entry_argument(entry, "weights");
    bool is_stub = has_weights_stub(entry->interface);
    LLVMValueRef global = LLVMGetNamedGlobal(entry->code->module, AOT_WEIGHTS_GLOBAL);
    if (global)
        return global;
    Bytes bytes = is_stub ? (Bytes){stub, sizeof stub} : joined_weights(entry->interface);
    global = code_data(entry->code, AOT_WEIGHTS_GLOBAL, bytes.data, bytes.size);
    LLVMSetAlignment(global, MEMORY_ALIGNMENT);
    if (is_stub) {
        LLVMSetExternallyInitialized(global, true);
        LLVMSetSection(global, AOT_WEIGHTS_SECTION);
    }
    return global;
}

void load_variables(const EntryPoint *entry) {
    LLVMValueRef workspace = entry_argument(entry, "workspace");
    for (size_t i = 0; i < entry->interface->graph->variables.count; i++)
        entry->sizes->variables[i] = load_word(entry->code, workspace, i);
}

LLVMValueRef entry_extent(const EntryPoint *entry, Size size) {
    return int_max(entry->code, kernel_size(entry->sizes, size), code_int(entry->code, 0));
}

LLVMValueRef tensor_byte_count(const EntryPoint *entry, const Type *type) {
    LLVMValueRef bytes = code_int(entry->code, (int64_t)dtype_size(type->dtype));
    for (int axis = 0; axis < type->rank; axis++)
        bytes = kernel_size_binary(entry->sizes, LLVMMul, entry_extent(entry, type->sizes[axis]),
                                   bytes);
    if (entry->sizes->overflowed)
        entry->sizes->overflowed = int_binary(entry->code, LLVMOr, entry->sizes->overflowed,
                                              exceeds_memory(entry->code, bytes));
    return bytes;
}

/* A constant stays as it is, since it may be the -1 of a size with no bound. */
void store_sizes(const EntryPoint *entry, const Size *sizes, int rank, LLVMValueRef shape) {
    for (int axis = 0; axis < rank; axis++) {
        LLVMValueRef size = size_is_constant(sizes[axis]) ? kernel_size(entry->sizes, sizes[axis])
                                                          : entry_extent(entry, sizes[axis]);
        store_word(entry->code, shape, axis, size);
    }
}
