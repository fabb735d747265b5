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

static void find_in_model(Arena *arena, const Model *model, Map *names) {
    const Unit *unit = model->unit;
    for (size_t i = 0; i < unit->functions.count; i++) {
        const Function *function = unit->functions.items[i];
        if (function->name[0] != '<' && !ends_with(function->name, ".__init__"))
            find_assignments(arena, function->graph->body, names);
    }
    for (size_t i = 0; i < model->parts.count; i++)
        find_in_model(arena, model->parts.items[i], names);
}

void hold_assigned_numbers(Arena *arena, const Model *model) {
    Guard guard;
    Map names = {0};
    find_in_model(arena_create_guarded(&guard), model, &names);
    hold_numbers(arena, model->self, &names);
    guard_release(&guard);
}
