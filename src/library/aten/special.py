# Special functions. They work in f64 and round once, from a series below a threshold and an
# asymptotic form above it. Each carries its derivative, so no gradient passes through a series.

ROOT_OF_PI = 1.772453850905516
# B(2), B(4), and so on.
BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
# Asymptotic series in 1 / x are used this many steps above the argument.
GAMMA_SHIFT = 10
LARGE_ORDER = 100000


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
def hurwitz_sum(s: Tensor | int, q: Tensor) -> Tensor:
    """Euler and Maclaurin's formula, after as many terms as lift `q` past the shift."""
    far = prim.copy(q)
    total = zeros_like(q)
    while torch.any((far < 2 * GAMMA_SHIFT) & (far > -1e6)):
        total = total + prim.pow(far, -s)
        far = far + 1
    power = prim.pow(far, -s)
    total = total + prim.pow(far, 1 - s) / (s - 1) + 0.5 * power
    term = power * s / (2 * far)
    for k, number in enumerate(BERNOULLI_NUMBERS):
        total = total + number * term
        term = term * ((s + 2 * k + 1) * (s + 2 * k + 2)) / ((2 * k + 3) * (2 * k + 4) * far * far)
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
    value = where((x <= 0) & (x == floor(x)), math.inf, hurwitz_sum(order + 1, x))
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
@derivative(gamma_share_gradient)
def gamma_share(a: Tensor, x: Tensor, is_upper: bool) -> Tensor:
    """A series gives the lower share below a + 1, and a continued fraction the upper one above."""
    order, place = a.double(), x.double()
    is_regular = (order > 0) & (place > 0) & isfinite(order) & isfinite(place)
    is_low = place < order + 1
    term = 1 / order
    series = prim.copy(term)
    below = 1 / (place + 1 - order)
    above = full_like(below, 1e300)
    fraction = prim.copy(below)
    change = ones_like(term)
    step = 0
    while step < LARGE_ORDER and torch.any(is_regular & (order < LARGE_ORDER) & (change > 4e-16)):
        step += 1
        term = term * place / (order + step)
        series = series + term
        weight, addend = step * (order - step), place + (2 * step + 1) - order
        below = 1 / (weight * below + addend)
        above = addend + weight / above
        fraction = fraction * (below * above)
        change = where(is_low, term / series, abs(below * above - 1))
    share = exp(order * log(place) - place - lgamma(order)) * where(is_low, series, fraction)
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
def erfcx_gradient(grad, result, self):
    return (grad * (2 * self * result - 2 / ROOT_OF_PI),)


@derivative(erfcx_gradient)
def special_erfcx(self: Tensor) -> Tensor:
    x = self.double()
    far = polynomial(-0.5 / (x * x), [1.0, 1.0, 3.0, 15.0, 105.0, 945.0, 10395.0]) / x
    return real_result(where(x > 25, far / ROOT_OF_PI, exp(x * x) * erfc(x)), self)


@helper
def inverse_error(x: Tensor, rest: Tensor) -> Tensor:
    """For x >= 0 and rest = 1 - x: Winitzki's estimate, then Newton's method on log(erfc)."""
    logarithm = log(rest * (1 + x))
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    z = sqrt(abs(sqrt(middle * middle - logarithm / 0.147) - middle))
    for _ in range(4):
        scaled = special_erfcx(z)
        residual = where(x < 0.5, (x - erf(z)) / erfc(z), log(scaled) - z * z - log(rest))
        z = z + residual * scaled * (ROOT_OF_PI / 2)
    return where(rest == 0, math.inf, where(x == 0, 0.0, z))


@helper
def erfinv_gradient(grad, result, self):
    return (grad * (ROOT_OF_PI / 2) * exp(result * result),)


@derivative(erfinv_gradient)
def erfinv(self: Tensor) -> Tensor:
    x = self.double()
    return real_result(copysign(inverse_error(abs(x), 1 - abs(x)), x), self)


@helper
def ndtri_gradient(grad, result, self):
    return (grad * math.sqrt(2 * math.pi) * exp(0.5 * result * result),)


@derivative(ndtri_gradient)
def special_ndtri(self: Tensor) -> Tensor:
    p = self.double()
    size = inverse_error(abs(2 * p - 1), 2 * minimum(p, 1 - p)) / SQRT_HALF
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
