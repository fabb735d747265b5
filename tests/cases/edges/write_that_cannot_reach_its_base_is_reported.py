# A view with elements of another width is a copy here, so a write that would show is refused.
# input x = torch.randn(4)
# error 9
import torch


def main(x):
    y = x.clone()
    y.view(torch.uint8).zero_()
    return y
