# Normalizations and losses. Statistics are always taken in f32 or wider.


@helper
def trailing_axes(x: Tensor, axis: int) -> List[int]:
    return list(range(wrap_dim(axis, x.dim()), x.dim()))


def BatchNormalization(
    X: Tensor,
    scale: Tensor,
    B: Tensor,
    input_mean: Tensor,
    input_var: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
):
    if X.dim() == 1:
        inputs = [unsqueeze(X, 1), scale, B, input_mean, input_var]
        assert not training_mode, "training needs an axis of channels"
        return flatten(BatchNormalization(*inputs, epsilon=epsilon))
    if not spatial:
        parameters = [flatten(values) for values in [scale, B, input_mean, input_var]]
        return reshape(BatchNormalization(flatten(X, 1), *parameters, epsilon=epsilon), X.shape)
    if not training_mode:
        return batch_norm(X, scale, B, input_mean, input_var, False, 0.0, epsilon)
    centre, variance = centre_and_variance(upcast_half(X), axes_but_channels(X))
    return (
        batch_norm(X, scale, B, None, None, True, 0.0, epsilon),
        cast_like(input_mean * momentum + flatten(centre) * (1 - momentum), input_mean),
        cast_like(input_var * momentum + flatten(variance) * (1 - momentum), input_var),
    )


def InstanceNormalization(
    input: Tensor, scale: Tensor, B: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    normal = standardized(upcast_half(input), trailing_axes(input, 2), epsilon)
    return scaled_and_shifted(normal, per_channel(scale, input), per_channel(B, input), input.dtype)


def GroupNormalization(
    X: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    # Before opset 21, the scale and the bias are for each group and not each channel.
    if prim.provably(scale.numel() == num_groups):
        width = X.shape[1] // num_groups
        scale, bias = repeat_interleave(scale, width), repeat_interleave(bias, width)
    return group_norm(X, num_groups, scale, bias, epsilon)


def LayerNormalization(
    X: Tensor,
    Scale: Tensor,
    B: Optional[Tensor] = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    output_count: int = 1,
):
    axes = trailing_axes(X, axis)
    result = scaled_and_shifted(standardized(upcast_half(X), axes, epsilon), Scale, B, X.dtype)
    if output_count == 1:
        return result
    centre, variance = centre_and_variance(upcast_half(X), axes)
    stash = onnx_dtype(stash_type)
    return result, prim.cast(centre, stash), prim.cast(rsqrt(variance + epsilon), stash)


def RMSNormalization(
    X: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return SimplifiedLayerNormalization(X, scale, axis=axis, epsilon=epsilon)[0]


# Not in the standard, but ONNX Runtime's optimizer writes it into the default domain.
def SimplifiedLayerNormalization(
    X: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
):
    wide = at_least_f32(X)
    factor = rsqrt(averaged(wide * wide, trailing_axes(X, axis)) + epsilon)
    return cast_like(wide * factor * scale, scale), prim.cast(factor, onnx_dtype(stash_type))


def MeanVarianceNormalization(
    X: Tensor, *, axes: List[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Tensor:
    centre, variance = centre_and_variance(upcast_half(X), reduced_axes(X, axes))
    return cast_like((X - centre) / (prim.sqrt(variance) + epsilon), X)


def LpNormalization(input: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    assert p == 1 or p == 2, f"p must be 1 or 2, not {p}"
    length = ReduceL1(input, [axis]) if p == 1 else ReduceL2(input, [axis])
    return prim.select(length == 0, 0.0, input / length)


def LRN(
    X: Tensor, *, size: int, alpha: float = 0.0001, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    assert size > 0, f"the size must be positive, not {size}"
    wide = at_least_f32(X)
    none = [0] * X.dim()
    squares = prim.pad(
        wide * wide, 0.0, with_entry(none, 1, (size - 1) // 2), with_entry(none, 1, size // 2)
    )
    total = prim.window(squares, 1, X.shape[1], size, 1, 1).sum(-1)
    return cast_like(wide / (total * (alpha / size) + bias) ** beta, X)


def NegativeLogLikelihoodLoss(
    input: Tensor,
    target: Tensor,
    weight: Optional[Tensor] = None,
    *,
    ignore_index: Optional[int] = None,
    reduction: str = "mean",
) -> Tensor:
    counts = ones_like(target, dtype=torch.bool) if ignore_index is None else target != ignore_index
    labels = prim.select(counts, target, 0)
    picked = select(GatherElements(at_least_f32(input), unsqueeze(labels, 1), axis=1), 1, 0)
    weights = cast_like(counts, picked) if weight is None else Gather(weight, labels) * counts
    losses = prim.select(counts, -picked * weights, 0.0)
    if onnx_choice("reduction", reduction, ["none", "sum", "mean"]) == "none":
        return cast_like(losses, input)
    return cast_like(losses.sum() if reduction == "sum" else losses.sum() / weights.sum(), input)


def SoftmaxCrossEntropyLoss(
    scores: Tensor,
    labels: Tensor,
    weights: Optional[Tensor] = None,
    *,
    ignore_index: Optional[int] = None,
    reduction: str = "mean",
):
    log_prob = LogSoftmax(scores, axis=1)
    loss = NegativeLogLikelihoodLoss(
        log_prob, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return loss, log_prob
