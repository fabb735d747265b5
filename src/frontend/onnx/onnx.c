/* Turns an ONNX graph into a source graph, node for node. The library knows the operators.
 *
 * Inputs are passed by position, with None for an absent one, and attributes stay attributes. A
 * subgraph becomes a closure that returns a tuple, passed by keyword. The model's own functions
 * are inlined, since their attributes are substituted like a macro's arguments. */
#include "frontend/model.h"

#include <string.h>

#include "frontend/onnx/reader.h"
#include "ir/builder.h"

enum {
    KIND_FLOAT = 1,
    KIND_INT = 2,
    KIND_STRING = 3,
    KIND_TENSOR = 4,
    KIND_GRAPH = 5,
    KIND_FLOATS = 6,
    KIND_INTS = 7,
    KIND_STRINGS = 8,
    KIND_SPARSE_TENSOR = 11,
    KIND_TYPE = 13,
};

typedef struct Scope Scope;

/* One call of a function of the model. */
typedef struct {
    const OnnxFunction *function;
    const OnnxNode *call;
    const Scope *caller;
    const DebugInfo *debug;
} Expansion;

struct Scope {
    const Scope *outer;         /* whose names it also sees */
    const Expansion *expansion; /* NULL outside functions */
    Block *block;
    Map values;
};

typedef struct {
    Arena *arena;
    Arena *scratch;
    Registry *registry;
    Source *source;
    OnnxStorage storage;
    OnnxOperators operators;
    OnnxSorter sorter;
    Model model;
    Graph *graph;
    const DebugInfo *place; /* what a failure points at */
    int depth;
    VECTOR(Value *) iterations; /* the counter of each enclosing loop, or NULL if it has none */
} Reader;

static void read_nodes(Reader *reader, Scope *scope, OnnxNode **nodes, size_t count);

static DebugInfo *move_to(Reader *reader, const char *text) {
    DebugInfo *debug = NEW(reader->arena, DebugInfo);
    *debug = (DebugInfo){.source = reader->source, .text = text};
    reader->place = debug;
    return debug;
}

static void move_to_node(Reader *reader, const Scope *scope, const OnnxNode *node) {
    const char *trace = "";
    for (size_t i = 0; i < node->n_metadata; i++)
        if (!strcmp(node->metadata[i]->key, "pkg.torch.onnx.stack_trace"))
            trace = node->metadata[i]->value;
    DebugInfo *debug = move_to(reader, arena_format(reader->arena, "%s%s%s", onnx_node_name(node),
                                                    *trace ? "\n" : "", trace));
    debug->operator_name = onnx_operator_name(&reader->operators, node);
    if (scope->expansion) {
        debug->function = symbol_name(scope->expansion->debug->operator_name);
        debug->caller = scope->expansion->debug;
    }
}

static Node *emit(const Reader *reader, const Scope *scope, Symbol op) {
    return build_node(&(Builder){.block = scope->block, .debug = reader->place}, op, NULL, 0);
}

static Value *emit_none(const Reader *reader, const Scope *scope) {
    return node_add_output(emit(reader, scope, PRIM_Constant), type_of_kind(TYPE_NONE));
}

static void define(const Reader *reader, Scope *scope, const char *name, Value *value) {
    if (!*name)
        return;
    value->name = arena_string(reader->arena, name);
    map_put_string(reader->scratch, &scope->values, name, value);
}

static Value *look_up(const Reader *reader, const Scope *scope, const char *name) {
    if (!*name)
        return emit_none(reader, scope);
    for (; scope; scope = scope->outer) {
        Value *value = map_get_string(&scope->values, name);
        if (value)
            return value;
    }
    fail(ERROR_INVALID, "no input, initializer or node gives '%s'", name);
}

static Value *emit_tensor(const Reader *reader, const Scope *scope, Tensor *tensor) {
    Node *node = emit(reader, scope, PRIM_Constant);
    node_set(node, attribute_tensor(ATTR_value, tensor));
    return node_add_output(node, type_of_tensor(reader->arena, tensor));
}

static void read_initializers(Reader *reader, Scope *scope, const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->n_initializers; i++) {
        const OnnxTensor *tensor = graph->initializers[i];
        move_to(reader, arena_string(reader->arena, tensor->name));
        define(reader, scope, tensor->name,
               emit_tensor(reader, scope, onnx_tensor(&reader->storage, tensor)));
    }
    for (size_t i = 0; i < graph->n_sparse_initializers; i++) {
        const OnnxSparseTensor *tensor = graph->sparse_initializers[i];
        const char *name = onnx_sparse_name(tensor);
        move_to(reader, arena_string(reader->arena, name));
        define(reader, scope, name,
               emit_tensor(reader, scope, onnx_sparse_tensor(&reader->storage, tensor)));
    }
}

static Value *emit_identity(const Reader *reader, const Scope *scope, Value *value) {
    Node *identity = emit(reader, scope, symbol_in("onnx", "Identity"));
    node_set(identity, attribute_int(ATTR_version, 1));
    node_add_input(identity, value);
    return node_add_output(identity, value->type);
}

/* Holds a value to the element type that the file states: now if its own is known, and otherwise
 * when its node is evaluated. Stated shapes are often stale, so they bind nothing. */
static void state_type(const Reader *reader, Value *value, const OnnxValue *statement) {
    const Type *stated = onnx_element_type(reader->arena, statement->type);
    if (!stated)
        return;
    DType own = type_element_dtype(value->type);
    if (own != DTYPE_UNKNOWN && own != type_element_dtype(stated))
        fail(ERROR_INVALID, "'%s' is stated to hold %s, but it holds %s", statement->name,
             dtype_name(type_element_dtype(stated)), dtype_name(own));
    if (own == DTYPE_UNKNOWN && value->node && node_find(value->node, ATTR_version))
        value->type = stated;
}

/* Converters leave outdated statements behind. As in ONNX Runtime, only a value's first counts,
 * and those of inputs, weights and outputs come before these. */
static void state_intermediate_types(const Reader *reader, const Scope *scope,
                                     const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->n_intermediates; i++) {
        Value *value = map_get_string(&scope->values, graph->intermediates[i]->name);
        if (value && value->type->kind == TYPE_ANY)
            state_type(reader, value, graph->intermediates[i]);
    }
}

static void read_subgraph_input(const Reader *reader, Scope *scope, const OnnxValue *input) {
    Value *value = block_add_parameter(scope->block, type_of_kind(TYPE_ANY));
    if (onnx_element_type(reader->scratch, input->type)) {
        value = emit_identity(reader, scope, value);
        state_type(reader, value, input);
    }
    define(reader, scope, input->name, value);
}

/* Emits the closure in `scope`. It sees the names of `written`, which differs for a subgraph that
 * was passed to a function. */
static Value *read_subgraph(Reader *reader, const Scope *scope, const Scope *written, Symbol op,
                            const OnnxGraph *graph) {
    const DebugInfo *place = reader->place;
    Node *closure = emit(reader, scope, PRIM_Closure);
    Scope inner = {written, written->expansion, node_add_block(closure), {0}};
    read_initializers(reader, &inner, graph);
    reader->place = place;
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (!map_get_string(&inner.values, graph->inputs[i]->name))
            read_subgraph_input(reader, &inner, graph->inputs[i]);
    size_t outer_loops = reader->iterations.count;
    bool has_counter = op == symbol_in("onnx", "Loop") && inner.block->parameter_count;
    if (op != symbol_in("onnx", "If"))
        PUSH(reader->scratch, reader->iterations, has_counter ? inner.block->parameters[0] : NULL);
    read_nodes(reader, &inner, graph->nodes, graph->n_nodes);
    reader->iterations.count = outer_loops;
    Node *results = node_create(reader->graph, PRIM_TupleConstruct, place);
    for (size_t i = 0; i < graph->n_outputs; i++) {
        Value *result = look_up(reader, &inner, graph->outputs[i]->name);
        state_type(reader, result, graph->outputs[i]);
        node_add_input(results, result);
    }
    state_intermediate_types(reader, &inner, graph);
    node_insert(results, inner.block, NULL);
    block_add_result(inner.block, node_add_output(results, type_of_kind(TYPE_TUPLE)));
    return node_add_output(closure, type_of_kind(TYPE_FUNCTION));
}

/* What a loop gives that never runs: a tuple with a stack of no items for each output of its body,
 * or None where the type is not declared in full. */
static Value *read_empty_stacks(Reader *reader, const Scope *scope, const OnnxGraph *body) {
    OnnxDimensions unnamed = {.graph = reader->graph, .is_closed = true};
    Node *stacks = node_create(reader->graph, PRIM_TupleConstruct, reader->place);
    for (size_t i = 0; i < body->n_outputs; i++) {
        const Type *type = onnx_type(&unnamed, body->outputs[i]->type);
        int rank = type->rank;
        if (type->kind != TYPE_TENSOR || type->dtype == DTYPE_UNKNOWN || rank < 0 ||
            rank == MAX_RANK) {
            node_add_input(stacks, emit_none(reader, scope));
            continue;
        }
        int64_t sizes[MAX_RANK] = {0};
        for (int axis = 0; axis < rank; axis++)
            sizes[axis + 1] =
                size_is(type->sizes[axis], SIZE_UNKNOWN) ? 0 : type->sizes[axis].constant;
        Tensor *empty = tensor_create(type->dtype, rank + 1, sizes);
        node_add_input(stacks, emit_tensor(reader, scope, tensor_give(reader->scratch, empty)));
    }
    node_insert(stacks, scope->block, NULL);
    return node_add_output(stacks, type_of_kind(TYPE_TUPLE));
}

/* The counter and the condition are scalars, unless the body declares them with a shape. */
static Attribute read_control_ranks(const Reader *reader, const OnnxGraph *body) {
    Size *ranks = NEW_ARRAY(reader->scratch, Size, 2);
    for (size_t i = 0; i < 2; i++) {
        const OnnxType *type = i < body->n_inputs ? body->inputs[i]->type : NULL;
        const OnnxShape *shape = type && type->tensor ? type->tensor->shape : NULL;
        ranks[i] = size_constant(shape && shape->n_dimensions);
    }
    return attribute_sizes(symbol_in("attr", "control_ranks"), (SizeList){ranks, 2});
}

static const OnnxAttribute *find_attribute(OnnxAttribute *const *attributes, size_t count,
                                           const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(attributes[i]->name, name))
            return attributes[i];
    return NULL;
}

/* Follows references to the attributes of calls, and moves `*scope` to where the value is written.
 * NULL if no caller gives it and it has no default. */
static const OnnxAttribute *resolve(const OnnxAttribute *attribute, const Scope **scope) {
    if (!attribute || !*attribute->reference)
        return attribute;
    const Expansion *expansion = (*scope)->expansion;
    if (!expansion)
        fail(ERROR_INVALID, "attribute '%s' refers to '%s' outside any function", attribute->name,
             attribute->reference);
    const OnnxNode *call = expansion->call;
    const Scope *caller = expansion->caller;
    const OnnxAttribute *given = resolve(
        find_attribute(call->attributes, call->n_attributes, attribute->reference), &caller);
    if (given) {
        *scope = caller;
        return given;
    }
    const OnnxFunction *function = expansion->function;
    return find_attribute(function->defaults, function->n_defaults, attribute->reference);
}

/* Only the oldest files leave the kind out. */
static bool is_of_kind(const OnnxAttribute *attribute, int kind) {
    return attribute->kind == kind || !attribute->kind;
}

static Attribute read_attribute(Reader *reader, Symbol name, const OnnxAttribute *message) {
    if (message->tensor && is_of_kind(message, KIND_TENSOR))
        return attribute_tensor(name, onnx_tensor(&reader->storage, message->tensor));
    if (message->sparse_tensor && is_of_kind(message, KIND_SPARSE_TENSOR))
        return attribute_tensor(name, onnx_sparse_tensor(&reader->storage, message->sparse_tensor));
    switch (message->kind) {
    case KIND_FLOAT:
        return attribute_real(name, message->real);
    case KIND_INT:
        return attribute_int(name, message->integer);
    case KIND_STRING:
        return attribute_string(name, message->text);
    case KIND_FLOATS: {
        double *reals = NEW_ARRAY(reader->scratch, double, message->n_reals);
        for (size_t i = 0; i < message->n_reals; i++)
            reals[i] = message->reals[i];
        return (Attribute){name, ATTRIBUTE_FLOATS, message->n_reals, .reals = reals};
    }
    case KIND_INTS: {
        Size *sizes = NEW_ARRAY(reader->scratch, Size, message->n_integers);
        for (size_t i = 0; i < message->n_integers; i++)
            sizes[i] = size_constant(message->integers[i]);
        return attribute_sizes(name, (SizeList){sizes, message->n_integers});
    }
    case KIND_STRINGS:
        return attribute_strings(name, (const char *const *)message->texts, message->n_texts);
    default:
        fail(ERROR_INVALID, "attribute '%s' has no value that an operator can take", message->name);
    }
}

static Value *emit_constant(const Reader *reader, const Scope *scope, Attribute value) {
    Node *constant = emit(reader, scope, PRIM_Constant);
    node_set(constant, value);
    return node_add_output(constant, type_of_kind(TYPE_ANY));
}

/* A seed alone would give the same numbers in each iteration, so the counters go with it. */
static Value *emit_repeated_seed(const Reader *reader, const Scope *scope, Attribute seed) {
    Node *parts = node_create(reader->graph, PRIM_TupleConstruct, reader->place);
    node_add_input(parts, emit_constant(reader, scope, seed));
    for (size_t i = 0; i < reader->iterations.count; i++) {
        Value *counter = reader->iterations.items[i];
        node_add_input(parts, counter ? counter : emit_none(reader, scope));
    }
    node_insert(parts, scope->block, NULL);
    return node_add_output(parts, type_of_kind(TYPE_TUPLE));
}

/* ai.onnx.ml keeps its weights in lists, which may be too long to be lists of the library's. */
static Attribute read_as_tensor(Reader *reader, Symbol name, const OnnxAttribute *message) {
    bool is_real = message->kind == KIND_FLOATS;
    int64_t count = (int64_t)(is_real ? message->n_reals : message->n_integers);
    Tensor *tensor =
        tensor_give(reader->scratch, tensor_create(is_real ? DTYPE_F32 : DTYPE_I64, 1, &count));
    if (count)
        memcpy(tensor->data, is_real ? (void *)message->reals : (void *)message->integers,
               tensor_bytes(tensor));
    return attribute_tensor(name, tensor);
}

static Value *emit_forest(Reader *reader, const Scope *scope, Symbol op, const Map *attributes) {
    Guard guard;
    OnnxStorage storage = reader->storage;
    storage.arena = arena_create_guarded(&guard);
    storage.external = (Map){0};
    Attribute fields[FOREST_FIELDS];
    onnx_read_ensemble(&storage, op, attributes, fields);
    Node *forest = node_create(reader->graph, PRIM_TupleConstruct, reader->place);
    for (size_t i = 0; i < FOREST_FIELDS; i++)
        node_add_input(forest, fields[i].kind == ATTRIBUTE_TENSOR
                                   ? emit_tensor(reader, scope, fields[i].tensor)
                                   : emit_constant(reader, scope, fields[i]));
    node_insert(forest, scope->block, NULL);
    guard_release(&guard);
    return node_add_output(forest, type_of_kind(TYPE_TUPLE));
}

static void read_attributes(Reader *reader, const Scope *scope, const OnnxNode *message,
                            const OnnxSchema *schema, Node *node) {
    VECTOR(const char *) keywords = {0};
    Map given = {0};
    for (size_t i = 0; i < message->n_attributes; i++) {
        const char *name = message->attributes[i]->name;
        const Scope *written = scope;
        const OnnxAttribute *attribute = resolve(message->attributes[i], &written);
        /* Names with two underscores are tools' notes, and an empty optional needs no type. */
        if (!attribute || !strncmp(name, "__", 2) ||
            (attribute->kind == KIND_TYPE && node->op == symbol_in("onnx", "Optional")))
            continue;
        onnx_check_attribute(schema, name, attribute);
        if (node_find(node, symbol_in("attr", name)) || map_get_string(&given, name))
            fail(ERROR_INVALID, "the attribute '%s' is given twice", name);
        if (onnx_is_ensemble(node->op))
            map_put_string(reader->scratch, &given, name, attribute);
        if (onnx_describes_trees(node->op, name))
            continue;
        if (attribute->graph && is_of_kind(attribute, KIND_GRAPH)) {
            node_add_input(node, read_subgraph(reader, scope, written, node->op, attribute->graph));
            PUSH(reader->scratch, keywords, name);
            if (node->op == symbol_in("onnx", "Loop")) {
                node_add_input(node, read_empty_stacks(reader, scope, attribute->graph));
                PUSH(reader->scratch, keywords, "empty_stacks");
                node_set(node, read_control_ranks(reader, attribute->graph));
            }
        } else if (schema->overloads && reader->iterations.count && !strcmp(name, "seed")) {
            Attribute seed = read_attribute(reader, ATTR_value, attribute);
            node_add_input(node, emit_repeated_seed(reader, scope, seed));
            PUSH(reader->scratch, keywords, name);
        } else if (symbol_is_in(node->op, "onnx_ml") &&
                   (attribute->kind == KIND_FLOATS || attribute->kind == KIND_INTS)) {
            node_set(node, read_as_tensor(reader, symbol_in("attr", name), attribute));
        } else {
            node_set(node, read_attribute(reader, symbol_in("attr", name), attribute));
        }
    }
    if (onnx_is_ensemble(node->op)) {
        node_add_input(node, emit_forest(reader, scope, node->op, &given));
        PUSH(reader->scratch, keywords, "forest");
    }
    if (keywords.count)
        node_set(node, attribute_strings(ATTR_keywords, keywords.items, keywords.count));
}

/* Absent inputs and outputs at the end are as good as not written. */
static size_t count_present(char *const *names, size_t count) {
    while (count && !*names[count - 1])
        count--;
    return count;
}

static void read_operator(Reader *reader, Scope *scope, const OnnxNode *message) {
    Node *node = node_create(reader->graph, reader->place->operator_name, reader->place);
    size_t input_count = count_present(message->inputs, message->n_inputs);
    const OnnxFunction *within = scope->expansion ? scope->expansion->function : NULL;
    OnnxSchema schema = onnx_schema(reader->registry, node->op,
                                    onnx_operator_version(&reader->operators, within, message));
    onnx_check_input_count(&schema, input_count);
    for (size_t i = 0; i < input_count; i++)
        node_add_input(node, look_up(reader, scope, message->inputs[i]));
    read_attributes(reader, scope, message, &schema, node);
    node_set(node, attribute_int(ATTR_version, schema.opset));
    node_insert(node, scope->block, NULL);
    for (size_t i = 0; i < message->n_outputs; i++)
        define(reader, scope, message->outputs[i], node_add_output(node, type_of_kind(TYPE_ANY)));
}

static void read_call(Reader *reader, Scope *scope, const OnnxNode *call,
                      const OnnxFunction *function) {
    size_t output_count = count_present(call->outputs, call->n_outputs);
    if (count_present(call->inputs, call->n_inputs) > function->n_inputs ||
        output_count > function->n_outputs)
        fail(ERROR_INVALID, "function '%s' has only %zu inputs and %zu outputs", function->name,
             function->n_inputs, function->n_outputs);
    Expansion expansion = {function, call, scope, reader->place};
    Scope inner = {.expansion = &expansion, .block = scope->block};
    for (size_t i = 0; i < function->n_inputs; i++)
        map_put_string(reader->scratch, &inner.values, function->inputs[i],
                       look_up(reader, scope, i < call->n_inputs ? call->inputs[i] : ""));
    read_nodes(reader, &inner, function->nodes, function->n_nodes);
    for (size_t i = 0; i < output_count; i++)
        map_put_string(reader->scratch, &scope->values, call->outputs[i],
                       look_up(reader, &inner, function->outputs[i]));
}

static void require_new_names(const Scope *scope, const OnnxNode *node) {
    for (size_t i = 0; i < node->n_outputs; i++)
        if (*node->outputs[i] && map_get_string(&scope->values, node->outputs[i]))
            fail(ERROR_INVALID, "it gives '%s', which is defined already", node->outputs[i]);
}

static void read_nodes(Reader *reader, Scope *scope, OnnxNode **nodes, size_t count) {
    /* The scan in operators.c cannot see how often a function uses a subgraph that it is given. */
    if (++reader->depth > MAX_NESTING || reader->graph->node_count > MAX_GRAPH_NODES)
        fail(ERROR_LIMIT, "functions and subgraphs expand past %d levels or %d nodes", MAX_NESTING,
             MAX_GRAPH_NODES);
    const DebugInfo *place = reader->place;
    onnx_sort_nodes(&reader->sorter, nodes, count);
    for (size_t i = 0; i < count; i++) {
        move_to_node(reader, scope, nodes[i]);
        require_new_names(scope, nodes[i]);
        const OnnxFunction *function = onnx_find_function(&reader->operators, nodes[i]);
        if (function)
            read_call(reader, scope, nodes[i], function);
        else
            read_operator(reader, scope, nodes[i]);
    }
    reader->place = place;
    reader->depth--;
}

/* An input that has an initializer is a weight, and not a parameter. */
static void read_inputs(Reader *reader, Scope *scope, const OnnxGraph *graph,
                        OnnxDimensions *dimensions) {
    Function *function = reader->model.entry;
    Parameter *parameters = NEW_ARRAY(reader->arena, Parameter, graph->n_inputs);
    function->parameters = parameters;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        const OnnxValue *input = graph->inputs[i];
        const char *name = move_to(reader, arena_string(reader->arena, input->name))->text;
        Value *known = map_get_string(&scope->values, name);
        if (!*name || (known && !known->node))
            fail(ERROR_INVALID, "input %zu needs a name of its own", i);
        if (known) {
            state_type(reader, known, input);
            continue;
        }
        dimensions->input = name;
        const Type *type = onnx_type(dimensions, input->type);
        define(reader, scope, input->name, block_add_parameter(scope->block, type));
        parameters[function->parameter_count++] = (Parameter){.name = name, .type = type};
    }
}

/* Only ZipMap gives a sequence of maps, and its tensor stands for that. */
static bool is_zipped(const OnnxType *type) {
    return type && type->sequence && type->sequence->element && type->sequence->element->has_map;
}

static void read_outputs(Reader *reader, Scope *scope, const OnnxGraph *graph,
                         OnnxDimensions *dimensions) {
    for (size_t i = 0; i < graph->n_outputs; i++) {
        const OnnxValue *output = graph->outputs[i];
        const char *name = move_to(reader, arena_string(reader->arena, output->name))->text;
        Value *value = look_up(reader, scope, name);
        if (!value->name || strcmp(value->name, name) != 0) {
            value = emit_identity(reader, scope, value);
            value->name = name;
        }
        const Type *type = is_zipped(output->type)
                               ? type_tensor(reader->arena, DTYPE_F32, RANK_UNKNOWN, NULL)
                               : onnx_type(dimensions, output->type);
        state_type(reader, value, output);
        if (value->node && value->node->op != PRIM_Constant)
            value->type = type;
        block_add_result(scope->block, value);
    }
}

static void read_metadata(Reader *reader, const OnnxModel *model) {
    for (size_t i = 0; i < model->n_properties; i++) {
        const OnnxProperty *property = model->properties[i];
        metadata_set(reader->arena, &reader->model.metadata,
                     (Bytes){property->key.data, property->key.len},
                     (Bytes){property->value.data, property->value.len});
    }
}

static void read_model(void *context) {
    Reader *reader = context;
    const OnnxModel *model = onnx_decode(reader->scratch, &onnx_model__descriptor,
                                         reader->storage.file.bytes, "an ONNX model");
    const OnnxGraph *graph = model->graph;
    if (!graph)
        fail(ERROR_INVALID, "there is no graph: the file is truncated, or is not an ONNX model");
    reader->operators = onnx_operators(reader->scratch, reader->registry, model);

    reader->model.format = FORMAT_ONNX;
    read_metadata(reader, model);
    reader->model.unit = unit_create(reader->arena, reader->source);
    Function *function = unit_add_function(reader->model.unit, "main");
    function->debug = reader->place;
    reader->model.entry = function;
    reader->graph = function->graph;

    Scope scope = {.block = function->graph->body};
    OnnxDimensions dimensions = {.graph = function->graph};
    read_initializers(reader, &scope, graph);
    read_inputs(reader, &scope, graph, &dimensions);
    reader->place = function->debug;
    read_nodes(reader, &scope, graph->nodes, graph->n_nodes);
    dimensions.is_closed = true;
    read_outputs(reader, &scope, graph, &dimensions);
    reader->place = function->debug;
    state_intermediate_types(reader, &scope, graph);
    for (size_t i = 0; i < reader->storage.files.count; i++)
        model_add_file(reader->arena, &reader->model, reader->storage.files.items[i]);
}

Model onnx_read(Arena *arena, Registry *registry, const char *path, const Mapping *file) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Reader reader = {.arena = arena,
                     .scratch = scratch,
                     .registry = registry,
                     .source = NEW(arena, Source),
                     .storage = {scratch, *file, .path = file->owner ? path : NULL},
                     .sorter.arena = scratch};
    reader.source->path = arena_string(arena, path);
    move_to(&reader, NULL);
    Error *error = attempt(read_model, &reader);
    if (error)
        fail_with(debug_locate(error, reader.place));
    guard_release(&guard);
    return reader.model;
}
