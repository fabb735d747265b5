/* irc dump: the model as text, at one stage of its way to machine code. */
#include <stdio.h>
#include <string.h>

#include "irc.h"

static bool is_stage(const char *name) {
    static const char *const stages[] = {"graph", "dot", "primitives", "fused",
                                         "llvm",  "asm", NULL};
    for (const char *const *stage = stages; *stage; stage++)
        if (!strcmp(name, *stage))
            return true;
    return !strncmp(name, "after=", strlen("after="));
}

/* Only the library knows its passes, but to name an unknown one is a wrong command line. */
static void check_pass(irjit_error *error) {
    const char *complaint = error ? strstr(irjit_error_message(error), "there is no pass '") : NULL;
    if (complaint)
        exit_with(EXIT_USAGE, "%s", complaint);
    check(error);
}

void dump_command(const Command *command) {
    if (!command->stage || !is_stage(command->stage))
        exit_with(EXIT_USAGE,
                  "'dump' needs --emit graph, dot, primitives, after=PASS, fused, llvm or asm");
    Session session = session_open(command);
    irjit_compile_options options = {.size = sizeof options,
                                     .target = command->target,
                                     .cpu = command->cpu,
                                     .gradients = command->gradients.items,
                                     .gradient_count = command->gradients.count};
    irjit_value *text;
    check_pass(irjit_function_dump(session.function, session.arguments, session.argument_count,
                                   &options, command->stage, &text));
    fputs(irjit_value_string(text), stdout);
    irjit_value_destroy(text);
    session_close(&session);
}
