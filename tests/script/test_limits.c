/* Scripts that pass a limit, each under an address space of 4 GiB. `--verbose` shows the times. */
#include <string.h>
#include <sys/resource.h>

#include "script/host.h"
#include "support/memory.h"
#include "support/text.h"

static void limit_address_space(void) {
#ifndef SANITIZED
    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){4ULL << 30, 4ULL << 30}), 0);
#endif
}

TestSuite(limits, .init = limit_address_space);

static void expect_refusal(const char *script, const char *fragment) {
    const char *message = error_of("m.py", script, false);
    cr_expect(strstr(message, fragment), "%.200s\ngives '%.200s', which lacks '%s'", script,
              message, fragment);
}

static const char *repeated(const char *head, const char *opener, const char *core,
                            const char *closer, int times) {
    Text text = {.arena = test_arena()};
    text_append(&text, head);
    for (int i = 0; i < times; i++)
        text_append(&text, opener);
    text_append(&text, core);
    for (int i = 0; i < times; i++)
        text_append(&text, closer);
    return text_string(&text);
}

Test(limits, nesting_of_text) {
    enum { TIMES = 20000 };
    static const char *const shapes[][3] = {
        {"(", "x", ")"},       {"[", "x", "]"}, {"-", "x", ""},      {"not ", "x", ""},
        {"", "x", "+x"},       {"", "x", ".T"}, {"", "x", "[0]"},    {"", "x", "**x"},
        {"lambda: ", "x", ""}, {"", "x", "<x"}, {"", "x", " and x"}, {"x if x else ", "x", ""},
        {"", "x", "()"},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const char *script =
            repeated("def main(x):\n    return ", shapes[i][0], shapes[i][1], shapes[i][2], TIMES);
        const char *message = error_of("m.py", script, true);
        cr_expect(strstr(message, "m.py:2:") &&
                      (strstr(message, "nested") || strstr(message, "chains")),
                  "%zu: %s", i, message);
    }
    expect_refusal(repeated("def main(x):\n if x: pass\n", " elif x: pass\n", "", "", TIMES),
                   "nested");
    expect_refusal(repeated("def main(x):\n", " if x: return 1\n", "", "", TIMES), "nested");
}

Test(limits, length_of_text) {
    expect_refusal(repeated("def main(x):\n", " x = x + x\n", "", "", 600000), "tokens");
}

Test(limits, nesting_of_values) {
    expect_refusal("def main():\n a = []\n a.append(a)\n return a", "nested more than 200");
    expect_refusal("def main():\n a = []\n a.append(a)\n return str(a)", "nested more than 200");
    expect_refusal("def main():\n a, b = [], []\n a.append(a)\n b.append(b)\n return a == b",
                   "nested more than 200");
}

Test(limits, recursion) {
    expect_refusal("def main(x):\n return main(x) + 1", "m.py:2:9: error: calls are nested");
}

Test(limits, recursion_through_the_comparison_of_nested_lists) {
    expect_refusal("class C:\n def __eq__(self, other):\n  a, b = C(), C()\n"
                   "  for _ in range(190): a, b = [a], [b]\n  return a == b\n"
                   "def main(x):\n return C() == C()",
                   "error: calls are nested");
}

Test(limits, inlining) {
    expect_refusal("def twice(x, depth):\n"
                   " return x.sin() if depth == 0 else twice(twice(x, depth - 1), depth - 1)\n"
                   "def main(x):\n return twice(x, 50)",
                   "inlining gives more than");
}

Test(limits, rank) {
    expect_refusal("def main(x):\n while True: x = x[None]",
                   "m.py:2:18: error: a tensor of rank 17");
}

Test(limits, lists_that_are_made_at_once) {
    static const char *const lists[] = {
        "[0] * 10**12", "list(range(10**12))", "torch.zeros(10**8).tolist()",
        "torch.zeros(10**8).unbind(0)", "torch.zeros(10**8).split(1)"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        expect_refusal(arena_format(test_arena(), "def main():\n return %s", lists[i]),
                       "m.py:2:9: error: a list passes the limit");
}

Test(limits, a_list_that_doubles) {
    expect_refusal("def main():\n a = [1]\n while True: a = a + a", "a list passes the limit");
}

Test(limits, a_result_that_sharing_makes_huge) {
    expect_refusal("def main():\n a = [1]\n for i in range(99): a = [a, a]\n return a", "items");
}

Test(limits, strings) {
    expect_refusal("def main():\n return 'ab' * 10**12", "m.py:2:9: error: ");
    expect_refusal("def main():\n a = 'a'\n while True: a = a + a", "a string passes the limit");
}

Test(limits, tensor_bytes) {
    expect_refusal("def main(x):\n return torch.zeros(1 << 41)",
                   "m.py:2:9: error: a tensor passes");
    expect_refusal("def main(x):\n while True: x = torch.cat([x, x])", "a tensor passes the limit");
#ifndef SANITIZED
    expect_refusal("def main(x):\n return torch.zeros(1 << 33) + x[0, 0]", "out of memory");
#endif
}

Test(limits, sizes_that_would_overflow) {
    static const char *const results[] = {
        "x.repeat(1 << 62, 4)",
        "x.repeat(1 << 32, 1 << 32)",
        "torch.zeros(0, 1 << 62, 1 << 62).sum(0)",
        "torch.eye(1 << 32)",
        "torch.arange(-(1 << 62), (1 << 62) + 5)",
        "F.pad(x, [1 << 62, 1 << 62])",
        "x.as_strided([5, 5], [1 << 62, 1 << 62])",
        "x.narrow(0, 1, (1 << 63) - 1)",
        "F.interpolate(x[None], scale_factor=1e300)",
        "F.one_hot(x.long().abs(), 1 << 61)",
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        expect_refusal(arena_format(test_arena(), "def main(x):\n return %s", results[i]),
                       "m.py:2:9: error: ");
}
