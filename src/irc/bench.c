/* irc bench: times whole calls through the public API, with new outputs each time. Calls too short
 * for the clock are timed in batches. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "irc.h"

enum { FEWEST_SAMPLES = 5, MOST_SAMPLES = 1 << 16, MOST_WARMING_CALLS = 1 << 20 };

static const double SHORTEST_SAMPLE = 20e-6;

/* The seconds that one call took, on average. */
static double time_calls(const Session *session, size_t count) {
    double start = now();
    for (size_t i = 0; i < count; i++) {
        irjit_value_destroy(session_call(session));
        for (size_t j = 0; j < session->command->gradients.count; j++)
            irjit_value_destroy(session->gradients[j]);
    }
    return (now() - start) / (double)count;
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef struct {
    double fastest;
    double median;
    double slow; /* nine calls in ten take less */
    size_t calls;
} Timing;

static Timing measure(const Session *session, double seconds) {
    double each = 0;
    double warm = now() + seconds / 10;
    for (size_t count = 1; !each || (now() < warm && count < MOST_WARMING_CALLS); count *= 2)
        each = time_calls(session, count);
    double sample =
        seconds / MOST_SAMPLES > SHORTEST_SAMPLE ? seconds / MOST_SAMPLES : SHORTEST_SAMPLE;
    size_t batch = 1 + (size_t)(sample / each);
    if (session->command->profile || session->command->trace)
        check(irjit_engine_profile(session->engine, NULL, NULL));
    double *samples = allocate(MOST_SAMPLES, sizeof(double));
    size_t count = 0;
    for (double end = now() + seconds;
         count < FEWEST_SAMPLES || (count < MOST_SAMPLES && now() < end); count++)
        samples[count] = time_calls(session, batch);
    qsort(samples, count, sizeof(double), compare_times);
    Timing timing = {samples[0], samples[count / 2], samples[count * 9 / 10], count * batch};
    free(samples);
    return timing;
}

typedef struct {
    json_t *kernels;
    size_t calls;
} Profile;

static void add_kernel(void *context, const irjit_kernel_profile *kernel) {
    const Profile *profile = context;
    double per_second = kernel->seconds > 0 ? 1e-9 * (double)kernel->runs / kernel->seconds : 0;
    json_array_append_new(profile->kernels,
                          json_pack("{so so so sf sf sf}", "name", json_text(kernel->name),
                                    "operators", json_text(kernel->operators), "source",
                                    json_text(kernel->source), "ms",
                                    1e3 * kernel->seconds / (double)profile->calls, "gflops",
                                    per_second * (double)kernel->flops, "gbytes_per_second",
                                    per_second * (double)kernel->bytes));
}

static void print_profile(const json_t *kernels, Peak peak) {
    size_t i;
    const json_t *kernel;
    double total = 0;
    json_array_foreach (kernels, i, kernel)
        total += number_at(kernel, "ms");
    printf("\n%10s %6s %8s %5s %7s %5s  %-24s %s\n", "us", "share", "GFLOP/s", "peak", "GB/s",
           "peak", "kernel", "operators, and where");
    json_array_foreach (kernels, i, kernel) {
        double gflops = number_at(kernel, "gflops");
        double gbytes = number_at(kernel, "gbytes_per_second");
        printf("%10.2f %5.1f%% %8.1f %4.0f%% %7.1f %4.0f%%  %-24s %.60s: %.80s\n",
               1e3 * number_at(kernel, "ms"), total > 0 ? 100 * number_at(kernel, "ms") / total : 0,
               gflops, 100 * gflops / peak.gflops, gbytes, 100 * gbytes / peak.gbytes_per_second,
               text_at(kernel, "name"), text_at(kernel, "operators"), text_at(kernel, "source"));
    }
    printf(
        "%10.2f in %zu kernels; the measured peaks are %.0f GFLOP/s, and %.0f GB/s from memory\n",
        1e3 * total, json_array_size(kernels), peak.gflops, peak.gbytes_per_second);
}

/* The average call: its kernels end to end, each as long as its mean. */
static void write_trace(const char *path, const json_t *kernels) {
    json_t *events = json_array();
    size_t i;
    json_t *kernel;
    double start = 0;
    json_array_foreach (kernels, i, kernel) {
        double length = 1e3 * number_at(kernel, "ms");
        json_array_append_new(events, json_pack("{ss ss sf sf si si sO}", "name",
                                                text_at(kernel, "name"), "ph", "X", "ts", start,
                                                "dur", length, "pid", 1, "tid", 1, "args", kernel));
        start += length;
    }
    json_t *trace = json_pack("{so}", "traceEvents", events);
    if (json_dump_file(trace, path, 0) != 0)
        exit_with(EXIT_FAULT, "cannot write '%s': %s", path, strerror(errno));
    json_decref(trace);
}

static void print_summary(const json_t *result) {
    double median = number_at(result, "median_ms");
    double scale = median < 1 ? 1e3 : 1;
    const char *unit = median < 1 ? "us" : "ms";
    printf(
        "median %.4g %s, fastest %.4g %s, 90th percentile %.4g %s (calls: %.0f, threads: %.0f)\n",
        scale * median, unit, scale * number_at(result, "min_ms"), unit,
        scale * number_at(result, "p90_ms"), unit, number_at(result, "calls"),
        number_at(result, "threads"));
    printf("first result after %.1f ms, %.1f of them loading (compilations: %.0f, from the disk "
           "cache: %.0f)\n",
           number_at(result, "compile_ms"), number_at(result, "load_ms"),
           number_at(result, "compilations"), number_at(result, "cache_hits"));
    double interpreted = number_at(result, "interpreted_calls");
    if (interpreted > 0 && interpreted < number_at(result, "calls"))
        printf("%.0f of ", interpreted);
    if (interpreted > 0)
        printf("the calls ran in the interpreter\n%s\n", text_at(result, "interpreted_reason"));
}

static double read_seconds(const char *text) {
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds < 1e6))
        exit_with(EXIT_USAGE, "--seconds takes a positive number, not '%s'", text);
    return seconds;
}

/* Later calls go on from the state that the first has left, unless they take gradients. */
static void continue_stream(const Session *session) {
    for (size_t i = 0; i < session->argument_count; i++) {
        irjit_value **argument = &session->arguments[i];
        if (irjit_function_parameter(session->function, i)->next &&
            !session->command->gradients.count)
            *argument = NULL;
    }
}

void bench_command(const Command *command) {
    double seconds = command->seconds ? read_seconds(command->seconds) : 1;
    Session session = session_open_for_calls(command);
    double first = time_calls(&session, 1);
    continue_stream(&session);
    Timing timing = measure(&session, seconds);
    irjit_statistics statistics = session_statistics(&session);
    json_t *result = json_pack(
        "{sf sf sf sf sf sI si sI sI sI so}", "median_ms", 1e3 * timing.median, "min_ms",
        1e3 * timing.fastest, "p90_ms", 1e3 * timing.slow, "compile_ms",
        1e3 * (session.load_seconds + first), "load_ms", 1e3 * session.load_seconds, "calls",
        (json_int_t)timing.calls, "threads", irjit_engine_threads(session.engine), "compilations",
        (json_int_t)statistics.compilations, "cache_hits", (json_int_t)statistics.cache_hits,
        "interpreted_calls", (json_int_t)statistics.interpreted_calls, "interpreted_reason",
        json_text(statistics.interpreted_calls ? statistics.interpreted_reason : NULL));
    Profile profile = {NULL, timing.calls};
    if (command->profile || command->trace) {
        profile.kernels = json_array();
        json_object_set_new(result, "kernels", profile.kernels);
        check(irjit_engine_profile(session.engine, add_kernel, &profile));
    }
    Peak peak = {0};
    if (command->profile) {
        peak = measure_peak(irjit_engine_threads(session.engine));
        json_object_set_new(result, "peak_gflops", json_real(peak.gflops));
        json_object_set_new(result, "peak_gbytes_per_second", json_real(peak.gbytes_per_second));
    }
    if (command->trace)
        write_trace(command->trace, profile.kernels);
    if (command->json)
        print_json(json_incref(result));
    else
        print_summary(result);
    if (command->profile && !command->json)
        print_profile(profile.kernels, peak);
    json_decref(result);
    session_close(&session);
}
