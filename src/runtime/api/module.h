/* A loaded model, with its weights by name and the caches that its functions share. */
#pragma once

#include "frontend/model.h"
#include "ir/print.h"
#include "runtime/api/engine.h"

/* A weight is a graph's constant, a field under the model's `self`, or else from a file of weights,
 * and then bound to the parameters of its name. */
typedef struct Weight {
    const char *name;
    irjit_value *value; /* as it was loaded */
    const Value *constant;
    const Datum *field;
    atomic_size_t state_number; /* counted from 1, once a call has written it; see stream.h */
    irjit_value *_Atomic shown; /* its tensor in the module's own state, if the host has asked */
    /* Once weights that overlap are written: the one that covers them all, and holds their state.
     */
    const struct Weight *_Atomic base;
} Weight;

struct irjit_module {
    Shared shared;
    irjit_engine *engine;
    const char *path;
    Model model;
    VECTOR(const Weight *) weights;
    Map weights_by_name;
    Map lacking_dtypes; /* by name, of the tensors in files of weights that could not be read */
    ConstantPool *constants;
    struct SubgraphCache *subgraphs;
    irjit_state *state;             /* of calls that name none */
    VECTOR(const Weight *) written; /* by calls, which take them from a state */
    atomic_size_t written_count;
    Map ties; /* for each name of an input that is state: a Weight that has only a number */
    size_t state_numbers;
    /* For a model that has a `self`, as in a Call. Each gets a state when `lost` is first written.
     */
    Weight lost;
    Weight changes;
    struct Globals *globals;          /* of a script, or NULL */
    atomic_bool has_changing_globals; /* calls that use any then take them from a state */
    /* Once a script has set a seed, the module's calls draw from this stream, and not the engine's.
     */
    atomic_bool is_seeded;
    _Atomic int64_t stream;
    pthread_mutex_t state_lock; /* over the arena, `written`, `ties` and the shared globals */
    atomic_int function_count;  /* of those that live; their graphs cannot be edited */
    atomic_uint_fast64_t function_serials;
    atomic_int user_count; /* those functions, and the host */
};

/* The function of that name, or the entry for NULL. Fails, and lists the choices, if there is none.
 */
Function *module_find_function(const irjit_module *module, const char *name);
/* Adds a weight for the tensor, unless there is one of that name. */
void module_add_weight(irjit_module *module, Weight weight, Tensor *tensor);
/* The weight that was loaded as this tensor, or NULL. */
const Weight *module_weight_of(const irjit_module *module, const Tensor *tensor);
size_t module_weight_bytes(const irjit_module *module);
/* Whether the function takes the model's `self` first. */
bool module_has_method(const irjit_module *module, const Function *function);
/* The whole module as IR text, which has `entry` for its entry when it is read, unless that is
 * NULL. */
void module_print(Text *text, const irjit_module *module, const Function *entry,
                  PrintOptions options);
