/* The archives under data/ come from make_samples.py, whose modules give the values expected here.
 */
#include <string.h>

#include "common/testing.h"
#include "frontend/torch/pickle.h"
#include "irjit.h"

#define SAMPLE(name) TESTS_FOLDER "/torch/data/" name

static irjit_engine *engine;
static irjit_module *module;

static void succeeds(irjit_error *error) {
    cr_assert_null(error, "%s", error ? irjit_error_message(error) : "");
}

static void fails(irjit_error *error, const char *fragment) {
    cr_assert_not_null(error, "expected an error with '%s'", fragment);
    cr_expect_not_null(strstr(irjit_error_message(error), fragment), "'%s' lacks '%s'",
                       irjit_error_message(error), fragment);
    irjit_error_destroy(error);
}

static void stop(void) {
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    module = NULL;
    engine = NULL;
}

static irjit_error *load(const char *path, bool interpret) {
    stop();
    irjit_engine_options options = {
        .size = sizeof options, .threads = 1, .interpret = interpret, .cache_folder = ""};
    succeeds(irjit_engine_create(&options, &engine));
    return irjit_module_load(engine, path, &module);
}

static void destroy_value(void *value) {
    irjit_value_destroy(value);
}

static irjit_value *kept(irjit_value *value) {
    arena_defer(test_arena(), destroy_value, value);
    return value;
}

static irjit_value *vector_of(int64_t count, float element) {
    irjit_value *tensor;
    succeeds(irjit_tensor_create(NULL, IRJIT_F32, 1, &count, &tensor));
    for (int64_t i = 0; i < count; i++)
        ((float *)irjit_tensor_data(tensor))[i] = element;
    return kept(tensor);
}

static irjit_error *call(const char *name, irjit_value **arguments, size_t count,
                         irjit_value **result) {
    irjit_function *function;
    succeeds(irjit_function_create(
        module, &(irjit_function_options){.size = sizeof(irjit_function_options), .name = name},
        &function));
    irjit_error *error = irjit_call(function, arguments, count, NULL, result);
    irjit_function_destroy(function);
    if (result)
        kept(*result);
    return error;
}

static float element_of(const irjit_value *tensor, size_t index) {
    return ((const float *)irjit_tensor_data(tensor))[index];
}

TestSuite(archives, .fini = stop);

Test(archives, a_scripted_module_keeps_its_attributes) {
    for (int interpret = 0; interpret < 2; interpret++) {
        succeeds(load(SAMPLE("stateful.pt"), interpret));
        irjit_value *result;
        float total = 0;
        for (int step = 1; step <= 3; step++) {
            succeeds(call(NULL, (irjit_value *[]){vector_of(2, (float)step)}, 1, &result));
            total += (float)step;
            cr_expect_eq(element_of(irjit_value_item(result, 0), 1), 3 * (step - 1));
            cr_expect_eq(element_of(irjit_value_item(result, 1), 0), total * step);
        }
        irjit_value *x = vector_of(2, 5);
        succeeds(call("reset", &x, 1, NULL));
        succeeds(call("forward", &x, 1, &result));
        cr_expect_eq(element_of(irjit_value_item(result, 1), 0), 5);
        cr_expect_eq(element_of(irjit_module_weight(module, "weight"), 1), 3);
    }
}

Test(archives, a_list_grows_from_call_to_call) {
    for (int interpret = 0; interpret < 2; interpret++) {
        succeeds(load(SAMPLE("stateful.pt"), interpret));
        irjit_value *x = vector_of(2, 1);
        irjit_value *result;
        for (int length = 2; length < 5; length++) {
            succeeds(call("grow", &x, 1, &result));
            cr_expect_eq(irjit_value_int(result), length);
        }
    }
}

Test(archives, an_attribute_stays_a_view_of_a_buffer) {
    for (int interpret = 0; interpret < 2; interpret++) {
        succeeds(load(SAMPLE("shared.pt"), interpret));
        irjit_value *x = vector_of(2, 1);
        irjit_value *result;
        for (int step = 1; step <= 3; step++) {
            succeeds(call(NULL, &x, 1, &result));
            cr_expect_eq(element_of(result, 1), (step > 1 ? step : 0) + step - 4);
        }
        cr_expect_eq(element_of(irjit_module_weight(module, "row"), 0), 3);
    }
}

Test(archives, a_gradient_reaches_the_call_that_set_an_attribute) {
    succeeds(load(SAMPLE("stateful.pt"), false));
    irjit_value *first = vector_of(2, 1);
    succeeds(irjit_tensor_set_requires_grad(first, true));
    succeeds(call(NULL, &first, 1, NULL));
    irjit_value *result;
    succeeds(call(NULL, (irjit_value *[]){vector_of(2, 1)}, 1, &result));
    irjit_value *previous = irjit_value_item(result, 0);
    irjit_value *gradient;
    succeeds(irjit_gradients(&previous, NULL, 1, &first, 1, NULL, &gradient));
    cr_expect_eq(element_of(kept(gradient), 1), 3);
}

Test(archives, an_exported_program_takes_dynamic_sizes_and_writes_buffers) {
    const char *paths[] = {SAMPLE("exported.pt2"), SAMPLE("pickled_weights.pt2")};
    for (int interpret = 0; interpret < 2; interpret++) {
        succeeds(load(paths[interpret], interpret));
        for (int calls = 1; calls <= 4; calls++) {
            float x = calls % 2 ? 1 : -1;
            irjit_value *result;
            succeeds(call(NULL, (irjit_value *[]){vector_of(calls + 1, x), vector_of(calls + 2, 3)},
                          2, &result));
            cr_expect_eq(irjit_value_count(result), (size_t)calls + 1);
            cr_expect_eq(element_of(result, 0), 2 * x * 2 * (float)calls + 30);
        }
    }
}

Test(archives, an_exported_program_checks_what_the_exporter_assumed) {
    succeeds(load(SAMPLE("exported.pt2"), true));
    irjit_value *scale;
    succeeds(irjit_int_create(NULL, 11, &scale));
    fails(call(NULL, (irjit_value *[]){vector_of(2, 1), vector_of(3, 1), kept(scale)}, 3, NULL),
          "exported with scale=10, not 11");
    fails(call(NULL, (irjit_value *[]){vector_of(4, 1), vector_of(2, 1)}, 2, NULL),
          "size 0 of 'longer' is 2");
    fails(call(NULL, (irjit_value *[]){vector_of(9, 1), vector_of(10, 1)}, 2, NULL),
          "exported for 0 to 8");
    fails(call(NULL, (irjit_value *[]){vector_of(1, 1), vector_of(2, 1)}, 2, NULL),
          "L['longer'].size()[0] >= 2");
}

Test(archives, near_misses_are_named) {
    fails(load(SAMPLE("checkpoint.pt"), true),
          "checkpoint.pt: error: this is a torch.save checkpoint");
    static const char pointer[] = "version https://git-lfs.github.com/spec/v1\noid sha256:00\n";
    fails(irjit_module_parse(engine, "m.pt2", pointer, strlen(pointer), &module),
          "Git LFS pointer");
    Bytes whole = file_map(test_arena(), SAMPLE("stateful.pt"));
    for (size_t size = 4; size < whole.size; size += 97)
        fails(irjit_module_parse(engine, "m.pt", whole.data, size, &module),
              "m.pt: error: the archive is truncated");
    uint8_t *damaged = arena_copy(test_arena(), whole.data, whole.size, 1);
    *(uint8_t *)memmem(damaged, whole.size, "def forward", strlen("def forward")) = 'x';
    fails(irjit_module_parse(engine, "m.pt", damaged, whole.size, &module), "checksum");
}

static void read_pickle(void *pickle) {
    Container *container =
        container_open(test_arena(), file_map(test_arena(), SAMPLE("checkpoint.pt")));
    pickle_read(test_arena(), container, "data/", *(const Bytes *)pickle);
}

#define PICKLE(text) (&(Bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define TENSOR(offset, size, stride)                                                               \
    "ctorch._utils\n_rebuild_tensor_v2\n((Nctorch\nFloatStorage\nX\1\0\0\0"                        \
    "0tQK" offset "K" size "\x85K" stride "\x85tR."

Test(pickles, build_only_data) {
    assert_fails(read_pickle, PICKLE("\x80\2cbuiltins\nprint\n)R."), "needs 'builtins.print'");
    assert_fails(read_pickle, PICKLE("cmine\nModel\n)\x81."), "needs 'mine.Model'");
    assert_fails(read_pickle, PICKLE("]q\0h\0a."), "cyclic");
    assert_fails(read_pickle, PICKLE("]q\0h\1."), "has not stored");
    assert_fails(read_pickle,
                 PICKLE("X\xff\xff\xff\x7f"
                        "a."),
                 "ends too soon");
}

Test(pickles, keep_tensors_within_their_storage) {
    read_pickle(PICKLE(TENSOR("\0", "\1", "\1")));
    assert_fails(read_pickle, PICKLE(TENSOR("\1", "\1", "\1")), "outside its storage");
    assert_fails(read_pickle, PICKLE(TENSOR("\0", "\2", "\1")), "outside its storage");
}

Test(pickles, refuse_a_tree_that_sharing_makes_huge) {
    Text text = {.arena = test_arena()};
    text_append(&text, "N");
    for (int i = 0; i < 100; i++)
        text_append(&text, "q\1h\1\x86");
    text_append(&text, ".");
    assert_fails(read_pickle, &(Bytes){(const uint8_t *)text.data, text.length}, "more than");
}

Test(archives, a_script_keeps_the_state_of_each_model_that_it_loads) {
    for (int interpret = 0; interpret < 2; interpret++) {
        succeeds(load(SAMPLE("wrapper.py"), interpret));
        cr_expect(ends_with(irjit_module_dependency(module, 0), "/stateful.pt"));
        cr_expect_null(irjit_module_dependency(module, 1));
        for (int calls = 1; calls <= 3; calls++) {
            irjit_value *result;
            succeeds(call(NULL, (irjit_value *[]){vector_of(2, 1)}, 1, &result));
            int more = calls + 1;
            cr_expect_eq(element_of(result, 0),
                         (float)(calls * calls + 10 * more * more + 100 * more + 1000 * calls));
        }
        cr_expect_eq(element_of(irjit_module_weight(module, "second.total"), 0), 4);
    }
}
