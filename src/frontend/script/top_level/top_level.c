/* Sorts the statements of a file into definitions, variables and code to run. */
#include "frontend/script/top_level/top_level.h"

#include <string.h>

#include "frontend/script/lower.h"

/* The statements that bind one name. */
typedef struct {
    size_t count;
    const Syntax *last;
    const Syntax *last_function; /* of those that are a plain `def` */
    bool is_rebound;             /* by a function */
} Bindings;

typedef struct {
    TopLevel top;
    Arena *arena;
    Map bindings;
    NameSet attributes; /* of classes and functions, which are assigned somewhere */
    const NameSet *memoized;
} Reader;

static Bindings *bindings_of(Reader *reader, const char *name) {
    return map_ensure_string(reader->arena, &reader->bindings, name, sizeof(Bindings));
}

static bool is_name(const Syntax *syntax, const char *name) {
    return syntax->kind == SYNTAX_NAME && !strcmp(syntax->text, name);
}

/* The side of `if __name__ == "__main__":` that runs on import; or NULL for another statement. */
static const Syntax *imported_side(const Syntax *statement) {
    const Syntax *condition = child(statement, 0);
    if (statement->kind != SYNTAX_IF || condition->kind != SYNTAX_COMPARE ||
        condition->children.count != 2)
        return NULL;
    const Syntax *link = child(condition, 1);
    bool name_is_first = is_name(child(condition, 0), "__name__");
    const Syntax *other = child(name_is_first ? link : condition, 0);
    if ((!name_is_first && !is_name(child(link, 0), "__name__")) || other->kind != SYNTAX_STRING ||
        strcmp(other->text, "__main__") != 0 || !is_one_of(link->text, "eq ne"))
        return NULL;
    return child(statement, strcmp(link->text, "eq") ? 1 : 2);
}

static void list_statements(Arena *arena, const Syntax *suite, SyntaxVector *statements) {
    for (size_t i = 0; i < suite->children.count; i++) {
        Syntax *statement = child(suite, i);
        if (imported_side(statement))
            list_statements(arena, imported_side(statement), statements);
        else if (statement->kind != SYNTAX_STRING &&
                 (statement->kind != SYNTAX_DECLARE || child(statement, 0)))
            PUSH(arena, *statements, statement);
    }
}

static void note_binding(Reader *reader, const char *name, const Syntax *statement) {
    Bindings *bindings = bindings_of(reader, name);
    bindings->count++;
    bindings->last = statement;
    bindings->last_function = statement->kind == SYNTAX_DEF ? statement : bindings->last_function;
}

/* A name that is imported again from the same place counts once. */
static void note_imports(Reader *reader, const Syntax *syntax, const Syntax *statement,
                         bool counts) {
    Module *module = reader->top.module;
    if (!syntax || syntax->kind == SYNTAX_DEF || syntax->kind == SYNTAX_CLASS)
        return;
    for (size_t i = 0; i < syntax->children.count; i++)
        note_imports(reader, child(syntax, i), statement, counts);
    if (syntax->kind != SYNTAX_IMPORT)
        return;
    const char *path = child(syntax, 0)->text;
    const Definition *known = map_get_string(&module->definitions, syntax->text);
    if (!strcmp(syntax->text, "*")) {
        if (!counts)
            PUSH(reader->arena, module->star_imports, path);
    } else if (!counts) {
        bind_name(module, syntax->text, define_path(reader->arena, path));
    } else if (strcmp(known->name, path) != 0 || bindings_of(reader, syntax->text)->count != 1 ||
               !map_get(&reader->top.redefinitions, known)) {
        note_binding(reader, syntax->text, statement);
        map_put(reader->arena, &reader->top.redefinitions, known,
                strcmp(known->name, path) ? NULL : known);
    }
}

static void note_rebindings(Reader *reader, const Syntax *syntax) {
    if (!syntax)
        return;
    if (syntax->kind == SYNTAX_DEF) {
        NameSet declared = {0};
        NameSet assigned = {0};
        collect_declared(reader->arena, child(syntax, DEF_BODY), SYNTAX_GLOBAL, &declared);
        if (declared.list.count)
            collect_assigned(reader->arena, child(syntax, DEF_BODY), &assigned);
        for (size_t i = 0; i < declared.list.count; i++) {
            const char *name = declared.list.items[i];
            if (!name_set_has(&assigned, name))
                continue;
            bindings_of(reader, name)->is_rebound = true;
            define_variable(reader->top.module, name, NULL);
        }
    }
    for (size_t i = 0; i < syntax->children.count; i++)
        note_rebindings(reader, child(syntax, i));
}

/* As in `f = torch.jit.script(f)`. */
static bool changes_nothing(const Reader *reader, const Syntax *statement) {
    const Syntax *value = child(statement, 0);
    return sole_target(statement) &&
           is_compiling_call(&(Lowering){.arena = reader->arena, .module = reader->top.module},
                             value) &&
           is_name(child(value, 1), sole_target(statement));
}

static SyntaxVector count_bindings(Reader *reader, const Syntax *file) {
    Module *module = reader->top.module;
    SyntaxVector all = {0};
    SyntaxVector kept = {0};
    list_statements(reader->arena, file, &all);
    for (size_t i = 0; i < all.count; i++)
        note_imports(reader, all.items[i], all.items[i], false);
    NameSet owners = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i]->kind == SYNTAX_DEF || all.items[i]->kind == SYNTAX_CLASS)
            name_set_add(reader->arena, &owners, all.items[i]->text);
        if (all.items[i]->kind == SYNTAX_CLASS)
            mangle_private_names(reader->arena, all.items[i]);
        const Syntax *implied = named_tuple_class(module, all.items[i]);
        if (!changes_nothing(reader, all.items[i]))
            PUSH(reader->arena, kept, implied ? (Syntax *)implied : all.items[i]);
    }
    Syntax suite = {.kind = SYNTAX_SUITE, .children = kept};
    reader->attributes = hoist_assigned_attributes(reader->arena, &suite, &owners);
    for (size_t i = 0; i < kept.count; i++) {
        NameSet names = {0};
        collect_assigned(reader->arena, kept.items[i], &names);
        for (size_t j = 0; j < names.list.count; j++)
            note_binding(reader, names.list.items[j], kept.items[i]);
        note_imports(reader, kept.items[i], kept.items[i], true);
    }
    reader->top.redefinitions = (Map){0};
    note_rebindings(reader, &suite);
    for (size_t i = 0; i < reader->attributes.list.count; i++) {
        bindings_of(reader, reader->attributes.list.items[i])->is_rebound = true;
        define_variable(module, reader->attributes.list.items[i], NULL);
    }
    return kept;
}

static bool is_bound_once(const Bindings *bindings) {
    return bindings->count == 1 && !bindings->is_rebound;
}

/* A class or an import cannot be a variable's value, so the last meaning of such a name is its only
 * one. A statement that needs an earlier one cannot run. */
static bool ends_static(const Bindings *bindings) {
    return !bindings->is_rebound && bindings->last &&
           (bindings->last->kind == SYNTAX_CLASS || bindings->last->kind == SYNTAX_IMPORT);
}

static void add_statement(Reader *reader, Syntax *statement) {
    PUSH(reader->arena, reader->top.statements, statement);
}

static bool has_own_decorator(const Reader *reader, const Syntax *definition) {
    const Syntax *decorators = child(definition, DEF_DECORATORS);
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Syntax *root = child(decorators, i);
        while (root->kind == SYNTAX_CALL || root->kind == SYNTAX_ATTRIBUTE)
            root = child(root, 0);
        const Definition *found = resolve_at_top(reader->top.module, root);
        if (found && found->kind != DEFINITION_PATH)
            return true;
    }
    return false;
}

/* A function for the host to call, which passes its arguments on to the variable of its name. */
static Syntax *forwarder(Arena *arena, const Syntax *function) {
    const Syntax *declared = child(function, DEF_PARAMETERS);
    Syntax *parameters = syntax_like(arena, function, SYNTAX_TUPLE, NULL);
    Syntax *call = syntax_with(arena, function, SYNTAX_CALL, NULL,
                               CHILDREN(syntax_like(arena, function, SYNTAX_NAME, function->text)));
    for (size_t i = 0; i < declared->children.count; i++) {
        const Syntax *parameter = child(declared, i);
        Syntax *copy = syntax_with(arena, parameter, SYNTAX_PARAMETER, parameter->text,
                                   CHILDREN(child(parameter, 0), child(parameter, 1)));
        copy->integer = parameter->integer;
        PUSH(arena, parameters->children, copy);
        Syntax *name = syntax_like(arena, parameter, SYNTAX_NAME, parameter->text);
        SyntaxKind kind =
            parameter->integer == PARAMETER_VARIADIC ? SYNTAX_STARRED : SYNTAX_KEYWORD;
        const char *keyword = parameter->integer == PARAMETER_KEYWORDS ? "**" : parameter->text;
        PUSH(arena, call->children,
             parameter->integer == PARAMETER_PLAIN
                 ? name
                 : syntax_with(arena, parameter, kind, keyword, CHILDREN(name)));
    }
    Syntax *result = syntax_with(arena, function, SYNTAX_RETURN, NULL, CHILDREN(call));
    return syntax_with(arena, function, SYNTAX_DEF, function->text,
                       CHILDREN(parameters, NULL,
                                syntax_with(arena, function, SYNTAX_SUITE, NULL, CHILDREN(result)),
                                syntax_like(arena, function, SYNTAX_TUPLE, NULL)));
}

static void read_function(Reader *reader, Syntax *statement) {
    Module *module = reader->top.module;
    const char *name = statement->text;
    const Bindings *bindings = bindings_of(reader, name);
    bool is_final = bindings->last == statement && !bindings->is_rebound &&
                    !has_own_decorator(reader, statement) && !name_set_has(reader->memoized, name);
    if (is_final) {
        hoist_function(module, statement, name, &reader->top.statements);
        const Definition *function = declare_definition(module, statement);
        const char *bound =
            is_bound_once(bindings) ? name : arena_format(reader->arena, "def %s", name);
        bind_name(module, bound, function);
        if (is_bound_once(bindings))
            return;
        statement = syntax_with(reader->arena, statement, SYNTAX_ASSIGN, NULL,
                                CHILDREN(syntax_like(reader->arena, statement, SYNTAX_NAME, bound),
                                         syntax_like(reader->arena, statement, SYNTAX_NAME, name)));
    }
    define_variable(module, name, NULL);
    if (!is_final && bindings->last_function == statement) {
        Syntax *entry = forwarder(reader->arena, statement);
        hoist_function(module, entry, name, &reader->top.statements);
        declare_definition(module, entry);
    }
    add_statement(reader, statement);
}

static void read_class(Reader *reader, Syntax *statement) {
    Arena *arena = reader->arena;
    Module *module = reader->top.module;
    const Definition *definition = declare_definition(module, statement);
    bind_name(module, statement->text, definition);
    hoist_class(module, statement, &reader->attributes, &reader->top.statements);
    add_apply_method(definition);
    /* A class is no value, so this fails, and spoils what the decorator might have changed. */
    const Syntax *decorators = child(statement, DEF_DECORATORS);
    for (size_t i = 0; has_own_decorator(reader, statement) && i < decorators->children.count; i++)
        add_statement(reader, syntax_with(arena, statement, SYNTAX_CALL, NULL,
                                          CHILDREN(child(decorators, i),
                                                   syntax_like(arena, statement, SYNTAX_NAME,
                                                               statement->text))));
}

/* Returns whether the name stands for the value wherever it is used. */
static bool try_inline(Reader *reader, const char *name, const Syntax *statement) {
    Module *module = reader->top.module;
    const Syntax *value = child(statement, 0);
    const Definition *alias = resolve_at_top(module, value);
    if (is_literal(value))
        alias = define_constant(module, statement, name);
    if (alias && alias->kind != DEFINITION_VARIABLE)
        bind_name(module, name, alias);
    return alias && alias->kind != DEFINITION_VARIABLE;
}

static void define_variables(Reader *reader, const Syntax *statement) {
    NameSet names = {0};
    collect_assigned(reader->arena, statement, &names);
    for (size_t i = 0; i < names.list.count; i++)
        if (!ends_static(bindings_of(reader, names.list.items[i])))
            define_variable(reader->top.module, names.list.items[i],
                            sole_target(statement) ? child(statement, 0) : NULL);
}

/* An import inside a compound statement may be one of several meanings. */
static void define_imports(Reader *reader, const Syntax *syntax) {
    if (!syntax || syntax->kind == SYNTAX_DEF || syntax->kind == SYNTAX_CLASS)
        return;
    const Bindings *bindings =
        syntax->kind == SYNTAX_IMPORT ? bindings_of(reader, syntax->text) : NULL;
    if (bindings && bindings->count && !is_bound_once(bindings) && !ends_static(bindings))
        define_variable(reader->top.module, syntax->text, NULL);
    for (size_t i = 0; i < syntax->children.count; i++)
        define_imports(reader, child(syntax, i));
}

static void read_statement(Reader *reader, Syntax *statement) {
    bool defines = statement->kind == SYNTAX_DEF || statement->kind == SYNTAX_CLASS ||
                   statement->kind == SYNTAX_IMPORT;
    const char *name = defines ? statement->text : sole_target(statement);
    const Bindings *bindings = name ? bindings_of(reader, name) : NULL;
    /* Until this statement, the name was that of a built-in or came from `import *`. */
    if (name && statement->kind != SYNTAX_IMPORT && is_bound_once(bindings) &&
        resolve_at_top(reader->top.module,
                       syntax_like(reader->arena, statement, SYNTAX_NAME, name)))
        map_put_string(reader->arena, &reader->top.redefinitions, name, statement);
    if (defines && ends_static(bindings)) {
        if (bindings->count > 1)
            map_put_string(reader->arena, &reader->top.redefinitions, name, bindings->last);
        if (bindings->last == statement && statement->kind == SYNTAX_CLASS)
            read_class(reader, statement);
    } else if (statement->kind == SYNTAX_DEF) {
        read_function(reader, statement);
    } else if (!bindings || !is_bound_once(bindings) ||
               (!defines && !try_inline(reader, name, statement))) {
        define_variables(reader, statement);
        define_imports(reader, statement);
        if (!bindings || bindings->count)
            add_statement(reader, statement);
    }
}

static bool is_cached(const Module *module, const Syntax *function) {
    return function->kind == SYNTAX_DEF &&
           find_cache_decorator(&(Lowering){.arena = module->arena, .module = module}, function);
}

static bool has_cached_function(const Module *module) {
    for (size_t i = 0; i < module->declared.count; i++) {
        const Syntax *syntax = module->declared.items[i]->syntax;
        const Syntax *body = child(syntax, DEF_BODY);
        for (size_t j = 0; syntax->kind == SYNTAX_CLASS && j < body->children.count; j++)
            if (is_cached(module, child(body, j)))
                return true;
        if (is_cached(module, syntax))
            return true;
    }
    return false;
}

static TopLevel read_once(Module *module, const NameSet *memoized) {
    Reader reader = {.top.module = module, .arena = module->arena, .memoized = memoized};
    SyntaxVector statements = count_bindings(
        &reader, parse_statements(module->arena, module->source, 0, strlen(module->source->text)));
    for (size_t i = 0; i < statements.count; i++)
        read_statement(&reader, statements.items[i]);
    if (reader.top.statements.count || module->has_variables || has_cached_function(module))
        reader.top.analysis =
            analyze_effects(module, reader.top.statements, &reader.top.redefinitions);
    return reader.top;
}

static void add_writes(Arena *arena, Analysis *analysis, const Syntax *code, NameSet *written) {
    Effects effects = effects_of(analysis, code);
    for (size_t i = 0; i < effects.binds.count; i++)
        name_set_add(arena, written, effects.binds.items[i]);
    for (size_t i = 0; i < effects.changes.count; i++)
        name_set_add(arena, written, alias_class(analysis, effects.changes.items[i]));
}

/* Whether a call might do or give anything else than the first with the same arguments did. */
static bool may_vary(const TopLevel *top, const Syntax *function) {
    Arena *arena = top->module->arena;
    Effects effects = effects_of(top->analysis, function);
    if (effects.binds.count || effects.changes.count)
        return true;
    NameSet written = {0};
    for (size_t i = 0; i < top->module->declared.count; i++)
        add_writes(arena, top->analysis, top->module->declared.items[i]->syntax, &written);
    bool may_have_run = false;
    for (size_t i = 0; i < top->statements.count; i++) {
        if (may_have_run)
            add_writes(arena, top->analysis, top->statements.items[i], &written);
        may_have_run |= may_call(top->analysis, top->statements.items[i], function);
    }
    for (size_t i = 0; i < effects.reads.count; i++)
        if (name_set_has(&written, effects.reads.items[i]) ||
            name_set_has(&written, alias_class(top->analysis, effects.reads.items[i])))
            return true;
    return false;
}

static void refuse_varying_methods(const TopLevel *top, const Syntax *class) {
    const Syntax *body = child(class, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        Syntax *method = child(body, i);
        if (is_cached(top->module, method) && may_vary(top, method))
            child(method, DEF_BODY)->children.items[0] =
                syntax_like(top->module->arena, method, SYNTAX_UNSUPPORTED,
                            "a cached method that draws random numbers or uses changing globals");
    }
}

/* A cached function that always gives the same needs no cache, and so no state. */
TopLevel read_top_level(Module *module) {
    const Module empty = *module;
    NameSet memoized = {0};
    for (;;) {
        TopLevel top = read_once(module, &memoized);
        size_t known = memoized.list.count;
        for (size_t i = 0; top.analysis && i < module->declared.count; i++) {
            const Syntax *syntax = module->declared.items[i]->syntax;
            if (syntax->kind == SYNTAX_CLASS)
                refuse_varying_methods(&top, syntax);
            else if (is_cached(module, syntax) && may_vary(&top, syntax))
                name_set_add(module->arena, &memoized, syntax->text);
        }
        if (memoized.list.count == known)
            return top;
        *module = empty;
    }
}
