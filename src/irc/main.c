/* irc: runs, times, shows and compiles models. It uses the library through irjit.h alone. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "irc.h"

static const struct {
    const char *name;
    void (*run)(const Command *command);
    const char *operands;
    const char *summary;
} subcommands[] = {
    {"run", run_command, "MODEL", "Call a model, and show or save its results"},
    {"bench", bench_command, "MODEL", "Time a model"},
    {"compile", compile_command, "MODEL -o FILE", "Write a model as an object file and a header"},
    {"dump", dump_command, "MODEL --emit STAGE", "Show a model at one stage of compilation"},
    {"inspect", inspect_command, "MODEL", "Show a model's functions, inputs, outputs and weights"},
    {"ops", ops_command, "", "List the operators"},
};

enum { SUBCOMMAND_COUNT = sizeof subcommands / sizeof subcommands[0] };

void exit_with(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("irc: error: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputs(status == EXIT_USAGE ? "\nSee 'irc --help'.\n" : "\n", stderr);
    exit(status);
}

void check(irjit_error *error) {
    if (!error)
        return;
    fflush(stdout);
    fprintf(stderr, "%s\n", irjit_error_message(error));
    irjit_error_destroy(error);
    exit(EXIT_FAULT);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        exit_with(EXIT_FAULT, "out of memory");
    return memory;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        exit_with(EXIT_FAULT, "out of memory");
    return text;
}

void print_json(json_t *document) {
    json_dumpf(document, stdout, JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(document);
}

json_t *json_bytes(const char *bytes, size_t size) {
    json_t *string = json_stringn(bytes, size);
    if (string)
        return string;
    unsigned char *encoded = allocate(size, 2);
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = bytes[i];
        if (byte >= 0x80)
            encoded[length++] = 0xc0 | byte >> 6;
        encoded[length++] = byte >= 0x80 ? byte & 0xbf : byte;
    }
    string = json_stringn((const char *)encoded, length);
    free(encoded);
    return string;
}

json_t *json_text(const char *text) {
    return text ? json_bytes(text, strlen(text)) : json_null();
}

double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void print_usage(FILE *file) {
    fputs("usage: irc SUBCOMMAND [OPTIONS]\n\n", file);
    for (size_t i = 0; i < SUBCOMMAND_COUNT; i++)
        fprintf(file, "  %-8s%-20s%s\n", subcommands[i].name, subcommands[i].operands,
                subcommands[i].summary);
    fputs(
        "\nMODEL is a .onnx, .py, .ir, .pt or .pt2 file. 'irc SUBCOMMAND --help' lists options.\n",
        file);
}

static bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static void run_subcommand(int count, char **arguments) {
    size_t index = 0;
    while (index < SUBCOMMAND_COUNT && strcmp(subcommands[index].name, arguments[0]) != 0)
        index++;
    if (index == SUBCOMMAND_COUNT)
        exit_with(EXIT_USAGE, "there is no subcommand '%s'", arguments[0]);
    for (int i = 1; i < count; i++) {
        if (!is_help(arguments[i]))
            continue;
        printf("usage: irc %s %s [OPTIONS]\n\n%s.\n\n", arguments[0], subcommands[index].operands,
               subcommands[index].summary);
        print_options(arguments[0]);
        return;
    }
    Command command = command_parse(count, arguments);
    if (*subcommands[index].operands && !command.model)
        exit_with(EXIT_USAGE, "'%s' needs a model", arguments[0]);
    if (!*subcommands[index].operands && command.model)
        exit_with(EXIT_USAGE, "'%s' takes no model", arguments[0]);
    subcommands[index].run(&command);
    command_free(&command);
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (is_help(arguments[1]) || strcmp(arguments[1], "help") == 0)
        print_usage(stdout);
    else if (strcmp(arguments[1], "--version") == 0)
        printf("irc %s\n", irjit_version());
    else
        run_subcommand(count - 1, arguments + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        exit_with(EXIT_FAULT, "cannot write to the standard output");
    return EXIT_SUCCESS;
}
