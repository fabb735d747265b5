# torch.autograd.functional. Inputs and outputs are each a tensor or a tuple of them, and results
# are nested alike.


@helper
def released(outputs, create_graph: bool):
    if create_graph:
        return outputs
    return nested_like(outputs, [prim.detach(y) for y in listed_tensors(outputs)])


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
    outputs, sources = traced(func, inputs, create_graph)
    seeds = [None] * len(sources) if v is None else listed_tensors(v)
    found = pushed_forward(listed_tensors(outputs), sources, seeds, create_graph)
    return released(outputs, create_graph), nested_like(outputs, found)


def jacobian(
    func,
    inputs,
    create_graph: bool = False,
    *,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
):
    outputs, sources = traced(func, inputs, create_graph)
    find = forward_jacobians if strategy == "forward-mode" else reverse_jacobians
    rows = find(listed_tensors(outputs), sources, create_graph)
    return nested_like(outputs, [nested_like(inputs, row) for row in rows])


def hessian(
    func,
    inputs,
    create_graph: bool = False,
    *,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
):
    gradient = gradient_function(func, inputs)
    return jacobian(gradient, inputs, create_graph, strategy=outer_jacobian_strategy)


def vhp(func, inputs, v=None, create_graph: bool = False):
    product = vjp(gradient_function(func, inputs), inputs, v, create_graph)[1]
    return released(func(*listed_tensors(inputs)), create_graph), product


def hvp(func, inputs, v=None, create_graph: bool = False):
    return vhp(func, inputs, v, create_graph)
