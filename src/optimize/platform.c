/* Toolchains spell one platform in many ways, so a triple is first reduced to its machine and the
 * words that matter. Any vendor will do, but another word that is not known may change the ABI. */
#include "optimize/platform.h"

#include <string.h>

#include "support/memory.h"
#include "support/text.h"

#if defined(__aarch64__)
#define HOST_TRIPLE "aarch64-linux"
#else
#define HOST_TRIPLE "x86_64-linux"
#endif

typedef struct {
    const char *word;
    const char *meaning; /* NULL if it changes nothing */
} Synonym;

static const Synonym machines[] = {
    {"amd64", "x86_64"},
    {"x64", "x86_64"},
    {"arm64", "aarch64"},
    {"arm", "armv7a"},
    {"armv7", "armv7a"},
    {"armv7l", "armv7a"},
    {"armhf", "armv7a"},
    {"thumbv7neon", "armv7a"},
    {"armv7em", "thumbv7em"},
    {"thumbv8m.main", "thumbv7em"},
    {"thumbv8.1m.main", "thumbv7em"},
};

static const Synonym words[] = {
    {"unknown", NULL},
    {"none", NULL},
    {"musl", "gnu"},
    {"musleabihf", "gnueabihf"},
    {"mingw32", "windows-gnu"},
    {"gnullvm", "gnu"},
    {"macosx", "macos"},
    {"darwin", "macos"},
    {"sim", "simulator"},
    {"wasip1", "wasi"},
    {"wasip2", "wasi"},
};

typedef struct {
    const char *name;       /* reduced, as the error lists it */
    const char *short_name; /* or NULL */
    Architecture architecture;
    System system;
    const char *triple;  /* with a place for the version of an Apple system */
    const char *version; /* the oldest that we assume */
} Row;

static const Row rows[] = {
    {"x86_64-linux-gnu", "x86_64", ARCHITECTURE_X86_64, SYSTEM_LINUX, "x86_64-unknown-linux-gnu",
     ""},
    {"aarch64-linux-gnu", "aarch64", ARCHITECTURE_AARCH64, SYSTEM_LINUX,
     "aarch64-unknown-linux-gnu", ""},
    {"armv7a-linux-gnueabihf", NULL, ARCHITECTURE_ARM, SYSTEM_LINUX,
     "armv7a-unknown-linux-gnueabihf", ""},
    {"x86_64-linux-android", NULL, ARCHITECTURE_X86_64, SYSTEM_ANDROID,
     "x86_64-unknown-linux-android", ""},
    {"aarch64-linux-android", NULL, ARCHITECTURE_AARCH64, SYSTEM_ANDROID,
     "aarch64-unknown-linux-android", ""},
    {"armv7a-linux-androideabi", NULL, ARCHITECTURE_ARM, SYSTEM_ANDROID,
     "armv7a-unknown-linux-androideabi", ""},
    {"x86_64-windows-msvc", "x86_64-windows", ARCHITECTURE_X86_64, SYSTEM_WINDOWS,
     "x86_64-pc-windows-msvc", ""},
    {"x86_64-windows-gnu", NULL, ARCHITECTURE_X86_64, SYSTEM_WINDOWS, "x86_64-w64-windows-gnu", ""},
    {"aarch64-windows-msvc", "aarch64-windows", ARCHITECTURE_AARCH64, SYSTEM_WINDOWS,
     "aarch64-pc-windows-msvc", ""},
    {"aarch64-windows-gnu", NULL, ARCHITECTURE_AARCH64, SYSTEM_WINDOWS, "aarch64-w64-windows-gnu",
     ""},
    {"x86_64-macos", NULL, ARCHITECTURE_X86_64, SYSTEM_MACOS, "x86_64-apple-macosx%s", "10.15"},
    {"aarch64-macos", NULL, ARCHITECTURE_AARCH64, SYSTEM_MACOS, "arm64-apple-macosx%s", "11.0"},
    {"aarch64-ios", NULL, ARCHITECTURE_AARCH64, SYSTEM_IOS, "arm64-apple-ios%s", "13.0"},
    {"aarch64-ios-simulator", NULL, ARCHITECTURE_AARCH64, SYSTEM_IOS, "arm64-apple-ios%s-simulator",
     "14.0"},
    {"x86_64-ios-simulator", NULL, ARCHITECTURE_X86_64, SYSTEM_IOS, "x86_64-apple-ios%s-simulator",
     "13.0"},
    {"wasm32-wasi", "wasm32", ARCHITECTURE_WASM32, SYSTEM_WASI, "wasm32-unknown-wasip1", ""},
    {"wasm32-emscripten", NULL, ARCHITECTURE_WASM32, SYSTEM_WASI, "wasm32-unknown-emscripten", ""},
    {"thumbv7em-eabihf", NULL, ARCHITECTURE_CORTEX_M, SYSTEM_NONE, "thumbv7em-unknown-none-eabihf",
     ""},
    {"x86_64-elf", NULL, ARCHITECTURE_X86_64, SYSTEM_NONE, "x86_64-unknown-none-elf", ""},
    {"aarch64-elf", NULL, ARCHITECTURE_AARCH64, SYSTEM_NONE, "aarch64-unknown-none-elf", ""},
};

static const char *meaning_of(const Synonym *synonyms, size_t count, const char *word) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(word, synonyms[i].word))
            return synonyms[i].meaning;
    return word;
}

/* Cuts the version off a word such as macos14.2 or android24. Only Apple's reaches the object, and
 * that of `darwin` is the kernel's. */
static void cut_version(Arena *arena, char *word, const char **version) {
    static const char *const systems[] = {"macosx", "macos",       "ios",
                                          "darwin", "androideabi", "android"};
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        size_t length = strlen(systems[i]);
        if (strncmp(word, systems[i], length) != 0 ||
            word[length + strspn(word + length, "0123456789.")])
            continue;
        if (word[length] && strcmp(systems[i], "darwin") != 0)
            *version = arena_format(arena, "%s", word + length);
        word[length] = '\0';
        return;
    }
}

static const char *reduce(Arena *arena, const char *triple, const char **version) {
    char *rest = arena_format(arena, "%s", triple);
    Text name = {.arena = arena};
    text_append(&name, meaning_of(machines, COUNT_OF(machines), strsep(&rest, "-")));
    for (bool is_second = true; rest; is_second = false) {
        char *word = strsep(&rest, "-");
        cut_version(arena, word, version);
        bool is_vendor = is_second && rest && strcmp(word, "linux") != 0 &&
                         strcmp(word, "windows") != 0 && strcmp(word, "ios") != 0;
        if (is_vendor)
            continue;
        const char *meaning = meaning_of(words, COUNT_OF(words), word);
        if (meaning)
            text_format(&name, "-%s", meaning);
    }
    const char *last = strrchr(text_string(&name), '-');
    text_append(&name, last && !strcmp(last, "-linux") ? "-gnu" : "");
    return text_string(&name);
}

static ObjectFormat format_of(System system) {
    switch (system) {
    case SYSTEM_WINDOWS:
        return OBJECT_COFF;
    case SYSTEM_MACOS:
    case SYSTEM_IOS:
        return OBJECT_MACH_O;
    case SYSTEM_WASI:
        return OBJECT_WASM;
    default:
        return OBJECT_ELF;
    }
}

static Platform describe(Arena *arena, const Row *row, const char *version) {
    static const char *const gnu_prefixes[] = {"x86_64-linux-gnu", "aarch64-linux-gnu",
                                               "arm-linux-gnueabihf"};
    return (Platform){
        .architecture = row->architecture,
        .system = row->system,
        .format = format_of(row->system),
        .triple = arena_format(arena, row->triple, version ? version : row->version),
        .gnu_prefix = row->system <= SYSTEM_LINUX && row->architecture < COUNT_OF(gnu_prefixes)
                          ? gnu_prefixes[row->architecture]
                          : NULL,
        .size_dtype = row->architecture <= ARCHITECTURE_AARCH64 ? DTYPE_I64 : DTYPE_I32,
    };
}

Platform platform_lookup(Arena *arena, const char *triple) {
    const char *version = NULL;
    const char *name = reduce(arena, triple ? triple : HOST_TRIPLE, &version);
    Text known = {.arena = arena};
    for (const Row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!strcmp(name, row->name) || (row->short_name && !strcmp(name, row->short_name)))
            return describe(arena, row, version);
        text_format(&known, "%s%s", known.length ? ", " : "", row->name);
    }
    fail(ERROR_INVALID, "unknown target '%s'; the targets are %s", triple, text_string(&known));
}
