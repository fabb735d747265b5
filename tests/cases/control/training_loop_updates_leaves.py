# backward(), .grad and writes under no_grad, on every trip of a long loop.
# input x = torch.randn(8, 3, dtype=torch.float64)
# input y = torch.randn(8, dtype=torch.float64)
import torch


def main(x, y):
    w = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    b = torch.zeros((), dtype=torch.float64, requires_grad=True)
    losses = []
    for _ in range(60):
        loss = ((x @ w + b - y) ** 2).mean()
        loss.backward()
        with torch.no_grad():
            w -= 0.1 * w.grad
            b -= 0.1 * b.grad
        w.grad.zero_()
        b.grad = None
        losses.append(loss.item())
    return w.detach(), b.detach(), torch.tensor(losses, dtype=torch.float64)
