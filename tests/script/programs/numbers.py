# ruff: noqa
import math
import torch
from torch import Tensor


def check_integers(x: Tensor, n: int):
    assert -7 // n == -3 and -7 % n == 2 and 7 % -n == -2 and divmod(7, n) == (2, 1)
    assert n / 2 == 1.5 and 2**n == 8 and 2**-1 == 0.5 and -(2**2) == -4 and pow(n, 2) == 9
    assert (n << 2 | 1) ^ 4 == 9 and ~n == -4 and -n >> 1 == -2 and True + True == 2
    assert +n == 3 and abs(-n) == 3 and (n + 2).bit_length() == 3


def check_floats(x: Tensor, n: int, t: float):
    assert -t // 0.2 == -3 and 5.5 % -2 == -0.5 and int(-t * 3) == -1 and float(n) == 3.0
    assert [round(v) for v in (t, 1.5, 2.5, -t)] == [0, 2, 2, 0]
    assert round(2.675, 2) == 2.67 and round(t / 4, 2) == 0.12 and round(1250, -2) == 1200
    assert float("inf") > 1e308 and float("nan") != float("nan") and (t * 2).is_integer()


def near(a: float, b: float) -> bool:
    return abs(a - b) <= 1e-13 * abs(b)


def check_math(x: Tensor, n: int, t: float):
    assert near(math.exp(math.log(t)), t) and near(math.log(8, 2), 3) and math.sqrt(t * 8) == 2
    assert near(math.asin(t), math.pi / 6) and near(math.tan(math.atan(t)), t)
    assert near(math.atan2(t, -t), 0.75 * math.pi) and near(math.hypot(n, 4), 5)
    assert near(math.gamma(t) ** 2, math.pi) and math.gamma(5) == 24
    assert near(math.cosh(t) ** 2 - math.sinh(t) ** 2, 1) and near(math.degrees(math.pi), 180)
    assert math.floor(-t) == -1 and math.ceil(n / 2) == 2 and math.trunc(-1.5) == -1
    assert math.copysign(n, -0.0) == -3 and math.fmod(-7, n) == -1 and math.remainder(5, n) == -1
    assert math.isnan(math.nan) and math.isinf(-math.inf) and math.isclose(0.1 + 0.2, 0.3)
    assert near(math.sqrt(x[1, 0]), 2) and math.fsum([0.1] * 10) == 1 and math.modf(1.5) == (0.5, 1)


def check_exact_logarithms():
    assert [math.log2(2**k) for k in range(40)] == list(range(40))
    assert [math.log10(10**k) for k in range(16)] == list(range(16))


def check_integer_math(x: Tensor, n: int):
    assert math.gcd(12, 6 * n) == 6 and math.lcm(4, 2 * n) == 12 and math.factorial(n + 2) == 120
    assert math.comb(10, n) == 120 and math.perm(5, 2) == 20 and math.isqrt(24) == 4
    assert math.prod(x.shape) == 6 and math.comb(60, 30) == 118264581564861424


def check_tensor_subscripts(x: Tensor, n: int):
    y = x.clone()
    y[0, 1:] = 0
    y[y < 0] = n
    y[..., None][1, 0] += 1
    y[[0, 1], [1, 1]] *= 2
    assert y.tolist() == [[1, 0, 0], [5, 10, 3]]
    row = y[0]
    row += 1
    assert y[0, 0] == 2 and 2 - y[0, 0] == 0 and len(y) == 2 and 10 in y


def check_signs_of_zero(x: Tensor):
    four = x[1, 0].item()
    results = [-four % 2, four % -2, -0.0 * four // 1, -four // -9]
    assert [math.copysign(1, result) for result in results] == [1, -1, -1, 1]
    assert str([-4.0 % 2, 4.0 % -2, math.remainder(-4, 2)]) == "[0.0, -0.0, -0.0]"


def check_large_ints_beside_floats(x: Tensor):
    one = x[0, 0].long().item()
    odd, largest = one + 2**53, one + (2**63 - 2)
    assert odd != 2.0**53 and odd > 2.0**53 and not odd <= 2.0**53 and odd - 1 == 2.0**53
    assert largest < 2.0**63 and largest != 2.0**63 and not 2.0**63 <= largest


def check_extremes():
    assert str([+True, round(True), (-(2**63)).bit_length()]) == "[1, 1, 64]"
    assert round(2.5e-25, 25) == 2e-25 and round(1e22, -400) == 0 == round(5e-324, 323)
    assert math.ldexp(0.0, 5000) == 0 and math.ldexp(5e-324, 2080) == 2.0**1006
    assert math.remainder(1, math.inf) == 1 and math.gamma(20) == math.factorial(19)


def check_sums_of_floats(x: Tensor, n: int, t: float):
    assert sum([0.1] * 10) == 1 and sum([1e100, t, -1e100]) == 0.5 and sum([1, 1e-16, 1e-16]) == 1
    assert sum([1e100] + x[1].tolist() + [-1e100]) == 3
    assert sum([math.inf, t]) == math.inf and sum([t, t, x])[0, 0] == 2 and sum([x, t])[0, 0] == 1.5
    assert math.fsum([1e100, 1.0, 1e-100, -1e100, -1.0]) == 1e-100
    assert math.fsum([1e16, 2 * t, 1e-16]) == 1e16 + 2 and math.fsum([1e16, 1, -1e-16]) == 1e16


def check_quotients_of_huge_ints():
    assert (2**53 + 1) / 3 == 3002399751580331 and -(10**23) / 10**22 == -10
    assert 1 / (2**53 + 1) == 2.0**-53 - 2.0**-106 and str(0 / -(10**30)) == "-0.0"


def check_methods_of_numbers_wait_for_their_call(x: Tensor, n: int, t: float):
    length, is_whole, count = n.bit_length, t.is_integer, x.shape.numel
    assert length() == 2 and is_whole and not is_whole() and count() == 6
