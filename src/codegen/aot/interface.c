#include "codegen/aot/interface.h"

#include <string.h>

#include "ir/range.h"
#include "support/memory.h"

enum { WEIGHTS_VERSION = 1, MAX_NAME_LENGTH = 48 };

/* What C, C++, their common headers or our own arguments already mean something by. */
static const char reserved[] =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char16_t"
    " char32_t char8_t class co_await co_return co_yield compl complex concept const const_cast"
    " consteval constexpr constinit continue decltype default delete do double dynamic_cast else"
    " enum errno explicit export extern false float for friend goto i386 if imaginary inline int"
    " linux long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq"
    " private protected public register reinterpret_cast requires restrict return short signed"
    " sizeof static static_assert static_cast stderr stdin stdout struct switch template this"
    " thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned"
    " using virtual void volatile wchar_t while xor xor_eq"
    " cdecl far hyper interface near pascal small" /* macros of windows.h */
    " allocate allocator output_index parallel_for pool shape thread_count workspace ";

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_word_character(char c) {
    return is_letter(c) || (c >= '0' && c <= '9');
}

/* The letters and digits of the text, with one underscore for each gap between them. */
static char *join_words(Arena *arena, const char *text, size_t length) {
    char *name = NEW_ARRAY(arena, char, length + 1);
    size_t used = 0;
    for (size_t i = 0; i < length && used < MAX_NAME_LENGTH; i++) {
        if (!is_word_character(text[i]))
            continue;
        if (used && !is_word_character(text[i - 1]))
            name[used++] = '_';
        name[used++] = text[i];
    }
    return name;
}

const char *lower_case_name(Arena *arena, const char *text) {
    char *words = join_words(arena, text, strlen(text));
    for (char *c = words; *c; c++)
        *c = is_letter(*c) ? (char)(*c | 0x20) : *c;
    return words;
}

typedef struct {
    Arena *arena;
    Map taken;
} Namer;

/* In lower case, which keeps it clear of macros. */
static const char *unique_name(Namer *namer, const char *original, const char *role, size_t index) {
    Arena *arena = namer->arena;
    const char *words = lower_case_name(arena, original ? original : "");
    const char *stem = words;
    if (!*words)
        stem = arena_format(arena, "%s_%zu", role, index);
    else if (!is_letter(*words))
        stem = arena_format(arena, "%s_%s", role, words);
    size_t length = strlen(stem);
    bool is_type = length > 2 && !strcmp(stem + length - 2, "_t") && strstr(stem, "int");
    if (is_type || !strcmp(stem, "size_t") || strstr(reserved, arena_format(arena, " %s ", stem)))
        stem = arena_format(arena, "%s_", stem);
    const char *name = stem;
    for (int copy = 2; map_get_string(&namer->taken, name); copy++)
        name = arena_format(arena, "%s%d", stem, copy);
    map_put_string(arena, &namer->taken, name, name);
    return name;
}

const char *choose_prefix(Arena *arena, const AotOptions *options) {
    const char *prefix = options->prefix;
    if (prefix) {
        bool is_valid = is_letter(*prefix) || *prefix == '_';
        for (const char *c = prefix; *c; c++)
            is_valid &= is_word_character(*c) || *c == '_';
        if (!is_valid)
            fail(ERROR_INVALID, "the name '%s' is not a C identifier", prefix);
        return prefix;
    }
    const char *slash = strrchr(options->path, '/');
    const char *file = slash ? slash + 1 : options->path;
    prefix = join_words(arena, file, strrchr(file, '.') - file);
    return is_letter(*prefix) ? prefix : arena_format(arena, "model%s", prefix);
}

static void describe_inputs(Interface *interface, const AotModel *model, Namer *namer) {
    Arena *arena = interface->arena;
    const Graph *graph = model->graph;
    bool *is_input = NEW_ARRAY(arena, bool, graph->variables.count);
    for (size_t i = 0; i < model->inputs.count; i++) {
        const AotInput *input = &model->inputs.items[i];
        if (input->kind == INPUT_STATE) {
            PUSH(arena, interface->state,
                 (StateItem){input->name, input->index, .source = input->state});
            continue;
        }
        Field field = {unique_name(namer, input->name, "input", i), input->name, input->index,
                       .by_value = input->kind != INPUT_TENSOR,
                       .is_variable = input->kind == INPUT_VARIABLE};
        field.type = field.is_variable ? type_tensor(arena, DTYPE_I64, 0, NULL)
                                       : graph->body->parameters[input->index]->type;
        if (input->is_complex)
            field.type = type_of_pairs(arena, field.type);
        for (size_t j = 0; !field.is_variable && j < graph->updates.count; j++)
            field.is_written |= graph->updates.items[j].input == input->index;
        if (field.is_variable)
            is_input[input->index] = true;
        PUSH(arena, interface->inputs, field);
    }
    for (size_t i = 0; i < graph->variables.count; i++) {
        if (!graph->variables.items[i].is_parameter || is_input[i])
            continue;
        const char *original = size_as_variable(graph->variables.items[i].size)->name;
        PUSH(arena, interface->sizes,
             (Field){unique_name(namer, original, "size", i), original, i, .is_variable = true});
    }
}

static bool sizes_memory(const Interface *interface, uint32_t variable) {
    bool found = size_mentions(interface->schedule->workspace_bytes, variable) ||
                 size_mentions(interface->schedule->scratch_bytes, variable) ||
                 size_mentions(interface->spill_bytes, variable);
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        for (int axis = 0; axis < output->type->rank; axis++)
            found |= size_mentions(output->capacity[axis], variable);
    }
    return found;
}

static void list_variables(Interface *interface) {
    for (size_t i = 0; i < interface->sizes.count; i++)
        PUSH(interface->arena, interface->variables, interface->sizes.items[i]);
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const Field *input = &interface->inputs.items[i];
        if (input->is_variable && sizes_memory(interface, input->index))
            PUSH(interface->arena, interface->variables, *input);
    }
}

static void describe_outputs(Interface *interface, const AotModel *model, Namer *namer) {
    Arena *arena = interface->arena;
    const Node *end = model->graph->body->end;
    for (size_t i = 0; i < end->input_count; i++) {
        ResultKind kind = classify_result(model->graph, i);
        if (kind == RESULT_UPDATE)
            continue;
        AotOutput output = model->outputs.items[interface->outputs.count];
        const char *original = output.name;
        const Type *type = end->inputs[i]->type;
        if (output.is_complex)
            type = type_of_pairs(arena, type);
        Size *capacity = NEW_ARRAY(arena, Size, type->rank);
        for (int axis = 0; axis < type->rank; axis++) {
            if (size_upper_bound(arena, model->graph, type->sizes[axis], &capacity[axis]))
                continue;
            capacity[axis] = size_constant(SIZE_UNKNOWN);
            interface->has_static_entry = false;
        }
        Field field = {unique_name(namer, original, "output", interface->outputs.count),
                       original,
                       i,
                       type,
                       .is_late = kind == RESULT_LATE,
                       .capacity = capacity};
        if (field.is_late)
            field.shape_name =
                unique_name(namer, arena_format(arena, "%s_shape", field.name), "", 0);
        interface->has_late_outputs |= field.is_late;
        PUSH(arena, interface->outputs, field);
    }
}

static bool uses_seed(const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        if (node->op == PRIM_seed && node_has_uses(node))
            return true;
        for (size_t i = 0; i < node->block_count; i++)
            if (uses_seed(node->blocks[i]))
                return true;
    }
    return false;
}

static void list_weights(Interface *interface) {
    const Schedule *schedule = interface->schedule;
    for (size_t i = 0; i < schedule->constants.count; i++)
        PUSH(interface->arena, interface->weights, schedule->constants.items[i]);
    for (size_t i = 0; i < interface->state.count; i++) {
        StateItem *item = &interface->state.items[i];
        item->weight = interface->weights.count;
        if (item->first)
            PUSH(interface->arena, interface->weights, item->first);
    }
}

Interface *describe_interface(Arena *arena, const AotModel *model, const AotOptions *options,
                              const Schedule *schedule) {
    Interface *interface = NEW(arena, Interface);
    *interface = (Interface){
        .arena = arena,
        .origin = model->origin,
        .metadata = model->metadata,
        .entries = NEW(arena, EntryVector),
        .prefix = choose_prefix(arena, options),
        .target = options->compile.target,
        .cpu_names = options->compile.target->cpu,
        .slot_count = schedule->allocation_sites,
        .schedule = schedule,
        .graph = model->graph,
        .has_static_entry = !schedule->allocation_sites,
        .has_seed = uses_seed(schedule->graph->body),
        .has_weights_file = options->weights_path,
    };
    Namer namer = {.arena = arena};
    static const char *const types[] = {"parallel_for", "allocate"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *type = arena_format(arena, "%s_%s", interface->prefix, types[i]);
        map_put_string(arena, &namer.taken, type, type);
    }
    if (interface->has_seed)
        unique_name(&namer, "seed", "", 0);
    if (interface->has_weights_file)
        unique_name(&namer, "weights", "", 0);
    for (size_t i = 0; i < model->inputs.count; i++)
        interface->has_state |= model->inputs.items[i].kind == INPUT_STATE;
    if (interface->has_state)
        unique_name(&namer, "state", "", 0);
    describe_inputs(interface, model, &namer);
    lay_out_state(interface, model);
    describe_outputs(interface, model, &namer);
    list_variables(interface);
    interface->has_dynamic_entry = interface->has_late_outputs || !interface->has_static_entry;
    size_t bytes = schedule->graph->variables.count * sizeof(int64_t);
    interface->variable_bytes = interface->has_late_outputs ? bytes + -bytes % MEMORY_ALIGNMENT : 0;
    Size workspace = size_add(arena, schedule->workspace_bytes,
                              size_add(arena, schedule->scratch_bytes, interface->spill_bytes));
    interface->fixed_workspace_bytes = !interface->variables.count && size_is_constant(workspace)
                                           ? workspace.constant + (int64_t)interface->variable_bytes
                                           : -1;
    list_weights(interface);
    return interface;
}

const Field *find_size_field(const Interface *interface, Size size) {
    const Atom *atom = size_as_variable(size);
    for (size_t i = 0; atom && i < interface->variables.count; i++)
        if (interface->variables.items[i].index == atom->variable)
            return &interface->variables.items[i];
    return NULL;
}

void weights_header(const Interface *interface, uint64_t *words) {
    memcpy(&words[0], "irjitwts", sizeof words[0]);
    words[1] = WEIGHTS_VERSION;
    words[2] = interface->weight_bytes;
    words[3] = interface->fingerprint;
}

/* A storage type is passed as its bits. C and C++ spell complex types differently. */
static const char *c_type(Arena *arena, DType dtype) {
    if (dtype_is_complex(dtype))
        return "void";
    if (dtype == DTYPE_BOOL)
        return "bool";
    if (dtype == DTYPE_F32 || dtype == DTYPE_F64)
        return dtype == DTYPE_F32 ? "float" : "double";
    bool is_signed = dtype_is_signed(dtype) && dtype_info(dtype)->computes;
    return arena_format(arena, "%sint%zu_t", is_signed ? "" : "u", 8 * dtype_size(dtype));
}

static Argument input_argument(Arena *arena, const Field *input) {
    DType dtype = input->type->dtype;
    const char *type = c_type(arena, dtype);
    if (!input->by_value)
        return (Argument){arena_format(arena, "%s%s *", input->is_written ? "" : "const ", type),
                          POINTER, input->name};
    return (Argument){arena_format(arena, "%s ", type), dtype, input->name};
}

ArgumentVector integer_arguments(Arena *arena, FieldVector fields) {
    ArgumentVector arguments = {0};
    for (size_t i = 0; i < fields.count; i++)
        PUSH(arena, arguments, (Argument){"int64_t ", DTYPE_I64, fields.items[i].name});
    return arguments;
}

ArgumentVector size_arguments(const Interface *interface) {
    return integer_arguments(interface->arena, interface->variables);
}

static void add_memory_arguments(const Interface *interface, ArgumentVector *arguments) {
    if (interface->has_weights_file)
        PUSH(interface->arena, *arguments, (Argument){"const void *", POINTER, "weights"});
    if (interface->has_state)
        PUSH(interface->arena, *arguments, (Argument){"void *", POINTER, "state"});
}

ArgumentVector reset_arguments(const Interface *interface) {
    ArgumentVector arguments = integer_arguments(interface->arena, interface->state_sizes);
    add_memory_arguments(interface, &arguments);
    return arguments;
}

ArgumentVector entry_arguments(const Interface *interface, EntryKind kind) {
    Arena *arena = interface->arena;
    ArgumentVector arguments = integer_arguments(arena, interface->sizes);
    for (size_t i = 0; i < interface->inputs.count; i++)
        PUSH(arena, arguments, input_argument(arena, &interface->inputs.items[i]));
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        bool is_returned = output->is_late && kind == ENTRY_DYNAMIC;
        const char *type = arena_format(arena, is_returned ? "const %s **" : "%s *",
                                        c_type(arena, output->type->dtype));
        PUSH(arena, arguments, (Argument){type, POINTER, output->name});
        if (is_returned)
            PUSH(arena, arguments, (Argument){"int64_t *", POINTER, output->shape_name});
    }
    if (interface->has_seed)
        PUSH(arena, arguments, (Argument){"int64_t ", DTYPE_I64, "seed"});
    add_memory_arguments(interface, &arguments);
    PUSH(arena, arguments, (Argument){"void *", POINTER, "workspace"});
    if (kind == ENTRY_DYNAMIC) {
        const char *type = arena_format(arena, "%s_allocate ", interface->prefix);
        PUSH(arena, arguments, (Argument){type, POINTER, "allocate"});
        PUSH(arena, arguments, (Argument){"void *", POINTER, "allocator"});
    }
    if (kind != ENTRY_SERIAL) {
        const char *type = arena_format(arena, "%s_parallel_for ", interface->prefix);
        PUSH(arena, arguments, (Argument){type, POINTER, "parallel_for"});
        PUSH(arena, arguments, (Argument){"void *", POINTER, "pool"});
        PUSH(arena, arguments, (Argument){"int64_t ", DTYPE_I64, "thread_count"});
    }
    return arguments;
}

/* A constant string has no room for a check's details, so each becomes a question mark. */
static const char *check_message(Arena *arena, const Node *check) {
    Text text = {.arena = arena};
    debug_print_brief(&text, check->debug);
    text_append(&text, text.length ? ": " : "");
    const char *rest = node_string(check, ATTR_message);
    for (const char *hole; (hole = strstr(rest, "{}")); rest = hole + 2) {
        text_append_bytes(&text, rest, hole - rest);
        text_append(&text, "?");
    }
    text_append(&text, rest);
    return text_string(&text);
}

FailureVector list_failures(const Interface *interface) {
    static const Failure own[] = {
        {STATUS_NO_MEMORY, "NO_MEMORY", "the allocator gave no memory"},
        {STATUS_HOST_KERNEL, "KERNEL_FAILED", "a host kernel reported a failure"},
        {STATUS_BAD_SIZE, "BAD_SIZE", "a size or the thread count is out of range"},
        {STATUS_BAD_WORKSPACE, "BAD_WORKSPACE", "the workspace is NULL or not 64-byte aligned"},
        {STATUS_BAD_WEIGHTS, "BAD_WEIGHTS",
         "the weights are not this model's, or are not 64-byte aligned"},
        {STATUS_UNSUPPORTED_CPU, "UNSUPPORTED_CPU",
         "this CPU lacks instructions that the model was compiled for"},
        {STATUS_NO_SUCH_FUNCTION, "NO_SUCH_FUNCTION", "the model has no function of that name"},
        {STATUS_BAD_STATE, "BAD_STATE", "the state was not reset by this model for these sizes"},
    };
    Arena *arena = interface->arena;
    FailureVector failures = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        PUSH(arena, failures, own[i]);
    for (size_t i = 0; i < interface->schedule->checks.count; i++)
        PUSH(arena, failures,
             (Failure){(int)i + 1, NULL,
                       check_message(arena, interface->schedule->checks.items[i])});
    return failures;
}
