# Python's math module, on f64. A tensor of one element counts as its number, as in Python.


@helper
def in_domain(x, is_outside: bool) -> float:
    assert not is_outside, "math domain error"
    return float(x)


def sqrt(x) -> float:
    return prim.sqrt(in_domain(x, float(x) < 0))


def exp(x) -> float:
    return in_range(prim.exp(float(x)), x)


def expm1(x) -> float:
    return in_range(prim.expm1(float(x)), x)


def sin(x) -> float:
    return prim.sin(in_domain(x, isinf(x)))


def cos(x) -> float:
    return prim.cos(in_domain(x, isinf(x)))


def tanh(x) -> float:
    return prim.tanh(float(x))


def erf(x) -> float:
    return prim.erf(float(x))


def erfc(x) -> float:
    return prim.erfc(float(x))


def tan(x) -> float:
    return through_tensor(torch.tan, in_domain(x, isinf(x)))


def sinh(x) -> float:
    return in_range(through_tensor(torch.sinh, x), x)


def cosh(x) -> float:
    return in_range(through_tensor(torch.cosh, x), x)


def atan(x) -> float:
    return through_tensor(torch.atan, x)


def asinh(x) -> float:
    return through_tensor(torch.asinh, x)


def exp2(x) -> float:
    return in_range(through_tensor(torch.exp2, x), x)


def lgamma(x) -> float:
    return in_range(through_tensor(torch.lgamma, x), x)


def asin(x) -> float:
    return through_tensor(torch.asin, in_domain(x, abs(float(x)) > 1))


def acos(x) -> float:
    return through_tensor(torch.acos, in_domain(x, abs(float(x)) > 1))


def acosh(x) -> float:
    return through_tensor(torch.acosh, in_domain(x, float(x) < 1))


def atanh(x) -> float:
    return through_tensor(torch.atanh, in_domain(x, abs(float(x)) >= 1))


def log10(x) -> float:
    return through_tensor(torch.log10, in_domain(x, float(x) <= 0))


def log2(x) -> float:
    return through_tensor(torch.log2, in_domain(x, float(x) <= 0))


def log(x, base=None) -> float:
    natural = prim.log(in_domain(x, float(x) <= 0))
    return natural if base is None else natural / log(in_domain(base, float(base) == 1))


def log1p(x) -> float:
    return prim.log1p(in_domain(x, float(x) <= -1))


def gamma(x) -> float:
    value = in_domain(x, (float(x) <= 0) & (prim.floor(float(x)) == float(x)))
    if (value % 1 == 0) & (value <= 23):
        return prod([max(value - step, 1.0) for step in range(1, 23)])
    size = exp(lgamma(value))
    is_negative = (value < 0) & (prim.floor(value) % 2 == 1)
    return size * (1 - 2 * float(is_negative))


def cbrt(x) -> float:
    size = abs(float(x))
    root = prim.pow(size, 1 / 3)
    if 0 < size < math.inf:
        root -= (root - size / (root * root)) / 3
    return copysign(root, x)


def pow(x, y) -> float:
    base = in_domain(x, (float(x) < 0) & isfinite(x) & (abs(float(y)) % 1 > 0))
    return in_range(prim.pow(base, float(y)), x, y)


def atan2(y, x) -> float:
    return prim.atan2(float(y), float(x))


def hypot(*coordinates) -> float:
    length = 0.0
    for coordinate in coordinates:
        length = through_tensor(torch.hypot, length, coordinate)
    return length


def dist(p, q) -> float:
    return hypot(*[a - b for a, b in zip(p, q, strict=True)])


def fabs(x) -> float:
    return abs(float(x))


def fmod(x, y) -> float:
    return prim.rem(in_domain(x, (float(y) == 0) | isinf(x)), float(y))


def remainder(x, y) -> float:
    size = abs(float(y))
    rest = fmod(x, 2 * size)
    nearest = prim.round(rest / size)
    result = rest if nearest == 0 else rest - nearest * size
    return copysign(0.0, x) if result == 0 else result


def copysign(x, y) -> float:
    return through_tensor(torch.copysign, x, y)


def ldexp(x, i: int) -> float:
    # Each factor is a float. The last is the smallest, so that a tiny result is rounded once.
    total = max(min(i, 3000), -3000)
    last = max(min(total, 1000), -1000)
    middle = max(min(total - last, 1000), -1000)
    return in_range(float(x) * 2.0 ** (total - last - middle) * 2.0**middle * 2.0**last, x)


def modf(x):
    whole = prim.trunc(float(x))
    return copysign(0.0 if isinf(x) else float(x) - whole, x), whole


def floor(x) -> int:
    return int(x) if isinstance(x, int) else int(prim.floor(float(x)))


def ceil(x) -> int:
    return int(x) if isinstance(x, int) else int(-prim.floor(-float(x)))


def trunc(x) -> int:
    return int(x)


def degrees(x) -> float:
    return float(x) * (180 / math.pi)


def radians(x) -> float:
    return float(x) * (math.pi / 180)


def isnan(x) -> bool:
    return float(x) != float(x)


def isinf(x) -> bool:
    return abs(float(x)) == math.inf


def isfinite(x) -> bool:
    return abs(float(x)) < math.inf


def isclose(a, b, *, rel_tol: float = 1e-09, abs_tol: float = 0.0) -> bool:
    assert rel_tol >= 0 and abs_tol >= 0, "a tolerance must not be negative"
    gap = abs(float(a) - float(b))
    allowed = max(rel_tol * max(fabs(a), fabs(b)), abs_tol)
    return (float(a) == float(b)) | (isfinite(gap) & (gap <= allowed))


def fsum(iterable) -> float:
    """The sum is kept in three floats, each of which collects what the one before loses."""
    high, middle, low, dropped = 0.0, 0.0, 0.0, 0.0
    for item in iterable:
        high, carry = high + float(item), sum_error(high, float(item))
        middle, carry = middle + carry, sum_error(middle, carry)
        low, dropped = low + carry, dropped + abs(sum_error(low, carry))
    total, rest = high + middle, sum_error(high, middle)
    rest, low = rest + low, sum_error(rest, low)
    total, rest = total + rest, sum_error(total, rest)
    assert not dropped > abs(total) * 2.0**-80, "the terms of fsum cancel over too wide a range"
    passes_tie = (total + 2 * rest - total == 2 * rest) & (low != 0) & ((low < 0) == (rest < 0))
    rounded = total + (2 * rest if passes_tie else rest + low if rest == 0 else 0.0)
    return rounded if isfinite(high) else high


def prod(iterable, *, start=1):
    product = start
    for item in iterable:
        product = product * item
    return product


def factorial(n: int) -> int:
    assert n >= 0, "factorial takes no negative number"
    return prod(range(2, n + 1))


def perm(n: int, k: int | None = None) -> int:
    return factorial(n) if k is None else comb(n, k) * factorial(k if k <= n else 0)


def comb(n: int, k: int) -> int:
    assert n >= 0 and k >= 0, "comb takes no negative numbers"
    count = int(k <= n)
    for i in range(1, min(k, n - k) + 1):
        shared = gcd(count, i)
        count = count // shared * ((n - i + 1) // (i // shared))
    return count


def gcd(*integers: int) -> int:
    divisor = 0
    for integer in integers:
        rest = abs(integer)
        while rest != 0:
            divisor, rest = rest, divisor % rest
    return divisor


def lcm(*integers: int) -> int:
    multiple = 1
    for integer in integers:
        multiple = multiple // max(gcd(multiple, integer), 1) * abs(integer)
    return multiple


def isqrt(n: int) -> int:
    root = int(sqrt(n))
    return root - int(root * root > n)
