# Convolution and pooling: operators that slide a window over the axes after the first two.


@helper
def require_kernel_shape(W: Tensor, kernel_shape: Optional[List[int]]):
    assert not kernel_shape or W.shape[2:] == kernel_shape, (
        f"kernel_shape does not match the weight {prim.describe(W)}"
    )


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
    require_kernel_shape(W, kernel_shape)
    result = onnx_convolve(X, W, auto_pad, pads, strides, dilations, group)
    return cast_like(with_channel_bias(result, B), X)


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
    assert 1 <= rank <= 3 and group > 0, f"cannot convolve {prim.describe(X)} in {group} groups"
    X = convolvable(X, W, len(W), group)
    require_kernel_shape(W, kernel_shape)
    strides = per_spatial_axis("strides", strides, rank, 1)
    dilations = per_spatial_axis("dilations", dilations, rank, 1)
    extra = per_spatial_axis("output paddings", output_padding, rank, 0)
    pads = per_spatial_axis("pads", pads, 2 * rank, 0)
    is_same = onnx_choice("auto_pad", auto_pad, AUTO_PADS) in ["SAME_UPPER", "SAME_LOWER"]
    is_implied = is_same and output_shape is None
    if is_implied:
        output_shape = [size * stride for size, stride in zip(X.shape[2:], strides)]
    starts, sizes = pads[:rank], []
    for axis, size in enumerate(X.shape[2:]):
        whole = (
            (size - 1) * strides[axis] + (W.size(2 + axis) - 1) * dilations[axis] + 1 + extra[axis]
        )
        if output_shape is None:
            sizes.append(whole - pads[axis] - pads[rank + axis])
        else:
            sizes.append(output_shape[axis - rank])
            # The specification then shifts the result, and ONNX Runtime shortens it.
            assert not is_implied or split_padding(whole - sizes[axis], auto_pad)[0] >= 0, (
                f"{auto_pad} is ambiguous for a stride that exceeds the kernel"
            )
            starts[axis] = split_padding(max(whole - sizes[axis], 0), auto_pad)[0]
    result = transposed_convolution(
        upcast_half(X), upcast_half(W), strides, starts, checked_shape(sizes), dilations, group
    )
    return cast_like(with_channel_bias(result, B), X)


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
    sizes = X.shape[2:]
    X = pooled_part(X, kernel_shape, auto_pad, strides, dilations)
    plan, _ = plan_windows(X.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    if output_count == 1:
        return window_peaks(X, plan)
    peaks, positions = peaks_with_indices(X, plan)
    if storage_order or not prim.provably(X.shape[2:] == sizes):
        places = Transpose(flat_positions(sizes[::-1])) if storage_order else flat_positions(sizes)
        places = pooled_part(places, kernel_shape, auto_pad, strides, dilations)
        positions = flatten(places)[positions]
    planes = prim.reshape(flat_positions(X.shape[:2]), X.shape[:2] + [1] * len(sizes))
    return peaks, planes * count_of(sizes) + positions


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
    X = pooled_part(X, kernel_shape, auto_pad, strides, dilations)
    plan, high = plan_windows(
        X.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode
    )
    divisor = 1
    for axis, size in enumerate(X.shape[2:]):
        low, stride, dilation = plan.padding[axis], plan.stride[axis], plan.dilation[axis]
        first, end = (-low, size + high[axis]) if count_include_pad else (0, size)
        last_tap = (plan.counts[axis] - 1) * stride + (kernel_shape[axis] - 1) * dilation - low
        if first == -low and prim.provably(last_tap < end):
            divisor = divisor * kernel_shape[axis]
            continue
        # ONNX's tests count what hangs over the padding, and ONNX Runtime does not. Without
        # dilations the operator is PyTorch's, which settles it.
        assert dilation == 1 or not count_include_pad or last_tap < end, (
            "count_include_pad is ambiguous for a dilated window that ceil_mode takes past the end"
        )
        starts = prim.iota([plan.counts[axis], 1], 0) * stride - low
        taps = starts + prim.iota([kernel_shape[axis]], 0) * dilation
        divisor = along_axis(((taps >= first) & (taps < end)).sum(1), 2 + axis, X.dim()) * divisor
    total = reduce_last(windows_of(upcast_half(X), plan, 0), len(kernel_shape), "sum")
    return cast_like(total / divisor, X)


@helper
def root_of_order(total: Tensor, p: int) -> Tensor:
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
    X = pooled_part(X, kernel_shape, auto_pad, strides, dilations)
    plan, _ = plan_windows(X.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    windows = windows_of(prim.abs(upcast_half(X)) ** p, plan, 0)
    return cast_like(root_of_order(reduce_last(windows, len(kernel_shape), "sum"), p), X)


def GlobalAveragePool(X: Tensor) -> Tensor:
    return ReduceMean(X, list(range(2, X.dim())), noop_with_empty_axes=1)


def GlobalMaxPool(X: Tensor) -> Tensor:
    return onnx_reduce(X, "max", list(range(2, X.dim())), 1, 1)


def GlobalLpPool(X: Tensor, *, p: int = 2) -> Tensor:
    total = onnx_reduce(prim.abs(at_least_f32(X)) ** p, "sum", list(range(2, X.dim())), 1, 1)
    return cast_like(root_of_order(total, p), X)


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
    shape = onnx_sizes(shape if output_shape is None else output_shape)
    empty = new_zeros(X, [count_of(shape)])
    return reshape(ScatterElements(empty, flatten(I), flatten(X)), shape)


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
    kernel = prim.known(prim.items(block_shape))
    plan, _ = plan_windows(sizes, kernel, "NOTSET", pads, strides, dilations)
    batch, channels = input.shape[0], input.shape[1] // count_of(kernel)
    blocks = reshape(input, [batch, channels] + kernel + plan.counts)
    rank = blocks.dim()
    places = [axis_positions(batch, 0, rank), axis_positions(channels, 1, rank)]
    for axis, size in enumerate(kernel):
        starts = axis_positions(plan.counts[axis], 2 + len(sizes) + axis, rank) * plan.stride[axis]
        taps = axis_positions(size, 2 + axis, rank) * plan.dilation[axis]
        places.append(starts + taps - plan.padding[axis])
    return scattered(new_zeros(input, [batch, channels] + sizes), blocks, places, "sum")
