/* The builder, debug text, IR text and reroute. */
#include <string.h>

#include "api/host.h"

static irjit_engine *engine;
static irjit_module *module;
static irjit_graph *graph;

static void start(void) {
    engine = new_engine((irjit_engine_options){.profile = true});
    OK(irjit_module_create(engine, "built", &module));
    OK(irjit_graph_create(module, "main", &graph));
}

static void finish(void) {
    irjit_module_destroy(module);
    host_finish();
}

TestSuite(graphs, .init = start, .fini = finish);

static void load(const char *name, const char *text) {
    irjit_module_destroy(module);
    OK(irjit_module_parse(engine, name, text, strlen(text), &module));
    OK(irjit_module_graph(module, NULL, &graph));
}

static irjit_wire *input(const char *name, const char *type) {
    irjit_wire *wire;
    OK(irjit_graph_add_input(graph, name, type, &wire));
    return wire;
}

static irjit_wire *constant(const char *name, const irjit_value *value) {
    irjit_wire *wire;
    OK(irjit_graph_add_constant(graph, name, value, &wire));
    return wire;
}

static irjit_node *create(const char *op, irjit_wire *const *inputs, size_t count,
                          const char *text) {
    irjit_node_options options = {.size = sizeof options, .debug_text = text};
    irjit_node *node;
    OK(irjit_node_create(graph, op, inputs, count, &options, &node));
    return node;
}

static irjit_wire *append(const char *op, irjit_wire *const *inputs, size_t count,
                          const char *text) {
    irjit_node *node = create(op, inputs, count, text);
    OK(irjit_graph_insert(graph, node, NULL));
    return irjit_node_output(node, 0);
}

static irjit_node *find_node(const char *op) {
    irjit_node *node = irjit_graph_next(graph, NULL);
    while (node && strcmp(irjit_node_operator(node), op) != 0)
        node = irjit_graph_next(graph, node);
    cr_assert_not_null(node, "there is no %s", op);
    return node;
}

static const char *printed(const irjit_module *which) {
    irjit_value *text;
    OK(irjit_module_print(which, &text));
    return irjit_value_string(keep(text));
}

static irjit_function *entry(void) {
    return new_function(module, (irjit_function_options){0});
}

static void build_layer(void) {
    irjit_wire *x = input("x", "f32[n]");
    irjit_wire *scale = constant("scale", vector(FLOATS(2, -3)));
    irjit_wire *scaled = append("aten::mul", WIRES(x, scale), "the scaling");
    OK(irjit_graph_add_output(graph, append("aten::relu", WIRES(scaled), NULL)));
}

Test(graphs, a_built_graph_runs) {
    build_layer();
    cr_assert_str_eq(irjit_module_weight_name(module, 0), "scale");
    expect_floats(call(entry(), VALUES(vector(FLOATS(1, 1)))), FLOATS(2, 0));
}

Test(graphs, keywords_and_several_outputs) {
    irjit_wire *x = input("x", "Tensor");
    irjit_value *truth;
    OK(irjit_bool_create(engine, true, &truth));
    irjit_node_options options = {.size = sizeof options,
                                  .output_count = 2,
                                  .keywords = (const char *[]){"descending"},
                                  .keyword_count = 1};
    irjit_wire *descending = constant(NULL, keep(truth));
    irjit_node *sort;
    OK(irjit_node_create(graph, "aten::sort", WIRES(x, descending), &options, &sort));
    OK(irjit_graph_insert(graph, sort, NULL));
    OK(irjit_graph_add_output(graph, irjit_node_output(sort, 0)));
    expect_floats(call(entry(), VALUES(vector(FLOATS(1, 3, 2)))), FLOATS(3, 2, 1));
}

Test(graphs, the_builder_refuses_mistakes) {
    irjit_wire *x = input("x", NULL);
    irjit_node *node;
    expect_error(irjit_node_create(graph, "aten::rellu", WIRES(x), NULL, &node),
                 IRJIT_ERROR_INVALID, "built: error: there is no operator 'aten::rellu'");
    irjit_node *first = create("aten::relu", WIRES(x), NULL);
    irjit_node *second = create("aten::neg", WIRES(irjit_node_output(first, 0)), NULL);
    expect_error(irjit_graph_insert(graph, second, NULL), IRJIT_ERROR_INVALID,
                 "before its definition");
    OK(irjit_graph_insert(graph, first, NULL));
    expect_error(irjit_graph_insert(graph, second, first), IRJIT_ERROR_INVALID,
                 "before its definition");
    expect_error(irjit_graph_insert(graph, first, NULL), IRJIT_ERROR_INVALID,
                 "in the graph already");
    irjit_graph *other;
    OK(irjit_graph_create(module, "other", &other));
    expect_error(irjit_graph_add_output(other, x), IRJIT_ERROR_INVALID, "of another graph");
    entry();
    expect_error(irjit_graph_add_output(graph, x), IRJIT_ERROR_INVALID,
                 "while its functions exist");
}

Test(graphs, printing_and_parsing_reach_a_fixed_point) {
    build_layer();
    const char *text = printed(module);
    irjit_module *parsed = parse_module(engine, "copy.ir", text);
    cr_assert_str_eq(printed(parsed), text);
    irjit_function *function = new_function(parsed, (irjit_function_options){0});
    expect_floats(call(function, VALUES(vector(FLOATS(1, -1)))), FLOATS(2, 3));
}

Test(graphs, debug_text_shows_in_errors) {
    build_layer();
    cr_assert_str_eq(irjit_node_debug_text(find_node("aten::mul")), "the scaling");
    expect_error(irjit_call(entry(), VALUES(vector(FLOATS(1, 2, 3))), NULL, NULL),
                 IRJIT_ERROR_INVALID, "node 'the scaling' (aten::mul)");
}

Test(graphs, debug_text_shows_in_a_failure_inside_a_kernel) {
    irjit_wire *x = input("x", NULL);
    irjit_wire *positions = append("aten::argsort", WIRES(input("order", NULL)), NULL);
    irjit_wire *taken = append("aten::take", WIRES(x, positions), "the look-up");
    OK(irjit_graph_add_output(graph, append("aten::exp", WIRES(taken), NULL)));
    expect_error(irjit_call(entry(), VALUES(counting(SIZES(2)), counting(SIZES(3))), NULL, NULL),
                 IRJIT_ERROR_INVALID, "the look-up");
}

static void note_source(void *found, const irjit_kernel_profile *kernel) {
    *(bool *)found |= strstr(kernel->source, "the wave") && kernel->runs == 1;
}

Test(graphs, debug_text_survives_fusion_and_differentiation) {
    irjit_wire *wave = append("aten::sin", WIRES(input("x", "f32[64]")), "the wave");
    OK(irjit_graph_add_output(graph, append("aten::neg", WIRES(wave), NULL)));
    irjit_function *function = entry();
    expect_text(dump(function, "graph"), "the wave");
    expect_text(dump(function, "fused"), "the wave");

    irjit_compile_options options = {
        .size = sizeof options, .gradients = (const char *[]){"x"}, .gradient_count = 1};
    irjit_value *text;
    OK(irjit_function_dump(function, NULL, 0, &options, "primitives", &text));
    const char *derivative = strstr(irjit_value_string(keep(text)), "prim::cos");
    cr_assert_not_null(derivative);
    cr_assert_not_null(memmem(derivative, strcspn(derivative, "\n"), "the wave", 8));

    call(function, VALUES(counting(SIZES(64))));
    bool found = false;
    OK(irjit_engine_profile(engine, note_source, &found));
    cr_assert(found);
}

static const char *const FORK = "graph(%x : Float(2)):\n"
                                "  %h : Tensor = aten::neg(%x)\n"
                                "  %a : Tensor = aten::abs(%h)\n"
                                "  %late : Tensor = aten::sign(%x)\n"
                                "  %b : Tensor = aten::add(%h, %h)\n"
                                "  return (%a, %b, %h)\n";

static void expect_fork(const float *a, const float *b, const float *h) {
    irjit_value *result = call(entry(), VALUES(vector(FLOATS(1, -2))));
    expect_floats(irjit_value_item(result, 0), 2, a);
    expect_floats(irjit_value_item(result, 1), 2, b);
    expect_floats(irjit_value_item(result, 2), 2, h);
}

Test(graphs, reroute_switches_every_other_use) {
    load("fork.ir", FORK);
    irjit_wire *h = irjit_graph_find(graph, "h");
    irjit_node *relu = create("aten::relu", WIRES(h), NULL);
    size_t changed;
    OK(irjit_graph_reroute(graph, h, relu, NULL, 0, &changed));
    cr_assert_eq(changed, 4);
    cr_assert_eq(irjit_graph_next(graph, find_node("aten::neg")), relu);
    expect_fork((float[]){0, 2}, (float[]){0, 4}, (float[]){0, 2});
}

Test(graphs, reroute_switches_chosen_consumers_after_the_last_input) {
    load("fork.ir", FORK);
    irjit_wire *h = irjit_graph_find(graph, "h");
    irjit_node *product = create("aten::mul", WIRES(h, irjit_graph_find(graph, "late")), NULL);
    irjit_node *consumers[] = {find_node("aten::add"), irjit_graph_return(graph)};
    size_t changed;
    OK(irjit_graph_reroute(graph, h, product, consumers, 2, &changed));
    cr_assert_eq(changed, 3);
    cr_assert_eq(irjit_graph_next(graph, find_node("aten::sign")), product);
    expect_fork((float[]){1, 2}, (float[]){-2, -4}, (float[]){-1, -2});
}

Test(graphs, reroute_takes_an_input_and_its_new_constants) {
    load("fork.ir", FORK);
    irjit_wire *x = irjit_graph_find(graph, "x");
    irjit_node *clamp =
        create("aten::clamp", WIRES(x, constant(NULL, real(-1)), constant(NULL, real(0.5))), NULL);
    OK(irjit_graph_reroute(graph, x, clamp, NULL, 0, NULL));
    expect_fork((float[]){0.5F, 1}, (float[]){-1, 2}, (float[]){-0.5F, 1});
}

Test(graphs, a_refused_reroute_changes_nothing) {
    load("fork.ir", FORK);
    irjit_wire *h = irjit_graph_find(graph, "h");
    irjit_wire *late = irjit_graph_find(graph, "late");
    const char *before = printed(module);
    struct {
        irjit_node *node;
        irjit_node *consumer;
        const char *cause;
    } cases[] = {
        {create("aten::relu", WIRES(late), NULL), NULL, "does not consume the wire"},
        {create("aten::numel", WIRES(h), NULL), NULL, "gives int, which does not fit"},
        {create("aten::isnan", WIRES(h), NULL), NULL, "gives bool[2], which does not fit"},
        {create("aten::sum", WIRES(h), NULL), NULL, "gives f32[], which does not fit"},
        {create("aten::mul", WIRES(h, late), NULL), NULL, "before its definition"},
        {create("aten::relu", WIRES(h), NULL), find_node("aten::sign"), "does not use the wire"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t changed;
        expect_error(irjit_graph_reroute(graph, h, cases[i].node,
                                         cases[i].consumer ? &cases[i].consumer : NULL,
                                         cases[i].consumer != NULL, &changed),
                     IRJIT_ERROR_INVALID, cases[i].cause);
        cr_assert_eq(changed, 0);
        cr_assert_str_eq(printed(module), before);
    }
    expect_fork((float[]){1, 2}, (float[]){-2, 4}, (float[]){-1, 2});
}

Test(graphs, reroute_works_inside_a_loop) {
    load("loop.py", "def main(x):\n"
                    "    for i in range(3):\n"
                    "        x = x * x\n"
                    "    return x\n");
    irjit_wire *square = irjit_node_output(find_node("aten::mul"), 0);
    irjit_node *clamp = create("aten::clamp_max", WIRES(square, constant(NULL, real(5))), NULL);
    OK(irjit_graph_reroute(graph, square, clamp, NULL, 0, NULL));
    expect_error(irjit_graph_add_output(graph, square), IRJIT_ERROR_INVALID, "outside branches");
    expect_floats(call(entry(), VALUES(vector(FLOATS(1, 2)))), FLOATS(1, 5));
}
