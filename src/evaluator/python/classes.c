/* Finds the methods and fields of a script's objects. */
#include <string.h>

#include "evaluator/python/python.h"

/* A member of an enumeration that is also an int or a string is that value, with a label such as
 * "nMode.SUM". The first letter says what `str` shows: 'n' the name, 'v' the value, 'i' that
 * of an IntFlag, and 'f' the name of a Flag, which equals no int. The label of several flags ends
 * before the dot, as does that of a member that data chooses. */
const char *member_label(const Evaluator *evaluator, Object object) {
    return object.member && follows_python(evaluator) ? symbol_name(object.member) : "";
}

Object with_label(Object value, const char *label) {
    Symbol symbol = *label && !has_sequence(value) ? symbol_in("member", label) : SYMBOL_NONE;
    value.member = symbol;
    if (value.member != symbol)
        fail(ERROR_LIMIT, "the process has seen too many names");
    return value;
}

const Function *find_method(Evaluator *evaluator, Object object, const char *name) {
    const char *label = member_label(evaluator, object);
    const char *owner = *label
                            ? arena_substring(evaluator->heap, label + 1, strcspn(label + 1, "."))
                        : has_sequence(object) ? object.sequence->class_name
                                               : NULL;
    if (!owner || !evaluator->mode.call)
        return NULL;
    const char *full = arena_format(evaluator->heap, "%s.%s", owner, name);
    return unit_find_function(evaluator->mode.call->function->unit, full);
}

const Object *find_field(Evaluator *evaluator, Object object, const char *name) {
    for (size_t i = 0; object.kind == OBJECT_INSTANCE && i < object.sequence->state.count; i += 2) {
        const Object *entry = &object.sequence->state.items[i];
        if (*entry->string == *name && !strcmp(entry->string, name))
            return entry + 1;
    }
    bool is_part = !strcmp(name, "real") || !strcmp(name, "imag");
    if (object.kind == OBJECT_COMPLEX && is_part && is_in_library(evaluator))
        return &object.sequence->state.items[*name == 'r' ? PART_REAL : PART_IMAGINARY];
    const Sequence *tuple = object.kind == OBJECT_TUPLE ? object.sequence : NULL;
    for (size_t i = 0; tuple && tuple->fields && i < tuple->state.count; i++)
        if (!strcmp(tuple->fields[i], name))
            return &tuple->state.items[i];
    return NULL;
}

bool are_of_one_dataclass(const Evaluator *evaluator, Object a, Object b) {
    if (a.kind != OBJECT_INSTANCE || b.kind != OBJECT_INSTANCE || !evaluator->mode.call ||
        strcmp(a.sequence->class_name, b.sequence->class_name) != 0)
        return false;
    const Class *found =
        unit_find_class(evaluator->mode.call->function->unit, a.sequence->class_name);
    return found && found->field_count;
}

Object compared_fields(Evaluator *evaluator, Object object) {
    const Class *found =
        unit_find_class(evaluator->mode.call->function->unit, object.sequence->class_name);
    Object values = make_sequence(evaluator, OBJECT_TUPLE, NULL, found->field_count);
    for (size_t i = 0; i < found->field_count; i++) {
        const Object *field = find_field(evaluator, object, found->fields[i]);
        values.sequence->state.items[i] = field ? *field : object_none();
    }
    return values;
}
