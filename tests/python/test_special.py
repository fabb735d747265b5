"""Special functions and powers, against mathematics and C, which have more digits than PyTorch."""

import math
import unittest

import irjit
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
