# Loops that print are interpreted, and long enough to collect garbage while gradients are pending.
# input x = torch.randn(4, 3, dtype=torch.float64)
import torch


def main(x):
    w = x.clone().requires_grad_()
    kept = (w * 2)[1]
    state = kept.sin()
    for _ in range(150):
        state = state + 0.01 * torch.sigmoid(state * w[0])
    positions = x.clone()
    for step in range(150):
        positions = positions.detach().requires_grad_()
        positions.cos().softmax(1)[:, 0].sum().backward()
        positions = positions - 0.1 * positions.grad
        state = state + 0.01 * torch.sigmoid(state * w[2]) * positions[0].detach()
        if step == 70:
            print("halfway")
            state.sum().backward(retain_graph=True)
    by_view = torch.autograd.grad(state.sum(), kept, retain_graph=True)[0]
    state.square().sum().backward()
    return w.grad, by_view, positions.detach()
