# Autograd by complex tensors. PyTorch's gradient of one has the gradients of its parts as its own.


@helper
def argument_pairs(z: Complex) -> Tensor | None:
    """An argument's pairs hold its flag and its gradient. Any other tensor's parts do."""
    pairs = prim.pairs(z.real, z.imag)
    return pairs if pairs is not None and prim.is_input(pairs) else None


@helper
def gradient_holders(x) -> List[Tensor]:
    if not isinstance(x, Complex):
        return [x]
    pairs = prim.pairs(x.real, x.imag)
    assert pairs is None or prim.is_input(pairs), (
        "this complex tensor shares its memory with a real one; take the gradient by that one"
    )
    return [x.real, x.imag] if pairs is None else [pairs]


@helper
def joined_gradient(x, gradients: list):
    """From the gradients of its holders."""
    if not isinstance(x, Complex) or all([gradient is None for gradient in gradients]):
        return gradients[0]
    if len(gradients) == 1:
        return complex_view(gradients[0])
    return Complex(*[zeros_like(x.real) if part is None else part for part in gradients])


def requires_grad(self: Complex) -> bool:
    return self.real.requires_grad or self.imag.requires_grad


def requires_grad_(self: Complex, requires_grad: bool = True) -> Complex:
    pairs = argument_pairs(self)
    for holder in parts_of(self) if pairs is None else [pairs]:
        holder.requires_grad_(requires_grad)
    if pairs is not None:
        follow_pairs(self, pairs)
    return self


def _set_requires_grad(self: Complex, value: bool):
    requires_grad_(self, value)


def is_leaf(self: Complex) -> bool:
    pairs = argument_pairs(self)
    return self.real.is_leaf and self.imag.is_leaf if pairs is None else pairs.is_leaf


def _set_data(self: Complex, value: Complex):
    pairs = argument_pairs(self)
    if pairs is None:
        for part, data in zip(parts_of(self), parts_of(value)):
            part.data = data
    else:
        pairs.data = view_as_real(value)
        follow_pairs(self, pairs)


def data(self: Complex) -> Complex:
    pairs = argument_pairs(self)
    return Complex(self.real.data, self.imag.data) if pairs is None else complex_view(pairs.data)


def retain_grad(self: Complex):
    for holder in gradient_holders(self):
        if prim.requires_grad(holder):
            holder.retain_grad()


def grad(self: Complex) -> Complex | None:
    pairs = argument_pairs(self)
    holders = parts_of(self) if pairs is None else [pairs]
    return joined_gradient(self, [prim.grad(holder) for holder in holders])


def _set_grad(self: Complex, value: Complex | None):
    holders = gradient_holders(self)
    for part, holder in enumerate(holders):
        if value is None:
            holder.grad = None
        else:
            holder.grad = view_as_real(value) if len(holders) == 1 else parts_of(value)[part]


@helper
def seeded_parts(outputs, given):
    """The real tensors among the outputs' parts that require a gradient, and their seeds."""
    results = listed_tensors(outputs)
    offered = [None] * len(results) if given is None else listed_tensors(given)
    assert len(offered) == len(results), f"{len(results)} outputs need as many gradients"
    parts, seeds = [], []
    for output, seed in zip(results, offered):
        assert output.requires_grad, "the output does not require a gradient"
        assert isinstance(output, Complex) == isinstance(seed, Complex), (
            "a complex output needs a complex gradient, and a real output cannot take one"
        )
        for part, own in zip(parts_of(output), parts_of(seed)):
            if part is not None and prim.requires_grad(part):
                parts.append(part)
                seeds.append(own)
    return parts, seeds


@strides("as made")
def grad(
    outputs,
    inputs,
    grad_outputs=None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool | None = None,
    *,
    only_inputs: bool = True,
    materialize_grads: bool = False,
) -> List[Tensor | None]:
    parts, seeds = seeded_parts(outputs, grad_outputs)
    sources = listed_tensors(inputs)
    holders = [holder for x in sources for holder in gradient_holders(x)]
    found = list(torch.autograd.grad(parts, holders, seeds, None, create_graph, True))
    gradients = []
    for x in sources:
        gradient = joined_gradient(x, [found.pop(0) for _ in gradient_holders(x)])
        assert gradient is not None or allow_unused or materialize_grads, (
            "the outputs do not depend on one of the inputs; pass allow_unused=True to get None"
        )
        gradients.append(zeros_like(x) if gradient is None and materialize_grads else gradient)
    return gradients


def backward(
    self, gradient=None, retain_graph: bool | None = None, create_graph: bool = False, inputs=None
):
    parts, seeds = seeded_parts(self, gradient)
    if inputs is not None:
        inputs = [holder for x in listed_tensors(inputs) for holder in gradient_holders(x)]
    torch.autograd.backward(parts, seeds, None, create_graph, inputs=inputs)
