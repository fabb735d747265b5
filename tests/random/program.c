/* A random program as text and as arguments, and its meaning. */
#include "random/program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ir/dtype.h"
#include "support/memory.h"

/* SplitMix64. */
uint64_t random_next(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

size_t random_below(uint64_t *state, size_t limit) {
    return limit ? random_next(state) % limit : 0;
}

double random_fraction(uint64_t *state) {
    return (double)(int64_t)random_next(state) * 0x1p-63;
}

void must(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    exit(EXIT_FAILURE);
}

static void destroy_value(void *value) {
    irjit_value_destroy(value);
}

irjit_value *hold_value(Arena *arena, irjit_value *value) {
    arena_defer(arena, destroy_value, value);
    return value;
}

typedef struct {
    char *start;
    size_t bytes;
} Mapping;

static void unmap(void *resource) {
    const Mapping *mapping = resource;
    munmap(mapping->start, mapping->bytes);
}

void *guarded_memory(Arena *arena, size_t bytes, bool guards_start) {
    size_t page = getpagesize();
    size_t usable = bytes + -bytes % page;
    Mapping *mapping = NEW(arena, Mapping);
    mapping->bytes = usable + 2 * page;
    mapping->start = mmap(NULL, mapping->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping->start == MAP_FAILED)
        fail_out_of_memory();
    arena_defer(arena, unmap, mapping);
    mprotect(mapping->start + page, usable, PROT_READ | PROT_WRITE);
    return memset(mapping->start + page + (guards_start ? 0 : usable - bytes), 0xff, bytes);
}

irjit_value *guarded_tensor(Arena *arena, const RandomProgram *program, irjit_dtype dtype, int rank,
                            const int64_t *sizes) {
    size_t bytes = irjit_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++)
        bytes *= sizes[axis];
    void *data = guarded_memory(arena, bytes, program->seed % 4 == 0);
    irjit_value *tensor;
    must(irjit_tensor_wrap(NULL, dtype, rank, sizes, NULL, data, NULL, NULL, &tensor));
    return hold_value(arena, tensor);
}

Element element_at(const irjit_value *tensor, size_t position) {
    DType dtype = (DType)irjit_tensor_dtype(tensor);
    const char *place = (char *)irjit_tensor_data(tensor) + position * dtype_size(dtype);
    return dtype_is_float(dtype) ? (Element)element_as_real(dtype, place)
                                 : (Element)element_as_integer(dtype, place);
}

const char *input_type_text(Arena *arena, const RandomProgram *program, size_t index,
                            bool is_symbolic) {
    const RandomInput *input = &program->inputs[index];
    Text text = {.arena = arena};
    text_format(&text, "%s[", irjit_dtype_name(input->dtype));
    for (int axis = 0; axis < input->rank; axis++) {
        int symbol = input->symbols[axis];
        text_append(&text, axis ? "," : "");
        if (symbol != NO_SYMBOL && is_symbolic)
            text_format(&text, "n%d", symbol);
        else
            text_format(&text, "%ld",
                        symbol == NO_SYMBOL ? input->sizes[axis] : program->symbols[0][symbol]);
    }
    text_append(&text, "]");
    return text.data;
}

const char *program_text(Arena *arena, const RandomProgram *program) {
    Text text = {.arena = arena};
    text_append(&text, "import torch\nimport torch.nn.functional as F\n\ndef main(");
    for (size_t i = 0; i < program->input_count; i++)
        text_format(&text, "x%zu, ", i);
    text_append(&text, "k: int, s: float):\n");
    if (program->differentiates)
        text_append(&text, "    x0 = x0.detach().requires_grad_()\n");
    for (size_t i = 0; i < program->statement_count; i++) {
        const char *statement = program->statements[i];
        for (const char *c = statement; *c; c++) {
            text_append(&text, c == statement || c[-1] == '\n' ? "    " : "");
            text_append_bytes(&text, c, 1);
        }
        text_append(&text, *statement ? "\n" : "");
    }
    text_append(&text, "    return ");
    for (size_t i = 0; i < program->output_count; i++)
        text_format(&text, "%s%s.detach(),", i ? " " : "", program->outputs[i]);
    text_append(&text, "\n");
    return text_string(&text);
}

static double random_real(uint64_t *state, Fill fill) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
    if (fill == FILL_EXTREMES && random_below(state, 12) == 0)
        return extremes[random_below(state, COUNT_OF(extremes))];
    if (fill == FILL_QUARTERS)
        return ((double)random_below(state, 25) - 12) / 4;
    return 2 * random_fraction(state);
}

static irjit_value *make_input(Arena *arena, const RandomProgram *program, size_t index,
                               int binding) {
    const RandomInput *input = &program->inputs[index];
    int64_t sizes[MAX_AXES];
    for (int axis = 0; axis < input->rank; axis++)
        sizes[axis] = input->symbols[axis] == NO_SYMBOL
                          ? input->sizes[axis]
                          : program->symbols[binding][input->symbols[axis]];
    irjit_value *tensor = guarded_tensor(arena, program, input->dtype, input->rank, sizes);
    DType dtype = (DType)input->dtype;
    uint64_t state = program->seed * MAX_INPUTS + index;
    char *element = irjit_tensor_data(tensor);
    for (size_t i = irjit_value_count(tensor); i > 0; i--, element += dtype_size(dtype)) {
        if (dtype_is_float(dtype)) {
            element_from_real(dtype, element, jitter(dtype, random_real(&state, input->fill)));
        } else if (input->fill == FILL_EXTREMES && dtype_size(dtype) < sizeof(int64_t)) {
            element_from_integer(dtype, element, (int64_t)random_next(&state));
        } else {
            element_from_integer(dtype, element,
                                 dtype == DTYPE_BOOL ? (int64_t)random_below(&state, 2)
                                                     : (int64_t)random_below(&state, 15) - 5);
        }
    }
    return tensor;
}

irjit_value **program_arguments(Arena *arena, const RandomProgram *program, int binding) {
    size_t count = program->input_count;
    irjit_value **arguments = NEW_ARRAY(arena, irjit_value *, count + 2);
    for (size_t i = 0; i < count; i++)
        arguments[i] = make_input(arena, program, i, binding);
    must(irjit_int_create(NULL, (int64_t)((program->seed / 4 + binding) % 5), &arguments[count]));
    must(irjit_float_create(NULL, binding ? -1.5 : 0.75, &arguments[count + 1]));
    hold_value(arena, arguments[count]);
    hold_value(arena, arguments[count + 1]);
    return arguments;
}

Outcome outcome_of_error(Arena *arena, irjit_error *error) {
    Outcome outcome = {.error = arena_string(arena, irjit_error_message(error)),
                       .error_kind = irjit_error_get_kind(error)};
    irjit_error_destroy(error);
    return outcome;
}

/* Sizes other than the generator's can make a broadcast too large to wait for. */
static void *allocate_modestly(void *context, size_t size, size_t alignment) {
    enum { LARGEST_ALLOCATION = 1 << 27 };
    (void)context;
    return size > LARGEST_ALLOCATION ? NULL : aligned_alloc(alignment, size + -size % alignment);
}

static void release(void *context, void *memory) {
    (void)context;
    free(memory);
}

Outcome run_reference(Arena *arena, const RandomProgram *program, int binding) {
    static irjit_engine *engine;
    irjit_engine_options options = {.size = sizeof options,
                                    .interpret = true,
                                    .cache_folder = "",
                                    .allocate = allocate_modestly,
                                    .release = release};
    if (!engine)
        must(irjit_engine_create(&options, &engine));
    const char *text = program_text(arena, program);
    irjit_value **arguments = program_arguments(arena, program, binding);
    irjit_module *module = NULL;
    irjit_function *function = NULL;
    irjit_value *result = NULL;
    irjit_error *error = irjit_module_parse(engine, "program.py", text, strlen(text), &module);
    if (!error)
        error = irjit_function_create(module, NULL, &function);
    if (!error)
        error = irjit_call(function, arguments, program->input_count + 2, NULL, &result);
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    if (error)
        return outcome_of_error(arena, error);
    hold_value(arena, result);
    Outcome outcome = {0};
    for (size_t i = 0; i < program->output_count; i++) {
        irjit_value *item = irjit_value_item(result, i);
        must(irjit_tensor_convert(NULL, item, irjit_tensor_dtype(item), &item));
        outcome.tensors[outcome.count++] = hold_value(arena, item);
    }
    for (size_t i = 0; i < program->input_count; i++)
        outcome.tensors[outcome.count++] = arguments[i];
    return outcome;
}
