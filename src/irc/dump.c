/* irc dump: the model as text, at one stage of its way to machine code. */
#include <stdio.h>
#include <string.h>

#include "irc.h"

static const char *const stages[] = {"graph", "dot", "primitives", "fused", "llvm", "asm", NULL};

void dump_command(const Command *command) {
    const char *const *stage = stages;
    while (*stage && (!command->stage || strcmp(*stage, command->stage) != 0))
        stage++;
    if (!*stage)
        exit_with(EXIT_USAGE, "'dump' needs --emit graph, dot, primitives, fused, llvm or asm");
    Session session = session_open(command);
    irjit_compile_options options = {.size = sizeof options,
                                     .target = command->target,
                                     .cpu = command->cpu,
                                     .gradients = command->gradients.items,
                                     .gradient_count = command->gradients.count};
    irjit_value *text;
    check(irjit_function_dump(session.function, session.arguments, session.argument_count, &options,
                              *stage, &text));
    fputs(irjit_value_string(text), stdout);
    irjit_value_destroy(text);
    session_close(&session);
}
