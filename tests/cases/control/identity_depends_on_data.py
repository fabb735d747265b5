# input x = torch.randn(4, 4)


def main(x):
    y = x.clone()
    first = y if x.sum() > 0 else y.clone()
    second = y.clone() if x.sum() > 0 else y
    return first is y, second is y
