"""Special functions in f64, where PyTorch has too few right digits to compare with."""

import math
import unittest

import irjit
import torch
from torch.testing import assert_close


def wronskian(x):
    first = torch.special.bessel_j1(x) * torch.special.bessel_y0(x)
    return first - torch.special.bessel_j0(x) * torch.special.bessel_y1(x)


class Bessel(unittest.TestCase):
    def test_the_two_kinds_have_their_wronskian(self):
        x = torch.cat([torch.logspace(-20, -1, 20), torch.linspace(0.1, 30, 300)]).double()
        assert_close(irjit.script(wronskian)(x), 2 / (math.pi * x), rtol=1e-13, atol=0)
