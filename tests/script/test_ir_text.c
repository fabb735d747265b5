#include <string.h>

#include "frontend/ir_text/ir_text.h"
#include "ir/print.h"
#include "script/host.h"
#include "support/memory.h"

static Model parse(const char *text) {
    return ir_text_parse(test_arena(), "m.ir", (Bytes){(const uint8_t *)text, strlen(text)});
}

static const char *reprinted(const char *text) {
    Text printed = {.arena = test_arena()};
    print_unit(&printed, parse(text).unit, (PrintOptions){.all_weights = true});
    return text_string(&printed);
}

/* IR text is a stored format. These files stand for what users have kept, and must not change. */
Test(ir_text, stored_files_print_as_they_are) {
    static const char *const paths[] = {TESTS_FOLDER "/script/data/version_1_source.ir",
                                        TESTS_FOLDER "/script/data/version_1_primitives.ir"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        cr_expect_str_eq(reprinted(file_text(paths[i])), file_text(paths[i]));
    cr_expect_eq(number_from("m.ir", file_text(paths[0])), 38);
}

Test(ir_text, a_dtype_is_an_int_unless_the_graph_is_eager) {
    const char *body = "\n  %size : int[] = prim::Constant[value=[2]]()"
                       "\n  %code : int = prim::Constant[value=7]()"
                       "\n  %x = aten::zeros[keywords=[\"dtype\"]](%size, %code)"
                       "\n  %dtype = prim::GetAttr[name=\"dtype\"](%x)"
                       "\n  %same = aten::eq(%dtype, %code)"
                       "\n  %number = aten::Int(%same)"
                       "\n  return (%number)\n";
    cr_expect_eq(number_from("m.ir", arena_format(test_arena(), "graph():%s", body)), 1);
    const char *eager = reprinted(arena_format(test_arena(), "graph() [eager]:%s", body));
    cr_expect_eq(number_from("m.ir", eager), 0);
}

Test(ir_text, reads_what_pytorch_prints) {
    const char *text =
        "graph(%x.1 : Float(2, 3, strides=[3, 1], requires_grad=0, device=cpu),\n"
        "      %n.1 : int):\n"
        "  %2 : NoneType = prim::Constant()\n"
        "  %3 : Float(3, strides=[1], requires_grad=0, device=cpu) = prim::Constant[value=0.01 *\n"
        "  25  50  100 [ CPUFloatType{3} ]]() # a.py:1:2\n"
        "  %4 : Long(requires_grad=0, device=cpu) = prim::Constant[value={4}](), scope: "
        "__module.a/b # c\n"
        "  %5 : (int, int[]) = prim::Constant[value=(1, [7, 2])]()\n"
        "  %6 : int, %7 : int[] = prim::TupleUnpack(%5)\n"
        "  %8 : int = prim::max(%7)\n"
        "  %9 : Tensor = aten::mul(%x.1, %3)\n"
        "  %10 : Tensor = aten::sum(%9, %2)\n"
        "  %11 : Tensor = aten::add(%10, %4, %8)\n"
        "  return (%11)\n";
    cr_expect_eq(number_from("m.ir", text), -0.25 + 4 * 7);
    cr_expect_str_eq(parse(text).entry->parameters[0].name, "x");
    cr_expect_str_eq(reprinted(reprinted(text)), reprinted(text));
}

Test(ir_text, makes_parameters_of_a_modules_attributes) {
    const Function *function = parse("graph(%self : __torch__.M, %x : Tensor):\n"
                                     "  %fc : __torch__.L = prim::GetAttr[name=\"fc\"](%self)\n"
                                     "  %w : Tensor = prim::GetAttr[name=\"weight\"](%fc)\n"
                                     "  %y : Tensor = aten::mul(%x, %w)\n"
                                     "  return (%y)")
                                   .entry;
    cr_assert_eq(function->parameter_count, 2);
    cr_expect_str_eq(function->parameters[0].name, "x");
    cr_expect_str_eq(function->parameters[1].name, "fc.weight");
    verify_graph(function->graph, false);
}

Test(ir_text, keeps_any_name_and_every_bit) {
    static const char name[] = "a \"b\"\n*/ \\ é#";
    Graph *graph = graph_create(test_arena());
    Tensor *tensor = tensor_give(test_arena(), tensor_create(DTYPE_F32, 1, &(int64_t){100}));
    for (uint32_t i = 0; i < 100; i++)
        ((uint32_t *)tensor->data)[i] = i * 0x9e3779b9U;
    for (int64_t i = 0; i < 2; i++) {
        Node *node = node_create(graph, PRIM_Constant, NULL);
        Tensor *part = tensor_view(tensor, 1, &(int64_t){i ? 100 : 20}, &(int64_t){1}, 0);
        node_set(node, attribute_tensor(ATTR_value, tensor_give(test_arena(), part)));
        node_insert(node, graph->body, NULL);
        block_add_result(graph->body, node_add_output(node, type_of_kind(TYPE_TENSOR)));
        node->outputs[0]->name = name;
    }
    Text text = {.arena = test_arena()};
    print_graph(&text, graph, (PrintOptions){.all_weights = true});
    const Block *body = parse(text.data).entry->graph->body;
    cr_expect_str_eq(body->first->outputs[0]->name, name);
    cr_expect(tensor_equal(node_tensor(body->first, ATTR_value),
                           node_tensor(graph->body->first, ATTR_value)));
    cr_expect(tensor_equal(node_tensor(body->last, ATTR_value), tensor));

    Text dot = {.arena = test_arena()};
    print_graph_dot(&dot, graph, name);
    cr_expect_not_null(strstr(dot.data, "label=\"a \\\"b\\\"\\n*/ \\\\ é#\";"), "%s", dot.data);
}

Test(ir_text, faults_name_their_place) {
    static const char *const cases[][2] = {
        {"graph(%x):\n  %y = aten::relu(%z)\n  return (%y)", "m.ir:2:19: error: %z is not defined"},
        {"graph(%x):\n  %x = aten::relu(%x)\n  return (%x)",
         "m.ir:2:3: error: %x is defined twice"},
        {"graph(%x):\n  %y = aten::relu(%x", "is it truncated?"},
        {"graph(%x):\n  %y = aten::mm(%x, %x)\n  return (%y)", "m.ir:2:8: error: "},
        {"graph(%x):\n  %y = prim::If(%x)\n  return (%y)", "m.ir:2:8: error: prim::If needs"},
        {"graph(%x):\n  %y = ^f()(%x)\n  return (%y)", "a Python function"},
        {"graph():\n  %y : Tensor = prim::Constant[value=<Tensor>]()\n  return (%y)",
         "did not print"},
        {"graph():\n  %y = prim::Constant[value=Float(99999999){1}]()\n  return (%y)",
         "too few elements"},
        {"graph(%x):\n  %y = prim::slice[starts=[9, 9], steps=[1, 1], shape=[9, 9]](%x)\n  return "
         "(%y)",
         "a model cannot call"},
        {"graph(%x):\n  %y = prim::CallFunction[name=\"helper::sliced\"](%x)\n  return (%y)",
         "a model cannot call"},
        {"graph(%x : Future(Tensor)):\n  return (%x)", "the type 'Future' is not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *message = error_of("m.ir", cases[i][0], true);
        cr_expect_not_null(strstr(message, cases[i][1]), "'%s' lacks '%s'", message, cases[i][1]);
    }
}

Test(ir_text, refuses_deep_nesting) {
    static const char *const shapes[][2] = {{"graph(%x : ", "("},
                                            {"graph(%x : int", "[]"},
                                            {"graph(%x : Float(", "min("},
                                            {"graph(%x = ", "["},
                                            {"graph(%x):", " = prim::If(%x) block0():"}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        Text text = {.arena = test_arena()};
        text_append(&text, shapes[i][0]);
        for (int j = 0; j < 50000; j++)
            text_append(&text, shapes[i][1]);
        cr_expect_not_null(strstr(error_of("m.ir", text.data, true), "nested too deeply"), "%zu",
                           i);
    }
}
