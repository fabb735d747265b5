# Farthest-point sampling, and the rigid motion between two clouds by the Kabsch method.
# input source = torch.randn(12, 3, dtype=torch.float64)
# input target = torch.randn(12, 3, dtype=torch.float64)
# input count = 6
# grad source, target
from typing import Tuple

import torch
from torch import Tensor


def farthest(points: Tensor, count: int) -> Tensor:
    chosen = torch.zeros(count, dtype=torch.long)
    nearest = torch.full((points.size(0),), 1e10, dtype=points.dtype)
    for k in range(1, count):
        nearest = torch.min(nearest, (points - points[chosen[k - 1]]).pow(2).sum(-1))
        chosen[k] = nearest.argmax()
    return chosen


def main(source: Tensor, target: Tensor, count: int) -> Tuple[Tensor, Tensor, Tensor]:
    picked = farthest(source.detach(), count)
    a, b = source.index_select(0, picked), target.index_select(0, picked)
    u, _, vh = torch.linalg.svd((a - a.mean(0)).T @ (b - b.mean(0)))
    mirror = torch.ones(3, dtype=a.dtype)
    mirror[-1] = torch.sign(torch.det(u @ vh))
    rotation = u @ torch.diag(mirror) @ vh
    moved = (source - a.mean(0)) @ rotation + b.mean(0)
    distance, neighbours = torch.cdist(moved, target).topk(2, dim=1, largest=False)
    return distance.mean(), rotation, neighbours
