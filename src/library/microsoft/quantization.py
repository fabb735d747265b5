# Quantized operators: weights of a few bits, and 8-bit operators that the standard lacks.

INT8_ACCURACY = 4  # the accuracy_level that lets MatMulNBits round its input to bytes


def QuantizeLinear(
    x: Tensor, y_scale: Tensor, y_zero_point: Optional[Tensor] = None, *, axis: int = 1
) -> Tensor:
    return torch.ops.onnx.QuantizeLinear(x, y_scale, y_zero_point, axis=axis)


def DequantizeLinear(
    x: Tensor, x_scale: Tensor, x_zero_point: Optional[Tensor] = None, *, axis: int = 1
) -> Tensor:
    return torch.ops.onnx.DequantizeLinear(x, x_scale, x_zero_point, axis=axis)


@helper
def unpacked_bits(packed: Tensor, bits: int) -> Tensor:
    """The fields of the bytes along the last axis, lowest first."""
    assert bits in [2, 4, 8], f"elements of {bits} bits are not supported"
    if bits == 8:
        return packed
    shifts = prim.cast(prim.iota([8 // bits], 0) * bits, torch.uint8)
    return flatten((unsqueeze(packed, -1) >> shifts) & ((1 << bits) - 1), -2)


@helper
def passed_through(grad, result, x, block_size):
    return (grad,)


@helper
@derivative(passed_through)
def rounded_to_bytes(x: Tensor, block_size: int) -> Tensor:
    """Each block of the last axis becomes 127ths of its largest magnitude, as in ONNX Runtime."""
    blocks = unflatten(x, -1, [x.size(-1) // block_size, block_size])
    largest = prim.max(amax(abs(blocks), [-1], True), 1e-30)
    codes = prim.cast(rounded_low_bits(blocks * (127.0 / largest)), torch.int8)
    zero = zeros_like(largest, dtype=torch.int8)
    return flatten(prim.dequantize(prim.max(codes, -127), largest / 127.0, zero, 8), -2)


def MatMulNBits(
    A: Tensor,
    B: Tensor,
    scales: Tensor,
    zero_points: Optional[Tensor] = None,
    g_idx: Optional[Tensor] = None,
    bias: Optional[Tensor] = None,
    *,
    K: int,
    N: int,
    block_size: int,
    accuracy_level: int = 0,
    bits: int = 4,
    weight_prepacked: int = 0,
) -> Tensor:
    assert not weight_prepacked, "weight_prepacked is not supported: such weights are for a GPU"
    blocks = (K + block_size - 1) // block_size
    codes = reshape(B, [N, blocks, block_size * bits // 8])
    scale = reshape(scales, [N, blocks, 1]).float()
    if zero_points is None:
        zero = full([N, blocks, 1], 1 << (bits - 1), dtype=torch.uint8)
    elif zero_points.dtype == torch.uint8:
        zero = unpacked_bits(reshape(zero_points, [N, -1]), bits)[:, :blocks, None]
    else:
        zero = reshape(zero_points, [N, blocks, 1]).float()
    x = A.float()
    if g_idx is not None:
        block = g_idx[:K]
        assert bits != 2 or prim.item((block == prim.iota([K], 0) // block_size).all()), (
            "g_idx cannot reorder weights of 2 bits"
        )
        stored = flatten(unpacked_bits(codes, bits), 1)[:, :K].float()
        weight = (stored - zero[:, block, 0]) * scale[:, block, 0]
    elif zero.dtype != torch.uint8:
        weight = flatten((unpacked_bits(codes, bits).float() - zero) * scale, 1)[:, :K]
    else:
        assert x.size(-1) == K, f"{prim.describe(A)} does not have K = {K} columns"
        x = constant_pad_nd(prim.conform(x, list(x.shape[:-1]) + [K]), [0, -K % block_size], 0)
        if accuracy_level == INT8_ACCURACY and bits != 2:
            x = rounded_to_bytes(x, block_size)
        weight = flatten(prim.dequantize(codes, scale, zero, bits), 1)
    return cast_like(plus_optional(matmul(x, weight.t()), bias), A)


# The values of bitsandbytes' codes. FP4 has a sign bit; NF4 holds quantiles of a normal variable.
FP4_TWELFTHS = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0]
NF4_NEGATIVE = [1.0, 0.6961928, 0.52507305, 0.39491749, 0.28444138, 0.18477343, 0.09105004, 0.0]
NF4_POSITIVE = [0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0]


def MatMulBnb4(
    A: Tensor,
    B: Tensor,
    absmax: Tensor,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,
    transB: int = 1,
) -> Tensor:
    assert transB, "transB = 0 is not supported: ONNX Runtime ignores it on a CPU"
    if onnx_choice("quant_type", quant_type, [0, 1]):
        table = cat([-tensor(NF4_NEGATIVE), tensor(NF4_POSITIVE)])
    else:
        table = cat([tensor(FP4_TWELFTHS), -tensor(FP4_TWELFTHS)]) / 12
    codes = flatten(stack([B >> 4, B & 15], -1))[: N * K]
    values = prim.gather(table, [codes.long()])
    weight = reshape(values * spread_parameter(absmax.float(), values, 0, block_size), [N, K])
    return cast_like(matmul(A.float(), weight.t()), A)


def GatherBlockQuantized(
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Optional[Tensor] = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    zero = zero_points
    if data.dtype == torch.uint8:
        data = unpacked_bits(data, bits)
        if zero_points is None:
            zero = full(scales.shape, 1 << (bits - 1), dtype=torch.uint8)
        else:
            zero = unpacked_bits(zero_points, bits)[..., : scales.size(-1)]
    gathering, quantizing = wrap_dim(gather_axis, data.dim()), wrap_dim(quantize_axis, data.dim())
    if gathering == quantizing:
        table = torch.ops.onnx.DequantizeLinear(
            data, scales, zero, axis=quantizing, block_size=block_size
        )
        return torch.ops.onnx.Gather(table, indices, axis=gathering)
    # Only the rows that are asked for are widened.
    parts = [
        None if part is None else torch.ops.onnx.Gather(part, indices, axis=gathering)
        for part in [data, scales, zero]
    ]
    axis = quantizing + (indices.dim() - 1 if quantizing > gathering else 0)
    return torch.ops.onnx.DequantizeLinear(*parts, axis=axis, block_size=block_size)


def MatMulIntegerToFloat(
    A: Tensor,
    B: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero_point: Optional[Tensor] = None,
    b_zero_point: Optional[Tensor] = None,
    bias: Optional[Tensor] = None,
) -> Tensor:
    total = torch.ops.onnx.MatMulInteger(A, B, a_zero_point, b_zero_point)
    return cast_like(plus_optional(total.float() * (a_scale * b_scale), bias), a_scale)


def DynamicQuantizeMatMul(
    A: Tensor,
    B: Tensor,
    b_scale: Tensor,
    b_zero_point: Optional[Tensor] = None,
    bias: Optional[Tensor] = None,
) -> Tensor:
    stored, scale, zero_point = torch.ops.onnx.DynamicQuantizeLinear(A)
    return MatMulIntegerToFloat(stored, B, scale, b_scale, zero_point, b_zero_point, bias)


@helper
def quantized_multiplier_by(weights: Tensor, scale: Tensor, zero_point: Tensor):
    def multiply(side: int, x: Tensor) -> Tensor:
        return DynamicQuantizeMatMul(x, weights[side], scale[side], zero_point[side])

    return multiply


def DynamicQuantizeLSTM(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Optional[Tensor],
    sequence_lens: Optional[Tensor],
    initial_h: Optional[Tensor],
    initial_c: Optional[Tensor],
    P: Optional[Tensor],
    W_scale: Tensor,
    W_zero_point: Tensor,
    R_scale: Tensor,
    R_zero_point: Tensor,
    *,
    activation_alpha=None,
    activation_beta=None,
    activations=None,
    clip=None,
    direction: str = "forward",
    hidden_size=None,
    input_forget: int = 0,
):
    gates = gate_activations(activations, LSTM_GATES, activation_alpha, activation_beta, clip)
    cell = lstm_cell_of(gates, quantized_multiplier_by(R, R_scale, R_zero_point), P, input_forget)
    project = quantized_multiplier_by(W, W_scale, W_zero_point)
    bias, initial = summed_biases(B), [initial_h, initial_c]
    width = hidden_width(R, 1, hidden_size, direction)
    return onnx_recurrence(cell, X, project, width, bias, sequence_lens, initial, direction, 0)


def QEmbedLayerNormalization(
    input_ids: Tensor,
    segment_ids: Optional[Tensor],
    word_embedding: Tensor,
    position_embedding: Tensor,
    segment_embedding: Optional[Tensor],
    gamma: Tensor,
    beta: Tensor,
    mask: Optional[Tensor],
    word_scale: Tensor,
    position_scale: Tensor,
    segment_scale: Optional[Tensor],
    gamma_scale: Tensor,
    beta_scale: Tensor,
    word_zero_point: Tensor,
    position_zero_point: Tensor,
    segment_zero_point: Optional[Tensor],
    gamma_zero_point: Tensor,
    beta_zero_point: Tensor,
    *,
    epsilon: float = 1e-12,
):
    stored = [
        (word_embedding, word_scale, word_zero_point),
        (position_embedding, position_scale, position_zero_point),
        (segment_embedding, segment_scale, segment_zero_point),
        (gamma, gamma_scale, gamma_zero_point),
        (beta, beta_scale, beta_zero_point),
    ]
    real = [None if parts[0] is None else DequantizeLinear(*parts) for parts in stored]
    return EmbedLayerNormalization(input_ids, segment_ids, *real, mask, epsilon=epsilon)[:2]


def QGemm(
    A: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    B: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    C: Optional[Tensor] = None,
    y_scale: Optional[Tensor] = None,
    y_zero_point: Optional[Tensor] = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    left, right = matmul_operand(A, transA, 0), matmul_operand(B, transB, 0)
    total = plus_optional(torch.ops.onnx.MatMulInteger(left, right, a_zero_point, b_zero_point), C)
    factor = a_scale * b_scale * alpha
    return total * factor if y_scale is None else requantize(total, factor, y_scale, y_zero_point)


@helper
def quantized_like(
    real: Tensor, scale: Tensor, zero_point: Optional[Tensor], model: Tensor
) -> Tensor:
    return round_to_quantized(real / scale, zero_point, model.dtype)


def QLinearAdd(
    A: Tensor,
    A_scale: Tensor,
    A_zero_point: Optional[Tensor],
    B: Tensor,
    B_scale: Tensor,
    B_zero_point: Optional[Tensor],
    C_scale: Tensor,
    C_zero_point: Optional[Tensor] = None,
) -> Tensor:
    # In steps of the result, as in ONNX Runtime. The 1 that a GELU adds is 127.5 of them, and any
    # other order would break that tie by its rounding errors.
    first = DequantizeLinear(A, A_scale / C_scale, A_zero_point)
    second = DequantizeLinear(B, B_scale / C_scale, B_zero_point)
    zero = None if C_zero_point is None else reshape(C_zero_point.float(), [])
    return round_to_quantized(first + plus_optional(second, zero), None, A.dtype)


def QLinearMul(
    A: Tensor,
    A_scale: Tensor,
    A_zero_point: Optional[Tensor],
    B: Tensor,
    B_scale: Tensor,
    B_zero_point: Optional[Tensor],
    C_scale: Tensor,
    C_zero_point: Optional[Tensor] = None,
) -> Tensor:
    real = DequantizeLinear(A, A_scale, A_zero_point) * DequantizeLinear(B, B_scale, B_zero_point)
    return quantized_like(real, C_scale, C_zero_point, A)


def QLinearSigmoid(
    X: Tensor,
    X_scale: Tensor,
    X_zero_point: Optional[Tensor],
    Y_scale: Tensor,
    Y_zero_point: Optional[Tensor] = None,
) -> Tensor:
    return quantized_like(
        sigmoid(DequantizeLinear(X, X_scale, X_zero_point)), Y_scale, Y_zero_point, X
    )


def QLinearLeakyRelu(
    X: Tensor,
    X_scale: Tensor,
    X_zero_point: Optional[Tensor],
    Y_scale: Tensor,
    Y_zero_point: Optional[Tensor] = None,
    *,
    alpha: float = 0.01,
) -> Tensor:
    real = leaky_relu(DequantizeLinear(X, X_scale, X_zero_point), alpha)
    return quantized_like(real, Y_scale, Y_zero_point, X)


def QLinearGlobalAveragePool(
    X: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    *,
    channels_last: int = 0,
) -> Tensor:
    axes = list(range(1, X.dim() - 1) if channels_last else range(2, X.dim()))
    return quantized_like(
        averaged(DequantizeLinear(X, x_scale, x_zero_point), axes), y_scale, y_zero_point, X
    )


def QLinearConcat(Y_scale: Tensor, Y_zero_point: Tensor, *inputs: Tensor, axis: int) -> Tensor:
    parts = [DequantizeLinear(*inputs[first : first + 3]) for first in range(0, len(inputs), 3)]
    return quantized_like(cat(parts, axis), Y_scale, Y_zero_point, inputs[0])


def QLinearAveragePool(
    X: Tensor,
    x_scale: Tensor,
    x_zero_point: Optional[Tensor],
    y_scale: Tensor,
    y_zero_point: Optional[Tensor] = None,
    *,
    kernel_shape: List[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads=None,
    strides=None,
) -> Tensor:
    axis = -1 if channels_last else 1
    real = movedim(DequantizeLinear(X, x_scale, x_zero_point), axis, 1)
    if count_include_pad:
        # Unlike AveragePool, this also counts what ceil_mode takes past the padding.
        real = pooled_part(real, kernel_shape, auto_pad, strides, None)
        plan, _ = plan_windows(
            real.shape[2:], kernel_shape, auto_pad, pads, strides, None, ceil_mode
        )
        totals = reduce_last(windows_of(real, plan, 0), len(kernel_shape), "sum")
        means = totals / count_of(kernel_shape)
    else:
        means = torch.ops.onnx.AveragePool(
            real,
            kernel_shape=kernel_shape,
            auto_pad=auto_pad,
            ceil_mode=ceil_mode,
            pads=pads,
            strides=strides,
        )
    return quantized_like(movedim(means, 1, axis), y_scale, y_zero_point, X)


def QLinearSoftmax(
    X: Tensor,
    X_scale: Tensor,
    x_zero_point: Optional[Tensor],
    y_scale: Tensor,
    y_zero_point: Tensor,
    *,
    opset: int,
    axis: int = -1,
) -> Tensor:
    real = DequantizeLinear(X, X_scale, x_zero_point)
    weights = softmax(real if opset >= 13 else flatten(real, axis), axis if opset >= 13 else -1)
    # ONNX Runtime multiplies by a whole number of steps.
    return round_to_quantized(reshape(weights, X.shape) * floor(1 / y_scale), y_zero_point, X.dtype)


def QLinearWhere(
    condition: Tensor,
    X: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    Y: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    z_scale: Tensor,
    z_zero_point: Tensor,
) -> Tensor:
    sides = DequantizeLinear(X, x_scale, x_zero_point), DequantizeLinear(Y, y_scale, y_zero_point)
    return quantized_like(prim.select(condition, *sides), z_scale, z_zero_point, X)
