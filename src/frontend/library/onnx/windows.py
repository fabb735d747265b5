# Convolution and pooling: operators that slide a window over the axes after the first two.

AUTO_PADS = ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


class WindowPlan(NamedTuple):
    """Each list has one entry for each spatial axis."""

    kernel: List[int]
    strides: List[int]
    dilations: List[int]
    low: List[int]
    high: List[int]
    counts: List[int]  # of windows
    overhang: List[int]  # how far the last window reaches past the padding


@helper
def per_spatial_axis(name: str, values: Optional[List[int]], count: int, least: int) -> List[int]:
    if values is None or len(values) == 0:
        return [least] * count
    assert len(values) == count, f"expected {count} {name}, but got {len(values)}"
    for value in values:
        assert value >= least, f"{name} must be at least {least}, not {value}"
    return values


@helper
def split_padding(total: int, auto_pad: str):
    half = total // 2
    return (half, total - half) if auto_pad == "SAME_UPPER" else (total - half, half)


@helper
def plan_windows(sizes, kernel, auto_pad: str, pads, strides, dilations, ceil_mode: int = 0):
    rank = len(sizes)
    kernel = per_spatial_axis("kernel sizes", kernel, rank, 1)
    strides = per_spatial_axis("strides", strides, rank, 1)
    dilations = per_spatial_axis("dilations", dilations, rank, 1)
    is_explicit = onnx_choice("auto_pad", auto_pad, AUTO_PADS) == "NOTSET"
    pads = per_spatial_axis("pads", pads if is_explicit else None, 2 * rank, 0)
    plan = WindowPlan(kernel, strides, dilations, [], [], [], [])
    for axis, size in enumerate(sizes):
        stride = strides[axis]
        span = (kernel[axis] - 1) * dilations[axis] + 1
        low, high = pads[axis], pads[rank + axis]
        if not is_explicit and auto_pad != "VALID":
            low, high = split_padding(max((size - 1) // stride * stride + span - size, 0), auto_pad)
        room = size + low + high - span
        count = room // stride + 1
        overhang = 0
        if ceil_mode and is_explicit:
            # A window that would start in the padding at the end is left out.
            count = min((room + stride - 1) // stride, (size + low - 1) // stride) + 1
            overhang = max((count - 1) * stride - room, 0)
        assert count > 0, f"a window of {span} does not fit in a padded size of {room + span}"
        plan.low.append(low)
        plan.high.append(high)
        plan.counts.append(count)
        plan.overhang.append(overhang)
    return plan


@helper
def with_channel_bias(x: Tensor, bias: Optional[Tensor]) -> Tensor:
    return x if bias is None else prim.add(x, along_axis(bias, 1, x.dim()))


@helper
def onnx_convolve(X: Tensor, W: Tensor, auto_pad: str, pads, strides, dilations, group: int):
    fits = X.dim() == W.dim() and 3 <= X.dim() and X.dim() <= 5 and group > 0
    assert fits and X.shape[1] == W.shape[1] * group and W.shape[0] % group == 0, (
        f"cannot convolve {prim.describe(X)} with {prim.describe(W)} in {group} group(s)"
    )
    plan = plan_windows(X.shape[2:], W.shape[2:], auto_pad, pads, strides, dilations)
    return prim.conv(X, W, plan.strides, plan.low, plan.high, plan.dilations, group)


def Conv(
    X: Tensor,
    W: Tensor,
    B: Optional[Tensor] = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Optional[List[int]] = None,
    group: int = 1,
    kernel_shape: Optional[List[int]] = None,
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    return with_channel_bias(onnx_convolve(X, W, auto_pad, pads, strides, dilations, group), B)


def ConvTranspose(
    X: Tensor,
    W: Tensor,
    B: Optional[Tensor] = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Optional[List[int]] = None,
    group: int = 1,
    kernel_shape: Optional[List[int]] = None,
    output_padding: Optional[List[int]] = None,
    output_shape: Optional[List[int]] = None,
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    rank = X.dim() - 2
    none = [0] * rank
    strides = per_spatial_axis("strides", strides, rank, 1)
    dilations = per_spatial_axis("dilations", dilations, rank, 1)
    extra = per_spatial_axis("output paddings", output_padding, rank, 0)
    pads = per_spatial_axis("pads", pads, 2 * rank, 0)
    whole = convolution(X, W, None, strides, none, dilations, True, none, group)
    if output_shape is None and onnx_choice("auto_pad", auto_pad, AUTO_PADS) in AUTO_PADS[2:]:
        output_shape = [size * stride for size, stride in zip(X.shape[2:], strides)]
    low, high = [0, 0], [0, 0]
    for axis in range(rank):
        before, after = pads[axis], pads[rank + axis]
        if output_shape is not None:
            total = whole.shape[2 + axis] + extra[axis] - output_shape[axis - rank]
            before = split_padding(max(total, 0), auto_pad)[0]
            after = total - before
        low.append(-before)
        high.append(extra[axis] - after)
    return with_channel_bias(pad_or_crop(whole, 0, low, high), B)


@helper
def planned_windows(x: Tensor, plan: WindowPlan, fill) -> Tensor:
    """[batch, channels, counts.., kernel..]"""
    high = [amount + overhang for amount, overhang in zip(plan.high, plan.overhang)]
    windows = prim.pad(x, fill, [0, 0] + plan.low, [0, 0] + high)
    for axis, size in enumerate(plan.kernel):
        windows = prim.window(
            windows, 2 + axis, plan.counts[axis], size, plan.strides[axis], plan.dilations[axis]
        )
    return windows


@helper
def pool_windows(windows: Tensor, combine: str) -> Tensor:
    rank = windows.dim() // 2 + 1
    return onnx_reduce(windows, combine, list(range(rank, windows.dim())), 0, 0)


@helper
def flat_positions(x: Tensor, column_major: int) -> Tensor:
    order = [0, 1] + list(range(x.dim() - 1, 1, -1) if column_major else range(2, x.dim()))
    return prim.permute(
        prim.reshape(prim.iota([x.numel()], 0), [x.shape[axis] for axis in order]), order
    )


def MaxPool(
    X: Tensor,
    *,
    kernel_shape: List[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Optional[List[int]] = None,
    pads: Optional[List[int]] = None,
    storage_order: int = 0,
    strides: Optional[List[int]] = None,
    output_count: int = 1,
):
    plan = plan_windows(X.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    dtype = prim.dtype(X)
    windows = planned_windows(
        X, plan, -math.inf if prim.is_float(dtype) else QUANTIZED_RANGES[dtype][0]
    )
    largest = pool_windows(windows, "max")
    if output_count == 1:
        return largest
    spread = prim.reshape(largest, prim.shape(largest) + [1] * len(kernel_shape))
    positions = planned_windows(flat_positions(X, storage_order), plan, X.numel())
    winners = prim.select((windows == spread) | (windows != windows), positions, X.numel())
    return largest, pool_windows(winners, "min")


def AveragePool(
    X: Tensor,
    *,
    kernel_shape: List[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Optional[List[int]] = None,
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    plan = plan_windows(X.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    total = pool_windows(planned_windows(at_least_f32(X), plan, 0.0), "sum")
    divisor = 1
    for axis, size in enumerate(X.shape[2:]):
        low, high = (0, 0) if count_include_pad else (plan.low[axis], plan.high[axis])
        if prim.provably(low + high + plan.overhang[axis] == 0):
            divisor = divisor * kernel_shape[axis]
            continue
        starts = prim.iota([plan.counts[axis], 1], 0) * plan.strides[axis]
        taps = starts + prim.iota([kernel_shape[axis]], 0) * plan.dilations[axis]
        counted = (taps >= low) & (taps < plan.low[axis] + size + plan.high[axis] - high)
        divisor = along_axis(counted.sum(1), 2 + axis, X.dim()) * divisor
    return cast_like(total / divisor, X)


@helper
def power_norm(total: Tensor, p: int) -> Tensor:
    return total if p == 1 else total ** (1.0 / p)


def LpPool(
    X: Tensor,
    *,
    kernel_shape: List[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Optional[List[int]] = None,
    p: int = 2,
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    plan = plan_windows(X.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    powers = prim.abs(at_least_f32(X)) ** p
    return cast_like(power_norm(pool_windows(planned_windows(powers, plan, 0.0), "sum"), p), X)


def GlobalAveragePool(X: Tensor) -> Tensor:
    return ReduceMean(X, list(range(2, X.dim())), noop_with_empty_axes=1)


def GlobalMaxPool(X: Tensor) -> Tensor:
    return onnx_reduce(X, "max", list(range(2, X.dim())), 1, 1)


def GlobalLpPool(X: Tensor, *, p: int = 2) -> Tensor:
    total = onnx_reduce(prim.abs(at_least_f32(X)) ** p, "sum", list(range(2, X.dim())), 1, 1)
    return cast_like(power_norm(total, p), X)


def MaxUnpool(
    X: Tensor,
    I: Tensor,
    output_shape: Optional[Tensor] = None,
    *,
    kernel_shape: List[int],
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    rank = len(kernel_shape)
    strides = per_spatial_axis("strides", strides, rank, 1)
    pads = per_spatial_axis("pads", pads, 2 * rank, 0)
    shape = prim.shape(X)[:2]
    for axis, size in enumerate(X.shape[2:]):
        shape.append(
            (size - 1) * strides[axis] + kernel_shape[axis] - pads[axis] - pads[rank + axis]
        )
    empty = new_zeros(X, [size_product(onnx_sizes(shape))])
    result = reshape(ScatterElements(empty, flatten(I), flatten(X)), shape)
    if output_shape is None:
        return result
    # The indices are positions in the shape above, even if a larger one is asked for.
    growth = [wanted - size for wanted, size in zip(prim.items(output_shape), shape)]
    return pad_or_crop(result, 0, [0] * len(shape), growth)


def Col2Im(
    input: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Optional[List[int]] = None,
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    sizes = onnx_sizes(image_shape)
    plan = plan_windows(
        sizes, prim.known(prim.items(block_shape)), "NOTSET", pads, strides, dilations
    )
    batch, channels = input.shape[0], input.shape[1] // size_product(plan.kernel)
    blocks = reshape(input, [batch, channels] + plan.kernel + plan.counts)
    rank = blocks.dim()
    places = [axis_positions(batch, 0, rank), axis_positions(channels, 1, rank)]
    for axis, size in enumerate(plan.kernel):
        starts = axis_positions(plan.counts[axis], 2 + len(sizes) + axis, rank) * plan.strides[axis]
        places.append(
            starts + axis_positions(size, 2 + axis, rank) * plan.dilations[axis] - plan.low[axis]
        )
    return prim.scatter(new_zeros(input, [batch, channels] + sizes), blocks, places, "sum")
