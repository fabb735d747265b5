# Resizing, one spatial axis after another. Source positions are computed in the precision that
# PyTorch uses, because their rounding decides which element is nearest.


def source_step(
    extent: int, count: int, factor: float | None, corners: bool, dtype: torch.dtype
) -> Tensor:
    if corners:
        return prim.tensor((extent - 1) * int(count > 1), dtype) / max(count - 1, 1)
    return prim.tensor(extent, dtype) / count if factor is None else prim.tensor(1 / factor, dtype)


def source_positions(x: Tensor, axis: int, count: int, factor: float | None, corners: bool):
    step = source_step(x.size(axis), count, factor, corners, x.dtype)
    position = prim.iota([count], 0)
    return step * position if corners else step * (prim.cast(position, x.dtype) + 0.5) - 0.5


def through_first(grad, result, x, value):
    return grad, None


@derivative(through_first)
def with_value(x: Tensor, value: Tensor) -> Tensor:
    """`value`, with the gradient of `x`."""
    return prim.copy(value)


def nearest_along(x: Tensor, axis: int, count: int, factor, shift: float, is_generic: bool):
    """PyTorch's generic kernel rounds positions in a way of its own, which its gradient does not
    follow. The other has shortcuts: a size that stays or doubles does so whatever the factor."""
    extent = x.size(axis)
    has_shortcuts = shift == 0 and not is_generic
    for times in [1, 2, 4, 8]:
        is_plain = factor is None or prim.provably(factor == times)
        is_plain = is_plain or (times < 4 and prim.provably(has_shortcuts))
        if is_plain and prim.provably(count == times * extent):
            return repeat_interleave(x, times, axis)
    step = source_step(extent, count, factor, False, torch.float32)
    if factor is not None and not prim.provably(not has_shortcuts):
        is_short = has_shortcuts & ((count == extent) | (count == 2 * extent))
        step = where(tensor(is_short), source_step(extent, count, None, False, step.dtype), step)
    position = prim.cast(prim.iota([count], 0), torch.float32)
    places = prim.min(((position + shift) * step).long(), extent - 1)
    result = taken_along(x, axis, places)
    if prim.provably(not is_generic) or (shift == 0 and x.dtype != torch.float64):
        return result
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    step = source_step(extent, count, factor, False, dtype).double()
    source = prim.cast((position.double() + shift) * step - shift, dtype).double() + shift
    places = where(tensor(is_generic), prim.min(source.float().long(), extent - 1), places)
    return with_value(result, taken_along(prim.detach(x), axis, places))


def weighted_taps(x: Tensor, axis: int, first: Tensor, weights: List[Tensor]) -> Tensor:
    """Taps past an edge repeat it."""
    terms = [
        taken_along(x, axis, clamp(first + tap, 0, x.size(axis) - 1))
        * along_axis(weight, axis, x.dim())
        for tap, weight in enumerate(weights)
    ]
    return sum(terms[1:], terms[0])


def cubic_kernel(distance: Tensor, a: float) -> Tensor:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return where(distance < 1, near, where(distance < 2, far, 0.0))


def cubic_taps(share: Tensor) -> List[Tensor]:
    near = [((1.25 * t - 2.25) * t) * t + 1 for t in [share, 1 - share]]
    far = [((-0.75 * t + 3.75) * t - 6) * t + 3 for t in [share + 1, 2 - share]]
    return [far[0], near[0], near[1], far[1]]


def interpolated_along(x: Tensor, axis: int, count: int, factor, corners: bool, cubic: bool):
    if not cubic and prim.provably(count == x.size(axis)):
        # PyTorch still adds a tap of weight zero, which makes a NaN of an infinity.
        return x + prim.detach(x) * 0
    position = source_positions(x, axis, count, factor, corners)
    if cubic:
        first = floor(position)
        return weighted_taps(x, axis, first.long() - 1, cubic_taps(position - first))
    position = where(tensor(count == x.size(axis)), arange(count), prim.max(position, 0.0))
    first = floor(position)
    return weighted_taps(x, axis, first.long(), [1 - (position - first), position - first])


def filter_weights(distance: Tensor, radius: int) -> Tensor:
    """A triangle, a cubic or Lanczos's window, by how far it reaches."""
    if radius == 3:
        return where(distance < 3, sinc(distance) * sinc(distance / 3), 0.0)
    return cubic_kernel(distance, -0.5) if radius == 2 else prim.max(1 - distance, 0.0)


def filter_taps(extent: int, count: int, factor, corners: bool, radius: int, dtype: torch.dtype):
    """Antialiased: the kernel widens with the step. For each result, a row of source positions,
    which are -1 past its window, and a row of weights."""
    step = source_step(extent, count, factor, corners, dtype)
    stretch = prim.max(step, 1.0)
    widest = (extent - 1) // max(count - 1, 1) + 1
    if factor is not None:
        widest = max(widest, math.ceil(1 / prim.known(factor)))
    centres = (step * (arange(count, dtype=dtype) + 0.5)).unsqueeze(1)
    first = prim.max((centres - radius * stretch + 0.5).long(), 0)
    end = prim.min((centres + radius * stretch + 0.5).long(), extent)
    places = first + arange(min(2 * radius * widest + 1, extent))
    weights = filter_weights(abs(places - centres + 0.5) / stretch, radius)
    weights = where(places < end, weights, 0.0)
    total = weights.sum(1, True)
    return where(places < end, places, -1), weights / where(total == 0, 1.0, total)


def tap_sums(x: Tensor, axis: int, places: Tensor, weights: Tensor) -> Tensor:
    """Elements outside a window are left out, not weighted by zero, since they may be NaN."""
    taps = unflatten(taken_along(x, axis, flatten(prim.max(places, 0))), axis, places.shape)
    layout = places.shape + [1] * (x.dim() - 1 - axis)
    return where(reshape(places >= 0, layout), taps * reshape(weights, layout), 0).sum(axis + 1)


def plain_taps(extent: int, count: int, factor, corners: bool, radius: int):
    """As filter_taps, in f64, for a kernel that does not widen. Taps past an edge add to it."""
    step = source_step(extent, count, factor, corners, torch.float64)
    index = arange(count, dtype=torch.float64).unsqueeze(1)
    position = step * index if corners else step * (index + 0.5) - 0.5
    position = position if radius == 2 else prim.max(position, 0.0)
    share = position - floor(position)
    first = floor(position).long() - (radius - 1)
    places = prim.max(first, 0) + arange(2 * radius)
    weights = [
        where(clamp(first + tap, 0, extent - 1) == places, weight, 0.0)
        for tap, weight in enumerate(cubic_taps(share) if radius == 2 else [1 - share, share])
    ]
    return prim.min(places, extent - 1), sum(weights)


def resized_bytes(x: Tensor, axis: int, places: Tensor, weights: Tensor) -> Tensor:
    """As in PyTorch, the weights are fixed-point numbers with as many bits as fit an i16."""
    bits = (floor(weights.max() * exp2(arange(1, 23).double()) + 0.5) < 32768).sum()
    fixed = (weights * exp2(bits.double()) + copysign(tensor(0.5).double(), weights)).long()
    total = tap_sums(x.long(), axis, places, fixed) + (1 << (bits - 1))
    return clamp(total >> bits, 0, 255).byte()


def resize_plan(x: Tensor, rank: int, output_size, scales):
    """Each spatial axis, last first, with its new size and factor. `scales` holds one list of
    factors, or one factor for each axis."""
    require_rank(x, rank + 2, "this resizing")
    factors = list(scales)
    if len(factors) == 1 and isinstance(factors[0], (list, tuple)):
        factors = list(factors[0])
    factors += [None] * (rank - len(factors))
    if output_size is None:
        counts = [resized_extent(n, factor) for n, factor in zip(x.shape[2:], factors)]
    else:
        counts = per_axis(output_size, rank, "output_size")
    for extent, count in zip(x.shape[2:], counts):
        assert min(extent, count) > 0, f"cannot resize a dimension of size {extent} to {count}"
    return [(2 + axis, counts[axis], factors[axis]) for axis in range(rank - 1, -1, -1)]


def resized_extent(extent: int, factor: float) -> int:
    constant = prim.known(factor)
    for denominator in [1, 2, 4, 8]:
        if constant * denominator == int(constant * denominator):
            return extent * int(constant * denominator) // denominator
    return int(extent * constant)


def hides_factor(extent: int, count: int, factor: float | None, times: int) -> bool:
    """Whether the size grows exactly `times` times, although the factor is another."""
    if factor is None or prim.provably((factor <= times) | (factor >= times + 1)):
        return False
    return (count == times * extent) & (extent > 1) & (factor != times)


def with_settled_gradient(x: Tensor, is_unsettled: bool) -> Tensor:
    """Where only one of PyTorch's two passes takes the factor from the sizes, its gradient is that
    of another function."""
    if prim.provably(not is_unsettled):
        return x
    reason = "PyTorch's gradient is wrong at this scale_factor; use recompute_scale_factor=True"
    return with_refused_gradient(x, is_unsettled, reason)


def resized_nearest(x: Tensor, rank: int, output_size, scales, shift: float) -> Tensor:
    plan = resize_plan(x, rank, output_size, scales)
    # PyTorch has another kernel for small or channels-last images.
    is_generic = rank != 2 or plan[0][1] + plan[1][1] > 128
    if rank > 1 and prim.knows_strides(x) and prim.is_contiguous(movedim(x, 1, -1)):
        is_generic = is_generic & (x.size(1) <= 3)
    for axis, count, factor in plan:
        if shift == 0:
            layout = (x.size(axis), count, factor)
            is_hidden = hides_factor(*layout, 1) | hides_factor(*layout, 2)
            x = with_settled_gradient(x, is_hidden & is_generic)
        x = nearest_along(x, axis, count, factor, shift, is_generic)
    return x


def resized_smoothly(
    x: Tensor, rank: int, output_size, corners: bool, scales, antialias: bool, radius: int
):
    """`radius` is 1 for linear, 2 for cubic and 3 for Lanczos's interpolation."""
    is_bytes = x.dtype == torch.uint8
    if not is_bytes:
        require_float(x, "interpolation")
    result = prim.copy(x) if is_bytes else working_real(x)
    plan = resize_plan(x, rank, output_size, scales)
    if radius == 2 or antialias:
        is_unsettled = False
        for axis, count, factor in plan:
            is_unsettled |= not corners and hides_factor(x.size(axis), count, factor, 1)
        for axis, count, _ in [] if antialias else plan:
            is_unsettled &= count == x.size(axis)
        result = with_settled_gradient(result, is_unsettled)
    for axis, count, factor in plan:
        extent = x.size(axis)
        if not is_bytes and not antialias:
            result = interpolated_along(result, axis, count, factor, corners, radius == 2)
        elif not prim.provably(count == extent):
            if factor is not None and prim.assume(count == extent, False):
                continue
            layout = (extent, count, factor, corners, radius)
            if not is_bytes:
                result = tap_sums(result, axis, *filter_taps(*layout, result.dtype))
            else:
                taps = filter_taps(*layout, torch.float64) if antialias else plain_taps(*layout)
                result = resized_bytes(result, axis, *taps)
    return prim.cast(result, x.dtype)
