# What ONNX Runtime's optimizer fuses, written out again: we fuse it ourselves.


def Gelu(X: Tensor) -> Tensor:
    return gelu(X)


def BiasGelu(A: Tensor, B: Tensor) -> Tensor:
    return gelu(A + B)


def FastGelu(X: Tensor, bias: Optional[Tensor] = None) -> Tensor:
    return gelu(plus_optional(X, bias), approximate="tanh")


def GemmFastGelu(X: Tensor, W: Tensor, bias: Optional[Tensor] = None) -> Tensor:
    return FastGelu(matmul(X, W), bias)


def QuickGelu(X: Tensor, *, alpha: float = 1.702) -> Tensor:
    return X * sigmoid(X * alpha)


def BiasSplitGelu(X: Tensor, bias: Tensor) -> Tensor:
    values, gates = chunk(X + bias, 2, -1)
    return values * gelu(gates)


def BiasAdd(X: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return X + bias + skip


def FusedMatMul(
    A: Tensor,
    B: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    left = matmul_operand(A, transA, transBatchA)
    return gemm_scaled(matmul(left, matmul_operand(B, transB, transBatchB)), alpha)


def FusedGemm(
    A: Tensor,
    B: Tensor,
    C: Optional[Tensor] = None,
    *,
    activation: str,
    activation_alpha: Optional[float] = None,
    activation_beta: Optional[float] = None,
    activation_gamma: Optional[float] = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    result = torch.ops.onnx.Gemm(A, B, C, alpha=alpha, beta=beta, transA=transA, transB=transB)
    if activation == "Selu":
        return torch.ops.onnx.Selu(result, alpha=activation_alpha, gamma=activation_gamma)
    return named_activation(activation, result, [activation_alpha, activation_beta])


def FusedConv(
    X: Tensor,
    W: Tensor,
    B: Optional[Tensor] = None,
    Z: Optional[Tensor] = None,
    *,
    activation: Optional[str] = None,
    activation_params: List[float] = (),
    auto_pad: str = "NOTSET",
    dilations=None,
    group: int = 1,
    kernel_shape=None,
    pads=None,
    strides=None,
) -> Tensor:
    result = onnx_convolve(X, W, auto_pad, pads, strides, dilations, group)
    result = cast_like(plus_optional(with_channel_bias(result, B), Z), X)
    return result if activation is None else named_activation(activation, result, activation_params)


def NhwcConv(
    X: Tensor,
    W: Tensor,
    B: Optional[Tensor] = None,
    *,
    auto_pad: str = "NOTSET",
    dilations=None,
    group: int = 1,
    kernel_shape=None,
    pads=None,
    strides=None,
) -> Tensor:
    image, weight = movedim(X, -1, 1), movedim(W, -1, 1)
    result = onnx_convolve(image, weight, auto_pad, pads, strides, dilations, group)
    return movedim(cast_like(with_channel_bias(result, B), X), 1, -1)


def SkipLayerNormalization(
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Optional[Tensor] = None,
    bias: Optional[Tensor] = None,
    *,
    epsilon: float = 1e-12,
):
    total = plus_optional(upcast_half(input) + skip, bias)
    weight, shift = upcast_half(gamma), None if beta is None else upcast_half(beta)
    result, centre, factor = native_layer_norm(total, gamma.shape, weight, shift, epsilon)
    return cast_like(result, input), centre.float(), factor.float(), cast_like(total, input)


def SkipSimplifiedLayerNormalization(
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    bias: Optional[Tensor] = None,
    *,
    epsilon: float = 1e-12,
):
    total = plus_optional(upcast_half(input) + skip, bias)
    result, factor = torch.ops.onnx.SimplifiedLayerNormalization(total, gamma, epsilon=epsilon)
    return (
        cast_like(result, input),
        zeros_like(factor.float()),
        factor.float(),
        cast_like(total, input),
    )


def EmbedLayerNormalization(
    input_ids: Tensor,
    segment_ids: Optional[Tensor],
    word_embedding: Tensor,
    position_embedding: Tensor,
    segment_embedding: Optional[Tensor],
    gamma: Tensor,
    beta: Tensor,
    mask: Optional[Tensor] = None,
    position_ids: Optional[Tensor] = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
):
    positions = prim.iota([input_ids.size(1)], 0) if position_ids is None else position_ids
    total = embedding(word_embedding, input_ids) + embedding(position_embedding, positions)
    if segment_ids is not None:
        total = total + embedding(segment_embedding, segment_ids)
    lengths = zeros([len(input_ids)]) if mask is None else (mask == 1).sum(1)
    return layer_norm(total, gamma.shape, gamma, beta, epsilon), lengths.int(), total


def GroupNorm(
    X: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> Tensor:
    axis = -1 if channels_last else 1
    result = movedim(group_norm(movedim(X, axis, 1), groups, gamma, beta, epsilon), 1, axis)
    return silu(result) if activation else result


def SkipGroupNorm(
    X: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Optional[Tensor] = None,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
):
    assert channels_last, "a skip is only defined with the channels last"
    total = plus_optional(X + (skip[:, None, None] if skip.dim() == 2 else skip), bias)
    result = GroupNorm(total, gamma, beta, activation=activation, groups=groups, epsilon=epsilon)
    return result, total
