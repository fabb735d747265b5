/* From --input to arguments. A dict, tuple or list may be given item by item, and is then put
 * together here. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "irc.h"

void refuse_input(const Session *session, const irjit_port *port, const char *problem) {
    fprintf(stderr, "%s: error: input '%s' %s\n", session->command->model, port->name, problem);
    exit(EXIT_FAULT);
}

static void list_ports(Session *session, const irjit_port *port) {
    session->given = reallocarray(session->given, session->given_count + 1, sizeof(PortValue));
    if (!session->given)
        exit_with(EXIT_FAULT, "out of memory");
    session->given[session->given_count++] = (PortValue){.port = port};
    for (size_t i = 0; i < port->item_count; i++)
        list_ports(session, port->items[i]);
}

static PortValue *given_for(const Session *session, const irjit_port *port) {
    PortValue *given = session->given;
    while (given->port != port)
        given++;
    return given;
}

PortValue *require_input(const Session *session, const char *name) {
    const irjit_port *port = irjit_function_find(session->function, name);
    if (port)
        return given_for(session, port);
    fprintf(stderr, "%s: error: there is no input '%s'; the inputs are: %s",
            session->command->model, name, session->argument_count ? "" : "none");
    for (size_t i = 0; (port = irjit_function_parameter(session->function, i)); i++)
        fprintf(stderr, "%s%s", i ? ", " : "", port->name);
    fputc('\n', stderr);
    exit(EXIT_FAULT);
}

/* A name may itself hold '=', so the first prefix that names an input wins. */
char *assigned_name(const irjit_function *function, const char *assignment) {
    for (const char *equals = assignment; (equals = strchr(equals, '=')); equals++) {
        char *name = format_text("%.*s", (int)(equals - assignment), assignment);
        if (irjit_function_find(function, name))
            return name;
        free(name);
    }
    return format_text("%.*s", (int)strcspn(assignment, "="), assignment);
}

static void set_value(const Session *session, PortValue *given, irjit_value *value) {
    const irjit_port *port = given->port;
    if (given->value)
        exit_with(EXIT_USAGE, "input '%s' is given twice", port->name);
    given->value = value;
    irjit_kind kind = irjit_value_kind(value);
    if (port->item_count && (port->kind == IRJIT_DICT || kind < IRJIT_LIST))
        refuse_input(session, port, "has items that are named, so give each of those a value");
    for (size_t i = 0; i < port->item_count && i < irjit_value_count(value); i++)
        set_value(session, given_for(session, port->items[i]),
                  irjit_value_share(irjit_value_item(value, i)));
}

void read_given_inputs(Session *session) {
    const irjit_port *port;
    while ((port = irjit_function_parameter(session->function, session->argument_count))) {
        list_ports(session, port);
        session->argument_count++;
    }
    for (size_t i = 0; i < session->command->inputs.count; i++) {
        const char *assignment = session->command->inputs.items[i];
        char *name = assigned_name(session->function, assignment);
        PortValue *given = require_input(session, name);
        set_value(session, given, read_input(session, given->port, assignment + strlen(name) + 1));
        free(name);
    }
}

static bool has_value(const Session *session, const irjit_port *port) {
    bool found = given_for(session, port)->value;
    for (size_t i = 0; !found && i < port->item_count; i++)
        found = has_value(session, port->items[i]);
    return found;
}

/* The session owns the result. */
static irjit_value *assemble(const Session *session, const irjit_port *port, bool may_lack_items) {
    PortValue *given = given_for(session, port);
    if (given->value)
        return given->value;
    if (!port->item_count && (!may_lack_items || port->kind == IRJIT_ANY))
        refuse_input(session, port, "is missing; give it a value with --input, or a --shape");
    if (!port->item_count) {
        check(irjit_none_create(session->engine, &given->value));
        return given->value;
    }
    irjit_value **items = (irjit_value **)allocate(2 * port->item_count, sizeof(irjit_value *));
    size_t count = 0;
    for (size_t i = 0; i < port->item_count; i++) {
        if (port->kind == IRJIT_DICT)
            items[count++] = port->items[i]->key;
        items[count++] = assemble(session, port->items[i], may_lack_items);
    }
    check(irjit_container_create(session->engine, port->kind, items, count, &given->value));
    free((void *)items);
    return given->value;
}

void assemble_arguments(Session *session, bool is_for_calls) {
    session->arguments = (irjit_value **)allocate(session->argument_count, sizeof(irjit_value *));
    for (size_t i = 0; i < session->argument_count; i++) {
        const irjit_port *port = irjit_function_parameter(session->function, i);
        if (has_value(session, port) || (is_for_calls && port->item_count && !port->next))
            session->arguments[i] = assemble(session, port, !is_for_calls);
    }
}
