/* One program by the reference loops, the JIT and an object file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "random/program.h"
#include "support/file.h"
#include "support/memory.h"

typedef struct {
    Arena *arena;
    const RandomProgram *program;
    Tally *tally;
    irjit_engine *engine;
    Reference references[2];
    bool allowances[ALLOWANCE_COUNT];
} Check;

static bool disagree(const Check *check, const char *way, int binding, const char *what) {
    snprintf(check->tally->disagreement, sizeof check->tally->disagreement, "%s, binding %d: %s",
             way, binding, what);
    return false;
}

static bool allow(Check *check, Allowance allowance, const char *reason) {
    check->allowances[allowance] = true;
    if (getenv("IRJIT_SHOW_ALLOWANCES"))
        printf("seed %lu: %.*s\n", check->program->seed, (int)strcspn(reason, "\n"), reason);
    return true;
}

static bool agrees(Check *check, const char *way, int binding, const Outcome *actual) {
    Reference *reference = &check->references[binding];
    if (actual->error_kind == IRJIT_ERROR_INTERNAL)
        return disagree(check, way, binding, actual->error);
    check->tally->comparisons++;
    const char *difference = NULL;
    switch (judge(reference, actual, &difference)) {
    case VERDICT_AGREES:
        return true;
    case VERDICT_WITHIN_ROUNDING:
        return allow(check, ALLOWANCE_ROUNDING, difference);
    case VERDICT_UNSTABLE:
        return allow(check, ALLOWANCE_UNSTABLE, difference);
    default:
        return disagree(check, way, binding, difference);
    }
}

static const char *safetensors_dtype(Arena *arena, irjit_dtype dtype) {
    char *name = arena_string(arena, irjit_dtype_name(dtype));
    for (char *c = name; *c; c++)
        *c = (char)(*c >= 'a' ? *c - 'a' + 'A' : *c);
    return name;
}

/* Returns false if there are none. */
static bool write_weights(const Check *check, const char *path) {
    const RandomProgram *program = check->program;
    irjit_value **arguments = program_arguments(check->arena, program, 0);
    Bytes parts[MAX_INPUTS + 2];
    size_t count = 2;
    size_t offset = 0;
    Text header = {.arena = check->arena};
    for (size_t i = 0; i < program->input_count; i++) {
        irjit_dtype dtype = program->inputs[i].dtype;
        if (!program->inputs[i].is_weight)
            continue;
        size_t bytes = irjit_value_count(arguments[i]) * irjit_dtype_size(dtype);
        text_format(&header,
                    "%s\"x%zu\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                    header.length ? "," : "{", i, safetensors_dtype(check->arena, dtype),
                    strchr(type_text(check->arena, arguments[i]), '['), offset, offset + bytes);
        parts[count++] = (Bytes){irjit_tensor_data(arguments[i]), bytes};
        offset += bytes;
    }
    text_append(&header, "}");
    parts[0] = (Bytes){(const uint8_t *)&header.length, sizeof header.length};
    parts[1] = (Bytes){(const uint8_t *)header.data, header.length};
    if (count > 2)
        file_write(path, parts, count);
    return count > 2;
}

static void destroy_function(void *function) {
    irjit_function_destroy(function);
}

typedef enum { SHAPES_OPEN, SHAPES_FIXED, SHAPES_SYMBOLIC } Shapes;

static irjit_function *create_function(const Check *check, Shapes kind) {
    const RandomProgram *program = check->program;
    const char *text = program_text(check->arena, program);
    irjit_module *module;
    must(irjit_module_parse(check->engine, "program.py", text, strlen(text), &module));
    if (write_weights(check, "weights.safetensors"))
        must(irjit_module_load_weights(module, "weights.safetensors"));
    const char *shapes[MAX_INPUTS];
    irjit_function_options options = {.size = sizeof options, .shapes = shapes};
    for (size_t i = 0; kind != SHAPES_OPEN && i < program->input_count; i++)
        if (!program->inputs[i].is_weight)
            shapes[options.shape_count++] =
                arena_format(check->arena, "x%zu=%s", i,
                             input_type_text(check->arena, program, i, kind == SHAPES_SYMBOLIC));
    irjit_function *function;
    must(irjit_function_create(module, &options, &function));
    irjit_module_destroy(module);
    arena_defer(check->arena, destroy_function, function);
    return function;
}

/* The outputs have the types of `model`'s, unless that failed. */
static Outcome run_jit(const Check *check, irjit_function *function, int binding,
                       const Outcome *model) {
    const RandomProgram *program = check->program;
    irjit_value **inputs = program_arguments(check->arena, program, binding);
    irjit_value *arguments[MAX_INPUTS + 2];
    size_t count = 0;
    for (size_t i = 0; i < program->input_count + 2; i++)
        if (i >= program->input_count || !program->inputs[i].is_weight)
            arguments[count++] = inputs[i];
    irjit_value *outputs[MAX_OUTPUTS] = {0};
    irjit_call_options options = {
        .size = sizeof options, .outputs = outputs, .output_count = program->output_count};
    for (size_t i = 0; i < model->count && i < program->output_count; i++) {
        const irjit_value *tensor = model->tensors[i];
        outputs[i] = guarded_tensor(check->arena, program, irjit_tensor_dtype(tensor),
                                    irjit_tensor_rank(tensor), irjit_tensor_sizes(tensor));
    }
    irjit_value *result;
    irjit_error *error = irjit_call(function, arguments, count, &options, &result);
    if (error)
        return outcome_of_error(check->arena, error);
    hold_value(check->arena, result);
    Outcome outcome = {0};
    for (size_t i = 0; i < program->output_count; i++)
        outcome.tensors[outcome.count++] = outputs[i] ? outputs[i] : irjit_value_item(result, i);
    for (size_t i = 0; i < program->input_count; i++)
        outcome.tensors[outcome.count++] = inputs[i];
    return outcome;
}

static irjit_statistics statistics_of(const Check *check) {
    irjit_statistics statistics = {.size = sizeof statistics};
    irjit_engine_statistics(check->engine, &statistics);
    return statistics;
}

/* The second call has other sizes, and so gets a symbolic plan. */
static bool check_jit(Check *check, int bindings) {
    irjit_function *function = create_function(check, SHAPES_OPEN);
    irjit_statistics before = statistics_of(check);
    for (int binding = 0; binding < bindings; binding++) {
        int64_t interpreted = statistics_of(check).interpreted_calls;
        Outcome outcome = run_jit(check, function, binding, &check->references[binding].expected);
        /* Rounding may have decided on another shape. */
        if (outcome.error && strstr(outcome.error, "the tensor given for"))
            outcome = run_jit(check, function, binding, &(Outcome){0});
        if (!agrees(check, "the JIT", binding, &outcome))
            return false;
        irjit_statistics after = statistics_of(check);
        if (!outcome.error &&
            (after.interpreted_calls > interpreted || after.compilations == before.compilations))
            allow(check, ALLOWANCE_INTERPRETED, "the JIT interpreted it");
    }
    return true;
}

/* Some operators do not look at their other operands when one is empty. */
static bool is_valid_only_if_empty(const Check *check, int binding) {
    RandomProgram filled = *check->program;
    for (int i = 0; i < SYMBOL_COUNT; i++)
        filled.symbols[binding][i] += filled.symbols[binding][i] ? 0 : 7;
    return run_reference(check->arena, &filled, binding).error;
}

/* An object assumes, and checks, that a symbolic size neither broadcasts nor changes a rank or the
 * length of a list. */
static bool breaks_an_assumption(const Check *check, int binding, const Outcome *outcome) {
    static const char *const signs[] = {"broadcast", "expand", "was compiled for sizes"};
    if (outcome->error_kind != IRJIT_ERROR_INVALID || check->references[binding].expected.error)
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(outcome->error, signs[i]))
            return true;
    return is_valid_only_if_empty(check, binding);
}

/* The checks by which an object says that it cannot give PyTorch's answer to this call. */
static bool is_declined(const Outcome *outcome) {
    return outcome->error && (strstr(outcome->error, "was compiled for") ||
                              strstr(outcome->error, "at these sizes would be a view"));
}

static bool check_imports(const Check *check, const char *way) {
    const char *name = foreign_import(check->arena, "net.o");
    return !name || disagree(check, way, 0, arena_format(check->arena, "it imports %s", name));
}

static bool check_object(Check *check, bool is_symbolic, const char *cpu) {
    const char *way =
        arena_format(check->arena, "a %s object for %s", is_symbolic ? "symbolic" : "fixed", cpu);
    irjit_function *function = create_function(check, is_symbolic ? SHAPES_SYMBOLIC : SHAPES_FIXED);
    irjit_compile_options options = {.size = sizeof options, .path = "net.o", .cpu = cpu};
    irjit_error *error = irjit_compile(function, NULL, 0, &options);
    if (error) {
        Outcome outcome = outcome_of_error(check->arena, error);
        if (outcome.error_kind == IRJIT_ERROR_UNSUPPORTED ||
            (is_symbolic && breaks_an_assumption(check, 0, &outcome)))
            return allow(check, ALLOWANCE_REFUSED, outcome.error);
        return agrees(check, way, 0, &outcome);
    }
    if (!check_imports(check, way))
        return false;
    CompiledModel *model = load_compiled(check->arena, "net.o", "net.h");
    for (int binding = 0; binding <= is_symbolic; binding++) {
        Outcome outcome = run_compiled(check->arena, model, check->program, binding,
                                       &check->references[0].expected);
        if (outcome.error_kind == IRJIT_ERROR_LIMIT || is_declined(&outcome) ||
            (is_symbolic && breaks_an_assumption(check, binding, &outcome)))
            allow(check, ALLOWANCE_REFUSED, outcome.error);
        else if (!agrees(check, way, binding, &outcome))
            return false;
    }
    return true;
}

/* This code cannot run here, but it must compile, and import nothing more. */
static bool check_aarch64(Check *check) {
    irjit_function *function = create_function(check, SHAPES_SYMBOLIC);
    irjit_compile_options options = {.size = sizeof options, .path = "net.o", .target = "aarch64"};
    irjit_error *error = irjit_compile(function, NULL, 0, &options);
    if (!error)
        return check_imports(check, "an object for AArch64");
    Outcome outcome = outcome_of_error(check->arena, error);
    return outcome.error_kind != IRJIT_ERROR_INTERNAL ||
           disagree(check, "an object for AArch64", 0, outcome.error);
}

static bool check_every_way(Check *check, const char *const *cpus, size_t cpu_count) {
    for (size_t layout = 0; layout < LAYOUT_COUNT; layout++) {
        check->engine = engine_for(layout, false);
        if (!check_jit(check, 2))
            return false;
    }
    for (size_t i = 0; i < cpu_count; i++)
        if (!check_object(check, false, cpus[i]) || !check_object(check, true, cpus[i]))
            return false;
    return true;
}

/* This machine's own layout and CPU get the most turns. */
static bool check_some_ways(Check *check, const char *const *cpus, size_t cpu_count) {
    uint64_t state = ~check->program->seed;
    size_t layout = random_below(&state, LAYOUT_COUNT + 2);
    bool is_strict = random_below(&state, 8) == 0;
    check->engine = engine_for(layout < LAYOUT_COUNT ? layout : LAYOUT_COUNT - 1, is_strict);
    int bindings = random_below(&state, 4) ? 1 : 2;
    bool is_symbolic = random_below(&state, 3);
    const char *cpu = cpus[random_below(&state, cpu_count + 1) % cpu_count];
    return check_jit(check, bindings) && check_object(check, is_symbolic, cpu) &&
           (random_below(&state, 16) || check_aarch64(check));
}

static bool check_ways(Check *check) {
    for (int binding = 0; binding < 2; binding++) {
        Outcome expected = run_reference(check->arena, check->program, binding);
        check->references[binding] = (Reference){.arena = check->arena,
                                                 .program = check->program,
                                                 .binding = binding,
                                                 .expected = expected};
        if (expected.error_kind == IRJIT_ERROR_INTERNAL)
            return disagree(check, "the reference", binding, expected.error);
        if (expected.error && (!binding || expected.error_kind == IRJIT_ERROR_MEMORY))
            return allow(check, ALLOWANCE_SKIPPED, expected.error);
    }
    const char *const *cpus;
    size_t cpu_count = runnable_cpus(check->arena, &cpus);
    return (check->program->tries_every_way ? check_every_way : check_some_ways)(check, cpus,
                                                                                 cpu_count);
}

void remove_program_files(void) {
    unlink("net.o");
    unlink("net.h");
    unlink("weights.safetensors");
}

bool check_program(const RandomProgram *program, Tally *tally) {
    Check check = {.arena = arena_create(), .program = program, .tally = tally};
    tally->programs++;
    bool is_right = check_ways(&check);
    for (int i = 0; i < ALLOWANCE_COUNT; i++)
        tally->allowances[i] += check.allowances[i];
    arena_destroy(check.arena);
    remove_program_files();
    return is_right;
}
