"""Fits the polynomials of the vector maths, and prints src/codegen/math/coefficients.h.

Each fit is weighted so that it minimizes the relative error of the function that uses it. Lawson's
iteration brings least squares close to minimax. Coefficients are then rounded one at a time, and
the later ones refitted to make up for it. Needs mpmath.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp

mp.dps = 120
NODE_COUNT = 160
LAWSON_STEPS = 15

Real = Any
# For an argument: the value that the polynomial should have, and the weight of an error in it.
Goal = Callable[[Real], tuple[Real, Real]]


def expm1_goal(r: Real) -> tuple[Real, Real]:
    """expm1(r) = r + r^2 P(r)"""
    return (mp.expm1(r) - r) / r**2, r**2 / abs(mp.expm1(r))


def coth_goal(z: Real) -> tuple[Real, Real]:
    """h coth(h) = 1 + z P(z), z = h^2"""
    h = mp.sqrt(z)
    return (h * mp.coth(h) - 1) / z, z


def log_goal(z: Real) -> tuple[Real, Real]:
    """2 atanh(s) = 2 s + s z P(z), z = s^2"""
    s = mp.sqrt(z)
    return (2 * mp.atanh(s) - 2 * s) / (s * z), z / 2


def odd_goal(function: Callable[[Real], Real], z: Real) -> tuple[Real, Real]:
    r = mp.sqrt(z)
    return (function(r) - r) / (r * z), r * z / function(r)


def sin_goal(z: Real) -> tuple[Real, Real]:
    """sin(r) = r + r z P(z), z = r^2"""
    return odd_goal(mp.sin, z)


def atan_goal(z: Real) -> tuple[Real, Real]:
    """atan(r) = r + r z P(z), z = r^2"""
    return odd_goal(mp.atan, z)


def cos_goal(z: Real) -> tuple[Real, Real]:
    """cos(r) = 1 + z P(z), z = r^2"""
    cosine = mp.cos(mp.sqrt(z))
    return (cosine - 1) / z, z / cosine


def erf_goal(x: Real) -> tuple[Real, Real]:
    """erf(x) = -expm1(x P(x))"""
    return mp.log(mp.erfc(x)) / x, x * mp.erfc(x) / mp.erf(x)


def erfc_goal(q: Real) -> tuple[Real, Real]:
    """erfc(x) = exp(-x^2) (1 + t P(q)) / (1 + 2 x), t = x / (x + 3), q = 2 t - 1"""
    t = (1 + q) / 2
    x = 3 * t / (1 - t)
    scaled = mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)
    return (scaled - 1) / t, t / scaled


@dataclass
class Fit:
    name: str
    goal: Goal
    low: float
    high: float
    terms: int
    bits: int


FITS = [
    Fit("expm1_f32", expm1_goal, -0.347, 0.3471, 5, 24),
    Fit("expm1_f64", expm1_goal, -0.347, 0.3471, 11, 53),
    Fit("expm1_wide", expm1_goal, -0.347, 0.3471, 6, 53),
    Fit("coth_f32", coth_goal, 0, 0.0301, 2, 24),
    Fit("coth_f64", coth_goal, 0, 0.0301, 5, 53),
    Fit("log_f32", log_goal, 0, 0.02944, 3, 24),
    Fit("log_f64", log_goal, 0, 0.02944, 7, 53),
    Fit("log_wide", log_goal, 0, 0.02944, 4, 53),
    Fit("sin_f32", sin_goal, 0, 0.63, 3, 24),
    Fit("sin_f64", sin_goal, 0, 0.617, 6, 53),
    Fit("cos_f32", cos_goal, 0, 0.63, 4, 24),
    Fit("cos_f64", cos_goal, 0, 0.617, 7, 53),
    Fit("atan_f32", atan_goal, 0, 1, 8, 24),
    Fit("atan_f64", atan_goal, 0, 1, 20, 53),
    Fit("erf_f32", erf_goal, 0, 4, 8, 24),
    Fit("erf_f64", erf_goal, 0, 6, 23, 53),
    Fit("erfc_f32", erfc_goal, -1, 0.55, 10, 24),
    Fit("erfc_f64", erfc_goal, -1, 0.81, 23, 53),
]


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def least_squares(
    powers: list[list[Real]], values: list[Real], weights: list[Real], fixed: list[Real], terms: int
) -> list[Real]:
    """All the coefficients, of which the first are `fixed`."""
    moments = [mp.fdot(weights, row) for row in powers]
    weighted = [weight * value for weight, value in zip(weights, values, strict=True)]
    free = range(len(fixed), terms)
    gram = mp.matrix([[moments[i + j] for j in free] for i in free])
    right = [mp.fdot(weighted, powers[i]) - mp.fdot(fixed, moments[i:]) for i in free]
    return fixed + list(mp.lu_solve(gram, right))


def solve(fit: Fit) -> tuple[list[Real], Real]:
    """The coefficients, lowest first, and the largest relative error that they leave."""
    angles = [mp.pi * (i + 0.5) / NODE_COUNT for i in range(NODE_COUNT)]
    nodes = [fit.low + (fit.high - fit.low) * (1 + mp.cos(angle)) / 2 for angle in angles]
    values, scales = (list(column) for column in zip(*map(fit.goal, nodes), strict=True))
    powers = [[node**power for node in nodes] for power in range(2 * fit.terms)]

    def errors(coefficients: list[Real]) -> list[Real]:
        return [
            abs(mp.polyval(coefficients[::-1], node) - value) * scale
            for node, value, scale in zip(nodes, values, scales, strict=True)
        ]

    weights = [scale**2 for scale in scales]
    for _ in range(LAWSON_STEPS):
        step = errors(least_squares(powers, values, weights, [], fit.terms))
        weights = [weight * error for weight, error in zip(weights, step, strict=True)]
    fixed: list[Real] = []
    for index in range(fit.terms):
        best = least_squares(powers, values, weights, fixed, fit.terms)
        fixed.append(rounded(best[index], fit.bits))
    return fixed, max(errors(fixed))


def split(value: Real, widths: list[int]) -> list[Real]:
    """Parts of the given numbers of bits, whose sum is close to the value."""
    parts: list[Real] = []
    for width in widths:
        parts.append(rounded(value - mp.fsum(parts), width))
    return parts


def print_array(name: str, comment: str, values: list[Real]) -> None:
    items = ", ".join(repr(float(value)) for value in values)
    print(f"\n/* {comment} */\nstatic const double {name}[] = {{{items}}};")


def main() -> None:
    print("/* Written by scripts/fit_math.py. Coefficients come lowest first. */\n#pragma once")
    for fit in FITS:
        coefficients, error = solve(fit)
        print_array(fit.name, f"{fit.goal.__doc__}; error {float(error):.1e}", coefficients)
    for name, what, value, widths in [
        ("ln2_f32", "log(2)", mp.log(2), [15, 24]),
        ("ln2_f64", "log(2)", mp.log(2), [41, 53]),
        ("half_pi_f32", "pi / 2", mp.pi / 2, [24, 24, 24]),
        ("half_pi_f64", "pi / 2", mp.pi / 2, [33, 33, 33, 53]),
    ]:
        print_array(name, f"{what}, in parts of {widths} bits", split(value, widths))


if __name__ == "__main__":
    main()
