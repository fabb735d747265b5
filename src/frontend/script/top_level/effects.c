/* Lists a module's code, walks it until no summary grows, and answers questions from the
 * summaries. */
#include "frontend/script/top_level/effects.h"

#include "frontend/script/top_level/analysis.h"
#include "frontend/script/top_level/behaviour.h"

enum { DEEPEST_VISIT = 16 };

Summary *code_of(const Analysis *analysis, const Syntax *syntax) {
    return map_get(&analysis->codes, syntax);
}

SummaryVector methods_named(const Analysis *analysis, const char *name) {
    const SummaryVector *methods = map_get_string(&analysis->methods, name);
    return methods ? *methods : (SummaryVector){0};
}

static void link_globals(Analysis *analysis, const Summary *code) {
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

void walk_code(Analysis *analysis, Summary *code) {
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
            walk_syntax(
                &walker,
                &(Syntax){.kind = SYNTAX_SUITE, .children = {(Syntax **)&code->syntax, 1, 1}},
                &(Reach){0});
        if (result.may_hold)
            add_places(analysis, &result.holds, &code->stored);
        analysis->growth += merge_reach(analysis, &code->result, &result);
        if (has_place(&code->changes, global_place(analysis, STATE_EVERYTHING)))
            note_state_change(&walker, STATE_EVERYTHING);
        link_globals(analysis, code);
    }
    analysis->depth--;
}

static Summary *add_code(Analysis *analysis, const Syntax *syntax, const Definition *owner) {
    Summary *code = NEW(analysis->arena, Summary);
    *code = (Summary){.syntax = syntax, .owner = owner, .place = NEW(analysis->arena, Place)};
    *code->place = (Place){.kind = PLACE_CODE, .code = code};
    map_put(analysis->arena, &analysis->codes, syntax, code);
    PUSH(analysis->arena, analysis->all, code);
    return code;
}

static Summary *add_function(Analysis *analysis, const Syntax *syntax, const Definition *owner) {
    Summary *code = add_code(analysis, syntax, owner);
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
        SummaryVector *methods =
            map_ensure_string(analysis->arena, &analysis->methods, member->text, sizeof *methods);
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
                           .foreign.kind = PLACE_FOREIGN,
                           .model.kind = PLACE_MODEL};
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
    Summary summary = *code_of(analysis, code);
    if (code->kind == SYNTAX_CLASS && summary.owner) {
        summary = (Summary){0};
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
    return has_place(&code_of(analysis, code)->reads, code_of(analysis, function)->place);
}

const char *alias_class(Analysis *analysis, const char *name) {
    return alias_representative(global_place(analysis, name))->name;
}
