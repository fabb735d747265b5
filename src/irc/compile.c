/* irc compile: the model as an object file, a static library or a shared one, and its header. */
#include <stdio.h>
#include <unistd.h>

#include "irc.h"

#define CLEAR_LINE "\r\033[K"

static void show_stage(void *path, const char *stage) {
    fprintf(stderr, CLEAR_LINE "%s: %s", (const char *)path, stage);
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
        .progress = isatty(STDERR_FILENO) ? show_stage : NULL,
        .context = (void *)command->output_path,
    };
    irjit_error *error =
        irjit_compile(session.function, session.arguments, session.argument_count, &options);
    if (options.progress)
        fputs(CLEAR_LINE, stderr);
    check(error);
    session_close(&session);
}
