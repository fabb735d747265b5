# Views of a tensor keep the old numbers also where a loop or a branch assigns to its `.data`.
# input x = torch.randn(4, 6)


def main(x):
    weight = x.clone()
    first, moved = weight[0], 0
    for _ in range(300):
        old = weight.detach()
        weight.data = weight.data * 0.99
        moved = moved + (weight - old).abs().sum()
    other = x * 3
    if x.sum() < 1e6:
        weight.data = other
    other += 1
    return weight, first, moved
