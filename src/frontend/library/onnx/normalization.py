# Normalizations and losses. Statistics are always taken in f32 or wider.


@helper
def trailing_axes(x: Tensor, axis: int) -> List[int]:
    return list(range(onnx_axis(axis, x.dim()), x.dim()))


@helper
def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """Before opset 9, batch normalization could have a value for each position as well."""
    wide = at_least_f32(values)
    return along_axis(wide, 1, x.dim()) if values.dim() == 1 else wide


@helper
def standardized(x: Tensor, axes: List[int], epsilon: float):
    """The result, the mean, and the reciprocal of the deviation."""
    wide = at_least_f32(x)
    mean = ReduceMean(wide, axes)
    centred = wide - mean
    factor = rsqrt(ReduceMean(centred * centred, axes) + epsilon)
    return centred * factor, mean, factor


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
    if not training_mode:
        factor = per_channel(scale, X) * rsqrt(per_channel(input_var, X) + epsilon)
        return cast_like((X - per_channel(input_mean, X)) * factor + per_channel(B, X), X)
    axes = [axis for axis in range(X.dim()) if axis != 1]
    variance, mean = var_mean(at_least_f32(X), axes, False)
    return (
        BatchNormalization(X, scale, B, mean, variance, epsilon=epsilon),
        cast_like(input_mean * momentum + mean * (1 - momentum), input_mean),
        cast_like(input_var * momentum + variance * (1 - momentum), input_var),
    )


def InstanceNormalization(
    input: Tensor, scale: Tensor, B: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    normal = standardized(input, trailing_axes(input, 2), epsilon)[0]
    return cast_like(normal * per_channel(scale, input) + per_channel(B, input), input)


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
):
    shape = X.shape[onnx_axis(axis, X.dim()) :]
    normal, mean, factor = native_layer_norm(at_least_f32(X), shape, None, None, epsilon)
    stash = onnx_dtype(stash_type)
    result = cast_like(plus_optional(normal * Scale, B), X)
    return result, prim.cast(mean, stash), prim.cast(factor, stash)


def RMSNormalization(
    X: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return SimplifiedLayerNormalization(X, scale, axis=axis, epsilon=epsilon)[0]


# Not in the standard, but ONNX Runtime's optimizer writes it into the default domain.
def SimplifiedLayerNormalization(
    X: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
):
    wide = at_least_f32(X)
    factor = rsqrt(ReduceMean(wide * wide, trailing_axes(X, axis)) + epsilon)
    return cast_like(wide * factor * scale, scale), factor


def MeanVarianceNormalization(X: Tensor, *, axes: List[int] = (0, 2, 3)) -> Tensor:
    _, mean, factor = standardized(X, axes, 0.0)
    return cast_like((X - mean) / (reciprocal(factor) + 1e-9), X)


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
    log_prob = log_softmax(scores, 1)
    loss = NegativeLogLikelihoodLoss(
        log_prob, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return loss, log_prob
