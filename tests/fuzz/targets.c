#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/ir_text/ir_text.h"
#include "frontend/script/script.h"
#include "frontend/tensor_file/npy.h"
#include "frontend/tensor_file/safetensors.h"
#include "frontend/torch/pickle.h"
#include "ir/print.h"
#include "support/memory.h"

typedef struct {
    Arena *arena;
    Bytes input;
    bool is_accepted; /* after which nothing may fail but a limit */
} Trial;

static bool accepts(void (*body)(void *trial), Bytes input) {
    Trial trial = {.arena = arena_create(), .input = input};
    Error *error = attempt(body, &trial);
    if (error &&
        (error->kind == ERROR_INTERNAL || (trial.is_accepted && error->kind != ERROR_LIMIT))) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
    error_destroy(error);
    arena_destroy(trial.arena);
    return !error;
}

static Bytes text_of(Arena *arena, const Unit *unit) {
    Text text = {.arena = arena};
    for (size_t i = 0; i < unit->functions.count; i++)
        verify_graph(unit->functions.items[i]->graph, false);
    print_unit(&text, unit, (PrintOptions){.all_weights = true});
    return (Bytes){(const uint8_t *)text_string(&text), text.length};
}

static void require_fixed_point(Trial *trial, const Unit *unit) {
    trial->is_accepted = true;
    Bytes first = text_of(trial->arena, unit);
    if (!first.size)
        return;
    Bytes second = text_of(trial->arena, ir_text_parse(trial->arena, "printed.ir", first).unit);
    if (first.size != second.size || memcmp(first.data, second.data, first.size) != 0)
        fail(ERROR_INTERNAL, "%s\nis read back as\n%s", first.data, second.data);
}

static void read_script(void *context) {
    static Registry *registry;
    static Arena *lasting;
    if (!lasting)
        registry = registry_create(lasting = arena_create());
    Trial *trial = context;
    require_fixed_point(trial, script_load(trial->arena, registry, "m.py", trial->input).unit);
}

static bool fuzz_script(Bytes input) {
    return accepts(read_script, input) && load_and_call("m.py", input);
}

/* Its seeds are one call of each operator of the library. */
static bool fuzz_operators(Bytes input) {
    return load_and_call("m.py", input);
}

static void read_ir_text(void *context) {
    Trial *trial = context;
    require_fixed_point(trial, ir_text_parse(trial->arena, "m.ir", trial->input).unit);
}

static bool fuzz_ir_text(Bytes input) {
    return accepts(read_ir_text, input) && load_and_call("m.ir", input);
}

static bool fuzz_onnx(Bytes input) {
    return load_and_call("m.onnx", input);
}

/* Reads the first and the last element, between which all the others lie. */
static void touch(const Tensor *tensor) {
    int64_t count = tensor_count(tensor);
    volatile uint8_t sink = 0;
    if (count)
        sink = *(uint8_t *)tensor_element(tensor, 0) +
               ((uint8_t *)tensor_element(tensor, count - 1))[dtype_size(tensor->dtype) - 1];
    (void)sink;
}

static void read_npy(void *context) {
    Trial *trial = context;
    if (!npy_has_magic(trial->input))
        fail(ERROR_INVALID, "not a .npy file");
    touch(npy_parse(trial->arena, trial->input));
}

static bool fuzz_npy(Bytes input) {
    return accepts(read_npy, input);
}

static void read_safetensors(void *context) {
    Trial *trial = context;
    const char *current;
    if (safetensors_is_index(trial->input)) {
        safetensors_parse_index(trial->arena, trial->input);
        return;
    }
    NamedTensors tensors =
        safetensors_parse(trial->arena, &(Mapping){.bytes = trial->input}, &current);
    for (size_t i = 0; i < tensors.count; i++)
        if (tensors.items[i].tensor)
            touch(tensors.items[i].tensor);
}

static bool fuzz_safetensors(Bytes input) {
    return accepts(read_safetensors, input);
}

static void touch_all(const Datum *datum) {
    if (datum->tensor)
        touch(datum->tensor);
    for (size_t i = 0; i < datum->count; i++)
        touch_all(&datum->items[i]);
}

static void read_pickle(void *context) {
    static Arena *lasting;
    static Bytes storages;
    if (!lasting)
        storages = file_map(lasting = arena_create(), TESTS_FOLDER "/torch/data/stateful.pt");
    Trial *trial = context;
    Datum tree =
        pickle_read(trial->arena, container_open(trial->arena, storages), "data/", trial->input);
    touch_all(&tree);
}

static bool fuzz_pickle(Bytes input) {
    return accepts(read_pickle, input);
}

static bool fuzz_archive(Bytes input) {
    Arena *arena = arena_create();
    bool is_accepted =
        load_and_call("m.pt2", zip_archive_has_magic(input) ? input : pack_members(arena, input));
    arena_destroy(arena);
    return is_accepted;
}

const FuzzTarget *find_target(const char *name) {
    static const FuzzTarget targets[] = {
        {"script", fuzz_script},     {"operators", fuzz_operators},
        {"ir_text", fuzz_ir_text},   {"onnx", fuzz_onnx},
        {"npy", fuzz_npy},           {"safetensors", fuzz_safetensors},
        {"pickle", fuzz_pickle},     {"pt", fuzz_archive},
        {"pt2", fuzz_archive},       {"weights", run_with_weights},
        {"cgroup", finds_cpu_quota}, {"loading", run_beside_models},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (!strcmp(name, targets[i].name))
            return &targets[i];
    return NULL;
}
