/* The C header of a compiled model, which is also its manual. In the templates here, `$` stands for
 * the prefix and `@` for the prefix in capitals. The user's own text goes only into comments. */
#include <string.h>

#include "codegen/aot/interface.h"
#include "ir/range.h"

enum { LINE_WIDTH = 100, MAX_LISTED_CHECKS = 100, MAX_SHOWN_BYTES = 200 };

static void put_capitals(Text *text, const char *name) {
    for (const char *c = name; *c; c++)
        text_format(text, "%c", *c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
}

static void put(Text *text, const Interface *interface, const char *pattern) {
    for (const char *c = pattern; *c; c++) {
        if (*c == '$')
            text_append(text, interface->prefix);
        else if (*c == '@')
            put_capitals(text, interface->prefix);
        else
            text_append_bytes(text, c, 1);
    }
}

/* Escapes whatever could end the comment, start another, or make a trigraph. */
static void put_in_comment(Text *text, const char *string) {
    unsigned char previous = ' ';
    for (const unsigned char *c = (const unsigned char *)string; *c; previous = *c++) {
        bool is_risky = *c < ' ' || *c > '~' || *c == '\\' || (*c == '/' && previous == '*') ||
                        (*c == '*' && previous == '/') || (*c == '?' && previous == '?');
        text_format(text, is_risky ? "\\x%02x" : "%c", *c);
    }
}

static void declare(Text *text, const Interface *interface, const char *opening,
                    ArgumentVector arguments) {
    size_t line_start = text->length;
    put(text, interface, opening);
    int indent = (int)(text->length - line_start) + 1;
    text_append(text, arguments.count ? "(" : "(void");
    for (size_t i = 0; i < arguments.count; i++) {
        const Argument *argument = &arguments.items[i];
        size_t width = strlen(argument->c_type) + strlen(argument->name) + strlen(", );");
        if (i && text->length - line_start + width > LINE_WIDTH) {
            line_start = text->length + strlen(",\n");
            text_format(text, ",\n%*s", indent, "");
        } else if (i) {
            text_append(text, ", ");
        }
        text_format(text, "%s%s", argument->c_type, argument->name);
    }
    text_append(text, ");\n");
}

static void describe_type(Text *text, const Interface *interface, const Field *field) {
    const Type *type = field->type;
    Text sizes = {.arena = interface->arena};
    for (int axis = 0; axis < type->rank; axis++) {
        text_append(&sizes, axis ? ", " : "");
        if (size_depends_on_data(interface->graph, type->sizes[axis]) ||
            size_is(type->sizes[axis], SIZE_UNKNOWN))
            text_append(&sizes, "?");
        else
            size_print(&sizes, type->sizes[axis]);
    }
    text_format(text, "%s[", dtype_name(type->dtype));
    put_in_comment(text, text_string(&sizes));
    text_append(text, field->by_value ? "], by value" : "]");
}

static void describe_field(Text *text, const Interface *interface, const Field *field) {
    text_format(text, " *   %-20s ", field->name);
    if (field->type) {
        describe_type(text, interface, field);
    } else {
        Range range = size_range(interface->graph->variables.items[field->index].size);
        text_format(text, "at least %ld", range.min);
    }
    text_append(text, field->is_written ? ", updated in place" : "");
    text_append(text, field->is_late ? ", sized by the data" : "");
    if (field->original && strcmp(field->original, field->name) != 0) {
        text_append(text, ", named \"");
        put_in_comment(text, field->original);
        text_append(text, "\"");
    }
    text_append(text, "\n");
}

static void describe_fields(Text *text, const Interface *interface, const char *title,
                            FieldVector fields) {
    if (fields.count)
        text_format(text, " *\n * %s:\n", title);
    for (size_t i = 0; i < fields.count; i++)
        describe_field(text, interface, &fields.items[i]);
}

static void describe_state(Text *text, const Interface *interface) {
    FieldVector fields = {0};
    for (size_t i = 0; i < interface->state.count; i++) {
        Field field = state_field(interface, &interface->state.items[i]);
        field.name = arena_format(interface->arena, "%zu", fields.count);
        if (field.original)
            PUSH(interface->arena, fields, field);
    }
    describe_fields(text, interface, "State", fields);
}

static void describe_metadata(Text *text, const Interface *interface) {
    for (size_t i = 0; i < interface->metadata->entries.count; i++) {
        const MetadataEntry *entry = interface->metadata->entries.items[i];
        const char *start = arena_format(interface->arena, "%.*s", MAX_SHOWN_BYTES,
                                         (const char *)entry->value.data);
        text_append(text, i ? " *   \"" : " *\n * Metadata:\n *   \"");
        put_in_comment(text, entry->key);
        text_append(text, "\": \"");
        put_in_comment(text, start);
        text_append(text, strlen(start) < entry->value.size ? "\"...\n" : "\"\n");
    }
}

static void write_overview(Text *text, const Interface *interface) {
    const char *origin = interface->origin;
    const char *slash = strrchr(origin, '/');
    text_append(text, "/* ");
    put_in_comment(text, slash ? slash + 1 : origin);
    text_format(text, ", compiled by irjit for %s (%s).\n", interface->target->platform.triple,
                interface->cpu_names);
    text_append(
        text,
        " *\n"
        " * Link with -lm. The code allocates nothing, takes no lock and has no globals, so any "
        "number\n"
        " * of threads may call it at once, each with its own workspace. Tensors are contiguous, "
        "in\n"
        " * row-major order. Memory that a call writes must not overlap its other arguments.\n"
        " *\n"
        " * A run rounds to nearest, keeps subnormal numbers and never traps, whatever the "
        "caller's\n"
        " * floating-point state. It leaves that state as it was, and calls the host back in "
        "it.\n");
    if (interface->target->platform.architecture == ARCHITECTURE_ARM &&
        target_adds_feature(interface->target, "+neon"))
        text_append(text, " * The exception is this CPU's NEON unit, which takes subnormal f32 "
                          "numbers for zero.\n");
    describe_fields(text, interface, "Sizes", interface->sizes);
    describe_fields(text, interface, "Inputs", interface->inputs);
    describe_fields(text, interface, "Outputs", interface->outputs);
    describe_state(text, interface);
    describe_metadata(text, interface);
    text_append(text, " */\n");
}

static void define_element_counts(Text *text, const Interface *interface, FieldVector fields) {
    for (size_t i = 0; i < fields.count; i++) {
        const Field *field = &fields.items[i];
        Size count = type_count(interface->arena, field->type);
        if (field->by_value || !size_is_constant(count))
            continue;
        put(text, interface, "#define @_");
        put_capitals(text, field->name);
        bool has_gap = text->data[text->length - 1] == '_';
        text_format(text, "%sELEMENTS %ld\n", has_gap ? "" : "_", count.constant);
    }
}

static void write_statuses(Text *text, const Interface *interface) {
    FailureVector failures = list_failures(interface);
    text_append(text,
                "\n/* A call returns 0 for success. Otherwise its outputs and the inputs that it "
                "updates are undefined,\n * and the status is one of those below");
    size_t check_count = interface->schedule->checks.count;
    size_t unlisted = check_count;
    text_append(text, check_count ? ", or the number of a check that failed:\n" : ".\n");
    for (size_t i = 0; i < failures.count; i++) {
        if (failures.items[i].macro || (failures.items[i].status > MAX_LISTED_CHECKS &&
                                        !strstr(failures.items[i].message, OMITTED_BRANCH)))
            continue;
        unlisted--;
        text_format(text, " *   %d  ", failures.items[i].status);
        put_in_comment(text, failures.items[i].message);
        text_append(text, "\n");
    }
    if (interface->has_other_checks)
        put(text, interface,
            " *   Those are the first CPU's numbers. $_error explains any CPU's.\n");
    if (unlisted)
        text_format(text, " *   and %zu more\n", unlisted);
    text_append(text, " */\n");
    for (size_t i = 0; i < failures.count && failures.items[i].macro; i++) {
        put(text, interface, "#define @_");
        text_format(text, "%s (%d) /* %s */\n", failures.items[i].macro, failures.items[i].status,
                    failures.items[i].message);
    }
    put(text, interface,
        "\n/* A constant string that explains any status. */\n"
        "const char *$_error(int status);\n");
}

static void write_queries(Text *text, const Interface *interface) {
    Arena *arena = interface->arena;
    put(text, interface,
        "\n/* 1 if this CPU can run the model, or else 0. A run checks that itself. */\n"
        "int $_supported(void);\n"
        "\n/* The bytes of workspace that a call needs, as a multiple of 64; SIZE_MAX if a size is "
        "out of\n"
        " * range. A workspace is 64-byte aligned, and its content does not matter. */\n");
    ArgumentVector arguments = size_arguments(interface);
    declare(text, interface, "size_t $_workspace_size", arguments);
    if (interface->fixed_workspace_bytes >= 0) {
        put(text, interface, "#define @_WORKSPACE_BYTES ");
        text_format(text, "%ld /* the most that it returns */\n", interface->fixed_workspace_bytes);
    }
    PUSH(arena, arguments, (Argument){"int64_t ", .name = "thread_count"});
    declare(text, interface, "size_t $_parallel_workspace_size", arguments);

    text_append(
        text, "\n/* Stores the sizes of an output, counted from 0, and returns its rank; or -1 if "
              "there is no such\n * output or a size is out of range.");
    text_append(text, interface->has_late_outputs
                          ? " A size that depends on data is given as the most "
                            "that it can be,\n * or as -1 if it has no bound. */\n"
                          : " */\n");
    arguments = size_arguments(interface);
    PUSH(arena, arguments, (Argument){"int ", .name = "output_index"});
    PUSH(arena, arguments, (Argument){"int64_t *", .name = "shape"});
    declare(text, interface, "int $_output_shape", arguments);
    if (interface->has_late_outputs)
        put(text, interface,
            "\n/* The same, with the sizes that the last successful call on this workspace found. "
            "*/\n"
            "int $_result_shape(const void *workspace, int output_index, int64_t *shape);\n");
    if (!interface->has_weights_file)
        return;
    put(text, interface, "\n#define @_WEIGHTS_BYTES ");
    text_format(text, "%lu\n", interface->weight_bytes);
    put(text, interface,
        "\n/* `weights` is the whole of the weights file, mapped or read to a 64-byte boundary. "
        "This\n"
        " * returns 0 if it is complete and belongs to this code. */\n"
        "int $_check_weights(const void *weights, size_t bytes);\n");
}

static void write_state_functions(Text *text, const Interface *interface) {
    put(text, interface,
        "\n/* What lasts from one run to the next lies in a block of state, one for each stream. "
        "This gives\n"
        " * its bytes, as a multiple of 64; SIZE_MAX if a size is out of range. It must be aligned "
        "to 8 bytes,\n"
        " * and is fastest at 64. Each run with it has the sizes that it was reset for. */\n");
    declare(text, interface, "size_t $_state_size",
            integer_arguments(interface->arena, interface->state_sizes));
    put(text, interface,
        "\n/* Starts a stream. Call it before the first run, and after one that has failed. */\n");
    declare(text, interface, "int $_state_reset", reset_arguments(interface));
    put(text, interface,
        "\n/* The destination goes on from where the source is. A copy of the bytes does the same. "
        "*/\n"
        "int $_state_copy(void *destination, const void *source);\n"
        "\n/* Stores where a tensor of the list above lies until the next run, and returns its "
        "rank, "
        "or\n"
        " * @_BAD_STATE. Strides count elements. The host may read it and write it. */\n"
        "int $_state_view(void *state, int state_index, void **data, int64_t *shape,\n"
        "    int64_t *strides);\n");
}

static void write_runs(Text *text, const Interface *interface) {
    put(text, interface,
        "\n/* Calls task(argument, i) once for each i in [0, count), in any order and on any "
        "threads, and\n"
        " * returns when all have. `count` is at most the call's thread_count. */\n"
        "typedef void (*$_parallel_for)(void *pool, void (*task)(void *argument, int64_t index),\n"
        "    void *argument, int64_t count);\n");
    if (interface->has_seed)
        text_append(
            text, "\n/* The model draws random numbers: the same `seed` gives the same ones. */\n");
    if (interface->has_static_entry) {
        put(text, interface,
            "\n/* Runs the model on this thread. Each output has room for what $_output_shape "
            "gives. */\n");
        declare(text, interface, "int $_run", entry_arguments(interface, ENTRY_SERIAL));
        put(text, interface,
            "\n/* The same results on the host's threads, with $_parallel_workspace_size bytes. "
            "*/\n");
        declare(text, interface, "int $_run_parallel", entry_arguments(interface, ENTRY_PARALLEL));
    }
    if (!interface->has_dynamic_entry)
        return;
    put(text, interface, "\n#define @_SLOT_COUNT ");
    text_format(text, "%zu\n", interface->slot_count);
    put(text, interface,
        "\n/* Returns 64-byte aligned memory, or NULL. `slot` is below @_SLOT_COUNT, and the block "
        "that\n"
        " * the slot had before is no longer in use. The host frees the last ones after the call. "
        "*/\n"
        "typedef void *(*$_allocate)(void *allocator, int64_t slot, size_t bytes);\n"
        "\n/* Runs the model, and returns the address and the sizes of each output that is sized "
        "by the\n"
        " * data. The address is in the workspace or in a block from `allocate`. For one thread, "
        "end the\n"
        " * arguments with NULL, NULL, 1. */\n");
    declare(text, interface, "int $_run_dynamic", entry_arguments(interface, ENTRY_DYNAMIC));
}

void write_header(Text *text, const Interface *interface) {
    write_overview(text, interface);
    put(text, interface,
        "#ifndef IRJIT_MODEL_$_H\n#define IRJIT_MODEL_$_H\n\n"
        "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    define_element_counts(text, interface, interface->inputs);
    define_element_counts(text, interface, interface->outputs);
    write_statuses(text, interface);
    write_queries(text, interface);
    if (interface->has_state)
        write_state_functions(text, interface);
    write_runs(text, interface);
    put(text, interface,
        "\n/* Constant JSON: the sizes, inputs, outputs, state, functions and metadata. */\n"
        "const char *$_describe(void);\n"
        "\n/* Calls a function that the JSON lists, such as \"run\", and returns its result. Each "
        "of "
        "the\n"
        " * `arguments` is that argument if it is a pointer, or else the address of its value. */\n"
        "int64_t $_call_by_name(const char *function, void *const *arguments);\n");
    text_append(text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
