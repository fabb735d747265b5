# The backward operators of activations and losses, which derivative graphs hold. Each can be
# differentiated again.


def elu_backward(
    grad_output: Tensor,
    alpha: Scalar,
    scale: Scalar,
    input_scale: Scalar,
    is_result: bool,
    self_or_result: Tensor,
) -> Tensor:
    x = upcast_half(self_or_result)
    below = (
        x + alpha * scale if is_result else alpha * scale * exp(where(x > 0, 0.0, x) * input_scale)
    )
    return prim.cast(grad_output * where(x > 0, scale, below * input_scale), grad_output.dtype)


def gelu_backward(grad_output: Tensor, self: Tensor, *, approximate: str = "none") -> Tensor:
    x = upcast_half(self)
    if approximate == "tanh":
        factor = math.sqrt(2 / math.pi)
        step = tanh(factor * (x + 0.044715 * (x * x * x)))
        density = 0.5 * (1 - step * step) * factor * (1 + 3 * 0.044715 * (x * x))
    else:
        assert approximate == "none", f"unknown approximation '{approximate}'"
        step = erf(x * SQRT_HALF)
        density = exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return prim.cast(grad_output * (0.5 * (1 + step) + x * density), self.dtype)


def silu_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    return prim.cast(silu_gradient(grad_output, None, upcast_half(self))[0], self.dtype)


def mish_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    x = upcast_half(self)
    gate = tanh(softplus(x))
    return prim.cast(grad_output * (gate + x * sigmoid(x) * (1 - gate * gate)), self.dtype)


def softplus_backward(grad_output: Tensor, self: Tensor, beta: Scalar, threshold: Scalar) -> Tensor:
    gradient = softplus_gradient(grad_output, None, upcast_half(self), beta, threshold)[0]
    return prim.cast(gradient, self.dtype)


def leaky_relu_backward(
    grad_output: Tensor, self: Tensor, negative_slope: Scalar, self_is_result: bool
) -> Tensor:
    return where(self > 0, grad_output, grad_output * negative_slope)


def hardtanh_backward(
    grad_output: Tensor, self: Tensor, min_val: Scalar, max_val: Scalar
) -> Tensor:
    return hardtanh_gradient(grad_output, None, self, min_val, max_val)[0]


def hardsigmoid_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    return hardsigmoid_gradient(grad_output, None, self)[0]


def hardswish_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    inner = prim.cast(grad_output * (upcast_half(self) / 3 + 0.5), self.dtype)
    return where(self <= -3, 0.0, where(self < 3, inner, grad_output))


def logit_backward(grad_output: Tensor, self: Tensor, eps: float | None = None) -> Tensor:
    return logit_gradient(grad_output, None, self, eps)[0]


def log_sigmoid_forward(self: Tensor):
    return log_sigmoid(self), exp(-abs(prim.detach(self)))


def log_sigmoid_backward(grad_output: Tensor, self: Tensor, buffer: Tensor) -> Tensor:
    return log_sigmoid_gradient(grad_output, None, self)[0]


def _prelu_kernel(self: Tensor, weight: Tensor) -> Tensor:
    return where(self > 0, self, self * weight)


def _prelu_kernel_backward(grad_output: Tensor, self: Tensor, weight: Tensor):
    is_positive = self > 0
    for_input = where(is_positive, grad_output, grad_output * weight)
    return for_input, where(is_positive, 0.0, grad_output * self)


def rrelu_with_noise_functional(
    self: Tensor,
    noise: Tensor,
    lower: Scalar = 0.125,
    upper: Scalar = 0.3333333333333333,
    training: bool = False,
    generator: None = None,
):
    if not training:
        return leaky_relu(self, (lower + upper) / 2), prim.copy(noise)
    slopes = where(self > 0, 1.0, uniform(self, lower, upper))
    return self * slopes, slopes


def rrelu_with_noise(
    self: Tensor,
    noise: Tensor,
    lower: Scalar = 0.125,
    upper: Scalar = 0.3333333333333333,
    training: bool = False,
    generator: None = None,
) -> Tensor:
    result, slopes = rrelu_with_noise_functional(self, noise, lower, upper, training)
    prim.assign(noise, slopes)
    return result


def rrelu_with_noise_backward(
    grad_output: Tensor,
    self: Tensor,
    noise: Tensor,
    lower: Scalar,
    upper: Scalar,
    training: bool,
    self_is_result: bool,
) -> Tensor:
    if training:
        return grad_output * noise
    return leaky_relu_backward(grad_output, self, (lower + upper) / 2, self_is_result)


def glu_backward(grad_output: Tensor, self: Tensor, dim: int) -> Tensor:
    value, gate = chunk(self, 2, dim)
    share = sigmoid(gate)
    return cat([grad_output * share, grad_output * value * share * (1 - share)], dim)


def glu_jvp(glu: Tensor, x: Tensor, dx: Tensor, dim: int) -> Tensor:
    share = sigmoid(chunk(x, 2, dim)[1])
    of_value, of_gate = chunk(dx, 2, dim)
    return of_value * share + glu * (1 - share) * of_gate


def glu_backward_jvp(
    grad_x: Tensor, grad_glu: Tensor, x: Tensor, dgrad_glu: Tensor, dx: Tensor, dim: int
) -> Tensor:
    value, gate = chunk(x, 2, dim)
    of_value, of_gate = chunk(dx, 2, dim)
    for_value = chunk(grad_x, 2, dim)[0]
    share = sigmoid(gate)
    first = dgrad_glu * share + for_value * (1 - share) * of_gate
    second = (first * value + for_value * (of_value - value * share * of_gate)) * (1 - share)
    return cat([first, second], dim)


@helper
def loss_gradient(slopes: Tensor, grad: Tensor, reduction: int, like: Tensor) -> Tensor:
    scaled = slopes * grad / max(numel(like), 1) if reduction == 1 else slopes * grad
    return prim.cast(scaled, like.dtype)


def mse_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, reduction: int) -> Tensor:
    return loss_gradient(2 * (upcast_half(self) - target), grad_output, reduction, self)


def smooth_l1_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, beta: float
) -> Tensor:
    error = upcast_half(self) - target
    slopes = where(abs(error) >= beta, sign(error), error / (beta + float(beta == 0)))
    return loss_gradient(slopes, grad_output, reduction, self)


def huber_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, delta: float
) -> Tensor:
    error = upcast_half(self) - target
    slopes = where(abs(error) >= delta, sign(error) * delta, error)
    return loss_gradient(slopes, grad_output, reduction, self)


def soft_margin_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int
) -> Tensor:
    slopes = soft_margins_gradient(1.0, None, upcast_half(self), target)[0]
    return loss_gradient(slopes, grad_output, reduction, self)


def binary_cross_entropy_backward(
    grad_output: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    factor = 1.0 if weight is None else weight
    slopes = binary_entropy_gradient(factor, None, upcast_half(self), target)[0]
    return loss_gradient(slopes, grad_output, reduction, self)


def nll_loss_backward(
    grad_output: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    axis = class_axis(self)
    _, shares, counts = label_losses(self, target, weight, ignore_index)
    slopes = -shares * (grad_output / total_weight if reduction == 1 else grad_output)
    labels = unsqueeze(where(counts, reshape(target, counts.shape).long(), -1), axis)
    slopes = unsqueeze(reshape(slopes, counts.shape), axis)
    return where(positions_along(self, axis) == labels, slopes, 0.0)


def nll_loss2d_forward(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
):
    return nll_loss_forward(self, target, weight, reduction, ignore_index)


def nll_loss2d_backward(grad_output: Tensor, self: Tensor, *options) -> Tensor:
    return nll_loss_backward(grad_output, self, *options)


def multi_margin_loss_backward(
    grad_output: Tensor,
    self: Tensor,
    target: Tensor,
    p: Scalar,
    margin: Scalar,
    weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    options = (target, p, margin, weight, reduction)
    return pulled_back(lambda x: multi_margin_loss(x, *options), [self], grad_output)[0]


def multilabel_margin_loss_forward(self: Tensor, target: Tensor, reduction: int):
    is_label = listed_labels(with_rank(self, 2), target)[2]
    loss = multilabel_margin_loss(self, target, reduction)
    return loss, reshape(prim.cast(is_label, self.dtype), target.shape)


def multilabel_margin_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, is_target: Tensor
) -> Tensor:
    return pulled_back(lambda x: multilabel_margin_loss(x, target, reduction), [self], grad_output)[
        0
    ]


def _ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | List[int],
    target_lengths: Tensor | List[int],
    blank: int = 0,
    zero_infinity: bool = False,
):
    """The second result is a note for the backward operator, and ours needs none."""
    losses = ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, 0)
    return losses, filled([0], 0, log_probs.dtype)


def _ctc_loss_backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | List[int],
    target_lengths: Tensor | List[int],
    neg_log_likelihood: Tensor,
    log_alpha: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Tensor:
    options = (targets, input_lengths, target_lengths, blank, 0, zero_infinity)
    return pulled_back(lambda x: ctc_loss(x, *options), [log_probs], grad)[0]
