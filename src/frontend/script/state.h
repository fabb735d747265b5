/* State outside a script's variables. The top level tracks each as if it were a global. */
#pragma once

#include "frontend/source_text.h"

/* The function whose nodes list a script's statements, and what each function needs of them. */
#define TOP_LEVEL "<top level>"

#define STATE_RANDOM "<random>"         /* the position in the random stream */
#define STATE_SEED "<seed>"             /* where that stream starts */
#define STATE_GRAD_MODE "<grad mode>"   /* whether gradients are enabled */
#define STATE_LEAVES "<leaves>"         /* which tensors require a gradient */
#define STATE_GRADIENTS "<gradients>"   /* the `.grad` of those */
#define STATE_MODELS "<models>"         /* which are loaded, and their own state */
#define STATE_EVERYTHING "<everything>" /* the meaning of PyTorch's and Python's own names */

static inline bool is_state(const char *name) {
    return name[0] == '<';
}
