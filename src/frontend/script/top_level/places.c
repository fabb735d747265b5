/* Sets of places, and what a walk adds to the summary of the code that it is in. */
#include <string.h>

#include "frontend/script/top_level/analysis.h"

enum { SMALL_SET = 8 };

bool has_place(const Places *set, const Place *place) {
    if (set->list.count > SMALL_SET)
        return map_get(&set->members, place);
    for (size_t i = 0; i < set->list.count; i++)
        if (set->list.items[i] == place)
            return true;
    return false;
}

bool add_place(Analysis *analysis, Places *set, Place *place) {
    if (has_place(set, place))
        return false;
    PUSH(analysis->arena, set->list, place);
    for (size_t i = set->members.count; set->list.count > SMALL_SET && i < set->list.count; i++)
        map_put(analysis->arena, &set->members, set->list.items[i], set->list.items[i]);
    return true;
}

bool add_places(Analysis *analysis, Places *set, const Places *added) {
    bool grew = false;
    for (size_t i = 0; i < added->list.count; i++)
        grew |= add_place(analysis, set, added->list.items[i]);
    return grew;
}

void note_places(Analysis *analysis, Places *lasting, const Places *added) {
    analysis->growth += add_places(analysis, lasting, added);
}

void raise_flag(Analysis *analysis, bool *lasting, bool value) {
    analysis->growth += value && !*lasting;
    *lasting |= value;
}

bool merge_reach(Analysis *analysis, Reach *into, const Reach *added) {
    bool grew = added->may_hold && !into->may_hold;
    into->may_hold |= added->may_hold;
    grew |= add_places(analysis, &into->is, &added->is);
    return add_places(analysis, &into->holds, &added->holds) || grew;
}

Places everything_in(const Walker *walker, const Reach *reach) {
    Places all = {0};
    add_places(walker->analysis, &all, &reach->is);
    add_places(walker->analysis, &all, &reach->holds);
    if (reach->may_hold)
        add_places(walker->analysis, &all, &walker->code->stored);
    return all;
}

void add_holder(const Walker *walker, Reach *into, const Reach *item) {
    add_places(walker->analysis, &into->holds, &item->is);
    add_places(walker->analysis, &into->holds, &item->holds);
    into->may_hold = true;
}

void add_part(const Walker *walker, Reach *into, const Reach *whole) {
    Places all = everything_in(walker, whole);
    merge_reach(walker->analysis, into, &(Reach){.is = all, .may_hold = whole->may_hold});
}

Place *global_place(Analysis *analysis, const char *name) {
    Place *place = map_ensure_string(analysis->arena, &analysis->globals, name, sizeof *place);
    place->kind = PLACE_GLOBAL;
    place->name = name;
    return place;
}

void note_global(const Walker *walker, Places *lasting, const char *name) {
    walker->analysis->growth +=
        add_place(walker->analysis, lasting, global_place(walker->analysis, name));
}

void note_globals(Analysis *analysis, Places *lasting, const Places *added) {
    for (size_t i = 0; i < added->list.count; i++) {
        PlaceKind kind = added->list.items[i]->kind;
        if (kind != PLACE_PARAMETER && kind != PLACE_CLOSURE_PARAMETER)
            analysis->growth += add_place(analysis, lasting, added->list.items[i]);
    }
}

Place *alias_representative(Place *place) {
    for (; place->alias; place = place->alias)
        place->alias = place->alias->alias ? place->alias->alias : place->alias;
    return place;
}

void join_class(Analysis *analysis, Place *global, Place *other) {
    global = alias_representative(global);
    other = alias_representative(other);
    if (other->kind >= PLACE_CODE) {
        analysis->growth += add_place(analysis, &global->behaviours, other);
    } else if (other->kind == PLACE_GLOBAL && other != global) {
        add_places(analysis, &other->behaviours, &global->behaviours);
        global->alias = other;
        analysis->growth++;
    }
}

void note_change(const Walker *walker, const Places *changed) {
    Analysis *analysis = walker->analysis;
    raise_flag(analysis, &walker->code->is_stateful, walker->is_in_closure);
    raise_flag(analysis, &analysis->callables.changes_arguments,
               has_place(changed, &analysis->closure_parameter));
    for (size_t i = 0; i < changed->list.count; i++)
        if (changed->list.items[i]->kind <= PLACE_PARAMETER)
            analysis->growth += add_place(analysis, &walker->code->changes, changed->list.items[i]);
}

void note_deep_change(const Walker *walker, const Reach *reach) {
    Places all = everything_in(walker, reach);
    note_change(walker, &all);
}

void note_store(const Walker *walker, const Reach *value) {
    Places all = everything_in(walker, value);
    note_places(walker->analysis, &walker->code->stored, &all);
    note_places(walker->analysis, &walker->code->keeps, &all);
}

void note_state_change(const Walker *walker, const char *state) {
    bool can_be_spoiled = !strcmp(state, STATE_GRADIENTS) || !strcmp(state, STATE_EVERYTHING);
    note_global(walker, can_be_spoiled ? &walker->code->binds : &walker->code->changes, state);
    if (!strcmp(state, STATE_SEED))
        note_global(walker, &walker->code->changes, STATE_RANDOM);
}

bool may_reach(const Walker *walker, const Reach *reach, PlaceKind kind) {
    Places all = everything_in(walker, reach);
    for (size_t i = 0; i < all.list.count; i++) {
        const Places *behaviours = &alias_representative(all.list.items[i])->behaviours;
        for (size_t j = 0; j < behaviours->list.count; j++)
            if (behaviours->list.items[j]->kind == kind)
                return true;
        if (all.list.items[i]->kind == kind)
            return true;
    }
    return false;
}
