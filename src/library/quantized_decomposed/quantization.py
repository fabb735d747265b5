# The operators that PT2E quantization leaves in a program. A real value is
# (stored - zero point) * scale. Each rounds in PyTorch's order, so that ties fall alike.


@helper
def number_in(value: Tensor | Scalar) -> Scalar:
    return value.item() if isinstance(value, Tensor) else value


@helper
def stored(levels: Tensor, lowest, highest, dtype: torch.dtype) -> Tensor:
    bounded = clamp(prim.detach(levels), number_in(lowest), number_in(highest))
    return prim.cast(
        rounded_low_bits(bounded) if dtype in [torch.uint8, torch.int8] else bounded, dtype
    )


def quantize_per_tensor(
    input: Tensor, scale, zero_point, quant_min, quant_max, dtype: torch.dtype
) -> Tensor:
    levels = torch.round(upcast_half(input) * (1.0 / number_in(scale))) + number_in(zero_point)
    return stored(levels, quant_min, quant_max, dtype)


def dequantize_per_tensor(
    input: Tensor,
    scale,
    zero_point,
    quant_min,
    quant_max,
    dtype: torch.dtype,
    *,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    levels = prim.cast(input, torch.float32 if out_dtype is None else out_dtype)
    return (levels - number_in(zero_point)) * number_in(scale)


@helper
def for_channels(values: Tensor, x: Tensor, axis: int) -> Tensor:
    return along_axis(flatten(values), wrap_dim(axis, x.dim()), x.dim())


def quantize_per_channel(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
) -> Tensor:
    levels = torch.round(upcast_half(input) * for_channels(1.0 / scales, input, axis))
    return stored(levels + for_channels(zero_points, input, axis), quant_min, quant_max, dtype)


def dequantize_per_channel(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
    *,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    levels = input if zero_points is None else input - for_channels(zero_points, input, axis)
    values = levels * for_channels(scales, input, axis)
    return prim.cast(values, torch.float32 if out_dtype is None else out_dtype)


def quantize_per_token(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
) -> Tensor:
    return stored(torch.round(input * (1.0 / scales) + zero_points), quant_min, quant_max, dtype)


def dequantize_per_token(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
    output_dtype: torch.dtype,
) -> Tensor:
    return prim.cast((input - zero_points) * scales, output_dtype)


@helper
def in_groups(x: Tensor, scales: Tensor, group_size: int) -> Tensor:
    is_whole = group_size > x.size(-1) and scales.size(-1) == 1
    return reshape(x, [-1, x.size(-1) if is_whole else group_size])


def quantize_per_channel_group(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
    group_size: int,
) -> Tensor:
    groups = in_groups(input, scales, group_size)
    parameters = (reshape(scales, [-1, 1]), reshape(zero_points, [-1, 1]))
    return reshape(
        quantize_per_token(groups, *parameters, quant_min, quant_max, dtype), input.shape
    )


def dequantize_per_channel_group(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
    group_size: int,
    output_dtype: torch.dtype,
) -> Tensor:
    groups = in_groups(input, scales, group_size)
    levels = groups if zero_points is None else groups - reshape(zero_points, [-1, 1])
    return prim.cast(reshape(levels * reshape(scales, [-1, 1]), input.shape), output_dtype)


def fake_quant_per_channel(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    return fake_quantize_per_channel_affine(
        input, scales.float(), zero_points.int(), axis, quant_min, quant_max
    )


def convert_element_type(input: Tensor, dtype: torch.dtype) -> Tensor:
    return _to_copy(input, dtype=dtype)


@helper
def range_with_zero(x: Tensor, dims: List[int]):
    return clamp_max(amin(x, dims, True), 0), clamp_min(amax(x, dims, True), 0)


def choose_qparams(input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: torch.dtype):
    lowest, highest = range_with_zero(flatten(input), [0])
    scale = clamp_min(((highest - lowest) / float(quant_max - quant_min)).float(), eps)
    zero_point = clamp(quant_min - torch.round(lowest / scale).int(), quant_min, quant_max)
    return scale.double(), zero_point.long()


def choose_qparams_symmetric(
    input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: torch.dtype
):
    largest = amax(abs(flatten(input)), [0], True)
    scale = clamp_min((largest / ((quant_max - quant_min) / 2)).float(), eps)
    return scale.double(), filled([1], 128 if dtype == torch.uint8 else 0, torch.int64)


def choose_qparams_per_token(input: Tensor, dtype: torch.dtype):
    assert dtype == torch.int8, f"tokens cannot be quantized to {prim.dtype_name(dtype)}"
    largest = amax(abs(input), [-1], True)
    scales = clamp_min(largest.float() if input.dtype == torch.float16 else largest, 1e-5) / 127
    return scales, zeros_like(scales)


def choose_qparams_per_token_asymmetric(input: Tensor, dtype: torch.dtype):
    lowest, highest = range_with_zero(input, [-1])
    scale = clamp_min((highest - lowest) / 255.0, finfo(torch.float32).eps)
    least, most = lowest / scale, highest / scale
    zero_point = where((least - 128) + (most + 127) > 0, -128 - least, 127 - most)
    return scale.double(), torch.round(clamp(zero_point, -128, 127)).long()


def _choose_qparams_per_token_asymmetric_impl(input: Tensor, dtype: torch.dtype):
    return choose_qparams_per_token_asymmetric(input, dtype)
