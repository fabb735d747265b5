/* The state of a stream, as a C host sees it. */
#include <pthread.h>

#include "api/host.h"

TestSuite(states, .fini = host_finish, .timeout = 120);

enum { STREAMS = 3, CALLS = 700 };

static const char DELAY[] = "import torch\n"
                            "def main(x, line):\n"
                            "    moved = torch.cat([line, x])[1:]\n"
                            "    return line[:1] * 2, moved\n";

static irjit_function *tied_delay(irjit_module *module) {
    return new_function(module, (irjit_function_options){.shapes = (const char *[]){"line=f32[3]"},
                                                         .shape_count = 1,
                                                         .state = (const char *[]){"line=moved"},
                                                         .state_count = 1});
}

typedef struct {
    irjit_function *function;
    irjit_state *state;
    float step;
    int faults;
} Stream;

static void *count_up(void *context) {
    Stream *stream = context;
    float numbers[2];
    irjit_value *values[2];
    for (size_t i = 0; i < 2; i++)
        stream->faults += irjit_tensor_wrap(NULL, IRJIT_F32, SIZES(1), NULL, &numbers[i], NULL,
                                            NULL, &values[i]) != NULL;
    irjit_call_options options = {
        .size = sizeof options, .outputs = values + 1, .output_count = 1, .state = stream->state};
    for (int i = 0; i < CALLS; i++) {
        numbers[0] = (float)i * stream->step;
        stream->faults += irjit_call(stream->function, values, 1, &options, NULL) != NULL;
        stream->faults += numbers[1] != (i < 3 ? 0 : 2 * (float)(i - 3) * stream->step);
    }
    irjit_value_destroy(values[0]);
    irjit_value_destroy(values[1]);
    return NULL;
}

Test(states, streams_run_side_by_side_on_one_plan) {
    irjit_engine *engine = default_engine();
    irjit_module *module = parse_module(engine, "model.py", DELAY);
    irjit_function *function = tied_delay(module);
    Stream streams[STREAMS];
    pthread_t threads[STREAMS];
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i] = (Stream){function, .step = (float)i + 1};
        OK(irjit_state_create(module, &streams[i].state));
        pthread_create(&threads[i], NULL, count_up, &streams[i]);
    }
    for (size_t i = 0; i < STREAMS; i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(streams[i].faults, 0);
        irjit_state_destroy(streams[i].state);
    }
    cr_assert_eq(statistics_of(engine).compilations, 1);
}

/* Whatever comes between calls that are alike, the line goes on from where it was. */
Test(states, a_steady_stream_can_be_interrupted) {
    irjit_module *module = parse_module(default_engine(), "model.py", DELAY);
    irjit_function *functions[] = {tied_delay(module), tied_delay(module)};
    irjit_state *own = irjit_module_state(module);
    float number;
    irjit_value *x = wrap(&number, SIZES(1), NULL);
    irjit_call_options in_place = {.size = sizeof in_place, .outputs = &x, .output_count = 1};
    for (int i = 0, start = 0; i < 2 * CALLS; i++) {
        float expected = i - start < 3 ? 0 : 2 * (float)(i - 3);
        number = (float)i;
        irjit_value *result = NULL;
        OK(irjit_call(functions[i % 50 == 49], &x, 1, i % 3 ? &in_place : NULL,
                      i % 3 == 1 ? NULL : &result));
        expect_floats(result ? irjit_value_item(result, 0) : x, FLOATS(expected));
        irjit_value_destroy(result);
        if (i % 170 == 20) {
            OK(irjit_state_get(own, "line", &result));
            expect_floats(keep(result), FLOATS((float)i - 2, (float)i - 1, (float)i));
        }
        if (i == 99) {
            irjit_state_reset(own);
            start = i + 1;
        }
    }
}

Test(states, a_number_in_the_state_goes_on_counting) {
    irjit_module *module = parse_module(default_engine(), "model.py",
                                        "def main(x, n: int):\n    return x * n, n + 1\n");
    irjit_function *function =
        new_function(module, (irjit_function_options){.state = (const char *[]){"n=output.1"},
                                                      .state_count = 1});
    for (int i = 0; i < 6; i++)
        expect_floats(irjit_value_item(call(function, VALUES(vector(FLOATS(2)))), 0),
                      FLOATS(2 * (float)i));
}

static void expect_line(irjit_state *state, size_t count, const float *numbers) {
    irjit_value *line;
    OK(irjit_state_get(state, "line", &line));
    expect_floats(keep(line), count, numbers);
}

Test(states, functions_share_a_state_that_can_be_copied_and_reset) {
    irjit_module *module = parse_module(default_engine(), "model.py", DELAY);
    irjit_function *functions[] = {tied_delay(module), tied_delay(module)};
    irjit_state *own = irjit_module_state(module);
    irjit_value *first = vector(FLOATS(1, 2, 3));
    irjit_value *result = call(functions[0], VALUES(vector(FLOATS(4)), first));
    cr_assert_eq(irjit_value_kind(irjit_value_item(result, 1)), IRJIT_NONE);
    call(functions[1], VALUES(vector(FLOATS(5))));
    irjit_state *copy;
    OK(irjit_state_copy(own, &copy));
    irjit_state_reset(own);
    expect_error(irjit_state_get(own, "line", &result), IRJIT_ERROR_INVALID, "no call has given");
    call(functions[0], VALUES(vector(FLOATS(6))));
    expect_line(own, FLOATS(0, 0, 6));
    expect_line(copy, FLOATS(3, 4, 5));
    expect_floats(first, FLOATS(1, 2, 3));
    irjit_call_options surplus = {.size = sizeof surplus,
                                  .outputs = (irjit_value *[]){NULL, first},
                                  .output_count = 2,
                                  .state = copy};
    expect_error(irjit_call(functions[0], VALUES(vector(FLOATS(7))), &surplus, NULL),
                 IRJIT_ERROR_INVALID, "2 outputs are given");
    expect_line(copy, FLOATS(3, 4, 5));
    irjit_state_destroy(copy);
}
