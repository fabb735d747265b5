#include "onnx/files.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

static char folder[] = "/tmp/irjit test XXXXXX";

Bytes join(const Bytes *parts, size_t count) {
    Text text = {.arena = test_arena()};
    for (size_t i = 0; i < count; i++)
        if (parts[i].size)
            text_append_bytes(&text, parts[i].data, parts[i].size);
    return (Bytes){(const uint8_t *)text_string(&text), text.length};
}

static Bytes varint(uint64_t number) {
    uint8_t *data = NEW_ARRAY(test_arena(), uint8_t, 10);
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        data[size++] = number | 0x80;
    data[size++] = number;
    return (Bytes){data, size};
}

Bytes number_field(int field, int64_t number) {
    return JOIN(varint(field << 3), varint(number));
}

Bytes bytes_field(int field, Bytes bytes) {
    return JOIN(varint(field << 3 | 2), varint(bytes.size), bytes);
}

Bytes text_field(int field, const char *text) {
    return bytes_field(field, (Bytes){(const uint8_t *)text, strlen(text)});
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name) {
    static bool exists;
    if (!exists) {
        cr_assert(mkdtemp(folder));
        atexit(remove_folder);
        exists = true;
    }
    return arena_format(test_arena(), "%s/%s", folder, name);
}

const char *scratch_file(const char *name, Bytes content) {
    const char *path = scratch_path(name);
    file_write(path, &content, 1);
    return path;
}
