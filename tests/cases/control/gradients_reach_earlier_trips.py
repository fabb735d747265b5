# A gradient inside a long loop that goes back through all its earlier trips, and one that does not.
# input w = torch.rand(3, dtype=torch.float64)
import torch


def main(w):
    w = w.detach().requires_grad_()
    h = torch.ones_like(w)
    total = torch.zeros_like(w)
    for _ in range(25):
        h = torch.sin(h * w) + 1
        total = total + torch.autograd.grad(h.sum(), w, retain_graph=True)[0]
    x = w.detach().clone().requires_grad_()
    for _ in range(80):
        (slope,) = torch.autograd.grad((x.cos() * x).sum(), x)
        x = (x - 0.05 * slope).detach().requires_grad_()
    return total, x.detach()
