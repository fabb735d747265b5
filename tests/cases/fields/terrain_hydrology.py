# Slope, steepest-descent flow directions and upstream areas of an elevation map, with a histogram.
# input elevation = torch.rand(7, 8) * 5 + torch.arange(8.0)
# input cell = 2.0
from typing import List

import torch
import torch.nn.functional as F
from torch import Tensor


def main(elevation: Tensor, cell: float) -> List[Tensor]:
    height, width = elevation.shape
    dy, dx = torch.gradient(elevation, spacing=cell)
    slope = torch.rad2deg(torch.atan(torch.hypot(dx, dy)))
    padded = F.pad(elevation, (1, 1, 1, 1), value=float("inf"))
    lowest = F.unfold(padded[None, None], kernel_size=3)[0].argmin(0)
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    downstream = (rows.flatten() + lowest // 3 - 1) * width + columns.flatten() + lowest % 3 - 1
    is_pit = lowest == 4
    area = torch.ones(height * width)
    for index in elevation.flatten().argsort(descending=True):
        if not is_pit[index]:
            area[downstream[index]] += area[index]
    classes = torch.bucketize(slope, torch.tensor([15.0, 30.0, 45.0]))
    return [
        slope,
        area.view_as(elevation),
        is_pit.nonzero().flatten(),
        classes.flatten().bincount(minlength=4),
    ]
