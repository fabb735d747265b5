/* One file an entry, named by its key: a header with a checksum, then the code. A file is renamed
 * into place whole, so processes need no lock, and anything wrong with one is only a miss. A hit
 * renews the file's time, and a store evicts the oldest files once the folder is over its limit. */
#include "runtime/caches/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { DEFAULT_BYTE_LIMIT = 256 << 20, KEY_DIGITS = 32 };

static const char magic[8] = "irjit\0c1";
static const char suffix[] = ".code";

typedef struct {
    char magic[8];
    uint64_t checksum; /* of the code, seeded by the key */
} Header;

typedef struct {
    CodeCache interface;
    const char *folder;
    size_t byte_limit;
} DiskCache;

static const char *entry_path(Arena *arena, const DiskCache *cache, CodeKey key) {
    return arena_format(arena, "%s/%016lx%016lx%s", cache->folder, key.high, key.low, suffix);
}

static Header header_of(CodeKey key, Bytes code) {
    Header header = {.checksum = XXH3_64bits_withSeed(code.data, code.size, key.low ^ key.high)};
    memcpy(header.magic, magic, sizeof magic);
    return header;
}

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
}

/* An entry is code that we will run, so it must be one that nobody else could have written. */
static bool is_trusted(const struct stat *status) {
    return S_ISREG(status->st_mode) && (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & S_IWOTH);
}

/* Reads and does not map: a file that shrinks must not be a crash. */
static Bytes read_entry(Arena *arena, const DiskCache *cache, int descriptor, CodeKey key) {
    struct stat status;
    Header header;
    if (fstat(descriptor, &status) || !is_trusted(&status) ||
        (size_t)status.st_size > cache->byte_limit || (size_t)status.st_size <= sizeof header ||
        read(descriptor, &header, sizeof header) != sizeof header)
        return (Bytes){0};
    size_t size = status.st_size - sizeof header;
    uint8_t *data = NEW_ARRAY(arena, uint8_t, size);
    if (read(descriptor, data, size) != (ssize_t)size)
        return (Bytes){0};
    Header expected = header_of(key, (Bytes){data, size});
    if (memcmp(&header, &expected, sizeof header) != 0)
        return (Bytes){0};
    futimens(descriptor, NULL);
    return (Bytes){data, size};
}

static Bytes find(void *context, Arena *arena, CodeKey key) {
    int descriptor = open(entry_path(arena, context, key), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return (Bytes){0};
    Guard guard;
    guard_push(&guard, close_descriptor, &descriptor);
    Bytes code = read_entry(arena, context, descriptor, key);
    guard_release(&guard);
    return code;
}

typedef struct {
    const char *name;
    size_t size;
    int64_t time;
} Entry;

static int compare_ages(const void *left, const void *right) {
    int64_t a = ((const Entry *)left)->time;
    int64_t b = ((const Entry *)right)->time;
    return (a > b) - (a < b);
}

/* An entry, or the temporary file of a writer that was killed. Nothing else is ever removed. */
static bool is_ours(const char *name) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           !strncmp(name + KEY_DIGITS, suffix, strlen(suffix));
}

static void close_folder(void *folder) {
    closedir(folder);
}

static void evict(Arena *arena, const DiskCache *cache) {
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return;
    arena_defer(arena, close_folder, folder);
    VECTOR(Entry) entries = {0};
    size_t total = 0;
    for (const struct dirent *item; (item = readdir(folder));) {
        struct stat status;
        if (!is_ours(item->d_name) || fstatat(dirfd(folder), item->d_name, &status, 0))
            continue;
        int64_t time = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
        PUSH(arena, entries, (Entry){arena_string(arena, item->d_name), status.st_size, time});
        total += status.st_size;
    }
    if (total <= cache->byte_limit)
        return;
    qsort(entries.items, entries.count, sizeof(Entry), compare_ages);
    for (size_t i = 0; i < entries.count && total > cache->byte_limit; i++) {
        unlinkat(dirfd(folder), entries.items[i].name, 0);
        total -= entries.items[i].size;
    }
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
}

typedef struct {
    const DiskCache *cache;
    CodeKey key;
    Bytes code;
} Storing;

static void write_entry(void *context) {
    const Storing *storing = context;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    make_folders(arena_string(arena, storing->cache->folder));
    Header header = header_of(storing->key, storing->code);
    const char *path = entry_path(arena, storing->cache, storing->key);
    file_write(path, (Bytes[]){{(const uint8_t *)&header, sizeof header}, storing->code}, 2);
    chmod(path, 0644); /* whatever the umask */
    evict(arena, storing->cache);
    guard_release(&guard);
}

static void store(void *context, CodeKey key, Bytes code) {
    error_destroy(attempt(write_entry, &(Storing){context, key, code}));
}

static const char *default_folder(Arena *arena) {
    const char *chosen = secure_getenv("IRJIT_CACHE_DIR");
    const char *caches = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (chosen)
        return chosen;
    if (caches && *caches)
        return arena_format(arena, "%s/irjit", caches);
    return home && *home ? arena_format(arena, "%s/.cache/irjit", home) : "";
}

const CodeCache *disk_cache_open(Arena *arena, const char *folder, size_t byte_limit) {
    folder = folder ? folder : default_folder(arena);
    if (!*folder)
        return NULL;
    DiskCache *cache = NEW(arena, DiskCache);
    *cache = (DiskCache){
        .interface = {find, store, cache},
        .folder = arena_string(arena, folder),
        .byte_limit = byte_limit ? byte_limit : DEFAULT_BYTE_LIMIT,
    };
    return &cache->interface;
}
