/* An object calls the host's kernel and allocator in the host's floating-point state. */
#define _GNU_SOURCE
#include "../../../include/irjit.h"
#include "../../common/upset.h"
#include "host.h"
#include "net.h"

static uint64_t upset;

int copy(void *context, const irjit_operand *inputs, size_t input_count,
         const irjit_operand *outputs, size_t output_count) {
    EXPECT(read_float_state() == upset && !context && input_count == 1 && output_count == 1);
    memcpy(outputs->data, inputs->data, inputs->sizes[0] * sizeof(float));
    return 0;
}

static void *allocate(void *slots, int64_t slot, size_t bytes) {
    EXPECT(read_float_state() == upset);
    free(((void **)slots)[slot]);
    return ((void **)slots)[slot] = dirty_memory(bytes);
}

int main(void) {
    void *slots[NET_SLOT_COUNT] = {0};
    void *workspace = dirty_memory(net_workspace_size());
    int64_t count = 3;
    int64_t shape[1];
    const float *result;
    upset_float_state(FE_ALL_EXCEPT);
    upset = read_float_state();
    EXPECT(!net_run_dynamic(&count, &result, shape, workspace, allocate, slots, NULL, NULL, 1));
    EXPECT(read_float_state() == upset);
    fesetenv(FE_DFL_ENV);
    EXPECT(shape[0] == 3 && result[0] == INFINITY && result[1] == 1 / (1.0F / 25));
    return 0;
}
