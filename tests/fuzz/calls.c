#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "fuzz/targets.h"
#include "irjit.h"

enum { MEMORY_BUDGET = 48 << 20, MICROSECONDS = 40000, MOST_ARGUMENTS = 12, MOST_FUNCTIONS = 3 };

static size_t bytes_in_use;
static int32_t cancelled;

static void *allocate(void *context, size_t size, size_t alignment) {
    (void)context;
    void *memory = NULL;
    if (size > MEMORY_BUDGET || bytes_in_use + size > MEMORY_BUDGET ||
        posix_memalign(&memory, alignment, size))
        return NULL;
    bytes_in_use += malloc_usable_size(memory);
    return memory;
}

static void release(void *context, void *memory) {
    (void)context;
    bytes_in_use -= malloc_usable_size(memory);
    free(memory);
}

static void cancel(int signal_number) {
    (void)signal_number;
    irjit_cancel(&cancelled); // NOLINT(bugprone-signal-handler): its contract allows this.
}

static bool succeeded(irjit_error *error) {
    if (error && irjit_error_get_kind(error) == IRJIT_ERROR_INTERNAL) {
        fprintf(stderr, "%s\n", irjit_error_message(error));
        abort();
    }
    irjit_error_destroy(error);
    return !error;
}

static irjit_engine *shared_engine(void) {
    static irjit_engine *engine;
    irjit_engine_options options = {.size = sizeof options,
                                    .threads = 1,
                                    .interpret = true,
                                    .cache_folder = "",
                                    .allocate = allocate,
                                    .release = release};
    if (!engine && (!succeeded(irjit_engine_create(&options, &engine)) ||
                    signal(SIGVTALRM, cancel) == SIG_ERR))
        abort();
    return engine;
}

/* NULL for one that is left to its default, or is too large. */
static irjit_value *argument_for(const irjit_port *port) {
    irjit_value *value = NULL;
    int64_t sizes[16] = {2, 3};
    for (int32_t i = 0; i < port->rank; i++)
        sizes[i] = port->sizes[i] < 0 ? 2 : port->sizes[i];
    irjit_dtype dtype = port->dtype == IRJIT_DTYPE_UNKNOWN ? IRJIT_F32 : port->dtype;
    if (!port->optional)
        succeeded(port->kind == IRJIT_INT     ? irjit_int_create(NULL, 3, &value)
                  : port->kind == IRJIT_FLOAT ? irjit_float_create(NULL, 0.5, &value)
                  : port->kind == IRJIT_BOOL
                      ? irjit_bool_create(NULL, true, &value)
                      : irjit_tensor_create(shared_engine(), dtype, port->rank < 0 ? 2 : port->rank,
                                            sizes, &value));
    for (size_t i = 0;
         value && irjit_tensor_dtype(value) == IRJIT_F32 && i < 64 && i < irjit_value_count(value);
         i++)
        ((float *)irjit_tensor_data(value))[i] = (float)(i * 5 % 7) - 2;
    return value;
}

static void call_briefly(irjit_function *function) {
    irjit_value *arguments[MOST_ARGUMENTS];
    size_t count = 0;
    for (; count < MOST_ARGUMENTS && irjit_function_parameter(function, count); count++)
        arguments[count] = argument_for(irjit_function_parameter(function, count));
    cancelled = 0;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = MICROSECONDS}, NULL);
    irjit_call_options options = {.size = sizeof options, .cancel = &cancelled};
    irjit_value *result = NULL;
    succeeded(irjit_call(function, arguments, count, &options, &result));
    irjit_value_destroy(result);
    while (count)
        irjit_value_destroy(arguments[--count]);
}

static bool call_and_destroy(irjit_module *module) {
    irjit_function_options options = {.size = sizeof options};
    for (size_t i = 0; i < MOST_FUNCTIONS && (options.name = irjit_module_function_name(module, i));
         i++) {
        irjit_function *function;
        if (succeeded(irjit_function_create(module, &options, &function)))
            call_briefly(function);
        irjit_function_destroy(function);
    }
    irjit_module_destroy(module);
    return true;
}

bool load_and_call(const char *name, Bytes bytes) {
    irjit_module *module;
    return succeeded(irjit_module_parse(shared_engine(), name, bytes.data, bytes.size, &module)) &&
           call_and_destroy(module);
}

bool load_file_and_call(const char *path) {
    irjit_module *module;
    return succeeded(irjit_module_load(shared_engine(), path, &module)) && call_and_destroy(module);
}
