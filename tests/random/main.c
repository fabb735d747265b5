/* random_programs FIRST_SEED COUNT [--quick]
 *
 * Checks the programs of those seeds in a child process, so that a crash or a hang is one more kind
 * of failure. Each failure is shrunk, printed, and left with its inputs in failure-SEED/. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "random/program.h"
#include "support/file.h"

enum { CPU_SECONDS = 30, SHRINKING_CPU_SECONDS = 5, MOST_FAILURES = 50 };

typedef struct {
    RandomProgram program;
    Tally tally;
} Shared;

static void limit_time(int seconds) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static bool child_succeeds(pid_t child, Tally *tally) {
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        snprintf(tally->disagreement, sizeof tally->disagreement, "%s",
                 strsignal(WTERMSIG(status)));
    return status == 0;
}

/* Stops at the first failure, which stays in `shared`. */
static bool check_seeds(Shared *shared, uint64_t first, uint64_t end) {
    fflush(stdout);
    pid_t child = fork();
    if (child)
        return child_succeeds(child, &shared->tally);
    for (uint64_t seed = first; seed < end; seed++) {
        limit_time(CPU_SECONDS);
        shared->tally.programs++;
        generate_program(&shared->program, seed);
        if (!check_program(&shared->program, &shared->tally))
            exit(EXIT_FAILURE);
    }
    exit(EXIT_SUCCESS);
}

/* Replaces the program by the candidate if that fails too. */
static bool adopt(Shared *trial, RandomProgram *program, const RandomProgram *candidate) {
    Tally before = trial->tally;
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        limit_time(SHRINKING_CPU_SECONDS);
        exit(!check_program(candidate, &trial->tally));
    }
    if (child_succeeds(child, &trial->tally)) {
        trial->tally = before;
        return false;
    }
    *program = *candidate;
    return true;
}

static void shrink_outputs(Shared *trial, RandomProgram *program) {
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
static void shrink_statement(Shared *trial, RandomProgram *program, size_t index) {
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

static void shrink(Shared *trial, RandomProgram *program) {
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

static void report(const RandomProgram *program, const char *disagreement, const char *parent) {
    Arena *arena = arena_create();
    const char *folder = arena_format(arena, "%s/failure-%lu", parent, program->seed);
    const char *text = program_text(arena, program);
    mkdir(folder, 0777);
    file_write(arena_format(arena, "%s/program.py", folder),
               &(Bytes){(const uint8_t *)text, strlen(text)}, 1);
    printf("seed %lu: %s\n%s", program->seed, disagreement, strstr(text, "def main"));
    for (int binding = 0; binding < 2; binding++) {
        irjit_value **arguments = program_arguments(arena, program, binding);
        printf("  binding %d: k=%ld", binding, irjit_value_int(arguments[program->input_count]));
        for (size_t i = 0; i < program->input_count; i++) {
            const RandomInput *input = &program->inputs[i];
            irjit_error_destroy(irjit_value_save(
                arguments[i], arena_format(arena, "%s/x%zu-%d.npy", folder, i, binding)));
            printf(" x%zu=%s%s[", i, input->is_weight ? "weight:" : "",
                   irjit_dtype_name(input->dtype));
            for (int axis = 0; axis < input->rank; axis++) {
                if (input->symbols[axis] != NO_SYMBOL)
                    printf("n%d:", input->symbols[axis]);
                printf("%ld%s", irjit_tensor_sizes(arguments[i])[axis],
                       axis + 1 < input->rank ? "," : "");
            }
            printf("]%s", input->fill == FILL_EXTREMES ? "(extreme)" : "");
        }
        printf("\n");
    }
    arena_destroy(arena);
}

int main(int count, char **arguments) {
    if (count == 4 && !strcmp(arguments[3], "--quick")) {
        make_back_end_quick();
    } else if (count != 3) {
        fprintf(stderr, "usage: random_programs FIRST_SEED COUNT [--quick]\n");
        return 2;
    }
    uint64_t seed = strtoull(arguments[1], NULL, 10);
    uint64_t end = seed + strtoull(arguments[2], NULL, 10);
    Shared *shared =
        mmap(NULL, 2 * sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char scratch[] = "scratch-XXXXXX";
    if (shared == MAP_FAILED || !mkdtemp(scratch) || chdir(scratch)) {
        perror("random_programs");
        return EXIT_FAILURE;
    }
    setenv("IRJIT_VERIFY", "1", 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    int failures = 0;
    for (; failures < MOST_FAILURES && !check_seeds(shared, seed, end); failures++) {
        Shared *trial = &shared[1];
        *trial = *shared;
        shrink(trial, &shared->program);
        report(&shared->program, trial->tally.disagreement, "..");
        seed = shared->program.seed + 1;
    }
    if (!chdir(".."))
        rmdir(scratch);
    const Tally *tally = &shared->tally;
    printf("%ld programs, %d failed; %ld runs compared, %ld of them within the reference's own "
           "rounding; %ld refused by objects\n",
           tally->programs, failures, tally->comparisons, tally->excused, tally->refused);
    return failures > 0;
}
