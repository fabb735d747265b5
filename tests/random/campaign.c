/* Checks programs in a child process, so that a crash or a hang is one more kind of failure, and
 * holds a whole run of them to account for what it could not compare. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "random/program.h"

/* The share of programs that may get each allowance: about twice what is usual. */
static const struct {
    const char *what;
    double share;
} caps[ALLOWANCE_COUNT] = {
    [ALLOWANCE_ROUNDING] = {"agreed only within the reference's own rounding", 0.04},
    [ALLOWANCE_UNSTABLE] = {"had a shape that rounding decides", 0.001},
    [ALLOWANCE_INTERPRETED] = {"were interpreted by the JIT", 0.01},
    [ALLOWANCE_REFUSED] = {"were refused by an object", 0.07},
    [ALLOWANCE_SKIPPED] = {"could not be run by the reference", 0.002},
};

static char scratch_folder[] = "scratch-XXXXXX";

static void give_up(void) {
    perror("random programs");
    exit(EXIT_FAILURE);
}

void begin_campaign(void) {
    if (!mkdtemp(scratch_folder) || chdir(scratch_folder))
        give_up();
    setenv("IRJIT_VERIFY", "1", 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

void end_campaign(void) {
    remove_program_files();
    if (!chdir(".."))
        rmdir(scratch_folder);
}

Progress *progress_create(void) {
    Progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        give_up();
    return progress;
}

static void limit_time(int seconds) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static bool child_succeeds(pid_t child, Tally *tally) {
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        give_up();
    if (WIFSIGNALED(status))
        snprintf(tally->disagreement, sizeof tally->disagreement, "%s",
                 strsignal(WTERMSIG(status)));
    return status == 0;
}

bool check_seeds(Progress *progress, uint64_t first, uint64_t end) {
    fflush(stdout);
    pid_t child = fork();
    if (child)
        return child_succeeds(child, &progress->tally);
    for (uint64_t seed = first; seed < end; seed++) {
        limit_time(CPU_SECONDS);
        generate_program(&progress->program, seed);
        if (!check_program(&progress->program, &progress->tally))
            exit(EXIT_FAILURE);
    }
    exit(EXIT_SUCCESS);
}

bool check_apart(const RandomProgram *program, Tally *tally, int seconds) {
    fflush(stdout);
    pid_t child = fork();
    if (child)
        return child_succeeds(child, tally);
    limit_time(seconds);
    exit(!check_program(program, tally));
}

bool check_saved(Progress *progress, const char *path) {
    load_program(&progress->program, path);
    Tally *tally = &progress->tally;
    Tally before = *tally;
    if (!check_apart(&progress->program, tally, CPU_SECONDS))
        return false;
    for (int i = ALLOWANCE_UNSTABLE; i < ALLOWANCE_COUNT; i++) {
        if (tally->allowances[i] == before.allowances[i])
            continue;
        snprintf(tally->disagreement, sizeof tally->disagreement, "it is among those that %s",
                 caps[i].what);
        return false;
    }
    return true;
}

bool check_caps(Tally *tally) {
    for (int i = 0; i < ALLOWANCE_COUNT; i++) {
        /* A short run may pass its share by chance, though not by four standard deviations. */
        double usual = caps[i].share * (double)tally->programs;
        int64_t most = 2 + (int64_t)(usual + 4 * sqrt(usual));
        if (tally->allowances[i] <= most)
            continue;
        snprintf(tally->disagreement, sizeof tally->disagreement,
                 "%ld of %ld programs %s, but at most %ld may be", tally->allowances[i],
                 tally->programs, caps[i].what, most);
        return false;
    }
    return true;
}

void print_tally(const Tally *tally, int failures) {
    printf("%ld programs, %d failed; %ld runs compared\n", tally->programs, failures,
           tally->comparisons);
    for (int i = 0; i < ALLOWANCE_COUNT; i++)
        printf("%8ld %s\n", tally->allowances[i], caps[i].what);
}
