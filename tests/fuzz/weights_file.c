/* The reader of a weights file is generated code, which sanitizers do not see into. So the file
 * ends as close to a guard page as its alignment allows. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/targets.h"
#include "irjit.h"
#include "support/memory.h"

enum { WIDTH = 24, ROOM = 1 << 16 };

static struct {
    Arena *arena;
    Bytes weights;
    uint8_t *guard_page;
    void *workspace;
    int (*check)(const void *weights, size_t bytes);
    int (*run)(const float *x, float *y, const void *weights, void *workspace);
} model;

static void require(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    abort();
}

static void compile_into(const char *library, const char *weights) {
    Arena *arena = model.arena;
    const char *text = arena_format(arena,
                                    "graph(%%x : Float(1, %d)):\n"
                                    "  %%w = prim::Constant[value=Float(%d, %d){\"%0*d\"}]()\n"
                                    "  %%y = aten::mm(%%x, %%w)\n"
                                    "  return (%%y)",
                                    WIDTH, WIDTH, WIDTH, 8 * WIDTH * WIDTH, 4040);
    irjit_engine *engine;
    irjit_module *module;
    irjit_function *function;
    require(irjit_engine_create(&(irjit_engine_options){.size = sizeof(irjit_engine_options),
                                                        .threads = 1,
                                                        .cache_folder = ""},
                                &engine));
    require(irjit_module_parse(engine, "net.ir", text, strlen(text), &module));
    require(irjit_function_create(module, NULL, &function));
    require(irjit_compile(function, NULL, 0,
                          &(irjit_compile_options){.size = sizeof(irjit_compile_options),
                                                   .path = library,
                                                   .weights_path = weights}));
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
}

Bytes genuine_weights(void) {
    if (model.arena)
        return model.weights;
    model.arena = arena_create();
    char *folder = arena_string(model.arena, P_tmpdir "/irjit-fuzz-XXXXXX");
    if (!mkdtemp(folder))
        abort();
    const char *paths[] = {arena_format(model.arena, "%s/net.so", folder),
                           arena_format(model.arena, "%s/net.weights", folder),
                           arena_format(model.arena, "%s/net.h", folder), folder};
    compile_into(paths[0], paths[1]);
    void *library = dlopen(paths[0], RTLD_NOW);
    model.weights = file_map(model.arena, paths[1]);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        remove(paths[i]);
    uint8_t *pages =
        mmap(NULL, (size_t)2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!library || pages == MAP_FAILED || mprotect(pages + ROOM, ROOM, PROT_NONE))
        abort();
    model.guard_page = pages + ROOM;
    model.check = (int (*)(const void *, size_t))dlsym(library, "net_check_weights");
    model.run = (int (*)(const float *, float *, const void *, void *))dlsym(library, "net_run");
    size_t bytes = ((size_t (*)(void))dlsym(library, "net_workspace_size"))();
    model.workspace = memory_allocate(bytes + 1);
    arena_defer(model.arena, memory_free, model.workspace);
    return model.weights;
}

bool run_with_weights(Bytes weights) {
    genuine_weights();
    if (weights.size > ROOM)
        return false;
    uint8_t *place = model.guard_page -
                     (weights.size + MEMORY_ALIGNMENT - 1) / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT;
    memcpy(place, weights.data, weights.size);
    if (model.check(place, weights.size))
        return false;
    float x[WIDTH] = {1};
    float y[WIDTH];
    if (model.run(x, y, place, model.workspace))
        abort();
    return true;
}
