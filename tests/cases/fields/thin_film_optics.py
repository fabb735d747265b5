# The reflectance of a stack of coatings at each wavelength, by transfer matrices.
# input thickness = torch.rand(4, dtype=torch.float64) * 100 + 50
# input index = torch.tensor([1.38, 2.3, 1.46, 2.1], dtype=torch.float64)
# input wavelengths = torch.linspace(400, 700, 7, dtype=torch.float64)
# input substrate = 1.52
# grad thickness, index
import torch
from torch import Tensor


def main(thickness: Tensor, index: Tensor, wavelengths: Tensor, substrate: float) -> Tensor:
    total = torch.eye(2, dtype=torch.complex128).repeat(len(wavelengths), 1, 1)
    for d, n in zip(thickness, index + 0.01j):
        phase = 2 * torch.pi * n * d / wavelengths
        cos, sin = torch.cos(phase), torch.sin(phase)
        layer = torch.stack([cos, -1j * sin / n, -1j * n * sin, cos], dim=-1).view(-1, 2, 2)
        total = total @ layer
    b = total[:, 0, 0] + total[:, 0, 1] * substrate
    c = total[:, 1, 0] + total[:, 1, 1] * substrate
    return ((b - c) / (b + c)).abs() ** 2
