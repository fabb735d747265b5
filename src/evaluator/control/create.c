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
    Object roots[ROOT_COUNT] = {
        [ROOT_GLOBALS] = make_sequence(evaluator, OBJECT_DICT, NULL, 0),
        [ROOT_WEIGHTS] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_TAPS] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_LEAVES] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_RANDOM] = make_stream(evaluator),
        [ROOT_VARIABLES] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_LOADED] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_CALLER] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
    };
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
