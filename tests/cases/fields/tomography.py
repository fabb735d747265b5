# A sinogram by rotating a phantom, ramp-filtered in the Fourier domain and projected back.
# input phantom = torch.rand(1, 1, 8, 8)
# input views = 4
# grad phantom
import math
from typing import Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def rotated(images: Tensor, angles: Tensor) -> Tensor:
    c, s = angles.cos(), angles.sin()
    theta = torch.stack([c, -s, torch.zeros_like(c), s, c, torch.zeros_like(c)], 1).view(-1, 2, 3)
    return F.grid_sample(
        images, F.affine_grid(theta, list(images.shape), align_corners=False), align_corners=False
    )


def main(phantom: Tensor, views: int) -> Tuple[Tensor, Tensor]:
    angles = torch.arange(views) * math.pi / views + 0.1
    sinogram = rotated(phantom.expand(views, -1, -1, -1), angles).sum(2)
    width = sinogram.size(-1)
    spectrum = torch.fft.rfft(sinogram, n=2 * width) * torch.fft.rfftfreq(2 * width)
    filtered = torch.fft.irfft(spectrum)[..., :width]
    return rotated(filtered.unsqueeze(2).repeat(1, 1, width, 1), -angles).mean(0), sinogram
