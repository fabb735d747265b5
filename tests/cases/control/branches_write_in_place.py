# Writes and list changes on one side of a branch, and a result that may be either of two tensors.
# input x = torch.randn(4, 3)
# input y = torch.randn(4, 3)
# grad x, y


def main(x, y):
    a = x.clone()
    b = y.clone()
    row = a[1]
    parts = [a, b]
    scale = 1
    if a.sum() > 0:
        row.mul_(3)
        parts[1] = b + 1
        scale = 2.5
    else:
        b[:, 0] = 7
    chosen = a if b.sum() > 0 else b
    chosen += 10
    return a * scale + b, parts[1], row
