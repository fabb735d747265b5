/* Every rule against central differences. A case's result becomes a scalar, and the gradient of
 * that is checked; then the gradient becomes a scalar in turn, and its gradient is checked. */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <math.h>
#include <string.h>

#include "evaluator/specialize.h"
#include "ir/passes/passes.h"
#include "primitives/notation.h"
#include "runtime/api/module.h"
#include "runtime/program/executable.h"
#include "transform/autodiff/derivative.h"

enum { ORDERS = 2 };

typedef enum { KIND_RULE, KIND_STOPS, KIND_SCRIPT } Kind;

typedef struct {
    Kind kind;
    Symbol op;
    int line;
    const char *text;
    const char *inputs[MOST_OPERANDS];
} Case;

static const Case cases[] = {
#define RULE(name, text, ...) {KIND_RULE, PRIM_##name, __LINE__, text, {__VA_ARGS__}},
#define STOPS(name, text, ...) {KIND_STOPS, PRIM_##name, __LINE__, text, {__VA_ARGS__}},
#define SCRIPT(name, text, ...) {KIND_SCRIPT, PRIM_##name, __LINE__, text, {__VA_ARGS__}},
#include "primitives/derivatives.def"
};

typedef struct {
    const Case *row;
    bool is_symbolic;
    irjit_engine *engine;
    irjit_module *module;
    Graph *graph; /* for each order, it gives the scalar and then its gradients */
    VECTOR(Tensor *) inputs;
    VECTOR(size_t) floats; /* which inputs have gradients */
} Trial;

static int cube(void *context, const irjit_operand *inputs, size_t input_count,
                const irjit_operand *outputs, size_t output_count) {
    (void)context;
    for (int64_t i = 0; i < inputs->sizes[0] * inputs->sizes[1]; i++)
        ((double *)outputs->data)[i] = pow(((const double *)inputs->data)[i], 3);
    return input_count != 1 || output_count != 1;
}

static void require_success(irjit_error *error) {
    if (error)
        fail_with((Error *)error);
}

static void load_script(Trial *trial) {
    irjit_operator_options definition = {
        .size = sizeof definition,
        .schema = "test::cube(Tensor x) -> Tensor",
        .kernel = cube,
        .derivative = "def rule(grad, result, x):\n    return (3 * grad * x * x,)\n"};
    require_success(irjit_operator_define(trial->engine, &definition));
    const char *parameters[] = {"", "x", "x, y", "x, y, z"};
    bool is_script = trial->row->kind == KIND_SCRIPT;
    const char *text = arena_format(
        test_arena(), "import torch\nimport torch.nn.functional as F\ndef main(%s):\n    %s\n",
        parameters[is_script ? trial->inputs.count : 0], is_script ? trial->row->text : "pass");
    require_success(
        irjit_module_parse(trial->engine, "case.py", text, strlen(text), &trial->module));
}

static void specialize_script(Trial *trial) {
    Datum arguments[MOST_OPERANDS];
    for (size_t i = 0; i < trial->inputs.count; i++) {
        const Tensor *input = trial->inputs.items[i];
        Size sizes[MAX_RANK];
        for (int axis = 0; axis < input->rank; axis++)
            sizes[axis] = size_constant(input->sizes[axis]);
        if (i == 0 && trial->is_symbolic) {
            sizes[0] = graph_add_variable(trial->graph, "n", (Range){1, 1 << 20}, true);
            trial->graph->variables.items[0].has_hint = true;
            trial->graph->variables.items[0].hint = input->sizes[0];
        }
        arguments[i] = (Datum){.kind = DATUM_TENSOR,
                               .requires_grad = dtype_is_float(input->dtype),
                               .type = type_tensor(test_arena(), input->dtype, input->rank, sizes),
                               .slot = i};
    }
    Call call = {.registry = trial->engine->registry,
                 .function = trial->module->model.entry,
                 .arguments = arguments};
    specialize(&call, &(Specialization){.graph = trial->graph});
    if (!count_nodes(trial->graph->body, trial->row->op))
        fail(ERROR_INVALID, "the script does not expand to the primitive");
}

static Value *build_case(Trial *trial) {
    Block *body = trial->graph->body;
    if (trial->row->kind == KIND_SCRIPT) {
        specialize_script(trial);
        Value *result = body->end->inputs[0];
        node_remove_input(body->end, 0);
        return result;
    }
    for (size_t i = 0; i < trial->inputs.count; i++)
        parameter_like(trial->graph, trial->inputs.items[i])->requires_grad =
            dtype_is_float(trial->inputs.items[i]->dtype);
    return build_from(&(Builder){.block = body, .tracks_gradients = true}, trial->row->op,
                      body->parameters, body->parameter_count, trial->row->text);
}

/* The sum of sin(x + phase), with another phase for each element. It is not linear, so the next
 * order also checks how a rule depends on its incoming gradient. */
static Value *scalar_of(Builder *builder, Value *x) {
    x = build_cast(builder, x, DTYPE_F64);
    for (int axis = 0; axis < x->type->rank; axis++) {
        Value *position =
            build_cast(builder, build_iota(builder, type_shape(x->type), axis), DTYPE_F64);
        Value *phase = build_binary(builder, PRIM_mul, position,
                                    build_filled(builder, x->type, 0.7 + 0.4 * axis));
        x = build_binary(builder, PRIM_add, x, phase);
    }
    Value *sum = build_reduce(builder, build_unary(builder, PRIM_sin, x), UINT32_MAX, COMBINE_SUM);
    return build_reshape(builder, sum, (SizeList){0});
}

static void build_orders(Trial *trial, Value *result) {
    Block *body = trial->graph->body;
    RuleSource source = library_rules(trial->engine->registry);
    DerivativeRules rules = source.open(test_arena(), source.registry, trial->graph);
    Builder *builder = rules.builder;
    Value *inputs[MOST_OPERANDS];
    for (size_t i = 0; i < trial->floats.count; i++)
        inputs[i] = body->parameters[trial->floats.items[i]];
    Value *scalar = scalar_of(builder, result);
    for (int order = 0; order < ORDERS; order++) {
        Value *seed = build_real(builder, DTYPE_F64, 1);
        Value *gradients[MOST_OPERANDS];
        pull_back(rules, &scalar, &seed, 1, inputs, trial->floats.count, gradients);
        block_add_result(body, scalar);
        scalar = seed;
        for (size_t i = 0; i < trial->floats.count; i++) {
            if (order == 0 && (gradients[i] == NULL) != (trial->row->kind == KIND_STOPS))
                fail(ERROR_INVALID, "input %zu gets %s gradient", i, gradients[i] ? "a" : "no");
            Value *gradient =
                gradients[i] ? gradients[i] : build_filled(builder, inputs[i]->type, 0);
            block_add_result(body, gradient);
            scalar = build_binary(builder, PRIM_add, scalar, scalar_of(builder, gradient));
        }
    }
    verify_graph(trial->graph, true);
    eliminate_dead_code(trial->graph);
}

static Tensor **run(const Trial *trial, const Executable *executable) {
    size_t count = trial->graph->body->end->input_count;
    Run run = {.inputs = trial->inputs.items,
               .outputs = NEW_ARRAY(test_arena(), Tensor *, count),
               .variables = NEW_ARRAY(test_arena(), int64_t, trial->graph->variables.count)};
    if (trial->is_symbolic)
        run.variables[0] = trial->inputs.items[0]->sizes[0];
    if (executable)
        executable_run(executable, &run);
    else
        reference_run(trial->graph, &run);
    for (size_t i = 0; i < count; i++)
        tensor_give(test_arena(), run.outputs[i]);
    return run.outputs;
}

static double at(const Tensor *tensor, int64_t position) {
    return element_as_real(tensor->dtype, tensor_element(tensor, position));
}

static void check_element(const Trial *trial, Tensor **found, size_t input, int64_t position) {
    const Tensor *x = trial->inputs.items[trial->floats.items[input]];
    double step = x->dtype == DTYPE_F64 ? 1e-6 : 1.0 / 1024;
    double tolerance = x->dtype == DTYPE_F64 ? 1e-7 : 1e-4;
    double original = at(x, position);
    Tensor **sides[2];
    for (int side = 0; side < 2; side++) {
        element_from_real(x->dtype, tensor_element(x, position), original + (side ? step : -step));
        sides[side] = run(trial, NULL);
    }
    element_from_real(x->dtype, tensor_element(x, position), original);
    for (size_t order = 0; order < ORDERS; order++) {
        size_t scalar = order * (1 + trial->floats.count);
        double slope = (at(sides[1][scalar], 0) - at(sides[0][scalar], 0)) / (2 * step);
        double gradient = at(found[scalar + 1 + input], position);
        if (!(fabs(gradient - slope) <= tolerance * (1 + fabs(slope))))
            fail(ERROR_INVALID, "order %zu, input %zu, element %d: the rule gives %.10g, not %.10g",
                 order + 1, input, (int)position, gradient, slope);
    }
}

static void check_compiled(const Trial *trial, Tensor **expected) {
    Tensor **found = run(trial, executable_create(test_arena(), trial->module, trial->graph));
    for (size_t i = 0; i < trial->graph->body->end->input_count; i++)
        for (int64_t j = 0; j < tensor_count(expected[i]); j++)
            if (!(fabs(at(found[i], j) - at(expected[i], j)) <= 1e-9 * (1 + fabs(at(found[i], j)))))
                fail(ERROR_INVALID, "compiled code gives %s for result %zu, not %s",
                     tensor_text(found[i]), i, tensor_text(expected[i]));
}

static void destroy_trial(void *resource) {
    const Trial *trial = resource;
    irjit_module_destroy(trial->module);
    irjit_engine_destroy(trial->engine);
}

static void run_trial(void *context) {
    Trial *trial = context;
    for (size_t i = 0; trial->row->inputs[i]; i++) {
        PUSH(test_arena(), trial->inputs, tensor_from(trial->row->inputs[i]));
        if (dtype_is_float(trial->inputs.items[i]->dtype))
            PUSH(test_arena(), trial->floats, i);
    }
    irjit_engine_options options = {.size = sizeof options, .threads = 1, .cache_folder = ""};
    require_success(irjit_engine_create(&options, &trial->engine));
    arena_defer(test_arena(), destroy_trial, trial);
    load_script(trial);
    trial->graph = graph_create(test_arena());
    build_orders(trial, build_case(trial));
    if (trial->row->kind == KIND_STOPS)
        return;
    Tensor **found = run(trial, NULL);
    for (size_t i = 0; i < trial->floats.count; i++)
        for (int64_t j = 0; j < tensor_count(trial->inputs.items[trial->floats.items[i]]); j++)
            check_element(trial, found, i, j);
    if (!primitive_is(trial->row->op, CLASS_ELEMENTWISE) && !trial->is_symbolic)
        check_compiled(trial, found);
}

ParameterizedTestParameters(derivatives, match_finite_differences) {
    static size_t indices[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        indices[i] = i;
    return cr_make_param_array(size_t, indices, COUNT_OF(cases));
}

ParameterizedTest(const size_t *index, derivatives, match_finite_differences) {
    const Case *row = &cases[*index];
    for (int is_symbolic = 0; is_symbolic <= (row->kind == KIND_SCRIPT); is_symbolic++) {
        Trial *trial = NEW(test_arena(), Trial);
        *trial = (Trial){.row = row, .is_symbolic = is_symbolic};
        Error *error = attempt(run_trial, trial);
        cr_assert_null(error, "derivatives.def:%d: %s%s: %s", row->line, symbol_text(row->op),
                       is_symbolic ? ", symbolic" : "", error ? error->message : "");
    }
}

Test(derivatives, have_a_case_for_every_primitive) {
    for (Symbol op = 1; primitive_find(op); op++) {
        bool is_covered = false;
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            is_covered |= cases[i].op == op;
        cr_expect(is_covered, "%s has no case in derivatives.def", symbol_text(op));
    }
}
