# Resizing, one spatial axis after another, and sampling on a grid. Source positions are computed
# in the precision that PyTorch uses, because their rounding decides which element is nearest.


def upsample_nearest1d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 1, output_size, scales or [scale_factors], 0.0)


def _upsample_nearest_exact1d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 1, output_size, scales or [scale_factors], 0.5)


@strides("format of first")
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


@strides("format of first")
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


@strides("format of first")
def upsample_nearest3d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 3, output_size, scales or [scale_factors], 0.0)


@strides("format of first")
def _upsample_nearest_exact3d(
    self: Tensor, output_size: List[int] | None, *scales, scale_factors=None
) -> Tensor:
    return resized_nearest(self, 3, output_size, scales or [scale_factors], 0.5)


def upsample_linear1d(
    self: Tensor, output_size: List[int] | None, align_corners: bool, *scales, scale_factors=None
):
    return resized_smoothly(
        self, 1, output_size, align_corners, scales or [scale_factors], False, 1
    )


@strides("format of first")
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
        False,
        1,
    )


@strides("format of first")
def upsample_trilinear3d(
    self: Tensor, output_size: List[int] | None, align_corners: bool, *scales, scale_factors=None
):
    return resized_smoothly(
        self, 3, output_size, align_corners, scales or [scale_factors], False, 1
    )


@strides("format of first")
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
        False,
        2,
    )


@strides("format of first")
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
        True,
        1,
    )


@strides("format of first")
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
        True,
        2,
    )


def _upsample_lanczos2d_aa(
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
        True,
        3,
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
    return hardtanh(masked_fill(position, isnan(position), 0), 0, extent - 1)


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
        nearest = where(abs(position) <= extent, torch.round(position), -1.0)
        return [(nearest.long(), flat_in(position, ones_like(position)))]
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
    # Positions keep the grid's dtype, because their rounding decides which elements are read.
    units = prim.conform(grid, [len(input)] + grid.shape[1:-1] + [rank]).unsqueeze(1)
    taps = [
        grid_taps(units[..., rank - 1 - axis], n, interpolation_mode, padding_mode, align_corners)
        for axis, n in enumerate(input.shape[2:])
    ]
    return prim.cast(grid_values(upcast_half(input), taps, []), input.dtype)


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
