# torch.autograd, and the attributes of a tensor that belong to it. Graphs are always retained.


@linear_in_first
def detach(self: Tensor) -> Tensor:
    return prim.detach(self)


def detach_(self: Tensor) -> Tensor:
    return prim.rebind(self, prim.detach(self))


@property
@linear_in_first
def data(self: Tensor) -> Tensor:
    return prim.data(self)


def _set_data(self: Tensor, value: Tensor):
    prim.set_data(self, value)


@property
def requires_grad(self: Tensor) -> bool:
    prim.observe_grad_mode()
    if prim.requires_grad(self):
        return prim.is_linked(self)
    return prim.shows_requires_grad(self)


@property
def is_leaf(self: Tensor) -> bool:
    return not requires_grad(self) or prim.is_leaf(self)


def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    if requires_grad:
        require_float(self, "requires_grad")
    prim.set_requires_grad(self, requires_grad)
    return self


def _set_requires_grad(self: Tensor, value: bool):
    requires_grad_(self, value)


def no_grad():
    return prim.grad_mode(False)


def enable_grad():
    prim.observe_grad_mode()
    return prim.grad_mode(True)


def inference_mode(mode: bool = True):
    context = prim.grad_mode(not mode)
    context.inference = mode
    return context


def set_grad_enabled(mode: bool):
    prim.observe_grad_mode()
    return prim.grad_mode(mode)


def is_grad_enabled() -> bool:
    prim.observe_grad_mode()
    return prim.grad_enabled()


@helper
def seeds_for(outputs: List[Tensor], given) -> List[Tensor]:
    offered = [None] * len(outputs) if given is None else listed_tensors(given)
    assert len(offered) == len(outputs), f"{len(outputs)} outputs need as many gradients"
    seeds = []
    for output, seed in zip(outputs, offered):
        assert prim.is_linked(output), "the output does not require a gradient"
        seeds.append(seed_for(output, seed))
    return seeds


@property
def grad(self: Tensor) -> Tensor | None:
    return prim.grad(self)


def _set_grad(self: Tensor, value: Tensor | None):
    prim.set_grad(self, value)


@strides("as made")
def grad(
    outputs: Tensor | List[Tensor],
    inputs: Tensor | List[Tensor],
    grad_outputs: Tensor | List[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool | None = None,
    *,
    only_inputs: bool = True,
    materialize_grads: bool = False,
) -> List[Tensor | None]:
    results = listed_tensors(outputs)
    sources = listed_tensors(inputs)
    for source in sources:
        assert prim.is_linked(source), "one of the inputs does not require a gradient"
    seeds = seeds_for(results, grad_outputs)
    if materialize_grads:
        return gradients_or_zeros(results, seeds, sources, create_graph)
    found = prim.linked_gradients(results, seeds, sources, create_graph)
    message = "the outputs do not depend on one of the inputs; pass allow_unused=True to get None"
    return found if allow_unused else prim.require_tensors(found, message)


def backward(
    self: Tensor | List[Tensor],
    gradient: Tensor | List[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | List[Tensor] | None = None,
):
    results = listed_tensors(self)
    sources = None if inputs is None else listed_tensors(inputs)
    if sources is not None:
        assert len(sources) > 0, "the list of inputs is empty"
        for source in sources:
            retain_grad(source)
    prim.backward(results, seeds_for(results, gradient), create_graph, sources)


def backward(
    tensors: Tensor | List[Tensor],
    grad_tensors: Tensor | List[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensor | List[Tensor] | None = None,
):
    backward(tensors, grad_tensors, retain_graph, create_graph, inputs)


@helper
def flat_in_gradient(grad, result, x, value):
    return zeros_like(x), grad


@helper
@derivative(flat_in_gradient)
def flat_in(x: Tensor, value: Tensor) -> Tensor:
    """`value`, which requires a gradient if `x` does, although that gradient is zero."""
    return prim.copy(value)


def retain_grad(self: Tensor):
    assert prim.is_linked(self), "the tensor does not require a gradient"
    prim.retain_grad(self)
