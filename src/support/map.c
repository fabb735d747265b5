/* Open addressing with linear probing. A removed key keeps its entry, with a NULL value. */
#include "support/map.h"

#include <string.h>
#include <xxhash.h>

typedef struct MapEntry {
    uint64_t key; /* a string's hash */
    const char *string;
    const void *value;
    bool used;
} MapEntry;

uint64_t hash_bytes(const void *data, size_t size) {
    return XXH3_64bits(data, size);
}

uint64_t hash_combine(uint64_t hash, uint64_t value) {
    uint64_t mixed = (hash ^ (hash >> 29) ^ 0x2545f4914f6cdd1dU) * 0x9e3779b97f4a7c15U + value;
    mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93U;
    return mixed ^ (mixed >> 32);
}

static MapEntry *find_entry(const Map *map, uint64_t key, const char *string) {
    for (size_t i = hash_combine(0, key);; i++) {
        MapEntry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->used || (entry->key == key && (!string || strcmp(entry->string, string) == 0)))
            return entry;
    }
}

static void grow(Arena *arena, Map *map) {
    Map grown = {.capacity = map->capacity ? 2 * map->capacity : 8};
    grown.entries = NEW_ARRAY(arena, MapEntry, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const MapEntry *entry = &map->entries[i];
        if (entry->value) {
            *find_entry(&grown, entry->key, entry->string) = *entry;
            grown.count++;
        }
    }
    *map = grown;
}

static void *get(const Map *map, uint64_t key, const char *string) {
    return map->capacity ? (void *)find_entry(map, key, string)->value : NULL;
}

static void put(Arena *arena, Map *map, uint64_t key, const char *string, const void *value) {
    if (4 * (map->count + 1) > 3 * map->capacity)
        grow(arena, map);
    MapEntry *entry = find_entry(map, key, string);
    map->count += !entry->used;
    *entry = (MapEntry){key, string, value, true};
}

void *map_get(const Map *map, const void *key) {
    return get(map, (uintptr_t)key, NULL);
}

void map_put(Arena *arena, Map *map, const void *key, const void *value) {
    put(arena, map, (uintptr_t)key, NULL, value);
}

void *map_get_number(const Map *map, uint64_t key) {
    return get(map, key, NULL);
}

void map_put_number(Arena *arena, Map *map, uint64_t key, const void *value) {
    put(arena, map, key, NULL, value);
}

void *map_get_string(const Map *map, const char *key) {
    return get(map, hash_bytes(key, strlen(key)), key);
}

void map_put_string(Arena *arena, Map *map, const char *key, const void *value) {
    put(arena, map, hash_bytes(key, strlen(key)), key, value);
}

void *map_ensure_string(Arena *arena, Map *map, const char *key, size_t size) {
    void *value = map_get_string(map, key);
    if (!value) {
        value = arena_allocate(arena, 1, size);
        map_put_string(arena, map, key, value);
    }
    return value;
}
