/* Calls: of operators, functions, methods and values, and the few that the compiler answers. */
#include <string.h>

#include "frontend/script/lower.h"
#include "support/memory.h"

static bool may_run_code(const Syntax *syntax) {
    for (size_t i = 0; syntax && i < syntax->children.count; i++)
        if (may_run_code(child(syntax, i)))
            return true;
    return syntax && syntax->kind == SYNTAX_CALL;
}

/* The position of the last child that calls something, or 0. */
static size_t last_that_runs_code(const Syntax *syntax) {
    for (size_t i = syntax->children.count; i--;)
        if (may_run_code(child(syntax, i)))
            return i;
    return 0;
}

Node *emit_with_arguments(Lowering *lowering, const Syntax *syntax, size_t start, Symbol op,
                          Value *first) {
    ValueVector inputs = {0};
    NameVector keywords = {0};
    VECTOR(Size) spread = {0};
    size_t last_call = SIZE_MAX; /* found when it is first needed */
    if (first)
        PUSH(lowering->arena, inputs, first);
    for (size_t i = start; i < syntax->children.count; i++) {
        const Syntax *argument = child(syntax, i);
        if (argument->kind == SYNTAX_STARRED) {
            PUSH(lowering->arena, spread, size_constant((int64_t)inputs.count));
            Value *items = lower_expression(lowering, child(argument, 0));
            if (last_call == SIZE_MAX)
                last_call = is_user_script(lowering) ? last_that_runs_code(syntax) : 0;
            /* Python takes the items before it evaluates the next argument. */
            if (i < last_call)
                items = emit_builtin(lowering, argument, "tuple", &items, 1);
            PUSH(lowering->arena, inputs, items);
        } else if (argument->kind != SYNTAX_KEYWORD) {
            PUSH(lowering->arena, inputs, lower_expression(lowering, argument));
        }
    }
    for (size_t i = start; i < syntax->children.count; i++) {
        const Syntax *argument = child(syntax, i);
        if (argument->kind != SYNTAX_KEYWORD)
            continue;
        PUSH(lowering->arena, keywords, argument->text);
        PUSH(lowering->arena, inputs, lower_expression(lowering, child(argument, 0)));
    }
    Node *node = emit_node(lowering, syntax, op, inputs.items, inputs.count);
    if (keywords.count)
        node_set(node, attribute_strings(ATTR_keywords, keywords.items, keywords.count));
    if (spread.count)
        node_set(node, attribute_sizes(ATTR_spread, (SizeList){spread.items, spread.count}));
    return node;
}

static Value *call_named(Lowering *lowering, const Syntax *call, Symbol op, const char *name,
                         Value *first) {
    Node *node = emit_with_arguments(lowering, call, 1, op, first);
    if (name)
        node_set(node, attribute_string(ATTR_name, name));
    return add_output(node);
}

/* Each of these gives NULL for a call that is an ordinary one after all. */

/* The print hook takes whole lines, so `end`, `file` and `flush` have nothing to decide. */
static Value *call_print(Lowering *lowering, const Syntax *call) {
    Syntax plain = *call;
    while (child(&plain, plain.children.count - 1)->kind == SYNTAX_KEYWORD)
        plain.children.count--;
    if (plain.children.count == call->children.count) {
        emit_with_arguments(lowering, call, 1, PRIM_Print, NULL);
        return emit_none(lowering, call);
    }
    Value *items = call_named(lowering, &plain, PRIM_ListConstruct, NULL, NULL);
    Value *separator = emit_none(lowering, call);
    for (size_t i = plain.children.count; i < call->children.count; i++) {
        const Syntax *keyword = child(call, i);
        if (!strcmp(keyword->text, "sep"))
            separator = lower_expression(lowering, child(keyword, 0));
        else if (may_run_code(keyword))
            lower_expression(lowering, child(keyword, 0));
    }
    Value *line = emit_builtin(lowering, call, "_joined", OPERANDS(separator, items));
    emit_node(lowering, call, PRIM_Print, &line, 1);
    return emit_none(lowering, call);
}

/* NULL unless the type is one that only some tensors have. */
static Value *test_tensor_class(Lowering *lowering, const Syntax *call, Value *value) {
    static const char *const classes[][2] = {{"torch.FloatTensor", "torch.float32"},
                                             {"torch.DoubleTensor", "torch.float64"},
                                             {"torch.LongTensor", "torch.int64"},
                                             {"torch.IntTensor", "torch.int32"},
                                             {"torch.BoolTensor", "torch.bool"}};
    const char *path = resolve_path(lowering, child(call, 2));
    if (!strcmp(path, "torch.nn.Parameter"))
        return emit_builtin(lowering, call, "_is_parameter", &value, 1);
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (strcmp(path, classes[i][0]) != 0)
            continue;
        Value *dtype =
            lower_definition(lowering, call, define_path(lowering->arena, classes[i][1]));
        return emit_builtin(lowering, call, "_is_tensor_of", OPERANDS(value, dtype));
    }
    return NULL;
}

static Value *call_isinstance(Lowering *lowering, const Syntax *call) {
    Value *value = lower_expression(lowering, child(call, 1));
    Value *answer = is_user_script(lowering) ? test_tensor_class(lowering, call, value) : NULL;
    if (answer)
        return answer;
    bool is_complete;
    const Type *type = lower_tested_type(lowering, child(call, 2), &is_complete);
    Node *node = emit_node(lowering, call, PRIM_isinstance, &value, 1);
    node_set(node, (Attribute){.name = ATTR_type, .kind = ATTRIBUTE_TYPE, .type = type});
    answer = add_output(node);
    if (!is_complete)
        emit_aten(lowering, child(call, 2), "_assert",
                  OPERANDS(answer,
                           emit_string(lowering, call, "scripts cannot test one of these types")));
    return answer;
}

static Value *call_slice(Lowering *lowering, const Syntax *call) {
    Syntax *start = child(call, 2) ? child(call, 1) : NULL;
    Syntax *stop = child(call, start ? 2 : 1);
    return lower_expression(lowering, syntax_with(lowering->arena, call, SYNTAX_SLICE, NULL,
                                                  CHILDREN(start, stop, child(call, 3))));
}

static Value *call_getattr(Lowering *lowering, const Syntax *call) {
    const Syntax *name = child(call, 2);
    if (name->kind != SYNTAX_STRING)
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, name), "the name must be a string literal");
    Value *object = lower_expression(lowering, child(call, 1));
    return emit_named(lowering, call, PRIM_GetAttr, name->text, &object, 1);
}

static Value *call_dict(Lowering *lowering, const Syntax *call) {
    ValueVector items = {0};
    if (child(call, 1) && child(call, 1)->kind != SYNTAX_KEYWORD)
        return NULL;
    for (size_t i = 1; i < call->children.count; i++) {
        const Syntax *keyword = child(call, i);
        if (keyword->kind != SYNTAX_KEYWORD || *keyword->text == '*')
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, keyword), "expected a keyword argument");
        PUSH(lowering->arena, items, emit_string(lowering, keyword, keyword->text));
        PUSH(lowering->arena, items, lower_expression(lowering, child(keyword, 0)));
    }
    return emit_value(lowering, call, PRIM_DictConstruct, items.items, items.count);
}

static Value *call_float(Lowering *lowering, const Syntax *call) {
    const Syntax *literal = child(call, 1);
    if (!literal || literal->kind != SYNTAX_STRING)
        return NULL;
    char *end;
    double value = parse_real(literal->text, &end);
    bool is_plain = !*end && end != literal->text && !strpbrk(literal->text, "xX(");
    return is_plain ? emit_float(lowering, call, value) : NULL;
}

/* A future is its value. */
static Value *call_at_once(Lowering *lowering, const Syntax *call) {
    Syntax inner = *call;
    inner.children.items++;
    inner.children.count--;
    return lower_call(lowering, &inner);
}

static Value *first_argument(Lowering *lowering, const Syntax *call) {
    return lower_expression(lowering, child(call, 1));
}

static Value *second_argument(Lowering *lowering, const Syntax *call) {
    return lower_expression(lowering, child(call, 2));
}

static Value *is_scripting(Lowering *lowering, const Syntax *call) {
    (void)call;
    return lowering->truth[lowering->is_scripted || !is_user_script(lowering)];
}

static Value *always_false(Lowering *lowering, const Syntax *call) {
    (void)call;
    return lowering->truth[0];
}

static Value *never_read(Lowering *lowering, const Syntax *call) {
    (void)call;
    return lowering->uninitialized;
}

/* An archive runs on the CPU, wherever it was saved. */
static Value *device_in_archive(Lowering *lowering, const Syntax *call) {
    const Module *module = lowering->module;
    return module->find_shared && !module->space ? emit_string(lowering, call, "cpu") : NULL;
}

static bool mentions_parameter(Lowering *lowering, const Syntax *syntax) {
    for (size_t i = 0; syntax && i < syntax->children.count; i++)
        if (mentions_parameter(lowering, child(syntax, i)))
            return true;
    return syntax && syntax->kind == SYNTAX_CALL &&
           !strcmp(resolve_path(lowering, child(syntax, 0)), "torch.nn.Parameter");
}

/* A Parameter that is frozen looks like a plain tensor, so only the syntax can vouch for it. */
static Value *call_parameter_list(Lowering *lowering, const Syntax *call) {
    const Syntax *items = child(call, 1);
    if (!items || !mentions_parameter(lowering, items))
        return NULL;
    return call_named(lowering, call, symbol_in("builtin", "list"), NULL, NULL);
}

static Value *call_raise(Lowering *lowering, const Syntax *call) {
    emit_with_arguments(lowering, call, 1, PRIM_RaiseException, NULL);
    return emit_none(lowering, call);
}

static bool has_effect(Lowering *lowering, const Syntax *syntax) {
    for (size_t i = 0; syntax && i < syntax->children.count; i++)
        if (has_effect(lowering, child(syntax, i)))
            return true;
    if (!syntax || syntax->kind != SYNTAX_CALL)
        return syntax && syntax->kind == SYNTAX_NAMED;
    const Syntax *callee = child(syntax, 0);
    if (callee->kind == SYNTAX_ATTRIBUTE)
        return is_changing_method(callee->text) ||
               defines_function(lowering->module->source, lowering->arena, callee->text);
    const Definition *definition = resolve(lowering, callee, false);
    if (!definition)
        return callee->kind != SYNTAX_NAME || find_local(lowering, callee->text);
    return definition->kind == DEFINITION_PATH ? !strcmp(definition->name, "builtins.next")
                                               : definition->kind != DEFINITION_CLASS;
}

/* No warning or profile is shown, so an argument is only evaluated for what it may change. */
static Value *call_warn(Lowering *lowering, const Syntax *call) {
    for (size_t i = 1; is_user_script(lowering) && i < call->children.count; i++) {
        const Syntax *argument = child(call, i);
        if (has_effect(lowering, argument))
            lower_expression(lowering,
                             argument->kind == SYNTAX_KEYWORD ? child(argument, 0) : argument);
    }
    return emit_none(lowering, call);
}

static Value *set_default_dtype(Lowering *lowering, const Syntax *call) {
    if (!is_one_of(resolve_path(lowering, child(call, 1)),
                   "torch.float32 torch.float torch.FloatTensor"))
        emit_raise(
            lowering, call,
            emit_string(
                lowering, call,
                "a script cannot change the default dtype: pass dtype= where tensors are made"),
            NULL);
    return emit_none(lowering, call);
}

static Value *call_load(Lowering *lowering, const Syntax *call) {
    const Syntax *file = child(call, 1);
    if (file->kind == SYNTAX_KEYWORD || file->kind == SYNTAX_STARRED)
        return NULL;
    Symbol op = operator_of_path(lowering, child(call, 0), resolve_path(lowering, child(call, 0)));
    return add_output(emit_with_arguments(lowering, call, 2, op, lower_location(lowering, file)));
}

static const struct {
    const char *paths;
    size_t fewest;
    size_t most;
    Value *(*lower)(Lowering *lowering, const Syntax *call);
} special_calls[] = {
    {"builtins.print", 0, SIZE_MAX, call_print},
    {"builtins.isinstance torch.jit.isinstance", 2, 2, call_isinstance},
    {"builtins.slice", 1, 3, call_slice},
    {"builtins.getattr", 2, 2, call_getattr},
    {"builtins.dict", 0, SIZE_MAX, call_dict},
    {"builtins.float", 1, 1, call_float},
    {"torch.jit.annotate typing.cast annotate unchecked_cast", 2, 2, second_argument},
    {"torch.set_default_dtype torch.set_default_tensor_type", 1, 1, set_default_dtype},
    {"torch.jit.script torch.compile", 1, SIZE_MAX, first_argument},
    {"torch.jit.freeze torch.jit.optimize_for_inference", 1, SIZE_MAX, first_argument},
    {"torch.jit._unwrap_optional torch.jit.wait torch.wait", 1, 2, first_argument},
    {"torch.jit.fork fork", 1, SIZE_MAX, call_at_once},
    {"torch.jit.is_scripting", 0, 0, is_scripting},
    {"torch.jit.is_tracing torch.cuda.is_available torch.onnx.is_in_onnx_export", 0, 0,
     always_false},
    {LOADING_PATHS, 1, SIZE_MAX, call_load},
    {"torch.nn.ParameterList", 0, 1, call_parameter_list},
    {"uninitialized", 1, 1, never_read},
    {"torch.device", 0, 2, device_in_archive},
    {"torch.profiler.record_function torch.autograd.profiler.record_function", 1, 2, call_warn},
    {"warnings.warn torch.warn", 1, SIZE_MAX, call_warn},
    {"torch.ops.prim.RaiseException", 1, 2, call_raise},
};

static Value *call_path(Lowering *lowering, const Syntax *call, const char *path) {
    size_t count = call->children.count - 1;
    for (size_t i = 0; i < COUNT_OF(special_calls); i++) {
        if (!is_one_of(path, special_calls[i].paths))
            continue;
        if (count < special_calls[i].fewest || count > special_calls[i].most)
            fail_at(ERROR_INVALID, debug_of(lowering, call), "%s cannot take %zu arguments",
                    starts_with(path, "builtins.") ? strchr(path, '.') + 1 : path, count);
        Value *value = special_calls[i].lower(lowering, call);
        if (value)
            return value;
    }
    return call_named(lowering, call, operator_of_path(lowering, child(call, 0), path), NULL, NULL);
}

/* A base that is not in the script, such as torch.nn.Module, has nothing to set up. */
static Value *call_super(Lowering *lowering, const Syntax *call) {
    const char *method = child(call, 0)->text;
    const Syntax *named = child(child(child(call, 0), 0), 1);
    const Definition *owner = named ? resolve(lowering, named, true) : lowering->owner;
    if (named && (!owner || owner->kind != DEFINITION_CLASS))
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, named), "this must be a class of the script");
    const Definition *base = owner ? owner->base : NULL;
    if (!strcmp(method, "__init__") && has_implied_initializer(base))
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, call),
                "calling the __init__ of a dataclass is not supported");
    if (base && class_member(base, method) && lowering->graph->body->parameter_count)
        return call_named(lowering, call, PRIM_CallFunction,
                          arena_format(lowering->arena, "%s.%s", base->name, method),
                          lowering->graph->body->parameters[0]);
    if (strcmp(method, "__init__") != 0)
        fail_at(ERROR_INVALID, debug_of(lowering, call), "no base class has a method '%s'", method);
    return emit_none(lowering, call);
}

static Value *call_method(Lowering *lowering, const Syntax *call) {
    const char *method = child(call, 0)->text;
    const Syntax *receiver = child(child(call, 0), 0);
    if (receiver->kind == SYNTAX_CALL &&
        !strcmp(resolve_path(lowering, child(receiver, 0)), "builtins.super"))
        return call_super(lowering, call);
    Value *object = lower_expression(lowering, receiver);
    if (!strcmp(method, "_replace")) {
        for (size_t i = 1; i < call->children.count; i++) {
            const Syntax *field = child(call, i);
            if (field->kind != SYNTAX_KEYWORD)
                fail_at(ERROR_INVALID, debug_of(lowering, field), "expected a keyword argument");
            Value *name = emit_string(lowering, field, field->text);
            Value *value = lower_expression(lowering, child(field, 0));
            object = emit_aten(lowering, field, "_replace", OPERANDS(object, name, value));
        }
        return object;
    }
    if (!strcmp(method, "register_buffer") && child(call, 2) &&
        child(call, 1)->kind == SYNTAX_STRING) {
        Value *buffer = lower_expression(lowering, child(call, 2));
        emit_set_field(lowering, call, object, child(call, 1)->text, buffer);
        return emit_none(lowering, call);
    }
    return call_named(lowering, call, PRIM_CallMethod, method, object);
}

Value *lower_call(Lowering *lowering, const Syntax *call) {
    const Syntax *callee = child(call, 0);
    bool allocates = callee->kind == SYNTAX_ATTRIBUTE && !strcmp(callee->text, "__new__");
    const Definition *definition = resolve(lowering, allocates ? child(callee, 0) : callee, true);
    if (allocates && (!definition || definition->kind != DEFINITION_CLASS))
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, callee),
                "only a class of the script has __new__");
    if (allocates)
        return lower_allocation(lowering, call, definition);
    if (!definition && callee->kind == SYNTAX_ATTRIBUTE)
        return call_method(lowering, call);
    if (definition && definition->kind == DEFINITION_PATH)
        return call_path(lowering, call, definition->name);
    if (definition && definition->kind == DEFINITION_CLASS)
        return lower_construction(lowering, call, definition);
    if (definition && definition->kind == DEFINITION_FUNCTION)
        return call_named(lowering, call, PRIM_CallFunction, definition->name, NULL);
    /* The parser has made a list of a generator, since it took the callee for a built-in. */
    const Syntax *first = child(call, 1);
    if (first && first->kind == SYNTAX_COMPREHENSION && is_user_script(lowering) &&
        !strchr("[{", lowering->module->source->text[first->offset]))
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, callee),
                "a variable that takes a generator cannot have the name of a built-in");
    return call_named(lowering, call, PRIM_CallFunction, NULL, lower_expression(lowering, callee));
}
