/* Complex tensors. One is the library's named tuple of two real tensors, so no primitive sees it.
 * An operator that meets one is either written for it in the namespace `complex`, or is linear and
 * runs on each part, or takes it by its own signature. */
#include <string.h>

#include "frontend/source_text.h"
#include "transform/evaluator/options.h"

static const char linear_operators[] =
    "neg sum mean cumsum diff trace clone contiguous detach alias cpu reshape view _unsafe_view "
    "flatten unflatten ravel squeeze unsqueeze permute transpose t T numpy_T mT movedim swapaxes "
    "expand broadcast_to slice select narrow index index_select gather diagonal diag diag_embed "
    "unfold flip roll repeat tile repeat_interleave tril triu cat concat stack vstack hstack "
    "dstack column_stack block_diag diagflat rot90 fliplr flipud expand_as view_as reshape_as "
    "take resolve_conj split chunk unbind fft_fftshift fft_ifftshift zeros_like empty_like "
    "new_zeros zero_";
static const char joining_operators[] = "cat concat stack vstack hstack dstack column_stack einsum";
static const char creating_operators[] =
    "zeros ones empty eye zeros_like ones_like empty_like new_zeros new_ones";

bool is_complex(Object object) {
    return object.kind == OBJECT_TUPLE && object.sequence->class_name &&
           !strcmp(object.sequence->class_name, "Complex");
}

static bool holds_complex(Object object) {
    for (size_t i = 0; is_list_or_tuple(object) && i < object.sequence->state.count; i++)
        if (is_complex(object.sequence->state.items[i]))
            return true;
    return false;
}

/* Where the call has the keyword `dtype` with a complex value, or else 0. */
static size_t complex_dtype_position(const Arguments *arguments) {
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        size_t position = arguments->count - arguments->keyword_count + i;
        Object value = arguments->items[position];
        value = is_dtype(value) ? object_int(value.option.code) : value;
        if (value.kind == OBJECT_INT && size_is_constant(value.size) &&
            (value.size.constant == CODE_COMPLEX64 || value.size.constant == CODE_COMPLEX128) &&
            !strcmp(arguments->keywords[i], "dtype"))
            return position;
    }
    return 0;
}

bool is_complex_call(Symbol op, const Arguments *arguments) {
    bool is_given = false;
    bool is_held = false;
    for (size_t i = 0; i < arguments->count; i++) {
        is_given |= is_complex(arguments->items[i]);
        is_held |= i < 2 && holds_complex(arguments->items[i]);
    }
    if ((!is_given && !is_held && !complex_dtype_position(arguments)) ||
        !(symbol_is_in(op, "aten") || symbol_is_in(op, "functional")))
        return false;
    const char *name = symbol_name(op);
    if (is_held && is_one_of(name, joining_operators))
        return true;
    if (!is_given)
        return !is_held && (is_one_of(name, creating_operators) || !strcmp(name, "full"));
    bool is_on_container = has_sequence(arguments->items[0]) && !is_complex(arguments->items[0]) &&
                           strcmp(name, "full") != 0;
    return !is_on_container && !is_one_of(name, "__is__ __isnot__ str format");
}

static Object part_of(Evaluator *evaluator, Object object, size_t part, bool is_joined) {
    if (is_complex(object))
        return object.sequence->state.items[part];
    if (is_joined)
        return part_of(evaluator, call_named(evaluator, "helper::as_complex", &object, 1), part,
                       false);
    if (!holds_complex(object))
        return object;
    const SequenceState *joined = &object.sequence->state;
    Object list = make_sequence(evaluator, OBJECT_LIST, joined->items, joined->count);
    for (size_t i = 0; i < joined->count; i++)
        list.sequence->state.items[i] = part_of(evaluator, joined->items[i], part, true);
    return list;
}

static Object call_on_parts(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    Object parts[2];
    for (size_t part = 0; part < 2; part++) {
        Object *items = NEW_ARRAY(evaluator->heap, Object, arguments->count);
        for (size_t i = 0; i < arguments->count; i++)
            items[i] = part_of(evaluator, arguments->items[i], part, false);
        Arguments real = *arguments;
        real.items = items;
        parts[part] = call_operator(evaluator, op, &real);
    }
    return call_named(evaluator, "helper::paired", parts, 2);
}

static Object create_complex(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    Object *items = COPY_ARRAY(evaluator->heap, Object, arguments->items, arguments->count);
    Object *dtype = &items[complex_dtype_position(arguments)];
    int64_t code = option_as_code(evaluator, *dtype).size.constant;
    *dtype = object_dtype(code == CODE_COMPLEX64 ? DTYPE_F32 : DTYPE_F64);
    if (is_complex(items[0]))
        items[0] = part_of(evaluator, items[0], 0, false);
    Arguments real = *arguments;
    real.items = items;
    Object part = call_operator(evaluator, op, &real);
    return call_named(evaluator, "helper::as_complex", &part, 1);
}

static bool takes_complex(Evaluator *evaluator, const Overload *overload,
                          const Arguments *arguments) {
    const Function *function = overload->function;
    Object *parameters = NEW_ARRAY(evaluator->heap, Object, function->parameter_count);
    if (!bind_arguments(evaluator, function, arguments, false, parameters, NULL))
        return false;
    for (size_t i = 0; i < function->parameter_count; i++)
        if (is_complex(parameters[i]) && function->parameters[i].type->kind == TYPE_LIST)
            return false;
    return true;
}

Object call_complex(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    const char *name = symbol_name(op);
    Symbol own = symbol_in("complex", name);
    if (find_overloads(evaluator, own))
        return call_operator(evaluator, own, arguments);
    if (complex_dtype_position(arguments) && is_one_of(name, creating_operators))
        return create_complex(evaluator, op, arguments);
    if (is_one_of(name, linear_operators))
        return call_on_parts(evaluator, op, arguments);
    if (is_complex(arguments->items[0]) &&
        is_one_of(name, "add_ sub_ mul_ div_ pow_ masked_fill_ index_add_")) {
        const char *plain = arena_substring(evaluator->heap, name, strlen(name) - 1);
        Object result = call_operator(evaluator, symbol_in("complex", plain), arguments);
        return call_named(evaluator, "complex::copy_", (Object[]){arguments->items[0], result}, 2);
    }
    for (const Overload *overload = find_overloads(evaluator, op); overload;
         overload = overload->next)
        if (takes_complex(evaluator, overload, arguments))
            return call_function(evaluator, overload->function, arguments);
    fail(ERROR_UNSUPPORTED, "%s does not take complex tensors in this form", symbol_text(op));
}
