# input x = torch.randn(4)
import torch


def tracked(a, switches_off):
    if switches_off:
        torch.set_grad_enabled(False)
    b = a * 2
    torch.set_grad_enabled(True)
    return b.requires_grad


def main(x):
    a = x.clone().requires_grad_()
    return tracked(a, x.sum() > 0), tracked(a, x.sum() <= 0)
