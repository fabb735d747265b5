# Steps of a D2Q9 lattice Boltzmann fluid around an obstacle.
# input noise = torch.rand(9, 6, 8) * 0.01
# input obstacle = torch.rand(6, 8) > 0.85
# input steps = 5
# grad noise
from typing import Tuple

import torch
from torch import Tensor


VELOCITIES = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4


def main(noise: Tensor, obstacle: Tensor, steps: int) -> Tuple[Tensor, Tensor]:
    c = torch.tensor(VELOCITIES, dtype=noise.dtype)
    w = torch.tensor(WEIGHTS).view(9, 1, 1)
    opposite = [VELOCITIES.index((-x, -y)) for x, y in VELOCITIES]
    f = w + noise
    u = None
    for _ in range(steps):
        rho = f.sum(0)
        u = torch.einsum("qd,qyx->dyx", c, f) / rho
        cu = torch.tensordot(c, u, dims=1)
        relaxed = f + 1.2 * (w * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (u**2).sum(0)) - f)
        relaxed[:, obstacle] = f[opposite][:, obstacle]
        f = torch.stack(
            [
                torch.roll(relaxed[q], shifts=(y, x), dims=(0, 1))
                for q, (x, y) in enumerate(VELOCITIES)
            ]
        )
    assert u is not None
    return u.square().sum(0) * 100, f
