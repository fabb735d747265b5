/* Runs a model with no operating system and no heap, and prints the flash and RAM that it took. */
#include <stdalign.h>
#include <stdio.h>

#include "network.h"

extern char flash_start[], data_image[], data_start[], data_end[], end[], stack_top[];

enum { SIDE = 32, STACK_BYTES = 8192, UNTOUCHED = 0xa5 };

static uint8_t picture[SIDE][SIDE];
static alignas(64) char workspace[NETWORK_WORKSPACE_BYTES];

/* Marks the stack below this function's frame, to see afterwards how deep it went. */
static void mark_stack(void) {
    volatile char *limit = (char *)__builtin_frame_address(0) - 64;
    for (volatile char *byte = stack_top - STACK_BYTES; byte < limit; byte++)
        *byte = (char)UNTOUCHED;
}

static int stack_bytes_used(void) {
    const char *byte = stack_top - STACK_BYTES;
    while (*byte == (char)UNTOUCHED)
        byte++;
    return (int)(stack_top - byte);
}

int main(void) {
    static const char *const directions[] = {"horizontal", "vertical", "rising", "falling"};
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            picture[y][x] = x / 4 % 2 ? 255 : 0;

    float shares[NETWORK_SHARES_ELEMENTS];
    mark_stack();
    int status = network_run(&picture[0][0], shares, workspace);
    int stack_bytes = stack_bytes_used();
    if (status)
        return puts(network_error(status)), 1;

    int best = 0;
    for (int i = 1; i < NETWORK_SHARES_ELEMENTS; i++)
        best = shares[i] > shares[best] ? i : best;
    printf("the edges are %s\n", directions[best]);
    printf("flash: %d bytes\n", (int)(data_image - flash_start + (data_end - data_start)));
    printf("RAM: %d bytes of data, and %d of stack\n", (int)(end - data_start), stack_bytes);
}
