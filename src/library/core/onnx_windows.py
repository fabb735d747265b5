# The windows of ONNX's convolutions and pools, which slide over the axes after the first two.

AUTO_PADS = ["NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"]


def per_spatial_axis(name: str, values: Optional[List[int]], count: int, least: int) -> List[int]:
    if values is None or len(values) == 0:
        return [least] * count
    assert len(values) == count, f"expected {count} {name}, but got {len(values)}"
    for value in values:
        assert value >= least, f"{name} must be at least {least}, not {value}"
    return values


def split_padding(total: int, auto_pad: str):
    half = total // 2
    return (half, total - half) if auto_pad == "SAME_UPPER" else (total - half, half)


def plan_windows(sizes, kernel, auto_pad: str, pads, strides, dilations, ceil_mode: int = 0):
    """The Sliding, and the padding at the end of each axis."""
    rank = len(sizes)
    kernel = per_spatial_axis("kernel sizes", kernel, rank, 1)
    strides = per_spatial_axis("strides", strides, rank, 1)
    dilations = per_spatial_axis("dilations", dilations, rank, 1)
    is_explicit = onnx_choice("auto_pad", auto_pad, AUTO_PADS) in ["NOTSET", ""]
    pads = per_spatial_axis("pads", pads if is_explicit else None, 2 * rank, 0)
    low, high, counts = pads[:rank], pads[rank:], []
    for axis, size in enumerate(sizes):
        stride = strides[axis]
        span = (kernel[axis] - 1) * dilations[axis] + 1
        if not is_explicit and auto_pad != "VALID":
            missing = max((size - 1) // stride * stride + span - size, 0)
            low[axis], high[axis] = split_padding(missing, auto_pad)
        room = size + low[axis] + high[axis] - span
        last = room // stride
        if ceil_mode and is_explicit:
            # A window that would start in the padding at the end is left out.
            last = min((room + stride - 1) // stride, (size + low[axis] - 1) // stride)
        assert last >= 0, f"a window of {span} does not fit in a padded size of {room + span}"
        counts.append(last + 1)
    return Sliding(kernel, strides, low, dilations, counts), high


def pooled_part(x: Tensor, kernel, auto_pad: str, strides, dilations) -> Tensor:
    """Where a stride skips elements, SAME pads a pool by a negative amount, and so crops it."""
    if auto_pad not in ["SAME_UPPER", "SAME_LOWER"]:
        return x
    first = x.dim() - len(kernel)
    plan, _ = plan_windows(x.shape[first:], kernel, auto_pad, None, strides, dilations)
    for axis, size in enumerate(x.shape[first:]):
        span = (plan.kernel[axis] - 1) * plan.dilation[axis] + 1
        if plan.stride[axis] > span + 1:
            spare = size - (plan.counts[axis] - 1) * plan.stride[axis] - span
            skipped = max(spare - int(auto_pad == "SAME_LOWER"), 0) // 2
            x = sliced(x, first + axis, skipped, size - skipped)
    return x


def onnx_convolve(X: Tensor, W: Tensor, auto_pad: str, pads, strides, dilations, group: int):
    assert 3 <= X.dim() <= 5 and group > 0, f"cannot convolve {prim.describe(X)} in {group} groups"
    X = convolvable(X, W, W.size(1) * group, group)
    plan, high = plan_windows(X.shape[2:], W.shape[2:], auto_pad, pads, strides, dilations)
    return prim.conv(
        upcast_half(X), upcast_half(W), plan.stride, plan.padding, high, plan.dilation, group
    )
