/* A points-to analysis that ignores the order of statements and the fields of objects. A value is
 * described by the places that it may come from: globals, parameters, and the code that it can run.
 * Each function has a summary in those terms, which a call applies to its arguments. All code is
 * walked again until no summary grows. */
#include "frontend/script/effects.h"

#include <string.h>

#include "frontend/script/behaviour.h"
#include "frontend/script/lower.h"

enum { SMALL_SET = 8, DEEPEST_VISIT = 16 };

typedef struct Place Place;

typedef struct {
    VECTOR(Place *) list;
    Map members; /* once there are many */
} Places;

typedef enum {
    PLACE_GLOBAL,
    PLACE_PARAMETER,
    PLACE_CLOSURE_PARAMETER, /* any parameter of any nested function */
    PLACE_CODE,
    PLACE_ITERATOR, /* something that changes when it is used */
    PLACE_FOREIGN,
} PlaceKind;

typedef struct {
    Places is;     /* it may be one of these, a view or a part */
    Places holds;  /* its items and fields may */
    bool may_hold; /* it may be a container, and so hold what the function has stored anywhere */
} Reach;

typedef struct {
    const Syntax *syntax;
    const Definition *owner; /* the class of a method, or the class itself */
    Place *place;
    Place **parameters;
    Places reads, binds, changes, stored, keeps;
    Reach result;
    Map variables;    /* to a Reach */
    bool is_stateful; /* running it may change the value that holds it */
    size_t pass;
} Code;

struct Place {
    PlaceKind kind;
    const char *name;
    size_t index;
    Code *code;
    bool may_hold;   /* a global may be a container */
    bool is_watched; /* a decorated function, whose callers note it among their reads */
    Place *alias;    /* towards the representative of a global's class */
    Places
        behaviours; /* of a representative: the code, iterators and foreign objects in the class */
};

typedef VECTOR(Code *) CodeVector;

/* What a call of a value may do, whichever function or object that is. */
typedef struct {
    bool changes_itself, changes_arguments, returns_itself, returns_arguments;
    Places results;
} Callables;

struct Analysis {
    Arena *arena;
    const Module *module;
    Map watched;
    Map globals;
    Map codes;   /* by syntax */
    Map methods; /* by name, to a CodeVector */
    NameSet fields;
    CodeVector all;
    Callables callables;
    Place closure_parameter, iterator, foreign;
    size_t pass;
    size_t growth; /* counts what is added to anything that lasts */
    int depth;
};

typedef struct Names {
    struct Names *outer;
    NameSet own;
    NameSet globals;
    Map imports;
} Names;

typedef struct {
    Analysis *analysis;
    Code *code;
    Names *names;
    Reach *result;
    Reach *collected; /* by the innermost comprehension */
    bool is_in_closure;
    Map assigned; /* globals that a statement is sure to have bound at this point */
    NameVector assignments;
} Walker;

static bool has(const Places *set, const Place *place) {
    if (set->list.count > SMALL_SET)
        return map_get(&set->members, place);
    for (size_t i = 0; i < set->list.count; i++)
        if (set->list.items[i] == place)
            return true;
    return false;
}

static bool add(Analysis *analysis, Places *set, Place *place) {
    if (has(set, place))
        return false;
    PUSH(analysis->arena, set->list, place);
    for (size_t i = set->members.count; set->list.count > SMALL_SET && i < set->list.count; i++)
        map_put(analysis->arena, &set->members, set->list.items[i], set->list.items[i]);
    return true;
}

static bool add_all(Analysis *analysis, Places *set, const Places *added) {
    bool grew = false;
    for (size_t i = 0; i < added->list.count; i++)
        grew |= add(analysis, set, added->list.items[i]);
    return grew;
}

static void note(Analysis *analysis, Places *lasting, const Places *added) {
    analysis->growth += add_all(analysis, lasting, added);
}

static void raise_flag(Analysis *analysis, bool *lasting, bool value) {
    analysis->growth += value && !*lasting;
    *lasting |= value;
}

static bool merge(Analysis *analysis, Reach *into, const Reach *added) {
    bool grew = added->may_hold && !into->may_hold;
    into->may_hold |= added->may_hold;
    grew |= add_all(analysis, &into->is, &added->is);
    return add_all(analysis, &into->holds, &added->holds) || grew;
}

static Places everything_in(const Walker *walker, const Reach *reach) {
    Places all = {0};
    add_all(walker->analysis, &all, &reach->is);
    add_all(walker->analysis, &all, &reach->holds);
    if (reach->may_hold)
        add_all(walker->analysis, &all, &walker->code->stored);
    return all;
}

static void add_holder(const Walker *walker, Reach *into, const Reach *item) {
    add_all(walker->analysis, &into->holds, &item->is);
    add_all(walker->analysis, &into->holds, &item->holds);
    into->may_hold = true;
}

static void add_part(const Walker *walker, Reach *into, const Reach *whole) {
    Places all = everything_in(walker, whole);
    merge(walker->analysis, into, &(Reach){.is = all, .may_hold = whole->may_hold});
}

static Place *global_place(Analysis *analysis, const char *name) {
    Place *place = map_get_string(&analysis->globals, name);
    if (!place) {
        place = NEW(analysis->arena, Place);
        *place = (Place){.kind = PLACE_GLOBAL, .name = name};
        map_put_string(analysis->arena, &analysis->globals, name, place);
    }
    return place;
}

static void note_global(const Walker *walker, Places *lasting, const char *name) {
    walker->analysis->growth +=
        add(walker->analysis, lasting, global_place(walker->analysis, name));
}

static Place *representative(Place *place) {
    for (; place->alias; place = place->alias)
        place->alias = place->alias->alias ? place->alias->alias : place->alias;
    return place;
}

static void join_class(Analysis *analysis, Place *global, Place *other) {
    global = representative(global);
    other = representative(other);
    if (other->kind >= PLACE_CODE) {
        analysis->growth += add(analysis, &global->behaviours, other);
    } else if (other->kind == PLACE_GLOBAL && other != global) {
        add_all(analysis, &other->behaviours, &global->behaviours);
        global->alias = other;
        analysis->growth++;
    }
}

static void change(const Walker *walker, const Places *changed) {
    Analysis *analysis = walker->analysis;
    raise_flag(analysis, &walker->code->is_stateful, walker->is_in_closure);
    raise_flag(analysis, &analysis->callables.changes_arguments,
               has(changed, &analysis->closure_parameter));
    for (size_t i = 0; i < changed->list.count; i++)
        if (changed->list.items[i]->kind <= PLACE_PARAMETER)
            analysis->growth += add(analysis, &walker->code->changes, changed->list.items[i]);
}

static void change_deeply(const Walker *walker, const Reach *reach) {
    Places all = everything_in(walker, reach);
    change(walker, &all);
}

static void store(const Walker *walker, const Reach *value) {
    Places all = everything_in(walker, value);
    note(walker->analysis, &walker->code->stored, &all);
    note(walker->analysis, &walker->code->keeps, &all);
}

static void walk_code(Analysis *analysis, Code *code);

static void note_globals(Analysis *analysis, Places *lasting, const Places *added) {
    for (size_t i = 0; i < added->list.count; i++) {
        PlaceKind kind = added->list.items[i]->kind;
        if (kind != PLACE_PARAMETER && kind != PLACE_CLOSURE_PARAMETER)
            analysis->growth += add(analysis, lasting, added->list.items[i]);
    }
}

/* What running the code does, whatever its arguments are. */
static void may_run(const Walker *walker, Code *code) {
    Analysis *analysis = walker->analysis;
    walk_code(analysis, code);
    if (code->place->is_watched)
        analysis->growth += add(analysis, &walker->code->reads, code->place);
    note_globals(analysis, &walker->code->reads, &code->reads);
    note_globals(analysis, &walker->code->binds, &code->binds);
    note_globals(analysis, &walker->code->changes, &code->changes);
    if (code->binds.list.count || code->changes.list.count)
        note_globals(analysis, &walker->code->keeps, &code->keeps);
}

static void substitute(const Walker *walker, Places *into, const Places *places, const Code *callee,
                       const Reach *arguments) {
    for (size_t i = 0; i < places->list.count; i++) {
        Place *place = places->list.items[i];
        if (place->kind != PLACE_PARAMETER || place->code != callee) {
            add(walker->analysis, into, place);
            continue;
        }
        Places all = everything_in(walker, &arguments[place->index]);
        add_all(walker->analysis, into, &all);
    }
}

static void walk(Walker *walker, const Syntax *syntax, Reach *into);

/* The arguments of a call, after its receiver if it has one. */
typedef struct {
    const Syntax *call;
    const Reach *receiver;
    Reach *items; /* one for each child of the call but the first */
    Reach all;    /* holds all of them, and the receiver */
} Arguments;

static Reach *bind_parameters(const Walker *walker, const Code *callee,
                              const Arguments *arguments) {
    const Syntax *declared = child(callee->syntax, DEF_PARAMETERS);
    size_t count = declared->children.count;
    Reach *bound = NEW_ARRAY(walker->analysis->arena, Reach, count);
    size_t position = arguments->receiver && !is_static_method(callee->syntax);
    if (position && count)
        merge(walker->analysis, bound, arguments->receiver);
    bool is_spread = false;
    for (size_t i = 1; i < arguments->call->children.count; i++, position++) {
        const Syntax *argument = child(arguments->call, i);
        bool is_named = argument->kind == SYNTAX_KEYWORD;
        is_spread |= argument->kind == SYNTAX_STARRED || (is_named && *argument->text == '*');
        for (size_t j = 0; j < count; j++) {
            const Syntax *parameter = child(declared, j);
            bool collects =
                parameter->integer == (is_named ? PARAMETER_KEYWORDS : PARAMETER_VARIADIC);
            if (is_spread || collects ||
                (is_named ? !strcmp(parameter->text, argument->text) : j == position))
                merge(walker->analysis, &bound[j], &arguments->items[i - 1]);
        }
    }
    return bound;
}

static void call_code(const Walker *walker, Code *callee, const Arguments *arguments, Reach *into) {
    may_run(walker, callee);
    const Reach *bound = bind_parameters(walker, callee, arguments);
    Places changed = {0};
    Reach kept = {0};
    substitute(walker, &changed, &callee->changes, callee, bound);
    substitute(walker, &kept.is, &callee->keeps, callee, bound);
    if (callee->changes.list.count)
        change(walker, &changed);
    if (callee->changes.list.count || callee->binds.list.count)
        store(walker, &kept);
    Reach result = {.may_hold = callee->result.may_hold};
    substitute(walker, &result.is, &callee->result.is, callee, bound);
    substitute(walker, &result.holds, &callee->result.holds, callee, bound);
    merge(walker->analysis, into, &result);
}

static bool may_be(const Walker *walker, const Reach *reach, PlaceKind kind) {
    Places all = everything_in(walker, reach);
    for (size_t i = 0; i < all.list.count; i++) {
        const Places *behaviours = &representative(all.list.items[i])->behaviours;
        for (size_t j = 0; j < behaviours->list.count; j++)
            if (behaviours->list.items[j]->kind == kind)
                return true;
        if (all.list.items[i]->kind == kind)
            return true;
    }
    return false;
}

static void call_value(const Walker *walker, const Reach *callee, const Reach *arguments,
                       Reach *into) {
    const Callables *callables = &walker->analysis->callables;
    bool is_foreign = may_be(walker, callee, PLACE_FOREIGN);
    if (callables->changes_itself)
        change_deeply(walker, callee);
    if (callables->changes_arguments || is_foreign)
        change_deeply(walker, arguments);
    if (callables->changes_itself || callables->changes_arguments)
        store(walker, arguments);
    if (callables->returns_itself || is_foreign)
        add_part(walker, into, callee);
    if (callables->returns_arguments || is_foreign)
        add_part(walker, into, arguments);
    merge(walker->analysis, into, &(Reach){.is = callables->results});
}

static void change_state(const Walker *walker, const char *state) {
    bool can_be_spoiled = !strcmp(state, STATE_GRADIENTS) || !strcmp(state, STATE_EVERYTHING);
    note_global(walker, can_be_spoiled ? &walker->code->binds : &walker->code->changes, state);
    if (!strcmp(state, STATE_SEED))
        note_global(walker, &walker->code->changes, STATE_RANDOM);
}

static void call_outside(const Walker *walker, Behaviour behaviour, const Arguments *arguments,
                         Reach *into) {
    Analysis *analysis = walker->analysis;
    const Syntax *leading = child(arguments->call, 1);
    const Reach *first = arguments->receiver                          ? arguments->receiver
                         : leading && leading->kind != SYNTAX_KEYWORD ? arguments->items
                                                                      : &arguments->all;
    if (behaviour.state)
        change_state(walker, behaviour.state);
    if (behaviour.changes_all)
        change_deeply(walker, &arguments->all);
    else if (behaviour.changes_first && !arguments->receiver)
        change_deeply(walker, first);
    else if (behaviour.changes_first)
        change(walker, &first->is);
    if (behaviour.stores)
        for (size_t i = 1; i < arguments->call->children.count; i++)
            store(walker, &arguments->items[i - 1]);
    if (behaviour.returns_any || behaviour.returns_first)
        add_part(walker, into, behaviour.returns_any ? &arguments->all : first);
    if (behaviour.is_lazy || behaviour.is_foreign)
        add(analysis, &into->holds, behaviour.is_lazy ? &analysis->iterator : &analysis->foreign);
    /* It may call a function that it is given. */
    if (behaviour.is_lazy || has(&arguments->all.holds, &analysis->closure_parameter) ||
        (behaviour.returns_any && may_be(walker, &arguments->all, PLACE_CODE)))
        call_value(walker, &arguments->all, &arguments->all, into);
}

static bool is_local(const Walker *walker, const char *name) {
    for (const Names *names = walker->names; names; names = names->outer) {
        if (name_set_has(&names->globals, name))
            return false;
        if (name_set_has(&names->own, name))
            return true;
    }
    return false;
}

/* What a name or a dotted name stands for, or NULL if that is a value at run time. */
static const Definition *definition_of(const Walker *walker, const Syntax *syntax) {
    Arena *arena = walker->analysis->arena;
    if (syntax->kind == SYNTAX_ATTRIBUTE) {
        const Definition *owner = definition_of(walker, child(syntax, 0));
        return owner && owner->kind == DEFINITION_PATH
                   ? define_path(arena, arena_format(arena, "%s.%s", owner->name, syntax->text))
                   : NULL;
    }
    if (syntax->kind != SYNTAX_NAME || is_local(walker, syntax->text))
        return NULL;
    for (const Names *names = walker->names; names; names = names->outer)
        if (map_get_string(&names->imports, syntax->text))
            return define_path(arena, map_get_string(&names->imports, syntax->text));
    if (map_get_string(&walker->analysis->watched, syntax->text))
        note_global(walker, &walker->code->reads, syntax->text);
    const Definition *found = resolve_at_top(walker->analysis->module, syntax);
    return found ? found : define_path(arena, syntax->text);
}

static Code *code_of(const Analysis *analysis, const Syntax *syntax) {
    return map_get(&analysis->codes, syntax);
}

static Reach *variable(const Walker *walker, const char *name) {
    Reach *reach = map_get_string(&walker->code->variables, name);
    if (!reach) {
        reach = NEW(walker->analysis->arena, Reach);
        map_put_string(walker->analysis->arena, &walker->code->variables, name, reach);
    }
    return reach;
}

static void describe_callable(Analysis *analysis, const Code *code) {
    Callables *callables = &analysis->callables;
    size_t first = code->owner && !is_static_method(code->syntax);
    for (size_t i = 0; i < child(code->syntax, DEF_PARAMETERS)->children.count; i++) {
        const Place *parameter = code->parameters[i];
        raise_flag(analysis, i < first ? &callables->changes_itself : &callables->changes_arguments,
                   has(&code->changes, parameter));
        raise_flag(analysis, i < first ? &callables->returns_itself : &callables->returns_arguments,
                   has(&code->result.is, parameter) || has(&code->result.holds, parameter));
    }
    note_globals(analysis, &callables->results, &code->result.is);
}

/* Whoever has a function or an object at hand may run its code. */
static void take_as_value(const Walker *walker, Code *code, Reach *into) {
    may_run(walker, code);
    add(walker->analysis, &into->holds, code->place);
    if (code->syntax->kind == SYNTAX_DEF)
        describe_callable(walker->analysis, code);
}

static void read_global(const Walker *walker, const char *name, Reach *into) {
    Analysis *analysis = walker->analysis;
    Place *place = global_place(analysis, name);
    note_global(walker, &walker->code->reads, name);
    add(analysis, &into->is, place);
    into->may_hold |= place->may_hold;
    const Places *behaviours = &representative(place)->behaviours;
    for (size_t i = 0; i < behaviours->list.count; i++) {
        const Place *behaviour = behaviours->list.items[i];
        if (behaviour->code)
            may_run(walker, behaviour->code);
        if (behaviour->code ? behaviour->code->is_stateful : behaviour->kind == PLACE_ITERATOR)
            note_global(walker, &walker->code->changes, name);
    }
}

static void read_name(const Walker *walker, const Syntax *syntax, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Definition *definition = definition_of(walker, syntax);
    if (syntax->kind == SYNTAX_NAME && map_get_string(&walker->code->variables, syntax->text))
        merge(analysis, into, variable(walker, syntax->text));
    if (!definition)
        return;
    if (definition->kind == DEFINITION_VARIABLE) {
        if (walker->is_in_closure || !map_get_string(&walker->assigned, definition->name))
            read_global(walker, definition->name, into);
    } else if (definition->kind == DEFINITION_PATH) {
        Behaviour behaviour = behaviour_of_path(analysis->module, definition->name, NULL);
        if (behaviour.state)
            change_state(walker, behaviour.state);
        if (behaviour.is_foreign)
            add(analysis, &into->holds, &analysis->foreign);
        raise_flag(analysis, &analysis->callables.changes_arguments, behaviour.changes_first);
        raise_flag(analysis, &analysis->callables.returns_arguments, behaviour.returns_first);
    } else if (code_of(analysis, definition->syntax)) {
        take_as_value(walker, code_of(analysis, definition->syntax), into);
    }
}

static CodeVector methods_named(const Analysis *analysis, const char *name) {
    const CodeVector *methods = map_get_string(&analysis->methods, name);
    return methods ? *methods : (CodeVector){0};
}

static void read_attribute(Walker *walker, const Syntax *syntax, Reach *into) {
    if (definition_of(walker, syntax)) {
        read_name(walker, syntax, into);
        return;
    }
    Reach object = {0};
    walk(walker, child(syntax, 0), &object);
    if (!is_descriptive_attribute(syntax->text) ||
        name_set_has(&walker->analysis->fields, syntax->text))
        add_part(walker, into, &object);
    if (!strcmp(syntax->text, "grad"))
        note_global(walker, &walker->code->reads, STATE_GRADIENTS);
    const Definition *owner = definition_of(walker, child(syntax, 0));
    const Syntax *member =
        owner && owner->kind == DEFINITION_CLASS ? class_member(owner, syntax->text) : NULL;
    if (member && member->kind != SYNTAX_DEF && child(member, 0)->kind == SYNTAX_NAME)
        read_name(walker, child(member, 0), into);
    CodeVector methods = methods_named(walker->analysis, syntax->text);
    for (size_t i = 0; i < methods.count; i++) {
        take_as_value(walker, methods.items[i], into);
        call_code(walker, methods.items[i], &(Arguments){.call = &(Syntax){0}, .receiver = &object},
                  into);
    }
    /* A bound method changes its object when it is called. */
    if (!name_set_has(&walker->analysis->fields, syntax->text) &&
        behaviour_of_method(walker->analysis->module, syntax->text, NULL).changes_first) {
        change(walker, &object.is);
        add(walker->analysis, &into->holds, &walker->analysis->iterator);
    }
}

static void call_methods(const Walker *walker, const char *name, const Arguments *arguments,
                         Reach *into) {
    CodeVector methods = methods_named(walker->analysis, name);
    for (size_t i = 0; i < methods.count; i++)
        call_code(walker, methods.items[i], arguments, into);
}

static void construct(const Walker *walker, const Definition *class, Arguments arguments,
                      Reach *into) {
    Code *code = code_of(walker->analysis, class->syntax);
    take_as_value(walker, code, into);
    add_holder(walker, into, &code->result);
    add_holder(walker, into, &arguments.all);
    const Syntax *initializer = class_member(class, "__init__");
    Reach object = {0};
    arguments.receiver = initializer ? &object : &arguments.all;
    initializer = initializer ? initializer : class_member(class, "__post_init__");
    if (code_of(walker->analysis, initializer))
        call_code(walker, code_of(walker->analysis, initializer), &arguments, &object);
}

static void walk_method_call(Walker *walker, Arguments arguments, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Syntax *callee = child(arguments.call, 0);
    const Syntax *object = child(callee, 0);
    const Definition *owner = definition_of(walker, object);
    Reach receiver = {0};
    walk(walker, object, &receiver);
    if (object->kind == SYNTAX_CALL && walker->code->owner && child(object, 0)->text &&
        !strcmp(child(object, 0)->text, "super") &&
        child(walker->code->syntax, DEF_PARAMETERS)->children.count)
        add(analysis, &receiver.is, walker->code->parameters[0]);
    if (!owner || owner->kind != DEFINITION_CLASS)
        arguments.receiver = &receiver;
    call_methods(walker, callee->text, &arguments, into);
    bool is_field = name_set_has(&analysis->fields, callee->text);
    if (is_field)
        call_value(walker, &receiver, &arguments.all, into);
    Behaviour behaviour = behaviour_of_method(analysis->module, callee->text, arguments.call);
    bool is_own = is_field || methods_named(analysis, callee->text).count ||
                  is_one_of(callee->text, "__init__ __new__");
    add_holder(walker, &arguments.all, &receiver);
    if (!is_own || (!behaviour.is_foreign && !starts_with(callee->text, "__")) ||
        may_be(walker, &receiver, PLACE_FOREIGN))
        call_outside(walker, behaviour, &arguments, into);
}

static void walk_call(Walker *walker, const Syntax *call, Reach *into) {
    Analysis *analysis = walker->analysis;
    Arguments arguments = {.call = call,
                           .items = NEW_ARRAY(analysis->arena, Reach, call->children.count - 1)};
    for (size_t i = 1; i < call->children.count; i++) {
        walk(walker, child(call, i), &arguments.items[i - 1]);
        add_holder(walker, &arguments.all, &arguments.items[i - 1]);
    }
    const Syntax *callee = child(call, 0);
    const Definition *definition = definition_of(walker, callee);
    DefinitionKind kind = definition ? definition->kind : DEFINITION_VARIABLE;
    if (kind == DEFINITION_PATH && is_one_of(definition->name, "globals vars locals")) {
        add(analysis, &into->is, global_place(analysis, STATE_EVERYTHING));
    } else if (kind == DEFINITION_PATH) {
        call_outside(walker, behaviour_of_path(analysis->module, definition->name, call),
                     &arguments, into);
    } else if (kind == DEFINITION_FUNCTION && code_of(analysis, definition->syntax)) {
        call_code(walker, code_of(analysis, definition->syntax), &arguments, into);
    } else if (kind == DEFINITION_CLASS) {
        construct(walker, definition, arguments, into);
    } else if (callee->kind == SYNTAX_ATTRIBUTE) {
        walk_method_call(walker, arguments, into);
    } else {
        Reach value = {0};
        walk(walker, callee, &value);
        call_value(walker, &value, &arguments.all, into);
    }
}

static void assign_variable(Walker *walker, const char *name, const Reach *value) {
    Analysis *analysis = walker->analysis;
    analysis->growth += merge(analysis, variable(walker, name), value);
    if (is_local(walker, name))
        return;
    note_global(walker, &walker->code->binds, name);
    raise_flag(analysis, &global_place(analysis, name)->may_hold, value->may_hold);
    Places all = everything_in(walker, value);
    note(analysis, &walker->code->keeps, &all);
    if (!map_get_string(&walker->assigned, name) && !walker->is_in_closure) {
        map_put_string(analysis->arena, &walker->assigned, name, name);
        PUSH(analysis->arena, walker->assignments, name);
    }
}

static void assign(Walker *walker, const Syntax *target, const Reach *value) {
    if (!target)
        return;
    Reach part = {0};
    if (target->kind == SYNTAX_NAME) {
        assign_variable(walker, target->text, value);
    } else if (target->kind == SYNTAX_ATTRIBUTE || target->kind == SYNTAX_SUBSCRIPT) {
        const Definition *patched = definition_of(walker, target);
        if (patched && path_is_available(walker->analysis->module, patched->name))
            change_state(walker, STATE_EVERYTHING);
        if (target->text && !strcmp(target->text, "requires_grad"))
            change_state(walker, STATE_LEAVES);
        walk(walker, child(target, 0), &part);
        Reach key = {0};
        walk(walker, child(target, 1), &key);
        change(walker, &part.is);
        if (part.may_hold || target->kind == SYNTAX_ATTRIBUTE)
            store(walker, value);
        if (target->text)
            call_methods(walker, target->text,
                         &(Arguments){.call = &(Syntax){0}, .receiver = &part}, &key);
    } else {
        add_part(walker, &part, value);
        for (size_t i = 0; i < target->children.count; i++)
            assign(walker, child(target, i), &part);
    }
}

static void forget_assignments(Walker *walker, size_t count) {
    while (walker->assignments.count > count)
        map_put_string(walker->analysis->arena, &walker->assigned,
                       walker->assignments.items[--walker->assignments.count], NULL);
}

static void walk_body(Walker *walker, const Syntax *function, Reach *result) {
    Names names = {.outer = walker->names, .own = own_variables(walker->analysis->arena, function)};
    collect_declared(walker->analysis->arena, child(function, DEF_BODY), SYNTAX_GLOBAL,
                     &names.globals);
    Reach *outer_result = walker->result;
    walker->names = &names;
    walker->result = result;
    walk(walker, child(function, DEF_BODY), &(Reach){0});
    walker->result = outer_result;
    walker->names = names.outer;
}

/* Its effects count as those of the code around it, which its value therefore holds. */
static void walk_closure(Walker *walker, const Syntax *function, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Syntax *parameters = child(function, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        Reach given = {.may_hold = true};
        add(analysis, &given.is, &analysis->closure_parameter);
        walk(walker, child(child(parameters, i), 1), &given);
        analysis->growth += merge(analysis, variable(walker, child(parameters, i)->text), &given);
    }
    bool was_in_closure = walker->is_in_closure;
    Reach result = {0};
    walker->is_in_closure = true;
    walk_body(walker, function, &result);
    walker->is_in_closure = was_in_closure;
    Places returned = everything_in(walker, &result);
    bool returns_argument = has(&returned, &analysis->closure_parameter);
    raise_flag(analysis, &analysis->callables.returns_arguments, returns_argument);
    raise_flag(analysis, &analysis->callables.returns_itself,
               returned.list.count > returns_argument);
    add_all(analysis, &into->holds, &returned);
    add(analysis, &into->holds, walker->code->place);
    for (size_t i = 0; walker->code->is_stateful && i < walker->code->changes.list.count; i++)
        add(analysis, &into->holds, walker->code->changes.list.items[i]);
    const Syntax *decorators = child(function, DEF_DECORATORS);
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Syntax *decorator = child(decorators, i);
        const Definition *definition = definition_of(walker, decorator);
        Syntax *parts[] = {(Syntax *)decorator, &(Syntax){.kind = SYNTAX_NONE}};
        Arguments arguments = {.call = &(Syntax){.children = {parts, 2, 2}}, .items = into};
        if (definition && definition->kind == DEFINITION_FUNCTION) {
            call_code(walker, code_of(analysis, definition->syntax), &arguments, into);
            continue;
        }
        Reach applied = {0};
        walk(walker, decorator, &applied);
        call_value(walker, &applied, into, into);
        add_holder(walker, into, &applied);
        add(analysis, &into->holds, &analysis->iterator);
    }
}

static void walk_operator(Walker *walker, const Syntax *syntax, Reach *into) {
    Reach all = {0};
    bool joins_containers = is_one_of(syntax->text, "add mul __or__");
    for (size_t i = 0; i < syntax->children.count; i++) {
        Reach operand = {0};
        walk(walker, child(syntax, i), &operand);
        joins_containers &= operand.may_hold || (!strcmp(syntax->text, "mul") &&
                                                 child(syntax, i)->kind != SYNTAX_FLOAT &&
                                                 child(syntax, i)->kind != SYNTAX_CALL);
        add_holder(walker, &all, &operand);
    }
    if (is_one_of(syntax->text, "append _set_item"))
        merge(walker->analysis, walker->collected, &all);
    if (joins_containers)
        merge(walker->analysis, into, &all);
}

static void walk_comprehension(Walker *walker, const Syntax *syntax, Reach *into) {
    Names names = {.outer = walker->names};
    NameSet assigned = {0};
    NameSet named = {0};
    collect_assigned(walker->analysis->arena, child(syntax, 1), &assigned);
    collect_named(walker->analysis->arena, syntax, &named);
    for (size_t i = 0; i < assigned.list.count; i++)
        if (!name_set_has(&named, assigned.list.items[i]))
            name_set_add(walker->analysis->arena, &names.own, assigned.list.items[i]);
    name_set_add(walker->analysis->arena, &names.own, COMPREHENSION_RESULT);
    /* The first sequence belongs to the scope outside. */
    Reach sequence = {0};
    walk(walker, child(child(syntax, 1), 0), &sequence);
    walker->names = &names;
    Reach item = {0};
    add_part(walker, &item, &sequence);
    assign(walker, child(child(syntax, 1), 1), &item);
    Reach *outer = walker->collected;
    walker->collected = into;
    into->may_hold = true;
    walk(walker, child(child(syntax, 1), 2), &item);
    walker->collected = outer;
    walker->names = names.outer;
}

static void walk_children(Walker *walker, const Syntax *syntax, size_t first, Reach *into) {
    for (size_t i = first; i < syntax->children.count; i++)
        walk(walker, child(syntax, i), into);
}

static void walk_statement(Walker *walker, const Syntax *syntax) {
    Analysis *analysis = walker->analysis;
    size_t assignment_count = walker->assignments.count;
    Reach value = {0};
    Reach other = {0};
    switch (syntax->kind) {
    case SYNTAX_ASSIGN:
    case SYNTAX_DECLARE:
        walk(walker, child(syntax, 0), &value);
        for (size_t i = 1; i < (syntax->kind == SYNTAX_ASSIGN ? syntax->children.count : 2); i++)
            assign(walker, child(syntax, i), &value);
        return;
    case SYNTAX_AUGMENT:
        walk(walker, child(syntax, 0), &value);
        walk(walker, child(syntax, 1), &other);
        change(walker, &other.is);
        if (other.may_hold && value.may_hold && is_one_of(syntax->text, "add __or__"))
            store(walker, &value);
        assign(walker, child(syntax, 1), &(Reach){0});
        return;
    case SYNTAX_FOR:
    case SYNTAX_WITH:
        walk(walker, child(syntax, 0), &other);
        add_part(walker, &value, &other);
        assign(walker, child(syntax, 1), &value);
        walk(walker, child(syntax, 2), &other);
        forget_assignments(walker, assignment_count);
        walk(walker, child(syntax, 3), &other);
        return;
    case SYNTAX_DELETE:
        assign(walker, child(syntax, 0), &value);
        return;
    case SYNTAX_RETURN:
        walk(walker, child(syntax, 0), walker->result);
        return;
    case SYNTAX_IMPORT:
        map_put_string(analysis->arena, &walker->names->imports, syntax->text,
                       child(syntax, 0)->text);
        add(analysis, &value.holds, &analysis->foreign);
        if (!walker->names->outer && is_variable(analysis->module, syntax->text))
            assign_variable(walker, syntax->text, &value);
        return;
    case SYNTAX_DEF:
    case SYNTAX_CLASS:
        if (syntax->kind == SYNTAX_DEF)
            walk_closure(walker, syntax, &value);
        assign_variable(walker, syntax->text, &value);
        return;
    case SYNTAX_NONLOCAL:
        raise_flag(analysis, &walker->code->is_stateful, true);
        return;
    case SYNTAX_GLOBAL:
        return;
    default:
        for (size_t i = 0; i < syntax->children.count; i++) {
            const Syntax *inner = child(syntax, i);
            const Definition *callee =
                inner && inner->kind == SYNTAX_CALL && syntax->kind == SYNTAX_SUITE
                    ? definition_of(walker, child(inner, 0))
                    : NULL;
            if (callee && ends_with(callee->name, ".set_grad_enabled"))
                change_state(walker, STATE_GRAD_MODE);
            walk(walker, inner, &value);
        }
        forget_assignments(walker, assignment_count);
    }
}

static void walk(Walker *walker, const Syntax *syntax, Reach *into) {
    if (!syntax)
        return;
    Reach inner = {0};
    size_t assignment_count = walker->assignments.count;
    switch (syntax->kind) {
    case SYNTAX_NAME:
        read_name(walker, syntax, into);
        break;
    case SYNTAX_ATTRIBUTE:
        read_attribute(walker, syntax, into);
        break;
    case SYNTAX_CALL:
        walk_call(walker, syntax, into);
        break;
    case SYNTAX_OPERATOR:
        walk_operator(walker, syntax, into);
        break;
    case SYNTAX_LIST:
    case SYNTAX_TUPLE:
    case SYNTAX_SET:
    case SYNTAX_DICT:
        walk_children(walker, syntax, 0, &inner);
        add_holder(walker, into, &inner);
        break;
    case SYNTAX_SUBSCRIPT:
    case SYNTAX_STARRED:
        walk(walker, child(syntax, 0), &inner);
        add_part(walker, into, &inner);
        walk(walker, child(syntax, 1), &inner);
        break;
    case SYNTAX_CONDITIONAL:
        walk(walker, child(syntax, 0), &inner);
        walk_children(walker, syntax, 1, into);
        break;
    case SYNTAX_KEYWORD:
    case SYNTAX_AND:
    case SYNTAX_OR:
        walk_children(walker, syntax, 0, into);
        break;
    case SYNTAX_NAMED:
        walk(walker, child(syntax, 0), &inner);
        assign(walker, child(syntax, 1), &inner);
        forget_assignments(walker, assignment_count);
        merge(walker->analysis, into, &inner);
        break;
    case SYNTAX_LAMBDA:
        walk_closure(walker, syntax, into);
        break;
    case SYNTAX_COMPREHENSION:
        walk_comprehension(walker, syntax, into);
        break;
    case SYNTAX_UNSUPPORTED:
        /* Such as `yield`, whose operand is a result. */
        walk_children(walker, syntax, 0, &inner);
        add_holder(walker, walker->result, &inner);
        break;
    default:
        walk_statement(walker, syntax);
    }
}

static void walk_function(Walker *walker, Reach *result) {
    Code *code = walker->code;
    const Syntax *parameters = child(code->syntax, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        Reach given = {.may_hold = true};
        add(walker->analysis, &given.is, code->parameters[i]);
        walk(walker, child(child(parameters, i), 1), &given);
        merge(walker->analysis, variable(walker, child(parameters, i)->text), &given);
    }
    walk_body(walker, code->syntax, result);
}

/* An object holds its class's attributes, and runs its special methods without naming them. */
static void walk_class(Walker *walker, Reach *result) {
    Analysis *analysis = walker->analysis;
    const Definition *base = walker->code->owner->base;
    if (base) {
        take_as_value(walker, code_of(analysis, base->syntax), result);
        merge(analysis, result, &code_of(analysis, base->syntax)->result);
        raise_flag(analysis, &walker->code->is_stateful,
                   code_of(analysis, base->syntax)->is_stateful);
    }
    const Syntax *body = child(walker->code->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *member = child(body, i);
        Code *method = code_of(analysis, member);
        if (member->kind == SYNTAX_ASSIGN || member->kind == SYNTAX_DECLARE)
            walk(walker, child(member, 0), result);
        bool is_call = method && is_one_of(member->text, "forward __call__");
        if (is_call)
            take_as_value(walker, method, &(Reach){0});
        if (!method || is_call || !starts_with(member->text, "__") || strstr(member->text, "init"))
            continue;
        may_run(walker, method);
        raise_flag(analysis, &walker->code->is_stateful,
                   method->parameters && has(&method->changes, method->parameters[0]));
    }
}

static void link_globals(Analysis *analysis, const Code *code) {
    Place *first = NULL;
    const Places *targets[] = {&code->binds, &code->changes};
    for (size_t i = 0; code->keeps.list.count && i < 2; i++)
        for (size_t j = 0; j < targets[i]->list.count; j++) {
            Place *target = targets[i]->list.items[j];
            if (target->kind != PLACE_GLOBAL || is_state(target->name))
                continue;
            first = first ? first : target;
            join_class(analysis, target, first);
        }
    for (size_t i = 0; first && i < code->keeps.list.count; i++)
        join_class(analysis, first, code->keeps.list.items[i]);
}

/* Callees go first where the stack allows, so that few passes are needed. */
static void walk_code(Analysis *analysis, Code *code) {
    if (code->pass == analysis->pass || analysis->depth == DEEPEST_VISIT)
        return;
    code->pass = analysis->pass;
    analysis->depth++;
    Reach result = {0};
    Walker walker = {.analysis = analysis, .code = code, .names = &(Names){0}, .result = &result};
    for (size_t growth = SIZE_MAX; growth != analysis->growth;) {
        growth = analysis->growth;
        if (code->syntax->kind == SYNTAX_CLASS && code->owner)
            walk_class(&walker, &result);
        else if (code->parameters)
            walk_function(&walker, &result);
        else
            walk(&walker,
                 &(Syntax){.kind = SYNTAX_SUITE, .children = {(Syntax **)&code->syntax, 1, 1}},
                 &(Reach){0});
        if (result.may_hold)
            add_all(analysis, &result.holds, &code->stored);
        analysis->growth += merge(analysis, &code->result, &result);
        if (has(&code->changes, global_place(analysis, STATE_EVERYTHING)))
            change_state(&walker, STATE_EVERYTHING);
        link_globals(analysis, code);
    }
    analysis->depth--;
}

static Code *add_code(Analysis *analysis, const Syntax *syntax, const Definition *owner) {
    Code *code = NEW(analysis->arena, Code);
    *code = (Code){.syntax = syntax, .owner = owner, .place = NEW(analysis->arena, Place)};
    *code->place = (Place){.kind = PLACE_CODE, .code = code};
    map_put(analysis->arena, &analysis->codes, syntax, code);
    PUSH(analysis->arena, analysis->all, code);
    return code;
}

static Code *add_function(Analysis *analysis, const Syntax *syntax, const Definition *owner) {
    Code *code = add_code(analysis, syntax, owner);
    size_t count = child(syntax, DEF_PARAMETERS)->children.count;
    code->place->is_watched = child(syntax, DEF_DECORATORS)->children.count;
    code->parameters = NEW_ARRAY(analysis->arena, Place *, count + 1);
    for (size_t i = 0; i < count; i++) {
        code->parameters[i] = NEW(analysis->arena, Place);
        *code->parameters[i] = (Place){.kind = PLACE_PARAMETER, .index = i, .code = code};
    }
    return code;
}

static void add_class(Analysis *analysis, const Definition *class) {
    add_code(analysis, class->syntax, class);
    const Syntax *body = child(class->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *member = child(body, i);
        if (member->kind != SYNTAX_DEF) {
            collect_assigned(analysis->arena, member, &analysis->fields);
            continue;
        }
        CodeVector *methods = map_get_string(&analysis->methods, member->text);
        methods = methods ? methods : NEW(analysis->arena, CodeVector);
        map_put_string(analysis->arena, &analysis->methods, member->text, methods);
        PUSH(analysis->arena, *methods, add_function(analysis, member, class));
    }
}

static void collect_fields(Analysis *analysis, const Syntax *syntax) {
    if (!syntax)
        return;
    for (size_t i = 0; i < syntax->children.count; i++) {
        const Syntax *inner = child(syntax, i);
        bool is_target = i && (syntax->kind == SYNTAX_ASSIGN || syntax->kind == SYNTAX_DECLARE);
        if (inner && inner->kind == SYNTAX_ATTRIBUTE &&
            (is_target || syntax->kind == SYNTAX_TUPLE) &&
            (is_target || !is_descriptive_attribute(inner->text)))
            name_set_add(analysis->arena, &analysis->fields, inner->text);
        collect_fields(analysis, inner);
    }
}

Analysis *analyze_effects(const Module *module, SyntaxVector statements, const Map *watched) {
    Analysis *analysis = NEW(module->arena, Analysis);
    *analysis = (Analysis){.arena = module->arena,
                           .module = module,
                           .watched = *watched,
                           .closure_parameter.kind = PLACE_CLOSURE_PARAMETER,
                           .iterator.kind = PLACE_ITERATOR,
                           .foreign.kind = PLACE_FOREIGN};
    for (size_t i = 0; i < module->declared.count; i++) {
        const Definition *definition = module->declared.items[i];
        if (definition->kind == DEFINITION_CLASS)
            add_class(analysis, definition);
        else
            add_function(analysis, definition->syntax, NULL);
    }
    for (size_t i = 0; i < statements.count; i++)
        add_code(analysis, statements.items[i], NULL);
    for (size_t i = 0; i < analysis->all.count; i++)
        collect_fields(analysis, analysis->all.items[i]->syntax);
    for (size_t growth = SIZE_MAX; growth != analysis->growth;) {
        growth = analysis->growth;
        analysis->pass++;
        /* Both ways in turn, since a callee may stand before its caller or after it. */
        for (size_t i = 0, count = analysis->all.count; i < count; i++)
            walk_code(analysis, analysis->all.items[analysis->pass % 2 ? i : count - 1 - i]);
    }
    return analysis;
}

static NameVector global_names(Analysis *analysis, const Places *places) {
    NameVector names = {0};
    for (size_t i = 0; i < places->list.count; i++)
        if (places->list.items[i]->kind == PLACE_GLOBAL)
            PUSH(analysis->arena, names, places->list.items[i]->name);
    return names;
}

Effects effects_of(Analysis *analysis, const Syntax *code) {
    Code summary = *code_of(analysis, code);
    if (code->kind == SYNTAX_CLASS && summary.owner) {
        summary = (Code){0};
        const Syntax *body = child(code, DEF_BODY);
        for (size_t i = 0; i < body->children.count; i++)
            if (code_of(analysis, child(body, i)))
                may_run(&(Walker){.analysis = analysis, .code = &summary},
                        code_of(analysis, child(body, i)));
    }
    return (Effects){global_names(analysis, &summary.reads), global_names(analysis, &summary.binds),
                     global_names(analysis, &summary.changes),
                     global_names(analysis, &summary.keeps)};
}

bool may_call(const Analysis *analysis, const Syntax *code, const Syntax *function) {
    return has(&code_of(analysis, code)->reads, code_of(analysis, function)->place);
}

const char *alias_class(Analysis *analysis, const char *name) {
    return representative(global_place(analysis, name))->name;
}
