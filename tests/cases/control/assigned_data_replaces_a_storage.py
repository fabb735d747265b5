# After `x.data = y`, x shares memory with y, and its earlier views keep the old numbers.
# input x = torch.randn(4, 6)
import torch


def trained(start):
    weight = start.clone().requires_grad_()
    for _ in range(300):
        weight.grad = None
        (weight * weight).sum().backward()
        weight.data = weight.data - 0.001 * weight.grad
    return weight


def main(x):
    a, b = x.clone(), x * 2
    row = a[0]
    a.data, b.data = b.data, a.data
    b += 1

    leaf = x.clone().requires_grad_()
    earlier = (leaf * 3).sum()
    leaf.data = leaf.data * 2
    (earlier + (leaf * leaf).sum()).backward()

    reshaped = x.clone().requires_grad_()
    reshaped.data = x[0].double()

    before = x.detach()
    x.data = x.data + 1
    return a, b, row, leaf.grad, reshaped, before, x, trained(x)
