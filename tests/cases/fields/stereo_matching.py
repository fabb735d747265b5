# Disparities from census codes, aggregated along rows, and refined to a part of a pixel.
# input left = torch.rand(7, 14)
# input right = torch.rand(7, 14)
# input disparities = 5
import torch
import torch.nn.functional as F
from torch import Tensor


def census(image: Tensor) -> Tensor:
    patches = F.unfold(
        F.pad(image[None, None], (1, 1, 1, 1), mode="replicate"), kernel_size=3
    ).view(9, *image.shape)
    return ((patches < image).int() << torch.arange(9, dtype=torch.int32).view(9, 1, 1)).sum(0)


def ones_in(code: Tensor) -> Tensor:
    count = torch.zeros_like(code)
    while code.any():
        count += code != 0
        code &= code - 1
    return count


def main(left: Tensor, right: Tensor, disparities: int) -> tuple[Tensor, Tensor]:
    a, b = map(census, (left, right))
    cost = torch.stack([ones_in(a ^ b.roll(d, dims=1)) for d in range(disparities)], dim=-1).float()
    for x in range(1, cost.size(1)):
        before = cost[:, x - 1]
        best = before.amin(-1, keepdim=True)
        padded = F.pad(before, (1, 1), value=float("inf"))
        cost[:, x] += (
            torch.stack(
                [before, padded[:, 2:] + 1, padded[:, :-2] + 1, best.expand_as(before) + 4]
            ).min(0)[0]
            - best
        )
    winner = cost.argmin(-1, keepdim=True)
    low, mid, high = (
        cost.take_along_dim((winner + k).clamp(0, disparities - 1), -1) for k in (-1, 0, 1)
    )
    return winner.squeeze(-1), (
        winner + (low - high) / (2 * (low - 2 * mid + high)).clamp_min(1e-3)
    ).squeeze(2)
