# PageRank, shortest paths and connected components of a directed graph given as an edge list.
# input edges = torch.randint(0, 9, (2, 12))
# input lengths = torch.rand(12) + 0.5
# input n = 9
from typing import Tuple

import torch
from torch import Tensor


def main(edges: Tensor, lengths: Tensor, n: int) -> Tuple[Tensor, Tensor, Tensor, int]:
    source, target = edges[0], edges[1]
    degree = torch.bincount(source, minlength=n)
    rank = torch.full((n,), 1 / n)
    for _ in range(30):
        flow = torch.zeros(n).scatter_add_(0, target, (rank / degree.clamp(min=1))[source])
        rank = 0.15 / n + 0.85 * (flow + rank[degree == 0].sum() / n)
    distance = (
        torch.full((n * n,), float("inf"))
        .scatter_reduce(0, source * n + target, lengths, "amin")
        .view(n, n)
    )
    distance.fill_diagonal_(0)
    for k in range(n):
        distance = torch.minimum(distance, distance[:, k, None] + distance[k])
    label = torch.arange(n)
    while True:
        merged = label.scatter_reduce(0, source, label[target], "amin").scatter_reduce(
            0, target, label[source], "amin"
        )
        if torch.equal(merged, label):
            break
        label = merged
    return rank, distance, label, len(label.unique())
