#include "runtime/api/value.h"

#include <string.h>

#include "frontend/tensor_file/tensor_file.h"
#include "runtime/api/engine.h"
#include "runtime/autograd/tape.h"
#include "support/float_state.h"
#include "support/shared.h"

/* Items and text follow the value in its block. */
static irjit_value *allocate_value(irjit_kind kind, size_t extra_bytes) {
    irjit_value *value = memory_allocate_zeroed(sizeof(irjit_value) + extra_bytes);
    atomic_init(&value->references, 1);
    value->kind = kind;
    return value;
}

/* It is not counted. A stream's result has one for each tied output. */
static const irjit_value none = {.kind = IRJIT_NONE};

irjit_value *value_of_integer(irjit_kind kind, int64_t integer) {
    if (kind == IRJIT_NONE)
        return (irjit_value *)&none;
    irjit_value *value = allocate_value(kind, 0);
    value->integer = integer;
    return value;
}

irjit_value *value_of_tensor(Tensor *tensor) {
    Guard guard;
    tensor_guard(&guard, tensor);
    irjit_value *value = allocate_value(IRJIT_TENSOR, 0);
    guard_dismiss(&guard);
    value->tensor = tensor;
    return value;
}

irjit_value *value_of_real(double real) {
    irjit_value *value = value_of_tensor(tensor_create(DTYPE_F64, 0, NULL));
    value->kind = IRJIT_FLOAT;
    *(double *)value->tensor->data = real;
    return value;
}

irjit_value *value_of_string(const char *string) {
    size_t bytes = strlen(string) + 1;
    irjit_value *value = allocate_value(IRJIT_STRING, bytes);
    value->string = memcpy(value + 1, string, bytes);
    return value;
}

irjit_value *value_of_container(irjit_kind kind, size_t count) {
    if (count > MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "a list of %zu items is longer than the limit of %d", count,
             MAX_LIST_LENGTH);
    irjit_value *value = allocate_value(kind, count * sizeof(irjit_value *));
    value->items = (irjit_value **)(value + 1);
    value->count = count;
    value->depth = 1;
    return value;
}

void value_set_item(irjit_value *container, size_t index, irjit_value *item) {
    container->items[index] = item;
    if (item->depth >= container->depth)
        container->depth = item->depth + 1;
    if (container->depth > MAX_NESTING)
        fail(ERROR_LIMIT, "values are nested deeper than the limit of %d", MAX_NESTING);
}

irjit_value *irjit_value_share(irjit_value *value) {
    if (value && value != &none)
        atomic_fetch_add_explicit(&value->references, 1, memory_order_relaxed);
    return value;
}

void irjit_value_destroy(irjit_value *value) {
    if (!value || value == &none || !drops_last_reference(&value->references))
        return;
    for (size_t i = 0; i < value->count; i++)
        irjit_value_destroy(value->items[i]);
    if (value->history.record)
        value_drop_history(value);
    if (value->tensor)
        tensor_release(value->tensor);
    if (value->room) {
        tensor_release(value->room);
        tensor_release(value->window);
    }
    memory_free(value);
}

static void release_value(void *value) {
    irjit_value_destroy(value);
}

void value_guard(Guard *guard, irjit_value *value) {
    guard_push(guard, release_value, value);
}

irjit_value *value_give(Arena *arena, irjit_value *value) {
    arena_defer(arena, release_value, value);
    return value;
}

Tensor *value_require_tensor(const irjit_value *value, const char *name) {
    require_pointer(value, name);
    if (value->kind != IRJIT_TENSOR)
        fail(ERROR_INVALID, "`%s` is not a tensor", name);
    return value->tensor;
}

Datum value_as_datum(Arena *arena, const irjit_value *value) {
    Datum datum = {.kind = (DatumKind)value->kind,
                   .integer = size_constant(value->integer),
                   .real = value->kind == IRJIT_FLOAT ? irjit_value_float(value) : 0,
                   .string = value->string ? arena_string(arena, value->string) : NULL,
                   .tensor = value->kind == IRJIT_TENSOR ? value->tensor : NULL,
                   .items = NEW_ARRAY(arena, Datum, value->count),
                   .count = value->count};
    for (size_t i = 0; i < value->count; i++)
        datum.items[i] = value_as_datum(arena, value->items[i]);
    return datum;
}

typedef struct {
    irjit_value *(*make)(const void *recipe);
    const void *recipe;
    irjit_value **out;
} Making;

static void run_making(void *context) {
    const Making *making = context;
    if (making->out)
        *making->out = NULL;
    /* Making comes first, so that memory which the host hands over is released in any case. */
    irjit_value *value = making->make(making->recipe);
    if (!making->out)
        irjit_value_destroy(value);
    require_pointer(making->out, "value");
    *making->out = value;
}

irjit_error *value_make(const irjit_engine *engine, irjit_value *(*make)(const void *recipe),
                        const void *recipe, irjit_value **out) {
    return engine_enter(engine, run_making, &(Making){make, recipe, out});
}

static irjit_value *make_integer(const void *context) {
    const irjit_value *recipe = context;
    return value_of_integer(recipe->kind, recipe->integer);
}

irjit_error *irjit_none_create(irjit_engine *engine, irjit_value **value) {
    return value_make(engine, make_integer, &(irjit_value){.kind = IRJIT_NONE}, value);
}

irjit_error *irjit_bool_create(irjit_engine *engine, bool truth, irjit_value **value) {
    irjit_value recipe = {.kind = IRJIT_BOOL, .integer = truth};
    return value_make(engine, make_integer, &recipe, value);
}

irjit_error *irjit_int_create(irjit_engine *engine, int64_t number, irjit_value **value) {
    irjit_value recipe = {.kind = IRJIT_INT, .integer = number};
    return value_make(engine, make_integer, &recipe, value);
}

static irjit_value *make_real(const void *number) {
    return value_of_real(*(const double *)number);
}

irjit_error *irjit_float_create(irjit_engine *engine, double number, irjit_value **value) {
    return value_make(engine, make_real, &number, value);
}

static irjit_value *make_string(const void *text) {
    require_pointer(text, "text");
    return value_of_string(text);
}

irjit_error *irjit_string_create(irjit_engine *engine, const char *text, irjit_value **value) {
    return value_make(engine, make_string, text, value);
}

static irjit_value *make_container(const void *context) {
    const irjit_value *recipe = context;
    if (recipe->kind != IRJIT_LIST && recipe->kind != IRJIT_TUPLE && recipe->kind != IRJIT_DICT)
        fail(ERROR_INVALID, "a container is a list, a tuple or a dict");
    if (recipe->kind == IRJIT_DICT && recipe->count % 2)
        fail(ERROR_INVALID, "the items of a dict come in pairs, but there are %zu", recipe->count);
    irjit_value *container = value_of_container(recipe->kind, recipe->count);
    Guard guard;
    value_guard(&guard, container);
    for (size_t i = 0; i < recipe->count; i++) {
        require_pointer(recipe->items ? recipe->items[i] : NULL, "items[i]");
        value_set_item(container, i, irjit_value_share(recipe->items[i]));
    }
    guard_dismiss(&guard);
    return container;
}

irjit_error *irjit_container_create(irjit_engine *engine, irjit_kind kind,
                                    irjit_value *const *items, size_t count, irjit_value **value) {
    irjit_value recipe = {.kind = kind, .items = (irjit_value **)items, .count = count};
    return value_make(engine, make_container, &recipe, value);
}

irjit_kind irjit_value_kind(const irjit_value *value) {
    return value->kind;
}

int64_t irjit_value_int(const irjit_value *value) {
    return value->integer;
}

double irjit_value_float(const irjit_value *value) {
    if (value->kind == IRJIT_FLOAT)
        return *(double *)value->tensor->data;
    FloatScope scope;
    float_scope_enter(&scope);
    volatile double rounded = (double)value->integer; /* so that it is not moved out of the scope */
    float_scope_leave(&scope);
    return rounded;
}

const char *irjit_value_string(const irjit_value *value) {
    return value->string;
}

size_t irjit_value_count(const irjit_value *value) {
    return value->kind == IRJIT_TENSOR ? (size_t)tensor_count(value->tensor) : value->count;
}

irjit_value *irjit_value_item(const irjit_value *value, size_t index) {
    return index < value->count ? value->items[index] : NULL;
}

typedef struct {
    const irjit_value *value;
    const char *path;
} Saving;

static void save_value(void *context) {
    const Saving *saving = context;
    const irjit_value *value = saving->value;
    require_pointer(value, "value");
    require_pointer(saving->path, "path");
    if (value->tensor) {
        tensor_file_write(saving->path, value->tensor);
        return;
    }
    if (value->kind != IRJIT_INT && value->kind != IRJIT_BOOL)
        fail_in_file(ERROR_INVALID, saving->path, "only a tensor or a number can be saved");
    Tensor *tensor = tensor_create(value->kind == IRJIT_INT ? DTYPE_I64 : DTYPE_BOOL, 0, NULL);
    Guard guard;
    tensor_guard(&guard, tensor);
    element_from_integer(tensor->dtype, tensor->data, value->integer);
    tensor_file_write(saving->path, tensor);
    guard_release(&guard);
}

irjit_error *irjit_value_save(const irjit_value *value, const char *path) {
    return engine_enter(NULL, save_value, &(Saving){value, path});
}
