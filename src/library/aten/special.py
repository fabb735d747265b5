# Special functions. They work in f64 and round once, from a series below a threshold and an
# asymptotic form above it. Each carries its derivative, so no gradient passes through a series.

ROOT_OF_PI = 1.772453850905516
# B(2), B(4), and so on.
BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
# Asymptotic series in 1 / x are used this many steps above the argument.
GAMMA_SHIFT = 10
LARGE_ORDER = 100000
STEPS_A_PASS = 8
FAR_ERROR = 25  # from here on, erfc has an asymptotic series
# The Chebyshev series of u erfinv(x) / x, where u = 1 / sqrt(8 - log(1 - x^2)) runs from 0.036 to
# 0.354, in powers of (u - 0.195) / 0.159. Its relative error is 3e-9.
# fmt: off
INVERSE_ERROR_SERIES = (
    0.803433786405, -0.332191473865, -0.1727268145, -0.0498559128763, -0.0297107255067,
    -0.0143218440217, 0.00152478581167, 0.0375587499009, 0.109015672478, 0.201656715507,
    0.195777465261, -0.166502342604, -0.809468345928, -0.649232117134, 0.944115043972,
    1.70150353555, -0.336408855101, -1.97648252777, -0.312146513391, 1.34433183237,
    0.417819134059, -0.54822403242, -0.192560827173, 0.122627321212, 0.0337297418155,
    -0.0111923146062,
)
# fmt: on


@helper
def polynomial(x: Tensor, coefficients: List[float]) -> Tensor:
    """The constant term comes first."""
    total = coefficients[-1]
    for position in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[position]
    return total


@helper
def lgamma_gradient(grad, result, self):
    return (grad * digamma(self),)


@derivative(lgamma_gradient)
def lgamma(self: Tensor) -> Tensor:
    x = self.double()
    positive = where(x < 0, -x, x)
    is_small = positive < GAMMA_SHIFT
    rising = positive
    for step in range(1, GAMMA_SHIFT):
        rising = rising * (positive + step)
    far = where(is_small, positive + GAMMA_SHIFT, positive)
    terms = [b / ((2 * k + 2) * (2 * k + 1)) for k, b in enumerate(BERNOULLI_NUMBERS)]
    value = (far - 0.5) * log(far) - far + 0.5 * math.log(2 * math.pi)
    value = value + polynomial(1 / (far * far), terms) / far - where(is_small, log(rising), 0.0)
    mirrored = -log(abs(x * sin(math.pi * (x - torch.round(x)))) / math.pi) - value
    result = where(x < 0, mirrored, where((x == 1) | (x == 2), 0.0, value))
    return real_result(where(isinf(x), math.inf, result), self)


def mvlgamma(self: Tensor, p: int) -> Tensor:
    assert p >= 1, "the p of mvlgamma must be at least 1"
    halves = arange(p, dtype=real_dtype(self.dtype)) / 2
    return lgamma(self.unsqueeze(-1) - halves).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


@helper
def digamma_gradient(grad, result, self):
    return (grad * polygamma(1, self),)


@derivative(digamma_gradient)
def digamma(self: Tensor) -> Tensor:
    x = self.double()
    positive = where(x < 0, 1 - x, x)
    far = positive + GAMMA_SHIFT
    terms = [b / (2 * k + 2) for k, b in enumerate(BERNOULLI_NUMBERS)]
    value = log(far) - 0.5 / far - polynomial(1 / (far * far), terms) / (far * far)
    for step in range(1, GAMMA_SHIFT):
        value = value - 1 / (positive + step)
    value = value - 1 / positive
    offset = x - torch.round(x)
    mirrored = where(offset == 0, math.nan, value - math.pi / tan(math.pi * offset))
    return real_result(where(x < 0, mirrored, value), self)


@helper
def inverse_power(x: Tensor, s: Tensor | int) -> Tensor:
    if isinstance(s, Tensor):
        return prim.pow(x, -s)
    if s == 1:
        return 1 / x
    root = inverse_power(x, s // 2)
    return root * root * (1 / x) if s % 2 == 1 else root * root


@helper
def hurwitz_sum(s: Tensor | int, q: Tensor) -> Tensor:
    """Euler and Maclaurin's formula, after as many terms as lift `q` past the shift."""
    start = prim.copy(q)
    total = zeros_like(q)
    while torch.any((start < 0) & (start > -1e6)):
        total = total + inverse_power(start, s)
        start = start + 1
    for step in range(GAMMA_SHIFT):
        total = total + inverse_power(start + step, s)
    far = start + GAMMA_SHIFT
    power = inverse_power(far, s)
    total = total + inverse_power(far, s - 1) / (s - 1) + 0.5 * power
    term = power * (s / 2) * (1 / far)
    for k, number in enumerate(BERNOULLI_NUMBERS):
        total = total + number * term
        rise = (s + 2 * k + 1) * (s + 2 * k + 2) * (1 / ((2 * k + 3) * (2 * k + 4)))
        term = term * rise * square(1 / far)
    return where(q > -1e6, total, math.nan)


@helper
def polygamma_gradient(grad, result, n, self):
    return None, grad * polygamma(n + 1, self)


@derivative(polygamma_gradient)
@strides("elementwise")
def polygamma(n: int, self: Tensor) -> Tensor:
    order = prim.known(n)
    assert order >= 0, "the order of polygamma cannot be negative"
    if order == 0:
        return digamma(self)
    factor = float(math.factorial(order)) * (1 if order % 2 == 1 else -1)
    x = self.double()
    if order == 1:
        value = hurwitz_sum(2, where(x < 0, 1 - x, x))
        value = where(x < 0, square(math.pi / sin(math.pi * (x - torch.round(x)))) - value, value)
    else:
        value = hurwitz_sum(order + 1, x)
    value = where((x <= 0) & (x == floor(x)), math.inf, value)
    # PyTorch's first order has a limit only at +inf, and its others only at -inf.
    value = where(x == (-math.inf if order == 1 else math.inf), math.nan, value)
    return real_result(factor * value, self)


@strides("elementwise")
def polygamma(self: Tensor, n: int) -> Tensor:
    return polygamma(n, self)


@helper
def hurwitz_zeta_gradient(grad, result, s, q):
    return None, -grad * s * hurwitz_zeta(s + 1, q)


@helper
@derivative(hurwitz_zeta_gradient)
def hurwitz_zeta(s: Tensor, q: Tensor) -> Tensor:
    value = where((q <= 0) & (s != floor(s)), math.nan, hurwitz_sum(s.double(), q.double()))
    value = where(s < 1, math.nan, where((s == 1) | ((q <= 0) & (q == floor(q))), math.inf, value))
    return real_result(value, s)


@strides("elementwise")
def special_zeta(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return hurwitz_zeta(*promoted_reals(self, other))


@helper
def gamma_share_gradient(grad, result, a, x, is_upper):
    density = exp((a - 1) * log(x) - x - lgamma(a))
    return None, grad * (-density if is_upper else density)


@helper
def share_of_large_order(a: Tensor, x: Tensor, is_upper: bool) -> Tensor:
    """The first term of Temme's uniform expansion."""
    excess = (x - a) / a
    eta = copysign(sqrt(2 * abs(excess - log1p(excess))), excess)
    first = where(abs(eta) < 1e-3, eta / 12 - 1 / 3, 1 / excess - 1 / eta)
    rest = first * exp(-a * eta * eta / 2) / sqrt(2 * math.pi * a)
    side = 1 if is_upper else -1
    return erfc(side * eta * sqrt(a / 2)) / 2 + side * rest


@helper
def share_factor(order: Tensor, place: Tensor, tolerance: float) -> Tensor:
    """A series for the lower share below order + 1, and a continued fraction for the upper one
    above. Each pass over the tensor takes several steps, and divides only at its end."""
    is_low = place < order + 1
    term = 1 / order
    series = prim.copy(term)
    # The last two numerators and denominators of the fraction, scaled so that the last is 1.
    fraction = 1 / (place + 1 - order)
    top_before, bottom_before = zeros_like(fraction), prim.copy(fraction)
    # The determinant of those four gives the fraction's last change, free of rounding.
    determinant = square(fraction)
    is_open = ones_like(is_low)
    step = 0
    while torch.any(is_open):
        top, bottom = fraction, 1.0
        power, rising, added = 1.0, 1.0, 0.0
        for _ in range(STEPS_A_PASS):
            step += 1
            power, rising = power * place, rising * (order + step)
            added = added * (order + step) + power
            weight, addend = step * (order - step), place + (2 * step + 1) - order
            top, top_before = addend * top + weight * top_before, top
            bottom, bottom_before = addend * bottom + weight * bottom_before, bottom
            determinant = determinant * weight
        scale = 1 / where(is_low, rising, bottom)
        series, term = series + term * (added * scale), term * (power * scale)
        fraction, top_before, bottom_before = top * scale, top_before * scale, bottom_before * scale
        determinant = determinant * scale * scale
        # Terms that are far too small to count must not become slow subnormal numbers.
        term = where(is_low & (term > 1e-100), term, 0.0)
        determinant = where(is_low | (abs(determinant) < 1e-100), 0.0, determinant)
        is_open = where(
            is_low,
            term > tolerance * series,
            abs(determinant) > tolerance * abs(fraction * bottom_before),
        )
    return where(is_low, series, fraction)


@helper
@derivative(gamma_share_gradient)
def gamma_share(a: Tensor, x: Tensor, is_upper: bool) -> Tensor:
    order, place = a.double(), x.double()
    is_regular = (order > 0) & (place > 0) & isfinite(order) & isfinite(place)
    is_low = place < order + 1
    is_summed = is_regular & (order < LARGE_ORDER)
    # Beyond this the upper share is zero.
    bounded = where(is_summed, clamp_max(place, 1e9), 0.0)
    tolerance = 1e-17 if x.dtype == torch.float64 else 1e-10
    factor = share_factor(where(is_summed, order, 1.0), bounded, tolerance)
    share = exp(order * log(place) - place - lgamma(order)) * factor
    is_full = prim.cast((order == 0) | (place == math.inf), torch.float64)
    is_settled = (order == 0) & (place > 0) | (order != 0) & (place == 0)
    is_settled = is_settled | (isinf(order) != isinf(place)) & (order != 0)
    edge = where(is_settled & ~((order < 0) | (place < 0)), is_full, math.nan)
    regular = where(is_low == is_upper, 1 - share, share)
    regular = where(order < LARGE_ORDER, regular, share_of_large_order(order, place, is_upper))
    return real_result(where(is_regular, regular, 1 - edge if is_upper else edge), x)


@strides("elementwise")
def igamma(self: Tensor, other: Tensor) -> Tensor:
    return gamma_share(*promoted_reals(self, other), False)


@strides("elementwise")
def igammac(self: Tensor, other: Tensor) -> Tensor:
    return gamma_share(*promoted_reals(self, other), True)


@helper
def far_erfcx(x: Tensor) -> Tensor:
    inverse = 1 / x
    series = polynomial(-0.5 * inverse * inverse, [1.0, 1.0, 3.0, 15.0, 105.0, 945.0, 10395.0])
    return series * inverse * (1 / ROOT_OF_PI)


@helper
def erfcx_gradient(grad, result, self):
    return (grad * (2 * self * result - 2 / ROOT_OF_PI),)


@derivative(erfcx_gradient)
def special_erfcx(self: Tensor) -> Tensor:
    x = self.double()
    return real_result(where(x > FAR_ERROR, far_erfcx(x), exp(x * x) * erfc(x)), self)


@helper
def inverse_error(x: Tensor, rest: Tensor, dtype: torch.dtype) -> Tensor:
    """For x >= 0 and rest = 1 - x. For f64, a step of Halley's method follows."""
    root = sqrt(8 - log(rest * (1 + x)))
    t = (1 / 0.159) / root - 0.195 / 0.159
    even, odd = [polynomial(t * t, INVERSE_ERROR_SERIES[first::2]) for first in [0, 1]]
    z = x * root * (even + t * odd)
    if dtype == torch.float64:
        # The residual is divided by exp(-z^2) in two steps, since that may be too small for f64.
        growth = exp(0.5 * z * z)
        terms = [(-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(13)]
        residual = where(
            x < 0.5, x - z * polynomial(z * z, terms) * (2 / ROOT_OF_PI), erfc(z) - rest
        )
        scaled = where(
            z > FAR_ERROR, far_erfcx(z) - rest * growth * growth, residual * growth * growth
        )
        step = scaled * (ROOT_OF_PI / 2)
        z = z + step * (1 + z * step)
    return where(rest == 0, math.inf, z)


@helper
def erfinv_gradient(grad, result, self):
    return (grad * (ROOT_OF_PI / 2) * exp(result * result),)


@derivative(erfinv_gradient)
def erfinv(self: Tensor) -> Tensor:
    x = self.double()
    return real_result(copysign(inverse_error(abs(x), 1 - abs(x), self.dtype), x), self)


@helper
def ndtri_gradient(grad, result, self):
    return (grad * math.sqrt(2 * math.pi) * exp(0.5 * result * result),)


@derivative(ndtri_gradient)
def special_ndtri(self: Tensor) -> Tensor:
    p = self.double()
    size = inverse_error(abs(2 * p - 1), 2 * minimum(p, 1 - p), self.dtype) * math.sqrt(2)
    return real_result(where(p < 0.5, -size, size), self)


def special_ndtr(self: Tensor) -> Tensor:
    return 0.5 * erfc(self * -SQRT_HALF)


@helper
def log_ndtr_gradient(grad, result, self):
    return (grad * math.sqrt(2 / math.pi) / special_erfcx(self * -SQRT_HALF),)


@derivative(log_ndtr_gradient)
def special_log_ndtr(self: Tensor) -> Tensor:
    t = self.double() * SQRT_HALF
    return real_result(where(t < 0, log(special_erfcx(-t) / 2) - t * t, log1p(-erfc(t) / 2)), self)


@helper
def entr_gradient(grad, result, self):
    return (-grad * (1 + log(self)),)


@derivative(entr_gradient)
def special_entr(self: Tensor) -> Tensor:
    return where(self < 0, -math.inf, -xlogy(self, self))
