"""Special functions and powers, against mathematics and C, which have more digits than PyTorch."""

import math
import unittest

import irjit
import mpmath
import numpy as np
import torch
from torch.testing import assert_close


def wronskian(x):
    first = torch.special.bessel_j1(x) * torch.special.bessel_y0(x)
    return first - torch.special.bessel_j0(x) * torch.special.bessel_y1(x)


class Bessel(unittest.TestCase):
    def test_the_two_kinds_have_their_wronskian(self):
        x = torch.cat([torch.logspace(-20, -1, 20), torch.linspace(0.1, 30, 300)]).double()
        assert_close(irjit.script(wronskian)(x), 2 / (math.pi * x), rtol=1e-13, atol=0)


def airy(x):
    return torch.special.airy_ai(x)


class Airy(unittest.TestCase):
    def test_each_of_its_ranges(self):
        x = torch.cat([torch.linspace(-6, 4, 81), torch.linspace(-100, 100, 30)]).double()
        wanted = torch.tensor([float(mpmath.airyai(place)) for place in x.tolist()], dtype=x.dtype)
        found = irjit.script(airy)(x)
        assert_close(found[x < 0], wanted[x < 0], rtol=0, atol=1e-13)
        assert_close(found[x >= 0], wanted[x >= 0], rtol=1e-12, atol=0)


def half_powers(x):
    return [x**exponent for exponent in (-2.5, -1.5, 1.5, 2.5)]


def power(x, y):
    return x**y


class Powers(unittest.TestCase):
    def test_halves_keep_the_limits_of_pow(self):
        for dtype in np.float32, np.float64:
            limits = np.finfo(dtype)
            x = np.array([0, limits.smallest_subnormal, 0.3, 4, 1e15, limits.max, np.inf], dtype)
            x = np.concatenate([x, -x, np.array([np.nan], dtype)])
            with np.errstate(all="ignore"):
                wanted = [y.astype(dtype) for y in half_powers(x.astype(np.longdouble))]
            for got, want in zip(irjit.script(half_powers)(x), wanted, strict=True):
                np.testing.assert_allclose(got, want, 4 * limits.eps, limits.smallest_subnormal)
                self.assertFalse(np.signbit(got[~np.isnan(got)]).any())

    def test_whole_results_are_exact(self):
        cases = [(x, y, x**y) for x in range(-99, 100) for y in range(53) if abs(x**y) < 2**53]
        x, y, want = np.array(cases, np.float64).T
        np.testing.assert_array_equal(irjit.script(power)(x, y), want)


def inverse_errors(p):
    return torch.special.ndtri(p), torch.erfinv(p)


def twos_and_rests(x, y):
    return torch.exp2(x), torch.fmod(x, y)


class LastPlaces(unittest.TestCase):
    def test_inverse_error_functions(self):
        tails = torch.logspace(-323, -1, 500, dtype=torch.float64)
        p = torch.cat([tails, torch.linspace(0, 1, 999, dtype=torch.float64), 1 - tails[-30:]])
        assert_close(irjit.script(inverse_errors)(p), inverse_errors(p), rtol=2e-15, atol=1e-323)

    def test_powers_of_two_and_remainders(self):
        special = torch.tensor([0, -0.0, math.inf, -math.inf, math.nan, 1e30, -1e30, 1e-40])
        for dtype in [torch.float32, torch.float64]:
            info, whole = torch.finfo(dtype), torch.arange(-1100, 1100, dtype=dtype)
            x = torch.cat([whole, whole * 0.1, whole * 0.937, 1.04**whole, special])[:, None]
            y = torch.cat([torch.tensor([0.1, -0.937, 3, info.tiny / 8], dtype=dtype), special])
            powers, rests = irjit.script(twos_and_rests)(x, y)
            wanted = x.double().exp2().to(dtype)
            least = info.tiny * info.eps
            assert_close(powers, wanted, rtol=2 * info.eps, atol=least, equal_nan=True)
            assert_close(powers[: len(whole)], wanted[: len(whole)], rtol=0, atol=0)
            with np.errstate(invalid="ignore"):
                exact = torch.from_numpy(np.fmod(x.numpy(), y.numpy()))
            assert_close([rests, 1 / rests], [exact, 1 / exact], rtol=0, atol=0, equal_nan=True)
