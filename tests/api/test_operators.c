/* The registry: listing, host operators and overrides. */
#include <string.h>

#include "api/host.h"

TestSuite(operators, .fini = host_finish);

typedef struct {
    const char *name;
    int count;
    bool compound;
    bool overridden;
    char schema[200];
} Search;

static void note_match(void *context, const irjit_operator_info *info) {
    Search *search = context;
    if (strcmp(info->name, search->name) != 0 || search->count++)
        return;
    search->compound = info->compound;
    search->overridden = info->overridden;
    strncat(search->schema, info->schema, sizeof search->schema - 1);
}

static Search look_up(irjit_engine *engine, const char *name) {
    Search search = {.name = name};
    OK(irjit_operator_list(engine, note_match, &search));
    return search;
}

static size_t count_of(const irjit_operand *operand) {
    size_t count = 1;
    for (int32_t axis = 0; axis < operand->rank; axis++)
        count *= operand->sizes[axis];
    return count;
}

/* x * 100, plus the second input if there is one. It fails on a negative x. */
static int hundredfold(void *calls, const irjit_operand *inputs, size_t input_count,
                       const irjit_operand *outputs, size_t output_count) {
    ++*(int *)calls;
    const float *x = inputs[0].data;
    float offset = input_count > 1 ? (float)*(const double *)inputs[1].data : 0;
    for (size_t i = 0; i < count_of(inputs); i++)
        ((float *)outputs[0].data)[i] = 100 * x[i] + offset;
    return output_count != 1 || x[0] < 0;
}

static irjit_value *gradient_at(irjit_function *function, irjit_value *x) {
    OK(irjit_tensor_set_requires_grad(x, true));
    irjit_value *result = call(function, &x, 1);
    irjit_value *gradient;
    OK(irjit_gradients(&result, NULL, 1, &x, 1, NULL, &gradient));
    return keep(gradient);
}

Test(operators, the_registry_knows_schemas_and_what_is_compound) {
    irjit_engine *engine = default_engine();
    Search silu = look_up(engine, "aten::silu");
    expect_text(silu.schema, "aten::silu(Tensor self");
    cr_assert(silu.compound);
    Search matmul = look_up(engine, "prim::matmul");
    cr_assert_eq(matmul.count, 1);
    cr_assert_not(matmul.compound);
}

Test(operators, an_operator_with_a_script_body_has_gradients) {
    irjit_engine *engine = default_engine();
    irjit_operator_options options = {
        .size = sizeof options,
        .schema = "mine::cube(Tensor x, float scale=2.0) -> Tensor",
        .script = "def cube(x, scale: float):\n    return scale * x * x * x\n"};
    OK(irjit_operator_define(engine, &options));
    irjit_function *function =
        script_function(engine, "def main(x):\n    return torch.ops.mine.cube(x)\n");
    expect_floats(call(function, VALUES(vector(FLOATS(1, 2)))), FLOATS(2, 16));
    expect_floats(gradient_at(function, vector(FLOATS(1, 2))), FLOATS(6, 24));
    cr_assert_eq(look_up(default_engine(), "mine::cube").count, 0);
}

static void check_kernel(irjit_engine *engine) {
    int calls = 0;
    irjit_operator_options options = {
        .size = sizeof options,
        .schema = "mine::grow(Tensor x, float offset=0.0) -> Tensor",
        .kernel = hundredfold,
        .context = &calls,
        .derivative = "def rule(grad, result, x, offset):\n    return grad * 100, None\n"};
    OK(irjit_operator_define(engine, &options));
    irjit_function *function = script_function(
        engine, "def main(x):\n    return torch.ops.mine.grow(x - 1, offset=0.5) * 2\n");
    expect_floats(call(function, VALUES(vector(FLOATS(1, 2)))), FLOATS(1, 201));
    cr_assert_eq(calls, 1);
    expect_floats(gradient_at(function, vector(FLOATS(1, 2))), FLOATS(200, 200));
    expect_error(irjit_call(function, VALUES(vector(FLOATS(0, 2))), NULL, NULL),
                 IRJIT_ERROR_INVALID, "model.py:3:");
}

Test(operators, an_operator_with_a_kernel_runs_compiled) {
    check_kernel(default_engine());
}

Test(operators, an_operator_with_a_kernel_runs_interpreted) {
    check_kernel(new_engine((irjit_engine_options){.interpret = true}));
}

Test(operators, an_override_replaces_the_value_and_keeps_the_derivative) {
    irjit_engine *engine = default_engine();
    int calls = 0;
    irjit_operator_options options = {.size = sizeof options,
                                      .schema = "aten::square(Tensor self) -> Tensor",
                                      .kernel = hundredfold,
                                      .context = &calls};
    OK(irjit_operator_override(engine, &options));
    cr_assert(look_up(engine, "aten::square").overridden);
    const char *script = "def main(x):\n    return x.square() + 1\n";
    irjit_function *function = script_function(engine, script);
    expect_floats(call(function, VALUES(vector(FLOATS(1, 3)))), FLOATS(101, 301));
    expect_floats(gradient_at(function, vector(FLOATS(1, 3))), FLOATS(2, 6));
    irjit_function *untouched = script_function(default_engine(), script);
    expect_floats(call(untouched, VALUES(vector(FLOATS(1, 3)))), FLOATS(2, 10));
}

Test(operators, an_override_must_match_a_schema) {
    irjit_engine *engine = default_engine();
    static const char *const schemas[] = {"aten::sqare(Tensor self) -> Tensor",
                                          "aten::square(Tensor self, int extra) -> Tensor"};
    for (size_t i = 0; i < COUNT(schemas); i++) {
        irjit_operator_options options = {
            .size = sizeof options, .schema = schemas[i], .kernel = hundredfold};
        expect_error(irjit_operator_override(engine, &options), IRJIT_ERROR_INVALID, "aten::sq");
    }
}
