/* irc compile: the model as an object file, a static library or a shared one, and its header. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "irc.h"

#define CLEAR_LINE "\r\033[K"

/* An interruption waits while files are written, or it would leave their temporary forms. */
static void enter_stage(void *path, const char *stage) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, CLEAR_LINE "%s: %s", (const char *)path, stage);
    if (strcmp(stage, "writing") != 0)
        return;
    sigset_t interruptions;
    sigemptyset(&interruptions);
    sigaddset(&interruptions, SIGINT);
    sigaddset(&interruptions, SIGTERM);
    sigaddset(&interruptions, SIGHUP);
    sigprocmask(SIG_BLOCK, &interruptions, NULL);
}

static void warn(void *path, const char *message) {
    (void)path;
    fprintf(stderr, "%sirc: warning: %s\n", isatty(STDERR_FILENO) ? CLEAR_LINE : "", message);
}

static void write_for_make(FILE *file, const char *path, const char *after) {
    for (; *path; path++)
        fprintf(file, "%s%c", *path == '$' ? "$" : strchr(" #", *path) ? "\\" : "", *path);
    fputs(after, file);
}

static void write_depfile(const Command *command, const irjit_module *module) {
    FILE *file = fopen(command->depfile, "w");
    if (!file)
        exit_with(EXIT_FAULT, "cannot write '%s': %s", command->depfile, strerror(errno));
    write_for_make(file, command->output_path, ": ");
    const char *path = command->model;
    for (size_t i = 0; path; i++) {
        const char *next = irjit_module_dependency(module, i);
        write_for_make(file, path, next ? " " : "\n");
        path = next;
    }
    if (fclose(file))
        exit_with(EXIT_FAULT, "cannot write '%s': %s", command->depfile, strerror(errno));
}

void compile_command(const Command *command) {
    if (!command->output_path)
        exit_with(EXIT_USAGE, "irc compile needs an output: -o FILE.o, -o FILE.a or -o FILE.so");
    Session session = session_open(command);
    irjit_compile_options options = {
        .size = sizeof options,
        .path = command->output_path,
        .prefix = command->prefix,
        .target = command->target,
        .cpu = command->cpu,
        .weights_path = command->weights_path,
        .gradients = command->gradients.items,
        .gradient_count = command->gradients.count,
        .progress = enter_stage,
        .context = (void *)command->output_path,
        .fortran = command->fortran,
        .warn = warn,
    };
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then an error like a full disk */
    irjit_error *error =
        irjit_compile(session.function, session.arguments, session.argument_count, &options);
    if (isatty(STDERR_FILENO))
        fputs(CLEAR_LINE, stderr);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    check(error);
    if (command->depfile)
        write_depfile(command, session.module);
    session_close(&session);
}
