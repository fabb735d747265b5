/* irc compile, from the command line to a running host. The hosts are in data/. */
#include <dlfcn.h>
#include <jansson.h>
#include <string.h>

#include "ahead/workbench.h"
#include "irjit.h"
#include "support/file.h"
#include "support/memory.h"

TestSuite(compile, .init = enter_workbench, .fini = leave_workbench);

#define NETWORK                                                                                    \
    "\"$IRC\" compile \"$DATA/network.py\" --name net --shape 'image=f32[batch,5,13,13]' "         \
    "--shape 'filters=f32[35,5,3,3]' --shape 'readout=f32[35,19]' "
#define SMALL "\"$IRC\" compile \"$DATA/features.py\" --function positives --shape 'x=f32[n]' "

static void assert_self_contained(const char *object) {
    cr_assert_str_empty(
        shell("nm -uj %s | grep -vxE 'mem(cpy|move|set)|(sin|cos|pow|fmod)f?' || true", object));
    /* All that it may write is the word that remembers whether the CPU is supported. */
    cr_assert_str_empty(
        shell("readelf -SW %s | grep -E ' WAX? ' | grep -vE ' 000004 00 ' || true", object));
}

/* `runner` may have a CPU that is too old, and then `answer` says so. */
static void check_target(const char *options, const char *compiler, const char *runner,
                         const char *answer) {
    shell(NETWORK "-o net.o %s", options);
    assert_self_contained("net.o");
    shell("%s -O1 -static -I. \"$DATA/network.c\" net.o -lm", compiler);
    cr_assert_str_eq(shell("%s ./a.out 2> errors || cat errors", runner), answer);
}

Test(compile, this_machine) {
    check_target("", "cc", "", "right\n");
}

Test(compile, aarch64) {
    check_target("--target aarch64-linux-gnu", "aarch64-linux-gnu-gcc",
                 "qemu-aarch64 -cpu cortex-a53", "right\n");
}

Test(compile, x86_64_baseline) {
    check_target("--target x86_64-linux-gnu --cpu baseline", "x86_64-linux-gnu-gcc",
                 "qemu-x86_64 -cpu qemu64", "right\n");
}

Test(compile, avx2) {
    check_target("--target x86_64-linux-gnu --cpu avx2", "x86_64-linux-gnu-gcc",
                 "qemu-x86_64 -cpu max", "right\n");
    cr_assert_str_eq(shell("qemu-x86_64 -cpu Nehalem ./a.out"), "unsupported\n");
}

/* qemu has no AVX-512, so the code runs only where the machine has. */
Test(compile, avx512) {
    check_target("--target x86_64-linux-gnu --cpu avx512", "x86_64-linux-gnu-gcc",
                 "qemu-x86_64 -cpu Haswell", "unsupported\n");
    shell("x86_64-linux-gnu-objdump -d net.o | grep -q 'vfmadd.*zmm2[0-9]'");
    shell("! grep -q avx512vl /proc/cpuinfo || test \"$(./a.out)\" = right");
}

static void build_float_host(const char *architecture, const char *cpu) {
    shell(NETWORK "-o net.o --target %s-linux-gnu --cpu %s", architecture, cpu);
    shell("%s-linux-gnu-gcc -O1 -static -I. \"$DATA/float_state.c\" net.o -lm", architecture);
}

#define UNSUPPORTED "this CPU lacks instructions that the model was compiled for\n"

Test(compile, x86_64_code_needs_nothing_of_the_floating_point_state_and_checks_its_cpu) {
    build_float_host("x86_64", "sse4");
    cr_assert_str_eq(shell("if [ $(uname -m) = x86_64 ]; then ./a.out; else qemu-x86_64 a.out; fi"),
                     "right\n");
    cr_assert_str_eq(shell("qemu-x86_64 -cpu qemu64 a.out"), UNSUPPORTED);
}

Test(compile, aarch64_code_needs_nothing_of_the_floating_point_state_and_checks_its_cpu) {
    build_float_host("aarch64", "cortex-a76");
    cr_assert_str_eq(shell("qemu-aarch64 -cpu cortex-a76 a.out"), "right\n");
    cr_assert_str_eq(shell("qemu-aarch64 -cpu cortex-a53 a.out"), UNSUPPORTED);
}

static int refuse(void *context, const irjit_operand *inputs, size_t input_count,
                  const irjit_operand *outputs, size_t output_count) {
    return context || inputs || input_count || outputs || output_count;
}

Test(compile, kernels_and_allocators_run_in_the_hosts_floating_point_state) {
    static const char script[] =
        "def main(count):\n"
        "    return 1 / torch.ops.mine.copy(torch.arange(int(count)) / 25)\n";
    irjit_operator_options copy = {.size = sizeof copy,
                                   .schema = "mine::copy(Tensor x) -> Tensor",
                                   .kernel = refuse,
                                   .symbol = "copy"};
    irjit_function_options entry = {
        .size = sizeof entry, .shapes = (const char *[]){"count=i64[]"}, .shape_count = 1};
    irjit_compile_options object = {.size = sizeof object, .path = "net.o"};
    irjit_engine *engine = NULL;
    irjit_module *module = NULL;
    irjit_function *function = NULL;
    irjit_error *error = irjit_engine_create(NULL, &engine);
    error = error ? error : irjit_operator_define(engine, &copy);
    error = error ? error : irjit_module_parse(engine, "a.py", script, strlen(script), &module);
    error = error ? error : irjit_function_create(module, &entry, &function);
    error = error ? error : irjit_compile(function, NULL, 0, &object);
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    cr_assert_null(error, "%s", irjit_error_message(error));
    run_host("callbacks", "net.o");
}

Test(compile, archives_and_shared_libraries_link_and_repeat_their_bytes) {
    shell("mkdir again; for form in a so; do " NETWORK "-o net.$form; " NETWORK
          "-o again/net.$form; cmp net.$form again/net.$form || exit; done; cmp net.h again/net.h");
    run_host("network", "net.a");
    run_host("network", "net.so -Wl,-rpath,.");
}

Test(compile, state_checks_data_sizes_and_gradients) {
    static const char *const functions[][2] = {
        {"append", "--shape 'cache=f32[3,2]' --shape 'row=f32[2]'"},
        {"positives", "--shape 'x=f32[n]'"},
        {"count_up", "--shape 'limit=i64[]'"},
        {"ramp", ""},
        {"aliased", "--shape 'x=f32[rows,columns]'"},
        {"windows", "--shape 'x=f32[n]'"},
        {"gram", "--shape 'x=f32[rows,columns]'"},
        {"offsets", "--shape 'x=f32[3]'"},
        {"cubes", "--shape 'x=f64[n]' --shape 'w=f64[n]' --grad w,x"},
        {"noise", "--shape 'x=f32[4]'"},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        shell("\"$IRC\" compile \"$DATA/features.py\" --function %s -o %s.o %s", functions[i][0],
              functions[i][0], functions[i][1]);
    run_host("features", "*.o");
    shell("c++ -Wall -Wextra -Wpedantic -Werror -fsyntax-only -x c++ *.h");
}

#define INERTIA "\"$IRC\" compile \"$DATA/nested.py\" --function inertia -o inertia.o "

Test(compile, each_item_of_a_nested_input_is_one_argument) {
    shell(INERTIA "--shape 'data.positions=f64[s0,3]' --shape 'data.atom.masses=f64[s0]' "
                  "--shape 'pair.0.1=f64[]' --shape 'pair.0.0=f64[]' --grad data.positions");
    shell("\"$IRC\" compile \"$DATA/nested.py\" --function extent -o extent.o "
          "--shape 'boxes.7.high=f32[n]' --shape 'boxes.7.0=f32[n]' --input boxes.7.low=[1,2] "
          "--input options.scales.0=none --input options.scales.1=3");
    run_host("nested", "inertia.o extent.o");
    assert_contains(shell("cat inertia.h"),
                    "(int64_t s0, const double *data_positions, const double *data_atom_masses,");
    shell_fails(1, "data.KEY=f32[", INERTIA);
    shell_fails(1, "'pair.0.0' is declared only as Tensor",
                INERTIA "--shape 'data.x=f32[]' --shape 'pair.0.1=f32[]'");
    shell_fails(1, "has no item '2'", INERTIA "--shape 'pair.2=f32[]'");
    shell_fails(1, "'data.x' is declared as Tensor, so it cannot be int",
                INERTIA "--shape data.x=int");
}

#define FORTRAN "gfortran -std=f2018 -Wall -Wextra -Werror -fcheck=bounds,pointer "

Test(compile, a_fortran_module_checks_shapes_and_owns_its_memory) {
    static const char *const functions[][2] = {
        {"append", "--shape 'cache=f32[3,2]' --shape 'row=f32[2]'"},
        {"positives", "--shape 'x=f32[n]'"},
        {"count_up", "--shape 'limit=i64[]'"},
        {"ramp", ""},
        {"cubes", "--shape 'x=f64[n]' --shape 'w=f64[n]' --grad w,x --weights-file cubes.weights"},
        {"noise", "--shape 'x=f32[4]'"},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        shell("\"$IRC\" compile \"$DATA/features.py\" --fortran --function %s -o %s.o %s",
              functions[i][0], functions[i][0], functions[i][1]);
    write_text("names.py",
               "def main(size, sum, X, _x, status, c_float, model_size, model_size_error):\n"
               "    long = 'a name that is longer than the sixty-three characters of Fortran: '\n"
               "    return {'if': size.sum(1), long + '1': sum + X + _x,\n"
               "            long + '2': status + c_float + model_size + model_size_error}\n");
    shell(
        "\"$IRC\" compile names.py --fortran -o names.o --name _Size --shape 'size=f32[shape,any]' "
        "$(for name in sum X _x status c_float model_size model_size_error; do "
        "echo --shape $name=f32[]; done)");
    shell(FORTRAN "*.f90 \"$DATA/fortran.f90\" *.o && ./a.out");
}

/* Only a sanitized program can load a sanitized library. */
#ifndef SANITIZED
Test(compile, the_jit_has_a_fortran_module) {
    shell(FORTRAN "\"$DATA/../../../include/irjit.f90\" \"$DATA/jit.f90\" -L\"$LIBRARIES\" -lirjit "
                  "&& IRJIT_CACHE_DIR= LD_LIBRARY_PATH=\"$LIBRARIES\" ./a.out");
}
#endif

static void assert_member(json_t *object, const char *key, const char *expected) {
    json_t *wanted = json_loads(expected, JSON_ALLOW_NUL, NULL);
    cr_assert(json_equal(json_object_get(object, key), wanted), "'%s' is not %s", key, expected);
    json_decref(wanted);
}

Test(compile, complex_tensors_are_those_of_c_and_fortran) {
    write_text("model.py", "from torch import Tensor\n"
                           "def main(z: Tensor, w: Tensor):\n"
                           "    return (z * w).imag.sum(), z * w * 1j\n");
    shell("\"$IRC\" run model.py --input 'z=[1+2j,3]' --input w=-1j | "
          "grep -F 'c64[2] = [1+2j, 3+0j]'");
    shell("\"$IRC\" compile model.py -o net.o --fortran --shape 'z=c128[n]' --shape 'w=c128[]' "
          "--grad w && grep -F 'c128[n]' net.h");
    write_text("host.c",
               "#include <complex.h>\n#include <stdlib.h>\n#include \"net.h\"\n"
               "int main(void) {\n"
               "    double complex z[] = {1 + 2 * I, 3}, w = -I, y[2], slope;\n"
               "    double sum;\n"
               "    void *workspace = aligned_alloc(64, 4096);\n"
               "    return net_run(2, z, &w, &sum, y, &slope, workspace) || sum != -4 ||\n"
               "           y[0] != z[0] || y[1] != z[1] || slope != 2 + 4 * I;\n"
               "}\n");
    shell("cc -Wall -Werror host.c net.o -lm && ./a.out");
    write_text("host.f90", "use net\n"
                           "complex(8) :: z(2) = [(1, 2), (3, 0)], y(2), slope\n"
                           "real(8) :: total\n"
                           "call net_run(z, (0d0, -1d0), total, y, slope)\n"
                           "if (any(abs([y - z, slope - (2, 4)]) > 0)) error stop\n"
                           "end\n");
    shell(FORTRAN "net.f90 host.f90 net.o && ./a.out");
}

Test(compile, c_and_fortran_hold_a_stream_in_one_block) {
    write_text("model.py", "import torch\n"
                           "def main(x, gain, seen):\n"
                           "    longer = torch.cat([seen, x])\n"
                           "    gain = gain * 2\n"
                           "    return longer.sum() * gain, gain, longer\n");
    shell("\"$IRC\" compile model.py -o net.o --fortran --shape 'x=f32[n]' --shape 'seen=f32[m]' "
          "--shape 'gain=f32[]' --input gain=3 --state seen=longer --state gain=output_1 "
          "--weights-file net.weights");
    write_text(
        "host.c",
        "#include <stdio.h>\n#include <stdlib.h>\n#include \"net.h\"\n"
        "int main(void) {\n"
        "    void *weights = aligned_alloc(64, NET_WEIGHTS_BYTES);\n"
        "    void *workspace = aligned_alloc(64, net_workspace_size(2, 4));\n"
        "    void *state = calloc(1, net_state_size(4));\n"
        "    float x[] = {1, 2}, y;\n"
        "    return !fread(weights, NET_WEIGHTS_BYTES, 1, fopen(\"net.weights\", \"rb\")) ||\n"
        "        net_run(2, 4, x, &y, weights, state, workspace) != NET_BAD_STATE ||\n"
        "        net_state_reset(4, weights, state) ||\n"
        "        net_run(2, 4, x, &y, weights, state, workspace) || y != 18 ||\n"
        "        net_run(1, 4, x, &y, weights, state, workspace) || y != 48;\n"
        "}\n");
    shell("cc -Wall -Werror host.c net.o -lm && ./a.out");
    write_text("host.f90", "use net\n"
                           "type(net_weights) :: weights\n"
                           "type(net_state) :: state, copy\n"
                           "real :: y(4)\n"
                           "call net_load_weights('net.weights', weights)\n"
                           "call net_run([1., 2.], y(1), weights, state, 4_8)\n"
                           "copy = state\n"
                           "call net_run([1.], y(2), weights, state, 4_8)\n"
                           "call net_run([2.], y(3), weights, copy, 4_8)\n"
                           "call net_reset(state)\n"
                           "call net_run([1.], y(4), weights, state, 4_8)\n"
                           "if (any(nint(y) /= [18, 48, 60, 6])) error stop\n"
                           "end\n");
    shell(FORTRAN "net.f90 host.f90 net.o && ./a.out");
    assert_contains(shell("\"$IRC\" run model.py --input x=2 --shape 'x=f32[1]' --input gain=3.0 "
                          "--shape 'seen=f32[?]' --state seen=longer"),
                    "output_2: f32[1] = [2]");
}

Test(compile, a_host_needs_no_header) {
    write_text("model.py", "def main(total, x, twice: bool, offset: float):\n"
                           "    total += x.sum(0)\n"
                           "    return {'\"y\"\\n': (x * 2 if twice else x)[1:] + offset}\n");
    shell("\"$IRC\" compile model.py -o net.so --shape 'total=f32[2]' --shape 'x=f32[Rows,2]'");
    void *library = dlopen("./net.so", RTLD_NOW);
    const char *(*describe)(void) = dlsym(library, "net_describe");
    int64_t (*call)(const char *, void *const *) = dlsym(library, "net_call_by_name");
    json_t *description = json_loads(describe(), 0, NULL);
    assert_member(description, "outputs",
                  "[{\"name\": \"\\\"y\\\"\\n\", \"argument\": \"y\", \"dtype\": \"f32\", "
                  "\"shape\": [null, 2]}]");
    assert_member(description, "state",
                  "[{\"name\": \"total\", \"argument\": \"total\", \"dtype\": \"f32\", "
                  "\"shape\": [2]}]");
    assert_member(json_array_get(json_object_get(description, "inputs"), 1), "shape",
                  "[\"Rows\", 2]");
    assert_member(json_object_get(description, "functions"), "run",
                  "[\"rows\", \"total\", \"x\", \"twice\", \"offset\", \"y\", \"workspace\"]");
    json_decref(description);

    int64_t rows = 2;
    int64_t shape[2];
    cr_assert_eq(call("output_shape", (void *[]){&rows, &(int){0}, shape}), 2);
    cr_assert(shape[0] == 1 && shape[1] == 2);
    void *workspace = memory_allocate(call("workspace_size", (void *[]){&rows}) + 1);
    float total[2] = {10, 20};
    float x[4] = {1, 2, 3, 4};
    float y[2];
    void *arguments[] = {&rows, total, x, &(bool){true}, &(double){0.5}, y, workspace};
    cr_assert_eq(call("run", arguments), 0);
    cr_assert(total[0] == 14 && total[1] == 26 && y[0] == 6.5 && y[1] == 8.5);
    cr_assert_lt(call("ru", arguments), 0);
    cr_assert_lt(call("runs", arguments), 0);
    cr_assert_eq(call("workspace_size", (void *[]){&(int64_t){-1}}), -1);
    memory_free(workspace);
    dlclose(library);
}

Test(compile, metadata_stays_text_whatever_it_holds) {
    /* An ONNX model that returns its input x, an f32[1], and has three metadata_props. */
    static const char model[] = "\x08\x08\x42\x02\x10\x11\x3a\x22"
                                "\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
                                "\x62\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
                                "\x72\x0b\x0a\x02*/\x12\x05*/\n\"\\"
                                "\x72\x09\x0a\x01u\x12\x04\xc3\xa9\0z"
                                "\x72\x08\x0a\x01l\x12\x03\xed\xa0\x80";
    static const char expected[] = "{\"*/\": \"*/\\n\\\"\\\\\", \"u\": \"\\u00e9\\u0000z\", "
                                   "\"l\": \"\\u00ed\\u00a0\\u0080\"}";
    file_write("model.onnx", &(Bytes){(const uint8_t *)model, sizeof model - 1}, 1);
    shell("\"$IRC\" compile model.onnx -o net.so && cc -Wall -Werror -fsyntax-only net.h");
    void *library = dlopen("./net.so", RTLD_NOW);
    const char *(*describe)(void) = dlsym(library, "net_describe");
    const char *texts[] = {describe(), shell("\"$IRC\" inspect model.onnx --json")};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        json_t *document = json_loads(texts[i], JSON_ALLOW_NUL, NULL);
        assert_member(document, "metadata", expected);
        json_decref(document);
    }
    dlclose(library);
}

Test(compile, weights_are_embedded_or_in_a_side_file) {
    static const char header[] =
        "{\"w\":{\"dtype\":\"F32\",\"shape\":[40,50],\"data_offsets\":[0,8000]}}";
    static float w[40][50];
    for (int i = 0; i < 40; i++)
        for (int j = 0; j < 50; j++)
            w[i][j] = (float)(i - j);
    uint64_t length = strlen(header);
    Bytes parts[] = {{(uint8_t *)&length, sizeof length},
                     {(const uint8_t *)header, length},
                     {(uint8_t *)w, sizeof w}};
    file_write("w.safetensors", parts, COUNT_OF(parts));
    write_text("model.py", "def main(x, w):\n    return x @ w\n"
                           "def other(x, w):\n    return x @ w.flip(0).t().t() + 1\n");
    const char *command = "\"$IRC\" compile model.py --weights w.safetensors --shape 'x=f32[1,40]'";
    shell("%s -o whole.o --grad w", command);
    shell("%s -o apart.o --weights-file apart.weights", command);
    shell("%s -o other.o --weights-file other.weights --function other", command);
    assert_self_contained("whole.o");
    run_host("weights", "whole.o apart.o");
}

Test(compile, any_name_stays_text_in_the_header) {
    write_text(
        "model*.py",
        "def main(int, workspace, größe, X, x, NULL, size_t):\n"
        "    assert int[0] > 0, 'a */ b /* c ?\?/\\n\"d\" \\\\'\n"
        "    y = int + workspace + größe + X + x + NULL + size_t\n"
        "    return {'*/ #error': y, 'a\\n#error \\\\': y, '\"': y, '': y, '9': y, 'x': y}\n");
    shell("\"$IRC\" compile 'model*.py' -o '2 nets.o' $(for name in int workspace größe X x NULL "
          "size_t; do echo --shape $name=f32[float]; done)");
    shell(
        "for language in c c++; do cc -x $language -trigraphs -Wall -Wextra -Werror -fsyntax-only "
        "'2 nets.h' || exit; done");
    const char *header = shell("cat '2 nets.h'");
    assert_contains(header, "\"*\\x2f #error\"");
    assert_contains(header, "int model2_nets_run(int64_t float_, const float *int_, ");
}

Test(compile, inputs_sizes_and_prefixes_may_have_any_name) {
    write_text("odd.ir", "graph(%\"a\\\"*/\\n#error\" : Float($\"*/ n\\n\"), "
                         "%llvm_parallel_for : Float(1)):\n"
                         "  %y = aten::add(%\"a\\\"*/\\n#error\", %llvm_parallel_for)\n"
                         "  return (%y)\n");
    shell("\"$IRC\" compile odd.ir -o llvm.o && cc -Wall -Wextra -Werror -fsyntax-only llvm.h");
    assert_contains(shell("cat llvm.h"), "named \"a\"*\\x2f\\x0a#error\"");
}

Test(compile, a_failure_names_its_cause_and_leaves_the_old_files) {
    write_text("rank.py",
               "def main(x, axis: int):\n    y = x * 2\n    return y.unsqueeze(0).sum(axis)\n");
    write_text("net.o", "old");
    const char *command = "\"$IRC\" compile rank.py -o net.o --shape 'x=f32[2,3]'";
    shell_fails(1, "rank.py:3:", command);
    shell_fails(1, "without a value for 'axis'", command);
    shell_fails(1, "x=f32[", "\"$IRC\" compile rank.py -o net.o");
    shell_fails(2, "-o", SMALL);
    shell_fails(1, ".o, .a or .so", SMALL "-o net.exe");
    shell_fails(1, "missing/net.o", SMALL "-o missing/net.o");
    shell_fails(1, "not a C identifier", SMALL "-o net.o --name 'a b'");
    shell_fails(1, "unknown CPU", SMALL "-o net.o --cpu z80");
    shell_fails(1, "unknown target", SMALL "-o net.o --target riscv64-linux-gnu");
    shell_fails(1, "no input or weight 'y'", SMALL "-o net.o --grad y");
    shell_fails(1, "could not link", "IRJIT_LINKER=false " SMALL "-o net.so");
    shell_fails(1, "could not link",
                "IRJIT_LINKER=false env --ignore-signal=CHLD " SMALL "-o net.so");
    shell_fails(1, "too large", "ulimit -f 1; " SMALL "-o net.o");
    cr_assert_str_eq(shell("ls; cat net.o"), "net.o\nrank.py\nold");
    shell("%s --input axis=1", command);
}

Test(compile, an_interruption_leaves_no_temporary_file) {
    write_text("linker", "#!/bin/sh\nkill -TERM $PPID\nexit 1\n");
    shell("chmod +x linker; IRJIT_LINKER=./linker " SMALL "-o net.so; test $? = 143");
    cr_assert_str_eq(shell("ls"), "linker\n");
}

Test(compile, only_a_terminal_gets_progress) {
    cr_assert_str_empty(shell(SMALL "-o net.o"));
    write_text("command", SMALL "-o net.o");
    const char *shown = shell("script -qec 'sh command' /dev/null < /dev/null");
    assert_contains(shown, "net.o: generating code");
}
