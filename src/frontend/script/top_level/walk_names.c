/* The effects of reading and assigning names, attributes and items. */
#include <string.h>

#include "frontend/script/top_level/analysis.h"
#include "frontend/script/top_level/behaviour.h"

static bool is_local_name(const Walker *walker, const char *name) {
    for (const Names *names = walker->names; names; names = names->outer) {
        if (name_set_has(&names->globals, name))
            return false;
        if (name_set_has(&names->own, name))
            return true;
    }
    return false;
}

const Definition *definition_of(const Walker *walker, const Syntax *syntax) {
    Arena *arena = walker->analysis->arena;
    if (syntax->kind == SYNTAX_ATTRIBUTE) {
        const Definition *owner = definition_of(walker, child(syntax, 0));
        return owner && owner->kind == DEFINITION_PATH
                   ? define_path(arena, arena_format(arena, "%s.%s", owner->name, syntax->text))
                   : NULL;
    }
    if (syntax->kind != SYNTAX_NAME || is_local_name(walker, syntax->text))
        return NULL;
    for (const Names *names = walker->names; names; names = names->outer)
        if (map_get_string(&names->imports, syntax->text))
            return define_path(arena, map_get_string(&names->imports, syntax->text));
    if (map_get_string(&walker->analysis->watched, syntax->text))
        note_global(walker, &walker->code->reads, syntax->text);
    const Definition *found = resolve_at_top(walker->analysis->module, syntax);
    return found ? found : define_path(arena, syntax->text);
}

Reach *reach_of_variable(const Walker *walker, const char *name) {
    return map_ensure_string(walker->analysis->arena, &walker->code->variables, name,
                             sizeof(Reach));
}

static void describe_callable(Analysis *analysis, const Summary *code) {
    Callables *callables = &analysis->callables;
    size_t first = code->owner && !is_static_method(code->syntax);
    for (size_t i = 0; i < child(code->syntax, DEF_PARAMETERS)->children.count; i++) {
        const Place *parameter = code->parameters[i];
        raise_flag(analysis, i < first ? &callables->changes_itself : &callables->changes_arguments,
                   has_place(&code->changes, parameter));
        raise_flag(analysis, i < first ? &callables->returns_itself : &callables->returns_arguments,
                   has_place(&code->result.is, parameter) ||
                       has_place(&code->result.holds, parameter));
    }
    note_globals(analysis, &callables->results, &code->result.is);
}

void take_as_value(const Walker *walker, Summary *code, Reach *into) {
    may_run(walker, code);
    add_place(walker->analysis, &into->holds, code->place);
    if (code->syntax->kind == SYNTAX_DEF)
        describe_callable(walker->analysis, code);
}

static void read_global(const Walker *walker, const char *name, Reach *into) {
    Analysis *analysis = walker->analysis;
    Place *place = global_place(analysis, name);
    note_global(walker, &walker->code->reads, name);
    add_place(analysis, &into->is, place);
    into->may_hold |= place->may_hold;
    const Places *behaviours = &alias_representative(place)->behaviours;
    for (size_t i = 0; i < behaviours->list.count; i++) {
        const Place *behaviour = behaviours->list.items[i];
        if (behaviour->code)
            may_run(walker, behaviour->code);
        if (behaviour->code ? behaviour->code->is_stateful : behaviour->kind == PLACE_ITERATOR)
            note_global(walker, &walker->code->changes, name);
    }
}

void walk_name(const Walker *walker, const Syntax *syntax, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Definition *definition = definition_of(walker, syntax);
    if (syntax->kind == SYNTAX_NAME && map_get_string(&walker->code->variables, syntax->text))
        merge_reach(analysis, into, reach_of_variable(walker, syntax->text));
    if (!definition)
        return;
    if (definition->kind == DEFINITION_VARIABLE) {
        if (walker->is_in_closure || !map_get_string(&walker->assigned, definition->name))
            read_global(walker, definition->name, into);
    } else if (definition->kind == DEFINITION_PATH) {
        Behaviour behaviour = behaviour_of_path(analysis->module, definition->name, NULL);
        if (behaviour.state)
            note_state_change(walker, behaviour.state);
        if (behaviour.loads_model)
            add_place(analysis, &into->holds, &analysis->model);
        if (behaviour.is_foreign)
            add_place(analysis, &into->holds, &analysis->foreign);
        raise_flag(analysis, &analysis->callables.changes_arguments, behaviour.changes_first);
        raise_flag(analysis, &analysis->callables.returns_arguments, behaviour.returns_first);
    } else if (code_of(analysis, definition->syntax)) {
        take_as_value(walker, code_of(analysis, definition->syntax), into);
    }
}

void walk_attribute(Walker *walker, const Syntax *syntax, Reach *into) {
    if (definition_of(walker, syntax)) {
        walk_name(walker, syntax, into);
        return;
    }
    Reach object = {0};
    walk_syntax(walker, child(syntax, 0), &object);
    if (!is_descriptive_attribute(syntax->text) ||
        name_set_has(&walker->analysis->fields, syntax->text))
        add_part(walker, into, &object);
    if (!strcmp(syntax->text, "grad"))
        note_global(walker, &walker->code->reads, STATE_GRADIENTS);
    const Definition *owner = definition_of(walker, child(syntax, 0));
    const Syntax *member =
        owner && owner->kind == DEFINITION_CLASS ? class_member(owner, syntax->text) : NULL;
    if (member && member->kind != SYNTAX_DEF && child(member, 0)->kind == SYNTAX_NAME)
        walk_name(walker, child(member, 0), into);
    SummaryVector methods = methods_named(walker->analysis, syntax->text);
    for (size_t i = 0; i < methods.count; i++) {
        take_as_value(walker, methods.items[i], into);
        if (!is_static_method(methods.items[i]->syntax))
            call_code(walker, methods.items[i],
                      &(ArgumentReaches){.call = &(Syntax){0}, .receiver = &object}, into);
    }
    /* A bound method changes its object when it is called. */
    if (!name_set_has(&walker->analysis->fields, syntax->text) &&
        behaviour_of_method(walker->analysis->module, syntax->text, NULL).changes_first) {
        note_change(walker, &object.is);
        add_place(walker->analysis, &into->holds, &walker->analysis->iterator);
    }
}

void assign_variable(Walker *walker, const char *name, const Reach *value) {
    Analysis *analysis = walker->analysis;
    analysis->growth += merge_reach(analysis, reach_of_variable(walker, name), value);
    if (is_local_name(walker, name))
        return;
    note_global(walker, &walker->code->binds, name);
    raise_flag(analysis, &global_place(analysis, name)->may_hold, value->may_hold);
    Places all = everything_in(walker, value);
    note_places(analysis, &walker->code->keeps, &all);
    if (!map_get_string(&walker->assigned, name) && !walker->is_in_closure) {
        map_put_string(analysis->arena, &walker->assigned, name, name);
        PUSH(analysis->arena, walker->assignments, name);
    }
}

void walk_target(Walker *walker, const Syntax *target, const Reach *value) {
    if (!target)
        return;
    Reach part = {0};
    if (target->kind == SYNTAX_NAME) {
        assign_variable(walker, target->text, value);
    } else if (target->kind == SYNTAX_ATTRIBUTE || target->kind == SYNTAX_SUBSCRIPT) {
        const Definition *patched = definition_of(walker, target);
        if (patched && path_is_available(walker->analysis->module, patched->name))
            note_state_change(walker, STATE_EVERYTHING);
        if (target->text && !strcmp(target->text, "requires_grad"))
            note_state_change(walker, STATE_LEAVES);
        walk_syntax(walker, child(target, 0), &part);
        Reach key = {0};
        walk_syntax(walker, child(target, 1), &key);
        note_change(walker, &part.is);
        if (part.may_hold || target->kind == SYNTAX_ATTRIBUTE)
            note_store(walker, value);
        if (target->text)
            call_methods(walker, target->text,
                         &(ArgumentReaches){.call = &(Syntax){0}, .receiver = &part}, &key);
    } else {
        add_part(walker, &part, value);
        for (size_t i = 0; i < target->children.count; i++)
            walk_target(walker, child(target, i), &part);
    }
}

void forget_assignments(Walker *walker, size_t count) {
    while (walker->assignments.count > count)
        map_put_string(walker->analysis->arena, &walker->assigned,
                       walker->assignments.items[--walker->assignments.count], NULL);
}
