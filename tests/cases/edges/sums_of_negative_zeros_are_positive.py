# input x = torch.zeros(2, 3)
import torch


def main(x):
    w = -torch.ones(3, 32)
    sums = [x @ w, x @ (w + x.sum()), (-x).sum(1), (-x).mean(0), (-x).cumsum(1)]
    return [1 / total for total in sums]
