/* Outputs that a host has named: those that are an input's value in the next call, and the one that
 * is differentiated.
 *
 * An output goes by the name of its variable or by its key, by its path from "output", as in
 * "output.1.0", or by its number among all the result's leaves, as in "output_2". */
#include <string.h>

#include "evaluator/state/state.h"

enum { MOST_LISTED_NAMES = 40 };

typedef struct {
    Evaluator *evaluator;
    const Tie *wanted;
    size_t wanted_count;
    Object *found; /* for each that is wanted */
    size_t leaf_count;
    size_t listed_count;
    Text names;
} Search;

typedef struct {
    const char *own; /* or NULL */
    const char *path;
    const char *key; /* in the result itself, or NULL */
} Names;

static bool take_if_named(Search *search, Object output, const char *name) {
    bool is_taken = false;
    for (size_t i = 0; name && i < search->wanted_count; i++) {
        if (search->found[i].kind || strcmp(search->wanted[i].output, name) != 0)
            continue;
        search->found[i] = output;
        is_taken = true;
    }
    return is_taken;
}

static Names names_of_item(Search *search, Names names, Object container, size_t index) {
    Arena *arena = search->evaluator->arena;
    const Sequence *sequence = container.sequence;
    const char *field = sequence->fields ? sequence->fields[index] : NULL;
    int64_t position = (int64_t)index;
    if (container.kind == OBJECT_DICT) {
        Object key = sequence->state.items[index - 1];
        field = key.kind == OBJECT_STRING ? key.string : NULL;
        position = is_integral(key) ? key.size.constant : position / 2;
    }
    const char *key = field ? field : arena_format(arena, "%ld", position);
    return (Names){names.own ? arena_format(arena, "%s.%s", names.own, key) : field,
                   arena_format(arena, "%s.%s", names.path, key),
                   strchr(names.path, '.') ? NULL : field};
}

/* `sources` gave the output's items, if it is not NULL. */
static Object without_wanted(Search *search, Object output, Names names, const Node *sources,
                             int depth) {
    Evaluator *evaluator = search->evaluator;
    bool is_dict = output.kind == OBJECT_DICT && !is_table(output);
    bool is_taken = take_if_named(search, output, names.own);
    is_taken |= take_if_named(search, output, names.path);
    is_taken |= take_if_named(search, output, names.key);
    if ((!is_dict && !is_list_or_tuple(output)) || depth > MAX_NESTING ||
        search->leaf_count > MAX_LIST_LENGTH) {
        const char *numbered = arena_format(evaluator->arena, "output_%zu", search->leaf_count++);
        is_taken |= take_if_named(search, output, numbered);
        if (search->listed_count++ < MOST_LISTED_NAMES)
            text_format(&search->names, "%s%s", search->names.length ? ", " : "",
                        names.own ? names.own : numbered);
        return is_taken ? object_none() : output;
    }
    const SequenceState *state = &output.sequence->state;
    ObjectVector items =
        is_dict ? (ObjectVector){state->items, state->count, 0} : items_of(evaluator, output);
    Object rest = make_sequence(evaluator, output.kind, items.items, items.count);
    rest.sequence->class_name = output.sequence->class_name;
    rest.sequence->fields = output.sequence->fields;
    for (size_t i = is_dict; i < items.count; i += 1 + is_dict) {
        Names inner = names_of_item(search, names, output, i);
        if (!inner.own && sources && sources->input_count == items.count)
            inner.own = sources->inputs[i]->name;
        rest.sequence->state.items[i] =
            without_wanted(search, items.items[i], inner, NULL, depth + 1);
    }
    return is_taken ? object_none() : rest;
}

/* Fills in the search, and gives the result with None in place of what was found. */
static Object search_result(Search *search, Object result) {
    Evaluator *evaluator = search->evaluator;
    const Node *sources = evaluator->mode.call->function->graph->body->end;
    const Value *only = sources->input_count == 1 ? sources->inputs[0] : NULL;
    if (only)
        sources = value_op(only) == PRIM_TupleConstruct ? only->node : NULL;
    search->found = NEW_ARRAY(evaluator->heap, Object, search->wanted_count);
    search->names.arena = evaluator->arena;
    Names names = {only && !sources ? only->name : NULL, "output", NULL};
    return without_wanted(search, result, names, sources, 0);
}

Object take_tied_outputs(Evaluator *evaluator, Object result) {
    const Call *call = evaluator->mode.call;
    Search search = {evaluator, call->ties, .wanted_count = call->tie_count};
    Object rest = search_result(&search, result);
    for (size_t i = 0; i < call->tie_count; i++)
        if (!search.found[i].kind)
            fail(ERROR_INVALID, "there is no output '%s' to be the next '%s'; the outputs are: %s",
                 call->ties[i].output, call->function->parameters[call->ties[i].position].name,
                 search.names.length ? search.names.data : "none");
    evaluator_root(evaluator, ROOT_TIED).sequence->state =
        (SequenceState){.items = search.found, .count = call->tie_count};
    return call->returns_state ? result : rest;
}

Object find_objective(Evaluator *evaluator, Object result) {
    const char *name = evaluator->mode.call->objective;
    Search search = {evaluator, &(Tie){.output = name}, .wanted_count = 1};
    search_result(&search, result);
    Object found = search.found[0];
    if (!found.kind)
        fail(ERROR_INVALID, "there is no output '%s' to differentiate; the outputs are: %s", name,
             search.names.length ? search.names.data : "none");
    if (found.kind != OBJECT_TENSOR || !dtype_is_float(tensor_type(found)->dtype))
        fail(ERROR_INVALID, "the output '%s' is %s, and not a real tensor of floats", name,
             object_describe(evaluator, found));
    return found;
}
