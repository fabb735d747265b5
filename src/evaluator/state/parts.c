/* The models that a script loads are not kept with its globals. Once the top level has run, they
 * become the script's `self`, so that they have weights and state as they would on their own. The
 * globals that its functions change go there too, if they are plain data, so that an object keeps
 * them.
 *
 * ROOT_PARTS then lists those of their objects that a global may hold. A call finds the same list
 * in its `self`, and its copy of the globals takes these objects for the snapshot's. */
#include "frontend/parts.h"

#include <string.h>

#include "evaluator/state/state.h"
#include "frontend/script/state.h"
#include "ir/tensor/overlap.h"

typedef struct {
    Evaluator *evaluator;
    Arena *arena; /* the script's */
    Map data;     /* the Datum of each object of a part */
    Map holders;  /* a tensor of a part, by its storage */
    Map is_whole; /* the storages of which that tensor is no mere view */
    Map is_shared;
    ObjectVector shared;
} Gathering;

static void share(Gathering *gathering, Object object) {
    Arena *arena = gathering->evaluator->arena;
    if (map_get(&gathering->is_shared, object_address(object)))
        return;
    map_put(arena, &gathering->is_shared, object_address(object), gathering);
    PUSH(arena, gathering->shared, object);
}

static void refuse_overlapping(const Evaluator *evaluator, const InputTensor *written) {
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        const Tensor *other = evaluator->inputs.items[i].data;
        if (other != written->data && other->buffer == written->data->buffer &&
            tensors_overlap(other, written->data))
            fail(ERROR_UNSUPPORTED, "the top level writes a model's weight that shares its memory "
                                    "with another; do that in a function");
    }
}

/* Of a tensor, or of one part of a complex one. */
static Storage *storage_of(Object tensor, size_t part) {
    return (tensor.kind == OBJECT_COMPLEX ? complex_part(tensor, part) : tensor).tensor->storage;
}

static Tensor *gather_tensor(Gathering *gathering, Object tensor) {
    Evaluator *evaluator = gathering->evaluator;
    bool is_complex = tensor.kind == OBJECT_COMPLEX;
    Object real = is_complex ? call_named(evaluator, "helper::pairs_to_read", &tensor, 1) : tensor;
    Storage *storage = storage_of(tensor, PART_REAL);
    if (map_get(&gathering->holders, storage) || tensor_requires_grad(real))
        fail(ERROR_UNSUPPORTED,
             "the top level leaves a model with a tensor that %s; do that in a function",
             tensor_requires_grad(real) ? "requires a gradient" : "is a view of another");
    for (size_t part = 0; part < PART_COUNT; part++)
        map_put(evaluator->arena, &gathering->holders, storage_of(tensor, part),
                COPY_ARRAY(evaluator->arena, Object, &tensor, 1));
    const InputTensor *input = input_with(evaluator, storage);
    bool is_written = input && (input->was_written || storage->state.content != input->original);
    if (is_written)
        refuse_overlapping(evaluator, input);
    Tensor *data = try_compute(evaluator, read_tensor(evaluator, real));
    bool is_as_loaded =
        input && !is_written && data == (is_complex ? input->data->pairs : input->data);
    if (is_as_loaded || (!is_complex && !tensor.tensor->step))
        map_put(evaluator->arena, &gathering->is_whole, storage, storage);
    if (is_as_loaded)
        return tensor_give(gathering->arena, tensor_retain(input->data));
    data = tensor_give(gathering->arena, tensor_clone(data));
    return is_complex ? tensor_give(gathering->arena, tensor_of_pairs(data)) : data;
}

static Datum gather(Gathering *gathering, Object object, int depth);

static Datum gather_sequence(Gathering *gathering, Object object, int depth) {
    const Object *items;
    Datum datum = datum_to_fill(gathering->evaluator, gathering->arena, object, &items);
    for (size_t i = 0; i < datum.count; i++)
        datum.items[i] = gather(gathering, items[i], depth + 1);
    datum.identity = NEW(gathering->arena, char);
    /* A call may put any submodule in a global. */
    if (object.kind == OBJECT_INSTANCE)
        share(gathering, object);
    return datum;
}

static Datum gather(Gathering *gathering, Object object, int depth) {
    Evaluator *evaluator = gathering->evaluator;
    const void *address = object_address(object);
    const Datum *known = address ? map_get(&gathering->data, address) : NULL;
    if (known)
        return *known;
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "a model's objects are nested more than %d deep", MAX_NESTING);
    if (object.kind == OBJECT_FUNCTION || object.kind > OBJECT_INSTANCE)
        fail(ERROR_UNSUPPORTED, "the top level leaves a model with %s, which it cannot keep",
             object_describe(evaluator, object));
    if (!address || (object.kind == OBJECT_COMPLEX && !is_any_tensor(object)))
        return datum_from_object(evaluator, gathering->arena, object, NULL);
    Datum datum = is_any_tensor(object)
                      ? (Datum){.kind = DATUM_TENSOR, .tensor = gather_tensor(gathering, object)}
                      : gather_sequence(gathering, object, depth);
    map_put(evaluator->arena, &gathering->data, address,
            COPY_ARRAY(evaluator->arena, Datum, &datum, 1));
    return datum;
}

static void share_if_held(void *context, Object object, bool is_first) {
    Gathering *gathering = context;
    const Object *holder =
        object.kind == OBJECT_STORAGE ? map_get(&gathering->holders, object.storage) : NULL;
    if (holder && !map_get(&gathering->is_whole, object.storage))
        fail(ERROR_UNSUPPORTED, "the top level leaves a model with a view of a global; clone it");
    if (holder)
        share(gathering, *holder);
    else if (!is_first && map_get(&gathering->data, object_address(object)))
        share(gathering, object);
}

static void ignore_object(void *context, Object object, bool is_first) {
    (void)context;
    (void)object;
    (void)is_first;
}

typedef struct {
    Object object;
    const char *path;
} Named;

typedef VECTOR(Named) NamedVector;

static void add_items(Arena *arena, NamedVector *queue, Named whole) {
    const SequenceState *state = &whole.object.sequence->state;
    bool has_keys = whole.object.kind == OBJECT_DICT || whole.object.kind == OBJECT_INSTANCE;
    for (size_t i = 0; i < state->count; i += 1 + has_keys) {
        const char *path = has_keys && state->items[i].kind == OBJECT_STRING
                               ? arena_format(arena, "%s.%s", whole.path, state->items[i].string)
                               : arena_format(arena, "%s.%zu", whole.path, i / (1 + has_keys));
        if (has_sequence(state->items[i + has_keys]))
            PUSH(arena, *queue, (Named){state->items[i + has_keys], path});
    }
}

/* The shortest path from a global to each container, such as "pipeline.encoder". */
static Map name_containers(Evaluator *evaluator, const TopLevelPlan *plan) {
    NamedVector queue = {0};
    const Object *cells = evaluator_root(evaluator, ROOT_VARIABLES).sequence->state.items;
    for (size_t i = 0; i < plan->names.count; i++)
        PUSH(evaluator->arena, queue,
             (Named){cells[i].sequence->state.items[CELL_VALUE], plan->names.items[i]});
    Map paths = {0};
    for (size_t i = 0; i < queue.count; i++) {
        Named named = queue.items[i];
        if (!has_sequence(named.object) || map_get(&paths, named.object.sequence) ||
            strlen(named.path) > MAX_NESTING)
            continue;
        map_put(evaluator->arena, &paths, named.object.sequence, named.path);
        add_items(evaluator->arena, &queue, named);
    }
    return paths;
}

typedef struct {
    Arena *arena;
    Map handles;  /* by storage: its only tensor, or the survey itself if it has several */
    Map verdicts; /* by sequence: the survey for one that is plain, and else the sequence */
} Survey;

static void note_handle(void *context, Object object, bool is_first) {
    Survey *survey = context;
    if (is_first && object.kind == OBJECT_TENSOR)
        map_put(survey->arena, &survey->handles, object.tensor->storage,
                map_get(&survey->handles, object.tensor->storage) ? context : object.tensor);
}

/* Whether a Datum says all that there is to the object. */
static bool is_plain(const Gathering *gathering, Survey *survey, Object object, int depth) {
    if (map_get(&gathering->data, object_address(object)))
        return true;
    if (object.kind == OBJECT_TENSOR) {
        const Storage *storage = object.tensor->storage;
        return !tensor_requires_grad(object) && !object.tensor->grad && !storage->strides &&
               !map_get(&gathering->holders, storage) &&
               (!object.tensor->step || map_get(&survey->handles, storage) == object.tensor);
    }
    if (!has_sequence(object))
        return object.kind >= OBJECT_NONE && object.kind <= OBJECT_STRING && !object.member;
    if (map_get(&survey->verdicts, object.sequence))
        return map_get(&survey->verdicts, object.sequence) == survey;
    map_put(survey->arena, &survey->verdicts, object.sequence, object.sequence);
    const char *class_name = object.sequence->class_name;
    if (depth > MAX_NESTING / 2 || object.kind > OBJECT_INSTANCE || object.kind == OBJECT_COMPLEX ||
        enum_value(object) ||
        (depth && class_name &&
         !unit_find_class(gathering->evaluator->mode.call->function->unit, class_name)))
        return false;
    for (size_t i = 0; i < object.sequence->state.count; i++)
        if (!is_plain(gathering, survey, object.sequence->state.items[i], depth + 1))
            return false;
    map_put(survey->arena, &survey->verdicts, object.sequence, survey);
    return true;
}

static void gather_changing_globals(Gathering *gathering, const TopLevelPlan *plan, Datum *self) {
    Evaluator *evaluator = gathering->evaluator;
    Object cells = evaluator_root(evaluator, ROOT_VARIABLES);
    Survey survey = {.arena = evaluator->arena};
    visit_objects(survey.arena, &(Map){0}, cells, note_handle, &survey);
    for (size_t slot = 0; slot < plan->names.count; slot++) {
        Object cell = cells.sequence->state.items[slot];
        if (!find_changer(plan, slot) || !is_plain(gathering, &survey, cell, 0) ||
            !object_same(cell.sequence->state.items[CELL_STATE], object_bool(true)))
            continue;
        Datum datum = gather(gathering, cell, 0);
        Datum *value = &datum.items[CELL_VALUE];
        if (value->kind >= DATUM_BOOL && value->kind <= DATUM_FLOAT)
            *value = hold_number(gathering->arena, *value);
        /* Its weights are named as if there were no cell. */
        static const char *const fields[CELL_COUNT] = {"", "", ""};
        datum.fields = fields;
        add_field(gathering->arena, self, plan->names.items[slot], datum);
        share(gathering, cell);
    }
}

void gather_parts(Evaluator *evaluator, const TopLevelPlan *plan) {
    const PartLoader *loader = evaluator->mode.call->loader;
    Arena *arena = loader->arena;
    Object parts = evaluator_root(evaluator, ROOT_PARTS);
    SequenceState *list = &parts.sequence->state;
    if (!list->count)
        return;
    evaluator->pins++;
    Gathering gathering = {.evaluator = evaluator, .arena = arena};
    Map paths = name_containers(evaluator, plan);
    Datum self = make_module("<script>");
    for (size_t i = 0; i < list->count; i++) {
        const char *path = map_get(&paths, list->items[i].sequence);
        add_field(arena, &self, path ? arena_string(arena, path) : arena_format(arena, "%zu", i),
                  gather(&gathering, list->items[i], 0));
    }
    gather_changing_globals(&gathering, plan, &self);
    Map seen = {0};
    for (size_t i = 0; i < gathering.shared.count; i++)
        visit_objects(evaluator->arena, &seen, gathering.shared.items[i], ignore_object, NULL);
    visit_objects(evaluator->arena, &seen, evaluator_root(evaluator, ROOT_VARIABLES), share_if_held,
                  &gathering);
    size_t count = gathering.shared.count;
    Datum shared = {.kind = DATUM_TUPLE, .items = NEW_ARRAY(arena, Datum, count), .count = count};
    for (size_t i = 0; i < count; i++)
        shared.items[i] = gather(&gathering, gathering.shared.items[i], 0);
    add_field(arena, &self, SHARED_FIELD, shared);
    *list = make_sequence(evaluator, OBJECT_LIST, gathering.shared.items, count).sequence->state;
    adopt_parts(loader, self);
    evaluator->pins--;
}

Map pair_parts(Arena *arena, Evaluator *evaluator, const Snapshot *snapshot) {
    const SequenceState *kept = &evaluator_root(snapshot->evaluator, ROOT_PARTS).sequence->state;
    Map pairs = {0};
    if (!kept->count)
        return pairs;
    Object self = argument_object(evaluator, evaluator->mode.call->self);
    const SequenceState *live = &find_field(evaluator, self, SHARED_FIELD)->sequence->state;
    for (size_t i = 0; i < kept->count; i++) {
        Object old = kept->items[i];
        Object now = live->items[i];
        map_put(arena, &pairs, object_address(old), object_address(now));
        if (now.kind == OBJECT_TENSOR && now.tensor->step)
            fail(ERROR_UNSUPPORTED, "a global holds a tensor of a model that has become a view; "
                                    "read it from the model in the function");
        for (size_t part = 0; is_any_tensor(now) && part < PART_COUNT; part++)
            map_put(arena, &pairs, storage_of(old, part), storage_of(now, part));
    }
    evaluator_root(evaluator, ROOT_PARTS).sequence->state =
        make_sequence(evaluator, OBJECT_LIST, live->items, live->count).sequence->state;
    return pairs;
}

void skip_parts(Arena *arena, const Evaluator *evaluator, Map *seen) {
    const SequenceState *shared = &evaluator_root(evaluator, ROOT_PARTS).sequence->state;
    for (size_t i = 0; i < shared->count; i++) {
        Object object = shared->items[i];
        map_put(arena, seen, object_address(object), (void *)(seen->count + 1));
        for (size_t part = 0; is_any_tensor(object) && part < PART_COUNT; part++)
            if (!map_get(seen, storage_of(object, part)))
                map_put(arena, seen, storage_of(object, part), (void *)(seen->count + 1));
    }
}
