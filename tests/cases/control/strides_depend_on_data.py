# Data decides whether contiguous() and reshape copy.
# input x = torch.randn(4, 4)


def either(x, flag):
    return x.t() * 2 if flag else x * 2


def main(x):
    results = []
    for flag in [x.sum() > 0, x.sum() <= 0]:
        a = either(x, flag)
        a.contiguous().zero_()
        b = either(x, flag) + 1
        flat = b.reshape(-1)
        b.neg_()
        results += [a, flat]
    return results
