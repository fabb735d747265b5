/* Conditions on sizes: what is known of them, and the guards and checks that make more known. */
#include "evaluator/python/complex.h"

enum { LARGEST_WANTED_INPUT = 64, LONGEST_SEARCH = 4096, RECENT_FACTS = 512 };

static bool is_among(Size condition, const Size *sizes, size_t count) {
    for (size_t i = count > RECENT_FACTS ? count - RECENT_FACTS : 0; i < count; i++)
        if (size_equal(sizes[i], condition))
            return true;
    return false;
}

static bool is_fact(const Evaluator *evaluator, Size condition) {
    const Specialization *out = evaluator->specialization;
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
    bool depends_on_data;
    bool depends_on_int;
} Survey;

static void survey_variable(void *context, const Atom *atom) {
    Survey *survey = context;
    const Variable *variable = &survey->graph->variables.items[atom->variable];
    survey->lacks_hint |= !variable->has_hint;
    survey->depends_on_data |= !variable->is_parameter;
    survey->depends_on_int |= variable->is_parameter && size_range(variable->size).min < 0;
}

static Survey survey_size(const Evaluator *evaluator, Size size) {
    Survey survey = {.graph = evaluator->graph};
    size_visit_variables(size, survey_variable, &survey);
    return survey;
}

static Size hint_of(void *context, const Atom *atom) {
    const Graph *graph = context;
    return size_constant(graph->variables.items[atom->variable].hint);
}

bool size_hint(const Evaluator *evaluator, Size size, int64_t *hint) {
    if (size.terms && (!evaluator->specialization || survey_size(evaluator, size).lacks_hint))
        return false;
    *hint = size_rewrite(evaluator->heap, size, hint_of, evaluator->graph).constant;
    return true;
}

bool size_comes_from_data(const Evaluator *evaluator, Size size) {
    return survey_size(evaluator, size).depends_on_data;
}

bool size_comes_from_int(const Evaluator *evaluator, Size size) {
    return survey_size(evaluator, size).depends_on_int;
}

Decision decide(Evaluator *evaluator, Size condition) {
    Decision decision = prove(evaluator, condition);
    int64_t holds;
    if (decision != UNDECIDED || !size_hint(evaluator, condition, &holds))
        return decision;
    PUSH(evaluator->heap, evaluator->specialization->guards,
         holds ? condition : size_not(evaluator->heap, condition));
    return holds ? DECIDED_TRUE : DECIDED_FALSE;
}

typedef struct {
    Evaluator *evaluator;
    ValueVector values;
    Map seen;
} Search;

static void search_value(void *context, Value *value) {
    Search *search = context;
    if (!value || map_get(&search->seen, value))
        return;
    map_put(search->evaluator->heap, &search->seen, value, value);
    PUSH(search->evaluator->heap, search->values, value);
}

static void search_variable(void *context, const Atom *atom) {
    Search *search = context;
    search_value(search, map_get_number(&search->evaluator->bound_values, atom->variable));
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
    Specialization *out = evaluator->specialization;
    if (!out)
        return;
    out->wanted_slots.count = 0;
    for (size_t i = 0; i < search->values.count; i++) {
        const Value *value = search->values.items[i];
        if (i == LONGEST_SEARCH ||
            (!value->node && (value->block->owner || !is_worth_keying(value, takes_reals)))) {
            out->wanted_slots.count = 0;
            return;
        }
        if (!value->node) {
            PUSH(evaluator->heap, out->wanted_slots, value->index);
            continue;
        }
        node_visit_operands(value->node, search_value, search);
        node_visit_sizes(value->node, search_size, search);
    }
}

void want_inputs_of(Evaluator *evaluator, Size size) {
    Search search = {.evaluator = evaluator};
    search_size(&search, size);
    want_searched_inputs(&search, false);
}

int64_t known_size(Evaluator *evaluator, Size size) {
    int64_t hint;
    if (size_is_constant(size))
        return size.constant;
    if (size_hint(evaluator, size, &hint)) {
        decide(evaluator, size_eq(evaluator->heap, size, size_constant(hint)));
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
    Search search = {.evaluator = evaluator};
    search_value(&search, number.value);
    want_searched_inputs(&search, true);
    fail(ERROR_DYNAMIC, "a float that comes at run time must be known when this is compiled");
}

Value *condition_value(Evaluator *evaluator, Size condition) {
    Builder *builder = &evaluator->builder;
    if (size_is_constant(condition))
        return build_integer(builder, DTYPE_BOOL, condition.constant);
    for (int negated = 0; negated < 2; negated++) {
        const Atom *atom =
            size_as_variable(negated ? size_not(evaluator->heap, condition) : condition);
        const Value *bound = atom ? map_get_number(&evaluator->bound_values, atom->variable) : NULL;
        if (!bound || value_op(bound) != PRIM_cast ||
            bound->node->inputs[0]->type->dtype != DTYPE_BOOL)
            continue;
        Value *flag = bound->node->inputs[0];
        return negated ? build_unary(builder, PRIM_bit_not, flag) : flag;
    }
    return build_cast(builder, build_size(builder, condition), DTYPE_BOOL);
}

void raise_error(Evaluator *evaluator, Object message) {
    const char *text = string_text(evaluator, message);
    evaluator->raised = message;
    fail(ERROR_INVALID, "%s", text);
}

void emit_check(Evaluator *evaluator, Value *condition, Object message) {
    Value *details[CHECK_DETAILS];
    size_t count = message.details ? message.details->state.count : 0;
    const char *text = count > CHECK_DETAILS ? string_text(evaluator, message) : message.string;
    count = count > CHECK_DETAILS ? 0 : count;
    for (size_t i = 0; i < count; i++) {
        Object detail = message.details->state.items[i];
        details[i] = operand_value(evaluator, detail, is_integral(detail) ? DTYPE_I64 : DTYPE_F64);
    }
    build_check(&evaluator->builder, condition, text, details, count);
}

void require(Evaluator *evaluator, Size condition, Object message) {
    Decision decision = decide(evaluator, condition);
    if (decision == DECIDED_FALSE)
        raise_error(evaluator, message);
    if (decision == DECIDED_TRUE)
        return;
    emit_check(evaluator, condition_value(evaluator, condition), message);
    PUSH(evaluator->heap, evaluator->facts, condition);
}

Size truth(Evaluator *evaluator, Object object) {
    Arena *heap = evaluator->heap;
    Size zero = size_constant(0);
    switch (object.kind) {
    case OBJECT_UNDEFINED:
        fail(ERROR_INVALID, "a variable is used before it has a value");
    case OBJECT_NONE:
        return zero;
    case OBJECT_BOOL:
        return object.size;
    case OBJECT_INT:
        return size_not(heap, size_eq(heap, object.size, zero));
    case OBJECT_FLOAT:
        return size_not(heap, objects_equal(evaluator, object, object_int(0)));
    case OBJECT_TENSOR:
        return truth(evaluator, call_named(evaluator, "prim::item", &object, 1));
    case OBJECT_COMPLEX:
        return size_or(heap, truth(evaluator, complex_part(object, PART_REAL)),
                       truth(evaluator, complex_part(object, PART_IMAGINARY)));
    case OBJECT_OPTION:
    case OBJECT_FUNCTION:
        return size_constant(1);
    case OBJECT_INSTANCE:
        return instance_truth(evaluator, object);
    default:
        return size_lt(heap, zero, length_of(evaluator, object));
    }
}
