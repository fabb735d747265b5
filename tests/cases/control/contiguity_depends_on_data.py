# input x = torch.randn(4, 4)


def main(x):
    first = x if x.sum() > 0 else x.t()
    second = x.t() if x.sum() > 0 else x
    return first.is_contiguous(), second.is_contiguous()
