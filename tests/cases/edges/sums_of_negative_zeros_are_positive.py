# input x = torch.zeros(2, 3)
import torch


def main(x):
    w = -torch.ones(3, 32)
    return 1 / (x @ w), 1 / (x @ (w + x.sum())), 1 / (-x).sum(1), 1 / (-x).mean(0)
