# A loop over layers of different widths cannot be native, and still ends on data.
# input x = torch.randn(6)
# grad x
import torch


def main(x):
    layers = [torch.full((6, n), 0.3) for n in (2, 3, 4, 5)]
    used = 0
    for layer in layers:
        x = x + torch.sin(x @ layer).sum()
        used += 1
        if x.abs().sum() > 9:
            break
    return x, used
