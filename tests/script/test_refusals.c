/* Scripts for which irjit cannot give Python's value, or for which Python raises. Each must be an
 * error at its line. */
#include <string.h>

#include "script/host.h"
#include "support/memory.h"

static void expect_refusal(const char *script, int line, const char *fragment) {
    const char *place = arena_format(test_arena(), "m.py:%d:", line);
    for (int interpret = 0; interpret < 2; interpret++) {
        const char *message = error_of("m.py", script, interpret);
        cr_expect(strstr(message, place) && strstr(message, fragment), "%s gives '%s'", script,
                  message);
    }
}

Test(refusals, of_expressions) {
    static const char *const cases[][2] = {
        {"math.nan in [math.nan]", "NaN"},
        {"[x[0, 0].item() * math.nan] * 2 == [x[0, 0].item() * math.nan] * 2", "NaN"},
        {"sorted([3, math.nan, 1])", "NaN"},
        {"0.0 ** -1", "out of the range"},
        {"x[1, 0].item() ** 2000", "out of the range"},
        {"math.exp(x[0, 0].item() * 1000)", "out of the range"},
        {"math.sin(math.inf)", "math domain error"},
        {"x[0, 0].long().item() * -2**63 // -1", "64 bits"},
        {"float('0x10')", "not such a number"},
        {"str(x) == 'a'", "not known"},
        {"str(range(3)) == 'a'", "not known"},
        {"b'a' == 'a'", "bytes"},
        {"len('a\\0')", "not supported"},
        {"'\\xb2'.isdigit()", "only ASCII"},
        {"','.join([1])", "join takes strings"},
        {"'%s' % (1, 2)", "takes 1 values"},
        {"format('a', 'd')", "not a valid format"},
        {"isinstance(x, torch.nn.Parameter)", "Parameter"},
        {"isinstance(1, (str, Callable))", "cannot test"},
        {"torch.nn.ParameterList([x])", "nn.Parameter"},
        {"len([1]); len = 3", "'len' is read before"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(arena_format(test_arena(), "def main(x):\n    y = %s\n", cases[i][0]), 2,
                       cases[i][1]);
}

Test(refusals, of_classes) {
    static const struct {
        const char *definitions;
        int line;
        const char *fragment;
    } cases[] = {
        {"class C(dict): pass\n", 1, "base class"},
        {"class C(metaclass=Meta): pass\n", 1, "base class"},
        {"class B:\n  def __len__(self): return 0\nclass A: pass\nclass C(A, B): pass\n", 4,
         "base class"},
        {"class C:\n  v = 1; v += 1\n", 2, "body of a class"},
        {"def make(): return lambda self: 0\nclass C: v = make()\n", 2, "a method must be"},
        {"def tag(c): c.v = 2; return c\n@tag\nclass C: v = 1\n", 2, "decorator"},
        {"import functools\nclass C:\n  @functools.cached_property\n  def v(self): return 0\n", 3,
         "decorator"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(arena_format(test_arena(), "%sdef main(x):\n    return bool(C().v)\n",
                                    cases[i].definitions),
                       cases[i].line, cases[i].fragment);
    expect_refusal("import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass C:\n  v: int\n"
                   "def main(x):\n  C(1).v = 2\n",
                   6, "frozen");
}

Test(refusals, of_statements) {
    expect_refusal("def main(x):\n  i = iter([1, 2])\n  any(v for v in i)\n  return next(i, 0)\n",
                   4, "after any()");
    expect_refusal("n = len([1])\ndef len(v): return 7\ndef main(x): return n\n", 1,
                   "cannot be run");
    expect_refusal("L = []\nlist.append(L, 1)\ndef main(x): return len(L)\n", 2, "cannot be run");
    expect_refusal("class M(torch.nn.Module):\n"
                   "  def __init__(self): self.w = torch.nn.Parameter(torch.ones(2))\n"
                   "def widen(m): m.double()\nall = [M()]\nwiden(all[0])\n"
                   "def main(x): return all[0].w * 1\n",
                   5, "cannot be run");
    expect_refusal("L = []\nclass C:\n  L.append(1)\ndef main(x): return len(L)\n", 3,
                   "cannot be run");
    expect_refusal("class M(torch.nn.Module):\n"
                   "  def __init__(self): self.w = torch.nn.Parameter(torch.ones(2))\n"
                   "m = M()\nm.double()\ndef main(x): return m.w * 1\n",
                   4, "cannot be run");
}

Test(refusals, of_what_only_resembles_a_value) {
    expect_refusal("import enum\nclass F(enum.Flag):\n  A = 1\n  B = 2\n"
                   "def main(x): return F.A | F.B == 3\n",
                   5, "Flag equals no number");
    expect_refusal("import enum\nclass F(enum.IntFlag):\n  A = 1\n  B = 2\n"
                   "def main(x): return repr(F.A | F.B) == '3'\n",
                   5, "not known");
    expect_refusal("def main(x):\n  \uff58 = 1\n  return x\n", 2, "NFKC");
    expect_refusal("def main(x):\n  \u0177 = 1\n  y\u0302 = 2\n", 3, "NFKC");
    expect_refusal("import functools\n@functools.cache\ndef f(a, b): return a + b\n"
                   "def main(x): return f(1, 2), f(1.0, 2)\n",
                   2, "typed=True");
    expect_refusal("def main(x):\n  sum = lambda g: 0\n  return sum(v for v in x)\n", 3,
                   "name of a built-in");
}
