#include "tile/trial.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "codegen/codegen.h"
#include "common/tasks.h"
#include "support/memory.h"
#include "tile/emulation.h"

Trial *trial_create(void) {
    Trial *trial = NEW(test_arena(), Trial);
    trial->graph = graph_create(test_arena());
    trial->builder = (Builder){.block = trial->graph->body};
    trial->random = 1;
    return trial;
}

static Size variable_for(Trial *trial, int64_t value) {
    for (size_t i = 0; i < trial->variables.count; i++) {
        if (trial->variables.items[i] == value)
            return trial->graph->variables.items[i].size;
    }
    PUSH(test_arena(), trial->variables, value);
    return graph_add_variable(trial->graph, NULL, (Range){1, INT32_MAX}, true);
}

SizeList trial_shape(Trial *trial, Extents extents) {
    Size *sizes = NEW_ARRAY(test_arena(), Size, extents.rank);
    for (int axis = 0; axis < extents.rank; axis++) {
        int64_t size = extents.sizes[axis];
        sizes[axis] = size < 0 ? variable_for(trial, -size) : size_constant(size);
    }
    return (SizeList){sizes, extents.rank};
}

static void *allocate_before_gap(size_t bytes) {
    size_t page = sysconf(_SC_PAGESIZE);
    size_t usable = (bytes + page) / page * page;
    char *start = mmap(NULL, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(start != MAP_FAILED && mprotect(start, usable, PROT_READ | PROT_WRITE) == 0);
    return start + usable - bytes;
}

static Tensor *random_tensor(Trial *trial, DType dtype, Extents extents, size_t slack) {
    for (int axis = 0; axis < extents.rank; axis++)
        extents.sizes[axis] = llabs(extents.sizes[axis]);
    char *data = allocate_before_gap(shape_bytes(dtype, extents.rank, extents.sizes) + slack);
    Tensor *tensor = tensor_wrap(dtype, extents.rank, extents.sizes, NULL, data, NULL, NULL);
    for (int64_t i = tensor_count(tensor); i-- > 0; data += dtype_size(dtype)) {
        trial->random = trial->random * 6364136223846793005U + 1442695040888963407U;
        int32_t bits = (int32_t)(trial->random >> 32);
        if (dtype_is_float(dtype))
            element_from_real(dtype, data, ldexp(bits, -31));
        else
            element_from_integer(dtype, data, bits);
    }
    return tensor_give(test_arena(), tensor);
}

Value *trial_input(Trial *trial, DType dtype, Extents extents) {
    PUSH(test_arena(), trial->inputs, random_tensor(trial, dtype, extents, 0));
    SizeList shape = trial_shape(trial, extents);
    return block_add_parameter(trial->graph->body,
                               type_tensor(test_arena(), dtype, extents.rank, shape.items));
}

Value *trial_weight(Trial *trial, DType dtype, Extents extents) {
    return build_constant(&trial->builder,
                          random_tensor(trial, dtype, extents, trial->misaligns_weights));
}

Value *transposed(Trial *trial, Value *x) {
    int rank = x->type->rank;
    int axes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return build_permute(&trial->builder, x, axes);
}

Value *combined(Trial *trial, Symbol op, Value *a, Value *b) {
    Value *stretched = build_broadcast(&trial->builder, b, type_shape(a->type));
    return build_binary(&trial->builder, op, a, stretched);
}

Value *multiplied(Trial *trial, Value *a, Value *b) {
    return build_binary(&trial->builder, PRIM_matmul, a, b);
}

Value *activated(Trial *trial, Value *x, int axis) {
    DType dtype = x->type->dtype;
    Extents extents = {x->type->rank, {1, 1, 1, 1, 1, 1}};
    if (size_is_constant(x->type->sizes[axis]))
        extents.sizes[axis] = x->type->sizes[axis].constant;
    Value *biased = combined(trial, PRIM_add, x, trial_weight(trial, dtype, extents));
    return combined(trial, PRIM_max, biased, build_real(&trial->builder, dtype, -0.5));
}

/* With no program, the reference loops run. */
static Tensor *evaluate(const Trial *trial, const Program *program, Resources resources) {
    Tensor *result = NULL;
    Run run = {
        .inputs = trial->inputs.items, .outputs = &result, .variables = trial->variables.items};
    if (program)
        program_run(program, &run, &resources);
    else
        reference_run(trial->graph, &run);
    return tensor_give(test_arena(), tensor_contiguous(tensor_give(test_arena(), result)));
}

static void compare(const Tensor *found, const Tensor *expected, const char *title) {
    DType dtype = expected->dtype;
    if (!dtype_is_float(dtype)) {
        cr_expect(tensor_equal(found, expected), "%s: the integers differ", title);
        return;
    }
    double largest = 0;
    double worst = 0;
    for (size_t at = 0; at < tensor_bytes(expected); at += dtype_size(dtype)) {
        double wanted = element_as_real(dtype, (char *)expected->data + at);
        double error = fabs(element_as_real(dtype, (char *)found->data + at) - wanted);
        largest = fmax(largest, fabs(wanted));
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    cr_expect(worst <= largest * (dtype == DTYPE_F64 ? 1e-13 : 2e-5), "%s: off by %g of %g", title,
              worst, largest);
}

typedef struct {
    const Tensor *values;
    const Tensor *tolerances; /* or NULL */
} Expectation;

static void compare_each(const Tensor *found, Expectation expected, const char *title) {
    int wrong = 0;
    for (int64_t i = 0; i < tensor_count(found); i++) {
        double value = element_as_real(found->dtype, tensor_element(found, i));
        double wanted = element_as_real(found->dtype, tensor_element(expected.values, i));
        double tolerance = element_as_real(found->dtype, tensor_element(expected.tolerances, i));
        bool is_close = isfinite(wanted) && isfinite(value) && fabs(value - wanted) <= tolerance;
        wrong += !is_close && value != wanted && !(isnan(value) && isnan(wanted));
    }
    cr_expect(wrong == 0, "%s: %d elements are wrong", title, wrong);
}

/* Leaves `result` as the graph's one result. */
static Expectation expectation_of(Trial *trial, Value *result) {
    Block *body = trial->graph->body;
    Expectation expected = {0};
    if (trial->tolerances) {
        block_add_result(body, trial->tolerances);
        expected.tolerances = evaluate(trial, NULL, even_tasks(1));
        node_remove_input(body->end, 0);
    }
    block_add_result(body, result);
    expected.values = evaluate(trial, NULL, even_tasks(1));
    return expected;
}

static void check_on(const Trial *trial, const Target *target, Expectation expected,
                     const char *name) {
    ProgramOptions options = {.compile = {target, .strict = trial->strict,
                                          .allows_bf16 = trial->allows_bf16, .verify = true}};
    const Program *program = program_compile(test_arena(), trial->graph, &options);
    const char *title =
        arena_format(test_arena(), "%s, %s, %zu-byte vectors, %d registers", name, target->cpu,
                     (size_t)target->vector_bytes, target->vector_registers);
    const Tensor *alone = evaluate(trial, program, even_tasks(1));
    if (expected.tolerances)
        compare_each(alone, expected, title);
    else
        compare(alone, expected.values, title);
    cr_expect(tensor_equal(alone, evaluate(trial, program, even_tasks(5))), "%s: threads matter",
              title);
    cr_expect(tensor_equal(alone, evaluate(trial, program, uneven_tasks(3))), "%s: shares matter",
              title);
}

const char *trial_dump(const Trial *trial, const char *triple, const char *cpu, DumpStage stage) {
    Text text = {.arena = test_arena()};
    CompileOptions options = {target_find(test_arena(), triple, cpu), .strict = trial->strict,
                              .allows_bf16 = trial->allows_bf16};
    codegen_dump(&text, trial->graph, &options, stage);
    return text_string(&text);
}

/* The tiles of AVX-512 or NEON, which LLVM splits into this machine's instructions. */
static const Target *with_registers(const Target *host, int vector_bytes) {
    Target *target = COPY_ARRAY(test_arena(), Target, host, 1);
    target->vector_bytes = vector_bytes;
    target->vector_registers = 32;
    return target;
}

/* Zen 4 has the most. The others lack BF16 and VNNI, or else AVX-512. */
static void check_on_wide_cpus(const Trial *trial, Expectation expected, const char *name,
                               bool all) {
    static const char *const cpus[] = {"znver4", "skylake-avx512", "alderlake"};
    const Target *host = target_find(test_arena(), NULL, NULL);
    if (!can_emulate_wide_cpus()) {
        check_on(trial, with_registers(host, 64), expected, name);
        cr_expect(*trial_dump(trial, "x86_64", cpus[0], DUMP_ASSEMBLY));
        return;
    }
    if (host->vector_bytes == 64)
        check_on(trial, target_find(test_arena(), NULL, "avx2"), expected, name);
    for (size_t i = 0; i < (all ? COUNT_OF(cpus) : 1); i++)
        check_on(trial, target_find(test_arena(), NULL, cpus[i]), expected, name);
}

void trial_check(Trial *trial, Value *result, const char *anchor) {
    static unsigned turn;
    const char *name = type_string(test_arena(), result->type);
    Expectation expected = expectation_of(trial, result);
    const Target *host = target_find(test_arena(), NULL, NULL);
    check_on(trial, host, expected, name);
    if (anchor)
        cr_expect(strstr(trial_dump(trial, "x86_64", "avx2", DUMP_FUSED), anchor), "%s: no %s",
                  name, anchor);

    /* The other targets take turns, unless all are asked for. */
    bool all = getenv("IRJIT_TEST_ALL_TARGETS") != NULL;
    turn = (turn + 1) % 3;
    if (all || turn == 0)
        check_on(trial, target_find(test_arena(), NULL, "baseline"), expected, name);
    if (trial->has_bf16_products)
        cr_expect(strstr(trial_dump(trial, "x86_64", "znver4", DUMP_LLVM), "dpbf16ps"), "%s", name);
    if (all || turn == 1 || trial->has_bf16_products)
        check_on_wide_cpus(trial, expected, name, all);
    if (all || turn == 2) {
        check_on(trial, with_registers(host, 16), expected, name);
        cr_expect(*trial_dump(trial, "aarch64", "neoverse-n1", DUMP_ASSEMBLY));
    }
}
