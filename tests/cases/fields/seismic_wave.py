# An acoustic wave through a layered medium with absorbing edges, recorded at surface receivers.
# input velocity = torch.linspace(1.5, 2.5, 10)[:, None] + torch.rand(10, 12) * 0.1
# input receivers = torch.tensor([2, 5, 9])
# input steps = 60
# grad velocity
import math
from typing import Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def ricker(t: float, frequency: float = 0.6) -> float:
    a = (math.pi * frequency * (t - 1.5)) ** 2
    return (1 - 2 * a) * math.exp(-a)


def main(velocity: Tensor, receivers: Tensor, steps: int) -> Tuple[Tensor, Tensor]:
    dt = 0.2
    stencil = torch.tensor([[0.0, 1.0, 0.0], [1.0, -4.0, 1.0], [0.0, 1.0, 0.0]])[None, None]
    damping = F.pad(torch.ones_like(velocity)[1:-1, 1:-1], [1, 1, 1, 1], value=0.8)
    previous = current = torch.zeros_like(velocity)
    traces = torch.empty(steps, len(receivers))
    for n in range(steps):
        laplacian = F.conv2d(
            F.pad(current[None, None], (1, 1, 1, 1), mode="replicate"), stencil
        ).squeeze()
        following = 2 * current - previous + (velocity * dt) ** 2 * laplacian
        following[4, 6] += ricker(n * dt) * dt**2
        previous, current = current * damping, following * damping
        traces[n] = current[1, receivers]
    return traces.pow(2).sum(), traces
