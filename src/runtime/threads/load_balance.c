/* Jobs vote by who came last, not by how much. So a thread that once loses its CPU for a while, or
 * a kernel whose work cannot be divided evenly, moves the weights little. */
#include "runtime/threads/load_balance.h"

#include <math.h>

enum {
    EVEN_WEIGHT = 3072,
    LIGHTEST = 2048,
    HEAVIEST = LIGHTEST * WEIGHT_SPREAD,
    SHORTEST_SPAN = 1000000, /* nanoseconds */
};

static const double step = EVEN_WEIGHT / 100.0;

void pace_start(Pace *pace, int thread_count) {
    *pace = (Pace){.thread_count = thread_count};
    for (int i = 0; i < thread_count; i++)
        pace->weights[i] = EVEN_WEIGHT;
}

void pace_note(Pace *pace, int last_thread, int64_t nanoseconds) {
    pace->late[last_thread] += nanoseconds;
    int64_t noted = atomic_load_explicit(&pace->noted, memory_order_relaxed);
    atomic_store_explicit(&pace->noted, noted + nanoseconds, memory_order_relaxed);
}

bool pace_is_due(const Pace *pace) {
    return atomic_load_explicit(&pace->noted, memory_order_relaxed) >= SHORTEST_SPAN;
}

void pace_adjust(Pace *pace) {
    if (!pace_is_due(pace))
        return;
    double fair = (double)atomic_exchange(&pace->noted, 0) / pace->thread_count;
    for (int i = 0; i < pace->thread_count; i++) {
        double weight = pace->weights[i] + step * (1 - (double)pace->late[i] / fair);
        pace->weights[i] = (int)lround(fmin(fmax(weight, LIGHTEST), HEAVIEST));
        pace->late[i] = 0;
    }
}

void pace_edges(const Pace *pace, int64_t *edges) {
    edges[0] = 0;
    for (int i = 0; i < pace->thread_count; i++)
        edges[i + 1] = edges[i] + atomic_load_explicit(&pace->weights[i], memory_order_relaxed);
}
