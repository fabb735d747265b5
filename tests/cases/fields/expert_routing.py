# A mixture-of-experts layer with top-2 routing, a capacity limit and a load-balancing loss.
# input tokens = torch.randn(10, 4)
# input router = torch.randn(4, 3)
# input experts = torch.randn(3, 4, 4) * 0.5
# input capacity = 6
# grad tokens, router, experts
from typing import Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def main(tokens: Tensor, router: Tensor, experts: Tensor, capacity: int) -> Tuple[Tensor, Tensor]:
    probabilities = (tokens @ router).softmax(-1)
    gates, chosen = torch.topk(probabilities, k=2, dim=-1)
    gates = gates / gates.sum(-1, keepdim=True)
    out = torch.zeros_like(tokens)
    for number, weight in enumerate(experts):
        rows, slots = torch.where(chosen == number)
        if rows.numel() == 0:
            continue
        rows, slots = rows[:capacity], slots[:capacity]
        out.index_add_(
            0, rows, F.gelu(tokens[rows] @ weight, approximate="tanh") * gates[rows, slots, None]
        )
    load = F.one_hot(chosen, len(experts)).float().mean(dim=(0, 1))
    return out, len(experts) * (load * probabilities.mean(0)).sum()
