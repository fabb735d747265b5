# The least and greatest int64 stand for infinities, and a difference with one must not wrap.
# input x = torch.tensor([3, -7, 12, 5])
# input table = torch.arange(12.0).reshape(4, 3)
import torch
import torch.nn.functional as F

LOWEST = -9223372036854775807 - 1
HIGHEST = 9223372036854775807


def main(x, table):
    none_above = torch.where(x > 100, x, LOWEST).max()
    none_below = torch.where(x < -100, x, HIGHEST).min()
    best = none_above
    for i in range(4):
        if x[i] > best:
            best = x[i]
    row = F.embedding((x > 4).any().long(), table[: int(x[0])])
    return int(none_above) < 5, bool(none_below > -5), bool(none_above < none_below), best, row
