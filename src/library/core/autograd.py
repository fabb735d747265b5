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
    reason = "the gradient of this needs a tensor that was changed through .data afterwards"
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


def jacobians_of(output: Tensor, sources, create_graph: bool) -> List[Tensor]:
    count = numel(output)
    blocks = [[] for _ in sources]
    for row in range(count):
        seed = prim.cast(flat_positions(output.shape) == row, output.dtype)
        for block, gradient in zip(
            blocks, seeded_gradients([output], [seed], sources, create_graph)
        ):
            block.append(gradient)
    return [reshape(stack(block), output.shape + x.shape) for block, x in zip(blocks, sources)]


def missing_derivative(grad, result, *arguments):
    raise RuntimeError("this operator has only a kernel: give it a derivative or a script body")
