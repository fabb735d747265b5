# torch.autograd.functional. All of it is reverse mode: a Jacobian takes one pass for each row.
# Inputs and outputs are each a tensor or a tuple of them, and results are nested alike.


@helper
def nested_like(model, items):
    return tuple(items) if isinstance(model, (list, tuple)) else items[0]


@helper
def tracked(x: Tensor, create_graph: bool) -> Tensor:
    """A tensor of its own to differentiate by, which leads back to `x` only with create_graph."""
    if create_graph and prim.requires_grad(x):
        return prim.copy(x)
    return requires_grad_(prim.detach(x))


@helper
def seeded_gradients(outputs, seeds, sources, create_graph: bool) -> List[Tensor]:
    pairs = [(y, seed) for y, seed in zip(outputs, seeds) if prim.requires_grad(y)]
    if len(pairs) == 0:
        return [zeros_like(x) for x in sources]
    weights = [seed_for(y, seed) for y, seed in pairs]
    return gradients_or_zeros([y for y, _ in pairs], weights, sources, create_graph)


@helper
def traced(func, inputs, create_graph: bool):
    with enable_grad():
        sources = [tracked(x, create_graph) for x in listed_tensors(inputs)]
        return func(*sources), sources


@helper
def released(outputs, create_graph: bool):
    if create_graph:
        return outputs
    return nested_like(outputs, [prim.detach(y) for y in listed_tensors(outputs)])


@helper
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


@helper
def gradient_function(func, inputs):
    def gradient(*arguments):
        output, sources = traced(func, arguments, True)
        return nested_like(inputs, seeded_gradients([output], [None], sources, True))

    return gradient


def vjp(func, inputs, v=None, create_graph: bool = False):
    outputs, sources = traced(func, inputs, create_graph)
    found = seeded_gradients(listed_tensors(outputs), listed_tensors(v), sources, create_graph)
    return released(outputs, create_graph), nested_like(inputs, found)


def jvp(func, inputs, v=None, create_graph: bool = False):
    """The pull-back is linear in its seeds, so its own pull-back pushes `v` forward."""
    outputs, sources = traced(func, inputs, create_graph)
    seeds = [requires_grad_(zeros_like(y)) for y in listed_tensors(outputs)]
    back = seeded_gradients(listed_tensors(outputs), seeds, sources, True)
    found = seeded_gradients(back, listed_tensors(v), seeds, create_graph)
    return released(outputs, create_graph), nested_like(outputs, found)


def jacobian(func, inputs, create_graph: bool = False, *, vectorize: bool = False):
    outputs, sources = traced(func, inputs, create_graph)
    rows = [jacobians_of(y, sources, create_graph) for y in listed_tensors(outputs)]
    return nested_like(outputs, [nested_like(inputs, row) for row in rows])


def hessian(func, inputs, create_graph: bool = False, *, vectorize: bool = False):
    return jacobian(gradient_function(func, inputs), inputs, create_graph)


def vhp(func, inputs, v=None, create_graph: bool = False):
    product = vjp(gradient_function(func, inputs), inputs, v, create_graph)[1]
    return released(func(*listed_tensors(inputs)), create_graph), product


def hvp(func, inputs, v=None, create_graph: bool = False):
    return vhp(func, inputs, v, create_graph)
