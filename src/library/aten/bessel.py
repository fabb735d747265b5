# Bessel functions of orders 0 and 1, in f64. As in PyTorch, only those named I have gradients.

EULER_GAMMA = 0.5772156649015329


@helper
def series_coefficients(order: int, count: int) -> List[float]:
    """1 / (k! (k + order)!)"""
    coefficients = [1.0]
    for k in range(1, count):
        coefficients.append(coefficients[-1] / (k * (k + order)))
    return coefficients


@helper
def bessel_series(x: Tensor, order: int, side: float, count: int) -> Tensor:
    """I for side 1, and J for side -1."""
    total = polynomial(side * 0.25 * x * x, series_coefficients(order, count))
    return total * 0.5 * x if order == 1 else total


@helper
def hankel_coefficients(order: int, is_wide: bool) -> List[float]:
    coefficients = [1.0]
    for k in range(1, 20 if is_wide else 12):
        coefficients.append(coefficients[-1] * (4 * order * order - (2 * k - 1) ** 2) / (8 * k))
    return coefficients


@helper
def hankel_threshold(is_wide: bool) -> int:
    """From here on, Hankel's expansions have all the digits of an f64, or else of an f32."""
    return 20 if is_wide else 11


@helper
def scaled_bessel_gradient(grad, result, x, order, is_wide):
    other = scaled_bessel(x, 1 - order, True)
    own = result if is_wide else scaled_bessel(x, order, True)
    if order == 0:
        return (grad * (other - sign(x) * own),)
    is_apart = abs(x) > 0
    slope = other - own * (sign(x) + 1 / where(is_apart, x, 1.0))
    return (grad * where(is_apart, slope, 0.5),)


@helper
@derivative(scaled_bessel_gradient)
def scaled_bessel(x: Tensor, order: int, is_wide: bool) -> Tensor:
    """exp(-|x|) I(x), of order 0 or 1."""
    size = abs(x)
    inverse = 1 / size
    far = polynomial(-inverse, hankel_coefficients(order, is_wide)) * sqrt(
        inverse * (0.5 / math.pi)
    )
    near = bessel_series(size, order, 1.0, 40 if is_wide else 20) * exp(-size)
    value = where(size > hankel_threshold(is_wide), far, near)
    return copysign(value, x) if order == 1 else value


@helper
def scaled_first_kind(x: Tensor, order: int) -> Tensor:
    return scaled_bessel(x.double(), order, x.dtype == torch.float64)


def special_i0e(self: Tensor) -> Tensor:
    return real_result(scaled_first_kind(self, 0), self)


def special_i1e(self: Tensor) -> Tensor:
    return real_result(scaled_first_kind(self, 1), self)


@helper
def i0_gradient(grad, result, self):
    return (grad * special_i1(self),)


@derivative(i0_gradient)
def i0(self: Tensor) -> Tensor:
    return real_result(scaled_first_kind(self, 0) * exp(abs(self.double())), self)


@helper
def i1_gradient(grad, result, self):
    is_apart = abs(self) > 0
    x = where(is_apart, self, 1.0)
    return (grad * where(is_apart, i0(x) - result / x, 0.5),)


@derivative(i1_gradient)
def special_i1(self: Tensor) -> Tensor:
    return real_result(scaled_first_kind(self, 1) * exp(abs(self.double())), self)


@helper
def with_distant_wave(near: Tensor, x: Tensor, order: int, lag: float, is_wide: bool) -> Tensor:
    """Hankel's expansion of J, or of Y, which lags by a quarter turn, where x is large."""
    is_far = x > hankel_threshold(is_wide)
    value = prim.copy(near)
    if torch.any(is_far):
        inverse = 1 / x
        coefficients = hankel_coefficients(order, is_wide)
        even, odd = [polynomial(-square(inverse), coefficients[first::2]) for first in [0, 1]]
        phase = x - (order / 2 + 0.25) * math.pi - lag
        far = (even * cos(phase) - odd * inverse * sin(phase)) * sqrt(inverse * (2 / math.pi))
        value = where(is_far, far, near)
    return value


@helper
def neumann_sums(x: Tensor, order: int, is_wide: bool):
    """J0, J1, and the sum over the higher J in Neumann's series for Y. Miller's recurrence runs
    down over J(k) / (x / 2)^k, so that it needs no division and holds at zero too."""
    quarter = 0.25 * x * x
    above, current = zeros_like(x), ones_like(x)
    evens, series = 0.0, 0.0
    for half in range(28 if is_wide else 16, 0, -1):
        weight = 1 / half if order == 0 else (2 * half + 1) / (half * (half + 1))
        evens = (evens + current) * quarter
        series = (series + (-1) ** half * weight * (current if order == 0 else above)) * quarter
        above = 2 * half * current - quarter * above
        current = (2 * half - 1) * above - quarter * current
    scale = 1 / (current + 2 * evens)
    return current * scale, above * scale * 0.5 * x, series * scale * (2 if order == 0 else 0.5 * x)


@helper
def first_kind_bessel(self: Tensor, order: int) -> Tensor:
    x = prim.detach(self).double()
    is_wide = self.dtype == torch.float64
    size = abs(x)
    # The series loses three digits to cancellation.
    near = (
        neumann_sums(size, order, True)[order] if is_wide else bessel_series(size, order, -1.0, 25)
    )
    value = with_distant_wave(near, size, order, 0.0, is_wide)
    return real_result(where(x < 0, -value, value) if order == 1 else value, self)


@strides("elementwise")
def special_bessel_j0(self: Tensor) -> Tensor:
    return first_kind_bessel(self, 0)


@strides("elementwise")
def special_bessel_j1(self: Tensor) -> Tensor:
    return first_kind_bessel(self, 1)


@strides("elementwise")
def special_spherical_bessel_j0(x: Tensor) -> Tensor:
    return prim.detach(where(isinf(x), 0.0, where(x == 0, 1.0, sin(x) / x)))


@helper
def second_kind_bessel(self: Tensor, order: int) -> Tensor:
    x = prim.detach(self).double()
    is_wide = self.dtype == torch.float64
    j0, j1, series = neumann_sums(x, order, is_wide)
    logarithm = log(x) + (EULER_GAMMA - math.log(2))
    near = (logarithm * j0 if order == 0 else (logarithm - 1) * j1 - j0 / x) - series
    value = with_distant_wave(near * (2 / math.pi), x, order, math.pi / 2, is_wide)
    return real_result(where(x == 0, -math.inf, value), self)


@strides("elementwise")
def special_bessel_y0(self: Tensor) -> Tensor:
    return second_kind_bessel(self, 0)


@strides("elementwise")
def special_bessel_y1(self: Tensor) -> Tensor:
    return second_kind_bessel(self, 1)


@helper
def decaying_series(x: Tensor, order: int, count: int) -> Tensor:
    """K, up to x = 2."""
    weighted = []
    harmonic = 0.0
    for k, coefficient in enumerate(series_coefficients(order, count)):
        weighted.append(coefficient * (harmonic + order / (2 * k + 2)))
        harmonic += 1 / (k + 1)
    singular = (log(x) + (EULER_GAMMA - math.log(2))) * bessel_series(x, order, 1.0, count)
    regular = polynomial(0.25 * x * x, weighted)
    return regular - singular if order == 0 else 1 / x + singular - 0.5 * x * regular


@helper
def decaying_integral(x: Tensor, order: int, count: int, step: float) -> Tensor:
    """exp(x) K(x) is the integral of exp(-s^2) (1 + s^2 / x)^order / sqrt(2 x + s^2) over all s.
    From x = 2 on, the midpoint rule needs few points."""
    total = 0.0
    for k in range(count):
        place = ((k + 0.5) * step) ** 2
        weight = math.sqrt(2) * step * math.exp(-place)
        top = weight if order == 0 else weight + weight * place * (1 / x)
        total = total + top / sqrt(x + place / 2)
    return total


@helper
def decaying_bessel(self: Tensor, order: int, is_scaled: bool) -> Tensor:
    x = prim.detach(self).double()
    is_wide = self.dtype == torch.float64
    near = decaying_series(x, order, 14 if is_wide else 9)
    far = decaying_integral(x, order, 21 if is_wide else 9, 0.3 if is_wide else 0.5)
    value = where(x > 2, far, near * exp(x)) if is_scaled else where(x > 2, far * exp(-x), near)
    return real_result(where(x == 0, math.inf, value), self)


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
