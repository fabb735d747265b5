/* What the library needs to load a model, and to look into its modules. */
#include "frontend/parts.h"

#include "evaluator/torch/torch.h"

static void mark_weights(Datum *datum) {
    datum->is_weight = datum->kind == DATUM_TENSOR;
    for (size_t i = 0; i < datum->count; i++)
        mark_weights(&datum->items[i]);
}

NATIVE(load_model) {
    const PartLoader *loader = evaluator->mode.call ? evaluator->mode.call->loader : NULL;
    if (!loader)
        fail(ERROR_UNSUPPORTED,
             "a model can be loaded only while the top level of a script runs, and only by a "
             "script that is itself loaded from a file");
    if (evaluator->speculation)
        fail(ERROR_DYNAMIC, "whether this model is loaded depends on data");
    Datum module = load_part(loader, known_string(evaluator, arguments[0]), arguments[1].string);
    mark_weights(&module);
    Object object = argument_object(evaluator, &module);
    sequence_append(evaluator, evaluator_root(evaluator, ROOT_PARTS), object);
    return object;
}

/* A new dict; an empty one for what is no object. */
NATIVE(named_fields) {
    const SequenceState *fields =
        arguments[0].kind == OBJECT_INSTANCE ? &arguments[0].sequence->state : &(SequenceState){0};
    return make_sequence(evaluator, OBJECT_DICT, fields->items, fields->count);
}

NATIVE(set_field) {
    set_entry(evaluator, arguments[0], arguments[1], arguments[2]);
    return object_none();
}

NATIVE(bound_method) {
    const char *name = known_string(evaluator, arguments[1]);
    const Function *method = find_method(evaluator, arguments[0], name);
    if (!method)
        fail(ERROR_INVALID, "the model has no function '%s'", name);
    Object held = make_sequence(evaluator, OBJECT_TUPLE, arguments, 1);
    return make_callable(evaluator, (Callable){.function = method, .held = held.sequence});
}

const Native part_natives[] = {
    {"prim::load_model", "SS", load_model},
    {"prim::named_fields", "A", named_fields},
    {"prim::set_field", "ASA", set_field},
    {"prim::bound_method", "AS", bound_method},
    {0},
};
