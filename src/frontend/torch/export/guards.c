/* A program's guards: Python expressions about its inputs, such as `L['x'].size()[0] % 8 != 0`,
 * which were true when it was exported and chose the path that it records. */
#include <string.h>

#include "frontend/script/syntax.h"
#include "frontend/source_text.h"
#include "frontend/torch/export/reader.h"

typedef struct {
    ExportReader *reader;
    Arena *scratch;
    json_t *module;
    json_t *arguments; /* the tree of (positional, keyword) */
    json_t *names;     /* of the positional ones */
    ValueVector inputs;
    const char *text;
} GuardReader;

/* A part of the nested arguments, and the place of its first leaf among the inputs. */
typedef struct {
    json_t *tree; /* NULL if there is no such part */
    size_t first;
} Part;

static _Noreturn void fail_unreadable(const GuardReader *guard) {
    fail(ERROR_UNSUPPORTED, "the program has a guard that cannot be checked: %s", guard->text);
}

static json_t *children_of(json_t *tree) {
    return json_object_get(tree, "children_spec");
}

static size_t count_leaves(json_t *tree) {
    size_t count = !json_is_string(json_object_get(tree, "type"));
    for (size_t i = 0; i < json_array_size(children_of(tree)); i++)
        count += count_leaves(json_array_get(children_of(tree), i));
    return count;
}

static Part part_at(Part whole, size_t index) {
    json_t *children = children_of(whole.tree);
    Part part = {json_array_get(children, index), whole.first};
    for (size_t i = 0; part.tree && i < index; i++)
        part.first += count_leaves(json_array_get(children, i));
    return part;
}

json_t *keys_of_input(Arena *arena, json_t *module, json_t *tree) {
    const char *context = json_string_value(json_object_get(tree, "context"));
    if (!context)
        return NULL;
    if (*context != '[' && *context != '{') {
        json_t *tuples = json_object_get(module, "treespec_namedtuple_fields");
        return json_object_get(json_object_get(tuples, context), "field_names");
    }
    json_t *keys = parse_json(arena, string_bytes(context));
    keys = json_is_object(keys) ? json_object_get(keys, "dict_context") : keys;
    return json_is_array(json_array_get(keys, 0)) ? json_array_get(keys, 0) : keys;
}

static json_t *keys_of(const GuardReader *guard, json_t *tree) {
    return keys_of_input(guard->scratch, guard->module, tree);
}

static Part part_named(Part whole, json_t *keys, const char *name) {
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        if (key && !strcmp(key, name))
            return part_at(whole, i);
    }
    return (Part){0};
}

static Part part_numbered(Part whole, json_t *keys, int64_t number) {
    if (!json_is_integer(json_array_get(keys, 0)))
        return part_at(whole, (size_t)number);
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_integer_value(json_array_get(keys, i)) == number)
            return part_at(whole, i);
    return (Part){0};
}

static Part find_argument(const GuardReader *guard, const char *name) {
    Part all = {guard->arguments, 0};
    Part keywords = part_at(all, 1);
    Part found = part_named(keywords, keys_of(guard, keywords.tree), name);
    return found.tree ? found : part_named(part_at(all, 0), guard->names, name);
}

/* The name in `L['name']`, or NULL. */
static const char *local_name(const Syntax *syntax) {
    bool is_local = syntax->kind == SYNTAX_SUBSCRIPT && child(syntax, 0)->kind == SYNTAX_NAME &&
                    child(syntax, 1)->kind == SYNTAX_STRING;
    return is_local ? child(syntax, 1)->text : NULL;
}

/* An item of `*name` or `**name`, or of the list that strict exporting makes of all the leaves. */
static Part find_spread(const GuardReader *guard, const char *name, const Syntax *key) {
    if (key->kind == SYNTAX_STRING)
        return find_argument(guard, key->text);
    if (!strcmp(name, "flat_args"))
        return (Part){json_null(), (size_t)key->integer};
    return find_argument(guard,
                         arena_format(guard->scratch, "%s_%lld", name, (long long)key->integer));
}

static Part find_part(const GuardReader *guard, const Syntax *path) {
    if (local_name(path))
        return find_argument(guard, local_name(path));
    const Syntax *key = path->kind == SYNTAX_SUBSCRIPT ? child(path, 1) : path;
    if (key == path ? path->kind != SYNTAX_ATTRIBUTE
                    : key->kind != SYNTAX_INT && key->kind != SYNTAX_STRING)
        return (Part){0};
    Part whole = find_part(guard, child(path, 0));
    if (!whole.tree && key != path && local_name(child(path, 0)))
        return find_spread(guard, local_name(child(path, 0)), key);
    json_t *keys = keys_of(guard, whole.tree);
    return key->kind == SYNTAX_INT ? part_numbered(whole, keys, key->integer)
                                   : part_named(whole, keys, key->text);
}

/* As the exporter names an input after its path: `cache_keys_0` for `L['cache'].keys[0]`. */
static const char *flat_name(const GuardReader *guard, const Syntax *path) {
    if (local_name(path))
        return local_name(path);
    if (path->kind != SYNTAX_ATTRIBUTE && path->kind != SYNTAX_SUBSCRIPT)
        fail_unreadable(guard);
    const Syntax *key = path->kind == SYNTAX_SUBSCRIPT ? child(path, 1) : path;
    const char *whole = flat_name(guard, child(path, 0));
    return key->text ? arena_format(guard->scratch, "%s_%s", whole, key->text)
                     : arena_format(guard->scratch, "%s_%lld", whole, (long long)key->integer);
}

static Value *read_input(const GuardReader *guard, const Syntax *path) {
    Part part = find_part(guard, path);
    Value *input = NULL;
    /* A class of the user's need not say what its parts are called. */
    if (!part.tree)
        input = map_get_string(&guard->reader->values, flat_name(guard, path));
    else if (!json_array_size(children_of(part.tree)) && part.first < guard->inputs.count)
        input = guard->inputs.items[part.first];
    if (!input)
        fail_unreadable(guard);
    return input;
}

static Value *read_expression(const GuardReader *guard, const Syntax *syntax);

/* Applies the operator to the children from `first` on. */
static Value *apply(const GuardReader *guard, Symbol op, const Syntax *syntax, size_t first) {
    ValueVector operands = {0};
    for (size_t i = first; i < syntax->children.count; i++)
        PUSH(guard->scratch, operands, read_expression(guard, child(syntax, i)));
    return source_call(&guard->reader->builder, symbol_text(op), operands.items, operands.count);
}

static Value *read_call(const GuardReader *guard, const Syntax *call) {
    const Syntax *callee = child(call, 0);
    const Syntax *owner = callee->kind == SYNTAX_ATTRIBUTE ? child(callee, 0) : NULL;
    if (owner && is_one_of(callee->text, "size stride storage_offset") &&
        call->children.count == 1) {
        Value *tensor = read_input(guard, owner);
        return source_call(&guard->reader->builder, symbol_text(symbol_in("aten", callee->text)),
                           &tensor, 1);
    }
    if (owner ? owner->kind != SYNTAX_NAME : callee->kind != SYNTAX_NAME)
        fail_unreadable(guard);
    Symbol op = python_operator(
        arena_format(guard->scratch, "%s.%s", owner ? owner->text : "builtins", callee->text));
    if (!registry_has(guard->reader->loading->registry, op))
        fail_unreadable(guard);
    return apply(guard, op, call, 1);
}

static Value *read_comparison(const GuardReader *guard, const Syntax *chain) {
    const Syntax *link = child(chain, 1);
    if (chain->children.count != 2 || !is_one_of(link->text, "eq ne lt le gt ge"))
        fail_unreadable(guard);
    Value *operands[2] = {read_expression(guard, child(chain, 0))};
    operands[1] = read_expression(guard, child(link, 0));
    return source_call(&guard->reader->builder, symbol_text(symbol_in("aten", link->text)),
                       operands, 2);
}

static Value *read_expression(const GuardReader *guard, const Syntax *syntax) {
    Builder *builder = &guard->reader->builder;
    switch (syntax->kind) {
    case SYNTAX_BOOL:
    case SYNTAX_INT:
        return source_typed_int(builder, syntax->kind == SYNTAX_INT ? TYPE_INT : TYPE_BOOL,
                                syntax->integer);
    case SYNTAX_FLOAT:
        return source_constant(builder, TYPE_FLOAT, attribute_real(ATTR_value, syntax->real));
    case SYNTAX_OPERATOR:
        return apply(guard, symbol_in("aten", syntax->text), syntax, 0);
    case SYNTAX_AND:
    case SYNTAX_OR:
        return apply(guard, symbol_in("aten", syntax->kind == SYNTAX_AND ? "__and__" : "__or__"),
                     syntax, 0);
    case SYNTAX_CONDITIONAL:
        return apply(guard, symbol_in("aten", "sym_ite"), syntax, 0);
    case SYNTAX_COMPARE:
        return read_comparison(guard, syntax);
    case SYNTAX_CALL:
        return read_call(guard, syntax);
    case SYNTAX_SUBSCRIPT:
        if (child(syntax, 0)->kind == SYNTAX_CALL)
            return apply(guard, symbol_in("aten", "__getitem__"), syntax, 0);
        return read_input(guard, syntax);
    default:
        return read_input(guard, syntax);
    }
}

/* Such a guard is about the tensor that the example was cut from, which no later input has. */
static bool is_about_base(const Syntax *syntax) {
    if (syntax->kind == SYNTAX_ATTRIBUTE && !strcmp(syntax->text, "_base"))
        return true;
    for (size_t i = 0; i < syntax->children.count; i++)
        if (child(syntax, i) && is_about_base(child(syntax, i)))
            return true;
    return false;
}

void check_guards(ExportReader *reader, json_t *program, ValueVector inputs) {
    json_t *guards = json_object_get(program, "guards_code");
    if (!json_array_size(guards))
        return;
    GuardReader guard = {reader, reader->loading->scratch, json_object_get(program, "graph_module"),
                         .inputs = inputs};
    guard.arguments = read_structure(guard.scratch, guard.module, "in_spec");
    guard.names = json_object_get(call_signature(guard.module), "forward_arg_names");
    const char *path =
        arena_format(guard.scratch, "%s/guards_code", reader->loading->model.unit->source->path);
    for (size_t i = 0; i < json_array_size(guards); i++) {
        guard.text = string_of_json(json_array_get(guards, i));
        const Source *source = source_create(guard.scratch, path, string_bytes(guard.text));
        const Syntax *syntax = parse_fragment(guard.scratch, source, 0, strlen(source->text));
        if (is_about_base(syntax))
            continue;
        Value *holds = read_expression(&guard, syntax);
        source_call(&reader->builder, "archive::require_guard",
                    OPERANDS(holds, source_string(&reader->builder, guard.text)));
    }
}

/* `path` is NULL for the arguments themselves. Returns the place of the next leaf. */
static size_t note_paths(const GuardReader *guard, Part whole, json_t *keys, const char *path) {
    Loading *loading = guard->reader->loading;
    if (!json_is_string(json_object_get(whole.tree, "type"))) {
        if (path && whole.first < guard->inputs.count)
            map_put(loading->arena, &loading->model.parameter_paths,
                    guard->inputs.items[whole.first], arena_string(loading->arena, path));
        return whole.first + 1;
    }
    enum { LONGEST_PATH = 1000 };
    size_t next = whole.first;
    for (size_t i = 0; i < json_array_size(children_of(whole.tree)); i++) {
        json_t *key = json_array_get(keys, i);
        Part part = {json_array_get(children_of(whole.tree), i), next};
        const char *name = json_string_value(key);
        if (!name && path)
            name = arena_format(guard->scratch, "%lld",
                                json_is_integer(key) ? json_integer_value(key) : (long long)i);
        if (path)
            name = arena_format(guard->scratch, "%s.%s", path, name);
        next = name && strlen(name) <= LONGEST_PATH
                   ? note_paths(guard, part, keys_of(guard, part.tree), name)
                   : next + count_leaves(part.tree);
    }
    return next;
}

void note_parameter_paths(ExportReader *reader, json_t *module, ValueVector inputs) {
    GuardReader guard = {
        .reader = reader, .scratch = reader->loading->scratch, .module = module, .inputs = inputs};
    Part all = {read_structure(guard.scratch, module, "in_spec"), 0};
    json_t *names = json_object_get(call_signature(module), "forward_arg_names");
    Part keywords = part_at(all, 1);
    note_paths(&guard, part_at(all, 0), names, NULL);
    note_paths(&guard, keywords, keys_of(&guard, keywords.tree), NULL);
}
