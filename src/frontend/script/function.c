/* Functions: their signatures, decorators and bodies, at the top level and as closures. */
#include <string.h>

#include "frontend/script/lower.h"

static const char harmless_decorators[] =
    "torch.jit.script torch.jit.export torch.jit.script_method torch.jit.script_if_tracing "
    "torch.jit.ignore torch.jit.unused torch.compile torch.fx.wrap builtins.staticmethod "
    "builtins.property "
    "functools.lru_cache functools.cache";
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
    else
        return !strcmp(name, "helper");
    return true;
}

static bool read_library_decorator(const Syntax *decorator, Function *function) {
    if (decorator->kind == SYNTAX_NAME)
        return read_plain_decorator(decorator->text, function);
    const Syntax *argument = child(decorator, 1);
    if (decorator->kind != SYNTAX_CALL || child(decorator, 0)->kind != SYNTAX_NAME || !argument)
        return false;
    const char *name = child(decorator, 0)->text;
    if (!strcmp(name, "since") && argument->kind == SYNTAX_INT)
        function->since_version = argument->integer;
    else if (!strcmp(name, "derivative") && argument->kind == SYNTAX_NAME)
        function->derivative = symbol_in("helper", argument->text);
    else if (!strcmp(name, "strides") && argument->kind == SYNTAX_STRING)
        return read_stride_rule(argument->text, function);
    else
        return false;
    return true;
}

/* Enters the context that a decorator stands for, if any. */
static Value *apply_decorator(Lowering *lowering, const Syntax *decorator) {
    bool is_call = decorator->kind == SYNTAX_CALL;
    const char *path = resolve_path(lowering, is_call ? child(decorator, 0) : decorator);
    if (is_one_of(path, harmless_decorators))
        return NULL;
    if (!is_one_of(path, context_decorators))
        fail_at_syntax(lowering, decorator, ERROR_UNSUPPORTED, "this decorator is not supported");
    Value *context = is_call ? lower_expression(lowering, decorator)
                             : emit_aten(lowering, decorator, strchr(path, '.') + 1, NULL, 0);
    return add_output(emit_node(lowering, decorator, PRIM_Enter, &context, 1));
}

/* `function` is NULL for a closure. */
static Value *lower_body(Lowering *lowering, const Syntax *definition, Function *function) {
    const Syntax *decorators = child(definition, DEF_DECORATORS);
    ValueVector contexts = {0};
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Syntax *decorator = child(decorators, i);
        if (function && function->is_library && read_library_decorator(decorator, function))
            continue;
        Value *entered = apply_decorator(lowering, decorator);
        if (entered)
            PUSH(lowering->arena, contexts, entered);
    }
    lower_statements(lowering, (Rest){.suite = child(definition, DEF_BODY)});
    while (contexts.count)
        emit_node(lowering, definition, PRIM_Exit, &contexts.items[--contexts.count], 1);
    return read_binding(lowering, lowering->flow->result.binding);
}

static Value *add_parameter(Lowering *lowering, const Syntax *parameter, const Type *type) {
    if (parameter->integer == PARAMETER_KEYWORDS)
        fail_at_syntax(lowering, parameter, ERROR_UNSUPPORTED, "'**%s' is not supported",
                       parameter->text);
    Local *local = declare_local(lowering, parameter->text);
    if (local->binding.value)
        fail_at_syntax(lowering, parameter, ERROR_INVALID, "there are two parameters named '%s'",
                       parameter->text);
    Value *value = block_add_parameter(lowering->block, type);
    assign_local(lowering, parameter->text, (Binding){.value = value});
    return value;
}

NestedFunction *define_nested(Lowering *lowering, const Syntax *definition) {
    NestedFunction *function = NEW(lowering->arena, NestedFunction);
    *function = (NestedFunction){.syntax = definition, .scope = lowering->scope};
    const Syntax *parameters = child(definition, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        const Syntax *parameter = child(parameters, i);
        if (child(parameter, 1))
            PUSH(lowering->arena, function->defaults,
                 lower_expression(lowering, child(parameter, 1)));
        else if (function->defaults.count)
            fail_at_syntax(lowering, parameter, ERROR_UNSUPPORTED,
                           "in a nested function, a parameter after a default needs one too");
    }
    return function;
}

Value *lower_closure(Lowering *lowering, NestedFunction *function) {
    const Syntax *definition = function->syntax;
    if (function->is_open)
        fail_at_syntax(lowering, definition, ERROR_UNSUPPORTED,
                       "a function that calls itself must be at the top level");
    Node *node = emit_node(lowering, definition, PRIM_Closure, function->defaults.items,
                           function->defaults.count);
    Scope *outer_scope = lowering->scope;
    Flow *outer_flow = lowering->flow;
    const char *outer_name = lowering->function_name;
    size_t trail_mark = lowering->trail.count;
    function->is_open = true;
    lowering->scope = NEW(lowering->arena, Scope);
    lowering->scope->outer = function->scope;
    lowering->flow = NEW(lowering->arena, Flow);
    lowering->function_name = arena_string(lowering->graph->arena, definition->text);
    enter_block(lowering, node_add_block(node));
    reset_flow(lowering);

    const Syntax *parameters = child(definition, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        add_parameter(lowering, child(parameters, i), type_of_kind(TYPE_ANY));
        if (child(parameters, i)->integer == PARAMETER_VARIADIC)
            node_set(node, attribute_int(ATTR_axis, (int64_t)i));
    }
    block_add_result(lowering->block, lower_body(lowering, definition, NULL));

    leave_block(lowering);
    undo_assignments(lowering, trail_mark);
    lowering->scope = outer_scope;
    lowering->flow = outer_flow;
    lowering->function_name = outer_name;
    function->is_open = false;
    return add_output(node);
}

Graph *compile_default(const Module *module, Unit *unit, const Syntax *expression) {
    Guard guard;
    Lowering lowering = {.module = module, .unit = unit, .graph = graph_create(unit->arena)};
    lowering.arena = arena_create_guarded(&guard);
    lowering_begin(&lowering, expression);
    lowering_finish(&lowering, lower_expression(&lowering, expression));
    guard_release(&guard);
    return lowering.graph;
}

static Parameter read_parameter(Lowering *lowering, const Syntax *syntax) {
    const Syntax *fallback = child(syntax, 1);
    const Type *type = lower_annotation(lowering, child(syntax, 0));
    /* `mask: Tensor = None` is common, and means what it would with Optional. */
    if (fallback && fallback->kind == SYNTAX_NONE && type->kind != TYPE_ANY &&
        type->kind != TYPE_UNION)
        type = type_optional(lowering->unit->arena, type);
    return (Parameter){
        .name = arena_string(lowering->unit->arena, syntax->text),
        .type = type,
        .default_value =
            fallback ? compile_default(lowering->module, lowering->unit, fallback) : NULL,
        .keyword_only = syntax->integer == PARAMETER_KEYWORD_ONLY,
        .variadic = syntax->integer == PARAMETER_VARIADIC,
    };
}

static Function *begin_function(Lowering *lowering, const char *name, const Syntax *at) {
    Function *function =
        unit_add_function(lowering->unit, arena_string(lowering->unit->arena, name));
    lowering->graph = function->graph;
    lowering->function_name = function->name;
    function->debug = debug_of(lowering, at);
    function->is_library = lowering->module->source->is_library;
    if (function->is_library &&
        is_one_of(lowering->module->space, "aten complex functional method"))
        function->stride_rule = STRIDES_INFERRED;
    function->is_eager = function->is_library || !lowering->module->find_shared;
    function->result_type = type_of_kind(TYPE_ANY);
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
    for (size_t i = 0; i < list->children.count; i++)
        add_parameter(&lowering, child(list, i),
                      parameters[i].variadic
                          ? type_compound(unit->arena, TYPE_LIST, &parameters[i].type, 1)
                          : parameters[i].type);
    lowering_finish(&lowering, lower_body(&lowering, definition, function));
    guard_release(&guard);
    return function;
}

Function *compile_global(const Module *module, Unit *unit, const char *name,
                         const Syntax *statement, NameVector results) {
    Guard guard;
    Lowering lowering = {.module = module, .unit = unit};
    lowering.arena = arena_create_guarded(&guard);
    Function *function = begin_function(&lowering, name, statement);
    bool replaces = statement->kind == SYNTAX_ASSIGN && child(statement, 1)->kind == SYNTAX_NAME;
    for (size_t i = 0; i < results.count && !replaces; i++) {
        const Definition *old = map_get_string(&module->definitions, results.items[i]);
        if (old && (old->kind == DEFINITION_GLOBAL || old->kind == DEFINITION_INLINED))
            assign_local(&lowering, results.items[i],
                         (Binding){.value = lower_definition(&lowering, statement, old)});
    }
    Syntax *only = (Syntax *)statement;
    lower_statements(&lowering, (Rest){.suite = &(Syntax){.children = {&only, 1, 1}}});
    ValueVector values = {0};
    for (size_t i = 0; i < results.count; i++)
        PUSH(lowering.arena, values,
             read_binding(&lowering, declare_local(&lowering, results.items[i])->binding));
    lowering_finish(&lowering, values.count == 1
                                   ? values.items[0]
                                   : add_output(emit_node(&lowering, statement, PRIM_TupleConstruct,
                                                          values.items, values.count)));
    guard_release(&guard);
    return function;
}
