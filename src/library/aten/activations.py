# Activation functions. A branch that `where` does not choose still gets a gradient of zero, which
# an overflow there would turn into NaN, so such branches are clamped or have their own derivative.

SQRT_HALF = 0.7071067811865476
SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


@helper
def relu_gradient(grad, result, self):
    return (prim.select(result <= 0, 0.0, grad),)


@derivative(relu_gradient)
@saves_result
def relu(self: Tensor) -> Tensor:
    return prim.max(self, 0)


def threshold(self: Tensor, threshold: Scalar, value: Scalar) -> Tensor:
    return masked_fill(self, self <= fitted(threshold, self.dtype), value)


@helper
def hardtanh_gradient(grad, result, self, min_val, max_val):
    return (prim.select((self <= min_val) | (self >= max_val), 0.0, grad),)


@derivative(hardtanh_gradient)
def hardtanh(self: Tensor, min_val: Scalar = -1, max_val: Scalar = 1) -> Tensor:
    assert prim.is_signed(self.dtype) or min(min_val, max_val) > -1, (
        f"the bounds of hardtanh cannot be negative for {prim.describe(self)}"
    )
    return prim.min(prim.max(self, fitted(min_val, self.dtype)), fitted(max_val, self.dtype))


def relu6(self: Tensor) -> Tensor:
    return hardtanh(self, 0, 6)


@saves_operands_and_result
def leaky_relu(self: Tensor, negative_slope: Scalar = 0.01) -> Tensor:
    require_float(self, "leaky_relu")
    return prim.select(self > 0, self, self * negative_slope)


@strides("elementwise")
def prelu(self: Tensor, weight: Tensor) -> Tensor:
    assert weight.dim() <= 1, f"the weight of prelu must be a vector, not {prim.describe(weight)}"
    slope = (
        reshape(weight, []) if prim.assume(numel(weight) == 1, False) else per_channel(weight, self)
    )
    return prim.select(self > 0, self, prim.cast(self * slope, self.dtype))


@strides("contiguous")
def rrelu(
    self: Tensor,
    lower: Scalar = 0.125,
    upper: Scalar = 0.3333333333333333,
    training: bool = False,
    generator: None = None,
) -> Tensor:
    assert lower <= upper, "the bounds of rrelu are crossed"
    if not training:
        return leaky_relu(self, (lower + upper) / 2)
    return where(self > 0, self, self * uniform(self, lower, upper))


@saves_operands_and_result
def elu(self: Tensor, alpha: Scalar = 1, scale: Scalar = 1, input_scale: Scalar = 1) -> Tensor:
    require_float(self, "elu")
    x = upcast_half(self)
    below = expm1(times_factor(where(x > 0, 0.0, x), input_scale, x))
    result = where(x > 0, times_factor(x, scale, x), times_factor(below, alpha * scale, x))
    return prim.cast(result, self.dtype)


@saves_operands_and_result
def selu(self: Tensor) -> Tensor:
    return elu(self, SELU_ALPHA, SELU_SCALE)


@saves_operands_and_result
def celu(self: Tensor, alpha: Scalar = 1.0) -> Tensor:
    assert alpha != 0, "the alpha of celu cannot be zero"
    return elu(self, alpha, 1, 1 / alpha)


@helper
def sigmoid_gradient(grad, result, self):
    return (grad * (1 - result) * result,)


@derivative(sigmoid_gradient)
@saves_result
def sigmoid(self: Tensor) -> Tensor:
    return real_result(prim.div(1.0, prim.add(prim.exp(prim.neg(working_real(self))), 1.0)), self)


@helper
def silu_gradient(grad, result, self):
    gate = sigmoid(self)
    return (grad * gate * (1 + self * (1 - gate)),)


@derivative(silu_gradient)
def silu(self: Tensor) -> Tensor:
    require_float(self, "silu")
    x = upcast_half(self)
    return prim.cast(prim.div(x, prim.add(prim.exp(prim.neg(x)), 1.0)), self.dtype)


def gelu(self: Tensor, *, approximate: str = "none") -> Tensor:
    require_float(self, "gelu")
    x = upcast_half(self)
    if approximate == "tanh":
        step = prim.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x)))
    else:
        assert approximate == "none", f"unknown approximation '{approximate}'"
        step = prim.erf(prim.mul(x, SQRT_HALF))
    return prim.cast(prim.mul(prim.mul(x, 0.5), prim.add(step, 1.0)), self.dtype)


@helper
def softplus_gradient(grad, result, self, beta, threshold):
    scaled = times_factor(self, beta, self)
    return (where(scaled > threshold, grad, grad * sigmoid(scaled)),)


@derivative(softplus_gradient)
def softplus(self: Tensor, beta: Scalar = 1, threshold: Scalar = 20) -> Tensor:
    require_float(self, "softplus")
    x = upcast_half(self)
    scaled = times_factor(x, beta, x)
    smooth = times_factor(log1p(exp(scaled)), 1 / beta, x)
    return prim.cast(where(scaled > threshold, x, smooth), self.dtype)


def mish(self: Tensor) -> Tensor:
    x = upcast_half(self)
    return prim.cast(x * tanh(softplus(x)), self.dtype)


@helper
def log_sigmoid_gradient(grad, result, self):
    return (grad * sigmoid(-self),)


@derivative(log_sigmoid_gradient)
@strides("contiguous")
def log_sigmoid(self: Tensor) -> Tensor:
    require_float(self, "log_sigmoid")
    x = upcast_half(self)
    return prim.cast(prim.min(x, 0.0) - log1p(exp(-abs(x))), self.dtype)


@helper
def hardsigmoid_gradient(grad, result, self):
    # PyTorch's slope is an f32 whatever the dtype.
    return (where(abs(self) < 3, grad * prim.tensor(1 / 6, torch.float32), 0.0),)


@derivative(hardsigmoid_gradient)
def hardsigmoid(self: Tensor) -> Tensor:
    return hardtanh(self + 3, 0, 6) / 6


def hardswish(self: Tensor) -> Tensor:
    require_float(self, "hardswish")
    x = upcast_half(self)
    return prim.cast(x * hardtanh(x + 3, 0, 6) / 6, self.dtype)


def hardshrink(self: Tensor, lambd: Scalar = 0.5) -> Tensor:
    return masked_fill(self, abs(self) <= lambd, 0)


def softshrink(self: Tensor, lambd: Scalar = 0.5) -> Tensor:
    assert lambd >= 0, "the lambd of softshrink cannot be negative"
    return masked_fill(self - sign(self) * lambd, abs(self) <= lambd, 0)


@strides("elementwise")
def glu(self: Tensor, dim: int = -1) -> Tensor:
    half = self.size(dim) // 2
    value, gate = split_with_sizes(self, [half, half], dim)
    return value * sigmoid(gate)
