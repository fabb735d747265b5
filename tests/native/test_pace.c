#include <math.h>

#include "common/testing.h"
#include "runtime/threads/load_balance.h"

enum { MILLISECOND = 1000000 };

/* Plays jobs on cores of the given speeds. Returns the last job's time, over that of a job whose
 * shares fit the speeds exactly. */
static double play(Pace *pace, const double *speeds, int job_count) {
    int count = pace->thread_count;
    double total_speed = 0;
    for (int i = 0; i < count; i++)
        total_speed += speeds[i];
    double longest = 0;
    for (int job = 0; job < job_count; job++) {
        int64_t edges[MOST_WEIGHED_TASKS + 1];
        pace_adjust(pace);
        pace_edges(pace, edges);
        int last = 0;
        longest = 0;
        for (int i = 0; i < count; i++) {
            double time = (double)(edges[i + 1] - edges[i]) / (double)edges[count] / speeds[i];
            last = time > longest ? i : last;
            longest = fmax(longest, time);
        }
        pace_note(pace, last, MILLISECOND);
    }
    return longest * total_speed;
}

Test(pace, shares_come_to_fit_the_speeds) {
    Pace pace;
    pace_start(&pace, 2);
    cr_assert_lt(play(&pace, (double[]){1, 0.7}, 30), 1.02);
    cr_assert_lt(play(&pace, (double[]){1, 1}, 30), 1.02);
    pace_start(&pace, 6);
    cr_assert_lt(play(&pace, (double[]){1, 1, 0.6, 0.6, 0.6, 0.6}, 200), 1.08);
}

Test(pace, weights_stay_within_their_spread) {
    Pace pace;
    pace_start(&pace, 3);
    play(&pace, (double[]){1, 0.01, 100}, 1000);
    int64_t edges[4];
    pace_edges(&pace, edges);
    cr_assert_eq(edges[3] - edges[2], WEIGHT_SPREAD * (edges[2] - edges[1]));
}

Test(pace, one_stall_moves_the_shares_little) {
    Pace pace;
    pace_start(&pace, 2);
    pace_note(&pace, 1, INT64_C(5000) * MILLISECOND);
    cr_assert_lt(play(&pace, (double[]){1, 1}, 1), 1.02);
}
