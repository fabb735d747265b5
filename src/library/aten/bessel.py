# Bessel functions of orders 0 and 1, in f64. As in PyTorch, only those named I have gradients.

EULER_GAMMA = 0.5772156649015329


@helper
def bessel_series(x: Tensor, order: int, side: float, count: int) -> Tensor:
    """I for side 1, and J for side -1."""
    quarter = side * 0.25 * x * x
    total = ones_like(x)
    for k in range(count, 0, -1):
        total = 1 + total * quarter / (k * (k + order))
    return total * 0.5 * x if order == 1 else total


@helper
def hankel_coefficients(order: int) -> List[float]:
    coefficients = [1.0]
    for k in range(1, 20):
        coefficients.append(coefficients[-1] * (4 * order * order - (2 * k - 1) ** 2) / (8 * k))
    return coefficients


@helper
def scaled_bessel_gradient(grad, result, x, order):
    other = scaled_bessel(x, 1 - order)
    if order == 0:
        return (grad * (other - sign(x) * result),)
    is_apart = abs(x) > 0
    slope = other - result * (sign(x) + 1 / where(is_apart, x, 1.0))
    return (grad * where(is_apart, slope, 0.5),)


@helper
@derivative(scaled_bessel_gradient)
def scaled_bessel(x: Tensor, order: int) -> Tensor:
    """exp(-|x|) I(x), of order 0 or 1."""
    size = abs(x)
    far = polynomial(-1 / size, hankel_coefficients(order)) / sqrt(2 * math.pi * size)
    value = where(size > 20, far, bessel_series(size, order, 1.0, 40) * exp(-size))
    return copysign(value, x) if order == 1 else value


def special_i0e(self: Tensor) -> Tensor:
    return real_result(scaled_bessel(self.double(), 0), self)


def special_i1e(self: Tensor) -> Tensor:
    return real_result(scaled_bessel(self.double(), 1), self)


@helper
def i0_gradient(grad, result, self):
    return (grad * special_i1(self),)


@derivative(i0_gradient)
def i0(self: Tensor) -> Tensor:
    return real_result(scaled_bessel(self.double(), 0) * exp(abs(self.double())), self)


@helper
def i1_gradient(grad, result, self):
    is_apart = abs(self) > 0
    x = where(is_apart, self, 1.0)
    return (grad * where(is_apart, i0(x) - result / x, 0.5),)


@derivative(i1_gradient)
def special_i1(self: Tensor) -> Tensor:
    return real_result(scaled_bessel(self.double(), 1) * exp(abs(self.double())), self)


@helper
def distant_wave(x: Tensor, order: int, lag: float) -> Tensor:
    """Hankel's expansion of J, or of Y, which lags by a quarter turn."""
    coefficients = hankel_coefficients(order)
    even, odd = [polynomial(-1 / (x * x), coefficients[first::2]) for first in [0, 1]]
    phase = x - (order / 2 + 0.25) * math.pi - lag
    return (even * cos(phase) - odd / x * sin(phase)) * sqrt(2 / (math.pi * x))


@helper
def oscillating_bessel(x: Tensor, order: int) -> Tensor:
    """J, near zero as Bessel's integral by the midpoint rule, which converges geometrically."""
    angles = (arange(32, dtype=torch.float64) + 0.5) * (math.pi / 32)
    size = abs(x)
    near = cos(order * angles - size.unsqueeze(-1) * sin(angles)).mean(-1)
    far = distant_wave(size, order, 0.0)
    value = where(size > 20, far, where(size < 1, bessel_series(size, order, -1.0, 10), near))
    return where(x < 0, -value, value) if order == 1 else value


@strides("elementwise")
def special_bessel_j0(self: Tensor) -> Tensor:
    return real_result(oscillating_bessel(prim.detach(self).double(), 0), self)


@strides("elementwise")
def special_bessel_j1(self: Tensor) -> Tensor:
    return real_result(oscillating_bessel(prim.detach(self).double(), 1), self)


@strides("elementwise")
def special_spherical_bessel_j0(x: Tensor) -> Tensor:
    return prim.detach(where(isinf(x), 0.0, where(x == 0, 1.0, sin(x) / x)))


@helper
def second_kind_bessel(self: Tensor, order: int) -> Tensor:
    """Y0 is Neumann's series in the even J, and Y1 is minus its derivative. Each J is Bessel's
    integral, so the series goes under the integral sign."""
    x = prim.detach(self).double()
    angles = (arange(64, dtype=torch.float64) + 0.5) * (math.pi / 64)
    k = arange(1, 31, dtype=torch.float64).unsqueeze(1)
    series = (cos(2 * k * angles) * (4 * (k % 2) - 2) / k).sum(0)
    weights = log(x / 2).unsqueeze(-1) + EULER_GAMMA + series
    phases = x.unsqueeze(-1) * sin(angles)
    if order == 0:
        near = (weights * cos(phases)).mean(-1)
    else:
        near = (weights * sin(phases) * sin(angles)).mean(-1) - cos(phases).mean(-1) / x
    value = where(x > 20, distant_wave(x, order, math.pi / 2), near * (2 / math.pi))
    return real_result(where(x == 0, -math.inf, value), self)


@strides("elementwise")
def special_bessel_y0(self: Tensor) -> Tensor:
    return second_kind_bessel(self, 0)


@strides("elementwise")
def special_bessel_y1(self: Tensor) -> Tensor:
    return second_kind_bessel(self, 1)


@helper
def decaying_bessel(self: Tensor, order: int, is_scaled: bool) -> Tensor:
    """exp(x) K(x) is the integral of exp(x - x cosh t) cosh(order t), by the midpoint rule."""
    x = prim.detach(self).double()
    step = 2 * asinh(sqrt(20 / x)).unsqueeze(-1) / 128
    t = step * (arange(128) + 0.5).double()
    terms = exp(-2 * x.unsqueeze(-1) * square(sinh(t / 2))) * cosh(order * t) * step
    value = terms.sum(-1) if is_scaled else terms.sum(-1) * exp(-x)
    return real_result(where(x == 0, math.inf, where(x == math.inf, 0.0, value)), self)


@strides("elementwise")
def special_modified_bessel_k0(self: Tensor) -> Tensor:
    return decaying_bessel(self, 0, False)


@strides("elementwise")
def special_modified_bessel_k1(self: Tensor) -> Tensor:
    return decaying_bessel(self, 1, False)


@strides("elementwise")
def special_scaled_modified_bessel_k0(x: Tensor) -> Tensor:
    return decaying_bessel(x, 0, True)


@strides("elementwise")
def special_scaled_modified_bessel_k1(x: Tensor) -> Tensor:
    return decaying_bessel(x, 1, True)
