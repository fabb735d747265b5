#include "runtime/autograd/gradient.h"

#include "ir/reference/rows.h"

TapeGradient gradient_of(const irjit_value *value, bool keeps_edge) {
    return gradient_share(
        (TapeGradient){tensor_as_real(value->tensor), keeps_edge ? edge_of(value) : (TapeEdge){0}});
}

TapeGradient gradient_share(TapeGradient gradient) {
    return (TapeGradient){gradient.tensor ? tensor_retain(gradient.tensor) : NULL,
                          edge_retain(gradient.edge)};
}

void gradient_release(TapeGradient *gradient) {
    tensor_release(gradient->tensor);
    record_release(gradient->edge.record);
    *gradient = (TapeGradient){0};
}

static void add_halves(const Row *row) {
    DType dtype = *(const DType *)row->context;
    for (int64_t i = 0; i < row->count; i++)
        element_from_real(dtype, &ROW_ELEMENT(char, row, 0, i),
                          element_as_real(dtype, &ROW_ELEMENT(char, row, 1, i)) +
                              element_as_real(dtype, &ROW_ELEMENT(char, row, 2, i)));
}

static Tensor *add_tensors(Tensor *a, Tensor *b) {
    DType dtype = a->dtype;
    RowFunction *add = dtype_is_half(dtype) ? add_halves : elementwise_row(PRIM_add, dtype);
    Tensor *sum = tensor_is_exclusive(b)   ? tensor_retain(b)
                  : tensor_is_exclusive(a) ? tensor_retain(a)
                                           : tensor_create(dtype, a->rank, a->sizes);
    walk_rows((const Tensor *[]){sum, a, b}, 3, add, &dtype);
    return sum;
}

void gradient_add(TapeGradient *total, TapeGradient *addend) {
    if (!addend->tensor)
        return;
    if (!total->tensor) {
        *total = *addend;
        *addend = (TapeGradient){0};
        return;
    }
    TapeGradient sum = {0};
    if (total->edge.record || addend->edge.record) {
        sum.edge.record = record_create(RECORD_SUM, 2);
        record_set_source(sum.edge.record, 0, total->edge);
        record_set_source(sum.edge.record, 1, addend->edge);
    }
    Guard guard;
    guard_push(&guard, record_release, sum.edge.record);
    sum.tensor = add_tensors(total->tensor, addend->tensor);
    guard_dismiss(&guard);
    gradient_release(total);
    gradient_release(addend);
    *total = sum;
}

irjit_value *gradient_to_value(TapeGradient *gradient, bool is_complex) {
    Tensor *tensor = gradient->tensor;
    tensor = tensor_is_exclusive(tensor) ? tensor_retain(tensor) : tensor_clone(tensor);
    Guard guard;
    tensor_guard(&guard, tensor);
    irjit_value *value =
        value_of_tensor(is_complex ? tensor_of_pairs(tensor) : tensor_retain(tensor));
    guard_release(&guard);
    if (!gradient->edge.record)
        return value;
    /* A record of its own, since the edge may be to a leaf, which belongs to another value. */
    value_guard(&guard, value);
    value->history.record = record_create(RECORD_SUM, 1);
    guard_dismiss(&guard);
    record_set_source(value->history.record, 0, gradient->edge);
    return value;
}
