# Seeds, gradients and Jacobians, and the rules that refuse a gradient.


def listed_tensors(given):
    return list(given) if isinstance(given, (list, tuple)) else [given]


def seed_for(output: Tensor, seed: Tensor | None) -> Tensor:
    if seed is not None:
        return converted(prim.conform(seed, output.shape), output.dtype, False)
    assert numel(output) == 1, (
        f"the output {prim.describe(output)} is not one number, so it needs a gradient"
    )
    return ones_like(output)


def gradients_or_zeros(outputs, seeds, sources, create_graph: bool) -> List[Tensor]:
    found = prim.gradients(outputs, seeds, sources, create_graph)
    return [zeros_like(x) if gradient is None else gradient for x, gradient in zip(sources, found)]


def refused_gradient(grad, result, x, is_refused, reason):
    """The check reads the gradient, so that it fails only once a backward pass runs."""
    assert not torch.any((isnan(grad) | (grad >= 0) | (grad < 0)) & is_refused), reason
    return (grad,)


@derivative(refused_gradient)
def with_refused_gradient(x: Tensor, is_refused: Tensor | bool, reason: str) -> Tensor:
    return prim.copy(x)


def lost_gradient(grad, result, x):
    reason = (
        "the gradient of this needs a tensor that was changed afterwards, through .data or as an "
        "attribute of a ctx"
    )
    return refused_gradient(grad, result, x, True, reason)


@derivative(lost_gradient)
def with_lost_history(x: Tensor) -> Tensor:
    return prim.copy(x)


def nested_like(model, items):
    return tuple(items) if isinstance(model, (list, tuple)) else items[0]


def tracked(x: Tensor, create_graph: bool) -> Tensor:
    """A tensor of its own to differentiate by, which leads back to `x` only with create_graph."""
    if create_graph and prim.requires_grad(x):
        return prim.copy(x)
    return requires_grad_(prim.detach(x))


def seeded_gradients(outputs, seeds, sources, create_graph: bool) -> List[Tensor]:
    pairs = [(y, seed) for y, seed in zip(outputs, seeds) if prim.requires_grad(y)]
    if len(pairs) == 0:
        return [zeros_like(x) for x in sources]
    weights = [seed_for(y, seed) for y, seed in pairs]
    return gradients_or_zeros([y for y, _ in pairs], weights, sources, create_graph)


def traced(func, inputs, create_graph: bool):
    with enable_grad():
        sources = [tracked(x, create_graph) for x in listed_tensors(inputs)]
        return func(*sources), sources


def missing_derivative(grad, result, *arguments):
    raise RuntimeError("this operator has only a kernel: give it a derivative or a script body")


def input_gradient(gradient, x, is_last_order: bool):
    """PyTorch sums a gradient that is a broadcast of its input."""
    if gradient is None:
        return None
    assert x is not None, "'backward' must give None for an input that is not a tensor"
    assert isinstance(gradient, Tensor), "'backward' must give a tensor or None for each input"
    if not prim.requires_grad(x):
        return None
    summed = prim.cast(sum_to_size(gradient, x.shape), x.dtype)
    reason = "this 'backward' is once_differentiable, so it has no derivative"
    return with_refused_gradient(summed, True, reason) if is_last_order else summed


def function_gradients(inputs, backward, context, seeds):
    """Calls the `backward` of an autograd.Function."""
    assert backward is not None, "this autograd.Function has no static method 'backward'"
    pending = list(seeds)
    incoming = [pending.pop(0) if is_given else None for is_given in context.gives_tensor]
    given = backward(context, *incoming)
    gradients = given if isinstance(given, tuple) else (given,)
    count = len(inputs)
    assert len(gradients) >= count and all([extra is None for extra in gradients[count:]]), (
        f"'backward' gives {len(gradients)} gradients for {count} inputs"
    )
    is_last_order = context.is_once_differentiable
    return [input_gradient(gradient, x, is_last_order) for gradient, x in zip(gradients, inputs)]


def without_next_order(gradients):
    reason = "a 'backward' that is not linear in its gradients cannot be differentiated here"
    return [None if x is None else with_refused_gradient(x, True, reason) for x in gradients]
