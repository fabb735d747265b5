import irjit
import torch

package = irjit.load("saved models/package.pt2")


def main(a, b):
    linear = package.function("linear")
    return a * 10 + b + linear(torch.ones(2)).numel()
