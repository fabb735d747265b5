/* What a user sees of a fault in a script, and files as users really save them. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "script/host.h"
#include "support/memory.h"

static void expect_error(const char *script, const char *fragment) {
    for (int interpret = 0; interpret < 2; interpret++) {
        const char *message = error_of("m.py", script, interpret);
        cr_expect_not_null(strstr(message, fragment), "'%s' lacks '%s'", message, fragment);
    }
}

Test(errors, show_place_caret_and_chain_of_calls) {
    expect_error("def layer(x):\n"
                 "    return 1 + x @ x\n"
                 "def main(x):\n"
                 "    return layer(x)\n",
                 "\n    return 1 + x @ x\n"
                 "               ^~~~~\n"
                 "m.py:4:12: note: in 'layer', called from here");
}

Test(errors, from_inside_a_kernel_point_at_the_source) {
    const char *script = "def pick(x, i):\n"
                         "    return x[0][i] * 2\n"
                         "def main(x):\n"
                         "    return pick(x, x[1].long()).sum()\n";
    expect_error(script, "m.py:2:12: error: ");
    expect_error(script, "m.py:4:12: note: in 'pick', called from here");
}

Test(errors, name_their_cause) {
    static const char *const cases[][2] = {
        {"def main(x):\n    return y\n", "m.py:2:12: error: name 'y' is not defined"},
        {"def main(x):\n    return (x\n", "m.py:2:12: error: "},
        {"def main(x)\n    return x\n", "m.py:1:12: error: expected ':'"},
        {"def main(x):\n    y = 1\n  return y\n", "m.py:3:3: error: "},
        {"def main(x):\n    return 'a\n", "m.py:2:12: error: "},
        {"def main(x):\n    break\n", "m.py:2:5: error: this is outside a loop"},
        {"def main(x):\n    try:\n        pass\n    except E:\n        pass\n",
         "m.py:2:5: error: 'try' is not supported"},
        {"class C:\n    def __setattr__(self, name, value): pass\ndef main(x):\n    C().v = 2\n",
         "m.py:4:5: error: 'C.__setattr__' is not supported"},
        {"def main(x):\n    return 10**40 / 2\n",
         "m.py:2:12: error: this int needs more than 128 bits"},
        {"def main(x):\n    return 10**20\n", "more than 64 bits"},
        {"def main(x):\n    return x.long() + 10**20\n",
         "m.py:2:12: error: this int needs more than 64 bits"},
        {"def main(x):\n    return x[0, 1].item() ** 0.5\n",
         "m.py:2:12: error: a fractional power"},
        {"def main(x):\n    d = {1: 1}\n    for k in d:\n        d[k + 1] = 1\n",
         "the dict changed its size"},
        {"import functools\n@functools.cache\ndef t():\n    return torch.ones(2)\n"
         "def main(x):\n    t().add_(1)\n",
         "m.py:6:5: error: changing an argument or a result of a cached"},
        {"import os\ndef main(x):\n    os.system('ls')\n", "'os.system' is not available"},
        {"def main(x):\n    return torch.ops.prim.slice(x, [9], [1], [9])\n",
         "cannot call prim::slice"},
        {"def main(x):\n    return torch.ops.helper.sliced(x)\n", "cannot call helper::sliced"},
        {"def main(x):\n    return x.no_such()\n", "m.py:2:12: error: there is no operator"},
        {"def main(x):\n    return [1][2]\n", "m.py:2:12: error: "},
        {"def main(x):\n    return {'a': 1}['b']\n", "m.py:2:12: error: "},
        {"def main(x):\n    a, b, c = x\n", "m.py:2:5: error: cannot unpack 2 values into 3"},
        {"def main(x, n):\n    return 1 // (n - 3)\n", "by zero"},
        {"def main(x):\n    return math.sqrt(x[0, 1])\n", "m.py:2:12: error: math domain error"},
        {"def main(x):\n    assert x.sum() < 0, f'sum {x.sum().item()}'\n",
         "AssertionError: sum 5.0"},
        {"def main(x):\n    if x[0, 0] > 0:\n        raise ValueError('no')\n",
         "m.py:3:9: error: ValueError: no"},
        {"def f(a, b):\n    return a\ndef main(x):\n    return f(x)\n", "'b' is missing"},
        {"def main(x):\n    if x[0, 0] < 0:\n        y = x\n    return y + 1\n",
         "m.py:4:12: error: 'y' is read before it is assigned"},
        {"def main(x, n):\n    for i in range(n - 3):\n        y = x\n    return y\n",
         "m.py:4:12: error: 'y' is read"},
        {"def main(x):\n    é = 'é' + z\n", "m.py:2:15: error: name 'z'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_error(cases[i][0], cases[i][1]);
}

Test(errors, in_one_function_leave_the_others_working) {
    cr_assert_eq(
        number_from("m.py", "def other():\n    return missing\ndef main():\n    return 7\n"), 7);
}

Test(printing, reaches_the_hook) {
    for (int interpret = 0; interpret < 2; interpret++) {
        Host host;
        host_start(&host, interpret);
        assert_succeeds(host_parse(&host, "m.py",
                                   "def main(x, n, t):\n"
                                   "    print('sum', x.sum().item(), [n, t])\n"
                                   "    print(1, 2, sep=', ')\n"));
        assert_succeeds(host_call(&host, NULL, NULL));
        cr_expect_str_eq(host.printed, "sum 5.0 [3, 0.5]\n1, 2\n");
        host_stop(&host);
    }
}

Test(ordinary_files, give_the_same_result) {
    static const char *const scripts[] = {
        "def main(x):\r\n    return (x.sum() +\r\n        2) \\\r\n  * 1\r\n",
        "def main(x):\r    return x.sum() + 2\r",
        "\xef\xbb\xbf# -*- coding: utf-8 -*-\ndef main(x):\n    return x.sum() + 2",
        "def main(x):\n\tif True:\n\t\treturn x.sum() + 2\n  \n\t\n\f\n",
        "def main(größe):\n    δ = 2  # Ω\n    return größe.sum() + δ\n",
        "# caf\xe9\ndef main(x): y = 2; return x.sum() + y\n",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        cr_expect_eq(number_from("my model.py", scripts[i]), 7, "script %zu", i);
    cr_expect_not_null(
        strstr(error_of("m.py", "\xef\xbb\xbf\r\ndef main(x):\r\n\treturn y\r\n", true),
               "m.py:3:9: error: name 'y' is not defined\n\treturn y\n\t       ^"));
}

Test(ordinary_files, in_utf16_are_named) {
    Host host;
    host_start(&host, true);
    assert_error_has(irjit_module_parse(host.engine, "m.py",
                                        "\xff\xfe"
                                        "d\0e\0f\0",
                                        8, &host.module),
                     "UTF-16");
    host_stop(&host);
}

Test(ordinary_files, ignore_a_decimal_comma) {
    setenv("LOCPATH", LOCALES_FOLDER, 1);
    cr_assert_not_null(setlocale(LC_NUMERIC, "comma"));
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    cr_expect_eq(number_from("m.py", "def main(x, n, t):\n"
                                     "    assert f'{t} {t:.2f}' == '0.5 0.50'\n"
                                     "    return 1.25 + float('0.5')\n"),
                 1.75);
    cr_expect_eq(
        number_from("m.ir", "graph():\n  %a : float = prim::Constant[value=1.25]()\n  return (%a)"),
        1.25);
}
