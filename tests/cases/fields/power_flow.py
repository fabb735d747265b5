# The loading of each line of a grid under the DC approximation, and the worst single outage.
# input lines = torch.tensor([[0, 1], [0, 2], [1, 2], [1, 3], [2, 4], [3, 4], [0, 4]])
# input reactance = torch.rand(7) * 0.2 + 0.1
# input injection = torch.tensor([1.5, -0.2, -0.4, -0.6, -0.3])
# grad reactance, injection
import torch
from torch import Tensor
from typing import Optional, Tuple


def flows(
    lines: Tensor, reactance: Tensor, injection: Tensor, outage: Optional[int] = None
) -> Tensor:
    count, buses = lines.size(0), injection.numel()
    incidence = injection.new_zeros((count, buses))
    incidence.scatter_(1, lines, torch.tensor([1.0, -1.0]).expand(count, 2))
    susceptance = reactance.reciprocal()
    if outage is not None:
        susceptance = susceptance.masked_fill(torch.arange(count) == outage, 0)
    matrix = torch.einsum("li,l,lj->ij", incidence, susceptance, incidence)
    theta = torch.cat([injection.new_zeros(1), torch.linalg.inv(matrix[1:, 1:]) @ injection[1:]])
    return susceptance * (incidence @ theta)


def main(lines: Tensor, reactance: Tensor, injection: Tensor) -> Tuple[Tensor, int]:
    worst, worst_line = flows(lines, reactance, injection), -1
    for line in range(len(lines)):
        after = flows(lines, reactance, injection, outage=line)
        if after.abs().max() > worst.abs().max():
            worst, worst_line = after, line
    return worst.square(), worst_line
