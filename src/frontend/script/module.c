/* The definitions of a file, and their compilation into a unit. */
#include <string.h>

#include "frontend/script/lower.h"
#include "frontend/script/script.h"
#include "frontend/script/top_level/top_level.h"

typedef struct {
    const Module *module;
    Unit *unit;
    const char *name;
    const Syntax *syntax;
    const Definition *owner;
    bool is_statement;
} Job;

static Symbol kind_attribute(void) {
    return symbol_intern("attr::kind");
}

void add_failing_function(Unit *unit, const char *name, const DebugInfo *debug,
                          const Error *error) {
    Function *function = unit_add_function(unit, name);
    Parameter *parameter = NEW(unit->arena, Parameter);
    *parameter = (Parameter){.name = "arguments", .type = type_of_kind(TYPE_ANY), .variadic = true};
    function->parameters = parameter;
    function->parameter_count = 1;
    function->debug = debug;
    Builder builder = {.block = function->graph->body, .debug = debug};
    block_add_parameter(builder.block, parameter->type)->name = parameter->name;
    block_add_result(builder.block, source_call(&builder, "prim::Uninitialized", NULL, 0));
    Value *message = source_string(&builder, error->message);
    node_set(build_node(&builder, PRIM_RaiseException, &message, 1),
             attribute_int(kind_attribute(), error->kind));
}

static void run_job(void *context) {
    const Job *job = context;
    if (job->is_statement)
        compile_statement(job->module, job->unit, job->name, job->syntax);
    else
        compile_function(job->module, job->unit, job->name, job->syntax, job->owner);
}

void compile_or_defer_error(const Module *module, Unit *unit, const char *name,
                            const Syntax *syntax, const Definition *owner, bool is_statement) {
    Job job = {module, unit, name, syntax, owner, is_statement};
    Error *error = attempt(run_job, &job);
    if (!error)
        return;
    if (error->kind == ERROR_MEMORY || error->kind == ERROR_INTERNAL)
        fail_with(error);
    Guard guard;
    guard_push(&guard, error_release, error);
    add_failing_function(
        unit, name, debug_of(&(Lowering){.arena = unit->arena, .module = module}, syntax), error);
    guard_release(&guard);
}

static bool is_integer_literal(const Syntax *syntax) {
    bool is_arithmetic = syntax->kind == SYNTAX_OPERATOR &&
                         is_one_of(syntax->text, "add sub mul pow neg __lshift__");
    for (size_t i = 0; is_arithmetic && i < syntax->children.count; i++)
        is_arithmetic = is_integer_literal(child(syntax, i));
    return is_arithmetic || syntax->kind == SYNTAX_INT;
}

bool is_literal(const Syntax *syntax) {
    return (syntax->kind >= SYNTAX_NONE && syntax->kind <= SYNTAX_STRING) ||
           is_integer_literal(syntax);
}

Definition *define_constant(const Module *module, const Syntax *statement, const char *name) {
    const Syntax *value = sole_target(statement) ? child(statement, 0) : NULL;
    Definition *definition = NEW(module->arena, Definition);
    *definition =
        (Definition){.kind = value && is_literal(value) ? DEFINITION_INLINED : DEFINITION_GLOBAL,
                     .name = name,
                     .syntax = value,
                     .module = module};
    return definition;
}

void bind_name(Module *module, const char *name, const Definition *definition) {
    map_put_string(module->arena, &module->definitions, name, definition);
}

void define_variable(Module *module, const char *name, const Syntax *value) {
    Definition *definition = NEW(module->arena, Definition);
    *definition = (Definition){.kind = DEFINITION_VARIABLE,
                               .name = name,
                               .syntax = is_variable(module, name) ? NULL : value,
                               .module = module};
    bind_name(module, name, definition);
    module->has_variables = true;
}

bool is_variable(const Module *module, const char *name) {
    const Definition *definition = map_get_string(&module->definitions, name);
    return definition && definition->kind == DEFINITION_VARIABLE;
}

const Definition *resolve_at_top(const Module *module, const Syntax *syntax) {
    return resolve(&(Lowering){.arena = module->arena, .module = module}, syntax, false);
}

const Definition *resolve_mark(const Module *module, const Syntax *mark) {
    bool is_wrapped =
        mark->kind == SYNTAX_CALL || mark->kind == SYNTAX_SUBSCRIPT || mark->kind == SYNTAX_KEYWORD;
    return resolve_at_top(module, is_wrapped ? child(mark, 0) : mark);
}

const Definition *declare_definition(Module *module, const Syntax *statement) {
    Definition *definition = NEW(module->arena, Definition);
    bool is_class = statement->kind == SYNTAX_CLASS;
    *definition =
        (Definition){.kind = is_class ? DEFINITION_CLASS : DEFINITION_FUNCTION,
                     .name = arena_format(module->arena, "%s%s", module->prefix, statement->text),
                     .syntax = statement,
                     .module = module};
    const Syntax *bases = child(statement, DEF_PARAMETERS);
    for (size_t i = 0; is_class && !definition->base && i < bases->children.count; i++) {
        const Definition *base = resolve_mark(module, child(bases, i));
        if (base && base->kind == DEFINITION_CLASS) {
            definition->base = base;
            definition->index = base->index + 1;
        }
    }
    if (definition->index > MAX_NESTING)
        fail_in_source(ERROR_LIMIT, module->source, statement->offset, statement->length,
                       "this class has more than %d ancestors", MAX_NESTING);
    PUSH(module->arena, module->declared, definition);
    return definition;
}

void module_declare(Module *module) {
    const Syntax *statements =
        parse_statements(module->arena, module->source, 0, strlen(module->source->text));
    for (size_t i = 0; i < statements->children.count; i++) {
        const Syntax *statement = child(statements, i);
        if (statement->kind == SYNTAX_DEF || statement->kind == SYNTAX_CLASS)
            bind_name(module, statement->text, declare_definition(module, statement));
    }
}

static const Syntax *with_ignored_object(Arena *arena, const Syntax *method) {
    Syntax *parameters = NEW(arena, Syntax);
    PUSH(arena, parameters->children, syntax_like(arena, method, SYNTAX_PARAMETER, "<object>"));
    for (size_t i = 0; i < child(method, DEF_PARAMETERS)->children.count; i++)
        PUSH(arena, parameters->children, child(child(method, DEF_PARAMETERS), i));
    Syntax *copy = COPY_ARRAY(arena, Syntax, method, 1);
    copy->children.items =
        COPY_ARRAY(arena, Syntax *, method->children.items, method->children.count);
    copy->children.items[DEF_PARAMETERS] = parameters;
    return copy;
}

/* An object reads an attribute of its class that may change as it would a property. */
static const Syntax *attribute_getter(Arena *arena, const Syntax *member) {
    Syntax *result = syntax_with(arena, member, SYNTAX_RETURN, NULL, CHILDREN(child(member, 0)));
    Syntax *empty = syntax_like(arena, member, SYNTAX_TUPLE, NULL);
    Syntax *body = syntax_with(arena, member, SYNTAX_SUITE, NULL, CHILDREN(result));
    return with_ignored_object(arena, syntax_with(arena, member, SYNTAX_DEF, member_name(member),
                                                  CHILDREN(empty, NULL, body, empty)));
}

static void compile_member(const Module *module, Unit *unit, const Definition *definition,
                           const Definition *owner, const Syntax *member) {
    const char *accessor = member->kind == SYNTAX_DEF ? accessor_kind(member) : "getter";
    bool is_call = !strcmp(member_name(member), "__call__") && !class_member(definition, "forward");
    const char *name = arena_format(module->arena, "%s.%s", definition->name,
                                    is_call ? "forward" : member_name(member));
    if (accessor)
        name = arena_format(module->arena, "<%s %s>", name, accessor);
    if (member->kind != SYNTAX_DEF)
        member = attribute_getter(module->arena, member);
    if (is_static_method(member)) {
        compile_or_defer_error(owner->module, unit, arena_format(module->arena, "<%s>", name),
                               member, owner, false);
        member = with_ignored_object(module->arena, member);
    }
    compile_or_defer_error(owner->module, unit, name, member, owner, false);
}

/* Python asks the right operand first if its class derives from that of the left, and either it is
 * a comparison or the class overrides the reflected method. An empty method tells the evaluator. */
static void mark_priority(const Module *module, Unit *unit, const Definition *definition,
                          const Syntax *method) {
    const char *name = member_name(method);
    bool compares = is_one_of(name, "__eq__ __ne__ __lt__ __le__ __gt__ __ge__");
    if (!compares && (!starts_with(name, "__r") || is_one_of(name, "__repr__ __reversed__")))
        return;
    Arena *arena = module->arena;
    Syntax *empty = syntax_with(arena, method, SYNTAX_ASSIGN, NULL,
                                CHILDREN(syntax_like(arena, method, SYNTAX_NONE, NULL),
                                         syntax_like(arena, method, SYNTAX_NAME, name)));
    for (const Definition *base = definition->base; base; base = base->base)
        if (compares || class_member(base, name) != method)
            compile_or_defer_error(
                module, unit,
                arena_format(arena, "%s.<%s before %s>", definition->name, name, base->name),
                attribute_getter(arena, empty), NULL, false);
}

/* A class gets its own copy of each method that it inherits. */
static void compile_class(const Module *module, Unit *unit, const Definition *definition) {
    declare_class(&(Lowering){.arena = module->arena, .module = module, .unit = unit}, definition);
    for (const Definition *owner = definition; owner; owner = owner->base) {
        const Syntax *body = child(owner->syntax, DEF_BODY);
        for (size_t i = 0; i < body->children.count; i++) {
            const Syntax *member = child(body, i);
            if (!member_name(member) || (member->kind != SYNTAX_DEF && !member->integer))
                continue;
            const Syntax *last = class_member(definition, member_name(member));
            if (!strcmp(member_name(member), "__repr__") && implied_repr(definition))
                continue;
            if (last == member ||
                (accessor_kind(member) && last == class_member(owner, member->text)))
                compile_member(module, unit, definition, owner, member);
            if (last == member)
                mark_priority(module, unit, definition, member);
        }
    }
    const Syntax *repr = implied_repr(definition);
    if (repr)
        compile_member(module, unit, definition, definition, repr);
}

void module_compile(const Module *module, Unit *unit) {
    for (size_t i = 0; i < module->declared.count; i++) {
        const Definition *definition = module->declared.items[i];
        if (definition->kind == DEFINITION_CLASS)
            compile_class(module, unit, definition);
        else
            compile_or_defer_error(module, unit, definition->name, definition->syntax, NULL, false);
    }
}

typedef struct {
    Arena *arena;
    const Unit *unit;
    Map seen;
    FunctionVector found;
} Mentions;

/* Adds the unit's functions that a block names. */
static void find_mentions(Mentions *mentions, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            find_mentions(mentions, node->blocks[i]);
        if (node->op != PRIM_CallFunction && node->op != PRIM_Function && node->op != PRIM_Global &&
            node->op != PRIM_Variable)
            continue;
        const Attribute *name = node_find(node, ATTR_name);
        const Function *function = name && name->kind == ATTRIBUTE_STRING
                                       ? unit_find_function(mentions->unit, name->string)
                                       : NULL;
        if (!function || function->graph == block->graph || map_get(&mentions->seen, function))
            continue;
        map_put(mentions->arena, &mentions->seen, function, function);
        PUSH(mentions->arena, mentions->found, function);
    }
}

FunctionVector mentioned_functions(Arena *arena, const Function *function) {
    Mentions mentions = {.arena = arena, .unit = function->unit};
    PUSH(arena, mentions.found, function);
    for (size_t i = 0; i < mentions.found.count; i++)
        find_mentions(&mentions, mentions.found.items[i]->graph->body);
    return mentions.found;
}

void script_check_compiled(const Function *function) {
    const Node *last = function->graph->body->last;
    if (last && last->op == PRIM_RaiseException && node_find(last, kind_attribute()) &&
        last->input_count && value_op(last->inputs[0]) == PRIM_Constant)
        fail_with(error_create(node_int(last, kind_attribute()) == ERROR_UNSUPPORTED
                                   ? ERROR_UNSUPPORTED
                                   : ERROR_INVALID,
                               true, "%s", node_string(last->inputs[0]->node, ATTR_value)));
}

void script_check_function(const Function *function) {
    Guard guard;
    FunctionVector functions = mentioned_functions(arena_create_guarded(&guard), function);
    for (size_t i = 0; i < functions.count; i++)
        script_check_compiled(functions.items[i]);
    guard_release(&guard);
}

Function *choose_entry(const Unit *unit) {
    Function *entry = unit_find_function(unit, "main");
    if (!entry)
        entry = unit_find_function(unit, "forward");
    if (entry)
        return entry;
    Guard guard;
    Mentions mentions = {.arena = arena_create_guarded(&guard), .unit = unit};
    for (size_t i = 0; i < unit->functions.count; i++) {
        const char *name = unit->functions.items[i]->name;
        if (name[0] != '<' || strchr(name, '.'))
            find_mentions(&mentions, unit->functions.items[i]->graph->body);
    }
    size_t count = 0;
    for (size_t i = 0; i < unit->functions.count; i++) {
        Function *function = unit->functions.items[i];
        if (!strpbrk(function->name, "<.") && !map_get(&mentions.seen, function)) {
            entry = function;
            count++;
        }
    }
    guard_release(&guard);
    return count == 1 ? entry : NULL;
}

Model script_load(Arena *arena, Registry *registry, const char *path, Bytes text) {
    Unit *unit = unit_create(arena, source_create(arena, path, text));
    Guard guard;
    Module module = {.registry = registry, .source = unit->source, .prefix = ""};
    module.arena = arena_create_guarded(&guard);
    TopLevel top = read_top_level(&module);
    module_compile(&module, unit);
    schedule_top_level(&top, unit);
    guard_release(&guard);
    return (Model){.unit = unit, .entry = choose_entry(unit)};
}
