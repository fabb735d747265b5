/* The partial evaluator's state, and what its files offer each other.
 *
 * It walks source graphs with Objects for values, and emits a primitive for whatever it cannot
 * fold. As the specializer it turns a decision on data into a native If or Loop. As the interpreter
 * it runs the pending primitives whenever it needs a value. */
#pragma once

#include "evaluator/specialize.h"
#include "evaluator/value/object.h"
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
} Change;

/* The evaluation of a block that may not run. Its changes to older objects can be undone. */
typedef struct Speculation {
    struct Speculation *outer;
    uint32_t serial; /* objects born since have at least this `birth` */
    VECTOR(Change) changes;
    const DebugInfo *failed_at;
    Object raised;
} Speculation;

/* What is known of one value of the primitive graph. */
typedef struct {
    Tensor *data;
    bool depends_on_input;
    bool has_run; /* as a part of some piece, which did not keep it */
    bool is_wanted;
    bool is_leaf;   /* a loop's parameter that is a leaf on every trip */
    uint32_t birth; /* of a loop's parameter */
    uint32_t visit;
    const Value *data_view; /* the last `.data` that was taken of it */
    size_t overwritten_at;  /* the count of values when `.data` changed it; or 0 */
    bool is_replaced;       /* by an assignment to `.data`, and not by a write */
} Note;

typedef struct {
    Storage *storage;
    Value *original;
    Tensor *data; /* NULL for a placeholder */
    bool is_weight;
    bool was_written; /* before `original` */
    bool is_crossed;  /* a gradient has gone back as far as it */
    bool is_source;   /* a gradient by it was asked for */
} Input;

struct Evaluator {
    Arena *arena; /* lasts for the whole evaluation */
    Arena *heap;  /* objects and sizes; it is the graph's arena */
    Graph *graph;
    Builder builder;
    Map shared_nodes;
    Registry *registry;
    const Call *call;               /* NULL when only derivative rules run */
    const Interpreter *interpreter; /* NULL for the specializer */
    Specialization *specialization; /* NULL if there may be no guards */

    Activation *activation;
    int call_depth;
    int block_depth;
    int undecided_recursions;
    Map idle_activations;
    Map captures; /* for each closure: the values that it uses from outside */
    Map operators;
    Map sites;

    Speculation *speculation;
    uint32_t clock;
    uint64_t serial;    /* counts storages and handles */
    VECTOR(Size) facts; /* conditions that hold here */
    Object raised;      /* the message of the failure that is unwinding, if a script gave one */

    VECTOR(struct Choice) choices;
    struct KindUses *kind_uses; /* NULL unless it is the specializer */
    VECTOR(GivenLink) given_links;
    bool joins_gradients; /* one has crossed a native branch or loop, or a list index from data */

    VECTOR(Note) notes;
    uint32_t visit;
    size_t held_bytes; /* of the notes' data */
    Map elements;
    Map bound_values;         /* by variable */
    uint64_t reshaping_count; /* of primitives called that are not elementwise */
    bool has_hidden_writes;
    bool has_strided_rows; /* a list of rows has been given a tensor that is not contiguous */

    VECTOR(Input) inputs;
    Map inputs_by_source;
    uint64_t globals_fingerprint; /* when the call began; or 0 */
    Object roots;                 /* a tuple of the containers below */
    int pins;                     /* while nonzero, C code holds objects, so none may move */
    Arena **generation;           /* owns the interpreter's graph */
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
    ROOT_COUNT
};

static inline Object evaluator_root(const Evaluator *evaluator, int root) {
    return evaluator->roots.sequence->state.items[root];
}

typedef struct {
    const Object *items;
    size_t count; /* keyword arguments included; they come last */
    const char *const *keywords;
    size_t keyword_count;
    int64_t version;     /* of an ONNX operator, or 0 */
    size_t output_count; /* of its node */
} Arguments;

/* evaluator.c */
Evaluator *evaluator_create(Arena *arena, Registry *registry, Graph *graph);
void evaluator_use_graph(Evaluator *evaluator, Graph *graph);
/* Runs `body`, and points a failure at the user's code that was being evaluated. */
void evaluate_located(Evaluator *evaluator, void (*body)(void *context), void *context);
/* The call's result, as datum_from_object gives it. */
Datum evaluate_call(Evaluator *evaluator, Arena *arena, ValueVector *values);
/* After a failure, so that evaluation can go on. */
void evaluator_unwind(Evaluator *evaluator);
/* Whether the running function has Python's ints, and tells lists from tuples. */
bool follows_python(const Evaluator *evaluator);
bool is_in_library(const Evaluator *evaluator);
/* Whether ERROR_DYNAMIC would lead to another way of running the call. */
bool has_fallback(const Evaluator *evaluator);
void poll_cancellation(const Evaluator *evaluator);

/* inputs.c */
Object argument_object(Evaluator *evaluator, const Datum *datum);
/* Fails if it was, but may not be. */
bool input_is_written(Evaluator *evaluator, const Input *input);

/* state.c: for a call that has a `self`. */
void load_state(Evaluator *evaluator);
Object module_object(const Evaluator *evaluator);
/* Writes the weights that can hold what the call has changed, and gives the other changes. */
Object keep_state(Evaluator *evaluator);

/* object.c */
Object make_sequence(Evaluator *evaluator, ObjectKind kind, const Object *items, size_t count);
Object make_size_list(Evaluator *evaluator, SizeList sizes);
Object make_instance(Evaluator *evaluator, const char *class_name);
void sequence_append(Evaluator *evaluator, Object sequence, Object item);
/* The value under a key of a dict or an instance, or NULL. */
Object *find_entry(Evaluator *evaluator, Object container, Object key);
void set_entry(Evaluator *evaluator, Object container, Object key, Object value);
/* The value of a member of an enumeration; NULL for any other object. */
const Object *enum_value(Object object);
bool is_torch_size(Object object);
/* The same object, or numbers or strings that are sure to be equal and of one kind. */
bool object_same(Object a, Object b);
/* Python's `is`. It fails as dynamic if data decides. */
bool object_is(Evaluator *evaluator, Object a, Object b);
/* Unless it is strict, an int fits float, and lists and tuples fit each other. */
bool object_fits(Object object, const Type *type, bool is_strict);
const char *object_describe(Evaluator *evaluator, Object object);

/* nodes.c */
void evaluate_block(Evaluator *evaluator, const Block *block);
/* The rest of a block, from this node on. */
void evaluate_from(Evaluator *evaluator, const Node *first);
Object *slot_of(const Evaluator *evaluator, const Value *value);

/* members.c. What is not found is NULL. */
const Function *find_method(Evaluator *evaluator, Object object, const char *name);
const Object *find_field(Evaluator *evaluator, Object object, const char *name);
Object get_attribute(Evaluator *evaluator, const char *name, Object object);
void set_attribute(Evaluator *evaluator, const char *name, Object object, Object value);
Object call_member(Evaluator *evaluator, const char *name, const Arguments *arguments);
/* The object's method for an operator: __add__, or with a prefix __radd__ or __iadd__. */
const Function *special_method(Evaluator *evaluator, Object object, const char *prefix, Symbol op);
/* An operator, unless an operand's class has a special method for it. */
Object apply_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments);
Size instance_truth(Evaluator *evaluator, Object instance);
/* Returns false if neither has an __eq__. */
bool try_own_equality(Evaluator *evaluator, Object a, Object b, Size *equal);
bool are_of_one_dataclass(const Evaluator *evaluator, Object a, Object b);
/* The tuple that stands for such an object when it is compared. */
Object compared_fields(Evaluator *evaluator, Object object);

/* call.c */
Object call_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments);
/* For C code that holds objects across the call. */
Object call_named(Evaluator *evaluator, const char *op, const Object *items, size_t count);
Object call_function(Evaluator *evaluator, const Function *function, const Arguments *arguments);
Object call_object(Evaluator *evaluator, Object callee, const Arguments *arguments);
/* Runs a function on one object for each parameter. An undefined one takes its default. */
Object invoke(Evaluator *evaluator, const Function *function, const Object *parameters);
/* Its slots are undefined. */
Activation *acquire_activation(Evaluator *evaluator, const Function *function, const Graph *graph);
Object run_activation(Evaluator *evaluator, Activation *activation, const Block *block);
const Overload *find_overloads(Evaluator *evaluator, Symbol op);
Object invoke_overload(Evaluator *evaluator, const Overload *overload, Object *parameters);
/* Calls the first that takes the arguments. Returns false if there is none. */
bool try_overloads(Evaluator *evaluator, const Overload *overloads, const Arguments *arguments,
                   bool by_position, Object *result);

/* closures.c */
Object make_callable(Evaluator *evaluator, Callable callable);
Object make_closure(Evaluator *evaluator, const Node *node);
Object call_closure(Evaluator *evaluator, const Callable *callable, const Arguments *arguments);

/* signature.c */
/* Fills one object for each parameter. If it cannot, it returns false, and says why in `reason`
 * unless that is NULL. With `by_position`, positions may also fill keyword-only parameters. */
bool bind_arguments(Evaluator *evaluator, const Function *function, const Arguments *arguments,
                    bool by_position, Object *parameters, Text *reason);
_Noreturn void fail_to_match(Evaluator *evaluator, Symbol op, const Overload *overloads,
                             const Arguments *arguments);

/* decide.c */
typedef enum { DECIDED_FALSE, DECIDED_TRUE, UNDECIDED } Decision;
/* By constants and facts alone. */
Decision prove(Evaluator *evaluator, Size condition);
/* By hints too, which adds a guard. */
Decision decide(Evaluator *evaluator, Size condition);
bool size_hint(const Evaluator *evaluator, Size size, int64_t *hint);
bool size_comes_from_data(const Evaluator *evaluator, Size size);
/* From an int argument, which unlike a tensor's size may be negative. */
bool size_comes_from_int(const Evaluator *evaluator, Size size);
int64_t known_size(Evaluator *evaluator, Size size);
double known_real(Evaluator *evaluator, Object number);
/* Fails now or at run time unless the condition holds. */
void require(Evaluator *evaluator, Size condition, Object message);
void emit_check(Evaluator *evaluator, Value *condition, Object message);
_Noreturn void raise_error(Evaluator *evaluator, Object message);
Value *condition_value(Evaluator *evaluator, Size condition);
Size truth(Evaluator *evaluator, Object object);
/* Notes the small arguments that a size depends on, if it depends on no others. */
void want_inputs_of(Evaluator *evaluator, Size size);

/* pending.c */
Note *note_of(Evaluator *evaluator, const Value *value);
void note_data(Evaluator *evaluator, const Value *value, Tensor *data);
/* The data of a value that depends on no placeholder, or else NULL. */
Tensor *try_compute(Evaluator *evaluator, Value *value);
/* For the interpreter: computes all of these at once, and runs `effect` too unless it is NULL. */
void compute_all(Evaluator *evaluator, Value *const *values, size_t count, Node *effect);

/* elements.c */
/* The number at a position in row-major order. */
Object element_of(Evaluator *evaluator, Value *value, int64_t position);
Size bounded_element(Evaluator *evaluator, Value *value, Size low, Size high);
Size bind_variable(Evaluator *evaluator, Value *value, Range range);
/* The size, or a variable in its place if it has grown too large to be worth keeping. */
Size limit_weight(Evaluator *evaluator, Size size);

/* storage.c */
Object make_handle(Evaluator *evaluator, Storage *storage, Step *step);
Object make_tensor(Evaluator *evaluator, Value *content);
Object make_view(Evaluator *evaluator, Object base, StepKind kind, const Attribute *attributes,
                 size_t attribute_count);
/* A new tensor that holds `value`, which may be another tensor's too. */
Object make_copy(Evaluator *evaluator, Value *value);
Value *read_tensor(Evaluator *evaluator, Object tensor);
bool tensor_requires_grad(Object tensor);
void refuse_write_to_leaf(const Evaluator *evaluator, Object tensor);
/* `value` has the tensor's type. */
void write_tensor(Evaluator *evaluator, Object tensor, Value *value);
/* The same, without the checks, and without a word to the storage's possible aliases. */
void store_value(Evaluator *evaluator, Object tensor, Value *value);
void set_content(Evaluator *evaluator, Storage *storage, Value *content);
/* Whether it was made before the block that is being speculated on. */
bool is_older_than_block(const Evaluator *evaluator, const Handle *handle);
void change_handle(Evaluator *evaluator, Object tensor, Storage *storage, Step *step);
void link_storages(Evaluator *evaluator, Storage *storage, Storage *source);
bool may_share(const Storage *a, const Storage *b);
void make_read_only(Evaluator *evaluator, Storage *storage);

/* overlap.c */
/* Fails if the operator `name` cannot write `target` while it reads `source`, which is any operand.
 * `is_first` is for the first operand. */
void refuse_overlap(Evaluator *evaluator, const char *name, Object target, Object source,
                    bool is_first);

/* strides.c */
const Size *eager_strides(Evaluator *evaluator, Object tensor);
Size eager_offset(Evaluator *evaluator, Object tensor);
const Size *strides_after(Evaluator *evaluator, Object base, const Step *step);
/* Whether its strides and offset say all about how it is made from its storage. They do not for
 * the parts of a complex view, or for a view with another sign or dtype. */
bool is_told_by_strides(Object tensor);
bool eager_is_contiguous(Evaluator *evaluator, Object tensor);
bool eager_can_view(Evaluator *evaluator, Object tensor, SizeList shape);

/* operands.c: PyTorch's promotion and broadcasting. */
DType result_dtype(const Evaluator *evaluator, const Object *operands, size_t count);
Value *convert(Evaluator *evaluator, Value *value, DType dtype);
/* A number or a tensor as a graph value. */
Value *operand_value(Evaluator *evaluator, Object operand, DType dtype);
/* A number in the dtype of its kind, or a tensor in its own. */
Value *natural_value(Evaluator *evaluator, Object operand);
SizeList broadcast_shapes(Evaluator *evaluator, const Type *a, const Type *b);
Object expand_tensor(Evaluator *evaluator, Object tensor, SizeList shape);
Value *expand_value(Evaluator *evaluator, Value *value, SizeList shape);
/* `tensor` with `shape`, which is checked to equal its own. */
Object conform_tensor(Evaluator *evaluator, Object tensor, SizeList shape);
Object apply_elementwise(Evaluator *evaluator, Symbol op, const Object *operands, size_t count);
void assign_tensor(Evaluator *evaluator, Object tensor, Object value);

/* primitives.c */
Object call_primitive(Evaluator *evaluator, Symbol op, const Arguments *arguments);
/* What library code passes for the node: its inputs, then its attributes. */
void primitive_arguments(Evaluator *evaluator, const Node *node, ObjectVector *arguments);
SizeList size_list_of(Evaluator *evaluator, Object sequence);

/* numbers.c */
/* An int, or an integer tensor of one element. */
Size index_of(Evaluator *evaluator, Object object);
Object as_float(Evaluator *evaluator, Object number);
Size numbers_equal(Evaluator *evaluator, Object a, Object b);

/* containers.c */
Size length_of(Evaluator *evaluator, Object sequence);
/* The items of anything that can be walked. A symbolic length becomes known. */
ObjectVector items_of(Evaluator *evaluator, Object sequence);
Object make_range(Evaluator *evaluator, Size start, Size step, Size length);
Size objects_equal(Evaluator *evaluator, Object a, Object b);
/* As a container compares its items or keys. */
Size items_equal(Evaluator *evaluator, Object a, Object b);

/* rows.c: lists whose items are rows of one graph value. */
/* The type that all the items have as graph values. Fails with ERROR_DYNAMIC if there is none. */
const Type *row_type(Evaluator *evaluator, const Object *items, size_t count);
/* For moving a value about, which keeps its gradient whatever the mode. */
Builder tracking_builder(const Evaluator *evaluator);
Size list_length(const SequenceState *list);
/* A list in either form as `capacity` rows of type `row`. */
Value *list_rows(Evaluator *evaluator, const SequenceState *list, const Type *row, Size capacity);
Object row_at(Evaluator *evaluator, Value *rows, ObjectKind kind, Size index);
Object item_at_symbol(Evaluator *evaluator, const SequenceState *list, Size index);
void append_row(Evaluator *evaluator, SequenceState *list, Object item);
/* The list as one tensor, if its items are rows; or else None. */
Object stacked_rows(Evaluator *evaluator, Object list);

/* strings.c */
Object format_string(Evaluator *evaluator, const char *format, const Object *items, size_t count);
Object string_characters(Evaluator *evaluator, Object string);
/* Python's str(). */
Object string_of(Evaluator *evaluator, Object object);
/* The text, with each run-time number known or else named. */
const char *string_text(Evaluator *evaluator, Object string);
const char *known_string(Evaluator *evaluator, Object string);

/* print_tensor.c */
void print_tensor(Text *text, const Tensor *tensor);

/* speculation.c */
/* Runs `body` with the builder in `block`, and then undoes its changes. Returns its failure. */
Error *speculate(Evaluator *evaluator, Speculation *speculation, Block *block,
                 void (*body)(void *context), void *context);
/* Takes over a recoverable error, and fails with it as an ERROR_DYNAMIC. */
_Noreturn void fail_as_dynamic(Error *error, const DebugInfo *debug);
/* Redoes the changes, or undoes them again. */
void toggle_changes(Speculation *speculation);
/* Call these before changing the state that they return. */
StorageState *change_storage(Evaluator *evaluator, Storage *storage);
SequenceState *change_sequence(Evaluator *evaluator, Object sequence);
SequenceState *save_sequence(Evaluator *evaluator, Object sequence); /* even a frozen one */

/* branch.c, loop.c, native_loop.c */
/* Fills the results of one side: 0 if the condition holds, and 1 if not. */
typedef void Arm(Evaluator *evaluator, void *context, int side, Object *results);
/* Evaluates both sides of an undecided condition, starting with `first_side`, and joins them. */
void branch(Evaluator *evaluator, Size condition, int first_side, Arm *arm, void *context,
            Object *results, size_t count);
/* Runs the body once on `carried` (NULL for the slots of the outputs), updates that, and returns
 * the condition for another trip. */
Size run_trip(Evaluator *evaluator, const Node *loop, Size trip, Object *carried);
/* How many trips the loop makes in all, if nothing changes after the first `done`. */
Size current_trips(Evaluator *evaluator, const Node *loop, Size done);
bool has_live_length(const Evaluator *evaluator, const Node *loop);
/* Emits the trips from `first` on as a prim::Loop. If it cannot, it changes nothing and returns
 * why. */
Error *emit_native_loop(Evaluator *evaluator, const Node *source, int64_t first, Size trips,
                        Size proceeds, Object *carried);
void evaluate_if(Evaluator *evaluator, const Node *node);
void evaluate_loop(Evaluator *evaluator, const Node *node);

/* derivatives.c, gradients.c */
/* Calls an overload that has a host's kernel or a derivative of its own. */
Object invoke_wrapped(Evaluator *evaluator, const Overload *overload, const Object *parameters);
/* The `apply` of DerivativeRules, whose context is an evaluator. */
void apply_derivative_rule(const DerivativeRules *rules, const Node *node, Value *const *seeds,
                           Value **contributions);
/* The set of values that a gradient of these would reach. */
Map ancestors_of(Evaluator *evaluator, ValueVector outputs);
/* Gives the tensor a `.grad`, in which backward() accumulates. */
void register_leaf(Evaluator *evaluator, Object tensor);

/* datum.c */
/* `leaf` converts each tensor and placeholder. */
Object object_from_datum(Evaluator *evaluator, const Datum *datum,
                         Object (*leaf)(Evaluator *evaluator, const Datum *datum, void *context),
                         void *context);
/* Each tensor and run-time number becomes a placeholder for a new entry of `values`. */
Datum datum_from_object(Evaluator *evaluator, Arena *arena, Object object, ValueVector *values);
/* The object that a placeholder stands for, given its value. */
Object placeholder_object(Evaluator *evaluator, const Datum *placeholder, Value *value);

/* collect.c */
/* For the interpreter, between the trips of a loop: frees what the script can no longer reach. */
void collect_garbage(Evaluator *evaluator);
/* Whether an argument requires a gradient, so that the tape will need all that is emitted. */
bool is_recorded(const Evaluator *evaluator);

/* A copy from one evaluator to another, in which data becomes constants. */
typedef struct {
    Evaluator *from;
    Evaluator *to;
    Tensor *(*adopt)(void *context, const Value *value,
                     Tensor *data); /* gives a constant's tensor */
    void *context;
} Transfer;

/* Replaces each object by a copy of it and of all that it reaches. */
void copy_objects(const Transfer *transfer, Object *objects, size_t count);
/* Gives `graph` a copy of each root, and returns the copies by their originals. The graph is that
 * of `to`; or a new one, if that is `from` too. */
Map move_values(const Transfer *transfer, Arena *scratch, ValueVector roots, Graph *graph);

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

static inline const Size *step_sizes(const Step *step, size_t attribute) {
    return step->attributes[attribute].sizes;
}

/* Each ends with an empty row. */
extern const Native number_natives[], container_natives[], string_natives[], tensor_natives[],
    link_natives[], gradient_natives[];
