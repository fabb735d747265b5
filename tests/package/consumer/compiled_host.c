#include <stdio.h>
#include <stdlib.h>

#include "squares.h"

int main(void) {
    const float x[] = {1, 2, 3};
    float sum = 0;
    float slopes[3] = {0};
    void *workspace = aligned_alloc(64, squares_workspace_size(3));
    int status = squares_run(3, x, &sum, slopes, workspace);
    free(workspace);
    printf("%g\n", sum);
    return status || slopes[2] != 2 * x[2];
}
