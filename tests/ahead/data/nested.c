/* Calls the functions of nested.py, where each item is one argument. */
#include "extent.h"
#include "host.h"
#include "inertia.h"

int main(void) {
    double positions[2][3] = {{1, 2, 3}, {0, 1, 0}};
    double masses[2] = {2, 5};
    double inertia;
    double gradient[2][3];
    EXPECT(!inertia_run(2, positions[0], masses, &(double){10}, &(double){3}, 0.5, &inertia,
                        gradient[0], dirty_memory(inertia_workspace_size(2))));
    EXPECT(inertia == 20 && gradient[0][2] == 6 && gradient[1][1] == 5);

    float lengths[2];
    EXPECT(!extent_run(2, (float[]){1, 2}, (float[]){4, 8}, lengths,
                       dirty_memory(extent_workspace_size(2))));
    EXPECT(lengths[0] == 9 && lengths[1] == 18);
    return 0;
}
