/* The fields and methods of a script's objects, and the operators that their methods define. */
#include <string.h>

#include "evaluator/control/control.h"
#include "support/memory.h"

/* `part` is "getter" or "setter". */
static const Function *find_accessor(Evaluator *evaluator, Object object, const char *name,
                                     const char *part) {
    if (!has_sequence(object) || !object.sequence->class_name || !evaluator->mode.call)
        return NULL;
    return unit_find_function(
        evaluator->mode.call->function->unit,
        arena_format(evaluator->heap, "<%s.%s %s>", object.sequence->class_name, name, part));
}

/* In TorchScript, and so in IR text, an attribute is never a method that takes only its object. */
static bool is_property(Evaluator *evaluator, Object object, const char *name,
                        const Function *method) {
    const Function *reader = evaluator->activation->function;
    if (method)
        return !reader->is_eager && method->parameter_count < 2;
    if (reader->is_eager && (is_number(object) || object.kind == OBJECT_TUPLE))
        return !is_one_of(name, "bit_length is_integer count index numel");
    if (object.kind == OBJECT_INSTANCE || !is_any_tensor(object))
        return object.kind != OBJECT_LIST && object.kind != OBJECT_DICT &&
               object.kind != OBJECT_STRING;
    bool is_marked = !reader->is_eager || reader->is_library;
    for (const Overload *overload = find_overloads(evaluator, symbol_in("aten", name)); overload;
         overload = overload->next)
        is_marked |= overload->function->is_property;
    return is_marked;
}

static bool has_method(Evaluator *evaluator, Object object, const char *name) {
    const char *plain = arena_substring(evaluator->heap, name, strlen(name) - ends_with(name, "_"));
    return is_one_of(name, "append insert pop clear keys values items format") ||
           find_overloads(evaluator, symbol_in("aten", name)) ||
           (is_any_tensor(object) && (find_overloads(evaluator, symbol_in("aten", plain)) ||
                                      find_overloads(evaluator, symbol_in("method", name))));
}

Object get_attribute(Evaluator *evaluator, const char *name, Object object) {
    const Object *field = find_field(evaluator, object, name);
    if (field)
        return *field;
    bool is_device = object.kind == OBJECT_STRING && !strcmp(object.string, "cpu");
    if (is_device && is_one_of(name, "type index"))
        return strcmp(name, "type") ? object_none() : object;
    Arguments alone = {.items = &object, .count = 1};
    const Function *getter = find_accessor(evaluator, object, name, "getter");
    if (getter)
        return call_function(evaluator, getter, &alone);
    const Function *method = find_method(evaluator, object, name);
    if (is_property(evaluator, object, name, method))
        return call_member(evaluator, name, &alone);
    if (!method && (!has_method(evaluator, object, name) || !strcmp(name, "value")))
        return call_member(evaluator, name, &alone);
    return make_callable(
        evaluator, (Callable){.function = method,
                              .op = method ? SYMBOL_NONE : symbol_in("aten", name),
                              .held = make_sequence(evaluator, OBJECT_TUPLE, &object, 1).sequence});
}

void set_attribute(Evaluator *evaluator, const char *name, Object object, Object value) {
    Arguments pair = {.items = (Object[]){object, value}, .count = 2};
    const Function *setter = find_accessor(evaluator, object, name, "setter");
    if (setter)
        call_function(evaluator, setter, &pair);
    else if (object.kind == OBJECT_INSTANCE && find_field(evaluator, object, "<frozen>"))
        fail(ERROR_INVALID, "cannot assign to '%s' of a frozen dataclass", name);
    else if (object.kind == OBJECT_INSTANCE && !is_wide_int(object))
        set_entry(evaluator, object, object_string(name), value);
    else
        call_operator(evaluator, symbol_in("aten", arena_format(evaluator->heap, "_set_%s", name)),
                      &pair);
}

Object call_member(Evaluator *evaluator, const char *name, const Arguments *arguments) {
    if (arguments->count == arguments->keyword_count)
        fail(ERROR_INVALID, "the method '%s' has no object", name);
    Object object = arguments->items[0];
    const Object *field = find_field(evaluator, object, name);
    const Function *method = find_method(evaluator, object, name);
    if (!method && !strcmp(name, "__call__")) /* a class without a `forward` has it as that */
        method = find_method(evaluator, object, "forward");
    if (method && !(field && evaluator->activation->function->is_eager))
        return call_function(evaluator, method, arguments);
    if (field || find_accessor(evaluator, object, name, "getter")) {
        Arguments rest = *arguments;
        rest.items++;
        rest.count--;
        evaluator->pins++;
        Object callee = field ? *field : get_attribute(evaluator, name, object);
        evaluator->pins--;
        return call_object(evaluator, callee, &rest);
    }
    if (object.kind == OBJECT_INSTANCE && follows_python(evaluator) &&
        is_one_of(name, "to cpu float double half bfloat16 eval train parameters named_parameters "
                        "buffers named_buffers requires_grad_ module function"))
        return call_operator(
            evaluator, symbol_in("builtin", arena_format(evaluator->heap, "_module_%s", name)),
            arguments);
    if (object.kind == OBJECT_INSTANCE && !is_generator(object))
        fail(ERROR_INVALID, "'%s' has no attribute '%s'", object.sequence->class_name, name);
    if (object.kind == OBJECT_DICT && arguments->count == 1 && follows_python(evaluator) &&
        !is_in_library(evaluator) && is_one_of(name, "keys values items"))
        return make_dict_view(evaluator, object, name);
    if (object.member) {
        /* A method of str or int may give its object back, which is then a plain value. */
        Object *items = COPY_ARRAY(evaluator->heap, Object, arguments->items, arguments->count);
        items[0] = with_label(object, "");
        Arguments plain = *arguments;
        plain.items = items;
        return call_pinned_operator(evaluator, symbol_in("aten", name), &plain);
    }
    bool has_own = object.kind == OBJECT_TENSOR && !evaluator->activation->function->is_library &&
                   find_overloads(evaluator, symbol_in("method", name));
    return call_operator(evaluator, symbol_in(has_own ? "method" : "aten", name), arguments);
}

const Function *special_method(Evaluator *evaluator, Object object, const char *prefix, Symbol op) {
    static const char *const renamed[][2] = {{"div", "truediv"},       {"remainder", "mod"},
                                             {"_set_item", "setitem"}, {"Bool", "bool"},
                                             {"positive", "pos"},      {"bitwise_not", "invert"}};
    if (!has_sequence(object) || !object.sequence->class_name)
        return NULL;
    const char *name = symbol_name(op);
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        name = strcmp(name, renamed[i][0]) ? name : renamed[i][1];
    name += strspn(name, "_");
    return find_method(
        evaluator, object,
        arena_format(evaluator->heap, "__%s%.*s__", prefix, (int)strcspn(name, "_"), name));
}

/* What the right operand defines for the operator: `__radd__` for `+`, and `__gt__` for `<`. */
static const Function *reflected_method(Evaluator *evaluator, Object object, Symbol op) {
    static const char *const mirrors[][2] = {{"lt", "__gt__"}, {"gt", "__lt__"}, {"le", "__ge__"},
                                             {"ge", "__le__"}, {"eq", "__eq__"}, {"ne", "__ne__"}};
    for (size_t i = 0; i < COUNT_OF(mirrors); i++)
        if (!strcmp(symbol_name(op), mirrors[i][0]))
            return find_method(evaluator, object, mirrors[i][1]);
    return special_method(evaluator, object, "r", op);
}

/* Whether Python asks the right operand first, since its class derives from that of the left. The
 * script compiler says so with a method named like "<__radd__ before Base>". */
static bool right_goes_first(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    const Object *pair = arguments->items;
    if (arguments->count != 2 || pair[0].kind != OBJECT_INSTANCE || pair[1].kind != OBJECT_INSTANCE)
        return false;
    const Function *own = reflected_method(evaluator, pair[1], op);
    return own && find_method(evaluator, pair[1],
                              arena_format(evaluator->heap, "<%s before %s>",
                                           own->name + strlen(pair[1].sequence->class_name) + 1,
                                           pair[0].sequence->class_name));
}

/* The label of the first operand that is a flag, or NULL. */
static const char *flag_label(const Evaluator *evaluator, const Arguments *arguments) {
    for (size_t i = 0; i < arguments->count && is_integral(arguments->items[i]); i++) {
        const char *label = member_label(evaluator, arguments->items[i]);
        if (*label == 'f' || *label == 'i')
            return is_integral(arguments->items[arguments->count - 1]) ? label : NULL;
    }
    return NULL;
}

/* `|`, `&`, `^` and `~` of flags give flags. */
static Object combine_flags(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    const char *label = flag_label(evaluator, arguments);
    const Function *inversion =
        arguments->count == 1 ? find_method(evaluator, arguments->items[0], "__invert__") : NULL;
    Object result = inversion ? call_function(evaluator, inversion, arguments)
                              : call_operator(evaluator, op, arguments);
    return with_label(result, arena_substring(evaluator->heap, label, strcspn(label, ".")));
}

/* An archive's ModuleList or ModuleDict has no __getitem__, and holds its modules as fields. */
static bool indexes_modules(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    return arguments->count == 2 && arguments->items[0].kind == OBJECT_INSTANCE &&
           op == symbol_in("aten", "__getitem__") &&
           starts_with(arguments->items[0].sequence->class_name, "__torch__.") &&
           !find_method(evaluator, arguments->items[0], "__getitem__");
}

static Object submodule_at(Evaluator *evaluator, Object container, Object key) {
    bool is_named = key.kind == OBJECT_STRING;
    Object modules = make_sequence(evaluator, is_named ? OBJECT_DICT : OBJECT_LIST, NULL, 0);
    const SequenceState *fields = &container.sequence->state;
    for (size_t i = 0; i < fields->count; i += 2) {
        if (fields->items[i + 1].kind != OBJECT_INSTANCE)
            continue;
        if (is_named)
            sequence_append(evaluator, modules, fields->items[i]);
        sequence_append(evaluator, modules, fields->items[i + 1]);
    }
    return call_named(evaluator, "aten::__getitem__", (Object[]){modules, key}, 2);
}

/* Of the library, only Python's built-ins use an object's own methods, and only to walk it. */
static bool asks_objects(const Evaluator *evaluator, Symbol op) {
    const Function *function = evaluator->activation->function;
    return !function->is_library ||
           (function->is_python_builtin && is_one_of(symbol_name(op), "len __getitem__"));
}

Object apply_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    if (indexes_modules(evaluator, op, arguments))
        return submodule_at(evaluator, arguments->items[0], arguments->items[1]);
    if (flag_label(evaluator, arguments) &&
        is_one_of(symbol_name(op), "__or__ __and__ __xor__ bitwise_not"))
        return combine_flags(evaluator, op, arguments);
    for (size_t side = right_goes_first(evaluator, op, arguments);
         side < 2 && side < arguments->count; side++) {
        Object object = arguments->items[side];
        if (!has_sequence(object) || !object.sequence->class_name || !asks_objects(evaluator, op) ||
            (side && arguments->count > 2))
            continue;
        const Function *method = side ? reflected_method(evaluator, object, op)
                                      : special_method(evaluator, object, "", op);
        Arguments swapped = {.items = (Object[]){object, arguments->items[0]}, .count = 2};
        if (method)
            return call_function(evaluator, method, side ? &swapped : arguments);
        method = strcmp(symbol_name(op), "ne") ? NULL : find_method(evaluator, object, "__eq__");
        if (method) {
            Object equal = call_function(evaluator, method, side ? &swapped : arguments);
            return object_condition(size_not(evaluator->heap, truth(evaluator, equal)));
        }
    }
    if (!follows_python(evaluator) || !arguments->count || arguments->count > 2 ||
        arguments->keyword_count)
        return call_operator(evaluator, op, arguments);
    Object operands[] = {arguments->items[0], arguments->items[arguments->count - 1]};
    /* A choice comes back here once for each of its kinds. */
    if (is_number(operands[0]) && is_number(operands[1]) &&
        (operands[0].choice || operands[1].choice))
        return call_operator(evaluator, op, arguments);
    for (int i = 0; i < 2; i++)
        if (is_wide_int(operands[!i]))
            operands[i] = settle_choice(evaluator, operands[i]);
    Arguments exact = *arguments;
    exact.items = operands;
    Object result;
    return try_exact_arithmetic(evaluator, op, operands, exact.count, &result)
               ? result
               : call_operator(evaluator, op, &exact);
}
