/* Makes an evaluator, which is where the lower layers get their hooks. */
#include "evaluator/control/control.h"

Evaluator *evaluator_create(Arena *arena, Registry *registry, Graph *graph, Mode mode) {
    static const Hooks hooks = {call_operator, call_object};
    Evaluator *evaluator = NEW(arena, Evaluator);
    evaluator->mode = mode;
    evaluator->hooks = &hooks;
    evaluator->arena = arena;
    evaluator->registry = registry;
    evaluator->builder.tracks_gradients = true;
    evaluator_use_graph(evaluator, graph);
    Object roots[ROOT_COUNT];
    for (int i = 0; i < ROOT_COUNT; i++)
        roots[i] = make_sequence(evaluator, i == ROOT_GLOBALS ? OBJECT_DICT : OBJECT_LIST, NULL, 0);
    roots[ROOT_RANDOM] = make_stream(evaluator);
    evaluator->roots = make_sequence(evaluator, OBJECT_TUPLE, roots, ROOT_COUNT);
    return evaluator;
}

static DerivativeRules open_rules(Arena *arena, Registry *registry, Graph *graph) {
    Evaluator *evaluator = evaluator_create(arena, registry, graph, (Mode){0});
    /* The caller edits the graph between rules, which sharing could not follow. */
    evaluator->builder.shared = NULL;
    return (DerivativeRules){&evaluator->builder, apply_derivative_rule, evaluator};
}

RuleSource library_rules(Registry *registry) {
    return (RuleSource){open_rules, registry};
}

static void release_generation(void *generation) {
    arena_destroy(*(Arena **)generation);
}

Evaluator *interpreter_create(Arena *arena, const Call *call, const Interpreter *interpreter) {
    Arena **generation = NEW(arena, Arena *);
    arena_defer(arena, release_generation, (void *)generation);
    *generation = arena_create();
    Evaluator *evaluator = evaluator_create(arena, call->registry, graph_create(*generation),
                                            (Mode){call, interpreter, NULL});
    evaluator->generation = generation;
    return evaluator;
}
