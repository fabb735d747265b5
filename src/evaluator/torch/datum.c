/* Objects to and from the trees that callers pass. */
#include "evaluator/torch/torch.h"

Object placeholder_object(Evaluator *evaluator, const Datum *placeholder, Value *value) {
    return placeholder->kind == DATUM_TENSOR ? make_tensor(evaluator, value)
                                             : element_of(evaluator, value, 0);
}

Object view_as_complex(Evaluator *evaluator, Object pairs) {
    bool tracks = evaluator->builder.tracks_gradients;
    evaluator->builder.tracks_gradients = true;
    Object view = call_named(evaluator, "helper::complex_view", &pairs, 1);
    evaluator->builder.tracks_gradients = tracks;
    return view;
}

Object object_from_datum(Evaluator *evaluator, const Datum *datum,
                         Object (*leaf)(Evaluator *evaluator, const Datum *datum, void *context),
                         void *context) {
    if (datum->count && datum->kind <= DATUM_FLOAT) {
        Datum wide = *datum;
        wide.count = 0;
        Object parts[] = {object_from_datum(evaluator, &wide, leaf, context), {0}, {0}};
        for (size_t i = 0; i < datum->count; i++)
            parts[i + 1] = object_from_datum(evaluator, &datum->items[i], leaf, context);
        return make_choice(evaluator, parts[1].size, parts[0], parts[2]);
    }
    if (datum->type || datum->kind == DATUM_TENSOR)
        return leaf(evaluator, datum, context);
    switch (datum->kind) {
    case DATUM_MISSING:
        return (Object){0};
    case DATUM_NONE:
        return object_none();
    case DATUM_BOOL:
        return object_condition(datum->integer);
    case DATUM_INT:
        return object_size(datum->integer);
    case DATUM_FLOAT:
        return object_real(datum->real);
    case DATUM_STRING:
        return object_string(datum->string);
    default:
        break;
    }
    static const ObjectKind kinds[] = {[DATUM_LIST] = OBJECT_LIST,
                                       [DATUM_TUPLE] = OBJECT_TUPLE,
                                       [DATUM_DICT] = OBJECT_DICT,
                                       [DATUM_OBJECT] = OBJECT_INSTANCE};
    const Object *known =
        datum->identity ? map_get(&evaluator->inputs_by_source, datum->identity) : NULL;
    if (known)
        return *known;
    Object object =
        make_sequence(evaluator, datum->is_complex ? OBJECT_COMPLEX : kinds[datum->kind], NULL, 0);
    if (datum->identity)
        map_put(evaluator->arena, &evaluator->inputs_by_source, datum->identity,
                COPY_ARRAY(evaluator->arena, Object, &object, 1));
    object.sequence->class_name = datum->is_complex ? NULL : datum->class_name;
    object.sequence->fields = object.kind == OBJECT_TUPLE ? datum->fields : NULL;
    for (size_t i = 0; i < datum->count; i++) {
        if (datum->kind == DATUM_OBJECT)
            sequence_append(evaluator, object, object_string(datum->fields[i]));
        sequence_append(evaluator, object,
                        object_from_datum(evaluator, &datum->items[i], leaf, context));
    }
    return object;
}

Datum datum_to_fill(Evaluator *evaluator, Arena *arena, Object container, const Object **items) {
    const Sequence *sequence = container.sequence;
    Datum datum = {.kind = container.kind == OBJECT_TUPLE      ? DATUM_TUPLE
                           : container.kind == OBJECT_DICT     ? DATUM_DICT
                           : container.kind == OBJECT_INSTANCE ? DATUM_OBJECT
                                                               : DATUM_LIST,
                   .class_name = sequence->class_name,
                   .fields = sequence->fields};
    ObjectVector all = {sequence->state.items, sequence->state.count, 0};
    if (datum.kind == DATUM_OBJECT) {
        const char **fields = NEW_ARRAY(arena, const char *, all.count / 2);
        for (size_t i = 0; i < all.count / 2; i++)
            fields[i] = arena_string(arena, all.items[2 * i].string);
        datum.fields = fields;
        all = items_of(evaluator, dict_part(evaluator, container, 1));
    } else if (datum.kind != DATUM_DICT) {
        all = items_of(evaluator, container);
    }
    datum.count = all.count;
    datum.items = NEW_ARRAY(arena, Datum, all.count);
    *items = all.items;
    return datum;
}

typedef struct {
    Evaluator *evaluator;
    Arena *arena;
    ValueVector *values;
    bool is_for_host;
    size_t count;
} Export;

static Datum export_object(Export *export, Object object, int depth);

static Datum export_sequence(Export *export, Object object, int depth) {
    refuse_table(object, "returned; return tensors of its keys and values");
    const Object *items;
    Datum datum = datum_to_fill(export->evaluator, export->arena, object, &items);
    for (size_t i = 0; i < datum.count; i++)
        datum.items[i] = export_object(export, items[i], depth + 1);
    return datum;
}

static Datum export_complex(Export *export, Object object, int depth) {
    Builder *builder = &export->evaluator->builder;
    bool tracks = builder->tracks_gradients;
    builder->tracks_gradients = true;
    if (export->is_for_host)
        object = call_named(export->evaluator, "helper::pairs_to_read", &object, 1);
    else
        object.kind = OBJECT_TUPLE;
    builder->tracks_gradients = tracks;
    Datum datum = export_object(export, object, depth);
    datum.is_complex = true;
    return datum;
}

/* An object's result has one type, which is the wider. */
static Datum export_choice(Export *export, Object number, int depth) {
    Evaluator *evaluator = export->evaluator;
    if (is_ahead_of_time(evaluator))
        return export_object(export, widen_exactly(evaluator, number), depth);
    Choice choice = choice_of(evaluator, number);
    Datum datum = export_object(export, choice.wide, depth);
    datum.count = 2;
    datum.items = NEW_ARRAY(export->arena, Datum, datum.count);
    datum.items[0] = export_object(export, object_condition(choice.condition), depth);
    datum.items[1] = export_object(export, choice.narrow, depth);
    return datum;
}

static Datum export_object(Export *export, Object object, int depth) {
    static const DatumKind kinds[] = {
        [OBJECT_NONE] = DATUM_NONE,     [OBJECT_BOOL] = DATUM_BOOL,
        [OBJECT_INT] = DATUM_INT,       [OBJECT_FLOAT] = DATUM_FLOAT,
        [OBJECT_STRING] = DATUM_STRING, [OBJECT_TENSOR] = DATUM_TENSOR};
    Evaluator *evaluator = export->evaluator;
    if (depth > MAX_NESTING || ++export->count > MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "the result is nested more than %d deep, or has more than %d items",
             MAX_NESTING, MAX_LIST_LENGTH);
    object = option_as_code(evaluator, enum_value(object) ? *enum_value(object) : object);
    if (is_wide_int(object))
        fail(ERROR_LIMIT, "a result is an int that needs more than 64 bits");
    if (is_iterator(object))
        object = call_named(evaluator, "helper::drained", &object, 1);
    if (object.kind == OBJECT_COMPLEX)
        return export_complex(export, object, depth);
    object = resolve_choice(evaluator, object);
    if (object.choice && is_number(object))
        return export_choice(export, object, depth);
    if (has_sequence(object))
        return export_sequence(export, object, depth);
    if (object.kind == OBJECT_UNDEFINED || object.kind > OBJECT_TENSOR)
        fail(ERROR_INVALID, "%s cannot be a result", object_describe(evaluator, object));
    Datum datum = {.kind = kinds[object.kind]};
    if (object.kind == OBJECT_STRING) {
        datum.string = arena_string(export->arena, known_string(evaluator, object));
    } else if (is_constant_number(object)) {
        datum.integer = is_integral(object) ? object.size : size_constant(0);
        datum.real = constant_real(object);
    } else if (object.kind != OBJECT_NONE) {
        Value *value = natural_value(evaluator, object);
        /* Operators with a rule of their own export their operands, which they pin. */
        if (value->requires_grad && !evaluator->activation && !evaluator->pins)
            value = guard_history(evaluator, value);
        datum.type = value->type;
        datum.slot = export->values->count;
        datum.requires_grad = value->requires_grad;
        PUSH(export->arena, *export->values, value);
    }
    return datum;
}

Datum datum_from_object(Evaluator *evaluator, Arena *arena, Object object, ValueVector *values) {
    return export_object(&(Export){evaluator, arena, values, false, 0}, object, 0);
}

Datum result_from_object(Evaluator *evaluator, Arena *arena, Object object, ValueVector *values) {
    return export_object(&(Export){evaluator, arena, values, true, 0}, object, 0);
}
