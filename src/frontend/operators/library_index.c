/* An operator's symbol is `space::name`, after its folder. Helpers, constants and classes are
 * `helper::name` if they are in core/, and otherwise `helper::space/name`, which only the files of
 * that namespace look up. What procedures/ defines is no operator, and has names of its own. */
#include "frontend/operators/library_index.h"

#include <stdio.h>
#include <string.h>

#include "frontend/script/module.h"
#include "frontend/source_text.h"
#include "library/files.h"

enum { LONGEST_HELPER_NAME = 128 };

/* One top-level statement, decorators included. */
typedef struct Entry {
    DefinitionKind kind;
    const char *name;
    const Module *module;
    size_t start;
    size_t end;
    const Definition *definition; /* once another function has named it */
    const Syntax *syntax;         /* likewise, in procedures/ */
    struct Entry *next;           /* of the same name */
} Entry;

struct Library {
    Arena *arena;
    Map entries;           /* by symbol */
    Map procedure_entries; /* by name */
    Map procedures;        /* by request */
    SymbolVector *names;
};

static Entry *find_entry(const Library *library, Symbol name) {
    return map_get_number(&library->entries, name);
}

static bool is_core(const Module *module) {
    return !strcmp(module->space, "core");
}

static Symbol helper_symbol(const Module *module, const char *name) {
    char qualified[LONGEST_HELPER_NAME];
    snprintf(qualified, sizeof qualified, "%s/%s", module->space, name);
    return symbol_in("helper", is_core(module) ? name : qualified);
}

/* `text` starts with the name. */
static void add_entry(Library *library, Entry entry, bool is_helper, const char *text) {
    entry.name = arena_substring(library->arena, text, name_length(text));
    Entry *added = COPY_ARRAY(library->arena, Entry, &entry, 1);
    if (!strcmp(entry.module->space, "procedures")) {
        map_put_string(library->arena, &library->procedure_entries, entry.name, added);
        return;
    }
    Symbol symbol = is_helper ? helper_symbol(entry.module, entry.name)
                              : symbol_in(entry.module->space, entry.name);
    Entry *last = find_entry(library, symbol);
    if (!last) {
        map_put_number(library->arena, &library->entries, symbol, added);
        PUSH(library->arena, *library->names, symbol);
        return;
    }
    while (last->next)
        last = last->next;
    last->next = added;
}

static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* The start of the next line that begins a statement or a decorator. */
static const char *next_statement(const char *line) {
    if (starts_with(line, "\"\"\"")) {
        const char *closer = strstr(line + 3, "\"\"\"");
        line = closer ? closer : line;
    }
    do {
        line = next_line(line);
    } while (*line && !is_name_character(*line) && *line != '@' && *line != '"');
    return line;
}

static void scan(Library *library, const Module *module) {
    const char *text = module->source->text;
    for (const char *line = text, *end; *line; line = end) {
        Entry entry = {.module = module, .start = line - text};
        bool is_helper = is_core(module);
        for (; *line == '@'; line = next_statement(line))
            is_helper |= starts_with(line, "@helper");
        end = next_statement(line);
        entry.end = end - text;
        if (starts_with(line, "def ")) {
            entry.kind = DEFINITION_FUNCTION;
            add_entry(library, entry, is_helper, line + strlen("def "));
        } else if (starts_with(line, "class ")) {
            entry.kind = DEFINITION_CLASS;
            add_entry(library, entry, true, line + strlen("class "));
        } else {
            entry.kind = DEFINITION_GLOBAL;
            for (; is_name_character(*line); line += strspn(line, ", ")) {
                add_entry(library, entry, true, line);
                line += name_length(line);
            }
        }
    }
}

static const Syntax *parse_entry(Arena *arena, const Entry *entry) {
    return child(parse_statements(arena, entry->module->source, entry->start, entry->end), 0);
}

static const Definition *define(Library *library, const Entry *entry, Symbol symbol) {
    Arena *arena = library->arena;
    if (entry->kind == DEFINITION_FUNCTION)
        return define_path(arena, arena_format(arena, "torch.ops.helper.%s", symbol_name(symbol)));
    const Syntax *syntax = parse_entry(arena, entry);
    if (entry->kind == DEFINITION_GLOBAL) {
        Definition *constant = define_constant(entry->module, syntax, entry->name);
        constant->name = symbol_text(symbol);
        return constant;
    }
    Definition class = {DEFINITION_CLASS, entry->name, syntax, .module = entry->module};
    return COPY_ARRAY(arena, Definition, &class, 1);
}

/* A helper of the module's own namespace, or else one of core/. */
static const Definition *find_shared(const Module *module, const char *name) {
    Library *library = module->context;
    Symbol symbol = helper_symbol(module, name);
    if (!find_entry(library, symbol))
        symbol = symbol_in("helper", name);
    Entry *entry = find_entry(library, symbol);
    if (entry && !entry->definition)
        entry->definition = define(library, entry, symbol);
    return entry ? entry->definition : NULL;
}

Library *library_create(Arena *arena, Registry *registry, SymbolVector *names) {
    Library *library = NEW(arena, Library);
    *library = (Library){.arena = arena, .names = names};
    for (const Source *file = library_files; file->path; file++) {
        Module *module = NEW(arena, Module);
        *module = (Module){.arena = arena,
                           .registry = registry,
                           .source = file,
                           .prefix = "",
                           .space = arena_substring(arena, file->path, strcspn(file->path, "/")),
                           .find_shared = find_shared,
                           .context = library};
        scan(library, module);
    }
    return library;
}

bool library_has(const Library *library, Symbol name) {
    return find_entry(library, name);
}

/* Each function has a unit of its own, so that none changes while another thread reads it. */
static const Function *compile_entry(Library *library, const Entry *entry, Symbol symbol) {
    const char *name = entry->name;
    Guard guard;
    const Syntax *syntax = parse_entry(arena_create_guarded(&guard), entry);
    Unit *unit = unit_create(library->arena, entry->module->source);
    Function *function = entry->kind == DEFINITION_FUNCTION
                             ? compile_function(entry->module, unit, name, syntax, NULL)
                             : compile_statement(entry->module, unit, name, syntax);
    guard_release(&guard);
    if (symbol_is_in(symbol, "helper"))
        function->stride_rule = STRIDES_AS_MADE;
    return function;
}

Overload *library_compile(Library *library, Symbol name) {
    const Overload *first = NULL;
    for (const Entry *entry = find_entry(library, name); entry; entry = entry->next) {
        if (entry->next && entry->kind != DEFINITION_FUNCTION)
            fail_in_source(ERROR_INTERNAL, entry->module->source, entry->start, 1,
                           "'%s' is also defined in %s", symbol_name(name),
                           entry->next->module->source->path);
        if (entry->kind == DEFINITION_CLASS)
            continue;
        Overload *overload = NEW(library->arena, Overload);
        overload->function = compile_entry(library, entry, name);
        const Overload **link = &first;
        while (*link && (*link)->function->since_version >= overload->function->since_version)
            link = &((Overload *)*link)->next;
        overload->next = *link;
        *link = overload;
    }
    return (Overload *)first;
}

static ProcedureText find_procedure_text(void *context, const char *name) {
    Library *library = context;
    Entry *entry = map_get_string(&library->procedure_entries, name);
    if (!entry)
        return (ProcedureText){0};
    if (!entry->syntax)
        entry->syntax = parse_entry(library->arena, entry);
    return (ProcedureText){entry->module->source, entry->syntax};
}

const Procedure *library_find_procedure(Library *library, const ProcedureRequest *request) {
    char key[LONGEST_HELPER_NAME];
    int length = snprintf(key, sizeof key - MOST_PROCEDURE_MATRICES, "%s %d %d %u ", request->name,
                          request->is_complex, request->is_interleaved, request->options);
    for (size_t i = 0; i < request->matrix_count; i++)
        key[length++] = (char)('A' + request->dtypes[i]);
    key[length] = 0;
    const Procedure *procedure = map_get_string(&library->procedures, key);
    if (!procedure) {
        procedure = procedure_compile(library->arena, request, find_procedure_text, library);
        map_put_string(library->arena, &library->procedures, arena_string(library->arena, key),
                       procedure);
    }
    return procedure;
}
