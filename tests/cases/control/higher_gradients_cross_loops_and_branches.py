# Gradients of the second and third order through a long loop with a branch on data.
# input x = torch.randn(5, 3, dtype=torch.float64)
# grad x
import torch


def energy(x):
    e = torch.zeros((), dtype=x.dtype)
    for _ in range(50):
        x = torch.sin(x) + 0.1 * x
        if x.sum() > 0:
            e = e + (x**2).sum()
        else:
            e = e - x.cos().sum()
    return e


def main(x):
    x = x if x.requires_grad else x.requires_grad_()
    (g,) = torch.autograd.grad(energy(x), x, create_graph=True)
    (h,) = torch.autograd.grad((g**2).sum(), x, create_graph=True)
    return h, g
