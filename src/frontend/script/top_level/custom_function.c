/* A subclass of torch.autograd.Function gets its static method `apply` written out, as a call of
 * the library with the class's other methods. It is then a function like any other. */
#include "frontend/script/top_level/top_level.h"

static const char function_paths[] = "torch.autograd.Function torch.autograd.function.Function";

static bool is_custom_function(const Definition *definition) {
    for (; definition; definition = definition->base) {
        const Syntax *bases = child(definition->syntax, DEF_PARAMETERS);
        for (size_t i = 0; i < bases->children.count; i++)
            if (has_path(resolve_mark(definition->module, child(bases, i)), function_paths))
                return true;
    }
    return false;
}

/* A subclass needs an `apply` of its own, unless one was written by hand. */
static bool has_written_apply(const Definition *definition) {
    const Syntax *apply = class_member(definition, "apply");
    for (const Definition *owner = definition; apply && owner; owner = owner->base)
        if (apply->offset == owner->syntax->offset)
            return false;
    return apply;
}

/* `Class.name`, or None. */
static Syntax *method_or_none(const Definition *definition, const char *name) {
    Arena *arena = definition->module->arena;
    const Syntax *at = definition->syntax;
    if (!class_member(definition, name))
        return syntax_like(arena, at, SYNTAX_NONE, NULL);
    return syntax_with(arena, at, SYNTAX_ATTRIBUTE, name,
                       CHILDREN(syntax_like(arena, at, SYNTAX_NAME, at->text)));
}

static Syntax *is_once_differentiable(const Definition *definition, const Syntax *backward) {
    const Module *module = definition->module;
    Syntax *answer = syntax_like(module->arena, definition->syntax, SYNTAX_BOOL, NULL);
    const Syntax *decorators =
        backward && backward->kind == SYNTAX_DEF ? child(backward, DEF_DECORATORS) : NULL;
    for (size_t i = 0; decorators && i < decorators->children.count; i++)
        answer->integer |= has_path(resolve_mark(module, child(decorators, i)),
                                    "torch.autograd.function.once_differentiable");
    return answer;
}

/* With `setup_context`, PyTorch fills in the defaults of `forward`. */
static Syntax *parameters_of_apply(const Definition *definition) {
    Arena *arena = definition->module->arena;
    const Syntax *at = definition->syntax;
    const Syntax *forward = class_member(definition, "forward");
    Syntax *parameters = syntax_like(arena, at, SYNTAX_TUPLE, NULL);
    if (!forward || forward->kind != SYNTAX_DEF || !class_member(definition, "setup_context")) {
        PUSH(arena, parameters->children, syntax_like(arena, at, SYNTAX_PARAMETER, "<inputs>"));
        child(parameters, 0)->integer = PARAMETER_VARIADIC;
        return parameters;
    }
    const Syntax *declared = child(forward, DEF_PARAMETERS);
    for (size_t i = 0; i < declared->children.count; i++)
        if (child(declared, i)->integer <= PARAMETER_VARIADIC)
            PUSH(arena, parameters->children, child(declared, i));
    return parameters;
}

void add_apply_method(const Definition *definition) {
    if (!is_custom_function(definition) || has_written_apply(definition))
        return;
    Arena *arena = definition->module->arena;
    const Syntax *at = definition->syntax;
    const char *backward = class_member(definition, "vjp") ? "vjp" : "backward";
    Syntax *call = syntax_with(
        arena, at, SYNTAX_CALL, NULL,
        CHILDREN(syntax_like(arena, at, SYNTAX_NAME, "<_apply_function>"),
                 method_or_none(definition, "forward"), method_or_none(definition, "setup_context"),
                 method_or_none(definition, backward), method_or_none(definition, "jvp"),
                 is_once_differentiable(definition, class_member(definition, backward))));
    Syntax *parameters = parameters_of_apply(definition);
    for (size_t i = 0; i < parameters->children.count; i++) {
        Syntax *name = syntax_like(arena, at, SYNTAX_NAME, child(parameters, i)->text);
        PUSH(arena, call->children,
             child(parameters, i)->integer == PARAMETER_VARIADIC
                 ? syntax_with(arena, at, SYNTAX_STARRED, NULL, CHILDREN(name))
                 : name);
    }
    Syntax *result = syntax_with(arena, at, SYNTAX_RETURN, NULL, CHILDREN(call));
    Syntax *body = syntax_with(arena, at, SYNTAX_SUITE, NULL, CHILDREN(result));
    Syntax *decorator = syntax_like(arena, at, SYNTAX_NAME, "staticmethod");
    Syntax *decorators = syntax_with(arena, at, SYNTAX_TUPLE, NULL, CHILDREN(decorator));
    PUSH(arena, child(at, DEF_BODY)->children,
         syntax_with(arena, at, SYNTAX_DEF, "apply", CHILDREN(parameters, NULL, body, decorators)));
}
