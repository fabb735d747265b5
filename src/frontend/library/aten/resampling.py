# Resizing, one spatial axis after another, and sampling on a grid. Source positions are computed
# in the precision that PyTorch uses, because their rounding decides which element is nearest.


@helper
def source_step(
    extent: int, count: int, factor: float | None, corners: bool, dtype: torch.dtype
) -> Tensor:
    if corners:
        return prim.tensor((extent - 1) * int(count > 1), dtype) / max(count - 1, 1)
    return prim.tensor(extent, dtype) / count if factor is None else prim.tensor(1 / factor, dtype)


@helper
def source_positions(x: Tensor, axis: int, count: int, factor: float | None, corners: bool):
    step = source_step(x.size(axis), count, factor, corners, x.dtype)
    position = prim.iota([count], 0)
    return step * position if corners else step * (prim.cast(position, x.dtype) + 0.5) - 0.5


@helper
def nearest_along(x: Tensor, axis: int, count: int, factor: float | None, shift: float) -> Tensor:
    extent = x.size(axis)
    for times in [1, 2, 4, 8]:
        is_plain = factor is None or (times < 4 and shift == 0) or prim.provably(factor == times)
        if is_plain and prim.provably(count == times * extent):
            return repeat_interleave(x, times, axis)
    step = source_step(extent, count, factor, False, torch.float32)
    position = prim.cast(prim.iota([count], 0), torch.float32)
    return taken_along(x, axis, prim.min(((position + shift) * step).long(), extent - 1))


@helper
def weighted_taps(x: Tensor, axis: int, first: Tensor, weights: List[Tensor]) -> Tensor:
    """Taps past an edge repeat it."""
    terms = [
        taken_along(x, axis, clamp(first + tap, 0, x.size(axis) - 1))
        * along_axis(weight, axis, x.dim())
        for tap, weight in enumerate(weights)
    ]
    return sum(terms[1:], terms[0])


@helper
def cubic_kernel(distance: Tensor, a: float) -> Tensor:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return where(distance < 1, near, where(distance < 2, far, 0.0))


@helper
def cubic_taps(share: Tensor) -> List[Tensor]:
    near = [((1.25 * t - 2.25) * t) * t + 1 for t in [share, 1 - share]]
    far = [((-0.75 * t + 3.75) * t - 6) * t + 3 for t in [share + 1, 2 - share]]
    return [far[0], near[0], near[1], far[1]]


@helper
def interpolated_along(x: Tensor, axis: int, count: int, factor, corners: bool, cubic: bool):
    if not cubic and prim.provably(count == x.size(axis)):
        return x
    position = source_positions(x, axis, count, factor, corners)
    if cubic:
        first = floor(position)
        return weighted_taps(x, axis, first.long() - 1, cubic_taps(position - first))
    position = where(tensor(count == x.size(axis)), arange(count), prim.max(position, 0.0))
    first = floor(position)
    return weighted_taps(x, axis, first.long(), [1 - (position - first), position - first])


@helper
def filtered_along(x: Tensor, axis: int, count: int, factor, corners: bool, cubic: bool) -> Tensor:
    """Antialiased: the kernel widens with the step."""
    if prim.provably(count == x.size(axis)):
        return x
    step = source_step(x.size(axis), count, factor, corners, x.dtype)
    centres = step * (arange(count, dtype=x.dtype) + 0.5)
    offsets = arange(x.size(axis), dtype=x.dtype).unsqueeze(1) - centres + 0.5
    distance = abs(offsets) / prim.max(step, 1.0)
    weights = cubic_kernel(distance, -0.5) if cubic else prim.max(1 - distance, 0.0)
    total = weights.sum(0)
    return movedim(movedim(x, axis, -1) @ (weights / where(total == 0, 1.0, total)), -1, axis)


@helper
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


@helper
def resized_extent(extent: int, factor: float) -> int:
    constant = prim.known(factor)
    for denominator in [1, 2, 4, 8]:
        if constant * denominator == int(constant * denominator):
            return extent * int(constant * denominator) // denominator
    return int(extent * constant)


@helper
def resized_nearest(x: Tensor, rank: int, output_size, scales, shift: float) -> Tensor:
    for axis, count, factor in resize_plan(x, rank, output_size, scales):
        x = nearest_along(x, axis, count, factor, shift)
    return x


@helper
def resized_smoothly(x: Tensor, rank: int, output_size, corners: bool, scales, method, cubic: bool):
    if x.dtype != torch.uint8:
        require_float(x, "interpolation")
    result = working_real(x)
    for axis, count, factor in resize_plan(x, rank, output_size, scales):
        result = method(result, axis, count, factor, corners, cubic)
        if x.dtype == torch.uint8:
            result = clamp(floor(result + 0.5), 0, 255)
    return prim.cast(result, x.dtype)


def upsample_nearest1d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 1, output_size, scales or [scale_factors], 0.0)


def _upsample_nearest_exact1d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 1, output_size, scales or [scale_factors], 0.5)


def upsample_nearest2d(
    self: Tensor,
    output_size: List[int] | None,
    *scales,
    scale_factors=None,
    scales_h=None,
    scales_w=None,
) -> Tensor:
    return resized_nearest(
        self, 2, output_size, scales or [scale_factors or [scales_h, scales_w]], 0.0
    )


def _upsample_nearest_exact2d(
    self: Tensor,
    output_size: List[int] | None,
    *scales,
    scale_factors=None,
    scales_h=None,
    scales_w=None,
) -> Tensor:
    return resized_nearest(
        self, 2, output_size, scales or [scale_factors or [scales_h, scales_w]], 0.5
    )


def upsample_nearest3d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 3, output_size, scales or [scale_factors], 0.0)


def _upsample_nearest_exact3d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 3, output_size, scales or [scale_factors], 0.5)


def upsample_linear1d(
    self: Tensor, output_size: List[int] | None, align_corners: bool, *scales, scale_factors=None
):
    return resized_smoothly(
        self, 1, output_size, align_corners, scales or [scale_factors], interpolated_along, False
    )


def upsample_bilinear2d(
    self: Tensor,
    output_size: List[int] | None,
    align_corners: bool,
    *scales,
    scale_factors=None,
    scales_h=None,
    scales_w=None,
):
    return resized_smoothly(
        self,
        2,
        output_size,
        align_corners,
        scales or [scale_factors or [scales_h, scales_w]],
        interpolated_along,
        False,
    )


def upsample_trilinear3d(
    self: Tensor, output_size: List[int] | None, align_corners: bool, *scales, scale_factors=None
):
    return resized_smoothly(
        self, 3, output_size, align_corners, scales or [scale_factors], interpolated_along, False
    )


def upsample_bicubic2d(
    self: Tensor,
    output_size: List[int] | None,
    align_corners: bool,
    *scales,
    scale_factors=None,
    scales_h=None,
    scales_w=None,
):
    return resized_smoothly(
        self,
        2,
        output_size,
        align_corners,
        scales or [scale_factors or [scales_h, scales_w]],
        interpolated_along,
        True,
    )


def _upsample_bilinear2d_aa(
    self: Tensor,
    output_size: List[int] | None,
    align_corners: bool,
    *scales,
    scale_factors=None,
    scales_h=None,
    scales_w=None,
):
    return resized_smoothly(
        self,
        2,
        output_size,
        align_corners,
        scales or [scale_factors or [scales_h, scales_w]],
        filtered_along,
        False,
    )


def _upsample_bicubic2d_aa(
    self: Tensor,
    output_size: List[int] | None,
    align_corners: bool,
    *scales,
    scale_factors=None,
    scales_h=None,
    scales_w=None,
):
    return resized_smoothly(
        self,
        2,
        output_size,
        align_corners,
        scales or [scale_factors or [scales_h, scales_w]],
        filtered_along,
        True,
    )


@helper
def padded_position(position: Tensor, extent: int, padding_mode: int, corners: bool) -> Tensor:
    """`padding_mode` is 0 for zeros, 1 for the border and 2 for reflection."""
    if padding_mode == 0:
        return position
    if padding_mode == 2:
        low = 0.0 if corners else -0.5
        span = max(extent - int(corners), 1)
        distance = abs(position - low)
        rest = fmod(distance, span)
        position = low + where(fmod(floor(distance / span), 2) == 0, rest, span - rest)
    return hardtanh(position, 0, extent - 1)


@helper
def grid_taps(unit: Tensor, extent: int, mode: int, padding_mode: int, corners: bool):
    """The positions that one coordinate of the grid reads, with their weights."""
    position = (unit + 1) * ((extent - 1) / 2) if corners else (unit + 1) * (extent / 2) - 0.5
    if mode == 2:
        first = floor(position)
        return [
            (padded_position(first + (tap - 1), extent, padding_mode, corners).long(), weight)
            for tap, weight in enumerate(cubic_taps(position - first))
        ]
    position = padded_position(position, extent, padding_mode, corners)
    if mode == 1:
        return [(torch.round(position).long(), ones_like(position))]
    first = floor(position)
    return [(first.long(), 1 - (position - first)), (first.long() + 1, position - first)]


@helper
def grid_values(x: Tensor, taps, positions: List[Tensor]) -> Tensor:
    """Sums over the taps of the axes that have no position yet."""
    if len(positions) < len(taps):
        terms = [
            grid_values(x, taps, positions + [position]) * weight
            for position, weight in taps[len(positions)]
        ]
        return sum(terms[1:], terms[0])
    extent = x.shape[:2] + positions[0].shape[2:]
    coordinates = [prim.iota(extent, 0), prim.iota(extent, 1)]
    inside = True
    for position, limit in zip(positions, x.shape[2:]):
        inside = inside & (position >= 0) & (position < limit)
        coordinates.append(prim.expand(clamp(position, 0, limit - 1), extent))
    return where(inside, prim.gather(x, coordinates), 0.0)


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`interpolation_mode` is 0 for linear, 1 for nearest and 2 for cubic."""
    require_float(input, "grid_sample")
    require_same_dtype(input, grid, "grid_sample")
    rank = input.dim() - 2
    assert grid.dim() == input.dim() and len(grid) == len(input) and grid.size(-1) == rank, (
        f"the grid {prim.describe(grid)} does not fit {prim.describe(input)}"
    )
    units = unhalved(prim.conform(grid, [len(input)] + grid.shape[1:-1] + [rank])).unsqueeze(1)
    taps = [
        grid_taps(units[..., rank - 1 - axis], n, interpolation_mode, padding_mode, align_corners)
        for axis, n in enumerate(input.shape[2:])
    ]
    return prim.cast(grid_values(unhalved(input), taps, []), input.dtype)


def grid_sampler_2d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    return grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)


def grid_sampler_3d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    return grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)


def affine_grid_generator(theta: Tensor, size: List[int], align_corners: bool) -> Tensor:
    rank = len(size) - 2
    assert theta.shape == [size[0], rank, rank + 1], (
        f"{prim.describe(theta)} is not a batch of affine maps for the size {size}"
    )
    result = reshape(theta[..., rank], [size[0]] + [1] * rank + [rank])
    for axis, extent in enumerate(size[2:]):
        doubled = 2 * arange(extent, dtype=theta.dtype) - (extent - 1)
        units = along_axis(doubled / max(extent - int(align_corners), 1), 1 + axis, rank + 2)
        column = reshape(theta[..., rank - 1 - axis], [size[0]] + [1] * rank + [rank])
        result = result + units * column
    return result
