# Beats found in a cardiogram by an adaptive threshold, with the variability of their intervals.
# input signal = (torch.arange(240) % 37 == 9) * 3.0 + torch.randn(240) * 0.1
# input rate = 50
import torch
import torch.nn.functional as F
from torch import Tensor
from typing import List


def main(signal: Tensor, rate: int) -> List[Tensor]:
    baseline = (
        F.pad(signal.view(1, -1), [7, 7], mode="reflect")[0].unfold(0, 15, 1).median(dim=-1).values
    )
    energy = torch.gradient(signal - baseline)[0] ** 2
    energy = F.avg_pool1d(energy[None], 5, stride=1, padding=2, count_include_pad=False)[0]
    is_peak = energy == F.max_pool1d(energy[None], 9, 1, 4)[0]
    level, noise = float(energy.max()) / 2, float(energy.median())
    beats: List[int] = []
    for position in is_peak.nonzero().flatten().tolist():
        height = energy[position].item()
        if height > noise + 0.25 * (level - noise) and (
            not beats or position - beats[-1] > rate // 5
        ):
            beats.append(position)
            level = 0.125 * height + 0.875 * level
        else:
            noise = 0.125 * height + 0.875 * noise
    intervals = torch.diff(torch.as_tensor(beats)) / rate
    return [
        torch.tensor(beats),
        60 / intervals.mean(),
        intervals.std(),
        intervals.quantile(torch.tensor([0.25, 0.75])),
    ]
