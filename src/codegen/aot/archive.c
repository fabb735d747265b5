/* A static library of one object. Apple's linker wants BSD's form of the index, and all others,
 * Microsoft's too, take GNU's. */
#include <ar.h>
#include <endian.h>
#include <string.h>

#include "codegen/aot/files.h"

/* The header of BSD's form is followed by the name. This much of it keeps the content 8-aligned. */
enum { BSD_NAME_BYTES = 20, BSD_ALIGNMENT = 8 };

typedef struct {
    Arena *arena;
    bool is_bsd;
    Pieces pieces;
} Archive;

static size_t total_size(Pieces pieces) {
    size_t size = 0;
    for (size_t i = 0; i < pieces.count; i++)
        size += pieces.items[i].size;
    return size;
}

/* With no date or owner, so that the bytes are always the same. */
static void add_member(Archive *archive, const char *name, Pieces content) {
    static const uint8_t zeros[BSD_ALIGNMENT];
    Arena *arena = archive->arena;
    size_t size = total_size(content);
    size_t padding = -size % (archive->is_bsd ? BSD_ALIGNMENT : 2);
    const char *title = archive->is_bsd ? arena_format(arena, "#1/%d", BSD_NAME_BYTES)
                                        : arena_format(arena, "%s/", name);
    size_t stated = size + padding + (archive->is_bsd ? BSD_NAME_BYTES : 0);
    PUSH(arena, archive->pieces,
         string_bytes(arena_format(arena, "%-16s%-12d%-6d%-6d%-8d%-10zu" ARFMAG, title, 0, 0, 0,
                                   644, archive->is_bsd ? stated : size)));
    if (archive->is_bsd) {
        uint8_t *field = NEW_ARRAY(arena, uint8_t, BSD_NAME_BYTES);
        memcpy(field, name, strlen(name) + 1);
        PUSH(arena, archive->pieces, (Bytes){field, BSD_NAME_BYTES});
    }
    append_pieces(arena, &archive->pieces, content);
    PUSH(arena, archive->pieces, (Bytes){archive->is_bsd ? zeros : (const uint8_t *)"\n", padding});
}

/* GNU's index is a count and each symbol's member, big-endian. BSD's is the size of a table, the
 * table of each name's offset and member, and the size of the names. The names follow. */
static Pieces symbol_index(const Archive *archive, NameList symbols, uint32_t member) {
    Arena *arena = archive->arena;
    bool is_bsd = archive->is_bsd;
    VECTOR(uint32_t) numbers = {0};
    Text names = {.arena = arena};
    PUSH(arena, numbers, is_bsd ? symbols.count * 2 * sizeof(uint32_t) : htobe32(symbols.count));
    for (size_t i = 0; i < symbols.count; i++) {
        if (is_bsd)
            PUSH(arena, numbers, names.length);
        PUSH(arena, numbers, is_bsd ? member : htobe32(member));
        text_append(&names, is_bsd ? "_" : "");
        text_append_bytes(&names, symbols.items[i], strlen(symbols.items[i]) + 1);
    }
    while (names.length % BSD_ALIGNMENT)
        text_append_bytes(&names, "", 1);
    if (is_bsd)
        PUSH(arena, numbers, names.length);
    Pieces index = {0};
    PUSH(arena, index, (Bytes){(const uint8_t *)numbers.items, numbers.count * sizeof(uint32_t)});
    PUSH(arena, index, (Bytes){(const uint8_t *)names.data, names.length});
    return index;
}

static void start_archive(Archive *archive, NameList symbols, uint32_t member) {
    archive->pieces = (Pieces){0};
    PUSH(archive->arena, archive->pieces, string_bytes(ARMAG));
    add_member(archive, archive->is_bsd ? "__.SYMDEF" : "", symbol_index(archive, symbols, member));
}

Pieces archive_pieces(const Interface *interface, Pieces object, NameList symbols) {
    Archive archive = {interface->arena, interface->target->platform.format == OBJECT_MACH_O, {0}};
    /* The first start only finds out where the object will be. */
    start_archive(&archive, symbols, 0);
    start_archive(&archive, symbols, total_size(archive.pieces));
    add_member(&archive, arena_format(archive.arena, "%.13s.o", interface->prefix), object);
    return archive.pieces;
}
