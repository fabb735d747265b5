/* torch.autograd.Function. Its `backward` is a derivative rule that the script wrote.
 *
 * A rule may run long after its call, in another evaluator. So the node holds a copy of all that
 * `backward` can reach, which is the context and some globals, and none of that may change. */
#include <string.h>

#include "evaluator/torch/torch.h"
#include "frontend/script/script.h"
#include "ir/match.h"

static const char context_class[] = "FunctionCtx";
static const char rule_name[] = "helper::function_gradients";

/* The items of the rule's arguments. */
enum { SAVED_INPUTS, SAVED_BACKWARD, SAVED_CONTEXT, SAVED_GLOBALS, SAVED_DTYPE, SAVED_COUNT };

typedef struct {
    Evaluator *evaluator;
    ObjectVector results;
    ValueVector values;
    size_t count;
    bool freezes;
    ObjectVector attributes; /* the tensors that the context holds outside `saved_tensors` */
} Saver;

static Datum save(Saver *saver, Object object, int depth);

static Datum save_sequence_items(Saver *saver, Object object, int depth) {
    Evaluator *evaluator = saver->evaluator;
    const Sequence *sequence = object.sequence;
    const Object *items;
    Datum datum = datum_to_fill(evaluator, evaluator->heap, object, &items);
    for (size_t i = 0; i < datum.count; i++) {
        size_t attribute_count = saver->attributes.count;
        datum.items[i] = save(saver, items[i], depth + 1);
        if (sequence->class_name == context_class && !strcmp(datum.fields[i], "saved_tensors"))
            saver->attributes.count = attribute_count;
    }
    if (saver->freezes && object.kind != OBJECT_TUPLE && sequence->class_name != context_class)
        freeze_object(evaluator, object);
    return datum;
}

/* What no host passes is a placeholder of the kind DATUM_MISSING, whose type says what it is. */
static Datum save(Saver *saver, Object object, int depth) {
    Evaluator *evaluator = saver->evaluator;
    if (depth > MAX_NESTING || ++saver->count > MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "what 'backward' can reach is too large, or holds itself");
    if (saver->freezes && object.kind == OBJECT_TENSOR)
        PUSH(evaluator->heap, saver->attributes, object);
    for (size_t i = 0; object.kind == OBJECT_TENSOR && i < saver->results.count; i++)
        if (object_same(object, saver->results.items[i]))
            return (Datum){.type = tensor_type(object), .slot = i};
    if (object.kind == OBJECT_OPTION)
        return (Datum){.type = type_of_kind(object.option.kind),
                       .integer = size_constant(object.option.code)};
    bool is_function = object.kind == OBJECT_FUNCTION;
    if (is_function && !object.callable->closure && !object.callable->held)
        return (Datum){.type = type_of_kind(TYPE_ANY),
                       .identity = object.callable->function,
                       .slot = object.callable->op};
    if (is_function || object.member || enum_value(object) || is_generator(object))
        fail(ERROR_UNSUPPORTED,
             "'backward' cannot get a closure, a bound method, a generator or a member of an "
             "enumeration from ctx or from a global; give it plain values");
    bool has_items = is_list_or_tuple(object) || object.kind == OBJECT_DICT ||
                     (object.kind == OBJECT_INSTANCE && !is_wide_int(object));
    return has_items ? save_sequence_items(saver, object, depth)
                     : datum_from_object(evaluator, evaluator->heap, object, &saver->values);
}

static Object restore(Evaluator *evaluator, const Datum *datum, void *context) {
    const Node *node = context;
    if (datum->kind != DATUM_MISSING)
        return placeholder_object(evaluator, datum, node->inputs[node->output_count + datum->slot]);
    if (datum->type->kind == TYPE_TENSOR)
        return make_tensor(evaluator, node->outputs[datum->slot]);
    if (datum->type->kind == TYPE_ANY)
        return make_callable(evaluator,
                             (Callable){.function = datum->identity, .op = (Symbol)datum->slot});
    return object_option((Option){datum->type->kind, (int)datum->integer.constant});
}

static void require_constant_global(const TopLevelPlan *plan, size_t slot) {
    const char *changer = find_changer(plan, slot);
    if (changer)
        fail(ERROR_UNSUPPORTED,
             "'backward' uses the global '%s', which '%s' may change; pass its value through ctx",
             plan->names.items[slot], changer);
}

static void add_globals(Evaluator *evaluator, const Block *block, Object globals) {
    const TopLevelPlan *plan = evaluator->mode.call->globals->plan;
    const SequenceState *cells = &evaluator_root(evaluator, ROOT_VARIABLES).sequence->state;
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            add_globals(evaluator, node->blocks[i], globals);
        size_t slot =
            node->op == PRIM_Variable ? slot_named(plan, node_string(node, ATTR_name)) : NO_SLOT;
        if (slot >= cells->count || !has_sequence(cells->items[slot]))
            continue;
        require_constant_global(plan, slot);
        const Object *cell = cells->items[slot].sequence->state.items;
        if (object_same(cell[CELL_STATE], object_bool(true)))
            set_entry(evaluator, globals, object_string(plan->names.items[slot]), cell[CELL_VALUE]);
    }
}

/* A dict of the globals that the function names, itself or through other functions. */
static Object globals_of(Evaluator *evaluator, const Function *function) {
    if (evaluator->saved_globals.kind)
        return evaluator->saved_globals;
    Object globals = make_sequence(evaluator, OBJECT_DICT, NULL, 0);
    if (!function || !evaluator->mode.call->globals)
        return globals;
    FunctionVector functions = mentioned_functions(evaluator->heap, function);
    for (size_t i = 0; i < functions.count; i++)
        add_globals(evaluator, functions.items[i]->graph->body, globals);
    return globals;
}

NATIVE(function_context) {
    return make_of_class(evaluator, OBJECT_INSTANCE, context_class, NULL, 0);
}

/* The arguments are the tensors that `forward` gave, its inputs, `backward` and the context. */
NATIVE(with_backward) {
    Saver saver = {.evaluator = evaluator};
    ObjectVector results = items_of(evaluator, arguments[0]);
    Datum *saved = NEW_ARRAY(evaluator->heap, Datum, SAVED_COUNT);
    saved[SAVED_INPUTS] = save(&saver, arguments[1], 0);
    saved[SAVED_BACKWARD] = save(&saver, arguments[2], 0);
    saved[SAVED_GLOBALS] = save(&saver, globals_of(evaluator, saved[SAVED_BACKWARD].identity), 0);
    saved[SAVED_DTYPE] =
        (Datum){.kind = DATUM_STRING, .string = dtype_name(default_dtype(evaluator))};
    saver.results = results;
    saver.freezes = true;
    saved[SAVED_CONTEXT] = save(&saver, arguments[3], 0);

    CustomRule *rule = NEW(evaluator->heap, CustomRule);
    *rule = (CustomRule){.op = symbol_intern(rule_name),
                         .arguments = {.kind = DATUM_TUPLE, .items = saved, .count = SAVED_COUNT}};
    ValueVector values = {0};
    for (size_t i = 0; i < results.count; i++)
        PUSH(evaluator->heap, values, natural_value(evaluator, results.items[i]));
    const Node *node = build_custom_gradient(&evaluator->builder, rule, values, saver.values);
    Object linked = make_sequence(evaluator, OBJECT_LIST, NULL, results.count);
    for (size_t i = 0; i < results.count; i++) {
        Object tensor = make_tensor(evaluator, node->outputs[i]);
        preserve_strides(evaluator, tensor.tensor->storage, results.items[i]);
        link_as_shared(evaluator, tensor.tensor->storage, results.items[i].tensor->storage);
        linked.sequence->state.items[i] = tensor;
        for (size_t j = 0; j < saver.attributes.count; j++)
            if (object_same(saver.attributes.items[j], results.items[i]))
                watch_writes(evaluator, tensor, values.items[i]);
    }
    /* PyTorch checks no version of an attribute, so its `backward` would see a later write. */
    for (size_t i = 0; i < saver.attributes.count; i++) {
        Object tensor = saver.attributes.items[i];
        watch_writes(evaluator, tensor, tensor.tensor->storage->state.content);
    }
    return linked;
}

typedef struct {
    Object object;
    const Value *content;
    ObjectVector items;
} Watched;

typedef struct {
    Evaluator *evaluator;
    Object arguments[SAVED_GLOBALS + 1];
    VECTOR(Watched) watched;
    Object gradients;
} BackwardCall;

static void watch(void *context, Object object, bool is_first) {
    BackwardCall *call = context;
    Arena *heap = call->evaluator->heap;
    Watched watched = {.object = object};
    if (object.kind == OBJECT_STORAGE)
        watched.content = object.storage->state.content;
    if (has_sequence(object)) {
        const SequenceState *state = &object.sequence->state;
        watched.items.count = state->count;
        watched.items.items = COPY_ARRAY(heap, Object, state->items, state->count);
    }
    if (is_first)
        PUSH(heap, call->watched, watched);
}

static bool has_changed(const Watched *watched) {
    if (!has_sequence(watched->object))
        return watched->content && watched->content != watched->object.storage->state.content;
    const SequenceState *state = &watched->object.sequence->state;
    bool differs = state->count != watched->items.count || state->rows;
    for (size_t i = 0; !differs && i < state->count; i++)
        differs = !object_same(state->items[i], watched->items.items[i]);
    return differs;
}

static void run_backward(void *context) {
    BackwardCall *call = context;
    Evaluator *evaluator = call->evaluator;
    visit_objects(evaluator->heap, &(Map){0}, call->arguments[SAVED_CONTEXT], watch, call);
    Size draws = random_use(evaluator).draws;
    call->gradients = call_named(evaluator, rule_name, call->arguments, SAVED_GLOBALS + 1);
    if (!size_equal(draws, random_use(evaluator).draws))
        fail(ERROR_UNSUPPORTED,
             "'backward' cannot draw random numbers; draw them in 'forward', and save them in ctx");
    for (size_t i = 0; i < call->watched.count; i++)
        if (has_changed(&call->watched.items[i]))
            fail(ERROR_UNSUPPORTED, "'backward' cannot change what ctx holds; change a copy");
}

/* Whether the node is linear in its inputs that are in the set, given that there is one. */
static bool keeps_linear(const Node *node, const Map *linear) {
    size_t count = 0;
    bool rest_is_zero = true;
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (map_get(linear, input))
            count++;
        else if (dtype_is_float(input->type->dtype))
            rest_is_zero &= is_filled_with(input, 0);
    }
    Symbol op = node->op;
    if (op == PRIM_mul || op == PRIM_matmul || op == PRIM_conv || op == PRIM_div)
        return count == 1 && (op != PRIM_div || map_get(linear, node->inputs[0]));
    if (op == PRIM_reduce || op == PRIM_scan || op == PRIM_scatter)
        return rest_is_zero && (node_int(node, ATTR_combine) == COMBINE_SUM ||
                                node_int(node, ATTR_combine) == COMBINE_REPLACE);
    if (op == PRIM_fft)
        return rest_is_zero;
    if (op == PRIM_cast)
        return dtype_is_float(node->outputs[0]->type->dtype);
    PrimitiveClass group = primitive_find(op)->group;
    return group == CLASS_MARKER ||
           (rest_is_zero && (group == CLASS_INDEX_MAP || group == CLASS_INDEXED || op == PRIM_add ||
                             op == PRIM_sub || op == PRIM_neg || op == PRIM_select));
}

static bool is_linear_in_seeds(Evaluator *evaluator, const Node *first, ValueVector seeds) {
    Map linear = {0};
    for (size_t i = 0; i < seeds.count; i++)
        map_put(evaluator->heap, &linear, seeds.items[i], seeds.items[i]);
    for (const Node *node = first; node != evaluator->builder.before; node = node->next) {
        ValueSet operands = {.arena = evaluator->heap};
        node_visit_operands(node, value_set_add, &operands);
        bool depends = false;
        for (size_t i = 0; i < operands.values.count; i++)
            depends |= map_get(&linear, operands.values.items[i]) != NULL;
        if (depends && !keeps_linear(node, &linear))
            return false;
        for (size_t i = 0; depends && i < node->output_count; i++)
            map_put(evaluator->heap, &linear, node->outputs[i], node->outputs[i]);
    }
    return true;
}

/* Puts zeros in place of None, unless the context says not to. Gives the seeds that are floats. */
static ValueVector fill_seeds(Evaluator *evaluator, const Node *node, Object context,
                              Object seeds) {
    const Object *flag = find_field(evaluator, context, "materialize_grads");
    bool fills = !flag || known_size(evaluator, truth(evaluator, *flag));
    ValueVector floats = {0};
    for (size_t i = 0; i < node->output_count; i++) {
        Object *seed = &seeds.sequence->state.items[i];
        const Type *type = node->outputs[i]->type;
        if (seed->kind == OBJECT_NONE && fills)
            *seed = make_tensor(evaluator, build_filled(&evaluator->builder, type, 0));
        if (seed->kind == OBJECT_TENSOR && dtype_is_float(type->dtype))
            PUSH(evaluator->heap, floats, read_tensor(evaluator, *seed));
    }
    return floats;
}

bool is_function_rule(const CustomRule *rule) {
    return rule->op == symbol_intern(rule_name);
}

Object call_backward(Evaluator *evaluator, const Node *node, Object seeds) {
    const Datum *saved = ((const CustomRule *)node_pointer(node, ATTR_rule))->arguments.items;
    BackwardCall call = {.evaluator = evaluator};
    for (size_t i = 0; i < SAVED_GLOBALS; i++)
        call.arguments[i] = object_from_datum(evaluator, &saved[i], restore, (void *)node);
    ValueVector given = fill_seeds(evaluator, node, call.arguments[SAVED_CONTEXT], seeds);
    call.arguments[SAVED_GLOBALS] = seeds;
    Object globals = object_from_datum(evaluator, &saved[SAVED_GLOBALS], restore, (void *)node);

    const Mode mode = evaluator->mode;
    const Settings settings = evaluator->settings;
    const Object outer_globals = evaluator->saved_globals;
    /* Methods are found through the call. No interpreter stands behind this one. */
    const Call own = {.registry = evaluator->registry,
                      .function = saved[SAVED_BACKWARD].identity,
                      .is_ahead_of_time = true};
    if (!mode.call && own.function) {
        evaluator->mode.call = &own;
        evaluator->settings.default_dtype = saved[SAVED_DTYPE].string;
    }
    /* The backward pass of a native loop or branch has no values to decide by. */
    if (evaluator->builder.block != evaluator->graph->body && !evaluator->speculation)
        evaluator->mode = (Mode){.call = evaluator->mode.call};
    evaluator->saved_globals = globals;
    const Builder *builder = &evaluator->builder;
    const Node *last = builder->before ? builder->before->previous : builder->block->last;
    Error *error = attempt(run_backward, &call);
    evaluator->mode = mode;
    evaluator->settings = settings;
    evaluator->saved_globals = outer_globals;
    if (error)
        fail_with(debug_locate(error, evaluator->builder.debug));
    /* Where the forward pass is repeated for the next order, each copy gets a part of the seed. */
    bool is_repeated = !mode.call || builder->block != evaluator->graph->body;
    if (is_repeated && builder->tracks_gradients &&
        !is_linear_in_seeds(evaluator, last ? last->next : builder->block->first, given))
        call.gradients = call_named(evaluator, "helper::without_next_order", &call.gradients, 1);
    return make_sequence(evaluator, OBJECT_TUPLE, &call.gradients, 1);
}

const Native custom_function_natives[] = {
    {"prim::function_context", "", function_context},
    {"prim::with_backward", "QQAA", with_backward},
    {0},
};
