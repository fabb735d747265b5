#include "runtime/plans/results.h"

#include <string.h>

#include "ir/tensor/overlap.h"
#include "runtime/program/program.h"

static void release_results(void *resource) {
    Results *results = resource;
    for (size_t i = 0; i < results->count; i++) {
        if (results->tensors[i])
            tensor_release(results->tensors[i]);
        if (results->records[i])
            record_release(results->records[i]);
    }
    if (results->count > RESULTS_ROOM)
        memory_free((void *)results->tensors);
}

void results_begin(Results *results, Guard *guard, size_t count,
                   const irjit_call_options *options) {
    size_t bytes = 3 * count * sizeof(void *);
    void **words = count > RESULTS_ROOM ? (void **)memory_allocate(bytes) : results->room;
    memset((void *)words, 0, bytes);
    results->count = count;
    results->tensors = (Tensor **)words;
    results->records = (Record **)(words + count);
    results->values = (irjit_value **)(words + 2 * count);
    results->variables = NULL;
    results->given = options->outputs;
    results->given_count = options->output_count;
    results->tensors_seen = 0;
    guard_push(guard, release_results, results);
}

void results_check_count(size_t given_count, size_t tensor_count) {
    if (given_count > tensor_count)
        fail(ERROR_INVALID, "%zu outputs are given, but the result has %zu tensors", given_count,
             tensor_count);
}

void results_check_given(const Results *results, size_t tensor_count) {
    results_check_count(results->given_count, tensor_count);
    for (size_t i = 0; i < results->given_count; i++) {
        require_pointer((const void *)results->given, "outputs");
        const irjit_value *given = results->given[i];
        if (!given)
            continue;
        const Tensor *tensor = value_require_tensor(given, "outputs[i]");
        if (given->read_only)
            fail(ERROR_INVALID, "the tensor given for output %zu is a read-only weight", i);
        if (!tensor_is_contiguous(tensor) && tensor_overlaps_itself(tensor))
            fail(ERROR_INVALID,
                 "several elements of the tensor given for output %zu share one address", i);
    }
}

static void fill_given(Tensor *given, size_t index, const Tensor *result, bool is_complex) {
    check_given_output(given, index, is_complex ? dtype_of_pair(result->dtype) : result->dtype,
                       result->rank - is_complex, result->sizes);
    if (tensor_as_real(given) != result)
        tensor_copy(tensor_as_real(given), result);
}

static irjit_value *deliver_tensor(Results *results, const Datum *datum) {
    size_t index = results->tensors_seen++;
    irjit_value *given = index < results->given_count ? results->given[index] : NULL;
    size_t slot = datum->slot;
    Tensor *tensor = datum->type ? results->tensors[slot] : datum->tensor;
    if (given) {
        fill_given(given->tensor, index, tensor, datum->is_complex);
        tape_note_write(given);
    }
    if (!datum->type)
        return given ? irjit_value_share(given) : value_of_tensor(tensor_clone(tensor));
    if (given && !results->records[slot])
        return irjit_value_share(given);
    if (results->values[slot])
        return irjit_value_share(results->values[slot]);
    irjit_value *value = value_of_tensor(given               ? tensor_retain(given->tensor)
                                         : datum->is_complex ? tensor_of_pairs(tensor)
                                                             : tensor_retain(tensor));
    value->history = (TapeEdge){results->records[slot], slot};
    results->records[slot] = NULL;
    return results->values[slot] = value;
}

static int64_t integer_of(const Results *results, const Datum *datum) {
    const Tensor *carrier = datum->type ? results->tensors[datum->slot] : datum->tensor;
    return carrier ? element_as_integer(carrier->dtype, carrier->data)
                   : size_evaluate(datum->integer, results->variables);
}

static irjit_value *deliver_number(const Results *results, const Datum *datum) {
    while (datum->count && !integer_of(results, &datum->items[0]))
        datum = &datum->items[1];
    const Tensor *carrier = datum->type ? results->tensors[datum->slot] : datum->tensor;
    if (datum->kind == DATUM_FLOAT)
        return value_of_real(carrier ? element_as_real(carrier->dtype, carrier->data)
                                     : datum->real);
    return value_of_integer((irjit_kind)datum->kind, integer_of(results, datum));
}

/* An object becomes a dict of its fields. */
static irjit_value *deliver_container(Results *results, const Datum *datum) {
    bool is_object = datum->kind == DATUM_OBJECT;
    irjit_value *container = is_object ? value_of_container(IRJIT_DICT, 2 * datum->count)
                                       : value_of_container((irjit_kind)datum->kind, datum->count);
    Guard guard;
    value_guard(&guard, container);
    for (size_t i = 0, next = 0; i < datum->count; i++) {
        if (is_object)
            value_set_item(container, next++, value_of_string(datum->fields[i]));
        value_set_item(container, next++, results_deliver(results, &datum->items[i]));
    }
    guard_dismiss(&guard);
    return container;
}

irjit_value *results_deliver(Results *results, const Datum *datum) {
    switch (datum->kind) {
    case DATUM_TENSOR:
        return deliver_tensor(results, datum);
    case DATUM_BOOL:
    case DATUM_INT:
    case DATUM_FLOAT:
        return deliver_number(results, datum);
    case DATUM_STRING:
        return value_of_string(datum->string);
    case DATUM_MISSING:
    case DATUM_NONE:
        return value_of_integer(IRJIT_NONE, 0);
    default:
        return deliver_container(results, datum);
    }
}
