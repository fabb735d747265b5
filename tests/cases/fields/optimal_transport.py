# Entropic optimal transport between two weighted point sets, by Sinkhorn's iteration in logarithms.
# input x = torch.rand(5, 2, dtype=torch.float64)
# input y = torch.rand(6, 2, dtype=torch.float64)
# input epsilon = 0.2
# grad x, y
import math
from typing import Tuple

import torch
from torch import Tensor


def main(x: Tensor, y: Tensor, epsilon: float) -> Tuple[Tensor, Tensor, int]:
    cost = torch.cdist(x, y, p=2) ** 2
    f, g = x.new_zeros(len(x)), y.new_zeros(len(y))
    error, iterations = float("inf"), 0
    while error > 1e-6 and iterations < 200:
        previous = f
        f = -epsilon * (torch.logsumexp((g[None] - cost) / epsilon, dim=1) + math.log(len(x)))
        g = -epsilon * (torch.logsumexp((f[:, None] - cost) / epsilon, dim=0) + math.log(len(y)))
        error = (f - previous).abs().sum().item()
        iterations += 1
    plan = torch.exp((f[:, None] + g - cost) / epsilon)
    return (plan * cost).sum(), plan, iterations
