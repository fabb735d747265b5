/* The statistics say why a call was interpreted, for each way in which that can happen. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "api/host.h"

TestSuite(fallbacks, .fini = host_finish);

static void expect_reason(const irjit_engine *engine, const char *fragment) {
    irjit_statistics statistics = statistics_of(engine);
    expect_text(statistics.interpreted_reason, fragment);
    cr_expect_null(strstr(statistics.interpreted_reason, "error: "));
}

static const char *const prints = "def main(x):\n    print(1)\n    return x + 1\n";

Test(fallbacks, a_native_call_gives_no_reason) {
    irjit_engine *engine = default_engine();
    call(script_function(engine, "def main(x):\n    return x + 1\n"), VALUES(vector(FLOATS(1))));
    cr_assert_str_empty(statistics_of(engine).interpreted_reason);
}

Test(fallbacks, the_option_is_a_reason) {
    irjit_engine *engine = new_engine((irjit_engine_options){.interpret = true});
    call(script_function(engine, prints), VALUES(vector(FLOATS(1))));
    expect_reason(engine, "the option `interpret` is set");
}

Test(fallbacks, the_latest_dynamic_construct_is_shown_with_its_line) {
    irjit_engine *engine = default_engine();
    irjit_function *first = script_function(engine, prints);
    irjit_function *second = script_function(engine, "def show(x):\n"
                                                     "    print(x)\n"
                                                     "def main(x):\n"
                                                     "    show(x)\n"
                                                     "    return x\n");
    for (int round = 0; round < 2; round++) {
        call(first, VALUES(vector(FLOATS(1))));
        expect_reason(engine, "model.py:3:5: print needs the interpreter\n    print(1)\n    ^");
        call(second, VALUES(vector(FLOATS(1))));
        expect_reason(engine, "    print(x)\n");
        expect_reason(engine, "model.py:5:5: note: in 'show', called from here");
    }
    cr_assert_eq(statistics_of(engine).interpreted_calls, 4);
}

Test(fallbacks, a_changed_global_is_named) {
    irjit_engine *engine = default_engine();
    irjit_function *function = script_function(engine, "count = 0\n"
                                                       "def main(x):\n"
                                                       "    global count\n"
                                                       "    count += 1\n"
                                                       "    return x * count\n");
    expect_floats(call(function, VALUES(vector(FLOATS(3)))), FLOATS(3));
    expect_reason(engine, "model.py:3:");
    expect_reason(engine, "changes the global 'count'");
}

Test(fallbacks, a_failure_after_a_change_to_globals_is_a_reason) {
    irjit_engine *engine = default_engine();
    irjit_function *function = script_function(engine, "seen = []\n"
                                                       "def main(x):\n"
                                                       "    seen.append(1)\n"
                                                       "    raise ValueError('stop')\n");
    expect_error(irjit_call(function, VALUES(vector(FLOATS(3))), NULL, NULL), IRJIT_ERROR_INVALID,
                 "stop");
    expect_reason(engine, "model.py:5:");
    expect_reason(engine, "stop; the globals that were changed before this must last\n");
}

Test(fallbacks, a_failed_assumption_is_a_reason) {
    irjit_engine *engine = default_engine();
    irjit_function *function = script_function(engine, "def main(x):\n"
                                                       "    total = 0\n"
                                                       "    for value in x[x > 0]:\n"
                                                       "        total += value.item()\n"
                                                       "    return torch.tensor(total)\n");
    expect_floats(call(function, VALUES(vector(FLOATS(4)))), FLOATS(4));
    cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
    cr_assert_eq(irjit_tensor_dtype(call(function, VALUES(vector(FLOATS(-1))))), IRJIT_I64);
    expect_reason(engine, "model.py:6:");
    expect_reason(engine, "this number is no float");
    expect_reason(engine, "so the call was repeated\n");
}

Test(fallbacks, the_limit_on_plans_is_a_reason) {
    enum { PLAN_LIMIT = 16 };
    irjit_engine *engine = default_engine();
    irjit_function *function =
        script_function(engine, "def main(count: float):\n    return len([None] * int(count))\n");
    for (int i = 0; i <= PLAN_LIMIT; i++) {
        cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
        cr_assert_eq(irjit_value_int(call(function, VALUES(real(i + 0.5)))), i);
    }
    expect_reason(engine, "model.py:3:");
    expect_reason(engine, "limit of 16 plans");
}

Test(fallbacks, a_long_reason_ends_with_a_whole_character) {
    char name[2 * IRJIT_REASON_BYTES];
    size_t length = 0;
    while (length < IRJIT_REASON_BYTES)
        length += snprintf(name + length, sizeof name - length, "é");
    snprintf(name + length, sizeof name - length, ".py");
    irjit_engine *engine = default_engine();
    irjit_module *module = parse_module(engine, name, prints);
    call(new_function(module, (irjit_function_options){0}), VALUES(vector(FLOATS(1))));
    cr_assert_eq(strlen(statistics_of(engine).interpreted_reason), IRJIT_REASON_BYTES - 2);
}

Test(fallbacks, an_older_host_gets_no_more_than_its_struct_holds) {
    irjit_engine *engine = default_engine();
    call(script_function(engine, prints), VALUES(vector(FLOATS(1))));
    irjit_statistics statistics = {.size = offsetof(irjit_statistics, interpreted_reason),
                                   .interpreted_reason = "the host's own"};
    irjit_engine_statistics(engine, &statistics);
    cr_assert_eq(statistics.interpreted_calls, 1);
    cr_assert_str_eq(statistics.interpreted_reason, "the host's own");
}
