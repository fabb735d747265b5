# Chain-ladder reserves from a run-off triangle, and the aggregate loss by Panjer's recursion.
# input paid = torch.rand(6, 6) * 100 * 0.6 ** torch.arange(6)
# input severity = torch.rand(8).softmax(0)
# input frequency = 2.5
# grad paid, severity
import math
import torch
from torch import Tensor


def main(paid: Tensor, severity: Tensor, frequency: float) -> tuple[Tensor, Tensor, int]:
    years = paid.size(0)
    known = torch.ones(years, years, dtype=torch.bool).triu().fliplr()
    cumulative = paid.cumsum(1) * known
    factors = torch.stack(
        [
            cumulative[: years - k - 1, k + 1].sum() / cumulative[: years - k - 1, k].sum()
            for k in range(years - 1)
        ]
    )
    to_ultimate = torch.cat([torch.ones(1), factors.flip(0).cumprod(0)])
    latest = cumulative.fliplr().diagonal()
    reserves = latest * (to_ultimate - 1)
    mass = [torch.exp(frequency * (severity[0] - 1))]
    for s in range(1, 25):
        terms = [j * severity[j] * mass[s - j] for j in range(1, min(s + 1, len(severity)))]
        mass.append(frequency / s * sum(terms))
    distribution = torch.stack(mass).cumsum(0)
    return (
        reserves / 100 + distribution[10],
        distribution,
        int(torch.searchsorted(distribution, 1 - 1 / math.e)),
    )
