/* irc inspect: what a model takes and gives, its weights and its metadata. It compiles nothing. */
#include <stdio.h>
#include <string.h>

#include "irc.h"

enum { MOST_WEIGHTS_SHOWN = 20, MOST_BYTES_SHOWN = 200 };

static json_t *describe_ports(const irjit_function *function,
                              const irjit_port *(*port_at)(const irjit_function *, size_t)) {
    json_t *ports = json_array();
    const irjit_port *port;
    for (size_t i = 0; (port = port_at(function, i)); i++)
        json_array_append_new(ports, json_pack("{so so sb}", "name", json_text(port->name), "type",
                                               json_text(port->type), "optional", port->optional));
    return ports;
}

static json_t *describe_function(const irjit_function *function) {
    return json_pack("{so so so}", "name", json_text(irjit_function_name(function)), "inputs",
                     describe_ports(function, irjit_function_parameter), "outputs",
                     describe_ports(function, irjit_function_output));
}

/* A function that cannot be created is listed with the reason. */
static json_t *describe_functions(const Session *session) {
    const Command *command = session->command;
    json_t *functions = json_array();
    irjit_function *function;
    if (command->function || command->shapes.count ||
        !irjit_module_function_name(session->module, 1)) {
        check(session_create_function(session, command->function, (Strings){0}, &function));
        json_array_append_new(functions, describe_function(function));
        irjit_function_destroy(function);
        return functions;
    }
    const char *name;
    for (size_t i = 0; (name = irjit_module_function_name(session->module, i)); i++) {
        irjit_error *error = session_create_function(session, name, (Strings){0}, &function);
        json_array_append_new(functions,
                              error ? json_pack("{so so}", "name", json_text(name), "error",
                                                json_text(irjit_error_message(error)))
                                    : describe_function(function));
        irjit_error_destroy(error);
        irjit_function_destroy(function);
    }
    return functions;
}

static json_t *describe_weights(const irjit_module *module) {
    json_t *weights = json_array();
    const char *name;
    for (size_t i = 0; (name = irjit_module_weight_name(module, i)); i++) {
        const irjit_value *weight = irjit_module_weight(module, name);
        json_t *shape = json_array();
        for (int32_t axis = 0; axis < irjit_tensor_rank(weight); axis++)
            json_array_append_new(shape, json_integer(irjit_tensor_sizes(weight)[axis]));
        json_array_append_new(weights, json_pack("{so ss so}", "name", json_text(name), "dtype",
                                                 irjit_dtype_name(irjit_tensor_dtype(weight)),
                                                 "shape", shape));
    }
    return weights;
}

static json_t *describe_metadata(const irjit_module *module) {
    json_t *metadata = json_object();
    const char *key;
    for (size_t i = 0; (key = irjit_module_metadata_key(module, i)); i++) {
        size_t size;
        const char *value = irjit_module_metadata(module, key, &size);
        json_t *name = json_text(key);
        json_object_set_new(metadata, json_string_value(name), json_bytes(value, size));
        json_decref(name);
    }
    return metadata;
}

/* As JSON spells it, so that no control character reaches the terminal. */
static void print_quoted(const char *bytes, size_t size) {
    size_t shown = size < MOST_BYTES_SHOWN ? size : MOST_BYTES_SHOWN;
    while (shown && shown < size && (bytes[shown] & 0xc0) == 0x80)
        shown--;
    json_t *string = json_bytes(bytes, shown);
    json_dumpf(string, stdout, JSON_ENCODE_ANY);
    json_decref(string);
    if (shown < size)
        printf(" and %zu more bytes, which --json gives", size - shown);
}

static void print_metadata(const irjit_module *module) {
    const char *key;
    for (size_t i = 0; (key = irjit_module_metadata_key(module, i)); i++) {
        size_t size;
        const char *value = irjit_module_metadata(module, key, &size);
        fputs(i ? "  " : "metadata:\n  ", stdout);
        print_quoted(key, strlen(key));
        fputs(": ", stdout);
        print_quoted(value, size);
        putchar('\n');
    }
}

static void print_ports(const char *heading, const json_t *ports) {
    size_t i;
    const json_t *port;
    json_array_foreach (ports, i, port) {
        const char *name = text_at(port, "name");
        printf("  %-7s%s%s%s%s\n", heading, name ? name : "", name ? ": " : "",
               text_at(port, "type"),
               json_is_true(json_object_get(port, "optional")) ? " (optional)" : "");
    }
}

static void print_functions(const json_t *functions) {
    size_t i;
    const json_t *function;
    json_array_foreach (functions, i, function) {
        printf("function %s\n", text_at(function, "name"));
        if (text_at(function, "error"))
            printf("  %s\n", text_at(function, "error"));
        print_ports("input", json_object_get(function, "inputs"));
        print_ports("output", json_object_get(function, "outputs"));
    }
}

static void print_weights(const irjit_module *module) {
    size_t count = 0;
    size_t elements = 0;
    size_t bytes = 0;
    for (const char *name; (name = irjit_module_weight_name(module, count)); count++) {
        const irjit_value *weight = irjit_module_weight(module, name);
        elements += irjit_value_count(weight);
        bytes += irjit_value_count(weight) * irjit_dtype_size(irjit_tensor_dtype(weight));
    }
    printf("weights: %zu tensors, %zu elements, %.1f MB\n", count, elements, 1e-6 * (double)bytes);
    for (size_t i = 0; i < count && i < MOST_WEIGHTS_SHOWN; i++) {
        const char *name = irjit_module_weight_name(module, i);
        printf("  %s: ", name);
        show_tensor_type(irjit_module_weight(module, name));
        putchar('\n');
    }
    if (count > MOST_WEIGHTS_SHOWN)
        printf("  and %zu more, which --json lists\n", count - MOST_WEIGHTS_SHOWN);
}

void inspect_command(const Command *command) {
    Session session = session_load(command);
    json_t *functions = describe_functions(&session);
    if (command->json) {
        print_json(json_pack("{sO so so}", "functions", functions, "weights",
                             describe_weights(session.module), "metadata",
                             describe_metadata(session.module)));
    } else {
        print_functions(functions);
        print_weights(session.module);
        print_metadata(session.module);
    }
    json_decref(functions);
    session_close(&session);
}
