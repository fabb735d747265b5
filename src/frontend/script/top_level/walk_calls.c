/* The effects of calls: a summary of the script's own code is applied to the arguments, and
 * behaviour.c describes everything else. */
#include <string.h>

#include "frontend/script/state.h"
#include "frontend/script/top_level/analysis.h"
#include "frontend/script/top_level/behaviour.h"

void may_run(const Walker *walker, Summary *code) {
    Analysis *analysis = walker->analysis;
    walk_code(analysis, code);
    if (code->place->is_watched)
        analysis->growth += add_place(analysis, &walker->code->reads, code->place);
    note_globals(analysis, &walker->code->reads, &code->reads);
    note_globals(analysis, &walker->code->binds, &code->binds);
    note_globals(analysis, &walker->code->changes, &code->changes);
    if (code->binds.list.count || code->changes.list.count)
        note_globals(analysis, &walker->code->keeps, &code->keeps);
}

static void substitute(const Walker *walker, Places *into, const Places *places,
                       const Summary *callee, const Reach *arguments) {
    for (size_t i = 0; i < places->list.count; i++) {
        Place *place = places->list.items[i];
        if (place->kind != PLACE_PARAMETER || place->code != callee) {
            add_place(walker->analysis, into, place);
            continue;
        }
        Places all = everything_in(walker, &arguments[place->index]);
        add_places(walker->analysis, into, &all);
    }
}

static Reach *bind_parameters(const Walker *walker, const Summary *callee,
                              const ArgumentReaches *arguments) {
    const Syntax *declared = child(callee->syntax, DEF_PARAMETERS);
    size_t count = declared->children.count;
    Reach *bound = NEW_ARRAY(walker->analysis->arena, Reach, count);
    size_t position = arguments->receiver && !is_static_method(callee->syntax);
    if (position && count)
        merge_reach(walker->analysis, bound, arguments->receiver);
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
                merge_reach(walker->analysis, &bound[j], &arguments->items[i - 1]);
        }
    }
    return bound;
}

void call_code(const Walker *walker, Summary *callee, const ArgumentReaches *arguments,
               Reach *into) {
    may_run(walker, callee);
    const Reach *bound = bind_parameters(walker, callee, arguments);
    Places changed = {0};
    Reach kept = {0};
    substitute(walker, &changed, &callee->changes, callee, bound);
    substitute(walker, &kept.is, &callee->keeps, callee, bound);
    if (callee->changes.list.count)
        note_change(walker, &changed);
    if (callee->changes.list.count || callee->binds.list.count)
        note_store(walker, &kept);
    Reach result = {.may_hold = callee->result.may_hold};
    substitute(walker, &result.is, &callee->result.is, callee, bound);
    substitute(walker, &result.holds, &callee->result.holds, callee, bound);
    merge_reach(walker->analysis, into, &result);
}

/* What a model changes in itself is no change to the global that holds it. */
static void call_model(const Walker *walker, const Reach *model, const Reach *arguments,
                       Reach *into) {
    note_state_change(walker, STATE_MODELS);
    note_deep_change(walker, arguments);
    add_part(walker, into, model);
    add_part(walker, into, arguments);
}

void call_value(const Walker *walker, const Reach *callee, const Reach *arguments, Reach *into) {
    const Callables *callables = &walker->analysis->callables;
    bool is_foreign = may_reach(walker, callee, PLACE_FOREIGN);
    if (may_reach(walker, callee, PLACE_MODEL))
        call_model(walker, callee, arguments, into);
    if (callables->changes_itself)
        note_deep_change(walker, callee);
    if (callables->changes_arguments || is_foreign)
        note_deep_change(walker, arguments);
    if (callables->changes_itself || callables->changes_arguments)
        note_store(walker, arguments);
    if (callables->returns_itself || is_foreign)
        add_part(walker, into, callee);
    if (callables->returns_arguments || is_foreign)
        add_part(walker, into, arguments);
    merge_reach(walker->analysis, into, &(Reach){.is = callables->results});
}

static void call_outside(const Walker *walker, Behaviour behaviour,
                         const ArgumentReaches *arguments, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Syntax *leading = child(arguments->call, 1);
    const Reach *first = arguments->receiver                          ? arguments->receiver
                         : leading && leading->kind != SYNTAX_KEYWORD ? arguments->items
                                                                      : &arguments->all;
    if (behaviour.state)
        note_state_change(walker, behaviour.state);
    if (behaviour.changes_all)
        note_deep_change(walker, &arguments->all);
    else if (behaviour.changes_first && !arguments->receiver)
        note_deep_change(walker, first);
    else if (behaviour.changes_first)
        note_change(walker, &first->is);
    if (behaviour.stores)
        for (size_t i = 1; i < arguments->call->children.count; i++)
            note_store(walker, &arguments->items[i - 1]);
    if (behaviour.returns_any || behaviour.returns_first)
        add_part(walker, into, behaviour.returns_any ? &arguments->all : first);
    if (behaviour.loads_model)
        add_place(analysis, &into->is, &analysis->model);
    if (behaviour.is_lazy || behaviour.is_foreign)
        add_place(analysis, &into->holds,
                  behaviour.is_lazy ? &analysis->iterator : &analysis->foreign);
    /* It may call a function that it is given. */
    if (behaviour.is_lazy || has_place(&arguments->all.holds, &analysis->closure_parameter) ||
        (behaviour.returns_any && (may_reach(walker, &arguments->all, PLACE_CODE) ||
                                   may_reach(walker, &arguments->all, PLACE_MODEL))))
        call_value(walker, &arguments->all, &arguments->all, into);
}

void call_methods(const Walker *walker, const char *name, const ArgumentReaches *arguments,
                  Reach *into) {
    SummaryVector methods = methods_named(walker->analysis, name);
    for (size_t i = 0; i < methods.count; i++)
        call_code(walker, methods.items[i], arguments, into);
}

static void call_class(const Walker *walker, const Definition *class, ArgumentReaches arguments,
                       Reach *into) {
    Summary *code = code_of(walker->analysis, class->syntax);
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

static void walk_method_call(Walker *walker, ArgumentReaches arguments, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Syntax *callee = child(arguments.call, 0);
    const Syntax *object = child(callee, 0);
    const Definition *owner = definition_of(walker, object);
    Reach receiver = {0};
    walk_syntax(walker, object, &receiver);
    if (object->kind == SYNTAX_CALL && walker->code->owner && child(object, 0)->text &&
        !strcmp(child(object, 0)->text, "super") &&
        child(walker->code->syntax, DEF_PARAMETERS)->children.count)
        add_place(analysis, &receiver.is, walker->code->parameters[0]);
    if (!owner || owner->kind != DEFINITION_CLASS)
        arguments.receiver = &receiver;
    call_methods(walker, callee->text, &arguments, into);
    if (converts_module(arguments.call) && (owner || !walker->code->parameters) &&
        may_reach(walker, &receiver, PLACE_CODE))
        note_deep_change(walker, &receiver);
    bool is_field = name_set_has(&analysis->fields, callee->text);
    if (is_field)
        call_value(walker, &receiver, &arguments.all, into);
    Behaviour behaviour = behaviour_of_method(analysis->module, callee->text, arguments.call);
    bool is_of_model = may_reach(walker, &receiver, PLACE_MODEL);
    if (is_of_model)
        call_model(walker, &receiver, &arguments.all, into);
    bool is_own = is_field || (is_of_model && behaviour.is_foreign) ||
                  methods_named(analysis, callee->text).count ||
                  is_one_of(callee->text, "__init__ __new__");
    add_holder(walker, &arguments.all, &receiver);
    if (!is_own || (!behaviour.is_foreign && !starts_with(callee->text, "__")) ||
        may_reach(walker, &receiver, PLACE_FOREIGN))
        call_outside(walker, behaviour, &arguments, into);
}

void walk_call(Walker *walker, const Syntax *call, Reach *into) {
    Analysis *analysis = walker->analysis;
    ArgumentReaches arguments = {
        .call = call, .items = NEW_ARRAY(analysis->arena, Reach, call->children.count - 1)};
    for (size_t i = 1; i < call->children.count; i++) {
        walk_syntax(walker, child(call, i), &arguments.items[i - 1]);
        add_holder(walker, &arguments.all, &arguments.items[i - 1]);
    }
    const Syntax *callee = child(call, 0);
    const Definition *definition = definition_of(walker, callee);
    DefinitionKind kind = definition ? definition->kind : DEFINITION_VARIABLE;
    if (kind == DEFINITION_PATH && is_one_of(definition->name, "globals vars locals")) {
        add_place(analysis, &into->is, global_place(analysis, STATE_EVERYTHING));
    } else if (kind == DEFINITION_PATH) {
        call_outside(walker, behaviour_of_path(analysis->module, definition->name, call),
                     &arguments, into);
    } else if (kind == DEFINITION_FUNCTION && code_of(analysis, definition->syntax)) {
        call_code(walker, code_of(analysis, definition->syntax), &arguments, into);
    } else if (kind == DEFINITION_CLASS) {
        call_class(walker, definition, arguments, into);
    } else if (callee->kind == SYNTAX_ATTRIBUTE) {
        walk_method_call(walker, arguments, into);
    } else {
        Reach value = {0};
        walk_syntax(walker, callee, &value);
        call_value(walker, &value, &arguments.all, into);
    }
}
