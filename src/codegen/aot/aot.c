/* The JIT's module, with entry points added, written to files. Every file is first written
 * under a temporary name, and all are renamed once the last is complete. */
#include <errno.h>
#include <llvm-c/Core.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codegen/aot/files.h"
#include "codegen/aot/variants.h"
#include "support/float_state.h"
#include "support/memory.h"

typedef enum { FORM_OBJECT, FORM_ARCHIVE, FORM_SHARED } Form;

static Form find_form(const char *path) {
    static const struct {
        const char *extension;
        Form form;
    } forms[] = {{".o", FORM_OBJECT},
                 {".obj", FORM_OBJECT},
                 {".a", FORM_ARCHIVE},
                 {".lib", FORM_ARCHIVE},
                 {".so", FORM_SHARED}};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(forms); i++)
        if (!strcmp(dot, forms[i].extension))
            return forms[i].form;
    fail_in_file(ERROR_INVALID, path,
                 "the output's name must end in .o, .a or .so, or in .obj or .lib");
}

static void check_destination(Arena *arena, const char *path) {
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        fail_in_file(ERROR_IO, path, "cannot write the file: something else has its name");
    const char *slash = strrchr(path, '/');
    if (access(slash ? arena_substring(arena, path, slash - path + 1) : ".", W_OK))
        fail_in_file(ERROR_IO, path, "cannot write the file: %s", strerror(errno));
}

static const char *path_beside(Arena *arena, const char *path, const char *extension) {
    return arena_format(arena, "%.*s.%s", (int)(strrchr(path, '.') - path), path, extension);
}

void aot_check_options(const AotOptions *options) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    const char *weights = options->weights_path;
    if (find_form(options->path) == FORM_SHARED)
        choose_linker(arena, &options->compile.target->platform);
    choose_prefix(arena, options);
    const char *paths[] = {options->path, path_beside(arena, options->path, "h"),
                           path_beside(arena, options->path, "f90")};
    size_t count = options->has_fortran_module ? 3 : 2;
    for (size_t i = 0; i < count; i++) {
        check_destination(arena, paths[i]);
        if (weights && !strcmp(weights, paths[i]))
            fail_in_file(ERROR_INVALID, weights, "the weights need a file of their own");
    }
    if (weights)
        check_destination(arena, weights);
    guard_release(&guard);
}

void aot_report(const AotOptions *options, const char *stage) {
    FloatScope *scope = float_scope_suspend();
    if (options->progress)
        options->progress(options->context, stage);
    float_scope_resume(scope);
}

static NameList public_symbols(Arena *arena, LLVMModuleRef module) {
    NameList names = {0};
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        size_t length;
        const char *name = LLVMGetValueName2(function, &length);
        if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
            PUSH(arena, names, arena_substring(arena, name, length));
    }
    return names;
}

static void remove_file(void *path) {
    unlink(path);
}

/* A name beside `path`. Whatever still has it is removed with the arena. */
static const char *temporary_path(Arena *arena, const char *path) {
    static atomic_uint serial;
    char *temporary = arena_format(arena, "%s.%d-%u.part", path, getpid(), serial++);
    arena_defer(arena, remove_file, temporary);
    return temporary;
}

static const char *stage_file(Arena *arena, const char *path, Pieces pieces) {
    const char *temporary = temporary_path(arena, path);
    file_write(temporary, pieces.items, pieces.count);
    return temporary;
}

static const char *stage_code(const Interface *interface, const AotOptions *options,
                              Compilation *compilation) {
    Arena *arena = interface->arena;
    Form form = find_form(options->path);
    NameList symbols = public_symbols(arena, compilation->module);
    Pieces pieces = object_pieces(interface, compilation_emit(compilation, LLVMObjectFile));
    aot_report(options, "writing");
    if (form == FORM_ARCHIVE)
        pieces = archive_pieces(interface, pieces, symbols);
    const char *staged = stage_file(arena, options->path, pieces);
    if (form != FORM_SHARED)
        return staged;
    const char *library = temporary_path(arena, options->path);
    const char *slash = strrchr(options->path, '/');
    link_shared_library(interface, staged, library, slash ? slash + 1 : options->path);
    return library;
}

static const char *stage_text(const Interface *interface, const char *path,
                              void (*write_text)(Text *, const Interface *)) {
    Text text = {.arena = interface->arena};
    write_text(&text, interface);
    Bytes bytes = {(const uint8_t *)text.data, text.length};
    return stage_file(interface->arena, path, (Pieces){&bytes, 1, 1});
}

static void publish(const char *staged, const char *path) {
    if (rename(staged, path))
        fail_in_file(ERROR_IO, path, "cannot write the file: %s", strerror(errno));
}

static void give_warnings(const Interface *interface, const AotModel *model,
                          const AotOptions *options) {
    FailureVector failures = list_failures(interface);
    FloatScope *scope = float_scope_suspend();
    for (size_t i = 0; options->warn && i < failures.count; i++)
        if (strstr(failures.items[i].message, OMITTED_BRANCH))
            options->warn(options->context, failures.items[i].message);
    if (options->warn && model->warning)
        options->warn(options->context, model->warning);
    float_scope_resume(scope);
}

void aot_write(const AotModel *model, const AotOptions *options) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    AotOptions own = *options;
    own.compile.ahead_of_time = true;
    own.compile.profile = false;
    aot_report(options, "fusing kernels and packing weights");
    Variants variants = describe_variants(arena, model, &own);
    const Interface *interface = variants.items[0];
    give_warnings(interface, model, options);
    aot_report(options, "generating code");
    const char *code = stage_code(interface, options, emit_variants(variants, own.compile));

    const char *header = path_beside(arena, options->path, "h");
    const char *module = path_beside(arena, options->path, "f90");
    const char *staged_header = stage_text(interface, header, write_header);
    const char *staged_module =
        options->has_fortran_module ? stage_text(interface, module, write_fortran_module) : NULL;
    const char *weights = options->weights_path;
    if (weights)
        publish(stage_file(arena, weights, weights_pieces(interface)), weights);
    if (staged_module)
        publish(staged_module, module);
    publish(staged_header, header);
    publish(code, options->path);
    guard_release(&guard);
}
