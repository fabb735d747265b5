# Transposed convolution, and what all convolutions share.


def with_channel_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return x
    assert prim.is_float(bias.dtype) == prim.is_float(x.dtype), "the bias has another dtype"
    assert bias.shape == [x.size(1)], f"{prim.describe(bias)} is no bias for {x.size(1)} channels"
    return prim.add(x, along_axis(bias, 1, x.dim()))


def convolvable(x: Tensor, weight: Tensor, channels: int, groups: int) -> Tensor:
    require_same_dtype(x, weight, "a convolution")
    assert x.dim() == weight.dim() and x.size(1) == channels and len(weight) % groups == 0, (
        f"cannot convolve {prim.describe(x)} with {prim.describe(weight)} in {groups} groups"
    )
    return prim.conform(x, [x.size(0), channels] + x.shape[2:])


def positive_per_axis(value: int | List[int], count: int, name: str) -> List[int]:
    entries = prim.known(per_axis(value, count, name))
    for entry in entries:
        assert entry > 0, f"{name} must be positive, but is {entry}"
    return entries


class Phases(NamedTuple):
    """A phase is an output position of a transposed convolution, modulo the stride. These are
    neighbouring phases along one axis that each see `taps` weights."""

    count: int
    first_tap: int
    taps: int
    tap_step: int
    delay: int  # in inputs, before the first tap
    gap: int  # in inputs, between taps


def phases_along(width: int, step: int, gap: int) -> List[Phases]:
    if step == 1:
        return [Phases(1, 0, width, 1, 0, gap)]
    if gap == 1 and prim.is_constant(width):
        taps, longer = width // step, width % step
        found = [
            Phases(longer, 0, taps + 1, step, 0, 1),
            Phases(step - longer, longer, taps, step, 0, 1),
        ]
        return [phases for phases in found if phases.count > 0]
    shared = math.gcd(step, gap)
    period = step // shared
    found = [Phases(1, 0, 0, period, 0, 1)] * step
    for first in range(period):
        if prim.assume(first < width, True):
            taps = (width - first - 1) // period + 1
            delay, phase = divmod(first * gap, step)
            found[phase] = Phases(1, first, taps, period, delay, gap // shared)
    return found


def phase_kernels(weight: Tensor, chosen: List[Phases], groups: int) -> Tensor:
    """From [C, O / groups, kernel..] to [groups * phases * O / groups, C / groups, taps..],
    flipped. The outputs of one phase are then neighbours, as they are in the result."""
    inputs, outputs = weight.shape[:2]
    rank = len(chosen)
    for axis, phases in enumerate(chosen):
        weight = torch.slice(weight, 2 + axis, phases.first_tap)
        if phases.tap_step == 1 and phases.count == 1:
            weight = transpose(weight.unsqueeze(-1), 2 + axis, -1)
        else:
            weight = prim.window(weight, 2 + axis, phases.count, phases.taps, 1, phases.tap_step)
    parts = prim.reshape(weight, [groups, inputs // groups] + weight.shape[1:])
    kernels = flip(movedim(parts, [2, 1], [1 + rank, 2 + rank]), list(range(-rank, 0)))
    channels = groups * outputs * count_of([phases.count for phases in chosen])
    return prim.reshape(kernels, [channels, inputs // groups] + weight.shape[-rank:])


def convolved_phases(x: Tensor, weight: Tensor, chosen: List[Phases], starts, counts, groups: int):
    """[batch, O, phases.., positions..], with `counts` positions from `starts` in each phase."""
    extent = [len(x), weight.size(1) * groups] + [phases.count for phases in chosen] + counts
    if any([prim.provably(phases.taps == 0) for phases in chosen]):
        return filled(extent, 0, x.dtype)
    low = []
    high = []
    skipped = []
    for phases, start, count, length in zip(chosen, starts, counts, x.shape[2:]):
        before = phases.delay + (phases.taps - 1) * phases.gap - start
        low.append(max(before, 0))
        skipped.append(max(-before, 0))
        high.append(max(start + count - phases.delay - length, 0))
    units = [1] * len(chosen)
    gaps = [phases.gap for phases in chosen]
    kernels = phase_kernels(weight, chosen, groups)
    x = prim.conform(x, with_entry(x.shape, 1, groups * kernels.size(1)))
    result = prim.conv(x, kernels, units, low, high, gaps, groups)
    result = prim.slice(result, [0, 0] + skipped, [1, 1] + units, result.shape[:2] + counts)
    inner = [groups, count_of([phases.count for phases in chosen]), weight.size(1)]
    result = prim.reshape(result, [len(x)] + inner + counts)
    return prim.reshape(transpose(result, 2, 3), extent)


def joined_phases(convolve, choices, chosen: List[Phases]) -> Tensor:
    axis = len(chosen)
    if axis == len(choices):
        return convolve(chosen)
    parts = [joined_phases(convolve, choices, chosen + [phases]) for phases in choices[axis]]
    return cat(parts, 2 + axis)


def convolved_by_phases(x: Tensor, weight: Tensor, strides, starts, sizes, dilations, groups: int):
    """Phases with equally many taps share an ordinary convolution. No zeros go between the inputs
    or into the kernels, where they would cost time and carry a NaN beyond its own outputs."""
    rank = len(strides)
    choices = [phases_along(*layout) for layout in zip(weight.shape[2:], strides, dilations)]
    firsts = [start // step for start, step in zip(starts, strides)]
    offsets = [start % step for start, step in zip(starts, strides)]
    counts = [(start + n + step - 1) // step for start, n, step in zip(offsets, sizes, strides)]
    phases = joined_phases(
        lambda chosen: convolved_phases(x, weight, chosen, firsts, counts, groups), choices, []
    )
    order = [0, 1]
    for axis in range(rank):
        order += [2 + rank + axis, 2 + axis]
    whole = [count * step for count, step in zip(counts, strides)]
    result = prim.reshape(prim.permute(phases, order), phases.shape[:2] + whole)
    extent = phases.shape[:2] + list(sizes)
    return prim.copy(prim.slice(result, [0, 0] + offsets, [1] * (rank + 2), extent))


def convolved_by_windows(x: Tensor, weight: Tensor, strides, starts, sizes, dilations, groups: int):
    """Each input adds its multiple of the kernel to a window of the result. Nothing is padded."""
    spatial = x.shape[2:]
    inputs, outputs = len(weight) // groups, weight.size(1)
    rows = prim.reshape(x, [len(x), groups, inputs, count_of(spatial)]).mT
    kernels = prim.reshape(weight, [groups, inputs, count_of(weight.shape[1:])])
    products = prim.matmul(rows, prim.expand(kernels, [len(x)] + kernels.shape))
    extent = [len(x), groups] + spatial + weight.shape[1:]
    channel = 2 + len(spatial)
    places = [prim.iota(extent, 0), prim.iota(extent, 1) * outputs + prim.iota(extent, channel)]
    for axis, start in enumerate(starts):
        tap = prim.iota(extent, channel + 1 + axis) * dilations[axis]
        places.append(prim.iota(extent, 2 + axis) * strides[axis] + tap - start)
    zeros = filled([len(x), groups * outputs] + list(sizes), 0, x.dtype)
    return prim.scatter(zeros, prim.reshape(products, extent), places, "sum")


def phases_need_padding(x: Tensor, weight: Tensor, strides, starts, sizes, dilations) -> bool:
    for axis, step in enumerate(strides):
        reach = dilations[axis] * (weight.size(2 + axis) - 1)
        is_inside = starts[axis] + sizes[axis] <= x.size(2 + axis) * step
        if not prim.provably(is_inside & (starts[axis] > reach - step)):
            return True
    return False


def transposed_convolution_gradient(grad, result, x, weight, strides, starts, sizes, gaps, groups):
    high = [
        max((length - 1) * step + (width - 1) * gap + 1 - start - count, 0)
        for length, step, width, gap, start, count in zip(
            x.shape[2:], strides, weight.shape[2:], gaps, starts, sizes
        )
    ]
    layout = (strides, starts, high, gaps, groups)
    whole = prim.conv(grad, weight, *layout)
    rule = choose_kernel_gradient(x, weight, groups)
    return prim.slice(whole, [0] * x.dim(), [1] * x.dim(), x.shape), rule(x, grad, weight, *layout)


@derivative(transposed_convolution_gradient)
def transposed_convolution(x: Tensor, weight: Tensor, strides, starts, sizes, gaps, groups: int):
    """`sizes` elements from `starts` of the full result, which is zero past its end. A weight that
    is not finite would make a NaN of the zeros that pad the phases, and takes the slower way."""
    layout = (strides, starts, sizes, gaps)
    if not phases_need_padding(x, weight, *layout) or not prim.is_float(weight.dtype):
        return convolved_by_phases(x, weight, *layout, groups)
    # The branch gives its result channels-last, as the convolutions around it have theirs.
    if (weight * 0).sum() == 0:
        result = movedim(convolved_by_phases(x, weight, *layout, groups), 1, -1)
    else:
        result = movedim(convolved_by_windows(x, weight, *layout, groups), 1, -1)
    return movedim(result, -1, 1)
