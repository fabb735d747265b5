#include "evaluator/ahead.h"

#include <string.h>

#include "ir/builder.h"

/* `name` is the declared one, or NULL. */
static Size named_size(ModelBuilder *builder, const char *name, const char *input, int axis) {
    name = name ? name : arena_format(builder->arena, "%s.size(%d)", input, axis);
    const Size *size = map_get_string(&builder->sizes_by_name, name);
    if (size)
        return *size;
    Range range = {builder->assumptions.excludes_empty, MAX_TENSOR_BYTES};
    Size fresh = graph_add_variable(builder->model.graph, name, range, true);
    map_put_string(builder->arena, &builder->sizes_by_name, name,
                   COPY_ARRAY(builder->arena, Size, &fresh, 1));
    return fresh;
}

static Datum add_parameter(ModelBuilder *builder, const char *name, DatumKind kind,
                           const Type *type) {
    InputKind passing = kind == DATUM_TENSOR ? INPUT_TENSOR : INPUT_NUMBER;
    PUSH(builder->arena, builder->model.inputs,
         (AotInput){name, passing, builder->parameter_count, dtype_is_complex(type->dtype), NULL});
    return (Datum){.kind = kind, .type = type, .slot = builder->parameter_count++};
}

static Datum add_number(ModelBuilder *builder, const char *name, DatumKind kind, DType dtype) {
    if (kind != DATUM_INT || !builder->assumptions.ints_are_sizes)
        return add_parameter(builder, name, kind, type_tensor(builder->arena, dtype, 0, NULL));
    Graph *graph = builder->model.graph;
    PUSH(builder->arena, builder->model.inputs,
         (AotInput){name, INPUT_VARIABLE, graph->variables.count, false, NULL});
    Range any = {INT64_MIN, INT64_MAX};
    return (Datum){.kind = kind, .integer = graph_add_variable(graph, name, any, true)};
}

static Datum add_tensor(ModelBuilder *builder, const char *name, const Type *declared) {
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < declared->rank; axis++) {
        sizes[axis] = declared->sizes[axis];
        if (!size_is_constant(sizes[axis]) || sizes[axis].constant < 0)
            sizes[axis] = named_size(builder, size_name(sizes[axis]), name, axis);
    }
    return add_parameter(builder, name, DATUM_TENSOR,
                         type_tensor(builder->arena, declared->dtype, declared->rank, sizes));
}

const char *item_path(Arena *arena, const char *name, const Datum *container, size_t index) {
    const char *field = container->fields ? container->fields[index] : NULL;
    if (container->kind == DATUM_DICT && index % 2)
        field = container->items[index - 1].string;
    if (!name)
        return field;
    int64_t position = (int64_t)index;
    if (container->kind == DATUM_DICT)
        position = container->items[index - index % 2].integer.constant;
    return field ? arena_format(arena, "%s.%s", name, field)
                 : arena_format(arena, "%s.%ld", name, position);
}

Datum model_add_argument(ModelBuilder *builder, const char *name, const Datum *given) {
    if (given->kind == DATUM_TENSOR)
        return add_tensor(builder, name, type_of_tensor(builder->arena, given->tensor));
    Datum copy = *given;
    copy.items = NEW_ARRAY(builder->arena, Datum, given->count);
    for (size_t i = 0; i < given->count; i++)
        copy.items[i] = model_add_argument(builder, item_path(builder->arena, name, given, i),
                                           &given->items[i]);
    return copy;
}

Datum model_add_tensor(ModelBuilder *builder, const char *name, const Type *type) {
    return add_parameter(builder, name, DATUM_TENSOR, type);
}

Datum model_add_declared(ModelBuilder *builder, const char *name, const Type *type) {
    if (type->kind == TYPE_BOOL)
        return add_number(builder, name, DATUM_BOOL, DTYPE_BOOL);
    if (type->kind == TYPE_INT)
        return add_number(builder, name, DATUM_INT, DTYPE_I64);
    if (type->kind == TYPE_FLOAT)
        return add_number(builder, name, DATUM_FLOAT, DTYPE_F64);
    if (type->kind == TYPE_COMPLEX)
        return add_tensor(builder, name, type_tensor(builder->arena, DTYPE_C128, 0, NULL));
    if (type->kind == TYPE_TENSOR && type->dtype != DTYPE_UNKNOWN && type->rank != RANK_UNKNOWN)
        return add_tensor(builder, name, type);
    if (type->kind != TYPE_TUPLE || !type->element_count)
        return (Datum){.kind = DATUM_MISSING};
    Datum tuple = {.kind = DATUM_TUPLE, .count = type->element_count};
    tuple.items = NEW_ARRAY(builder->arena, Datum, tuple.count);
    for (size_t i = 0; i < tuple.count; i++) {
        tuple.items[i] = model_add_declared(builder, item_path(builder->arena, name, &tuple, i),
                                            type->elements[i]);
        if (tuple.items[i].kind == DATUM_MISSING)
            return tuple.items[i];
    }
    return tuple;
}

bool model_uses_assumptions(const ModelBuilder *builder) {
    bool takes_ints = false;
    for (size_t i = 0; i < builder->model.inputs.count; i++)
        takes_ints |= builder->model.inputs.items[i].kind == INPUT_VARIABLE;
    return (takes_ints || !builder->assumptions.ints_are_sizes) &&
           (builder->sizes_by_name.count || !builder->assumptions.excludes_empty);
}

Value *result_value(const Graph *graph, const Datum *leaf) {
    Builder builder = {.block = graph->body};
    if (leaf->type)
        return builder.block->end->inputs[leaf->slot];
    if (leaf->kind == DATUM_TENSOR)
        return build_constant(&builder, leaf->tensor);
    if (leaf->kind == DATUM_FLOAT)
        return build_real(&builder, DTYPE_F64, leaf->real);
    Value *integer = build_size(&builder, leaf->integer);
    return leaf->kind == DATUM_BOOL ? build_cast(&builder, integer, DTYPE_BOOL) : integer;
}

static const char *result_name(const ModelBuilder *builder, const Value *source) {
    bool is_readable =
        source->name && !builder->has_generated_names && !is_numbered(source->name, "_");
    return is_readable ? source->name : NULL;
}

/* `sources` are the source values that gave the datum's items, if they are at hand. */
static void flatten_result(ModelBuilder *builder, ValueVector *values, const Datum *datum,
                           const char *name, const Node *sources) {
    if (datum->kind == DATUM_NONE || datum->kind == DATUM_STRING)
        return;
    if (datum->kind < DATUM_LIST) {
        PUSH(builder->arena, *values, result_value(builder->model.graph, datum));
        PUSH(builder->arena, builder->model.outputs, (AotOutput){name, datum->is_complex});
    }
    bool is_dict = datum->kind == DATUM_DICT;
    for (size_t i = is_dict; i < datum->count; i += 1 + is_dict) {
        const char *item = item_path(builder->arena, name, datum, i);
        if (!item && sources && sources->input_count == datum->count)
            item = result_name(builder, sources->inputs[i]);
        flatten_result(builder, values, &datum->items[i], item, NULL);
    }
}

void model_set_outputs(ModelBuilder *builder, const Candidate *candidate) {
    Graph *graph = builder->model.graph = candidate->specialization.graph;
    Node *end = graph->body->end;
    const Node *sources = candidate->call.function->graph->body->end;
    const Value *only = sources->input_count == 1 ? sources->inputs[0] : NULL;
    if (only)
        sources = value_op(only) == PRIM_TupleConstruct ? only->node : NULL;
    ValueVector values = {0};
    const Datum *result = &candidate->specialization.result;
    flatten_result(builder, &values, candidate->call.derivatives ? result->items : result,
                   only && !sources ? result_name(builder, only) : NULL, sources);
    for (size_t i = 1; candidate->call.derivatives && i < result->count; i++)
        flatten_result(builder, &values, &result->items[i], NULL, NULL);
    for (size_t i = 0; i < graph->updates.count; i++) {
        PUSH(builder->arena, values, end->inputs[graph->updates.items[i].output]);
        graph->updates.items[i].output = values.count - 1;
    }
    while (end->input_count)
        node_remove_input(end, end->input_count - 1);
    for (size_t i = 0; i < values.count; i++)
        block_add_result(graph->body, values.items[i]);
}
