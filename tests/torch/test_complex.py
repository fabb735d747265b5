"""Archives with complex parameters, buffers, inputs and numbers."""

import copy
import unittest

import torch
from saving import ArchiveTest, exported, needs_torchscript, scripted, traced


def numbers(*shape):
    return torch.randn(shape, dtype=torch.complex64)


class Filter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(numbers(3, 4).T, requires_grad=False)
        self.register_buffer("total", numbers(3))
        self.gain = 0.5 - 2j

    def forward(self, z):
        self.total.add_(z @ self.weight * self.gain)
        return self.total * 1j, self.total.abs()


class Replaces(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.state = numbers(4).conj()
        self.whole = numbers(4)
        self.half = self.whole[2:]

    def forward(self, z):
        self.state = self.state * z
        self.half.mul_(z[:2])
        return self.state + self.whole


class Complex(ArchiveTest):
    def calls(self):
        return [(numbers(4),) for _ in range(3)]

    def test_exported(self):
        module = Filter()
        self.assert_calls(exported(copy.deepcopy(module), numbers(4)), module, self.calls())

    @needs_torchscript
    def test_scripted_and_traced(self):
        self.assert_as_loaded(scripted(Filter()), self.calls())
        self.assert_as_loaded(traced(Filter(), numbers(4)), self.calls())
        self.assert_as_loaded(scripted(Replaces()), self.calls())


if __name__ == "__main__":
    unittest.main()
