# Nested branches on data that give tensors, numbers and tuples, with a raise on one side.
# input x = torch.randn(5)
# grad x


def classify(x):
    if x.mean() > 100:
        raise ValueError(f"mean {x.mean().item()} is too large")
    if x.max() > 1:
        if x.min() < -1:
            return x * x, (3, True)
        return x.exp(), (2, False)
    return -x, (1, False)


def main(x):
    y, (kind, flag) = classify(x)
    z, (other, _) = classify(x * 0.1)
    return y * kind + z[:other].sum(), kind, flag, other
