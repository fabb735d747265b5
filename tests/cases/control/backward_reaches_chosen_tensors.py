# retain_grad, and the inputs of backward().
# input x = torch.randn(5)
import torch


def main(x):
    a = x.clone().requires_grad_()
    b = x.cos().requires_grad_()
    hidden = a * b
    hidden.retain_grad()
    part = hidden[1:]
    loss = (hidden * hidden * b).sum() + part.sin().sum()
    loss.backward(retain_graph=True)
    first = hidden.grad.clone()
    torch.autograd.backward(loss, inputs=[a, part])
    return first, a.grad, b.grad, part.grad
