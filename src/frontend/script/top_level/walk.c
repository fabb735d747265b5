/* The walk over statements, expressions, closures and the bodies of functions and classes. */
#include <string.h>

#include "frontend/script/top_level/analysis.h"
#include "frontend/script/top_level/behaviour.h"

static void walk_body(Walker *walker, const Syntax *function, Reach *result) {
    Names names = {.outer = walker->names, .own = own_variables(walker->analysis->arena, function)};
    collect_declared(walker->analysis->arena, child(function, DEF_BODY), SYNTAX_GLOBAL,
                     &names.globals);
    Reach *outer_result = walker->result;
    walker->names = &names;
    walker->result = result;
    walk_syntax(walker, child(function, DEF_BODY), &(Reach){0});
    walker->result = outer_result;
    walker->names = names.outer;
}

/* Its effects count as those of the code around it, which its value therefore holds. */
static void walk_closure(Walker *walker, const Syntax *function, Reach *into) {
    Analysis *analysis = walker->analysis;
    const Syntax *parameters = child(function, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        Reach given = {.may_hold = true};
        add_place(analysis, &given.is, &analysis->closure_parameter);
        walk_syntax(walker, child(child(parameters, i), 1), &given);
        analysis->growth +=
            merge_reach(analysis, reach_of_variable(walker, child(parameters, i)->text), &given);
    }
    bool was_in_closure = walker->is_in_closure;
    Reach result = {0};
    walker->is_in_closure = true;
    walk_body(walker, function, &result);
    walker->is_in_closure = was_in_closure;
    Places returned = everything_in(walker, &result);
    bool returns_argument = has_place(&returned, &analysis->closure_parameter);
    raise_flag(analysis, &analysis->callables.returns_arguments, returns_argument);
    raise_flag(analysis, &analysis->callables.returns_itself,
               returned.list.count > returns_argument);
    add_places(analysis, &into->holds, &returned);
    add_place(analysis, &into->holds, walker->code->place);
    for (size_t i = 0; walker->code->is_stateful && i < walker->code->changes.list.count; i++)
        add_place(analysis, &into->holds, walker->code->changes.list.items[i]);
    const Syntax *decorators = child(function, DEF_DECORATORS);
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Syntax *decorator = child(decorators, i);
        const Definition *definition = definition_of(walker, decorator);
        Syntax *parts[] = {(Syntax *)decorator, &(Syntax){.kind = SYNTAX_NONE}};
        ArgumentReaches arguments = {.call = &(Syntax){.children = {parts, 2, 2}}, .items = into};
        if (definition && definition->kind == DEFINITION_FUNCTION) {
            call_code(walker, code_of(analysis, definition->syntax), &arguments, into);
            continue;
        }
        Reach applied = {0};
        walk_syntax(walker, decorator, &applied);
        call_value(walker, &applied, into, into);
        add_holder(walker, into, &applied);
        add_place(analysis, &into->holds, &analysis->iterator);
    }
}

static void walk_operator(Walker *walker, const Syntax *syntax, Reach *into) {
    Reach all = {0};
    bool joins_containers = is_one_of(syntax->text, "add mul __or__");
    for (size_t i = 0; i < syntax->children.count; i++) {
        Reach operand = {0};
        walk_syntax(walker, child(syntax, i), &operand);
        joins_containers &= operand.may_hold || (!strcmp(syntax->text, "mul") &&
                                                 child(syntax, i)->kind != SYNTAX_FLOAT &&
                                                 child(syntax, i)->kind != SYNTAX_CALL);
        add_holder(walker, &all, &operand);
    }
    if (is_one_of(syntax->text, "append _set_item"))
        merge_reach(walker->analysis, walker->collected, &all);
    if (joins_containers)
        merge_reach(walker->analysis, into, &all);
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
    walk_syntax(walker, child(child(syntax, 1), 0), &sequence);
    walker->names = &names;
    Reach item = {0};
    add_part(walker, &item, &sequence);
    walk_target(walker, child(child(syntax, 1), 1), &item);
    Reach *outer = walker->collected;
    walker->collected = into;
    into->may_hold = true;
    walk_syntax(walker, child(child(syntax, 1), 2), &item);
    walker->collected = outer;
    walker->names = names.outer;
}

static void walk_children(Walker *walker, const Syntax *syntax, size_t first, Reach *into) {
    for (size_t i = first; i < syntax->children.count; i++)
        walk_syntax(walker, child(syntax, i), into);
}

static void walk_statement(Walker *walker, const Syntax *syntax) {
    Analysis *analysis = walker->analysis;
    size_t assignment_count = walker->assignments.count;
    Reach value = {0};
    Reach other = {0};
    switch (syntax->kind) {
    case SYNTAX_ASSIGN:
    case SYNTAX_DECLARE:
        walk_syntax(walker, child(syntax, 0), &value);
        for (size_t i = 1; i < (syntax->kind == SYNTAX_ASSIGN ? syntax->children.count : 2); i++)
            walk_target(walker, child(syntax, i), &value);
        return;
    case SYNTAX_AUGMENT:
        walk_syntax(walker, child(syntax, 0), &value);
        walk_syntax(walker, child(syntax, 1), &other);
        note_change(walker, &other.is);
        if (other.may_hold && value.may_hold && is_one_of(syntax->text, "add __or__"))
            note_store(walker, &value);
        walk_target(walker, child(syntax, 1), &(Reach){0});
        return;
    case SYNTAX_FOR:
    case SYNTAX_WITH:
        walk_syntax(walker, child(syntax, 0), &other);
        add_part(walker, &value, &other);
        walk_target(walker, child(syntax, 1), &value);
        walk_syntax(walker, child(syntax, 2), &other);
        forget_assignments(walker, assignment_count);
        walk_syntax(walker, child(syntax, 3), &other);
        return;
    case SYNTAX_DELETE:
        walk_target(walker, child(syntax, 0), &value);
        return;
    case SYNTAX_RETURN:
        walk_syntax(walker, child(syntax, 0), walker->result);
        return;
    case SYNTAX_IMPORT:
        map_put_string(analysis->arena, &walker->names->imports, syntax->text,
                       child(syntax, 0)->text);
        add_place(analysis, &value.holds, &analysis->foreign);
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
            const Syntax *call = inner && inner->kind == SYNTAX_ASSIGN ? child(inner, 0) : inner;
            const Definition *callee =
                call && call->kind == SYNTAX_CALL && syntax->kind == SYNTAX_SUITE
                    ? definition_of(walker, child(call, 0))
                    : NULL;
            if (callee && ends_with(callee->name, ".set_grad_enabled"))
                note_state_change(walker, STATE_GRAD_MODE);
            /* With its result unused, the call can only be meant for a module. */
            bool converts = syntax->kind == SYNTAX_SUITE && converts_module(inner);
            walk_syntax(walker, inner, converts ? &other : &value);
            if (converts)
                note_deep_change(walker, &other);
        }
        forget_assignments(walker, assignment_count);
    }
}

void walk_syntax(Walker *walker, const Syntax *syntax, Reach *into) {
    if (!syntax)
        return;
    Reach inner = {0};
    size_t assignment_count = walker->assignments.count;
    switch (syntax->kind) {
    case SYNTAX_NAME:
        walk_name(walker, syntax, into);
        break;
    case SYNTAX_ATTRIBUTE:
        walk_attribute(walker, syntax, into);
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
        walk_syntax(walker, child(syntax, 0), &inner);
        add_part(walker, into, &inner);
        walk_syntax(walker, child(syntax, 1), &inner);
        break;
    case SYNTAX_CONDITIONAL:
        walk_syntax(walker, child(syntax, 0), &inner);
        walk_children(walker, syntax, 1, into);
        break;
    case SYNTAX_KEYWORD:
    case SYNTAX_AND:
    case SYNTAX_OR:
        walk_children(walker, syntax, 0, into);
        break;
    case SYNTAX_NAMED:
        walk_syntax(walker, child(syntax, 0), &inner);
        walk_target(walker, child(syntax, 1), &inner);
        forget_assignments(walker, assignment_count);
        merge_reach(walker->analysis, into, &inner);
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

void walk_function(Walker *walker, Reach *result) {
    Summary *code = walker->code;
    const Syntax *parameters = child(code->syntax, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        Reach given = {.may_hold = true};
        add_place(walker->analysis, &given.is, code->parameters[i]);
        walk_syntax(walker, child(child(parameters, i), 1), &given);
        merge_reach(walker->analysis, reach_of_variable(walker, child(parameters, i)->text),
                    &given);
    }
    walk_body(walker, code->syntax, result);
}

void walk_class(Walker *walker, Reach *result) {
    Analysis *analysis = walker->analysis;
    const Definition *base = walker->code->owner->base;
    if (base) {
        take_as_value(walker, code_of(analysis, base->syntax), result);
        merge_reach(analysis, result, &code_of(analysis, base->syntax)->result);
        raise_flag(analysis, &walker->code->is_stateful,
                   code_of(analysis, base->syntax)->is_stateful);
    }
    const Syntax *body = child(walker->code->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *member = child(body, i);
        Summary *method = code_of(analysis, member);
        if (member->kind == SYNTAX_ASSIGN || member->kind == SYNTAX_DECLARE)
            walk_syntax(walker, child(member, 0), result);
        bool is_call = method && is_one_of(member->text, "forward __call__");
        if (is_call)
            take_as_value(walker, method, &(Reach){0});
        if (!method || is_call || !starts_with(member->text, "__") || strstr(member->text, "init"))
            continue;
        may_run(walker, method);
        raise_flag(analysis, &walker->code->is_stateful,
                   method->parameters && has_place(&method->changes, method->parameters[0]));
    }
}
