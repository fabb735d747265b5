/* The file that a script loads a model from. Scripts have neither pathlib nor os.path, but here the
 * usual ways to name a file beside the script become a string that is relative to its folder. */
#include <string.h>

#include "frontend/script/lower.h"

static Value *lower_path(Lowering *lowering, const Syntax *syntax, int depth);

static bool is_own_file(Lowering *lowering, const Syntax *syntax) {
    return syntax->kind == SYNTAX_NAME && !strcmp(syntax->text, "__file__") &&
           !find_local(lowering, syntax->text) && !resolve(lowering, syntax, false);
}

static const char *function_called(Lowering *lowering, const Syntax *syntax) {
    return syntax->kind == SYNTAX_CALL && child(syntax, 1)
               ? resolve_path(lowering, child(syntax, 0))
               : "";
}

/* The expression that a global was assigned, if there is just one. */
static const Syntax *value_of_global(Lowering *lowering, const Syntax *syntax) {
    const Definition *found = syntax->kind == SYNTAX_NAME ? resolve(lowering, syntax, false) : NULL;
    return found && found->kind == DEFINITION_VARIABLE ? found->syntax : NULL;
}

static bool is_path(Lowering *lowering, const Syntax *syntax, int depth) {
    const char *function = function_called(lowering, syntax);
    if (is_own_file(lowering, syntax) || starts_with(function, "pathlib.") ||
        starts_with(function, "os."))
        return true;
    const Syntax *inner = value_of_global(lowering, syntax);
    if (syntax->kind == SYNTAX_ATTRIBUTE || syntax->kind == SYNTAX_OPERATOR ||
        syntax->kind == SYNTAX_CALL)
        inner = child(syntax, !strcmp(function, "builtins.str"));
    return inner && depth < MAX_NESTING && is_path(lowering, inner, depth + 1);
}

static Value *join(Lowering *lowering, const Syntax *syntax, Value *path, size_t first, int depth) {
    for (size_t i = first; i < syntax->children.count; i++) {
        Value *more = lower_path(lowering, child(syntax, i), depth);
        path = path ? emit_builtin(lowering, syntax, "_joined_path", OPERANDS(path, more)) : more;
    }
    return path;
}

static Value *folder_of(Lowering *lowering, const Syntax *file, int depth) {
    Value *path = lower_path(lowering, file, depth);
    return emit_builtin(lowering, file, "_folder_of", &path, 1);
}

/* NULL if it is none of the known calls. */
static Value *lower_path_call(Lowering *lowering, const Syntax *call, int depth) {
    const char *function = function_called(lowering, call);
    if (is_one_of(function, "pathlib.Path os.path.join os.path.abspath os.path.realpath os.fspath "
                            "builtins.str"))
        return join(lowering, call, NULL, 1, depth);
    if (!strcmp(function, "os.path.dirname"))
        return folder_of(lowering, child(call, 1), depth);
    const Syntax *callee = child(call, 0);
    const char *method = callee->kind == SYNTAX_ATTRIBUTE ? callee->text : "";
    if (is_one_of(method, "resolve absolute joinpath"))
        return join(lowering, call, lower_path(lowering, child(callee, 0), depth), 1, depth);
    if (!strcmp(method, "with_name"))
        return join(lowering, call, folder_of(lowering, child(callee, 0), depth), 1, depth);
    return NULL;
}

static Value *lower_path(Lowering *lowering, const Syntax *syntax, int depth) {
    /* A global is expanded at each mention, so a short script could make a vast path. */
    bool is_vast = depth > MAX_NESTING || lowering->graph->node_count > MAX_INLINED_NODES;
    if (is_vast || !is_path(lowering, syntax, depth))
        return lower_expression(lowering, syntax);
    depth++;
    if (is_own_file(lowering, syntax)) {
        const char *path = lowering->module->source->path;
        return emit_string(lowering, syntax, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    }
    const Syntax *value = value_of_global(lowering, syntax);
    Value *path = value                         ? lower_path(lowering, value, depth)
                  : syntax->kind == SYNTAX_CALL ? lower_path_call(lowering, syntax, depth)
                                                : NULL;
    if (syntax->kind == SYNTAX_ATTRIBUTE && !strcmp(syntax->text, "parent"))
        path = folder_of(lowering, child(syntax, 0), depth);
    if (syntax->kind == SYNTAX_OPERATOR && !strcmp(syntax->text, "div"))
        path = join(lowering, syntax, NULL, 0, depth);
    return path ? path : lower_expression(lowering, syntax);
}

Value *lower_location(Lowering *lowering, const Syntax *syntax) {
    return lower_path(lowering, syntax, 0);
}
