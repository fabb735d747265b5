#include "ahead/workbench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/file.h"
#include "support/text.h"

static char folder[] = "work bench XXXXXX";

void enter_workbench(void) {
    cr_assert(mkdtemp(folder) && !chdir(folder));
    setenv("DATA", TESTS_FOLDER "/ahead/data", 1);
    setenv("IRC", IRC_PATH, 1);
    setenv("LIBRARIES", LIBRARY_FOLDER, 1);
}

void leave_workbench(void) {
    shell("rm -r '../%s'", folder);
}

void write_text(const char *path, const char *text) {
    file_write(path, &(Bytes){(const uint8_t *)text, strlen(text)}, 1);
}

static const char *run(const char *command, int expected) {
    Text printed = {.arena = test_arena()};
    FILE *pipe = popen(arena_format(test_arena(), "exec 2>&1; %s", command), "r");
    cr_assert_not_null(pipe);
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, pipe));)
        text_append_bytes(&printed, block, size);
    int status = pclose(pipe);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == expected, "%s: status %#x\n%s", command,
              status, text_string(&printed));
    return text_string(&printed);
}

const char *shell(const char *format, ...) {
    char command[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    return run(command, 0);
}

void shell_fails(int status, const char *fragment, const char *command) {
    const char *printed = run(command, status);
    assert_contains(printed, fragment);
}

void run_host(const char *name, const char *objects) {
    shell("cc -Wall -Wextra -Wpedantic -Werror -I. \"$DATA/%s.c\" %s -lm && ./a.out", name,
          objects);
}
