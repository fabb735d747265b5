# input x = torch.randn(4)
# grad x
import torch


def main(x):
    torch.set_grad_enabled(False)
    scale = x * 2
    torch.set_grad_enabled(True)
    return scale * x
