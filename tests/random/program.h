/* A random script with the recipe for its inputs. It holds no pointers, so it can lie in memory
 * that outlives a process that crashes on it. */
#pragma once

#include <float.h>

#include "ir/dtype.h"
#include "irjit.h"
#include "support/text.h"
#include "support/vector.h"

enum {
    MAX_AXES = 6,
    MAX_INPUTS = 10,
    MAX_STATEMENTS = 16,
    MAX_OUTPUTS = 3,
    SYMBOL_COUNT = 4,
    STATEMENT_BYTES = 640,
    NO_SYMBOL = -1,
    CPU_SECONDS = 30, /* after which a program is taken to hang */
};

typedef enum { FILL_QUARTERS, FILL_SMOOTH, FILL_EXTREMES } Fill;

typedef struct {
    irjit_dtype dtype;
    int rank;
    int64_t sizes[MAX_AXES];
    int symbols[MAX_AXES]; /* a size with a symbol takes the symbol's value */
    Fill fill;
    bool is_weight;
} RandomInput;

/* Its function takes the tensors x0, x1.., the int k and the float s. */
typedef struct {
    uint64_t seed;
    int64_t symbols[2][SYMBOL_COUNT]; /* it runs with each of these two bindings */
    RandomInput inputs[MAX_INPUTS];
    size_t input_count;
    /* One or more lines each, or none. */
    char statements[MAX_STATEMENTS][STATEMENT_BYTES];
    size_t statement_count;
    char outputs[MAX_OUTPUTS][8];
    size_t output_count;
    bool differentiates;
    bool tries_every_way; /* of running it, and not those that its seed picks */
} RandomProgram;

/* program.c */
uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t limit);
/* From -1 to 1. */
double random_fraction(uint64_t *state);
/* Exits on an error. */
void must(irjit_error *error);
irjit_value *hold_value(Arena *arena, irjit_value *value);
/* Memory that ends at a page that faults, or else starts at one. It is filled with NaNs. */
void *guarded_memory(Arena *arena, size_t bytes, bool guards_start);
irjit_value *guarded_tensor(Arena *arena, const RandomProgram *program, irjit_dtype dtype, int rank,
                            const int64_t *sizes);

typedef long double Element;
_Static_assert(LDBL_MANT_DIG >= 64, "an Element must hold any integer exactly");
Element element_at(const irjit_value *tensor, size_t position);

const char *program_text(Arena *arena, const RandomProgram *program);
/* Such as f32[n0,4], or else with the sizes of the first binding. */
const char *input_type_text(Arena *arena, const RandomProgram *program, size_t index,
                            bool is_symbolic);
/* The tensors, then k and s. */
irjit_value **program_arguments(Arena *arena, const RandomProgram *program, int binding);

/* What a call gave: its outputs, and then each input tensor as the call left it. */
typedef struct {
    const char *error; /* or NULL */
    irjit_error_kind error_kind;
    irjit_value *tensors[MAX_OUTPUTS + MAX_INPUTS];
    size_t count;
} Outcome;

Outcome outcome_of_error(Arena *arena, irjit_error *error);
/* Runs the program with the reference loops. */
Outcome run_reference(Arena *arena, const RandomProgram *program, int binding);

/* jitter.c */
/* Until it is stopped, the inputs and each primitive of the reference get random errors. */
void start_jitter(size_t run);
void stop_jitter(void);
double jitter(DType dtype, double value);

/* generate.c */
void generate_program(RandomProgram *program, uint64_t seed);

/* saved.c */
const char *saved_text(Arena *arena, const RandomProgram *program);
void load_program(RandomProgram *program, const char *path);

/* targets.c */
/* LLVM's back end then does not optimize, which halves the time. Our own passes all still run. */
void make_back_end_quick(void);
/* Layouts of vectors and tiles: those of other targets, and last this machine's own. */
enum { LAYOUT_COUNT = 4 };
irjit_engine *engine_for(size_t layout, bool is_strict);
/* The CPUs whose code this machine runs. */
size_t runnable_cpus(Arena *arena, const char *const **names);

/* compiled.c */
typedef struct CompiledModel CompiledModel;
/* A name that the object needs beyond those that the manual lists, or NULL. */
const char *foreign_import(Arena *arena, const char *object_path);
CompiledModel *load_compiled(Arena *arena, const char *object_path, const char *header_path);
/* `expected` gives the dtypes of the outputs. */
Outcome run_compiled(Arena *arena, CompiledModel *model, const RandomProgram *program, int binding,
                     const Outcome *expected);

/* difference.c */
typedef struct {
    Arena *arena;
    const RandomProgram *program;
    int binding;
    Outcome expected;
    VECTOR(Outcome) jittered; /* made when they are needed */
} Reference;

typedef enum { VERDICT_AGREES, VERDICT_WITHIN_ROUNDING, VERDICT_UNSTABLE, VERDICT_DIFFERS } Verdict;

const char *type_text(Arena *arena, const irjit_value *tensor);
/* Sets `difference` unless it agrees. */
Verdict judge(Reference *reference, const Outcome *actual, const char **difference);

/* compare.c */
/* The ways in which a program can pass without showing that compiled code is right. */
typedef enum {
    ALLOWANCE_ROUNDING,
    ALLOWANCE_UNSTABLE,
    ALLOWANCE_INTERPRETED,
    ALLOWANCE_REFUSED,
    ALLOWANCE_SKIPPED,
    ALLOWANCE_COUNT,
} Allowance;

typedef struct {
    int64_t programs;
    int64_t comparisons;
    int64_t allowances[ALLOWANCE_COUNT]; /* how many programs needed each */
    char disagreement[1024];
} Tally;

/* Returns false, with the disagreement in the tally, unless all ways of running it agree. It keeps
 * its files in the current folder. */
bool check_program(const RandomProgram *program, Tally *tally);
void remove_program_files(void);

/* campaign.c. Each check returns false with its reason in the tally. */
typedef struct {
    RandomProgram program;
    Tally tally;
} Progress;

/* Between these, the current folder is a new one inside the old. */
void begin_campaign(void);
void end_campaign(void);
/* In memory that child processes share. */
Progress *progress_create(void);
/* Stops at the first failure, whose program stays in `progress`. */
bool check_seeds(Progress *progress, uint64_t first, uint64_t end);
/* The tally is a Progress's. */
bool check_apart(const RandomProgram *program, Tally *tally, int seconds);
/* A saved program must really be compiled and compared. */
bool check_saved(Progress *progress, const char *path);
/* Whether few enough programs needed each allowance. */
bool check_caps(Tally *tally);
void print_tally(const Tally *tally, int failures);
