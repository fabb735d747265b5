/* The command, as scripts use it. Each test runs in a new folder whose name has a space. */
#include <ftw.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/host.h"

static char folder[] = P_tmpdir "/irc test XXXXXX";

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    fputs(text, file);
    fclose(file);
}

static void start(void) {
    cr_assert_not_null(mkdtemp(folder));
    cr_assert_eq(chdir(folder), 0);
    setenv("IRJIT_CACHE_DIR", "", 1);
    write_file("net.py", "def main(x, scale: float = 2.0):\n"
                         "    hidden = x * x\n"
                         "    return hidden * scale, [len(x), scale > 2]\n");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void finish(void) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    host_finish();
}

TestSuite(irc, .init = start, .fini = finish);

/* All that the command printed. */
static const char *irc(int status, const char *arguments) {
    static char printed[1 << 20];
    snprintf(printed, sizeof printed, "'%s' 2>&1 %s", IRC_PATH, arguments);
    FILE *pipe = popen(printed, "r");
    printed[fread(printed, 1, sizeof printed - 1, pipe)] = '\0';
    int ending = pclose(pipe);
    cr_assert(WIFEXITED(ending) && WEXITSTATUS(ending) == status, "irc %s: %.900s", arguments,
              printed);
    return printed;
}

static json_t *irc_json(const char *arguments) {
    json_t *document = json_loads(irc(0, arguments), 0, NULL);
    cr_assert_not_null(document);
    return document;
}

static irjit_value *saved(const char *path) {
    irjit_value *value;
    OK(irjit_tensor_load(NULL, path, &value));
    return keep(value);
}

Test(irc, run_saves_outputs_taps_and_gradients) {
    OK(irjit_value_save(vector(FLOATS(1, 3)), "an input.npy"));
    expect_text(irc(0, "run net.py --input 'x=an input.npy' --input scale=3 --grad x "
                       "--output hidden --output-dir new/folder"),
                "f32[2] = [3, 27]");
    expect_floats(saved("new/folder/output_0.npy"), FLOATS(3, 27));
    irjit_value *length = saved("new/folder/output_1.npy");
    cr_assert_eq(irjit_tensor_dtype(length), IRJIT_I64);
    cr_assert_eq(irjit_tensor_rank(length), 0);
    cr_assert_eq(*(int64_t *)irjit_tensor_data(length), 2);
    cr_assert_eq(irjit_tensor_dtype(saved("new/folder/output_2.npy")), IRJIT_BOOL8);
    expect_floats(saved("new/folder/output_3.npy"), FLOATS(1, 9));
    expect_floats(saved("new/folder/grad_x.npy"), FLOATS(6, 18));
}

Test(irc, literals_take_the_form_of_their_parameter) {
    write_file("echo.py", "from typing import List, Optional\nfrom torch import Tensor\n"
                          "def main(x: Tensor, sizes: List[int], name: str, n: Optional[int]):\n"
                          "    return x, sum(sizes), name, n is None\n");
    const char *printed = irc(0, "run echo.py --interpret --input 'x=[[1, 2.5]]' "
                                 "--input sizes=[2,-5] --input name=a,b --input n=None");
    expect_text(printed, "f32[1, 2] =\n  [[1, 2.5]]");
    expect_text(printed, "int = -3");
    expect_text(printed, "str = a,b");
    expect_text(printed, "bool = true");
}

Test(irc, nested_inputs_are_given_item_by_item) {
    write_file("nested.py", "def main(data: dict[str, Tensor], pair):\n"
                            "    return data['x'] * data['y'] * pair[0] + pair[1]\n");
    OK(irjit_value_save(vector(FLOATS(1, 3)), "x.npy"));
    irc(0, "run nested.py --interpret --input data.x=x.npy --input data.y=[2.0,4.0] "
           "--input 'pair=(x.npy,1)' --grad data.x,pair.0 --output-dir .");
    expect_floats(saved("output_0.npy"), FLOATS(3, 37));
    expect_floats(saved("grad_data.x.npy"), FLOATS(2, 12));
    expect_floats(saved("grad_pair.0.npy"), FLOATS(2, 12));
    expect_text(irc(0, "run nested.py --interpret --input data.x=x.npy --shape data.x=f32[n] "
                       "--shape data.y=f32[n] --input pair.1=1 --input pair.0=2"),
                "input 'data.y' gets random values, as f32[2]");
    expect_text(irc(1, "run nested.py --input data.x=x.npy --input pair.1=1"),
                "input 'pair.0' is missing");
    expect_text(irc(1, "run nested.py --input data.x=x.npy --shape data.x=f32[3] --input pair=1"),
                "input 'data.x' must be f32[3], not f32[2]");
    expect_text(irc(2, "run nested.py --input pair=[1,2] --input pair.1=1"), "given twice");
}

Test(irc, a_missing_input_of_known_type_is_made_up_from_a_seed) {
    expect_text(irc(0, "run net.py --shape x=f32[n,3] --output-dir a"),
                "input 'x' gets random values, as f32[1, 3]");
    irc(0, "run net.py --shape x=f32[n,3] --output-dir b --interpret");
    expect_floats(saved("a/output_0.npy"), 3, irjit_tensor_data(saved("b/output_0.npy")));
}

Test(irc, run_and_bench_say_why_a_call_was_interpreted) {
    static const char reason[] = "loud.py:2:5: print needs the interpreter\n    print(7)\n";
    write_file("loud.py", "def main():\n    print(7)\n    return 1\n");
    expect_text(irc(0, "run loud.py >/dev/null"), reason);
    cr_assert_str_eq(irc(0, "run loud.py 2>/dev/null"), "7\noutput_0: int = 1\n");
    cr_assert_str_empty(irc(0, "run loud.py --interpret >/dev/null"));
    cr_assert_str_empty(irc(0, "run net.py --input x=[1] --shape x=f32[1] >/dev/null"));
    expect_text(irc(0, "bench loud.py --seconds 0.001"), reason);
    json_t *result =
        json_loads(strchr(irc(0, "bench loud.py --seconds 0.001 --json"), '{'), 0, NULL);
    expect_text(json_string_value(json_object_get(result, "interpreted_reason")), reason);
    json_decref(result);
}

Test(irc, faults_exit_with_1) {
    expect_text(irc(1, "run absent.onnx"), "absent.onnx");
    expect_text(irc(1, "run net.py"), "input 'x' is missing");
    expect_text(irc(1, "run net.py --input y=1"), "no input 'y'; the inputs are: x, scale");
    expect_text(irc(1, "run net.py --input x=absent.npy"), "absent.npy");
    expect_text(irc(1, "run net.py --function other"), "the functions are: main");
    expect_text(irc(1, "run net.py --shape x=i64[2] --grad x"), "not a tensor of floats");
    expect_text(irc(1, "run net.py --shape x=f33[2]"), "the dtype is unknown");
    expect_text(irc(1, "run net.py --shape x=f32[] --output-dir out"), "net.py:3:");
    cr_assert_neq(access("out", F_OK), 0);
}

Test(irc, wrong_calls_exit_with_2) {
    static const char *const calls[][2] = {
        {"", "usage"},
        {"walk net.py", "no subcommand 'walk'"},
        {"run", "needs a model"},
        {"run net.py net.py", "two models"},
        {"run net.py --emit llvm", "no option --emit"},
        {"run net.py --input", "needs a value"},
        {"run net.py --input x", "NAME=VALUE"},
        {"run net.py --threads many", "whole number"},
        {"dump net.py --emit everything", "--emit graph"},
        {"dump net.py --emit after=lunch", "no pass 'lunch'; the passes are remove-markers, "},
        {"dump net.py --emit after=", "no pass ''"},
    };
    for (size_t i = 0; i < COUNT(calls); i++)
        expect_text(irc(2, calls[i][0]), calls[i][1]);
    expect_text(irc(0, "bench --help"), "--profile");
}

Test(irc, bench_gives_times_a_profile_and_a_trace) {
    json_t *result = irc_json("bench net.py --shape x=f32[64] --seconds 0.01 --json --profile "
                              "--trace trace.json 2>/dev/null");
    cr_assert_gt(json_number_value(json_object_get(result, "median_ms")), 0);
    cr_assert_gt(json_number_value(json_object_get(result, "compile_ms")), 0);
    cr_assert_gt(json_number_value(json_object_get(result, "peak_gflops")), 0);
    const json_t *kernel = json_array_get(json_object_get(result, "kernels"), 0);
    expect_text(json_string_value(json_object_get(kernel, "operators")), "mul");
    expect_text(json_string_value(json_object_get(kernel, "source")), "net.py:");
    json_t *trace = json_load_file("trace.json", 0, NULL);
    const json_t *event = json_array_get(json_object_get(trace, "traceEvents"), 0);
    cr_assert(json_equal(json_object_get(event, "name"), json_object_get(kernel, "name")));
    json_decref(trace);
    json_decref(result);
}

Test(irc, a_dumped_graph_runs_with_the_same_entry) {
    write_file("calls.py", "def twice(x):\n    return x * 2\n"
                           "def less(x: Tensor):\n    return twice(x) - 1\n"
                           "def main(x: Tensor):\n    return less(x) + 10\n");
    write_file("main.ir", irc(0, "dump calls.py --emit graph"));
    expect_text(irc(0, "run main.ir --input x=[1.0,2.0]"), "11, 13");
    write_file("less.ir", irc(0, "dump calls.py --function less --emit graph"));
    expect_text(irc(0, "run less.ir --input x=[1.0,2.0]"), "[1, 3]");
    write_file("lost.ir", "entry other graph(): return ()");
    expect_text(irc(1, "run lost.ir"), "there is no graph 'other'");
}

Test(irc, dump_shows_each_stage) {
    expect_text(irc(0, "dump net.py --emit graph"), "aten::mul");
    expect_text(irc(0, "dump net.py --emit dot"), "digraph");
    expect_text(irc(0, "dump net.py --shape x=f32[n] --emit primitives"), "prim::mul");
    expect_text(irc(0, "dump net.py --shape x=f32[n] --emit llvm"), "fmul");
    expect_text(irc(0, "dump net.py --shape x=f32[n] --emit asm"), "mul");
}

static const char *dump_after(const char *pass) {
    char call[128];
    snprintf(call, sizeof call, "dump passes.py --shape x=f32[n] --emit after=%s", pass);
    return irc(0, call);
}

Test(irc, dump_shows_the_graph_after_a_pass) {
    write_file("passes.py", "def main(x: Tensor):\n    return -(-x) * x + x\n");
    expect_text(dump_after("remove-markers"), "prim::neg");
    cr_assert_null(strstr(dump_after("simplify"), "prim::neg"));
    cr_assert_null(strstr(dump_after("sink-sources"), "kernel::multiply_add"));
    expect_text(dump_after("form-multiply-adds"), "kernel::multiply_add");
    cr_assert_null(strstr(dump_after("eliminate-dead-code"), "kernel::group"));
    expect_text(dump_after("fuse"), "kernel::group");
}

Test(irc, dump_takes_every_pass_that_it_lists) {
    write_file("passes.py", "def main(x: Tensor):\n    return x.exp()\n");
    char *message = strdup(irc(2, "dump passes.py --emit after=unknown"));
    char *list = strstr(message, "remove-markers");
    list[strcspn(list, "\n")] = '\0';
    const char *last = NULL;
    for (const char *pass = strtok(list, ", "); pass; pass = strtok(NULL, ", ")) {
        expect_text(dump_after(pass), "prim::exp");
        last = pass;
    }
    cr_assert_str_eq(last, "plan-memory");
    free(message);
}

Test(irc, inspect_keeps_names_as_text) {
    expect_text(irc(0, "inspect net.py"), "input  scale: float (optional)");
    irjit_module *module;
    irjit_graph *graph;
    irjit_wire *wire;
    irjit_value *text;
    const char *name = "a \"b\" */\nc";
    OK(irjit_module_create(default_engine(), "odd", &module));
    OK(irjit_graph_create(module, "main", &graph));
    OK(irjit_graph_add_input(graph, name, "f32[n]", &wire));
    OK(irjit_graph_add_output(graph, wire));
    OK(irjit_module_print(module, &text));
    irjit_module_destroy(module);
    write_file("odd.ir", irjit_value_string(keep(text)));
    json_t *report = irc_json("inspect odd.ir --json");
    const json_t *inputs =
        json_object_get(json_array_get(json_object_get(report, "functions"), 0), "inputs");
    cr_assert_str_eq(json_string_value(json_object_get(json_array_get(inputs, 0), "name")), name);
    json_decref(report);
}

Test(irc, ops_lists_schemas) {
    json_t *operators = irc_json("ops --json");
    size_t i;
    const json_t *entry;
    const json_t *silu = NULL;
    json_array_foreach (operators, i, entry)
        if (strcmp(json_string_value(json_object_get(entry, "name")), "aten::silu") == 0)
            silu = entry;
    cr_assert(json_is_true(json_object_get(silu, "compound")));
    expect_text(json_string_value(json_object_get(silu, "schema")), "(Tensor self");
    json_decref(operators);
}

Test(irc, ops_reads_declarations_of_today_and_of_2020) {
    write_file(
        "declarations.h",
        "// A comment that is no declaration.\r\n"
        "Tensor sin(const Tensor & self); // {\"schema\": \"aten::sin(Tensor self) -> Tensor\", "
        "\"dispatch\": \"True\", \"default\": \"True\"}\r\n"
        "Tensor & square_(Tensor & self); // {\"schema\": \"aten::square_(Tensor(a!) self) -> "
        "Tensor(a!)\", \"dispatch\": \"False\", \"default\": \"True\"}\n"
        "Tensor old(const Tensor & self); // {\"schema\": \"aten::old.dim(Tensor self) -> "
        "Tensor\", \"compound\": \"true\"}\n"
        "Tensor rare(const Tensor & self); // {\"schema\": \"aten::rare(Tensor self) -> "
        "Tensor\", \"compound\": \"False\"}\n");
    cr_assert_str_eq(
        irc(0, "ops --against declarations.h --json"),
        "{\"leaf\": {\"covered\": [\"aten::sin\"], \"missing\": [\"aten::rare\"]}, "
        "\"compound\": {\"covered\": [\"aten::square_\"], \"missing\": [\"aten::old\"]}}\n");
    expect_text(irc(1, "ops --against net.py"), "RegistrationDeclarations.h");
}
