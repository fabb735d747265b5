/* Builds small files for the readers' tests: protobuf messages, and files in a scratch folder. */
#pragma once

#include "common/testing.h"
#include "support/file.h"
#include "support/memory.h"

#define LITERAL(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define ARRAY_BYTES(T, ...)                                                                        \
    ((Bytes){(const uint8_t *)(T[]){__VA_ARGS__}, sizeof((T[]){__VA_ARGS__})})
#define JOIN(...) join((Bytes[]){__VA_ARGS__}, COUNT_OF(((Bytes[]){__VA_ARGS__})))
#define MESSAGE(field, ...) bytes_field(field, JOIN(__VA_ARGS__))

Bytes join(const Bytes *parts, size_t count);
Bytes number_field(int field, int64_t number);
Bytes bytes_field(int field, Bytes bytes);
Bytes text_field(int field, const char *text);

/* A path in a folder that is removed when the test's process ends. */
const char *scratch_path(const char *name);
/* Writes the file there, and returns its path. */
const char *scratch_file(const char *name, Bytes content);
