# Elementary functions. Integers give f32. Those that are not primitives carry their own
# derivative, since that of their formula would be slower, and wrong at the ends of the domain.

LOG_2 = 0.6931471805599453
HALF_E_SQUARED = 3.694528049465325


@saves_result
def sqrt(self: Tensor) -> Tensor:
    return prim.sqrt(self)


@saves_result
def exp(self: Tensor) -> Tensor:
    return prim.exp(self)


@saves_result
def expm1(self: Tensor) -> Tensor:
    return prim.expm1(self)


def log(self: Tensor) -> Tensor:
    return prim.log(self)


def log1p(self: Tensor) -> Tensor:
    return prim.log1p(self)


@saves_result
def tanh(self: Tensor) -> Tensor:
    return prim.tanh(self)


def erf(self: Tensor) -> Tensor:
    return prim.erf(self)


def erfc(self: Tensor) -> Tensor:
    return prim.erfc(self)


def sin(self: Tensor) -> Tensor:
    return prim.sin(self)


def cos(self: Tensor) -> Tensor:
    return prim.cos(self)


def arcsin(self: Tensor) -> Tensor:
    return asin(self)


def arccos(self: Tensor) -> Tensor:
    return acos(self)


def arctan(self: Tensor) -> Tensor:
    return atan(self)


def arcsinh(self: Tensor) -> Tensor:
    return asinh(self)


def arccosh(self: Tensor) -> Tensor:
    return acosh(self)


def arctanh(self: Tensor) -> Tensor:
    return atanh(self)


def atan2(self: Tensor, other: Tensor) -> Tensor:
    return prim.atan2(self, other)


def arctan2(self: Tensor, other: Tensor) -> Tensor:
    return prim.atan2(self, other)


@helper
def rsqrt_gradient(grad, result, self):
    return (-0.5 * grad * (result * result * result),)


@derivative(rsqrt_gradient)
@saves_result
def rsqrt(self: Tensor) -> Tensor:
    return real_result(prim.div(1.0, prim.sqrt(working_real(self))), self)


@saves_result
def exp2(self: Tensor) -> Tensor:
    return prim.pow(2.0, self)


@helper
def logarithm_in_base(x: Tensor, log_base: float) -> Tensor:
    # Programs take the floor of these, so a power of the base must give a whole number.
    quotient = prim.log(working_real(x)) / log_base
    whole = prim.round(quotient)
    is_whole = abs(quotient - whole) <= abs(whole) * finfo(quotient.dtype).eps
    return real_result(where(is_whole, whole, quotient), x)


@helper
def log2_gradient(grad, result, self):
    return (grad / (self * LOG_2),)


@derivative(log2_gradient)
def log2(self: Tensor) -> Tensor:
    return logarithm_in_base(self, LOG_2)


@helper
def log10_gradient(grad, result, self):
    return (grad / (self * LOG_10),)


@derivative(log10_gradient)
def log10(self: Tensor) -> Tensor:
    return logarithm_in_base(self, LOG_10)


@helper
def tan_gradient(grad, result, self):
    return (grad * (1 + result * result),)


@derivative(tan_gradient)
@saves_result
def tan(self: Tensor) -> Tensor:
    x = working_real(self)
    return real_result(sin(x) / cos(x), self)


@helper
def asin_gradient(grad, result, self):
    return (grad * rsqrt(1 - self * self),)


@derivative(asin_gradient)
def asin(self: Tensor) -> Tensor:
    x = working_real(self)
    return real_result(atan2(x, sqrt((1 - x) * (1 + x))), self)


@helper
def acos_gradient(grad, result, self):
    return (-grad * rsqrt(1 - self * self),)


@derivative(acos_gradient)
def acos(self: Tensor) -> Tensor:
    x = working_real(self)
    return real_result(atan2(sqrt((1 - x) * (1 + x)), x), self)


def atan(self: Tensor) -> Tensor:
    return prim.atan2(self, 1.0)


@helper
def sinh_gradient(grad, result, self):
    return (grad * cosh(self),)


@derivative(sinh_gradient)
def sinh(self: Tensor) -> Tensor:
    # exp(x) overflows before exp(x) / 2 does, so a large x is lowered first, which is exact.
    x = working_real(self)
    is_large = abs(x) > 64
    less_one = expm1(where(is_large, abs(x) - 2, abs(x)))
    moderate = 0.5 * (less_one + less_one / (less_one + 1))
    return real_result(copysign(where(is_large, less_one * HALF_E_SQUARED, moderate), x), self)


@helper
def cosh_gradient(grad, result, self):
    return (grad * sinh(self),)


@derivative(cosh_gradient)
def cosh(self: Tensor) -> Tensor:
    size = abs(working_real(self))
    grown = exp(where(size > 64, size - 2, size))
    return real_result(where(size > 64, grown * HALF_E_SQUARED, 0.5 * grown + 0.5 / grown), self)


@helper
def asinh_gradient(grad, result, self):
    return (grad * rsqrt(self * self + 1),)


@derivative(asinh_gradient)
def asinh(self: Tensor) -> Tensor:
    x = working_real(self)
    size = abs(x)
    near = log1p(size + size * size / (1 + sqrt(size * size + 1)))
    return real_result(copysign(where(size > 1e9, log(size) + LOG_2, near), x), self)


@helper
def acosh_gradient(grad, result, self):
    return (grad * rsqrt(self * self - 1),)


@derivative(acosh_gradient)
def acosh(self: Tensor) -> Tensor:
    x = working_real(self)
    near = log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))
    return real_result(where(x > 1e9, log(x) + LOG_2, near), self)


@helper
def atanh_gradient(grad, result, self):
    return (grad / (1 - self * self),)


@derivative(atanh_gradient)
def atanh(self: Tensor) -> Tensor:
    x = working_real(self)
    return real_result(0.5 * (log1p(x) - log1p(-x)), self)


@helper
def hypotenuse_gradient(grad, result, a, b):
    return grad * (a / result), grad * (b / result)


@helper
@derivative(hypotenuse_gradient)
def hypotenuse(a: Tensor, b: Tensor) -> Tensor:
    larger = upcast_half(maximum(abs(a), abs(b)))
    ratio = where(larger == 0, 0.0, minimum(abs(a), abs(b)) / larger)
    return real_result(where(isinf(a) | isinf(b), math.inf, larger * sqrt(1 + ratio * ratio)), a)


@saves_operands_and_result
def hypot(self: Tensor, other: Tensor) -> Tensor:
    a, b = promoted_reals(self, other)
    return hypotenuse(a, b)


@helper
def log_of_sum_gradient(grad, result, a, b):
    return grad * sigmoid(a - b), grad * sigmoid(b - a)


@helper
@derivative(log_of_sum_gradient)
def log_of_sum(a: Tensor, b: Tensor) -> Tensor:
    gap = where(a == b, 0.0, -abs(upcast_half(a) - upcast_half(b)))
    return real_result(maximum(a, b) + log1p(exp(gap)), a)


def logaddexp(self: Tensor, other: Tensor) -> Tensor:
    a, b = promoted_reals(self, other)
    return log_of_sum(a, b)


def logaddexp2(self: Tensor, other: Tensor) -> Tensor:
    a, b = promoted_reals(self, other)
    return real_result(log_of_sum(upcast_half(a) * LOG_2, upcast_half(b) * LOG_2) / LOG_2, a)


@helper
def weighted_log_gradient(grad, result, x, y, shift):
    logarithm = log1p(y) if shift else log(y)
    argument = y + 1 if shift else y
    return where((x == 0) & (argument <= 0), 0.0, grad * logarithm), grad * x / argument


@helper
@derivative(weighted_log_gradient)
def weighted_log(x: Tensor, y: Tensor, shift: bool) -> Tensor:
    return where((x == 0) & ~isnan(y), 0.0, x * (log1p(y) if shift else log(y)))


def xlogy(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    x, y = promoted_reals(self, other)
    return weighted_log(x, y, False)


def special_xlog1py(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    x, y = promoted_reals(self, other)
    return weighted_log(x, y, True)


@helper
def logit_gradient(grad, result, self, eps):
    x = upcast_half(self)
    bound = -1.0 if eps is None else eps
    slope = where((x < 0) | (x > 1), math.nan, grad / abs(x * (1 - x)))
    slope = where(((x < bound) | (x > 1 - bound)) & (bound >= 0), 0.0, slope)
    return (prim.cast(slope, self.dtype),)


@derivative(logit_gradient)
def logit(self: Tensor, eps: float | None = None) -> Tensor:
    x = working_real(self)
    if eps is not None:
        x = where(x < eps, eps, where(x > 1 - eps, 1 - eps, x))
    return real_result(log(x / (1 - x)), self)


def sinc(self: Tensor) -> Tensor:
    angle = math.pi * where(self == 0, 1.0, working_real(self))
    return real_result(where(self == 0, 1.0, sin(angle) / angle), self)


def deg2rad(self: Tensor) -> Tensor:
    return self * (math.pi / 180)


def rad2deg(self: Tensor) -> Tensor:
    return self * (180 / math.pi)


@strides("unknown if permuted")
@helper
def power_of_two(exponent: Tensor) -> Tensor:
    """An f64, for an i64 from -1022 to 1023."""
    return prim.bitcast((exponent + 1023) << 52, torch.float64)


def ldexp(self: Tensor, other: Tensor) -> Tensor:
    dtype = real_dtype(prim.result_type(self, other))
    if prim.is_float(other.dtype) or not prim.is_float(self.dtype):
        return self * exp2(prim.cast(other, dtype))
    if prim.requires_grad(self):
        is_lost = torch.any((other < 0) | (other >= 8 * other.element_size() - 1))
        reason = "PyTorch's gradient of ldexp forms the power as an integer; pass a float exponent"
        self = with_refused_gradient(self, is_lost, reason)
    # In thirds, since the power alone may overflow where the product does not.
    exponent = clamp(other.long(), -2200, 2200)
    third = (exponent * 21846) >> 16
    factor = power_of_two(third)
    return prim.cast(self.double() * factor * factor * power_of_two(exponent - 2 * third), dtype)


class MantissaAndExponent(NamedTuple):
    mantissa: Tensor
    exponent: Tensor


@strides("elementwise")
def frexp(self: Tensor) -> MantissaAndExponent:
    require_float(self, "frexp")
    x = self.double()
    lift = where(abs(x) < 1e-300, 64, 0)
    bits = prim.bitcast(prim.detach(x) * power_of_two(lift), torch.int64)
    exponent = where((x == 0) | ~isfinite(x), 0, ((bits >> 52) & 2047) - 1022 - lift)
    half = exponent >> 1
    mantissa = x * power_of_two(-half) * power_of_two(half - exponent)
    return MantissaAndExponent(prim.cast(mantissa, self.dtype), exponent.int())


@helper
def neighbour_gradient(grad, result, x, goal):
    return where(x != goal, grad, 0.0), zeros_like(goal)


@helper
@derivative(neighbour_gradient)
def neighbour(x: Tensor, goal: Tensor) -> Tensor:
    kind = integer_dtype(8 * x.element_size())
    start = where(x == 0, copysign(x, goal), x)
    step = prim.cast(where(((goal > x) == (x > 0)) | (x == 0), 1, -1), kind)
    moved = prim.bitcast(prim.bitcast(start, kind) + step, x.dtype)
    return where(isnan(x) | isnan(goal), math.nan, where(x == goal, goal, moved))


def nextafter(self: Tensor, other: Tensor) -> Tensor:
    return neighbour(*promoted_reals(self, other))
