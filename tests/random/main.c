/* random_programs FIRST_SEED COUNT [--quick]
 * random_programs FILE [--quick]
 *
 * Checks the programs of those seeds, or a saved one. Each failure of a seed is shrunk, printed,
 * and saved with its inputs in failure-SEED/. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "random/program.h"
#include "support/file.h"

enum { SHRINKING_CPU_SECONDS = 5, MOST_FAILURES = 50 };

/* Replaces the program by the candidate if that fails too. */
static bool adopt(Progress *trial, RandomProgram *program, const RandomProgram *candidate) {
    Tally before = trial->tally;
    if (check_apart(candidate, &trial->tally, SHRINKING_CPU_SECONDS)) {
        trial->tally = before;
        return false;
    }
    *program = *candidate;
    return true;
}

static void shrink_outputs(Progress *trial, RandomProgram *program) {
    for (size_t i = program->output_count; i-- > 0 && program->output_count > 1;) {
        RandomProgram candidate = *program;
        memmove(candidate.outputs[i], candidate.outputs[--candidate.output_count],
                sizeof *candidate.outputs);
        adopt(trial, program, &candidate);
    }
    for (size_t i = 0; i + 1 < program->statement_count && program->output_count == 1; i++) {
        RandomProgram candidate = *program;
        candidate.statement_count = i + 1;
        snprintf(candidate.outputs[0], sizeof candidate.outputs[0], "v%d",
                 (int)(i % MAX_STATEMENTS));
        adopt(trial, program, &candidate);
    }
}

/* A statement goes, or else passes on the first tensor that it reads. */
static void shrink_statement(Progress *trial, RandomProgram *program, size_t index) {
    RandomProgram candidate = *program;
    candidate.statements[index][0] = '\0';
    if (adopt(trial, program, &candidate))
        return;
    for (const char *c = strchr(program->statements[index], '='); c && (c = strpbrk(c, "xv"));
         c++) {
        int digits = (int)strspn(c + 1, "0123456789");
        if (!digits || !strchr(" ([", c[-1]))
            continue;
        snprintf(candidate.statements[index], STATEMENT_BYTES, "v%zu = %.*s", index, digits + 1, c);
        adopt(trial, program, &candidate);
        return;
    }
}

static void shrink(Progress *trial, RandomProgram *program) {
    shrink_outputs(trial, program);
    for (size_t i = program->statement_count; i-- > 0;)
        shrink_statement(trial, program, i);
    for (int i = 0; i < SYMBOL_COUNT; i++) {
        RandomProgram candidate = *program;
        candidate.symbols[0][i] = candidate.symbols[1][i] = 2 + i;
        if (program->symbols[0][i] > 2 + i)
            adopt(trial, program, &candidate);
    }
}

static void report(const RandomProgram *program, const char *disagreement) {
    Arena *arena = arena_create();
    const char *folder = arena_format(arena, "../failure-%lu", program->seed);
    const char *text = saved_text(arena, program);
    mkdir(folder, 0777);
    file_write(arena_format(arena, "%s/program.py", folder),
               &(Bytes){(const uint8_t *)text, strlen(text)}, 1);
    printf("seed %lu: %s\n%s", program->seed, disagreement, text);
    for (int binding = 0; binding < 2; binding++) {
        irjit_value **arguments = program_arguments(arena, program, binding);
        printf("  binding %d: k=%ld s=%g\n", binding,
               irjit_value_int(arguments[program->input_count]),
               irjit_value_float(arguments[program->input_count + 1]));
        for (size_t i = 0; i < program->input_count; i++)
            irjit_error_destroy(irjit_value_save(
                arguments[i], arena_format(arena, "%s/x%zu-%d.npy", folder, i, binding)));
    }
    arena_destroy(arena);
}

static bool run_seeds(uint64_t seed, uint64_t count) {
    Progress *progress = progress_create();
    Progress *trial = progress_create();
    uint64_t end = seed + count;
    int failures = 0;
    for (; failures < MOST_FAILURES && !check_seeds(progress, seed, end); failures++) {
        *trial = *progress;
        shrink(trial, &progress->program);
        report(&progress->program, trial->tally.disagreement);
        seed = progress->program.seed + 1;
    }
    print_tally(&progress->tally, failures);
    if (check_caps(&progress->tally))
        return !failures;
    puts(progress->tally.disagreement);
    return false;
}

static bool run_file(const char *path) {
    Progress *progress = progress_create();
    bool passes = check_saved(progress, path);
    if (!passes)
        printf("%s: %s\n", path, progress->tally.disagreement);
    return passes;
}

int main(int count, char **arguments) {
    if (count > 2 && !strcmp(arguments[count - 1], "--quick")) {
        make_back_end_quick();
        count--;
    }
    static char path[PATH_MAX];
    if (count != 3 && (count != 2 || !realpath(arguments[1], path))) {
        fprintf(stderr, "usage: random_programs (FIRST_SEED COUNT | FILE) [--quick]\n");
        return 2;
    }
    begin_campaign();
    bool passes =
        count == 2 ? run_file(path)
                   : run_seeds(strtoull(arguments[1], NULL, 10), strtoull(arguments[2], NULL, 10));
    end_campaign();
    return !passes;
}
