/* irc run: one call. Results are shown, and saved if there is a folder for them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "irc.h"

typedef struct {
    const char *folder; /* or NULL */
    size_t count;       /* of outputs so far */
} Report;

static void create_folder(const char *folder) {
    char *path = format_text("%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            exit_with(EXIT_FAULT, "cannot create the folder '%s': %s", path, strerror(errno));
        *slash = '/';
    }
    free(path);
}

/* Takes over `stem`. */
static void report_one(const Report *report, char *stem, const char *name,
                       const irjit_value *value) {
    printf(name ? "%s (%s): " : "%s: ", stem, name);
    show_value(value);
    putchar('\n');
    for (char *slash = stem; (slash = strchr(slash, '/'));)
        *slash = '_';
    if (report->folder && irjit_value_kind(value) != IRJIT_STRING &&
        irjit_value_kind(value) != IRJIT_NONE) {
        char *path = format_text("%s/%s.npy", report->folder, stem);
        check(irjit_value_save(value, path));
        free(path);
    }
    free(stem);
}

static void report_flattened(Report *report, const char *name, const irjit_value *value) {
    irjit_kind kind = irjit_value_kind(value);
    if (kind == IRJIT_DICT) {
        for (size_t i = 0; i < irjit_value_count(value); i += 2)
            report_flattened(report, irjit_value_string(irjit_value_item(value, i)),
                             irjit_value_item(value, i + 1));
    } else if (kind == IRJIT_LIST || kind == IRJIT_TUPLE) {
        for (size_t i = 0; i < irjit_value_count(value); i++)
            report_flattened(report, name, irjit_value_item(value, i));
    } else {
        report_one(report, format_text("output_%zu", report->count++), name, value);
    }
}

static void report_outputs(Report *report, const irjit_function *function,
                           const irjit_value *result) {
    const irjit_port *port = irjit_function_output(function, 0);
    if (!irjit_function_output(function, 1)) {
        report_flattened(report, port ? port->name : NULL, result);
        return;
    }
    for (size_t i = 0; (port = irjit_function_output(function, i)); i++)
        report_flattened(report, port->name, irjit_value_item(result, i));
}

static void report_derivatives(const Report *report, const irjit_value *dict, bool has_objective) {
    for (size_t i = 0; i < irjit_value_count(dict) - (has_objective ? 2 : 0); i += 2)
        report_one(report, format_text("%s", irjit_value_string(irjit_value_item(dict, i))), NULL,
                   irjit_value_item(dict, i + 1));
}

static void note_fallback(const Session *session) {
    irjit_statistics statistics = session_statistics(session);
    if (!statistics.interpreted_calls || session->command->interpret)
        return;
    fflush(stdout);
    fprintf(stderr, "irc: note: the call ran in the interpreter, which is slower:\n%s\n",
            statistics.interpreted_reason);
}

void run_command(const Command *command) {
    if (command->output_folder && !*command->output_folder)
        exit_with(EXIT_USAGE, "--output-dir needs a folder");
    Session session = session_open_for_calls(command);
    irjit_value *result = session_call(&session);
    Report report = {.folder = command->output_folder};
    if (report.folder)
        create_folder(report.folder);
    bool has_derivatives = command->jacobians.count || command->hessians.count ||
                           command->vjp.count || command->jvp.count || command->objective;
    report_outputs(&report, session.function,
                   command->taps.count || has_derivatives ? irjit_value_item(result, 0) : result);
    for (size_t i = 0; i < command->taps.count; i++)
        report_flattened(&report, command->taps.items[i], irjit_value_item(result, i + 1));
    if (has_derivatives)
        report_derivatives(&report, irjit_value_item(result, command->taps.count + 1),
                           command->objective != NULL);
    for (size_t i = 0; i < command->gradients.count; i++) {
        report_one(&report, format_text("grad_%s", command->gradients.items[i]), NULL,
                   session.gradients[i]);
        irjit_value_destroy(session.gradients[i]);
    }
    note_fallback(&session);
    irjit_value_destroy(result);
    session_close(&session);
}
