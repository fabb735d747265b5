# input x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
import torch


def main(x):
    return torch.cat([x[x > 9], x, x + 1], 1)
