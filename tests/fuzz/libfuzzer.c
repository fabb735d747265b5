/* libFuzzer's entry. $IRJIT_FUZZ_TARGET names the target. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/targets.h"
#include "support/memory.h"
#include "support/text.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Changes of single bytes seldom turn a number in a text into one at which sizes overflow. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    static const char *const edges[] = {"0",
                                        "-1",
                                        "17",
                                        "2147483648",
                                        "4294967296",
                                        "4611686018427387904",
                                        "9223372036854775807",
                                        "-9223372036854775807",
                                        "1e300"};
    size_t start = size ? rand_r(&seed) % size : 0;
    while (start < size && !is_digit((char)data[start]))
        start++;
    size_t end = start;
    while (end < size && is_digit((char)data[end]))
        end++;
    const char *edge = edges[rand_r(&seed) % COUNT_OF(edges)];
    size_t length = strlen(edge);
    if (rand_r(&seed) % 3 || start == end || size + length > room)
        return LLVMFuzzerMutate(data, size, room);
    memmove(data + start + length, data + end, size - end);
    for (size_t i = 0; i < length; i++)
        data[start + i] = edge[i];
    return size + length - (end - start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const FuzzTarget *target;
    if (!target) {
        const char *name = getenv("IRJIT_FUZZ_TARGET");
        target = find_target(name ? name : "");
        if (!target) {
            fputs("IRJIT_FUZZ_TARGET names no target\n", stderr);
            exit(2);
        }
        /* Only the model that it goes with can make this seed. */
        const char *seed_path = getenv("IRJIT_FUZZ_WEIGHTS_SEED");
        if (seed_path && target->run == run_with_weights)
            file_write(seed_path, (Bytes[]){genuine_weights()}, 1);
    }
    target->run((Bytes){data, size});
    return 0;
}
