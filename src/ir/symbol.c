/* Names are found through a fixed array of buckets, and ids through pages that never move, so
 * readers take no lock. The table belongs to the process, so it uses the C library's heap. */
#include "ir/symbol.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/fork.h"
#include "support/map.h"

enum { BUCKET_COUNT = 4096, PAGE_LENGTH = 1024, PAGE_COUNT = 1024, LONGEST_NAME = 1024 };

typedef struct Entry {
    const struct Entry *next;
    const char *text;
    Symbol symbol;
} Entry;

static Entry builtins[BUILTIN_SYMBOL_COUNT] = {
    {NULL, "::", SYMBOL_NONE},
#define SYMBOL(constant, text) {NULL, text, constant},
#include "ir/symbols/all.def"
#undef SYMBOL
};

static _Atomic(const Entry *) buckets[BUCKET_COUNT];
static Entry **pages[PAGE_COUNT];
static Symbol added_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic(const Entry *) *bucket_of(const char *text) {
    return &buckets[hash_bytes(text, strlen(text)) % BUCKET_COUNT];
}

static void link_entry(Entry *entry) {
    entry->next = atomic_load(bucket_of(entry->text));
    atomic_store(bucket_of(entry->text), entry);
}

static void link_builtins(void) {
    static Symbol unlinked = 1;
    while (unlinked < BUILTIN_SYMBOL_COUNT)
        link_entry(&builtins[unlinked++]);
}

static Symbol find(const char *text) {
    for (const Entry *entry = atomic_load(bucket_of(text)); entry; entry = entry->next)
        if (!strcmp(entry->text, text))
            return entry->symbol;
    return SYMBOL_NONE;
}

static Symbol add(const char *text) {
    if (added_count == PAGE_COUNT * PAGE_LENGTH)
        return SYMBOL_NONE;
    Entry ***page = &pages[added_count / PAGE_LENGTH];
    if (!*page)
        *page = (Entry **)calloc(PAGE_LENGTH, sizeof(Entry *));
    size_t bytes = strlen(text) + 1;
    Entry *entry = *page ? malloc(sizeof(Entry) + bytes) : NULL;
    if (!entry)
        return SYMBOL_NONE;
    *entry = (Entry){NULL, memcpy(entry + 1, text, bytes), BUILTIN_SYMBOL_COUNT + added_count};
    (*page)[added_count++ % PAGE_LENGTH] = entry;
    link_entry(entry);
    return entry->symbol;
}

Symbol symbol_intern(const char *qualified_name) {
    Symbol symbol = find(qualified_name);
    if (symbol)
        return symbol;
    mutex_lock(&lock);
    link_builtins();
    symbol = find(qualified_name);
    symbol = symbol ? symbol : add(qualified_name);
    mutex_unlock(&lock);
    if (!symbol)
        fail_out_of_memory();
    return symbol;
}

Symbol symbol_in(const char *space, const char *name) {
    char text[LONGEST_NAME];
    if (snprintf(text, sizeof text, "%s::%s", space, name) >= LONGEST_NAME)
        fail(ERROR_LIMIT, "the name '%.40s...' is longer than %d bytes", name, LONGEST_NAME);
    return symbol_intern(text);
}

const char *symbol_text(Symbol symbol) {
    if (symbol < BUILTIN_SYMBOL_COUNT)
        return builtins[symbol].text;
    Symbol index = symbol - BUILTIN_SYMBOL_COUNT;
    return pages[index / PAGE_LENGTH][index % PAGE_LENGTH]->text;
}

const char *symbol_name(Symbol symbol) {
    const char *separator = strstr(symbol_text(symbol), "::");
    return separator ? separator + 2 : symbol_text(symbol);
}

bool symbol_is_in(Symbol symbol, const char *space) {
    const char *text = symbol_text(symbol);
    size_t length = strlen(space);
    return !strncmp(text, space, length) && !strncmp(text + length, "::", 2);
}
