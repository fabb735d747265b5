/* Filters a step with a compiled model, a block at a time. It links neither irjit nor LLVM. */
#include <stdio.h>
#include <stdlib.h>

#include "smoother.h"

enum { LENGTH = 4, BLOCKS = 2 };

int main(void) {
    if (!smoother_supported()) {
        fputs("the model was compiled for a newer CPU\n", stderr);
        return 1;
    }
    void *workspace = aligned_alloc(64, smoother_workspace_size(LENGTH));
    const float block[LENGTH] = {1, 1, 1, 1};
    float state[SMOOTHER_STATE_ELEMENTS] = {0};
    int status = 0;
    for (int i = 0; i < BLOCKS && !status; i++) {
        float smoothed[LENGTH];
        status = smoother_run(LENGTH, block, state, 0.5, smoothed, workspace);
        if (status)
            fprintf(stderr, "%s\n", smoother_error(status));
        else
            printf("after %d samples: %.8f\n", (i + 1) * LENGTH, smoothed[LENGTH - 1]);
    }
    free(workspace);
    return status != 0;
}
