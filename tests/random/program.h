/* A random script with the recipe for its inputs. It holds no pointers, so it can lie in memory
 * that outlives a process that crashes on it. */
#pragma once

#include "ir/dtype.h"
#include "irjit.h"
#include "support/text.h"

enum {
    MAX_AXES = 6,
    MAX_INPUTS = 10,
    MAX_STATEMENTS = 16,
    MAX_OUTPUTS = 3,
    SYMBOL_COUNT = 4,
    STATEMENT_BYTES = 640,
    NO_SYMBOL = -1,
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
double element_at(const irjit_value *tensor, size_t position);

const char *program_text(Arena *arena, const RandomProgram *program);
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
/* Unless it is 0, this seeds errors in the inputs and in each primitive of the reference. */
extern uint64_t jitter_state;
/* Whether a convolution may spread a NaN, as Winograd's does unless the engine is strict. */
extern bool jitter_spreads_nan;
double jitter(DType dtype, double value);

/* generate.c */
void generate_program(RandomProgram *program, uint64_t seed);

/* doubts.c */
extern bool has_doubtful_write;

/* targets.c */
/* LLVM's back end then does not optimize, which halves the time. Our own passes all still run. */
void make_back_end_quick(void);
bool is_strict(const RandomProgram *program);
irjit_engine *engine_for(const RandomProgram *program);
/* One whose code this machine runs. */
const char *random_cpu(Arena *arena, uint64_t *state);

/* compiled.c */
typedef struct CompiledModel CompiledModel;
/* A name that the object needs beyond those that the manual lists, or NULL. */
const char *foreign_import(Arena *arena, const char *object_path);
CompiledModel *load_compiled(Arena *arena, const char *object_path, const char *header_path);
/* `expected` gives the dtypes of the outputs. Where it has an error, any dtype fits. */
Outcome run_compiled(Arena *arena, CompiledModel *model, const RandomProgram *program, int binding,
                     const Outcome *expected);

/* compare.c */
typedef struct {
    int64_t programs;
    int64_t comparisons;
    int64_t excused; /* differences that rounding in the reference makes too */
    int64_t refused; /* runs that an object declined, at compile time or by a check on sizes */
    char disagreement[1024];
} Tally;

/* Returns false, with the disagreement in the tally, unless all ways of running it agree. It keeps
 * its files in the current folder. */
bool check_program(const RandomProgram *program, Tally *tally);
