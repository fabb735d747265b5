/* Arguments, results and plans. What does not count compilations runs interpreted too. */
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/host.h"

TestSuite(calls, .fini = host_finish);

#define IN_BOTH_MODES(name)                                                                        \
    static void name(irjit_engine *engine);                                                        \
    Test(calls, name##_compiled) {                                                                 \
        name(default_engine());                                                                    \
    }                                                                                              \
    Test(calls, name##_interpreted) {                                                              \
        name(new_engine((irjit_engine_options){.interpret = true}));                               \
    }                                                                                              \
    static void name(irjit_engine *engine)

IN_BOTH_MODES(values_of_every_kind_go_in_and_come_out) {
    irjit_function *function = script_function(
        engine, "def main(x, n: int, scale: float, name: str, flag: bool = True):\n"
                "    return x * scale, [n + 1, len(x)], scale / 2, {name: not flag}, None\n");
    irjit_value *name;
    OK(irjit_string_create(engine, "key", &name));
    irjit_value *result =
        call(function, VALUES(vector(FLOATS(1, 2)), integer(4), real(3), keep(name)));
    cr_assert_eq(irjit_value_kind(result), IRJIT_TUPLE);
    expect_floats(irjit_value_item(result, 0), FLOATS(3, 6));
    cr_assert_eq(irjit_value_int(irjit_value_item(irjit_value_item(result, 1), 0)), 5);
    cr_assert_eq(irjit_value_int(irjit_value_item(irjit_value_item(result, 1), 1)), 2);
    cr_assert_eq(irjit_value_float(irjit_value_item(result, 2)), 1.5);
    const irjit_value *dict = irjit_value_item(result, 3);
    cr_assert_str_eq(irjit_value_string(irjit_value_item(dict, 0)), "key");
    cr_assert_eq(irjit_value_kind(irjit_value_item(dict, 1)), IRJIT_BOOL);
    cr_assert_eq(irjit_value_int(irjit_value_item(dict, 1)), 0);
    cr_assert_eq(irjit_value_kind(irjit_value_item(result, 4)), IRJIT_NONE);
}

IN_BOTH_MODES(inputs_may_have_any_strides) {
    irjit_function *function = script_function(engine, "def main(x):\n    return x + 1\n");
    float data[] = {0, 1, 2, 3, 4, 5};
    irjit_value *transposed = wrap(data, SIZES(3, 2), (int64_t[]){1, 3});
    expect_floats(call(function, VALUES(transposed)), FLOATS(1, 4, 2, 5, 3, 6));
    irjit_value *reversed = wrap(data + 5, SIZES(3, 2), (int64_t[]){-2, -1});
    expect_floats(call(function, VALUES(reversed)), FLOATS(6, 5, 4, 3, 2, 1));
    irjit_value *repeated = wrap(data, SIZES(3, 2), (int64_t[]){0, 1});
    expect_floats(call(function, VALUES(repeated)), FLOATS(1, 2, 1, 2, 1, 2));
}

IN_BOTH_MODES(writes_reach_the_hosts_memory) {
    irjit_function *function = script_function(engine, "def main(x):\n    x[1:].mul_(10)\n");
    float data[] = {1, 2, 3, 4, 5};
    call(function, VALUES(wrap(data, SIZES(3), (int64_t[]){2})));
    cr_assert_arr_eq(data, ((float[]){1, 2, 30, 4, 50}), sizeof data);
}

IN_BOTH_MODES(one_tensor_passed_twice_is_one_tensor) {
    irjit_function *function =
        script_function(engine, "def main(a, b):\n    a.add_(1)\n    return b * 2\n");
    irjit_value *x = vector(FLOATS(1, 2));
    expect_floats(call(function, VALUES(x, vector(FLOATS(1, 2)))), FLOATS(2, 4));
    expect_floats(call(function, VALUES(x, x)), FLOATS(6, 8));
}

IN_BOTH_MODES(a_write_to_overlapping_inputs_is_refused) {
    irjit_function *function =
        script_function(engine, "def main(a, b):\n    a.add_(1)\n    return b * 2\n");
    float data[] = {1, 2, 3, 4};
    expect_error(irjit_call(function,
                            VALUES(wrap(data, SIZES(3), NULL), wrap(data + 1, SIZES(3), NULL)),
                            NULL, NULL),
                 IRJIT_ERROR_INVALID, "input 'a' is written in place, but overlaps input 'b'");
    cr_assert_arr_eq(data, ((float[]){1, 2, 3, 4}), sizeof data);
    irjit_value *even = wrap(data, SIZES(2), (int64_t[]){2});
    irjit_value *odd = wrap(data + 1, SIZES(2), (int64_t[]){2});
    expect_floats(call(function, VALUES(even, odd)), FLOATS(4, 8));
}

IN_BOTH_MODES(results_go_into_the_hosts_buffers) {
    irjit_function *function =
        script_function(engine, "def main(x):\n    y = x * 2\n    return y, [x.flip(0), y]\n");
    float first[2];
    float second[3] = {0};
    float third[2];
    irjit_value *outputs[] = {wrap(first, SIZES(2), NULL), wrap(second, SIZES(2), (int64_t[]){2}),
                              wrap(third, SIZES(2), NULL)};
    irjit_call_options options = {.size = sizeof options, .outputs = outputs, .output_count = 3};
    OK(irjit_call(function, VALUES(vector(FLOATS(1, 2))), &options, NULL));
    cr_assert_arr_eq(first, ((float[]){2, 4}), sizeof first);
    cr_assert_arr_eq(second, ((float[]){2, 0, 1}), sizeof second);
    cr_assert_arr_eq(third, first, sizeof third);
    expect_error(irjit_call(function, VALUES(vector(FLOATS(1, 2, 3))), &options, NULL),
                 IRJIT_ERROR_INVALID, "output 0 is f32[3], but the tensor given for it is f32[2]");
}

IN_BOTH_MODES(an_output_may_be_an_input) {
    irjit_function *function = script_function(engine, "def main(x):\n    return x.flip(0)\n");
    irjit_value *x = vector(FLOATS(1, 2, 3));
    irjit_call_options options = {.size = sizeof options, .outputs = &x, .output_count = 1};
    OK(irjit_call(function, &x, 1, &options, NULL));
    expect_floats(x, FLOATS(3, 2, 1));
}

IN_BOTH_MODES(a_result_shares_no_memory_with_an_input) {
    irjit_function *function = script_function(engine, "def main(x):\n    return x.clone()\n");
    float data[] = {1, 2};
    irjit_value *result = call(function, VALUES(wrap(data, SIZES(2), NULL)));
    data[0] = 7;
    expect_floats(result, FLOATS(1, 2));
}

IN_BOTH_MODES(wrong_arguments_are_named) {
    irjit_module *module =
        parse_module(engine, "net.py", "def main(x, n: int):\n    return x * n\n");
    const char *shape = "x=f32[batch,2]";
    irjit_function *function =
        new_function(module, (irjit_function_options){.shapes = &shape, .shape_count = 1});
    irjit_value *x = counting(SIZES(4, 2));
    expect_error(irjit_call(function, VALUES(x), NULL, NULL), IRJIT_ERROR_INVALID,
                 "input 'n' is missing");
    expect_error(irjit_call(function, VALUES(x, real(1)), NULL, NULL), IRJIT_ERROR_INVALID,
                 "input 'n' must be int, not float");
    expect_error(irjit_call(function, VALUES(counting(SIZES(4, 3)), integer(1)), NULL, NULL),
                 IRJIT_ERROR_INVALID, "input 'x' must be f32[batch, 2], not f32[4, 3]");
    expect_error(irjit_call(function, VALUES(x, x, x), NULL, NULL), IRJIT_ERROR_INVALID,
                 "got 3 arguments, but its inputs are: x, n");
}

IN_BOTH_MODES(a_seed_fixes_random_numbers) {
    irjit_function *function = script_function(engine, "def main():\n    return torch.rand(4)\n");
    irjit_call_options options = {.size = sizeof options, .seed = 7};
    irjit_value *results[2];
    for (size_t i = 0; i < 2; i++)
        OK(irjit_call(function, NULL, 0, &options, &results[i]));
    expect_floats(keep(results[0]), 4, irjit_tensor_data(keep(results[1])));
    cr_assert_arr_neq(irjit_tensor_data(call(function, NULL, 0)),
                      irjit_tensor_data(call(function, NULL, 0)), 4 * sizeof(float));
}

IN_BOTH_MODES(taps_give_named_values) {
    irjit_module *module =
        parse_module(engine, "net.py", "def main(x):\n    hidden = x * 2\n    return hidden + 1\n");
    const char *tap = "hidden";
    irjit_function_options options = {.size = sizeof options, .taps = &tap, .tap_count = 1};
    irjit_value *result = call(new_function(module, options), VALUES(vector(FLOATS(1, 2))));
    expect_floats(irjit_value_item(result, 0), FLOATS(3, 5));
    expect_floats(irjit_value_item(result, 1), FLOATS(2, 4));
    tap = "absent";
    irjit_function *function;
    expect_error(irjit_function_create(module, &options, &function), IRJIT_ERROR_INVALID,
                 "no value named 'absent'");
}

static irjit_value *container_of(irjit_kind kind, irjit_value *const *items, size_t count) {
    irjit_value *container;
    OK(irjit_container_create(NULL, kind, items, count, &container));
    return keep(container);
}

/* With gradients on, and no `.grad` unless `grads` is a dict. */
static irjit_value *describe_caller(const char *roles, irjit_value *grads) {
    irjit_value *items[] = {NULL, NULL, NULL, NULL, grads};
    OK(irjit_bool_create(NULL, true, &items[0]));
    OK(irjit_string_create(NULL, "f32", &items[1]));
    OK(irjit_bool_create(NULL, false, &items[2]));
    OK(irjit_string_create(NULL, roles, &items[3]));
    if (!grads)
        OK(irjit_none_create(NULL, &items[4]));
    for (size_t i = 0; i < COUNT(items) - (grads != NULL); i++)
        keep(items[i]);
    return container_of(IRJIT_TUPLE, items, COUNT(items));
}

IN_BOTH_MODES(a_caller_is_told_what_has_changed) {
    irjit_module *module = parse_module(
        engine, "step.py", "def main(w, seen):\n    w -= w.grad\n    seen.append(w)\n");
    irjit_function *step = new_function(module, (irjit_function_options){.reports_changes = true});
    irjit_value *w = vector(FLOATS(1, 2));
    irjit_value *seen = container_of(IRJIT_LIST, NULL, 0);
    expect_error(irjit_call(step, VALUES(w, seen, describe_caller("p-", NULL)), NULL, NULL),
                 IRJIT_ERROR_UNSUPPORTED, "needs more of the caller's autograd state");

    irjit_value *grads = container_of(IRJIT_DICT, VALUES(integer(0), vector(FLOATS(1, 1))));
    irjit_value *changes =
        irjit_value_item(call(step, VALUES(w, seen, describe_caller("p-p", grads))), 1);
    expect_floats(w, FLOATS(0, 1));
    cr_assert_eq(irjit_value_count(changes), 2);
    cr_expect_str_eq(irjit_value_string(irjit_value_item(irjit_value_item(changes, 0), 0)),
                     "write");
    irjit_value *refill = irjit_value_item(changes, 1);
    cr_expect_str_eq(irjit_value_string(irjit_value_item(refill, 0)), "items");
    cr_expect_eq(irjit_value_int(irjit_value_item(refill, 1)), 1);
    cr_expect_eq(irjit_value_kind(irjit_value_item(irjit_value_item(refill, 2), 0)), IRJIT_INT);
}

IN_BOTH_MODES(a_wrong_description_of_the_caller_is_refused) {
    irjit_module *module = parse_module(engine, "echo.py", "def main(x):\n    return x\n");
    irjit_function *echo = new_function(module, (irjit_function_options){.reports_changes = true});
    irjit_value *x = vector(FLOATS(1, 2));
    irjit_value *wrong[] = {
        container_of(IRJIT_TUPLE, VALUES(x)),
        describe_caller("pp", NULL),
        describe_caller("?", NULL),
        describe_caller("pp", container_of(IRJIT_DICT, VALUES(integer(7), x))),
        describe_caller("p", container_of(IRJIT_DICT, VALUES(integer(0), integer(1)))),
    };
    for (size_t i = 0; i < COUNT(wrong); i++)
        expect_error(irjit_call(echo, VALUES(x, wrong[i]), NULL, NULL), IRJIT_ERROR_INVALID,
                     "`caller`");
}

static void load_weight(irjit_module *module, float number) {
    static const char header[] =
        "{\"total\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]}}";
    char path[] = P_tmpdir "/weights-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    fwrite(&(uint64_t){strlen(header)}, sizeof(uint64_t), 1, file);
    fputs(header, file);
    fwrite(&number, sizeof number, 1, file);
    fclose(file);
    OK(irjit_module_load_weights(module, path));
    remove(path);
}

IN_BOTH_MODES(a_weight_that_calls_write_is_state_of_the_module) {
    irjit_module *module = parse_module(engine, "sum.py",
                                        "def add(x, total):\n    total += x\n"
                                        "def read(total):\n    return total * 2\n");
    load_weight(module, 10);
    irjit_function *add = new_function(module, (irjit_function_options){.name = "add"});
    irjit_function *read = new_function(module, (irjit_function_options){.name = "read"});
    expect_floats(call(read, NULL, 0), FLOATS(20));
    irjit_value *loaded = (irjit_value *)irjit_module_weight(module, "total");
    expect_error(
        irjit_call(script_function(engine, "def main(x):\n    x += 1\n"), &loaded, 1, NULL, NULL),
        IRJIT_ERROR_INVALID, "read-only weight");
    call(add, VALUES(vector(FLOATS(1))));
    call(add, VALUES(vector(FLOATS(2))));
    expect_floats(call(read, NULL, 0), FLOATS(26));
    expect_floats(irjit_module_weight(module, "total"), FLOATS(13));
}

static int deletions;

static void count_deletion(DLManagedTensor *managed) {
    (void)managed;
    deletions++;
}

Test(calls, dlpack_shares_memory_both_ways) {
    float data[] = {9, 1, 2};
    DLManagedTensor managed = {
        {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){2}, NULL, 4}, NULL, count_deletion};
    irjit_value *value;
    OK(irjit_tensor_from_dlpack(NULL, &managed, &value));
    cr_assert_eq(irjit_tensor_data(value), data + 1);
    DLManagedTensor *exported;
    OK(irjit_tensor_to_dlpack(value, &exported));
    irjit_value_destroy(value);
    cr_assert_eq(exported->dl_tensor.data, data + 1);
    cr_assert_eq(deletions, 0);
    exported->deleter(exported);
    cr_assert_eq(deletions, 1);

    managed.dl_tensor.device.device_type = kDLCUDA;
    expect_error(irjit_tensor_from_dlpack(NULL, &managed, &value), IRJIT_ERROR_UNSUPPORTED,
                 "not on the CPU");
    cr_assert_eq(deletions, 2);
}

/* As DLPack 1 defines DLManagedTensorVersioned. */
typedef struct {
    uint32_t version[2];
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor tensor;
} Versioned;

static void count_versioned_deletion(struct DLManagedTensorVersioned *managed) {
    ++*(int *)((Versioned *)managed)->context;
}

Test(calls, versioned_dlpack_shares_what_may_be_written) {
    float data[] = {1, 2};
    int count = 0;
    Versioned managed = {
        .version = {1, 0},
        .context = &count,
        .deleter = count_versioned_deletion,
        .tensor = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){2}, NULL, 0}};
    irjit_value *value;
    OK(irjit_tensor_from_dlpack_versioned(NULL, (void *)&managed, &value));
    struct DLManagedTensorVersioned *exported;
    OK(irjit_tensor_to_dlpack_versioned(value, &exported));
    irjit_value_destroy(value);
    const Versioned *fields = (Versioned *)exported;
    cr_assert(fields->version[0] == 1 && !fields->flags && fields->tensor.data == data && !count);
    fields->deleter(exported);
    cr_assert_eq(count, 1);

    managed.flags = 1; /* read-only */
    OK(irjit_tensor_from_dlpack_versioned(NULL, (void *)&managed, &value));
    cr_assert(irjit_tensor_data(value) != data && count == 2);
    cr_assert_arr_eq(irjit_tensor_data(value), data, sizeof data);
    irjit_value_destroy(value);

    managed.version[0] = 2;
    expect_error(irjit_tensor_from_dlpack_versioned(NULL, (void *)&managed, &value),
                 IRJIT_ERROR_UNSUPPORTED, "DLPack 2");
    cr_assert_eq(count, 3);
}

Test(calls, a_stream_of_sizes_settles_on_one_plan) {
    irjit_engine *engine = default_engine();
    irjit_function *function =
        script_function(engine, "def main(x, k: int):\n    return (x + k).sum()\n");
    for (int64_t size = 2; size < 40; size++) {
        irjit_value *sum = call(function, VALUES(counting(SIZES(size)), integer(size)));
        expect_floats(sum, FLOATS((float)(size * (size - 1) + 2 * size * size) / 2));
    }
    cr_assert_eq(statistics_of(engine).compilations, 2);
    cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
}

Test(calls, floats_are_never_compiled_in) {
    irjit_engine *engine = default_engine();
    irjit_function *function =
        script_function(engine, "def main(x, rate: float):\n    return x * (1 - rate)\n");
    for (int i = 0; i < 4; i++)
        expect_floats(call(function, VALUES(vector(FLOATS(2)), real(i))),
                      FLOATS(2.0F * (float)(1 - i)));
    cr_assert_eq(statistics_of(engine).compilations, 1);
}

Test(calls, a_decision_on_a_size_is_guarded) {
    irjit_function *function = script_function(
        default_engine(), "def main(x):\n    return x.sum() if len(x) > 4 else x.new_zeros(())\n");
    for (int64_t size = 8; size >= 0; size--)
        expect_floats(call(function, VALUES(counting(SIZES(size)))),
                      FLOATS(size > 4 ? (float)(size * (size - 1)) / 2 : 0));
}

Test(calls, more_kinds_of_argument_than_plans_still_work) {
    irjit_function *function =
        script_function(default_engine(), "def main(text: str):\n    return len(text)\n");
    char text[48] = "";
    for (int64_t i = 0; i < 80; i++) {
        memset(text, 0, sizeof text);
        memset(text, 'a', i % 40);
        irjit_value *argument;
        OK(irjit_string_create(NULL, text, &argument));
        cr_assert_eq(irjit_value_int(call(function, VALUES(keep(argument)))), i % 40);
    }
}

Test(calls, a_long_list_of_tensors_is_one_call) {
    irjit_function *function = script_function(
        default_engine(), "def main(xs):\n    return [x for x in xs[::4]], xs[-1] + xs[0]\n");
    irjit_value *items[100];
    for (size_t i = 0; i < COUNT(items); i++)
        items[i] = vector(FLOATS((float)i));
    irjit_value *list;
    OK(irjit_container_create(NULL, IRJIT_LIST, items, COUNT(items), &list));
    irjit_value *result = call(function, VALUES(keep(list)));
    expect_floats(irjit_value_item(irjit_value_item(result, 0), 24), FLOATS(96));
    expect_floats(irjit_value_item(result, 1), FLOATS(99));
}

static void append_line(void *context, const char *line) {
    strncat(context, line, 30);
}

Test(calls, print_goes_to_the_hook_through_the_interpreter) {
    char printed[64] = "";
    irjit_engine *engine =
        new_engine((irjit_engine_options){.print = append_line, .context = printed});
    irjit_function *function =
        script_function(engine, "def main(x):\n    print('sum', int(x.sum()))\n    return x + 1\n");
    expect_floats(call(function, VALUES(vector(FLOATS(1, 2)))), FLOATS(2, 3));
    cr_assert_str_eq(printed, "sum 3");
    cr_assert_eq(statistics_of(engine).interpreted_calls, 1);
}

Test(calls, options_of_another_version_are_read) {
    struct {
        irjit_engine_options known;
        int64_t newer;
    } options = {.known.size = sizeof options, .known.threads = 3};
    irjit_engine *engine;
    OK(irjit_engine_create(&options.known, &engine));
    cr_assert_eq(irjit_engine_threads(engine), 3);
    irjit_engine_destroy(engine);
    options.newer = 1;
    expect_error(irjit_engine_create(&options.known, &engine), IRJIT_ERROR_UNSUPPORTED,
                 "an option is set");
    options.known.size = 0;
    expect_error(irjit_engine_create(&options.known, &engine), IRJIT_ERROR_INVALID, "`size`");
    cr_assert_null(engine);
}

Test(calls, near_misses_are_named) {
    static const char *const cases[][3] = {
        {"a.onnx", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"a.onnx", "<!DOCTYPE html>", "web page"},
        {"a.py", "", "empty"},
        {"a.npz", "PK", "file of weights"},
        {"a.txt", "hello", "not a model in a known format"},
    };
    irjit_engine *engine = default_engine();
    for (size_t i = 0; i < COUNT(cases); i++) {
        irjit_module *module;
        irjit_error *error =
            irjit_module_parse(engine, cases[i][0], cases[i][1], strlen(cases[i][1]), &module);
        expect_text(irjit_error_message(error), cases[i][0]);
        expect_error(error, IRJIT_ERROR_INVALID, cases[i][2]);
    }
}

/* A small result is reused, but only once the host has let go of all of it. */
Test(calls, a_repeated_call_leaves_earlier_results_alone) {
    irjit_function *function =
        script_function(default_engine(), "def main(x):\n    return x + 1, [x * 2]\n");
    irjit_value *kept[8];
    for (size_t i = 0; i < COUNT(kept); i++) {
        irjit_value *result;
        OK(irjit_call(function, VALUES(vector(FLOATS((float)i))), NULL, &result));
        kept[i] = keep(irjit_value_share(irjit_value_item(irjit_value_item(result, 1), 0)));
        cr_assert_not(irjit_tensor_requires_grad(irjit_value_item(result, 0)));
        irjit_value_destroy(result);
    }
    for (size_t i = 0; i < COUNT(kept); i++) {
        irjit_value *result;
        OK(irjit_call(function, VALUES(kept[i]), NULL, &result));
        irjit_value *first = irjit_value_item(result, 0);
        expect_floats(first, FLOATS(2 * (float)i + 1));
        cr_assert_not(irjit_tensor_requires_grad(first));
        OK(irjit_tensor_set_requires_grad(first, true));
        irjit_value_destroy(result);
    }
}

Test(calls, a_repeated_call_notices_what_differs) {
    irjit_function *function =
        script_function(default_engine(), "def main(x, y, n: int, s: float):\n"
                                          "    assert x[0] < 9\n"
                                          "    return (x * n + y if x is not y else -x) * s\n");
    irjit_value *x = vector(FLOATS(1, 2));
    irjit_value *y = vector(FLOATS(10, 20));
    irjit_value *leaf = vector(FLOATS(1, 2));
    OK(irjit_tensor_set_requires_grad(leaf, true));
    irjit_value *gapped = wrap((float[]){3, 0, 4}, SIZES(2), (int64_t[]){2});
    for (int i = 0; i < 6; i++) {
        for (int repeat = 0; repeat < 3; repeat++)
            expect_floats(call(function, VALUES(x, y, integer(2), real(1))), FLOATS(12, 24));
        if (i == 0)
            expect_floats(call(function, VALUES(x, y, integer(3), real(1))), FLOATS(13, 26));
        if (i == 1)
            expect_floats(call(function, VALUES(x, y, integer(2), real(2))), FLOATS(24, 48));
        if (i == 2)
            expect_floats(call(function, VALUES(x, x, integer(2), real(1))), FLOATS(-1, -2));
        if (i == 3)
            expect_floats(call(function, VALUES(gapped, y, integer(2), real(1))), FLOATS(16, 28));
        if (i == 4)
            cr_assert(
                irjit_tensor_requires_grad(call(function, VALUES(leaf, y, integer(2), real(1)))));
    }
    expect_error(
        irjit_call(function, VALUES(vector(FLOATS(9, 0)), y, integer(2), real(1)), NULL, NULL),
        IRJIT_ERROR_INVALID, "assert");
}
