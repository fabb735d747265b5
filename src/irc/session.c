/* From the command line to a function and its arguments. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "irc.h"

static void print_line(void *context, const char *line) {
    (void)context;
    puts(line);
}

Session session_load(const Command *command) {
    irjit_engine_options options = {
        .size = sizeof options,
        .threads = (int32_t)option_integer("--threads", command->threads, 1, 1024),
        .interpret = command->interpret,
        .strict = command->strict,
        .profile = command->profile || command->trace,
        .seed = option_integer("--seed", command->seed, 0, INT64_MAX),
        .print = print_line,
        .map_files = command->map_files,
        .precision = command->precision,
    };
    Session session = {.command = command};
    for (size_t i = 0; i < command->shapes.count; i++)
        strings_add(&session.shapes, format_text("%s", command->shapes.items[i]));
    double start = now();
    check(irjit_engine_create(&options, &session.engine));
    check(irjit_module_load(session.engine, command->model, &session.module));
    for (size_t i = 0; i < command->weights.count; i++)
        check(irjit_module_load_weights(session.module, command->weights.items[i]));
    session.load_seconds = now() - start;
    return session;
}

irjit_error *session_create_function(const Session *session, const char *name, Strings weights,
                                     irjit_function **function) {
    const Command *command = session->command;
    irjit_function_options options = {.size = sizeof options,
                                      .name = name,
                                      .shapes = session->shapes.items,
                                      .shape_count = session->shapes.count,
                                      .weights = weights.items,
                                      .weight_count = weights.count,
                                      .taps = command->taps.items,
                                      .tap_count = command->taps.count,
                                      .jacobians = command->jacobians.items,
                                      .jacobian_count = command->jacobians.count,
                                      .hessians = command->hessians.items,
                                      .hessian_count = command->hessians.count,
                                      .vjp = command->vjp.items,
                                      .vjp_count = command->vjp.count,
                                      .jvp = command->jvp.items,
                                      .jvp_count = command->jvp.count,
                                      .objective = command->objective,
                                      .state = command->state.items,
                                      .state_count = command->state.count,
                                      .returns_state = command->returns_state};
    return irjit_function_create(session->module, &options, function);
}

/* A name that the function lacks may be that of a weight, or the path of an item. */
static void add_input(Session *session, Strings *weights, const char *name) {
    if (irjit_function_find(session->function, name))
        return;
    const char *weight;
    for (size_t i = 0; (weight = irjit_module_weight_name(session->module, i)); i++)
        if (!strcmp(weight, name))
            break;
    for (size_t i = 0; i < weights->count; i++)
        if (weights->items[i] == weight)
            return;
    if (weight)
        strings_add(weights, weight);
    else if (strchr(name, '.'))
        strings_add(&session->shapes, format_text("%s=?", name));
}

/* With the items that --input and --grad name. For calls, the weights that they name become
 * parameters. */
static void create_function(Session *session, bool is_for_calls) {
    const Command *command = session->command;
    check(session_create_function(session, command->function, (Strings){0}, &session->function));
    Strings weights = {0};
    for (size_t i = 0; i < command->inputs.count; i++) {
        char *name = assigned_name(session->function, command->inputs.items[i]);
        add_input(session, &weights, name);
        free(name);
    }
    for (size_t i = 0; i < command->gradients.count; i++)
        add_input(session, &weights, command->gradients.items[i]);
    weights.count = is_for_calls ? weights.count : 0;
    if (weights.count || session->shapes.count > command->shapes.count) {
        irjit_function_destroy(session->function);
        check(session_create_function(session, command->function, weights, &session->function));
    }
    free((void *)weights.items);
}

Session session_open(const Command *command) {
    Session session = session_load(command);
    create_function(&session, false);
    read_given_inputs(&session);
    assemble_arguments(&session, false);
    return session;
}

static irjit_value *mark_for_gradient(Session *session, const char *name) {
    irjit_value **argument = &require_input(session, name)->value;
    const irjit_value *weight = irjit_module_weight(session->module, name);
    if (!*argument && weight)
        check(irjit_tensor_convert(session->engine, weight, irjit_tensor_dtype(weight), argument));
    irjit_dtype dtype = *argument ? irjit_tensor_dtype(*argument) : IRJIT_DTYPE_UNKNOWN;
    if (dtype == IRJIT_DTYPE_UNKNOWN || !(is_float(dtype) || is_complex(dtype))) {
        fprintf(stderr, "%s: error: input '%s' has no gradient: it is %s\n",
                session->command->model, name, *argument ? "not a tensor of floats" : "not given");
        exit(EXIT_FAULT);
    }
    check(irjit_tensor_set_requires_grad(*argument, true));
    return *argument;
}

Session session_open_for_calls(const Command *command) {
    Session session = session_load(command);
    create_function(&session, true);
    read_given_inputs(&session);
    invent_inputs(&session);
    session.differentiated =
        (irjit_value **)allocate(command->gradients.count, sizeof(irjit_value *));
    session.gradients = (irjit_value **)allocate(command->gradients.count, sizeof(irjit_value *));
    for (size_t i = 0; i < command->gradients.count; i++)
        session.differentiated[i] = mark_for_gradient(&session, command->gradients.items[i]);
    assemble_arguments(&session, true);
    return session;
}

/* Integers have no gradient, so they are passed over. */
static irjit_value *first_output(irjit_value *value) {
    irjit_kind kind = irjit_value_kind(value);
    if (kind == IRJIT_TENSOR) {
        irjit_dtype dtype = irjit_tensor_dtype(value);
        return is_float(dtype) || is_complex(dtype) ? value : NULL;
    }
    if (kind != IRJIT_LIST && kind != IRJIT_TUPLE && kind != IRJIT_DICT)
        return kind == IRJIT_FLOAT ? value : NULL;
    irjit_value *found = NULL;
    size_t skipped = kind == IRJIT_DICT;
    for (size_t i = skipped; !found && i < irjit_value_count(value); i += 1 + skipped)
        found = first_output(irjit_value_item(value, i));
    return found;
}

static irjit_value *last_item(const irjit_value *container) {
    return irjit_value_item(container, irjit_value_count(container) - 1);
}

static void take_gradients(const Session *session, irjit_value *result) {
    irjit_value **gradients = session->gradients;
    size_t count = session->command->gradients.count;
    irjit_value *output =
        session->command->objective ? last_item(last_item(result)) : first_output(result);
    if (!output || irjit_value_kind(output) != IRJIT_TENSOR ||
        is_complex(irjit_tensor_dtype(output))) {
        fprintf(stderr,
                "%s: error: --grad needs the first floating-point output to be a real tensor\n",
                session->command->model);
        exit(EXIT_FAULT);
    }
    memset((void *)gradients, 0, count * sizeof(irjit_value *));
    if (irjit_tensor_requires_grad(output))
        check(irjit_gradients(&output, NULL, 1, session->differentiated, count, NULL, gradients));
    for (size_t i = 0; i < count; i++) {
        const irjit_value *input = session->differentiated[i];
        if (!gradients[i])
            check(irjit_tensor_create(session->engine, irjit_tensor_dtype(input),
                                      irjit_tensor_rank(input), irjit_tensor_sizes(input),
                                      &gradients[i]));
    }
}

irjit_value *session_call(const Session *session) {
    irjit_value *result;
    check(
        irjit_call(session->function, session->arguments, session->argument_count, NULL, &result));
    if (session->command->gradients.count)
        take_gradients(session, result);
    return result;
}

irjit_statistics session_statistics(const Session *session) {
    irjit_statistics statistics = {.size = sizeof statistics};
    irjit_engine_statistics(session->engine, &statistics);
    return statistics;
}

void session_close(Session *session) {
    for (size_t i = 0; i < session->given_count; i++)
        irjit_value_destroy(session->given[i].value);
    for (size_t i = 0; i < session->shapes.count; i++)
        free((void *)session->shapes.items[i]);
    free(session->given);
    free((void *)session->shapes.items);
    free((void *)session->arguments);
    free((void *)session->differentiated);
    free((void *)session->gradients);
    irjit_function_destroy(session->function);
    irjit_module_destroy(session->module);
    irjit_engine_destroy(session->engine);
}
