#include "ir/function.h"

Unit *unit_create(Arena *arena, const Source *source) {
    Unit *unit = NEW(arena, Unit);
    unit->arena = arena;
    unit->source = source;
    return unit;
}

Function *unit_add_function(Unit *unit, const char *name) {
    Function *function = NEW(unit->arena, Function);
    function->name = arena_string(unit->arena, name);
    function->unit = unit;
    function->graph = graph_create(unit->arena);
    function->result_type = type_of_kind(TYPE_ANY);
    const Function *replaced = unit_find_function(unit, name);
    if (!replaced)
        PUSH(unit->arena, unit->functions, function);
    for (size_t i = 0; replaced && i < unit->functions.count; i++)
        if (unit->functions.items[i] == replaced)
            unit->functions.items[i] = function;
    map_put_string(unit->arena, &unit->functions_by_name, function->name, function);
    return function;
}

void unit_add_class(Unit *unit, const Class *definition) {
    map_put_string(unit->arena, &unit->classes_by_name, definition->name,
                   COPY_ARRAY(unit->arena, Class, definition, 1));
}

Function *unit_find_function(const Unit *unit, const char *name) {
    return map_get_string(&unit->functions_by_name, name);
}

const Class *unit_find_class(const Unit *unit, const char *name) {
    return map_get_string(&unit->classes_by_name, name);
}
