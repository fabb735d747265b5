/* One program by the reference loops, the JIT and an object file.
 *
 * Integers must be equal and floats close. But floor, argmax or a cancellation can turn a last
 * place into any difference. So before one is reported, the reference runs again with random errors
 * of a few last places in each step, and an element may then be as far off as those move it. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "ir/dtype.h"
#include "random/program.h"
#include "support/file.h"
#include "support/memory.h"
#include "support/vector.h"

enum {
    FEWEST_JITTERED_RUNS = 6,
    MOST_JITTERED_RUNS = 384,
    SPREAD_FACTOR = 4,
    HUGE_QUOTIENT = 100000
};

typedef VECTOR(Outcome) Outcomes;

typedef struct {
    Arena *arena;
    const RandomProgram *program;
    Tally *tally;
    Outcome expected[2];
    Outcomes jittered[2];
} Check;

static bool disagree(const Check *check, const char *way, int binding, const char *what) {
    snprintf(check->tally->disagreement, sizeof check->tally->disagreement, "%s, binding %d: %s",
             way, binding, what);
    return false;
}

static const char *describe(Arena *arena, const irjit_value *tensor) {
    Text text = {.arena = arena};
    text_format(&text, "%s[", irjit_dtype_name(irjit_tensor_dtype(tensor)));
    for (int axis = 0; axis < irjit_tensor_rank(tensor); axis++)
        text_format(&text, "%s%ld", axis ? "," : "", irjit_tensor_sizes(tensor)[axis]);
    text_append(&text, "]");
    return text.data;
}

static bool same_type(Arena *arena, const irjit_value *a, const irjit_value *b) {
    return !strcmp(describe(arena, a), describe(arena, b));
}

static double distance(double a, double b) {
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static void jitter_runs(Check *check, int binding, size_t count) {
    Outcomes *runs = &check->jittered[binding];
    struct itimerval time_left; /* these runs are no sign of a hang */
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, &time_left);
    jitter_state = runs->count + 1;
    jitter_spreads_nan = !is_strict(check->program);
    while (runs->count < count) {
        Outcome outcome = run_reference(check->arena, check->program, binding);
        PUSH(check->arena, *runs, outcome);
    }
    jitter_state = 0;
    setitimer(ITIMER_VIRTUAL, &time_left, NULL);
}

/* Whether rounding can change what fails, or the shape of a result. */
static bool is_chaotic(Check *check, int binding) {
    const Outcome *expected = &check->expected[binding];
    const Outcome *runs = check->jittered[binding].items;
    for (size_t run = 0; run < check->jittered[binding].count; run++) {
        if (!runs[run].error != !expected->error)
            return true;
        for (size_t i = 0; i < expected->count; i++)
            if (!same_type(check->arena, runs[run].tensors[i], expected->tensors[i]))
                return true;
    }
    return false;
}

static double spread(const Outcomes *runs, size_t index, size_t position, double expected) {
    double widest = 0;
    for (size_t run = 0; run < runs->count; run++)
        widest =
            fmax(widest, distance(element_at(runs->items[run].tensors[index], position), expected));
    return widest;
}

static double relative_tolerance(const irjit_value *tensor) {
    DType dtype = (DType)irjit_tensor_dtype(tensor);
    return !dtype_is_float(dtype) ? 0 : dtype == DTYPE_F64 ? 1e-14 : 2e-6;
}

static double largest_magnitude(const irjit_value *tensor) {
    double largest = 0;
    for (size_t i = 0; i < irjit_value_count(tensor); i++)
        if (isfinite(element_at(tensor, i)))
            largest = fmax(largest, fabs(element_at(tensor, i)));
    return largest;
}

/* Returns what differs, or NULL. `runs` may be NULL. */
static const char *compare_tensors(Arena *arena, const irjit_value *actual,
                                   const irjit_value *expected, const Outcomes *runs,
                                   size_t index) {
    if (!same_type(arena, actual, expected))
        return arena_format(arena, "tensor %zu is %s, not %s", index, describe(arena, actual),
                            describe(arena, expected));
    /* Below the least normal number, a last place no longer shrinks. */
    double least = irjit_tensor_dtype(expected) == IRJIT_F64 ? DBL_MIN : FLT_MIN;
    double scale = fmax(fmin(largest_magnitude(expected), 100), least);
    for (size_t i = 0; i < irjit_value_count(expected); i++) {
        double got = element_at(actual, i);
        double wanted = element_at(expected, i);
        /* The reference sums f32 in f64, so its partial sums do not overflow. */
        if (runs && isinf(got) && irjit_tensor_dtype(expected) == IRJIT_F32 && isfinite(wanted) &&
            fabs(wanted) > FLT_MAX / 8 && got * wanted > 0)
            continue;
        /* A divisor that cancels to nothing gives infinity for a huge value with no sure digit. */
        bool is_pole = runs && isinf(got) && isfinite(wanted) && fabs(wanted) > HUGE_QUOTIENT;
        double apart = is_pole ? fabs(wanted) : distance(got, wanted);
        double slack =
            relative_tolerance(expected) * fmax(scale, isfinite(wanted) ? fabs(wanted) : 0);
        if (apart > slack &&
            (!runs || apart > slack + SPREAD_FACTOR * spread(runs, index, i, wanted)))
            return arena_format(arena, "tensor %zu, %s, has %.9g at %zu, not %.9g", index,
                                describe(arena, actual), got, i, wanted);
    }
    return NULL;
}

static const char *find_difference(Arena *arena, const Outcome *actual, const Outcome *expected,
                                   const Outcomes *runs) {
    if (!actual->error != !expected->error)
        return actual->error ? arena_format(arena, "it failed with %s", actual->error)
                             : arena_format(arena, "it did not fail with %s", expected->error);
    const char *difference = NULL;
    for (size_t i = 0; i < expected->count && !difference; i++)
        difference = compare_tensors(arena, actual->tensors[i], expected->tensors[i], runs, i);
    return difference;
}

/* Compiled code may give zeros instead: see docs/language.md. */
static bool has_no_gradient(const char *error) {
    return strstr(error, "the output does not require a gradient") ||
           strstr(error, "the outputs do not depend on");
}

static bool agrees(Check *check, const char *way, int binding, const Outcome *actual) {
    const Outcome *expected = &check->expected[binding];
    if (actual->error_kind == IRJIT_ERROR_INTERNAL)
        return disagree(check, way, binding, actual->error);
    if (expected->error && !actual->error && has_no_gradient(expected->error))
        return true;
    check->tally->comparisons++;
    const char *difference = find_difference(check->arena, actual, expected, NULL);
    if (!difference)
        return true;
    for (size_t count = FEWEST_JITTERED_RUNS; difference && count <= MOST_JITTERED_RUNS;
         count *= 4) {
        jitter_runs(check, binding, count);
        difference = is_chaotic(check, binding) ? NULL
                                                : find_difference(check->arena, actual, expected,
                                                                  &check->jittered[binding]);
    }
    check->tally->excused += !difference;
    return !difference || disagree(check, way, binding, difference);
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
                    strchr(describe(check->arena, arguments[i]), '['), offset, offset + bytes);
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

static const char *shape_text(Arena *arena, const RandomProgram *program, size_t index,
                              bool is_symbolic) {
    const RandomInput *input = &program->inputs[index];
    Text text = {.arena = arena};
    text_format(&text, "x%zu=%s[", index, irjit_dtype_name(input->dtype));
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

static void destroy_function(void *function) {
    irjit_function_destroy(function);
}

typedef enum { SHAPES_OPEN, SHAPES_FIXED, SHAPES_SYMBOLIC } Shapes;

static irjit_function *create_function(const Check *check, Shapes kind) {
    const RandomProgram *program = check->program;
    const char *text = program_text(check->arena, program);
    irjit_module *module;
    must(irjit_module_parse(engine_for(program), "program.py", text, strlen(text), &module));
    if (write_weights(check, "weights.safetensors"))
        must(irjit_module_load_weights(module, "weights.safetensors"));
    const char *shapes[MAX_INPUTS];
    irjit_function_options options = {.size = sizeof options, .shapes = shapes};
    for (size_t i = 0; kind != SHAPES_OPEN && i < program->input_count; i++)
        if (!program->inputs[i].is_weight)
            shapes[options.shape_count++] =
                shape_text(check->arena, program, i, kind == SHAPES_SYMBOLIC);
    irjit_function *function;
    must(irjit_function_create(module, &options, &function));
    irjit_module_destroy(module);
    arena_defer(check->arena, destroy_function, function);
    return function;
}

static Outcome run_jit(const Check *check, irjit_function *function, int binding) {
    const RandomProgram *program = check->program;
    const Outcome *expected = &check->expected[binding];
    irjit_value **inputs = program_arguments(check->arena, program, binding);
    irjit_value *arguments[MAX_INPUTS + 2];
    size_t count = 0;
    for (size_t i = 0; i < program->input_count + 2; i++)
        if (i >= program->input_count || !program->inputs[i].is_weight)
            arguments[count++] = inputs[i];
    irjit_value *outputs[MAX_OUTPUTS] = {0};
    irjit_call_options options = {
        .size = sizeof options, .outputs = outputs, .output_count = program->output_count};
    for (size_t i = 0; i < program->output_count && !expected->error; i++) {
        const irjit_value *model = expected->tensors[i];
        outputs[i] = guarded_tensor(check->arena, program, irjit_tensor_dtype(model),
                                    irjit_tensor_rank(model), irjit_tensor_sizes(model));
    }
    irjit_error *error = irjit_call(function, arguments, count, &options, NULL);
    if (error)
        return outcome_of_error(check->arena, error);
    Outcome outcome = {0};
    for (size_t i = 0; i < program->output_count + program->input_count; i++)
        outcome.tensors[outcome.count++] =
            i < program->output_count ? outputs[i] : inputs[i - program->output_count];
    return outcome;
}

/* The second call has other sizes, and so gets a symbolic plan. */
static bool check_jit(Check *check, int bindings) {
    irjit_function *function = create_function(check, SHAPES_OPEN);
    for (int binding = 0; binding < bindings; binding++) {
        Outcome outcome = run_jit(check, function, binding);
        if (!agrees(check, "the JIT", binding, &outcome))
            return false;
    }
    return true;
}

static bool refuse(const Check *check, const char *reason) {
    check->tally->refused++;
    if (getenv("IRJIT_SHOW_REFUSALS"))
        printf("seed %lu: %.*s\n", check->program->seed, (int)strcspn(reason, "\n"), reason);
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
 * length of a list, and that an index fits its tensor even if it is empty. */
static bool breaks_an_assumption(const Check *check, int binding, const Outcome *outcome) {
    static const char *const signs[] = {"broadcast", "expand", "was compiled for sizes"};
    if (outcome->error_kind != IRJIT_ERROR_INVALID || check->expected[binding].error)
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(outcome->error, signs[i]))
            return true;
    return is_valid_only_if_empty(check, binding);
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
    has_doubtful_write = false;
    irjit_error *error = irjit_compile(function, NULL, 0, &options);
    if (error) {
        Outcome outcome = outcome_of_error(check->arena, error);
        if (outcome.error_kind == IRJIT_ERROR_UNSUPPORTED ||
            (is_symbolic && breaks_an_assumption(check, 0, &outcome)))
            return refuse(check, outcome.error);
        return agrees(check, way, 0, &outcome);
    }
    if (!check_imports(check, way))
        return false;
    CompiledModel *model = load_compiled(check->arena, "net.o", "net.h");
    for (int binding = 0; binding <= is_symbolic; binding++) {
        const Outcome *expected = &check->expected[binding];
        Outcome outcome = run_compiled(check->arena, model, check->program, binding, expected);
        if (outcome.error_kind == IRJIT_ERROR_LIMIT ||
            (outcome.error && strstr(outcome.error, "was compiled for sizes")) ||
            (is_symbolic && breaks_an_assumption(check, binding, &outcome)))
            refuse(check, outcome.error);
        else if (has_doubtful_write && find_difference(check->arena, &outcome, expected, NULL))
            refuse(check, "a copy was written, where PyTorch may have had a view");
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

static bool check_ways(Check *check) {
    uint64_t state = ~check->program->seed;
    for (int binding = 0; binding < 2; binding++) {
        check->expected[binding] = run_reference(check->arena, check->program, binding);
        if (check->expected[binding].error_kind == IRJIT_ERROR_INTERNAL)
            return disagree(check, "the reference", binding, check->expected[binding].error);
    }
    if (check->expected[0].error ||
        (check->expected[1].error && check->expected[1].error_kind == IRJIT_ERROR_MEMORY))
        return true;
    int bindings = random_below(&state, 4) ? 1 : 2;
    bool is_symbolic = random_below(&state, 3);
    const char *cpu = random_cpu(check->arena, &state);
    return check_jit(check, bindings) && check_object(check, is_symbolic, cpu) &&
           (random_below(&state, 16) || check_aarch64(check));
}

bool check_program(const RandomProgram *program, Tally *tally) {
    Check check = {.arena = arena_create(), .program = program, .tally = tally};
    bool is_right = check_ways(&check);
    arena_destroy(check.arena);
    unlink("net.o");
    unlink("net.h");
    unlink("weights.safetensors");
    return is_right;
}
