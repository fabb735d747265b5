/* A host that traps, and opens and closes the library with workers running: unloading LIBRARY */
#include <dlfcn.h>
#include <irjit.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/upset.h"

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))

static bool use_and_close(const char *path) {
    static const char script[] = "def main(x):\n    return x.exp()\n";
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    irjit_engine_options options = {.size = sizeof options, .threads = 2, .cache_folder = ""};
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    irjit_value *x;
    irjit_value *result;
    if (FIND(irjit_engine_create)(&options, &engine) ||
        FIND(irjit_module_parse)(engine, "a.py", script, strlen(script), &module) ||
        FIND(irjit_function_create)(module, NULL, &function) ||
        FIND(irjit_tensor_create)(engine, IRJIT_F32, 1, (int64_t[]){1 << 20}, &x) ||
        FIND(irjit_call)(function, &x, 1, NULL, &result))
        return false;
    const float *ones = FIND(irjit_tensor_data)(result);
    dlclose(library);
    usleep(5000);
    return ones[0] == 1;
}

int main(int count, char **arguments) {
    upset_float_state(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    for (int round = 0; round < 3; round++)
        if (count != 2 || !use_and_close(arguments[1]))
            return fputs("the library did not work\n", stderr), 1;
    return 0;
}
