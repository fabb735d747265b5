#include <math.h>

#include "common/testing.h"
#include "runtime/threads/load_balance.h"

enum { MILLISECOND = 1000000 };

/* Plays jobs on cores of the given speeds. Returns the last job's time, over that of a job whose
 * shares fit the speeds exactly. */
static double play(LoadBalance *balance, const double *speeds, int job_count) {
    int count = balance->thread_count;
    double total_speed = 0;
    for (int i = 0; i < count; i++)
        total_speed += speeds[i];
    double longest = 0;
    for (int job = 0; job < job_count; job++) {
        int64_t partition[MAX_BALANCED_TASKS + 1];
        load_balance_adjust(balance);
        load_balance_partition(balance, partition);
        int last = 0;
        longest = 0;
        for (int i = 0; i < count; i++) {
            double time =
                (double)(partition[i + 1] - partition[i]) / (double)partition[count] / speeds[i];
            last = time > longest ? i : last;
            longest = fmax(longest, time);
        }
        load_balance_note(balance, last, MILLISECOND);
    }
    return longest * total_speed;
}

Test(load_balance, shares_come_to_fit_the_speeds) {
    LoadBalance balance;
    load_balance_start(&balance, 2);
    cr_assert_lt(play(&balance, (double[]){1, 0.7}, 30), 1.02);
    cr_assert_lt(play(&balance, (double[]){1, 1}, 30), 1.02);
    load_balance_start(&balance, 6);
    cr_assert_lt(play(&balance, (double[]){1, 1, 0.6, 0.6, 0.6, 0.6}, 200), 1.08);
}

Test(load_balance, weights_stay_within_their_spread) {
    LoadBalance balance;
    load_balance_start(&balance, 3);
    play(&balance, (double[]){1, 0.01, 100}, 1000);
    int64_t partition[4];
    load_balance_partition(&balance, partition);
    cr_assert_eq(partition[3] - partition[2], MAX_IMBALANCE * (partition[2] - partition[1]));
}

Test(load_balance, one_stall_moves_the_shares_little) {
    LoadBalance balance;
    load_balance_start(&balance, 2);
    load_balance_note(&balance, 1, INT64_C(5000) * MILLISECOND);
    cr_assert_lt(play(&balance, (double[]){1, 1}, 1), 1.02);
}
