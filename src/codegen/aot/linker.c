/* A shared library, which the system's linker makes of the object. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/aot/files.h"

/* Returns the command's wait status, with the start of what it printed in `output`. */
static int run_command(const char *const *command, char *output, size_t size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        fail(ERROR_IO, "cannot run the linker: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    int problem = posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t used = 0;
    char c;
    while (!problem && TEMP_FAILURE_RETRY(read(ends[0], &c, 1)) == 1)
        if (used + 1 < size)
            output[used++] = c;
    output[used] = '\0';
    close(ends[0]);
    if (problem)
        fail(ERROR_IO, "cannot run '%s' to link a shared library: %s; IRJIT_LINKER names another",
             command[0], strerror(problem));
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}

/* A path that no linker can take for an option. */
static const char *plain_path(Arena *arena, const char *path) {
    return *path == '/' ? path : arena_format(arena, "./%s", path);
}

const char *choose_linker(Arena *arena, const Platform *platform) {
    if (platform->format != OBJECT_ELF || platform->architecture == ARCHITECTURE_CORTEX_M)
        fail(ERROR_INVALID, "%s has no .so; write an object or a static library, and link that",
             platform->triple);
    const char *named = secure_getenv("IRJIT_LINKER");
    if (named)
        return named;
    if (!platform->gnu_prefix)
        fail(ERROR_INVALID, "to link a .so for Android, name the NDK's clang in IRJIT_LINKER");
    bool is_host = platform->architecture == platform_lookup(arena, NULL).architecture;
    return is_host ? "cc" : arena_format(arena, "%s-gcc", platform->gnu_prefix);
}

void link_shared_library(const Interface *interface, const char *object_path, const char *path,
                         const char *soname) {
    Arena *arena = interface->arena;
    const char *linker = choose_linker(arena, &interface->target->platform);
    const char *command[] = {linker,
                             "-shared",
                             "-nostartfiles",
                             "-Xlinker",
                             arena_format(arena, "-soname=%s", soname),
                             plain_path(arena, object_path),
                             "-o",
                             plain_path(arena, path),
                             "-lm",
                             NULL};
    char output[1024];
    /* The status is lost if the host ignores SIGCHLD or reaps every child itself. */
    if (run_command(command, output, sizeof output) || access(path, F_OK))
        fail(ERROR_IO, "'%s' could not link the shared library\n%s", linker, output);
}
