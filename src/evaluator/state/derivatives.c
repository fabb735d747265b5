/* The derivatives that a host has asked for. The tensors that they are taken by become leaves for
 * the length of the call, without the function seeing another tensor. */
#include "evaluator/state/state.h"

typedef struct {
    Storage *storage;
    Value *before;
    Value *leaf;
} Mark;

typedef VECTOR(Mark) MarkVector;

/* Gives a tensor that keeps the source's present value, whatever the call writes. */
static Object mark_source(Evaluator *evaluator, const Object *request, MarkVector *marks) {
    Object source = request[REQUEST_SOURCE];
    if (source.kind != OBJECT_TENSOR || !dtype_is_float(tensor_type(source)->dtype))
        fail(ERROR_INVALID, "there is no %s by '%s', which is %s and not a real tensor of floats",
             request[REQUEST_KIND].string, request[REQUEST_NAME].string,
             object_describe(evaluator, source));
    Mark mark = {source.tensor->storage, source.tensor->storage->state.content, NULL};
    if (!mark.before->requires_grad) {
        mark.leaf = build_unary(&evaluator->builder, PRIM_leaf, mark.before);
        set_content(evaluator, mark.storage, mark.leaf);
        PUSH(evaluator->heap, *marks, mark);
    }
    return make_tensor(evaluator, read_tensor(evaluator, source));
}

Object invoke_with_derivatives(Evaluator *evaluator, const Object *parameters, Object *found) {
    const Call *call = evaluator->mode.call;
    Object requests = argument_object(evaluator, call->derivatives);
    MarkVector marks = {0};
    for (size_t i = 0; i < requests.sequence->state.count; i++) {
        Object *request = requests.sequence->state.items[i].sequence->state.items;
        request[REQUEST_SOURCE] = mark_source(evaluator, request, &marks);
    }
    bool tracks = evaluator->builder.tracks_gradients;
    evaluator->builder.tracks_gradients = true;
    evaluator->pins++;
    Object result = invoke(evaluator, call->function, parameters);
    evaluator->builder.debug = call->function->debug;
    Object objective = call->objective ? find_objective(evaluator, result) : object_none();
    if (call->tie_count)
        result = take_tied_outputs(evaluator, result);
    Object operands[] = {result, objective, requests,
                         object_bool(tracks && is_recorded(evaluator))};
    const Object *pair =
        call_named(evaluator, "helper::with_derivatives", operands, 4).sequence->state.items;
    evaluator->pins--;
    evaluator->builder.tracks_gradients = tracks;
    for (size_t i = 0; i < marks.count; i++)
        if (marks.items[i].storage->state.content == marks.items[i].leaf)
            set_content(evaluator, marks.items[i].storage, marks.items[i].before);
    *found = pair[1];
    return pair[0];
}
