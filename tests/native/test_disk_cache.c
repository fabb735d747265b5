#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/testing.h"
#include "runtime/caches/disk_cache.h"

static char folder[] = "disk cache XXXXXX";
static const uint8_t payload[1000] = "object code";
static const Bytes code = {payload, sizeof payload};

static void make_folder(void) {
    cr_assert_not_null(mkdtemp(folder));
}

static void remove_folder(void) {
    cr_assert_eq(system(arena_format(test_arena(), "rm -r '%s'", folder)), 0);
}

TestSuite(disk_cache, .init = make_folder, .fini = remove_folder);

static const char *inside(const char *name) {
    return arena_format(test_arena(), "%s/%s", folder, name);
}

static void store(const CodeCache *cache, uint64_t key) {
    cache->store(cache->context, (CodeKey){key, 0}, code);
}

static bool has(const CodeCache *cache, uint64_t key) {
    Bytes found = cache->find(cache->context, test_arena(), (CodeKey){key, 0});
    cr_assert(!found.size ||
              (found.size == code.size && !memcmp(found.data, code.data, code.size)));
    return found.size;
}

static const char *only_entry(void) {
    glob_t found;
    cr_assert(!glob(inside("*"), 0, NULL, &found) && found.gl_pathc == 1);
    const char *path = arena_string(test_arena(), found.gl_pathv[0]);
    globfree(&found);
    return path;
}

Test(disk_cache, another_instance_finds_what_one_stored) {
    store(disk_cache_open(test_arena(), inside("new/nested"), 0), 1);
    const CodeCache *cache = disk_cache_open(test_arena(), inside("new/nested"), 0);
    cr_assert(has(cache, 1));
    cr_assert_not(has(cache, 2));
}

Test(disk_cache, a_damaged_or_exposed_entry_is_a_miss) {
    const CodeCache *cache = disk_cache_open(test_arena(), folder, 0);
    store(cache, 1);
    cr_assert_eq(truncate(only_entry(), 500), 0);
    cr_assert_not(has(cache, 1));
    store(cache, 1);
    FILE *file = fopen(only_entry(), "r+");
    fseek(file, 100, SEEK_SET);
    fputc(1, file);
    fclose(file);
    cr_assert_not(has(cache, 1));
    store(cache, 1);
    cr_assert(has(cache, 1));
    chmod(only_entry(), 0666);
    cr_assert_not(has(cache, 1));
}

Test(disk_cache, the_least_recently_used_entries_go_and_other_files_stay) {
    file_write(inside("notes"), &code, 1);
    const CodeCache *cache = disk_cache_open(test_arena(), folder, 2500);
    for (uint64_t key = 1; key <= 3; key++) {
        store(cache, key);
        usleep(15000);
        cr_assert(has(cache, 1));
        usleep(15000);
    }
    cr_assert_not(has(cache, 2));
    cr_assert(has(cache, 3));
    cr_assert_eq(access(inside("notes"), F_OK), 0);
}

Test(disk_cache, a_folder_that_cannot_be_made_costs_nothing) {
    file_write(inside("file"), &code, 1);
    const CodeCache *cache = disk_cache_open(test_arena(), inside("file/cache"), 0);
    store(cache, 1);
    cr_assert_not(has(cache, 1));
}

static int status_of_child(void (*body)(const CodeCache *), const CodeCache *cache) {
    pid_t child = fork();
    if (!child) {
        body(cache);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    return status;
}

/* The kernel kills a process that writes past this limit. */
static void store_with_little_room(const CodeCache *cache) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
    store(cache, 1);
}

Test(disk_cache, an_entry_that_does_not_fit_leaves_no_file) {
    const CodeCache *cache = disk_cache_open(test_arena(), folder, 0);
    cr_assert_eq(status_of_child(store_with_little_room, cache), 0);
    cr_assert_eq(glob(inside("*"), 0, NULL, &(glob_t){0}), GLOB_NOMATCH);
}

Test(disk_cache, what_a_killed_writer_leaves_is_a_miss_and_is_evicted) {
    const CodeCache *cache = disk_cache_open(test_arena(), folder, sizeof payload + 50);
    store(cache, 1);
    const char *remains = arena_format(test_arena(), "%s.123-0.tmp", only_entry());
    cr_assert(!rename(only_entry(), remains) && !truncate(remains, 100));
    cr_assert_not(has(cache, 1));
    usleep(15000);
    store(cache, 1);
    cr_assert(has(cache, 1));
    cr_assert_str_neq(only_entry(), remains);
}

Test(disk_cache, a_read_only_folder_still_gives_hits) {
    enum { NOBODY = 65534 };
    const CodeCache *cache = disk_cache_open(test_arena(), folder, 0);
    store(cache, 1);
    uid_t user = geteuid();
    cr_assert(!chmod(folder, 0555) && (user || !seteuid(NOBODY)));
    store(cache, 2);
    cr_expect(has(cache, 1) && !has(cache, 2));
    cr_assert(!seteuid(user) && !chmod(folder, 0700));
}

/* `has` asserts that a hit is whole. */
Test(disk_cache, processes_that_store_and_evict_never_show_half_an_entry) {
    const CodeCache *cache = disk_cache_open(test_arena(), folder, 2500);
    for (int writer = 0; writer < 2; writer++) {
        if (fork())
            continue;
        for (uint64_t i = 0; i < 300; i++)
            store(cache, i % 3);
        _exit(0);
    }
    for (pid_t ended = 0; ended >= 0; ended = waitpid(-1, NULL, WNOHANG))
        has(cache, 1);
    store(cache, 1);
    cr_assert(has(cache, 1));
}

Test(disk_cache, an_empty_name_turns_it_off) {
    setenv("IRJIT_CACHE_DIR", "", 1);
    cr_assert_null(disk_cache_open(test_arena(), NULL, 0));
}
