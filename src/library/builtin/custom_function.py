# The `apply` of a torch.autograd.Function. Its backward pass is in core/autograd.py.


@helper
def new_context(inputs):
    context = prim.function_context()
    context.needs_input_grad = tuple([needs_gradient(x) for x in inputs])
    context.saved_tensors = ()
    context.non_differentiable = ()

    def save_for_backward(*tensors):
        for x in tensors:
            assert x is None or is_tensor(x), "save_for_backward takes only tensors and None"
        context.saved_tensors = tensors

    def mark_non_differentiable(*tensors):
        context.non_differentiable = tensors

    def set_materialize_grads(value):
        context.materialize_grads = value

    def mark_dirty(*tensors):
        raise RuntimeError("mark_dirty is not supported: return a changed copy of the input")

    context.save_for_backward = save_for_backward
    context.mark_non_differentiable = mark_non_differentiable
    context.set_materialize_grads = set_materialize_grads
    context.mark_dirty = mark_dirty
    return context


@helper
def needs_gradient(x) -> bool:
    return is_tensor(x) and prim.requires_grad(x.real if isinstance(x, Complex) else x)


@helper
def close_context(context):
    context.save_for_backward = None
    context.mark_non_differentiable = None
    context.set_materialize_grads = None
    context.mark_dirty = None


@helper
def without_history(output):
    return detach(output) if needs_gradient(output) else output


@helper
def linked_outputs(outputs, inputs, backward, context):
    for x in outputs + inputs:
        assert not (is_tensor(x) and isinstance(x, Complex)), (
            "an autograd.Function cannot take or give complex tensors: use view_as_real"
        )
    # As in PyTorch, an input that is returned gets no new history, but a view of it does.
    tensors = [detach(y) if is_among(y, inputs) else y for y in outputs if is_tensor(y)]
    context.gives_tensor = tuple([is_tensor(y) for y in outputs])
    excluded = context.non_differentiable
    context.non_differentiable = ()
    context.saved_tensors = tuple(
        [detach(x) if is_among(x, excluded) else x for x in context.saved_tensors]
    )
    given = tuple([x if is_tensor(x) else None for x in inputs])
    linked = prim.with_backward(tensors, given, backward, context)
    results = []
    for output in outputs:
        own = linked.pop(0) if is_tensor(output) else None
        is_constant = own is None or is_among(output, excluded) or not own.is_floating_point()
        results.append(without_history(output) if is_constant else own)
    return results


@helper
def is_among(x, values) -> bool:
    return is_tensor(x) and any([is_tensor(value) and value is x for value in values])


def _apply_function(forward, setup_context, backward, jvp, is_once_differentiable: bool, *inputs):
    assert forward is not None, "an autograd.Function needs a static method 'forward'"
    context = new_context(inputs)
    is_recorded = prim.grad_enabled() and any(context.needs_input_grad)
    assert jvp is None or not is_recorded, (
        "the method 'jvp' is not supported: remove it, since all derivatives come from 'backward'"
    )
    with prim.grad_mode(False):
        if setup_context is None:
            result = forward(context, *inputs)
        else:
            result = forward(*inputs)
            setup_context(context, inputs, result)
    close_context(context)
    context.is_once_differentiable = is_once_differentiable
    outputs = tuple(result) if isinstance(result, tuple) else (result,)
    if is_recorded and any([is_tensor(y) for y in outputs]):
        results = linked_outputs(outputs, inputs, backward, context)
    elif any([needs_gradient(y) for y in outputs]):
        results = [without_history(y) for y in outputs]
    else:
        return result
    return tuple(results) if isinstance(result, tuple) else results[0]
