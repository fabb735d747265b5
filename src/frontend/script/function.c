/* Functions: their signatures, decorators and bodies, at the top level and as closures. */
#include <string.h>

#include "frontend/script/lower.h"

static const char harmless_decorators[] =
    "torch.jit.script torch.jit.export torch.jit.script_method torch.jit.script_if_tracing "
    "torch.jit.ignore torch.jit.unused torch.compile torch.fx.wrap builtins.staticmethod "
    "builtins.property functools.wraps torch.autograd.function.once_differentiable "
    "torch.amp.custom_fwd torch.amp.custom_bwd torch.profiler.record_function "
    "torch.autograd.profiler.record_function";
static const char cache_decorators[] = "functools.lru_cache functools.cache";
static const char context_decorators[] =
    "torch.no_grad torch.enable_grad torch.inference_mode torch.set_grad_enabled";

static bool read_stride_rule(const char *name, Function *function) {
    static const char *const names[] = {
        [STRIDES_AS_MADE] = "as made",
        [STRIDES_INFERRED] = "inferred",
        [STRIDES_CONTIGUOUS] = "contiguous",
        [STRIDES_ELEMENTWISE] = "elementwise",
        [STRIDES_PRESERVED] = "preserved",
        [STRIDES_FORMAT_OF_FIRST] = "format of first",
        [STRIDES_FORMAT_OF_ALL] = "format of all",
        [STRIDES_COLUMN_MAJOR] = "column major",
        [STRIDES_UNKNOWN_IF_CHANNELS_LAST] = "unknown if channels last",
        [STRIDES_UNKNOWN_IF_PERMUTED] = "unknown if permuted",
        [STRIDES_UNKNOWN_IF_STRIDED] = "unknown if strided",
        [STRIDES_UNKNOWN] = "unknown",
    };
    for (StrideRule rule = STRIDES_AS_MADE; rule <= STRIDES_UNKNOWN; rule++)
        if (!strcmp(name, names[rule])) {
            function->stride_rule = rule;
            return true;
        }
    return false;
}

static bool read_plain_decorator(const char *name, Function *function) {
    if (!strcmp(name, "linear_in_first"))
        function->on_complex = COMPLEX_LINEAR;
    else if (!strcmp(name, "real_valued"))
        function->on_complex = COMPLEX_REAL_VALUED;
    else if (!strcmp(name, "saves_result"))
        function->saved = SAVES_RESULT;
    else if (!strcmp(name, "saves_operands_and_result"))
        function->saved = SAVES_OPERANDS_AND_RESULT;
    else if (!strcmp(name, "follows_python"))
        function->is_python_builtin = true;
    else
        return !strcmp(name, "helper");
    return true;
}

static bool read_library_decorator(Lowering *lowering, const Syntax *decorator,
                                   Function *function) {
    if (decorator->kind == SYNTAX_NAME)
        return read_plain_decorator(decorator->text, function);
    const Syntax *argument = child(decorator, 1);
    if (decorator->kind != SYNTAX_CALL || child(decorator, 0)->kind != SYNTAX_NAME || !argument)
        return false;
    const char *name = child(decorator, 0)->text;
    if (!strcmp(name, "since") && argument->kind == SYNTAX_INT)
        function->since_version = argument->integer;
    else if (!strcmp(name, "derivative") && argument->kind == SYNTAX_NAME)
        function->derivative =
            operator_of_path(lowering, argument, resolve(lowering, argument, true)->name);
    else if (!strcmp(name, "strides") && argument->kind == SYNTAX_STRING)
        return read_stride_rule(argument->text, function);
    else
        return false;
    return true;
}

static const char *decorator_path(Lowering *lowering, const Syntax *decorator) {
    return resolve_path(lowering, decorator->kind == SYNTAX_CALL ? child(decorator, 0) : decorator);
}

const Syntax *find_cache_decorator(Lowering *lowering, const Syntax *definition) {
    const Syntax *decorators = child(definition, DEF_DECORATORS);
    for (size_t i = 0; i < decorators->children.count; i++)
        if (is_one_of(decorator_path(lowering, child(decorators, i)), cache_decorators))
            return child(decorators, i);
    return NULL;
}

/* Enters the context that a decorator stands for, if any. */
static Value *enter_decorator(Lowering *lowering, const Syntax *decorator) {
    const char *path = decorator_path(lowering, decorator);
    if (!is_one_of(path, context_decorators))
        return NULL;
    Value *context = decorator->kind == SYNTAX_CALL
                         ? lower_expression(lowering, decorator)
                         : emit_aten(lowering, decorator, strchr(path, '.') + 1, NULL, 0);
    return emit_value(lowering, decorator, PRIM_Enter, &context, 1);
}

/* Whether a function with this decorator is compiled as if it had none, or in a context. */
static bool is_built_in(Lowering *lowering, const Syntax *decorator) {
    const char *path = decorator_path(lowering, decorator);
    return is_one_of(path, harmless_decorators) || is_one_of(path, context_decorators);
}

static void check_cached_call(Lowering *lowering, const Syntax *cache, Value *result) {
    const Syntax *last =
        cache->kind == SYNTAX_CALL ? child(cache, cache->children.count - 1) : cache;
    const Syntax *option = last->kind == SYNTAX_KEYWORD ? child(last, 0) : last;
    bool is_typed = option->kind == SYNTAX_BOOL && option->integer;
    ValueVector inputs = {0};
    PUSH(lowering->arena, inputs,
         is_typed ? emit_none(lowering, cache)
                  : emit_string(lowering, cache, lowering->function_name));
    PUSH(lowering->arena, inputs, result);
    for (size_t i = 0; i < lowering->block->parameter_count; i++)
        PUSH(lowering->arena, inputs, lowering->block->parameters[i]);
    emit_builtin(lowering, cache, "_cached", inputs.items, inputs.count);
}

/* `function` is NULL for a closure. */
static Value *lower_body(Lowering *lowering, const Syntax *definition, Function *function) {
    const Syntax *decorators = child(definition, DEF_DECORATORS);
    const Syntax *cache = function ? find_cache_decorator(lowering, definition) : NULL;
    ValueVector contexts = {0};
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Syntax *decorator = child(decorators, i);
        if (function && function->is_library &&
            read_library_decorator(lowering, decorator, function))
            continue;
        bool is_setter =
            !i && accessor_kind(definition) && !strcmp(accessor_kind(definition), "setter");
        if (function && decorator != cache && !is_setter && !is_built_in(lowering, decorator))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, decorator),
                    "this decorator is not supported");
        lowering->is_scripted |=
            function && !strcmp(decorator_path(lowering, decorator), "torch.jit.script");
        Value *entered = enter_decorator(lowering, decorator);
        if (entered)
            PUSH(lowering->arena, contexts, entered);
    }
    lower_statements(lowering, (Rest){.suite = child(definition, DEF_BODY)});
    while (contexts.count)
        emit_node(lowering, definition, PRIM_Exit, &contexts.items[--contexts.count], 1);
    Value *result = local_value(lowering, &lowering->flow->result);
    /* The top level has made sure that no cache is needed, as long as these do not change. */
    if (cache)
        check_cached_call(lowering, cache, result);
    return result;
}

/* The values of a closure's decorators, with NULL for those that the compiler knows. */
static Value **lower_decorators(Lowering *lowering, const Syntax *decorators) {
    Value **values = NEW_ARRAY(lowering->arena, Value *, decorators->children.count);
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Syntax *decorator = child(decorators, i);
        if (!is_built_in(lowering, decorator) &&
            !is_one_of(decorator_path(lowering, decorator), cache_decorators))
            values[i] = lower_expression(lowering, decorator);
    }
    return values;
}

static Value *decorate(Lowering *lowering, const Syntax *definition, Value *const *values,
                       Value *closure) {
    const Syntax *decorators = child(definition, DEF_DECORATORS);
    for (size_t i = decorators->children.count; i--;) {
        const Syntax *decorator = child(decorators, i);
        const char *path = decorator_path(lowering, decorator);
        if (!strcmp(path, "functools.cache"))
            closure = emit_builtin(lowering, decorator, "_memoizing",
                                   OPERANDS(closure, emit_none(lowering, decorator)));
        else if (is_one_of(path, cache_decorators))
            closure = add_output(emit_with_arguments(lowering, decorator,
                                                     decorator->kind == SYNTAX_CALL ? 1 : SIZE_MAX,
                                                     symbol_in("builtin", "_memoizing"), closure));
        else if (values[i])
            closure =
                emit_value(lowering, decorator, PRIM_CallFunction, OPERANDS(values[i], closure));
    }
    return closure;
}

static void add_parameter(Lowering *lowering, const Syntax *parameter, const Type *type) {
    Local *local = declare_local(lowering, parameter->text);
    if (local->value)
        fail_at(ERROR_INVALID, debug_of(lowering, parameter), "there are two parameters named '%s'",
                parameter->text);
    Value *value = block_add_parameter(lowering->block, type);
    set_local(lowering, local, value);
    assign_name(lowering, parameter, parameter->text, value);
}

static ValueVector lower_defaults(Lowering *lowering, const Syntax *parameters) {
    ValueVector defaults = {0};
    for (size_t i = 0; i < parameters->children.count; i++) {
        const Syntax *parameter = child(parameters, i);
        if (child(parameter, 1))
            PUSH(lowering->arena, defaults, lower_expression(lowering, child(parameter, 1)));
        else if (defaults.count && parameter->integer != PARAMETER_KEYWORDS)
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, parameter),
                    "in a nested function, a parameter after a default needs one too");
    }
    return defaults;
}

Value *lower_closure(Lowering *lowering, const Syntax *definition) {
    const Syntax *parameters = child(definition, DEF_PARAMETERS);
    Value **decorators = lower_decorators(lowering, child(definition, DEF_DECORATORS));
    ValueVector defaults = lower_defaults(lowering, parameters);
    Node *node = emit_node(lowering, definition, PRIM_Closure, defaults.items, defaults.count);
    Scope *outer_scope = lowering->scope;
    ExitFlags *outer_flow = lowering->flow;
    const char *outer_name = lowering->function_name;
    size_t trail_mark = lowering->trail.count;
    lowering->flow = NEW(lowering->arena, ExitFlags);
    lowering->function_name = arena_string(lowering->graph->arena, definition->text);
    enter_block(lowering, node_add_block(node));
    open_scope(lowering, definition);
    reset_flow(lowering);

    for (size_t i = 0; i < parameters->children.count; i++) {
        add_parameter(lowering, child(parameters, i), type_of_kind(TYPE_ANY));
        if (child(parameters, i)->integer == PARAMETER_VARIADIC)
            node_set(node, attribute_int(ATTR_axis, (int64_t)i));
        if (child(parameters, i)->integer == PARAMETER_KEYWORDS)
            node_set(node, attribute_int(ATTR_gathers_keywords, true));
    }
    block_add_result(lowering->block, lower_body(lowering, definition, NULL));

    leave_block(lowering);
    undo_assignments(lowering, trail_mark);
    lowering->scope = outer_scope;
    lowering->flow = outer_flow;
    lowering->function_name = outer_name;
    return decorate(lowering, definition, decorators, add_output(node));
}

/* Completes the graph, and frees the scratch arena under `guard`. */
static void finish(Lowering *lowering, Guard *guard, Value *result) {
    block_add_result(lowering->graph->body, result);
    prune_unread(lowering->arena, lowering->graph);
    guard_release(guard);
}

Graph *compile_default(const Module *module, Unit *unit, const Syntax *expression) {
    Guard guard;
    Lowering lowering = {.module = module, .unit = unit, .graph = graph_create(unit->arena)};
    lowering.arena = arena_create_guarded(&guard);
    lowering_begin(&lowering, expression);
    finish(&lowering, &guard, lower_expression(&lowering, expression));
    return lowering.graph;
}

static Parameter read_parameter(Lowering *lowering, const Syntax *syntax) {
    const Syntax *fallback = child(syntax, 1);
    bool gathers_keywords = syntax->integer == PARAMETER_KEYWORDS;
    const Type *type =
        gathers_keywords ? type_of_kind(TYPE_ANY) : lower_annotation(lowering, child(syntax, 0));
    /* `mask: Tensor = None` is common, and means what it would with Optional. */
    if (fallback && fallback->kind == SYNTAX_NONE && type->kind != TYPE_ANY &&
        type->kind != TYPE_UNION)
        type = type_optional(lowering->unit->arena, type);
    return (Parameter){
        .name = arena_string(lowering->unit->arena, syntax->text),
        .type = type,
        .default_value =
            fallback ? compile_default(lowering->module, lowering->unit, fallback) : NULL,
        .keyword_only = syntax->integer == PARAMETER_KEYWORD_ONLY || gathers_keywords,
        .variadic = syntax->integer == PARAMETER_VARIADIC,
        .gathers_keywords = gathers_keywords,
    };
}

static Function *begin_function(Lowering *lowering, const char *name, const Syntax *at) {
    Function *function = unit_add_function(lowering->unit, name);
    lowering->graph = function->graph;
    lowering->function_name = function->name;
    function->debug = debug_of(lowering, at);
    function->is_library = lowering->module->source->is_library;
    if (function->is_library &&
        is_one_of(lowering->module->space, "aten complex functional method"))
        function->stride_rule = STRIDES_INFERRED;
    function->is_eager = function->is_library || !lowering->module->find_shared;
    function->is_python_builtin =
        function->is_library && is_one_of(lowering->module->space, "builtin lazy math");
    lowering_begin(lowering, at);
    return function;
}

Function *compile_function(const Module *module, Unit *unit, const char *name,
                           const Syntax *definition, const Definition *owner) {
    Guard guard;
    Lowering lowering = {.module = module, .unit = unit, .owner = owner};
    lowering.arena = arena_create_guarded(&guard);
    Function *function = begin_function(&lowering, name, definition);
    const Syntax *list = child(definition, DEF_PARAMETERS);
    Parameter *parameters = NEW_ARRAY(unit->arena, Parameter, list->children.count);
    for (size_t i = 0; i < list->children.count; i++)
        parameters[i] = read_parameter(&lowering, child(list, i));
    function->parameters = parameters;
    function->parameter_count = list->children.count;
    function->result_type = lower_annotation(&lowering, child(definition, DEF_RESULT));
    function->is_property = function->is_library && accessor_kind(definition);
    open_scope(&lowering, definition);
    for (size_t i = 0; i < list->children.count; i++)
        add_parameter(&lowering, child(list, i),
                      parameters[i].variadic
                          ? type_compound(unit->arena, TYPE_LIST, &parameters[i].type, 1)
                          : parameters[i].type);
    finish(&lowering, &guard, lower_body(&lowering, definition, function));
    return function;
}

Function *compile_statement(const Module *module, Unit *unit, const char *name,
                            const Syntax *statement) {
    Guard guard;
    Lowering lowering = {.module = module, .unit = unit};
    lowering.arena = arena_create_guarded(&guard);
    Function *function = begin_function(&lowering, name, statement);
    if (!function->is_library) {
        lowering.function_name = NULL;
        lowering.scope->is_top_level = true;
    }
    Syntax *only = (Syntax *)statement;
    lower_statements(&lowering, (Rest){.suite = &(Syntax){.children = {&only, 1, 1}}});
    finish(&lowering, &guard,
           function->is_library ? local_value(&lowering, declare_local(&lowering, name))
                                : emit_none(&lowering, statement));
    return function;
}
