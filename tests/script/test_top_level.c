/* What the top level of a script runs, what a statement that cannot run spoils, and how globals
 * that change are compiled. programs/globals.py checks the values against Python. */
#include <string.h>

#include "script/host.h"
#include "support/memory.h"

static const char *with_main(const char *top_level, const char *result) {
    return arena_format(test_arena(),
                        "import numpy as np\nW = torch.ones(2)\n%sdef main(x):\n    return %s\n",
                        top_level, result);
}

Test(top_level, points_at_the_statement_that_spoils_a_global) {
    static const char *const cases[][2] = {
        {"W = torch.from_numpy(np.ones(2))\n", "m.py:3:"},
        {"np.copyto(W, 3)\n", "m.py:3:"},
        {"a = W.numpy()\na[0] = 5\n", "m.py:4:"},
        {"parts = [W[:1]]\nnp.random.shuffle(parts)\n", "m.py:4:"},
        {"def load(w):\n    w.copy_(np.load('w.npy'))\nload(W)\n", "m.py:5:"},
        {"def load():\n    global W\n    W = np.load('w.npy')\nload()\n", "m.py:6:"},
        {"try:\n    W = W * 2\nexcept ValueError:\n    pass\n", "m.py:3:"},
        {"match 1:\n    case 1:\n        W += 1\n", "m.py:3:"},
        {"for w in [W]:\n    w.mul_(np.pi ** np.e(1))\n", "m.py:3:"},
        {"optimizer = torch.optim.SGD([W], lr=0.1)\n", "m.py:3:"},
        {"n = np.sum([1])\nW[0] = n\n", "m.py:4:"},
        {"globals()['W'] = 1\n", "m.py:3:"},
        {"torch.ones = torch.zeros\n", "m.py:3:"},
        {"def use_doubles():\n    torch.set_default_dtype(torch.float64)\nuse_doubles()\n",
         "m.py:5:"},
        {"def tag(c):\n    W.zero_()\n    return c\n@tag\nclass C:\n    pass\n", "m.py:7:"},
        {"class C:\n    n = 1\nW *= C().n\nclass C:\n    n = 2\n", "m.py:5:"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *message = error_of("m.py", with_main(cases[i][0], "W.sum()"), false);
        cr_expect(!strncmp(message, cases[i][1], strlen(cases[i][1])) &&
                      strstr(message, "cannot be run"),
                  "%s gives '%s'", cases[i][0], message);
    }
}

Test(top_level, spoils_and_runs_no_more_than_it_must) {
    static const char *const cases[] = {
        "V = np.load('v.npy')\nV[0] = 1\n",
        "np.save('w.npy', W.numpy())\nprint(np.abs(W))\n",
        "import matplotlib.pyplot as plt\nplt.plot(W)\nplt.show()\n",
        ("def f(x):\n    h = x @ W + W\n    h += 1\n    h[0] = 2\n    return h.relu_()\n"
         "y = f(torch.from_numpy(np.ones(2)))\nnp.testing.assert_allclose(y, 1)\n"),
        "W = np.ones(2)\nW = torch.ones(2)\n",
        "try:\n    import scipy\nexcept ImportError:\n    scipy = None\n",
        "U = W.clone()\nwhile True:\n    U += W\ndef other():\n    return U\n",
        "for i in range(10**15):\n    torch.randn(3)\nfor i in range(2):\n    W[i] = 1\n",
        "layer = torch.nn.Linear(2, 2)\nlayer(W).sum().backward()\nassert False\n",
        "torch.set_default_dtype(torch.float32)\ntorch.backends.cudnn.benchmark = True\n",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *script = with_main(cases[i], "W.sum()");
        cr_assert_str_empty(error_of("m.py", script, false), "%s", cases[i]);
        cr_expect_eq(number_from("m.py", script), 2, "%s", cases[i]);
    }
}

static double call_for_number(Host *host, const char *function) {
    irjit_value *result;
    assert_succeeds(host_call(host, function, &result));
    double number = irjit_value_float(result);
    irjit_value_destroy(result);
    return number;
}

Test(top_level, runs_late_statements_on_what_they_would_have_seen) {
    Host host;
    host_start(&host, false);
    assert_succeeds(host_parse(&host, "m.py",
                               "A = [1.0]\nB = A[0] * 10\nA[0] = 2.0\nC = A[0] * 10\nD = 4.0 + 1\n"
                               "def change():\n    A[0] += 1\n    return A[0]\n"
                               "def read():\n    return B + C + D\n"));
    cr_expect_eq(call_for_number(&host, "change"), 3);
    cr_expect_eq(call_for_number(&host, "read"), 35);
    cr_expect_eq(call_for_number(&host, "change"), 4);
    host_stop(&host);
}

static irjit_statistics statistics_of(const Host *host) {
    irjit_statistics statistics = {.size = sizeof statistics};
    irjit_engine_statistics(host->engine, &statistics);
    return statistics;
}

Test(globals, are_written_by_compiled_code_from_the_second_call_on) {
    Host host;
    host_start(&host, false);
    assert_succeeds(host_parse(&host, "m.py",
                               "TOTAL = torch.zeros(())\n"
                               "def main(x):\n    return TOTAL.add_(x.sum()).item()\n"));
    for (int call = 1; call < 5; call++)
        cr_expect_eq(call_for_number(&host, NULL), 5 * call);
    cr_expect_eq(statistics_of(&host).interpreted_calls, 1);
    host_stop(&host);
}

Test(globals, keep_what_a_call_changed_before_it_raised) {
    for (int interpret = 0; interpret < 2; interpret++) {
        Host host;
        host_start(&host, interpret);
        assert_succeeds(host_parse(
            &host, "m.py",
            "TOTAL = torch.zeros(())\n"
            "def add(x):\n    TOTAL.add_(1)\n    assert x.sum() < 0\n    TOTAL.add_(10)\n"
            "def read():\n    return TOTAL.item()\n"));
        for (int call = 1; call < 4; call++) {
            assert_error_has(host_call(&host, "add", NULL), "m.py:4:");
            cr_expect_eq(call_for_number(&host, "read"), call);
        }
        host_stop(&host);
    }
}

Test(globals, that_are_random_are_drawn_once) {
    Host host;
    host_start(&host, false);
    assert_succeeds(host_parse(&host, "m.py",
                               "W = torch.rand(())\ndef main():\n    return W.item()\n"
                               "def draw():\n    return torch.rand(()).item()\n"));
    cr_expect_eq(call_for_number(&host, "main"), call_for_number(&host, "main"));
    cr_expect_neq(call_for_number(&host, "draw"), call_for_number(&host, "draw"));
    host_stop(&host);
}

static irjit_error *specialize_ahead_of_time(const char *script) {
    Host host;
    host_start(&host, false);
    assert_succeeds(host_parse(&host, "m.py", script));
    irjit_function *function;
    irjit_function_options options = {
        .size = sizeof options, .shapes = &(const char *){"x=f32[3]"}, .shape_count = 1};
    assert_succeeds(irjit_function_create(host.module, &options, &function));
    irjit_value *text;
    irjit_error *error = irjit_function_dump(function, NULL, 0, NULL, "primitives", &text);
    irjit_value_destroy(text);
    irjit_function_destroy(function);
    host_stop(&host);
    return error;
}

Test(globals, may_change_in_an_object_only_if_no_later_call_could_tell) {
    static const char *const hidden[] = {
        "B = torch.zeros(3)\ndef main(x):\n    B.copy_(x)\n    return B * 2\n",
        "C = {}\ndef main(x):\n    if 3 not in C:\n        C[3] = torch.arange(3)\n    return x * "
        "C[3]\n",
        "L = {}\ndef main(x):\n    L['h'] = x * 2\n    return L['h'] + 1\n",
        "import functools\n@functools.cache\ndef t(n):\n    return torch.ones(n)\n"
        "def main(x):\n    return x * t(len(x))\n",
    };
    static const char *const seen[] = {
        "B = torch.zeros(3)\ndef main(x):\n    return B.add_(x) * 2\n",
        "B = torch.zeros(3)\ndef main(x):\n    return B.add_(1) * x\n",
        "B = {}\ndef main(x):\n    return B.setdefault('first', x * 1) + x\n",
        "B = 0\ndef main(x):\n    global B\n    B += 1\n    return x if B < 9 else -x\n",
    };
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        assert_succeeds(specialize_ahead_of_time(hidden[i]));
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        assert_error_has(specialize_ahead_of_time(seen[i]), "changes the global 'B'");
}
