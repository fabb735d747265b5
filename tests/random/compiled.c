/* Calls what irjit_compile wrote, in this process. The header says which arguments a function
 * takes. All but `s` are words, and both ABIs let a caller pass more words than are used. */
#include <elf.h>
#include <string.h>

#include "codegen/loader.h"
#include "random/program.h"
#include "support/map.h"
#include "support/vector.h"

enum { MAX_WORDS = 32, MAX_RANK = 16, MOST_THREADS = 3, MOST_WORKSPACE_BYTES = 1 << 29 };

struct CompiledModel {
    Loader *loader;
    const char *header;
};

const char *foreign_import(Arena *arena, const char *object_path) {
    static const char allowed[] = " memcpy memmove memset sin sinf cos cosf pow fmod fmodf ";
    const uint8_t *object = file_map(arena, object_path).data;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(object + header->e_shoff);
    const Elf64_Shdr *table = sections;
    while (table->sh_type != SHT_SYMTAB)
        table++;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(object + table->sh_offset);
    for (size_t i = 1; i < table->sh_size / sizeof *symbols; i++) {
        const char *name =
            (const char *)object + sections[table->sh_link].sh_offset + symbols[i].st_name;
        if (symbols[i].st_shndx == SHN_UNDEF && !strstr(allowed, arena_format(arena, " %s ", name)))
            return name;
    }
    return NULL;
}

CompiledModel *load_compiled(Arena *arena, const char *object_path, const char *header_path) {
    CompiledModel *model = NEW(arena, CompiledModel);
    Bytes header = file_map(arena, header_path);
    model->header = arena_substring(arena, (const char *)header.data, header.size);
    model->loader = loader_create(arena, file_map(arena, object_path));
    return model;
}

typedef struct {
    Arena *arena;
    const CompiledModel *model;
    const RandomProgram *program;
    Map words; /* by the argument's name */
    double real;
} Caller;

static void set_word(Caller *caller, const char *name, intptr_t word) {
    map_put_string(caller->arena, &caller->words, name,
                   COPY_ARRAY(caller->arena, intptr_t, &word, 1));
}

static const char *find_declaration(const Caller *caller, const char *function) {
    return strstr(caller->model->header, arena_format(caller->arena, "%s(", function));
}

typedef struct {
    const char *name;
    bool is_returned; /* a pointer to a pointer */
} Parameter;

typedef VECTOR(Parameter) Parameters;

static Parameters read_parameters(const Caller *caller, const char *function) {
    Parameters parameters = {0};
    for (const char *end = strchr(find_declaration(caller, function), '('); *end != ')';) {
        end += 1 + strcspn(end + 1, ",)");
        const char *name = end;
        while (!strchr(" *(", name[-1]))
            name--;
        if (name[-1] != '(')
            PUSH(caller->arena, parameters,
                 (Parameter){arena_substring(caller->arena, name, end - name), name[-2] == '*'});
    }
    return parameters;
}

#define EIGHT(type) type, type, type, type, type, type, type, type
#define EIGHT_FROM(w) (w)[0], (w)[1], (w)[2], (w)[3], (w)[4], (w)[5], (w)[6], (w)[7]
typedef intptr_t (*Entry)(double, EIGHT(intptr_t), EIGHT(intptr_t), EIGHT(intptr_t),
                          EIGHT(intptr_t));

static intptr_t call(const Caller *caller, const char *function) {
    intptr_t words[MAX_WORDS] = {0};
    size_t count = 0;
    Parameters parameters = read_parameters(caller, function);
    for (size_t i = 0; i < parameters.count; i++)
        if (strcmp(parameters.items[i].name, "s") != 0)
            words[count++] = *(intptr_t *)map_get_string(&caller->words, parameters.items[i].name);
    Entry entry = (Entry)loader_find(caller->model->loader, function);
    return entry(caller->real, EIGHT_FROM(words), EIGHT_FROM(words + 8), EIGHT_FROM(words + 16),
                 EIGHT_FROM(words + 24));
}

static void run_backwards(void *pool, irjit_task task, void *argument, int64_t count) {
    (void)pool;
    while (count--)
        task(argument, count);
}

static void *allocate(void *arena, int64_t slot, size_t bytes) {
    (void)slot;
    return guarded_memory(arena, bytes + -bytes % 64, false);
}

static int query_shape(Caller *caller, const char *function, size_t output, int64_t *shape) {
    set_word(caller, "output_index", (intptr_t)output);
    set_word(caller, "shape", (intptr_t)shape);
    return (int)call(caller, function);
}

static void set_inputs(Caller *caller, irjit_value *const *arguments, int binding) {
    const RandomProgram *program = caller->program;
    for (int i = 0; i < SYMBOL_COUNT; i++)
        set_word(caller, arena_format(caller->arena, "n%d", i), program->symbols[binding][i]);
    for (size_t i = 0; i < program->input_count; i++)
        set_word(caller, arena_format(caller->arena, "x%zu", i),
                 (intptr_t)irjit_tensor_data(arguments[i]));
    set_word(caller, "k", irjit_value_int(arguments[program->input_count]));
    caller->real = irjit_value_float(arguments[program->input_count + 1]);
    set_word(caller, "allocate", (intptr_t)allocate);
    set_word(caller, "allocator", (intptr_t)caller->arena);
    set_word(caller, "parallel_for", (intptr_t)run_backwards);
    set_word(caller, "pool", 0);
    set_word(caller, "thread_count", (intptr_t)(1 + (program->seed + binding) % MOST_THREADS));
}

static irjit_dtype output_dtype(const Outcome *expected, size_t output) {
    return irjit_tensor_dtype(expected->tensors[output]);
}

/* Outputs follow `s`. `data` gets the address of each, now or from the call. */
static void set_outputs(Caller *caller, const char *entry, const Outcome *expected, void **data) {
    Parameters parameters = read_parameters(caller, entry);
    const Parameter *parameter = parameters.items;
    while (strcmp(parameter++->name, "s") != 0)
        continue;
    for (size_t i = 0; i < caller->program->output_count; i++, parameter++) {
        int64_t *shape = NEW_ARRAY(caller->arena, int64_t, MAX_RANK);
        int rank = query_shape(caller, "net_output_shape", i, shape);
        if (parameter->is_returned) {
            set_word(caller, parameter->name, (intptr_t)&data[i]);
            set_word(caller, (++parameter)->name, (intptr_t)shape);
            continue;
        }
        data[i] = irjit_tensor_data(
            guarded_tensor(caller->arena, caller->program, output_dtype(expected, i), rank, shape));
        set_word(caller, parameter->name, (intptr_t)data[i]);
    }
}

Outcome run_compiled(Arena *arena, CompiledModel *model, const RandomProgram *program, int binding,
                     const Outcome *expected) {
    Caller caller = {.arena = arena, .model = model, .program = program};
    irjit_value **arguments = program_arguments(arena, program, binding);
    set_inputs(&caller, arguments, binding);
    size_t bytes = call(&caller, "net_parallel_workspace_size");
    for (int i = 0; bytes == SIZE_MAX && i < SYMBOL_COUNT; i++)
        if (!program->symbols[binding][i] && strstr(model->header, "    at least 1\n"))
            return (Outcome){.error = "the header rules out sizes of 0",
                             .error_kind = IRJIT_ERROR_LIMIT};
    if (bytes == SIZE_MAX)
        return (Outcome){.error = "a size is out of range", .error_kind = IRJIT_ERROR_INVALID};
    if (bytes > MOST_WORKSPACE_BYTES)
        return (Outcome){.error = "the workspace is too large", .error_kind = IRJIT_ERROR_LIMIT};
    set_word(&caller, "workspace", (intptr_t)guarded_memory(arena, bytes, program->seed % 4 == 0));
    bool is_dynamic = !find_declaration(&caller, "net_run_parallel") ||
                      (binding && find_declaration(&caller, "net_run_dynamic"));
    const char *entry = is_dynamic ? "net_run_dynamic" : "net_run_parallel";
    void *data[MAX_OUTPUTS] = {0};
    set_outputs(&caller, entry, expected, data);
    int status = (int)call(&caller, entry);
    set_word(&caller, "status", status);
    if (status)
        return (Outcome){.error = arena_string(arena, (const char *)call(&caller, "net_error")),
                         .error_kind = status > 0 ? IRJIT_ERROR_INVALID : IRJIT_ERROR_INTERNAL};

    Outcome outcome = {0};
    const char *query =
        find_declaration(&caller, "net_result_shape") ? "net_result_shape" : "net_output_shape";
    for (size_t i = 0; i < program->output_count; i++) {
        int64_t shape[MAX_RANK];
        int rank = query_shape(&caller, query, i, shape);
        irjit_value *tensor;
        must(irjit_tensor_wrap(NULL, output_dtype(expected, i), rank, shape, NULL, data[i], NULL,
                               NULL, &tensor));
        outcome.tensors[outcome.count++] = hold_value(arena, tensor);
    }
    for (size_t i = 0; i < program->input_count; i++)
        outcome.tensors[outcome.count++] = arguments[i];
    return outcome;
}
