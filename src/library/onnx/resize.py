# Resizing works on one axis at a time. Each output position maps to a real coordinate of the input,
# and takes either the nearest element or a weighted sum of those around it.

COORDINATE_MODES = [
    "align_corners",
    "asymmetric",
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_crop_and_resize",
    "tf_half_pixel_for_nn",
]
NEAREST_SHIFTS = {"floor": 0.0, "ceil": 0.0, "round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}


class ResizedAxis(NamedTuple):
    """The scale is the ratio `after / before`. Keeping both makes ties between elements exact."""

    axis: int
    size: int
    after: Scalar
    before: Scalar


@helper
def scaled_size(size: int, scale: float) -> int:
    """floor(size * scale), with the product rounded to f32, as an expression of the size."""
    assert scale > 0.0, f"a scale must be positive, not {scale}"
    for denominator in [1, 2, 4, 8, 16]:
        if scale * denominator == int(scale * denominator):
            return size * int(scale * denominator) // denominator
    return size * math.ceil(scale * (2.0**30 + 2.0**6)) // (1 << 30)


@helper
def plan_resize(X: Tensor, axes: List[int], scales, sizes, policy: str) -> List[ResizedAxis]:
    assert is_given(scales) != is_given(sizes), "either scales or sizes must be given"
    given = onnx_sizes(sizes) if is_given(sizes) else prim.known(onnx_list(scales))
    assert len(given) == len(axes), f"expected {len(axes)} scales or sizes, but got {len(given)}"
    if is_given(scales):
        return [
            ResizedAxis(axis, scaled_size(X.shape[axis], scale), scale, 1)
            for axis, scale in zip(axes, given)
        ]
    if onnx_choice("policy", policy, ["stretch", "not_larger", "not_smaller"]) == "stretch":
        return [ResizedAxis(axis, size, size, X.shape[axis]) for axis, size in zip(axes, given)]
    after, before = given[0], X.shape[axes[0]]
    for axis, size in zip(axes, given):
        if (size * before < after * X.shape[axis]) == (policy == "not_larger"):
            after, before = size, X.shape[axis]
    return [
        ResizedAxis(axis, (2 * X.shape[axis] * after + before) // (2 * before), after, before)
        for axis in axes
    ]


@helper
def source_coordinates(
    plan: ResizedAxis, extent: int, mode: str, crop, dtype: torch.dtype
) -> Tensor:
    position = prim.cast(prim.iota([plan.size], 0), dtype)
    intervals = max(plan.size - 1, 1)
    if mode == "asymmetric":
        return position * plan.before / plan.after
    if mode == "tf_half_pixel_for_nn":
        return (position + 0.5) * plan.before / plan.after
    if mode == "align_corners":
        return position * (extent - 1) / intervals
    if mode == "tf_crop_and_resize":
        assert crop is not None, "tf_crop_and_resize needs a region of interest"
        start, end = prim.cast(crop[0], dtype), prim.cast(crop[1], dtype)
        fraction = position / intervals + 0.5 * int(plan.size == 1)
        return (start + (end - start) * fraction) * (extent - 1)
    centred = (position + 0.5) * plan.before / plan.after - 0.5
    if mode == "half_pixel_symmetric":
        return centred + (extent - plan.size * plan.before / plan.after) / 2
    if mode == "pytorch_half_pixel":
        return centred * int(plan.size > 1)
    return centred


@helper
def nearest_positions(coordinates: Tensor, mode: str) -> Tensor:
    shifted = coordinates + NEAREST_SHIFTS[mode]
    return (ceil(shifted) if mode in ["ceil", "round_prefer_floor"] else floor(shifted)).long()


@helper
def kernel_weights(distance: Tensor, cubic: Optional[float]) -> Tensor:
    """A tent, or Keys' cubic with the given coefficient."""
    d = prim.abs(distance)
    if cubic is None:
        return prim.max(1 - d, 0.0)
    inner = ((cubic + 2) * d - (cubic + 3)) * d * d + 1
    outer = (((d - 5) * d + 8) * d - 4) * cubic
    return prim.select(d <= 1, inner, prim.select(d < 2, outer, 0.0))


@helper
def filtered_axis(
    x: Tensor, axis: int, coordinates: Tensor, cubic, stretch: float, exclude_outside: int
) -> Tensor:
    reach = math.ceil((1 if cubic is None else 2) * stretch)
    taps = unsqueeze(floor(coordinates).long(), 0) + prim.iota([2 * reach, 1], 0) + (1 - reach)
    weights = kernel_weights((taps - coordinates) / stretch, cubic)
    if exclude_outside:
        weights = weights * ((taps >= 0) & (taps < x.shape[axis]))
    if exclude_outside or stretch > 1.0:
        weights = weights / weights.sum(0)
    total = taken_along(x, axis, taps[0]) * along_axis(weights[0], axis, x.dim())
    for tap in range(1, 2 * reach):
        total = total + taken_along(x, axis, taps[tap]) * along_axis(weights[tap], axis, x.dim())
    return total


@since(11)
def Resize(
    X: Tensor,
    roi: Optional[Tensor] = None,
    scales=None,
    sizes: Optional[Tensor] = None,
    *,
    antialias: int = 0,
    axes: Optional[List[int]] = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    chosen = onnx_axes(axes, X.dim())
    transform = coordinate_transformation_mode
    onnx_choice("coordinate_transformation_mode", transform, COORDINATE_MODES)
    onnx_choice("nearest_mode", nearest_mode, NEAREST_SHIFTS)
    crops = transform == "tf_crop_and_resize"
    cubic = onnx_choice("mode", mode, {"nearest": None, "linear": None, "cubic": cubic_coeff_a})
    dtype = torch.float64 if X.dtype == torch.float64 else torch.float32
    result = X if mode == "nearest" else prim.cast(X, dtype)
    plans = list(enumerate(plan_resize(X, chosen, scales, sizes, keep_aspect_ratio_policy)))
    # The last axis is gathered an element at a time, so it goes while the image is small.
    for i, plan in plans if antialias else plans[::-1]:
        if prim.provably(plan.after == plan.before) and not crops:
            continue
        extent = X.shape[plan.axis]
        crop = (roi[i], roi[i + len(chosen)]) if crops and is_given(roi) else None
        coordinates = source_coordinates(plan, extent, transform, crop, dtype)
        if mode == "nearest":
            result = taken_along(result, plan.axis, nearest_positions(coordinates, nearest_mode))
        else:
            stretch = (
                max(prim.known(plan.before) / prim.known(plan.after), 1.0) if antialias else 1.0
            )
            result = filtered_axis(result, plan.axis, coordinates, cubic, stretch, exclude_outside)
        if crops:
            inside = along_axis(
                (coordinates >= 0) & (coordinates <= extent - 1), plan.axis, X.dim()
            )
            result = prim.select(inside, result, prim.tensor(extrapolation_value, result.dtype))
    if result.dtype != X.dtype and not prim.is_float(X.dtype):
        result = Clip(prim.round(result), lowest_of(X.dtype), highest_of(X.dtype))
    return cast_like(result, X)


@since(10)
def Resize(X: Tensor, scales: Tensor, *, mode: str = "nearest") -> Tensor:
    if mode != "nearest":
        return Upsample(X, scales, mode=mode)
    # An axis that shrinks rounds its coordinates up, and one that grows rounds them down.
    factors = prim.known(onnx_list(scales))
    shrunk = Resize(
        X,
        None,
        [min(factor, 1.0) for factor in factors],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="ceil",
    )
    return Upsample(shrunk, [max(factor, 1.0) for factor in factors])


def Upsample(X: Tensor, scales, *, mode: str = "nearest") -> Tensor:
    method = "linear" if mode == "bilinear" else mode
    return Resize(
        X,
        None,
        scales,
        coordinate_transformation_mode="asymmetric",
        mode=method,
        nearest_mode="floor",
    )


def GridSample(
    X: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    method = onnx_choice(
        "mode", mode, {"linear": 0, "bilinear": 0, "nearest": 1, "cubic": 2, "bicubic": 2}
    )
    padding = onnx_choice("padding_mode", padding_mode, {"zeros": 0, "border": 1, "reflection": 2})
    wide = working_real(X)
    points = cast_like(grid, wide)
    if mode == "nearest" and padding_mode == "reflection":
        # ONNX rounds a tie before it reflects, and PyTorch after.
        sizes = prim.tensor(X.shape[2:][::-1], wide.dtype)
        span = sizes - align_corners
        nearest = prim.round(((points + 1) * span - (1 - align_corners)) / 2)
        points = (2 * nearest + (1 - align_corners)) / prim.max(span, 1.0) - 1
    return cast_like(grid_sampler(wide, points, method, padding, bool(align_corners)), X)


def AffineGrid(theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    return affine_grid_generator(theta, onnx_sizes(size), bool(align_corners))
