/* Decodes protobuf's wire format into the structs that protoc-c makes from onnx.proto.
 * protobuf-c's own decoder recurses without limit, copies the weights, and cannot say what is wrong
 * with a file. */
#include "frontend/onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#include "support/limits.h"
#include "support/memory.h"

enum {
    NEWEST_IR_VERSION = 14,
    SEGMENT_FIELD = 3,
    MAX_FIELDS = 32,                    /* of one message in onnx.proto */
    MAX_MESSAGES = 2 * MAX_GRAPH_NODES, /* two bytes in a file are a whole struct in memory */
};

typedef struct {
    Arena *arena;
    const char *what;
    Bytes file;
    size_t message_count;
    int depth;
} Decoder;

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
} Cursor;

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_DELIMITED = 2, WIRE_FIXED32 = 5 };

/* How each type that onnx.proto uses is written, and the size of its value in a struct. */
static const struct {
    unsigned wire_type;
    size_t size;
} encodings[] = {
    [PROTOBUF_C_TYPE_INT32] = {WIRE_VARINT, sizeof(int32_t)},
    [PROTOBUF_C_TYPE_INT64] = {WIRE_VARINT, sizeof(int64_t)},
    [PROTOBUF_C_TYPE_UINT64] = {WIRE_VARINT, sizeof(uint64_t)},
    [PROTOBUF_C_TYPE_FLOAT] = {WIRE_FIXED32, sizeof(float)},
    [PROTOBUF_C_TYPE_DOUBLE] = {WIRE_FIXED64, sizeof(double)},
    [PROTOBUF_C_TYPE_STRING] = {WIRE_DELIMITED, sizeof(char *)},
    [PROTOBUF_C_TYPE_BYTES] = {WIRE_DELIMITED, sizeof(ProtobufCBinaryData)},
    [PROTOBUF_C_TYPE_MESSAGE] = {WIRE_DELIMITED, sizeof(void *)},
};

/* The fields of IR version 14 that our onnx.proto leaves out. Each list ends with 0. */
static const struct {
    const ProtobufCMessageDescriptor *message;
    uint8_t numbers[9];
} harmless_fields[] = {
    /* Producer, domain, version and documentation; how to train the weights, which
     * inference ignores; and how to spread the work over devices. */
    {&onnx_model__descriptor, {2, 3, 4, 5, 6, 20, 26}},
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

static void require_harmless(const Decoder *decoder, const ProtobufCMessageDescriptor *message,
                             unsigned number, const uint8_t *start) {
    for (size_t i = 0; i < COUNT_OF(harmless_fields); i++)
        for (const uint8_t *each = harmless_fields[i].numbers; *each; each++)
            if (harmless_fields[i].message == message && *each == number)
                return;
    ptrdiff_t offset = start - decoder->file.data;
    if (message == &onnx_tensor__descriptor && number == SEGMENT_FIELD)
        fail(ERROR_UNSUPPORTED, "tensors that are stored in segments are not supported (byte %td)",
             offset);
    fail(ERROR_UNSUPPORTED,
         "this is not %s of IR version %d or older: field %u of the %s at byte %td is unknown",
         decoder->what, NEWEST_IR_VERSION, number, message->name + strlen("Onnx"), offset);
}

static void require_known_version(const OnnxModel *model) {
    if ((uint64_t)model->ir_version > NEWEST_IR_VERSION)
        fail(ERROR_UNSUPPORTED, "IR version %" PRIu64 " is not supported; the newest is %d",
             (uint64_t)model->ir_version, NEWEST_IR_VERSION);
}

static _Noreturn void fail_damaged(const Decoder *decoder, const Cursor *cursor) {
    fail(ERROR_INVALID, "this is not %s, or it is damaged near byte %td", decoder->what,
         cursor->next - decoder->file.data);
}

static Bytes take(const Decoder *decoder, Cursor *cursor, uint64_t size) {
    size_t left = cursor->end - cursor->next;
    if (size > left && cursor->end == decoder->file.data + decoder->file.size)
        fail(ERROR_INVALID,
             "the file is truncated, or is not %s: it ends after %zu bytes, in the "
             "middle of a field",
             decoder->what, decoder->file.size);
    if (size > left)
        fail_damaged(decoder, cursor);
    cursor->next += size;
    return (Bytes){cursor->next - size, size};
}

static uint64_t take_varint(const Decoder *decoder, Cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *take(decoder, cursor, 1).data;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail_damaged(decoder, cursor);
}

static Bytes take_payload(const Decoder *decoder, Cursor *cursor, unsigned wire_type) {
    const uint8_t *start = cursor->next;
    switch (wire_type) {
    case WIRE_VARINT:
        take_varint(decoder, cursor);
        return (Bytes){start, cursor->next - start};
    case WIRE_FIXED64:
        return take(decoder, cursor, 8);
    case WIRE_FIXED32:
        return take(decoder, cursor, 4);
    case WIRE_DELIMITED:
        return take(decoder, cursor, take_varint(decoder, cursor));
    default:
        fail_damaged(decoder, cursor);
    }
}

/* Makes room for `more` values at the end of a repeated field, and returns the first. */
static char *extend(Arena *arena, char *message, const ProtobufCFieldDescriptor *field,
                    size_t *capacity, size_t more) {
    char **items = (char **)(message + field->offset);
    size_t *count = (size_t *)(message + field->quantifier_offset);
    size_t size = encodings[field->type].size;
    if (!*items || *count + more > *capacity) {
        *capacity = 2 * *count + more;
        char *grown = arena_allocate(arena, *capacity, size);
        *items = *count ? memcpy(grown, *items, *count * size) : grown;
    }
    *count += more;
    return *items + (*count - more) * size;
}

static void *decode_message(Decoder *decoder, const ProtobufCMessageDescriptor *descriptor,
                            Bytes bytes);

/* Numbers are little-endian in the file, as they are on every host that we support. */
static void decode_value(Decoder *decoder, const ProtobufCFieldDescriptor *field, Bytes payload,
                         void *value) {
    Cursor cursor = {payload.data, payload.data + payload.size};
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        /* Protobuf would merge the repeats of a single message, which no writer relies on. */
        if (*(void **)value)
            fail_damaged(decoder, &cursor);
        *(void **)value = decode_message(decoder, field->descriptor, payload);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        /* A C string would end at the zero, and two names could become one. */
        if (memchr(payload.data, 0, payload.size))
            fail(ERROR_INVALID,
                 "this is not %s, or it is damaged: the text at byte %td holds a zero",
                 decoder->what, payload.data - decoder->file.data);
        *(char **)value = arena_substring(decoder->arena, (const char *)payload.data, payload.size);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        *(ProtobufCBinaryData *)value =
            (ProtobufCBinaryData){payload.size, (uint8_t *)payload.data};
    } else if (encodings[field->type].wire_type == WIRE_VARINT) {
        memcpy(value, &(uint64_t){take_varint(decoder, &cursor)}, encodings[field->type].size);
    } else {
        memcpy(value, payload.data, payload.size);
    }
}

/* A repeated field of numbers may be packed: one payload holds many, with no keys between them. */
static void decode_packed(Decoder *decoder, char *message, const ProtobufCFieldDescriptor *field,
                          size_t *capacity, Bytes payload) {
    size_t size = encodings[field->type].size;
    Cursor cursor = {payload.data, payload.data + payload.size};
    if (encodings[field->type].wire_type == WIRE_VARINT) {
        size_t count = 0;
        for (size_t i = 0; i < payload.size; i++)
            count += payload.data[i] < 0x80;
        char *values = extend(decoder->arena, message, field, capacity, count);
        for (size_t i = 0; i < count; i++)
            memcpy(values + i * size, &(uint64_t){take_varint(decoder, &cursor)}, size);
    } else {
        Bytes values = take(decoder, &cursor, payload.size / size * size);
        memcpy(extend(decoder->arena, message, field, capacity, values.size / size), values.data,
               values.size);
    }
    if (cursor.next != cursor.end)
        fail_damaged(decoder, &cursor);
}

static void *decode_message(Decoder *decoder, const ProtobufCMessageDescriptor *descriptor,
                            Bytes bytes) {
    if (decoder->depth++ > MAX_NESTING)
        fail(ERROR_LIMIT, "graphs or types are nested more than %d messages deep", MAX_NESTING);
    if (++decoder->message_count > MAX_MESSAGES)
        fail(ERROR_LIMIT, "the model has more than %d nodes, attributes and tensors", MAX_MESSAGES);
    char *message = arena_allocate(decoder->arena, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    size_t capacities[MAX_FIELDS] = {0};
    for (Cursor cursor = {bytes.data, bytes.data + bytes.size}; cursor.next < cursor.end;) {
        const uint8_t *start = cursor.next;
        uint64_t key = take_varint(decoder, &cursor);
        if (key < 8 || key > UINT32_MAX)
            fail_damaged(decoder, &cursor);
        unsigned wire_type = key & 7;
        Bytes payload = take_payload(decoder, &cursor, wire_type);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, key >> 3);
        if (!field) {
            require_harmless(decoder, descriptor, key >> 3, start);
            continue;
        }
        size_t *capacity = &capacities[field - descriptor->fields];
        bool is_repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (wire_type != encodings[field->type].wire_type) {
            if (!is_repeated || wire_type != WIRE_DELIMITED)
                fail_damaged(decoder, &cursor);
            decode_packed(decoder, message, field, capacity, payload);
        } else if (is_repeated) {
            decode_value(decoder, field, payload,
                         extend(decoder->arena, message, field, capacity, 1));
        } else {
            decode_value(decoder, field, payload, message + field->offset);
            if (field->quantifier_offset)
                *(protobuf_c_boolean *)(message + field->quantifier_offset) = true;
        }
        /* Writers put the IR version first, so it is seen before the fields that it brings. */
        if (descriptor == &onnx_model__descriptor)
            require_known_version((const OnnxModel *)message);
    }
    decoder->depth--;
    return message;
}

void *onnx_decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                  const char *what) {
    if (!bytes.size)
        fail(ERROR_INVALID, "the file is empty");
    return decode_message(&(Decoder){.arena = arena, .what = what, .file = bytes}, descriptor,
                          bytes);
}
