#include "support/metadata.h"

#include <string.h>

static const char *copy_bytes(Arena *arena, Bytes bytes) {
    char *copy = NEW_ARRAY(arena, char, bytes.size + 1);
    return bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy;
}

void metadata_set(Arena *arena, Metadata *metadata, Bytes key, Bytes value) {
    const char *name = copy_bytes(arena, key);
    MetadataEntry *entry = map_get_string(&metadata->by_key, name);
    if (!entry) {
        entry = NEW(arena, MetadataEntry);
        map_put_string(arena, &metadata->by_key, name, entry);
        PUSH(arena, metadata->entries, entry);
    }
    *entry = (MetadataEntry){name, {(const uint8_t *)copy_bytes(arena, value), value.size}};
}
