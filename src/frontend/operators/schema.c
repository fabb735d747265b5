#include "frontend/operators/schema.h"

#include <string.h>

#include "frontend/source_text.h"
#include "support/memory.h"

typedef struct {
    Arena *arena;
    const Source *source;
    const char *next;
} Reader;

static const struct {
    const char *names; /* the first is the one that is printed */
    TypeKind kind;
} type_names[] = {
    {"Tensor", TYPE_TENSOR},        {"int SymInt DeviceIndex", TYPE_INT},
    {"float SymFloat", TYPE_FLOAT}, {"bool SymBool", TYPE_BOOL},
    {"Scalar", TYPE_SCALAR},        {"str", TYPE_STRING},
    {"ScalarType", TYPE_DTYPE},     {"Device", TYPE_DEVICE},
    {"Layout", TYPE_LAYOUT},        {"MemoryFormat", TYPE_MEMORY_FORMAT},
    {"NoneType", TYPE_NONE},        {"Any Generator", TYPE_ANY},
};

static _Noreturn void fail_expected(const Reader *reader, const char *what) {
    fail_in_source(ERROR_INVALID, reader->source, reader->next - reader->source->text, 1,
                   "expected %s", what);
}

static bool accept(Reader *reader, const char *text) {
    reader->next += strspn(reader->next, " \t\n");
    bool is_there = starts_with(reader->next, text);
    reader->next += is_there ? strlen(text) : 0;
    return is_there;
}

static void expect(Reader *reader, const char *text) {
    if (!accept(reader, text))
        fail_expected(reader, arena_format(reader->arena, "'%s'", text));
}

/* NULL `what` makes the name optional. */
static const char *read_name(Reader *reader, const char *what) {
    accept(reader, "");
    const char *start = reader->next;
    reader->next += name_length(start);
    if (what && reader->next == start)
        fail_expected(reader, what);
    return arena_substring(reader->arena, start, reader->next - start);
}

static const Type *read_type(Reader *reader, int depth);

static const Type *read_plain_type(Reader *reader, int depth) {
    const char *name = read_name(reader, "a type");
    if (!strcmp(name, "Union") && depth < MAX_NESTING) {
        VECTOR(const Type *) choices = {0};
        expect(reader, "(");
        do
            PUSH(reader->arena, choices, read_type(reader, depth + 1));
        while (accept(reader, ","));
        expect(reader, ")");
        return type_compound(reader->arena, TYPE_UNION, choices.items, choices.count);
    }
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (is_one_of(name, type_names[i].names))
            return type_of_kind(type_names[i].kind);
    reader->next -= strlen(name);
    fail_expected(reader, "a type");
}

static const Type *read_type(Reader *reader, int depth) {
    const Type *type = read_plain_type(reader, depth);
    for (; depth < MAX_NESTING; depth++) {
        if (*reader->next == '(') { /* aliasing, as in Tensor(a!) */
            reader->next += strcspn(reader->next, ")");
            expect(reader, ")");
        } else if (accept(reader, "?")) {
            type = type_optional(reader->arena, type);
        } else if (accept(reader, "[")) {
            const Type *choices[] = {type_compound(reader->arena, TYPE_LIST, &type, 1), type};
            /* int[2] also takes one int for both. */
            bool has_length = *read_name(reader, NULL);
            type = has_length ? type_compound(reader->arena, TYPE_UNION, choices, 2) : choices[0];
            expect(reader, "]");
        } else {
            break;
        }
    }
    return type;
}

static void skip_default(Reader *reader) {
    for (int depth = 0; *reader->next && (depth || !strchr(",)", *reader->next)); reader->next++) {
        const char *closer =
            strchr("'\"", *reader->next) ? strchr(reader->next + 1, *reader->next) : NULL;
        depth += (*reader->next == '[') - (*reader->next == ']');
        reader->next = closer ? closer : reader->next;
    }
}

static void read_parameters(Reader *reader, Schema *schema) {
    bool keyword_only = false;
    for (bool is_first = true; !accept(reader, ")"); is_first = false) {
        if (!is_first)
            expect(reader, ",");
        if (accept(reader, "*")) {
            keyword_only = true;
            continue;
        }
        SchemaParameter added = {.parameter.keyword_only = keyword_only};
        added.parameter.type = read_type(reader, 0);
        added.parameter.name = read_name(reader, "the parameter's name");
        if (accept(reader, "=")) {
            added.default_start = reader->next - reader->source->text;
            skip_default(reader);
            added.default_end = reader->next - reader->source->text;
        }
        PUSH(reader->arena, schema->parameters, added);
    }
}

static void read_results(Reader *reader, Schema *schema) {
    bool is_tuple = accept(reader, "(");
    if (is_tuple && accept(reader, ")"))
        return;
    do {
        PUSH(reader->arena, schema->results, read_type(reader, 0));
        read_name(reader, NULL);
    } while (is_tuple && accept(reader, ","));
    if (is_tuple)
        expect(reader, ")");
}

Schema schema_parse(Arena *arena, const char *text) {
    Schema schema = {.source = source_create(arena, "schema", string_bytes(text))};
    Reader reader = {arena, schema.source, schema.source->text};
    const char *space = read_name(&reader, "a name such as mine::swish");
    expect(&reader, "::");
    schema.name = symbol_in(space, read_name(&reader, "the operator's name"));
    if (accept(&reader, "."))
        read_name(&reader, "the overload's name");
    schema.has_signature = accept(&reader, "(");
    if (schema.has_signature) {
        read_parameters(&reader, &schema);
        expect(&reader, "->");
        read_results(&reader, &schema);
    }
    if (accept(&reader, "") && *reader.next)
        fail_expected(&reader, "the end of the schema");
    return schema;
}

static void print_schema_type(Text *text, const Type *type) {
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (type->kind == type_names[i].kind) {
            text_append_bytes(text, type_names[i].names, strcspn(type_names[i].names, " "));
            return;
        }
    if (!type->element_count) {
        text_append(text, type->kind == TYPE_LIST ? "Any[]" : type_string(text->arena, type));
        return;
    }
    bool is_union = type->kind == TYPE_UNION;
    bool is_optional = is_union && type->elements[type->element_count - 1]->kind == TYPE_NONE;
    size_t count = type->element_count - is_optional;
    bool is_bracketed = type->kind != TYPE_LIST && !(is_union && count == 1);
    if (is_bracketed)
        text_append(text, is_union ? "Union(" : type->kind == TYPE_DICT ? "Dict(" : "(");
    for (size_t i = 0; i < count; i++) {
        text_append(text, i ? ", " : "");
        print_schema_type(text, type->elements[i]);
    }
    text_append(text, is_bracketed ? ")" : "");
    text_append(text, is_optional ? "?" : type->kind == TYPE_LIST ? "[]" : "");
}

/* A default is shown as its source spells it. */
static void print_default(Text *text, const Graph *graph) {
    const DebugInfo *debug = graph->body->end->inputs[0]->node->debug;
    text_format(text, "=%.*s", (int)debug->length, debug->source->text + debug->offset);
}

const char *schema_of_function(Arena *arena, Symbol name, const Function *function) {
    Text text = {.arena = arena};
    text_format(&text, "%s(", symbol_text(name));
    bool takes_positions = true;
    for (size_t i = 0; i < function->parameter_count; i++) {
        const Parameter *parameter = &function->parameters[i];
        text_append(&text, i ? ", " : "");
        text_append(&text, parameter->keyword_only && takes_positions ? "*, " : "");
        takes_positions &= !parameter->keyword_only && !parameter->variadic;
        print_schema_type(&text, parameter->type);
        text_format(&text, "%s %s", parameter->variadic ? "..." : "", parameter->name);
        if (parameter->default_value)
            print_default(&text, parameter->default_value);
    }
    text_append(&text, ") -> ");
    print_schema_type(&text, function->result_type);
    return text_string(&text);
}

const char *schema_of_primitive(Arena *arena, Symbol name) {
    const Primitive *primitive = primitive_find(name);
    Text text = {.arena = arena};
    text_format(&text, "%s(%s", symbol_text(name),
                primitive->input_count < 0 ? "Tensor[] inputs" : "");
    for (int i = 0; i < primitive->input_count; i++)
        text_format(&text, "%sTensor %c", i ? ", " : "", 'a' + i);
    for (const char *next = primitive->attributes; *next; next += strspn(next, "[] ")) {
        const char *attribute = arena_substring(arena, next, strcspn(next, "[ "));
        next += strlen(attribute);
        const char *type = *next == '['                              ? "int[]"
                           : is_one_of(attribute, "combine message") ? "str"
                           : name == PRIM_constant                   ? "Tensor"
                           : is_one_of(attribute, "kernel rule")     ? "Any"
                                                                     : "int";
        text_format(&text, "%s%s %s", text.data[text.length - 1] == '(' ? "" : ", ", type,
                    attribute);
    }
    bool gives_nothing = name == PRIM_bind || name == PRIM_check;
    text_format(&text, ") -> %s",
                gives_nothing                       ? "()"
                : primitive->group == CLASS_CONTROL ? "Tensor[]"
                                                    : "Tensor");
    return text_string(&text);
}
