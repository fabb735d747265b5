# Which gradients are one tensor, and which `.grad` grows in place.
# input x = torch.randn(4, 6)
import torch


def main(x):
    a, b = x.clone().requires_grad_(), x.clone().requires_grad_()
    by_a, by_b = torch.autograd.grad(((a + b) * x).sum(), (a, b))
    by_a *= 2
    seed = x * 3
    torch.autograd.grad(a + 1, a, seed)[0].neg_()

    hidden = a * 2
    hidden.retain_grad()
    hidden.sum().backward(retain_graph=True)
    of_hidden, of_leaf = hidden.grad, a.grad
    hidden.sum().backward(retain_graph=True)
    torch.autograd.grad(hidden.sum(), a)

    shifted = b * 2
    early = (shifted * 3).sum()
    shifted.data.add_(1)
    (by_shifted,) = torch.autograd.grad(early + shifted.sum(), shifted)

    # Neither of these backward passes reads what is overwritten.
    loss = (b * x).sum() + b.exp().sum()
    b.data.zero_()
    loss.backward()
    return by_b, seed, of_hidden, of_leaf, hidden.grad, by_shifted, b.grad
