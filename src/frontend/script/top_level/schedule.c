/* Which of the top level's statements must run before which, and before each function.
 *
 * A statement runs after those that made what it reads. Statements are run only when a function
 * first needs them, so one that changes a global also runs after all earlier ones that use it,
 * unless no function will ever need those. A function counts as a last statement. */
#include <string.h>

#include "frontend/script/lower.h"
#include "frontend/script/top_level/top_level.h"

typedef struct Step Step;
typedef VECTOR(Step *) StepVector;

struct Step {
    const Syntax *syntax;
    const char *function; /* NULL for a statement */
    Effects effects;
    StepVector after;
    bool is_needed;
    int64_t number; /* among the statements that are needed */
};

/* A variable, or the contents of a class of aliases. */
typedef struct {
    StepVector makers; /* those whose work it may still hold */
    StepVector users;  /* the last needed writer, and the needed readers since */
} Resource;

typedef struct {
    const TopLevel *top;
    Arena *arena;
    StepVector steps;
    Map variables;
    Map contents;
} Schedule;

static Resource *resource(Schedule *schedule, const char *name, bool is_content) {
    Map *resources = is_content ? &schedule->contents : &schedule->variables;
    name = is_content ? alias_class(schedule->top->analysis, name) : name;
    return map_ensure_string(schedule->arena, resources, name, sizeof(Resource));
}

static void run_after(Schedule *schedule, Step *step, StepVector earlier) {
    for (size_t i = 0; i < earlier.count; i++)
        if (earlier.items[i] != step)
            PUSH(schedule->arena, step->after, earlier.items[i]);
}

static bool has_name(NameVector names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (!strcmp(names.items[i], name))
            return true;
    return false;
}

static NameVector without(Arena *arena, NameVector names, const char *states) {
    NameVector rest = {0};
    for (size_t i = 0; i < names.count; i++)
        if (!is_state(names.items[i]) || !strstr(states, names.items[i]))
            PUSH(arena, rest, names.items[i]);
    return rest;
}

static bool uses_variables(const Effects *effects) {
    for (size_t i = 0; i < effects->reads.count + effects->binds.count; i++)
        if (!is_state(i < effects->reads.count ? effects->reads.items[i]
                                               : effects->binds.items[i - effects->reads.count]))
            return true;
    return false;
}

/* A call has a random stream and a gradient mode of its own. It takes only a seed from here. */
static void add_step(Schedule *schedule, const Syntax *syntax, const char *function) {
    Arena *arena = schedule->arena;
    Effects effects = effects_of(schedule->top->analysis, syntax);
    PUSH(arena, effects.reads, STATE_EVERYTHING);
    if (!function)
        PUSH(arena, effects.reads, STATE_GRAD_MODE);
    if (function && has_name(effects.changes, STATE_RANDOM))
        PUSH(arena, effects.reads, STATE_SEED);
    if (function && uses_variables(&effects))
        PUSH(arena, effects.reads, STATE_MODELS);
    if (function)
        effects.changes =
            without(arena, effects.changes,
                    STATE_RANDOM STATE_SEED STATE_GRAD_MODE STATE_LEAVES STATE_MODELS);
    if (has_name(effects.binds, STATE_GRADIENTS))
        PUSH(arena, effects.reads, STATE_GRADIENTS);
    Step step = {.syntax = syntax, .function = function, .effects = effects, .is_needed = function};
    PUSH(arena, schedule->steps, COPY_ARRAY(arena, Step, &step, 1));
}

/* Without a global that requires a gradient, no gradient lasts. */
static void drop_gradients(Schedule *schedule) {
    for (size_t i = 0; i < schedule->steps.count; i++)
        if (has_name(schedule->steps.items[i]->effects.changes, STATE_LEAVES) &&
            uses_variables(&schedule->steps.items[i]->effects))
            return;
    for (size_t i = 0; i < schedule->steps.count; i++) {
        Effects *effects = &schedule->steps.items[i]->effects;
        effects->reads = without(schedule->arena, effects->reads, STATE_GRADIENTS);
        effects->binds = without(schedule->arena, effects->binds, STATE_GRADIENTS);
    }
}

static NameSet surely_bound(Arena *arena, const Syntax *statement) {
    NameSet names = {0};
    if (statement->kind == SYNTAX_DEF)
        name_set_add(arena, &names, statement->text);
    for (size_t i = 1; statement->kind == SYNTAX_ASSIGN && i < statement->children.count; i++)
        collect_targets(arena, child(statement, i), &names);
    return names;
}

static void follow_makers(Schedule *schedule, Step *step) {
    const Effects *effects = &step->effects;
    for (size_t i = 0; i < effects->reads.count; i++) {
        run_after(schedule, step, resource(schedule, effects->reads.items[i], false)->makers);
        run_after(schedule, step, resource(schedule, effects->reads.items[i], true)->makers);
    }
    for (size_t i = 0; i < effects->changes.count; i++) {
        const char *name = effects->changes.items[i];
        Resource *content = resource(schedule, name, true);
        bool starts_anew = has_name(effects->changes, STATE_SEED) &&
                           step->syntax->kind == SYNTAX_CALL && !effects->binds.count &&
                           is_state(name);
        if (strcmp(name, STATE_LEAVES) != 0 && !starts_anew)
            run_after(schedule, step, content->makers);
        if (step->function)
            continue;
        content->makers.count = 0;
        PUSH(schedule->arena, content->makers, step);
    }
    NameSet sure = step->function ? (NameSet){0} : surely_bound(schedule->arena, step->syntax);
    for (size_t i = 0; !step->function && i < effects->binds.count; i++) {
        Resource *variable = resource(schedule, effects->binds.items[i], false);
        if (name_set_has(&sure, effects->binds.items[i]))
            variable->makers.count = 0;
        PUSH(schedule->arena, variable->makers, step);
    }
}

static void follow_users_of(Schedule *schedule, Step *step, NameVector names, bool is_content) {
    for (size_t i = 0; i < names.count; i++) {
        Resource *written = resource(schedule, names.items[i], is_content);
        if (!strcmp(names.items[i], STATE_LEAVES))
            continue;
        run_after(schedule, step, written->users);
        if (step->function)
            continue;
        written->users.count = 0;
        PUSH(schedule->arena, written->users, step);
    }
}

static void follow_users(Schedule *schedule, Step *step) {
    follow_users_of(schedule, step, step->effects.binds, false);
    follow_users_of(schedule, step, step->effects.changes, true);
    for (size_t i = 0; !step->function && i < 2 * step->effects.reads.count; i++) {
        Resource *read = resource(schedule, step->effects.reads.items[i / 2], i % 2);
        PUSH(schedule->arena, read->users, step);
    }
}

static void set_names(Node *node, Symbol attribute, NameVector names) {
    if (names.count)
        node_set(node, attribute_strings(attribute, names.items, names.count));
}

static Node *emit_step(Lowering *lowering, const Step *step, Symbol op, const char *name) {
    Node *node = emit_node(lowering, step->syntax, op, NULL, 0);
    node_set(node, attribute_string(ATTR_name, name));
    VECTOR(Size) after = {0};
    Map is_listed = {0};
    for (size_t i = 0; i < step->after.count; i++) {
        if (!map_get(&is_listed, step->after.items[i]))
            PUSH(lowering->arena, after, size_constant(step->after.items[i]->number));
        map_put(lowering->arena, &is_listed, step->after.items[i], step);
    }
    if (after.count)
        node_set(node, attribute_sizes(ATTR_after, (SizeList){after.items, after.count}));
    set_names(node, ATTR_reads,
              without(lowering->arena, step->effects.reads,
                      STATE_EVERYTHING STATE_GRAD_MODE STATE_MODELS));
    set_names(node, ATTR_binds, step->effects.binds);
    set_names(node, ATTR_changes, step->effects.changes);
    return node;
}

/* The statement, unless it needs a class or an import in a meaning that a later one replaces. */
static const Syntax *runnable_form(const Schedule *schedule, const Step *step) {
    for (size_t i = 0; i < step->effects.reads.count; i++) {
        const char *name = step->effects.reads.items[i];
        const Syntax *last = map_get_string(&schedule->top->redefinitions, name);
        if (last && last->offset > step->syntax->offset)
            return syntax_like(schedule->arena, step->syntax, SYNTAX_UNSUPPORTED,
                               arena_format(schedule->arena,
                                            "using '%s' before it is defined for the last time",
                                            name));
    }
    return step->syntax;
}

static void emit_steps(Schedule *schedule, Unit *unit) {
    Function *function = unit_add_function(unit, TOP_LEVEL);
    Lowering lowering = {
        .arena = schedule->arena, .module = schedule->top->module, .graph = function->graph};
    lowering.block = function->graph->body;
    int64_t count = 0;
    for (size_t i = 0; i < schedule->steps.count; i++) {
        Step *step = schedule->steps.items[i];
        if (step->function && (step->after.count || uses_variables(&step->effects)))
            emit_step(&lowering, step, PRIM_Requires, step->function);
        if (step->function)
            continue;
        bool draws = has_name(step->effects.changes, STATE_RANDOM);
        if (!step->is_needed && !draws)
            continue;
        step->number = count++;
        const char *name = arena_format(schedule->arena, "<statement %zu>", i + 1);
        if (step->is_needed)
            compile_or_defer_error(schedule->top->module, unit, name, runnable_form(schedule, step),
                                   NULL, true);
        /* One that never runs still says that it would have drawn. */
        const char *stream = STATE_RANDOM;
        const Step *listed =
            step->is_needed ? step
                            : &(Step){.syntax = step->syntax, .effects.changes = {&stream, 1, 1}};
        set_names(emit_step(&lowering, listed, PRIM_Statement, name), ATTR_keeps,
                  listed->effects.keeps);
    }
}

void schedule_top_level(const TopLevel *top, Unit *unit) {
    const Module *module = top->module;
    if (!top->analysis)
        return;
    Schedule schedule = {.top = top, .arena = module->arena};
    for (size_t i = 0; i < top->statements.count; i++)
        add_step(&schedule, top->statements.items[i], NULL);
    for (size_t i = 0; i < module->declared.count; i++) {
        const Definition *definition = module->declared.items[i];
        const Syntax *body = child(definition->syntax, DEF_BODY);
        if (definition->kind == DEFINITION_FUNCTION)
            add_step(&schedule, definition->syntax, definition->name);
        for (size_t j = 0; definition->kind == DEFINITION_CLASS && j < body->children.count; j++)
            if (is_static_method(child(body, j)))
                add_step(
                    &schedule, child(body, j),
                    arena_format(module->arena, "%s.%s", definition->name, child(body, j)->text));
    }
    drop_gradients(&schedule);
    for (size_t i = 0; i < schedule.steps.count; i++)
        follow_makers(&schedule, schedule.steps.items[i]);
    bool is_used = false;
    for (size_t i = schedule.steps.count; i--;) {
        const Step *step = schedule.steps.items[i];
        for (size_t j = 0; step->is_needed && j < step->after.count; j++)
            step->after.items[j]->is_needed = true;
        is_used |= step->function && (step->after.count || uses_variables(&step->effects));
    }
    for (size_t i = 0; i < schedule.steps.count; i++)
        if (schedule.steps.items[i]->is_needed)
            follow_users(&schedule, schedule.steps.items[i]);
    if (is_used)
        emit_steps(&schedule, unit);
}
