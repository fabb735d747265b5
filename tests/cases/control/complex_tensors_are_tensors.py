# A complex tensor has the rows of a tensor, and a complex number is a number. Neither is a pair.
# input x = torch.randn(3, 5)
from typing import NamedTuple

import torch


class Complex(NamedTuple):
    real: float
    imag: float


def count(*items):
    return len(items)


def main(x):
    z = torch.complex(x, x.flip(0))
    first, *rest = z
    number = alias = 1j
    number += 2
    truths = [
        isinstance(z, torch.Tensor),
        isinstance(z, (tuple, list, complex, Complex)),
        isinstance(1j, complex),
        isinstance(1j, (tuple, torch.Tensor)),
        torch.is_tensor(1j),
        bool(0j),
        bool(z[0, 0] * 0),
        1j != 1j,
        1j == (0.0, 1.0),
        2 + 0j in [1, 2],
        alias == 1j,
        f"{number} {-1.5j} {[2j]}" == "(2+1j) (-0-1.5j) [2j]",
        len(Complex(1.0, 2.0)) == 2,
    ]
    complex_results = [
        first,
        sum(z),
        torch.stack([row * k for k, row in enumerate(z)]),
        torch.vmap(torch.fft.fft)(x),
        torch.diff(z, prepend=x),
        x.sum(0, dtype=torch.complex64),
    ]
    return (
        torch.tensor(truths),
        torch.tensor([len(rest), count(*z)]),
        x.expand_as(z),
        torch.zeros_like(z, dtype=torch.int64),
        [torch.view_as_real(result) for result in complex_results],
    )
