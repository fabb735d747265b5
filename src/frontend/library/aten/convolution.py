# Convolutions over one to three spatial axes, with or without a batch axis.


@helper
def with_channel_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return x
    assert prim.is_float(bias.dtype) == prim.is_float(x.dtype), "the bias has another dtype"
    assert bias.shape == [x.size(1)], f"{prim.describe(bias)} is no bias for {x.size(1)} channels"
    return prim.add(x, along_axis(bias, 1, x.dim()))


@helper
def convolvable(x: Tensor, weight: Tensor, channels: int, groups: int) -> Tensor:
    require_same_dtype(x, weight, "a convolution")
    assert x.dim() == weight.dim() and x.size(1) == channels and len(weight) % groups == 0, (
        f"cannot convolve {prim.describe(x)} with {prim.describe(weight)} in {groups} groups"
    )
    return prim.conform(x, [x.size(0), channels] + x.shape[2:])


@helper
def positive_per_axis(value: int | List[int], count: int, name: str) -> List[int]:
    entries = prim.known(per_axis(value, count, name))
    for entry in entries:
        assert entry > 0, f"{name} must be positive, but is {entry}"
    return entries


@helper
def forward_convolution(x: Tensor, weight: Tensor, stride, padding, dilation, groups: int):
    count = weight.dim() - 2
    strides = positive_per_axis(stride, count, "stride")
    dilations = positive_per_axis(dilation, count, "dilation")
    x = convolvable(x, weight, weight.size(1) * groups, groups)
    reach = [step * (extent - 1) for step, extent in zip(dilations, weight.shape[2:])]
    if padding == "same":
        assert strides == [1] * count, "padding 'same' needs a stride of 1"
        low = [total // 2 for total in reach]
        high = [total - total // 2 for total in reach]
    else:
        low = checked_shape(per_axis(0 if padding == "valid" else padding, count, "padding"))
        high = low
    for extent, before, after, total in zip(x.shape[2:], low, high, reach):
        assert extent + before + after > total, (
            f"the kernel {prim.describe(weight)} does not fit into {prim.describe(x)}"
        )
    return prim.conv(unhalved(x), unhalved(weight), strides, low, high, dilations, groups)


@helper
def spaced_out(x: Tensor, axis: int, step: int) -> Tensor:
    """Puts `step - 1` zeros between neighbours."""
    extent = x.size(axis)
    none = [0] * (x.dim() + 1)
    zero = prim.tensor(0, x.dtype)
    spaced = prim.pad(unsqueeze(x, axis + 1), zero, none, with_entry(none, axis + 1, step - 1))
    merged = prim.reshape(spaced, with_entry(x.shape, axis, extent * step))
    return sliced(merged, axis, 0, (extent - 1) * step + 1)


@helper
def phase_kernels(weight: Tensor, strides: List[int], groups: int) -> Tensor:
    """From [C, O / groups, kernel..] to [O * phases, C / groups, taps..], flipped. A phase is an
    output position modulo the stride, and sees only every stride-th weight."""
    inputs, outputs = weight.shape[:2]
    count = len(strides)
    taps = [(extent + step - 1) // step for extent, step in zip(weight.shape[2:], strides)]
    extra = [tap * step - extent for tap, step, extent in zip(taps, strides, weight.shape[2:])]
    padded = prim.pad(weight, prim.tensor(0, weight.dtype), [0] * (count + 2), [0, 0] + extra)
    parts = [groups, inputs // groups, outputs]
    for tap, step in zip(taps, strides):
        parts += [tap, step]
    tap_axes = [3 + 2 * axis for axis in range(count)]
    order = [0, 2] + [axis + 1 for axis in tap_axes] + [1] + tap_axes
    kernels = prim.permute(flip(prim.reshape(padded, parts), tap_axes), order)
    return prim.reshape(kernels, [groups * outputs * count_of(strides), inputs // groups] + taps)


@helper
def interleaved_phases(x: Tensor, strides: List[int]) -> Tensor:
    count = len(strides)
    leading = [len(x), x.size(1) // count_of(strides)]
    order = [0, 1]
    for axis in range(count):
        order += [2 + count + axis, 2 + axis]
    phases = prim.permute(prim.reshape(x, leading + strides + x.shape[2:]), order)
    return prim.reshape(phases, leading + [n * step for n, step in zip(x.shape[2:], strides)])


@helper
def convolved_by_phases(x: Tensor, weight: Tensor, strides, starts, sizes, dilations, groups: int):
    """`sizes` elements from `starts` of the full transposed convolution, which is zero past its
    end. One ordinary convolution computes all phases, so no zeros go between the inputs."""
    gaps = list(dilations)
    for axis, step in enumerate(strides):
        if step > 1 and gaps[axis] > 1:
            weight = spaced_out(weight, 2 + axis, gaps[axis])
            gaps[axis] = 1
    kernels = phase_kernels(weight, strides, groups)
    low = []
    high = []
    offsets = []
    for axis, step in enumerate(strides):
        reach = gaps[axis] * (kernels.size(2 + axis) - 1)
        skipped = min(starts[axis] // step, reach)
        needed = (starts[axis] + sizes[axis] + step - 1) // step
        low.append(reach - skipped)
        high.append(max(needed - x.size(2 + axis), 0))
        offsets.append(starts[axis] - skipped * step)
    units = [1] * len(strides)
    full_result = interleaved_phases(prim.conv(x, kernels, units, low, high, gaps, groups), strides)
    extent = full_result.shape[:2] + list(sizes)
    return prim.copy(prim.slice(full_result, [0, 0] + offsets, [1, 1] + units, extent))


@helper
def backward_convolution(x: Tensor, weight: Tensor, stride, padding, extra, dilation, groups: int):
    count = weight.dim() - 2
    strides = positive_per_axis(stride, count, "stride")
    dilations = positive_per_axis(dilation, count, "dilation")
    starts = checked_shape(per_axis(padding, count, "padding"))
    x = convolvable(x, weight, len(weight), groups)
    sizes = []
    for axis, added in enumerate(checked_shape(per_axis(extra, count, "output_padding"))):
        assert added < max(strides[axis], dilations[axis]), (
            "output_padding must be smaller than the stride or the dilation"
        )
        reach = dilations[axis] * (weight.size(2 + axis) - 1)
        sizes.append((x.size(2 + axis) - 1) * strides[axis] + reach + 1 + added - 2 * starts[axis])
        assert sizes[axis] > 0, "the padding leaves nothing of the output"
    return convolved_by_phases(
        unhalved(x), unhalved(weight), strides, starts, sizes, dilations, groups
    )


def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int | List[int],
    padding: int | List[int] | str,
    dilation: int | List[int],
    transposed: bool,
    output_padding: int | List[int],
    groups: int,
) -> Tensor:
    assert 3 <= weight.dim() <= 5, f"{prim.describe(weight)} is not a convolution's weight"
    assert groups > 0, f"a convolution cannot have {groups} groups"
    is_single = input.dim() == weight.dim() - 1
    x = unsqueeze(input, 0) if is_single else input
    parts = prim.known(groups)
    if transposed:
        result = backward_convolution(x, weight, stride, padding, output_padding, dilation, parts)
    else:
        result = forward_convolution(x, weight, stride, padding, dilation, parts)
    result = prim.cast(with_channel_bias(result, bias), input.dtype)
    return without_axes(result, [0]) if is_single else result


def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: List[int],
    padding: List[int],
    dilation: List[int],
    transposed: bool,
    output_padding: List[int],
    groups: int,
    benchmark: bool,
    deterministic: bool,
    cudnn_enabled: bool,
    allow_tf32: bool = True,
) -> Tensor:
    return convolution(
        input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
    )


def _convolution_mode(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: List[int],
    padding: str,
    dilation: List[int],
    groups: int,
) -> Tensor:
    return convolution(input, weight, bias, stride, padding, dilation, False, 0, groups)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | List[int] = 1,
    padding: int | List[int] | str = 0,
    dilation: int | List[int] = 1,
    groups: int = 1,
) -> Tensor:
    require_rank(weight, 3, "the weight of conv1d")
    return convolution(input, weight, bias, stride, padding, dilation, False, 0, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | List[int] = 1,
    padding: int | List[int] = 0,
    output_padding: int | List[int] = 0,
    groups: int = 1,
    dilation: int | List[int] = 1,
) -> Tensor:
    require_rank(weight, 3, "the weight of conv_transpose1d")
    return convolution(input, weight, bias, stride, padding, dilation, True, output_padding, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | List[int] = 1,
    padding: int | List[int] | str = 0,
    dilation: int | List[int] = 1,
    groups: int = 1,
) -> Tensor:
    require_rank(weight, 4, "the weight of conv2d")
    return convolution(input, weight, bias, stride, padding, dilation, False, 0, groups)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | List[int] = 1,
    padding: int | List[int] = 0,
    output_padding: int | List[int] = 0,
    groups: int = 1,
    dilation: int | List[int] = 1,
) -> Tensor:
    require_rank(weight, 4, "the weight of conv_transpose2d")
    return convolution(input, weight, bias, stride, padding, dilation, True, output_padding, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | List[int] = 1,
    padding: int | List[int] | str = 0,
    dilation: int | List[int] = 1,
    groups: int = 1,
) -> Tensor:
    require_rank(weight, 5, "the weight of conv3d")
    return convolution(input, weight, bias, stride, padding, dilation, False, 0, groups)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | List[int] = 1,
    padding: int | List[int] = 0,
    output_padding: int | List[int] = 0,
    groups: int = 1,
    dilation: int | List[int] = 1,
) -> Tensor:
    require_rank(weight, 5, "the weight of conv_transpose3d")
    return convolution(input, weight, bias, stride, padding, dilation, True, output_padding, groups)
