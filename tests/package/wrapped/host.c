#include <stdio.h>
#include <stdlib.h>

#include "wrapped.h"

int main(void) {
    uint8_t result = 0;
    void *workspace = aligned_alloc(64, wrapped_workspace_size());
    void *state = aligned_alloc(64, wrapped_state_size());
    int status = wrapped_state_reset(state);
    for (int call = 0; call < 2 && !status; call++)
        status = wrapped_run(&result, state, workspace);
    free(state);
    free(workspace);
    printf("%d\n", result);
    return status;
}
