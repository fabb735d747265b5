# Quantized operators. A real value is (stored - zero point) * scale.


def QuantizeLinear(
    x: Tensor,
    y_scale: Tensor,
    y_zero_point: Optional[Tensor] = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    is_half = prim.element_size(prim.dtype(y_scale)) == 2
    working = onnx_dtype(precision, prim.dtype(y_scale) if is_half else torch.float32)
    scale = spread_parameter(prim.cast(y_scale, working), x, axis, block_size)
    ratio = prim.cast(prim.div(prim.cast(x, working), scale), torch.float32)
    if y_zero_point is None:
        return round_to_quantized(ratio, None, onnx_dtype(output_dtype, torch.uint8), saturate)
    assert onnx_dtype(output_dtype, y_zero_point.dtype) == y_zero_point.dtype, (
        "output_dtype must be the type of the zero point"
    )
    zero_point = spread_parameter(y_zero_point, x, axis, block_size)
    return round_to_quantized(ratio, zero_point, prim.dtype(y_zero_point), saturate)


def DequantizeLinear(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Optional[Tensor] = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    centred = prim.cast(x, torch.float32)
    if x_zero_point is not None:
        centred = centred - spread_parameter(
            prim.cast(x_zero_point, torch.float32), x, axis, block_size
        )
    real = centred * spread_parameter(at_least_f32(x_scale), x, axis, block_size)
    return prim.cast(real, onnx_dtype(output_dtype, prim.dtype(x_scale)))


def DynamicQuantizeLinear(x: Tensor):
    least = prim.min(ReduceMin(x, keepdims=0), 0.0)
    most = prim.max(ReduceMax(x, keepdims=0), 0.0)
    scale = prim.select(most == least, 1.0, (most - least) / 255.0)
    zero_point = round_to_quantized(-least / scale, None, torch.uint8)
    return round_to_quantized(x / scale, zero_point, torch.uint8), scale, zero_point


@helper
def for_each_row(values: Optional[Tensor]) -> Optional[Tensor]:
    is_list = values is not None and values.dim() == 1 and not prim.provably(values.numel() == 1)
    return unsqueeze(values, 1) if is_list else values


def MatMulInteger(
    A: Tensor,
    B: Tensor,
    a_zero_point: Optional[Tensor] = None,
    b_zero_point: Optional[Tensor] = None,
) -> Tensor:
    return matmul(
        minus_zero_point(A, for_each_row(a_zero_point)), minus_zero_point(B, b_zero_point)
    )


def QLinearMatMul(
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Tensor:
    factor = for_each_row(a_scale.float()) * b_scale.float()
    return requantize(
        MatMulInteger(a, b, a_zero_point, b_zero_point), factor, y_scale, y_zero_point
    )


@helper
def minus_zero_point(x: Tensor, zero_point: Optional[Tensor], axis: Optional[int] = None) -> Tensor:
    wide = prim.cast(x, torch.int32)
    if zero_point is None:
        return wide
    zero = prim.cast(zero_point, torch.int32)
    return prim.sub(wide, zero if axis is None else spread_parameter(zero, x, axis))


def ConvInteger(
    x: Tensor,
    w: Tensor,
    x_zero_point: Optional[Tensor] = None,
    w_zero_point: Optional[Tensor] = None,
    *,
    auto_pad: str = "NOTSET",
    dilations=None,
    group: int = 1,
    kernel_shape=None,
    pads=None,
    strides=None,
) -> Tensor:
    image, weight = minus_zero_point(x, x_zero_point, 1), minus_zero_point(w, w_zero_point, 0)
    return onnx_convolve(image, weight, auto_pad, pads, strides, dilations, group)


def QLinearConv(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    B: Optional[Tensor] = None,
    *,
    auto_pad: str = "NOTSET",
    dilations=None,
    group: int = 1,
    kernel_shape=None,
    pads=None,
    strides=None,
) -> Tensor:
    image, weight = minus_zero_point(x, x_zero_point, 1), minus_zero_point(w, w_zero_point, 0)
    total = onnx_convolve(image, weight, auto_pad, pads, strides, dilations, group)
    factor = x_scale * spread_parameter(w_scale, total, 1)
    return requantize(with_channel_bias(total, B), factor, y_scale, y_zero_point)
