/* Files, graphs, blocks and nodes. */
#include "frontend/ir_text/ir_text.h"

#include <string.h>

#include "frontend/ir_text/reader.h"
#include "frontend/operators/public_operators.h"
#include "frontend/script/script.h"
#include "ir/print.h"

enum { MAX_ATTRIBUTES = 256 };

typedef struct {
    const char *start;
    const char *name;
    bool is_quoted;
    const Type *type;
    bool requires_grad;
} Declaration;

typedef VECTOR(Declaration) DeclarationVector;

static void read_body(Reader *reader, Block *block, const char *closer);

static Declaration read_declaration(Reader *reader) {
    Declaration declaration = {.start = reader_position(reader), .type = type_of_kind(TYPE_ANY)};
    reader_expect(reader, "%");
    declaration.is_quoted = reader_sees(reader, "\"");
    declaration.name = read_word(reader, "a value's name");
    if (reader_accept(reader, ":"))
        declaration.type = read_type(reader, &declaration.requires_grad);
    return declaration;
}

static Value *find_visible(const Reader *reader, const char *name, const Block *block) {
    Value *value = map_get_string(&reader->values, name);
    return value && block_contains(value_block(value), block) ? value : NULL;
}

static void define(Reader *reader, Value *value, Declaration declaration) {
    const char *name = declaration.name;
    if (find_visible(reader, name, value_block(value))) {
        reader->consumed_end = declaration.start + 1 + strlen(name);
        reader_fail(reader, declaration.start, ERROR_INVALID, "%%%s is defined twice", name);
    }
    map_put_string(reader->scratch, &reader->values, name, value);
    value->requires_grad = declaration.requires_grad;
    bool is_number = !declaration.is_quoted && !name[strspn(name, "0123456789")];
    bool is_keyword =
        !value->node && value->block->owner && value->block->owner->op == PRIM_Closure;
    if (!is_number || value_op(value) != PRIM_Constant)
        value->name = arena_substring(reader->graph->arena, name,
                                      is_keyword ? name_without_suffix(name) : strlen(name));
}

static void read_inputs(Reader *reader, Node *node, const Block *block) {
    reader_expect(reader, "(");
    for (size_t i = 0; reader_has_item(reader, i, ")"); i++) {
        const char *start = reader_position(reader);
        reader_expect(reader, "%");
        const char *name = read_word(reader, "a value's name");
        Value *value = find_visible(reader, name, block);
        if (!value)
            reader_fail(reader, start, ERROR_INVALID, "%%%s is not defined here", name);
        node_add_input(node, value);
    }
}

static Symbol read_operator(Reader *reader) {
    const char *start = reader_position(reader);
    if (reader_accept(reader, "^"))
        reader_fail(reader, start, ERROR_UNSUPPORTED,
                    "this calls a Python function, which PyTorch has not compiled");
    const char *space = read_word(reader, "an operator");
    reader_expect(reader, "::");
    return symbol_in(space, read_word(reader, "an operator"));
}

static bool sees_block(Reader *reader) {
    const char *here = reader_position(reader);
    return starts_with(here, "block") && is_digit(here[strlen("block")]);
}

static void read_block(Reader *reader, Node *node) {
    reader_descend(reader);
    Block *block = node_add_block(node);
    read_word(reader, "a block");
    reader_expect(reader, "(");
    for (size_t i = 0; reader_has_item(reader, i, ")"); i++) {
        Declaration declaration = read_declaration(reader);
        define(reader, block_add_parameter(block, declaration.type), declaration);
    }
    reader_expect(reader, ":");
    read_body(reader, block, "->");
    reader->depth--;
}

static bool has_block_like(const Node *node, size_t index, size_t parameters, size_t results) {
    return node->blocks[index]->parameter_count == parameters &&
           node->blocks[index]->end->input_count == results;
}

/* What is wrong with the counts of the node's inputs, outputs and blocks, or NULL. */
static const char *structural_fault(const Node *node) {
    size_t count = node->output_count;
    switch (node->op) {
    case PRIM_If:
        return node->input_count == 1 && node->block_count == 2 &&
                       has_block_like(node, 0, 0, count) && has_block_like(node, 1, 0, count)
                   ? NULL
                   : "needs a condition, and two blocks that each give a value for every output";
    case PRIM_Loop:
        return node->input_count == count + 2 && node->block_count == 1 &&
                       has_block_like(node, 0, count + 1, count + 1)
                   ? NULL
                   : "needs a trip count, a condition and a value for every output, and a block "
                     "from the iteration and those values to the condition and those values";
    case PRIM_Closure:
        return node->block_count == 1 && count == 1 &&
                       node->input_count <= node->blocks[0]->parameter_count
                   ? NULL
                   : "needs one output, one block, and at most one default for each parameter";
    case PRIM_Constant:
        return !node->input_count && count == 1 && !node->block_count
                   ? NULL
                   : "has one output, and no input or block";
    default:
        return node->block_count && node->op != KERNEL_group ? "has no blocks" : NULL;
    }
}

static void read_node(Reader *reader, Block *block) {
    DeclarationVector outputs = {0};
    for (size_t i = 0; reader_has_item(reader, i, "="); i++)
        PUSH(reader->scratch, outputs, read_declaration(reader));
    const char *start = reader_position(reader);
    Symbol op = read_operator(reader);
    if (reader->graph->node_count >= MAX_GRAPH_NODES)
        reader_fail(reader, start, ERROR_LIMIT, "the graph has more than %d nodes",
                    MAX_GRAPH_NODES);
    Node *node = node_create(reader->graph, op, reader_debug(reader, start));
    for (size_t i = 0; i < outputs.count; i++)
        node_add_output(node, outputs.items[i].type);
    bool has_attributes = reader_accept(reader, "[");
    for (size_t i = 0; has_attributes && reader_has_item(reader, i, "]"); i++) {
        if (i == MAX_ATTRIBUTES)
            reader_fail(reader, start, ERROR_LIMIT, "a node has at most %d attributes",
                        MAX_ATTRIBUTES);
        read_attribute(reader, node, block);
    }
    read_inputs(reader, node, block);
    node->debug = reader_debug(reader, start);
    node_insert(node, block, NULL);
    if (reader_accept(reader, ", scope:"))
        reader->next = strchrnul(reader->next, '\n');
    while (sees_block(reader))
        read_block(reader, node);
    if (structural_fault(node))
        fail_at(ERROR_INVALID, node->debug, "%s %s", symbol_text(op), structural_fault(node));
    for (size_t i = 0; i < outputs.count; i++)
        define(reader, node->outputs[i], outputs.items[i]);
    adapt_pytorch_node(node);
}

static void read_body(Reader *reader, Block *block, const char *closer) {
    while (!reader_accept(reader, closer)) {
        if (!reader_sees(reader, "%") && !reader_sees(reader, "="))
            reader_fail_expected(reader, arena_format(reader->scratch, "a node or '%s'", closer));
        read_node(reader, block);
    }
    read_inputs(reader, block->end, block);
}

static const Graph *read_default(Reader *reader) {
    Reader inner = {.scratch = reader->scratch,
                    .unit = reader->unit,
                    .next = reader->next,
                    .consumed_end = reader->consumed_end,
                    .graph = graph_create(reader->unit->arena),
                    .function_name = reader->function_name};
    if (reader_accept(&inner, "graph():"))
        read_body(&inner, inner.graph->body, "return");
    else
        block_add_result(inner.graph->body, read_constant(&inner, inner.graph->body));
    if (inner.graph->variables.count)
        reader_fail(&inner, reader_position(reader), ERROR_INVALID, "a default must be a constant");
    reader->next = inner.next;
    reader->consumed_end = inner.consumed_end;
    return inner.graph;
}

static void read_parameters(Reader *reader, Function *function) {
    Arena *arena = reader->unit->arena;
    VECTOR(Parameter) parameters = {0};
    Map names = {0};
    bool keyword_only = false;
    reader_expect(reader, "(");
    for (size_t i = 0; reader_has_item(reader, i, ")"); i++) {
        bool gathers_keywords = reader_accept(reader, "**");
        keyword_only |= gathers_keywords;
        bool variadic = !keyword_only && reader_accept(reader, "*");
        if (variadic && !reader_sees(reader, "%")) {
            keyword_only = true;
            continue;
        }
        Declaration declaration = read_declaration(reader);
        const Type *type = declaration.type;
        define(reader, block_add_parameter(reader->graph->body, type), declaration);
        const char *name =
            arena_substring(arena, declaration.name, name_without_suffix(declaration.name));
        if (declaration.is_quoted || map_get_string(&names, name))
            name = arena_string(arena, declaration.name);
        map_put_string(reader->scratch, &names, name, name);
        if (variadic)
            type = type->kind == TYPE_LIST && type->element_count ? type->elements[0]
                                                                  : type_of_kind(TYPE_ANY);
        PUSH(arena, parameters,
             (Parameter){name, type, reader_accept(reader, "=") ? read_default(reader) : NULL,
                         keyword_only, variadic, gathers_keywords});
        keyword_only |= variadic;
        if (gathers_keywords) {
            reader_expect(reader, ")");
            break;
        }
    }
    function->parameters = parameters.items;
    function->parameter_count = parameters.count;
}

static int64_t read_bound(Reader *reader, int64_t none) {
    return reader_accept(reader, "*") ? none : read_integer(reader);
}

static void read_variable(Reader *reader, bool is_parameter) {
    const char *start = reader_position(reader);
    const char *name = read_variable_name(reader);
    if (map_get_string(&reader->variables, name))
        reader_fail(reader, start, ERROR_INVALID, "the size '%s' is declared twice", name);
    if (reader_accept(reader, "below")) {
        Size extent = read_size(reader);
        size_t index = reader->graph->variables.count;
        declare_variable(reader, name, (Range){0, 0}, is_parameter);
        Size counter = size_counter(reader->graph->arena, index, extent);
        reader->graph->variables.items[index].size = counter;
        *(Size *)map_get_string(&reader->variables, name) = counter;
        return;
    }
    Range range;
    reader_expect(reader, "in");
    reader_expect(reader, "[");
    range.min = read_bound(reader, INT64_MIN);
    reader_expect(reader, ",");
    range.max = read_bound(reader, INT64_MAX);
    reader_expect(reader, "]");
    if (range.min > range.max)
        reader_fail(reader, start, ERROR_INVALID, "this range is empty");
    declare_variable(reader, name, range, is_parameter);
}

static void read_update(Reader *reader) {
    const char *start = reader_position(reader);
    const Block *body = reader->graph->body;
    const Value *value = find_visible(reader, read_declaration(reader).name, body);
    reader_expect(reader, "with");
    reader_expect(reader, "result");
    size_t output = read_integer(reader);
    if (!value || value->node || output >= body->end->input_count)
        reader_fail(reader, start, ERROR_INVALID, "an update needs a parameter and a result");
    PUSH(reader->graph->arena, reader->graph->updates, (Update){value->index, output});
}

static void read_graph(Reader *reader) {
    reader->graph = graph_create(reader->unit->arena);
    reader->values = (Map){0};
    reader->variables = (Map){0};
    for (bool is_size; (is_size = reader_accept(reader, "size")) || reader_accept(reader, "local");)
        read_variable(reader, is_size);
    const char *start = reader_position(reader);
    if (reader_accept(reader, "with"))
        reader_fail(reader, start, ERROR_UNSUPPORTED,
                    "this graph is one that PyTorch has optimized; print inlined_graph instead");
    reader_expect(reader, "graph");
    const char *name = reader_sees(reader, "(") ? "main" : read_word(reader, "a name or '('");
    if (unit_find_function(reader->unit, name))
        reader_fail(reader, start, ERROR_INVALID, "there are two graphs named '%s'", name);
    Function *function = unit_add_function(reader->unit, name);
    function->graph = reader->graph;
    reader->function_name = function->name;
    function->debug = reader_debug(reader, start);
    read_parameters(reader, function);
    if (reader_accept(reader, "->"))
        function->result_type = read_type(reader, NULL);
    function->is_eager = reader_accept(reader, "[eager]");
    reader_expect(reader, ":");
    read_body(reader, reader->graph->body, "return");
    while (reader_accept(reader, "update"))
        read_update(reader);
    if (!strcmp(name, "main"))
        lift_module_attributes(reader->scratch, function);
}

static void read_class(Reader *reader) {
    Arena *arena = reader->unit->arena;
    const char *name = arena_string(arena, read_word(reader, "the class's name"));
    VECTOR(const char *) fields = {0};
    reader_expect(reader, "(");
    for (size_t i = 0; reader_has_item(reader, i, ")"); i++)
        PUSH(arena, fields, arena_string(arena, read_word(reader, "a field")));
    unit_add_class(reader->unit, &(Class){name, fields.items, fields.count});
}

static void read_file(void *context) {
    Reader *reader = context;
    const char *start = reader_position(reader);
    const char *entry = reader_accept(reader, "entry") ? read_word(reader, "a graph's name") : NULL;
    do {
        while (reader_accept(reader, "class"))
            read_class(reader);
        read_graph(reader);
    } while (*reader_position(reader));
    reader->entry = entry ? unit_find_function(reader->unit, entry) : choose_entry(reader->unit);
    if (entry && !reader->entry)
        reader_fail(reader, start, ERROR_INVALID, "there is no graph '%s'", entry);
}

Model ir_text_parse(Arena *arena, const char *path, Bytes text) {
    Unit *unit = unit_create(arena, source_create(arena, path, text));
    Guard guard;
    Reader reader = {.unit = unit, .next = unit->source->text, .consumed_end = unit->source->text};
    reader.scratch = arena_create_guarded(&guard);
    Error *error = attempt(read_file, &reader);
    if (error)
        fail_with(debug_locate(error, &(DebugInfo){.source = unit->source,
                                                   .offset = reader.next - unit->source->text}));
    guard_release(&guard);
    return (Model){.unit = unit, .entry = reader.entry};
}

Model ir_text_load(Arena *arena, const char *path, Bytes text) {
    Model model = ir_text_parse(arena, path, text);
    require_public_operators(model.unit);
    return model;
}
