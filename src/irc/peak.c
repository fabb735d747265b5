/* The machine's peak rates, which two small scripts measure on the engine's own threads. */
#include <math.h>
#include <string.h>

#include "irc.h"

/* Each element of `arithmetic` takes 58 multiply-adds, nine of which can run at once. */
static const char SCRIPT[] =
    "def arithmetic(x):\n"
    "    terms = [x * (i + 2.0) + x for i in range(9)]\n"
    "    for _ in range(5):\n"
    "        terms = [terms[i] * terms[i - 1] + terms[i] for i in range(9)]\n"
    "    a, b, c = [terms[i] * terms[i + 1] + terms[i + 2] for i in (0, 3, 6)]\n"
    "    return a * b + c\n"
    "def memory(x):\n"
    "    return x.sum()\n";

enum { FLOPS_AN_ELEMENT = 2 * 58, CACHED_ELEMENTS = 1 << 16, UNCACHED_ELEMENTS = 1 << 25 };

static const double SECONDS = 0.05;

/* In the fastest call, in billions. */
static double elements_a_second(irjit_engine *engine, irjit_module *module, const char *name,
                                int64_t count) {
    irjit_function *function;
    irjit_value *input;
    irjit_function_options options = {.size = sizeof options, .name = name};
    check(irjit_function_create(module, &options, &function));
    check(irjit_tensor_create(engine, IRJIT_F32, 1, &count, &input));
    memset(irjit_tensor_data(input), 0, (size_t)count * sizeof(float));
    check(irjit_call(function, &input, 1, NULL, NULL));
    double fastest = INFINITY;
    for (double start = now(), end = start + SECONDS; start < end || isinf(fastest);
         start = now()) {
        check(irjit_call(function, &input, 1, NULL, NULL));
        fastest = fmin(fastest, now() - start);
    }
    irjit_value_destroy(input);
    irjit_function_destroy(function);
    return 1e-9 * (double)count / fastest;
}

Peak measure_peak(int threads) {
    irjit_engine *engine;
    irjit_module *module;
    irjit_engine_options options = {.size = sizeof options, .threads = threads};
    check(irjit_engine_create(&options, &engine));
    check(irjit_module_parse(engine, "peak.py", SCRIPT, strlen(SCRIPT), &module));
    Peak peak;
    peak.gflops = FLOPS_AN_ELEMENT * elements_a_second(engine, module, "arithmetic",
                                                       (int64_t)threads * CACHED_ELEMENTS);
    peak.gbytes_per_second =
        sizeof(float) * elements_a_second(engine, module, "memory", UNCACHED_ELEMENTS);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    return peak;
}
