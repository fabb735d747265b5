# Colours of rays through a radiance field, and new sample depths by inverting the weights' CDF.
# input density = torch.randn(3, 8)
# input colour = torch.rand(3, 8, 3)
# input depths = torch.rand(3, 8).add(0.1).cumsum(-1)
# grad density, colour
from typing import Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def main(density: Tensor, colour: Tensor, depths: Tensor) -> Tuple[Tensor, Tensor]:
    delta = torch.diff(depths, dim=-1, append=depths[..., -1:] + 1e3)
    alpha = 1 - torch.exp(-F.relu(density) * delta)
    through = torch.cumprod(F.pad(1 - alpha + 1e-10, (1, 0), value=1.0), -1)[..., :-1]
    weights = alpha * through
    pdf = F.normalize(weights.detach() + 1e-2, p=1.0, dim=-1)
    cdf = torch.cat([torch.zeros_like(pdf[:, :1]), pdf.cumsum(-1)[:, :-1]], -1)
    u = torch.linspace(0.05, 0.95, 5).expand(len(cdf), -1).contiguous()
    above = torch.searchsorted(cdf, u, right=True).clamp(1, cdf.size(-1) - 1)
    low, high = cdf.gather(-1, above - 1), cdf.gather(-1, above)
    fine = torch.lerp(
        depths.gather(-1, above - 1), depths.gather(-1, above), (u - low) / (high - low)
    )
    return torch.einsum("rs,rsc->rc", weights, colour), fine
