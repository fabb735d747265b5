/* What the subcommands share: the parsed command line, and the model that it names, opened.
 * A failure prints its message and exits, since the process has nothing else to do. */
#pragma once

#include <irjit.h>
#include <jansson.h>

enum { EXIT_FAULT = 1, EXIT_USAGE = 2 };

typedef struct {
    const char **items;
    size_t count;
} Strings;

/* One field for each option. */
typedef struct {
    const char *model;
    const char *function;
    const char *precision;
    Strings weights;
    Strings inputs;
    Strings shapes;
    const char *objective;
    Strings gradients;
    Strings jacobians;
    Strings hessians;
    Strings vjp;
    Strings jvp;
    Strings taps;
    Strings state;
    const char *threads;
    const char *seed;
    bool interpret;
    bool strict;
    bool returns_state; /* no option: irc run shows every output */
    bool map_files;

    const char *output_folder;
    const char *seconds;
    const char *trace;
    bool profile;
    bool json;
    const char *stage;
    const char *against;

    const char *output_path;
    const char *prefix;
    const char *target;
    const char *cpu;
    const char *weights_path;
    const char *depfile;
    bool fortran;
} Command;

/* A parameter or one of its items, and what it is given. */
typedef struct {
    const irjit_port *port;
    irjit_value *value; /* or NULL */
} PortValue;

typedef struct {
    const Command *command;
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    Strings shapes;   /* those of --shape, and one for each other item that an option names */
    PortValue *given; /* owns the values */
    size_t given_count;
    irjit_value **arguments; /* one for each parameter; NULL where none is given */
    size_t argument_count;
    irjit_value **differentiated; /* the arguments that --grad names, in its order */
    irjit_value **gradients;      /* of those, from the last call; whoever called destroys them */
    double load_seconds;          /* for the engine and the module */
} Session;

/* main.c */
_Noreturn void exit_with(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Exits if there is an error. */
void check(irjit_error *error);
/* Zeroed. */
void *allocate(size_t count, size_t size);
/* In seconds. */
double now(void);
/* The caller frees the result. */
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints the document on one line, and releases it. */
void print_json(json_t *document);
/* A JSON string of any bytes. Unless they are UTF-8, they are read as Latin-1. */
json_t *json_bytes(const char *bytes, size_t size);
json_t *json_text(const char *text);
/* A member of an object; 0 or NULL if it has none of that kind. */
double number_at(const json_t *object, const char *key);
const char *text_at(const json_t *object, const char *key);

/* options.c */
void strings_add(Strings *strings, const char *item);
/* `arguments` starts with the subcommand's name. */
Command command_parse(int count, char **arguments);
void command_free(Command *command);
void print_options(const char *subcommand);
/* The value of an option, or 0 if it was not given. */
int64_t option_integer(const char *name, const char *text, int64_t least, int64_t most);

/* session.c */
/* Loads the model. */
Session session_load(const Command *command);
/* Creates the function of that name, or the entry for NULL, as the options describe it. `weights`
 * become parameters. */
irjit_error *session_create_function(const Session *session, const char *name, Strings weights,
                                     irjit_function **function);
/* Loads the model, creates the function, and reads the inputs that are given. */
Session session_open(const Command *command);
/* The same for calling: it makes up the other inputs, and marks those that need gradients. */
Session session_open_for_calls(const Command *command);
/* One call, and the backward pass of --grad. */
irjit_value *session_call(const Session *session);
irjit_statistics session_statistics(const Session *session);
void session_close(Session *session);

/* arguments.c */
/* `problem` continues "input 'x' ". */
_Noreturn void refuse_input(const Session *session, const irjit_port *port, const char *problem);
/* The NAME of NAME=VALUE, which the caller frees. */
char *assigned_name(const irjit_function *function, const char *assignment);
/* Fills in the session's `given`. */
void read_given_inputs(Session *session);
PortValue *require_input(const Session *session, const char *name);
/* Makes the arguments from what is given. Only a call needs a value for every item. */
void assemble_arguments(Session *session, bool is_for_calls);

/* inputs.c */
/* The value that `text`, a file or a literal, gives for a parameter. */
irjit_value *read_input(const Session *session, const irjit_port *port, const char *text);
/* Gives seeded random values to the tensors that have a type and no argument. */
void invent_inputs(Session *session);

/* peak.c */
typedef struct {
    double gflops;            /* of f32 multiply-adds */
    double gbytes_per_second; /* read from beyond the caches */
} Peak;

Peak measure_peak(int threads);

/* show.c */
bool is_float(irjit_dtype dtype);
bool is_complex(irjit_dtype dtype);
void show_tensor_type(const irjit_value *tensor);
/* Prints the type and, in short, the content of a tensor, a number or a string. */
void show_value(const irjit_value *value);

/* Each subcommand is in the file of its name. */
void run_command(const Command *command);
void bench_command(const Command *command);
void compile_command(const Command *command);
void dump_command(const Command *command);
void inspect_command(const Command *command);
void ops_command(const Command *command);
