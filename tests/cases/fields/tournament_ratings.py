# Ratings from match results: Elo in the order of play, and Bradley-Terry strengths by descent.
# input pairs = torch.stack([torch.randperm(5)[:2] for _ in range(14)])
# input scores = torch.randint(0, 3, (14,)) / 2
# input k = 24
import torch
import torch.nn.functional as F
from torch import Tensor


def main(pairs: Tensor, scores: Tensor, k: float) -> tuple[Tensor, Tensor, Tensor, bool]:
    players = int(pairs.max()) + 1
    elo = [1500.0] * players
    for (a, b), score in zip(pairs.tolist(), scores.tolist()):
        change = k * (score - 1 / (1 + 10 ** ((elo[b] - elo[a]) / 400)))
        elo[a] += change
        elo[b] -= change
    strength = torch.zeros(players, requires_grad=True)
    for _ in range(25):
        gap = strength[pairs[:, 0]] - strength[pairs[:, 1]]
        loss = F.binary_cross_entropy(gap.sigmoid(), scores, reduction="sum") + 0.1 * strength.dot(
            strength
        )
        loss.backward()
        with torch.no_grad():
            strength -= 0.2 * strength.grad
            strength.grad.zero_()
    ratings = torch.tensor(elo, dtype=torch.float64)
    agreement = torch.corrcoef(torch.vstack([ratings.float(), strength.detach()]))[0, 1]
    return ratings, strength.detach(), agreement, torch.equal(ratings.argsort(), strength.argsort())
