# The energy of all pairs. Its gradient is the forces, negated.
import torch
from torch import Tensor


def main(points: Tensor) -> Tensor:
    offsets = points[:, None, :] - points[None, :, :]
    itself = torch.eye(points.size(0), dtype=torch.bool)
    inverse = 1 / (offsets * offsets).sum(dim=-1).masked_fill(itself, float("inf"))
    sixth = inverse * inverse * inverse
    return 2 * (sixth * sixth - sixth).sum()
