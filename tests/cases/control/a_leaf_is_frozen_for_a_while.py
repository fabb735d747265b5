# Its uses before and after count, and those in between do not.
# input x = torch.randn(4)


def main(x):
    w = x.clone().requires_grad_()
    before = w * 2
    w.requires_grad_(False)
    between = w * 3
    w.requires_grad_(True)
    (before + between + w).sum().backward()
    return w.grad
