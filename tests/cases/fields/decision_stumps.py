# Gradient boosting of stumps, each chosen from histograms of binned features.
# input features = torch.randn(40, 3, dtype=torch.float64)
# input labels = (torch.rand(40) > 0.5).double()
# input rounds = 4
import torch
import torch.nn.functional as F
from torch import Tensor

BINS = 6


def main(features: Tensor, labels: Tensor, rounds: int) -> tuple[Tensor, Tensor, float]:
    cuts = torch.quantile(
        features, torch.linspace(0, 1, BINS + 1, dtype=features.dtype)[1:-1] + 0.003, dim=0
    )
    binned = torch.stack(
        [
            torch.bucketize(column.contiguous(), edges.contiguous())
            for column, edges in zip(features.T, cuts.T)
        ]
    )
    margin = torch.logit(labels.mean()).expand_as(labels).clone()
    chosen = []
    for _ in range(rounds):
        p = margin.sigmoid()
        g, h = [
            features.new_zeros(3, BINS).scatter_add_(1, binned, v.expand(3, -1)).cumsum(1)
            for v in (p - labels, p * (1 - p))
        ]
        gain = g**2 / (h + 1) + (g[:, -1:] - g) ** 2 / (h[:, -1:] - h + 1)
        feature, cut = torch.unravel_index(gain[:, :-1].argmax(), (3, BINS - 1))
        left = binned[feature] <= cut
        margin[left] -= g[feature, cut] / (h[feature, cut] + 1)
        margin[~left] -= (g[feature, -1] - g[feature, cut]) / (h[feature, -1] - h[feature, cut] + 1)
        chosen.append([feature.item(), cut.item()])
    return margin, torch.tensor(chosen), F.binary_cross_entropy_with_logits(margin, labels).item()
