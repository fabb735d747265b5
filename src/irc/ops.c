/* irc ops: the operators that we have, alone or held against those that PyTorch declares. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "irc.h"

static void add_operator(void *operators, const irjit_operator_info *info) {
    json_t *entry = json_pack("{ss so sb}", "name", info->name, "schema", json_text(info->schema),
                              "compound", info->compound);
    if (info->since_version)
        json_object_set_new(entry, "since_version", json_integer(info->since_version));
    json_array_append_new(operators, entry);
}

static void print_operators(const json_t *operators) {
    size_t i;
    const json_t *entry;
    json_array_foreach (operators, i, entry) {
        printf("%-9s %s", json_is_true(json_object_get(entry, "compound")) ? "compound" : "leaf",
               text_at(entry, "schema"));
        if (json_object_get(entry, "since_version"))
            printf("  (from opset %.0f)", number_at(entry, "since_version"));
        putchar('\n');
    }
}

static bool flag_at(const json_t *declaration, const char *key) {
    const char *flag = text_at(declaration, key);
    return flag ? strcasecmp(flag, "true") == 0 : json_is_true(json_object_get(declaration, key));
}

/* PyTorch's compound operators have a default implementation and need no kernel of a back end. */
static bool is_compound(const json_t *declaration) {
    if (json_object_get(declaration, "compound"))
        return flag_at(declaration, "compound");
    return flag_at(declaration, "default") && !flag_at(declaration, "dispatch");
}

/* Each operator's name, with whether all of its overloads are compound. */
static json_t *read_declarations(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        exit_with(EXIT_FAULT, "cannot read '%s': %s", path, strerror(errno));
    json_t *declared = json_object();
    char *line = NULL;
    size_t room = 0;
    for (size_t number = 1; getline(&line, &room, file) >= 0; number++) {
        const char *comment = strstr(line, "//");
        const char *brace = comment ? comment + 2 + strspn(comment + 2, " \t") : "";
        if (*brace != '{')
            continue;
        json_error_t error;
        json_t *declaration = json_loads(brace, 0, &error);
        const char *schema = text_at(declaration, "schema");
        if (!schema)
            exit_with(EXIT_FAULT, "%s:%zu: %s", path, number,
                      declaration ? "the comment has no schema" : error.text);
        size_t length = strcspn(schema, ".(");
        bool has_leaf = json_is_false(json_object_getn(declared, schema, length));
        json_object_setn_new(declared, schema, length,
                             json_boolean(!has_leaf && is_compound(declaration)));
        json_decref(declaration);
    }
    free(line);
    fclose(file);
    if (!json_object_size(declared))
        exit_with(EXIT_FAULT, "'%s' is not like PyTorch's RegistrationDeclarations.h", path);
    return declared;
}

/* The in-place form `name_` follows from `name`. */
static bool covers(const json_t *ours, const char *name) {
    size_t length = strlen(name);
    return json_object_get(ours, name) ||
           (length > 2 && name[length - 1] == '_' && json_object_getn(ours, name, length - 1));
}

static json_t *compare(const json_t *operators, json_t *declared) {
    json_t *ours = json_object();
    size_t i;
    const json_t *entry;
    json_array_foreach (operators, i, entry)
        json_object_set_new(ours, text_at(entry, "name"), json_true());
    json_t *report = json_pack("{s{s[] s[]} s{s[] s[]}}", "leaf", "covered", "missing", "compound",
                               "covered", "missing");
    const char *name;
    const json_t *compound;
    json_object_foreach (declared, name, compound) {
        const json_t *group = json_object_get(report, json_is_true(compound) ? "compound" : "leaf");
        json_array_append_new(json_object_get(group, covers(ours, name) ? "covered" : "missing"),
                              json_string(name));
    }
    json_decref(ours);
    return report;
}

static void print_names(const char *group, const char *state, const json_t *report) {
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(json_object_get(report, group), state), i, name)
        printf("%-8s %-9s %s\n", state, group, json_string_value(name));
}

static void print_coverage(const json_t *report) {
    static const char *const groups[] = {"leaf", "compound"};
    for (size_t i = 0; i < 2; i++) {
        print_names(groups[i], "covered", report);
        print_names(groups[i], "missing", report);
    }
    for (size_t i = 0; i < 2; i++) {
        const json_t *group = json_object_get(report, groups[i]);
        size_t covered = json_array_size(json_object_get(group, "covered"));
        printf("%s operators: %zu of %zu covered\n", groups[i], covered,
               covered + json_array_size(json_object_get(group, "missing")));
    }
}

void ops_command(const Command *command) {
    json_t *declared = command->against ? read_declarations(command->against) : NULL;
    irjit_engine *engine;
    check(irjit_engine_create(NULL, &engine));
    json_t *operators = json_array();
    check(irjit_operator_list(engine, add_operator, operators));
    irjit_engine_destroy(engine);
    json_t *report = declared ? compare(operators, declared) : json_incref(operators);
    if (command->json)
        print_json(json_incref(report));
    else if (declared)
        print_coverage(report);
    else
        print_operators(report);
    json_decref(report);
    json_decref(operators);
    json_decref(declared);
}
