# Powder diffraction of a triclinic cell: the allowed reflections, and their broadened pattern.
# input cell = torch.tensor([[4.0, 0.1, 0.0], [0.3, 4.5, 0.2], [0.0, 0.4, 5.1]]).double()
# input sites = torch.rand(3, 3, dtype=torch.float64)
# input electrons = torch.tensor([8, 14, 26])
# input wavelength = 1.5406
# grad cell, sites
import math
import torch
from torch import Tensor


def main(
    cell: Tensor, sites: Tensor, electrons: Tensor, wavelength: float
) -> tuple[Tensor, Tensor, Tensor]:
    span = torch.arange(-2, 3)
    hkl = torch.cartesian_prod(span, span, span)
    hkl = hkl[hkl.abs().sum(1) > 0].to(cell)
    sine = wavelength * torch.linalg.norm(hkl @ cell.inverse().mT, dim=1) / 2
    hkl, sine = hkl[sine < 0.5], sine[sine < 0.5]
    form = electrons * torch.exp(-4 * (sine / wavelength)[:, None] ** 2)
    factor = torch.polar(form, math.tau * hkl @ sites.T).sum(dim=1)
    two_theta = torch.rad2deg(2 * torch.asin(sine))
    axis = torch.arange(15.0, 60.0, 2.5, dtype=cell.dtype)
    pattern = (factor.abs().square() / (1 + (axis[:, None] - two_theta) ** 2)).sum(1)
    return (
        pattern / pattern.max(),
        torch.det(cell),
        torch.histc(two_theta.detach(), bins=5, min=10, max=60),
    )
