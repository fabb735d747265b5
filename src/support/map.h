/* Hash maps in an arena, to non-NULL pointers. A zeroed map is empty. One map holds one kind of
 * key. There is no iteration, so no result can depend on addresses. */
#pragma once

#include <stdint.h>

#include "support/arena.h"

typedef struct {
    struct MapEntry *entries;
    size_t count;
    size_t capacity;
} Map;

/* A missing key gives NULL, and putting NULL removes one. */
void *map_get(const Map *map, const void *key);
void map_put(Arena *arena, Map *map, const void *key, const void *value);
void *map_get_number(const Map *map, uint64_t key);
void map_put_number(Arena *arena, Map *map, uint64_t key, const void *value);
/* The map keeps the key's pointer, not a copy. */
void *map_get_string(const Map *map, const char *key);
void map_put_string(Arena *arena, Map *map, const char *key, const void *value);
/* The key's value. A missing key first gets `size` zeroed bytes. */
void *map_ensure_string(Arena *arena, Map *map, const char *key, size_t size);

uint64_t hash_bytes(const void *data, size_t size);
uint64_t hash_combine(uint64_t hash, uint64_t value);
