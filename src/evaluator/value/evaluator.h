/* The partial evaluator's state.
 *
 * It walks source graphs with Objects for values, and emits a primitive for whatever it cannot
 * fold. As the specializer it turns a decision on data into a native If or Loop. As the interpreter
 * it runs the pending primitives whenever it needs a value. */
#pragma once

#include "evaluator/specialize.h"
#include "evaluator/value/object.h"
#include "evaluator/value/remedies.h"
#include "transform/autodiff/custom_gradient.h"
#include "transform/autodiff/links.h"

typedef struct Evaluator Evaluator;

/* One running function. */
struct Activation {
    const Function *function;
    Object *slots; /* by source value */
    size_t slot_count;
    Activation *caller;
    const DebugInfo *call_site;            /* the user's call that led here, or NULL */
    const Node *node;                      /* being evaluated */
    const struct Speculation *speculation; /* the one that it was called in */
};

typedef struct {
    Object object;
    union {
        StorageState storage;
        SequenceState sequence;
    };
} JournalEntry;

/* The evaluation of a block that may not run. Its changes to older objects can be undone. */
typedef struct Speculation {
    struct Speculation *outer;
    uint32_t serial; /* objects born since have at least this `birth` */
    VECTOR(JournalEntry) changes;
    const DebugInfo *failed_at;
    Object raised;
} Speculation;

/* What is known of one value of the primitive graph. */
typedef struct {
    Tensor *data;
    bool depends_on_input;
    bool has_run; /* as a part of some subgraph, which did not keep it */
    bool is_wanted;
    bool is_leaf;   /* a loop's parameter that is a leaf on every iteration */
    uint32_t birth; /* of a loop's parameter */
    uint32_t visit;
    const Value *watched;  /* what a write to it overwrites, hidden from PyTorch's autograd */
    size_t overwritten_at; /* the count of values when `.data` changed it; or 0 */
    bool is_replaced;      /* by an assignment to `.data`, and not by a write */
} ValueInfo;

typedef struct {
    Storage *storage;
    Value *original;
    Tensor *data; /* NULL for a placeholder */
    bool is_weight;
    bool keeps_shape; /* as in a Datum */
    bool was_written; /* before `original` */
    bool is_crossed;  /* a gradient has gone back as far as it */
    bool is_source;   /* a gradient by it was asked for */
} InputTensor;

typedef struct {
    const Object *items;
    size_t count; /* keyword arguments included; they come last */
    const char *const *keywords;
    size_t keyword_count;
    int64_t version;     /* of an ONNX operator, or 0 */
    size_t output_count; /* of its node */
} Arguments;

/* What the evaluator is being used for. All is NULL when only derivative rules run. */
typedef struct {
    const Call *call;
    const Interpreter *interpreter; /* NULL for the specializer */
    Specialization *specialization; /* NULL if there may be no guards */
} Mode;

/* The only way from a lower layer up to control/. Use them through call_named and its like. */
typedef struct {
    Object (*call_operator)(Evaluator *evaluator, Symbol op, const Arguments *arguments);
    Object (*call_object)(Evaluator *evaluator, Object callee, const Arguments *arguments);
} Hooks;

/* PyTorch's global settings, as a caller in Python has described them. */
typedef struct {
    const char *default_dtype; /* NULL for f32 */
    bool autocasts;
    bool ignores_no_grad; /* the caller has gradients off, and this evaluation does not follow */
} Settings;

struct Evaluator {
    Arena *arena; /* lasts for the whole evaluation */
    Arena *heap;  /* objects and sizes; it is the graph's arena */
    /* For sequences and tensor objects, to which no graph refers. A specialized graph lasts, and
     * must not keep them; elsewhere this is `heap`. */
    Arena *objects;
    Graph *graph;
    Builder builder;
    Map shared_nodes;
    Registry *registry;
    Mode mode;
    const Hooks *hooks;
    Settings settings;

    Activation *activation;
    int call_depth;
    int block_depth;
    int undecided_recursions;
    int duplications;          /* of the code after a branch */
    const char *last_omission; /* why a side that data may take was left out; or NULL */
    Map idle_activations;
    Map captures; /* for each closure: the values that it uses from outside */
    Map natives;  /* by operator, as are the overloads */
    Map overloads;
    Map sites;
    Map notes;                                                           /* of prim::repeats */
    enum { INFERENCE_OFF, INFERENCE_ON, INFERENCE_WITH_GRAD } inference; /* inference_mode */

    Speculation *speculation;
    uint32_t clock;
    uint64_t serial;    /* counts storages and handles */
    VECTOR(Size) facts; /* conditions that hold here */
    Object raised;      /* the message of the failure that is unwinding, if a script gave one */

    VECTOR(struct Choice) choices;
    struct KindUses *kind_uses; /* NULL unless it is the specializer */
    VECTOR(GivenLink) given_links;
    bool joins_gradients; /* one has crossed a native branch or loop, or a list index from data */

    VECTOR(ValueInfo) infos;
    uint32_t visit;
    size_t held_bytes; /* of their data */
    Map elements;
    Map bound_values;         /* by variable */
    uint64_t reshaping_count; /* of primitives called that are not elementwise */
    bool has_hidden_writes;
    bool has_unbound_rows; /* a list of rows stands for what `unbind` gives */
    bool has_strided_rows; /* a list of rows has been given a tensor that is not contiguous */

    VECTOR(InputTensor) inputs;
    Map inputs_by_source;
    uint64_t globals_fingerprint; /* when the call began; or 0 */
    Object saved_globals; /* while a script's `backward` runs: a dict of those that it may read */
    Object roots;         /* a tuple of the containers below */
    int pins;             /* while nonzero, C code holds objects, so none may move */
    Arena **generation;   /* owns the interpreter's graph */
    size_t surviving_objects;
    size_t surviving_bytes;
};

/* Positions in Evaluator.roots. */
enum {
    ROOT_GLOBALS,
    ROOT_WEIGHTS,
    ROOT_TAPS,
    ROOT_LEAVES,
    ROOT_VARIABLES, /* a cell for each of a script's globals; None if it was not needed */
    ROOT_RANDOM,
    ROOT_CALLER,
    ROOT_LOADED,
    ROOT_PARTS, /* see state/parts.c */
    ROOT_TIED,
    ROOT_COUNT
};

static inline Object evaluator_root(const Evaluator *evaluator, int root) {
    return evaluator->roots.sequence->state.items[root];
}

/* NULL unless this is the last try of `irc compile`. */
static inline Remedies *remedies_of(const Evaluator *evaluator) {
    return evaluator->mode.call ? evaluator->mode.call->remedies : NULL;
}

/* An operator that is written in C. Each letter of `signature` takes one argument: T tensor,
 * I int or bool, N number, O number or tensor, L list, Q list or tuple, W anything else that can be
 * walked too, D dict, S string, P anything but a tensor, A anything; `*` takes any more. Rows of
 * one name are overloads. */
typedef struct {
    const char *name;
    const char *signature;
    Object (*run)(Evaluator *evaluator, const Object *arguments, size_t count);
} Native;

#define NATIVE(name)                                                                               \
    static Object name(__attribute__((unused)) Evaluator *evaluator,                               \
                       __attribute__((unused)) const Object *arguments,                            \
                       __attribute__((unused)) size_t count)

static inline Object *slot_of(const Evaluator *evaluator, const Value *value) {
    return &evaluator->activation->slots[value->id];
}

/* evaluator.c */
void evaluator_use_graph(Evaluator *evaluator, Graph *graph);
/* After a failure, so that evaluation can go on. */
void evaluator_unwind(Evaluator *evaluator);
/* Whether the running function has Python's ints, and tells lists from tuples. */
bool follows_python(const Evaluator *evaluator);
bool is_in_library(const Evaluator *evaluator);
/* Whether ERROR_DYNAMIC would lead to another way of running the call. */
bool has_fallback(const Evaluator *evaluator);
void poll_cancellation(const Evaluator *evaluator);
const Overload *find_overloads(Evaluator *evaluator, Symbol op);
/* Whether an argument requires a gradient, so that the tape will need all that is emitted. */
bool is_recorded(const Evaluator *evaluator);
/* Whether values are at hand. In the body of a native loop, the interpreter has none either. */
bool is_interpreting(const Evaluator *evaluator);
bool is_ahead_of_time(const Evaluator *evaluator);
/* Whether a decision on data may become a native If or Loop here. */
bool may_branch_natively(const Evaluator *evaluator);
InputTensor *input_with(const Evaluator *evaluator, const Storage *storage);
/* Calls from C. The collector moves nothing meanwhile, so the caller may hold on to objects. */
Object call_named(Evaluator *evaluator, const char *op, const Object *items, size_t count);
Object call_pinned_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments);
Object call_pinned_object(Evaluator *evaluator, Object callee, const Object *items, size_t count);
Object call_method(Evaluator *evaluator, const Function *method, const Object *items, size_t count);

/* settings.c */
/* Such an operator means the same whatever PyTorch's settings are. */
bool is_in_onnx_operator(const Evaluator *evaluator);
/* Of a float tensor that nothing else gives a dtype. */
DType default_dtype(const Evaluator *evaluator);
/* Fails if autocast is on, and may act on an operator that has this primitive on this dtype. */
void refuse_autocast(const Evaluator *evaluator, Symbol op, DType dtype);
/* Fails if this is a tensor of the caller's, who has left out its `.grad` and its flag. */
void require_grad_state(Object tensor);
/* The caller answers this failure by describing more, and calling again. */
_Noreturn void ask_for_more(void);
/* Asks for more if the caller has gradients off, and the call has not followed that. */
void require_grad_mode(const Evaluator *evaluator);
bool caller_autocasts(const Evaluator *evaluator);

/* speculation.c */
void make_read_only(Evaluator *evaluator, Storage *storage);
/* Runs `body` with the builder in `block`, and then undoes its changes. Returns its failure. */
Error *speculate(Evaluator *evaluator, Speculation *speculation, Block *block,
                 void (*body)(void *context), void *context);
/* Redoes a Speculation's changes, or undoes them again. It fits a guard. */
void toggle_changes(void *context);
/* Call these before changing the state that they return. */
StorageState *change_storage(Evaluator *evaluator, Storage *storage);
SequenceState *change_sequence(Evaluator *evaluator, Object sequence);
SequenceState *save_sequence(Evaluator *evaluator, Object sequence); /* even a frozen one */
/* Makes it an error to change a storage or a sequence from now on. */
void freeze_object(Evaluator *evaluator, Object object);
/* For a sequence that has items; list_append also takes one that has rows. */
void sequence_append(Evaluator *evaluator, Object sequence, Object item);
