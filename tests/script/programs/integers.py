# ruff: noqa
import math
import sys
import torch
from torch import Tensor

MASK = (1 << 32) - 1


def check_constants_pass_64_bits(x: Tensor):
    assert 6.022 * 10**23 == 6.022 * 1e23 and 10**23 // 10**20 == 1000 and -(10**23) % 7 == 2
    assert 2**64 > sys.maxsize and 1 << 70 == 0x400000000000000000 and (2**100) >> 98 == 4
    assert str(-(10**25)) == "-10000000000000000000000000" and isinstance(2**70, int)
    assert math.factorial(25) / math.factorial(23) == 600 and int(1e20) == 10**20
    assert max(2**65, 3) - 2**65 == 0 and 2**53 + 1 != 2.0**53 and math.sqrt(2**80) == 2**40


def check_arguments_pass_64_bits(x: Tensor, n: int):
    assert n**45 / n**44 == 3 and (n << 70) >> 70 == 3


def check_low_bits_of_a_hash_are_exact(x: Tensor):
    h = int(x[1, 1])
    for _ in range(40):
        h = (h * 0x9E3779B97F4A7C15 + 1) & MASK
        h *= 6364136223846793005
        h %= 2**48
    assert h == 183892798277581


def check_a_tensor_takes_64_unsigned_bits(x: Tensor):
    assert (x[0, 2].long() * 0x9E3779B97F4A7C15).item() == -2691343689449507777
