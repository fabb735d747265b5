import irjit
import torch

package = irjit.load("saved models/package.pt2")
CALLS = 0


def main(a, b):
    global CALLS
    CALLS += 1
    linear = package.function("linear")
    return a * 10 + b + linear(torch.ones(2)).numel() * CALLS
