# An index that data leaves empty may have any shape, and still links a scatter to its source.
# input x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
# input wide = torch.ones(4, 7, dtype=torch.int64)
import torch


def main(x, wide):
    x = x.detach().requires_grad_()
    none = wide[wide[:, 0] > 1]
    fitting = none[:, :3]
    messages = x.gather(0, fitting).square()
    totals = torch.zeros(2, 3).scatter_add(0, fitting, messages)
    known = torch.zeros(2, 3).scatter_reduce(0, wide[:0, :3], x[:0] * 2, "amax")
    return (
        x.gather(0, none),
        x.gather(0, none[:, 0]),
        x.scatter(0, none, x),
        x.scatter(1, none[:, :3], x[:, :2]),
        x.scatter(1, none.t(), 2.0),
        x.scatter_add(0, none[:, : int(wide.sum())], x),
        torch.autograd.grad(totals.sum(), x)[0],
        torch.autograd.grad(known.sum(), x)[0],
    )
