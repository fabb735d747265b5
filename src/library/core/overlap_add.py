# Adds sliding windows back together, for `fold`, `istft` and the derivative of prim::window.

MOST_SHIFTED_COPIES = 7


def padded_along(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    none = [0] * len(prim.shape(x))
    zero = prim.tensor(0, prim.dtype(x))
    return prim.pad(x, zero, with_entry(none, axis, before), with_entry(none, axis, after))


def part_along(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    sizes = prim.shape(x)
    starts = with_entry([0] * len(sizes), axis, start)
    return prim.slice(x, starts, [1] * len(sizes), with_entry(sizes, axis, length))


def overlapped(windows: Tensor, axis: int, length: int, step: int, dilation: int) -> Tensor:
    """Adds windows back together, if the step or the dilation is 1. The same `step` taps of all the
    windows lie side by side, so each such set is one shifted copy."""
    sizes = prim.shape(windows)
    rank = len(sizes) - 1
    count = sizes[axis]
    sets = (sizes[rank] + step - 1) // step
    reach = (sets - 1) * dilation
    taps = padded_along(windows, rank, 0, sets * step - sizes[rank])
    total = None
    for index in range(sets):
        part = part_along(taps, rank, index * step, step)
        part = padded_along(part, axis, index * dilation, reach - index * dilation)
        total = part if total is None else prim.add(total, part)
    order = list(range(axis + 1)) + [rank] + list(range(axis + 1, rank))
    covered = (count + reach) * step
    line = prim.reshape(prim.permute(total, order), with_entry(sizes[:rank], axis, covered))
    return part_along(padded_along(line, axis, 0, max(length - covered, 0)), axis, 0, length)


def unwindowed(windows: Tensor, axis: int, length: int, step: int, dilation: int) -> Tensor:
    shape = prim.shape(windows)
    rank = len(shape) - 1
    if (
        prim.is_constant(shape[rank])
        and prim.is_constant(step)
        and prim.is_constant(dilation)
        and 0 < shape[rank] <= MOST_SHIFTED_COPIES * step
        and (dilation == 1 or (step == 1 and dilation > 0))
    ):
        return overlapped(windows, axis, length, step, dilation)
    places = [prim.iota(shape, position) for position in range(rank)]
    offsets = prim.mul(prim.iota(shape, rank), dilation)
    places[axis] = prim.add(prim.mul(places[axis], step), offsets)
    zeros = prim.expand(prim.tensor(0, prim.dtype(windows)), with_entry(shape[:rank], axis, length))
    return prim.scatter(zeros, windows, places, "sum")
