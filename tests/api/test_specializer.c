/* What becomes native code, what is left to the interpreter, and where failures point. */
#include "api/host.h"

TestSuite(specializer, .fini = host_finish);

static irjit_error *try_call(irjit_function *function, irjit_value *const *arguments,
                             size_t count) {
    return irjit_call(function, arguments, count, NULL, NULL);
}

Test(specializer, one_plan_serves_every_trip_count) {
    irjit_engine *engine = default_engine();
    irjit_function *sums =
        script_function(engine, "def main(x, steps: int):\n"
                                "    totals = []\n"
                                "    total = None\n"
                                "    for i in range(steps):\n"
                                "        total = x if total is None else total + x\n"
                                "        totals.append(total)\n"
                                "    return torch.stack(totals).sum(0)\n");
    for (int64_t steps = 5; steps < 500; steps += 61) {
        float triangle = (float)steps * (float)(steps + 1) / 2;
        expect_floats(call(sums, VALUES(vector(FLOATS(1, -2)), integer(steps))),
                      FLOATS(triangle, -2 * triangle));
    }
    cr_assert_eq(statistics_of(engine).compilations, 2);
    cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
}

Test(specializer, a_branch_on_data_is_native) {
    irjit_engine *engine = default_engine();
    irjit_function *flip = script_function(engine, "def main(x):\n"
                                                   "    y = x.clone()\n"
                                                   "    if x.sum() < 0:\n"
                                                   "        y[0] = 9\n"
                                                   "    return y\n");
    expect_floats(call(flip, VALUES(vector(FLOATS(1, 2)))), FLOATS(1, 2));
    expect_floats(call(flip, VALUES(vector(FLOATS(1, -2)))), FLOATS(9, -2));
    cr_assert_eq(statistics_of(engine).compilations, 1);
    cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
}

Test(specializer, a_shape_error_waits_until_its_branch_is_taken) {
    irjit_function *guarded = script_function(default_engine(), "def main(x):\n"
                                                                "    if x.sum() < 0:\n"
                                                                "        x = x + torch.ones(3)\n"
                                                                "    return x\n");
    expect_floats(call(guarded, VALUES(vector(FLOATS(1, 2)))), FLOATS(1, 2));
    expect_error(try_call(guarded, VALUES(vector(FLOATS(1, -2)))), IRJIT_ERROR_INVALID,
                 "model.py:4:13: error: the shapes [2] and [3] do not broadcast");
}

Test(specializer, a_message_shows_numbers_from_the_trip_that_failed) {
    irjit_function *checked =
        script_function(default_engine(), "def main(x):\n"
                                          "    for i in range(len(x)):\n"
                                          "        assert x[i] < 700, f'x[{i}] is {x[i].item()}'\n"
                                          "    return x\n");
    expect_error(try_call(checked, VALUES(counting(SIZES(1000)))), IRJIT_ERROR_INVALID,
                 "x[700] is 700.0");
}

Test(specializer, a_loop_whose_rank_changes_is_interpreted) {
    irjit_engine *engine = default_engine();
    irjit_function *deepen = script_function(engine, "def main(x):\n"
                                                     "    while x.max() > 2:\n"
                                                     "        x = x[None] - 2\n"
                                                     "    return x.flatten()\n");
    expect_floats(call(deepen, VALUES(vector(FLOATS(1, 5)))), FLOATS(-3, 1));
    cr_assert_eq(statistics_of(engine).interpreted_calls, 1);
}

Test(specializer, a_loop_whose_tensor_shrinks_is_compiled) {
    irjit_engine *engine = default_engine();
    irjit_function *halve = script_function(engine, "def main(x):\n"
                                                    "    while x.max() > 2:\n"
                                                    "        x = x[x < x.max()]\n"
                                                    "    return x\n");
    expect_floats(call(halve, VALUES(counting(SIZES(7)))), FLOATS(0, 1, 2));
    cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
}

Test(specializer, a_write_through_an_uncertain_alias_reaches_the_argument) {
    irjit_function *bump =
        script_function(default_engine(), "def main(x, y):\n"
                                          "    chosen = x if x.sum() > y.sum() else y\n"
                                          "    chosen += 10\n");
    irjit_value *x = vector(FLOATS(1, 2));
    irjit_value *y = vector(FLOATS(3, 4));
    call(bump, VALUES(x, y));
    expect_floats(x, FLOATS(1, 2));
    expect_floats(y, FLOATS(13, 14));
}

Test(specializer, a_list_keeps_seeing_writes_to_its_items) {
    irjit_function *same = script_function(default_engine(), "def main(x):\n"
                                                             "    seen = []\n"
                                                             "    for i in range(300):\n"
                                                             "        x = x + 1\n"
                                                             "        seen.append(x)\n"
                                                             "    x.zero_()\n"
                                                             "    return seen[-1] + seen[-2]\n");
    expect_floats(call(same, VALUES(vector(FLOATS(1)))), FLOATS(300));
}

Test(specializer, the_interpreter_runs_a_long_loop_through_a_view) {
    irjit_function *count = script_function(new_engine((irjit_engine_options){.interpret = true}),
                                            "def main(x):\n"
                                            "    view = x[1:]\n"
                                            "    for i in range(5000):\n"
                                            "        view += 1\n"
                                            "    return x\n");
    expect_floats(call(count, VALUES(vector(FLOATS(1, 2)))), FLOATS(1, 5002));
}

Test(specializer, endless_recursion_and_huge_lists_are_refused) {
    irjit_engine *engine = default_engine();
    const char *const scripts[] = {
        "def main(x):\n    return main(x)\n",
        "def main(x):\n    return [x] * 2**40\n",
        "def main(x):\n    return list(range(2**40))\n",
        "def main(x):\n    s = 'ab'\n    for _ in range(60):\n        s = s + s\n    return s\n",
        "def main(x):\n    a = []\n    a.append(a)\n    return a\n",
    };
    for (size_t i = 0; i < COUNT(scripts); i++)
        expect_error(try_call(script_function(engine, scripts[i]), VALUES(vector(FLOATS(1)))),
                     IRJIT_ERROR_LIMIT, "model.py:");
}

Test(specializer, recursion_that_data_ends_is_interpreted) {
    irjit_function *shrink =
        script_function(default_engine(), "def main(x):\n"
                                          "    return x if x.sum() < 1 else main(x / 2)\n");
    expect_floats(call(shrink, VALUES(vector(FLOATS(12)))), FLOATS(0.75F));
}

Test(specializer, a_slice_reshapes_to_a_view_only_when_it_is_whole) {
    irjit_function *bump = script_function(default_engine(), "def main(x, n: int):\n"
                                                             "    x = torch.zeros_like(x)\n"
                                                             "    x[:, :n].reshape(-1).add_(1)\n"
                                                             "    return x.sum().reshape(1)\n");
    /* Columns, n, and the ones that reach x. */
    static const int cases[][3] = {{3, 2, 0},  {4, 3, 0}, {5, 2, 0},
                                   {6, 6, 12}, {7, 1, 2}, {8, 5, 0}};
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_floats(call(bump, VALUES(counting(SIZES(2, cases[i][0])), integer(cases[i][1]))),
                      FLOATS((float)cases[i][2]));
}
