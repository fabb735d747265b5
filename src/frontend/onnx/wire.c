/* protobuf-c recurses without limit, copies every field and cannot say what is wrong with a file.
 * So it only gets an outline: a checked copy without the fields that we do not read, in which each
 * tensor's raw data is replaced by its address. */
#include "frontend/onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#include "support/limits.h"
#include "support/memory.h"
#include "support/text.h"

enum {
    NEWEST_IR_VERSION = 14,
    LENGTH_BYTES = 5,
    IR_VERSION_FIELD = 1,
    SEGMENT_FIELD = 3,
    RAW_DATA_FIELD = 9,
    MAX_MESSAGES = 2 * MAX_GRAPH_NODES, /* two bytes in a file are a whole struct in memory */
};

typedef struct {
    const char *what;
    Bytes file;
    Text outline;
    size_t message_count;
} Scanner;

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
} Cursor;

/* The fields of IR version 14 that our onnx.proto leaves out. Each list ends with 0. */
static const struct {
    const ProtobufCMessageDescriptor *message;
    uint8_t numbers[9];
} harmless_fields[] = {
    /* Producer, domain, version, documentation and metadata; how to train the weights, which
     * inference ignores; and how to spread the work over devices. */
    {&onnx_model__descriptor, {2, 3, 4, 5, 6, 14, 20, 26}},
    /* Name, documentation, metadata, and notes on which tensors hold quantization parameters. */
    {&onnx_graph__descriptor, {2, 10, 14, 16}},
    /* Two retired fields, the names of attributes, documentation and metadata; and the types of
     * values, which describe only one of a function's uses. */
    {&onnx_function__descriptor, {2, 3, 6, 8, 12, 14}},
    {&onnx_node__descriptor, {6, 10}}, /* documentation and devices */
    /* Documentation, and the values of kinds that the reader refuses or has no use for. */
    {&onnx_attribute__descriptor, {10, 11, 13, 14, 15, 23}},
    /* Documentation, metadata, and the data of strings, which are refused by their type. */
    {&onnx_tensor__descriptor, {6, 12, 16}},
    {&onnx_value__descriptor, {3, 4}},  /* documentation and metadata */
    {&onnx_type__descriptor, {6}},      /* what the value denotes */
    {&onnx_dimension__descriptor, {3}}, /* what the axis denotes */
};

static void require_harmless(const Scanner *scanner, const ProtobufCMessageDescriptor *message,
                             unsigned number, const uint8_t *start) {
    for (size_t i = 0; i < COUNT_OF(harmless_fields); i++)
        for (const uint8_t *each = harmless_fields[i].numbers; *each; each++)
            if (harmless_fields[i].message == message && *each == number)
                return;
    ptrdiff_t offset = start - scanner->file.data;
    if (message == &onnx_tensor__descriptor && number == SEGMENT_FIELD)
        fail(ERROR_UNSUPPORTED, "tensors that are stored in segments are not supported (byte %td)",
             offset);
    fail(ERROR_UNSUPPORTED,
         "this is not %s of IR version %d or older: field %u of the %s at byte %td is unknown",
         scanner->what, NEWEST_IR_VERSION, number, message->name + strlen("Onnx"), offset);
}

static _Noreturn void fail_damaged(const Scanner *scanner, const Cursor *cursor) {
    fail(ERROR_INVALID, "this is not %s, or it is damaged near byte %td", scanner->what,
         cursor->next - scanner->file.data);
}

static Bytes take(const Scanner *scanner, Cursor *cursor, uint64_t size) {
    size_t left = cursor->end - cursor->next;
    if (size > left && cursor->end == scanner->file.data + scanner->file.size)
        fail(ERROR_INVALID,
             "the file is truncated, or is not %s: it ends after %zu bytes, in the "
             "middle of a field",
             scanner->what, scanner->file.size);
    if (size > left)
        fail_damaged(scanner, cursor);
    cursor->next += size;
    return (Bytes){cursor->next - size, size};
}

static uint64_t take_varint(const Scanner *scanner, Cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *take(scanner, cursor, 1).data;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail_damaged(scanner, cursor);
}

static Bytes take_payload(const Scanner *scanner, Cursor *cursor, unsigned wire_type) {
    const uint8_t *start = cursor->next;
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        take_varint(scanner, cursor);
        return (Bytes){start, cursor->next - start};
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return take(scanner, cursor, 8);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return take(scanner, cursor, 4);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return take(scanner, cursor, take_varint(scanner, cursor));
    default:
        fail_damaged(scanner, cursor);
    }
}

/* Leaves room for a length, and returns where the payload starts. */
static size_t begin_payload(Text *outline) {
    text_append_bytes(outline, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return outline->length;
}

static void end_payload(Text *outline, size_t start) {
    size_t length = outline->length - start;
    if (length > INT32_MAX)
        fail(ERROR_LIMIT, "the model takes more than 2 GiB, apart from its raw data");
    char *place = outline->data + start - LENGTH_BYTES;
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        place[i] = (char)((length & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
}

/* Writers put the IR version first, so it is seen before the fields that it brings. */
static void check_field(const Scanner *scanner, const ProtobufCMessageDescriptor *descriptor,
                        const ProtobufCFieldDescriptor *field, unsigned wire_type, Bytes payload) {
    Cursor cursor = {payload.data, payload.data + payload.size};
    /* A C string would end at the zero, and two names could become one. */
    if (field->type == PROTOBUF_C_TYPE_STRING && memchr(payload.data, 0, payload.size))
        fail(ERROR_INVALID, "this is not %s, or it is damaged: the text at byte %td holds a zero",
             scanner->what, payload.data - scanner->file.data);
    if (descriptor != &onnx_model__descriptor || field->id != IR_VERSION_FIELD ||
        wire_type != PROTOBUF_C_WIRE_TYPE_VARINT)
        return;
    uint64_t version = take_varint(scanner, &cursor);
    if (version > NEWEST_IR_VERSION)
        fail(ERROR_UNSUPPORTED, "IR version %" PRIu64 " is not supported; the newest is %d",
             version, NEWEST_IR_VERSION);
}

static void outline_message(Scanner *scanner, const ProtobufCMessageDescriptor *descriptor,
                            Bytes bytes, int depth) {
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "graphs or types are nested more than %d messages deep", MAX_NESTING);
    if (++scanner->message_count > MAX_MESSAGES)
        fail(ERROR_LIMIT, "the model has more than %d nodes, attributes and tensors", MAX_MESSAGES);
    Text *outline = &scanner->outline;
    uint32_t seen = 0;
    for (Cursor cursor = {bytes.data, bytes.data + bytes.size}; cursor.next < cursor.end;) {
        const uint8_t *start = cursor.next;
        uint64_t key = take_varint(scanner, &cursor);
        size_t key_size = cursor.next - start;
        if (key < 8 || key > UINT32_MAX)
            fail_damaged(scanner, &cursor);
        Bytes payload = take_payload(scanner, &cursor, key & 7);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, key >> 3);
        if (!field) {
            require_harmless(scanner, descriptor, key >> 3, start);
            continue;
        }
        check_field(scanner, descriptor, field, key & 7, payload);
        bool is_raw_data = descriptor == &onnx_tensor__descriptor && field->id == RAW_DATA_FIELD;
        if (field->type != PROTOBUF_C_TYPE_MESSAGE && !is_raw_data) {
            text_append_bytes(outline, start, cursor.next - start);
            continue;
        }
        /* protobuf-c would merge the repeats of a single message, in quadratic time. */
        uint32_t bit = UINT32_C(1) << (field - descriptor->fields);
        bool repeats = (seen & bit) && field->label != PROTOBUF_C_LABEL_REPEATED;
        if (repeats || (key & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            fail_damaged(scanner, &cursor);
        seen |= bit;
        text_append_bytes(outline, start, key_size);
        size_t payload_start = begin_payload(outline);
        if (is_raw_data)
            text_append_bytes(outline, &payload, sizeof payload);
        else
            outline_message(scanner, field->descriptor, payload, depth + 1);
        end_payload(outline, payload_start);
    }
}

static void *allocate_in_arena(void *arena, size_t size) {
    return arena_allocate(arena, size ? size : 1, 1);
}

static void leave_in_arena(void *arena, void *memory) {
    (void)arena;
    (void)memory;
}

void *onnx_decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                  const char *what) {
    if (!bytes.size)
        fail(ERROR_INVALID, "the file is empty");
    Guard guard;
    Scanner scanner = {.what = what, .file = bytes, .outline.arena = arena_create_guarded(&guard)};
    outline_message(&scanner, descriptor, bytes, 0);
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, arena};
    void *message = protobuf_c_message_unpack(descriptor, &allocator, scanner.outline.length,
                                              (const uint8_t *)text_string(&scanner.outline));
    if (!message)
        fail(ERROR_INVALID, "this is not %s, or it is damaged", what);
    guard_release(&guard);
    return message;
}

Bytes onnx_raw_data(const OnnxTensor *tensor) {
    Bytes bytes;
    memcpy(&bytes, tensor->raw_data.data, sizeof bytes);
    return bytes;
}
