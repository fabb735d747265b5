#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontend/model.h"
#include "onnx/files.h"

static const Bytes nothing;

/* A node of one input, named after its output. */
static Bytes node_in(int field, const char *op, const char *input, const char *output, Bytes more) {
    return MESSAGE(field, text_field(1, input), text_field(2, output), text_field(4, op), more);
}

static Bytes node(const char *op, const char *input, const char *output) {
    return node_in(1, op, input, output, nothing);
}

static Bytes input(const char *name, Bytes dimensions) {
    Bytes type = MESSAGE(1, number_field(1, 1), bytes_field(2, dimensions));
    return MESSAGE(11, text_field(1, name), bytes_field(2, type));
}

/* From the input "x" to the output "y". */
static Bytes model_of(Bytes graph) {
    return JOIN(MESSAGE(7, graph, input("x", nothing), MESSAGE(12, text_field(1, "y"))),
                MESSAGE(8, number_field(2, 18)));
}

static Bytes function(const char *name, Bytes nodes) {
    return MESSAGE(25, text_field(1, name), text_field(4, "x"), text_field(5, "y"), nodes);
}

static Bytes external_model(const char *location, const char *offset) {
    Bytes weight =
        MESSAGE(5, number_field(1, 2), number_field(2, 1), text_field(8, "w"),
                MESSAGE(13, text_field(1, "location"), text_field(2, location)),
                MESSAGE(13, text_field(1, "offset"), text_field(2, offset)), number_field(14, 1));
    return model_of(JOIN(weight, node("Relu", "w", "y")));
}

static Function *load(const char *path) {
    static Registry *registry;
    if (!registry)
        registry = registry_create(test_arena());
    Mapping file = mapping_open(test_arena(), path, MAPPING_SNAPSHOT);
    return onnx_read(test_arena(), registry, path, &file).entry;
}

static void try_loading(void *path) {
    load(path);
}

static void assert_refused(Bytes model, const char *fragment) {
    void *path = (void *)scratch_file("model.onnx", model);
    assert_fails(try_loading, path, fragment);
    assert_fails(try_loading, path, "model.onnx: error");
}

Test(reader, sorts_nodes_and_keeps_their_names) {
    Bytes trace = MESSAGE(9, text_field(1, "pkg.torch.onnx.stack_trace"), text_field(2, "a.py:3"));
    Bytes last = node_in(1, "Relu", "t", "y", JOIN(text_field(3, "act"), trace));
    const Block *body =
        load(scratch_file("m", model_of(JOIN(last, node("Neg", "x", "t")))))->graph->body;
    verify_graph(body->graph, false);
    cr_assert_str_eq(symbol_text(body->first->op), "onnx::Neg");
    cr_assert_eq(node_int(body->first, ATTR_version), 18);
    cr_assert_str_eq(body->last->debug->text, "act\na.py:3");
    cr_assert_str_eq(body->end->inputs[0]->name, "y");
}

Test(reader, shares_named_dimensions_but_not_anonymous_ones) {
    Bytes shape = JOIN(MESSAGE(1, text_field(2, "batch")), MESSAGE(1, text_field(2, "?")),
                       MESSAGE(1, number_field(1, 3)));
    Bytes graph = JOIN(input("a", shape), input("b", shape), node("Relu", "a", "y"));
    const Function *entry = load(scratch_file("m", model_of(graph)));
    const Size *a = entry->parameters[0].type->sizes;
    cr_assert_eq(entry->graph->variables.count, 1);
    cr_assert(size_equal(a[0], entry->parameters[1].type->sizes[0]));
    cr_assert(size_is(a[1], SIZE_UNKNOWN) && size_is(a[2], 3));
}

Test(reader, lists_all_missing_operators) {
    Bytes model = model_of(JOIN(node("Frob", "x", "a"), node("StringSplit", "a", "b"),
                                node_in(1, "relu", "b", "y", text_field(7, "aten"))));
    assert_refused(model, "3 unsupported operators:\n  Frob (opset 18), first at node 'a'");
    assert_refused(model, "strings and image decoding are out of scope\n  aten.relu");
}

Test(reader, refuses_broken_graphs) {
    assert_refused(model_of(JOIN(node("Neg", "y", "t"), node("Neg", "t", "y"))), "cycle");
    assert_refused(model_of(node("Neg", "z", "y")), "node 'y' (onnx::Neg): no input");
    assert_refused(model_of(JOIN(node("Neg", "x", "y"), node("Abs", "x", "y"))), "defined already");
}

Test(reader, refuses_versions_that_it_does_not_know) {
    Bytes model = model_of(node("Neg", "x", "y"));
    load(scratch_file("m", JOIN(number_field(1, 14), model, MESSAGE(8, number_field(2, 29)))));
    assert_refused(JOIN(number_field(1, 15), model), "IR version 15 is not supported");
    assert_refused(JOIN(model, MESSAGE(8, number_field(2, 30))), "opset 30 of ai.onnx");
    Bytes contributed = model_of(node_in(1, "Gelu", "x", "y", text_field(7, "com.microsoft")));
    Bytes second = MESSAGE(8, text_field(1, "com.microsoft"), number_field(2, 2));
    assert_refused(JOIN(contributed, second), "opset 2 of com.microsoft");
    Bytes body = JOIN(node_in(7, "Neg", "x", "y", nothing), MESSAGE(9, number_field(2, 30)));
    assert_refused(JOIN(model_of(node("f", "x", "y")), function("f", body)), "opset 30");
}

Test(reader, refuses_fields_that_it_cannot_honour) {
    Bytes negation = node("Neg", "x", "y");
    assert_refused(JOIN(model_of(negation), number_field(99, 1)), "field 99 of the Model");
    assert_refused(model_of(node_in(1, "Neg", "x", "y", text_field(11, "?"))), "11 of the Node");
    assert_refused(model_of(node_in(1, "Neg", "x", "y", text_field(8, "v2"))), "overload 'v2'");
    assert_refused(model_of(node_in(1, "Neg", "x", "y", bytes_field(3, LITERAL("a\0b")))), "zero");
    Bytes weight = JOIN(number_field(2, 1), text_field(8, "w"));
    assert_refused(model_of(JOIN(negation, MESSAGE(5, weight, bytes_field(3, nothing)))),
                   "segments");
    assert_refused(model_of(JOIN(negation, MESSAGE(5, weight, number_field(14, 2)))),
                   "2 is not a known location");
    Bytes key = MESSAGE(13, text_field(1, "compression"), text_field(2, "zstd"));
    assert_refused(model_of(JOIN(negation, MESSAGE(5, weight, key, number_field(14, 1)))),
                   "unknown key 'compression'");
    Bytes map = MESSAGE(11, text_field(1, "m"), MESSAGE(2, bytes_field(5, nothing)));
    assert_refused(model_of(JOIN(negation, map)), "a map");
}

Test(reader, refuses_what_is_defined_twice) {
    Bytes body = node_in(7, "Neg", "x", "y", nothing);
    assert_refused(JOIN(model_of(node("f", "x", "y")), function("f", body), function("f", body)),
                   "function 'f' is defined twice");
    Bytes axis = MESSAGE(5, text_field(1, "axis"), number_field(3, 0), number_field(20, 2));
    assert_refused(model_of(node_in(1, "Softmax", "x", "y", JOIN(axis, axis))), "given twice");
    assert_refused(
        model_of(JOIN(input("t", nothing), node("Neg", "x", "t"), node("Abs", "t", "y"))),
        "'t', which is defined already");
}

Test(reader, refuses_every_truncation) {
    Bytes model = model_of(node("Neg", "x", "y"));
    for (size_t size = 1; size < model.size; size++)
        assert_refused((Bytes){model.data, size}, "truncated");
    assert_refused(nothing, "empty");
}

Test(reader, limits_nesting) {
    Bytes graph = nothing;
    for (int depth = 0; depth < MAX_NESTING; depth++)
        graph = node_in(1, "If", "x", "y", MESSAGE(5, bytes_field(6, graph)));
    assert_refused(model_of(graph), "nested");
}

Test(reader, limits_the_expansion_of_functions, .timeout = 10) {
    Bytes model = model_of(node("f0", "x", "y"));
    assert_refused(JOIN(model, function("f0", node_in(7, "f0", "x", "y", nothing))),
                   "calls itself");
    for (int level = 0; level < 40; level++) {
        const char *next = level < 39 ? arena_format(test_arena(), "f%d", level + 1) : "Neg";
        Bytes twice =
            JOIN(node_in(7, next, "x", "t", nothing), node_in(7, next, "t", "y", nothing));
        model = JOIN(model, function(arena_format(test_arena(), "f%d", level), twice));
    }
    assert_refused(model, "expands to more than");
}

Test(external_data, follows_the_links_of_a_hub_cache) {
    cr_assert(!mkdir(scratch_path("blobs"), 0700) && !mkdir(scratch_path("snapshot"), 0700));
    scratch_file("blobs/1", external_model("model.data", "4"));
    scratch_file("blobs/2", ARRAY_BYTES(float, 1, 2, 3));
    cr_assert(!symlink("../blobs/1", scratch_path("snapshot/model.onnx")));
    cr_assert(!symlink("../blobs/2", scratch_path("snapshot/model.data")));
    const Node *weight = load(scratch_path("snapshot/model.onnx"))->graph->body->first;
    cr_assert_str_eq(weight->outputs[0]->name, "w");
    cr_assert_arr_eq(node_tensor(weight, ATTR_value)->data, ((float[]){2, 3}), 2 * sizeof(float));
}

Test(external_data, stays_in_the_folder_of_the_model) {
    cr_assert(!mkdir(scratch_path("model"), 0700));
    const char *outside = scratch_file("model.data", ARRAY_BYTES(float, 1, 2));
    cr_assert(!symlink("../model.data", scratch_path("model/link")));
    const char *locations[] = {outside, "../model.data", "a/../../model.data", "link"};
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        assert_fails(try_loading,
                     (void *)scratch_file("model/m", external_model(locations[i], "0")),
                     "outside the model's folder");
}

Test(external_data, is_named_when_missing_or_short) {
    assert_refused(external_model("absent.data", "0"), "absent.data': No such file");
    scratch_file("short.data", ARRAY_BYTES(float, 1, 2));
    assert_refused(external_model("short.data", "4"), "'short.data' is truncated");
    assert_refused(external_model("short.data", "99999999999999999999"), "truncated");
    assert_refused(external_model("short.data", "-4"), "not a count");
}
