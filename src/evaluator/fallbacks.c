/* An object file has no guards, so `irc compile` starts at the rung that asks least of the host,
 * and has no call whose numbers it could fix. The JIT checks each call against its plan, so it
 * starts where `irc compile` ends. */
#include "evaluator/fallbacks.h"

#include <string.h>

#include "evaluator/value/choice.h"
#include "evaluator/value/remedies.h"
#include "ir/range.h"
#include "support/memory.h"

static const Assumptions rungs[] = {
    {0},
    {.ints_are_sizes = true},
    {.excludes_empty = true},
    {.ints_are_sizes = true, .excludes_empty = true},
    {.fixes_numbers = true},
};

enum { SHARED_RUNG = 3 }; /* the last of `irc compile`, and the first of the JIT */

const char *message_with_remark(Arena *arena, const Error *error, const char *remark) {
    int length = (int)strcspn(error->message, "\n");
    return arena_format(arena, "%.*s; %s%s", length, error->message, remark,
                        error->message + length);
}

/* Leaves it to the interpreter to find out what the call really does. */
static const Error *as_dynamic(Arena *arena, const Error *error, const char *remark) {
    Error dynamic = {ERROR_DYNAMIC, error->located, message_with_remark(arena, error, remark)};
    return COPY_ARRAY(arena, Error, &dynamic, 1);
}

static void run_specializer(void *context) {
    Candidate *candidate = context;
    specialize(&candidate->call, &candidate->specialization);
}

static const Error *try_once(Arena *arena, Candidate *candidate) {
    Error *error = attempt(run_specializer, candidate);
    if (!error)
        return NULL;
    if (!is_recoverable(error))
        fail_with(error);
    arena_defer(arena, error_release, error);
    Remedies *remedies = candidate->call.remedies;
    if (remedies && remedies->proposal.message &&
        !strcmp(remedies->proposal.message, error->message))
        add_remedy(remedies, remedies->proposal.set, remedies->proposal.node);
    if (candidate->specialization.failed_after_changes)
        return as_dynamic(arena, error, "the globals that were changed before this must last");
    return error;
}

/* If the first try had to assume the kind of a value, a second one branches on that kind. */
static const Error *try_with_splits(Arena *arena, Candidate *candidate) {
    KindUses *uses = NEW(arena, KindUses);
    uses->arena = arena;
    candidate->call.kind_uses = uses;
    Candidate split = *candidate;
    const Graph *graph = candidate->specialization.graph;
    size_t parameter_variables = graph->variables.count;
    const Error *error = try_once(arena, candidate);
    if (!candidate->specialization.has_assumptions)
        return error;
    uses->splits = true;
    split.specialization.graph = graph_create_like(graph->arena, graph);
    split.specialization.graph->variables.count = parameter_variables;
    bool is_jit = !candidate->call.is_ahead_of_time;
    /* The JIT can interpret after a failed check, so its extra code must spare all the checks. */
    if (!try_once(arena, &split) && (error || !is_jit || !split.specialization.has_assumptions)) {
        *candidate = split;
        return NULL;
    }
    if (error && error->kind == ERROR_INVALID && is_jit)
        return as_dynamic(arena, error, "this may depend on the type of a value that data decides");
    return error;
}

/* Whether all of its memory can be planned before a run. */
static bool is_bounded(const Block *block) {
    Size bound;
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->output_count; i++)
            for (int axis = 0; axis < node->outputs[i]->type->rank; axis++)
                if (!size_upper_bound(block->graph->arena, block->graph,
                                      node->outputs[i]->type->sizes[axis], &bound))
                    return false;
        for (size_t i = 0; i < node->block_count; i++)
            if (!is_bounded(node->blocks[i]))
                return false;
    }
    return true;
}

/* What holds for one climb of the ladder. */
typedef struct {
    JoinMode joins;
    Remedies *remedies;
    bool wants_measuring; /* on some rung */
} Ascent;

/* Returns false if the client skips the rung. */
static bool try_rung(Arena *arena, const FallbackClient *client, Assumptions rung, Ascent *ascent,
                     Candidate *candidate, const Error **error) {
    Remedies *remedies = ascent->remedies;
    do {
        if (remedies) {
            remedies->has_grown = false;
            remedies->proposal.message = NULL;
        }
        *candidate = (Candidate){0};
        if (!client->begin(client->context, rung, candidate))
            return false;
        candidate->call.is_ahead_of_time = client->is_ahead_of_time;
        candidate->call.joins = ascent->joins;
        candidate->call.remedies = remedies;
        *error = try_with_splits(arena, candidate);
        ascent->wants_measuring |= candidate->specialization.wants_measuring;
    } while (*error && (client->revise(client->context, candidate, *error) ||
                        (remedies && remedies->has_grown)));
    return true;
}

/* If all rungs fail, the outcome is that of the inputs as the user gave them: the first rung of
 * `irc compile`, and the last of the JIT. */
static const Error *climb(Arena *arena, const FallbackClient *client, Ascent *ascent,
                          Candidate *out) {
    bool is_jit = !client->is_ahead_of_time;
    size_t end = is_jit ? COUNT_OF(rungs) : SHARED_RUNG + 1;
    const Error *outcome = NULL;
    bool has_graph = false;
    for (size_t i = is_jit ? SHARED_RUNG : 0; i < end; i++) {
        /* A bound on memory is not worth refusing empty tensors. */
        if (has_graph && rungs[i].excludes_empty)
            break;
        Candidate candidate;
        const Error *error;
        if (!try_rung(arena, client, rungs[i], ascent, &candidate, &error))
            continue;
        bool is_final = !error && (is_jit || is_bounded(candidate.specialization.graph->body));
        if (is_final || (!has_graph && (!error || !outcome || is_jit))) {
            *out = candidate;
            outcome = error;
            has_graph = !error;
        }
        if (is_final)
            break;
    }
    return outcome;
}

/* A climb with larger joins may cause errors of its own, which the interpreter would not meet. */
static const Error *climb_again(Arena *arena, const FallbackClient *client, Ascent *ascent,
                                const Error *before, Candidate *out) {
    const Error *error = climb(arena, client, ascent, out);
    return !client->is_ahead_of_time && error && error->kind != ERROR_DYNAMIC ? before : error;
}

static bool have_same_place(const Error *a, const Error *b) {
    const char *cause = strstr(a->message, "error: ");
    return cause && !strncmp(a->message, b->message, (size_t)(cause - a->message));
}

/* An error that the remedies have not got past is plainer as it was first met. */
static const Error *climb_with_remedies(Arena *arena, const FallbackClient *client,
                                        const Error *before, Candidate *out) {
    Remedies *remedies = NEW(arena, Remedies);
    remedies->arena = arena;
    Candidate remedied;
    Ascent ascent = {.joins = JOINS_MEASURED, .remedies = remedies};
    const Error *error = climb(arena, client, &ascent, &remedied);
    bool has_any =
        remedies->duplicating.count || remedies->omitting.count || remedies->tables.count;
    if (error && (!has_any || (have_same_place(error, before) && !remedies->tables.count)))
        return before;
    *out = remedied;
    return error;
}

static bool tracks_gradients(const Graph *graph) {
    for (size_t i = 0; i < graph->body->parameter_count; i++)
        if (graph->body->parameters[i]->requires_grad)
            return true;
    return false;
}

/* A loop in which a tensor grows has been unrolled, for one length. Padded, it may serve them all.
 * Its gradient would keep the padding of every iteration, though. */
static const Error *try_to_open_lengths(Arena *arena, const FallbackClient *client,
                                        Candidate *out) {
    const Specialization *found = &out->specialization;
    if (!found->fixed_lengths.count || !found->wants_padding || tracks_gradients(found->graph))
        return NULL;
    const Error *error = NULL;
    if (try_rung(arena, client, rungs[SHARED_RUNG], &(Ascent){.joins = JOINS_PADDED}, out,
                 &error) &&
        !error && !found->fixed_lengths.count)
        return NULL;
    return climb(arena, client, &(Ascent){.joins = JOINS_EXACT}, out);
}

const Error *specialize_with_fallbacks(Arena *arena, const FallbackClient *client, Candidate *out) {
    bool is_jit = !client->is_ahead_of_time;
    Ascent ascent = {.joins = JOINS_EXACT};
    const Error *error = climb(arena, client, &ascent, out);
    if (!error && is_jit)
        return try_to_open_lengths(arena, client, out);
    if (error && out->specialization.wants_padding && (!is_jit || error->kind == ERROR_DYNAMIC)) {
        ascent.joins = JOINS_PADDED;
        error = climb_again(arena, client, &ascent, error, out);
    }
    if (error && error->kind == ERROR_DYNAMIC && ascent.wants_measuring) {
        ascent.joins = JOINS_MEASURED;
        error = climb_again(arena, client, &ascent, error, out);
    }
    if (error && error->kind == ERROR_DYNAMIC && !is_jit)
        error = climb_with_remedies(arena, client, error, out);
    return error;
}
