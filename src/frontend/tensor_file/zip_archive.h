/* ZIP archives in memory, read with libzip. */
#pragma once

#include "support/file.h"

typedef struct zip ZipArchive;

bool zip_archive_has_magic(Bytes bytes);
/* Open until the arena is destroyed. The bytes must last as long. */
ZipArchive *zip_archive_open(Arena *arena, Bytes bytes);
size_t zip_archive_count(ZipArchive *archive);
const char *zip_archive_name(ZipArchive *archive, size_t index);
/* A member's content, decompressed and checked, aligned to MEMORY_ALIGNMENT. */
Bytes zip_archive_read(Arena *arena, ZipArchive *archive, size_t index);
