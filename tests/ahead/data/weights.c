/* x @ w, with w[i][j] = i - j: embedded, with its gradient, and from a side file. */
#include "apart.h"
#include "host.h"
#include "whole.h"

enum { INNER = 40, COLUMNS = 50 };

static char *read_file(const char *path, size_t *bytes) {
    char *data = dirty_memory(1 << 20);
    FILE *file = fopen(path, "rb");
    EXPECT(file);
    *bytes = fread(data, 1, 1 << 20, file);
    fclose(file);
    return data;
}

int main(void) {
    static float x[INNER] = {[7] = 2}, whole[COLUMNS], apart[COLUMNS], gradient[INNER][COLUMNS];
    EXPECT(!whole_run(x, whole, gradient[0], dirty_memory(whole_workspace_size())));
    size_t bytes;
    char *weights = read_file("apart.weights", &bytes);
    EXPECT(bytes == APART_WEIGHTS_BYTES && !apart_check_weights(weights, bytes));
    void *workspace = dirty_memory(apart_workspace_size());
    EXPECT(!apart_run(x, apart, weights, workspace));
    for (int j = 0; j < COLUMNS; j++)
        EXPECT(whole[j] == 2 * (7 - j) && apart[j] == whole[j] && gradient[7][j] == 2 &&
               !gradient[8][j]);

    /* The stored format: its name, its version and its size, as little-endian words. */
    EXPECT(!memcmp(weights, "irjitwts", 8) && !memcmp(weights + 8, (uint64_t[]){1, bytes}, 16));
    EXPECT(apart_check_weights(weights, bytes - 1) == APART_BAD_WEIGHTS);
    EXPECT(apart_run(x, apart, NULL, workspace) == APART_BAD_WEIGHTS);
    EXPECT(apart_run(x, apart, read_file("other.weights", &bytes), workspace) == APART_BAD_WEIGHTS);
    return 0;
}
