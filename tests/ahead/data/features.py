import torch


def append(cache, row, position: int, twice: bool):
    assert position < cache.size(0), "the cache is full"
    cache[position] = row * 2 if twice else row
    return cache[: position + 1].sum(0), position + 1


def positives(x):
    return x[x > 0]


def count_up(limit):
    return torch.arange(int(limit)) * 2


def ramp(steps: int, scale: float, offset: float = 10.0):
    return torch.arange(steps) * scale + offset


def offsets(x, rows: int):
    return torch.zeros(rows) + x[:rows] - x


def windows(x, start: int):
    outer = x[start : start + 4]
    inner = outer[start : start + 4]
    return torch.floor_divide(outer, inner).remainder(inner).relu() + outer


def gram(x):
    return x.t() @ x


def aliased(x):
    doubled = x[:, 1:] * 2
    flat = doubled.reshape(-1)
    doubled[0] = 0
    return flat


def cubes(x, w):
    return (x * x * x * w).sum()


def noise(x):
    return x + torch.rand(x.shape)


def accumulate(x, total=0.0):
    added = total + x
    return total * x, added


def powers(x):
    return {"squares": x**2, "cubes": x**3}
