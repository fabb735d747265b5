/* Keeps the fuzz targets working without libFuzzer, and replays what it has found. */
#include <glob.h>
#include <string.h>

#include "common/testing.h"
#include "frontend/tensor_file/npy.h"
#include "fuzz/targets.h"

#define LITERAL(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

/* The seed is accepted, and no change of one byte, nor any shortening, does harm. */
static void try_variants(const char *name, Bytes seed) {
    enum { VARIANTS = 60 };
    const FuzzTarget *target = find_target(name);
    cr_assert(target->run(seed), "%s refuses its seed", name);
    size_t refused = 0;
    for (size_t i = 0; i < VARIANTS; i++) {
        uint8_t *copy = arena_copy(test_arena(), seed.data, seed.size, 1);
        size_t position = i * seed.size / VARIANTS;
        refused += !target->run((Bytes){copy, position});
        copy[position] ^= 1 << i % 8;
        refused += !target->run((Bytes){copy, seed.size});
    }
    cr_expect_gt(refused, 0, "%s refuses nothing", name);
}

static Bytes sample(const char *path) {
    return file_map(test_arena(), arena_format(test_arena(), TESTS_FOLDER "/%s", path));
}

Test(fuzz_targets, survive_damaged_text) {
    try_variants("script", sample("script/programs/control.py"));
    try_variants("loading", sample("fuzz/data/loading-three_formats"));
    try_variants("ir_text", sample("script/data/version_1_source.ir"));
}

Test(fuzz_targets, survive_damaged_tensors) {
    Tensor *empty = tensor_give(test_arena(), tensor_create(DTYPE_F32, 2, (int64_t[]){3, 0}));
    try_variants("npy", npy_header(test_arena(), empty));
    try_variants("safetensors",
                 LITERAL("\x35\0\0\0\0\0\0\0"
                         "{\"w\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]}}ab"));
    try_variants("weights", genuine_weights());
}

Test(fuzz_targets, survive_damaged_archives) {
    try_variants("pickle", LITERAL("\x80\2}(K\1](G\0\0\0\0\0\0\0\0N\x88"
                                   "eu."));
    try_variants("pt2", sample("torch/data/exported.pt2"));
    try_variants("pt", LITERAL("constants.pkl\n)." MEMBER_END
                               "data.pkl\nc__torch__\nM\n)\x81}b." MEMBER_END
                               "code/__torch__.py\nclass M(Module):\n  def forward(self, x):\n"
                               "    return torch.relu(x)" MEMBER_END));
}

Test(fuzz_targets, survive_damaged_control_groups) {
    try_variants("cgroup", sample("fuzz/data/cgroup-both_versions"));
}

/* Each file is named TARGET-WHAT, and is a seed, or once crashed, hung or broke the fixed point
 * of printing. */
Test(fuzz_targets, survive_what_was_found) {
    glob_t found;
    cr_assert_eq(glob(TESTS_FOLDER "/fuzz/data/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = strrchr(found.gl_pathv[i], '/') + 1;
        const FuzzTarget *target =
            find_target(arena_substring(test_arena(), name, strcspn(name, "-")));
        cr_assert_not_null(target, "%s", name);
        target->run(file_map(test_arena(), found.gl_pathv[i]));
    }
    globfree(&found);
}
