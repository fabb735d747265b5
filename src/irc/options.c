/* One table of options, from which parsing and the help follow. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "irc.h"

typedef enum { FLAG, TEXT, REPEATED, COMMA_LIST } Form;

typedef struct {
    const char *name;
    const char *operand;
    Form form;
    size_t field;
    const char *subcommands; /* those that take it */
    const char *help;
} Option;

#define AT(field) offsetof(Command, field)
#define CALLS "run bench"
#define STAGES CALLS " compile dump"
#define MODELS STAGES " inspect"

static const Option options[] = {
    {"output", "FILE", TEXT, AT(output_path), "compile", "the .o, .a or .so to write; also -o"},
    {"emit", "STAGE", TEXT, AT(stage), "dump",
     "graph, dot, primitives, after=PASS, fused, llvm or asm"},
    {"function", "NAME", TEXT, AT(function), MODELS, "the function or method to use"},
    {"input", "NAME=VALUE", REPEATED, AT(inputs), STAGES,
     "a .npy or .pb file, or a literal: 3, 0.5, true, none, [1,2]"},
    {"shape", "NAME=TYPE", REPEATED, AT(shapes), MODELS, "an input's type: x=f32[batch,3,224,224]"},
    {"weights", "FILE", REPEATED, AT(weights), MODELS,
     ".safetensors, their index or .npz, for a script's parameters"},
    {"state", "INPUT=OUTPUT", REPEATED, AT(state), STAGES,
     "the output is that input in the next call; * matches alike"},
    {"map-files", NULL, FLAG, AT(map_files), MODELS, "map the model's files, and do not copy them"},
    {"grad", "NAME,...", COMMA_LIST, AT(gradients), STAGES,
     "inputs or weights for gradients of the first float output's sum"},
    {"jacobian", "NAME,...", COMMA_LIST, AT(jacobians), MODELS,
     "the same, for the first output's Jacobians"},
    {"hessian", "NAME,...", COMMA_LIST, AT(hessians), MODELS,
     "the same, for the Hessians of its sum"},
    {"vjp", "NAME,...", COMMA_LIST, AT(vjp), MODELS,
     "the same, for gradients weighted by the input 'cotangent'"},
    {"jvp", "NAME,...", COMMA_LIST, AT(jvp), MODELS,
     "the same, for its tangent, given the inputs 'tangent_NAME'"},
    {"objective", "OUTPUT", TEXT, AT(objective), MODELS, "differentiate this output instead"},
    {"output", "NAME", REPEATED, AT(taps), CALLS " dump", "give this named value as well"},
    {"output-dir", "DIR", TEXT, AT(output_folder), "run",
     "save output_N.npy, grad_NAME.npy and the like here"},
    {"interpret", NULL, FLAG, AT(interpret), CALLS, "generate no code"},
    {"strict", NULL, FLAG, AT(strict), STAGES, "no Winograd, folded scales or regrouped products"},
    {"precision", "f32|bf16", TEXT, AT(precision), STAGES,
     "bf16 lets f32 products round their operands"},
    {"threads", "N", TEXT, AT(threads), CALLS, "the most to use; by default, one for each CPU"},
    {"seed", "N", TEXT, AT(seed), CALLS, "of random operators and made-up inputs"},
    {"seconds", "S", TEXT, AT(seconds), "bench", "how long to measure; by default, 1"},
    {"profile", NULL, FLAG, AT(profile), "bench", "time each kernel"},
    {"trace", "FILE", TEXT, AT(trace), "bench", "write the profile as a Chrome trace"},
    {"name", "PREFIX", TEXT, AT(prefix), "compile", "of every name; by default, the file's"},
    {"target", "TRIPLE", TEXT, AT(target), "compile dump", "by default, this machine's"},
    {"cpu", "NAME,...", TEXT, AT(cpu), "compile dump",
     "by default, this machine's; with several, a run chooses"},
    {"weights-file", "FILE", TEXT, AT(weights_path), "compile",
     "keep the weights here, and not in the object"},
    {"depfile", "FILE", TEXT, AT(depfile), "compile",
     "list the files that were read, as a rule for make"},
    {"fortran", NULL, FLAG, AT(fortran), "compile", "also write a Fortran module, as FILE.f90"},
    {"against", "FILE", TEXT, AT(against), "ops",
     "report coverage of PyTorch's RegistrationDeclarations.h"},
    {"json", NULL, FLAG, AT(json), "bench inspect ops", "print JSON"},
};

enum { OPTION_COUNT = sizeof options / sizeof options[0], FIRST_CODE = 256 };

static void *field_of(Command *command, const Option *option) {
    return (char *)command + option->field;
}

void strings_add(Strings *strings, const char *item) {
    strings->items =
        (const char **)reallocarray((void *)strings->items, strings->count + 1, sizeof item);
    if (!strings->items)
        exit_with(EXIT_FAULT, "out of memory");
    strings->items[strings->count++] = item;
}

static void set_option(Command *command, const Option *option, char *operand) {
    void *field = field_of(command, option);
    if (option->form == FLAG)
        *(bool *)field = true;
    if (option->form == TEXT)
        *(const char **)field = operand;
    if (option->form == REPEATED)
        strings_add(field, operand);
    while (option->form == COMMA_LIST && operand)
        strings_add(field, strsep(&operand, ","));
}

static void check_assignments(const char *option, Strings strings) {
    for (size_t i = 0; i < strings.count; i++)
        if (!strchr(strings.items[i], '='))
            exit_with(EXIT_USAGE, "%s takes NAME=VALUE, not '%s'", option, strings.items[i]);
}

Command command_parse(int count, char **arguments) {
    struct option known[OPTION_COUNT + 1] = {0};
    for (int i = 0, next = 0; i < OPTION_COUNT; i++)
        if (strstr(options[i].subcommands, arguments[0]))
            known[next++] =
                (struct option){options[i].name, options[i].form != FLAG, NULL, FIRST_CODE + i};
    const char *letters = strcmp(arguments[0], "compile") == 0 ? "-:o:" : "-:";
    Command command = {.returns_state = !strcmp(arguments[0], "run")};
    for (int code; (code = getopt_long(count, arguments, letters, known, NULL)) != -1;) {
        if (code >= FIRST_CODE)
            set_option(&command, &options[code - FIRST_CODE], optarg);
        else if (code == 'o')
            command.output_path = optarg;
        else if (code == ':')
            exit_with(EXIT_USAGE, "%s needs a value", arguments[optind - 1]);
        else if (code == '?')
            exit_with(EXIT_USAGE, "'%s' has no option %s", arguments[0], arguments[optind - 1]);
        else if (command.model)
            exit_with(EXIT_USAGE, "there are two models: '%s' and '%s'", command.model, optarg);
        else
            command.model = optarg;
    }
    if (optind < count && !command.model)
        command.model = arguments[optind++];
    if (optind < count)
        exit_with(EXIT_USAGE, "there are two models: '%s' and '%s'", command.model,
                  arguments[optind]);
    check_assignments("--input", command.inputs);
    check_assignments("--shape", command.shapes);
    check_assignments("--state", command.state);
    return command;
}

void command_free(Command *command) {
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (options[i].form == REPEATED || options[i].form == COMMA_LIST)
            free((void *)((Strings *)field_of(command, &options[i]))->items);
}

void print_options(const char *subcommand) {
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        if (!strstr(options[i].subcommands, subcommand))
            continue;
        int width =
            printf("  --%s %s", options[i].name, options[i].operand ? options[i].operand : "");
        printf("%*s%s\n", 24 - width, "", options[i].help);
    }
}

int64_t option_integer(const char *name, const char *text, int64_t least, int64_t most) {
    if (!text)
        return 0;
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        exit_with(EXIT_USAGE, "%s takes a whole number from %lld to %lld, not '%s'", name,
                  (long long)least, (long long)most, text);
    return number;
}
