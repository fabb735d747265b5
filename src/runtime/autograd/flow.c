#include "runtime/autograd/flow.h"

#include "ir/reference/rows.h"

Flow flow_of(const irjit_value *value, bool keeps_link) {
    return flow_share((Flow){value->tensor, keeps_link ? link_of(value) : (Link){0}});
}

Flow flow_share(Flow flow) {
    return (Flow){flow.tensor ? tensor_retain(flow.tensor) : NULL, link_retain(flow.link)};
}

void flow_release(Flow *flow) {
    tensor_release(flow->tensor);
    record_release(flow->link.record);
    *flow = (Flow){0};
}

static void release_flow(void *flow) {
    flow_release(flow);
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

void flow_add(Flow *total, Flow *addend) {
    if (!addend->tensor)
        return;
    if (!total->tensor) {
        *total = *addend;
        *addend = (Flow){0};
        return;
    }
    Flow sum = {0};
    Guard guard;
    guard_push(&guard, release_flow, &sum);
    if (total->link.record || addend->link.record) {
        sum.link.record = record_create(RECORD_SUM, 2);
        record_set_source(sum.link.record, 0, total->link);
        record_set_source(sum.link.record, 1, addend->link);
    }
    sum.tensor = add_tensors(total->tensor, addend->tensor);
    guard_dismiss(&guard);
    flow_release(total);
    flow_release(addend);
    *total = sum;
}

irjit_value *flow_to_value(Flow *flow) {
    Tensor *tensor = flow->tensor;
    irjit_value *value =
        value_of_tensor(tensor_is_exclusive(tensor) ? tensor_retain(tensor) : tensor_clone(tensor));
    if (!flow->link.record)
        return value;
    /* A record of its own, since the link may be to a leaf, which belongs to another value. */
    Guard guards[2];
    value_guard(&guards[0], value);
    Record *record = record_create(RECORD_SUM, 1);
    guard_push(&guards[1], record_release, record);
    record_set_source(record, 0, flow->link);
    value->tracking = tracking_create((Link){record, 0});
    guard_release(&guards[1]);
    guard_dismiss(&guards[0]);
    return value;
}
