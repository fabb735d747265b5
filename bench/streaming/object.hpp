// A model that irc has compiled.
#include "net.h"

struct Object {
    void *state = std::aligned_alloc(64, net_state_size());
    void *workspace = std::aligned_alloc(64, net_workspace_size() + 64);

    Object() {
        net_state_reset(state);
    }

    void run(const float *x, float *y) {
        if (net_run(x, y, state, workspace))
            std::abort();
    }
};
