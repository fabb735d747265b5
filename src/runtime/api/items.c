#include "runtime/api/items.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/api/value.h"
#include "support/limits.h"

enum { MAX_POSITION = 1 << 16 };

/* Only in its usual spelling, so that no item has two paths. */
static bool read_integer(const char *text, size_t length, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    const char *digits = text + (*text == '-');
    return is_digit(*digits) && (*digits != '0' || length == 1) && end == text + length && !errno;
}

/* What follows `name` and a dot in the path, or NULL. */
static const char *path_after(const char *path, const char *name) {
    return starts_with(path, name) && path[strlen(name)] == '.' ? path + strlen(name) + 1 : NULL;
}

/* `rest` is a path within the input. A field of a named tuple also goes by its position. */
static Input *find_within(const Input *input, const char *rest) {
    size_t length = strcspn(rest, ".");
    int64_t position = -1;
    bool is_position = input->port.kind != IRJIT_DICT && read_integer(rest, length, &position);
    for (size_t i = 0; i < input->port.item_count; i++) {
        Input *item = input_item(input, i);
        const char *key = item->port.name + strlen(input->port.name) + 1;
        size_t used = is_position ? length : strlen(key);
        if (is_position ? position != (int64_t)i : strncmp(rest, key, used) != 0)
            continue;
        if (!rest[used])
            return item;
        if (rest[used] == '.' && item->port.item_count)
            return find_within(item, rest + used + 1);
    }
    return NULL;
}

Input *function_find_container(const irjit_function *function, const char *path) {
    Input *longest = NULL;
    for (size_t i = 0; i < function->inputs.count; i++) {
        Input *input = &function->inputs.items[i];
        if (path_after(path, input->port.name) &&
            (!longest || strlen(input->port.name) > strlen(longest->port.name)))
            longest = input;
    }
    return longest;
}

Input *function_find_path(const irjit_function *function, const char *path) {
    Input *found = function_find_input(function, path, strlen(path));
    for (size_t i = 0; !found && i < function->inputs.count; i++)
        if (function->inputs.items[i].path && !strcmp(function->inputs.items[i].path, path))
            found = &function->inputs.items[i];
    const Input *container = found ? NULL : function_find_container(function, path);
    return container ? find_within(container, path_after(path, container->port.name)) : found;
}

/* The dict, tuple, list or named tuple that a value of the type may be; or NULL. */
static const Type *container_type(const irjit_function *function, const Type *type,
                                  bool has_positions) {
    if (type->kind == TYPE_ANY)
        return type_of_kind(has_positions ? TYPE_TUPLE : TYPE_DICT);
    if (type->kind == TYPE_CLASS) {
        const Class *named = unit_find_class(function->source->unit, type->name);
        return named && named->field_count ? type : NULL;
    }
    for (size_t i = 0; type->kind == TYPE_UNION && i < type->element_count; i++) {
        const Type *choice = container_type(function, type->elements[i], has_positions);
        if (choice)
            return choice;
    }
    bool has_items = type->kind == TYPE_DICT || type->kind == TYPE_TUPLE || type->kind == TYPE_LIST;
    return has_items ? type : NULL;
}

static Input *append_item(Arena *arena, Input *container, const char *key, const Type *type) {
    irjit_port *port = &container->port;
    Input *item = NEW(arena, Input);
    input_set_type(arena, item, arena_format(arena, "%s.%s", port->name, key), type);
    const irjit_port **items = (const irjit_port **)array_make_room(
        arena, (void *)port->items, port->item_count, sizeof(irjit_port *));
    items[port->item_count++] = &item->port;
    port->items = items;
    return item;
}

/* A key may hold dots if its value can have no items. This moves `rest` past the key. */
static Input *add_dict_item(irjit_function *function, Input *dict, const char **rest) {
    Arena *arena = function->shared.arena;
    const Type *type = dict->container;
    const Type *content = type->element_count ? type->elements[1] : type_of_kind(TYPE_ANY);
    size_t length = container_type(function, content, false) ? strcspn(*rest, ".") : strlen(*rest);
    const char *key = arena_substring(arena, *rest, length);
    *rest += length;
    Input *item = find_within(dict, key);
    if (item)
        return item;
    int64_t number;
    bool is_number = read_integer(key, length, &number);
    TypeKind key_kind = type->element_count ? type->elements[0]->kind : TYPE_ANY;
    if (key_kind == TYPE_INT && !is_number)
        fail_input(function, dict, "has ints for keys, so it has no item '%s'", key);
    item = append_item(arena, dict, key, content);
    item->port.key =
        value_give(arena, is_number && key_kind != TYPE_STRING ? value_of_integer(IRJIT_INT, number)
                                                               : value_of_string(key));
    return item;
}

/* A tuple of a declared length gets all its items, and any other those up to the one named. */
static Input *add_sequence_item(irjit_function *function, Input *sequence, const char **rest) {
    Arena *arena = function->shared.arena;
    const Type *type = sequence->container;
    const Class *named = sequence->named_tuple;
    const char *key = arena_substring(arena, *rest, strcspn(*rest, "."));
    *rest += strlen(key);
    size_t length = type->kind == TYPE_TUPLE ? type->element_count : 0;
    length = named ? named->field_count : length;
    int64_t position;
    if (!read_integer(key, strlen(key), &position))
        position = -1;
    for (size_t i = 0; named && i < length; i++)
        if (!strcmp(named->fields[i], key))
            position = (int64_t)i;
    if (position < 0 || position >= (length ? (int64_t)length : MAX_POSITION))
        fail_input(function, sequence, "is %s, which has no item '%s'; the first is %s.%s",
                   type_string(arena, type), key, sequence->port.name,
                   named ? named->fields[0] : "0");
    for (size_t i = sequence->port.item_count; i < length || i <= (size_t)position; i++)
        append_item(arena, sequence, named ? named->fields[i] : arena_format(arena, "%zu", i),
                    type->element_count ? type->elements[i % type->element_count] : NULL);
    return input_item(sequence, position);
}

static void make_container(const irjit_function *function, Input *input, const char *rest) {
    int64_t position;
    bool is_position = read_integer(rest, strcspn(rest, "."), &position);
    const Type *type = input->container = container_type(function, input->type, is_position);
    if (!type)
        fail_input(function, input, "is %s, which has no item '%s'", input->port.type, rest);
    if (type->kind == TYPE_CLASS)
        input->named_tuple = unit_find_class(function->source->unit, type->name);
    input->port.kind = type->kind == TYPE_DICT   ? IRJIT_DICT
                       : type->kind == TYPE_LIST ? IRJIT_LIST
                                                 : IRJIT_TUPLE;
}

Input *function_add_path(irjit_function *function, const char *path) {
    Input *input = function_find_path(function, path);
    if (input)
        return input;
    input = function_find_container(function, path);
    const char *rest = input ? path + strlen(input->port.name) : "";
    for (int depth = 0; *rest++; depth++) {
        if (depth == MAX_NESTING)
            fail_in_file(ERROR_LIMIT, function->module->path,
                         "an input is nested more than %d deep", MAX_NESTING);
        if (!input->container)
            make_container(function, input, rest);
        input = input->port.kind == IRJIT_DICT ? add_dict_item(function, input, &rest)
                                               : add_sequence_item(function, input, &rest);
    }
    return input;
}

static bool is_key(const Datum *datum, const irjit_value *key) {
    if (key->kind == IRJIT_STRING)
        return datum->kind == DATUM_STRING && !strcmp(datum->string, key->string);
    return datum->kind == DATUM_INT && size_is(datum->integer, key->integer);
}

Datum *find_item_datum(const Input *container, size_t index, const Datum *value) {
    if (container->port.kind != IRJIT_DICT)
        return index < value->count ? &value->items[index] : NULL;
    for (size_t i = 0; i < value->count; i += 2)
        if (is_key(&value->items[i], input_item(container, index)->port.key))
            return &value->items[i + 1];
    return NULL;
}

Datum complete_items(Arena *arena, const Input *container, const Datum *value) {
    Datum whole = *value;
    if (whole.kind == DATUM_MISSING)
        whole.kind = (DatumKind)container->port.kind;
    if (container->named_tuple) {
        whole.class_name = container->named_tuple->name;
        whole.fields = container->named_tuple->fields;
    }
    whole.items = NEW_ARRAY(arena, Datum, value->count + 2 * container->port.item_count);
    for (size_t i = 0; i < value->count; i++)
        whole.items[i] = value->items[i];
    for (size_t i = 0; i < container->port.item_count; i++) {
        const irjit_value *key = input_item(container, i)->port.key;
        if (find_item_datum(container, i, value))
            continue;
        if (key)
            whole.items[whole.count++] = value_as_datum(arena, key);
        whole.count++;
    }
    return whole;
}
