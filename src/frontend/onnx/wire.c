/* protobuf-c recurses without limit, copies every field and cannot say what is wrong with a file.
 * So it only gets an outline: a checked copy without the fields that we do not read, in which each
 * tensor's raw data is replaced by its address. */
#include "frontend/onnx/wire.h"

#include <string.h>

#include "support/limits.h"
#include "support/text.h"

enum {
    LENGTH_BYTES = 5,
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
        if (!field)
            continue;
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
