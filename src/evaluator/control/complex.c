/* An operator that meets something complex is written for it in the namespace `complex`, or has a
 * decorator that says how it acts on the parts, or takes it by its own signature. */
#include "evaluator/control/control.h"

static bool holds_complex(Object object) {
    for (size_t i = 0; is_list_or_tuple(object) && i < object.sequence->state.count; i++)
        if (object.sequence->state.items[i].kind == OBJECT_COMPLEX)
            return true;
    return false;
}

static bool is_complex_dtype(Object object) {
    return is_dtype(object) && dtype_is_complex(object.option.code);
}

/* In TorchScript a dtype is an int, which only a signature tells from any other. */
static bool may_be_complex_code(const Evaluator *evaluator, Object object) {
    return object.kind == OBJECT_INT && !is_in_library(evaluator) &&
           (size_is(object.size, DTYPE_C64) || size_is(object.size, DTYPE_C128));
}

/* What a tensor, or a list of tensors, has of one part. */
static Object part_of(Evaluator *evaluator, Object object, size_t part) {
    if (is_any_tensor(object))
        return complex_part(call_named(evaluator, "helper::as_complex", &object, 1), part);
    if (!is_list_or_tuple(object))
        return object;
    ObjectVector items = items_of(evaluator, object);
    Object list = make_sequence(evaluator, OBJECT_LIST, items.items, items.count);
    for (size_t i = 0; i < items.count; i++)
        if (is_any_tensor(items.items[i]))
            list.sequence->state.items[i] = part_of(evaluator, items.items[i], part);
    return list;
}

static Object real_stand_in(Evaluator *evaluator, Object object) {
    if (is_complex_tensor(object))
        return complex_part(object, PART_REAL);
    if (!holds_complex(object))
        return object;
    const SequenceState *state = &object.sequence->state;
    Object list = make_sequence(evaluator, OBJECT_LIST, state->items, state->count);
    for (size_t i = 0; i < state->count; i++)
        if (is_complex_tensor(state->items[i]))
            list.sequence->state.items[i] = complex_part(state->items[i], PART_REAL);
    return list;
}

/* A call of a decorated overload, as its real counterpart takes it. */
typedef struct {
    const Overload *overload;
    Object *parameters;
    Object subject; /* the first parameter as it was given */
    bool gives_complex;
} RealCall;

/* The argument that has become the first parameter. */
static Object subject_of(Evaluator *evaluator, const Function *function, const Arguments *arguments,
                         const Object *stand_ins, Object first) {
    if (function->parameters[0].variadic)
        return make_sequence(evaluator, OBJECT_TUPLE, arguments->items,
                             arguments->count - arguments->keyword_count);
    for (size_t i = 0; i < arguments->count; i++)
        if (object_same(stand_ins[i], first))
            return arguments->items[i];
    return first;
}

static bool bind_real_call(Evaluator *evaluator, const Overload *overload,
                           const Arguments *arguments, bool by_position, RealCall *call) {
    const Function *function = overload->function;
    Object *items = NEW_ARRAY(evaluator->heap, Object, arguments->count);
    for (size_t i = 0; i < arguments->count; i++)
        items[i] = real_stand_in(evaluator, arguments->items[i]);
    Arguments real = *arguments;
    real.items = items;
    Object *parameters = NEW_ARRAY(evaluator->heap, Object, function->parameter_count);
    if (!bind_arguments(evaluator, function, &real, by_position, parameters, NULL))
        return false;
    *call = (RealCall){.overload = overload, .parameters = parameters};
    if (!function->on_complex)
        return true;
    call->subject = subject_of(evaluator, function, arguments, items, parameters[0]);
    call->gives_complex = is_complex_tensor(call->subject) || holds_complex(call->subject);
    for (size_t i = 0; i < function->parameter_count; i++) {
        if (!is_dtype(parameters[i]))
            continue;
        call->gives_complex = is_complex_dtype(parameters[i]);
        if (call->gives_complex)
            parameters[i] = call_named(evaluator, "helper::part_dtype", &parameters[i], 1);
        else if (parameters[i].option.code == DTYPE_BOOL && function->on_complex == COMPLEX_LINEAR)
            call->overload = NULL; /* the real part alone does not give the truth of the whole */
    }
    return true;
}

static Object paired(Evaluator *evaluator, const Object *parts) {
    if (!is_list_or_tuple(parts[PART_REAL])) {
        for (size_t part = 0; part < PART_COUNT && !is_in_library(evaluator); part++)
            note_view_of_part(evaluator, parts[part]);
        return make_sequence(evaluator, OBJECT_COMPLEX, parts, PART_COUNT);
    }
    ObjectVector real = items_of(evaluator, parts[PART_REAL]);
    ObjectVector imaginary = items_of(evaluator, parts[PART_IMAGINARY]);
    Object list = make_sequence(evaluator, parts[PART_REAL].kind, NULL, real.count);
    for (size_t i = 0; i < real.count; i++)
        list.sequence->state.items[i] =
            paired(evaluator, (Object[]){real.items[i], imaginary.items[i]});
    return list;
}

static Object call_on_parts(Evaluator *evaluator, const RealCall *call) {
    size_t count = call->overload->function->parameter_count;
    Object parts[PART_COUNT];
    for (size_t part = 0; part < PART_COUNT; part++) {
        Object *parameters = COPY_ARRAY(evaluator->heap, Object, call->parameters, count);
        parameters[0] = part_of(evaluator, call->subject, part);
        parts[part] = invoke_overload(evaluator, call->overload, parameters);
    }
    bool is_itself = is_complex_tensor(call->subject) &&
                     object_same(parts[PART_REAL], complex_part(call->subject, PART_REAL));
    return is_itself ? call->subject : paired(evaluator, parts);
}

static bool try_decorated(Evaluator *evaluator, const Overload *overloads,
                          const Arguments *arguments, Object *result) {
    RealCall call = {0};
    bool is_bound = false;
    for (int by_position = 0; by_position < 2 && !is_bound; by_position++)
        for (const Overload *overload = overloads; overload && !is_bound; overload = overload->next)
            is_bound = bind_real_call(evaluator, overload, arguments, by_position, &call);
    ComplexRule rule = call.overload ? call.overload->function->on_complex : COMPLEX_REFUSED;
    if (rule == COMPLEX_REFUSED)
        return false;
    if (rule == COMPLEX_LINEAR && call.gives_complex) {
        *result = call_on_parts(evaluator, &call);
        return true;
    }
    *result = invoke_overload(evaluator, call.overload, call.parameters);
    if (rule == COMPLEX_REAL_VALUED && call.gives_complex)
        *result = call_named(evaluator, "helper::with_imaginary_zeros", result, 1);
    return true;
}

static bool has_decorator(const Overload *overload) {
    while (overload && !overload->function->on_complex)
        overload = overload->next;
    return overload;
}

bool try_complex(Evaluator *evaluator, Symbol op, const Arguments *arguments, bool searches_lists,
                 Object *result) {
    bool is_given = false;
    bool is_asked_for = false;
    for (size_t i = 0; i < arguments->count; i++) {
        Object given = arguments->items[i];
        is_given |=
            given.kind == OBJECT_COMPLEX || (searches_lists && i < 2 && holds_complex(given));
        is_asked_for |= is_complex_dtype(given) || may_be_complex_code(evaluator, given);
    }
    if ((!is_given && !is_asked_for) ||
        !(symbol_is_in(op, "aten") || symbol_is_in(op, "functional") || symbol_is_in(op, "onnx")))
        return false;
    evaluator->pins++;
    const Overload *own =
        is_given ? find_overloads(evaluator, symbol_in("complex", symbol_name(op))) : NULL;
    const Overload *usual = find_overloads(evaluator, op);
    bool is_called = try_overloads(evaluator, own, arguments, false, result) ||
                     try_overloads(evaluator, own, arguments, true, result) ||
                     (has_decorator(usual) && try_decorated(evaluator, usual, arguments, result));
    evaluator->pins--;
    return is_called;
}

NATIVE(from_parts) {
    if ((arguments[0].kind == OBJECT_TENSOR) != (arguments[1].kind == OBJECT_TENSOR))
        fail(ERROR_INVALID, "the parts of a complex value cannot be %s and %s",
             object_describe(evaluator, arguments[0]), object_describe(evaluator, arguments[1]));
    return make_sequence(evaluator, OBJECT_COMPLEX, arguments, PART_COUNT);
}

const Native complex_natives[] = {
    {"prim::complex", "OO", from_parts},
    {0},
};
