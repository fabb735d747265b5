# reshape and contiguous alias exactly where eager PyTorch's do.
# input x = torch.randn(4, 6)


def main(x):
    a = x.clone()
    a.t().reshape(-1).zero_()
    a[:, ::2].reshape(4, 3, 1).add_(1)
    a[1:3].reshape(-1).mul_(2)
    a.t().contiguous().neg_()
    b = a.t() * 2
    b.reshape(-1).zero_()
    b.t().reshape(-1)[3] = 100
    c = x.clone()
    c.diagonal().fill_(5)
    c.unfold(1, 2, 3).sub_(1)
    c.unsqueeze_(0)
    d = x[:, 0] * x[:1, :4].t() + x[:, :4]
    d.contiguous().neg_()
    e = x[:, :1] * x[:, :4].t()
    e.contiguous().neg_()
    return a, b, c, d, e
