/* Scripts that load models. Each input is saved as a script, in a folder that has a model of each
 * format. */
#include <stdlib.h>
#include <unistd.h>

#include "fuzz/targets.h"

static const char *const archives[] = {"exported.pt2", "package.pt2", "shared.pt", "stateful.pt"};
static const char relu[] = "\x08\x08\x3a\x24"
                           "\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Relu"
                           "\x12\x01g"
                           "\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01"
                           "\x62\x06\x0a\x01y\x1a\x01 "
                           "\x42\x02\x10\x11";

static char folder[] = "/tmp/irjit-loading-XXXXXX";
static Arena *lasting;

static const char *in_folder(const char *name) {
    return arena_format(lasting, "%s/%s", folder, name);
}

static void remove_folder(void) {
    for (size_t i = 0; i < sizeof archives / sizeof *archives; i++)
        unlink(in_folder(archives[i]));
    unlink(in_folder("relu.onnx"));
    unlink(in_folder("m.py"));
    rmdir(folder);
}

static void fill_folder(void) {
    lasting = arena_create();
    if (!mkdtemp(folder) || atexit(remove_folder))
        abort();
    for (size_t i = 0; i < sizeof archives / sizeof *archives; i++) {
        const char *path = arena_format(lasting, TESTS_FOLDER "/torch/data/%s", archives[i]);
        Bytes content = file_map(lasting, path);
        file_write(in_folder(archives[i]), &content, 1);
    }
    file_write(in_folder("relu.onnx"), &(Bytes){(const uint8_t *)relu, sizeof relu - 1}, 1);
}

bool run_beside_models(Bytes script) {
    static const char *path;
    if (!path) {
        fill_folder();
        path = in_folder("m.py");
    }
    unlink(path);
    file_write(path, &script, 1);
    return load_file_and_call(path);
}
