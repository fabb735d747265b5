# A number that scales an operand keeps the sums of a product in range, so it may not move past them.
# input a = torch.rand(6, 20) + 1
# input b = torch.rand(20, 30) + 1
# input zero = 0.0
import torch
from torch import Tensor


def main(a: Tensor, b: Tensor, zero: float) -> list[Tensor]:
    huge_a, huge_b = a * 1e20, b * 1e20
    scores = (huge_a * 1e-20) @ (huge_b * 1e-21)
    return [
        huge_a @ (huge_b * 1e-20),
        (a * 1e-25) @ (b * 1e-25 * 1e25) * 1e25,
        (a * 4e18) @ (b * 4e18 * 0.125),
        huge_a @ (huge_b * zero),
        torch.softmax(scores, -1) @ b.T,
    ]
