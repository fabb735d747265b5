# The sides of a branch on data give tensors of different sizes, which are then broadcast.
# input x = torch.randn(12, 3)
# grad x
import torch


def kept(x, limit: float):
    large = x[x[:, 0] > limit]
    if large.numel() == 0:
        return torch.ones(1, 3)
    return large[large[:, 1] < 0.5]


def main(x):
    if x.sum() > 0:
        rows = x[:1]
        block = x[:5, :2]
    else:
        rows = x * 2
        block = x[2:4]
    if x.sum() > 0:
        others = x.tanh()
    else:
        others = x[3:4]
    return (rows * others).sum() + kept(x, -0.5).exp().sum(), block, kept(x, 0.0), kept(x, 50.0)
