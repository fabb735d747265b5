/* Whether a run agrees with the reference.
 *
 * Integers must be equal and floats close. But floor, argmax or a cancellation can turn a last
 * place into any difference. So before one is reported, the reference runs again with random errors
 * of a few last places in each step. Each such run vouches only for what it shows itself: its own
 * failure, the shape of one tensor, or the value of one element. Two are needed to widen a range.
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "random/program.h"

enum {
    FEWEST_JITTERED_RUNS = 6,
    MOST_JITTERED_RUNS = 384,
    SPREAD_FACTOR = 4,
    HUGE_QUOTIENT = 100000
};

/* What the runs of the reference gave for one tensor, the plain run first. */
typedef VECTOR(const irjit_value *) Samples;

const char *type_text(Arena *arena, const irjit_value *tensor) {
    Text text = {.arena = arena};
    text_format(&text, "%s[", irjit_dtype_name(irjit_tensor_dtype(tensor)));
    for (int axis = 0; axis < irjit_tensor_rank(tensor); axis++)
        text_format(&text, "%s%ld", axis ? "," : "", irjit_tensor_sizes(tensor)[axis]);
    text_append(&text, "]");
    return text.data;
}

static bool same_dtype_and_rank(const irjit_value *a, const irjit_value *b) {
    return irjit_tensor_dtype(a) == irjit_tensor_dtype(b) &&
           irjit_tensor_rank(a) == irjit_tensor_rank(b);
}

static bool same_type(const irjit_value *a, const irjit_value *b) {
    bool is_same = same_dtype_and_rank(a, b);
    for (int axis = 0; is_same && axis < irjit_tensor_rank(a); axis++)
        is_same = irjit_tensor_sizes(a)[axis] == irjit_tensor_sizes(b)[axis];
    return is_same;
}

static bool same_number(Element a, Element b) {
    return a == b || (isnan(a) && isnan(b));
}

static double relative_tolerance(const irjit_value *tensor) {
    DType dtype = (DType)irjit_tensor_dtype(tensor);
    return !dtype_is_float(dtype) ? 0 : dtype == DTYPE_F64 ? 1e-14 : 2e-6;
}

/* The magnitude that the tolerance is a share of, for elements that are smaller than it. */
static Element scale_of(const irjit_value *tensor) {
    /* Below the least normal number, a last place no longer shrinks. */
    Element largest = irjit_tensor_dtype(tensor) == IRJIT_F64 ? DBL_MIN : FLT_MIN;
    for (size_t i = 0, count = irjit_value_count(tensor); i < count; i++) {
        Element magnitude = fabsl(element_at(tensor, i));
        largest = isfinite(magnitude) && magnitude > largest ? magnitude : largest;
    }
    return fminl(largest, 100);
}

/* The second widest distance of a finite sample from the first one. */
static Element spread_of(Samples samples, size_t position) {
    Element first = NAN;
    Element widest[2] = {0};
    for (size_t i = 0; i < samples.count; i++) {
        Element sample = element_at(samples.items[i], position);
        if (!isfinite(sample))
            continue;
        first = isnan(first) ? sample : first;
        Element distance = fabsl(sample - first);
        widest[1] = fmaxl(widest[1], fminl(widest[0], distance));
        widest[0] = fmaxl(widest[0], distance);
    }
    return widest[1];
}

static bool may_be_infinite(const irjit_value *tensor, Element got, Element sample, Element reach) {
    /* The reference sums f32 in f64, so its partial sums do not overflow. */
    if (irjit_tensor_dtype(tensor) == IRJIT_F32 && fabsl(sample) > FLT_MAX / 8 && got * sample > 0)
        return true;
    /* A divisor that cancels to nothing gives infinity for a huge value with no sure digit. */
    return fabsl(sample) > HUGE_QUOTIENT && fabsl(sample) <= reach;
}

static bool is_near(Element got, Element sample, double tolerance, Element scale, Element reach) {
    return same_number(got, sample) ||
           (isfinite(got) && isfinite(sample) &&
            fabsl(got - sample) <= tolerance * fmaxl(scale, fabsl(sample)) + reach);
}

static bool is_explained(const irjit_value *actual, Samples samples, size_t position,
                         Element scale) {
    Element got = element_at(actual, position);
    double tolerance = relative_tolerance(actual);
    if (is_near(got, element_at(samples.items[0], position), tolerance, scale, 0))
        return true;
    Element reach = SPREAD_FACTOR * spread_of(samples, position);
    for (size_t i = 0; samples.count > 1 && i < samples.count; i++) {
        Element sample = element_at(samples.items[i], position);
        if (is_near(got, sample, tolerance, scale, reach) ||
            (isinf(got) && isfinite(sample) && may_be_infinite(actual, got, sample, reach)))
            return true;
    }
    return false;
}

/* Returns what differs, or NULL. */
static const char *compare_tensor(Arena *arena, const irjit_value *actual, Samples all) {
    Samples alike = {0};
    for (size_t i = 0; i < all.count; i++)
        if (same_type(actual, all.items[i]))
            PUSH(arena, alike, all.items[i]);
    if (!alike.count)
        return arena_format(arena, "not %s", type_text(arena, all.items[0]));
    size_t count = irjit_value_count(actual);
    size_t bytes = count * irjit_dtype_size(irjit_tensor_dtype(actual));
    if (!bytes || !memcmp(irjit_tensor_data(actual), irjit_tensor_data(alike.items[0]), bytes))
        return NULL;
    Element scale = scale_of(alike.items[0]);
    int digits = relative_tolerance(actual) ? 17 : 20;
    for (size_t i = 0; i < count; i++)
        if (!is_explained(actual, alike, i, scale))
            return arena_format(arena, "has %.*Lg at %zu, not %.*Lg", digits, element_at(actual, i),
                                i, digits, element_at(alike.items[0], i));
    return NULL;
}

/* Where rounding decides which elements a tensor has, as in x[x > 0], no run need have picked the
 * same ones. Then only its other sizes and the range of its values can be checked. */
static bool is_unstable_selection(const irjit_value *actual, Samples samples) {
    const irjit_value *first = samples.items[0];
    if (!same_dtype_and_rank(actual, first))
        return false;
    bool varies = false;
    for (int axis = 0; axis < irjit_tensor_rank(actual); axis++) {
        size_t others = 0;
        for (size_t i = 1; i < samples.count; i++)
            others += same_dtype_and_rank(samples.items[i], first) &&
                      irjit_tensor_sizes(samples.items[i])[axis] != irjit_tensor_sizes(first)[axis];
        if (others < 2 && irjit_tensor_sizes(actual)[axis] != irjit_tensor_sizes(first)[axis])
            return false;
        varies |= others >= 2;
    }
    Element least = INFINITY;
    Element most = -INFINITY;
    bool has_nan = false;
    for (size_t i = 0; varies && i < samples.count; i++)
        for (size_t j = 0, count = irjit_value_count(samples.items[i]); j < count; j++) {
            Element sample = element_at(samples.items[i], j);
            least = fminl(least, sample);
            most = fmaxl(most, sample);
            has_nan |= isnan(sample);
        }
    Element margin = most > least ? most - least : 0;
    for (size_t i = 0, count = irjit_value_count(actual); varies && i < count; i++) {
        Element got = element_at(actual, i);
        if (isnan(got) ? !has_nan : got < least - margin || got > most + margin)
            return false;
    }
    return varies;
}

static long line_of(const char *error) {
    const char *place = strstr(error, "program.py:");
    return place ? strtol(place + strlen("program.py:"), NULL, 10) : 0;
}

/* By the plain run and the first `count` jittered ones. */
static Verdict judge_by(const Reference *reference, size_t count, const Outcome *actual,
                        const char **difference) {
    Arena *arena = reference->arena;
    VECTOR(const Outcome *) finished = {0};
    for (size_t i = 0; i <= count; i++) {
        const Outcome *run = i ? &reference->jittered.items[i - 1] : &reference->expected;
        if (!run->error)
            PUSH(arena, finished, run);
        else if (actual->error && (!i || line_of(actual->error) == line_of(run->error)))
            return VERDICT_AGREES;
    }
    if (actual->error || !finished.count) {
        *difference = actual->error ? arena_format(arena, "it failed with %s", actual->error)
                                    : arena_format(arena, "it did not fail with %s",
                                                   reference->expected.error);
        return VERDICT_DIFFERS;
    }
    Verdict verdict = VERDICT_AGREES;
    for (size_t index = 0; index < actual->count; index++) {
        const irjit_value *tensor = actual->tensors[index];
        Samples samples = {0};
        for (size_t i = 0; i < finished.count; i++)
            PUSH(arena, samples, finished.items[i]->tensors[index]);
        const char *problem = compare_tensor(arena, tensor, samples);
        if (!problem)
            continue;
        *difference =
            arena_format(arena, "tensor %zu, %s, %s", index, type_text(arena, tensor), problem);
        if (count < MOST_JITTERED_RUNS || !is_unstable_selection(tensor, samples))
            return VERDICT_DIFFERS;
        verdict = VERDICT_UNSTABLE;
    }
    return verdict;
}

static void add_jittered_runs(Reference *reference, size_t count) {
    struct itimerval time_left; /* these runs are no sign of a hang */
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, &time_left);
    while (reference->jittered.count < count) {
        start_jitter(reference->jittered.count);
        Outcome outcome = run_reference(reference->arena, reference->program, reference->binding);
        PUSH(reference->arena, reference->jittered, outcome);
    }
    stop_jitter();
    setitimer(ITIMER_VIRTUAL, &time_left, NULL);
}

Verdict judge(Reference *reference, const Outcome *actual, const char **difference) {
    Verdict verdict = judge_by(reference, 0, actual, difference);
    for (size_t count = FEWEST_JITTERED_RUNS;
         verdict == VERDICT_DIFFERS && count <= MOST_JITTERED_RUNS; count *= 4) {
        add_jittered_runs(reference, count);
        verdict = judge_by(reference, count, actual, difference);
        verdict = verdict == VERDICT_AGREES ? VERDICT_WITHIN_ROUNDING : verdict;
    }
    return verdict;
}
