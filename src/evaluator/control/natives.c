/* The operators that are written in C. */
#include <string.h>

#include "evaluator/control/control.h"
#include "support/memory.h"

static const Native *const native_tables[] = {
    number_natives,    container_natives, string_natives,          tensor_natives,
    gradient_natives,  link_natives,      option_natives,          equality_natives,
    iteration_natives, key_natives,       unbound_natives,         random_natives,
    complex_natives,   view_natives,      custom_function_natives, transform_natives,
    procedure_natives, part_natives};

static const char *native_schema(Arena *arena, const Native *native) {
    Text text = {.arena = arena};
    text_format(&text, "%s(", native->name);
    for (int i = 0; native->signature[i]; i++) {
        char letter = native->signature[i];
        const char *type = letter == 'L'   ? "Any[]"
                           : letter == 'D' ? "Dict(Any, Any)"
                           : letter == 'S' ? "str"
                           : letter == 'I' ? "int"
                                           : "Any";
        text_append(&text, i ? ", " : "");
        if (letter == '*')
            text_append(&text, "...");
        else
            text_format(&text, "%s %c", type, 'a' + i);
    }
    text_append(&text, ") -> Any");
    return text_string(&text);
}

void list_native_operators(Registry *registry, Arena *arena, OperatorList *list) {
    for (size_t i = 0; i < COUNT_OF(native_tables); i++)
        for (const Native *native = native_tables[i]; native->name; native++) {
            Symbol name = symbol_intern(native->name);
            if (!symbol_is_in(name, "aten") || registry_has(registry, name))
                continue;
            OperatorInfo info = {.name = name, .schema = native_schema(arena, native)};
            PUSH(arena, *list, info);
            size_t place = list->count - 1;
            for (; place && strcmp(symbol_text(list->items[place - 1].name), native->name) > 0;
                 place--)
                list->items[place] = list->items[place - 1];
            list->items[place] = info;
        }
}

NativeVector find_natives(Evaluator *evaluator, Symbol op) {
    bool is_first = !evaluator->natives.count;
    for (size_t i = 0; is_first && i < COUNT_OF(native_tables); i++)
        for (const Native *native = native_tables[i]; native->name; native++) {
            Symbol name = symbol_intern(native->name);
            NativeVector *rows = map_get_number(&evaluator->natives, name);
            rows = rows ? rows : NEW(evaluator->arena, NativeVector);
            PUSH(evaluator->arena, *rows, native);
            map_put_number(evaluator->arena, &evaluator->natives, name, rows);
        }
    const NativeVector *found = map_get_number(&evaluator->natives, op);
    return found ? *found : (NativeVector){0};
}

static bool letter_takes(char letter, Object object) {
    switch (letter) {
    case 'T':
        return object.kind == OBJECT_TENSOR;
    case 'I':
        return is_integral(object);
    case 'N':
        return is_number(object);
    case 'O':
        return is_number(object) || object.kind == OBJECT_TENSOR;
    case 'L':
        return object.kind == OBJECT_LIST ||
               (object.kind == OBJECT_TUPLE && object.sequence->is_from_torch);
    case 'Q':
        return is_list_or_tuple(object);
    case 'W':
        return is_list_or_tuple(object) || object.kind == OBJECT_RANGE ||
               object.kind == OBJECT_ZIP || object.kind == OBJECT_STRING;
    case 'D':
        return object.kind == OBJECT_DICT;
    case 'S':
        return object.kind == OBJECT_STRING;
    case 'P':
        return object.kind != OBJECT_TENSOR && object.kind != OBJECT_UNDEFINED;
    default:
        return letter == 'A';
    }
}

bool native_takes(const Native *native, const Arguments *arguments) {
    const char *letter = native->signature;
    for (size_t i = 0; i < arguments->count && *letter != '*'; i++)
        if (!letter_takes(*letter++, arguments->items[i]))
            return false;
    return !*letter || *letter == '*';
}
