# The derivatives of reduce and scan. Those of products never divide, so zeros need no care.


@helper
def products_before(x: Tensor, axis: int) -> Tensor:
    none = [0] * len(prim.shape(x))
    shifted = prim.pad(x, prim.tensor(1, prim.dtype(x)), with_entry(none, axis, 1), none)
    return prim.scan(part_along(shifted, axis, 0, prim.shape(x)[axis]), axis, "product")


@helper
def products_of_others(x: Tensor, axes: List[int]) -> Tensor:
    """Within one line along an axis, and then of the other lines, and so on."""
    others = prim.tensor(1, prim.dtype(x))
    for axis in axes:
        after = reversed_along(products_before(reversed_along(x, [axis]), axis), [axis])
        others = prim.mul(others, prim.mul(products_before(x, axis), after))
        x = prim.reduce(x, [axis], "product")
    return others


def reduce(grad, result, x, axes, combine):
    if combine == "sum":
        return (prim.broadcast(grad, prim.shape(x)),)
    if combine == "product":
        return (prim.mul(grad, products_of_others(x, axes)),)
    wins = prim.cast(prim.eq(x, result), prim.dtype(x))
    return (prim.mul(prim.div(grad, summed_along(wins, axes)), wins),)


@helper
def shifted_down(x: Tensor, axis: int, distance: int) -> Tensor:
    length = prim.shape(x)[axis]
    return part_along(padded_along(x, axis, 0, length), axis, min(distance, length), length)


@helper
def running_product_gradient(grad: Tensor, x: Tensor, axis: int) -> Tensor:
    """Solves total[i] = grad[i] + x[i + 1] * total[i + 1] by doubling the distance covered."""
    total = grad
    factor = shifted_down(x, axis, 1)
    distance = 1
    while distance < prim.shape(x)[axis]:
        total = prim.add(total, prim.mul(factor, shifted_down(total, axis, max(distance, 0))))
        factor = prim.mul(factor, shifted_down(factor, axis, max(distance, 0)))
        distance = distance * 2
    return prim.mul(total, products_before(x, axis))


def scan(grad, result, x, axis, combine):
    if combine == "sum":
        return (reversed_along(prim.scan(reversed_along(grad, [axis]), axis, "sum"), [axis]),)
    if combine == "product":
        return (running_product_gradient(grad, x, axis),)
    shape = prim.shape(x)
    places = [prim.iota(shape, position) for position in range(len(shape))]
    leads = prim.bit_or(prim.eq(x, result), prim.ne(x, x))
    places[axis] = prim.scan(prim.select(leads, places[axis], 0), axis, "max")
    return (prim.scatter(zeros_for(x), grad, places, "sum"),)
