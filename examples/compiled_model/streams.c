/* Starts a stream through a compiled model, forks it, and resets one of the two. */
#include <stdio.h>
#include <stdlib.h>

#include "echo.h"

enum { LENGTH = 3 };

static float first_sample(const float *block, void *state, void *workspace) {
    float mixed[LENGTH];
    int status = echo_run(LENGTH, block, mixed, state, workspace);
    if (status) {
        fprintf(stderr, "%s\n", echo_error(status));
        exit(1);
    }
    return mixed[0];
}

int main(void) {
    const float click[LENGTH] = {1};
    const float silence[LENGTH] = {0};
    void *workspace = aligned_alloc(64, echo_workspace_size(LENGTH));
    void *state = aligned_alloc(64, echo_state_size());
    void *other = aligned_alloc(64, echo_state_size());
    echo_state_reset(state);
    first_sample(click, state, workspace);
    echo_state_copy(other, state);
    echo_state_reset(state);
    printf("continued: %g, started again: %g\n", first_sample(silence, other, workspace),
           first_sample(silence, state, workspace));
    free(other);
    free(state);
    free(workspace);
    return 0;
}
