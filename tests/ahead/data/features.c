/* Each function of features.py, all linked into one program. */
#include "aliased.h"
#include "append.h"
#include "count_up.h"
#include "cubes.h"
#include "gram.h"
#include "host.h"
#include "noise.h"
#include "offsets.h"
#include "positives.h"
#include "ramp.h"
#include "windows.h"

static void state_is_updated_in_place(void) {
    void *workspace = dirty_memory(append_workspace_size());
    float cache[APPEND_CACHE_ELEMENTS] = {0, 0, 0, 0, 7, 7};
    float sum[2];
    int64_t next = 0;
    EXPECT(!append_run(cache, (float[]){1, 2}, next, false, sum, &next, workspace));
    EXPECT(!append_run(cache, (float[]){3, 4}, next, true, sum, &next, workspace));
    EXPECT(!memcmp(cache, (float[]){1, 2, 6, 8, 7, 7}, sizeof cache));
    EXPECT(sum[0] == 7 && sum[1] == 10 && next == 2);
    const char *message = append_error(append_run(cache, sum, 3, false, sum, &next, workspace));
    EXPECT(strstr(message, "features.py:5:") && strstr(message, "the cache is full"));
    EXPECT(append_run(cache, (float[]){1, 2}, -4, false, sum, &next, workspace) > 0);
    EXPECT(!strcmp(append_error(0), "success") && !strcmp(append_error(9999), "no such status"));
}

static void a_bounded_output_needs_no_allocator(void) {
    void *workspace = dirty_memory(positives_workspace_size(4));
    float kept[4];
    int64_t length;
    EXPECT(positives_output_shape(4, 0, &length) == 1 && length == 4);
    EXPECT(!positives_run(4, (float[]){-1, 2, 0, 3}, kept, workspace));
    EXPECT(positives_result_shape(workspace, 0, &length) == 1 && length == 2);
    EXPECT(kept[0] == 2 && kept[1] == 3);
}

static void *allocate(void *limit, int64_t slot, size_t bytes) {
    EXPECT(slot < COUNT_UP_SLOT_COUNT || slot < WINDOWS_SLOT_COUNT);
    return bytes < *(size_t *)limit ? dirty_memory(bytes) : NULL;
}

static void an_unbounded_output_comes_from_the_allocator(void) {
    void *workspace = dirty_memory(count_up_workspace_size());
    size_t limit = 100000;
    const int64_t *evens;
    int64_t length;
    EXPECT(count_up_output_shape(0, &length) == 1 && length == -1);
    EXPECT(!count_up_run_dynamic(&(int64_t){1000}, &evens, &length, workspace, allocate, &limit,
                                 NULL, NULL, 1));
    EXPECT(length == 1000 && evens[999] == 1998);
    for (int64_t huge = 1000000; huge > 0; huge = huge < INT64_MAX / 8 ? huge * 8 : 0)
        EXPECT(count_up_run_dynamic(&huge, &evens, &length, workspace, allocate, &limit, NULL, NULL,
                                    1));
}

static void an_int_can_size_the_output(void) {
    float values[3];
    int64_t length;
    EXPECT(ramp_output_shape(3, 0, &length) == 1 && length == 3);
    EXPECT(!ramp_run(3, 0.5, values, dirty_memory(ramp_workspace_size(3))));
    EXPECT(values[0] == 10 && values[2] == 11);
}

static void a_size_from_an_int_may_broadcast(void) {
    float x[] = {1, 2, 4}, y[3];
    EXPECT(!offsets_run(x, 1, y, dirty_memory(offsets_workspace_size())));
    EXPECT(y[0] == 0 && y[1] == -1 && y[2] == -3);
    EXPECT(offsets_run(x, 2, y, dirty_memory(offsets_workspace_size())) > 0);
}

/* The expressions of such sizes must not double with each operator. */
static void sizes_from_data_broadcast_again_and_again(void) {
    size_t limit = 1000;
    const float *y;
    int64_t length;
    EXPECT(!windows_run_dynamic(3, (float[]){0, 20, 3}, 1, &y, &length,
                                dirty_memory(windows_workspace_size(3)), allocate, &limit, NULL,
                                NULL, 1));
    EXPECT(length == 2 && y[0] == 20 && y[1] == 4);
}

static void an_empty_operand_is_not_read(void) {
    float *products = dirty_memory(9 * sizeof(float));
    EXPECT(!gram_run(0, 3, NULL, products, dirty_memory(gram_workspace_size(0, 3))));
    EXPECT(products[0] == 0 && products[8] == 0);
}

static void a_reshape_of_symbolic_sizes_is_a_view_as_in_pytorch(void) {
    float y[4];
    EXPECT(!aliased_run(2, 3, (float[]){1, 2, 3, 4, 5, 6}, y,
                        dirty_memory(aliased_workspace_size(2, 3))));
    EXPECT(y[0] == 0 && y[1] == 0 && y[2] == 10 && y[3] == 12);
}

static void gradients_follow_the_outputs(void) {
    double total, by_w[2], by_x[2];
    void *workspace = dirty_memory(cubes_workspace_size(2));
    EXPECT(!cubes_run(2, (double[]){2, 3}, (double[]){10, 1}, &total, by_w, by_x, workspace));
    EXPECT(total == 107 && by_w[0] == 8 && by_w[1] == 27 && by_x[0] == 120 && by_x[1] == 27);
}

static void the_seed_decides_random_numbers(void) {
    float zeros[4] = {0}, drawn[3][4];
    for (int i = 0; i < 3; i++)
        EXPECT(!noise_run(zeros, drawn[i], i / 2, dirty_memory(noise_workspace_size())));
    EXPECT(!memcmp(drawn[0], drawn[1], sizeof zeros) && memcmp(drawn[0], drawn[2], sizeof zeros));
}

int main(void) {
    state_is_updated_in_place();
    a_bounded_output_needs_no_allocator();
    an_unbounded_output_comes_from_the_allocator();
    an_int_can_size_the_output();
    a_size_from_an_int_may_broadcast();
    sizes_from_data_broadcast_again_and_again();
    an_empty_operand_is_not_read();
    a_reshape_of_symbolic_sizes_is_a_view_as_in_pytorch();
    gradients_follow_the_outputs();
    the_seed_decides_random_numbers();
    return 0;
}
