# Cox partial likelihood and the concordance index of censored survival times.
# input features = torch.randn(12, 3)
# input beta = torch.randn(3) * 0.5
# input times = torch.rand(12) * 10
# input observed = torch.rand(12) > 0.3
# grad beta, features
from typing import Tuple

import torch
from torch import Tensor


def main(
    features: Tensor, beta: Tensor, times: Tensor, observed: Tensor
) -> Tuple[Tensor, float, Tensor]:
    risk = features.mv(beta)
    order = times.sort(descending=True).indices
    ranked = risk[order]
    loss = -(ranked - ranked.logcumsumexp(0))[observed[order]].mean()
    comparable = (times.view(-1, 1) < times) & observed.view(-1, 1)
    agree = (risk.view(-1, 1) > risk) & comparable
    at_risk = torch.arange(len(times), 0, -1)
    survival = (1 - observed[order].flip(0) / at_risk).cumprod(0)
    return loss, agree.sum().item() / max(comparable.sum().item(), 1), survival
