#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "fuzz/targets.h"

static void add_member(zip_t *archive, const char *name, const uint8_t *content, size_t size) {
    zip_source_t *source = zip_source_buffer(archive, content, size, 0);
    zip_int64_t index = zip_file_add(archive, name, source, ZIP_FL_OVERWRITE | ZIP_FL_ENC_CP437);
    if (index < 0)
        zip_source_free(source);
    else
        zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
}

Bytes pack_members(Arena *arena, Bytes listing) {
    zip_source_t *buffer = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *archive = zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
    zip_source_keep(buffer);
    add_member(archive, "model/version", (const uint8_t *)"3", 1);
    const uint8_t *next = listing.data;
    const uint8_t *last = listing.data + listing.size;
    for (const uint8_t *end; (end = memmem(next, last - next, MEMBER_END, strlen(MEMBER_END)));
         next = end + strlen(MEMBER_END)) {
        const uint8_t *content = memchr(next, '\n', end - next);
        if (content)
            add_member(archive, arena_format(arena, "model/%.*s", (int)(content - next), next),
                       content + 1, end - content - 1);
    }
    zip_stat_t status;
    if (zip_close(archive) || zip_source_stat(buffer, &status) || zip_source_open(buffer))
        abort();
    uint8_t *packed = NEW_ARRAY(arena, uint8_t, status.size);
    zip_source_read(buffer, packed, status.size);
    zip_source_close(buffer);
    zip_source_free(buffer);
    return (Bytes){packed, status.size};
}
