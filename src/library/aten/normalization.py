# Softmax and the normalization layers. The hot ones carry their derivative, which needs only the
# result and two reductions.


@helper
@derivative(log_softmax_along_gradient)
def log_softmax_along(x: Tensor, axes: List[int]) -> Tensor:
    shifted = prim.sub(x, reduced(x, axes, "max"))
    return prim.sub(shifted, prim.log(reduced(prim.exp(shifted), axes, "sum")))


@saves_result
def softmax(self: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    x = converted(self, dtype, False)
    require_float(x, "softmax")
    return prim.cast(softmax_along(upcast_half(x), reduced_axes(x, dim), False), x.dtype)


@saves_result
def _safe_softmax(self: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    x = converted(self, dtype, False)
    require_float(x, "softmax")
    return prim.cast(softmax_along(upcast_half(x), reduced_axes(x, dim), True), x.dtype)


@saves_result
def log_softmax(self: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    x = converted(self, dtype, False)
    require_float(x, "log_softmax")
    return prim.cast(log_softmax_along(upcast_half(x), reduced_axes(x, dim)), x.dtype)


@saves_result
def _softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return softmax(self, dim, torch.float32 if half_to_float else None)


@saves_result
def _log_softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return log_softmax(self, dim, torch.float32 if half_to_float else None)


@helper
def normalized_axes(x: Tensor, normalized_shape: int | List[int], parameters) -> List[int]:
    require_float(x, "normalization")
    sizes = [normalized_shape] if isinstance(normalized_shape, int) else list(normalized_shape)
    first = x.dim() - len(sizes)
    assert 0 <= first < x.dim() and x.shape[first:] == sizes, (
        f"{prim.describe(x)} does not end in {sizes}"
    )
    for parameter in parameters:
        assert parameter is None or parameter.shape == sizes, (
            f"the weight or bias {prim.describe(parameter)} does not have the shape {sizes}"
        )
    return list(range(first, x.dim()))


def layer_norm(
    input: Tensor,
    normalized_shape: int | List[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    axes = normalized_axes(input, normalized_shape, [weight, bias])
    return scaled_and_shifted(
        standardized(upcast_half(input), axes, eps), weight, bias, input.dtype
    )


@helper
def saved_statistics(centre: Tensor, variance: Tensor, eps: float, x: Tensor, weight):
    dtype = x.dtype if weight is None else weight.dtype
    return prim.cast(centre, dtype), prim.cast(rsqrt(variance + eps), dtype)


def native_layer_norm(
    input: Tensor,
    normalized_shape: List[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
):
    axes = normalized_axes(input, normalized_shape, [])
    centre, variance = centre_and_variance(upcast_half(input), axes)
    result = layer_norm(input, normalized_shape, weight, bias, eps)
    return result, *saved_statistics(centre, variance, eps, input, weight)


def rms_norm(
    input: Tensor,
    normalized_shape: int | List[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    axes = normalized_axes(input, normalized_shape, [weight])
    x = upcast_half(input)
    scale = rsqrt(averaged(x * x, axes) + (finfo(x.dtype).eps if eps is None else eps))
    return scaled_and_shifted(x * scale, weight, None, input.dtype)


@helper
def channel_groups(x: Tensor, groups: int) -> Tensor:
    require_float(x, "normalization")
    assert x.dim() >= 2 and groups > 0 and x.size(1) % groups == 0, (
        f"the channels of {prim.describe(x)} do not split into {groups} groups"
    )
    return prim.reshape(upcast_half(x), [len(x), groups, x.size(1) // groups] + x.shape[2:])


@strides("format of first")
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    groups = channel_groups(input, num_groups)
    x = prim.reshape(standardized(groups, list(range(2, groups.dim())), eps), input.shape)
    return scaled_and_shifted(x, per_channel(weight, x), per_channel(bias, x), input.dtype)


@strides("format of first")
def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
):
    groups = channel_groups(input, group)
    axes = list(range(2, groups.dim()))
    centre, variance = centre_and_variance(groups, axes)
    result = group_norm(input, group, weight, bias, eps)
    statistics = [without_axes(x, axes) for x in [centre, variance]]
    return result, *saved_statistics(*statistics, eps, input, weight)


@helper
def update_running(running: Tensor | None, observed: Tensor, momentum: float):
    if running is not None:
        latest = prim.detach(observed).mean(0).flatten()
        prim.assign(running, (1 - momentum) * running + momentum * latest)


@helper
def normalized_by_own_statistics(
    x: Tensor, axes: List[int], running_mean, running_var, momentum: float, eps: float
) -> Tensor:
    centre, variance = centre_and_variance(x, axes)
    count = count_over(x, axes)
    update_running(running_mean, centre, momentum)
    update_running(running_var, variance * count / (count - 1), momentum)
    return standardized(x, axes, eps)


@strides("format of first")
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = True,
) -> Tensor:
    require_float(input, "batch_norm")
    x = upcast_half(input)
    gain = per_channel(weight, x)
    if training:
        x = normalized_by_own_statistics(
            x, axes_but_channels(x), running_mean, running_var, momentum, eps
        )
        return scaled_and_shifted(x, gain, per_channel(bias, x), input.dtype)
    assert running_mean is not None and running_var is not None, (
        "batch_norm needs running statistics unless it is training"
    )
    # One scale and one shift a channel, which fold when the parameters are constants.
    scale = scaled_and_shifted(rsqrt(per_channel(running_var, x) + eps), gain, None, x.dtype)
    shift = scaled_and_shifted(-per_channel(running_mean, x), scale, per_channel(bias, x), x.dtype)
    return scaled_and_shifted(x, scale, shift, input.dtype)


@strides("format of first")
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
):
    result = batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
    if not training:
        return result, filled([0], 0, input.dtype), filled([0], 0, input.dtype)
    centre, variance = centre_and_variance(upcast_half(input), axes_but_channels(input))
    return result, *saved_statistics(flatten(centre), flatten(variance), eps, input, weight)


@strides("format of first")
def _native_batch_norm_legit(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    training: bool,
    momentum: float,
    eps: float,
):
    return native_batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps
    )


@strides("format of first")
def _native_batch_norm_legit(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
):
    return native_batch_norm(input, weight, bias, None, None, training, momentum, eps)


@strides("format of first")
def _native_batch_norm_legit_no_training(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
):
    return native_batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps)


def _native_batch_norm_legit_functional(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    training: bool,
    momentum: float,
    eps: float,
):
    means = prim.copy(running_mean)
    variances = prim.copy(running_var)
    results = native_batch_norm(input, weight, bias, means, variances, training, momentum, eps)
    return results + (means, variances)


def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = True,
) -> Tensor:
    if not use_input_stats:
        return batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps)
    require_float(input, "instance_norm")
    axes = list(range(2, input.dim()))
    x = normalized_by_own_statistics(
        upcast_half(input), axes, running_mean, running_var, momentum, eps
    )
    return scaled_and_shifted(x, per_channel(weight, x), per_channel(bias, x), input.dtype)


def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    kept = None if dim == -1 else wrap_dim(dim, v.dim())
    x = upcast_half(v)
    length = norm_over(x, [axis for axis in range(v.dim()) if axis != kept], 2)
    return prim.cast(x * (g / length), prim.result_type(v, g))


@strides("format of first")
def _batch_norm_with_update(
    input: Tensor,
    weight,
    bias,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
):
    results = native_batch_norm(input, weight, bias, running_mean, running_var, True, momentum, eps)
    return results + (filled([0], 0, torch.uint8),)


def _batch_norm_no_update(
    input: Tensor,
    weight,
    bias,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
):
    results = native_batch_norm(
        input, weight, bias, running_mean, running_var, False, momentum, eps
    )
    return results + (filled([0], 0, torch.uint8),)
