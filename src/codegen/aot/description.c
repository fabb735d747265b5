/* What lets a host use a model without its header: PREFIX_describe gives the interface as JSON, and
 * PREFIX_call_by_name calls any entry point with an array of pointers. */
#include <string.h>

#include "codegen/aot/entry.h"
#include "ir/range.h"

enum { DESCRIPTION_VERSION = 1 };

static bool is_utf8(Bytes bytes) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < bytes.size;) {
        uint32_t code = bytes.data[i++];
        if (code < 0x80)
            continue;
        size_t more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
        if (code < 0xc0 || code >= 0xf8 || more > bytes.size - i)
            return false;
        code &= 0x3fU >> more;
        for (size_t end = i + more; i < end; i++) {
            if ((bytes.data[i] & 0xc0) != 0x80)
                return false;
            code = code << 6 | (bytes.data[i] & 0x3f);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            return false;
    }
    return true;
}

/* Bytes that are not UTF-8 are read as Latin-1. */
static void put_bytes(Text *json, Bytes bytes) {
    bool is_text = is_utf8(bytes);
    text_append(json, "\"");
    for (const uint8_t *byte = bytes.data; byte < bytes.data + bytes.size; byte++) {
        if (*byte == '"' || *byte == '\\')
            text_format(json, "\\%c", *byte);
        else if (*byte < ' ' || (*byte >= 0x80 && !is_text))
            text_format(json, "\\u%04x", *byte);
        else
            text_append_bytes(json, byte, 1);
    }
    text_append(json, "\"");
}

static void put_string(Text *json, const char *string) {
    put_bytes(json, string_bytes(string));
}

static const char *user_name(const Field *field) {
    return field->original ? field->original : field->name;
}

static void put_size(Text *json, const Interface *interface, Size size) {
    const Field *variable = find_size_field(interface, size);
    if (size_is_constant(size) && !size_is(size, SIZE_UNKNOWN))
        text_format(json, "%ld", size.constant);
    else if (variable)
        put_string(json, user_name(variable));
    else
        text_append(json, "null");
}

static void put_field(Text *json, const Interface *interface, const Field *field) {
    text_append(json, "{\"name\":");
    put_string(json, user_name(field));
    if (field->name)
        text_format(json, ",\"argument\":\"%s\"", field->name);
    else
        text_format(json, ",\"state_index\":%zu", field->index);
    if (!field->type) {
        Range range = size_range(interface->graph->variables.items[field->index].size);
        text_format(json, ",\"min\":%ld,\"max\":%ld}", range.min, range.max);
        return;
    }
    text_format(json, ",\"dtype\":\"%s\",\"shape\":[", dtype_name(field->type->dtype));
    for (int axis = 0; axis < field->type->rank; axis++) {
        text_append(json, axis ? "," : "");
        put_size(json, interface, field->type->sizes[axis]);
    }
    text_append(json, field->by_value ? "],\"by_value\":true" : "]");
    if (field->is_late)
        text_format(json, ",\"shape_argument\":\"%s\"", field->shape_name);
    text_append(json, "}");
}

static void put_fields(Text *json, const Interface *interface, const char *key,
                       FieldVector fields) {
    text_format(json, ",\"%s\":[", key);
    for (size_t i = 0; i < fields.count; i++) {
        text_append(json, i ? "," : "");
        put_field(json, interface, &fields.items[i]);
    }
    text_append(json, "]");
}

/* The tensors in the block of state, and then the inputs that are written. */
static FieldVector list_state(const Interface *interface) {
    FieldVector written = {0};
    for (size_t i = 0; i < interface->state.count; i++) {
        Field field = state_field(interface, &interface->state.items[i]);
        field.index = written.count;
        if (field.original)
            PUSH(interface->arena, written, field);
    }
    for (size_t i = 0; i < interface->inputs.count; i++)
        if (interface->inputs.items[i].is_written)
            PUSH(interface->arena, written, interface->inputs.items[i]);
    return written;
}

static void put_functions(Text *json, EntryVector entries) {
    text_append(json, ",\"functions\":{");
    for (size_t i = 0; i < entries.count; i++) {
        ArgumentVector arguments = entries.items[i].arguments;
        text_format(json, "%s\"%s\":[", i ? "," : "", entries.items[i].name);
        for (size_t j = 0; j < arguments.count; j++)
            text_format(json, "%s\"%s\"", j ? "," : "", arguments.items[j].name);
        text_append(json, "]");
    }
    text_append(json, "}");
}

static void put_metadata(Text *json, const Metadata *metadata) {
    text_append(json, ",\"metadata\":{");
    for (size_t i = 0; i < metadata->entries.count; i++) {
        text_append(json, i ? "," : "");
        put_string(json, metadata->entries.items[i]->key);
        text_append(json, ":");
        put_bytes(json, metadata->entries.items[i]->value);
    }
    text_append(json, "}");
}

static void emit_describe(LLVMModuleRef module, const Interface *interface, EntryVector entries) {
    Text json = {.arena = interface->arena};
    text_format(&json, "{\"version\":%d", DESCRIPTION_VERSION);
    put_fields(&json, interface, "sizes", interface->sizes);
    put_fields(&json, interface, "inputs", interface->inputs);
    put_fields(&json, interface, "outputs", interface->outputs);
    put_fields(&json, interface, "state", list_state(interface));
    put_functions(&json, entries);
    if (interface->has_dynamic_entry)
        text_format(&json, ",\"slot_count\":%zu", interface->slot_count);
    if (interface->has_weights_file)
        text_format(&json, ",\"weights_bytes\":%lu", interface->weight_bytes);
    put_metadata(&json, interface->metadata);
    text_append(&json, "}");
    Code *code = begin_entry(module, interface, POINTER, "describe", (ArgumentVector){0}).code;
    LLVMBuildRet(code->builder, code_data(code, "description", json.data, json.length + 1));
}

/* Without strcmp, so that an object imports no more than its kernels need. */
static LLVMValueRef is_named(Code *code, LLVMValueRef given, const char *name) {
    size_t size = strlen(name) + 1;
    LLVMValueRef known = code_data(code, arena_format(code->arena, "name.%s", name), name, size);
    LLVMValueRef matches = local_create(code, LLVMConstNull(code->i1));
    LLVMValueRef index = loop_count(code, code_int(code, size));
    LLVMValueRef ours =
        load_lanes(code, DTYPE_U8, code_element(code, DTYPE_U8, known, index), ONE_LANE);
    LLVMValueRef theirs =
        load_lanes(code, DTYPE_U8, code_element(code, DTYPE_U8, given, index), ONE_LANE);
    LLVMValueRef is_same = int_equal(code, ours, theirs);
    local_set(code, matches, is_same);
    loop_end_while(code, is_same);
    return local_get(code, matches);
}

static LLVMValueRef call_with_array(const EntryPoint *entry, const EntrySignature *callee) {
    Code *code = entry->code;
    size_t count = callee->arguments.count;
    LLVMValueRef *values = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++) {
        DType dtype = callee->arguments.items[i].dtype;
        values[i] =
            load_pointer(code, host_pointer_at(code, entry_argument(entry, "arguments"), i), 0);
        if (dtype != POINTER)
            values[i] =
                load_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, values[i], ONE_LANE);
    }
    LLVMValueRef result = call_entry(entry, callee->name, (ArgumentVector){0}, values, count);
    return LLVMBuildSExtOrBitCast(code->builder, result, code->i64, "");
}

static void emit_call_by_name(LLVMModuleRef module, const Interface *interface,
                              EntryVector entries) {
    Argument arguments[] = {{.dtype = POINTER, "function"}, {.dtype = POINTER, "arguments"}};
    EntryPoint entry = begin_entry(module, interface, DTYPE_I64, "call_by_name",
                                   (ArgumentVector){arguments, 2, 2});
    Code *code = entry.code;
    for (const EntrySignature *callee = entries.items; callee < entries.items + entries.count;
         callee++) {
        branch_begin(code, is_named(code, entry_argument(&entry, "function"), callee->name));
        branch_return(code, call_with_array(&entry, callee));
    }
    LLVMBuildRet(code->builder, code_int(code, STATUS_NO_SUCH_FUNCTION));
}

void emit_description(LLVMModuleRef module, const Interface *interface) {
    EntryVector entries = *interface->entries;
    emit_describe(module, interface, entries);
    emit_call_by_name(module, interface, entries);
}
