# Functions of a row, and the Jacobians that are made of their results. A tree is a tensor, or
# tuples, lists and dicts of trees.


def stacked_rows(function, count: int, shares_random: bool):
    """Gives the function's tree, with the tensors of all rows stacked. A function that has effects
    is called for one row after the other."""
    found = prim.mapped(function, count, shares_random)
    if found is not None:
        return found
    assert not shares_random, "with randomness='same', vmap needs a function without effects"
    first = function(0)
    columns = [[x] for x in prim.leaves(first)]
    for row in range(1, count):
        for column, x in zip(columns, prim.leaves(function(row))):
            column.append(x)
    return prim.with_leaves(first, [stack(column) for column in columns])


def pushed_forward(outputs, sources, tangents, create_graph: bool, held=()) -> List[Tensor]:
    assert len(tangents) == len(sources), f"{len(sources)} inputs need as many tangents"
    seeds = [seed_for(x, tangent) for x, tangent in zip(sources, tangents)]
    found = prim.tangents(outputs, sources, seeds, create_graph, held)
    return [zeros_like(y) if tangent is None else tangent for y, tangent in zip(outputs, found)]


def along_each_element(function, x: Tensor) -> List[Tensor]:
    """Calls the function with each unit tensor like `x`. Its results gain the axes of `x` first."""

    def along(element: int):
        return function(prim.cast(flat_positions(x.shape) == element, x.dtype))

    if prim.provably(numel(x) == 1):
        return [reshape(y, x.shape + y.shape) for y in function(ones_like(x))]
    return [reshape(y, x.shape + y.shape[1:]) for y in stacked_rows(along, numel(x), False)]


def reverse_jacobians(outputs, sources, create_graph: bool):
    """A list for each output, with its Jacobian by each source."""

    def blocks_of(y: Tensor):
        return along_each_element(
            lambda seed: seeded_gradients([y], [seed], sources, create_graph), y
        )

    return [blocks_of(y) for y in outputs]


def forward_jacobians(outputs, sources, create_graph: bool):
    """The same. It takes no NaN from a side of `where` that was not chosen."""

    def blocks_by(x: Tensor):
        blocks = along_each_element(
            lambda tangent: pushed_forward(outputs, [x], [tangent], create_graph), x
        )
        return [permute(y, list(range(x.dim(), y.dim())) + list(range(x.dim()))) for y in blocks]

    columns = [blocks_by(x) for x in sources]
    return [[column[k] for column in columns] for k in range(len(outputs))]


def hessians_of_sum(y: Tensor, sources, create_graph: bool):
    """A list for each source, with its block by each source."""
    terms = prim.curvature(y, sources)
    if terms is None:
        slopes = seeded_gradients([y], [ones_like(y)], sources, True)
        return forward_jacobians(slopes, sources, create_graph)
    points, gradients, held = terms

    def jacobians_by(x: Tensor):
        found = along_each_element(
            lambda tangent: pushed_forward(points + gradients, [x], [tangent], create_graph, held),
            x,
        )
        return [reshape(rows, [numel(x), numel(p)]) for rows, p in zip(found, points + gradients)]

    def block(a: Tensor, left, b: Tensor, right) -> Tensor:
        total = new_zeros(a, [numel(a), numel(b)])
        for first, second in zip(left, right[len(points) :]):
            total = total + prim.cast(first @ second.t(), a.dtype)
        return reshape(total, a.shape + b.shape)

    pairs = [(x, jacobians_by(x)) for x in sources]
    return [[block(a, left, b, right) for b, right in pairs] for a, left in pairs]
