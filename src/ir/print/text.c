/* IR text, as docs/ir-text.md describes it. Values get their spellings in the order in which they
 * are printed, and a name that is free is kept, so text that is read back prints the same. */
#include <inttypes.h>
#include <string.h>

#include "ir/print/printer.h"

static void print_body(Printer *printer, const Block *block, int indent, const char *closer);

static void new_line(const Printer *printer, int indent) {
    text_format(printer->text, "\n%*s", indent, "");
}

static void print_definitions(Printer *printer, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        text_append(printer->text, i ? ", " : "");
        print_definition(printer, values[i], values[i]->name, false);
    }
}

static void print_inputs(const Printer *printer, const Node *node) {
    text_append(printer->text, "(");
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        /* The dump of a broken graph must still come out. */
        bool is_defined = input->id < printer->graph->value_count && printer->values[input->id];
        text_format(printer->text, "%s%%%s", i ? ", " : "",
                    is_defined ? printer->values[input->id] : "<undefined>");
    }
    text_append(printer->text, ")");
}

static void print_position(const Printer *printer, const DebugInfo *debug) {
    Text brief = {.arena = printer->arena};
    debug_print_brief(&brief, debug);
    for (size_t i = 0; i < brief.length; i++)
        if ((unsigned char)brief.data[i] < ' ')
            brief.data[i] = ' ';
    if (brief.length)
        text_format(printer->text, " # %s", brief.data);
}

static void print_node(Printer *printer, const Node *node, int indent) {
    new_line(printer, indent);
    print_definitions(printer, node->outputs, node->output_count);
    text_append(printer->text, " = ");
    print_operator(printer, node);
    print_inputs(printer, node);
    if (printer->options.positions)
        print_position(printer, node->debug);
    for (size_t i = 0; i < node->block_count; i++) {
        const Block *block = node->blocks[i];
        new_line(printer, indent + 2);
        text_format(printer->text, "block%zu(", i);
        print_definitions(printer, block->parameters, block->parameter_count);
        text_append(printer->text, "):");
        print_body(printer, block, indent + 4, "-> ");
    }
}

static void print_body(Printer *printer, const Block *block, int indent, const char *closer) {
    for (const Node *node = block->first; node; node = node->next)
        print_node(printer, node, indent);
    new_line(printer, indent);
    text_append(printer->text, closer);
    print_inputs(printer, block->end);
}

static void print_bound(const Printer *printer, int64_t bound) {
    if (bound == INT64_MIN || bound == INT64_MAX)
        text_append(printer->text, "*");
    else
        text_format(printer->text, "%" PRId64, bound);
}

static void print_variables(const Printer *printer) {
    for (size_t i = 0; i < printer->graph->variables.count; i++) {
        const Variable *variable = &printer->graph->variables.items[i];
        const Atom *atom = size_as_variable(variable->size);
        Range range = size_range(variable->size);
        text_format(printer->text, "%s %s ", variable->is_parameter ? "size" : "local",
                    printer->variables[i]);
        if (atom && !size_is_constant(atom->right)) {
            text_append(printer->text, "below ");
            print_size(printer, atom->right);
        } else {
            text_append(printer->text, "in [");
            print_bound(printer, range.min);
            text_append(printer->text, ", ");
            print_bound(printer, range.max);
            text_append(printer->text, "]");
        }
        text_append(printer->text, "\n");
    }
}

/* Prints a default as a literal, if it is just a None, a number or a string. */
static bool print_literal(const Printer *printer, const Block *body) {
    const Node *node = body->first;
    if (!node || node->next || node->op != PRIM_Constant || node->output_count != 1 ||
        body->end->input_count != 1)
        return false;
    const Attribute *value = node_find(node, ATTR_value);
    TypeKind kind = node->outputs[0]->type->kind;
    if (!value)
        text_append(printer->text, "None");
    else if (value->kind == ATTRIBUTE_INT && kind == TYPE_BOOL)
        text_append(printer->text, value->size.constant ? "True" : "False");
    else if ((value->kind == ATTRIBUTE_INT && kind == TYPE_INT && size_is_constant(value->size)) ||
             value->kind == ATTRIBUTE_FLOAT || value->kind == ATTRIBUTE_STRING)
        print_attribute_value(printer, value);
    else
        return false;
    return true;
}

static void print_default(const Printer *outer, const Graph *graph, int indent) {
    Printer printer = printer_create(outer->arena, outer->text, graph, outer->options);
    printer.options.positions = false;
    text_append(printer.text, " = ");
    if (print_literal(&printer, graph->body))
        return;
    text_append(printer.text, "graph():");
    print_body(&printer, graph->body, indent + 2, "return ");
}

static void print_parameter(Printer *printer, const Value *value, const Parameter *parameter,
                            int indent) {
    /* PyTorch's `%x.1` is the parameter `x`, and keeps its spelling. */
    const char *own = value->name;
    bool is_suffixed = own && own[name_without_suffix(own)] &&
                       name_without_suffix(own) == strlen(parameter->name) &&
                       starts_with(own, parameter->name);
    text_append(printer->text, parameter->variadic ? "*" : parameter->gathers_keywords ? "**" : "");
    print_definition(printer, value, is_suffixed ? own : parameter->name, !is_suffixed);
    if (parameter->default_value)
        print_default(printer, parameter->default_value, indent);
}

static void print_header(Printer *printer, const Function *function) {
    Text *text = printer->text;
    size_t start = text->length;
    text_append(text, "graph");
    if (function && strcmp(function->name, "main") != 0) {
        text_append(text, " ");
        print_word(text, function->name);
    }
    text_append(text, "(");
    int indent = text->length - start < 32 ? (int)(text->length - start) : 6;
    const Block *body = printer->graph->body;
    bool takes_positions = true;
    for (size_t i = 0; i < body->parameter_count; i++) {
        const Value *value = body->parameters[i];
        Parameter parameter = function ? function->parameters[i] : (Parameter){0};
        if (i) {
            text_append(text, ",");
            new_line(printer, indent);
        }
        text_append(text, parameter.keyword_only && takes_positions && !parameter.gathers_keywords
                              ? "*, "
                              : "");
        takes_positions &= !parameter.keyword_only && !parameter.variadic;
        if (parameter.name)
            print_parameter(printer, value, &parameter, indent);
        else
            print_definition(printer, value, value->name, false);
    }
    text_append(text, ")");
    if (function && function->result_type->kind != TYPE_ANY) {
        text_append(text, " -> ");
        print_type(printer, function->result_type, false);
    }
    text_append(text, function && function->is_eager ? " [eager]:" : ":");
}

static void print_whole(Text *text, const Graph *graph, const Function *function,
                        PrintOptions options) {
    Guard guard;
    Printer printer = printer_create(arena_create_guarded(&guard), text, graph, options);
    print_variables(&printer);
    print_header(&printer, function);
    print_body(&printer, graph->body, 2, "return ");
    for (size_t i = 0; i < graph->updates.count; i++)
        text_format(text, "\n  update %%%s with result %zu",
                    printer.values[graph->body->parameters[graph->updates.items[i].input]->id],
                    graph->updates.items[i].output);
    text_append(text, "\n");
    guard_release(&guard);
}

void print_graph(Text *text, const Graph *graph, PrintOptions options) {
    print_whole(text, graph, NULL, options);
}

/* Declares each named tuple where it is first made, since only those nodes need its fields. */
static void print_classes(Text *text, const Unit *unit, const Block *block, Arena *arena,
                          Map *printed) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            print_classes(text, unit, node->blocks[i], arena, printed);
        bool is_object = node->op == PRIM_CreateObject;
        const Attribute *name =
            is_object || node->op == PRIM_TupleConstruct ? node_find(node, ATTR_name) : NULL;
        const Class *definition =
            name && name->kind == ATTRIBUTE_STRING ? unit_find_class(unit, name->string) : NULL;
        if (!definition || (is_object && !definition->field_count) || map_get(printed, definition))
            continue;
        map_put(arena, printed, definition, definition);
        text_append(text, "class ");
        print_word(text, definition->name);
        text_append(text, "(");
        for (size_t i = 0; i < definition->field_count; i++) {
            text_append(text, i ? ", " : "");
            print_word(text, definition->fields[i]);
        }
        text_append(text, ")\n\n");
    }
}

void print_unit(Text *text, const Unit *unit, PrintOptions options) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Map printed = {0};
    for (size_t i = 0; i < unit->functions.count; i++) {
        const Function *function = unit->functions.items[i];
        text_append(text, i ? "\n" : "");
        for (size_t j = 0; j < function->parameter_count; j++)
            if (function->parameters[j].default_value)
                print_classes(text, unit, function->parameters[j].default_value->body, arena,
                              &printed);
        print_classes(text, unit, function->graph->body, arena, &printed);
        print_whole(text, function->graph, function, options);
    }
    guard_release(&guard);
}

void print_entry(Text *text, const Function *entry) {
    text_append(text, "entry ");
    print_word(text, entry->name);
    text_append(text, "\n\n");
}
