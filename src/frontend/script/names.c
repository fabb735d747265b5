/* What names mean at compile time. Whatever comes from outside the script is a dotted path, and the
 * tables here say which constant or operator a path is. */
#include <math.h>
#include <string.h>

#include "frontend/operators/public_operators.h"
#include "frontend/script/lower.h"
#include "ir/option.h"
#include "support/memory.h"

typedef struct {
    const char *from;
    const char *to;
} Renaming;

/* As in TorchScript, these need no import. */
static const Renaming implicit_imports[] = {
    {"torch", "torch"},
    {"math", "math"},
    {"F", "torch.nn.functional"},
    {"Tensor", "torch.Tensor"},
};
static const char typing_names[] = "Any Callable Dict Final Iterable List Mapping NamedTuple "
                                   "Optional Scalar Sequence Tuple Union";
static const char builtin_names[] =
    "abs bool chr dict enumerate float getattr int isinstance len list max min ord pow print range "
    "slice iter next "
    "property staticmethod str super tuple zip object Ellipsis ellipsis __name__";
static const char archive_names[] =
    "__torch__ CONSTANTS annotate fork unchecked_cast uninitialized "
    "Module Device Function ModuleInterface NoneType number";

/* The first entry that matches is taken. One that ends in a dot renames a whole module. */
static const Renaming operator_paths[] = {
    {"builtins.len", "aten::len"},
    {"builtins.abs", "aten::abs"},
    {"builtins.pow", "aten::pow"},
    {"builtins.int", "aten::Int"},
    {"builtins.float", "aten::Float"},
    {"builtins.bool", "aten::Bool"},
    {"builtins.str", "aten::str"},
    {"builtins.", "builtin::"},
    {"math.", "math::"},
    {"irjit.load", "builtin::_load_any"},
    {"torch.jit.load", "builtin::_load_scripted"},
    {"torch.export.load", "builtin::_load_exported"},
    {"torch.cond", "higher_order::cond"},
    {"torch.while_loop", "higher_order::while_loop"},
    {"torch.nn.Parameter", "init::Parameter"},
    {"torch.nn.ModuleList", "builtin::list"},
    {"torch.nn.ParameterList", "builtin::_parameter_list"},
    {"torch.nn.functional.", "aten::"},
    {"torch.linalg.", "aten::linalg_"},
    {"torch.fft.", "aten::fft_"},
    {"torch.special.", "aten::special_"},
    {"torch.autograd.functional.", "autograd::"},
    {"torch.autograd.", "aten::"},
    {"torch.signal.windows.", "windows::"},
    {"torch.masked.", "masked::"},
    {"torch.func.", "func::"},
    {"torch.vmap", "func::vmap"},
    {"torch.nn.init.", "init::"},
    {"torch.nn.utils.rnn.", "utils::"},
    {"torch.nn.utils.", "utils::"},
    {"torch.Tensor.where", "method::where"},
    {"torch.Tensor", "aten::FloatTensor"},
    {"torch.Tensor.", "aten::"},
    {"torch._C._nn.", "aten::"},
    {"torch._VF.", "aten::"},
    {"torch.", "aten::"},
};

static const struct {
    const char *name;
    double value;
} real_constants[] = {
    {"pi", M_PI}, {"e", M_E}, {"tau", 2 * M_PI}, {"inf", INFINITY}, {"nan", NAN},
};

static const char *after(const char *text, const char *prefix) {
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static const double *real_constant(const char *path) {
    const char *dot = strchr(path, '.');
    if (!starts_with(path, "math.") && !starts_with(path, "torch.") && !starts_with(path, "numpy."))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(real_constants); i++) {
        if (!strcmp(dot + 1, real_constants[i].name))
            return &real_constants[i].value;
    }
    return NULL;
}

Definition *define_path(Arena *arena, const char *path) {
    Definition *definition = NEW(arena, Definition);
    *definition = (Definition){.kind = DEFINITION_PATH, .name = path};
    return definition;
}

static const Definition *path_in(Lowering *lowering, const char *module, const char *name) {
    return define_path(lowering->arena, arena_format(lowering->arena, "%s.%s", module, name));
}

static const Definition *find_shared(const Lowering *lowering, const char *name) {
    const Module *module = lowering->module;
    return module->find_shared ? module->find_shared(module, name) : NULL;
}

static const Definition *resolve_in_library(Lowering *lowering, const char *name) {
    const char *space = lowering->module->space;
    const Definition *shared = find_shared(lowering, name);
    if (shared)
        return shared;
    if (!strcmp(name, "prim"))
        return define_path(lowering->arena, "torch.ops.prim");
    if (has_operator(lowering->module, space, name))
        return path_in(lowering, arena_format(lowering->arena, "torch.ops.%s", space), name);
    if (registry_can_call(lowering->module->registry, lowering->arena, symbol_in("aten", name)))
        return path_in(lowering, "torch.ops.aten", name);
    return NULL;
}

static const Definition *resolve_in_archive(Lowering *lowering, const char *name) {
    if (!strcmp(name, "ops"))
        return define_path(lowering->arena, "torch.ops");
    if (is_one_of(name, "inf nan"))
        return path_in(lowering, "math", name);
    return is_one_of(name, archive_names) ? define_path(lowering->arena, name) : NULL;
}

static const Definition *resolve_star_import(Lowering *lowering, const char *name) {
    for (size_t i = lowering->module->star_imports.count; i--;) {
        const char *module = lowering->module->star_imports.items[i];
        const Definition *path = path_in(lowering, module, name);
        const char *space = strcmp(module, "math") ? "aten" : "math";
        if (real_constant(path->name) || (is_one_of(module, "math torch torch.nn.functional") &&
                                          has_operator(lowering->module, space, name)))
            return path;
    }
    return NULL;
}

static const Definition *resolve_name(Lowering *lowering, const char *name) {
    const Module *module = lowering->module;
    const Definition *found = NULL;
    for (const Scope *scope = lowering->scope; scope && !found; scope = scope->outer)
        found = map_get_string(&scope->imports, name);
    if (!found)
        found = map_get_string(&module->definitions, name);
    if (!found)
        found = resolve_star_import(lowering, name);
    if (found)
        return found;
    /* The compiler's own syntax names a built-in so that no variable can hide it. */
    if (name[0] == '<')
        return path_in(lowering, "builtins",
                       arena_substring(lowering->arena, name + 1, strlen(name) - 2));
    if (is_one_of(name, builtin_names) || has_operator(lowering->module, "builtin", name))
        return path_in(lowering, "builtins", name);
    if (is_one_of(name, typing_names))
        return path_in(lowering, "typing", name);
    for (size_t i = 0; i < COUNT_OF(implicit_imports); i++) {
        if (!strcmp(name, implicit_imports[i].from))
            return define_path(lowering->arena, implicit_imports[i].to);
    }
    if (module->space)
        return resolve_in_library(lowering, name);
    return module->find_shared ? resolve_in_archive(lowering, name) : NULL;
}

static const Definition *resolve_member(Lowering *lowering, const Syntax *at,
                                        const Definition *owner) {
    const Syntax *member = class_member(owner, at->text);
    if (lowering->graph && is_user_script(lowering))
        check_class_body(lowering, owner);
    if (!member && !lowering->graph)
        return NULL;
    if (!member)
        fail_at(ERROR_INVALID, debug_of(lowering, at), "class '%s' has no attribute '%s'",
                owner->name, at->text);
    Definition *definition = NEW(lowering->arena, Definition);
    bool is_method = member->kind == SYNTAX_DEF;
    *definition = (Definition){.kind = is_method ? DEFINITION_FUNCTION : DEFINITION_INLINED,
                               .name = arena_format(lowering->arena,
                                                    is_static_method(member) ? "<%s.%s>" : "%s.%s",
                                                    owner->name, at->text),
                               .syntax = is_method ? member : child(member, 0),
                               .module = owner->module};
    return definition;
}

static const Definition *resolve_attribute(Lowering *lowering, const Syntax *syntax) {
    const Definition *owner = resolve(lowering, child(syntax, 0), false);
    if (owner && owner->kind == DEFINITION_CLASS)
        return resolve_member(lowering, syntax, owner);
    if (!owner || owner->kind != DEFINITION_PATH || option_from_path(owner->name, &(Option){0}))
        return NULL;
    const Definition *path = path_in(lowering, owner->name, syntax->text);
    const Definition *shared = lowering->module->space ? NULL : find_shared(lowering, path->name);
    return shared ? shared : path;
}

bool is_compiling_call(Lowering *lowering, const Syntax *call) {
    if (call->kind != SYNTAX_CALL || call->children.count < 2)
        return false;
    SyntaxKind callee = child(call, 0)->kind;
    return (callee == SYNTAX_NAME || callee == SYNTAX_ATTRIBUTE) &&
           is_one_of(resolve_path(lowering, child(call, 0)), "torch.jit.script torch.compile");
}

const Definition *resolve(Lowering *lowering, const Syntax *syntax, bool must_exist) {
    if (syntax->kind == SYNTAX_ATTRIBUTE)
        return resolve_attribute(lowering, syntax);
    if (!lowering->graph && is_compiling_call(lowering, syntax))
        return resolve(lowering, child(syntax, 1), false);
    if (syntax->kind != SYNTAX_NAME || find_local(lowering, syntax->text) ||
        is_unbound(lowering, syntax->text))
        return NULL;
    const Definition *definition = resolve_name(lowering, syntax->text);
    if (!definition && must_exist)
        fail_at(ERROR_INVALID, debug_of(lowering, syntax), "name '%s' is not defined",
                syntax->text);
    return definition;
}

const char *resolve_path(Lowering *lowering, const Syntax *syntax) {
    const Definition *definition = resolve(lowering, syntax, false);
    return definition && definition->kind == DEFINITION_PATH ? definition->name : "";
}

/* "space.name" or "space.name.overload". Overloads are chosen by their arguments. */
static Symbol qualified_operator(Arena *arena, const char *path) {
    const char *dot = strchr(path, '.');
    if (!dot)
        return SYMBOL_NONE;
    return symbol_in(arena_substring(arena, path, dot - path),
                     arena_substring(arena, dot + 1, strcspn(dot + 1, ".")));
}

static Symbol find_operator(Lowering *lowering, const char *path) {
    /* In an archive, these are Python's functions and not our primitives. */
    if (!lowering->module->space &&
        is_one_of(path, "torch.ops.prim.min torch.ops.prim.max torch.ops.prim.abs"))
        path = arena_format(lowering->arena, "builtins%s", strrchr(path, '.'));
    /* In an archive it is ATen's operator, which always has three results. */
    if (!lowering->module->find_shared && !strcmp(path, "torch.unique_consecutive"))
        return symbol_intern("method::unique_consecutive");
    /* Unlike IR text, an archive does not pass the generator by position. */
    if (!lowering->module->space && !strcmp(path, "torch.random_"))
        return symbol_intern("method::random_");
    /* Of two numbers, Python's functions make a tensor and ATen's a number. */
    if (!lowering->module->find_shared && !lowering->module->space &&
        is_one_of(path, "torch.add torch.sub torch.mul torch.div"))
        return symbol_in("functional", after(path, "torch."));
    const char *name = after(path, "torch.ops.");
    if (name)
        return qualified_operator(lowering->arena, name);
    name = lowering->module->find_shared ? NULL : after(path, "builtins.");
    if (name && has_operator(lowering->module, "lazy", name))
        return symbol_in("lazy", name);
    name = after(path, "torch.nn.functional.");
    if (name && has_operator(lowering->module, "functional", name))
        return symbol_in("functional", name);
    for (size_t i = 0; i < COUNT_OF(operator_paths); i++) {
        const Renaming *entry = &operator_paths[i];
        name = after(path, entry->from);
        if (!name || (name[-1] != '.' && *name))
            continue;
        return strchr(name, '.')
                   ? SYMBOL_NONE
                   : symbol_intern(arena_format(lowering->arena, "%s%s", entry->to, name));
    }
    return SYMBOL_NONE;
}

bool path_is_available(const Module *module, const char *path) {
    Symbol op = find_operator(&(Lowering){.arena = module->arena, .module = module}, path);
    return real_constant(path) || (op && registry_has(module->registry, op));
}

Symbol operator_of_path(Lowering *lowering, const Syntax *at, const char *path) {
    Symbol op = find_operator(lowering, path);
    if (!op)
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, at),
                "'%s' is not available in scripts, which can use the functions of torch, "
                "torch.nn.functional and math",
                path);
    if (!lowering->module->space && (op < BUILTIN_SYMBOL_COUNT || !operator_is_public(op)))
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, at), "a script cannot call %s",
                symbol_text(op));
    return op;
}

static Value *lower_path(Lowering *lowering, const Syntax *at, const char *path) {
    Option option;
    if (option_from_path(path, &option)) {
        Value *constant = emit_int(lowering, at, option.code);
        constant->type = type_of_kind(option.kind);
        return constant;
    }
    const double *real = real_constant(path);
    if (real)
        return emit_float(lowering, at, *real);
    if (is_one_of(path, "torch.newaxis numpy.newaxis"))
        return emit_none(lowering, at);
    if (!strcmp(path, "sys.maxsize"))
        return emit_int(lowering, at, INT64_MAX);
    if (!strcmp(path, "builtins.Ellipsis"))
        return emit_value(lowering, at, PRIM_Ellipsis, NULL, 0);
    if (!strcmp(path, "builtins.__name__")) {
        const char *file = lowering->module->source->path;
        file = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
        return emit_string(lowering, at,
                           arena_substring(lowering->arena, file, strcspn(file, ".")));
    }
    Symbol op = operator_of_path(lowering, at, path);
    return emit_named(lowering, at, PRIM_Function, symbol_text(op), NULL, 0);
}

Value *lower_definition(Lowering *lowering, const Syntax *at, const Definition *definition) {
    switch (definition->kind) {
    case DEFINITION_PATH:
        return lower_path(lowering, at, definition->name);
    case DEFINITION_FUNCTION:
        return emit_named(lowering, at, PRIM_Function, definition->name, NULL, 0);
    case DEFINITION_INLINED:
        return lower_detached(lowering, definition->module, definition->syntax);
    case DEFINITION_CLASS:
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, at), "a class cannot be used as a value");
    case DEFINITION_GLOBAL:
        return emit_named(lowering, at, PRIM_Global, definition->name, NULL, 0);
    case DEFINITION_VARIABLE:
        break;
    }
    Value *cell = global_cell(lowering, at, definition->name);
    return emit_named(lowering, at, PRIM_Load, definition->name, &cell, 1);
}
