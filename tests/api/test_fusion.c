/* The kernels that familiar programs become. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/host.h"

TestSuite(fusion, .fini = host_finish);

static void expect_kernels(size_t expected, const char *script, irjit_value *const *arguments,
                           size_t count) {
    irjit_value *dumped;
    OK(irjit_function_dump(script_function(default_engine(), script), arguments, count, NULL,
                           "fused", &dumped));
    const char *text = irjit_value_string(keep(dumped));
    size_t kernels = 0;
    for (const char *rest = text; (rest = strstr(rest, "kernel::group")); rest++)
        kernels++;
    cr_assert_eq(kernels, expected, "%s", text);
}

Test(fusion, bias_gelu) {
    expect_kernels(1,
                   "def main(x, bias):\n"
                   "    return torch.nn.functional.gelu(x + bias)\n",
                   VALUES(counting(SIZES(512, 3072)), counting(SIZES(3072))));
}

Test(fusion, add_layer_norm) {
    expect_kernels(1,
                   "def main(x, y, weight, bias):\n"
                   "    return torch.layer_norm(x + y, [768], weight, bias)\n",
                   VALUES(counting(SIZES(2048, 768)), counting(SIZES(2048, 768)),
                          counting(SIZES(768)), counting(SIZES(768))));
}

Test(fusion, softmax) {
    expect_kernels(1, "def main(x):\n    return x.softmax(1)\n",
                   VALUES(counting(SIZES(4096, 512))));
}

Test(fusion, box_iou) {
    expect_kernels(1,
                   "def area(boxes):\n"
                   "    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])\n"
                   "def main(a, b):\n"
                   "    low = torch.maximum(a[:, None, :2], b[None, :, :2])\n"
                   "    high = torch.minimum(a[:, None, 2:], b[None, :, 2:])\n"
                   "    sides = (high - low).clamp(min=0)\n"
                   "    shared = sides[..., 0] * sides[..., 1]\n"
                   "    return shared / (area(a)[:, None] + area(b)[None, :] - shared)\n",
                   VALUES(counting(SIZES(1000, 4)), counting(SIZES(1000, 4))));
}

Test(fusion, lstm_gates) {
    expect_kernels(1,
                   "def main(gates, cell):\n"
                   "    admit, forget, new, emit = gates.chunk(4, dim=1)\n"
                   "    cell = forget.sigmoid() * cell + admit.sigmoid() * new.tanh()\n"
                   "    return emit.sigmoid() * cell.tanh(), cell\n",
                   VALUES(counting(SIZES(128, 2048)), counting(SIZES(128, 512))));
}

Test(fusion, sums_over_all_pairs) {
    expect_kernels(1,
                   "def main(points):\n"
                   "    squared = ((points[:, None] - points[None]) ** 2).sum(-1)\n"
                   "    return torch.where(squared > 0, 1 / squared, 0.0).sum(1)\n",
                   VALUES(counting(SIZES(1000, 3))));
}

/* As in a layer norm's backward pass. The second kernel adds up the first's chunks of rows. */
Test(fusion, a_column_sum_joins_the_work_on_rows) {
    expect_kernels(2,
                   "def main(x, y):\n"
                   "    product = x * y\n"
                   "    return product.sum(0), product - product.mean(1, keepdim=True)\n",
                   VALUES(counting(SIZES(2000, 1000)), counting(SIZES(2000, 1000))));
}

Test(fusion, perf_can_name_the_kernels) {
    char path[64];
    char text[4096] = "";
    setenv("IRJIT_PERF_MAP", "1", true);
    call(script_function(default_engine(), "def main(x):\n    return x.softmax(0)\n"),
         VALUES(counting(SIZES(100))));
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "r");
    cr_assert_not_null(map);
    cr_expect_gt(fread(text, 1, sizeof text - 1, map), 0);
    fclose(map);
    unlink(path);
    expect_text(text, " softmax_0\n");
}

/* Row t of the projection is (2t, 2t + 1) times the weights, whose rows are j and 16 + j. */
Test(fusion, a_loop_projects_an_input_of_few_features_itself) {
    enum { STEPS = 100, WIDTH = 16 };
    const char *script = "def main(x, w):\n"
                         "    projected = x @ w + 1\n"
                         "    h = torch.zeros(8)\n"
                         "    for t in range(len(x)):\n"
                         "        h = h * 0.5 + projected[t, :8] - projected[t, 8:] * 2\n"
                         "    return h\n";
    irjit_value *arguments[] = {counting(SIZES(STEPS, 2)), counting(SIZES(2, WIDTH))};
    irjit_function *function = script_function(default_engine(), script);
    float expected[WIDTH / 2] = {0};
    for (int t = 0; t < STEPS; t++)
        for (int j = 0; j < WIDTH / 2; j++) {
            int low = 2 * t * j + (2 * t + 1) * (WIDTH + j) + 1;
            int high = low + (4 * t + 1) * WIDTH / 2;
            expected[j] = expected[j] / 2 + (float)(low - 2 * high);
        }
    expect_floats(call(function, arguments, 2), COUNT(expected), expected);
    irjit_value *dumped;
    OK(irjit_function_dump(function, arguments, 2, NULL, "fused", &dumped));
    const char *text = irjit_value_string(keep(dumped));
    cr_assert_null(strstr(text, "Float(100, 16) = kernel::group"), "%s", text);
}
