/* Matches a call's arguments to a function's parameters, and explains a mismatch. */
#include <string.h>

#include "evaluator/control/control.h"

enum { LISTED_OVERLOADS = 8 };

typedef struct {
    Evaluator *evaluator;
    const Function *function;
    Object *parameters;
    bool is_lenient;
    Text *reason;
} Binding;

static bool refuse(const Binding *binding, const char *format, const char *name) {
    if (binding->reason)
        text_format(binding->reason, format, name);
    return false;
}

static bool may_be(const Type *type, TypeKind kind) {
    for (size_t i = 0; type->kind == TYPE_UNION && i < type->element_count; i++)
        if (may_be(type->elements[i], kind))
            return true;
    return type->kind == kind;
}

/* What PyTorch also accepts when nothing fits as it is: a 0-d tensor for a number, an int for a
 * bool, and a range for a list. */
static Object loosen(Evaluator *evaluator, Object object, const Type *type) {
    bool takes_real = may_be(type, TYPE_FLOAT) || may_be(type, TYPE_SCALAR);
    if (object.kind == OBJECT_TENSOR && tensor_type(object)->rank == 0 &&
        (takes_real || (may_be(type, TYPE_INT) && !dtype_is_float(tensor_type(object)->dtype)))) {
        if (tensor_requires_grad(object) && evaluator->builder.tracks_gradients)
            return object;
        return element_of(evaluator, read_tensor(evaluator, object), 0);
    }
    if (object.kind == OBJECT_INT && may_be(type, TYPE_BOOL))
        return object_condition(truth(evaluator, object));
    if (type->kind == TYPE_UNION && type->element_count == 2 &&
        type->elements[1]->kind == TYPE_NONE)
        type = type->elements[0];
    if (type->kind != TYPE_LIST || (object.kind != OBJECT_RANGE && object.kind != OBJECT_ZIP &&
                                    !is_iterator(object) && !is_list_or_tuple(object)))
        return object;
    ObjectVector items = items_of(evaluator, object);
    Object list = make_sequence(evaluator, OBJECT_LIST, items.items, items.count);
    for (size_t i = 0; i < items.count && type->element_count; i++)
        list.sequence->state.items[i] = loosen(evaluator, items.items[i], type->elements[0]);
    return list;
}

/* As in Python, the annotations of a user's own function bind nothing. */
static bool accept(const Binding *binding, const Parameter *parameter, Object *object) {
    const Function *function = binding->function;
    if (!function->is_library && function->unit && function->unit->source &&
        binding->evaluator->mode.call &&
        function->unit == binding->evaluator->mode.call->function->unit)
        return true;
    *object = settle_for_type(binding->evaluator, *object, parameter->type, false);
    if (object_fits(*object, parameter->type, false))
        return true;
    *object = option_as_declared(binding->evaluator, *object, parameter->type);
    if (object_fits(*object, parameter->type, false))
        return true;
    /* The schema of a host's operator may declare an option as its code. */
    if (function->has_host_schema &&
        object_fits(option_as_code(binding->evaluator, *object), parameter->type, false))
        return true;
    if (binding->is_lenient) {
        Object loosened = loosen(binding->evaluator, *object, parameter->type);
        if (object_fits(loosened, parameter->type, false)) {
            *object = loosened;
            return true;
        }
    }
    if (binding->reason)
        text_format(binding->reason, "'%s' must be %s, not %s", parameter->name,
                    type_string(binding->evaluator->heap, parameter->type),
                    object_describe(binding->evaluator, *object));
    return false;
}

static bool bind_positions(const Binding *binding, const Object *items, size_t count) {
    const Function *function = binding->function;
    size_t used = 0;
    for (size_t i = 0; i < function->parameter_count; i++) {
        const Parameter *parameter = &function->parameters[i];
        Object *bound = &binding->parameters[i];
        *bound = (Object){0};
        if (parameter->variadic) {
            *bound = make_sequence(binding->evaluator, OBJECT_TUPLE, count ? items + used : NULL,
                                   count - used);
            for (size_t j = 0; used < count; used++, j++)
                if (!accept(binding, parameter, &bound->sequence->state.items[j]))
                    return false;
        } else if (used < count && !parameter->gathers_keywords &&
                   (!parameter->keyword_only || binding->is_lenient)) {
            *bound = items[used++];
            if (!bound->kind)
                return refuse(binding, "'%s' is given a variable that has no value",
                              parameter->name);
            /* An absent ONNX input, or None in IR text, takes the default. */
            if (bound->kind == OBJECT_NONE && binding->is_lenient && parameter->default_value &&
                !object_fits(*bound, parameter->type, false))
                *bound = (Object){0};
            else if (!accept(binding, parameter, bound))
                return false;
        }
    }
    return used == count || refuse(binding, "%s", "there are too many arguments");
}

static size_t parameter_named(const Function *function, const char *name) {
    /* PyTorch also knows these parameters by NumPy's names, or by those of its Python functions. */
    static const char *const synonyms[][2] = {
        {"input", "self"}, {"x", "self"}, {"A", "self"}, {"axis", "dim"}, {"keepdims", "keepdim"}};
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!function->parameters[i].variadic && !function->parameters[i].gathers_keywords &&
            !strcmp(function->parameters[i].name, name))
            return i;
    for (size_t i = 0; function->is_library && i < sizeof synonyms / sizeof *synonyms; i++)
        if (!strcmp(name, synonyms[i][0]))
            return parameter_named(function, synonyms[i][1]);
    return SIZE_MAX;
}

/* Makes the dict of `**keywords` from those that name no parameter. */
static bool gather_keywords(const Binding *binding, const Arguments *arguments, Object *dict) {
    Arena *heap = binding->evaluator->heap;
    size_t first = arguments->count - arguments->keyword_count;
    ObjectVector entries = {0};
    Map names = {0};
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        const char *name = arguments->keywords[i];
        if (parameter_named(binding->function, name) != SIZE_MAX)
            continue;
        if (map_get_string(&names, name))
            return refuse(binding, "'%s' is given twice", name);
        map_put_string(heap, &names, name, name);
        PUSH(heap, entries, object_string(name));
        PUSH(heap, entries, arguments->items[first + i]);
    }
    *dict = make_sequence(binding->evaluator, OBJECT_DICT, entries.items, entries.count);
    return true;
}

bool bind_arguments(Evaluator *evaluator, const Function *function, const Arguments *arguments,
                    bool by_position, Object *parameters, Text *reason) {
    Binding binding = {evaluator, function, parameters, by_position, reason};
    size_t positional = arguments->count - arguments->keyword_count;
    if (!bind_positions(&binding, arguments->items, positional))
        return false;
    size_t count = function->parameter_count;
    bool gathers = count && function->parameters[count - 1].gathers_keywords;
    if (gathers && !gather_keywords(&binding, arguments, &parameters[count - 1]))
        return false;
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        const char *name = arguments->keywords[i];
        size_t index = parameter_named(function, name);
        if (index == SIZE_MAX && gathers)
            continue;
        if (index == SIZE_MAX)
            return refuse(&binding, "there is no parameter '%s'", name);
        if (parameters[index].kind)
            return refuse(&binding, "'%s' is given twice", name);
        parameters[index] = arguments->items[positional + i];
        if (!accept(&binding, &function->parameters[index], &parameters[index]))
            return false;
    }
    for (size_t i = 0; i < function->parameter_count; i++) {
        const Parameter *parameter = &function->parameters[i];
        if (!parameters[i].kind && arguments->version && !strcmp(parameter->name, "output_count"))
            parameters[i] = object_int((int64_t)arguments->output_count);
        if (!parameters[i].kind && !parameter->default_value)
            return refuse(&binding, "'%s' is missing", parameter->name);
    }
    return true;
}

static void print_call(Evaluator *evaluator, Text *text, Symbol op, const Arguments *arguments) {
    size_t positional = arguments->count - arguments->keyword_count;
    text_format(text, "%s(", symbol_text(op));
    for (size_t i = 0; i < arguments->count; i++) {
        text_append(text, i ? ", " : "");
        if (i >= positional)
            text_format(text, "%s=", arguments->keywords[i - positional]);
        text_append(text, object_describe(evaluator, arguments->items[i]));
    }
    text_append(text, ")");
}

void fail_to_match(Evaluator *evaluator, Symbol op, const Overload *overloads,
                   const Arguments *arguments) {
    for (size_t i = 0; i < arguments->count; i++)
        settle_choice(evaluator, arguments->items[i]); /* another kind may have matched */
    const char *name = symbol_name(op);
    size_t length = strlen(name);
    for (size_t i = 0; i < arguments->count; i++)
        if (is_complex_tensor(arguments->items[i]))
            fail(ERROR_UNSUPPORTED, "%s does not take complex tensors in this form",
                 symbol_text(op));
    if (!overloads && symbol_is_in(op, "functional"))
        overloads = find_overloads(evaluator, symbol_in("aten", name));
    if (!overloads && length && name[length - 1] == '_')
        overloads = find_overloads(
            evaluator, symbol_in("aten", arena_substring(evaluator->heap, name, length - 1)));
    Text text = {.arena = evaluator->heap};
    text_append(&text, overloads ? "cannot call " : "there is no operator ");
    print_call(evaluator, &text, op, arguments);
    int listed = 0;
    for (const Overload *overload = overloads; overload && listed < LISTED_OVERLOADS;
         overload = overload->next) {
        const Function *function = overload->function;
        if (arguments->version && function->since_version > arguments->version)
            continue;
        Text reason = {.arena = evaluator->heap};
        bind_arguments(evaluator, function, arguments, false,
                       NEW_ARRAY(evaluator->heap, Object, function->parameter_count), &reason);
        if (!strstr(text_string(&text), text_string(&reason)))
            text_format(&text, "%s%s", listed++ ? "; or " : ": ", text_string(&reason));
    }
    const Activation *activation = evaluator->activation;
    uint32_t line;
    uint32_t column;
    if (activation && activation->function->is_library &&
        debug_position(activation->node->debug, &line, &column))
        text_format(&text, " (from %s:%u)", activation->node->debug->source->path, line);
    fail(overloads ? ERROR_INVALID : ERROR_UNSUPPORTED, "%s", text_string(&text));
}
