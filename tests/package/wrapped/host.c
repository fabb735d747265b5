#include <stdio.h>
#include <stdlib.h>

#include "wrapped.h"

int main(void) {
    uint8_t result = 0;
    void *workspace = aligned_alloc(64, wrapped_workspace_size());
    int status = wrapped_run(&result, workspace);
    free(workspace);
    printf("%d\n", result);
    return status;
}
