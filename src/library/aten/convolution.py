# Convolutions over one to three spatial axes, with or without a batch axis.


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
    return prim.conv(upcast_half(x), upcast_half(weight), strides, low, high, dilations, groups)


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
    return transposed_convolution(
        upcast_half(x), upcast_half(weight), strides, starts, sizes, dilations, groups
    )


@strides("unknown if channels last")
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


@strides("unknown if channels last")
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


@strides("unknown if channels last")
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


@strides("unknown if permuted")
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


@strides("unknown if permuted")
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


@strides("unknown if channels last")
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


@strides("unknown if channels last")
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


@strides("unknown if permuted")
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


@strides("unknown if permuted")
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
