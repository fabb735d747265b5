# Elementwise arithmetic. Either operand may be a number, since `2 - x` is aten::sub(2, x). The
# primitives promote and broadcast.

LONGEST_POWER_CHAIN = 16


@helper
def times_factor(value: Tensor | Scalar, factor: Scalar, other: Tensor | Scalar):
    """`value * factor`, in the dtype that `value` and `other` promote to."""
    if prim.provably(factor == 1):
        return value
    dtype = prim.result_type(value, other)
    assert prim.is_float(dtype) or not isinstance(factor, float), (
        "the factor of integer tensors cannot be a float"
    )
    return prim.mul(tensor_of(value, dtype), fitted(factor, dtype))


@helper
def in_working_dtype(function, operands) -> Tensor:
    """f16 and bf16 work in f32, where intermediate results cannot overflow."""
    dtype = prim.result_type(*operands)
    return prim.cast(function(*[tensor_of(x, working_dtype(dtype)) for x in operands]), dtype)


def add(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.add(self, other)


def add(self: Tensor | Scalar, other: Tensor | Scalar, alpha: Scalar) -> Tensor:
    if prim.provably(alpha == 1):
        return prim.add(self, other)
    return in_working_dtype(lambda a, b: prim.add(a, times_factor(b, alpha, a)), [self, other])


def sub(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.sub(self, other)


def sub(self: Tensor | Scalar, other: Tensor | Scalar, alpha: Scalar) -> Tensor:
    if prim.provably(alpha == 1):
        return prim.sub(self, other)
    return in_working_dtype(lambda a, b: prim.sub(a, times_factor(b, alpha, a)), [self, other])


def subtract(self: Tensor, other: Tensor | Scalar, alpha: Scalar = 1) -> Tensor:
    return sub(self, other, alpha)


@strides("unknown if permuted")
def rsub(self: Tensor, other: Tensor | Scalar, alpha: Scalar = 1) -> Tensor:
    return sub(other, self, alpha)


def mul(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.mul(self, other)


def multiply(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return prim.mul(self, other)


def neg(self: Tensor) -> Tensor:
    return prim.neg(self)


def negative(self: Tensor) -> Tensor:
    return prim.neg(self)


def positive(self: Tensor) -> Tensor:
    return self


def abs(self: Tensor) -> Tensor:
    return prim.abs(self)


def absolute(self: Tensor) -> Tensor:
    return prim.abs(self)


def true_divide(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    self = first_operand(self, other)
    if prim.is_float(prim.result_type(self, other)):
        return prim.div(self, other)
    dtype = prim.default_dtype()
    return prim.div(tensor_of(self, dtype), tensor_of(other, dtype))


@helper
def checked_divisor(divisor: Tensor | Scalar, dtype: torch.dtype) -> Tensor | Scalar:
    """An integer wraps to the dtype first, which may change its sign or make it zero."""
    if prim.is_float(dtype):
        return divisor
    if not isinstance(divisor, Tensor):
        if dtype == torch.int64 or prim.provably((divisor > 0) & (divisor <= highest_of(dtype))):
            assert divisor != 0, "integer division by zero"
            return divisor
    wrapped = tensor_of(divisor, dtype)
    assert torch.all(wrapped), "integer division by zero"
    return wrapped


@helper
def signs_differ(rest: Tensor, divisor: Tensor | Scalar) -> Tensor:
    """Where a truncating division has rounded up."""
    if not isinstance(divisor, Tensor) and prim.provably(divisor > 0):
        return rest < 0
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def floor_divide(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    self = first_operand(self, other)
    dtype = prim.result_type(self, other)
    divisor = checked_divisor(other, dtype)
    rest = prim.rem(self, divisor)
    excess = prim.cast(signs_differ(rest, divisor), dtype)
    if not prim.is_float(dtype):
        return prim.div(self, divisor) - excess
    # The floor of the rounded quotient can be one too large, as for 1 // 0.1.
    whole = prim.round((self - rest) / other - excess)
    return where((whole == 0) | (other == 0), prim.trunc(prim.div(self, other)), whole)


def floordiv(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return floor_divide(self, other)


def div(self: Tensor | Scalar, other: Tensor | Scalar, *, rounding_mode: str | None = None):
    if rounding_mode is None:
        return true_divide(self, other)
    return rounded_quotient(self, other, rounding_mode)


@helper
def rounded_quotient_gradient(grad, result, self, other, rounding_mode):
    return tuple([zeros_like(x) if isinstance(x, Tensor) else None for x in [self, other]])


@helper
@derivative(rounded_quotient_gradient)
def rounded_quotient(self: Tensor | Scalar, other: Tensor | Scalar, rounding_mode: str) -> Tensor:
    if isinstance(self, Scalar) and isinstance(other, Scalar):
        return rounded_quotient(tensor(self), other, rounding_mode)
    if rounding_mode == "floor":
        return floor_divide(self, other)
    assert rounding_mode == "trunc", f"unknown rounding mode '{rounding_mode}'"
    dtype = prim.result_type(self, other)
    quotient = prim.div(self, checked_divisor(other, dtype))
    return prim.trunc(quotient) if prim.is_float(dtype) else quotient


def divide(self: Tensor, other: Tensor | Scalar, *, rounding_mode: str | None = None) -> Tensor:
    return div(self, other, rounding_mode=rounding_mode)


def fmod(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.rem(self, checked_divisor(other, prim.result_type(self, other)))


def remainder(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    divisor = checked_divisor(other, prim.result_type(self, other))
    rest = prim.rem(self, divisor)
    return where(signs_differ(rest, divisor), rest + divisor, rest)


@saves_result
def reciprocal(self: Tensor) -> Tensor:
    return prim.div(1.0, self)


def square(self: Tensor) -> Tensor:
    return torch.pow(self, 2)


@helper
def power_by_squaring(base: Tensor, exponent: int) -> Tensor:
    if exponent == 1:
        return base
    half = power_by_squaring(base, exponent // 2)
    squared = prim.mul(half, half)
    return prim.mul(squared, base) if exponent % 2 == 1 else squared


@helper
def integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    factor, remaining = broadcast_tensors([base, exponent])
    result = ones_like(factor)
    for _ in range(8 * prim.element_size(base.dtype)):
        result = where((remaining & 1) != 0, result * factor, result)
        factor = factor * factor
        remaining = remaining >> 1
    return where((exponent < 0) & (abs(base) != 1), 0, result)


@helper
def constant_power(base: Tensor, exponent: Scalar) -> Tensor:
    if exponent == 0.5:
        return prim.sqrt(base)
    if exponent == -0.5:
        return rsqrt(base)
    is_real = prim.is_float(base.dtype)
    is_short = abs(exponent) <= LONGEST_POWER_CHAIN and exponent == int(exponent)
    if is_real and (exponent == 0 or not is_short):
        return prim.pow(base, exponent)
    if exponent == 0:
        return ones_like(base)
    if exponent < 0:
        return power_by_squaring(reciprocal(base), -int(exponent))
    return power_by_squaring(base, int(exponent))


@strides("elementwise")
def pow(self: Tensor | Scalar, exponent: Tensor | Scalar) -> Tensor:
    dtype = prim.result_type(self, exponent)
    if not isinstance(exponent, Tensor):
        if not prim.is_float(dtype):
            assert exponent >= 0, "an integer cannot be raised to a negative power"
            require_fit(exponent, dtype)
        if prim.is_constant(exponent):
            return prim.cast(constant_power(tensor_of(self, working_dtype(dtype)), exponent), dtype)
    if prim.is_float(dtype):
        result = prim.pow(self, exponent)
    else:
        result = integer_power(tensor_of(self, dtype), tensor_of(exponent, dtype))
    # The powers of a number do not take the order of their exponents in PyTorch.
    if isinstance(self, Scalar) and isinstance(exponent, Tensor):
        return result if prim.is_surely_contiguous(exponent) else prim.without_strides(result)
    return result


@strides("elementwise")
def float_power(self: Tensor | Scalar, exponent: Tensor | Scalar) -> Tensor:
    return prim.pow(tensor_of(self, torch.float64), tensor_of(exponent, torch.float64))


def float_power_(self: Tensor, exponent: Tensor | Scalar) -> Tensor:
    assert self.dtype == torch.float64, f"float_power_ needs f64, not {prim.describe(self)}"
    return self.pow_(exponent)


def addcmul(self: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    operands = [self, tensor1, tensor2]
    return in_working_dtype(lambda a, b, c: a + times_factor(b, value, c) * c, operands)


def addcdiv(self: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    assert prim.is_float(prim.result_type(tensor1, tensor2)), "addcdiv cannot divide integers"
    operands = [self, tensor1, tensor2]
    return in_working_dtype(lambda a, b, c: a + times_factor(b, value, c) / c, operands)


def lerp(self: Tensor, end: Tensor, weight: Tensor | Scalar) -> Tensor:
    require_float(self, "lerp")
    first, last = upcast_half(self), upcast_half(end)
    share = tensor_of(weight, first.dtype)
    span = last - first
    result = where(abs(share) < 0.5, first + share * span, last - span * (1 - share))
    return prim.cast(result, prim.result_type(self, end))


def floor(self: Tensor) -> Tensor:
    return prim.floor(self) if prim.is_float(self.dtype) else prim.copy(self)


def ceil(self: Tensor) -> Tensor:
    return -prim.floor(-self) if prim.is_float(self.dtype) else prim.copy(self)


def trunc(self: Tensor) -> Tensor:
    return prim.trunc(self) if prim.is_float(self.dtype) else prim.copy(self)


def fix(self: Tensor) -> Tensor:
    return trunc(self)


def frac(self: Tensor) -> Tensor:
    return self - trunc(self)


def round(self: Tensor, *, decimals: int = 0) -> Tensor:
    if decimals == 0:
        return prim.round(self) if prim.is_float(self.dtype) else prim.copy(self)
    require_float(self, "round with decimals")
    scale = 10.0 ** abs(decimals)
    x = upcast_half(self)
    rounded = prim.round(x * scale) / scale if decimals > 0 else prim.round(x / scale) * scale
    return prim.cast(rounded, self.dtype)


def sign(self: Tensor) -> Tensor:
    if self.dtype == torch.bool:
        return prim.copy(self)
    return flat_in(self, prim.cast(self > 0, self.dtype) - prim.cast(self < 0, self.dtype))


def sgn(self: Tensor) -> Tensor:
    return sign(self)


def signbit(self: Tensor) -> Tensor:
    if not prim.is_float(self.dtype):
        return self < 0
    x = working_real(self)
    return prim.bitcast(x, torch.int64 if x.dtype == torch.float64 else torch.int32) < 0


def copysign(self: Tensor, other: Tensor | Scalar) -> Tensor:
    dtype = real_dtype(prim.result_type(self, other))
    magnitude = abs(prim.cast(self, dtype))
    return where(signbit(tensor_of(other, dtype)), -magnitude, magnitude)


def heaviside(self: Tensor, values: Tensor) -> Tensor:
    require_same_dtype(self, values, "heaviside")
    return where(self == 0, values, prim.cast(self > 0, self.dtype))


def nan_to_num(
    self: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    if not prim.is_float(self.dtype):
        return prim.copy(self)
    largest = finfo(self.dtype).max
    result = where(isnan(self), 0.0 if nan is None else nan, self)
    result = where(self == math.inf, largest if posinf is None else posinf, result)
    return where(self == -math.inf, -largest if neginf is None else neginf, result)


@strides("elementwise")
def gcd(self: Tensor, other: Tensor) -> Tensor:
    dtype = prim.result_type(self, other)
    assert not prim.is_float(dtype), "gcd needs integers"
    a, b = broadcast_tensors([abs(prim.cast(self, dtype)), abs(prim.cast(other, dtype))])
    while torch.any(b):
        a, b = where(b == 0, a, b), prim.rem(a, b)
    return prim.copy(a)


@strides("elementwise")
def lcm(self: Tensor, other: Tensor) -> Tensor:
    return abs(prim.div(self, gcd(self, other)) * other)


@helper
def quantized_and_restored(x: Tensor, scale, zero_point, lowest: int, highest: int) -> Tensor:
    """The gradient passes straight through where nothing is clamped."""
    step = prim.detach(tensor_of(scale, torch.float32))
    level = torch.round(prim.detach(x) * (1 / step)) + zero_point
    restored = prim.cast((clamp(level, lowest, highest) - zero_point) * step, x.dtype)
    return where((level >= lowest) & (level <= highest), restored + (x - prim.detach(x)), restored)


def fake_quantize_per_tensor_affine(
    self: Tensor, scale: Tensor | float, zero_point: Tensor | int, quant_min: int, quant_max: int
) -> Tensor:
    return quantized_and_restored(self, scale, zero_point, quant_min, quant_max)


def fake_quantize_per_channel_affine(
    self: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    steps, zeros = [
        along_axis(v, wrap_dim(axis, self.dim()), self.dim()) for v in [scale, zero_point]
    ]
    return quantized_and_restored(self, steps, zeros, quant_min, quant_max)


@helper
def is_unclamped(x: Tensor, scale, zero_point, lowest: int, highest: int) -> Tensor:
    level = torch.round(x * (1 / tensor_of(scale, torch.float32))) + zero_point
    return (level >= lowest) & (level <= highest)


def fake_quantize_per_tensor_affine_cachemask(self: Tensor, *options):
    return quantized_and_restored(self, *options), is_unclamped(self, *options)


def fake_quantize_per_channel_affine_cachemask(
    self: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
):
    steps, zeros = [spread_parameter(v, self, axis) for v in [scale, zero_point]]
    return fake_quantize_per_tensor_affine_cachemask(self, steps, zeros, quant_min, quant_max)
