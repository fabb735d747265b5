/* The settings of the host's PyTorch, and the state that it gives only when that is asked for. */
#include <string.h>

#include "evaluator/value/value.h"

bool is_in_onnx_operator(const Evaluator *evaluator) {
    for (const Activation *at = evaluator->activation; at; at = at->caller)
        if (at->function->since_version)
            return true;
    return false;
}

DType default_dtype(const Evaluator *evaluator) {
    for (const Activation *at = evaluator->activation; at; at = at->caller)
        if (at->function->default_dtype)
            return dtype_from_name(at->function->default_dtype->name);
    if (evaluator->mode.call && evaluator->mode.call->function->default_dtype)
        return dtype_from_name(evaluator->mode.call->function->default_dtype->name);
    const char *name = evaluator->settings.default_dtype;
    if (!name || !strcmp(name, "f32") || is_in_onnx_operator(evaluator))
        return DTYPE_F32;
    if (strcmp(name, "f64") != 0)
        fail(ERROR_UNSUPPORTED, "this needs the default dtype, which must be f32 or f64, not %s",
             name);
    return DTYPE_F64;
}

bool caller_autocasts(const Evaluator *evaluator) {
    return evaluator->settings.autocasts && !is_in_onnx_operator(evaluator);
}

void refuse_autocast(const Evaluator *evaluator, Symbol op, DType dtype) {
    bool is_product = op == PRIM_matmul || op == PRIM_conv;
    if (((is_product && dtype == DTYPE_F32) || dtype_is_half(dtype)) && caller_autocasts(evaluator))
        fail(ERROR_UNSUPPORTED, "autocast may change the dtype of this operator; call the function "
                                "with autocast turned off, or use torch.compile");
}

void ask_for_more(void) {
    fail(ERROR_UNSUPPORTED, "the function needs more of the caller's autograd state");
}

void require_grad_mode(const Evaluator *evaluator) {
    if (evaluator->settings.ignores_no_grad)
        ask_for_more();
}

void require_grad_state(Object tensor) {
    if (tensor.tensor->grad && !tensor.tensor->grad->state.items[0].kind)
        ask_for_more();
}
