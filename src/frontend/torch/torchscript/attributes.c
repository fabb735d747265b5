/* A number that a module's methods assign to is held in a weight, so that one compiled function
 * serves all its values. evaluator/state/module.c reads it and writes it back. */
#include "frontend/torch/loading.h"

static void find_assignments(Arena *arena, const Block *block, Map *names) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            find_assignments(arena, node->blocks[i], names);
        if (node->op == PRIM_SetAttr)
            map_put_string(arena, names, node_string(node, ATTR_name), node);
    }
}

static void hold_numbers(Arena *arena, const Datum *datum, const Map *names) {
    for (size_t i = 0; i < datum->count; i++) {
        Datum *item = &datum->items[i];
        bool is_number = item->kind >= DATUM_BOOL && item->kind <= DATUM_FLOAT;
        if (is_number && datum->kind == DATUM_OBJECT && map_get_string(names, datum->fields[i]))
            *item = hold_number(arena, *item);
        hold_numbers(arena, item, names);
    }
}

void hold_assigned_numbers(Loading *loading) {
    const Unit *unit = loading->model.unit;
    Map names = {0};
    for (size_t i = 0; i < unit->functions.count; i++) {
        const Function *function = unit->functions.items[i];
        if (function->name[0] != '<' && !ends_with(function->name, ".__init__"))
            find_assignments(loading->scratch, function->graph->body, &names);
    }
    hold_numbers(loading->arena, loading->model.self, &names);
}
