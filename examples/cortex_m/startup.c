/* What runs before main on a board with no operating system. Input and output go to the debugger,
 * by semihosting. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

extern char data_image[], data_start[], data_end[], end[], stack_top[];
void initialise_monitor_handles(void);
int main(int count, char **words);

void reset(void) {
    volatile uint32_t *coprocessor_access = (volatile uint32_t *)0xe000ed88;
    *coprocessor_access |= 0xf << 20; /* turns the FPU on */
    __asm__ volatile("dsb; isb" ::: "memory");
    memcpy(data_start, data_image, data_end - data_start);
    memset(data_end, 0, end - data_end);
    initialise_monitor_handles();
    exit(main(0, NULL));
}

static void fault(void) {
    _Exit(EXIT_FAILURE);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
