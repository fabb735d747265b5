# Minimum-variance weights, value at risk, drawdown and principal variances of asset returns.
# input prices = (torch.randn(30, 4, dtype=torch.float64) * 0.02).cumsum(0).exp()
# input level = 0.1
# grad prices
from typing import List

import torch
from torch import Tensor


def main(prices: Tensor, level: float) -> List[Tensor]:
    returns = prices.log().diff(dim=0)
    covariance = torch.cov(returns.T)
    raw = torch.linalg.inv(covariance).sum(1)
    weights = raw / raw.sum()
    daily = returns @ weights
    at_risk = -torch.quantile(daily, level)
    wealth = (1 + daily).cumprod(0)
    drawdown = (1 - wealth / wealth.cummax(0).values).max()
    rolling = daily.unfold(0, 5, 1).std(-1)
    return [
        at_risk + drawdown,
        weights,
        rolling,
        torch.linalg.eigvalsh(covariance),
        daily[daily < -at_risk].mean(),
    ]
