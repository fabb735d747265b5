/* The fields and methods of a script's objects, and the operators that their methods define. */
#include <string.h>

#include "support/memory.h"
#include "transform/evaluator/complex.h"

const Function *find_method(Evaluator *evaluator, Object object, const char *name) {
    if (!has_sequence(object) || !object.sequence->class_name || !evaluator->call)
        return NULL;
    const char *full = arena_format(evaluator->heap, "%s.%s", object.sequence->class_name, name);
    return unit_find_function(evaluator->call->function->unit, full);
}

const Object *find_field(Evaluator *evaluator, Object object, const char *name) {
    if (object.kind == OBJECT_INSTANCE)
        return find_entry(evaluator, object, object_string(name));
    bool is_part = !strcmp(name, "real") || !strcmp(name, "imag");
    if (object.kind == OBJECT_COMPLEX && is_part && is_in_library(evaluator))
        return &object.sequence->state.items[*name == 'r' ? PART_REAL : PART_IMAGINARY];
    const Sequence *tuple = object.kind == OBJECT_TUPLE ? object.sequence : NULL;
    for (size_t i = 0; tuple && tuple->fields && i < tuple->state.count; i++)
        if (!strcmp(tuple->fields[i], name))
            return &tuple->state.items[i];
    return NULL;
}

Object call_member(Evaluator *evaluator, const char *name, const Arguments *arguments) {
    if (arguments->count == arguments->keyword_count)
        fail(ERROR_INVALID, "the method '%s' has no object", name);
    Object object = arguments->items[0];
    const Function *method = find_method(evaluator, object, name);
    if (method)
        return call_function(evaluator, method, arguments);
    const Object *field = find_field(evaluator, object, name);
    if (field) {
        Arguments rest = *arguments;
        rest.items++;
        rest.count--;
        return call_object(evaluator, *field, &rest);
    }
    if (object.kind == OBJECT_INSTANCE)
        fail(ERROR_INVALID, "'%s' has no attribute '%s'", object.sequence->class_name, name);
    bool has_own = object.kind == OBJECT_TENSOR && !evaluator->activation->function->is_library &&
                   find_overloads(evaluator, symbol_in("method", name));
    return call_operator(evaluator, symbol_in(has_own ? "method" : "aten", name), arguments);
}

const Function *special_method(Evaluator *evaluator, Object object, const char *prefix, Symbol op) {
    static const char *const renamed[][2] = {{"div", "truediv"},
                                             {"remainder", "mod"},
                                             {"_set_item", "setitem"},
                                             {"Bool", "bool"},
                                             {"bitwise_not", "invert"}};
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

Object apply_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    for (size_t side = 0; side < 2 && side < arguments->count; side++) {
        Object object = arguments->items[side];
        if (!has_sequence(object) || !object.sequence->class_name ||
            evaluator->activation->function->is_library || (side && arguments->count > 2))
            continue;
        const Function *method = special_method(evaluator, object, side ? "r" : "", op);
        Arguments swapped = {.items = (Object[]){object, arguments->items[0]}, .count = 2};
        if (method)
            return call_function(evaluator, method, side ? &swapped : arguments);
        method = strcmp(symbol_name(op), "ne") ? NULL : find_method(evaluator, object, "__eq__");
        if (method) {
            Object equal = call_function(evaluator, method, side ? &swapped : arguments);
            return object_condition(size_not(evaluator->heap, truth(evaluator, equal)));
        }
    }
    return call_operator(evaluator, op, arguments);
}

/* For C code that holds objects across the call. */
static Size truth_of_call(Evaluator *evaluator, const Function *method, const Object *items,
                          size_t count) {
    evaluator->pins++;
    Object result = call_function(evaluator, method, &(Arguments){.items = items, .count = count});
    evaluator->pins--;
    if (result.kind == OBJECT_INSTANCE)
        fail(ERROR_INVALID, "%s must give a bool or a number", method->name);
    return truth(evaluator, result);
}

Size instance_truth(Evaluator *evaluator, Object instance) {
    const Function *method = find_method(evaluator, instance, "__bool__");
    method = method ? method : find_method(evaluator, instance, "__len__");
    return method ? truth_of_call(evaluator, method, &instance, 1) : size_constant(1);
}

bool try_own_equality(Evaluator *evaluator, Object a, Object b, Size *equal) {
    Object pair[] = {a, b, a};
    for (size_t side = 0; side < 2; side++) {
        const Function *method = find_method(evaluator, pair[side], "__eq__");
        if (method) {
            *equal = truth_of_call(evaluator, method, pair + side, 2);
            return true;
        }
    }
    return false;
}

bool are_of_one_dataclass(const Evaluator *evaluator, Object a, Object b) {
    if (a.kind != OBJECT_INSTANCE || b.kind != OBJECT_INSTANCE || !evaluator->call ||
        strcmp(a.sequence->class_name, b.sequence->class_name) != 0)
        return false;
    const Class *found = unit_find_class(evaluator->call->function->unit, a.sequence->class_name);
    return found && found->field_count;
}
