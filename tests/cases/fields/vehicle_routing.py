# A tour by nearest neighbours, improved by 2-opt moves until none helps.
# input cities = torch.rand(10, 2, dtype=torch.float64)
# grad cities
import torch
from torch import Tensor
from typing import Tuple


def main(cities: Tensor) -> Tuple[Tensor, Tensor, int]:
    n = cities.shape[0]
    distance = torch.cdist(cities, cities)
    visited = torch.zeros(n, dtype=torch.bool)
    order = [0]
    visited[0] = True
    while not visited.all():
        nearest = int(distance[order[-1]].masked_fill(visited, float("inf")).argmin())
        visited[nearest] = True
        order.append(nearest)
    tour = torch.tensor(order)
    moves = 0
    while True:
        after = tour.roll(-1)
        legs = distance[tour, after]
        gain = (
            legs[:, None] + legs[None, :] - distance[tour][:, tour] - distance[after][:, after]
        ).triu(2)
        i, j = divmod(gain.argmax().item(), n)
        if gain[i, j] <= 1e-12:
            return legs, tour, moves
        tour[i + 1 : j + 1] = tour[i + 1 : j + 1].flip(0)
        moves += 1
