# The derivatives of the primitives that move elements: each moves the gradient back. One that
# puts it into zeros does so with update_slice or scatter, which the sweep then adds in place.


def reshape(grad, result, x, shape):
    return (prim.reshape(grad, prim.shape(x)),)


def permute(grad, result, x, axes):
    inverse = [0] * len(axes)
    for position, axis in enumerate(axes):
        inverse[axis] = position
    return (prim.permute(grad, inverse),)


def broadcast(grad, result, x, shape):
    sizes = prim.shape(x)
    axes = [axis for axis in range(len(shape)) if not prim.provably(sizes[axis] == shape[axis])]
    return (summed_along(grad, axes),)


@helper
def reversed_along(x: Tensor, axes: List[int]) -> Tensor:
    sizes = prim.shape(x)
    starts = [0] * len(sizes)
    steps = [1] * len(sizes)
    for axis in axes:
        starts[axis] = sizes[axis] - 1
        steps[axis] = -1
    return prim.slice(x, starts, steps, sizes)


def slice(grad, result, x, starts, steps, shape):
    rank = len(shape)
    repeated = [axis for axis in range(rank) if prim.provably(steps[axis] == 0)]
    backwards = [axis for axis in range(rank) if prim.provably(steps[axis] < 0)]
    firsts = list(starts)
    strides = list(steps)
    for axis in repeated:
        strides[axis] = 1
    for axis in backwards:
        firsts[axis] = starts[axis] + (shape[axis] - 1) * steps[axis]
        strides[axis] = -steps[axis]
    part = reversed_along(summed_along(grad, repeated), backwards)
    # A size that may turn out to be 1 is broadcast by a step that is then 0.
    for axis in range(rank):
        if not prim.provably(strides[axis] != 0):
            repeats = int(steps[axis] == 0)
            part = prim.select(steps[axis] == 0, summed_along(part, [axis]), part)
            part = part_along(part, axis, 0, shape[axis] - repeats * max(shape[axis] - 1, 0))
            strides[axis] = steps[axis] + repeats
    return (prim.update_slice(zeros_for(x), part, firsts, strides),)


def window(grad, result, x, axis, count, size, step, dilation):
    return (unwindowed(grad, axis, prim.shape(x)[axis], step, dilation),)


def pad(grad, result, x, fill, low, high):
    units = [1] * len(low)
    border = prim.update_slice(grad, zeros_for(x), low, units)
    total = prim.reshape(summed_along(border, list(range(len(low)))), [])
    return prim.slice(grad, low, units, prim.shape(x)), total


def concat(grad, result, parts, axis):
    gradients = []
    start = 0
    for part in parts:
        length = prim.shape(part)[axis]
        gradients.append(part_along(grad, axis, start, length))
        start = start + length
    return (gradients,)


def update_slice(grad, result, x, update, starts, steps):
    # The part is read first, so that it can be cleared in place.
    part = prim.slice(grad, starts, steps, prim.shape(update))
    return prim.update_slice(grad, zeros_for(update), starts, steps), part


@helper
def clamped_into(indices: List[Tensor], sizes: List[int]) -> List[Tensor]:
    return [prim.min(prim.max(index, 0), size - 1) for index, size in zip(indices, sizes)]


def gather(grad, result, x, indices):
    places = clamped_into(indices, prim.shape(x))
    return prim.scatter(zeros_for(x), grad, places, "sum"), [None] * len(indices)


@helper
def gathered_or_zero(x: Tensor, indices: List[Tensor]) -> Tensor:
    """What each update of a scatter gets back. One that was dropped gets zero."""
    values = prim.gather(x, indices)
    for index, clamped in zip(indices, clamped_into(indices, prim.shape(x))):
        values = prim.select(prim.eq(index, clamped), values, 0.0)
    return values


@helper
def scattered_extreme_gradients(grad, result, x, updates, indices):
    """The values that tie for a place share its gradient evenly."""
    dtype = prim.dtype(x)
    x_wins = prim.cast(prim.eq(x, result), dtype)
    update_wins = prim.cast(prim.eq(updates, prim.gather(result, indices)), dtype)
    share = prim.div(grad, prim.scatter(x_wins, update_wins, indices, "sum"))
    return prim.mul(x_wins, share), prim.mul(update_wins, gathered_or_zero(share, indices))


@helper
def scattered_product_gradients(grad, x, updates, indices):
    """Each factor gets the product of the others. A zero cannot be divided out, so the zeros of a
    place are counted and summed instead: where there is one, the sum stands for it."""
    dtype = prim.dtype(x)
    is_zero = prim.eq(updates, 0.0)
    divisors = prim.select(is_zero, 1.0, updates)
    zeros = prim.select(is_zero, updates, 0.0)
    rest = prim.scatter(prim.add(zeros_for(x), 1.0), divisors, indices, "product")
    count = prim.scatter(zeros_for(x), prim.cast(is_zero, dtype), indices, "sum")
    total = prim.scatter(zeros_for(x), zeros, indices, "sum")
    other_count = prim.sub(prim.gather(count, indices), prim.cast(is_zero, dtype))
    other_total = prim.sub(prim.gather(total, indices), zeros)
    others = prim.div(gathered_or_zero(prim.mul(prim.mul(grad, x), rest), indices), divisors)
    return (
        prim.mul(prim.mul(grad, rest), product_of_zeros(count, total)),
        prim.mul(others, product_of_zeros(other_count, other_total)),
    )


@helper
def product_of_zeros(count: Tensor, total: Tensor) -> Tensor:
    return prim.select(prim.eq(count, 0.0), 1.0, prim.select(prim.eq(count, 1.0), total, 0.0))


def scatter(grad, result, x, updates, indices, combine):
    if combine == "sum":
        pair = grad, gathered_or_zero(grad, indices)
    elif combine == "replace":
        part = gathered_or_zero(grad, indices)
        pair = prim.scatter(grad, zeros_for(updates), indices, "replace"), part
    elif combine == "product":
        pair = scattered_product_gradients(grad, x, updates, indices)
    else:
        pair = scattered_extreme_gradients(grad, result, x, updates, indices)
    return pair[0], pair[1], [None] * len(indices)
