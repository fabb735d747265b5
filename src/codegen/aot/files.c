#include "codegen/aot/files.h"

#include <elf.h>
#include <string.h>

#include "support/memory.h"

/* Code reaches its data by 32-bit offsets, and the host's program needs some of that range too. */
#define MAX_EMBEDDED_BYTES (UINT64_C(7) << 28)

static const uint8_t zeros[MEMORY_ALIGNMENT];

void append_pieces(Arena *arena, Pieces *pieces, Pieces more) {
    for (size_t i = 0; i < more.count; i++)
        PUSH(arena, *pieces, more.items[i]);
}

Pieces weights_pieces(const Interface *interface) {
    Arena *arena = interface->arena;
    Pieces pieces = {0};
    if (interface->has_weights_file) {
        uint64_t *header = NEW_ARRAY(arena, uint64_t, WEIGHTS_HEADER_BYTES / sizeof(uint64_t));
        weights_header(interface, header);
        PUSH(arena, pieces, (Bytes){(const uint8_t *)header, WEIGHTS_HEADER_BYTES});
    }
    for (size_t i = 0; i < interface->weights.count; i++) {
        const Tensor *constant = interface->weights.items[i];
        PUSH(arena, pieces, (Bytes){constant->data, tensor_bytes(constant)});
        PUSH(arena, pieces, (Bytes){zeros, -tensor_bytes(constant) % MEMORY_ALIGNMENT});
    }
    return pieces;
}

bool has_weights_stub(const Interface *interface) {
    const Platform *platform = &interface->target->platform;
    return platform->format == OBJECT_ELF && platform->size_dtype == DTYPE_I64;
}

static void check_embedded_size(const Interface *interface) {
    if (interface->weight_bytes > MAX_EMBEDDED_BYTES)
        fail(ERROR_LIMIT, "%lu MiB of weights are too many to link; put them in a weights file",
             interface->weight_bytes >> 20);
}

Bytes joined_weights(const Interface *interface) {
    check_embedded_size(interface);
    Pieces pieces = weights_pieces(interface);
    uint8_t *joined = NEW_ARRAY(interface->arena, uint8_t, interface->weight_bytes);
    size_t size = 0;
    for (size_t i = 0; i < pieces.count; size += pieces.items[i++].size)
        if (pieces.items[i].size)
            memcpy(joined + size, pieces.items[i].data, pieces.items[i].size);
    return (Bytes){joined, size};
}

static Elf64_Shdr *find_section(uint8_t *object, const char *name) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    Elf64_Shdr *sections = (Elf64_Shdr *)(object + header->e_shoff);
    const char *names = (const char *)object + sections[header->e_shstrndx].sh_offset;
    for (size_t i = 0; i < header->e_shnum; i++)
        if (!strcmp(names + sections[i].sh_name, name))
            return &sections[i];
    return NULL;
}

Pieces object_pieces(const Interface *interface, Bytes object) {
    Arena *arena = interface->arena;
    uint8_t *patched =
        has_weights_stub(interface) ? COPY_ARRAY(arena, uint8_t, object.data, object.size) : NULL;
    Pieces pieces = {0};
    PUSH(arena, pieces, (Bytes){patched ? patched : object.data, object.size});
    Elf64_Shdr *section = patched ? find_section(patched, AOT_WEIGHTS_SECTION) : NULL;
    if (!section)
        return pieces;
    check_embedded_size(interface);
    size_t padding = -object.size % MEMORY_ALIGNMENT;
    section->sh_offset = object.size + padding;
    section->sh_size = interface->weight_bytes;
    PUSH(arena, pieces, (Bytes){zeros, padding});
    append_pieces(arena, &pieces, weights_pieces(interface));
    return pieces;
}
