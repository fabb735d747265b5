# The operators on plain numbers that PyTorch's IR text and archives hold: there, `math.sqrt(x)`
# is aten::sqrt, and `range` is two operators. Unlike Python's, they may overflow to infinity.


def sqrt(a: Scalar) -> float:
    return math.sqrt(a)


def exp(a: Scalar) -> float:
    return prim.exp(float(a))


def expm1(a: Scalar) -> float:
    return prim.expm1(float(a))


def log1p(a: Scalar) -> float:
    return math.log1p(a)


def log10(a: Scalar) -> float:
    return math.log10(a)


def sin(a: Scalar) -> float:
    return prim.sin(float(a))


def cos(a: Scalar) -> float:
    return prim.cos(float(a))


def tan(a: Scalar) -> float:
    return through_tensor(torch.tan, a)


def asin(a: Scalar) -> float:
    return math.asin(a)


def acos(a: Scalar) -> float:
    return math.acos(a)


def atan(a: Scalar) -> float:
    return math.atan(a)


def sinh(a: Scalar) -> float:
    return through_tensor(torch.sinh, a)


def cosh(a: Scalar) -> float:
    return through_tensor(torch.cosh, a)


def tanh(a: Scalar) -> float:
    return math.tanh(a)


def asinh(a: Scalar) -> float:
    return math.asinh(a)


def acosh(a: Scalar) -> float:
    return math.acosh(a)


def atanh(a: Scalar) -> float:
    return math.atanh(a)


def erf(a: Scalar) -> float:
    return math.erf(a)


def erfc(a: Scalar) -> float:
    return math.erfc(a)


def lgamma(a: Scalar) -> float:
    return through_tensor(torch.lgamma, a)


def gamma(a: Scalar) -> float:
    return math.gamma(a)


def fabs(a: Scalar) -> float:
    return math.fabs(a)


def degrees(a: Scalar) -> float:
    return math.degrees(a)


def radians(a: Scalar) -> float:
    return math.radians(a)


def floor(a: Scalar) -> int:
    return math.floor(a)


def ceil(a: Scalar) -> int:
    return math.ceil(a)


def isnan(a: Scalar) -> bool:
    return math.isnan(a)


def isinf(a: Scalar) -> bool:
    return math.isinf(a)


def isfinite(a: Scalar) -> bool:
    return math.isfinite(a)


def log(a: Scalar, b: Scalar | None = None) -> float:
    return math.log(a, b)


def atan2(a: Scalar, b: Scalar) -> float:
    return math.atan2(a, b)


def copysign(a: Scalar, b: Scalar) -> float:
    return math.copysign(a, b)


def mathremainder(a: Scalar, b: Scalar) -> float:
    return math.remainder(a, b)


def ldexp(x: float, i: int) -> float:
    return math.ldexp(x, i)


def modf(a: float):
    return math.modf(a)


def gcd(a: int, b: int) -> int:
    return math.gcd(a, b)


def factorial(a: int) -> int:
    return math.factorial(a)


def round(a: Scalar) -> float:
    return prim.round(float(a))


def divmod(x: Scalar, y: Scalar):
    return x // y, x % y


def pow(base: int, exp: int, mod: int) -> int:
    assert exp >= 0 and 0 < abs(mod) < 1 << 31, "pow takes a modulus below 2 ** 31, and no inverse"
    result, factor, rest = 1 % mod, base % mod, exp
    while rest > 0:
        result = result * (1 + (factor - 1) * (rest & 1)) % mod
        factor = factor * factor % mod
        rest >>= 1
    return result


def is_integer(self: Scalar) -> bool:
    return self % 1 == 0


def bit_length(self: int) -> int:
    return sum([int((self >= 1 << shift) | (self <= -(1 << shift))) for shift in range(63)]) + int(
        self < -0x7FFFFFFFFFFFFFFF
    )


def positive(self: Scalar) -> Scalar:
    return self + 0


def IntImplicit(a: Scalar) -> int:
    return int(a)


def FloatImplicit(a: Scalar) -> float:
    return float(a)


def ScalarImplicit(a: Scalar) -> Scalar:
    return a


def __range_length(lo: int, hi: int, step: int) -> int:
    return len(range(lo, hi, step))


def __derive_index(index: int, start: int, step: int) -> int:
    return start + index * step


def _unwrap_optional(optional):
    assert optional is not None, "the optional value is None"
    return optional


def warn(message: str, stacklevel: int = 2, warn_id: int = 0):
    return None


def is_scripting() -> bool:
    return True


def has_torch_function(*arguments) -> bool:
    return False


def is_autocast_enabled(device_type: str = "cpu") -> bool:
    return device_type == "cpu" and prim.autocasts()


def is_autocast_cpu_enabled() -> bool:
    return prim.autocasts()


@property
def is_nested(self: Tensor) -> bool:
    return False


def sym_max(a: Scalar, b: Scalar) -> Scalar:
    return max(a, b)


def sym_min(a: Scalar, b: Scalar) -> Scalar:
    return min(a, b)


def sym_not(a: bool) -> bool:
    return not a


def sym_int(a: Scalar) -> int:
    return int(a)


def sym_float(a: Scalar) -> float:
    return float(a)


def sym_ite(condition: bool, if_true, if_false):
    return if_true if condition else if_false


def sym_sum(terms: List[int]) -> int:
    return sum(terms)


def _assert(condition: Tensor | Scalar, message: str):
    assert condition, message


def _assert_scalar(self: Scalar, assert_msg: str):
    assert self, assert_msg


def _assert_async(self: Tensor, assert_msg: str = "an assertion failed"):
    assert self, assert_msg


def _check(cond: bool, message=None):
    assert cond, "torch._check failed"


def sym_constrain_range(size: Scalar, *, min: int | None = None, max: int | None = None):
    assert min is None or size >= min, f"{size} is below its lower bound, {min}"
    assert max is None or size <= max, f"{size} is above its upper bound, {max}"


def sym_constrain_range_for_size(size: Scalar, *, min: int | None = None, max: int | None = None):
    sym_constrain_range(size, min=0 if min is None else min, max=max)


def _assert_tensor_metadata(
    a: Tensor,
    size: List[int] | None = None,
    stride: List[int] | None = None,
    dtype: torch.dtype | None = None,
    *,
    device: torch.device | None = None,
    layout: torch.layout | None = None,
):
    assert size is None or a.shape == size, (
        f"{prim.describe(a)} has another shape than in the export"
    )
    assert dtype is None or a.dtype == dtype, (
        f"{prim.describe(a)} has another dtype than in the export"
    )


def value(self: Scalar | str):
    """A member of an enumeration is its value."""
    return self
