# A transposed tensor stays one after a branch or a loop on data, so contiguous() copies it.
# input x = torch.randn(4, 4)
import torch


def main(x):
    a = x.t() + 1 if x.sum() > 0 else x.t() - 1
    a.contiguous().zero_()
    b = x.t() * 2
    while b.abs().sum() > 1:
        b = b / 2
    b.reshape(-1).zero_()
    b.t().reshape(-1)[1] = 5
    return a, b, torch.as_strided(a, (4,), (1,))
