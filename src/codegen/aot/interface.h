/* What a compiled model looks like to its host. The header and the entry points are both written
 * from this one description. */
#pragma once

#include "codegen/aot/aot.h"
#include "codegen/codegen.h"

/* The entry points' own failures, after those of frame.h. */
enum {
    STATUS_BAD_SIZE = -4,
    STATUS_BAD_WORKSPACE = -5,
    STATUS_BAD_WEIGHTS = -6,
    STATUS_UNSUPPORTED_CPU = -7,
    STATUS_NO_SUCH_FUNCTION = -8,
    STATUS_BAD_STATE = -9,
    LOWEST_STATUS = STATUS_BAD_STATE,
};

enum { WEIGHTS_HEADER_BYTES = 64, AOT_MAX_THREADS = 4096 };

typedef struct {
    const char *name;     /* a C identifier */
    const char *original; /* the user's name for it, or NULL */
    size_t index;         /* of the variable, parameter or result */
    const Type *type;     /* NULL for a symbolic size */
    bool by_value;
    bool is_variable;
    bool is_written; /* an input that is updated */
    bool is_late;    /* an output whose sizes depend on data */
    /* Of an output: its sizes, or bounds on them, in parameter variables; SIZE_UNKNOWN for none. */
    const Size *capacity;
    const char *shape_name; /* of a late output's other argument */
} Field;

typedef VECTOR(Field) FieldVector;

/* A tensor in the block of state. */
typedef struct {
    const char *name; /* the user's, or NULL */
    size_t index;     /* of the parameter */
    const AotState *source;
    Size offset;
    Tensor *first; /* its first bytes, unless they are all zero */
    size_t weight; /* the place of those among the weights */
    /* Of one that slides: its room, the word that says where it starts, and its place in the
     * workspace for a run that appends more than the room can take. */
    Size rows;
    Size row_bytes;
    size_t start_word;
    Size spill_offset;
} StateItem;

#define POINTER DTYPE_UNKNOWN

typedef struct {
    const char *c_type; /* ready for the name to follow */
    DType dtype;        /* or POINTER */
    const char *name;
} Argument;

typedef VECTOR(Argument) ArgumentVector;

/* A public function that returns a number. */
typedef struct {
    const char *name; /* after the prefix */
    ArgumentVector arguments;
} EntrySignature;

typedef VECTOR(EntrySignature) EntryVector;

typedef struct {
    Arena *arena;
    const char *origin;
    const Metadata *metadata;
    EntryVector *entries; /* those that have been emitted so far */
    const char *prefix;
    const Target *target;
    /* In the first of several variants, these four hold for all. */
    const char *cpu_names;
    size_t slot_count;
    int64_t fixed_workspace_bytes; /* on one thread, or -1 if it depends on sizes */
    bool has_other_checks;         /* the variants number their checks differently */
    const Schedule *schedule;
    const Graph *graph;
    FieldVector sizes;
    FieldVector variables; /* what the memory depends on: the sizes, then some of the inputs */
    FieldVector inputs;
    FieldVector outputs;
    VECTOR(StateItem) state;
    FieldVector state_sizes; /* the variables that a block of state is made for */
    Size state_bytes;
    Size spill_bytes; /* of the workspace, after the variables */
    bool has_state;
    bool has_late_outputs;
    bool has_static_entry; /* every buffer has a bound */
    bool has_dynamic_entry;
    bool has_seed;
    bool has_weights_file;
    size_t variable_bytes;          /* with late outputs, the workspace begins with the variables */
    VECTOR(const Tensor *) weights; /* as they are stored */
    uint64_t *weight_offsets; /* of the schedule's constants, then of the state's first contents */
    uint64_t weight_bytes;
    uint64_t fingerprint; /* of the code and the layout that weights and state must go with */
} Interface;

/* The letters and digits of the text, with one underscore for each gap, cut to a short length. */
const char *lower_case_name(Arena *arena, const char *text);
/* Fails if the one that is given is no C identifier. */
const char *choose_prefix(Arena *arena, const AotOptions *options);
Interface *describe_interface(Arena *arena, const AotModel *model, const AotOptions *options,
                              const Schedule *schedule);
/* The one of its `variables` that the size is exactly, or NULL. */
const Field *find_size_field(const Interface *interface, Size size);

typedef enum { ENTRY_SERIAL, ENTRY_PARALLEL, ENTRY_DYNAMIC } EntryKind;

ArgumentVector integer_arguments(Arena *arena, FieldVector fields);
ArgumentVector reset_arguments(const Interface *interface);
/* Those of the functions that measure memory. */
ArgumentVector size_arguments(const Interface *interface);
ArgumentVector entry_arguments(const Interface *interface, EntryKind kind);

typedef struct {
    int status;
    const char *macro; /* after the prefix; NULL for a check */
    const char *message;
} Failure;

typedef VECTOR(Failure) FailureVector;

/* Every status that the model can return, but 0. */
FailureVector list_failures(const Interface *interface);

/* state.c. The items and the sizes are listed already. */
void lay_out_state(Interface *interface, const AotModel *model);
/* A state item as an input, with a size that changes as unknown. */
Field state_field(const Interface *interface, const StateItem *item);
/* header.c */
void write_header(Text *text, const Interface *interface);
/* fortran.c */
void write_fortran_module(Text *text, const Interface *interface);

#define AOT_WEIGHTS_GLOBAL "weights.data"
#define AOT_WEIGHTS_SECTION ".rodata.weights"

/* The first words of a weights file, which a host must not mistake for another. */
enum { WEIGHTS_HEADER_WORDS = 4 };
void weights_header(const Interface *interface, uint64_t *words);
