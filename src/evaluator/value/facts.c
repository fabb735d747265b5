/* Conditions on sizes: what is known of them, and the guards and checks that make more known. */
#include "evaluator/value/value.h"
#include "ir/range.h"

enum { LARGEST_WANTED_INPUT = 64, LONGEST_SEARCH = 4096, RECENT_FACTS = 512 };

static bool is_among(Size condition, const Size *sizes, size_t count) {
    for (size_t i = count > RECENT_FACTS ? count - RECENT_FACTS : 0; i < count; i++)
        if (size_equal(sizes[i], condition))
            return true;
    return false;
}

static bool is_fact(const Evaluator *evaluator, Size condition) {
    const Specialization *out = evaluator->mode.specialization;
    return is_among(condition, evaluator->facts.items, evaluator->facts.count) ||
           (out && is_among(condition, out->guards.items, out->guards.count));
}

Decision prove(Evaluator *evaluator, Size condition) {
    if (size_is_constant(condition))
        return condition.constant ? DECIDED_TRUE : DECIDED_FALSE;
    if (is_fact(evaluator, condition))
        return DECIDED_TRUE;
    return is_fact(evaluator, size_not(evaluator->heap, condition)) ? DECIDED_FALSE : UNDECIDED;
}

typedef struct {
    const Graph *graph;
    bool lacks_hint;
    bool depends_on_int;
} Dependencies;

static void note_variable(void *context, const Atom *atom) {
    Dependencies *found = context;
    const Variable *variable = &found->graph->variables.items[atom->variable];
    found->lacks_hint |= !variable->has_hint;
    found->depends_on_int |= variable->is_parameter && size_range(variable->size).min < 0;
}

static Dependencies dependencies_of(const Evaluator *evaluator, Size size) {
    Dependencies found = {.graph = evaluator->graph};
    size_visit_variables(size, note_variable, &found);
    return found;
}

static Size hint_of(void *context, const Atom *atom) {
    const Graph *graph = context;
    return size_constant(graph->variables.items[atom->variable].hint);
}

bool size_hint(const Evaluator *evaluator, Size size, int64_t *hint) {
    if (size.terms &&
        (!evaluator->mode.specialization || dependencies_of(evaluator, size).lacks_hint))
        return false;
    *hint = size_rewrite(evaluator->heap, size, hint_of, evaluator->graph).constant;
    return true;
}

bool size_comes_from_data(const Evaluator *evaluator, Size size) {
    return size_depends_on_data(evaluator->graph, size);
}

bool size_comes_from_int(const Evaluator *evaluator, Size size) {
    return dependencies_of(evaluator, size).depends_on_int;
}

Decision decide(Evaluator *evaluator, Size condition) {
    Decision decision = prove(evaluator, condition);
    int64_t holds;
    if (decision != UNDECIDED || !size_hint(evaluator, condition, &holds))
        return decision;
    PUSH(evaluator->heap, evaluator->mode.specialization->guards,
         holds ? condition : size_not(evaluator->heap, condition));
    return holds ? DECIDED_TRUE : DECIDED_FALSE;
}

void value_set_add(void *set, Value *value) {
    ValueSet *distinct = set;
    if (!value || map_get(&distinct->seen, value))
        return;
    map_put(distinct->arena, &distinct->seen, value, value);
    PUSH(distinct->arena, distinct->values, value);
}

typedef struct {
    Evaluator *evaluator;
    ValueSet found;
} Search;

static void search_variable(void *context, const Atom *atom) {
    Search *search = context;
    value_set_add(&search->found, map_get_number(&search->evaluator->bound_values, atom->variable));
}

static void search_size(void *context, Size size) {
    size_visit_variables(size, search_variable, context);
}

/* A float tensor is most likely data that changes with every call, and so is wanted only where its
 * value is asked for as such. */
static bool is_worth_keying(const Value *parameter, bool takes_reals) {
    int64_t sizes[MAX_RANK];
    const Type *type = parameter->type;
    return type_constant_sizes(type, sizes) &&
           shape_bytes(DTYPE_U8, type->rank, sizes) <= LARGEST_WANTED_INPUT &&
           (takes_reals || !dtype_is_float(type->dtype) ||
            (type->rank == 0 && type->dtype == DTYPE_F64));
}

static void want_searched_inputs(Search *search, bool takes_reals) {
    Evaluator *evaluator = search->evaluator;
    Specialization *out = evaluator->mode.specialization;
    if (!out)
        return;
    out->wanted_slots.count = 0;
    for (size_t i = 0; i < search->found.values.count; i++) {
        const Value *value = search->found.values.items[i];
        if (i == LONGEST_SEARCH ||
            (!value->node && (value->block->owner || !is_worth_keying(value, takes_reals)))) {
            out->wanted_slots.count = 0;
            return;
        }
        if (!value->node) {
            PUSH(evaluator->heap, out->wanted_slots, value->index);
            continue;
        }
        node_visit_operands(value->node, value_set_add, &search->found);
        node_visit_sizes(value->node, search_size, search);
    }
}

void want_inputs_of(Evaluator *evaluator, Size size) {
    Search search = {evaluator, {.arena = evaluator->heap}};
    search_size(&search, size);
    want_searched_inputs(&search, false);
}

/* A condition does not count, since two plans cover it. */
static void note_fixed_length(const Evaluator *evaluator, Size size) {
    Specialization *out = evaluator->mode.specialization;
    if ((size_range(size).min >= 0 && size_range(size).max <= 1) ||
        is_among(size, out->fixed_lengths.items, out->fixed_lengths.count))
        return;
    if (!out->fixed_lengths.count)
        out->fixed_at = evaluator->builder.debug;
    PUSH(evaluator->heap, out->fixed_lengths, size);
}

int64_t known_size(Evaluator *evaluator, Size size) {
    int64_t hint;
    if (size_is_constant(size))
        return size.constant;
    if (size_hint(evaluator, size, &hint)) {
        decide(evaluator, size_eq(evaluator->heap, size, size_constant(hint)));
        note_fixed_length(evaluator, size);
        return hint;
    }
    want_inputs_of(evaluator, size);
    Text text = {.arena = evaluator->heap};
    if (size_comes_from_data(evaluator, size))
        text_append(&text, "a number that depends on data");
    else
        size_print(&text, size);
    fail(ERROR_DYNAMIC, "%s must be known when this is compiled", text_string(&text));
}

double known_real(Evaluator *evaluator, Object number) {
    if (is_integral(number))
        return (double)known_size(evaluator, number.size);
    if (!number.value)
        return number.real;
    Search search = {evaluator, {.arena = evaluator->heap}};
    value_set_add(&search.found, number.value);
    want_searched_inputs(&search, true);
    fail(ERROR_DYNAMIC, "a float that comes at run time must be known when this is compiled");
}

Size is_nonzero(Evaluator *evaluator, Size size) {
    return size_not(evaluator->heap, size_eq(evaluator->heap, size, size_constant(0)));
}

Value *condition_value(Evaluator *evaluator, Size condition) {
    Builder *builder = &evaluator->builder;
    if (size_is_constant(condition))
        return build_integer(builder, DTYPE_BOOL, condition.constant);
    for (int negated = 0; negated < 2; negated++) {
        const Atom *atom =
            size_as_variable(negated ? size_not(evaluator->heap, condition) : condition);
        const Value *bound = atom ? map_get_number(&evaluator->bound_values, atom->variable) : NULL;
        if (!bound || value_op(bound) != PRIM_cast || !builder_sees(builder, bound) ||
            bound->node->inputs[0]->type->dtype != DTYPE_BOOL)
            continue;
        Value *flag = bound->node->inputs[0];
        return negated ? build_unary(builder, PRIM_bit_not, flag) : flag;
    }
    return build_cast(builder, build_size(builder, condition), DTYPE_BOOL);
}

Value *number_value(Evaluator *evaluator, Object number) {
    if (number.kind == OBJECT_FLOAT)
        return number.value ? number.value
                            : build_real(&evaluator->builder, DTYPE_F64, number.real);
    return number.kind == OBJECT_BOOL ? condition_value(evaluator, number.size)
                                      : build_size(&evaluator->builder, number.size);
}

Size bind_to(Evaluator *evaluator, Value *value, Size variable) {
    value = build_cast(&evaluator->builder, value, DTYPE_I64);
    build_bind(&evaluator->builder, value, variable);
    map_put_number(evaluator->heap, &evaluator->bound_values, size_as_variable(variable)->variable,
                   value);
    return variable;
}

Size bind_variable(Evaluator *evaluator, Value *value, Range range) {
    return bind_to(evaluator, value, graph_add_variable(evaluator->graph, NULL, range, false));
}

Size limit_weight(Evaluator *evaluator, Size size) {
    int64_t hint;
    if (size_weight(size) <= HEAVIEST_SIZE)
        return size;
    if (evaluator->activation && evaluator->activation->function->is_library &&
        size_weight(size) <= 8 * HEAVIEST_SIZE && size_hint(evaluator, size, &hint))
        return size;
    return bind_variable(evaluator, build_size(&evaluator->builder, size), size_range(size));
}
