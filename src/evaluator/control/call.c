/* Calls: choosing among an operator's natives and overloads, and running functions and closures. */
#include <string.h>

#include "evaluator/control/control.h"

enum {
    INLINE_PARAMETERS = 16,
    /* Calls of a function from itself that data may or may not lead to. */
    FEW_RECURSIONS = 64,
    MOST_RECURSIONS = 1024,
};

static Object block_value(Evaluator *evaluator, const Block *block) {
    const Node *end = block->end;
    if (end->input_count <= 1)
        return end->input_count ? *slot_of(evaluator, end->inputs[0]) : object_none();
    Object tuple = make_sequence(evaluator, OBJECT_TUPLE, NULL, end->input_count);
    for (size_t i = 0; i < end->input_count; i++)
        tuple.sequence->state.items[i] = *slot_of(evaluator, end->inputs[i]);
    return tuple;
}

/* Activations are reused, and do not live in the heap, so that they never move. */
Activation *acquire_activation(Evaluator *evaluator, const Function *function, const Graph *graph) {
    Activation *activation = map_get(&evaluator->idle_activations, graph);
    if (activation) {
        map_put(evaluator->arena, &evaluator->idle_activations, graph, activation->caller);
        memset(activation->slots, 0, graph->value_count * sizeof(Object));
    } else {
        activation = NEW(evaluator->arena, Activation);
        activation->slots = NEW_ARRAY(evaluator->arena, Object, graph->value_count);
        activation->slot_count = graph->value_count;
    }
    activation->function = function;
    activation->speculation = evaluator->speculation;
    activation->node = graph->body->end;
    return activation;
}

Object run_activation(Evaluator *evaluator, Activation *activation, const Block *block) {
    if (++evaluator->call_depth > MAX_CALL_DEPTH)
        fail(ERROR_LIMIT, "calls are nested more than %d deep", MAX_CALL_DEPTH);
    if (evaluator->mode.specialization && evaluator->graph->node_count > MAX_INLINED_NODES)
        fail(ERROR_LIMIT, "inlining gives more than %d nodes", MAX_INLINED_NODES);
    poll_cancellation(evaluator);
    const DebugInfo *site = evaluator->builder.debug;
    activation->caller = evaluator->activation;
    activation->call_site = activation->caller ? site : NULL;
    evaluator->activation = activation;
    evaluate_block(evaluator, block);
    Object result = block_value(evaluator, block);
    evaluator->activation = activation->caller;
    evaluator->builder.debug = site;
    evaluator->call_depth--;
    activation->caller = map_get(&evaluator->idle_activations, block->graph);
    map_put(evaluator->arena, &evaluator->idle_activations, block->graph, activation);
    return result;
}

static Object default_value(Evaluator *evaluator, const Function *function,
                            const Parameter *parameter) {
    const Graph *graph = parameter->default_value;
    if (parameter->variadic)
        return make_sequence(evaluator, OBJECT_TUPLE, NULL, 0);
    if (parameter->gathers_keywords)
        return make_sequence(evaluator, OBJECT_DICT, NULL, 0);
    if (!graph)
        return (Object){0};
    evaluator->pins++;
    Object value =
        run_activation(evaluator, acquire_activation(evaluator, function, graph), graph->body);
    evaluator->pins--;
    return value;
}

/* Where only data ends a recursion, following both sides of each branch would never end. */
static void limit_recursion(Evaluator *evaluator, const Function *function) {
    const Activation *outer = evaluator->activation;
    while (outer && outer->function != function)
        outer = outer->caller;
    if (!outer || outer->speculation == evaluator->speculation)
        return;
    if (++evaluator->undecided_recursions >
        (has_fallback(evaluator) ? FEW_RECURSIONS : MOST_RECURSIONS))
        fail(ERROR_DYNAMIC, "how often '%s' calls itself depends on data", function->name);
}

Object invoke(Evaluator *evaluator, const Function *function, const Object *parameters) {
    if (evaluator->speculation && !function->is_library)
        limit_recursion(evaluator, function);
    const Block *body = function->graph->body;
    Activation *activation = acquire_activation(evaluator, function, function->graph);
    for (size_t i = 0; i < function->parameter_count; i++)
        activation->slots[body->parameters[i]->id] =
            parameters[i].kind ? parameters[i]
                               : default_value(evaluator, function, &function->parameters[i]);
    return run_activation(evaluator, activation, body);
}

static Object *parameter_buffer(Evaluator *evaluator, const Function *function, Object *buffer) {
    return function->parameter_count <= INLINE_PARAMETERS
               ? buffer
               : NEW_ARRAY(evaluator->heap, Object, function->parameter_count);
}

Object call_function(Evaluator *evaluator, const Function *function, const Arguments *arguments) {
    Object buffer[INLINE_PARAMETERS];
    Object *parameters = parameter_buffer(evaluator, function, buffer);
    Text reason = {.arena = evaluator->heap};
    if (!bind_arguments(evaluator, function, arguments, false, parameters, &reason))
        fail(ERROR_INVALID, "cannot call '%s': %s", function->name, text_string(&reason));
    return invoke(evaluator, function, parameters);
}

static Arguments with_receiver(Evaluator *evaluator, Object receiver, const Arguments *arguments) {
    Object *items = NEW_ARRAY(evaluator->heap, Object, arguments->count + 1);
    for (size_t i = 0; i <= arguments->count; i++)
        items[i] = i ? arguments->items[i - 1] : receiver;
    Arguments longer = *arguments;
    longer.items = items;
    longer.count++;
    return longer;
}

Object call_object(Evaluator *evaluator, Object callee, const Arguments *arguments) {
    const Function *own = find_method(evaluator, callee, "__call__");
    own = own ? own : find_method(evaluator, callee, "forward");
    Arguments bound;
    if (own) {
        bound = with_receiver(evaluator, callee, arguments);
        return call_function(evaluator, own, &bound);
    }
    if (callee.kind != OBJECT_FUNCTION)
        fail(ERROR_INVALID, "%s cannot be called", object_describe(evaluator, callee));
    const Callable *callable = callee.callable;
    if (callable->closure)
        return call_closure(evaluator, callable, arguments);
    bound = callable->held ? with_receiver(evaluator, callable->held->state.items[0], arguments)
                           : *arguments;
    if (callable->function)
        return call_function(evaluator, callable->function, &bound);
    return callable->held ? call_member(evaluator, symbol_name(callable->op), &bound)
                          : apply_operator(evaluator, callable->op, &bound);
}

static Object invoke_plainly(Evaluator *evaluator, const Overload *overload, Object *parameters) {
    const Function *function = overload->function;
    if (!overload->kernel && !function->derivative)
        return invoke(evaluator, function, parameters);
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!parameters[i].kind)
            parameters[i] = default_value(evaluator, function, &function->parameters[i]);
    evaluator->pins++;
    Object result = invoke_wrapped(evaluator, overload, parameters);
    evaluator->pins--;
    return result;
}

Object invoke_overload(Evaluator *evaluator, const Overload *overload, Object *parameters) {
    return overload->function->stride_rule == STRIDES_AS_MADE || is_in_library(evaluator)
               ? invoke_plainly(evaluator, overload, parameters)
               : invoke_with_strides(evaluator, overload, parameters, invoke_plainly);
}

/* An ONNX operator means what its newest definition at or before the model's opset says. */
static int64_t version_in_force(const Overload *overload, int64_t version) {
    while (version && overload->next && overload->function->since_version > version)
        overload = overload->next;
    return overload->function->since_version;
}

/* What an operator of PyTorch gives as a list in TorchScript is a tuple in Python. One that gives a
 * real list, such as `tolist`, declares plain `list`. */
static Object as_python_result(Evaluator *evaluator, const Function *function, bool takes_tensor,
                               Object result) {
    if (result.kind != OBJECT_LIST || result.sequence->state.rows || !follows_python(evaluator) ||
        !function->is_library || function->is_python_builtin)
        return result;
    const Type *type = function->result_type;
    bool is_typed =
        type->kind == TYPE_LIST && type->element_count && type->elements[0]->kind != TYPE_STRING;
    if (!is_typed && !(takes_tensor && type->kind == TYPE_ANY))
        return result;
    Object tuple = make_sequence(evaluator, OBJECT_TUPLE, result.sequence->state.items,
                                 result.sequence->state.count);
    tuple.sequence->is_from_torch = strcmp(function->name, "stride") != 0;
    return tuple;
}

bool try_overloads(Evaluator *evaluator, const Overload *overloads, const Arguments *arguments,
                   bool by_position, Object *result) {
    for (const Overload *overload = overloads; overload; overload = overload->next) {
        const Function *function = overload->function;
        if (function->since_version > version_in_force(overloads, arguments->version))
            continue;
        if (function->since_version < version_in_force(overloads, arguments->version))
            break;
        Object buffer[INLINE_PARAMETERS];
        Object *parameters = parameter_buffer(evaluator, function, buffer);
        if (bind_arguments(evaluator, function, arguments, by_position, parameters, NULL)) {
            bool takes_tensor = arguments->count && is_any_tensor(arguments->items[0]);
            *result = as_python_result(evaluator, function, takes_tensor,
                                       invoke_overload(evaluator, overload, parameters));
            return true;
        }
    }
    return false;
}

static bool try_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                         Object *result);

static bool call_pinned(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                        Object *result) {
    evaluator->pins++;
    bool called = try_operator(evaluator, op, arguments, result);
    evaluator->pins--;
    return called;
}

static void store_result(Evaluator *evaluator, Object target, Object result) {
    if (is_complex_tensor(target) && is_any_tensor(result)) {
        result = call_named(evaluator, "helper::as_complex", &result, 1);
        for (size_t part = 0; part < PART_COUNT; part++)
            store_result(evaluator, complex_part(target, part), complex_part(result, part));
        return;
    }
    if (result.kind != OBJECT_TENSOR)
        fail(ERROR_INVALID, "the result, %s, cannot be stored in place",
             object_describe(evaluator, result));
    DType from = tensor_type(result)->dtype;
    DType to = tensor_type(target)->dtype;
    if ((dtype_is_float(from) && !dtype_is_float(to)) || (to == DTYPE_BOOL && from != DTYPE_BOOL))
        fail(ERROR_INVALID, "a result of dtype %s cannot be stored in place in %s",
             dtype_name(from), object_describe(evaluator, target));
    assign_tensor(evaluator, target,
                  conform_tensor(evaluator, result, type_shape(tensor_type(target))));
}

/* Makes the target the result, if that is a view of it. */
static bool try_rebind(Evaluator *evaluator, Object target, Object result) {
    if (is_complex_tensor(target) && is_complex_tensor(result))
        return try_rebind(evaluator, complex_part(target, PART_REAL),
                          complex_part(result, PART_REAL)) &&
               try_rebind(evaluator, complex_part(target, PART_IMAGINARY),
                          complex_part(result, PART_IMAGINARY));
    if (target.kind != OBJECT_TENSOR || result.kind != OBJECT_TENSOR ||
        result.tensor->storage != target.tensor->storage)
        return false;
    change_handle(evaluator, target, result.tensor->storage, result.tensor->step);
    return true;
}

/* `name_` is `name`, with the result written to the first argument. */
static bool try_in_place(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                         Object *result) {
    const char *name = symbol_text(op);
    size_t length = strlen(name);
    if (arguments->count == arguments->keyword_count || !is_any_tensor(arguments->items[0]) ||
        length < 4 || name[length - 1] != '_' ||
        (name[length - 2] == '_' && name[length - 3] != '_'))
        return false;
    Symbol plain = symbol_intern(arena_substring(evaluator->heap, name, length - 1));
    Object target = arguments->items[0];
    Object value;
    if (!call_pinned(evaluator, plain, arguments, &value))
        return false;
    *result = target;
    if (try_rebind(evaluator, target, value))
        return true;
    for (size_t i = 1; i < arguments->count; i++)
        refuse_overlap(evaluator, symbol_name(plain), target, arguments->items[i], false);
    store_result(evaluator, target, value);
    return true;
}

/* As in PyTorch, an empty tensor takes the shape of the result. */
static void store_out(Evaluator *evaluator, Object target, Object result) {
    if (is_list_or_tuple(target) && is_list_or_tuple(result) &&
        target.sequence->state.count == result.sequence->state.count) {
        for (size_t i = 0; i < target.sequence->state.count; i++)
            store_out(evaluator, target.sequence->state.items[i], result.sequence->state.items[i]);
        return;
    }
    if (!is_any_tensor(target))
        fail(ERROR_INVALID, "'out' is %s, but the result is %s", object_describe(evaluator, target),
             object_describe(evaluator, result));
    if (target.kind == OBJECT_TENSOR && result.kind == OBJECT_TENSOR &&
        size_is(type_count(evaluator->heap, tensor_type(target)), 0))
        call_named(evaluator, "helper::resized_for", (Object[]){target, result}, 2);
    store_result(evaluator, target, result);
}

/* An operator that takes a `dtype` works in that of `out`, as a sum or a range does. */
static bool try_in_dtype_of(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                            size_t keyword, Object *result) {
    Arguments typed = *arguments;
    Object *items = COPY_ARRAY(evaluator->heap, Object, typed.items, typed.count);
    Object *target = &items[typed.count - typed.keyword_count + keyword];
    if (target->kind != OBJECT_TENSOR)
        return false;
    const char **keywords =
        COPY_ARRAY(evaluator->heap, const char *, typed.keywords, typed.keyword_count);
    *target = object_dtype(tensor_type(*target)->dtype);
    keywords[keyword] = "dtype";
    typed.items = items;
    typed.keywords = keywords;
    return call_pinned(evaluator, op, &typed, result);
}

static bool try_with_out(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                         Object *result) {
    size_t first = arguments->count - arguments->keyword_count;
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        Object target = arguments->items[first + i];
        if (strcmp(arguments->keywords[i], "out") != 0)
            continue;
        Arguments rest = *arguments;
        Object *items = COPY_ARRAY(evaluator->heap, Object, rest.items, rest.count);
        const char **keywords =
            COPY_ARRAY(evaluator->heap, const char *, rest.keywords, rest.keyword_count);
        items[first + i] = items[--rest.count];
        keywords[i] = keywords[--rest.keyword_count];
        rest.items = items;
        rest.keywords = keywords;
        if (!try_in_dtype_of(evaluator, op, arguments, i, result) &&
            !call_pinned(evaluator, op, &rest, result))
            return false;
        if (target.kind != OBJECT_NONE) {
            for (size_t j = 0; j < rest.count; j++)
                refuse_overlap(evaluator, symbol_name(op), target, items[j], j == 0);
            store_out(evaluator, target, *result);
            *result = target;
        }
        return true;
    }
    return false;
}

static bool try_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                         Object *result) {
    NativeVector natives = find_natives(evaluator, op);
    if (natives.count && strchr("NI", *natives.items[0]->signature) &&
        try_arithmetic_on_choices(evaluator, op, arguments, result))
        return true;
    /* An operator on lists must not search their items, or a loop over one would be quadratic. */
    if (try_complex(evaluator, op, arguments, !natives.count, result))
        return true;
    for (size_t i = 0; i < natives.count && !arguments->keyword_count; i++)
        if (native_takes(natives.items[i], arguments)) {
            evaluator->pins++;
            *result = natives.items[i]->run(evaluator, arguments->items, arguments->count);
            evaluator->pins--;
            return true;
        }
    if (primitive_find(op)) {
        *result = call_primitive(evaluator, op, arguments);
        return true;
    }
    const Overload *overloads = find_overloads(evaluator, op);
    return try_overloads(evaluator, overloads, arguments, false, result) ||
           try_overloads(evaluator, overloads, arguments, true, result) ||
           try_in_place(evaluator, op, arguments, result) ||
           try_with_out(evaluator, op, arguments, result) ||
           (symbol_is_in(op, "functional") &&
            try_operator(evaluator, symbol_in("aten", symbol_name(op)), arguments, result));
}

Object call_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    Object result;
    if (!try_with_generator(evaluator, op, arguments, &result) &&
        !try_operator(evaluator, op, arguments, &result))
        fail_to_match(evaluator, op, find_overloads(evaluator, op), arguments);
    return result;
}
