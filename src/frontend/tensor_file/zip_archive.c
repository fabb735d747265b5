#include "frontend/tensor_file/zip_archive.h"

#include <string.h>
#include <zip.h>

#include "support/limits.h"
#include "support/memory.h"

bool zip_archive_has_magic(Bytes bytes) {
    /* The second is an archive with no members. */
    return bytes.size >= 4 &&
           (!memcmp(bytes.data, "PK\3\4", 4) || !memcmp(bytes.data, "PK\5\6", 4));
}

static void discard(void *archive) {
    zip_discard(archive);
}

ZipArchive *zip_archive_open(Arena *arena, Bytes bytes) {
    zip_error_t problem;
    zip_error_init(&problem);
    zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, &problem);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
    zip_error_fini(&problem);
    if (!archive) {
        zip_source_free(source);
        fail(ERROR_INVALID, "the archive is truncated or damaged");
    }
    arena_defer(arena, discard, archive);
    return archive;
}

size_t zip_archive_count(ZipArchive *archive) {
    return zip_get_num_entries(archive, 0);
}

const char *zip_archive_name(ZipArchive *archive, size_t index) {
    const char *name = zip_get_name(archive, index, ZIP_FL_ENC_RAW);
    if (!name)
        fail(ERROR_INVALID, "the archive is damaged: %s", zip_strerror(archive));
    return name;
}

static void close_member(void *member) {
    zip_fclose(member);
}

Bytes zip_archive_read(Arena *arena, ZipArchive *archive, size_t index) {
    zip_stat_t status;
    zip_file_t *member =
        zip_stat_index(archive, index, 0, &status) ? NULL : zip_fopen_index(archive, index, 0);
    if (!member)
        fail(ERROR_INVALID, "cannot read from the archive: %s", zip_strerror(archive));
    Guard guard;
    guard_push(&guard, close_member, member);
    if (status.size > MAX_TENSOR_BYTES)
        fail(ERROR_LIMIT, "a member of the archive is larger than any tensor may be");
    /* Asking for one byte more reaches the end, where libzip compares the checksum. */
    uint8_t *data = memory_allocate(status.size + 1);
    arena_defer(arena, memory_free, data);
    if (zip_fread(member, data, status.size + 1) != (zip_int64_t)status.size ||
        zip_fread(member, data + status.size, 1) != 0)
        fail(ERROR_INVALID, "the archive is damaged: a member does not match its size or checksum");
    guard_release(&guard);
    return (Bytes){data, status.size};
}
