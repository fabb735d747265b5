# Positions on Kepler orbits, from Newton's method on the eccentric anomaly.
# input mean_anomaly = torch.rand(6, dtype=torch.float64) * 12 - 3
# input eccentricity = torch.rand(6, dtype=torch.float64) * 0.8
# input inclination = 0.4
# grad mean_anomaly, eccentricity
import math
from typing import NamedTuple

import torch
from torch import Tensor


class Orbit(NamedTuple):
    radius: Tensor
    anomaly: Tensor


def solve(m: Tensor, e: Tensor, tolerance: float = 1e-13) -> Orbit:
    m = m % (2 * math.pi)
    anomaly = torch.where(e > 0.6, torch.full_like(m, math.pi), m)
    for _ in range(50):
        step = (anomaly - e * anomaly.sin() - m) / (1 - e * anomaly.cos())
        anomaly = anomaly - step
        if step.abs().max() < tolerance:
            break
    true = 2 * torch.atan2(
        (1 + e).sqrt() * (anomaly / 2).sin(), (1 - e).sqrt() * (anomaly / 2).cos()
    )
    return Orbit(1 - e * anomaly.cos(), true)


def main(mean_anomaly: Tensor, eccentricity: Tensor, inclination: float) -> Tensor:
    orbit = solve(mean_anomaly, eccentricity)
    c, s = math.cos(inclination), math.sin(inclination)
    tilt = torch.tensor([[1, 0], [0, c], [0, s]], dtype=mean_anomaly.dtype)
    return (orbit.radius * torch.stack((orbit.anomaly.cos(), orbit.anomaly.sin()))).T @ tilt.T
