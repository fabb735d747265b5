#include "codegen/aot/files.h"

#include <ar.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/memory.h"

/* Code reaches its data by 32-bit offsets, and the host's program needs some of that range too. */
#define MAX_EMBEDDED_BYTES (UINT64_C(7) << 28)

static const uint8_t zeros[MEMORY_ALIGNMENT];

static void append_pieces(Arena *arena, Pieces *pieces, Pieces more) {
    for (size_t i = 0; i < more.count; i++)
        PUSH(arena, *pieces, more.items[i]);
}

Pieces weights_pieces(const Interface *interface) {
    Arena *arena = interface->arena;
    Pieces pieces = {0};
    if (interface->has_weights_file) {
        uint64_t *header = NEW_ARRAY(arena, uint64_t, WEIGHTS_HEADER_BYTES / sizeof(uint64_t));
        weights_header(interface, header);
        PUSH(arena, pieces, (Bytes){(const uint8_t *)header, WEIGHTS_HEADER_BYTES});
    }
    for (size_t i = 0; i < interface->schedule->constants.count; i++) {
        const Tensor *constant = interface->schedule->constants.items[i];
        PUSH(arena, pieces, (Bytes){constant->data, tensor_bytes(constant)});
        PUSH(arena, pieces, (Bytes){zeros, -tensor_bytes(constant) % MEMORY_ALIGNMENT});
    }
    return pieces;
}

static Elf64_Shdr *find_section(uint8_t *object, const char *name) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    Elf64_Shdr *sections = (Elf64_Shdr *)(object + header->e_shoff);
    const char *names = (const char *)object + sections[header->e_shstrndx].sh_offset;
    for (size_t i = 0; i < header->e_shnum; i++)
        if (!strcmp(names + sections[i].sh_name, name))
            return &sections[i];
    return NULL;
}

Pieces object_pieces(const Interface *interface, Bytes object) {
    Arena *arena = interface->arena;
    uint8_t *patched = COPY_ARRAY(arena, uint8_t, object.data, object.size);
    Pieces pieces = {0};
    PUSH(arena, pieces, (Bytes){patched, object.size});
    Elf64_Shdr *section = find_section(patched, AOT_WEIGHTS_SECTION);
    if (!section)
        return pieces;
    if (interface->weight_bytes > MAX_EMBEDDED_BYTES)
        fail(ERROR_LIMIT, "%lu MiB of weights are too many to link; put them in a weights file",
             interface->weight_bytes >> 20);
    size_t padding = -object.size % MEMORY_ALIGNMENT;
    section->sh_offset = object.size + padding;
    section->sh_size = interface->weight_bytes;
    PUSH(arena, pieces, (Bytes){zeros, padding});
    append_pieces(arena, &pieces, weights_pieces(interface));
    return pieces;
}

/* With no date or owner, so that the bytes are always the same. */
static Bytes member_header(Arena *arena, const char *name, size_t size) {
    return string_bytes(
        arena_format(arena, "%-16s%-12d%-6d%-6d%-8d%-10zu" ARFMAG, name, 0, 0, 0, 644, size));
}

Pieces archive_pieces(const Interface *interface, Pieces object, Bytes symbols) {
    Arena *arena = interface->arena;
    uint32_t count = 0;
    for (size_t i = 0; i < symbols.size; i++)
        count += !symbols.data[i];
    /* The index: a count, each symbol's member, and the names. Its numbers are big-endian. */
    size_t number_bytes = (count + 1) * sizeof(uint32_t);
    size_t index_size = number_bytes + symbols.size + symbols.size % 2;
    uint32_t *numbers = NEW_ARRAY(arena, uint32_t, count + 1);
    numbers[0] = htobe32(count);
    for (uint32_t i = 1; i <= count; i++)
        numbers[i] = htobe32(SARMAG + sizeof(struct ar_hdr) + index_size);
    size_t object_size = 0;
    for (size_t i = 0; i < object.count; i++)
        object_size += object.items[i].size;

    Pieces pieces = {0};
    PUSH(arena, pieces, string_bytes(ARMAG));
    PUSH(arena, pieces, member_header(arena, "/", index_size));
    PUSH(arena, pieces, (Bytes){(const uint8_t *)numbers, number_bytes});
    PUSH(arena, pieces, symbols);
    PUSH(arena, pieces, (Bytes){zeros, symbols.size % 2});
    const char *name = arena_format(arena, "%.13s.o/", interface->prefix);
    PUSH(arena, pieces, member_header(arena, name, object_size));
    append_pieces(arena, &pieces, object);
    PUSH(arena, pieces, string_bytes(object_size % 2 ? "\n" : ""));
    return pieces;
}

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

void link_shared_library(const Interface *interface, const char *object_path, const char *path) {
    Arena *arena = interface->arena;
    Architecture architecture = interface->target->architecture;
    const char *linker = secure_getenv("IRJIT_LINKER");
    if (!linker && architecture == target_find(arena, NULL, NULL)->architecture)
        linker = "cc";
    if (!linker)
        linker =
            architecture == ARCHITECTURE_AARCH64 ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
    const char *command[] = {linker,
                             "-shared",
                             "-nostartfiles",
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
