/* Each function named check_* under programs/ asserts what Python does; in_python.py runs the same
 * functions in Python itself. */
#include <glob.h>
#include <string.h>

#include "frontend/ir_text/ir_text.h"
#include "frontend/script/script.h"
#include "ir/print.h"
#include "script/host.h"

static void run_checks(const char *name, const char *text, bool interpret) {
    Host host;
    host_start(&host, interpret);
    assert_succeeds(host_parse(&host, name, text));
    size_t count = 0;
    const char *function;
    for (size_t i = 0; (function = irjit_module_function_name(host.module, i)); i++) {
        if (strncmp(function, "check_", strlen("check_")) != 0)
            continue;
        irjit_error *error = host_call(&host, function, NULL);
        cr_expect_null(error, "%s: %s", function, error ? irjit_error_message(error) : "");
        irjit_error_destroy(error);
        count++;
    }
    cr_expect_gt(count, 0, "%s has no checks", name);
    host_stop(&host);
}

static void for_each_program(void (*run)(const char *path)) {
    glob_t found;
    cr_assert_eq(glob(TESTS_FOLDER "/script/programs/*.py", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        run(found.gl_pathv[i]);
    globfree(&found);
}

static void run_interpreted(const char *path) {
    run_checks(path, file_text(path), true);
}

static void run_compiled(const char *path) {
    run_checks(path, file_text(path), false);
}

static const char *text_of(Model model) {
    Text text = {.arena = test_arena()};
    print_unit(&text, model.unit, (PrintOptions){.all_weights = true});
    return text_string(&text);
}

static void run_as_ir_text(const char *path) {
    Arena *arena = test_arena();
    const char *first =
        text_of(script_load(arena, registry_create(arena), path, file_map(arena, path)));
    const char *second =
        text_of(ir_text_load(arena, "first.ir", (Bytes){(const uint8_t *)first, strlen(first)}));
    size_t same = 0;
    while (first[same] && first[same] == second[same])
        same++;
    cr_expect_eq(first[same], second[same], "%s: '%.80s' became '%.80s'", path, first + same,
                 second + same);
    run_checks("second.ir", second, true);
}

Test(language, programs_hold_when_interpreted) {
    for_each_program(run_interpreted);
}

Test(language, programs_hold_when_compiled) {
    for_each_program(run_compiled);
}

Test(language, programs_print_to_a_fixed_point_that_runs) {
    for_each_program(run_as_ir_text);
}
