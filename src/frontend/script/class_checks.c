/* Refuses a class that would silently act otherwise than in Python: one with a base, a decorator, a
 * hook or a statement in its body that the compiler would pass by. */
#include "frontend/script/lower.h"
#include "support/memory.h"

static const char harmless_bases[] =
    "builtins.object torch.nn.Module torch.nn.modules.Module torch.jit.ScriptModule abc.ABC "
    "abc.ABCMeta typing.Generic typing.Protocol typing.NamedTuple collections.namedtuple enum.Enum "
    "torch.utils.data.Dataset torch.autograd.Function torch.autograd.function.Function";
static const char harmless_decorators[] =
    "dataclasses.dataclass torch.jit.script torch.jit.interface enum.unique typing.final "
    "functools.total_ordering";

static bool is_special_name(const char *name) {
    return starts_with(name, "__") && ends_with(name, "__");
}

/* Whether the function can only note a class somewhere, and give it back as it is. */
static bool only_registers(const Syntax *syntax) {
    if (!syntax)
        return true;
    if (syntax->kind == SYNTAX_RETURN && child(syntax, 0))
        return child(syntax, 0)->kind == SYNTAX_NAME || child(syntax, 0)->kind == SYNTAX_NONE;
    if (syntax->kind == SYNTAX_NAME)
        return !is_one_of(syntax->text, "setattr delattr");
    bool assigns = syntax->kind == SYNTAX_ASSIGN || syntax->kind == SYNTAX_AUGMENT ||
                   syntax->kind == SYNTAX_DECLARE;
    if ((assigns && child(syntax, 1)->kind != SYNTAX_SUBSCRIPT) || syntax->kind == SYNTAX_CLASS)
        return false;
    for (size_t i = 0; i < syntax->children.count; i++)
        if (!only_registers(child(syntax, i)))
            return false;
    return true;
}

static void check_decorators(Lowering *lowering, const Definition *owner) {
    const Syntax *decorators = child(owner->syntax, DEF_DECORATORS);
    for (size_t i = 0; i < decorators->children.count; i++) {
        const Definition *decorator = resolve_mark(owner->module, child(decorators, i));
        bool is_own = decorator && decorator->kind == DEFINITION_FUNCTION;
        if (!(is_own ? only_registers(decorator->syntax)
                     : has_path(decorator, harmless_decorators)))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, child(decorators, i)),
                    "this decorator of a class is not supported");
    }
}

/* Objects lack the members of a second base. That is an error where one is named, but the special
 * methods, and those that hide a common ancestor's, would be missed without a word. */
static bool is_plain_mixin(const Definition *definition) {
    if (!definition || definition->kind != DEFINITION_CLASS || definition->base)
        return false;
    const Syntax *body = child(definition->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++)
        if (member_name(child(body, i)) && is_special_name(member_name(child(body, i))))
            return false;
    return true;
}

static void check_bases(Lowering *lowering, const Definition *owner) {
    const Syntax *bases = child(owner->syntax, DEF_PARAMETERS);
    for (size_t i = 0; i < bases->children.count; i++) {
        const Definition *base = resolve_mark(owner->module, child(bases, i));
        bool is_option = child(bases, i)->kind == SYNTAX_KEYWORD && !has_path(base, "abc.ABCMeta");
        if (is_option || !((base && base == owner->base) || has_path(base, harmless_bases) ||
                           is_plain_mixin(base)))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, child(bases, i)),
                    "this base class is not supported");
    }
}

static bool touches_member(const Definition *owner, const Syntax *syntax) {
    if (!syntax)
        return false;
    bool is_named = syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_DEF;
    if (is_named && (class_member(owner, syntax->text) || is_special_name(syntax->text)))
        return true;
    for (size_t i = 0; i < syntax->children.count; i++)
        if (touches_member(owner, child(syntax, i)))
            return true;
    return false;
}

void check_class_body(Lowering *lowering, const Definition *definition) {
    for (const Definition *owner = definition; owner; owner = owner->base) {
        check_decorators(lowering, owner);
        const Syntax *body = child(owner->syntax, DEF_BODY);
        for (size_t i = 0; i < body->children.count; i++) {
            const Syntax *statement = child(body, i);
            bool is_ignored = !member_name(statement) && statement->kind != SYNTAX_CLASS;
            bool has_effect = is_ignored && touches_member(owner, statement);
            for (size_t j = 2; statement->kind == SYNTAX_ASSIGN && j < statement->children.count;
                 j++)
                has_effect |= touches_member(owner, child(statement, j));
            if (has_effect)
                fail_at(ERROR_UNSUPPORTED, debug_of(lowering, statement),
                        "the body of a class may only define methods and assign to one name "
                        "at a time");
        }
    }
}

void check_construction(Lowering *lowering, const Syntax *call, const Definition *definition) {
    static const char *const hooks[] = {"__setattr__", "__getattribute__",  "__new__",
                                        "__del__",     "__init_subclass__", "__set__",
                                        "__get__",     "__set_name__"};
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (class_member(definition, hooks[i]))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, call), "'%s.%s' is not supported",
                    definition->name, hooks[i]);
    if (definition->module->find_shared)
        return;
    check_class_body(lowering, definition);
    for (const Definition *owner = definition; owner; owner = owner->base)
        check_bases(lowering, owner);
}
