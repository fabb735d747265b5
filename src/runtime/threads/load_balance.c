/* Only which thread finished last counts, not by how much. So a thread that once loses its CPU for
 * a while, or a kernel whose work cannot be divided evenly, moves the weights little. */
#include "runtime/threads/load_balance.h"

#include <math.h>

enum {
    EVEN_WEIGHT = 3072,
    LIGHTEST = 2048,
    HEAVIEST = LIGHTEST * MAX_IMBALANCE,
    SHORTEST_SPAN = 1000000, /* nanoseconds */
};

static const double step = EVEN_WEIGHT / 100.0;

void load_balance_start(LoadBalance *balance, int thread_count) {
    *balance = (LoadBalance){.thread_count = thread_count};
    for (int i = 0; i < thread_count; i++)
        balance->weights[i] = EVEN_WEIGHT;
}

void load_balance_note(LoadBalance *balance, int last_thread, int64_t nanoseconds) {
    balance->late[last_thread] += nanoseconds;
    int64_t noted = atomic_load_explicit(&balance->noted, memory_order_relaxed);
    atomic_store_explicit(&balance->noted, noted + nanoseconds, memory_order_relaxed);
}

bool load_balance_is_due(const LoadBalance *balance) {
    return atomic_load_explicit(&balance->noted, memory_order_relaxed) >= SHORTEST_SPAN;
}

void load_balance_adjust(LoadBalance *balance) {
    if (!load_balance_is_due(balance))
        return;
    double fair = (double)atomic_exchange(&balance->noted, 0) / balance->thread_count;
    for (int i = 0; i < balance->thread_count; i++) {
        double weight = balance->weights[i] + step * (1 - (double)balance->late[i] / fair);
        balance->weights[i] = (int)lround(fmin(fmax(weight, LIGHTEST), HEAVIEST));
        balance->late[i] = 0;
    }
}

void load_balance_partition(const LoadBalance *balance, int64_t *partition) {
    partition[0] = 0;
    for (int i = 0; i < balance->thread_count; i++)
        partition[i + 1] =
            partition[i] + atomic_load_explicit(&balance->weights[i], memory_order_relaxed);
}
