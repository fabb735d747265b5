#include "support/allowance.h"

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

size_t allowance_bytes(const Allowance *allowance) {
    return smaller(BASE_ALLOWANCE + allowance->extra, LARGEST_ALLOWANCE);
}

void allowance_note_refusal(Allowance *allowance, size_t bytes) {
    allowance->refused += bytes;
}

void allowance_note_miss(Allowance *allowance, size_t bytes) {
    size_t refused = allowance->refused;
    size_t repeated = smaller(bytes, refused);
    allowance->refused = refused - repeated;
    allowance->extra += repeated;
}

void allowance_shrink(Allowance *allowance, size_t bytes) {
    allowance->refused = 0;
    allowance->extra = smaller(allowance->extra, bytes - smaller(bytes, BASE_ALLOWANCE));
}
