/* irjit: an embeddable compiler for tensor programs.
 *
 * An ENGINE holds threads, caches and the operators. A MODULE is a loaded model or script. A
 * FUNCTION is one entry point of a module, compiled for the arguments that it meets. A VALUE is a
 * tensor, a number, or a list of values. A STATE is what one stream of calls has changed.
 *
 * Errors. A function that can fail returns an irjit_error, which the caller owns, or NULL for
 * success. After a failure its out parameters are NULL. Nothing here aborts, exits or prints.
 *
 * Ownership. A handle that comes through an out parameter is the caller's, who gives it to the
 * matching _destroy. Handles keep alive what they need, so they may be destroyed in any order, and
 * each _destroy accepts NULL. All else that a function takes is borrowed for the call, and all else
 * that it returns is borrowed from its first argument, unless its comment says otherwise.
 *
 * Threads. "Any thread" marks a function that many threads may call at once on the same handles.
 * "Exclusive" marks one during which no other thread may use the handle that it changes.
 *
 * Floating point. The library rounds to nearest, keeps subnormal numbers and never traps, whatever
 * the state of the calling thread. It leaves that state, flags included, as it found it, and the
 * host's hooks and kernels run in it.
 *
 * Options. Zero an options struct, set its `size` to its sizeof, and then the fields that you need.
 * Zero is the default of every field, and a NULL pointer the default of all. */
#ifndef IRJIT_H
#define IRJIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IRJIT_API __attribute__((visibility("default")))
#define IRJIT_VERSION "0.1.0"

typedef struct irjit_error irjit_error;
typedef struct irjit_engine irjit_engine;
typedef struct irjit_module irjit_module;
typedef struct irjit_function irjit_function;
typedef struct irjit_value irjit_value;
typedef struct irjit_state irjit_state;
struct DLManagedTensor;          /* of <dlpack/dlpack.h> */
struct DLManagedTensorVersioned; /* of the same, from version 1.0 on */

/* The IRJIT_VERSION of the library in use. Any thread. */
IRJIT_API const char *irjit_version(void);

/* ---- Errors ---- */

typedef enum {
    IRJIT_ERROR_INVALID = 1, /* the model, an input or the call is wrong */
    IRJIT_ERROR_UNSUPPORTED = 2,
    IRJIT_ERROR_IO = 3,
    IRJIT_ERROR_MEMORY = 4,
    IRJIT_ERROR_LIMIT = 5,
    IRJIT_ERROR_CANCELLED = 6,
    IRJIT_ERROR_INTERNAL = 7
} irjit_error_kind;

/* Any thread. */
IRJIT_API irjit_error_kind irjit_error_get_kind(const irjit_error *error);
/* One or more lines of UTF-8, with no final newline. Any thread. */
IRJIT_API const char *irjit_error_message(const irjit_error *error);
/* Exclusive. */
IRJIT_API void irjit_error_destroy(irjit_error *error);

/* ---- Engines ---- */

typedef void (*irjit_task)(void *argument, int64_t index);

typedef struct {
    size_t size;
    int32_t threads; /* the most that one call uses; 0 is every CPU that the process may use */
    bool interpret;  /* generate no code, and run plain reference loops */
    bool strict;     /* no Winograd convolution, no scales folded, no products regrouped */
    bool profile;    /* time every kernel, for irjit_engine_profile */
    /* Of the disk cache. NULL is $IRJIT_CACHE_DIR or else the user's; "" turns the cache off. */
    const char *cache_folder;
    size_t cache_bytes;
    uint64_t seed; /* of random operators */

    /* Hooks. Each gets `context`, and may be called from any thread that is inside the library. */
    void *context;
    /* Give both or neither. `allocate` returns NULL when it has no memory. They must work until
     * the engine and all that came from it are destroyed. */
    void *(*allocate)(void *context, size_t size, size_t alignment);
    void (*release)(void *context, void *memory);
    /* In place of the engine's own threads. Calls task(argument, i) once for each i in [0, count),
     * in any order and on any threads, and returns when all have returned. */
    void (*parallel_for)(void *context, irjit_task task, void *argument, int64_t count);
    /* Gets each line that a script prints. Without it they are dropped. */
    void (*print)(void *context, const char *line);

    /* Map the files of models and weights, in place of a private copy. Loading is then faster and
     * processes share the pages, but a file must not be rewritten in place while its module lives.
     */
    bool map_files;

    /* NULL or "f32" is the default. With "bf16", f32 matmuls and convolutions by constant weights
     * may round their operands to bf16. Sums stay in f32. */
    const char *precision;
} irjit_engine_options;

/* Engines share nothing. Any thread. */
IRJIT_API irjit_error *irjit_engine_create(const irjit_engine_options *options,
                                           irjit_engine **engine);
/* Exclusive. */
IRJIT_API void irjit_engine_destroy(irjit_engine *engine);
/* The most threads that one call uses. Any thread. */
IRJIT_API int32_t irjit_engine_threads(const irjit_engine *engine);

/* ---- Values ---- */

typedef enum {
    IRJIT_ANY = 0, /* only of a parameter: it takes values of several kinds */
    IRJIT_NONE = 1,
    IRJIT_BOOL = 2,
    IRJIT_INT = 3,
    IRJIT_FLOAT = 4,
    IRJIT_STRING = 5,
    IRJIT_TENSOR = 6,
    IRJIT_LIST = 7,
    IRJIT_TUPLE = 8,
    IRJIT_DICT = 9 /* its items are key, value, key, value.. */
} irjit_kind;

/* PyTorch's ScalarType codes. A type narrower than a byte has one element a byte, in its low bits.
 */
typedef enum {
    IRJIT_DTYPE_UNKNOWN = -1,
    IRJIT_U8 = 0,
    IRJIT_I8 = 1,
    IRJIT_I16 = 2,
    IRJIT_I32 = 3,
    IRJIT_I64 = 4,
    IRJIT_F16 = 5,
    IRJIT_F32 = 6,
    IRJIT_F64 = 7,
    IRJIT_C64 = 9,   /* two f32, the real part first */
    IRJIT_C128 = 10, /* two f64 */
    IRJIT_BOOL8 = 11,
    IRJIT_BF16 = 15,
    IRJIT_F8E5M2 = 23,
    IRJIT_F8E4M3FN = 24,
    IRJIT_F8E5M2FNUZ = 25,
    IRJIT_F8E4M3FNUZ = 26,
    IRJIT_U16 = 27,
    IRJIT_U32 = 28,
    IRJIT_U64 = 29,
    IRJIT_U2 = 31,
    IRJIT_U4 = 33,
    IRJIT_I2 = 38,
    IRJIT_I4 = 40,
    IRJIT_F8E8M0 = 44,
    IRJIT_F4E2M1 = 45
} irjit_dtype;

/* A static name such as "f32", or NULL for what is no dtype. Any thread. */
IRJIT_API const char *irjit_dtype_name(irjit_dtype dtype);
/* The bytes of one element, or 0 for what is no dtype. Any thread. */
IRJIT_API size_t irjit_dtype_size(irjit_dtype dtype);

/* These make values, which any engine's functions accept. `engine` only supplies the allocator, and
 * may be NULL. Any thread. */

IRJIT_API irjit_error *irjit_none_create(irjit_engine *engine, irjit_value **value);
IRJIT_API irjit_error *irjit_bool_create(irjit_engine *engine, bool truth, irjit_value **value);
IRJIT_API irjit_error *irjit_int_create(irjit_engine *engine, int64_t number, irjit_value **value);
IRJIT_API irjit_error *irjit_float_create(irjit_engine *engine, double number, irjit_value **value);
IRJIT_API irjit_error *irjit_string_create(irjit_engine *engine, const char *text,
                                           irjit_value **value);
/* A list, tuple or dict. It keeps the items alive, and the caller still owns its own handles. */
IRJIT_API irjit_error *irjit_container_create(irjit_engine *engine, irjit_kind kind,
                                              irjit_value *const *items, size_t count,
                                              irjit_value **value);
/* A contiguous tensor of zeros. */
IRJIT_API irjit_error *irjit_tensor_create(irjit_engine *engine, irjit_dtype dtype, int32_t rank,
                                           const int64_t *sizes, irjit_value **value);
/* A tensor over the host's memory, without a copy. Strides count elements, and NULL means row-major
 * order. The memory must stay valid until `release(owner)` is called, which happens once, also on
 * failure; with a NULL `release`, until this value and all that was computed from it are gone. */
IRJIT_API irjit_error *irjit_tensor_wrap(irjit_engine *engine, irjit_dtype dtype, int32_t rank,
                                         const int64_t *sizes, const int64_t *strides, void *data,
                                         void (*release)(void *owner), void *owner,
                                         irjit_value **value);
/* Takes over a CPU tensor without a copy. Its deleter is called once, also on failure. */
IRJIT_API irjit_error *irjit_tensor_from_dlpack(irjit_engine *engine,
                                                struct DLManagedTensor *managed,
                                                irjit_value **value);
/* The same for DLPack 1. A read-only tensor is copied, since a function may write its arguments. */
IRJIT_API irjit_error *irjit_tensor_from_dlpack_versioned(irjit_engine *engine,
                                                          struct DLManagedTensorVersioned *managed,
                                                          irjit_value **value);
/* Reads a .npy or ONNX .pb file. */
IRJIT_API irjit_error *irjit_tensor_load(irjit_engine *engine, const char *path,
                                         irjit_value **value);
/* A contiguous copy, converted to `dtype`, that needs no gradient. A complex tensor converts only
 * to a complex dtype. */
IRJIT_API irjit_error *irjit_tensor_convert(irjit_engine *engine, const irjit_value *tensor,
                                            irjit_dtype dtype, irjit_value **value);

/* One more handle on the same value, which the caller owns. Any thread. */
IRJIT_API irjit_value *irjit_value_share(irjit_value *value);
/* Any thread, once for each handle. */
IRJIT_API void irjit_value_destroy(irjit_value *value);

/* These read a value. One of another kind gives 0 or NULL. Any thread. */

IRJIT_API irjit_kind irjit_value_kind(const irjit_value *value);
IRJIT_API int64_t irjit_value_int(const irjit_value *value);  /* of an int or a bool */
IRJIT_API double irjit_value_float(const irjit_value *value); /* of any number */
IRJIT_API const char *irjit_value_string(const irjit_value *value);
IRJIT_API size_t irjit_value_count(const irjit_value *value); /* items, or a tensor's elements */
IRJIT_API irjit_value *irjit_value_item(const irjit_value *value, size_t index);
IRJIT_API irjit_dtype irjit_tensor_dtype(const irjit_value *tensor); /* or IRJIT_DTYPE_UNKNOWN */
IRJIT_API int32_t irjit_tensor_rank(const irjit_value *tensor);
IRJIT_API const int64_t *irjit_tensor_sizes(const irjit_value *tensor);
IRJIT_API const int64_t *irjit_tensor_strides(const irjit_value *tensor);
IRJIT_API void *irjit_tensor_data(const irjit_value *tensor);

/* Shares the tensor's memory. The caller owns the result, and calls its deleter. Any thread. */
IRJIT_API irjit_error *irjit_tensor_to_dlpack(const irjit_value *tensor,
                                              struct DLManagedTensor **managed);
IRJIT_API irjit_error *irjit_tensor_to_dlpack_versioned(const irjit_value *tensor,
                                                        struct DLManagedTensorVersioned **managed);
/* Writes a tensor or a number as a .npy file, whole or not at all. Any thread. */
IRJIT_API irjit_error *irjit_value_save(const irjit_value *value, const char *path);

/* ---- Modules ---- */

/* Loads .onnx, .py (a script), .ir (IR text), .pt or .pt2. Unless the engine has `map_files`, the
 * module does not depend on its files once this returns. Any thread. */
IRJIT_API irjit_error *irjit_module_load(irjit_engine *engine, const char *path,
                                         irjit_module **module);
/* The same from memory. `name` stands for the file in messages, and its extension, or else the
 * content, tells the format. Any thread. */
IRJIT_API irjit_error *irjit_module_parse(irjit_engine *engine, const char *name, const void *data,
                                          size_t size, irjit_module **module);
/* Exclusive. */
IRJIT_API void irjit_module_destroy(irjit_module *module);

/* The name of a function of the module, or NULL past the last. Any thread. */
IRJIT_API const char *irjit_module_function_name(const irjit_module *module, size_t index);
/* Makes a weight of each tensor in a .safetensors or .npz file, or in the shards that a
 * .safetensors.index.json names. A script's parameter of that name is then bound to it, and is no
 * longer a parameter of functions created later. Call it once for each file. Exclusive. */
IRJIT_API irjit_error *irjit_module_load_weights(irjit_module *module, const char *path);
/* The name of a weight of the module, or NULL past the last. Any thread. */
IRJIT_API const char *irjit_module_weight_name(const irjit_module *module, size_t index);
/* A read-only tensor, aligned only as its file holds it; irjit_tensor_convert makes a copy to
 * train. NULL if there is no weight of that name. Of a weight that calls write, such as a running
 * mean, this is the tensor in the module's own state, which from then on cannot slide;
 * irjit_state_get has no such cost. Any thread. */
IRJIT_API const irjit_value *irjit_module_weight(const irjit_module *module, const char *name);
/* The path of a file that was read for the module, other than its own: a model that its script
 * loads, ONNX's external data, or a file of weights. NULL past the last. Any thread. */
IRJIT_API const char *irjit_module_dependency(const irjit_module *module, size_t index);
/* A key of the model's metadata, which is an archive's extra files or ONNX's metadata_props; or
 * NULL past the last. Any thread. */
IRJIT_API const char *irjit_module_metadata_key(const irjit_module *module, size_t index);
/* The value of a key, or NULL if there is none. It may hold any bytes, and a zero follows them.
 * `size`, unless NULL, gets their number. Any thread. */
IRJIT_API const char *irjit_module_metadata(const irjit_module *module, const char *key,
                                            size_t *size);

/* ---- States ----
 *
 * A state holds what lasts from one call to the next: the weights that calls write, a module's
 * attributes, a script's globals, and the inputs that are tied to outputs. It serves all functions
 * of its module. Calls with one state take turns, and calls with different ones run in parallel.
 * Each of these may be called from any thread, and waits for a call that is using the state. */

/* The state of calls that name none. It is the module's, and irjit_state_destroy ignores it. */
IRJIT_API irjit_state *irjit_module_state(irjit_module *module);
/* A state in which no call has been made. */
IRJIT_API irjit_error *irjit_state_create(irjit_module *module, irjit_state **state);
/* A new state that goes on from where `source` is, and shares nothing with it. */
IRJIT_API irjit_error *irjit_state_copy(irjit_state *source, irjit_state **state);
/* Undoes all calls. */
IRJIT_API void irjit_state_reset(irjit_state *state);
/* A copy of the weight or the tied input of that name, as the next call would find it. */
IRJIT_API irjit_error *irjit_state_get(irjit_state *state, const char *name, irjit_value **value);
/* Exclusive. */
IRJIT_API void irjit_state_destroy(irjit_state *state);

/* ---- Functions ---- */

typedef struct {
    size_t size;
    const char *name; /* NULL is the model's entry: main, forward, or the only function */
    /* Types for parameters, each as "x=f32[batch,3,224,224]". An item of a dict, tuple or list is
     * named by its path, as in "data.positions=f64[n,3]" or "pair.0=int". The type "?" says only
     * that there is such an item. */
    const char *const *shapes;
    size_t shape_count;
    /* Weights that become parameters, after the others, so that they can be trained. */
    const char *const *weights;
    size_t weight_count;
    /* Named values to give as well. The result is then a tuple: the function's own, then these. */
    const char *const *taps;
    size_t tap_count;
    /* For a binding whose lists can change, or whose tensors have a history and a `.grad`. A last
     * parameter, `caller`, describes those, and the result is a tuple of the function's own and of
     * what it has changed. docs/c-api.md has their forms. */
    bool reports_changes;
    /* Inputs that are state, each as "INPUT=OUTPUT": the output is that input in the next call, and
     * None takes its place in the result. A `*` stands for the same text on both sides. Such an
     * input is optional. An argument for it starts the state anew, and at first it is zeros. */
    const char *const *state;
    size_t state_count;
    bool returns_state; /* the result has a copy of each of those outputs, and not None */
    /* Inputs, items or weights by which to differentiate the first floating-point output. The
     * result is then a tuple, which starts with the function's own and ends with a dict:
     *   "jacobian_NAME"  the output's axes, and then the input's
     *   "hessian_NAME"   that of the output's sum
     *   "vjp_NAME"       the gradient, weighted by a further parameter, `cotangent`
     *   "jvp"            the output's tangent, given further parameters `tangent_NAME`
     * Those parameters follow the function's own. One that is left out is all ones. */
    const char *const *jacobians;
    size_t jacobian_count;
    const char *const *hessians;
    size_t hessian_count;
    const char *const *vjp;
    size_t vjp_count;
    const char *const *jvp;
    size_t jvp_count;
    /* Another output to differentiate, named as in `state`; also for irjit_compile's `gradients`.
     * A call then gives that dict, with this output as its last item, "objective". */
    const char *objective;
} irjit_function_options;

/* Compiles nothing yet. Any thread. */
IRJIT_API irjit_error *irjit_function_create(irjit_module *module,
                                             const irjit_function_options *options,
                                             irjit_function **function);
/* Frees the function's code. Exclusive. */
IRJIT_API void irjit_function_destroy(irjit_function *function);

/* A parameter or an output, as declared. Later versions may add fields. */
typedef struct irjit_port {
    const char *name; /* NULL for an output that has none */
    const char *type; /* for people: "f32[batch, 8]" */
    irjit_kind kind;
    irjit_dtype dtype;
    int32_t rank;                  /* -1 if it is not stated */
    bool optional;                 /* a parameter that may be left out */
    const int64_t *sizes;          /* -1 for one that is not fixed */
    const char *const *size_names; /* NULL for one that has no name */
    /* Of a dict, the items that `shapes` names. Of a tuple or list, also those before them. */
    const struct irjit_port *const *items;
    size_t item_count;
    irjit_value *key; /* of an item of a dict: a string or an int */
    const char *next; /* of a parameter that is state: the output that it is tied to */
} irjit_port;

/* Any thread. */
IRJIT_API const char *irjit_function_name(const irjit_function *function);
/* NULL past the last. Any thread. */
IRJIT_API const irjit_port *irjit_function_parameter(const irjit_function *function, size_t index);
/* The parameter of that name, or the item at that path; or NULL. A .pt2 takes each item as a
 * parameter, which is found by its path too. Any thread. */
IRJIT_API const irjit_port *irjit_function_find(const irjit_function *function, const char *name);
/* NULL past the last. With several outputs, a call's result is a tuple. Any thread. */
IRJIT_API const irjit_port *irjit_function_output(const irjit_function *function, size_t index);

typedef struct {
    size_t size;
    /* Tensors to write the result's tensors into, in order, with lists and tuples flattened. Each
     * has its result's dtype and shape, and any strides. A NULL entry gets a new tensor. */
    irjit_value *const *outputs;
    size_t output_count;
    /* Once irjit_cancel has set this flag, the call ends soon with IRJIT_ERROR_CANCELLED. */
    const int32_t *cancel;
    uint64_t seed;      /* of random operators; 0 takes the next of the engine's sequence */
    bool no_grad;       /* record nothing for gradients */
    irjit_state *state; /* of the function's module; NULL is the module's own */
} irjit_call_options;

/* Calls the function, and first compiles it if these arguments need that. A NULL or missing
 * argument takes its default. Tensors that the function writes in place are written. `result` may
 * be NULL; a new tensor in it is contiguous. Any thread, while no other uses a tensor that the call
 * writes. */
IRJIT_API irjit_error *irjit_call(irjit_function *function, irjit_value *const *arguments,
                                  size_t argument_count, const irjit_call_options *options,
                                  irjit_value **result);
/* Sets a flag of irjit_call_options. Any thread, and any signal handler. */
IRJIT_API void irjit_cancel(int32_t *flag);

#define IRJIT_REASON_BYTES 1024

typedef struct {
    size_t size;
    int64_t compilations; /* each is one plan, or one subgraph of an interpreted call */
    int64_t cache_hits;   /* those of them that found their code in the disk cache */
    double compile_seconds;
    int64_t interpreted_calls;
    /* Why the latest of those, on any thread, was interpreted; "" if there was none. It is UTF-8 in
     * the form of an error message, with the place and the source line, cut short if it does not
     * fit. This is the caller's own copy: no later call changes it, and it outlives the engine. */
    char interpreted_reason[IRJIT_REASON_BYTES];
} irjit_statistics;

/* Fills in the totals of all the engine's functions. The caller sets `size`. Any thread. */
IRJIT_API void irjit_engine_statistics(const irjit_engine *engine, irjit_statistics *statistics);

/* ---- Gradients ----
 *
 * A call records itself if an argument requires a gradient and `no_grad` is not set. Its float and
 * complex results then require one too. The gradient of a complex tensor has those of its real and
 * imaginary parts as its own, as in PyTorch. The record shares the tensors that it needs: a
 * backward pass fails if a later call has written one, or the host says that it has. */

/* True makes a float or complex tensor a leaf, unless it requires a gradient already. False cuts it
 * off from the calls that it came from, and drops its gradient. Exclusive. */
IRJIT_API irjit_error *irjit_tensor_set_requires_grad(irjit_value *tensor, bool requires_grad);
/* Any thread. */
IRJIT_API bool irjit_tensor_requires_grad(const irjit_value *tensor);
/* Says that the host has written the tensor's memory since a call recorded it. Any thread. */
IRJIT_API void irjit_tensor_note_write(irjit_value *tensor);
/* From now on a record keeps a copy of the tensor, so that the host may reuse its memory after each
 * call. Exclusive. */
IRJIT_API void irjit_tensor_set_transient(irjit_value *tensor);

typedef struct {
    size_t size;
    bool retain_graph; /* leave the records as they are, for any number of further passes */
    bool create_graph; /* record this pass too, for gradients of gradients; it retains the graph */
    const int32_t *cancel; /* as in irjit_call_options */
} irjit_backward_options;

/* Gives, for each input, the sum over the outputs of seed times d(output)/d(input); or NULL for an
 * input that they do not depend on. A seed has its output's dtype and shape. A NULL seed, or NULL
 * for all, is ones, but a complex output needs one. Any thread; but only one pass can use a record
 * without retaining it. */
IRJIT_API irjit_error *irjit_gradients(irjit_value *const *outputs, irjit_value *const *seeds,
                                       size_t output_count, irjit_value *const *inputs,
                                       size_t input_count, const irjit_backward_options *options,
                                       irjit_value **gradients);
/* The same for every leaf, whose gradient it adds to. Any thread. */
IRJIT_API irjit_error *irjit_backward(irjit_value *const *outputs, irjit_value *const *seeds,
                                      size_t output_count, const irjit_backward_options *options);
/* A handle, which the caller owns, on the sum that irjit_backward has left in a leaf; or NULL.
 * Later passes do not change it. Any thread. */
IRJIT_API irjit_value *irjit_tensor_grad(const irjit_value *tensor);
/* Drops that sum. Any thread. */
IRJIT_API void irjit_tensor_clear_grad(irjit_value *tensor);

/* One kernel call of compiled code. Later versions may add fields. */
typedef struct {
    const char *name;      /* as in dumps and in perf */
    const char *operators; /* the model's operators that it computes */
    const char *source;    /* where the main one is, and the debug texts of all */
    int64_t runs;          /* of the code that holds it */
    double seconds;        /* in all those runs */
    int64_t flops;         /* of one call */
    int64_t bytes;
} irjit_kernel_profile;

/* For an engine made with `profile`: visits, in order, the kernels that have run since the last
 * report. `visit` may be NULL, and must not call into the library. Any thread. */
IRJIT_API irjit_error *irjit_engine_profile(irjit_engine *engine,
                                            void (*visit)(void *context,
                                                          const irjit_kernel_profile *kernel),
                                            void *context);

/* ---- Graphs ----
 *
 * A GRAPH is the body of a function: NODES that call operators, joined by WIRES. All three are
 * borrowed from their module. Functions that change a graph are exclusive on the module, and fail
 * while any irjit_function of it exists. The others may be called from any thread. */

typedef struct irjit_graph irjit_graph;
typedef struct irjit_node irjit_node;
typedef struct irjit_wire irjit_wire;

/* A module with no functions. `name` stands for a file in messages. Any thread. */
IRJIT_API irjit_error *irjit_module_create(irjit_engine *engine, const char *name,
                                           irjit_module **module);
/* A string of IR text with all functions and their constants, which loads as a .ir file. */
IRJIT_API irjit_error *irjit_module_print(const irjit_module *module, irjit_value **text);
/* The graph of a function, or of the entry for NULL. Exclusive. */
IRJIT_API irjit_error *irjit_module_graph(irjit_module *module, const char *name,
                                          irjit_graph **graph);
/* Adds a function with an empty graph. A module's first function is its entry. */
IRJIT_API irjit_error *irjit_graph_create(irjit_module *module, const char *name,
                                          irjit_graph **graph);

/* `type` is like "f32[batch,8]", "Tensor", "int", "float", "bool" or "str"; NULL takes anything. */
IRJIT_API irjit_error *irjit_graph_add_input(irjit_graph *graph, const char *name, const char *type,
                                             irjit_wire **wire);
IRJIT_API irjit_error *irjit_graph_add_output(irjit_graph *graph, irjit_wire *wire);
/* Puts a copy of the value at the start of the graph. `name` may be NULL; a tensor that has one is
 * a weight of the module. */
IRJIT_API irjit_error *irjit_graph_add_constant(irjit_graph *graph, const char *name,
                                                const irjit_value *value, irjit_wire **wire);

typedef struct {
    size_t size;
    const char *debug_text; /* shown in errors, dumps and profiles; it never changes a result */
    const char *name;       /* of the first output */
    const char *type;       /* of the first output, as for an input; NULL leaves it open */
    size_t output_count;    /* 0 is 1. With more, a tuple or list result is unpacked */
    const char *const *keywords; /* the parameters that the last inputs are for */
    size_t keyword_count;
} irjit_node_options;

/* A call of an operator such as "aten::add". It is no part of the graph until it is inserted. */
IRJIT_API irjit_error *irjit_node_create(irjit_graph *graph, const char *operator_name,
                                         irjit_wire *const *inputs, size_t input_count,
                                         const irjit_node_options *options, irjit_node **node);
/* Puts a new node before another, or last for NULL. Its inputs must be defined by then. */
IRJIT_API irjit_error *irjit_graph_insert(irjit_graph *graph, irjit_node *node, irjit_node *before);
/* Inserts a new node that consumes `wire` just after the producer of its last input, and switches
 * the uses of `wire` to its first output: those of `consumers`, or all others if that is NULL.
 * `changed`, unless NULL, gets how many. It fails, and changes nothing, if the node does not
 * consume the wire, if its type does not fit, or if a use would come before its definition. */
IRJIT_API irjit_error *irjit_graph_reroute(irjit_graph *graph, irjit_wire *wire, irjit_node *node,
                                           irjit_node *const *consumers, size_t consumer_count,
                                           size_t *changed);

/* The last wire of that name outside any branch or loop, or NULL. */
IRJIT_API irjit_wire *irjit_graph_find(const irjit_graph *graph, const char *name);
/* The node after `node`, going into branches and loops; the first for NULL; NULL after the last. */
IRJIT_API irjit_node *irjit_graph_next(const irjit_graph *graph, const irjit_node *node);
/* The node whose inputs are the graph's outputs. It can be a consumer for irjit_graph_reroute. */
IRJIT_API irjit_node *irjit_graph_return(const irjit_graph *graph);
IRJIT_API const char *irjit_node_operator(const irjit_node *node);
IRJIT_API const char *irjit_node_debug_text(const irjit_node *node);           /* or NULL */
IRJIT_API irjit_wire *irjit_node_input(const irjit_node *node, size_t index);  /* or NULL */
IRJIT_API irjit_wire *irjit_node_output(const irjit_node *node, size_t index); /* or NULL */
IRJIT_API const char *irjit_wire_name(const irjit_wire *wire);                 /* or NULL */

/* ---- Operators ---- */

/* One overload of an operator. Later versions may add fields. */
typedef struct {
    const char *name;      /* "aten::relu" */
    const char *schema;    /* "aten::relu(Tensor self) -> Tensor" */
    bool compound;         /* it expands to other operators */
    bool overridden;       /* by irjit_operator_override */
    int64_t since_version; /* the first opset with this meaning, for ONNX; or else 0 */
} irjit_operator_info;

/* Visits every overload that the engine knows, sorted by name. Any thread. */
IRJIT_API irjit_error *
irjit_operator_list(irjit_engine *engine,
                    void (*visit)(void *context, const irjit_operator_info *info), void *context);

/* A contiguous tensor, as a kernel sees it. A number is a 0-d i64, f64 or bool. */
typedef struct {
    void *data;
    const int64_t *sizes;
    int32_t rank;
    int32_t dtype; /* an irjit_dtype */
} irjit_operand;

/* Fills the outputs, and returns 0 for success. It may run on several threads at once, and not at
 * all if its results are unused. */
typedef int (*irjit_kernel)(void *context, const irjit_operand *inputs, size_t input_count,
                            const irjit_operand *outputs, size_t output_count);

typedef struct {
    size_t size;
    const char *schema; /* "mine::swish(Tensor x, float beta=1.0) -> Tensor" */
    /* A script that computes it. Beside a kernel, it gives only the results' types and the
     * derivative, and without it each result is like the first tensor. */
    const char *script;
    irjit_kernel kernel;
    void *context;      /* of the kernel; it must last as long as the engine's modules */
    const char *symbol; /* what an object file imports in place of the kernel */
    /* A script with the rule `(grad, result, <the parameters>)`, which gives their gradients. */
    const char *derivative;
} irjit_operator_options;

/* Adds an operator with a script, a kernel or both. Scripts call it as torch.ops.mine.swish. Define
 * it before loading the modules that use it. Any thread. */
IRJIT_API irjit_error *irjit_operator_define(irjit_engine *engine,
                                             const irjit_operator_options *options);
/* Gives a kernel to the compound operator that the schema matches; a name is enough if it has one
 * overload. Fails if nothing matches. Code that is compiled already stays. Any thread. */
IRJIT_API irjit_error *irjit_operator_override(irjit_engine *engine,
                                               const irjit_operator_options *options);

/* ---- Looking inside, and compiling ahead of time ---- */

typedef struct {
    size_t size;
    const char *path;         /* ends in .o, .a or .so; the header goes beside it */
    const char *prefix;       /* of every name; NULL takes it from the path */
    const char *target;       /* a triple; NULL is this machine's */
    const char *cpu;          /* or several, with commas. NULL is this machine's, or the baseline */
    const char *weights_path; /* a side file for the weights; NULL embeds them */
    /* Parameters, their items or weights, for gradients of the sum of the function's `objective`,
     * or else of its first floating-point output. */
    const char *const *gradients;
    size_t gradient_count;
    void (*progress)(void *context, const char *stage);
    void *context;
    bool fortran; /* also write a Fortran module, as a .f90 file beside the header */
    /* Gets a line for each branch that the object leaves out, since a run that takes it fails. */
    void (*warn)(void *context, const char *message);
} irjit_compile_options;

/* Writes the function as an object file and a C header, all files or none. A tensor argument gives
 * only its type, any other is folded in, and a NULL or missing one has its parameter's default, or
 * else its declared type. So has an item that `shapes` names, if it is missing or None. Any thread.
 */
IRJIT_API irjit_error *irjit_compile(irjit_function *function, irjit_value *const *arguments,
                                     size_t argument_count, const irjit_compile_options *options);

/* A string with the function at one stage of irjit_compile: "graph", "dot", "primitives", "fused",
 * "llvm" or "asm"; or "after=PASS", for the graph after that pass of the optimizer. The error for
 * an unknown pass lists them all. The options may be NULL, and need no path. Any thread. */
IRJIT_API irjit_error *irjit_function_dump(irjit_function *function, irjit_value *const *arguments,
                                           size_t argument_count,
                                           const irjit_compile_options *options, const char *stage,
                                           irjit_value **text);

#ifdef __cplusplus
}
#endif

#endif
