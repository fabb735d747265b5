/* The stated limits. Passing one is an ERROR_LIMIT. */
#pragma once

#include <stdint.h>

enum {
    MAX_RANK = 16,
    MAX_NESTING = 200,    /* of brackets, blocks, types and messages in any file that we read */
    MAX_CALL_DEPTH = 200, /* of script and library calls */
    MAX_GRAPH_NODES = 4000000,
    MAX_INLINED_NODES = 400000, /* of the one graph that a compiled call becomes */
    MAX_LIST_LENGTH = 1 << 22,
};

#define MAX_TENSOR_BYTES (INT64_C(1) << 40)
