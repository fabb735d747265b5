/* The top level of a file. Nothing there runs when it is loaded: a statement that makes globals
 * becomes a function, which runs only if one of them is read, and any other is left out. */
#include <string.h>

#include "frontend/script/lower.h"
#include "frontend/script/script.h"

typedef struct {
    const Module *module;
    Unit *unit;
    const char *name;
    const Syntax *syntax;
    const Definition *owner;
    NameVector globals;
} Job;

static Symbol kind_attribute(void) {
    return symbol_intern("attr::kind");
}

/* Replaces a function with one that takes anything and raises the error that its source gave. */
static void make_failing(const Job *job, const Error *error) {
    Function *function = unit_add_function(job->unit, arena_string(job->unit->arena, job->name));
    Lowering lowering = {
        .arena = job->module->arena, .module = job->module, .graph = function->graph};
    Parameter *parameter = NEW(job->unit->arena, Parameter);
    *parameter = (Parameter){.name = "arguments", .type = type_of_kind(TYPE_ANY), .variadic = true};
    function->parameters = parameter;
    function->parameter_count = 1;
    function->result_type = parameter->type;
    function->debug = debug_of(&lowering, job->syntax);
    lowering_begin(&lowering, job->syntax);
    block_add_parameter(lowering.block, parameter->type)->name = parameter->name;
    emit_raise(&lowering, job->syntax, emit_string(&lowering, job->syntax, error->message), NULL);
    node_set(lowering.block->last, attribute_int(kind_attribute(), error->kind));
    lowering_finish(&lowering, lowering.uninitialized);
}

static void run_job(void *context) {
    const Job *job = context;
    if (job->globals.count)
        compile_global(job->module, job->unit, job->name, job->syntax, job->globals);
    else
        compile_function(job->module, job->unit, job->name, job->syntax, job->owner);
}

static void release_error(void *error) {
    error_destroy(error);
}

static void compile_or_defer_error(Job job) {
    Error *error = attempt(run_job, &job);
    if (!error)
        return;
    if (error->kind == ERROR_MEMORY || error->kind == ERROR_INTERNAL)
        fail_with(error);
    Guard guard;
    guard_push(&guard, release_error, error);
    make_failing(&job, error);
    guard_release(&guard);
}

/* The expression that the statement gives to that one name, or NULL. */
static const Syntax *assigned_expression(const Syntax *statement, const char *name) {
    bool is_plain = statement->kind == SYNTAX_DECLARE ||
                    (statement->kind == SYNTAX_ASSIGN && statement->children.count == 2);
    const Syntax *target = child(statement, 1);
    return is_plain && target->kind == SYNTAX_NAME && !strcmp(target->text, name)
               ? child(statement, 0)
               : NULL;
}

Definition *define_global(const Module *module, const Syntax *statement, const char *name,
                          const char *function) {
    const Syntax *value = assigned_expression(statement, name);
    bool is_literal = value && value->kind >= SYNTAX_NONE && value->kind <= SYNTAX_STRING;
    Definition *definition = NEW(module->arena, Definition);
    *definition = (Definition){.kind = is_literal ? DEFINITION_INLINED : DEFINITION_GLOBAL,
                               .name = function,
                               .syntax = value,
                               .module = module};
    return definition;
}

static void bind_name(Module *module, const char *name, const Definition *definition) {
    map_put_string(module->arena, &module->definitions, name, definition);
}

static const Definition *resolve_at_top(const Module *module, const Syntax *syntax) {
    return resolve(&(Lowering){.arena = module->arena, .module = module}, syntax, false);
}

static NameVector names_changed_by(const Module *module, const Syntax *statement) {
    NameVector names = {0};
    collect_assigned(module->arena, statement, false, &names);
    size_t assigned = names.count;
    collect_assigned(module->arena, statement, true, &names);
    size_t count = assigned;
    for (size_t i = assigned; i < names.count; i++) {
        const Definition *old = map_get_string(&module->definitions, names.items[i]);
        if (old && old->kind == DEFINITION_GLOBAL)
            names.items[count++] = names.items[i];
    }
    names.count = count;
    return names;
}

static void declare_globals(Module *module, Unit *unit, const Syntax *statement) {
    NameVector names = names_changed_by(module, statement);
    if (!names.count || (statement->kind == SYNTAX_DECLARE && !child(statement, 0)))
        return;
    const char *function = arena_format(module->arena, "<%s%s %zu>", module->prefix, names.items[0],
                                        unit->functions.count);
    Definition *whole = define_global(module, statement, names.items[0], function);
    const Definition *alias = whole->syntax ? resolve_at_top(module, whole->syntax) : NULL;
    if (alias || whole->kind == DEFINITION_INLINED) {
        bind_name(module, names.items[0], alias ? alias : whole);
        return;
    }
    compile_or_defer_error((Job){module, unit, function, statement, NULL, names});
    for (size_t i = 0; i < names.count; i++) {
        Definition *item = NEW(module->arena, Definition);
        *item = (Definition){.kind = DEFINITION_GLOBAL, .whole = whole, .index = i};
        bind_name(module, names.items[i], names.count == 1 ? whole : item);
    }
}

static void declare_definition(Module *module, const Syntax *statement) {
    Definition *definition = NEW(module->arena, Definition);
    bool is_class = statement->kind == SYNTAX_CLASS;
    *definition =
        (Definition){.kind = is_class ? DEFINITION_CLASS : DEFINITION_FUNCTION,
                     .name = arena_format(module->arena, "%s%s", module->prefix, statement->text),
                     .syntax = statement,
                     .module = module};
    const Syntax *first = is_class ? child(child(statement, DEF_PARAMETERS), 0) : NULL;
    const Definition *base = first ? resolve_at_top(module, first) : NULL;
    if (base && base->kind == DEFINITION_CLASS) {
        definition->base = base;
        definition->index = base->index + 1;
    }
    if (definition->index > MAX_NESTING)
        fail_in_source(ERROR_LIMIT, module->source, statement->offset, statement->length,
                       "this class has more than %d ancestors", MAX_NESTING);
    PUSH(module->arena, module->declared, definition);
    bind_name(module, statement->text, definition);
}

static bool is_main_guard(const Syntax *statement) {
    const Syntax *condition = child(statement, 0);
    if (statement->kind != SYNTAX_IF || condition->kind != SYNTAX_COMPARE)
        return false;
    const Syntax *left = child(condition, 0);
    const Syntax *name = left->kind == SYNTAX_NAME ? left : child(child(condition, 1), 0);
    return name->kind == SYNTAX_NAME && !strcmp(name->text, "__name__");
}

/* Leaving this call out, as other statements are, would silently change dtypes. */
static void refuse_default_dtype(const Module *module, const Syntax *statement) {
    if (statement->kind != SYNTAX_CALL || statement->children.count != 2)
        return;
    Lowering lowering = {.arena = module->arena, .module = module};
    if (is_one_of(resolve_path(&lowering, child(statement, 0)),
                  "torch.set_default_dtype torch.set_default_tensor_type") &&
        !is_one_of(resolve_path(&lowering, child(statement, 1)),
                   "torch.float32 torch.float torch.FloatTensor"))
        fail_in_source(ERROR_UNSUPPORTED, module->source, statement->offset, statement->length,
                       "the default dtype is always float32: pass dtype= where tensors are made");
}

void module_declare(Module *module, Unit *unit) {
    const Syntax *statements =
        parse_statements(module->arena, module->source, 0, strlen(module->source->text));
    for (size_t i = 0; i < statements->children.count; i++) {
        const Syntax *statement = child(statements, i);
        refuse_default_dtype(module, statement);
        const Syntax *implied = named_tuple_class(module, statement);
        if (implied || statement->kind == SYNTAX_DEF || statement->kind == SYNTAX_CLASS)
            declare_definition(module, implied ? implied : statement);
        else if (statement->kind == SYNTAX_IMPORT && !strcmp(statement->text, "*"))
            PUSH(module->arena, module->star_imports, child(statement, 0)->text);
        else if (statement->kind == SYNTAX_IMPORT)
            bind_name(module, statement->text,
                      define_path(module->arena, child(statement, 0)->text));
        else if (!is_main_guard(statement))
            declare_globals(module, unit, statement);
    }
}

static const Syntax *with_ignored_object(Arena *arena, const Syntax *method) {
    Syntax *parameters = NEW(arena, Syntax);
    Syntax *object = NEW(arena, Syntax);
    *object = (Syntax){.kind = SYNTAX_PARAMETER, .offset = method->offset, .text = "<object>"};
    PUSH(arena, parameters->children, object);
    for (size_t i = 0; i < child(method, DEF_PARAMETERS)->children.count; i++)
        PUSH(arena, parameters->children, child(child(method, DEF_PARAMETERS), i));
    Syntax *copy = COPY_ARRAY(arena, Syntax, method, 1);
    copy->children.items =
        COPY_ARRAY(arena, Syntax *, method->children.items, method->children.count);
    copy->children.items[DEF_PARAMETERS] = parameters;
    return copy;
}

/* A class gets its own copy of each method that it inherits. */
static void compile_class(const Module *module, Unit *unit, const Definition *definition) {
    declare_class(&(Lowering){.arena = module->arena, .module = module, .unit = unit}, definition);
    for (const Definition *owner = definition; owner; owner = owner->base) {
        const Syntax *body = child(owner->syntax, DEF_BODY);
        for (size_t i = 0; i < body->children.count; i++) {
            const Syntax *method = child(body, i);
            if (method->kind != SYNTAX_DEF || class_member(definition, method->text) != method)
                continue;
            bool is_call =
                !strcmp(method->text, "__call__") && !class_member(definition, "forward");
            const char *name = arena_format(module->arena, "%s.%s", definition->name,
                                            is_call ? "forward" : method->text);
            if (is_static_method(method)) {
                const char *plain = arena_format(module->arena, "<%s>", name);
                compile_or_defer_error((Job){owner->module, unit, plain, method, owner, {0}});
                method = with_ignored_object(module->arena, method);
            }
            compile_or_defer_error((Job){owner->module, unit, name, method, owner, {0}});
        }
    }
}

void module_compile(const Module *module, Unit *unit) {
    for (size_t i = 0; i < module->declared.count; i++) {
        const Definition *definition = module->declared.items[i];
        if (definition->kind == DEFINITION_CLASS)
            compile_class(module, unit, definition);
        else
            compile_or_defer_error(
                (Job){module, unit, definition->name, definition->syntax, NULL, {0}});
    }
}

typedef struct {
    Arena *arena;
    const Unit *unit;
    Map seen;
    VECTOR(const Function *) found;
} Mentions;

/* Adds the unit's functions that a block names. */
static void find_mentions(Mentions *mentions, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            find_mentions(mentions, node->blocks[i]);
        if (node->op != PRIM_CallFunction && node->op != PRIM_Function && node->op != PRIM_Global)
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

void script_check_function(const Function *function) {
    Guard guard;
    Mentions mentions = {.arena = arena_create_guarded(&guard), .unit = function->unit};
    PUSH(mentions.arena, mentions.found, function);
    for (size_t i = 0; i < mentions.found.count; i++) {
        const Block *body = mentions.found.items[i]->graph->body;
        const Node *last = body->last;
        if (last && last->op == PRIM_RaiseException && node_find(last, kind_attribute()) &&
            last->input_count && value_op(last->inputs[0]) == PRIM_Constant)
            fail_with(error_create(node_int(last, kind_attribute()) == ERROR_UNSUPPORTED
                                       ? ERROR_UNSUPPORTED
                                       : ERROR_INVALID,
                                   true, "%s", node_string(last->inputs[0]->node, ATTR_value)));
        find_mentions(&mentions, body);
    }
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
    module_declare(&module, unit);
    module_compile(&module, unit);
    guard_release(&guard);
    return (Model){.unit = unit, .entry = choose_entry(unit)};
}
